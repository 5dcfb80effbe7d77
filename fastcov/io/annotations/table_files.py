"""Parse tables that have a row for each variant and a column for each annotation."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fastcov.errors import InputError, format_names
from fastcov.io.annotations.intervals import as_point_intervals, compute_overlap_mask
from fastcov.io.annotations.variant_table import (
    VariantTable,
    compute_identified_mask,
    extract_variant_keys,
    find_key_columns,
)
from fastcov.io.ld.panel import Panel
from fastcov.io.ld.variants import VARIANT_COLUMNS
from fastcov.io.region import Region
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.sumstats.formats import KNOWN_HEADERS
from fastcov.io.text.cells import normalise_header, normalise_number_text, parse_numbers
from fastcov.io.text.lines import SkipReason, log_skipped_lines
from fastcov.io.text.open_table import open_table
from fastcov.io.text.table import Table

_logger = logging.getLogger(__name__)
_IGNORED_HEADERS = {"", "id", "cm", "base"}  # LDSC has a genetic position, and a column of ones
_STATISTIC_HEADERS = {"z", "p", "pval", "pvalue", "beta", "pip"}
_BOOLEAN_VALUES = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_LDSC_HEADER = "ANNOT"  # make_annot.py gives it to every annotation
_LDSC_FILE_NAME = re.compile(r"(?P<prefix>.*?)(?:(?:^|[._]|[._]?chr)(?P<chromosome>\d+|X))?\.annot\b", re.I)
_KEY_REMEDY = (
    "It needs either id, or chromosome and position, and a header of its own for each annotation. The name of a "
    "file of intervals must end in .bed."
)


@dataclass(frozen=True)
class _FileRows:
    """The rows of one file that are in the loci. The columns of `text_names` are null."""

    path: Path
    table: pl.DataFrame
    text_names: set[str]


def read_annotation_tables(
    paths: Sequence[Path], regions: pl.DataFrame, tested: pl.DataFrame, panels: Sequence[Panel]
) -> list[VariantTable]:
    """Read tables of annotations, and concatenate those with the same columns.

    Args:
        paths: The tables.
        regions: The intervals of the loci. Rows outside them are discarded.
        tested: The tested variants, which select the rows of a table without positions.
        panels: Panels whose variants, in order, may be the rows of a table that names none.

    Returns:
        The numeric columns of each group of tables.
    """
    files = [_read_file(path, regions, tested, panels) for path in paths]
    prefixes = {file.path: _parse_file_name(file.path)[0] for file in files if _LDSC_HEADER in file.table}
    groups: dict[tuple[str, ...], list[_FileRows]] = {}
    for file in files:
        table = file.table
        if file.path in prefixes and len(set(prefixes.values())) > 1:
            table = table.rename({_LDSC_HEADER: f"{prefixes[file.path]}.{_LDSC_HEADER}"})
        groups.setdefault(tuple(sorted(table.columns)), []).append(
            _FileRows(file.path, table, file.text_names)
        )
    return list(map(_concatenate_files, groups.values()))


def _concatenate_files(files: list[_FileRows]) -> VariantTable:
    path = files[0].path
    text_names = sorted(set().union(*(file.text_names for file in files)))
    rows = pl.concat((file.table for file in files), how="diagonal").drop(text_names, strict=False)
    table = VariantTable(rows, Path(path.name))
    if not table.value_names:
        raise InputError(
            f"{path} has no column of numbers. Write each annotation as numbers, such as 1 and 0."
        )
    if text_names:
        _logger.warning(
            "Columns of %s that are ignored, as they hold text: %s.", path, format_names(text_names)
        )
    return table


def _read_file(path: Path, regions: pl.DataFrame, tested: pl.DataFrame, panels: Sequence[Panel]) -> _FileRows:
    """Discard the rows outside `regions` batch by batch, since such a table can have 19 million."""
    source = open_table(path, KNOWN_HEADERS)
    key_columns = find_key_columns(source)
    value_indices = _find_value_indices(source, key_columns)
    key_headers = {name: source.header[index] for name, index in key_columns.items()}
    value_names = {str(index): source.header[index].strip() for index in value_indices}
    columns = key_columns | {str(index): index for index in value_indices}
    panel_variants = None if key_columns else _find_panel_variants(path, panels)
    is_text: dict[str, bool | None] = {}
    tables = []
    row_count = 0
    identified_count = 0
    for batch in source.read_batches(columns, float_indices=value_indices):
        if panel_variants is None:
            variants = extract_variant_keys(parse_fields(batch.select(*key_columns), path, key_headers))
        else:
            variants = panel_variants.slice(row_count, batch.height)
        if "position" in variants:
            is_in_loci = pl.Series(compute_overlap_mask(as_point_intervals(variants), regions))
        else:
            is_in_loci = variants["id"].is_in(tested["id"].implode() if "id" in tested else [])
        row_count += batch.height
        identified_count += int(compute_identified_mask(variants).sum())
        rows = batch.filter(is_in_loci)
        values = []
        for column, name in value_names.items():
            if is_text.get(name) is None:
                is_text[name] = _detect_text(batch[column])
            cells = rows[column].clear(rows.height) if is_text[name] else rows[column]
            values.append(_parse_values(cells, name, path))
        tables.append(variants.filter(is_in_loci).hstack(values))
    if not tables:
        raise InputError(f"{path} has no rows. Check the path of `annotations`.")
    text_names = {name for name in is_text if is_text[name]}
    if text_names and not key_columns:  # the text may identify variants that are not in the panel's order
        raise InputError(f"{path} has no known header for its variants. {_KEY_REMEDY}")
    table = pl.concat(tables, how="diagonal")
    log_skipped_lines(path, SkipReason.NO_VARIANT, row_count - identified_count)
    log_skipped_lines(path, SkipReason.OUTSIDE_LOCI, identified_count - table.height)
    return _FileRows(path, table, text_names)


def _find_value_indices(source: Table, key_columns: dict[str, int]) -> list[int]:
    headers = list(map(normalise_header, source.header))
    value_indices = [
        index
        for index, header in enumerate(headers)
        if index not in key_columns.values() and header not in _IGNORED_HEADERS
    ]
    names = [*VARIANT_COLUMNS, *(source.header[index].strip() for index in value_indices)]
    if not value_indices or len(set(names)) < len(names):
        raise InputError(f"{source.path} is not a table of annotations. {_KEY_REMEDY}")
    for index in value_indices:
        if headers[index] in _STATISTIC_HEADERS:
            raise InputError(
                f"{source.path} has the column {source.header[index]}, which looks like a result of the study. "
                "As an annotation it would count the data twice. Remove it, or rename it if it is from elsewhere."
            )
    return value_indices


def _parse_file_name(path: Path) -> tuple[str, str | None]:
    """Return the prefix and any chromosome of LDSC's PREFIX.CHROMOSOME.annot.gz."""
    match = _LDSC_FILE_NAME.match(path.name)
    return (match["prefix"], match["chromosome"]) if match else (path.stem, None)


def _find_panel_variants(path: Path, panels: Sequence[Panel]) -> pl.DataFrame:
    """Return the variant of each row of a thin table, which follows a whole panel or the chromosome in its name."""
    source = open_table(path, KNOWN_HEADERS)
    row_count = source.read_columns({"first": 0}).height
    chromosome = _parse_file_name(path)[1]
    candidates = []
    for panel in panels:
        variants = panel.read_variants()
        if chromosome:
            names = set(variants["chromosome"].drop_nulls().unique())
            name = Region(chromosome, 1, 1).resolve_chromosome(names).chromosome
            variants = variants.filter(pl.col("chromosome") == name)
        candidates.append(variants)
    matches = [variants for variants in candidates if variants.height == row_count]
    if matches and all(variants.equals(matches[0]) for variants in matches):
        return matches[0]
    sizes = " and ".join(f"{variants.height:,}" for variants in candidates)
    scope = f" on chromosome {chromosome}" if chromosome else ""
    evidence = f"`panel` has {sizes} variants{scope}" if panels else "there is no `panel`"
    raise InputError(
        f"{path} names no variants, so its {row_count:,} rows must be those of one panel, in order, but "
        f"{evidence}. Give the `panel` that it was made from. Otherwise: {_KEY_REMEDY}"
    )


def _normalise_booleans(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.to_lowercase().replace(_BOOLEAN_VALUES)


def _detect_text(cells: pl.Series) -> bool | None:
    """Whether most values are not numbers, or None if all are missing. A few words among numbers are an error."""
    if cells.dtype != pl.String:
        return False if cells.count() else None
    values = normalise_number_text(_normalise_booleans(cells)).drop_nulls()
    return values.cast(pl.Float64, strict=False).null_count() > len(values) / 2 if len(values) else None


def _parse_values(cells: pl.Series, name: str, path: Path) -> pl.Series:
    if cells.dtype == pl.String:
        cells = _normalise_booleans(cells)
    values = parse_numbers(cells, f"Column {name} of {path}").cast(pl.Float32).fill_nan(None)
    if values.is_infinite().any():
        raise InputError(f"Column {name} of {path} holds an infinite value. Write NA, or a finite number.")
    return values.alias(name)
