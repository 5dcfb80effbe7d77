"""The allele that a study's frequencies refer to is decided once."""

import numpy as np
import polars as pl
import pytest
from bed_reader import to_bed

import fastcov as fc
from fastcov.inference.constants import ModelConstants
from fastcov.inference.frequencies import compare_frequencies

GENOTYPES = np.random.default_rng(0).binomial(2, np.resize([0.1, 0.8, 0.2], 12), (500, 12)).astype(np.int8)
AF = GENOTYPES.mean(axis=0) / 2
FREQUENCIES = {"effect": AF, "other": 1 - AF, "minor": np.minimum(AF, 1 - AF)}


def get_model_af(locus):
    return compare_frequencies(locus, ModelConstants()).af


def load_study(directory, af):
    positions = 1000 + np.arange(12)
    properties = {"chromosome": ["1"] * 12, "bp_position": positions, "allele_1": ["A"] * 12}
    to_bed(directory / "panel.bed", GENOTYPES, properties | {"allele_2": ["G"] * 12})
    table = pl.DataFrame({"pos": positions[: len(af)], "af": af})
    table = table.with_columns(chr=1, z=1.5, effect_allele=pl.lit("A"), other_allele=pl.lit("G"))
    return fc.load_locus(table, panel=directory / "panel.bed")


@pytest.mark.parametrize("allele", FREQUENCIES)
def test_arrays_and_files_may_give_any_allele(tmp_path, allele):
    from_arrays = fc.Locus(z=np.ones(12), ld=fc.LD.from_genotypes(GENOTYPES), af=FREQUENCIES[allele])
    assert get_model_af(from_arrays) == pytest.approx(AF)
    assert get_model_af(load_study(tmp_path, FREQUENCIES[allele]).locus) == pytest.approx(AF)


def test_model_uses_the_frequencies_that_the_loader_reports(tmp_path):
    loaded = load_study(tmp_path, 1 - AF[:4])  # too few variants to overrule the file
    assert get_model_af(loaded.locus) == pytest.approx(loaded.variants["af"].to_numpy())


def test_unknown_af_allele_is_refused():
    with pytest.raises(fc.InputError, match="`af_allele` is 'major'"):
        fc.Locus(z=[1.0], ld=None, af=[0.2], af_allele="major")
