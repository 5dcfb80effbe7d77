"""Learn the prior on effects from the largest |z| of many loci."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_ndtr, softmax

from fastcov.inference.prior import EffectMixture, build_effect_mixture

MIN_LOCI = 30
_PSEUDO_LOCUS_COUNT = 5.0  # the weight of the default mixture
_EM_STEPS = 500
_EFFECT_STEP = 0.5


def learn_effect_weights(peaks: np.ndarray, min_z: ArrayLike) -> tuple[float, ...]:
    """Estimate the mixture's weights by EM, allowing for selection.

    Only the peaks are used: the likelihood of all z would need each locus's selection probability to within a few
    percent.

    Args:
        peaks: The largest |z| of each locus.
        min_z: The |z| that selected the loci: one value, or one for each.

    Returns:
        The weights. They are rounded, so that run.json holds exactly those that were used.
    """
    default = build_effect_mixture()
    marginal_sds = np.sqrt(1 + default.sds**2)
    selection_probability = np.exp(log_ndtr(-np.broadcast_to(min_z, peaks.shape)[:, None] / marginal_sds))
    log_weights = -0.5 * (np.minimum(peaks, 10 * marginal_sds[-1])[:, None] / marginal_sds) ** 2 - np.log(
        marginal_sds
    )
    # The default counts as a few more loci, so that no component is ruled out.
    pseudo_counts = default.weights * selection_probability.mean(axis=0)
    pseudo_counts *= _PSEUDO_LOCUS_COUNT / pseudo_counts.sum()
    weights = default.weights
    for _ in range(_EM_STEPS):
        counts = softmax(log_weights + np.log(weights), axis=1).sum(axis=0) + pseudo_counts
        weights = counts / (selection_probability / (selection_probability @ weights)[:, None]).mean(axis=0)
        weights /= weights.sum()
    return tuple(float(f"{weight:.4g}") for weight in weights)


def estimate_effect_distribution(peaks: np.ndarray, prior: EffectMixture) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the distribution of the true effects of signals.

    Args:
        peaks: The largest |z| of each signal.
        prior: The prior on effects.

    Returns:
        A grid of effects on the z scale, and the expected share of the signals at each.
    """
    offsets = np.arange(-4, 4, _EFFECT_STEP)
    effects = np.unique(np.unique(peaks.round())[:, None] + offsets)
    effects = effects[effects >= 0]
    log_weights = prior.compute_log_density(effects) - 0.5 * (peaks[:, None] - effects) ** 2
    return effects, softmax(log_weights, axis=1).mean(axis=0)
