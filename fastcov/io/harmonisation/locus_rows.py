"""Check that rows are one locus of one trait, and reduce them to one row for each variant."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fastcov.data.locus import MAX_VARIANTS
from fastcov.errors import InputError, format_names
from fastcov.io.harmonisation.variant_filter import VariantFilter
from fastcov.io.ld.variants import build_variant_ids
from fastcov.io.sumstats.dataset import Sumstats

MAX_SPAN = 10_000_000  # without a region, a wider file is not treated as one locus
_DUPLICATE_RUN_LIMIT = 10  # this many adjacent variants with several statistics each imply several traits


class LocusRows(NamedTuple):
    """The rows of one locus.

    Attributes:
        table: The rows to fine-map, one for each variant.
        excluded: The rows that the variant filter removed.
        dropped_counts: The number of rows dropped for each reason, including while the file was read.
    """

    table: pl.DataFrame
    excluded: pl.DataFrame
    dropped_counts: dict[str, int]


def select_locus_rows(sumstats: Sumstats, variant_filter: VariantFilter) -> LocusRows:
    """Filter, validate and deduplicate the statistics of one locus.

    Args:
        sumstats: The statistics of the locus.
        variant_filter: The rows to exclude.

    Returns:
        The rows that remain, and those that were removed.
    """
    filtered = variant_filter.filter_rows(sumstats)
    _check_single_locus(sumstats, filtered.table.height)
    _check_unrounded_positions(filtered)
    table, duplicate_counts = _drop_duplicates(filtered)
    _check_finite_z(filtered, table)
    excluded = table.clear() if filtered is sumstats else sumstats.table.join(filtered.table, "row", "anti")
    return LocusRows(table, excluded, {**filtered.dropped, **duplicate_counts})


def build_variant_keys(table: pl.DataFrame) -> pl.Series:
    """Return a string for each row of `table`, which is equal for rows of the same variant."""
    ids = build_variant_ids(table)
    if "effect_allele" not in table:
        return ids
    alleles = [pl.col(name) for name in ("effect_allele", "other_allele") if name in table]
    # Swapped bases are one variant, but A/AT and AT/A are an insertion and a deletion.
    is_snp = pl.max_horizontal(allele.str.len_bytes() for allele in alleles) == 1
    is_swapped = is_snp & (alleles[0] > alleles[-1])
    site = pl.lit(ids)
    if "position" in table and "other_allele" in table:
        has_both_alleles = pl.col("other_allele").is_not_null()
        site = pl.when(has_both_alleles).then(pl.col("position").cast(pl.String)).fill_null(site)
    key = pl.concat_str(site, *alleles, separator=" ", ignore_nulls=True)
    swapped_key = pl.concat_str(site, *alleles[::-1], separator=" ", ignore_nulls=True)
    return table.select(pl.when(is_swapped).then(swapped_key).otherwise(key)).to_series()


def _check_single_locus(sumstats: Sumstats, filtered_count: int) -> None:
    table = sumstats.table
    path = sumstats.path
    if not table.height:
        raise InputError(
            f"{path} has no variant in {sumstats.region}. Check the region and the genome build."
        )
    if len(sumstats.traits) > 1:
        raise InputError(
            f"{path} holds {len(sumstats.traits):,} traits: {format_names(sumstats.traits)}. "
            "Choose one with `trait`, or run them all with `fastcov run`."
        )
    chromosome_count = table["chromosome"].drop_nulls().n_unique() if "chromosome" in table else 1
    positions = table["position"].drop_nulls().to_numpy() if "position" in table else np.empty(0)
    span = np.ptp(positions) if len(positions) and sumstats.region is None else 0
    if chromosome_count <= 1 and span <= MAX_SPAN and filtered_count <= MAX_VARIANTS:
        return
    if sumstats.region:
        raise InputError(
            f"{path} has {filtered_count:,} variants in {sumstats.region}; the limit is {MAX_VARIANTS:,}. "
            "Give a narrower `region`, or exclude the rarest variants with `min_maf`."
        )
    extent = ""
    if chromosome_count > 1:
        extent = f" on {chromosome_count} chromosomes"
    elif span:
        extent = f" over {span / 1e6:.0f} Mb"
    raise InputError(
        f"{path} has {table.height:,} variants{extent}, which is more than one locus. "
        "Choose one with `region` CHR:FROM-TO, or find them all with `fastcov run`."
    )


def _check_unrounded_positions(sumstats: Sumstats) -> None:
    """Rounding, as to 1.03E+06, would make adjacent variants look like duplicates."""
    table = sumstats.table
    if "position" not in table or not (table["position"] % 100 == 0).all():
        return
    names = [name for name in ("id", "position", "effect_allele", "other_allele") if name in table]
    if table.n_unique(names) > max(5, 1.5 * table["position"].n_unique()):
        raise InputError(
            f"The positions in {sumstats.path} are rounded, as by a spreadsheet, so that many variants share "
            "one. Write them in full, or pass `columns` position= to match the variants by id."
        )


def _has_unique_sites(table: pl.DataFrame) -> bool:
    """A fast test that rules out duplicates: every row has both alleles and a distinct position."""
    names = ("position", "effect_allele", "other_allele")
    is_complete = all(name in table and not table[name].has_nulls() for name in names)
    return is_complete and table["position"].n_unique() == table.height


def _drop_duplicates(sumstats: Sumstats) -> tuple[pl.DataFrame, dict[str, int]]:
    """Keep each variant's row with the largest n, then the largest |z|, and count the others."""
    table = sumstats.table
    if ("effect_allele" not in table and "id" not in table) or _has_unique_sites(table):
        return table, {}
    keys = build_variant_keys(table)
    if keys.is_unique().all():
        return table, {}
    sort_keys = [pl.col("z").abs()]
    if "n" in table:
        sort_keys.insert(0, pl.col("n").fill_null(0))
    ranked = table.with_columns(key=keys).sort(sort_keys, descending=True, maintain_order=True)
    distinct = ranked.filter(pl.struct("key", pl.col("z").abs()).is_first_distinct())
    deduplicated = distinct.filter(pl.col("key").is_first_distinct())
    if _has_several_traits(distinct, deduplicated):
        raise InputError(
            f"{sumstats.path} gives many variants several different statistics, so it holds several traits "
            "or tests. Name the column that distinguishes them with `columns` trait=HEADER; then use `trait`."
        )
    counts = {
        "repeated": table.height - distinct.height,
        "weaker duplicates": distinct.height - deduplicated.height,
    }
    return deduplicated.sort("row").drop("key"), {reason: count for reason, count in counts.items() if count}


def _has_several_traits(distinct: pl.DataFrame, deduplicated: pl.DataFrame) -> bool:
    """`distinct` has a row for each variant and |z|, and `deduplicated` a row for each variant."""
    # Without both alleles, the variants of a multi-allelic site have the same key.
    max_fraction = 0.1 if "other_allele" in deduplicated else 0.5
    if distinct.height - deduplicated.height > max(5, deduplicated.height * max_fraction):
        return True
    duplicated_keys = distinct.filter(pl.col("key").is_duplicated())["key"]
    sorted_keys = deduplicated.sort("position" if "position" in deduplicated else "row")["key"]
    runs = sorted_keys.is_in(duplicated_keys.implode()).rle().struct.unnest()
    return (runs.filter("value")["len"] >= _DUPLICATE_RUN_LIMIT).any()


def _check_finite_z(sumstats: Sumstats, table: pl.DataFrame) -> None:
    is_infinite = np.isinf(table["z"].to_numpy())
    if not is_infinite.any():
        return
    ids = build_variant_ids(table).filter(is_infinite).to_list()
    p_header = sumstats.columns.get("p") or sumstats.columns.get("neg_log10_p")
    causes = []
    if p_header:
        causes.append(f"p = 0 in column {p_header} (or the least that its program writes)")
    if "se" in sumstats.columns:
        causes.append("se = 0")
    if sumstats.signed:
        causes.append("no sign")
    raise InputError(
        f"{len(ids):,} of the strongest variants in {sumstats.path} have {' or '.join(causes)}, and no "
        f"other column gives their z: {format_names(ids)}. They cannot be ranked or left out. "
        "Supply unrounded beta and se, z, or −log10 p, or write the p-values in full, as in 1e-700."
    )
