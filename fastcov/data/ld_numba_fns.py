"""Passes over LD matrices and genotypes."""

import numpy as np

from fastcov.kernels.jit import Array, Out, inline, kernel

MISSING_CALL = -127
_VARIANTS_IN_CACHE = 128


@kernel
def add_asymmetry_sums(matrix: Array, start: int, stop: int, probe: Array, sums: Out) -> None:
    """Add these rows' part of `matrix @ probe − probe @ matrix`, which is 0 if the matrix is symmetric.

    A row with a value that no correlation has gets ∞. The last of the `sums` counts the negative values.
    """
    for i in range(start, stop):
        row = matrix[i]
        row_probe = probe[i]
        total = 0.0
        invalid_count = 0
        negative_count = 0
        for k in range(len(row)):
            value = row[k]
            total += value * probe[k]
            sums[k] -= value * row_probe
            invalid_count += not abs(value) <= 1.002
            negative_count += value < 0
        sums[i] += np.inf if invalid_count else total
        sums[-1] += negative_count


@kernel
def gather_submatrix(matrix: Array, rows: Array, columns: Array, out: Out) -> None:
    """Write `matrix[np.ix_(rows, columns)]`, in the precision of `out`."""
    for i in range(len(rows)):
        row = matrix[rows[i]]
        for k in range(len(columns)):
            out[i, k] = row[np.uint64(columns[k])]


@kernel
def transpose_genotypes(by_sample: Array, start: int, by_variant: Out) -> None:
    """Copy the variants from `start` onward into rows of their own."""
    variant_count, sample_count = by_variant.shape
    for first in range(0, variant_count, _VARIANTS_IN_CACHE):
        out = by_variant[first : first + _VARIANTS_IN_CACHE]
        for sample in range(0, sample_count - 3, 4):
            for k in range(len(out)):
                for i in range(4):
                    out[k, np.uint64(sample + i)] = by_sample[
                        np.uint64(sample + i), np.uint64(start + first + k)
                    ]
        for sample in range(sample_count & ~3, sample_count):
            for k in range(len(out)):
                out[k, sample] = by_sample[sample, start + first + k]


@kernel
def hash_samples(by_variant: Array, hashes: Out) -> None:
    """Fold each sample's genotypes, given as unsigned integers, into a hash."""
    for k in range(len(by_variant)):
        row = by_variant[k]
        for sample in range(len(hashes)):
            mixed = (hashes[sample] ^ np.uint64(row[sample])) * np.uint64(0x9E3779B97F4A7C15)
            hashes[sample] = mixed ^ (mixed >> np.uint64(32))


@inline
def is_called(dosage: np.floating) -> np.bool:
    return (dosage == dosage) & (dosage != np.float32(MISSING_CALL))


@kernel
def sum_dosages(by_variant: Array, sums: Out) -> None:
    """Write each variant's number of calls, their sum, their sum of squares, and the number that are −1 or ±9."""
    real = sums.dtype.type
    for k in range(len(by_variant)):
        row = by_variant[k]
        call_count = total = squares = code_count = real(0)
        for sample in range(len(row)):
            dosage = real(row[sample])
            call_count += real(is_called(dosage))
            code_count += real((abs(dosage) == real(9)) | (dosage == real(-1)))
        for sample in range(len(row)):  # LLVM does not vectorise the four sums in one loop
            dosage = real(row[sample]) if is_called(real(row[sample])) else real(0)
            total += dosage
            squares += dosage * dosage
        sums[k, 0] = call_count
        sums[k, 1] = total
        sums[k, 2] = squares
        sums[k, 3] = code_count


@inline
def _standardise_row(dosages: Array, mean: float, scale: float, out: Array) -> None:
    real = out.dtype.type
    for sample in range(len(dosages)):
        dosage = real(dosages[sample])
        out[sample] = (dosage - real(mean)) * real(scale) if is_called(dosage) else real(0)


@kernel
def standardise_dosages(by_variant: Array, variants: Array, mean: Array, scale: Array, out: Out) -> None:
    """Write centred dosages of unit length, whose dot products are correlations. A missing call is the mean."""
    for i, variant in enumerate(variants):
        _standardise_row(by_variant[variant], mean[variant], scale[variant], out[i])


@kernel
def correlate_dosages(
    by_variant: Array, variants: Array, mean: Array, scale: Array, loadings: Array, out: Out
) -> None:
    """Compute `standardise_dosages(...) @ loadings.T` for a few `loadings`, without storing the former."""
    row = np.empty(by_variant.shape[1], out.dtype)
    for i, variant in enumerate(variants):
        _standardise_row(by_variant[variant], mean[variant], scale[variant], row)
        for column in range(len(loadings)):
            total = out.dtype.type(0)
            for sample in range(len(row)):
                total += row[sample] * loadings[column, sample]
            out[i, column] = total
