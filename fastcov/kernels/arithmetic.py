"""Bayes factors, and the arithmetic on them that kernels share."""

import numpy as np

from fastcov.kernels.jit import Array, Out, inline, kernel
from fastcov.kernels.vectors import Vector, convert, maximum, minimum, reinterpret, rint, select

_F = np.float32


@inline
def compute_exp2(x: Vector) -> Vector:
    """Compute 2**x to a relative error of 4e-6, without a library call.

    Args:
        x: A float32 exponent, or a vector of them. It is clipped to ±100, so that sums stay finite.

    Returns:
        The power.
    """
    x = minimum(maximum(x, -100.0), 100.0)
    integer_part = rint(x)
    fraction = x - integer_part
    series = _F(0.00960040) * fraction + _F(0.05591689)
    series = (series * fraction + _F(0.24023718)) * fraction + _F(0.69312197)
    power = reinterpret(convert((convert(integer_part, np.int32) + 127) << 23, np.int32), np.float32)
    return (series * fraction + _F(1)) * power


@inline
def compute_log(x: Vector, less_one: Vector) -> Vector:
    """Compute log(x) without a library call. With the exponent split off, artanh's series is short.

    Args:
        x: A positive float32, or a vector of them.
        less_one: x − 1, as precisely as it is known.

    Returns:
        The natural logarithm.
    """
    bits = reinterpret(x, np.int32)
    exponent = convert(convert(bits - 0x3F3504F3, np.int32) >> 23, np.int32)
    near_one = reinterpret(convert(bits - (exponent << 23), np.int32), np.float32)
    excess = select(exponent == 0, less_one, near_one - _F(1))
    s = excess / (excess + _F(2))
    series = _F(2 / 3) + s * s * (_F(2 / 5) + s * s * _F(2 / 7))
    return convert(exponent, np.float32) * _F(np.log(2)) + s * (_F(2) + s * s * series)


@inline
def compute_clipped_max(values: Array, offset: np.float32) -> np.float32:
    """Find a maximum by comparing bits, which vectorises. Positive floats are ordered as their bits are.

    Args:
        values: One row.
        offset: It is added to each value.

    Returns:
        The largest sum, or 0 if that is larger.
    """
    max_bits = np.int32(0)
    for k in range(len(values)):
        max_bits = max(max_bits, np.float32(values[k] + offset).view(np.int32))
    return np.int32(max_bits).view(np.float32)


@kernel
def fill_log_abf(z: Array, intercept: Array, slope: Array, out: Out) -> None:
    """Compute Wakefield's log Bayes factors, which are linear in z².

    Args:
        z: Rows × variants.
        intercept: A value for each variant.
        slope: A value for each variant.
        out: Receives the result, in the shape of `z`.
    """
    for i in range(len(z)):
        for k in range(z.shape[1]):
            out[i, k] = intercept[k] + slope[k] * z[i, k] * z[i, k]
