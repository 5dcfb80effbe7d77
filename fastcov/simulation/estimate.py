"""The stopping loop: extend a simulation until its Monte Carlo error is small enough."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from fastcov.data import validation
from fastcov.errors import InputError
from fastcov.simulation.scenario import Scenario

DEFAULT_ERROR = 0.002
MAX_SIMS = 2_000_000
MAX_AUTOMATIC_SIMS = 200_000
MIN_DRAW_COUNT = 50  # the standard error is computed over draws, and is unreliable with fewer
_INITIAL_DRAW_COUNT = 250


class Estimator(Protocol):
    """Coverage as a function of the threshold, from a finished simulation."""

    @property
    def effective_size(self) -> float:
        """The equivalent number of equally weighted replicates."""

    def compute_coverage(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the coverage of the sets at some thresholds.

        Args:
            thresholds: A vector of thresholds on the posterior mass.

        Returns:
            The coverage at each threshold, and its Monte Carlo standard error.
        """

    def find_target_threshold(self, target: float) -> float:
        """Invert `compute_coverage`.

        Args:
            target: The required coverage.

        Returns:
            The smallest threshold whose coverage reaches `target`.
        """


@dataclass(frozen=True)
class UnknownCoverage:
    """The `Estimator` for a set whose coverage the simulations cannot estimate.

    Attributes:
        effective_size: The effective number of replicates that were usable.
    """

    effective_size: float

    def compute_coverage(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return NaN for every coverage and standard error."""
        return np.full(len(thresholds), np.nan), np.full(len(thresholds), np.nan)

    def find_target_threshold(self, target: float) -> float:
        """Return `target`, the threshold of the standard set."""
        return target


class Estimate(NamedTuple):
    """The outcome of a simulation.

    Attributes:
        estimator: Coverage as a function of the threshold.
        n_sims: The number of replicates simulated.
        ld_repair: The size of the repair that the LD needed to be factorised.
        has_converged: Whether there were enough replicates.
    """

    estimator: Estimator
    n_sims: int
    ld_repair: float
    has_converged: bool


class Simulator[Sample](Protocol):
    """A simulation that `run_until` can extend.

    Attributes:
        n_sims: The number of replicates so far.
        ld_repair: The size of the repair that the LD needed to be factorised.
    """

    n_sims: int
    ld_repair: float

    def extend_to(self, n_sims: int) -> Sample:
        """Simulate until there are `n_sims` replicates in total, and return all of them."""


class GrowthPolicy(NamedTuple):
    """How far `run_until` extends a simulation that has too few replicates.

    Attributes:
        margin: Multiplies the estimated growth factor, which is noisy.
        max_factor: The largest growth factor of one step.
        increment: Replicates added to each step.
    """

    margin: float
    max_factor: float
    increment: int


_DEFAULT_GROWTH = GrowthPolicy(margin=1.1, max_factor=12, increment=100)


def run_until[Sample, Result: Estimator](
    simulation: Simulator[Sample],
    n_sims: int,
    evaluate_sample: Callable[[Sample], tuple[Result, float]],
    max_sims: int = MAX_AUTOMATIC_SIMS,
    growth: GrowthPolicy = _DEFAULT_GROWTH,
) -> tuple[Result, Estimate]:
    """Extend a simulation until it has enough replicates. Every method stops by this loop.

    Args:
        simulation: The simulation, of one study or of several.
        n_sims: The initial number of replicates.
        evaluate_sample: Takes the replicates so far. Returns an estimator, and the factor by which their number must
            grow; a factor of at most 1 stops the loop.
        max_sims: The simulation is not extended beyond this number of replicates.
        growth: Converts that factor to the next number of replicates.

    Returns:
        The last estimator, and the `Estimate` that holds it.
    """
    while True:
        estimator, growth_factor = evaluate_sample(simulation.extend_to(n_sims))
        has_converged = growth_factor <= 1
        if has_converged or simulation.n_sims >= max_sims:
            return estimator, Estimate(estimator, simulation.n_sims, simulation.ld_repair, has_converged)
        step_factor = min(growth.margin * growth_factor, growth.max_factor)
        n_sims = min(int(simulation.n_sims * step_factor) + growth.increment, max_sims)


def validate_n_sims(n_sims: int, bytes_per_replicate: int = 1000) -> int:
    """Check that a number of replicates is at least 10 and within the memory limit.

    Args:
        n_sims: The number of replicates.
        bytes_per_replicate: The memory that each needs.

    Returns:
        `n_sims` as an `int`.

    Raises:
        InputError: If it is out of range.
    """
    max_sims = MAX_SIMS * 1000 // max(bytes_per_replicate, 1000)
    if validation.validate_count("`n_sims`", n_sims, minimum=10) > max_sims:
        gigabytes = n_sims * bytes_per_replicate / 1e9
        raise InputError(
            f"`n_sims` is {n_sims:,}, which would need {gigabytes:,.1f} GB. Give at most {max_sims:,}."
        )
    return int(n_sims)


def plan_first_round(scenario: Scenario, n_sims: int | None) -> tuple[Scenario, int]:
    """Choose the initial number of replicates.

    Args:
        scenario: What to simulate.
        n_sims: The requested number of replicates, or None to choose it.

    Returns:
        The scenario, with fewer replicates per draw if there would be under `MIN_DRAW_COUNT` draws; and the number
        of replicates.
    """
    n_sims = n_sims or _INITIAL_DRAW_COUNT * scenario.replicates_per_draw
    if n_sims < MIN_DRAW_COUNT * scenario.replicates_per_draw:
        scenario = replace(scenario, replicates_per_draw=max(n_sims // MIN_DRAW_COUNT, 1))
    return scenario, n_sims


def compute_variance_ratio(estimator: Estimator, thresholds: list[float], target: float) -> float:
    """Compare the Monte Carlo variance of coverage with the tolerance.

    Args:
        estimator: The simulation so far.
        thresholds: Where to evaluate the variance.
        target: The target coverage. The tolerance scales with it, so that any target costs as much as 95%.

    Returns:
        The largest variance divided by the tolerance.
    """
    max_variance = DEFAULT_ERROR**2 * target * (1 - target) / (0.95 * 0.05)
    _, standard_errors = estimator.compute_coverage(np.array(thresholds))
    return float(standard_errors.max() ** 2 / max_variance)
