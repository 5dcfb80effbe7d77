"""Covariates, with samples in rows or in columns."""

import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.errors import InputError
from fastcov.io.qtl.phenotypes import require_unique_ids
from fastcov.io.text.cells import MISSING_VALUE_MARKERS, is_number, normalise_header, parse_numbers
from fastcov.io.text.files import FilePath
from fastcov.io.text.open_table import open_table

_ID_HEADERS = {"id", "fid", "iid", "sampleid"}
_NUMBER_AFFIXES = "()-%<> "  # a number with these is misspelled, and is not a category
_MISSING_CATEGORIES = MISSING_VALUE_MARKERS - {"none", "nr"}  # those two also name treatments and responses


@dataclass(frozen=True, eq=False)
class Covariates:
    """A file's covariates.

    Attributes:
        sample_ids: The id of each row of `values`.
        names: The name of each column.
        values: Objects: floats with NaN for a missing value, or for a categorical covariate text with None.
    """

    sample_ids: list[str]
    names: list[str]
    values: np.ndarray


def read_covariates(path: FilePath, known_samples: Collection[str]) -> Covariates:
    """Read a table of covariates.

    Args:
        path: Sample ids are in its header, as for tensorQTL and QTLtools; or in its first column; or in its second,
            after PLINK's family ids.
        known_samples: The ids of the phenotypes' samples, by which the layout is found.

    Returns:
        The covariates of all its samples.
    """
    table = open_table(path, _ID_HEADERS)
    rows = table.read_columns({str(index): index for index in range(len(table.header))})
    rows = rows.select(pl.all().str.strip_chars().fill_null(""))
    cells = np.array([list(map(str.strip, table.header)), *rows.rows()], dtype=object)
    is_filled = cells != ""
    cells = _orient_cells(
        cells[is_filled.any(axis=1)][:, is_filled.any(axis=0)], set(known_samples), table.path
    )
    names = [str(number) for number in range(1, cells.shape[1])]
    if cells[0, 0] not in known_samples:
        names = cells[0, 1:].tolist()
        cells = cells[1:]
    cells = cells[cells[:, 0] != ""]
    require_unique_ids(cells[:, 0], "sample", table.path)
    values = np.empty((len(cells), len(names)), dtype=object)
    for index, name in enumerate(names):
        values[:, index] = _parse_covariate(cells[:, index + 1].tolist(), f"Covariate {name} of {table.path}")
    return Covariates(cells[:, 0].tolist(), names, values)


def _orient_cells(cells: np.ndarray, known_samples: set[str], path: Path) -> np.ndarray:
    """Return `cells` with a row for each sample, and the sample ids in the first column."""
    # Of layouts that match as many ids, the first is taken: a family id is often a copy of the sample's.
    layouts = [cells[:, 1:], cells, cells.T] if cells.shape[1] > 1 else [cells]
    if cells.shape[1] > 1 and normalise_header(cells[0, 1]) == "iid":
        layouts = layouts[:1]
    oriented = max(layouts, key=lambda layout: len(known_samples.intersection(layout[:, 0])))
    if len(known_samples.intersection(oriented[:, 0])) < 2:
        raise InputError(
            f"Neither the header nor the first columns of {path} hold the phenotypes' sample ids, which are like "
            f"{min(known_samples)}. Its header ends in {cells[0, -1]!r}, and its first column in {cells[-1, 0]!r}. "
            "Give `covariates` the same ids."
        )
    return oriented


def _parse_covariate(cells: list[str], location: str) -> list[float] | list[str | None]:
    """A covariate is categorical unless most of its distinct values are numbers, so a typo is an error."""
    distinct = {cell for cell in cells if cell.lower() not in MISSING_VALUE_MARKERS}
    if not distinct:
        raise InputError(f"{location} has no values. Remove it.")
    numbers = pl.Series(list(distinct)).cast(pl.Float64, strict=False)
    number_count = sum(is_number(cell.strip(_NUMBER_AFFIXES)) for cell in distinct)
    if max(numbers.count(), number_count) <= len(distinct) / 2:
        _require_consistent_spelling(distinct, location)
        return [None if cell.lower() in _MISSING_CATEGORIES else cell for cell in cells]
    return parse_numbers(pl.Series(cells), location).fill_null(np.nan).to_list()


def _require_consistent_spelling(categories: set[str], location: str) -> None:
    spellings: dict[str, str] = {}
    for category in sorted(categories):
        other = spellings.setdefault(unicodedata.normalize("NFKC", category).casefold().rstrip("."), category)
        if other != category:
            raise InputError(
                f"{location} holds both {other!r} and {category!r}. Spell them alike if they are one category, and "
                "otherwise rename one."
            )
