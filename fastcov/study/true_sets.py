"""The standard credible sets of ground-truth studies, computed from their definition."""

from typing import NamedTuple

import numpy as np

from fastcov.inference.credible_sets_numba_fns import fill_set_sizes
from fastcov.inference.wakefield import compute_abf_terms, compute_log_abf_rows, normalise_log_weights
from fastcov.inference.wakefield_prior import LOG_ODDS_SD
from fastcov.study.ground_truth import Population
from fastcov.study.unordered_sets_numba_fns import fill_unordered_sets


class SetOutcomes(NamedTuple):
    """Credible sets, with each array as studies × thresholds.

    Attributes:
        size: The number of variants in the set.
        claimed: Their total posterior probability.
        covered: Whether the set contains the causal variant.
    """

    size: np.ndarray
    claimed: np.ndarray
    covered: np.ndarray


def compute_posteriors(
    population: Population, z: np.ndarray, rng: np.random.Generator | None = None
) -> np.ndarray:
    """Compute the posteriors of each row of `z`. `rng` breaks ties at random, as fastcov's estimates assume."""
    log_abf = compute_log_abf_rows(z, *compute_abf_terms(population.se, LOG_ODDS_SD))
    if rng is not None:
        log_abf = log_abf + 1e-6 * rng.random(log_abf.shape)
    return normalise_log_weights(log_abf)[0]


def build_ordered_sets(pp: np.ndarray, causal: np.ndarray, thresholds: tuple[float, ...]) -> SetOutcomes:
    """For each row of `pp`, add variants by descending posterior until each of the ascending `thresholds`."""
    sorted_pp = np.sort(pp)
    sets = _allocate_outcomes(len(pp), len(thresholds))
    fill_set_sizes(sorted_pp, np.array(thresholds), False, sets.size, sets.claimed)
    rows = np.arange(len(pp))[:, None]
    min_member_pp = sorted_pp.take((rows + 1) * pp.shape[1] - sets.size)
    np.greater_equal(pp[rows, causal[:, None]], min_member_pp, out=sets.covered)
    return sets


def build_unordered_sets(
    pp: np.ndarray, causal: np.ndarray, thresholds: tuple[float, ...], rng: np.random.Generator
) -> SetOutcomes:
    """For each row of `pp`, add variants in random order until each of the ascending `thresholds`."""
    sets = _allocate_outcomes(len(pp), len(thresholds))
    fill_unordered_sets(pp, causal, rng.random(pp.shape, np.float32), np.array(thresholds), *sets)
    return sets


def _allocate_outcomes(*shape: int) -> SetOutcomes:
    return SetOutcomes(np.empty(shape, np.int64), np.empty(shape), np.empty(shape, bool))
