"""A table reads the same from every container: compressed file, archive, workbook, pipe or data frame."""

import bz2
import gzip
import lzma
import os
import threading
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from xopen import xopen

from fastcov.errors import InputError
from fastcov.io import load_locus, read_ld, read_sumstats


def write_zip(path, text):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "Please cite us.")
        archive.writestr("gwas/s.tsv.gz", gzip.compress(text))


def write_zstandard(path, text):
    with xopen(path, "wb", threads=0) as file:
        file.write(text)


def write_workbook(path, text):
    table = pl.read_csv(text, separator="\t")
    workbook = openpyxl.Workbook()
    for row in (["My study"], [], table.columns, *table.rows()):
        workbook.active.append(row)
    workbook.save(path)


def write_pipe(path, text):
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=(gzip.compress(text),), daemon=True).start()


WRITERS = {
    "s.bz2": lambda path, text: path.write_bytes(bz2.compress(text)),
    "s.xz": lambda path, text: path.write_bytes(lzma.compress(text)),
    "s.zst": write_zstandard,
    "s.zip": write_zip,
    "s.xlsx": write_workbook,
    "s.parquet": lambda path, text: pl.read_csv(text, separator="\t").write_parquet(path),
    "unpacked.gz": lambda path, text: path.write_bytes(text),
    "unicode.txt": lambda path, text: path.write_bytes(text.decode().replace("\n", "\r\n").encode("utf-16")),
    "pipe": write_pipe,
}


@pytest.fixture
def table(study):
    return study.table.drop("se").with_columns(p=10.0 ** -np.linspace(0.1, 250.3, 40))


@pytest.mark.parametrize("name", WRITERS)
def test_container_equals_plain_text(write, table, tmp_path, name):
    plain_path = write(table)
    WRITERS[name](tmp_path / name, plain_path.read_bytes())
    assert_frame_equal(read_sumstats(tmp_path / name).table, read_sumstats(plain_path).table)


@pytest.mark.parametrize("name", list(WRITERS)[:6])
def test_truncated_container(write, table, tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, write(table).read_bytes())
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        read_sumstats(path)


def test_archive_with_several_tables(tmp_path):
    with zipfile.ZipFile(tmp_path / "s.zip", "w") as archive:
        archive.writestr("a.tsv", "z\n1\n")
        archive.writestr("b.tsv", "z\n2\n")
    with pytest.raises(InputError, match=r"a\.tsv, b\.tsv"):
        read_sumstats(tmp_path / "s.zip")


def test_matrix_from_pipe(write, study, tmp_path):
    write_pipe(tmp_path / "pipe", write(study.ld).read_bytes())
    assert read_ld(tmp_path / "pipe").matrix == pytest.approx(study.ld)


def test_data_frames_and_arrays(study):
    pandas_frame = pd.DataFrame(study.table.to_dict(as_series=False))
    ids = study.table["id"].to_list()
    reversed_ld = pd.DataFrame(study.ld, ids, ids).iloc[::-1, ::-1]
    for frame, ld in (
        (study.table, study.ld),
        (study.table.lazy(), reversed_ld),
        (pandas_frame.set_index("id"), reversed_ld),
    ):
        locus = load_locus(frame, ld=ld).locus
        assert locus.z == pytest.approx(study.z)
        assert locus.ld.matrix() == pytest.approx(study.ld)
    with pytest.raises(InputError, match="Give a path or a data frame"):
        load_locus([1, 2], ld=study.ld)


def test_hail_structs_and_lists(tmp_path):
    rows = {
        "locus": [{"contig": "chr7", "position": 500}],
        "alleles": [["A", "G"]],
        "t_stat": [2.5],
        "fit": [[1.0]],
    }
    pl.DataFrame(rows).write_parquet(tmp_path / "s.parquet")
    table = read_sumstats(tmp_path / "s.parquet").table
    assert table["chromosome", "position", "effect_allele", "z"].rows() == [("7", 500, "G", 2.5)]


@pytest.mark.parametrize("separator", ["\t", " ", ","])
def test_caviar_without_header(write, separator):
    sumstats = read_sumstats(write("rs1 -2.5 / rs2 7 / rs3 0.1", separator=separator))
    assert sumstats.table["id", "z"].rows() == [("rs1", -2.5), ("rs2", 7), ("rs3", 0.1)]
