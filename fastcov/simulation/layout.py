"""The simulated variants, laid out for the kernels."""

import math
import sys

import numpy as np

from fastcov.data.factor import Factor
from fastcov.kernels.vectors import allocate_aligned, copy_aligned, pad_to_lanes
from fastcov.simulation.proposal import Proposal
from fastcov.simulation.scenario import Scoring
from fastcov.simulation.simulator_numba_fns import INTERCEPT, LOG_PRIOR, SLOPE, TILT_WEIGHT, ScoringTerms

_MAX_ANCHOR_VALUES = 50_000_000  # an approximate limit on the size of `anchor_ld`, for any locus
_MIN_LOG_WEIGHT = -1e30  # of padding, and of a variant whose prior is 0


class Layout:
    """Single-precision arrays over the simulated variants, and a cache of LD rows.

    An anchor is a variant that is the cause or the pin of a replicate, so that its LD row is needed.

    Attributes:
        variants: The simulated variants' indices in the locus. All other indices refer to this array.
        factor: The factor of their LD.
        width: The padded length of a row.
        can_cache_all_ld: Whether every variant's LD row fits in the cache.
        scoring_terms: How z is converted to posteriors.
        tilt_weights: Each variant's weight as the pin of a tilted replicate; a view into `scoring_terms`.
        candidate_indices: The proposal's candidates.
        signs: Each candidate's effect direction, and 0 for other variants.
        anchors: The variants whose LD rows are cached.
        anchor_rows: Each variant's row in `anchor_ld`, or -1.
    """

    def __init__(self, variants: np.ndarray, factor: Factor, scoring: Scoring, proposal: Proposal) -> None:
        n_variants = len(variants)
        self.variants = variants
        self.factor = factor
        self.width = pad_to_lanes(n_variants)
        self.can_cache_all_ld = self.width**2 < _MAX_ANCHOR_VALUES
        self.scoring_terms = _build_scoring_terms(variants, self.width, scoring, proposal)
        self.tilt_weights: np.ndarray = self.scoring_terms.variant_terms[TILT_WEIGHT, :n_variants]
        self.candidate_indices = variants.searchsorted(proposal.candidates)
        self.signs = np.zeros(n_variants, np.float32)
        self.signs[self.candidate_indices] = proposal.signs
        self.anchors = self.candidate_indices[:0]
        self.anchor_rows = np.full(n_variants, -1, np.int32)
        self._ld_buffer = np.empty((0, self.width), np.float32)
        self._n_major = len(proposal.group_shares)
        self._append_anchors(self.candidate_indices[: self._n_major])
        if proposal.tilted_share:
            # Close proxies become significant together, so each needs to be the pin less often.
            r8 = np.square(np.square(np.square(self.anchor_ld[:, :n_variants])))
            self.tilt_weights /= 1 + r8.sum(axis=0)

    @property
    def anchor_ld(self) -> np.ndarray:
        """The LD row of each anchor."""
        return self._ld_buffer[: len(self.anchors)]

    def add_anchors(self, indices: np.ndarray) -> None:
        """Cache the LD rows of `indices`, which may repeat or be cached already."""
        uncached = indices[self.anchor_rows.take(indices) < 0]
        if len(uncached):
            self._append_anchors(np.bincount(uncached).nonzero()[0])

    def evict_anchors(self) -> int:
        """Evict the minor anchors if they use too much memory. Return how many anchors may be added."""
        if self.can_cache_all_ld:
            return sys.maxsize
        if self.anchor_ld.size > _MAX_ANCHOR_VALUES / 2:
            self.anchor_rows[self.anchors[self._n_major :]] = -1
            self.anchors = self.anchors[: self._n_major]
        return _MAX_ANCHOR_VALUES // self.width

    def _append_anchors(self, indices: np.ndarray) -> None:
        start = len(self.anchors)
        stop = start + len(indices)
        if stop > len(self._ld_buffer):  # over-allocate: unwritten pages use no physical memory
            n_rows = min(len(self.variants), stop + _MAX_ANCHOR_VALUES // self.width)
            buffer = allocate_aligned((n_rows, self.width))
            buffer[:start] = self.anchor_ld
            self._ld_buffer = buffer
        self.factor.fill_correlations(indices, self._ld_buffer[start:stop])
        self.anchor_rows[indices] = np.arange(start, stop)
        self.anchors = np.concatenate([self.anchors, indices])


def _build_scoring_terms(
    variants: np.ndarray, width: int, scoring: Scoring, proposal: Proposal
) -> ScoringTerms:
    n_variants = len(variants)
    terms = np.zeros((4, width), np.float32)
    for row, log_values in (
        (INTERCEPT, scoring.intercept[variants]),
        (LOG_PRIOR, scoring.log_prior[variants]),
    ):
        terms[row] = _MIN_LOG_WEIGHT
        terms[row, :n_variants] = np.maximum(log_values - log_values.max(), _MIN_LOG_WEIGHT) / math.log(2)
    terms[SLOPE, :n_variants] = scoring.slope[variants] / math.log(2)
    terms[TILT_WEIGHT, :n_variants] = 1
    mixture = (scoring.mixture / math.log(2)).astype(np.float32)
    tie_tolerance = min(1e-3 * float(proposal.cell_centres[-1]), 0.3)
    return ScoringTerms(copy_aligned(terms), mixture, proposal.z_threshold, tie_tolerance)
