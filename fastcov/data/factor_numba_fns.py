"""Find perfect proxies, so that a factor of LD holds each row once."""

import numpy as np

from fastcov.kernels.jit import Array, Out, kernel

_SEARCH_WINDOW = 256  # rows searched for a perfect proxy; a missed one costs time, not accuracy


@kernel
def find_perfect_proxies(matrix: Array, min_r: float, representative: Out) -> None:
    """Write for each variant an earlier perfect proxy that has none itself, or else its own index."""
    limit = matrix.dtype.type(min_r)
    for i in range(len(matrix)):
        row = matrix[i, :i]
        proxy_count = np.int32(0)
        for k in range(len(row)):
            proxy_count = np.int32(proxy_count + (abs(row[k]) >= limit))
        representative[i] = i
        if not proxy_count:
            continue
        for k in range(i - 1, -1, -1):
            if abs(row[k]) >= limit and representative[k] == k:
                representative[i] = k
                break


@kernel
def merge_perfect_proxies(loadings: Out, tolerance: float, row_of: Out, signs: Out) -> int:
    """Move to the front the rows that differ from each earlier one, up to sign, by more than `tolerance`."""
    keys = np.empty(len(loadings), np.float32)
    row_count = 0
    for i in range(len(loadings)):
        row = loadings[i]
        match = -1
        key = np.float32(abs(row[0]) + 0.618 * abs(row[len(row) // 2]) + 0.271 * abs(row[-1]))
        window_keys = keys[max(row_count - _SEARCH_WINDOW, 0) : row_count]
        key_match_count = np.int32(0)
        for k in range(len(window_keys)):
            key_match_count = np.int32(key_match_count + (abs(window_keys[k] - key) < np.float32(1e-7)))
        candidate = row_count
        remaining_attempts = min(int(key_match_count), 8)
        while remaining_attempts and match < 0:
            candidate -= 1
            if abs(keys[candidate] - key) < np.float32(1e-7):
                other = loadings[candidate]
                remaining_attempts = remaining_attempts - 1
                distance = negated_distance = loadings.dtype.type(0)
                for k in range(len(row)):
                    distance += (row[k] - other[k]) * (row[k] - other[k])
                    negated_distance += (row[k] + other[k]) * (row[k] + other[k])
                if min(distance, negated_distance) <= tolerance:
                    match = candidate
                    signs[i] = 1 if distance <= negated_distance else -1
        if match < 0:
            match = row_count
            signs[i] = 1
            keys[row_count] = key
            if match < i:
                for k in range(len(row)):
                    loadings[match, k] = row[k]
            row_count += 1
        row_of[i] = match
    return row_count


@kernel
def copy_upper_triangle(matrix: Array, variants: Array, out: Out) -> None:
    """Write the upper triangle of the submatrix of `variants`, with 0 below it."""
    for i in range(len(variants)):
        row = matrix[variants[i]]
        for k in range(i):
            out[i, k] = 0
        for k in range(np.uint64(i), np.uint64(len(variants))):
            out[i, k] = row[np.uint64(variants[k])]


@kernel
def expand_rows(by_row: Array, row_of: Array, signs: Array, out: Out) -> None:
    """Give each variant the column of its row, with its sign. Any further columns of `out` get 0."""
    for i in range(len(by_row)):
        for k in range(len(row_of)):
            out[i, k] = signs[k] * by_row[i, np.uint64(row_of[k])]
        for k in range(len(row_of), out.shape[1]):
            out[i, k] = 0
