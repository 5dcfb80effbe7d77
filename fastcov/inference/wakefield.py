"""Bayes factors and posterior probabilities under one causal variant."""

import numpy as np
from numpy.typing import ArrayLike

from fastcov.data.validation import (
    as_float_array,
    as_float_rows,
    require_all,
    require_finite,
    require_positive,
    validate_positive,
)
from fastcov.errors import InputError
from fastcov.kernels.arithmetic import fill_log_abf
from fastcov.kernels.parallel import map_row_blocks

VARIANT_PRIOR = 1e-4


def log_abf(
    z: ArrayLike, se: ArrayLike, prior_sd: float = 0.2, *, n_threads: int | None = None
) -> np.ndarray:
    """Compute Wakefield's approximate Bayes factors.

    Args:
        z: One row of z, or a matrix of rows.
        se: Standard errors: one number, one for each variant, or a matrix like `z`.
        prior_sd: The prior standard deviation of effects, on the scale of `se`.
        n_threads: The maximum number of threads to use. The default is all cores.

    Returns:
        Their natural logarithms, in the shape of `z`.

    >>> log_abf([0.0, 6.0], se=0.02).round(2)
    array([-2.31, 15.51])
    """
    z_scores = as_float_array("z", z)
    standard_errors = as_float_array("se", se)
    if z_scores.ndim > 2 or standard_errors.shape not in ((), z_scores.shape[-1:], z_scores.shape):
        raise InputError(
            f"z has shape {z_scores.shape} and se {standard_errors.shape}. Give one se for each variant."
        )
    require_finite("z", z_scores)
    require_positive("se", standard_errors)
    rows = z_scores.reshape(1, -1) if standard_errors.ndim == 2 else np.atleast_2d(z_scores)
    intercept, slope = compute_abf_terms(
        np.full(rows.shape[1], standard_errors.ravel()), validate_positive("prior_sd", prior_sd)
    )
    out = np.empty_like(rows)
    map_row_blocks(
        lambda block: fill_log_abf(rows[block], intercept, slope, out[block]),
        len(rows),
        rows.shape[1],
        n_threads,
    )
    return out.reshape(z_scores.shape)


def posteriors(
    log_abf: ArrayLike, prior: ArrayLike | None = None, *, n_threads: int | None = None
) -> np.ndarray:
    """Compute each variant's posterior probability, given that one variant is causal.

    Args:
        log_abf: One row of log Bayes factors, or a matrix of rows.
        prior: A weight for each variant, on any scale. The default is equal weights.
        n_threads: The maximum number of threads to use. The default is all cores.

    Returns:
        Posteriors in the shape of `log_abf`. Each row sums to 1.

    >>> posteriors(np.log([1, 3]))
    array([0.25, 0.75])
    """
    log_weights = as_float_rows("log_abf", log_abf)
    require_all(log_weights < np.inf, "log_abf", log_weights, "It cannot be NaN or +infinity.")
    if prior is not None:
        weights = as_float_array("prior", prior)
        if weights.shape != log_weights.shape[-1:]:
            raise InputError(f"prior has shape {weights.shape}. Give one weight for each of the variants.")
        require_all(
            (weights >= 0) & (weights < np.inf), "prior", weights, "Weights are finite and not negative."
        )
        log_weights = log_weights + compute_log_weights(weights)
    rows = np.atleast_2d(log_weights)
    out = np.empty_like(rows)
    totals = np.empty(len(rows))

    def fill_block(block: slice) -> None:
        totals[block] = normalise_log_weights(rows[block], out[block])[1]

    map_row_blocks(fill_block, len(rows), rows.shape[1], n_threads)
    if not np.isfinite(totals).all():
        raise InputError("No variant of a row can be causal: each has a prior or a Bayes factor of 0.")
    return out.reshape(log_weights.shape)


def compute_abf_terms(se: np.ndarray, prior_sd: float) -> tuple[np.ndarray, np.ndarray]:
    """Express the log Bayes factor as a line in z².

    Args:
        se: Standard errors.
        prior_sd: The prior standard deviation of effects, on the same scale.

    Returns:
        The intercept and the slope for each `se`.
    """
    ratio = (prior_sd / se) ** 2
    return -0.5 * np.log1p(ratio), 0.5 * ratio / (1 + ratio)


def compute_log_weights(weights: np.ndarray) -> np.ndarray:
    """Take logarithms without a warning for 0.

    Args:
        weights: Non-negative values.

    Returns:
        Their logarithms, with −infinity for 0.
    """
    return np.log(weights, out=np.full(weights.shape, -np.inf), where=weights > 0)


def compute_log_abf_rows(z: np.ndarray, intercept: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Compute log Bayes factors without validation.

    Args:
        z: Rows × variants.
        intercept: From `compute_abf_terms`, plus any log prior.
        slope: From `compute_abf_terms`.

    Returns:
        A new array in the shape of `z`.
    """
    out = np.empty(z.shape)
    fill_log_abf(z, intercept, slope, out)
    return out


def normalise_log_weights(
    log_weights: np.ndarray, out: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Apply the softmax to each row, without validation.

    Args:
        log_weights: Rows × variants.
        out: Receives the probabilities, if it is passed.

    Returns:
        The probabilities, and the logarithm of each row's total weight.
    """
    with np.errstate(invalid="ignore"):  # a row of −∞ gives NaN
        row_max = log_weights.max(axis=1, keepdims=True)
        pp = np.subtract(log_weights, row_max, out=out)
    totals = np.exp(pp, out=pp).sum(axis=1, keepdims=True)
    pp *= 1 / totals
    return pp, (row_max + np.log(totals))[:, 0]


def compute_null_probability(log_mean_abf: float, n_variants: int) -> float:
    """Compute the posterior probability that no variant is causal.

    Args:
        log_mean_abf: The log of the prior-weighted mean Bayes factor.
        n_variants: The number of variants.

    Returns:
        The probability.
    """
    prior_probability = n_variants * min(VARIANT_PRIOR, 1 / (n_variants + 1))
    log_odds = log_mean_abf + np.log(prior_probability) - np.log1p(-prior_probability)
    return float(np.exp(-np.logaddexp(0, log_odds)))
