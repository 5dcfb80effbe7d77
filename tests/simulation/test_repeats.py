"""Coverage, its standard error and the effective size of weighted replicates."""

import numpy as np
import pytest

from fastcov.simulation.repeats import Repeats


@pytest.mark.parametrize("n_draws", [50, 200_000])
def test_coverage_has_ratio_estimator_error(n_draws):
    mass_ahead, weights = np.random.default_rng(0).random((2, n_draws, 3, 2), np.float32)
    repeats = Repeats(mass_ahead, mass_ahead, weights, {})
    weights = weights.astype(float)
    coverage, error = repeats.compute_coverage(np.array([0.75]))
    expected = np.average(mass_ahead <= 0.75, weights=weights)
    residuals = (weights * ((mass_ahead <= 0.75) - expected)).sum(axis=(1, 2))
    assert coverage[0] == pytest.approx(expected)
    assert error[0] == pytest.approx(residuals.std(ddof=1) * np.sqrt(n_draws) / weights.sum())
    assert repeats.effective_size == pytest.approx(weights.sum() ** 2 / (weights.sum(axis=2) ** 2).sum())
