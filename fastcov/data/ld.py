"""Linkage disequilibrium: signed correlations between a locus's variants."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastcov.data.arrays import ReadOnlyArrays, take_ownership
from fastcov.data.factor import Factor, factorise_matrix
from fastcov.data.genotypes import build_genotype_backend
from fastcov.data.ld_backends import (
    AbsentBackend,
    ConditionalBackend,
    LDBackend,
    MatrixBackend,
    check_matrix_size,
)
from fastcov.data.ld_numba_fns import MISSING_CALL
from fastcov.data.validation import validate_count
from fastcov.errors import InputError
from fastcov.kernels.parallel import limit_blas_threads


class LD(ReadOnlyArrays):
    """Signed correlations between variants, from a matrix of r. `LD.from_genotypes` makes them from a panel.

    The LD owns its data: it copies any array that you could still write to. To save that memory, pass an array that
    is read-only, as is every array in its `.base` chain (`matrix.flags.writeable = False`). That one is shared.

    Args:
        matrix: A square matrix of signed r, for the same alleles as the study's effects.
        ids: The variants' ids. A data frame's column names serve too.
        n_people: The number of people behind the matrix, which says how noisy it is. By default it is estimated.
        in_sample: Whether the matrix is of the very people and genotypes that the study tested. It is then exact.

    Attributes:
        ids: The variants' ids, or None.
        has_ld: Whether each variant has LD.
        n_people: The number of samples behind the LD, or None if it is unknown.
        in_sample: Whether the LD is declared to be that of the study's samples.
        untested: The source columns of the variants that `align` left unused.

    >>> LD([[1, -0.8], [-0.8, 1]]).matrix()
    array([[ 1. , -0.8],
           [-0.8,  1. ]])
    """

    def __init__(
        self,
        matrix: ArrayLike,
        ids: ArrayLike | None = None,
        n_people: int | None = None,
        *,
        in_sample: bool = False,
    ) -> None:
        labels = parse_variant_ids(matrix, ids)
        sample_count = None if n_people is None else validate_count("`n_people`", n_people, minimum=2)
        self._attach_backend(MatrixBackend(matrix, labels), labels, sample_count, in_sample)

    @classmethod
    def from_genotypes(
        cls, genotypes: ArrayLike, ids: ArrayLike | None = None, *, in_sample: bool = False
    ) -> Self:
        """Make LD from a reference panel's genotypes.

        Args:
            genotypes: Dosages, as samples × variants. A missing call is NaN, or −127 in int8, and counts as the
                mean. The codes −9, −1 and 9 are refused. Dosages are copied or shared by the same rule as a
                matrix.
            ids: The variants' ids.
            in_sample: Whether these are the very genotypes that the study tested. Their LD is then exact.

        Returns:
            The LD. A variant that does not vary has none.
        """
        labels = parse_variant_ids(genotypes, ids)
        backend = build_genotype_backend(genotypes, labels)
        ld = cls.__new__(cls)
        ld._attach_backend(backend, labels, backend.sample_count, in_sample)
        return ld

    @classmethod
    def from_backend(cls, backend: LDBackend, sample_count: int | None, *, in_sample: bool) -> Self:
        """Wrap a source of correlations.

        Args:
            backend: The source.
            sample_count: The number of samples behind it, or None if that is unknown.
            in_sample: Whether they are the study's own.

        Returns:
            The LD, without ids.
        """
        ld = cls.__new__(cls)
        ld._attach_backend(backend, None, sample_count, in_sample)
        return ld

    @classmethod
    def from_variant_count(cls, n_variants: int) -> Self:
        """Make a placeholder for a locus that has no LD.

        Args:
            n_variants: The number of variants.

        Returns:
            An LD in which no variant has LD.
        """
        return cls.from_backend(AbsentBackend(n_variants), None, in_sample=False)

    def _attach_backend(
        self, backend: LDBackend, ids: np.ndarray | None, sample_count: int | None, in_sample: bool
    ) -> None:
        self.ids = ids
        self.has_ld = backend.has_ld
        self.n_people = sample_count
        self.in_sample = bool(in_sample)
        self._backend = backend
        self._source_ids = ids
        self._columns = np.arange(len(backend.has_ld))
        self._signs: np.ndarray | None = None
        self._factor_cache: dict[np.dtype, Factor] = {}
        self.untested = self._columns[:0]
        self._freeze_arrays()

    def _derive_ld(
        self, columns: np.ndarray, has_ld: np.ndarray, signs: np.ndarray | None, untested: np.ndarray
    ) -> Self:
        """Return an LD of other variants of the same backend. It has no `ids`."""
        derived = copy.copy(self)
        derived.ids = None
        derived.has_ld = has_ld
        derived.untested = untested
        derived._columns = columns
        derived._signs = signs
        derived._factor_cache = {}
        derived._freeze_arrays()
        return derived

    @property
    def n_variants(self) -> int:
        """The number of variants, with or without LD."""
        return len(self._columns)

    @property
    def may_be_unsigned(self) -> bool:
        """Whether this is a matrix without any negative value."""
        return self._backend.may_be_unsigned

    def __repr__(self) -> str:
        return f"LD({self.n_variants} variants, from {self._backend.name})"

    def get_frequencies(self) -> np.ndarray:
        """Give each variant's allele frequency in the genotypes.

        Returns:
            A new array, with NaN for a matrix and for a variant without LD.
        """
        af = self._backend.get_mean_dosages(self._columns) / 2
        if self._signs is not None:
            af = 0.5 + self._signs * (af - 0.5)
        return np.where(self.has_ld, af, np.nan)

    @property
    def distinct_sample_count(self) -> int | None:
        """The number of samples that differ at some variant, or None if that is not counted."""
        return self._backend.distinct_sample_count

    def get_genotype_variances(self) -> np.ndarray:
        """Give each variant's variance in the genotypes.

        Returns:
            A new array, with NaN for a matrix and for a variant without LD.
        """
        return np.where(self.has_ld, self._backend.get_dosage_variances(self._columns), np.nan)

    def get_genotypes(self) -> np.ndarray | None:
        """Give the dosages of the study's effect alleles.

        Returns:
            A new array of samples × variants, or None for a matrix.
        """
        genotypes = self._backend.get_genotypes(self._columns)
        if genotypes is None or self._signs is None:
            return genotypes
        return np.where((self._signs < 0) & (genotypes != MISSING_CALL), 2 - genotypes, genotypes)

    @property
    def source_columns(self) -> np.ndarray:
        """Each variant's column in the matrix or the genotypes."""
        return self._columns

    def standardise_genotypes(self, variants: np.ndarray) -> np.ndarray:
        """Centre and scale genotypes. The LD must be from genotypes; of a large panel's, a subsample is used.

        Args:
            variants: The variants' indices.

        Returns:
            A new array with a centred unit vector for each, or zeros for one without LD.
        """
        genotypes = self._backend.standardise_genotypes(self._columns[variants])
        assert genotypes is not None
        if self._signs is not None or not self.has_ld[variants].all():
            genotypes *= self._get_masked_signs()[variants, None]
        return genotypes

    def validate_consistency(self, variants: np.ndarray) -> float:
        """Check that a matrix is nearly positive semidefinite.

        Args:
            variants: The indices of the variants to check, in ascending order.

        Returns:
            The largest change in a correlation that the repair needs. It is 0 for genotypes.

        Raises:
            InputError: If that exceeds `MAX_REPAIR`.
        """
        if self._backend.input_matrix is None:
            return 0.0
        return self._compute_factor(variants, np.float32).repair

    def _get_masked_signs(self) -> np.ndarray:
        return self.has_ld * (np.float32(1) if self._signs is None else self._signs)

    def align(
        self, columns: ArrayLike, flipped: ArrayLike | None = None, ignored: ArrayLike | None = None
    ) -> Self:
        """Put this LD in the order of a study's rows.

        Args:
            columns: For each row, the index of its variant here, or −1 if it has no LD.
            flipped: For each row, whether the study counts the other allele.
            ignored: The indices of unused variants that are not to count as untested.

        Returns:
            The LD of those rows. The variants that no row uses become its untested variants.
        """
        indices = np.asarray(columns, dtype=np.int64)
        if indices.ndim != 1 or not ((indices >= -1) & (indices < self.n_variants)).all():
            raise InputError(f"`columns` must be a list of indices below {self.n_variants}, or −1 for no LD.")
        is_unused = np.ones(self.n_variants, dtype=bool)
        is_unused[indices[indices >= 0]] = False
        if ignored is not None:
            is_unused[np.asarray(ignored, dtype=np.int64)] = False
        untested = np.concatenate([self.untested, self._columns[is_unused & self.has_ld]])
        variants = np.maximum(indices, 0)
        signs = None if self._signs is None else self._signs[variants]
        if flipped is not None:
            flips = np.where(np.asarray(flipped, dtype=bool), np.float32(-1), np.float32(1))
            signs = flips if signs is None else flips * signs
        return self._derive_ld(
            self._columns[variants], self.has_ld[variants] & (indices >= 0), signs, untested
        )

    def select_variants(self, variants: np.ndarray) -> Self:
        """Take a subset of the variants. Unlike `align`, this adds no untested variants.

        Args:
            variants: Their indices.

        Returns:
            Their LD.
        """
        signs = None if self._signs is None else self._signs[variants]
        return self._derive_ld(self._columns[variants], self.has_ld[variants], signs, self.untested)

    def declare_in_sample(self) -> Self:
        """Mark the LD as that of the study's own samples.

        Returns:
            A copy with `in_sample` set.
        """
        declared = copy.copy(self)
        declared.in_sample = True
        return declared

    def rename_variants(self, variants: np.ndarray, ids: list[str]) -> Self:
        """Set the ids that some variants will have if `align` leaves them untested.

        Args:
            variants: Their indices.
            ids: Their new ids.

        Returns:
            A copy with the same correlations.
        """
        renamed = copy.copy(self)
        renamed._source_ids = np.array(self._source_ids, dtype=object)
        renamed._source_ids[self._columns[variants]] = ids
        return renamed

    def condition_on_leads(self, leads: ArrayLike, among: np.ndarray | bool = True) -> Self:
        """Regress some variants out of all the others.

        Args:
            leads: The indices of the variants to condition on.
            among: A mask of the variants that are to keep their LD.

        Returns:
            The partial correlations. The leads' perfect proxies have no LD in them.
        """
        conditional = copy.copy(self)
        with limit_blas_threads():
            conditional._backend = ConditionalBackend(self._backend, self._columns[np.asarray(leads)])
        conditional.has_ld = self.has_ld & conditional._backend.has_ld[self._columns] & among
        conditional._factor_cache = {}
        conditional._freeze_arrays()
        return conditional

    def rows(
        self, variants: ArrayLike, among: ArrayLike | None = None, dtype: DTypeLike = np.float32
    ) -> np.ndarray:
        """Give some rows of the matrix of r.

        Args:
            variants: The rows' indices.
            among: The columns' indices. The default is all.
            dtype: The precision.

        Returns:
            An array of `variants` × `among`, which is 0 for a variant without LD.
        """
        row_indices = np.asarray(variants)
        column_indices = slice(None) if among is None else np.asarray(among)
        with limit_blas_threads():
            rows = self._backend.compute_correlations(
                self._columns[row_indices], self._columns[column_indices], dtype
            )
        if self._signs is not None or not self.has_ld.all():
            signs = self._get_masked_signs()
            rows *= signs[row_indices, None]
            rows *= signs[column_indices]
        return rows

    def matrix(self, among: ArrayLike | None = None, dtype: DTypeLike = np.float64) -> np.ndarray:
        """Give the square matrix of r.

        Args:
            among: The variants' indices. The default is all.
            dtype: The precision.

        Returns:
            A new array.
        """
        variants = np.arange(self.n_variants) if among is None else np.asarray(among)
        check_matrix_size(len(variants))
        matrix = self.rows(variants, variants, dtype)
        np.fill_diagonal(matrix, 1)
        return matrix

    def get_factor(self, among: np.ndarray | None = None, dtype: DTypeLike = np.float32) -> Factor:
        """Factorise the LD. The factor of all the variants is cached.

        Args:
            among: The variants' indices, in ascending order. The default is all.
            dtype: The precision.

        Returns:
            The factor.
        """
        if among is not None and len(among) < self.n_variants:
            return self._compute_factor(among, dtype)
        key = np.dtype(dtype)
        if key not in self._factor_cache:
            self._factor_cache[key] = self._compute_factor(np.arange(self.n_variants), dtype)
        return self._factor_cache[key]

    @limit_blas_threads()
    def _compute_factor(self, among: np.ndarray, dtype: DTypeLike) -> Factor:
        loadings = None
        if len(among) > self._backend.loading_length:  # they are then smaller than the matrix
            loadings = self._backend.compute_loadings(self._columns[among], dtype)
        if loadings is None:
            return factorise_matrix(self._borrow_matrix(among, dtype), dtype)
        loadings[~self.has_ld[among]] = 0
        if self._signs is not None:
            loadings *= self._signs[among, None]
        factor = Factor.from_loadings(loadings)
        if not self._backend.has_fast_rows:
            return factor
        return replace(factor, compute_rows=self.select_variants(among).rows)

    def _borrow_matrix(self, among: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """Return the backend's own matrix if it is equivalent, since a copy costs a fifth of a factorisation."""
        stored = self._backend.input_matrix
        if (
            stored is not None
            and len(among) == self.n_variants
            and self._signs is None
            and self.has_ld.all()
            and np.array_equal(self._columns, np.arange(len(stored)))
            and np.abs(stored.diagonal() - 1).max() < 1e-6
        ):
            return stored
        return self.matrix(among, dtype)

    def get_untested_ids(self) -> np.ndarray:
        """Give the ids of the `untested` variants.

        Returns:
            A new array. Without ids, the variants are named by their columns.
        """
        if self._source_ids is None:
            return np.array([f"untested_{column}" for column in self.untested], dtype=object)
        return self._source_ids[self.untested]

    def append_untested(self) -> Self:
        """Make the `untested` variants ordinary ones.

        Returns:
            The LD of these variants and then of the untested ones.
        """
        if not len(self.untested):
            return self
        columns = np.append(self._columns, np.maximum(self.untested, 0))
        has_ld = np.append(self.has_ld, self.untested >= 0)
        signs = (
            None if self._signs is None else np.append(self._signs, np.ones(len(self.untested), np.float32))
        )
        return self._derive_ld(columns, has_ld, signs, self.untested[:0])

    def split_untested(self, count: int) -> Self:
        """Reverse `append_untested`.

        Args:
            count: The number of tested variants, which come first.

        Returns:
            Their LD, for which the others are untested. An untested variant without LD has column −1.
        """
        signs = None if self._signs is None else self._signs[:count]
        untested = np.where(self.has_ld[count:], self._columns[count:], -1)
        return self._derive_ld(self._columns[:count], self.has_ld[:count], signs, untested)


def as_ld(ld: LD | ArrayLike) -> LD:
    """Accept an `ld` argument.

    Args:
        ld: An `LD`, or a matrix of signed r.

    Returns:
        `ld` itself, or the LD of the matrix.
    """
    return ld if isinstance(ld, LD) else LD(ld)


def parse_variant_ids(table: ArrayLike, ids: ArrayLike | None) -> np.ndarray | None:
    """Return `ids`, or else the column names of `table` if it is a data frame."""
    if ids is not None:
        return take_ownership(np.asarray(ids, dtype=object), ids)
    names = list(getattr(table, "columns", ()))
    return np.array(names, dtype=object) if names and all(isinstance(name, str) for name in names) else None
