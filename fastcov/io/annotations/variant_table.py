"""A table of values for variants, keyed by position and alleles or by id: prior weights, or annotations."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from fastcov.io.harmonisation.matching import harmonise_variants
from fastcov.io.ld.variants import VARIANT_COLUMNS
from fastcov.io.region import Region, RowIndex
from fastcov.io.sumstats.columns import find_columns
from fastcov.io.sumstats.fields import complete_columns
from fastcov.io.sumstats.formats import PLAIN_TABLE
from fastcov.io.text.table import Table
from fastcov.io.variant_id_parser import fill_positions_from_ids, parse_id_alleles


@dataclass(frozen=True, eq=False)
class VariantTable:
    """Values for variants.

    Attributes:
        table: Any of `VARIANT_COLUMNS`, which identify the variant, and the columns of values.
        path: The file that it was read from.
    """

    table: pl.DataFrame
    path: Path

    @property
    def value_names(self) -> list[str]:
        """The names of the columns of values."""
        return [name for name in self.table.columns if name not in VARIANT_COLUMNS]

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.table)

    def select_region(self, region: Region) -> Self:
        """Select rows by position.

        Args:
            region: The region to keep.

        Returns:
            A table of the rows in `region`.
        """
        return replace(self, table=self.table[self._index.find_rows(region)])

    def select_locus_rows(self, variants: pl.DataFrame) -> Self:
        """Select the rows that may match some variants.

        Args:
            variants: The variants of one locus.

        Returns:
            A table of the rows in their span, or with their ids if either side has no positions.
        """
        if has_positions(self.table) and has_positions(variants):
            chromosome = variants["chromosome"].drop_nulls()[0]
            positions = variants["position"].drop_nulls().to_numpy()
            return self.select_region(Region(chromosome, positions.min(), positions.max()))
        if "id" in variants and "id" in self.table:
            return replace(self, table=self.table.filter(pl.col("id").is_in(variants["id"].implode())))
        return replace(self, table=self.table.clear())

    def lookup_values(self, variants: pl.DataFrame) -> np.ndarray:
        """Look up the values of variants.

        Args:
            variants: The variants of one locus.

        Returns:
            A matrix of variants × `value_names`, with NaN where missing. A variant listed twice gets the mean.
        """
        table = self.select_locus_rows(variants).table
        keys = [name for name in VARIANT_COLUMNS if name in table]
        if table[keys].is_duplicated().any():
            table = table.group_by(keys, maintain_order=True).mean()
        rows = harmonise_variants(variants, table[keys], signed=False)["column"].to_numpy()
        values = table.drop(keys).to_numpy()
        return np.pad(values, [(0, 1), (0, 0)], constant_values=np.nan)[rows]  # row −1 is the padding


def has_positions(table: pl.DataFrame) -> bool:
    """Whether `table` has any chromosome and any position."""
    return all(name in table and table[name].count() for name in ("chromosome", "position"))


def compute_identified_mask(table: pl.DataFrame) -> pl.Series:
    """Mask the rows that a lookup can find: by position if `table` has positions, and otherwise by id."""
    key_names = ["chromosome", "position"] if has_positions(table) or "id" not in table else ["id"]
    return table.select(pl.all_horizontal(pl.col(key_names).is_not_null())).to_series()


def find_key_columns(source: Table) -> dict[str, int]:
    """Return the indices of the columns that describe the variant, or none if they do not identify it."""
    matches = find_columns(source, PLAIN_TABLE, {})
    columns = {name: matches[name][0] for name in (*VARIANT_COLUMNS, "ref", "alt") if name in matches}
    return columns if "id" in columns or {"chromosome", "position"} <= set(columns) else {}


def extract_variant_keys(table: pl.DataFrame) -> pl.DataFrame:
    """Select the `VARIANT_COLUMNS` of `table`, with any positions and alleles that its ids encode."""
    table = fill_positions_from_ids(table)
    if "effect_allele" not in table:
        with_alleles, source_column = parse_id_alleles(table)
        if source_column:
            table = with_alleles.with_columns(effect_allele="alt")
    table = complete_columns(table)
    return table.select(name for name in VARIANT_COLUMNS if name in table)
