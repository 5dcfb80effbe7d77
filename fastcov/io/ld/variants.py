"""The columns and ids that identify variants."""

from pathlib import Path

import polars as pl

from fastcov.io.sumstats.fields import parse_fields

VARIANT_COLUMNS = {
    "id": pl.String,
    "chromosome": pl.String,
    "position": pl.Int32,
    "effect_allele": pl.String,
    "other_allele": pl.String,
}
POSITION_COLUMNS = {name: VARIANT_COLUMNS[name] for name in ("id", "chromosome", "position")}
type VariantRecord = tuple[str | None, str, int, str, str]  # in the order of VARIANT_COLUMNS


def build_variant_table(records: list[VariantRecord], path: Path) -> pl.DataFrame:
    """Convert the `records` read from `path` to a table with normalised chromosomes and alleles."""
    return parse_fields(pl.DataFrame(records, schema=VARIANT_COLUMNS, orient="row"), path)


def build_variant_ids(variants: pl.DataFrame) -> pl.Series:
    """Give every variant an id.

    Args:
        variants: A table with any of `VARIANT_COLUMNS`, and optionally each variant's `row` in its file.

    Returns:
        Each variant's own id, or else chromosome:position:other:effect, or else variant_N for row N.
    """
    if "id" in variants and not variants["id"].has_nulls():
        return variants["id"]
    fallbacks = []
    if "id" in variants:
        fallbacks.append(pl.col("id"))
    if "position" in variants:
        names = ("chromosome", "position", "other_allele", "effect_allele")
        site = pl.concat_str([name for name in names if name in variants], separator=":", ignore_nulls=True)
        fallbacks.append(pl.when(pl.col("position").is_not_null()).then(site))
    row = pl.col("row") if "row" in variants else pl.int_range(pl.len())
    fallbacks.append(pl.format("variant_{}", row + 1))
    return variants.select(id=pl.coalesce(fallbacks)).to_series()
