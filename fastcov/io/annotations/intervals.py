"""Tables of genomic intervals, as BED files hold them. They may have millions of rows."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.errors import InputError
from fastcov.io.region import (
    INTERVAL_HEADERS,
    PLINK_CODES,
    Region,
    find_interval_columns,
    normalise_chromosome,
)
from fastcov.io.text.cells import map_categories, normalise_header, parse_numbers
from fastcov.io.text.delimited import TextTable
from fastcov.io.text.files import read_text_blocks
from fastcov.io.text.lines import SkipReason, log_skipped_lines

_SCHEMA = {"chromosome": pl.String, "start": pl.Int64, "end": pl.Int64}


def as_intervals(regions: Iterable[Region]) -> pl.DataFrame:
    """Tabulate regions.

    Args:
        regions: The regions.

    Returns:
        The chromosome, start and end of each. Both ends are included.
    """
    return pl.DataFrame(list(map(vars, regions)), _SCHEMA)


def as_point_intervals(variants: pl.DataFrame) -> pl.DataFrame:
    """Convert variants to intervals.

    Args:
        variants: A table with a chromosome and a position.

    Returns:
        An interval of one base pair for each.
    """
    return variants.select("chromosome", start="position", end="position")


def compute_overlap_mask(queries: pl.DataFrame, targets: pl.DataFrame) -> np.ndarray:
    """Find overlapping intervals.

    Args:
        queries: The intervals to test.
        targets: The intervals to test them against.

    Returns:
        For each query, whether it overlaps any target.
    """
    mask = np.zeros(queries.height, bool)
    query_chromosomes = queries["chromosome"].replace(PLINK_CODES)
    target_chromosomes = targets["chromosome"].replace(PLINK_CODES)
    for chromosome in target_chromosomes.unique():
        rows = (query_chromosomes == chromosome).arg_true()
        starts = queries["start"].gather(rows).fill_null(-1).to_numpy()
        ends = queries["end"].gather(rows).fill_null(-1).to_numpy()
        sorted_targets = targets.filter(target_chromosomes == chromosome).sort("start")
        max_ends = np.append(-np.inf, sorted_targets["end"].cum_max())  # among the first 0, 1, ... targets
        mask[rows] = max_ends[sorted_targets["start"].to_numpy().searchsorted(ends, "right")] >= starts
    return mask


def read_bed(path: Path, regions: pl.DataFrame) -> pl.DataFrame:
    """Read the intervals of a BED file that overlap `regions`, and convert their starts to 1-based."""
    source = TextTable.from_blocks(path, read_text_blocks(path), set().union(*INTERVAL_HEADERS))
    if len(source.header) < 3:
        raise InputError(f"{path} is not a BED file of intervals. Give it a chromosome, a start and an end.")
    indices = find_interval_columns(list(map(normalise_header, source.header))) or [0, 1, 2]
    batches = source.read_batches(dict(zip(_SCHEMA, indices, strict=True)))
    tables = [_parse_intervals(batch, path) for batch in batches]
    if not tables:
        raise InputError(f"{path} holds no interval. Check the path of `annotations`.")
    intervals = pl.concat(table.filter(compute_overlap_mask(table, regions)) for table in tables)
    log_skipped_lines(path, SkipReason.OUTSIDE_LOCI, sum(map(len, tables)) - intervals.height)
    return intervals


def _parse_intervals(batch: pl.DataFrame, path: Path) -> pl.DataFrame:
    starts = parse_numbers(batch["start"], f"The starts of {path}", counts=True)
    ends = parse_numbers(batch["end"], f"The ends of {path}", counts=True)
    chromosomes = map_categories(batch["chromosome"], normalise_chromosome)
    is_invalid = (chromosomes.is_null() | (starts < 0) | (ends < starts) | (ends > 2**62)).fill_null(True)
    if is_invalid.any():
        row = " ".join(cell or "" for cell in batch.filter(is_invalid).row(0))
        raise InputError(
            f"{path} has the row {row!r}. Give a chromosome, a start, and an end that is no less."
        )
    return pl.DataFrame({"chromosome": chromosomes, "start": starts + 1, "end": ends}).cast(
        pl.Schema(_SCHEMA)
    )
