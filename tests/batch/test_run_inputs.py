"""Runs with a directory of LD matrices or no LD, with filtered rows, and with priors from a file."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from ld_windows import WRITERS, write_npz
from simulated_gwas import SAMPLE_COUNT, make_gwas, read_outputs, simulate_genotypes, simulate_z_scores

import fastcov as fc
from fastcov.batch import merge, provenance
from fastcov.pipeline.files import StudyInput
from fastcov.pipeline.settings import Settings

CAUSES = [{30: 11}, {12: 12, 48: -10}, {25: 13}]
UNTESTED = "rs145"  # the third locus's cause


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three loci, and for each format a directory with a window for each, and one that has half of the first.

    The study gives z alone. Its frequencies or se would show that the genotypes are its own, as no matrix can.
    """
    directory = tmp_path_factory.mktemp("study")
    rng = np.random.default_rng(0)
    blocks = [simulate_genotypes(60, rng, copy_probability=0.93) for _ in CAUSES]
    z = np.concatenate(
        [simulate_z_scores(block, causes, rng) for block, causes in zip(blocks, CAUSES, strict=True)]
    )
    locus, variant_index = np.divmod(np.arange(180), 60)
    complete_gwas = make_gwas(
        directory, np.hstack(blocks), z, 10_000_000 * (locus + 1) + 500 * variant_index, 1 + locus // 2
    )
    r = np.corrcoef(np.hstack(blocks).T)
    for writer in WRITERS:
        (directory / writer.__name__).mkdir()
        for index, rows in enumerate([np.s_[:35], np.s_[:60], np.s_[60:120], np.s_[120:]]):
            writer(directory / writer.__name__ / f"w{index}", r[rows, rows], complete_gwas.table[rows])
    tested = (
        complete_gwas.table.with_columns(z=z.round(4))
        .drop("af", "beta", "se")
        .filter(pl.col("id") != UNTESTED)
    )
    return complete_gwas.with_table(tested, "tested.tsv")


@pytest.fixture(scope="module")
def genotype_run(study):
    return study.run(study.directory / "from_genotypes")


def run_with_matrices(study, out, ld, **options):
    return study.run(out, **{"panel": None, "ld": ld, "ld_n": SAMPLE_COUNT} | options)


@pytest.mark.parametrize("format", [writer.__name__ for writer in WRITERS])
def test_matrices_agree_with_the_genotypes_that_made_them(study, genotype_run, tmp_path, format):
    run = run_with_matrices(study, tmp_path, study.directory / format)
    assert not run.failures
    assert run.signals.height == 4
    assert run.signals["locus", "lead"].equals(genotype_run.signals["locus", "lead"])
    members = [
        set(compared_run.variants.filter("in_corrected")["id"]) for compared_run in (run, genotype_run)
    ]
    assert members[0] == members[1] >= {"rs30", "rs72", "rs108", UNTESTED}
    # How well an untested variant is imputed depends on its frequency, so only the first two loci are alike.
    joined = run.variants.filter(chromosome="1").join(genotype_run.variants, ["locus", "signal", "id"])
    assert joined.height
    assert joined["pip"].to_numpy() == pytest.approx(joined["pip_right"].to_numpy(), abs=0.03)


def test_moved_ld_directory_resumes_and_modified_ld_is_rejected(study, tmp_path):
    run_with_matrices(study, tmp_path / "whole", study.directory / "write_npz")
    run_with_matrices(study, tmp_path / "out", study.directory / "write_npz", shard="1/2")
    moved = shutil.copytree(study.directory / "write_npz", tmp_path / "write_npz")
    run_with_matrices(study, tmp_path / "out", moved, shard="2/2", jobs=2)
    merge(tmp_path / "out")
    assert read_outputs(tmp_path / "out") == read_outputs(tmp_path / "whole")
    with pytest.raises(fc.InputError, match="ld_n was 400 and is now 500"):
        run_with_matrices(study, tmp_path / "out", moved, ld_n=500)
    write_npz(moved / "w0", np.eye(35), study.table[:35])
    with pytest.raises(fc.InputError, match=r"inputs\.panel changed"):
        run_with_matrices(study, tmp_path / "out", moved)


def test_digest_of_ld_directory_samples_the_ends_of_large_files(tmp_path, monkeypatch):
    monkeypatch.setattr(provenance, "_MAX_FULLY_HASHED_BYTES", 1 << 17)
    path = tmp_path / "chr1_1_3000001.npz"
    content = bytearray(1 << 20)

    def compute_digest(offset):
        content[offset] += 1
        path.write_bytes(content)
        study = StudyInput("study", path, fc.io.open_ld_folder(tmp_path), {})
        return provenance.build_manifest([study], {}, Settings(), 0, {})["inputs"]["panel"]

    assert compute_digest(0) == compute_digest(1 << 19) != compute_digest(-1)


def test_ld_window_explains_a_peak_by_a_distant_peak(tmp_path):
    rng = np.random.default_rng(0)
    calls = simulate_genotypes(40, rng)
    positions = 1_000_000 + 500 * np.arange(40) + 1_500_000 * (np.arange(40) >= 20)
    gwas = make_gwas(tmp_path, calls, simulate_z_scores(calls, {10: 16}, rng), positions)
    write_npz(tmp_path / "w", np.corrcoef(calls.T), gwas.table)
    assert run_with_matrices(gwas, tmp_path / "out", tmp_path / "w.npz").loci["status"][1] == "explained"


def test_without_ld_each_locus_has_one_flagged_signal(study, genotype_run, tmp_path):
    run = study.run(tmp_path / "out", panel=None)
    assert run.loci["status"].to_list() == ["flagged"] * 3
    assert run.signals["locus"].equals(genotype_run.loci["locus"])
    with pytest.raises(fc.InputError, match="no positions to find loci by"):
        fc.run(study.with_table(study.table.drop("pos"), "unplaced.tsv").path, out=tmp_path / "other")


def test_filtered_rows_define_no_locus_and_remain_candidates(study, tmp_path):
    first = pl.col("pos") < 15_000_000
    gwas = study.with_table(study.table.with_columns(info=pl.when(first).then(0.3).otherwise(1)), "info.tsv")
    run = gwas.run(tmp_path, min_info=0.8, exclude=["rs72"])
    assert run.loci.height == 2
    assert run.variants.filter(id="rs72", in_corrected=True)["z"].to_list() == [None]
    dropped = json.loads((tmp_path / "run.json").read_text())["read"]["dropped"]
    assert dropped == {"below --min-info": 60, "listed in --exclude": 1}
    with pytest.raises(fc.InputError, match=r"inputs\.exclude"):
        gwas.run(tmp_path, min_info=0.8, exclude=["rs73"])


@pytest.mark.parametrize("keys", [["id"], ["chr", "pos", "effect_allele", "other_allele"]])
def test_prior_file_equals_prior_column_and_is_in_the_manifest(study, tmp_path, keys):
    weighted = study.table.with_columns(prior=np.random.default_rng(0).exponential(size=179).round(4))
    path = tmp_path / "priors.csv"
    weighted[*keys, "prior"].reverse().write_csv(path)
    expected = study.with_table(weighted, "weighted.tsv").run(tmp_path / "column")
    assert study.run(tmp_path / "file", priors=path).variants.equals(expected.variants)
    weighted[*keys, "prior"].write_csv(path)
    with pytest.raises(fc.InputError, match=r"inputs\.priors\.sha256 changed"):
        study.run(tmp_path / "file", priors=path)
