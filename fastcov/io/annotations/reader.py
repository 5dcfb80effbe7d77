"""Annotations of variants, from BED files and from tables such as PolyFun's."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.errors import InputError, format_names
from fastcov.io.annotations.intervals import as_intervals, as_point_intervals, compute_overlap_mask, read_bed
from fastcov.io.annotations.table_files import read_annotation_tables
from fastcov.io.annotations.variant_table import VariantTable, has_positions
from fastcov.io.ld.panel import Panel
from fastcov.io.region import Region
from fastcov.io.text.files import FilePath

_BED_NAME = re.compile(r"(.+)\.(bed|narrowpeak|broadpeak)(\.\w+)?", re.IGNORECASE)
_MIN_COVERED_FRACTION = 0.5  # of the loci's variants, which a table must list


@dataclass(frozen=True, eq=False)
class Annotations:
    """Annotations of variants; see `read_annotations`.

    Attributes:
        intervals: The intervals of each BED file, by its name.
        tables: Tables of variants, with a column for each annotation.
    """

    intervals: dict[str, pl.DataFrame]
    tables: list[VariantTable]

    @property
    def names(self) -> list[str]:
        """The annotations, in the order of the columns of `lookup_values`."""
        return [*self.intervals, *(name for table in self.tables for name in table.value_names)]

    def select_locus(self, region: Region, tested: pl.DataFrame) -> Annotations:
        """Select the rows that one locus needs.

        Args:
            region: The locus.
            tested: Its tested variants, which select the rows of a table without positions.

        Returns:
            The same annotations, with only those rows.
        """
        overlaps_region = (pl.col("start") <= region.end) & (pl.col("end") >= region.start)
        intervals = {name: rows.filter(overlaps_region) for name, rows in self.intervals.items()}
        tables = [
            table.select_region(region) if "position" in table.table else table.select_locus_rows(tested)
            for table in self.tables
        ]
        return Annotations(intervals, tables)

    def lookup_values(self, variants: pl.DataFrame) -> np.ndarray:
        """Look up the annotations of variants.

        Args:
            variants: The variants of one locus.

        Returns:
            A matrix of variants × `names`. A variant that a table lacks gets the mean of the others.
        """
        columns = [
            compute_overlap_mask(as_point_intervals(variants), rows) for rows in self.intervals.values()
        ]
        columns += [table.lookup_values(variants) for table in self.tables]
        values = np.column_stack(columns).astype(np.float32)
        is_missing = np.isnan(values)
        means = np.nansum(values, axis=0, dtype=float) / np.maximum((~is_missing).sum(axis=0), 1)
        return np.where(is_missing, means.astype(np.float32), values)


def read_annotations(
    paths: Sequence[FilePath], regions: Sequence[Region], tested: pl.DataFrame, panels: Sequence[Panel] = ()
) -> Annotations:
    """Read the annotations of some loci.

    Args:
        paths: BED files, and tables of variants. Tables with the same columns are concatenated.
        regions: The loci. Rows outside them are discarded.
        tested: The tested variants in `regions`.
        panels: The studies' panels, whose variant order identifies the rows of LDSC's thin annotations.

    Returns:
        An annotation for each BED file, and for each numeric column of the tables.
    """
    region_intervals = as_intervals(regions)
    named_intervals = []
    table_paths = []
    for path in map(Path, paths):
        bed_match = _BED_NAME.fullmatch(path.name)
        if bed_match:
            named_intervals.append((bed_match[1], read_bed(path, region_intervals)))
        else:
            table_paths.append(path)
    tables = read_annotation_tables(table_paths, region_intervals, tested, panels)
    names = [name for name, _ in named_intervals] + [name for table in tables for name in table.value_names]
    duplicate_names = [name for name, count in Counter(names).items() if count > 1]
    if duplicate_names:
        raise InputError(
            f"Several annotations are named {format_names(duplicate_names)}. Rename a file or a column."
        )
    for table in tables:
        _check_coverage(table, tested)
    return Annotations(dict(named_intervals), tables)


def _check_coverage(annotations: VariantTable, tested: pl.DataFrame) -> None:
    table = annotations.table
    key = "position" if has_positions(table) else "id"
    covered_count = tested[key].is_in(table[key].implode()).sum() if key in table and key in tested else 0
    if covered_count < _MIN_COVERED_FRACTION * tested.height:
        raise InputError(
            f"{annotations.path} lists only {covered_count:,} of the {tested.height:,} variants in the loci. Give "
            "every chromosome's annotations, under the same genome build or the same ids as the statistics."
        )
