"""Study-wide sets: one posterior cutoff for all signals, which minimises the total size at the target coverage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from fastcov.data import validation
from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.errors import InputError
from fastcov.inference.learned_effects import MIN_LOCI, estimate_effect_distribution, learn_effect_weights
from fastcov.inference.prior import build_effect_mixture
from fastcov.inference.selection import GENOME_WIDE
from fastcov.inference.wakefield import compute_log_weights

MIN_SIGNALS = 10  # for their mean coverage to be meaningful


@dataclass(frozen=True, eq=False)
class StudyWide:
    """Sets that reach the target on average over many signals. A single set may fall short of it.

    Attributes:
        q: For each signal, its variants' posteriors.
        members: For each signal, the indices of its set, most probable first.
        mass: For each signal, its set's sum of `q`.
        cutoff: Sets hold every variant whose `q` is at least this, and each lead.
        effects: A grid of true effects on the z scale.
        weights: The distribution of these signals' effects on that grid.
    """

    q: list[np.ndarray]
    members: list[np.ndarray]
    mass: np.ndarray
    cutoff: float
    effects: np.ndarray
    weights: np.ndarray


def study_wide_sets(
    z: Sequence[ArrayLike],
    coverage: float = 0.95,
    *,
    selected_at: float | Sequence[float | None] | None = GENOME_WIDE,
    priors: Sequence[ArrayLike | None] | None = None,
    chances: ArrayLike = 1.0,
) -> StudyWide:
    """Make sets that reach the target on average over many signals, with a prior on effects learned from them.

    Args:
        z: A row of z for each of 30 or more signals, each with one cause.
        coverage: The share of the sets that are to hold their cause.
        selected_at: The P at which the signals were selected: one for all, or one for each.
        priors: Each signal's prior weights, or None for equal ones.
        chances: The chance that each signal is real.

    Returns:
        Each signal's `members`, their `mass`, and its posteriors `q`.
    """
    target = validation.validate_probability("`coverage`", coverage)
    if len(z) < MIN_LOCI:
        raise InputError(f"There are {len(z)} signals. Learning their effects takes {MIN_LOCI} or more.")
    signal_priors = [None] * len(z) if priors is None else priors
    if len(signal_priors) != len(z) or (np.ndim(selected_at) and np.shape(selected_at) != (len(z),)):  # type: ignore[arg-type]
        raise InputError(
            f"There are {len(z)} signals. Give as many priors, and one `selected_at` or as many."
        )
    signal_chances = validation.as_float_array("`chances`", chances)
    if (
        signal_chances.shape not in ((), (len(z),))
        or not ((signal_chances > 0) & (signal_chances <= 1)).all()
    ):
        raise InputError("Give each signal a chance above 0 and at most 1.")
    signals = [_validate_signal(row, prior) for row, prior in zip(z, signal_priors, strict=True)]
    peaks = np.array([abs_z[log_prior > -np.inf].max() for abs_z, log_prior in signals])
    min_z = [
        0.0
        if p is None
        else convert_p_to_z_threshold(validation.validate_probability("`selected_at`", p, "5e-8"))
        for p in np.broadcast_to(np.asarray(selected_at, dtype=object), len(z))
    ]
    weights = learn_effect_weights(peaks, min_z)
    q = [
        chance
        * softmax(
            build_effect_mixture(abs_z.max(), weights=weights).compute_log_bayes_factors(abs_z) + log_prior
        )
        for (abs_z, log_prior), chance in zip(signals, np.broadcast_to(signal_chances, len(z)), strict=True)
    ]
    return allocate_misses(q, target, peaks, weights)


def allocate_misses(
    q: list[np.ndarray], target: float, peaks: np.ndarray, effect_weights: tuple[float, ...] | None
) -> StudyWide:
    """Build study-wide sets from posteriors.

    Args:
        q: Each signal's posterior over its variants.
        target: The mean probability that the sets must reach.
        peaks: Each signal's largest |z|. With `effect_weights`, it determines only `effects` and `weights`.
        effect_weights: The weights of the prior on effects, or None for the default.

    Returns:
        The sets.
    """
    cutoff = _find_cutoff(q, target)
    selected = [np.flatnonzero(row >= min(cutoff, row.max())) for row in q]
    members = [
        indices[np.argsort(-row[indices], kind="stable")] for indices, row in zip(selected, q, strict=True)
    ]
    mass = np.array([min(row[indices].sum(), 1.0) for indices, row in zip(members, q, strict=True)])
    effects = estimate_effect_distribution(peaks, build_effect_mixture(peaks.max(), weights=effect_weights))
    return StudyWide(q, members, mass, cutoff, *effects)


def _validate_signal(z: ArrayLike, prior: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    abs_z = np.abs(validation.as_float_array("`z`", z))
    weights = np.ones_like(abs_z) if prior is None else validation.as_float_array("`priors`", prior)
    if abs_z.ndim != 1 or weights.shape != abs_z.shape or not weights.any():
        raise InputError("Give each signal a row of z, and as many prior weights, not all 0.")
    validation.require_finite("`z`", abs_z)
    validation.require_all(
        (weights >= 0) & (weights < np.inf), "priors", weights, "Weights are finite, 0 or more."
    )
    return abs_z, compute_log_weights(weights / weights.sum())


def _find_cutoff(q: list[np.ndarray], target: float) -> float:
    """Find the largest cutoff at which the sets' mean posterior mass, leads included, reaches `target`."""
    deficit = target * len(q) - sum(row[row == row.max()].sum() for row in q)
    descending = np.sort(np.concatenate([row[(row > 0) & (row < row.max())] for row in q]))[::-1]
    if deficit <= 0 or not len(descending):
        return 1.0
    return float(descending[min(int(np.searchsorted(descending.cumsum(), deficit)), len(descending) - 1)])
