"""The evidence for causes too weak to be fitted, from the z that a trait's reported signals leave."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcov.inference.constants import DEFAULT_CONSTANTS

_MIN_VARIANCE = 1e-6


class SignalColumns(NamedTuple):
    """A reported signal's fields of `SignalResult`. Arrays have a value for every variant, or NaN."""

    lead_index: int
    z: np.ndarray
    r: np.ndarray
    marginal_r: np.ndarray
    noise_inflation: float


class Residuals(NamedTuple):
    """Each variant given all the reported signals.

    Attributes:
        z: Its conditional z, or NaN.
        bayes_factors: Its Bayes factor as a further cause, over the mean of all. Error in the LD and polygenic
            effects raise them all, which says nothing of any one variant.
    """

    z: np.ndarray
    bayes_factors: np.ndarray


def compute_residuals(signals: Sequence[SignalColumns], effective_size: float) -> Residuals:
    """Regress the strongest signal's lead out of its z, which is already conditional on the other signals.

    Args:
        signals: The reported signals, strongest first. There is at least one.
        effective_size: The number of samples that the LD is worth: NaN if that is unknown, or 0 without LD.

    Returns:
        The residuals.
    """
    strongest, *others = signals
    lead_z = strongest.z[strongest.lead_index]
    predicted_z = strongest.r * lead_z
    variance = np.maximum(1 - np.square(strongest.r, dtype=float), _MIN_VARIANCE)
    panel_size = effective_size if effective_size > 0 else DEFAULT_CONSTANTS.typical_panel_size
    noise = strongest.noise_inflation**2 + lead_z**2 / panel_size
    z = (strongest.z - predicted_z) / np.sqrt(variance)
    information = variance / noise
    for other in others:
        information *= np.maximum(1 - np.square(other.marginal_r), 0)
    ratio = DEFAULT_CONSTANTS.min_further_effect_sd**2 * information
    log_factors = np.nan_to_num(0.5 * (z**2 / noise * ratio / (1 + ratio) - np.log1p(ratio)))
    # A large residual that the fit did not take for a cause is as well explained by an error in that variant's LD.
    outlier_probability = DEFAULT_CONSTANTS.outlier_probability
    bayes_factors = 1 / (outlier_probability + (1 - outlier_probability) * np.exp(-log_factors))
    return Residuals(z, bayes_factors / bayes_factors.mean())
