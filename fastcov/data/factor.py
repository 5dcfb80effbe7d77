"""Factorise LD that is singular, and may be indefinite."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from scipy.linalg import eigh

from fastcov.data.arrays import freeze_in_place
from fastcov.data.cholesky import compute_pivoted_cholesky
from fastcov.data.factor_numba_fns import expand_rows, find_perfect_proxies, merge_perfect_proxies
from fastcov.errors import InputError
from fastcov.kernels.parallel import parallel_map, split_evenly

MAX_REPAIR = 0.25
_MIN_PIVOT = {np.dtype(np.float32): 1e-4, np.dtype(np.float64): 1e-10}
_MAX_ROW_ERROR = 0.02
_VALUES_IN_CACHE = 200_000
_ROWS_PER_BLOCK = 144  # rows of a triangle that are multiplied at once, including their zeros


@dataclass(frozen=True)
class Factor:
    """Loadings whose dot products are the LD.

    Perfect proxies are common, and share a row: variant k's loadings are `signs[k] * rows[row_of[k]]`.

    Attributes:
        rows: The distinct loadings.
        row_of: The index of each variant's row.
        signs: The sign of each variant's row.
        is_triangular: Whether `rows` is 0 above the diagonal.
        repair: The largest change in a correlation that made the LD positive semidefinite.
        compute_rows: Gives rows of the LD faster than the loadings do, if anything can.
    """

    rows: np.ndarray
    row_of: np.ndarray
    signs: np.ndarray
    is_triangular: bool = False
    repair: float = 0.0
    compute_rows: Callable[[np.ndarray], np.ndarray] | None = None

    @classmethod
    def from_loadings(cls, loadings: np.ndarray, repair: float = 0.0) -> Self:
        """Make a factor by merging perfect proxies.

        Args:
            loadings: A row for each variant. It is overwritten, and the factor keeps it.
            repair: The repair that they include.

        Returns:
            The factor.
        """
        row_of = np.empty(len(loadings), np.int64)
        signs = np.empty(len(loadings), loadings.dtype)
        row_count = merge_perfect_proxies(loadings, _MIN_PIVOT[loadings.dtype], row_of, signs)
        return cls(loadings[:row_count], row_of, signs, repair=repair)

    def get_loadings(self, variants: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Expand the shared rows.

        Args:
            variants: The variants' indices. The default is all.

        Returns:
            A new array with a row for each.
        """
        return np.multiply(self.rows[self.row_of[variants]], self.signs[variants, None], order="C")

    def combine_loadings(self, weights: np.ndarray, out: np.ndarray) -> None:
        """Compute `weights @ get_loadings().T`.

        Args:
            weights: Any number of rows, each as long as a row of loadings.
            out: Receives the product, and 0 in any further columns.
        """
        row_count, rank = self.rows.shape
        products = np.empty((len(weights), row_count), out.dtype)
        edges = [0, row_count]
        if self.is_triangular:
            edges = [0, *range(_ROWS_PER_BLOCK, rank - _ROWS_PER_BLOCK // 2, _ROWS_PER_BLOCK), row_count]
        for start, stop in pairwise(edges):
            column_count = stop if self.is_triangular else rank
            np.matmul(
                weights[:, :column_count], self.rows[start:stop, :column_count].T, out=products[:, start:stop]
            )
        expand_rows(products, self.row_of, self.signs, out)

    def fill_correlations(self, variants: np.ndarray, out: np.ndarray) -> None:
        """Compute rows of the LD.

        Args:
            variants: The rows' indices.
            out: Receives the rows, and 0 in any further columns.
        """
        variant_count = len(self.row_of)

        def fill_block(block: slice) -> None:
            if self.compute_rows:
                out[block, :variant_count] = self.compute_rows(variants[block])
                out[block, variant_count:] = 0
            else:
                self.combine_loadings(self.get_loadings(variants[block]), out[block])

        max_rows = max(_VALUES_IN_CACHE // variant_count, 96) if self.compute_rows else 256
        parallel_map(fill_block, split_evenly(len(variants), max(8, 5_000_000 // self.rows.size), max_rows))


def factorise_matrix(matrix: np.ndarray, dtype: DTypeLike) -> Factor:
    """Factorise a matrix of correlations, first making it positive semidefinite if it is not."""
    variants = np.arange(len(matrix))
    min_pivot = _MIN_PIVOT[np.dtype(dtype)]
    representative = np.empty_like(variants)
    find_perfect_proxies(matrix, 1 - min_pivot / 2, representative)
    distinct_variants = variants[representative == variants]
    signs = np.sign(matrix[variants, representative]).astype(dtype)

    def build_triangular_factor(matrix: np.ndarray, repair: float) -> Factor:
        rows, order = compute_pivoted_cholesky(matrix, distinct_variants, min_pivot, dtype)
        row_of = np.empty_like(variants)
        row_of[order] = variants[: len(order)]
        return Factor(rows, row_of[representative], signs, True, repair, matrix.__getitem__)

    factor = build_triangular_factor(matrix, 0.0)
    if _is_accurate(factor, matrix):
        return factor
    eigenvalues, eigenvectors = eigh(
        matrix[np.ix_(distinct_variants, distinct_variants)].astype(dtype), driver="evd", check_finite=False
    )
    clipped = eigenvectors[:, eigenvalues > 0] * np.sqrt(eigenvalues[eigenvalues > 0])
    clipped /= np.linalg.norm(clipped, axis=1, keepdims=True)
    loadings = clipped[distinct_variants.searchsorted(representative)] * signs[:, None]
    repaired = loadings @ loadings.T
    max_change = float(np.abs(repaired - matrix).max())
    if max_change > MAX_REPAIR:
        raise InputError(
            "`ld` is not a correlation matrix: it has a negative eigenvalue, and repairing that would change a "
            f"correlation by {max_change:.2f} (the limit is {MAX_REPAIR}). Compute all of it from one set of people, "
            "with no window or threshold, or give genotypes."
        )
    return build_triangular_factor(repaired, max_change)


def _is_accurate(factor: Factor, matrix: np.ndarray) -> bool:
    """On indefinite LD the factorisation stops early without an error.

    Multiplying both sides by an arbitrary vector shows each row's error, off the diagonal too, in quadratic time.
    """
    probe = get_probe_vector(len(matrix)).astype(matrix.dtype)
    by_row = np.bincount(factor.row_of, factor.signs * probe).astype(factor.rows.dtype)
    implied = factor.signs * (factor.rows @ (by_row @ factor.rows))[factor.row_of]
    return bool(np.abs(matrix @ probe - implied).max() <= _MAX_ROW_ERROR)


@lru_cache(maxsize=256)
def get_probe_vector(size: int) -> np.ndarray:
    """Return fixed random values of either sign and magnitude 0.5 to 1.5, for checking a matrix by a product."""
    rng = np.random.default_rng(0)
    return freeze_in_place(rng.uniform(0.5, 1.5, size) * rng.choice([-1, 1], size))
