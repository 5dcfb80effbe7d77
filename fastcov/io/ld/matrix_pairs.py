"""PLINK's tables of pairs: .vcor, and the .ld of --r without a shape."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from fastcov.errors import InputError
from fastcov.io.ld.stored_matrix import StoredMatrix
from fastcov.io.ref_columns import FROM_PANEL, mark_ref
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.text.cells import normalise_header, parse_numbers
from fastcov.io.text.delimited import TextTable
from fastcov.io.text.files import read_text_blocks
from fastcov.io.text.lines import SkipReason, log_skipped_lines
from fastcov.io.text.table import Table

# The headers of the columns that describe a variant, without their _A or _B suffix.
_HEADER_STEMS = {
    "id": ("snp", "id"),
    "chromosome": ("chr", "chrom"),
    "position": ("bp", "pos"),
    "effect_allele": ("maj",),
    "other_allele": ("nonmaj",),
    "ref": ("ref",),
    "alt": ("alt", "alt1"),
}
_R_HEADERS = ("r", "unphasedr", "phasedr")


class _PairBatch(NamedTuple):
    first_variants: pl.DataFrame
    second_variants: pl.DataFrame
    r: pl.Series
    is_ref_known: bool


def is_pair_table(first_block: str) -> bool:
    """Whether a file whose text starts with `first_block` is a table of pairs."""
    return bool(re.search(r"\b(SNP|ID)_A\b", first_block[:10_000], re.IGNORECASE))


def read_pair_table(
    path: Path, blocks: Iterator[str]
) -> tuple[StoredMatrix, pl.DataFrame, pl.DataFrame | None]:
    """Open a table of pairs. It is read again for each submatrix, all of whose pairs must be present.

    Args:
        path: The file.
        blocks: Its text.

    Returns:
        The matrix, its variants, and None. If either MAJ or REF may sign r, the variants have MAJ as their
        effect allele, and the third value is the same variants with REF.
    """
    cached_batches = None if path.is_file() else list(_read_batches(path, blocks))  # a pipe is read only once
    first_variants = pl.DataFrame()
    second_variants = pl.DataFrame()
    is_ref_known = True
    for batch in cached_batches or _read_batches(path, blocks):
        is_ref_known = batch.is_ref_known
        first_variants = pl.concat([first_variants, batch.first_variants]).unique(maintain_order=True)
        second_variants = pl.concat([second_variants, batch.second_variants]).unique(maintain_order=True)
    variants = pl.concat([first_variants, second_variants]).unique(maintain_order=True)
    if not variants.height:
        raise InputError(f"{path} lists no pairs. Check the program that wrote it.")

    def read_submatrix(rows: np.ndarray) -> np.ndarray:
        batches = cached_batches or _read_batches(path, read_text_blocks(path))
        return _build_submatrix(path, batches, variants[rows])

    matrix = StoredMatrix(variants.height, read_submatrix)
    if "ref" not in variants:
        return matrix, variants, None
    new_names = {"ref": "effect_allele", "alt": "other_allele"}
    ref_variants = variants.drop(new_names.values(), strict=False).rename(new_names, strict=False)
    ref_variants = mark_ref(ref_variants, FROM_PANEL, effect_is_ref=True, is_known=is_ref_known)
    if "effect_allele" in variants:
        is_major_ref = pl.col("effect_allele") == pl.col("ref")
        major_variants = variants
        if "other_allele" not in variants and "alt" in variants:
            major_variants = variants.with_columns(
                other_allele=pl.when(is_major_ref).then("alt").otherwise("ref")
            )
        is_other_ref = pl.col("other_allele") == pl.col("ref") if "other_allele" in major_variants else False
        is_known = (is_major_ref | is_other_ref) & is_ref_known
        return (
            matrix,
            mark_ref(major_variants, FROM_PANEL, effect_is_ref=is_major_ref, is_known=is_known),
            ref_variants,
        )
    return matrix, ref_variants, None


def _build_submatrix(path: Path, batches: Iterable[_PairBatch], variants: pl.DataFrame) -> np.ndarray:
    size = variants.height
    indexed_variants = variants.with_row_index()
    submatrix = np.eye(size, dtype=np.float32)
    is_present = np.eye(size, dtype=bool)
    for batch in batches:
        indices = (
            side.join(
                indexed_variants, variants.columns, "left", nulls_equal=True, maintain_order="left"
            ).get_column("index")
            for side in (batch.first_variants, batch.second_variants)
        )
        pairs = pl.DataFrame([*indices, batch.r], ["first", "second", "r"]).drop_nulls(["first", "second"])
        first, second, r = (column.to_numpy() for column in pairs)
        submatrix[first, second] = submatrix[second, first] = r
        is_present[first, second] = is_present[second, first] = True
    if not is_present.all():
        raise InputError(
            f"{path} has only {(is_present.sum() - size) // 2:,} of the {size * (size - 1) // 2:,} pairs of "
            f"{size:,} variants, and absent pairs are not zeros. PLINK writes a window by default: pass it "
            "--ld-window 999999 --ld-window-kb 99999 --ld-window-r2 0, or give the genotypes with `panel`."
        )
    return submatrix


def _read_batches(path: Path, blocks: Iterator[str]) -> Iterator[_PairBatch]:
    table = TextTable.from_blocks(path, blocks, {"snpa", "snpb", "ida", "idb", *_R_HEADERS})
    columns = _find_pair_columns(table)
    names = [name.removesuffix(" a") for name in columns if name.endswith(" a")]
    # PLINK 2 adds PROVISIONAL_REF_A? if any REF is provisional.
    is_ref_known = not any(normalise_header(name).startswith("provisionalref") for name in table.header)
    for batch in table.read_batches(columns):
        pairs = batch.filter(pl.col("id b").is_not_null())
        log_skipped_lines(path, SkipReason.NO_VARIANT, batch.height - pairs.height)
        first_variants, second_variants = (
            parse_fields(pairs.select(**{name: f"{name} {side}" for name in names}), path) for side in "ab"
        )
        yield _PairBatch(first_variants, second_variants, parse_numbers(pairs["r"], str(path)), is_ref_known)


def _find_pair_columns(table: Table) -> dict[str, int]:
    """Find the column index of "r", and of each side's fields under keys such as "position a"."""
    header = [normalise_header(name) for name in table.header]
    variant_columns: dict[str, int] = {}
    for name, stems in _HEADER_STEMS.items():
        stem = next((stem for stem in stems if f"{stem}a" in header and f"{stem}b" in header), None)
        if stem is not None:
            variant_columns |= {f"{name} {side}": header.index(stem + side) for side in "ab"}
    if "id a" not in variant_columns:
        raise InputError(f"{table.path} does not name both variants of each pair. It needs SNP_A and SNP_B.")
    r_indices = [header.index(name) for name in _R_HEADERS if name in header]
    if not r_indices:
        raise InputError(
            f"{table.path} has no column of signed r, and r² has no signs. Compute it with PLINK's --r or "
            "--r-unphased instead of --r2."
        )
    return {"r": r_indices[0]} | variant_columns
