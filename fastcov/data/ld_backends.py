"""The protocol of LD backends, and the backends that need no genotypes."""

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastcov.data import ld_numba_fns as kernels
from fastcov.data.arrays import freeze_in_place, is_immutable, is_private_copy
from fastcov.data.factor import get_probe_vector
from fastcov.data.validation import Ids, as_float_array, format_variant, require_all
from fastcov.errors import InputError
from fastcov.kernels.parallel import map_row_blocks, sum_row_blocks

MAX_MATRIX_VARIANTS = 25_000
_MAX_ASYMMETRY = 2e-3
_MIN_RESIDUAL_VARIANCE = 1e-4


class LDBackend(Protocol):
    """Correlations among numbered columns.

    A backend subclasses this, and must define `name`, `has_ld` and `compute_correlations`. The other members
    default to "unknown". It must not keep a reference to memory that its caller can write to.

    Attributes:
        name: The kind of backend, for `repr`.
        has_ld: Whether each column has LD.
        loading_length: The length of a column's loadings, or infinity if there are none.
        input_matrix: The correlations, if they were passed as a matrix. Only such LD can be indefinite.
        may_be_unsigned: Whether the correlations could be r² or |r|.
    """

    name: str
    has_ld: np.ndarray
    loading_length: float = np.inf
    input_matrix: np.ndarray | None = None
    may_be_unsigned: bool = False

    @property
    def distinct_sample_count(self) -> int | None:
        """The number of samples that differ at some variant, or None if that is not counted."""
        return None

    @property
    def has_fast_rows(self) -> bool:
        """Whether `compute_correlations` is faster than a product of loadings that are already at hand."""
        return False

    def compute_correlations(self, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """Return a new array of the correlations of `rows` with `columns`."""

    def compute_loadings(self, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray | None:
        """Return a new unit vector for each of `columns`, whose dot products are the correlations, or None."""
        return None

    def standardise_genotypes(self, columns: np.ndarray) -> np.ndarray | None:
        """Return float32 loadings with one value for each sample, or for each of a subset of samples, or None."""
        return self.compute_loadings(columns, np.float32)

    def get_genotypes(self, columns: np.ndarray) -> np.ndarray | None:
        """Return a new array of samples × `columns`, or None."""
        return None

    def get_mean_dosages(self, columns: np.ndarray) -> np.ndarray | float:
        """Return the mean dosage of each of `columns`, or NaN."""
        return np.nan

    def get_dosage_variances(self, columns: np.ndarray) -> np.ndarray | float:
        """Return the variance of the dosages of each of `columns`, or NaN."""
        return np.nan


def check_matrix_size(n_variants: int) -> None:
    """Enforce the size limit of an LD matrix.

    Args:
        n_variants: The number of its rows.

    Raises:
        InputError: If it exceeds `MAX_MATRIX_VARIANTS`.
    """
    if n_variants > MAX_MATRIX_VARIANTS:
        raise InputError(
            f"An LD matrix of {n_variants:,} variants would need {16 * n_variants**2 / 1e9:,.0f} GB; the "
            f"limit is {MAX_MATRIX_VARIANTS:,} variants. Narrow the region."
        )


def take_submatrix(matrix: np.ndarray, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """Return `matrix[np.ix_(rows, columns)]` in `dtype`, gathered in parallel."""
    out = np.empty((len(rows), len(columns)), dtype)
    map_row_blocks(
        lambda block: kernels.gather_submatrix(matrix, rows[block], columns, out[block]), *out.shape
    )
    return out


def make_definite(matrix: np.ndarray) -> np.ndarray:
    """Add a diagonal ridge. In a panel, distinct causes can be exactly collinear, and a matrix can be indefinite.

    Args:
        matrix: Correlations among a few variants.

    Returns:
        A new, positive definite matrix.
    """
    return matrix + np.eye(len(matrix)) * max(1e-6 - 2 * np.linalg.eigvalsh(matrix)[0], 0)


class AbsentBackend(LDBackend):
    """Variants of which none has LD."""

    name = "absent"

    def __init__(self, variant_count: int) -> None:
        self.has_ld = np.zeros(variant_count, dtype=bool)

    def compute_correlations(self, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return np.zeros((len(rows), len(columns)), dtype)


class MatrixBackend(LDBackend):
    """A validated matrix of signed r."""

    name = "matrix"
    input_matrix: np.ndarray

    def __init__(self, matrix: ArrayLike, ids: Ids) -> None:
        shape = getattr(matrix, "shape", ())
        check_matrix_size(min(shape) if len(shape) == 2 else 0)
        values, needs_copy = _convert_matrix(matrix)
        if values.ndim != 2 or values.shape[0] != values.shape[1] or not values.size:
            raise InputError(
                f"`ld` has shape {shape or values.shape}. It must be a square matrix of correlations; "
                "for samples × variants use LD.from_genotypes."
            )
        if ids is not None and len(ids) != len(values):
            raise InputError(f"`ld` has {len(values)} variants but {len(ids)} ids. Give one id for each.")
        values, suspect_rows, has_negative = _scan_matrix(values, needs_copy)
        _validate_matrix(values, suspect_rows, has_negative, ids)
        self.input_matrix = freeze_in_place(values)
        self.has_ld = np.ones(len(values), dtype=bool)
        self.may_be_unsigned = not has_negative

    def compute_correlations(self, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return take_submatrix(self.input_matrix, rows, columns, dtype)


def _convert_matrix(matrix: ArrayLike) -> tuple[np.ndarray, bool]:
    """Return `matrix` as C-contiguous float32 or float64, and whether the caller can still write to the result."""
    is_single_precision = getattr(matrix, "dtype", None) == np.float32
    if isinstance(matrix, np.ndarray):
        if matrix.flags.f_contiguous:
            matrix = matrix.T  # equal if it is symmetric, and needs no conversion
    elif is_single_precision:
        matrix = np.asarray(matrix)
    elif not isinstance(matrix, list | tuple):
        matrix = as_float_array("`ld`", matrix, order="K")  # a data frame's own memory, if possible
    values = np.ascontiguousarray(matrix) if is_single_precision else as_float_array("`ld`", matrix)
    return values, not (is_private_copy(values, matrix) or is_immutable(values))


def _scan_matrix(source: np.ndarray, needs_copy: bool) -> tuple[np.ndarray, np.ndarray, bool]:
    """Scan `source` in one parallel pass, which also copies it if `needs_copy`.

    Returns the matrix, the rows that may be asymmetric or out of range, and whether any value is negative.
    """
    size = len(source)
    values = np.empty_like(source) if needs_copy else source
    probe = get_probe_vector(size)

    def scan_block(block: slice, sums: np.ndarray) -> None:
        if needs_copy:
            values[block] = source[block]
        kernels.add_asymmetry_sums(values, block.start, block.stop, probe, sums)

    sums = sum_row_blocks(scan_block, (size + 1,), size, size / 4)
    return values, np.flatnonzero(~(np.abs(sums[:size]) < _MAX_ASYMMETRY / 4)), bool(sums[size])


def _validate_matrix(matrix: np.ndarray, suspect_rows: np.ndarray, has_negative: bool, ids: Ids) -> None:
    diagonal = matrix.diagonal()
    rule = "A correlation matrix has 1 on its diagonal: give r, not covariances, and no empty variants."
    require_all(np.abs(diagonal - 1) <= 0.01, "The diagonal of `ld`", diagonal, rule, ids)
    for index in suspect_rows.tolist():
        _validate_row(matrix, index, ids)
    if not has_negative and _is_likely_unsigned(matrix):
        raise InputError(
            "`ld` has no negative value, so it holds r² or |r|. Give signed r (PLINK 1.9: --r square; "
            "PLINK 2: --r-unphased square ref-based), or genotypes."
        )


def _validate_row(matrix: np.ndarray, index: int, ids: Ids) -> None:
    row = matrix[index]
    column = matrix[:, index].copy()
    for is_invalid, remedy in (
        (~np.isfinite(row + column), "It must be finite: drop the variants that have no LD."),
        (np.maximum(abs(row), abs(column)) > 1.002, "Correlations lie between −1 and 1: give r."),
        (
            abs(row - column) > _MAX_ASYMMETRY,
            "A correlation matrix is symmetric: give all of it, in one order.",
        ),
    ):
        if is_invalid.any():
            k = int(is_invalid.argmax())
            pair = f"between {format_variant(index, ids)} and {format_variant(k, ids)}"
            raise InputError(f"`ld` is {row[k]:g} {pair}, and {column[k]:g} the other way. {remedy}")


def _is_likely_unsigned(matrix: np.ndarray) -> bool:
    """Real LD is irregular and often near 0; a model's all-positive LD is smooth or has few distinct values."""
    sample = matrix[:200, :200]
    steps = np.sign(np.diff(sample))
    return (
        len(sample) >= 20
        and bool(np.mean(steps[:, 1:] * steps[:, :-1] < 0) > 0.2)
        and bool(np.mean((sample > 0) & (sample < 0.02)) > 0.05)
        and len(np.unique(sample.round(6))) > 2 * min(len(matrix), 500)
    )


class ResidualBackend(LDBackend):
    """The partial correlations that are left of another backend's when a subspace is projected out.

    Args:
        base: That backend.
        projections: Each column's coordinates in an orthonormal basis of the subspace.
        min_residual_share: A column that keeps less of its variance has no LD.
    """

    def __init__(self, base: LDBackend, projections: np.ndarray, min_residual_share: float) -> None:
        self._base = base
        self._projections = projections
        self.loading_length = base.loading_length
        self._residual_share = 1 - np.einsum("ij,ij->i", projections, projections)
        self.has_ld = base.has_ld & (self._residual_share > min_residual_share)
        self._scale = self.has_ld / np.sqrt(np.maximum(self._residual_share, min_residual_share))
        self._projections_by_dtype = {projections.dtype: projections}

    @property
    def has_fast_rows(self) -> bool:
        return self._base.has_fast_rows

    def compute_correlations(self, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        # Scaling magnifies the rounding of the difference by the inverse of the residual shares.
        is_cancelling = self._scale[rows].max(initial=0) > _MIN_RESIDUAL_VARIANCE**-0.5
        precision = np.float64 if is_cancelling else dtype
        out = self._base.compute_correlations(rows, columns, precision)
        # With one dimension, `@` would not use BLAS.
        out -= np.dot(self._take_projections(rows, precision), self._take_projections(columns, precision).T)
        out *= self._scale[rows, None].astype(precision)
        out *= self._scale[columns].astype(precision)
        return out.astype(dtype, copy=False)

    def _take_projections(self, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        key = np.dtype(dtype)
        if key not in self._projections_by_dtype:
            self._projections_by_dtype[key] = self._projections.astype(key)
        return self._projections_by_dtype[key].take(columns, axis=0)

    def _project_loadings(self, loadings: np.ndarray, columns: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Turn the base's `loadings` of `columns` into these, in place. `basis` has a row for each dimension."""
        dtype = loadings.dtype
        basis = basis.astype(dtype)

        def project_block(block: slice) -> None:  # in blocks, which stay in cache
            loadings[block] -= np.dot(self._take_projections(columns[block], dtype), basis)
            loadings[block] *= self._scale[columns[block], None].astype(dtype)

        map_row_blocks(project_block, *loadings.shape)
        return loadings


class ConditionalBackend(ResidualBackend):
    """The partial correlations of the `base` backend, given its columns `leads`."""

    name = "conditional"

    def __init__(self, base: LDBackend, leads: np.ndarray) -> None:
        self._leads = leads
        rows = base.compute_correlations(leads, np.arange(len(base.has_ld)), np.float64)
        self._whitener = np.linalg.inv(np.linalg.cholesky(make_definite(rows[:, leads])))
        super().__init__(base, rows.T @ self._whitener.T, _MIN_RESIDUAL_VARIANCE)

    def compute_loadings(self, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray | None:
        lead_loadings = self._base.compute_loadings(self._leads, np.float64)
        loadings = self._base.compute_loadings(columns, dtype)
        if lead_loadings is None or loadings is None:
            return None
        return self._project_loadings(loadings, columns, self._whitener @ lead_loadings)
