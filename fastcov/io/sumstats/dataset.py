"""Summary statistics in one canonical table, with selection by region and trait."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol

import polars as pl

from fastcov.errors import InputError, format_names
from fastcov.io.ref_columns import REF_COLUMNS
from fastcov.io.region import Region, RowIndex, take_rows
from fastcov.io.variant_id_parser import parse_id_positions

# The columns that `Sumstats.table` may have, in order.
SUMSTATS_COLUMNS = (
    *("trait", "id", "chromosome", "position", "effect_allele", "other_allele"),
    *("beta", "se", "z", "neg_log10_p", "af", "maf", "n", "n_cases", "n_controls"),
    *("info", "prior", "flip", *REF_COLUMNS, "row"),
)


class VariantLocator(Protocol):
    """A source of variant positions, such as a genotype panel."""

    def locate_variants(self, ids: pl.Series) -> pl.DataFrame:
        """Look up variants by id.

        Args:
            ids: Variant ids.

        Returns:
            The id, chromosome and position of each of `ids` that has exactly one position.
        """


@dataclass(frozen=True, eq=False)
class Sumstats:
    """Summary statistics, in the file's order.

    Attributes:
        table: `z`, `row` (the 0-based index among the file's rows), and whichever the file has of `trait`, `id`,
            `chromosome`, `position`, `effect_allele`, `other_allele`, `beta`, `se`, `neg_log10_p`, `af`, `maf`, `n`,
            `n_cases`, `n_controls`, `info`, `prior`, `flip`, `effect_is_ref` and `ref_source`. All but `z` and
            `row` may contain nulls. `z` is infinite at a hit whose value is unrecoverable (p = 0 or se = 0), so
            that only its locus fails.
        path: The file, or a description of the data frame.
        format: The name of the detected format.
        signed: Whether `z` has signs.
        case_control: Whether the effects are log odds ratios; None if unknown.
        columns: The header that each canonical column was read from.
        n_rows: The number of rows before any were dropped.
        dropped: The number of rows dropped, by reason.
        notes: Sentences for the match summary.
        region: The region that the rows were restricted to, if any.
        has_ambiguous_alleles: Whether the allele headers are such as A1 and A2, which programs use in either order.
    """

    table: pl.DataFrame
    path: Path
    format: str
    signed: bool
    case_control: bool | None
    columns: Mapping[str, str]
    n_rows: int
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    region: Region | None = None
    has_ambiguous_alleles: bool = False

    @property
    def has_positions(self) -> bool:
        """Whether the table has chromosomes and positions."""
        return "chromosome" in self.table and "position" in self.table

    @cached_property
    def traits(self) -> list[str]:
        """The traits in order of appearance; empty if the file names none."""
        if "trait" not in self.table:
            return []
        return self.table["trait"].drop_nulls().unique(maintain_order=True).to_list()

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.table)

    def normalise_region(self, region: Region) -> Region:
        """Adopt the table's name for a region's chromosome: X for 23, unless 23 is an autosome.

        Args:
            region: Any region.

        Returns:
            The same interval, under the table's name for its chromosome.
        """
        return region.resolve_chromosome(self._index.chromosomes)

    def select_rows(self, *, region: Region | str | None = None, trait: str | None = None) -> Sumstats:
        """Select one region or trait. The first call builds an index, so that later calls need no scan.

        Args:
            region: The region, or None for all positions.
            trait: The trait, or None for all traits.

        Returns:
            The statistics of the matching rows.
        """
        region = None if region is None else Region.parse(region)
        if region in (None, self.region) and trait is None:
            return self
        if region:
            if not self.has_positions:
                raise InputError(
                    f"{self.path} has no positions, so a region cannot be taken from it. Give a `panel` that has "
                    "its ids, or pass `columns` chromosome=HEADER and `columns` position=HEADER."
                )
            region = self.normalise_region(region)
        rows = self._index.find_rows(region, trait)
        if trait is not None and not len(rows) and trait not in self.traits:
            raise make_missing_trait_error(self.path, trait, self.traits)
        dropped = {} if len(rows) < self.table.height else self.dropped  # the counts are of the whole table
        return replace(self, table=take_rows(self.table, rows), region=region or self.region, dropped=dropped)

    def fill_positions(self, panel: VariantLocator) -> Sumstats:
        """Look up chromosomes and positions by id, if the file has none.

        Args:
            panel: The source of positions.

        Returns:
            The statistics with positions. An id that `panel` lacks has the position that it encodes, or null.
        """
        if self.has_positions:
            return self
        if "id" not in self.table:
            raise InputError(
                f"{self.path} has neither positions nor ids to find its variants in the panel by. "
                "Name them with `columns` id=HEADER, or give `ld` a matrix in the order of its rows."
            )
        table = parse_id_positions(self.table).update(panel.locate_variants(self.table["id"]), on="id")
        if not table["position"].count():
            raise InputError(
                f"{self.path} has no positions, and none of its ids (such as {table['id'][0]}) is in the "
                "panel. Use a panel with the same ids, or add chromosome and position columns."
            )
        note = "Positions are the panel's"
        missing_count = table["position"].null_count()
        if missing_count:
            note += f"; it lacks {missing_count:,} of the file's ids, which fall in no region"
        return replace(self, table=table, notes=(*self.notes, f"{note}."))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_index"}


def make_missing_trait_error(path: Path, trait: str, traits: list[str]) -> InputError:
    """Build the error for a trait that a file does not have.

    Args:
        path: The file.
        trait: The requested trait.
        traits: The file's traits.

    Returns:
        The error, for the caller to raise.
    """
    if traits:
        remedy = f"Choose `trait` among {format_names(traits)}."
    else:
        remedy = "Pass `columns` trait=HEADER, or no `trait`."
    return InputError(f"{path} has no trait {trait!r}. {remedy}")
