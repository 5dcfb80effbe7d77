"""Posteriors re-weighted by a prior on each variant's rank."""

from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from fastcov.data import validation
from fastcov.errors import InputError
from fastcov.kernels.parallel import map_row_blocks
from fastcov.research.reweight_numba_fns import reweight_rows

_SORT_COST = 4  # in linear passes over a row


def reweight(log_abf: ArrayLike, rank_prior: ArrayLike, *, n_threads: int | None = None) -> np.ndarray:
    """Compute posteriors under a prior on ranks. Tied variants share their ranks' mean weight.

    Args:
        log_abf: One row of log Bayes factors, or a matrix of rows. -inf rules a variant out.
        rank_prior: The prior of the largest Bayes factor, of the next, and so on. Give one row for all, or a matrix
            with one for each, as from `draw_rank_priors`.
        n_threads: The most threads to use. The default is all cores.

    Returns:
        Posteriors in the shape of `log_abf`, in the variants' own order.

    >>> reweight(np.log([1, 4, 1]), [0.5, 0.3, 0.2])
    array([0.1, 0.8, 0.1])
    """
    values = validation.as_float_rows("log_abf", log_abf)
    rows = np.atleast_2d(values)
    priors = _validate_priors(rank_prior, rows.shape)
    pp = np.empty_like(rows)

    def reweight_block(block: slice) -> None:
        if not reweight_rows(rows[block], priors if len(priors) == 1 else priors[block], pp[block]):
            _raise_invalid_log_abf(values)

    map_row_blocks(reweight_block, len(rows), _SORT_COST * rows.shape[1], n_threads)
    return pp.reshape(values.shape)


def _validate_priors(rank_prior: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    priors = validation.as_float_array("rank_prior", rank_prior)
    if priors.shape not in (shape, shape[1:], (1, shape[1])):
        raise InputError(
            f"`rank_prior` has shape {priors.shape}, but `log_abf` has {shape[0]} row(s) of {shape[1]} variants."
            f" Give one weight for each rank, such as rank_prior({shape[1]}), or a row of them for each row."
        )
    rule = "Weights of ranks must be finite and 0 or more, and the first must be above 0."
    validation.require_all((priors >= 0) & (priors < np.inf), "rank_prior", priors, rule)
    validation.require_all(priors[..., :1] > 0, "rank_prior", priors, rule)
    return np.atleast_2d(priors)


def _raise_invalid_log_abf(log_abf: np.ndarray) -> NoReturn:
    validation.require_all(
        log_abf < np.inf, "log_abf", log_abf, "It must be finite, or -inf to rule a variant out."
    )
    row = np.argmin(log_abf.max(axis=-1))
    raise InputError(f"`log_abf` is -inf at every variant of row {row}. Leave at least one variant possible.")
