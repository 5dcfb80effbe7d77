"""The variants that the LD has and the study lacks: each counted once, with a unique id."""

import itertools

import numpy as np
import polars as pl

from fastcov.data.ld import LD
from fastcov.io.harmonisation.locus_rows import build_variant_keys
from fastcov.io.ld.variants import VARIANT_COLUMNS, build_variant_ids
from fastcov.io.ref_columns import REF_COLUMNS
from fastcov.io.variant_id_parser import fill_positions_from_ids


def align_with_untested(
    ld: LD, source: pl.DataFrame, table: pl.DataFrame, matches: pl.DataFrame
) -> tuple[LD, pl.DataFrame]:
    """Align LD to a study, and keep the source's other variants as untested.

    Args:
        ld: The LD of `source`.
        source: The variants of the LD.
        table: The study's variants.
        matches: Their `column` in `ld`, and whether they are `flipped` there.

    Returns:
        The LD of the rows of `table`, and its untested variants.
    """
    columns = matches["column"].to_numpy()
    source = fill_positions_from_ids(source)
    is_unmatched = np.bincount(columns + 1, minlength=source.height + 1)[1:] == 0
    variants = source.with_columns(build_variant_ids(source))
    variants = variants[[name for name in (*VARIANT_COLUMNS, *REF_COLUMNS, "af") if name in variants]]
    if not is_unmatched.any():
        return ld.align(columns, matches["flipped"]), variants.clear()
    is_ignored = is_unmatched & (
        _find_duplicates(source, ~is_unmatched) | _find_possibly_tested(source, table.filter(columns < 0))
    )
    untested_rows = np.flatnonzero(is_unmatched & ~is_ignored & ld.has_ld)
    untested = variants[untested_rows]
    ids = build_unique_ids(untested, build_variant_ids(table))
    renamed_ld = ld.rename_variants(untested_rows, ids)
    aligned_ld = renamed_ld.align(columns, matches["flipped"], np.flatnonzero(is_ignored))
    return aligned_ld, untested.with_columns(id=pl.Series(ids, dtype=pl.String))


def build_unique_ids(variants: pl.DataFrame, reserved_ids: pl.Series) -> list[str]:
    """Make ids unique.

    Args:
        variants: The variants, with their `id` and any alleles.
        reserved_ids: Ids that other variants have.

    Returns:
        Each variant's id. One that is repeated or reserved gets the alleles appended, and if need be a number.
    """
    ids = variants["id"]
    is_conflicting = ids.is_duplicated() | ids.is_in(reserved_ids.implode())
    unique_ids = ids.to_list()
    if not is_conflicting.any():
        return unique_ids
    used_ids = {*reserved_ids.to_list(), *ids.filter(~is_conflicting).to_list()}
    id_parts = variants[[name for name in ("id", "other_allele", "effect_allele") if name in variants]]
    for index in is_conflicting.arg_true():
        stem = ":".join(filter(None, id_parts.row(index)))
        candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        unique_ids[index] = next(candidate for candidate in candidates if candidate not in used_ids)
        used_ids.add(unique_ids[index])
    return unique_ids


def _find_duplicates(source: pl.DataFrame, is_matched: np.ndarray) -> np.ndarray:
    """Mask the variants that equal a matched variant or an earlier one."""
    keys = build_variant_keys(source)
    return (keys.is_in(keys.filter(is_matched).implode()) | ~keys.is_first_distinct()).to_numpy()


def _find_possibly_tested(source: pl.DataFrame, unmatched: pl.DataFrame) -> np.ndarray:
    """Mask the variants that share a position or an id with one of the study's `unmatched` variants."""
    mask = np.zeros(source.height, bool)
    for name in ("id", "position"):
        if name in source and name in unmatched:
            mask |= source[name].is_in(unmatched[name].drop_nulls().implode()).fill_null(False).to_numpy()
    return mask
