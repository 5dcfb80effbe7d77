"""Precomputed LD: matrices as text or binary, and tables of pairs."""

import itertools
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fastcov.data.arrays import freeze_in_place
from fastcov.data.ld import LD
from fastcov.data.ld_backends import check_matrix_size
from fastcov.errors import InputError
from fastcov.io.ld.bcor import read_bcor
from fastcov.io.ld.matrix_binary import read_binary_matrix
from fastcov.io.ld.matrix_pairs import is_pair_table, read_pair_table
from fastcov.io.ld.matrix_text import open_vcor1, read_text_matrix
from fastcov.io.ld.npz import NPZ_SUFFIXES, find_npz_variant_list, read_npz
from fastcov.io.ld.stored_matrix import MAX_IN_MEMORY_VARIANTS, StoredMatrix
from fastcov.io.ld.variants import build_variant_ids
from fastcov.io.region import Region
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.text.files import (
    FilePath,
    find_first_existing,
    read_lines,
    read_text_blocks,
    report_read_errors,
)
from fastcov.io.text.forks import require_live_threads
from fastcov.io.variant_id_parser import fill_positions_from_ids

_PANEL_SUFFIXES = (".bed", ".bim", ".fam", ".pgen", ".pvar", ".psam", ".bgen", ".bcf", ".vcf", ".vcf.gz")
_COMPRESSION_SUFFIXES = (".zst", ".gz", ".bz2", ".xz")


@dataclass(frozen=True, eq=False)
class LDMatrix:
    """A precomputed matrix of signed correlations; see `read_ld`.

    Attributes:
        matrix: The correlations, NaN where unknown. A large matrix stays on disk: see `part`.
        variants: The file's description of each row's variant, if it has one.
        path: The matrix file.
        ref_variants: `variants` with REF as the effect allele, if the file does not say whether REF or MAJ
            signs r.
        n_people: The sample size, if it is known.
    """

    matrix: Any
    variants: pl.DataFrame | None
    path: Path
    ref_variants: pl.DataFrame | None = None
    n_people: int | None = None

    @property
    def files(self) -> list[Path]:
        """The matrix file, and the list of its variants if that is a separate file."""
        variant_list = find_variant_list(self.path)
        return [self.path, variant_list] if variant_list.is_file() else [self.path]

    @property
    def samples(self) -> None:
        """None, because samples cannot be selected from a matrix."""
        return None

    @property
    def size(self) -> int:
        """The number of variants."""
        return self.matrix.size if isinstance(self.matrix, StoredMatrix) else len(self.matrix)

    def find_locus_rows(self, matched_rows: np.ndarray, region: Region | None) -> np.ndarray:
        """Find the rows of a locus, including its untested variants.

        Args:
            matched_rows: The rows of the study's variants.
            region: The locus. The default is the span of `matched_rows`, or all of a small matrix.

        Returns:
            In ascending order, `matched_rows` and the other rows that `variants` locates in the locus.
        """
        if self.variants is None:
            return np.unique(matched_rows)
        if self.size <= MAX_IN_MEMORY_VARIANTS and region is None:
            return np.arange(self.size)
        variants = fill_positions_from_ids(self.variants)
        if "position" not in variants:
            return np.arange(matched_rows.min(), matched_rows.max() + 1)
        positions = variants["position"].to_numpy()
        start = region.start if region else positions[matched_rows].min()
        end = region.end if region else positions[matched_rows].max()
        is_in_locus = (positions >= start) & (positions <= end)
        if "chromosome" in variants:
            chromosomes = variants["chromosome"]
            is_in_locus &= chromosomes.eq_missing(chromosomes[int(matched_rows[0])]).to_numpy()
        is_in_locus[matched_rows] = True
        return np.flatnonzero(is_in_locus)

    def part(self, rows: np.ndarray) -> LDMatrix:
        """Read a submatrix into memory.

        Args:
            rows: Row indices in ascending order.

        Returns:
            An `LDMatrix` of these variants, whose `matrix` is an array with both triangles filled.
        """
        check_matrix_size(len(rows))
        if isinstance(self.matrix, StoredMatrix):
            submatrix = self.matrix.read_submatrix(rows)
        else:
            submatrix = self.matrix[np.ix_(rows, rows)]
        return replace(
            self,
            matrix=_mirror_triangle(np.asarray(submatrix, np.result_type(submatrix, np.float32))),
            variants=None if self.variants is None else self.variants[rows],
            ref_variants=None if self.ref_variants is None else self.ref_variants[rows],
        )

    def build_ld(self, rows: np.ndarray) -> tuple[np.ndarray, LD]:
        """Build the LD of some variants, without those whose correlations are NaN.

        Args:
            rows: Row indices in ascending order.

        Returns:
            The subset of `rows` that has LD, and that LD.
        """
        part = self.part(rows)
        is_usable = part.compute_usable_mask()
        if not is_usable.any():
            raise InputError(f"{self.path} holds only NaN. Compute LD in samples in which the variants vary.")
        ids = None if part.variants is None else build_variant_ids(part.variants).filter(is_usable).to_list()
        matrix = part.matrix if is_usable.all() else part.matrix[np.ix_(is_usable, is_usable)]
        return rows[is_usable], LD(freeze_in_place(matrix), ids, self.n_people)

    def compute_usable_mask(self) -> np.ndarray:
        """Drop the variants with the most NaN from an in-memory matrix, until no NaN is left.

        Returns:
            A mask of the remaining variants.
        """
        is_nan = np.isnan(self.matrix)
        is_usable = ~is_nan.diagonal()
        nan_counts = is_nan.sum(axis=1) - is_nan[:, ~is_usable].sum(axis=1)
        while (nan_counts * is_usable).any():
            worst_row = np.argmax(nan_counts * is_usable)
            is_usable[worst_row] = False
            nan_counts -= is_nan[:, worst_row]
        return is_usable


def read_ld(path: FilePath | Any) -> LDMatrix:
    """Read a matrix of signed r.

    Args:
        path: Text, .npy, PLINK's .bin or table of pairs, PolyFun's .npz or LDstore's .bcor. It may also be an
            array, or a data frame whose columns are named by the variants.

    Returns:
        A matrix to pass to `load_locus` as `ld`.
    """
    source = open_matrix(path)
    return source.part(np.arange(source.size)) if source.size <= MAX_IN_MEMORY_VARIANTS else source


def open_matrix(path: FilePath | Any) -> LDMatrix:
    """Open a matrix of signed r, and leave it on disk if its format allows.

    Args:
        path: As for `read_ld`.

    Returns:
        The matrix, checked for shape.
    """
    require_live_threads()
    source = _open_file(Path(path)) if isinstance(path, str | os.PathLike) else _wrap_array(path)
    matrix = source.matrix
    if not isinstance(matrix, StoredMatrix) and (
        matrix.ndim != 2 or source.size != matrix.shape[1] or matrix.dtype.kind not in "fiu"
    ):
        raise InputError(
            f"{source.path} is not a square matrix of numbers: it is {matrix.dtype} of shape {matrix.shape}."
        )
    if source.variants is not None and source.variants.height != source.size:
        raise InputError(
            f"{source.path} has {source.size:,} rows, but its list of variants has {source.variants.height:,}."
        )
    return source


def find_variant_list(path: Path) -> Path:
    """Return the path of the file that lists the variants of the matrix at `path`. It may not exist."""
    if path.suffix in NPZ_SUFFIXES and find_npz_variant_list(path).is_file():
        return find_npz_variant_list(path)
    stems = [path, path.with_suffix("")] if path.suffix in _COMPRESSION_SUFFIXES else [path]
    return find_first_existing(
        [Path(f"{stem}.vars{suffix}") for stem in stems for suffix in ("", *_COMPRESSION_SUFFIXES)]
    )


def read_vars_file(path: Path) -> pl.DataFrame | None:
    """Read the ids in the .vars file of the matrix at `path`, if it has one."""
    vars_path = find_variant_list(path)
    if ".vars" not in vars_path.suffixes or not vars_path.is_file():
        return None
    return parse_fields(pl.DataFrame({"id": read_lines(vars_path)}, {"id": pl.String}), vars_path)


def _wrap_array(values: Any) -> LDMatrix:
    names = list(getattr(values, "columns", ()))
    has_ids = names and all(isinstance(name, str) and not name.startswith("column_") for name in names)
    return LDMatrix(np.asarray(values), pl.DataFrame({"id": names}) if has_ids else None, Path("the matrix"))


def _open_file(path: Path) -> LDMatrix:
    if path.name.endswith(_PANEL_SUFFIXES):
        raise InputError(f"{path} belongs to a panel of genotypes, not a matrix. Give it with `panel`.")
    if ".vcor2" in path.suffixes:
        raise InputError(
            f"{path} holds r², which has no signs. Compute it with PLINK's --r-unphased instead."
        )
    matrix: StoredMatrix | np.ndarray
    variants = None
    ref_variants = None
    sample_count = None
    ids = read_vars_file(path)
    if path.suffix == ".npy":
        with report_read_errors(path):
            matrix = np.load(path, mmap_mode="r")
    elif path.suffix in NPZ_SUFFIXES:
        matrix, variants = read_npz(path)
    elif path.suffix == ".bcor":
        matrix, variants, sample_count = read_bcor(path)
    elif path.suffix == ".bin":
        matrix = read_binary_matrix(path)
    elif ".vcor1" in path.suffixes and ids is not None and ids.height > MAX_IN_MEMORY_VARIANTS:
        matrix = open_vcor1(path, ids.height)
    else:
        blocks = read_text_blocks(path)
        first_block = next(blocks, "")
        blocks = itertools.chain([first_block], blocks)
        if is_pair_table(first_block):
            matrix, variants, ref_variants = read_pair_table(path, blocks)
        else:
            matrix, variants = read_text_matrix(path, blocks)
    return LDMatrix(matrix, ids if variants is None else variants, path, ref_variants, sample_count or None)


def _mirror_triangle(matrix: np.ndarray) -> np.ndarray:
    """Fill a triangle that is all 0 or NaN from the other triangle, in place."""
    for view in (matrix, matrix.T):
        if not any(np.nan_to_num(row[index + 1 :]).any() for index, row in enumerate(view)):
            for index, row in enumerate(view):
                row[index + 1 :] = view[index + 1 :, index]
            break
    return matrix
