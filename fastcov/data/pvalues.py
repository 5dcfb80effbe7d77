"""Two-sided p-values and z-scores, exact far past the smallest float."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


def convert_neg_log10_p_to_z(neg_log10_p: ArrayLike) -> np.ndarray:
    """Convert two-sided P values to z-scores.

    Args:
        neg_log10_p: −log10 P.

    Returns:
        |z|.

    >>> print(convert_neg_log10_p_to_z([700]).round(2))
    [56.7]
    """
    return np.abs(special.ndtri_exp(-np.asarray(neg_log10_p, dtype=float) * np.log(10) - np.log(2)))


def convert_z_to_neg_log10_p(z: ArrayLike) -> np.ndarray:
    """Convert z-scores to two-sided P values.

    Args:
        z: Normal statistics.

    Returns:
        −log10 P.
    """
    return np.abs(special.log_ndtr(-np.abs(np.asarray(z, dtype=float))) + np.log(2)) / np.log(10)


def convert_p_to_z_threshold(p_value: float) -> float:
    """Convert a significance threshold to the z scale.

    Args:
        p_value: A two-sided P.

    Returns:
        The |z| that a variant must exceed to have a smaller P.
    """
    return float(-special.ndtri(p_value / 2))


def convert_t_to_z(t: np.ndarray, degrees: np.ndarray | float) -> np.ndarray:
    """Convert t statistics to z-scores, even where P underflows.

    Args:
        t: |t|.
        degrees: The degrees of freedom.

    Returns:
        The |z| with the same P, to within 1% from 5 degrees of freedom up.
    """
    return t if np.isinf(degrees).all() else np.sqrt((degrees - 0.5) * np.log1p(t**2 / degrees))


def convert_r2_to_neg_log10_p(r2: ArrayLike, degrees: float) -> np.ndarray:
    """Give the P values of t-tests of correlations, even where P underflows.

    Args:
        r2: Squared correlations.
        degrees: The residual degrees of freedom.

    Returns:
        −log10 P, with at least one dimension.
    """
    explained = np.atleast_1d(np.asarray(r2, dtype=float))
    shape = degrees / 2
    p_values = 2 * special.stdtr(degrees, -np.sqrt(degrees * explained / (1 - explained)))
    underflows = p_values < np.finfo(float).tiny
    log_p = np.log(np.where(underflows, 1, p_values))
    # P is the incomplete beta function I(1 − r²; shape, 1/2). DLMF 8.17.9 gives it as a hypergeometric series,
    # whose terms here shrink by about 700 times each. SciPy's hyp2f1 returns NaN for a large shape.
    tail = explained[underflows]
    orders = np.arange(6)[:, None]
    series = np.cumprod((orders + 0.5) / (shape + 1 + orders) * (1 - 1 / tail), axis=0).sum(axis=0)
    log_p[underflows] = (
        shape * np.log1p(-tail)
        - np.log(shape * np.sqrt(tail))
        - special.betaln(shape, 0.5)
        + np.log1p(series)
    )
    return np.abs(log_p) / np.log(10)


def format_p(neg_log10_p: float) -> str:
    """Format a P value of any magnitude.

    Args:
        neg_log10_p: −log10 P.

    Returns:
        P with two significant digits.

    >>> format_p(699.96), format_p(1.3)
    ('1.1e-700', '0.05')
    """
    if neg_log10_p < 3:
        return f"{10**-neg_log10_p:.2g}"
    mantissa, _, carry = f"{10 ** (-neg_log10_p % 1):.1e}".partition("e")
    return f"{mantissa}e{int(np.floor(-neg_log10_p)) + int(carry)}"
