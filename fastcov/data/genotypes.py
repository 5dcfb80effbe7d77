"""The LD backends for genotypes: dosages of any kind, or a large panel's hard calls as bits."""

import math
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastcov.data import ld_numba_fns as kernels
from fastcov.data.arrays import freeze_in_place, is_immutable, is_private_copy
from fastcov.data.hard_calls import HardCalls
from fastcov.data.ld_backends import MAX_MATRIX_VARIANTS, LDBackend, take_submatrix
from fastcov.data.validation import Ids, as_float_array, require_all
from fastcov.errors import InputError
from fastcov.kernels.parallel import map_row_blocks

MAX_GENOTYPES = 2_000_000_000
MIN_LARGE_PANEL_SIZE = 5000  # in samples
_MAX_KERNEL_ROWS = 10  # up to this many, BLAS spends longer packing its operands than multiplying
_MAX_SERIAL_SQUARE = 3000
_MAX_SUBSAMPLE_SIZE = 20_000
_MIN_VARIANTS_TO_DISTINGUISH = 100


def check_genotype_count(sample_count: int, variant_count: int) -> None:
    """Enforce the size limit of a genotype matrix.

    Args:
        sample_count: The number of its rows.
        variant_count: The number of its columns.

    Raises:
        InputError: If their product exceeds `MAX_GENOTYPES`.
    """
    genotype_count = sample_count * variant_count
    if genotype_count > MAX_GENOTYPES:
        raise InputError(
            f"{sample_count:,} people × {variant_count:,} variants would need {5 * genotype_count / 1e9:,.0f} GB; "
            f"the limit is {MAX_GENOTYPES:,} genotypes. Narrow the region, or use fewer people (`samples`)."
        )


def build_genotype_backend(genotypes: ArrayLike, ids: Ids) -> DosageBackend | HardCallBackend:
    """Validate `genotypes`, as samples × variants, and choose the backend that computes their LD faster."""
    values, can_share = _parse_genotypes(genotypes, ids)
    sample_count, variant_count = values.shape
    if sample_count >= max(MIN_LARGE_PANEL_SIZE, variant_count) and variant_count <= MAX_MATRIX_VARIANTS:
        calls = HardCalls.from_dosages(partial(_get_variant_rows, values), variant_count, sample_count)
        if calls:
            return HardCallBackend(calls, sample_count, values.dtype)
    return DosageBackend(values, ids, can_share=can_share)


def build_dosage_backend(genotypes: ArrayLike, ids: Ids) -> DosageBackend:
    """Validate genotypes, and keep every sample's dosages.

    Args:
        genotypes: Samples × variants.
        ids: The variants' ids, for messages.

    Returns:
        The backend.
    """
    values, can_share = _parse_genotypes(genotypes, ids)
    return DosageBackend(values, ids, can_share=can_share)


def _parse_genotypes(genotypes: ArrayLike, ids: Ids) -> tuple[np.ndarray, bool]:
    """Return the validated array, and whether nothing else can write to it."""
    source = np.asanyarray(genotypes)
    if source.ndim != 2 or len(source) < 2 or not source.size:
        raise InputError(f"`genotypes` has shape {source.shape}. Give samples × variants, 2 samples or more.")
    sample_count, variant_count = source.shape
    check_genotype_count(sample_count, variant_count)
    if ids is not None and len(ids) != variant_count:
        raise InputError(f"`genotypes` has {variant_count} variants (columns) but there are {len(ids)} ids.")
    values = _convert_genotypes(source)
    return values, is_private_copy(values, source) or is_immutable(values)


def _convert_genotypes(values: np.ndarray) -> np.ndarray:
    """Return `values` as contiguous int8, float32 or float64, copied only if they are not that already."""
    if np.ma.isMaskedArray(values):
        values = as_float_array("`genotypes`", values)
    elif values.dtype not in (np.int8, np.float32, np.float64):
        fits_int8 = values.dtype.kind in "biu" and -128 <= values.min() <= values.max() <= 127
        values = values.astype(np.int8) if fits_int8 else as_float_array("`genotypes`", values)
    return values if values.flags.f_contiguous else np.ascontiguousarray(values)


def _get_variant_rows(values: np.ndarray, block: slice, out: np.ndarray | None = None) -> np.ndarray:
    """Return `values.T[block]` with contiguous rows: in `out` if that is passed, and otherwise a view if possible."""
    if values.flags.f_contiguous:
        if out is None:
            return values.T[block]
        out[:] = values.T[block]
        return out
    if out is None:
        out = np.empty((block.stop - block.start, len(values)), values.dtype)
    kernels.transpose_genotypes(values, block.start, out)
    return out


class DosageBackend(LDBackend):
    """Dosages, which are standardised in blocks when they are needed.

    Args:
        values: Samples × variants, contiguous in either order.
        ids: The variants' ids, for error messages.
        can_share: Whether nothing else can write to `values`.
    """

    name = "dosages"

    def __init__(self, values: np.ndarray, ids: Ids, *, can_share: bool) -> None:
        self.sample_count = len(values)
        self.loading_length = float(len(values))
        self._by_variant, sums = _store_and_sum_dosages(values, can_share)
        call_count, total, sum_of_squares, code_count = sums.T
        if code_count.any():
            _reject_missing_codes(self._by_variant)
        self._mean = total / np.maximum(call_count, 1)
        rule = "Give finite dosages, with NaN for a missing call."
        require_all(np.isfinite(self._mean), "`genotypes`", self._mean, rule, ids)
        centred_squares = sum_of_squares - total * self._mean
        self.has_ld = centred_squares > 1e-10 * sum_of_squares
        self._scale = self.has_ld / np.sqrt(np.where(self.has_ld, centred_squares, 1))
        self._variance = centred_squares / self.sample_count

    @cached_property
    def distinct_sample_count(self) -> int | None:
        """None where there are too few variants to tell samples apart."""
        if len(self._by_variant) < _MIN_VARIANTS_TO_DISTINGUISH:
            return None
        hashes = np.zeros(self.sample_count, np.uint64)
        kernels.hash_samples(self._by_variant.view(f"u{self._by_variant.itemsize}"), hashes)
        return len(set(hashes.tolist()))

    @cached_property
    def _calls(self) -> HardCalls | None:
        return HardCalls.from_dosages(self._by_variant.__getitem__, *self._by_variant.shape)

    @property
    def has_fast_rows(self) -> bool:
        return self._calls is not None

    def compute_correlations(self, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        if self._calls:
            return self._calls.compute_correlations(rows, columns, dtype)
        loadings = self.compute_loadings(rows, dtype)
        # For a small square, half the products matter more than further cores.
        if len(rows) <= _MAX_SERIAL_SQUARE and np.array_equal(rows, columns):
            return loadings @ loadings.T
        return self.correlate_vectors(loadings, columns)

    def correlate_vectors(self, vectors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return the correlations of `vectors`, which are centred rows of unit length, with `columns`."""
        dtype = vectors.dtype
        out = np.empty((len(vectors), len(columns)), dtype)

        def fill_with_kernel(block: slice) -> None:
            tile = np.empty((block.stop - block.start, len(vectors)), dtype)
            kernels.correlate_dosages(
                self._by_variant, columns[block], self._mean, self._scale, vectors, tile
            )
            out[:, block] = tile.T

        def fill_with_blas(block: slice) -> None:
            out[:, block] = (self.compute_loadings(columns[block], dtype) @ vectors.T).T

        if len(vectors) <= _MAX_KERNEL_ROWS:
            map_row_blocks(fill_with_kernel, len(columns), self.sample_count / 4)
        else:
            map_row_blocks(fill_with_blas, len(columns), self.sample_count, min_rows=min(len(vectors), 256))
        return out

    def compute_loadings(self, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        out = np.empty((len(columns), self.sample_count), dtype)

        def fill_block(block: slice) -> None:
            kernels.standardise_dosages(self._by_variant, columns[block], self._mean, self._scale, out[block])

        map_row_blocks(fill_block, len(columns), self.sample_count / 4)
        return out

    def get_genotypes(self, columns: np.ndarray) -> np.ndarray:
        return self._by_variant.T[:, columns]

    def get_mean_dosages(self, columns: np.ndarray) -> np.ndarray:
        return self._mean[columns]

    def get_dosage_variances(self, columns: np.ndarray) -> np.ndarray:
        return self._variance[columns]


def _reject_missing_codes(values: np.ndarray) -> None:
    """Refuse other programs' codes for a missing call: PLINK's −9, sgkit's −1 and EIGENSTRAT's 9.

    −1 and 9 are also genotypes on other scales, such as −1, 0, 1. So they are codes only if all other values are
    diploid dosages, and −1 only if some of those exceed 1.
    """
    distinct = np.unique(values)
    others = distinct[~np.isin(distinct, (-1, 9, kernels.MISSING_CALL)) & ~np.isnan(distinct)]
    is_diploid = ((others >= 0) & (others <= 2)).all()
    is_code_by_value = {-9: True, 9: is_diploid, -1: is_diploid and (others > 1).any()}
    for value, is_code in is_code_by_value.items():
        if is_code and value in distinct:
            raise InputError(
                f"`genotypes` holds {str(value).replace('-', '−')}, which is another program's code for a missing "
                "call. Mark missing calls with NaN, or with −127 in int8."
            )


def _store_and_sum_dosages(values: np.ndarray, can_share: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return read-only variants × samples, and the sums of `kernels.sum_dosages`, from one parallel pass."""
    is_integer = values.dtype == np.int8
    is_shared = can_share and values.flags.f_contiguous
    if is_shared:
        by_variant = values.T
    elif values.flags.f_contiguous:
        by_variant = np.empty(values.shape[::-1], values.dtype)
    else:
        by_variant = np.empty(values.shape[::-1], np.int8 if is_integer else np.float32)
    # Single precision is twice as fast, and sums integers exactly.
    sums = np.empty((len(by_variant), 4), np.float32 if is_integer else np.float64)

    def sum_block(block: slice) -> None:
        rows = _get_variant_rows(values, block, None if is_shared else by_variant[block])
        kernels.sum_dosages(rows, sums[block])

    map_row_blocks(sum_block, len(sums), len(values) / 4, min_rows=16)
    return freeze_in_place(by_variant), sums.astype(np.float64, copy=False)


class HardCallBackend(LDBackend):
    """The hard calls of a large panel, stored only as bits.

    The whole LD matrix is computed at once, since one row would read as much memory.

    Args:
        calls: The calls.
        sample_count: The number of samples.
        dtype: The dtype in which `get_genotypes` returns them.
    """

    name = "calls"

    def __init__(self, calls: HardCalls, sample_count: int, dtype: np.dtype) -> None:
        self.sample_count = sample_count
        self.has_ld = calls.variances > 0
        self._calls = calls
        self._dtype = dtype

    def compute_correlations(self, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return take_submatrix(self._correlations, rows, columns, dtype)

    def standardise_genotypes(self, columns: np.ndarray) -> np.ndarray:
        return self._subsample.compute_loadings(columns, np.float32)

    def get_genotypes(self, columns: np.ndarray) -> np.ndarray:
        calls = self._calls.unpack_calls(columns, sample_step=1)
        if self._dtype == np.int8:
            return calls
        genotypes = calls.astype(self._dtype)
        genotypes[calls == kernels.MISSING_CALL] = np.nan
        return genotypes

    def get_mean_dosages(self, columns: np.ndarray) -> np.ndarray:
        return self._calls.means[columns]

    def get_dosage_variances(self, columns: np.ndarray) -> np.ndarray:
        return self._calls.variances[columns]

    @cached_property
    def _subsample(self) -> DosageBackend:
        """Evenly spaced samples, few enough to be weighted individually."""
        sample_step = math.ceil(self.sample_count / _MAX_SUBSAMPLE_SIZE)
        return DosageBackend(
            self._calls.unpack_calls(np.arange(len(self.has_ld)), sample_step), None, can_share=True
        )

    @cached_property
    def _correlations(self) -> np.ndarray:
        return self._calls.compute_matrix()
