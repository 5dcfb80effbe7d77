"""Exclude from a simulation the variants whose posterior share is provably negligible."""

import numpy as np

from fastcov.data.ld import LD
from fastcov.simulation.proposal import Proposal
from fastcov.simulation.pruning_numba_fns import bound_shares, sum_bounds
from fastcov.simulation.scenario import Scoring

MAX_IGNORED_MASS = 1e-3
_MAX_CANDIDATES = 500
_MIN_MEAN_EFFECT = 6.0  # below this, the bounds exclude no variant
_CHORD_MARGIN = 1.0
_R_EDGES = np.arange(1, 33, dtype=np.float32) / 32


def prune_variants(ld: LD, scoring: Scoring, proposal: Proposal) -> tuple[np.ndarray, float]:
    """Return the variants to simulate, and a bound on the mean posterior share of all the others.

    A variant that makes a replicate significant has a share near 1 in it, so the bound covers selection too.
    """
    variants = ld.has_ld.nonzero()[0]
    if len(proposal.candidates) > _MAX_CANDIDATES or proposal.mean_effect < _MIN_MEAN_EFFECT:
        return variants, 0.0
    is_retained = np.zeros(len(variants), bool)
    ignored_mass = 0.0
    cause_ld = None
    for intercept, slope in _linearise_log_weights(scoring, proposal):
        finite_intercepts = intercept[intercept > -np.inf]
        centred_intercept = intercept - float(finite_intercepts.sum()) / len(finite_intercepts)
        bound_by_r = _compute_bound_by_r(centred_intercept, slope, proposal)
        if len(variants) * (proposal.group_shares @ bound_by_r[:, 0]) > 4 * MAX_IGNORED_MASS:
            return variants, 0.0  # even uncorrelated variants exceed the limit, so few could be pruned
        if cause_ld is None:
            cause_ld = ld.rows(proposal.candidates)
        bounds = np.zeros(ld.n_variants)
        sum_bounds(cause_ld, proposal.groups, proposal.shares, bound_by_r, bounds)
        bounds *= np.exp(np.maximum(centred_intercept, 0))
        bounds[proposal.candidates] = np.inf
        bounds = bounds[variants]
        ascending = np.sort(bounds)
        is_retained |= bounds >= ascending[ascending.cumsum().searchsorted(MAX_IGNORED_MASS)]
        ignored_mass = max(ignored_mass, float(bounds[~is_retained].sum()))
    return variants[is_retained], ignored_mass


def _linearise_log_weights(scoring: Scoring, proposal: Proposal) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each prior's intercepts and slopes of log weight against z².

    A mixture's log weight is convex, so up to a cause's z it lies below the chord from 0.
    """
    lines = [(scoring.intercept, scoring.slope)]
    if len(scoring.mixture):
        z_squared = max(proposal.mean_effect - _CHORD_MARGIN, proposal.z_threshold) ** 2
        endpoints = np.logaddexp.reduce(scoring.mixture @ [[1, 1], [0, z_squared]], axis=0)
        lines.append(
            (scoring.log_prior, np.full(len(scoring.slope), (endpoints[1] - endpoints[0]) / z_squared))
        )
    return lines


def _compute_bound_by_r(centred_intercept: np.ndarray, slopes: np.ndarray, proposal: Proposal) -> np.ndarray:
    """Bound the share of a variant with the mean intercept, as groups of candidates × bins of |r|."""
    bound_by_r = np.zeros((len(proposal.density), len(_R_EDGES)), np.float32)
    bound_shares(
        proposal.cell_centres,
        proposal.density,
        proposal.z_threshold,
        centred_intercept.take(proposal.candidates),
        slopes.take(proposal.candidates),
        min(float(slopes.max()), 0.49999),
        _R_EDGES,
        bound_by_r,
    )
    return bound_by_r
