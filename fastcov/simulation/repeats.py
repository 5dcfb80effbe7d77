"""The stored output of a simulation, from which coverage at any threshold follows."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fastcov.kernels.parallel import sum_row_blocks
from fastcov.simulation.coverage_numba_fns import (
    compute_coverage_from_sums,
    sum_misses,
    sum_replicate_weights,
)
from fastcov.simulation.quantile import compute_weighted_quantile


@dataclass(frozen=True, eq=False)
class Repeats:
    """The `Estimator` of weighted repeats of one study.

    Arrays are draws × the replicates that share a draw's noise × picks. Each replicate is attributed to several
    picks, the variants that could have caused it, with a weight for each.

    Attributes:
        mass_ahead: The posterior mass ranked ahead of the causal variant, which is in the set at threshold t
            exactly when this is at most t.
        mixture_mass_ahead: The same under the scoring's mixture prior, if it has one.
        weights: The importance weights.
        measures: The values of each of the simulation's measures, as draws × replicates × any further axes.
    """

    mass_ahead: np.ndarray
    mixture_mass_ahead: np.ndarray | None
    weights: np.ndarray
    measures: dict[str, np.ndarray]
    _threshold_cache: dict[float, float] = field(default_factory=dict, init=False)

    @cached_property
    def effective_size(self) -> float:
        """The equivalent number of equally weighted replicates."""
        weights = self.weights.reshape(-1, self.weights.shape[2])
        total, squares = sum_row_blocks(
            lambda rows, sums: sum_replicate_weights(weights[rows], sums), (2,), len(weights), 4
        )
        return float(total**2 / squares) if total else 0.0

    def compute_coverage(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coverage at each threshold, and its standard error over draws, which are independent."""
        n_draws = len(self.mass_ahead)
        mass_ahead = self.mass_ahead.reshape(n_draws, -1)
        weights = self.weights.reshape(n_draws, -1)
        sums = sum_row_blocks(
            lambda rows, sums: sum_misses(mass_ahead[rows], weights[rows], thresholds, sums),
            (5, len(thresholds)),
            n_draws,
            len(thresholds) * mass_ahead.shape[1] // 4,
        )
        coverage, standard_error = np.empty((2, len(thresholds)))
        compute_coverage_from_sums(sums, n_draws, coverage, standard_error)
        return coverage, standard_error

    def find_target_threshold(self, target: float) -> float:
        """Return the smallest threshold whose coverage reaches `target`."""
        if target not in self._threshold_cache:
            self._threshold_cache[target] = compute_weighted_quantile(
                self.mass_ahead.ravel(), self.weights.ravel(), target
            )
        return self._threshold_cache[target]

    def rank_by_mixture(self) -> Repeats:
        """Rank variants by their posteriors under the mixture prior.

        Returns:
            The same repeats, with `mixture_mass_ahead` as `mass_ahead`.
        """
        assert self.mixture_mass_ahead is not None
        return replace(self, mass_ahead=self.mixture_mass_ahead)

    def select_replicates(self, is_selected: np.ndarray) -> Self:
        """Filter the replicates.

        Args:
            is_selected: A mask of draws × replicates.

        Returns:
            The same repeats, with zero weight where `is_selected` is false.
        """
        return replace(self, weights=self.weights * is_selected[..., None])
