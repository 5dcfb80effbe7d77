"""A finished run's files are verified when they are read, and `plot` replaces no file."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastcov as fc
from fastcov.batch import merge, verification
from fastcov.batch.single_locus import run_single_locus
from fastcov.cli.plot import plot
from fastcov.io import read_genes
from fastcov.pipeline.settings import Settings

READERS = {
    "table": lambda run: run.variants,
    "scan": lambda run: run.scan_variants().collect(),
    "view": lambda run: run.view(),
    **{
        target: lambda run, to=target: fc.export_run(run, to)
        for target in ("coloc", "vcf", "bed", "studylocus")
    },
}


@pytest.fixture(scope="module")
def original_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("run")
    indices = np.arange(20)
    r = 0.8 ** np.abs(indices[:, None] - indices)
    statistics = pl.DataFrame({"pos": 1000 + indices, "z": 8 * r[10]})
    statistics = statistics.with_columns(chr=1, trait=pl.lit("NA"), ref=pl.lit("A"), alt=pl.lit("G"))
    statistics.write_csv(directory / "study.csv")
    np.save(directory / "r.npy", r)
    (directory / "genes.bed").write_text("chr1\t900\t1100\tGENE1\n")
    genes = read_genes(directory / "genes.bed")
    options = {"ld": directory / "r.npy"}
    run_single_locus(directory / "out", [directory / "study.csv"], None, options, Settings(), 0, genes)
    return directory / "out"


@pytest.fixture
def directory(original_directory, tmp_path):
    return shutil.copytree(original_directory, tmp_path / "out")


def overwrite_middle(path, replacement):
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + len(replacement)] = replacement
    path.write_bytes(content)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("damage", ["zeroed", "edited", "deleted"])
def test_every_reader_refuses_damaged_variants(directory, reader, damage):
    path = directory / "variants.tsv"
    READERS[reader](fc.load_run(directory))
    if damage == "zeroed":
        overwrite_middle(path, bytes(300))
    elif damage == "edited":
        path.write_text(path.read_text().replace("\t1010\t", "\t1011\t"))
    else:
        path.unlink()
    with pytest.raises(fc.InputError, match=r"variants\.tsv .*`fastcov merge "):
        READERS[reader](fc.load_run(directory))


@pytest.mark.parametrize("name", ["loci.tsv", "signals.tsv", "curves.parquet", "untested.parquet"])
def test_merge_restores_a_damaged_file_and_keeps_it(directory, name):
    expected = fc.export_run(directory, "coloc")
    overwrite_middle(directory / name, b"damage")
    with pytest.raises(fc.InputError, match=f"{name} was damaged"):
        fc.export_run(directory, "coloc")
    assert fc.export_run(merge(directory), "coloc") == expected
    (backup,) = directory.glob("*.edited-1.*")
    assert b"damage" in backup.read_bytes()


def test_merge_does_not_accept_damaged_genes(directory, original_directory):
    overwrite_middle(directory / "genes.parquet", b"damage")
    with pytest.raises(fc.InputError, match="--genes FILE"):
        fc.load_run(directory).view()
    with pytest.raises(fc.InputError, match="Give `genes` again"):
        merge(directory)
    assert merge(directory, genes=original_directory.parent / "genes.bed").view().genes


@pytest.mark.parametrize("release", ["format-1", "run-0.2.0"])
@pytest.mark.parametrize("has_parts", [True, False])
def test_zeroed_block_in_an_older_run_is_refused(tmp_path, release, has_parts):
    directory = shutil.copytree(Path(__file__).parent / release, tmp_path / "out")
    if not has_parts:
        shutil.rmtree(directory / "parts")
    assert fc.load_run(directory).variants.height
    overwrite_middle(directory / "variants.tsv", bytes(300))
    with pytest.raises(fc.InputError, match="fastcov merge"):
        fc.load_run(directory).scan_variants()


def test_each_file_is_hashed_once(directory, monkeypatch):
    hash_counts = Counter()
    hash_file = verification.hash_file

    def count_hash(path):
        hash_counts[path.name] += 1
        return hash_file(path)

    monkeypatch.setattr(verification, "hash_file", count_hash)
    for read in READERS.values():
        read(fc.load_run(directory))
    assert hash_counts["variants.tsv"] == 1
    assert set(hash_counts.values()) == {1}


@pytest.mark.parametrize("content", ['{"format":1}', '{"format":2}', '{"format":1,"inputs":3}'])
def test_incomplete_run_json_names_the_remedy(directory, content):
    (directory / "run.json").write_text(content)
    with pytest.raises(fc.InputError, match="fastcov merge"):
        fc.load_run(directory)


def test_trait_named_na_is_kept(directory):
    run = fc.load_run(directory)
    assert {*run.loci["trait"], *run.variants["trait"], run.view().site.trait} == {"NA"}


def test_plot_does_not_replace_a_file(directory, tmp_path):
    path = tmp_path / "mine.svg"
    path.write_text("mine")
    for parameter in ("out", "diagnostics"):
        with pytest.raises(fc.InputError, match=f"exists already. Give `{parameter}`"):
            plot(directory, **{parameter: path})
    assert path.read_text() == "mine"
