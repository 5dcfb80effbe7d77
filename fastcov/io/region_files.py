"""Read user-defined regions from a list or a file."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from fastcov.errors import InputError
from fastcov.io.region import INTERVAL_HEADERS, REGION_PATTERN, Region, find_interval_columns, parse_position
from fastcov.io.text.cells import (
    MISSING_VALUE_MARKERS,
    WHITESPACE,
    find_separator,
    normalise_header,
    split_line,
)
from fastcov.io.text.files import FilePath, read_text_blocks
from fastcov.io.text.lines import LineFilter, SkipReason, is_comment, resembles_row

Regions = FilePath | Iterable[Region | str]
_CHROMOSOME_PATTERN = re.compile(r"(chr)?(0?[1-9]\d?(\.0)?|X|Y|XY|MT?)", re.IGNORECASE)
_UNIT_SUFFIX_PATTERN = re.compile(r"(?<=.{3})([km])bp?$")  # as in the header start_mb
_COORDINATE_PATTERN = re.compile(r"\d{5}|\d,\d{3}|\d ?[km]b|^\W*(chr)?(\d+|[XY])\W+\d", re.IGNORECASE)


class _IntervalColumns(NamedTuple):
    chromosome_index: int
    start_index: int
    end_index: int
    start_unit: str = ""
    end_unit: str = ""


def read_regions(regions: Regions) -> list[Region]:
    """Read a list of regions.

    Args:
        regions: One region as text, an iterable of regions, or a file with CHR:FROM-TO or three columns on each
            line. In a file whose name ends in .bed or .bed.gz, starts are 0-based.

    Returns:
        The regions, in their original order.
    """
    if not isinstance(regions, str | os.PathLike):
        return [Region.parse(region) for region in regions]
    if REGION_PATTERN.fullmatch(str(regions)):
        return [Region.parse(str(regions))]
    return _read_region_file(Path(regions))


def _read_region_file(path: Path) -> list[Region]:
    start_offset = 1 if path.name.lower().endswith((".bed", ".bed.gz")) else 0
    columns = None
    separator = WHITESPACE
    regions: list[Region] = []
    titles: list[tuple[int, str]] = []
    row = ""
    line_filter = LineFilter(path)

    for number, line in enumerate("".join(read_text_blocks(path)).removesuffix("\n").split("\n"), 1):
        text = line.lstrip("# ")
        line_separator = find_separator(text, set().union(*INTERVAL_HEADERS))
        header_columns = _parse_header(_split_cells(text, line_separator))
        if header_columns and not (regions and is_comment(line)):
            columns = header_columns
            separator = line_separator
            line_filter.skip_line(SkipReason.HEADER, number, line)
            continue
        if not line_filter.accept_line(number, line):
            continue
        if columns is None:
            separator = line_separator
        cells = _split_cells(line, separator)
        region = (
            _parse_row(cells, columns, start_offset)
            if columns
            else _parse_headerless_row(cells, start_offset)
        )
        if normalise_header("".join(cells[:1])) == "total":
            line_filter.skip_line(SkipReason.TOTAL, number, line)
        elif region := region or _find_inline_region(line):
            regions.append(region)
            row = line
        elif regions or columns or _COORDINATE_PATTERN.search(line):
            raise InputError(
                f"{path} has the line {line[:60]!r}, which is not clearly one region. Write CHR:FROM-TO, or "
                "columns headed chromosome, start and end."
            )
        else:
            titles.append((number, line))
    if not regions:
        raise InputError(f"{path} holds no region. Write one on each line, as in 7:20000000-21000000.")
    for number, title in titles:
        line_filter.skip_title(number, title, row, separator)
    line_filter.log_counts(lambda line: REGION_PATTERN.search(line) or resembles_row(line, row, separator))
    return regions


def _split_cells(line: str, separator: str) -> list[str]:
    return split_line(line, WHITESPACE if separator == " " or separator not in line else separator)


def _parse_header(cells: list[str]) -> _IntervalColumns | None:
    names = []
    units = []
    for cell in cells:
        name, *suffix = _UNIT_SUFFIX_PATTERN.split(normalise_header(cell))
        names.append(name)
        units.append(suffix[0] if suffix else "")
    indices = find_interval_columns(names)
    if indices is None:
        return None
    chromosome_index, start_index, end_index = indices
    return _IntervalColumns(chromosome_index, start_index, end_index, units[start_index], units[end_index])


def _parse_row(cells: list[str], columns: _IntervalColumns, start_offset: int) -> Region | None:
    if max(columns.chromosome_index, columns.start_index, columns.end_index) >= len(cells):
        return None
    start = parse_position(cells[columns.start_index], columns.start_unit)
    end = parse_position(cells[columns.end_index], columns.end_unit)
    if start is None or end is None or end < start + start_offset:
        return None
    chromosome = cells[columns.chromosome_index]
    return (
        None if chromosome.lower() in MISSING_VALUE_MARKERS else Region(chromosome, start + start_offset, end)
    )


def _parse_headerless_row(cells: list[str], start_offset: int) -> Region | None:
    """The three columns may follow a name or a row number."""
    candidates = {}
    for index in range(len(cells)):
        region = _parse_row(cells, _IntervalColumns(index, index + 1, index + 2), start_offset)
        if region:
            candidates[index] = region
    indices = [index for index in candidates if _CHROMOSOME_PATTERN.fullmatch(cells[index])]
    if not indices:
        return candidates.get(0)
    if len(indices) > 1:  # as in 1,7,20000000,21000000, where the first candidate would start at base pair 7
        indices = [
            index for index in indices if index + 1 not in indices or candidates[index].end < 10_000_000
        ]
    return candidates[indices[0]] if len(indices) == 1 else None


def _find_inline_region(line: str) -> Region | None:
    """Return the line's CHR:FROM-TO, if it has exactly one."""
    matches = [match[0] for match in REGION_PATTERN.finditer(line)]
    return Region.parse(matches[0]) if len(matches) == 1 else None
