"""Kernels for hard calls that are packed as bits."""

from typing import NamedTuple

import numpy as np

from fastcov.data.ld_numba_fns import MISSING_CALL
from fastcov.kernels.jit import Array, Out, kernel, subroutine, vector_kernel
from fastcov.kernels.vectors import (
    LANE_COUNT,
    Vector,
    broadcast,
    convert,
    count_bits,
    load,
    load_padded,
    pack_mask,
    store,
    store_clipped,
)

WORD_BITS = LANE_COUNT  # a vector of calls packs into one int32
_NONZERO, _NEGATIVE, _MISSING = range(3)


class PackedCalls(NamedTuple):
    """Each dosage less 1, which is 0 for a missing call.

    Attributes:
        planes: Variants × words × (where it is not 0, where it is negative).
        missing: Variants × words, with a bit for each missing call. It has no rows if no call is missing.
        means: Each variant's mean over its calls.
        scales: The factor that gives its centred values unit length.
        sample_count: The number of samples.
    """

    planes: Array
    missing: Array
    means: Array
    scales: Array
    sample_count: int


@vector_kernel
def pack_calls(by_variant: Array, planes: Out, missing: Out, counts: Out) -> bool:
    """Fill in `planes`, the zeroed `missing`, and each variant's `counts` of 0, 2 and missing calls.

    Returns whether every dosage is one of those or 1.
    """
    for variant in range(len(by_variant)):
        zero_count = two_count = missing_count = 0
        for word in range(planes.shape[1]):
            dosages = load_padded(1, by_variant, variant, word * WORD_BITS)
            zeros = pack_mask(dosages == 0)
            twos = pack_mask(dosages == 2)
            uncalled = ~(zeros | twos | pack_mask(dosages == 1))
            if uncalled:
                if uncalled != pack_mask(dosages == MISSING_CALL) | ~pack_mask(dosages == dosages):
                    return False
                missing[variant, word] = uncalled
                missing_count += count_bits(np.int32(uncalled))
            planes[variant, word, _NONZERO] = zeros | twos
            planes[variant, word, _NEGATIVE] = zeros
            zero_count += count_bits(zeros)
            two_count += count_bits(twos)
        counts[variant, 0] = zero_count
        counts[variant, 1] = two_count
        counts[variant, 2] = missing_count
    return True


class Tile(NamedTuple):
    """The buffers of `correlate_calls`, with a lane for each of a vector of columns.

    Attributes:
        bits: Some words × (not 0, negative, missing) × lanes.
        terms: The means and the scales.
        sums: Rows × lanes.
    """

    bits: Array
    terms: Array
    sums: Array


@subroutine
def _multiply_calls(first: Array, second: Array) -> Vector:
    """The dot products of one variant's planes, which are `first`, with a tile's bits, which are `second`."""
    nonzero_count = negative_count = broadcast(0)
    for word in range(len(second)):
        is_nonzero = load(second, word, _NONZERO, 0) & first[word, _NONZERO]
        is_negative = load(second, word, _NEGATIVE, 0) ^ first[word, _NEGATIVE]
        nonzero_count = nonzero_count + count_bits(is_nonzero)
        negative_count = negative_count + count_bits(is_nonzero & is_negative)
    return convert(nonzero_count - (negative_count << 1), np.float64)


@subroutine
def _multiply_missing(first: Array, missing: Array, mean: float, second: Array, means: Vector) -> Vector:
    """What those products gain when each `missing` call is its variant's `mean`. `means` are those of `second`."""
    first_sum = second_sum = shared_count = broadcast(0)
    for word in range(len(second)):
        is_missing = load(second, word, _MISSING, 0)
        first_sum = first_sum + count_bits(is_missing & first[word, _NONZERO])
        first_sum = first_sum - (count_bits(is_missing & first[word, _NEGATIVE]) << 1)
        if missing[word]:
            second_sum = second_sum + count_bits(load(second, word, _NONZERO, 0) & missing[word])
            second_sum = second_sum - (count_bits(load(second, word, _NEGATIVE, 0) & missing[word]) << 1)
            shared_count = shared_count + count_bits(is_missing & missing[word])
    return means * first_sum + (means * shared_count + second_sum) * mean


@vector_kernel
def correlate_calls(
    calls: PackedCalls, rows: Array, columns: Array, tile: Tile, single: Out, double: Out
) -> None:
    """Write the correlations of the variants `rows` with `columns` to `single` or `double`, whichever has rows.

    A fit needs both precisions, and one kernel for both compiles in half the time.
    """
    planes, missing, means, scales, sample_count = calls
    terms = tile.terms
    sums = tile.sums
    for start in range(0, len(columns), LANE_COUNT):
        width = min(len(columns) - start, LANE_COUNT)
        for first_word in range(0, planes.shape[1], len(tile.bits)):
            bits = tile.bits[: planes.shape[1] - first_word]
            for lane in range(width):
                column = np.uint64(columns[start + lane])
                terms[0, lane] = means[column]
                terms[1, lane] = scales[column]
                for index in range(len(bits)):
                    word = np.uint64(first_word + index)
                    bits[index, _NONZERO, lane] = planes[column, word, _NONZERO]
                    bits[index, _NEGATIVE, lane] = planes[column, word, _NEGATIVE]
                    if len(missing):
                        bits[index, _MISSING, lane] = missing[column, word]
            for i in range(len(rows)):
                row = np.uint64(rows[i])
                total = load(sums, i, 0) if first_word else load(terms, 0, 0) * (-sample_count * means[row])
                total = total + _multiply_calls(planes[row, first_word:], bits)
                if len(missing):
                    total = total + _multiply_missing(
                        planes[row, first_word:],
                        missing[row, first_word:],
                        means[row],
                        bits,
                        load(terms, 0, 0),
                    )
                store(total, sums, i, 0)
        for i in range(len(rows)):
            correlations = load(sums, i, 0) * (load(terms, 1, 0) * scales[np.uint64(rows[i])])
            if len(single):
                store_clipped(correlations, single, i, start)
            else:
                store_clipped(correlations, double, i, start)


@kernel
def unpack_calls(calls: PackedCalls, variants: Array, sample_step: int, out: Out) -> None:
    """Write a row of every `sample_step`-th sample's dosage for each of `variants`."""
    for i, variant in enumerate(variants):
        for k in range(out.shape[1]):
            word = np.uint64(k * sample_step) // np.uint64(WORD_BITS)
            shift = k * sample_step & WORD_BITS - 1
            is_nonzero = (calls.planes[variant, word, _NONZERO] >> shift) & 1
            is_negative = (calls.planes[variant, word, _NEGATIVE] >> shift) & 1
            out[i, k] = 1 + is_nonzero - 2 * is_negative
            if len(calls.missing) and (calls.missing[variant, word] >> shift) & 1:
                out[i, k] = MISSING_CALL
