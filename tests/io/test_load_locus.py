"""Imputation quality, untested variants, excluded rows, priors from a file, and loci without LD."""

import numpy as np
import polars as pl
import pytest

import fastcov as fc
from fastcov.io import load_locus, read_sumstats

IDS = [f"rs{index}" for index in range(40)]
INFO = np.linspace(0.22, 1, 40).round(2)


def build_labelled_matrix(study):
    return pl.DataFrame(study.ld, IDS)


@pytest.fixture(params=["panel", "labelled matrix"])
def source(request, study):
    return {"panel": study.bed} if request.param == "panel" else {"ld": build_labelled_matrix(study)}


def test_info_is_clipped_and_imputed(study, write):
    cells = ["1.04", "0", "NA", "-1", "0,5", *["0.9"] * 35]
    loaded = load_locus(write(study.table.with_columns(INFO=pl.Series(cells))), panel=study.bed)
    assert loaded.locus.info[:6].tolist() == [1, 0.001, 0.9, 0.9, 0.5, 0.9]
    assert "info at 2" in " ".join(loaded.account.sentences())


def test_gwas_vcf_info_comes_from_si(write):
    rows = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT t / 1 5 a C T . . R2=0.1 ES:SE:SI 0.1:0.1:0.7"
    assert read_sumstats(write(rows)).table["info"].to_list() == [0.7]


@pytest.mark.parametrize(
    ("header", "cells", "note"),
    [
        ("INFO", ["AF=0.3;AC=1"] * 40, None),
        ("Info", ["typed", "imputed"] * 20, None),
        ("EXTRA", INFO, None),
        ("R2", INFO, None),
        ("INFO", 100 * INFO, "not from 0 to 1"),
        ("Rsq", INFO / 100, "nearly all are below"),
    ],
)
def test_unrelated_columns_are_not_read_as_info(study, write, header, cells, note):
    loaded = load_locus(write(study.table.with_columns(pl.Series(header, cells))), panel=study.bed)
    assert loaded.locus.info is None
    assert "info" not in loaded.account.columns
    assert note is None or note in " ".join(loaded.account.notes)


def test_info_column_override(study):
    table = study.table.with_columns(INFO=0.5, R2=INFO / 10, percent=100 * INFO, words=pl.lit("typed"))
    assert load_locus(table, panel=study.bed, columns={"info": "R2"}).locus.info == pytest.approx(INFO / 10)
    assert load_locus(table, panel=study.bed, columns={"info": ""}).locus.info is None
    for header in ("percent", "words"):
        with pytest.raises(fc.InputError, match="`columns` info="):
            read_sumstats(table, columns={"info": header})


def test_source_only_variants_are_untested(study, source):
    loaded = load_locus(study.table.filter(~pl.col("id").is_in(["rs7", "rs20"])), **source)
    assert loaded.untested["id"].to_list() == list(loaded.locus.untested_ids) == ["rs7", "rs20"]
    assert "Untested: 2 variants" in " ".join(loaded.account.sentences())
    if "panel" in source:
        expected = study.table[[7, 20]].select("id", pl.lit("7"), "pos", "effect_allele", "other_allele")
        assert loaded.untested[:, :5].rows() == expected.rows()
        assert loaded.untested["af"].to_numpy() == pytest.approx(study.genotypes[:, [7, 20]].mean(axis=0) / 2)


def test_matrix_variants_outside_region_are_ignored(study):
    loaded = load_locus(
        study.table.filter(pl.col("id") != "rs7"), ld=build_labelled_matrix(study), region="7:1500-3000"
    )
    assert list(loaded.locus.untested_ids) == ["rs7"]


def test_untested_variants_are_deduplicated_with_unique_ids(study, write, write_bed, tmp_path):
    panel = [
        ("rs1", 100, "A", "G"),
        ("rs1", 100, "T", "G"),  # another allele under a tested id
        ("again", 100, "G", "A"),  # a tested variant a second time
        ("rs2", 200, "A", "C"),  # tested with other alleles
        ("rs3", 300, "A", "C"),  # tested at another position
        (".", 400, "A", "C"),
        (".", 400, "A", "C"),
        ("rs5", 500, "A", "C"),
        ("rs5", 500, "T", "C"),
        ("rs6", 550, "A", "C"),  # does not vary
        ("rs7", 600, "A", "C"),
    ]
    ids, *columns = map(list, zip(*panel, strict=True))
    calls = study.genotypes[:, :11] * (np.arange(11) != 9)
    bed = write_bed(tmp_path / "p.bed", calls, *columns, ids)
    rows = "id chr pos ea oa z / rs1 7 100 A G 6 / x 7 200 AT A 1 / rs3 7 301 A C 1 / rs7 7 600 A C 1"
    loaded = load_locus(write(rows), panel=bed)
    assert list(loaded.locus.untested_ids) == ["rs1:G:T", "7:400:C:A", "rs5:C:A", "rs5:C:T"]
    assert loaded.untested["id"].to_list() == list(loaded.locus.untested_ids)
    assert loaded.locus.ld.untested.tolist() == [1, 5, 7, 8]


@pytest.mark.parametrize("kind", ["panel", "labelled", "unlabelled"])
def test_excluded_rows_are_counted_and_untested(study, write, kind):
    af = [0.3] * 37 + [0.95, 0.9, None]
    table = study.table.with_columns(info=INFO, af=pl.Series(af))
    sources = {
        "panel": {"panel": study.bed},
        "labelled": {"ld": build_labelled_matrix(study)},
        "unlabelled": {"ld": study.ld},
    }
    source = sources[kind]
    exclude = write(b'\xef\xbb\xbfSNP;why\r\n\r\n"rs20";odd\r\n# rs21\r\nrs0;\r\nrs999;\r\n', "out.csv")
    loaded = load_locus(table, min_maf=0.1, min_info=0.26, exclude=exclude, **source)
    excluded = [0, 1, 20, 37]
    retained = np.delete(np.arange(40), excluded)
    assert loaded.account.dropped == {"below --min-maf": 1, "below --min-info": 2, "listed in --exclude": 1}
    assert (
        loaded.untested["id"].to_list()
        == list(loaded.locus.untested_ids)
        == [IDS[index] for index in excluded]
    )
    order = [*retained, *excluded]
    assert loaded.locus.ld.append_untested().matrix() == pytest.approx(
        study.ld[np.ix_(order, order)], abs=1e-5
    )


def test_unlabelled_matrix_may_omit_excluded_rows(study):
    loaded = load_locus(study.table, ld=study.ld[1:, 1:], exclude=["rs0"])
    assert loaded.locus.ld.matrix() == pytest.approx(study.ld[1:, 1:])
    assert loaded.untested.is_empty()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_maf": 5}, "from 0 to 0.5"),
        ({"min_info": float("nan")}, "from 0 to 1"),
        ({"min_maf": 0.01}, "needs allele frequencies.*`columns` af="),
        ({"min_info": 0.8}, "needs imputation quality.*`columns` info="),
        ({"exclude": IDS}, "Every variant"),
        ({"exclude": "absent.txt"}, "does not exist"),
    ],
)
def test_invalid_filters_raise(study, options, message):
    with pytest.raises(fc.InputError, match=message):
        load_locus(study.table, panel=study.bed, **options)


WEIGHT = pl.lit(pl.Series(np.arange(1.0, 41)))
PRIORS = {
    "PolyFun": {"CHR": "chr", "SNP": pl.lit("x"), "BP": "pos", "A1": "other_allele", "A2": "effect_allele"}
    | {"SNPVAR": WEIGHT, "Z": 1, "N": 9},
    "ids": {"rsid": "id", "prior": WEIGHT},
    "positions": {"chrom": pl.lit("chr7"), "pos": "pos", "my_score": WEIGHT},
    "encoded ids": {
        "variant": pl.format("7:{}:{}:{}", "pos", "other_allele", "effect_allele"),
        "weight": WEIGHT,
    },
}


@pytest.mark.parametrize("layout", PRIORS)
def test_priors_join_in_any_order(study, write, source, layout):
    path = write(study.table.select(**PRIORS[layout]).reverse(), "priors.tsv")
    loaded = load_locus(study.table.with_columns(prior=1), priors=path, **source)
    assert loaded.locus.prior == pytest.approx(np.arange(1, 41) / 40)


def test_priors_match_by_alleles_and_default_to_median(write):
    rows = write("id chr pos ea oa z / g 1 5 A G 6 / f 1 5 T G 1 / c 1 6 A T 1 / d 1 7 C A 1 / e 1 8 C A 1")
    priors = "chr pos ref alt prior / 1 5 G T 1 / 1 5 G A 8 / 1 6 T A 4 / 1 7 T G 1 / 1 7 T G 3"
    loaded = load_locus(rows, priors=write(priors, "priors.txt"))
    assert (8 * loaded.locus.prior).tolist() == [8, 1, 4, 2, 3]
    assert "the 1 that it lacks" in " ".join(loaded.account.notes)
    loaded = load_locus(rows, priors=write("g 1 / f 2 / c 4 / d 4 / e 4", "bare.txt"))
    assert loaded.locus.prior.tolist() == [0.25, 0.5, 1, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id prior / rs1 1 / rs2 2", "only 2 of the locus's 40"),
        ("chr pos prior / 8 1000 1", "only 0 of"),
        ("id prior / rs1 -2", "weight of 0 or more"),
        ("id cadd gerp / rs1 1 2", "headed prior"),
        ("id prior / rs1 NA", "no prior weight"),
    ],
)
def test_invalid_priors_raise(study, write, text, message):
    with pytest.raises(fc.InputError, match=message):
        load_locus(study.table, panel=study.bed, priors=write(text))


def test_locus_without_ld_gives_wakefield_posteriors(study):
    loaded = load_locus(study.table)
    (signal,) = fc.finemap_signals(loaded.locus, prior_sd=0.15, n_sims=50)
    weights = np.exp(0.15**2 / (0.15**2 + 0.02**2) * study.z**2 / 2)
    assert signal.pp == pytest.approx(weights / weights.sum(), abs=1e-4)
    assert not loaded.locus.ld.has_ld.any()
    assert "No LD was given" in " ".join(loaded.account.sentences())
