"""Normal deviates from NumPy's random bits.

NumPy's own sampler cannot be vectorised, and takes as long as all the rest of a small simulation.
"""

import numpy as np

from fastcov.kernels.arithmetic import compute_log
from fastcov.kernels.jit import Array, Out, kernel

_F = np.float32


def draw_standard_normal(rng: np.random.Generator, n_rows: int, n_columns: int) -> np.ndarray:
    """Draw a matrix of independent single-precision deviates. None exceeds 6.7 in magnitude."""
    size = n_rows * n_columns
    bits = rng.bit_generator.random_raw((size + 1) // 2).view(np.int32).reshape(2, -1)
    out = np.empty(bits.shape, _F)
    apply_box_muller(bits, out)
    return out.ravel()[:size].reshape(n_rows, n_columns)


@kernel
def apply_box_muller(bits: Array, out: Out) -> None:
    """The first row of 32-bit integers gives each pair's radius and a sign, and the second its angle."""
    for k in range(bits.shape[1]):
        uniform = (_F(np.int32(bits[0, k] & 0x7FFFFFFF)) + _F(0.5)) * _F(2.0**-31)
        radius = np.sqrt(abs(_F(2) * compute_log(uniform, uniform - _F(1))))
        angle = _F(bits[1, k]) * _F(np.pi * 2.0**-32)
        sine = cosine = _F(1)
        for n in range(10, 0, -2):
            sine = _F(1) - sine * (angle * angle) * _F(1 / (n * (n + 1)))
            cosine = _F(1) - cosine * (angle * angle) * _F(1 / (n * (n - 1)))
        first_deviate = radius * angle * sine
        second_deviate = (radius if bits[0, k] >= 0 else -radius) * cosine
        out[0, k] = first_deviate
        out[1, k] = second_deviate
