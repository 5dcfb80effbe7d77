"""Coverage over repeats of the study, simulated when it is first read."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from fastcov.inference.completeness import MIN_VARIANT_COUNT
from fastcov.kernels.parallel import get_thread_count, limit_threads, parallel_map
from fastcov.results.conditional_signal import ConditionalSignal
from fastcov.simulation.estimate import Estimate, Estimator, UnknownCoverage
from fastcov.simulation.evidence import Evidence
from fastcov.simulation.selection import build_selected_scenario, estimate_default_coverage

_MIN_MASS_WITH_LD = 0.01


class SimulatedCoverage(NamedTuple):
    """The outcome of one signal's repeats.

    Attributes:
        estimate: The coverage of sets of Wakefield's posteriors.
        by_probability: That of sets built from the model's posterior. The research methods have none: they correct
            a set by moving its threshold.
    """

    estimate: Estimate
    by_probability: Estimator | None = None


class DeferredSimulations:
    """The repeats of a locus's signals. All are simulated in parallel when the first is requested."""

    def __init__(self, jobs: Sequence[Callable[[], SimulatedCoverage]]) -> None:
        self._jobs = jobs
        self._thread_count = get_thread_count()

    def get_coverage(self, index: int) -> SimulatedCoverage:
        """Return the outcome of the job at `index`."""
        return self._outcomes[index]

    @cached_property
    def _outcomes(self) -> list[SimulatedCoverage]:
        with limit_threads(self._thread_count):
            return parallel_map(lambda job: job(), self._jobs)


def make_unknown_coverage(*, has_converged: bool) -> SimulatedCoverage:
    """Make the outcome of a signal that cannot be simulated. It is flagged unless it `has_converged`."""
    return SimulatedCoverage(Estimate(UnknownCoverage(0.0), 0, 0.0, has_converged), UnknownCoverage(0.0))


def simulate_coverage(
    signal: ConditionalSignal,
    evidence: Evidence,
    *,
    target: float,
    selected_at: float | None,
    n_sims: int | None,
    seed: int,
) -> SimulatedCoverage:
    """Simulate repeats of one study under the default method.

    Args:
        signal: The signal.
        evidence: Its Wakefield posteriors.
        target: The coverage at which the Monte Carlo error is controlled.
        selected_at: The P that a repeat must pass, if any.
        n_sims: The number of repeats, or None for as many as the error target takes.
        seed: The seed of the simulation.

    Returns:
        The coverage of both kinds of set.
    """
    fit = signal.fit
    # Repeats assume that the cause is listed, which is implausible if a region lists so few variants.
    has_few_variants = (
        fit.locus.positions is not None and len(fit.locus.variants.candidate_positions) < MIN_VARIANT_COUNT
    )
    if has_few_variants or not fit.has_ld:
        return make_unknown_coverage(has_converged=True)
    scenario = build_selected_scenario(evidence, signal.posterior, fit.mixture, selected_at)
    repeats, estimate = estimate_default_coverage(evidence, scenario, fit.mixture, target, n_sims, seed)
    return discard_if_unrepresentative(SimulatedCoverage(estimate, repeats.rank_by_mixture()), evidence)


def discard_if_unrepresentative(coverage: SimulatedCoverage, evidence: Evidence) -> SimulatedCoverage:
    """Discard repeats that simulated another signal, because this one's variants have no LD.

    Args:
        coverage: The outcome of the repeats.
        evidence: The signal's Wakefield posteriors.

    Returns:
        `coverage`, or an unknown coverage with the same number of repeats.
    """
    if evidence.pp @ evidence.ld.has_ld >= _MIN_MASS_WITH_LD:
        return coverage
    unknown = UnknownCoverage(0.0)
    return SimulatedCoverage(
        coverage.estimate._replace(estimator=unknown), coverage.by_probability and unknown
    )
