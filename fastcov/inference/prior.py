"""The prior on a cause's effect, on the z scale. Most real effects are small, which one wide normal ignores."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from fastcov.inference.constants import DEFAULT_CONSTANTS, ModelConstants
from fastcov.inference.wakefield import compute_abf_terms

_MAX_COMPONENT_COUNT = 13  # bounds the work for an absurd prior_sd


@dataclass(frozen=True, eq=False)
class EffectMixture:
    """A mixture of centred normals, on the z scale.

    Attributes:
        sds: The components' standard deviations, in ascending order.
        weights: Their weights for a lone cause.
        further_weights: Their weights for each of several causes.
    """

    sds: np.ndarray
    weights: np.ndarray
    further_weights: np.ndarray

    @cached_property
    def terms(self) -> tuple[np.ndarray, np.ndarray]:
        """Each component's weighted log Bayes factor, as an intercept and a slope against z²."""
        intercept, slope = compute_abf_terms(1 / self.sds, 1.0)
        return intercept + np.log(self.weights), slope

    def compute_log_bayes_factors(self, z: np.ndarray, inverse_sample_size: float = 0.0) -> np.ndarray:
        """Give a lone cause's log Bayes factor at each `z`: the mixture of Wakefield's.

        Args:
            z: Statistics that are proportional to the correlation with the trait.
            inverse_sample_size: 1/N for a quantitative trait, whose residual variance a cause lowers; else 0.

        Returns:
            Natural logs, one for each z.
        """
        intercept, slope = self.terms
        gains = np.multiply.outer(slope, np.square(z))
        if inverse_sample_size:
            gains = -np.log1p(-2 * inverse_sample_size * gains) / (2 * inverse_sample_size)
        return gains[-1] + np.log(np.exp(intercept[:, None] + (gains - gains[-1])).sum(axis=0))

    def compute_log_density(self, effects: np.ndarray) -> np.ndarray:
        """Evaluate the prior density of a lone cause's effect.

        Args:
            effects: Effects on the z scale.

        Returns:
            The log density of each, up to a constant.
        """
        parts = np.log(self.weights / self.sds) - 0.5 * np.square(effects[:, None] / self.sds)
        return np.logaddexp.reduce(parts, axis=1)


def build_effect_mixture(
    max_z: float = 0.0,
    max_sd: float | None = None,
    weights: tuple[float, ...] | None = None,
    constants: ModelConstants = DEFAULT_CONSTANTS,
) -> EffectMixture:
    """Build the prior on effects for a locus.

    Args:
        max_z: The largest |z|. Components are added until one is as wide.
        max_sd: The widest component, if the user rules out larger effects.
        weights: A lone cause's learned weights on the default components. Wider ones fall off from the last.
        constants: The model's constants.

    Returns:
        The mixture.
    """
    if max_sd is None:
        max_sd = constants.max_effect_sd * 2 ** np.ceil(np.log2(max(max_z / constants.max_effect_sd, 1)))
    mixture = _build_default_mixture(float(max_sd), constants)
    if weights is None:
        return mixture
    last = len(weights) - 1
    extended = np.append(weights[:last], weights[last] * mixture.weights[last:] / mixture.weights[last])
    return replace(mixture, weights=extended / extended.sum())


@lru_cache(maxsize=64)
def _build_default_mixture(max_sd: float, constants: ModelConstants) -> EffectMixture:
    min_sd = min(constants.min_effect_sd, max_sd / 2)
    sds = np.geomspace(min_sd, max_sd, min(1 + round(np.log2(max_sd / min_sd)), _MAX_COMPONENT_COUNT))
    weights = sds**-constants.lone_cause_power
    further_weights = (sds.round(9) >= round(min(constants.min_further_effect_sd, max_sd), 9)) / sds
    return EffectMixture(sds, weights / weights.sum(), further_weights / further_weights.sum())
