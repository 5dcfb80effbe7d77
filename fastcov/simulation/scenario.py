"""What to simulate, and how to score it. Each method is one such choice."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from fastcov.inference.wakefield import normalise_log_weights


@dataclass(frozen=True)
class Scenario:
    """A distribution of the causal variant and its effect, on the z scale.

    The last three attributes affect only the cost of a simulation, not its expectation.

    Attributes:
        candidates: The indices of the variants that can be causal.
        shares: Each candidate's probability of being causal.
        signs: Each candidate's effect direction.
        effects: An ascending grid of effect sizes.
        effect_weights: Weights over `effects`: a row for each candidate, or one row for all.
        z_threshold: Only replicates in which some |z| exceeds this are selected.
        null_hit_count: The expected number of variants above `z_threshold` if there is no effect.
        replicates_per_draw: How many replicates share one draw of noise.
        share_exponent: Candidates are sampled in proportion to their share to this power.
    """

    candidates: np.ndarray
    shares: np.ndarray
    signs: np.ndarray
    effects: np.ndarray
    effect_weights: np.ndarray
    z_threshold: float = 0.0
    null_hit_count: float = 0.0
    replicates_per_draw: int = 4
    share_exponent: float = 0.3


@dataclass(frozen=True)
class Scoring:
    """How a replicate's z is converted to posteriors: each variant's log weight is `intercept + slope × z²`.

    Attributes:
        intercept: Each variant's intercept, including its log prior.
        slope: Each variant's slope.
        log_prior: Each variant's log prior weight.
        mixture: Components × (intercept, slope) of a second prior on effects, to which `log_prior` is added.
        peak_z: If set, z is first rescaled so that this is its largest magnitude.
        reweight: If set, converts rows of log weights to posteriors in place of normalisation.
    """

    intercept: np.ndarray
    slope: np.ndarray
    log_prior: np.ndarray
    mixture: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    peak_z: float | None = None
    reweight: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None

    @property
    def is_plain(self) -> bool:
        """Whether the sort-free kernel alone can rank the causal variant."""
        return self.peak_z is None and self.reweight is None

    def compute_posteriors(self, log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Convert log weights to posteriors.

        Args:
            log_weights: Replicates × variants.
            rng: The source of random numbers for `reweight`.

        Returns:
            Posteriors of the same shape.
        """
        if self.reweight is None:
            return normalise_log_weights(log_weights)[0]
        return self.reweight(log_weights, rng)
