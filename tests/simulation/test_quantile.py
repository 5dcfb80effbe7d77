"""Weighted quantiles against NumPy's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcov.simulation.quantile import compute_weighted_quantile


@given(st.integers(0, 1000), st.floats(0.01, 0.99))
def test_weighted_quantile_matches_numpy(seed, share):
    rng = np.random.default_rng(seed)
    values = rng.random(200).round(seed % 4 + 1)
    weights = rng.random(200) * (rng.random(200) < 0.8)
    expected = np.quantile(values, share, weights=weights, method="inverted_cdf")
    assert compute_weighted_quantile(values, weights, share) == expected


@pytest.mark.parametrize("share", [0.001, 0.5, 0.95, 0.9999])
@pytest.mark.parametrize("case", ["smooth", "tied", "dominant weight"])
def test_bracketed_quantile_matches_numpy(case, share):
    rng = np.random.default_rng(0)
    values = -(rng.random(300_000, np.float32) ** 9)
    weights = rng.random(300_000, np.float32)
    values = values.round(2) if case == "tied" else values
    weights[1] = 1e5 if case == "dominant weight" else 0
    expected = np.quantile(values, share, weights=weights.astype(float), method="inverted_cdf")
    assert compute_weighted_quantile(values, weights, share) == expected
