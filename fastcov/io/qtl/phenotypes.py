"""Molecular phenotypes in the BED layouts of tensorQTL and QTLtools, as text or Parquet."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.errors import InputError, format_names
from fastcov.io.region import INTERVAL_HEADERS, MAX_POSITION, Region, normalise_chromosome
from fastcov.io.text.cells import is_number, map_categories, normalise_header, parse_numbers
from fastcov.io.text.files import FilePath
from fastcov.io.text.open_table import open_table
from fastcov.io.text.table import Table

DEFAULT_CIS_WINDOW = 1_000_000
_KNOWN_HEADERS = set().union(*INTERVAL_HEADERS)
_SITE_COLUMNS = ("chromosome", "start", "end", "trait")
_GROUP_INDEX = 4
_STRAND_INDEX = 5
_GROUP_HEADERS = {"phenotypeid", "groupid", "pid", "gid"}


@dataclass(frozen=True)
class TraitPosition:
    """The name of a `trait`, its `interval` counted from 1, and its `strand` if that is known."""

    trait: str
    interval: Region
    strand: str | None = None

    @property
    def start_site(self) -> tuple[int, int]:
        """The first and last position at which transcription may start."""
        start = self.interval.start
        end = self.interval.end
        return {"+": (start, start), "-": (end, end)}.get(self.strand or "", (start, end))

    def build_window(self, window: int) -> Region:
        """Extend the interval by `window` base pairs on each side, as tensorQTL and QTLtools do."""
        interval = self.interval
        return Region(
            interval.chromosome, max(interval.start - window, 1), min(interval.end + window, MAX_POSITION)
        )


@dataclass(frozen=True, eq=False)
class Phenotypes:
    """The `values` of a file, as `positions` × `sample_ids`, with NaN for a missing one."""

    positions: list[TraitPosition]
    sample_ids: list[str]
    values: np.ndarray


def validate_cis_window(window: float) -> int:
    """Validate a cis window. A fraction below 1 is most likely in megabases.

    Args:
        window: The base pairs on each side.

    Returns:
        `window` as an int.
    """
    if not (window == 0 or window >= 1):
        raise InputError(f"`window` is {window}. Give it in base pairs, such as {DEFAULT_CIS_WINDOW}.")
    return int(min(window, MAX_POSITION))


def read_phenotypes(path: FilePath) -> Phenotypes:
    """Read a phenotype BED.

    Args:
        path: Its columns are chromosome, start, end and id; then in QTLtools' layout a group and a strand; and then
            one for each sample, under its id.

    Returns:
        The phenotypes, in the file's order.
    """
    table = open_table(path, _KNOWN_HEADERS)
    site_columns = _find_site_columns(table)
    sample_indices = [
        index
        for index in range(max(site_columns.values()) + 1, len(table.header))
        if table.header[index].strip()
    ]
    if not sample_indices:
        raise InputError(
            f"{table.path} has no header of sample ids. Give `phenotypes` the columns #chr, start, end and "
            "phenotype_id, and then one for each sample."
        )
    sample_ids = [table.header[index].strip() for index in sample_indices]
    require_unique_ids(sample_ids, "sample", table.path)
    sites = []
    blocks = []
    columns = site_columns | {str(index): index for index in sample_indices}
    for batch in table.read_batches(columns, float_indices=sample_indices):
        sites.append(batch.select(*site_columns))
        numbers = [
            parse_numbers(batch[str(index)], f"Column {sample} of {table.path}")
            for index, sample in zip(sample_indices, sample_ids, strict=True)
        ]
        blocks.append(pl.DataFrame(numbers).to_numpy(order="c"))
    positions = _parse_positions(pl.concat(sites), table.path)
    values = np.concatenate(blocks)
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(
            f"{positions[row].trait} is infinite for sample {sample_ids[column]} in {table.path}. "
            "Write a finite number, or NA."
        )
    return Phenotypes(positions, sample_ids, values)


def read_trait_positions(path: FilePath) -> list[TraitPosition]:
    """Read where traits are.

    Args:
        path: A BED file whose fourth column names the trait, such as a phenotype BED. It needs no header.

    Returns:
        The positions, in the file's order.
    """
    table = open_table(path, _KNOWN_HEADERS)
    return _parse_positions(_read_all_rows(table, _find_site_columns(table)), table.path)


def read_groups(path: FilePath) -> dict[str, str]:
    """Read which phenotypes belong together.

    Args:
        path: tensorQTL's two columns, of phenotype and group, or a BED in QTLtools' layout, whose fifth column is
            the group.

    Returns:
        The group of each listed phenotype. A header is one more pair, which matches no phenotype.
    """
    table = open_table(path, _KNOWN_HEADERS | _GROUP_HEADERS)
    if _has_strand_column(table):
        columns = {"trait": _SITE_COLUMNS.index("trait"), "group": _GROUP_INDEX}
    elif len(table.header) >= 2 and not any(cell for row in table.head for cell in row[2:]):
        columns = {"trait": 0, "group": 1}
    else:
        raise InputError(
            f"{table.path} has {len(table.header)} columns. Give `groups` two, of phenotype and group, or a BED with "
            "the group in its fifth column and the strand in its sixth."
        )
    rows = table.read_columns(columns).select(pl.all().str.strip_chars()).rows()
    header = tuple(table.header[index].strip() for index in columns.values())
    pairs = {
        (trait, group) for trait, group in [header, *rows] if trait and group not in (None, "", ".", "NA")
    }
    require_unique_ids((trait for trait, _ in pairs), "phenotype", table.path)
    return dict(pairs)


def require_unique_ids(ids: Iterable[str], noun: str, path: Path | str) -> None:
    """Raise an `InputError` if any of the `ids`, each of a `noun` in the file `path`, is repeated."""
    repeated = sorted(name for name, count in Counter(ids).items() if count > 1)
    if repeated:
        raise InputError(
            f"{path} has the {noun} {format_names(repeated)} more than once. Keep one of each, or rename them."
        )


def _read_all_rows(table: Table, columns: dict[str, int]) -> pl.DataFrame:
    """Read `columns` of a BED `table`. A first row that ends in text passes for a header, so it is restored."""
    rows = table.read_columns(columns)
    if not is_number(table.header[1]):
        return rows
    return pl.concat([pl.DataFrame({name: [table.header[index]] for name, index in columns.items()}), rows])


def _has_strand_column(table: Table) -> bool:
    if len(table.header) <= _STRAND_INDEX:
        return False
    cells = {cell.strip().lstrip("'") for cell in table.get_head_cells(_STRAND_INDEX)}
    return normalise_header(table.header[_STRAND_INDEX]) == "strand" or cells <= {"+", "-", "."}


def _find_site_columns(table: Table) -> dict[str, int]:
    if not table.head and not is_number("".join(table.header[1:2])):
        raise InputError(f"{table.path} has no rows. Check that the program that wrote it finished.")
    cells = table.get_head_cells(1) + table.get_head_cells(2)
    if len(table.header) < len(_SITE_COLUMNS) or not all(is_number(cell) for cell in cells[:1] + cells[-1:]):
        raise InputError(
            f"{table.path} is not a BED file. Its first four columns must be chromosome, start, end and id."
        )
    columns = {name: index for index, name in enumerate(_SITE_COLUMNS)}
    return columns | {"strand": _STRAND_INDEX} if _has_strand_column(table) else columns


def _parse_positions(text: pl.DataFrame, path: Path) -> list[TraitPosition]:
    traits = text["trait"].str.strip_chars().fill_null("").to_list()
    starts, ends = (
        parse_numbers(text[name], f"The {name} column of {path}", counts=True) for name in ("start", "end")
    )
    chromosomes = map_categories(text["chromosome"], normalise_chromosome)
    strands = text["strand"].str.strip_chars(" '") if "strand" in text else [None] * text.height
    positions = []
    for trait, chromosome, start, end, strand in zip(traits, chromosomes, starts, ends, strands, strict=True):
        is_valid = None not in (chromosome, start, end) and 0 <= start <= end <= MAX_POSITION
        if not trait or not is_valid or start % 1 or end % 1:
            raise InputError(
                f"{path} has the id {trait!r} at chromosome {chromosome}, start {start} and end {end}. Each row needs "
                "an id, a chromosome, and whole positions with start at most end."
            )
        # BED counts starts from 0, but a start site is also written with start equal to end.
        positions.append(TraitPosition(trait, Region(chromosome, min(start + 1, end), end), strand))
    require_unique_ids(traits, "phenotype", path)
    return positions
