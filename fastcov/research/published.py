"""The correction of Hutchinson, Watson and Wallace (2020): find the threshold whose coverage reaches the target."""

import numpy as np

from fastcov.research.filtering import MIN_ACCEPTED_COUNT, Filtering
from fastcov.research.filters import Filters
from fastcov.simulation.estimate import (
    MIN_DRAW_COUNT,
    Estimate,
    UnknownCoverage,
    compute_variance_ratio,
    plan_first_round,
    run_until,
)
from fastcov.simulation.evidence import Evidence
from fastcov.simulation.repeats import Repeats
from fastcov.simulation.scenario import Scenario

_MIN_CANDIDATE_PP = 0.001


def build_published_scenario(evidence: Evidence) -> Scenario:
    """Build the scenario in which each likely variant has the posterior mean of |z| as its effect.

    Args:
        evidence: The observed signal.

    Returns:
        The scenario, without selection.
    """
    pp = evidence.get_simulable_pp()
    min_pp = _MIN_CANDIDATE_PP if pp.max() > _MIN_CANDIDATE_PP else 0
    candidates = (pp > min_pp).nonzero()[0]
    effects = np.array([np.abs(evidence.z) @ pp])
    return Scenario(
        candidates, pp[candidates], evidence.get_effect_signs(candidates), effects, np.ones((1, 1))
    )


def estimate_coverage_by_threshold(
    evidence: Evidence, scenario: Scenario, filters: Filters, target: float, n_sims: int | None, seed: int
) -> Estimate:
    """Estimate coverage at every threshold, among the replicates that pass the filters.

    Args:
        evidence: The observed signal.
        scenario: What to simulate.
        filters: The filters that replicates must pass.
        target: The target coverage.
        n_sims: The initial number of replicates, or None for enough to reach the default error.
        seed: The random seed.

    Returns:
        The estimate. Its estimator is `UnknownCoverage` if too few replicates pass.
    """
    filtering = Filtering(filters, evidence, target, MIN_ACCEPTED_COUNT)

    def evaluate_sample(repeats: Repeats) -> tuple[Repeats, float]:
        accepted, growth_factor = filtering.apply_filters(repeats)
        if growth_factor > 1 or n_sims:
            return accepted, growth_factor
        return accepted, compute_variance_ratio(
            accepted, [target, accepted.find_target_threshold(target)], target
        )

    scenario, initial_sims = plan_first_round(scenario, n_sims)
    accepted, estimate = run_until(filtering.build_simulation(scenario, seed), initial_sims, evaluate_sample)
    if filtering.compute_growth_factor(accepted) > 1:
        estimate = estimate._replace(estimator=UnknownCoverage(accepted.effective_size))
    return estimate._replace(has_converged=estimate.has_converged and estimate.n_sims >= MIN_DRAW_COUNT)
