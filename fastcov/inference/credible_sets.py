"""Credible sets of posteriors."""

import numpy as np
from numpy.typing import ArrayLike

from fastcov.data.arrays import subsample_evenly
from fastcov.data.ld import LD
from fastcov.data.validation import as_float_array, as_float_rows, require_all
from fastcov.errors import InputError
from fastcov.inference.credible_sets_numba_fns import fill_set_sizes
from fastcov.kernels.parallel import map_row_blocks

TIED_RATIO = 1 - 1e-5  # perfect proxies differ by the rounding of single precision
_MAX_PURITY_VARIANTS = 300


def validate_thresholds(thresholds: ArrayLike) -> np.ndarray:
    """Require thresholds from 0 to 1.

    Args:
        thresholds: One, or several.

    Returns:
        A float array of the same shape.
    """
    values = as_float_array("threshold", thresholds)
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"The threshold is {values}. It must lie between 0 and 1, such as 0.95 for 95%.")
    return values


def set_sizes(
    pp: ArrayLike, threshold: ArrayLike = 0.95, *, split_ties: bool = False, n_threads: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find the size and the claimed coverage of credible sets.

    Args:
        pp: One row of posteriors, or a matrix of rows.
        threshold: The sum to pass: one, or several.
        split_ties: Let tied variants enter one by one, as corrcoverage does, and not together.
        n_threads: The maximum number of threads to use. The default is all cores.

    Returns:
        The sizes and the claims, for each row at each threshold.

    >>> set_sizes([0.25, 0.5, 0.25], [0.4, 0.6])
    (array([1, 3]), array([0.5, 1. ]))
    """
    values = as_float_rows("pp", pp)
    thresholds = validate_thresholds(threshold)
    rows = np.atleast_2d(values)
    order = np.argsort(thresholds.ravel())
    sorted_thresholds = thresholds.ravel()[order]
    size = np.empty((len(rows), len(order)), np.int64)
    claimed = np.empty((len(rows), len(order)))

    def fill_block(block: slice) -> None:
        sorted_rows = np.sort(rows[block])
        if not (sorted_rows[:, 0].min() >= 0 and sorted_rows[:, -1].max() <= 1):
            require_all((values >= 0) & (values <= 1), "pp", values, "Probabilities lie between 0 and 1.")
        fill_set_sizes(sorted_rows, sorted_thresholds, split_ties, size[block], claimed[block])

    map_row_blocks(fill_block, len(rows), rows.shape[1], n_threads)
    inverse_order = np.argsort(order)
    shape = values.shape[:-1] + thresholds.shape
    return size[:, inverse_order].reshape(shape), claimed[:, inverse_order].reshape(shape)


def credible_set(pp: ArrayLike, threshold: float = 0.95) -> np.ndarray:
    """Find the fewest variants whose posteriors sum to more than a threshold. Tied variants enter together.

    Args:
        pp: One row of posteriors.
        threshold: The sum to pass.

    Returns:
        Their indices, most probable first.

    >>> credible_set([0.1, 0.6, 0.3], 0.8)
    array([1, 2])
    """
    values = as_float_rows("pp", pp)
    if values.ndim != 1:
        raise InputError(f"pp has shape {values.shape}. Give one row; set_sizes takes a matrix of rows.")
    require_all((values >= 0) & (values <= 1), "pp", values, "Probabilities lie between 0 and 1.")
    return Ranking(values).find_members(float(validate_thresholds(threshold)))


class Ranking:
    """One row of validated posteriors, sorted once.

    Args:
        pp: The posteriors.
        ids: The variants' ids, by which ties are ordered.
    """

    def __init__(self, pp: np.ndarray, ids: np.ndarray | None = None) -> None:
        self._pp = pp
        self._ids = ids
        self._sorted = np.sort(pp)[None]

    def find_members(self, threshold: float) -> np.ndarray:
        """Find a credible set.

        Args:
            threshold: The sum to exceed.

        Returns:
            The members' indices, most probable first.
        """
        size = np.empty((1, 1), np.int64)
        claimed = np.empty((1, 1))
        fill_set_sizes(self._sorted, np.array([threshold]), False, size, claimed)
        return sort_by_probability(
            (self._pp >= self._sorted[0, -size.item()]).nonzero()[0], self._pp, self._ids
        )

    def find_threshold(self, members: np.ndarray) -> float:
        """Find a threshold that reproduces the size of a set.

        Args:
            members: Indices of candidates. Only the tested ones count.

        Returns:
            A threshold that gives as many variants, or the next larger set that splits no ties.
        """
        descending = self._sorted[0, ::-1]
        size = int(np.count_nonzero(members < len(self._pp))) or 1
        return float(min(descending[:size].sum() - descending[size - 1] / 2, 1))

    def compute_claim(self, members: np.ndarray) -> float:
        """Compute the claimed coverage of a set.

        Args:
            members: Indices of candidates.

        Returns:
            The sum of the tested members' posteriors.
        """
        return min(float(self._pp[members[members < len(self._pp)]].sum()), 1.0)


def sort_by_probability(members: np.ndarray, pp: np.ndarray, ids: np.ndarray | None) -> np.ndarray:
    """Sort variants. Ties are ordered by id, so that neither the order of rows nor rounding can matter.

    Args:
        members: The indices to sort.
        pp: The posteriors of all the variants.
        ids: Their ids, if any.

    Returns:
        The indices, most probable first.
    """
    if ids is not None:
        members = members[ids[members].astype(str).argsort(kind="stable")]
    order = (-pp[members]).argsort(kind="stable")
    descending = pp[members[order]]
    tie_groups = np.cumsum(descending < TIED_RATIO * np.append(descending[:1], descending[:-1]))
    return members[order[np.lexsort((order, tie_groups))]]


def compute_purity(ld: LD, members: np.ndarray) -> float:
    """Find the smallest |r| between two members of a set. A large set is subsampled evenly.

    Args:
        ld: The LD.
        members: The members' indices.

    Returns:
        That |r|. It is 1 if fewer than two members have LD, and NaN for several members if no variant has.
    """
    if len(members) > 1 and not ld.has_ld.any():
        return np.nan
    members = members[ld.has_ld[members]]
    if len(members) < 2:
        return 1.0
    members = subsample_evenly(members, _MAX_PURITY_VARIANTS)
    return min(1.0, float(np.abs(ld.rows(members, members, np.float64)).min()))
