"""Connect the research methods to the pipeline. This module is imported only when one of them is chosen."""

from fastcov.errors import InputError
from fastcov.pipeline.settings import Settings
from fastcov.research.gam import estimate_coverage_by_curves
from fastcov.research.options import ScoringOptions
from fastcov.research.published import build_published_scenario, estimate_coverage_by_threshold
from fastcov.results.conditional_signal import ConditionalSignal
from fastcov.results.repeats import SimulatedCoverage, discard_if_unrepresentative
from fastcov.simulation.evidence import Evidence
from fastcov.simulation.selection import build_selected_scenario


def apply_scoring_options(signal: ConditionalSignal, evidence: Evidence, settings: Settings) -> Evidence:
    """Check that a research method can be used, and apply its rank prior and rescaling.

    Args:
        signal: The signal.
        evidence: Its Wakefield posteriors.
        settings: The options.

    Returns:
        The re-weighted evidence.
    """
    if len(signal.studies) > 1:
        raise InputError("The research methods take one study. Leave out their options, or give one study.")
    if not signal.fit.has_ld:
        raise InputError("The research methods simulate repeats, which needs LD. Give `panel` or `ld`.")
    return _build_scoring_options(settings).apply_to_evidence(evidence)


def simulate_research_coverage(
    signal: ConditionalSignal, evidence: Evidence, settings: Settings, seed: int
) -> SimulatedCoverage:
    """Simulate repeats of the study under a research method.

    Args:
        signal: The signal.
        evidence: What `apply_scoring_options` returned.
        settings: The options.
        seed: The seed of the simulation.

    Returns:
        The coverage of sets of Wakefield's posteriors.
    """
    options = _build_scoring_options(settings).filters, settings.coverage, settings.n_sims, seed
    if settings.method == "gam":
        estimate = estimate_coverage_by_curves(evidence, *options)
    elif settings.method == "published":
        estimate = estimate_coverage_by_threshold(evidence, build_published_scenario(evidence), *options)
    else:
        selected_at = settings.find_selection_threshold(evidence.z)
        scenario = build_selected_scenario(evidence, evidence.pp, signal.fit.mixture, selected_at)
        estimate = estimate_coverage_by_threshold(evidence, scenario, *options)
    return discard_if_unrepresentative(SimulatedCoverage(estimate), evidence)


def _build_scoring_options(settings: Settings) -> ScoringOptions:
    return ScoringOptions(
        rank_alpha=settings.rank_alpha,
        fresh_ranks=settings.fresh_ranks,
        rescale=settings.rescale,
        filters=settings.filters,
    )
