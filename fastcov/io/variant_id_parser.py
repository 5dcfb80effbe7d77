"""Parse positions and alleles from variant ids, such as chr1_1026830_A_G_b38, and from lists of alleles."""

import polars as pl

from fastcov.io.region import normalise_chromosome
from fastcov.io.text.cells import map_categories

_ID_POSITION_PATTERN = r"^(?i)(?:chr)?(\d{1,2}|X|Y|MT?)[:_-](\d{1,9})(?:$|[:_\[-])"
_ID_ALLELES_PATTERN = r"^(?i)(?:chr)?[0-9A-Z]{1,2}[:_-]\d+[:_-]([ACGTN]+)[:_/>-]([ACGTN]+)(?:$|[:_-])"
# The columns that may encode both alleles, in order of preference.
_ALLELE_PATTERNS = {
    "alleles": r"^(?i)\W*([ACGTN]+)\W+([ACGTN]+)\W*$",
    "id": _ID_ALLELES_PATTERN,
    "locus": _ID_ALLELES_PATTERN,
}


def has_encoded_positions(ids: pl.Series) -> bool:
    """Test whether ids encode positions, as 5:29439275 and chr1_1026830_A_G do.

    Args:
        ids: Variant ids.

    Returns:
        True if every id encodes a chromosome and a position.
    """
    # Testing the head first rejects a column of rsids without a full scan.
    return all(
        part.str.contains(_ID_POSITION_PATTERN).fill_null(False).all() for part in (ids.head(100), ids)
    )


def parse_id_positions(table: pl.DataFrame, column: str = "id") -> pl.DataFrame:
    """Parse the chromosome and position of each id.

    Args:
        table: A table of variants.
        column: The column of ids.

    Returns:
        The table with `chromosome` and `position`, which are null where an id encodes none.
    """
    chromosomes, positions = table[column].str.extract_groups(_ID_POSITION_PATTERN).struct.unnest()
    return table.with_columns(
        chromosome=map_categories(chromosomes, normalise_chromosome), position=positions.cast(pl.Int32)
    )


def fill_positions_from_ids(table: pl.DataFrame) -> pl.DataFrame:
    """Add positions to a table that has none, if all its ids encode one.

    Args:
        table: A table of variants.

    Returns:
        The table with `chromosome` and `position`, or unchanged.
    """
    if "position" not in table and "id" in table and has_encoded_positions(table["id"]):
        return parse_id_positions(table)
    return table


def parse_id_alleles(table: pl.DataFrame) -> tuple[pl.DataFrame, str | None]:
    """Parse alleles from the first of the columns `alleles`, `id` and `locus` that encodes them.

    Args:
        table: A table of variants.

    Returns:
        The table with `ref` and `alt` (the first and second allele), and the source column's name; or the unchanged
        table and None.
    """
    for column, pattern in _ALLELE_PATTERNS.items():
        if column not in table:
            continue
        if table[column].gather_every(table.height // 100 + 1).str.contains(pattern).any():
            ref, alt = table[column].str.extract_groups(pattern).struct.unnest()
            table = table.with_columns(ref=map_categories(ref, str.upper), alt=map_categories(alt, str.upper))
            return table, column
    return table, None
