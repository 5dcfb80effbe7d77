"""The kernel that compares each variant with its proxies, against a naive twin."""

import naive
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from fastcov.inference.proxies_numba_fns import SUM_COUNT, compare_proxies

R = naive.compute_correlations(naive.simulate_genotypes(60, 300))
SCALARS = MAX_CHI_SQUARE, RESIDUAL_CHI_SQUARE, INVERSE_SIZE, HAPLOTYPE_ERROR, LOG_ODDS = (
    90.0,
    20.0,
    0.003,
    0.12,
    -7.0,
)


def compare_pair(r, variant_terms, proxy_terms):
    _, z, prediction, unseen, lost, _ = variant_terms
    _, proxy_z, proxy_prediction, proxy_unseen, proxy_lost, reliability = proxy_terms
    unshared = abs(1 - r**2)
    ridge = unseen + proxy_unseen + lost + proxy_lost + 1e-4
    chi_square = max(z**2, proxy_z**2)
    variance = unshared + ridge + (unshared + unseen + proxy_unseen) * MAX_CHI_SQUARE * INVERSE_SIZE
    variance += HAPLOTYPE_ERROR * (RESIDUAL_CHI_SQUARE * unshared**2 + chi_square * ridge**2)
    power = chi_square / variance
    square = min((z - r * proxy_z - shift) ** 2 for shift in (0, prediction - r * proxy_prediction))
    discordant = expit(LOG_ODDS + square / variance * power / (2 + 2 * power) - np.log1p(power) / 2)
    is_mirrored = (z + r * proxy_z) ** 2 < -LOG_ODDS * variance
    votes = (2 * r**2 - 1) * reliability * np.cumprod([1, power, discordant, is_mirrored])
    expected = HAPLOTYPE_ERROR * ridge * (1 + chi_square * ridge)
    perfection = (1 - unshared / expected) * (1 - discordant)
    return np.append(
        votes, (unshared < expected) * np.cumprod([1, perfection, (square - unshared) / expected])
    )


@given(st.integers(0, 10_000), st.integers(1, 75))
def test_sums_match_naive_twin(seed, column_count):
    rng = np.random.default_rng(seed)
    sources = rng.integers(60, size=75)  # repeats are perfect proxies
    ld = R[np.ix_(sources, sources)].astype(np.float32)
    z = (9 * ld[0] + rng.normal(0, 0.2, 75)) * rng.choice([1, -1], 75, p=[0.9, 0.1])
    shares = rng.uniform(0, 0.05, (2, 75))
    terms = np.array([np.arange(75), z, 8 * ld[0], *shares, rng.random(75)], np.float32)
    expected = np.zeros((SUM_COUNT, 10))
    for row, column in np.argwhere(ld[:10, :column_count] ** 2 > 0.5):
        if row != column:
            expected[:, row] += compare_pair(float(ld[row, column]), *terms.T[[row, column]].astype(float))
    sums = np.empty((SUM_COUNT, 10))
    compare_proxies(ld, terms[:, :10].copy(), terms[:, :column_count].copy(), *SCALARS, sums)
    np.testing.assert_allclose(sums, expected, rtol=1e-3, atol=1e-3)
