"""What the round trip in test_every_layout.py does not cover: traits, group frequencies, REF and suggested columns."""

import polars as pl
import pytest

import fastcov as fc
from fastcov.io import read_sumstats

EFFECTS = {"SNP": ["rs1", "rs2"], "A1": "A", "A2": "T", "OR": [1.2, 0.9], "SE": 0.03}


@pytest.mark.parametrize(
    ("columns", "expected_af"),
    [
        ({"FRQ_A_1000": 0.4, "FRQ_U_3000": 0.2}, 0.2),
        ({"FCAS": 0.4, "FCON": 0.2, "NCAS": 3000, "NCON": 1000}, 0.2),
        ({"AF_case": 0.4, "AF_ctrl": 0.2, "EAF": 0.22}, 0.22),
    ],
)
def test_control_frequency_replaces_missing_af(columns, expected_af):
    table = read_sumstats(pl.DataFrame(EFFECTS | columns)).table
    assert table["af"].to_list() == pytest.approx([expected_af] * 2)


def test_placeholder_daner_totals_are_ignored():
    assert "n" not in read_sumstats(pl.DataFrame(EFFECTS | {"FRQ_A_000": 0.4, "FRQ_U_000": 0.2})).table


def test_omitted_af_is_not_derived():
    frame = pl.DataFrame(EFFECTS | {"F_A": 0.4, "F_U": 0.2, "CHR": 1, "BP": [1, 2]})
    assert "af" in read_sumstats(frame).table
    assert "af" not in read_sumstats(frame, columns={"af": ""}).table


def test_quantitative_daner_is_not_case_control():
    frame = pl.DataFrame(EFFECTS | {"FRQ_A_900": 0.2, "FRQ_U_900": 0.2}).rename({"OR": "BETA"})
    assert not read_sumstats(frame).case_control


@pytest.mark.parametrize(
    ("trait_columns", "expected_traits"),
    [({"grp_id": ["g", "h"]}, ["g", "h"]), ({"grp_id": "g", "phe_id": ["e1", "e2"]}, ["e1", "e2"])],
)
def test_qtltools_phenotype_groups(trait_columns, expected_traits):
    columns = {"var_id": "rs1", "var_chr": "chr1", "var_from": 5, "nom_pval": 0.05, "slope": [1.0, -1.0]}
    sumstats = read_sumstats(pl.DataFrame(trait_columns | columns))
    assert sumstats.traits == expected_traits
    assert sumstats.table["z"].to_list() == pytest.approx([1.96, -1.96], abs=1e-3)


@pytest.mark.parametrize(
    "columns",
    [
        {"REF": "G", "ALT": "T"},
        {"region": "chr1:1-9", "v": "1:5:G:T", "allele1": "G", "allele2": "T", "maf": 0.2},
    ],
)
def test_ref_is_known_when_alt_is_the_effect_allele(columns):
    frame = pl.DataFrame({"chromosome": [1], "position": 5, "beta": 0.123, "se": 0.0456} | columns)
    table = read_sumstats(frame).table
    assert table["effect_allele", "effect_is_ref", "ref_source"].row(0) == ("T", False, "study")


def test_matrix_eqtl_anova_statistic_is_not_z():
    frame = pl.DataFrame({"snps": ["rs1"], "gene": "g", "statistic": 3.0, "pvalue": 0.05, "FDR": 0.5})
    sumstats = read_sumstats(frame)
    assert not sumstats.signed
    assert sumstats.table["z"].item() == pytest.approx(1.96, abs=1e-3)


@pytest.mark.parametrize(
    ("header", "expected_example"),
    [
        ("a_beta a_se b_beta b_se meta_beta meta_se", "beta=meta_beta `columns` se=meta_se."),
        ("a_beta a_se b_beta b_se beta_all se_all", "beta=HEADER `columns` se=HEADER."),
        ("a_beta a_se a_pval meta_effect meta_p", "p=meta_p."),
        ("a_beta a_sebeta", "beta=a_beta `columns` se=a_sebeta."),
    ],
)
def test_error_never_suggests_one_cohort(header, expected_example):
    with pytest.raises(fc.InputError) as error:
        read_sumstats(pl.DataFrame({"SNP": ["rs1"]} | dict.fromkeys(header.split(), 0.5)))
    assert str(error.value).endswith(expected_example)
