"""`Locus.from_phenotype` against least squares on the full design matrix."""

import numpy as np
import polars as pl
import pytest
from scipy import integrate, stats

import fastcov as fc
from fastcov.data.pvalues import convert_r2_to_neg_log10_p
from fastcov.inference.constants import DEFAULT_CONSTANTS
from fastcov.inference.study_model import prepare_study

SAMPLE_COUNT = 120


def simulate_study(effect=1.0):
    rng = np.random.default_rng(1)
    latent = np.cumsum(rng.normal(size=(2, SAMPLE_COUNT, 40)), axis=2) / np.sqrt(np.arange(1, 41))
    genotypes = (latent > rng.uniform(0, 1, 40)).sum(axis=0).astype(float)
    covariates = rng.normal(size=(SAMPLE_COUNT, 20))
    covariates[:, 0] += 2 * genotypes[:, 10]
    phenotype = effect * genotypes[:, 7] + covariates.sum(axis=1) + rng.normal(size=SAMPLE_COUNT)
    return genotypes, phenotype, covariates


def test_statistics_and_ld_match_least_squares():
    genotypes, phenotype, covariates = simulate_study()
    locus = fc.Locus.from_phenotype(genotypes, phenotype, covariates)
    null_design = np.column_stack([np.ones(SAMPLE_COUNT), covariates])
    degrees = SAMPLE_COUNT - 22
    for index, dosages in enumerate(genotypes.T):
        design = np.column_stack([dosages, null_design])
        coefficients, (residual_sum,), *_ = np.linalg.lstsq(design, phenotype)
        se = np.sqrt(residual_sum / degrees * np.linalg.inv(design.T @ design)[0, 0])
        p_value = 2 * stats.t.sf(abs(coefficients[0]) / se, degrees)
        actual = [locus.z[index], locus.se[index], locus.neg_log10_p[index]]
        assert actual == pytest.approx([coefficients[0] / se, se, -np.log10(p_value)], rel=1e-8)
    residuals = genotypes - null_design @ np.linalg.lstsq(null_design, genotypes)[0]
    np.testing.assert_allclose(locus.ld.matrix(), np.corrcoef(residuals.T), atol=1e-10)
    np.testing.assert_allclose(locus.af, genotypes.mean(axis=0) / 2)
    assert locus.ld.in_sample
    assert set(locus.n) == {degrees}


@pytest.mark.parametrize("effect", [0, 1, 6])
def test_model_sees_linear_fully_measured_statistics(effect):
    locus = fc.Locus.from_phenotype(*simulate_study(effect))
    statistics = prepare_study(locus, DEFAULT_CONSTANTS).statistics
    assert statistics.curvature == pytest.approx(1 / locus.n[0], rel=1e-3)
    np.testing.assert_allclose(statistics.information, 1)


def test_strong_cause_gives_one_signal_beside_constant_variants():
    genotypes, phenotype, covariates = simulate_study(4)
    genotypes[:, 0] = 0
    genotypes[:, 1] = 1
    locus = fc.Locus.from_phenotype(genotypes, phenotype, np.column_stack([covariates, genotypes[:, 30]]))
    signals = fc.finemap_signals(locus)
    assert len(signals) == 1
    assert signals.pip[7] > 0.95
    assert not signals.pip[[0, 1, 30]].any()


def test_collinear_and_categorical_covariates():
    genotypes, phenotype, covariates = simulate_study()
    batch = np.arange(SAMPLE_COUNT) % 3
    frame = pl.DataFrame(covariates).with_columns(
        batch=np.array(["a", "b", "c"])[batch], constant=0.1, total=covariates.sum(axis=1)
    )
    expected = fc.Locus.from_phenotype(
        genotypes, phenotype, np.column_stack([covariates, batch == 1, batch == 2])
    )
    np.testing.assert_allclose(fc.Locus.from_phenotype(genotypes, phenotype, frame).z, expected.z, atol=1e-8)


def test_incomplete_samples_are_left_out_and_missing_calls_imputed():
    genotypes, phenotype, covariates = simulate_study()
    genotypes[2, 7] = genotypes[3:, 7].mean()
    expected = fc.Locus.from_phenotype(genotypes[2:], phenotype[2:], covariates[2:])
    phenotype[0] = covariates[1, 3] = genotypes[2, 7] = np.nan
    np.testing.assert_allclose(
        fc.Locus.from_phenotype(genotypes, phenotype, covariates).z, expected.z, atol=1e-6
    )


def test_invalid_input_names_the_cause():
    genotypes, phenotype, covariates = simulate_study()
    for arguments, message in [
        ((genotypes.T, phenotype), "samples × variants"),
        ((genotypes, phenotype, covariates.T), "120 rows"),
        ((genotypes, np.full(SAMPLE_COUNT, 0.1)), "constant"),
        ((genotypes, covariates[:, 1], covariates), "determine it"),
        ((genotypes, genotypes[:, 4]), "exact function of variant 4"),
        ((genotypes, phenotype * np.nan), "Every sample"),
        ((genotypes[:22], phenotype[:22], covariates[:22]), "too few"),
        ((genotypes * 0, phenotype), "No variant"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            fc.Locus.from_phenotype(*arguments)


@pytest.mark.parametrize(("r2", "degrees"), [(0.3, 50), (0.9, 1000), (0.05, 50_000), (0.6, 400_000)])
def test_p_value_is_exact_past_underflow(r2, degrees):
    t = np.sqrt(degrees * r2 / (1 - r2))
    log_density = stats.t(degrees).logpdf
    area, _ = integrate.quad(lambda step: np.exp(log_density(t + step) - log_density(t)), 0, np.inf)
    expected = -(np.log(2 * area) + log_density(t)) / np.log(10)
    assert convert_r2_to_neg_log10_p(r2, degrees) == pytest.approx([expected], rel=1e-8)


def test_single_precision_ld_of_variants_that_covariates_nearly_determine():
    genotypes, phenotype, covariates = simulate_study()
    covariates[:, 1:3] = genotypes[:, [3, 30]] + 0.002 * covariates[:, 1:3]
    ld = fc.Locus.from_phenotype(genotypes, phenotype, covariates).ld
    design = np.column_stack([np.ones(SAMPLE_COUNT), covariates])
    expected = np.corrcoef((genotypes - design @ np.linalg.lstsq(design, genotypes)[0]).T)
    np.testing.assert_allclose(ld.rows(np.arange(40)), expected, atol=1e-5)
