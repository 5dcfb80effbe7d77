"""Euclidean and Mahalanobis distances of rows of z from a centre."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.linalg import lapack

from fastcov.data import validation
from fastcov.data.ld import LD, as_ld
from fastcov.errors import InputError
from fastcov.kernels.parallel import limit_blas_threads, map_row_blocks
from fastcov.research.distance_numba_fns import (
    TILE_ROW_COUNT,
    fill_euclidean_distances,
    fill_whitened_distances,
)

_RANK_TOLERANCE = (
    1e-12  # relative to the largest variance; a direction with less is outside the range of the LD
)


@dataclass(frozen=True)
class Whitening:
    """Coordinates in which noise with this LD is independent and of unit variance.

    Attributes:
        factor: Variants × rank, of full column rank. `factor @ factor.T` is the LD.
        whitener: The transpose of the pseudo-inverse of `factor`.
    """

    factor: np.ndarray
    whitener: np.ndarray

    def whiten_z(self, z: np.ndarray) -> np.ndarray:
        """Return the least-squares coordinates of a row of `z`, or of each row, against `factor`."""
        with limit_blas_threads():
            return z @ self.whitener


def compute_whitening(ld: LD | ArrayLike, dtype: DTypeLike = np.float64) -> Whitening:
    """Compute the whitening of `ld`, which may be singular. Nothing larger than rank × rank is inverted.

    Factorising in float32 ignores directions with a variance under 1e-4, which are artefacts of rounded LD.
    """
    with limit_blas_threads():
        factor = as_ld(ld).get_factor(dtype=dtype).get_loadings().astype(np.float64, copy=False)
        gram = factor.T @ factor
        root, pivots, rank, _ = lapack.dpstrf(gram, tol=_RANK_TOLERANCE * gram.diagonal().max(), lower=True)
        if rank < len(gram):  # as with centred genotypes; rotating the columns leaves the LD as it is
            basis = np.linalg.qr(np.tril(root[:, :rank])[np.argsort(pivots)]).Q
            factor = factor @ basis
            gram = factor.T @ factor
        return Whitening(factor, factor @ np.linalg.inv(gram))


def mahalanobis(
    z: ArrayLike, centre: ArrayLike, ld: LD | ArrayLike, *, n_threads: int | None = None
) -> np.ndarray:
    """Measure the Mahalanobis distance of z from a centre.

    Singular LD is inverted by its pseudo-inverse, so the part of a difference that it rules out does not count.

    Args:
        z: One row of z, or a matrix of rows.
        centre: A z for each variant.
        ld: The variants' signed r.
        n_threads: The most threads to use. The default is all cores.

    Returns:
        A distance, not its square, for each row.

    >>> mahalanobis([[3, 3], [1, -1]], centre=[0, 0], ld=[[1, 1], [1, 1]])
    array([3., 0.])
    """
    z_rows, centre_z = _validate_inputs(z, centre)
    ld = as_ld(ld)
    if ld.n_variants != len(centre_z):
        raise InputError(
            f"`ld` has {ld.n_variants} variants and `z` has {len(centre_z)}. Give the same variants."
        )
    with limit_blas_threads():  # once for all steps: setting it costs as much as a small factorisation
        whitener = compute_whitening(ld).whitener
        return _compute_distances(
            lambda rows, out: fill_whitened_distances(rows, centre_z, whitener, out), z_rows, n_threads
        )


def euclidean(z: ArrayLike, centre: ArrayLike, *, n_threads: int | None = None) -> np.ndarray:
    """Measure the Euclidean distance of z from a centre.

    Args:
        z: One row of z, or a matrix of rows.
        centre: A z for each variant.
        n_threads: The most threads to use. The default is all cores.

    Returns:
        A distance for each row.

    >>> float(euclidean([4, 5], centre=[1, 1]))
    5.0
    """
    z_rows, centre_z = _validate_inputs(z, centre)
    return _compute_distances(
        lambda rows, out: fill_euclidean_distances(rows, centre_z, out), z_rows, n_threads
    )


def _validate_inputs(z: ArrayLike, centre: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    z_rows = validation.as_float_rows("z", z)
    centre_z = validation.as_float_array("centre", centre)
    if centre_z.shape != z_rows.shape[-1:]:
        raise InputError(
            f"`centre` has shape {centre_z.shape}. Give one value for each of the {z_rows.shape[-1]} variants."
        )
    validation.require_finite("centre", centre_z)
    return z_rows, centre_z


def _compute_distances(
    fill_distances: Callable[[np.ndarray, np.ndarray], None], z: np.ndarray, n_threads: int | None
) -> np.ndarray:
    rows = np.atleast_2d(z)
    distances = np.empty(len(rows))
    row_cost = 2 * rows.shape[1]  # one pass subtracts, and another sums
    map_row_blocks(
        lambda block: fill_distances(rows[block], distances[block]),
        len(rows),
        row_cost,
        n_threads,
        TILE_ROW_COUNT,
    )
    if not np.isfinite(distances).all():  # NaN and infinity propagate, which saves a pass over z
        validation.require_finite("z", z)
    return distances if z.ndim == 2 else distances[0]
