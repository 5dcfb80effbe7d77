"""Learning the prior on effects, against simulated truth."""

import numpy as np
import pytest
from scipy.special import ndtri, softmax

import fastcov as fc
from fastcov.inference.learned_effects import learn_effect_weights
from fastcov.inference.prior import build_effect_mixture


def test_effect_weights_are_recovered_despite_selection():
    truth = np.array([0, 0.7, 0, 0.3, 0, 0])
    sds = np.hypot(build_effect_mixture().sds, 1)
    counts = (40_000 * truth).astype(int)
    z = np.concatenate(
        [sd * ndtri(0.5 + (np.arange(n) + 0.5) / n / 2) for sd, n in zip(sds, counts, strict=True) if n]
    )
    weights = np.array(learn_effect_weights(z[z > 5.45], 5.45))[1:]  # the narrowest is hardly ever selected
    assert weights / weights.sum() == pytest.approx(truth[1:], abs=0.04)


def test_effect_weights_are_applied_extended_and_validated():
    weights = (1e-6, 1e-6, 1e-6, 1, 1e-6, 1e-6)
    locus = fc.Locus(z=[5.5, 5.0], ld=None)
    result = fc.finemap_signals(locus, effect_weights=weights)[0]
    assert result.posterior == pytest.approx(softmax(0.5 * 144 / 145 * locus.z**2), rel=1e-4)
    wide = build_effect_mixture(300, weights=weights)
    assert len(wide.weights) == len(wide.sds) > 6
    for invalid_options in ({"effect_weights": [1, 2]}, {"effect_weights": weights, "prior_sd": 2}):
        with pytest.raises(fc.InputError, match="effect_weights"):
            fc.finemap_signals(locus, **invalid_options)
