"""Repeats under the default method: causes drawn from the posterior, in studies that pass the same selection."""

from dataclasses import replace

import numpy as np

from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.inference.prior import EffectMixture
from fastcov.simulation.estimate import (
    MIN_DRAW_COUNT,
    Estimate,
    compute_variance_ratio,
    plan_first_round,
    run_until,
)
from fastcov.simulation.evidence import Evidence, select_likely_causes
from fastcov.simulation.repeats import Repeats
from fastcov.simulation.scenario import Scenario
from fastcov.simulation.simulator import Simulation

_EFFECT_STEP = 0.5


def build_selected_scenario(
    evidence: Evidence, posterior: np.ndarray, mixture: EffectMixture, selected_at: float | None
) -> Scenario:
    """Build the scenario in which the cause and its effect follow their posteriors, and repeats are selected.

    Args:
        evidence: The observed signal.
        posterior: Each variant's weight as the cause.
        mixture: The prior on effects.
        selected_at: The P that some variant of a repeat must pass, or None for no selection.

    Returns:
        The scenario.
    """
    shares = posterior * (evidence.ld.has_ld & (evidence.log_weights > -np.inf))
    shares = shares / shares.sum() if shares.sum() > 1e-200 else evidence.get_simulable_pp()
    candidates = select_likely_causes(shares)
    abs_z = np.abs(evidence.z[candidates, None])
    shrinkage = mixture.sds[-1] ** 2 / (1 + mixture.sds[-1] ** 2)
    steps = np.arange(max(shrinkage * abs_z.min() - 6, 0) // _EFFECT_STEP, (abs_z.max() + 5) // _EFFECT_STEP)
    effects = _EFFECT_STEP * (steps + 0.5)
    log_density = mixture.compute_log_density(effects) - 0.5 * (abs_z - effects) ** 2
    density = np.exp(log_density - log_density.max(axis=1, keepdims=True))
    z_threshold = convert_p_to_z_threshold(selected_at) if selected_at else 0.0
    replicates_per_draw, share_exponent = _choose_sampling_parameters(abs_z.max(), z_threshold)
    return Scenario(
        candidates=candidates,
        shares=shares[candidates],
        signs=evidence.get_effect_signs(candidates),
        effects=effects,
        effect_weights=density * (1 + np.exp(-2 * abs_z * effects)),  # with the effect of the opposite sign
        z_threshold=z_threshold,
        null_hit_count=len(shares) * selected_at if selected_at else 0.0,
        replicates_per_draw=replicates_per_draw,
        share_exponent=share_exponent,
    )


def _choose_sampling_parameters(peak_z: float, z_threshold: float) -> tuple[int, float]:
    """Return the `replicates_per_draw` and `share_exponent` that converged fastest on simulations with real LD."""
    if peak_z >= 6.2:
        return 8, 0.3
    if z_threshold < 4:  # misses come from noise at other variants, which a draw's replicates share
        return 4, 0.3
    # Selection decorrelates a draw's replicates, and a weaker signal's misses need less oversampling.
    return (16, 0.3) if z_threshold > 5 else (32, 0.65)


def estimate_default_coverage(
    evidence: Evidence,
    scenario: Scenario,
    mixture: EffectMixture,
    target: float,
    n_sims: int | None,
    seed: int,
) -> tuple[Repeats, Estimate]:
    """Estimate coverage under both Wakefield's prior and the mixture prior, from the same replicates.

    Args:
        evidence: The observed signal.
        scenario: What to simulate.
        mixture: The prior on effects by which corrected sets rank variants.
        target: The target coverage.
        n_sims: The number of replicates, or None for enough to reach the default error under both priors.
        seed: The random seed.

    Returns:
        The repeats, whose `rank_by_mixture` gives the second ranking; and the estimate under Wakefield's prior.
    """

    def evaluate_sample(repeats: Repeats) -> tuple[Repeats, float]:
        if n_sims:
            return repeats, 0.0
        rankings = (repeats, repeats.rank_by_mixture())
        return repeats, max(compute_variance_ratio(ranking, [target], target) for ranking in rankings)

    is_relevant = mixture.sds <= max(2 * np.abs(evidence.z).max(), 12)
    scoring = replace(evidence.scoring, mixture=np.column_stack(mixture.terms)[is_relevant])
    scenario, initial_sims = plan_first_round(scenario, n_sims)
    simulation = Simulation(evidence.ld, scoring, scenario, seed=seed)
    repeats, estimate = run_until(simulation, initial_sims, evaluate_sample)
    return repeats, estimate._replace(
        has_converged=estimate.has_converged and estimate.n_sims >= MIN_DRAW_COUNT
    )
