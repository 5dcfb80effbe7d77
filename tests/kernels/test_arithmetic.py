"""The kernels' own exponential and normal deviates, against NumPy's."""

import numba
import numpy as np
from scipy import stats

from fastcov.kernels.arithmetic import compute_exp2
from fastcov.simulation.normal import apply_box_muller, draw_standard_normal


def test_exp2_accuracy():
    exp2 = numba.njit(lambda x: compute_exp2(x))
    powers = np.linspace(-99, 99, 3001, dtype=np.float32)
    np.testing.assert_allclose([exp2(x) for x in powers], 2.0 ** powers.astype(float), rtol=4e-6)


def test_box_muller_matches_reference():
    bits = np.random.default_rng(0).integers(-(2**31), 2**31, (2, 5000), dtype=np.int32)
    bits[:, :4] = [0, -1, 2**31 - 1, -(2**31)]
    out = np.empty(bits.shape, np.float32)
    apply_box_muller(bits, out)
    uniform = ((bits[0] & 0x7FFFFFFF) + 0.5).astype(np.float32).astype(float) / 2**31
    radius = np.sqrt(-2 * np.log(uniform))
    angle = bits[1] * np.pi / 2**32
    expected = radius * [np.sin(angle), np.where(bits[0] < 0, -1, 1) * np.cos(angle)]
    np.testing.assert_allclose(out, expected, atol=1e-5)


def test_normal_deviate_distribution():
    # Each column is one Box-Muller pair.
    first, second = draw_standard_normal(np.random.default_rng(0), 2, 1_000_001).astype(float)
    edges = np.array([-np.inf, *np.arange(-4, 4.1, 0.25), np.inf])
    for values in (first, second, (first + second) / np.sqrt(2)):
        expected = len(values) * np.diff(stats.norm.cdf(edges))
        assert stats.chisquare(np.histogram(values, edges)[0], expected).pvalue > 1e-3
