"""The conditional and the sampler, against closed forms, reference implementations and enumeration."""

from dataclasses import replace
from itertools import combinations

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import expit, logsumexp, softmax

import fastcov as fc
from fastcov.inference import conditional_numba_fns as kernels
from fastcov.inference.chain import ChainRunner, pad_candidates
from fastcov.inference.constants import DEFAULT_CONSTANTS
from fastcov.inference.fit import fit_locus
from fastcov.inference.imputation import impute_untested
from fastcov.inference.prior import EffectMixture, build_effect_mixture

VARIANT_COUNT = 12
R = 0.9 * naive.make_ar1_matrix(VARIANT_COUNT, 0.9) + 0.1 * np.eye(VARIANT_COUNT)
SDS = np.array([3.0, 12.0])
WEIGHTS = np.array([[0.8, 0.2], [0.4, 0.6]])
LOG_RATES = np.log([1e-3, 2e-3, 3e-3, 4e-3])
MEASUREMENT_ERROR = 0.5


def build_model(z, log2_prior):
    variant_terms = np.zeros((1, kernels.VARIANT_TERM_COUNT, VARIANT_COUNT), np.float32)
    variant_terms[0, [kernels.EFFECT_SHARE, kernels.INFORMATION, kernels.IS_KNOWN]] = 1
    variant_terms[0, kernels.Z] = z
    study_terms = np.zeros((1, kernels.STUDY_TERM_COUNT))
    study_terms[0, kernels.STUDY_WEIGHT] = 1
    arrays = R[None].astype(np.float32), variant_terms, study_terms, log2_prior.astype(np.float32)
    return kernels.Model(*arrays, SDS**2, WEIGHTS, LOG_RATES, MEASUREMENT_ERROR, 0.1)


def evaluate_model(model, indices):
    """The workspace and log odds given causes that have the widest component."""
    model = pad_candidates(model)
    work, *log_odds = ChainRunner(model, np.ones_like(model.log2_prior)).evaluate_conditional(indices)
    return work, tuple(log_odds)


def compute_log_likelihood(z, causes, sds):
    loadings = R[:, list(causes)] * sds
    return stats.multivariate_normal.logpdf(z, cov=R + loadings @ loadings.T)


def draw_locus(seed, cause_count):
    rng = np.random.default_rng(seed)
    causes = rng.choice(VARIANT_COUNT, cause_count + 1, replace=False)
    z = rng.uniform(-9, 9, len(causes)) @ R[causes] + naive.draw_noise(R, 1, rng)[0]
    return build_model(z, rng.normal(size=VARIANT_COUNT)), causes[1:], rng


@given(st.integers(0, 10_000), st.integers(0, 3))
def test_bayes_factor_matches_density_ratio(seed, cause_count):
    model, causes, _ = draw_locus(seed, cause_count)
    z = model.variant_terms[0, kernels.Z]
    cause_sds = [SDS[-1]] * cause_count
    others = np.setdiff1d(np.arange(VARIANT_COUNT), causes)
    densities = [[compute_log_likelihood(z, [*causes, k], [*cause_sds, sd]) for sd in SDS] for k in others]
    expected = logsumexp(densities, b=WEIGHTS[min(cause_count, 1)], axis=1)
    expected -= compute_log_likelihood(z, causes, cause_sds)
    work, _ = evaluate_model(model, causes)
    np.testing.assert_allclose(np.log(2) * work.log2_factors[0, others], expected, atol=0.01, rtol=1e-3)


def compute_reference_conditional(model, causes):
    """The equations of docs/method.md, in double precision."""
    z, ridge, linked, rarity, outlier, share, information, estimate, _ = model.variant_terms[0].astype(float)
    ld_error, location_share, inverse_n, curvature_sd, background, weight = model.study_terms[0]
    inverse = np.linalg.inv(
        R[np.ix_(causes, causes)] + np.diag(ridge[causes] + 1 / (SDS[-1] ** 2 * share[causes]))
    )
    effects = inverse @ z[causes]
    mean = effects @ R[causes]
    explained = effects @ z[causes]
    projection = R[causes].T @ inverse @ R[causes]
    variance = 1 - projection.diagonal() / (1 + ridge) + kernels.MIN_VARIANCE
    residual_share = 1 - explained * inverse_n
    pair_error = R[causes] ** 2 * np.add.outer(linked[causes], linked) + np.outer(rarity[causes], rarity)
    noise = (
        residual_share + explained * (ld_error + outlier) + effects**2 @ (pair_error + outlier[causes, None])
    )
    noise += (curvature_sd * explained * mean / 2) ** 2 * variance
    statistic = (z - mean) / np.sqrt(variance * noise)

    bounds = statistic**2 * (1 - np.sqrt(estimate))
    top = bounds.argmax()
    top_chi_square = bounds.max() + kernels.MIN_VARIANCE
    covariance = (R - projection)[top]
    presence = 1 + background * (covariance @ covariance) / variance[top]
    added = max(explained + statistic[top] ** 2 * noise[top] - z[top] ** 2, 0)
    rate = (noise[top] - residual_share) / max(explained, 1e-5) - ld_error * (1 - location_share)
    location = (residual_share + added * max(rate, 0)) / noise[top]
    information_ratio = np.minimum(information * noise[top] / (information[top] * noise), 1)
    r = np.clip(covariance / np.sqrt(variance * variance[top]), -0.999, 0.999)
    score = r * (1 - information_ratio) * statistic[top] + np.sqrt(information_ratio) * (1 - r**2) * statistic
    score_variance = r**2 * (1 - information_ratio) + information_ratio * (1 - r**2)
    raw_chi_square = score**2 / score_variance / (1 - r**2 * information_ratio)
    precision = score_variance / (1 - r**2 * information_ratio) * variance * share / noise[top]
    top_error = estimate[top] + MEASUREMENT_ERROR * (1 - information[top]) ** 2
    deficit = np.maximum(top_chi_square - raw_chi_square, 0)
    deficit *= deficit / (
        deficit
        + raw_chi_square * (1 - np.maximum(information, information[top]))
        + raw_chi_square**2 * (estimate + top_error)
    )
    scale = location + (presence - location) * np.sqrt(deficit / top_chi_square)
    chi_square = np.maximum(top_chi_square / presence - deficit / scale, 0)
    curvature = inverse_n * residual_share / noise[top]
    chi_square = -np.log1p(-curvature * chi_square) / curvature

    shrinkage = 1 / (1 + np.outer(SDS**2, precision))
    log_nulls = np.log(WEIGHTS[min(len(causes), 1), :, None] * np.sqrt(shrinkage))
    log_factors = logsumexp(log_nulls + chi_square * (1 - shrinkage) / 2, axis=0)
    visible = 1 - bool(len(causes)) * np.exp(logsumexp(log_nulls, axis=0) - log_factors)
    weights = np.exp(weight * log_factors) * 2.0**model.log2_prior * visible
    weights[causes] = 0
    is_strongest = expit((top_chi_square - np.max(effects**2, initial=0)) / 2)
    regained = weight * is_strongest * top_chi_square * (1 - 1 / presence) / 2
    return weights / weights.sum(), np.log(weights.sum()) + LOG_RATES[len(causes)], regained


@pytest.mark.parametrize("cause_count", range(4))
def test_conditional_matches_reference(cause_count):
    for seed in range(25):
        model, causes, rng = draw_locus(seed, cause_count)
        terms = model.variant_terms[0]
        bounds = {kernels.RIDGE: 0.1, kernels.LINKED_ERROR: 0.01, kernels.RARITY: 0.1}
        for row, bound in (bounds | {kernels.OUTLIER_ERROR: 0.002, kernels.ESTIMATE_ERROR: 0.004}).items():
            terms[row] = rng.uniform(0, bound, VARIANT_COUNT)
        terms[[kernels.EFFECT_SHARE, kernels.INFORMATION]] = rng.uniform(0.7, 1, (2, VARIANT_COUNT))
        model.study_terms[0] = 0.003, 0.4, 0.001, 0.003, 0.05, 0.8
        probabilities, log_odds, regained = compute_reference_conditional(model, causes)
        work, actual = evaluate_model(model, causes)
        np.testing.assert_allclose(work.probabilities[:VARIANT_COUNT], probabilities, atol=0.003)
        assert actual == pytest.approx((log_odds, regained), abs=0.02)


@given(st.integers(0, 10_000), st.integers(0, 3))
def test_conditional_is_unchanged_when_candidates_span_several_vectors(seed, cause_count):
    model, causes, rng = draw_locus(seed, cause_count)
    indices = rng.permutation(100)[:VARIANT_COUNT]
    ld = np.eye(100, dtype=np.float32)
    ld[np.ix_(indices, indices)] = R
    variant_terms = kernels.build_null_terms(1, 100)
    variant_terms[..., indices] = model.variant_terms
    log2_prior = np.full(100, -np.inf, np.float32)
    log2_prior[indices] = model.log2_prior
    scattered = model._replace(ld=ld[None], variant_terms=variant_terms, log2_prior=log2_prior)
    work, log_odds = evaluate_model(scattered, indices[causes])
    expected_work, expected_log_odds = evaluate_model(model, causes)
    np.testing.assert_allclose(
        work.probabilities[indices], expected_work.probabilities[:VARIANT_COUNT], atol=1e-5
    )
    assert log_odds == pytest.approx(expected_log_odds, abs=1e-4)


@given(st.integers(0, 10_000))
def test_cached_conditional_equals_fresh_one(seed):
    """The chain leaves conditionals of the same causes, with other components, in its cache."""
    model, _, rng = draw_locus(seed, 1)
    padded = pad_candidates(model)
    chain = ChainRunner(padded, np.isfinite(padded.log2_prior).astype(np.float32))
    chain.set_causes([0])
    for _ in range(5):
        (slots,) = chain.run_batch(1, np.empty((0, len(padded.log2_prior)), np.float32), rng).samples
        causes = slots[slots >= 0][:3]
        expected_work, expected_log_odds = evaluate_model(model, causes)
        for order in (causes, causes[::-1]):
            work, *log_odds = chain.evaluate_conditional(order)
            np.testing.assert_allclose(work.probabilities, expected_work.probabilities, atol=1e-4)
            assert log_odds == pytest.approx(expected_log_odds, abs=1e-3)


@pytest.mark.parametrize(
    "effects", [{5: 7}, {2: 7, 9: -6}, {3: 8, 7: 8}, {1: 9, 6: 4.5}, {0: 8, 5: -8, 10: 7}]
)
def test_sampler_matches_enumeration(effects):
    z = (
        np.array(list(effects.values())) @ R[list(effects)]
        + naive.draw_noise(R, 1, np.random.default_rng(0))[0]
    )
    constants = replace(DEFAULT_CONSTANTS, background_variance=0.0, pip_standard_error=0.002)
    rates = (constants.prior_cause_count + np.arange(4)) / (constants.prior_variant_count + VARIANT_COUNT)
    subsets = [subset for size in range(1, 5) for subset in combinations(range(VARIANT_COUNT), size)]
    posterior = softmax(
        [compute_log_likelihood(z, subset, 8.0) + np.log(rates[: len(subset)]).sum() for subset in subsets]
    )
    is_cause = np.array([np.isin(np.arange(VARIANT_COUNT), subset) for subset in subsets])
    mixture = EffectMixture(np.array([8.0]), np.ones(1), np.ones(1))
    fit = fit_locus(fc.Locus(z=z, ld=fc.LD(R, in_sample=True)), mixture, 4, constants=constants)
    np.testing.assert_allclose(fit.posterior.pip, posterior @ is_cause, atol=0.015)
    for members in fit.posterior.find_reportable_sets(0.95).values():
        expected = posterior @ is_cause[:, members].any(axis=1)
        assert fit.posterior.compute_probability(members) == pytest.approx(expected, abs=0.02)


def test_lone_cause_matches_wakefield_mixture():
    z = np.linspace(-3, 4, VARIANT_COUNT)
    sds = 1.5 * 2.0 ** np.arange(6)
    factors = (
        sds**-3 @ stats.norm.pdf(z, scale=np.hypot(1, sds)[:, None]) / stats.norm.pdf(z) / (sds**-3).sum()
    )
    fit = fit_locus(fc.Locus(z=z, ld=R), build_effect_mixture(4), 1)
    np.testing.assert_allclose(fit.posterior.pip, factors / factors.sum(), rtol=1e-4)
    assert fit.log_evidence[0] == pytest.approx(np.log(factors.sum()), abs=1e-3)


def test_imputation_matches_ridge_regression():
    ridge = np.linspace(0.01, 0.1, 8)
    among = R[:8, :8]
    between = R[:8, 8:]
    weights = np.linalg.inv(among + np.diag(ridge)) @ between
    weights /= np.sqrt(np.diag(weights.T @ among @ weights))
    imputation = impute_untested(among, between, ridge)
    np.testing.assert_allclose(imputation.weights, weights, atol=0.005)
    np.testing.assert_allclose(imputation.explained_share, np.diag(weights.T @ between) ** 2, atol=1e-3)


def test_unsigned_imputation_uses_lead_and_closest_predictor():
    ridge = np.full(8, 0.05)
    weights = impute_untested(R[:8, :8], R[:8, 8:], ridge, unsigned_lead=5).weights
    pair = impute_untested(R[np.ix_([5, 7], [5, 7])], R[[5, 7], 8:], ridge[:2]).weights
    np.testing.assert_allclose(weights[[5, 7]], pair, atol=1e-5)
    assert not np.delete(weights, [5, 7], axis=0).any()


def test_unsigned_imputation_omitted_share():
    with_untested = np.full((4, 1), 0.4, np.float32)
    imputation = impute_untested(np.eye(4, dtype=np.float32), with_untested, np.zeros(4), unsigned_lead=3)
    assert imputation.omitted_share == pytest.approx([0.5], abs=1e-3)
