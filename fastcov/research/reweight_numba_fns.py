"""Posteriors under a prior on ranks.

NumPy sorts values several times faster than it, or Numba, finds their order. So each value becomes an
integer key with the variant's index in its lowest bits, NumPy sorts the keys, and the few values that
differed only in those bits are reordered afterwards.
"""

import numpy as np

from fastcov.kernels.jit import Array, Out, inline, kernel

_MAGNITUDE_MASK = 2**63 - 1


def reweight_rows(log_abf: np.ndarray, priors: np.ndarray, pp: np.ndarray) -> bool:
    """Fill `pp`, given one row of `priors` or one for each row. All are C-contiguous float64 matrices.

    Returns False, with `pp` unfinished, if a row holds NaN or +inf, or only -inf.
    """
    index_mask = (1 << (log_abf.shape[1] - 1).bit_length()) - 1
    keys = np.empty(log_abf.shape, dtype=np.int64)
    if not _pack_keys(log_abf, log_abf.view(np.int64), index_mask, keys):
        return False
    keys.sort(axis=1)
    _subtract_row_maximum(log_abf, keys, index_mask, pp)
    np.exp(pp, out=pp)
    _apply_rank_weights(log_abf, priors, index_mask, keys, pp)
    return True


@kernel
def _pack_keys(log_abf: Array, bits: Array, index_mask: int, keys: Out) -> bool:
    """Write keys that ascend as the values descend. Return whether every row is valid."""
    for row in range(log_abf.shape[0]):
        n_valid = n_possible = 0
        for variant in range(log_abf.shape[1]):
            magnitude = bits[row, variant] & _MAGNITUDE_MASK
            key = magnitude if bits[row, variant] < 0 else -magnitude
            keys[row, variant] = key & ~index_mask | variant
            n_valid += log_abf[row, variant] < np.inf
            n_possible += log_abf[row, variant] > -np.inf
        if n_valid < log_abf.shape[1] or n_possible == 0:
            return False
    return True


@kernel
def _subtract_row_maximum(log_abf: Array, keys: Array, index_mask: int, shifted: Out) -> None:
    n_variants = log_abf.shape[1]
    for row in range(log_abf.shape[0]):
        maximum = -np.inf
        for rank in range(_find_run_end(keys[row], 0, index_mask)):
            maximum = max(maximum, log_abf[row, keys[row, rank] & index_mask])
        for variant in range(n_variants):
            shifted[row, variant] = log_abf[row, variant] - maximum


@kernel
def _apply_rank_weights(log_abf: Array, priors: Array, index_mask: int, keys: Out, pp: Out) -> None:
    n_rows, n_variants = log_abf.shape
    weights = np.empty(n_variants)
    for row in range(n_rows):
        prior = priors[min(row, len(priors) - 1)]
        order = keys[row]
        for rank in range(n_variants):
            weights[np.uint64(order[rank] & index_mask)] = prior[rank]
        _resolve_key_collisions(log_abf[row], prior, order, index_mask, weights)
        total = 0.0
        for variant in range(n_variants):
            total += pp[row, variant] * weights[variant]
        for variant in range(n_variants):
            pp[row, variant] = pp[row, variant] * weights[variant] / total


@inline
def _find_run_end(keys: Array, start: int, index_mask: int) -> int:
    """Return the end of the run of keys that differ from `keys[start]` only in their index bits."""
    stop = start + 1
    while stop < len(keys) and keys[stop] | index_mask == keys[start] | index_mask:
        stop += 1
    return stop


@inline
def _resolve_key_collisions(values: Array, prior: Array, keys: Out, index_mask: int, weights: Out) -> None:
    """Correct the weights in each run of values that their keys cannot distinguish."""
    start = 0
    while start < len(keys) - 1:
        stop = _find_run_end(keys, start, index_mask)
        if stop - start > 1:
            _sort_run(values, keys, start, stop, index_mask)
            _average_tied_weights(values, prior, keys, start, stop, index_mask, weights)
        start = stop


@inline
def _sort_run(values: Array, keys: Out, start: int, stop: int, index_mask: int) -> None:
    """Shell sort, largest value first: in place, quick for a pair, and not quadratic for a long run."""
    stride = 1
    while 3 * stride + 1 < stop - start:
        stride = 3 * stride + 1
    while stride:
        for unsorted in range(start + stride, stop):
            key = keys[unsorted]
            index = unsorted
            while (
                index - stride >= start
                and values[keys[index - stride] & index_mask] < values[key & index_mask]
            ):
                keys[index] = keys[index - stride]
                index -= stride
            keys[index] = key
        stride //= 3


@inline
def _average_tied_weights(
    values: Array, prior: Array, keys: Array, start: int, stop: int, index_mask: int, weights: Out
) -> None:
    while start < stop:
        end = start
        total = 0.0
        while end < stop and values[keys[end] & index_mask] == values[keys[start] & index_mask]:
            total += prior[end]
            end += 1
        for rank in range(start, end):
            weights[keys[rank] & index_mask] = total / (end - start)
        start = end
