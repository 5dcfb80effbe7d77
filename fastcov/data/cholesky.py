"""Pivoted Cholesky factorisation, on all cores.

LAPACK's `pstrf` updates the whole matrix for every block of pivots, on one thread. For a large matrix it only picks
pivots here, from a batch of the variants with the largest residual variance. The other rows then follow by
matrix products, whose cost grows with the rank and not with the size of the matrix.
"""

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import get_lapack_funcs

from fastcov.data.factor_numba_fns import copy_upper_triangle
from fastcov.data.ld_numba_fns import gather_submatrix
from fastcov.kernels.parallel import parallel_map, split_evenly

_MAX_LAPACK_SIZE = 1300
_BATCH_SIZE = 192
_MIN_PIVOT_RATIO = 0.1  # of the largest residual variance; smaller pivots would magnify rounding


def compute_pivoted_cholesky(
    matrix: np.ndarray, variants: np.ndarray, min_pivot: float, dtype: DTypeLike
) -> tuple[np.ndarray, np.ndarray]:
    """Factorise the correlations of some variants.

    Args:
        matrix: The correlations of all the variants.
        variants: The indices to factorise.
        min_pivot: The factorisation ends when no residual variance exceeds this.
        dtype: The precision.

    Returns:
        The lower triangular factor, and `variants` in its order.
    """
    if len(variants) <= _MAX_LAPACK_SIZE:
        rows, order = _factorise_with_lapack(_take_upper_triangle(matrix, variants, dtype), min_pivot)
        return rows, variants[order]
    variants = variants.copy()
    size = len(variants)
    rank = 0
    rows = np.zeros((size, 4 * _BATCH_SIZE), dtype)
    residual_variance = np.ones(size)
    # Without jitter a batch would consist of neighbours, which are proxies of each other.
    jitter = 1 + 0.2 * (np.arange(size) * 0.618034 % 1)
    while rank < size:
        max_variance = residual_variance[rank:].max()
        if not max_variance > min_pivot:
            break
        priority = residual_variance[rank:] * jitter[rank:] * (residual_variance[rank:] > min_pivot)
        batch = rank + (-priority).argsort(kind="stable")[:_BATCH_SIZE]
        batch_rows = rows[batch, :rank]
        square = _take_upper_triangle(matrix, variants[batch], dtype) - np.triu(batch_rows @ batch_rows.T)
        residual_variance[batch] = square.diagonal()
        batch_min_pivot = max(min_pivot, _MIN_PIVOT_RATIO * max_variance)
        if not residual_variance[batch].max() > batch_min_pivot:
            continue  # rounding had overstated the residual variance
        triangle, order = _factorise_with_lapack(square, batch_min_pivot)
        new_columns = slice(rank, rank + triangle.shape[1])
        _move_rows_forward(
            batch[order[: triangle.shape[1]]], rank, rows[:, :rank], residual_variance, variants
        )
        if new_columns.stop > rows.shape[1]:
            rows = np.pad(rows, [(0, 0), (0, min(2 * rows.shape[1], size - rows.shape[1]))])
        rows[new_columns, new_columns] = triangle[: triangle.shape[1]]
        _extend_factor(matrix, variants, rows, new_columns, residual_variance)
        rank = new_columns.stop
    return rows[:, :rank], variants


def _take_upper_triangle(matrix: np.ndarray, variants: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    square = np.empty((len(variants), len(variants)), dtype)
    copy_upper_triangle(matrix, variants, square)
    return square


def _factorise_with_lapack(upper: np.ndarray, min_pivot: float) -> tuple[np.ndarray, np.ndarray]:
    rows, pivots, rank, _ = get_lapack_funcs("pstrf", (upper,))(
        upper.T, tol=min_pivot, lower=True, overwrite_a=True
    )
    return rows[:, :rank], pivots - 1


def _move_rows_forward(pivots: np.ndarray, start: int, *arrays: np.ndarray) -> None:
    """Move the rows `pivots`, in order, to `start` and onward. Displaced rows move to the vacated indices."""
    front = np.arange(start, start + len(pivots))
    sources = np.concatenate([pivots, np.setdiff1d(front, pivots, assume_unique=True)])
    destinations = np.concatenate([front, pivots[pivots > front[-1]]])
    for array in arrays:
        array[destinations] = array[sources]


def _extend_factor(
    matrix: np.ndarray,
    variants: np.ndarray,
    rows: np.ndarray,
    new_columns: slice,
    residual_variance: np.ndarray,
) -> None:
    """Fill in the `new_columns` columns below their pivots, and subtract from `residual_variance`."""
    inverse, _ = get_lapack_funcs("trtri", (rows,))(rows[new_columns, new_columns], lower=True)
    variants_below = variants[new_columns.stop :]
    rows_below = rows[new_columns.stop :]
    variance_below = residual_variance[new_columns.stop :]

    def fill_block(block: slice) -> None:
        residual = np.empty((len(inverse), block.stop - block.start), rows.dtype)
        gather_submatrix(matrix, variants[new_columns], variants_below[block], residual)
        residual -= rows[new_columns, : new_columns.start] @ rows_below[block, : new_columns.start].T
        columns = np.matmul(residual.T, inverse.T, out=rows_below[block, new_columns])
        variance_below[block] -= np.einsum("ij,ij->i", columns, columns)

    parallel_map(fill_block, split_evenly(len(rows_below), 128, 1024))
