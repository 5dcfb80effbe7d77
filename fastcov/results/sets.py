"""The standard and the corrected set of a signal."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastcov.data.arrays import ReadOnlyArrays, freeze_array
from fastcov.inference.credible_sets import Ranking, compute_purity
from fastcov.inference.deferred_fit import DeferredFit
from fastcov.inference.posterior import Posterior
from fastcov.json_types import JsonObject, replace_nan
from fastcov.results.repeats import SimulatedCoverage


class SetSelection(NamedTuple):
    """The fields of a `CredibleSet` that need neither LD nor repeats."""

    members: np.ndarray
    threshold: float
    claimed: float
    cutoff: float | None = None


def select_standard_set(pp: np.ndarray, ids: np.ndarray | None, threshold: float) -> SetSelection:
    """Select the fewest variants whose Wakefield posteriors sum to more than a threshold.

    Args:
        pp: Wakefield's posteriors.
        ids: The variants' ids, which order ties.
        threshold: The sum to pass.

    Returns:
        The set.
    """
    ranking = Ranking(pp, ids)
    members = ranking.find_members(threshold)
    return SetSelection(freeze_array(members), float(threshold), ranking.compute_claim(members))


def select_corrected_set(
    posterior: Posterior, row: int, pp: np.ndarray, *, target: float, tested_only: bool, top_index: int
) -> SetSelection:
    """Select the fewest variants whose probability reaches a target.

    Args:
        posterior: The locus's posterior.
        row: The signal's row in it.
        pp: The tested variants' Wakefield posteriors.
        target: The probability to reach.
        tested_only: Whether to leave out the untested variants.
        top_index: The variant that is the set if no eligible variant has any posterior.

    Returns:
        The set.
    """
    members = posterior.find_smallest_set(row, target, len(pp) if tested_only else None)
    if not len(members):
        members = np.array([top_index])
    ranking = Ranking(pp)
    largest_excluded = np.delete(pp, members[members < len(pp)]).max(initial=0)
    return SetSelection(
        members=freeze_array(members),
        threshold=ranking.find_threshold(members),
        claimed=ranking.compute_claim(members),
        cutoff=float(np.nextafter(largest_excluded, np.inf)),
    )


def compute_wilson_interval(coverage: float, se: float, effective_size: float) -> tuple[float, float]:
    """Compute a 95% interval that stays within 0 and 1, and has width even if no simulated study was missed.

    Args:
        coverage: The estimate.
        se: Its standard error.
        effective_size: The number of replicates, which is used if `se` is 0.

    Returns:
        The lower and the upper end.
    """
    variance = coverage * (1 - coverage)
    shrinkage = 1.96**2 * (se**2 / variance if se > 0 and variance > 0 else 1 / max(effective_size, 1))
    centre = (coverage + shrinkage / 2) / (1 + shrinkage)
    half_width = (shrinkage * variance + shrinkage**2 / 4) ** 0.5 / (1 + shrinkage)
    return max(centre - half_width, 0.0), min(centre + half_width, 1.0)


@dataclass(frozen=True, eq=False)
class CredibleSet(ReadOnlyArrays):
    """Variants, most probable first, and the probability that one of them is causal.

    Attributes:
        members: Their indices among the candidates: the tested variants, and then `locus.untested_ids`.
        threshold: The sum of `pp` that gives this set. The default corrected set is built by its probability
            instead, and its threshold gives a set of the same size.
        claimed: The sum of the members' `pp`.
        cutoff: The default corrected set holds every variant whose `pp` is at least this. None for other sets.
    """

    members: np.ndarray
    threshold: float
    claimed: float
    cutoff: float | None
    _fit: DeferredFit
    _rule_level: float  # the target or threshold at which repeats build their sets
    _get_coverage: Callable[[], SimulatedCoverage]

    @property
    def ids(self) -> list[str]:
        """The ids of all the members."""
        return self._fit.locus.names(self.members)

    @property
    def size(self) -> int:
        """The number of members."""
        return len(self.members)

    @property
    def indices(self) -> np.ndarray:
        """The indices of the tested members in the input."""
        return self.members[self.members < len(self._fit.locus)]

    @property
    def untested_ids(self) -> list[str]:
        """The ids of the untested members."""
        return self._fit.locus.names(self.members[self.members >= len(self._fit.locus)])

    @cached_property
    def probability(self) -> float:
        """The chance that at least one member is causal."""
        return self._fit.posterior.compute_probability(self.members)

    @property
    def conditional(self) -> bool:
        """Whether the probability holds only if the cause is among the listed variants."""
        return self._fit.result.completeness.is_conditional

    @cached_property
    def purity(self) -> float:
        """The smallest |r| between two members."""
        return compute_purity(self._fit.locus.ld.append_untested(), self.members)

    @property
    def coverage(self) -> float:
        """How often sets built by the same rule hold the cause in simulated repeats. NaN if that is unknown."""
        return self._coverage_with_se[0]

    @property
    def coverage_se(self) -> float:
        """The Monte Carlo standard error of `coverage`."""
        return self._coverage_with_se[1]

    @property
    def coverage_interval(self) -> tuple[float, float]:
        """The 95% interval of `coverage`."""
        effective_size = self._get_coverage().estimate.estimator.effective_size
        return compute_wilson_interval(*self._coverage_with_se, effective_size)

    @cached_property
    def _coverage_with_se(self) -> tuple[float, float]:
        estimate, by_probability = self._get_coverage()
        estimator = by_probability if by_probability and self.cutoff is not None else estimate.estimator
        coverage, se = estimator.compute_coverage(np.array([self._rule_level]))
        return float(coverage[0]), float(se[0])

    def __len__(self) -> int:
        return len(self.members)

    def __repr__(self) -> str:
        caveat = " if the cause is listed" if self.conditional else ""
        return f"CredibleSet(size {self.size}, probability {self.probability:.3f}{caveat})"

    def to_dict(self) -> JsonObject:
        """Convert the set to plain values.

        Returns:
            An object for JSON. A coverage that could not be estimated is None.
        """
        is_known = not np.isnan(self.coverage)
        return {
            "size": self.size,
            "ids": self.ids,
            "indices": self.indices.tolist(),
            "untested_ids": self.untested_ids,
            "probability": self.probability,
            "conditional": self.conditional,
            "threshold": self.threshold,
            "cutoff": self.cutoff,
            "claimed": self.claimed,
            "coverage": self.coverage if is_known else None,
            "coverage_se": self.coverage_se if is_known else None,
            "coverage_interval": list(self.coverage_interval) if is_known else None,
            "purity": replace_nan(self.purity),
        }
