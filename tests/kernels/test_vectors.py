"""Each vector operation, compiled, against NumPy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcov.inference.conditional_numba_fns import find_argmax
from fastcov.kernels import jit
from fastcov.kernels import vectors as v
from fastcov.kernels.arithmetic import compute_exp2, compute_log

LANES = v.LANE_COUNT


def apply_operations(floats, integers, out):
    x = v.load(floats, 0, 3)
    y = v.load(floats, 1, 0)
    i = v.load(integers, 5)
    v.store((x + 2) * y - 1.5 / y, out, 0, 0)
    v.store(v.select(x > y, v.sqrt(abs(x)), 7), out, 1, 0)
    v.store(v.minimum(v.rint(x), 1) + v.maximum(0.5, y), out, 2, 0)
    v.store(v.count_bits((i << 3) ^ (i >> 2) & 0xFFFF), out, 3, 0)
    v.store(v.reinterpret(v.reinterpret(x, np.int32) & 0x7FFFFFFF, np.float32), out, 4, 0)
    v.store(v.convert(x, np.int32) + v.broadcast(1), out, 5, 0)
    return v.sum_lanes(x), v.max_lanes(y), v.pack_mask(x <= y), v.pack_mask(i == integers[7])


compiled_operations = numba.njit(apply_operations, **jit._LEAN_OPTIONS)
compiled_argmax = numba.njit(lambda values: find_argmax(values), **jit._LEAN_OPTIONS)


@given(st.integers(0, 10_000))
def test_compiled_operations_match_numpy(seed):
    rng = np.random.default_rng(seed)
    floats = rng.normal(0, 3, (2, LANES + 3)).astype(np.float32)
    integers = rng.integers(-(2**31), 2**31, LANES + 5, np.int32)
    actual, expected = np.full((2, 6, LANES + 1), -1.0)
    scalars = compiled_operations(floats, integers, actual)
    expected_scalars = apply_operations(floats, integers, expected)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
    assert scalars[0] == pytest.approx(expected_scalars[0], abs=1e-4)
    assert scalars[1:] == expected_scalars[1:]
    assert scalars[3] == 1 << 2


@pytest.mark.parametrize("length", [1, LANES - 1, LANES, LANES + 1])
def test_partial_vectors_stay_within_their_row(length):
    def sum_and_copy_row(source, target):
        total = 0.0
        for k in range(0, source.shape[1], LANES):
            values = v.load_padded(0.5, source, 0, k)
            v.store_clipped(values, target, 0, k)
            total += v.sum_lanes(values)
        return total

    source = np.arange(2.0 * length).reshape(2, length)
    for function in (sum_and_copy_row, numba.njit(sum_and_copy_row)):
        target = np.full((2, length), -1, np.float32)
        assert function(source, target) == source[0].sum() + 0.5 * (-length % LANES)
        np.testing.assert_array_equal(target, [source[0], np.full(length, -1)])


def test_vector_exponential_and_logarithm_match_numpy():
    @numba.njit(**jit._LEAN_OPTIONS)
    def apply_functions(exponents, out):
        for k in range(0, len(exponents), LANES):
            power = compute_exp2(v.load(exponents, k))
            v.store(power, out, 0, k)
            v.store(compute_log(power, power - 1), out, 1, k)

    exponents = np.linspace(-99, 99, 100 * LANES, dtype=np.float32)
    out = np.empty((2, len(exponents)))
    apply_functions(exponents, out)
    np.testing.assert_allclose(out[0], 2.0 ** exponents.astype(float), rtol=4e-6)
    np.testing.assert_allclose(out[1], np.log(out[0]), rtol=1e-6, atol=1e-6)


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_argmax_gives_first_of_tied_maxima(seed, vector_count):
    values = np.random.default_rng(seed).integers(-20, 20, vector_count * LANES).astype(np.float32)
    assert compiled_argmax(values) == values.argmax()


@pytest.mark.parametrize("array", [np.ones((2, LANES)), np.ones(2 * LANES)[::2]], ids=["rank", "strides"])
def test_load_refuses_array_whose_row_it_would_misread(array):
    with pytest.raises(numba.TypingError):
        numba.njit(lambda values: v.sum_lanes(v.load(values, 0)))(array)


@pytest.mark.parametrize("shape", [(0, 5), (3,), (7, LANES)])
def test_aligned_copy_starts_at_cache_line(shape):
    values = np.random.default_rng(0).random(shape)
    copy = v.copy_aligned(values)
    np.testing.assert_array_equal(copy, values, strict=True)
    assert copy.ctypes.data % 64 == 0
