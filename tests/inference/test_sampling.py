"""The sampler's budget, and the passes over the candidates' LD, against naive twins."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcov as fc
from fastcov.inference import reference, sampling
from fastcov.inference.constants import DEFAULT_CONSTANTS
from fastcov.inference.fit import fit_locus
from fastcov.inference.prior import build_effect_mixture
from fastcov.inference.proxies_numba_fns import find_first_duplicates, sum_proxy_weights

GENOTYPES = naive.simulate_genotypes(60, 300)
R = naive.compute_correlations(GENOTYPES)


@given(st.integers(0, 10_000))
def test_proxy_counts_and_duplicates_match_numpy(seed):
    rng = np.random.default_rng(seed)
    columns = rng.integers(60, size=40)
    signs = rng.choice([-1, 1], 40)
    ld = (R[np.ix_(columns, columns)] * np.outer(signs, signs)).astype(np.float32)
    strength = rng.integers(2, size=40).astype(np.float32)
    first_duplicates = np.empty(40, np.int64)
    find_first_duplicates(ld[None], strength, strength.argsort(kind="stable"), 1 - 1e-5, first_duplicates)
    is_duplicate = (np.abs(ld) > 1 - 1e-5) & (strength == strength[:, None])
    assert first_duplicates.tolist() == is_duplicate.argmax(axis=1).tolist()

    rows = rng.permutation(40)[:7]
    sums = np.empty(7)
    sum_proxy_weights(ld, rows, strength, sums)
    np.testing.assert_allclose(sums, ld[rows] ** 4 @ strength, rtol=1e-5)


@pytest.mark.parametrize("variant_count", [0, 20, 50])
def test_sample_weights_solve_the_ridge_problem_with_more_or_fewer_variants_than_samples(variant_count):
    rng = np.random.default_rng(variant_count)
    genotypes = rng.standard_normal((variant_count, 30)) / np.sqrt(30)
    shifts = rng.normal(0, 0.1, variant_count)
    precision = rng.uniform(0.1, 1, variant_count)
    tilt = np.sqrt(30) * np.linalg.solve(genotypes @ genotypes.T + np.diag(1 / precision), shifts) @ genotypes
    expected = np.exp(2 * np.arcsinh(tilt / 2))
    actual = reference._calibrate_samples(genotypes.astype(np.float32), shifts, precision)
    np.testing.assert_allclose(actual, expected / expected.sum(), rtol=1e-4)


@given(st.integers(0, 10_000), st.sampled_from([np.int8, np.float32, np.float64]))
def test_distinct_sample_count_matches_numpy(seed, dtype):
    rng = np.random.default_rng(seed)
    genotypes = (rng.random((200, 120)) < 0.01)[rng.integers(200, size=300)] * rng.integers(1, 3, 120)
    ld = fc.LD.from_genotypes(np.asfortranarray(genotypes, dtype))
    assert ld.distinct_sample_count == len(np.unique(genotypes, axis=0))


def test_work_limit_stops_sampling_and_the_error_is_reported(monkeypatch):
    ld = 0.9 * naive.make_ar1_matrix(12, 0.9) + 0.1 * np.eye(12)
    locus = fc.Locus(z=5 * ld[3] + 5 * ld[7], ld=fc.LD(ld, in_sample=True))
    constants = replace(DEFAULT_CONSTANTS, pip_standard_error=0.002)
    assert fit_locus(locus, build_effect_mixture(), 4, constants=constants).pip_standard_error <= 0.002
    monkeypatch.setattr(sampling, "_MAX_WORK", 1)
    assert fit_locus(locus, build_effect_mixture(), 4, constants=constants).pip_standard_error > 0.002
