"""The readers of published Bayes factors."""

import gzip

import numpy as np
import polars as pl
import pytest
from published_bayes_factors import (
    PRIOR_VARIANCE,
    compute_log_bayes_factors,
    make_catalogue_table,
    make_finngen_table,
)

from fastcov import InputError
from fastcov.io import Region
from fastcov.io.bayes_factors import spool_bayes_factors

POSITIONS = 500 + 100 * np.arange(12)
Z = np.linspace(-7, 3, 12)


def read_loci(path, **options):
    with spool_bayes_factors(path, **options) as spool:
        return [spool.read_locus(site) for site in spool.list_sites()]


@pytest.fixture
def catalogue():
    return pl.concat(
        [
            make_catalogue_table("ENSG1", 1, POSITIONS, [Z, Z[::-1]]),
            make_catalogue_table("ENSG2", 1, POSITIONS + 300, Z / 2),
            make_catalogue_table("ENSG3", "X", POSITIONS, Z),
        ]
    )


WRITERS = {
    "plain.txt": lambda table, path: table.write_csv(path, separator="\t"),
    "compressed.txt.gz": lambda table, path: path.write_bytes(
        gzip.compress(table.write_csv(separator="\t").encode())
    ),
    "columnar.parquet": lambda table, path: table.write_parquet(path),
    "by-position.txt": lambda table, path: table.sort("position").write_csv(path, separator="\t"),
    "repeated-rows.txt": lambda table, path: pl.concat([table, table]).write_csv(path, separator="\t"),
    "spreadsheet.csv": lambda table, path: table.rename(str.upper).write_csv(
        path, separator=";", decimal_comma=True, line_terminator="\r\n"
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_catalogue_layout(catalogue, name, tmp_path, monkeypatch):
    monkeypatch.setattr("fastcov.io.text.files._BLOCK_CHARACTERS", 700)  # so that a locus spans batches
    WRITERS[name](catalogue, tmp_path / name)
    first, second, third = read_loci(tmp_path / name)
    assert first.site == ("ENSG1", "chr1:-500-2600", Region("1", 500, 1600))
    assert first.variants.row(0) == ("chr1_500_G_A", 500, "1", "A", "G", "G", None, None)
    np.testing.assert_allclose(first.log_bayes_factors, compute_log_bayes_factors([Z, Z[::-1]]))
    np.testing.assert_allclose(second.log_bayes_factors, compute_log_bayes_factors(Z / 2))
    assert np.isnan(first.effects).all()
    assert third.site.region.chromosome == "X"


def test_finngen_layout_gives_effects_of_the_alternative_allele(tmp_path):
    path = tmp_path / "T2D.SUSIE.snp"
    make_finngen_table("T2D", 6, POSITIONS, Z).write_csv(path, separator="\t", null_value="NA")
    (locus,) = read_loci(path)
    shrinkage = PRIOR_VARIANCE / (1 + PRIOR_VARIANCE)
    assert locus.variants.row(0) == ("6:500:G:A", 500, "6", "A", "G", "G", pytest.approx(-7), 0.3)
    assert locus.effect_numbers == tuple(range(1, 11))
    np.testing.assert_allclose(locus.effects[0], shrinkage * Z * 0.01)
    np.testing.assert_allclose(locus.effect_ses[0], np.sqrt(shrinkage) * 0.01)


@pytest.mark.parametrize("name", ["plain.txt", "columnar.parquet"])
def test_only_selected_loci_are_kept(catalogue, name, tmp_path):
    WRITERS[name](catalogue, tmp_path / name)
    on_x = read_loci(tmp_path / name, chromosomes=["X", "23"])
    assert [locus.site.trait for locus in on_x] == ["ENSG3"]
    at_start = read_loci(tmp_path / name, is_selected=lambda _, region: region.start == -500)
    assert [locus.site.trait for locus in at_start] == ["ENSG1", "ENSG3"]


@pytest.mark.parametrize(
    ("edit_table", "message"),
    [
        (lambda table: table.drop("^lbf.*$"), "no column lbf_variable1.*fastcov run"),
        (lambda table: table.rename(lambda name: name.replace("lbf_variable", "alpha")), "alpha alone"),
        (lambda table: table.drop("position"), "no position column"),
        (lambda table: table.with_columns(lbf_variable2=None), "no finite lbf_variable2 for chr1_500_G_A"),
        (lambda table: table.with_columns(lbf_variable2=pl.lit("high")), "'high', which is not a number"),
        (lambda table: table.with_columns(position=None), "position .* is empty in the row of ENSG1"),
        (lambda table: pl.concat([table, table.with_columns(lbf_variable1=0.0)]), "several data sets"),
    ],
)
def test_unusable_file_is_refused_with_its_cause(catalogue, edit_table, message, tmp_path):
    edit_table(catalogue).write_csv(tmp_path / "edited.txt", separator="\t", null_value="NA")
    with pytest.raises(InputError, match=message):
        read_loci(tmp_path / "edited.txt")
