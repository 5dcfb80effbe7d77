"""The ground truth of `fastcov study qtl`, and its comparison with `susie`."""

import naive
import numpy as np
import polars as pl
import pytest
from scipy import stats

import fastcov as fc
from fastcov.study import simulate_haplotypes
from fastcov.study.expression import (
    draw_genotypes,
    simulate_cohort,
    simulate_gene,
    simulate_significant_genes,
)
from fastcov.study.susie import has_susie
from fastcov.study.susie_individual import run_susie

PANEL = simulate_haplotypes(400, 300, np.random.default_rng(0)).reshape(200, 2, 300).sum(axis=1)
requires_susie = pytest.mark.skipif(not has_susie(), reason="needs Rscript with susieR 0.16 or later")


def compute_residual_sum_of_squares(predictors, response):
    return np.linalg.lstsq(np.column_stack([np.ones(len(response)), predictors]), response)[1].item()


def test_small_cohort_has_distinct_samples_of_the_panel():
    panel = np.random.default_rng(0).integers(3, size=(80, 40))
    rows = set(map(tuple, draw_genotypes(panel, 60, np.random.default_rng(0))))
    assert len(rows) == 60
    assert rows <= set(map(tuple, panel))


def test_mosaics_are_new_samples_with_the_panels_frequencies_and_local_ld():
    mosaics = draw_genotypes(PANEL, 3200, np.random.default_rng(0))[len(PANEL) :]
    assert len(set(map(tuple, mosaics)) - set(map(tuple, PANEL))) > 1000
    np.testing.assert_allclose(mosaics.mean(axis=0), PANEL.mean(axis=0), atol=0.06)
    actual, expected = (
        np.diagonal(naive.compute_correlations(genotypes), 1) for genotypes in (mosaics, PANEL)
    )
    np.testing.assert_allclose(actual, expected, atol=0.08)


def test_causes_explain_the_stated_share_of_the_adjusted_variance():
    rng = np.random.default_rng(0)
    cohort = simulate_cohort(PANEL, 3000, rng)
    genes = [simulate_gene(cohort, rng) for _ in range(20)]
    assert {len(gene.causes) for gene in genes} == {1, 2, 3}
    for gene in genes:
        predictors = np.column_stack([cohort.covariates, cohort.genotypes[:, gene.causes]])
        null = compute_residual_sum_of_squares(cohort.covariates, gene.expression)
        full = compute_residual_sum_of_squares(predictors, gene.expression)
        assert 1 - full / null == pytest.approx(gene.variance_share, abs=0.06)
        assert null < 0.6 * np.square(gene.expression - gene.expression.mean()).sum()


def test_selected_genes_are_normalised_and_pass_in_the_full_regression():
    rng = np.random.default_rng(0)
    cohort = simulate_cohort(PANEL[:, :30], 100, rng)
    for gene in simulate_significant_genes(cohort, 5, True, rng):
        np.testing.assert_allclose(np.sort(gene.expression), stats.norm.ppf((np.arange(100) + 0.5) / 100))
        null = compute_residual_sum_of_squares(cohort.covariates, gene.expression)
        full = min(
            compute_residual_sum_of_squares(np.column_stack([cohort.covariates, variant]), gene.expression)
            for variant in cohort.genotypes.T
        )
        degrees_of_freedom = 100 - 13 - 2
        expected = stats.f.sf(degrees_of_freedom * (null / full - 1), 1, degrees_of_freedom)
        assert expected <= 1e-5
        assert cohort.compute_lead_p(gene.expression) == pytest.approx(expected, rel=1e-6, abs=0)


@requires_susie
def test_susie_finds_the_causes_in_regressions_of_different_shapes():
    rng = np.random.default_rng(0)
    first = rng.normal(size=(200, 30))
    second = rng.normal(size=(150, 12))
    outputs = run_susie(
        [
            (first, first[:, 0] + first[:, 29] + rng.normal(size=200)),
            (second, rng.normal(size=150)),
            (second, second[:, 4] + rng.normal(size=150)),
        ]
    )
    assert [sorted(members.tolist() for members, _ in output.sets) for output in outputs] == [
        [[0], [29]],
        [],
        [[4]],
    ]
    assert [len(output.pip) for output in outputs] == [30, 12, 12]


@requires_susie
def test_susie_fits_the_first_genes_of_fastcov(tmp_path):
    options = {"size": 8, "susie_size": 3, "n_samples": [300], "scenarios": ["raw"]}
    summary = fc.run_study(
        "qtl", tmp_path, panels=PANEL, quick=True, figures=False, jobs=1, **options
    ).summary
    assert summary.select("scenario", "program", "n").rows() == [
        ("300 raw", "fastcov", 8),
        ("300 raw", "susie", 3),
    ]
    loci = pl.read_csv(tmp_path / "loci.tsv", separator="\t").drop("signals")
    assert loci.filter(program="susie").drop("program").equals(loci.head(3).drop("program"))
    sets = pl.read_csv(tmp_path / "sets.tsv", separator="\t").filter(pl.col("locus") < 3, "covered")
    fastcov_score, susie_score = (
        (1 / sets.filter(program=name)["size"]).sum() for name in ("fastcov", "susie")
    )
    assert summary["over_susie"][0] == pytest.approx(fastcov_score / susie_score, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_samples": [10]}, "n_samples`? is 10"),
        ({"n_samples": 300}, "Give a list"),
        ({"scenarios": ["matched"]}, "normalised, raw"),
        ({"panels": np.eye(40), "n_samples": [50], "susie_size": 0}, "minor allele count"),
    ],
)
def test_invalid_design_raises(options, message, tmp_path):
    with pytest.raises(fc.InputError, match=message):
        fc.run_study("qtl", tmp_path, quick=True, jobs=1, **options)
