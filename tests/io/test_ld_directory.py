"""Precomputed LD: reading a submatrix in each format, and selecting a window."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from ld_windows import WRITERS, write_bcor, write_npz, write_vcor, write_vcor1, write_vcor1_bin
from scipy import sparse

from fastcov.errors import InputError
from fastcov.io import load_locus, open_ld_folder, read_ld

TRIANGLE_WRITERS = [partial(writer, triangle=True) for writer in (write_vcor1, write_vcor1_bin)]


def write_window(study, writer, stem, start=0, stop=40):
    writer(stem, study.ld[start:stop, start:stop], study.table[start:stop])


@pytest.mark.parametrize("writer", [*WRITERS, *TRIANGLE_WRITERS])
def test_locus_reads_submatrix_from_disk(study, tmp_path, monkeypatch, writer):
    monkeypatch.setattr("fastcov.io.ld.matrix.MAX_IN_MEMORY_VARIANTS", 10)
    monkeypatch.setattr("fastcov.io.ld.npz._ENTRIES_PER_CHUNK", 100)
    monkeypatch.setattr("fastcov.io.text.files._BLOCK_CHARACTERS", 10_000)
    write_window(study, writer, tmp_path / "w")
    loaded = load_locus(
        study.table.filter(pl.col("id") != "rs20").reverse(), ld=tmp_path, region="7:2500-3500"
    )
    order = [25, 24, 23, 22, 21, 19, 18, 17, 16, 15, 20]
    matrix = loaded.locus.ld.append_untested().matrix()
    assert matrix[:-1, :-1] == pytest.approx(study.ld[np.ix_(order[:-1], order[:-1])], abs=1e-5)
    assert matrix[-1] ** 2 == pytest.approx(study.ld[20, order] ** 2, abs=1e-5)  # it has no z to sign it by
    assert loaded.untested["id"].to_list() == ["rs20"]


@pytest.mark.parametrize(("precision", "step"), [(0, 2**-14), (1, 1e-6), (2, 1e-6), (3, 2**-6)])
def test_bcor_precisions_with_monomorphic_variant(study, tmp_path, precision, step):
    r = study.ld.copy()
    r[3] = np.nan
    r[:, 3] = np.nan
    r[3, 3] = 1
    write_bcor(tmp_path / "w", r, study.table, precision, sample_count=1234)
    assert read_ld(tmp_path / "w.bcor").matrix == pytest.approx(r, abs=step, nan_ok=True)
    loaded = load_locus(study.table, ld=tmp_path / "w.bcor")
    assert (loaded.account.without_ld, loaded.locus.ld.n_people) == ({"NaN": 1}, 1234)
    assert load_locus(study.table, ld=tmp_path, ld_n=99).locus.ld.n_people == 99


def test_full_csr_npz(study, tmp_path):
    write_window(study, write_npz, tmp_path / "w")
    sparse.save_npz(tmp_path / "w.npz", sparse.csr_matrix(study.ld))
    assert read_ld(tmp_path / "w.npz").matrix == pytest.approx(study.ld, abs=1e-6)


def test_windowed_pair_table_needs_all_locus_pairs(study, tmp_path):
    write_window(study, partial(write_vcor, max_row_distance=10), tmp_path / "chr7")
    loaded = load_locus(study.table, ld=tmp_path, region="7:2500-3500")
    assert loaded.locus.ld.matrix() == pytest.approx(study.ld[15:26, 15:26], abs=1e-5)
    with pytest.raises(InputError, match=r"65 of the 66 pairs.*not zeros"):
        load_locus(study.table, ld=tmp_path, region="7:2500-3600")


@pytest.mark.parametrize("writer", [write_npz, write_vcor1_bin])
@pytest.mark.parametrize(
    ("windows", "expected_index"),
    [
        ([(0, 25), (8, 34), (18, 40)], 1),  # it covers all of the locus
        ([(0, 14), (14, 40)], 1),
        ([(0, 20), (20, 23), (23, 40)], 1),  # it covers little of the locus, but includes the lead
    ],
)
def test_best_covering_window_is_selected(study, tmp_path, writer, windows, expected_index):
    assert np.abs(study.z).argmax() == 20
    for index, (start, stop) in enumerate(windows):
        write_window(study, writer, tmp_path / f"w{index}", start, stop)
    loaded = load_locus(study.table, ld=tmp_path, region="7:2000-4000")
    assert loaded.account.ld_source.startswith(f"w{expected_index}.")
    assert loaded.locus.ld.has_ld.tolist() == [
        index in range(*windows[expected_index]) for index in range(10, 31)
    ]
    outside_count = (~loaded.locus.ld.has_ld).sum()
    assert (f"beyond it, without LD: {outside_count}." in " ".join(loaded.account.notes)) == bool(
        outside_count
    )


def test_centred_window_is_selected_by_file_name(study, tmp_path):
    table = study.table.with_columns(pl.col("pos") + 2_400_000)
    for name in ("chr7_1_3000001", "chr7_2000001_5000001", "chr8_1000001_4000001"):
        (tmp_path / f"{name}.npz").write_bytes(b"never read")
    write_npz(tmp_path / "chr7_1000001_4000001", study.ld, table)
    assert load_locus(table, ld=tmp_path).account.ld_source == "chr7_1000001_4000001.npz"


def test_directory_supplies_missing_positions(study, tmp_path):
    write_window(study, write_npz, tmp_path / "a", 0, 30)
    write_window(study, write_bcor, tmp_path / "b", 10, 40)
    loaded = load_locus(study.table.drop("chr", "pos"), ld=tmp_path, region="7:2000-4900")
    assert loaded.variants["position"].to_list() == study.table["pos"][10:].to_list()
    assert loaded.locus.ld.matrix() == pytest.approx(study.ld[10:, 10:], abs=1e-5)


def test_modified_window_raises(study, tmp_path):
    write_window(study, write_npz, tmp_path / "w")
    directory = open_ld_folder(tmp_path)
    write_window(study, write_npz, tmp_path / "w", 5)
    with pytest.raises(InputError, match="changed after"):
        load_locus(study.table, ld=directory)


@pytest.mark.parametrize("writer", WRITERS)
def test_truncated_window_raises(study, tmp_path, monkeypatch, writer):
    monkeypatch.setattr("fastcov.io.ld.matrix.MAX_IN_MEMORY_VARIANTS", 10)
    write_window(study, writer, tmp_path / "w")
    largest = max(tmp_path.iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-500])
    with pytest.raises(InputError, match=f"{largest.name}.*(truncated|not zeros)"):
        load_locus(study.table, ld=tmp_path)


def test_invalid_directory_contents_raise(study, tmp_path):
    with pytest.raises(InputError, match="no LD that names its variants"):
        load_locus(study.table, ld=tmp_path)
    write_window(study, write_vcor1, tmp_path / "w", 0, 10)
    with pytest.raises(InputError, match=r"No matrix in .* 7:3000-4000"):
        load_locus(study.table, ld=tmp_path, region="7:3000-4000")
    (tmp_path / "w.unphased.vcor1.vars").unlink()
    with pytest.raises(InputError, match=r"Put its \.vars beside it"):
        load_locus(study.table, ld=tmp_path)
    (tmp_path / "old.bcor").write_bytes(b"bcor1.0" + bytes(100))
    with pytest.raises(InputError, match=r"version 1\.1"):
        read_ld(tmp_path / "old.bcor")
