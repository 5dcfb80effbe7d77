"""Signals that fall short of the target on the statistics alone, and that annotations may yet raise past it."""

from dataclasses import replace

import numpy as np

from fastcov.inference.posterior import Posterior
from fastcov.pipeline.finemap import build_results
from fastcov.pipeline.settings import Settings
from fastcov.results.conditional_signal import condition_signal
from fastcov.results.result import Result
from fastcov.results.signals import Signals

_MAX_ODDS_RATIO = 15  # that of an annotation on 3% of variants and 45% of causes
_SIMULATION_COUNT = 1000  # weak signals are the slowest to simulate, and most of these are never reported


def find_subthreshold_rows(posterior: Posterior, target: float) -> list[int]:
    """Find the signals that annotations could raise past a target.

    Args:
        posterior: The posterior without annotations.
        target: The chance that a reported signal must reach.

    Returns:
        Their rows in the posterior.
    """
    reported = posterior.find_reportable_sets(target)
    chances = posterior.signal_probabilities
    can_reach_target = _MAX_ODDS_RATIO * chances * (1 - target) >= target * (1 - chances)
    return [
        row for row in np.flatnonzero(can_reach_target & (chances < target)).tolist() if row not in reported
    ]


def build_subthreshold_results(
    signals: Signals, settings: Settings, seed: int, is_owned: np.ndarray
) -> list[Result]:
    """Describe those signals, each given the signals that do reach the target.

    Args:
        signals: The locus's reported signals.
        settings: The settings that they were fitted with.
        seed: Their seed.
        is_owned: For each tested variant, whether a signal that it tags is this locus's to report.

    Returns:
        A result for each.
    """
    fit = signals.fit
    reported_rows = list(fit.posterior.find_reportable_sets(settings.coverage))
    subthreshold = [
        condition_signal(fit, row, reported_rows, settings.prior_sd)
        for row in find_subthreshold_rows(fit.posterior, settings.coverage)
        if is_owned[fit.result.tags[row]]
    ]
    settings = replace(settings, n_sims=settings.n_sims or _SIMULATION_COUNT)
    return build_results(subthreshold, settings, seed + len(signals))
