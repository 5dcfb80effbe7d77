"""Split lines into cells, and normalise the headers, categories and numbers in them."""

import csv
import re
from collections.abc import Callable, Collection, Set

import polars as pl

from fastcov.errors import InputError

MISSING_VALUE_MARKERS = {"", ".", "-", "--", "?", "na", "n/a", "<na>", "nan", "-nan", "null", "none", "nr"}
MISSING_VALUE_MARKERS |= {"#na", "#n/a", "#num!", "#div/0!", "#value!", "#name?", "#ref!", "#null!"}
_MISSING_CATEGORY_MARKERS = frozenset(MISSING_VALUE_MARKERS - {"-"})  # "-" is a valid allele
WHITESPACE = ""  # as a separator: any run of spaces and tabs
_SEPARATORS = ("\t", ";", ",", "|", " ", WHITESPACE)
_NUMBER_PATTERN = re.compile(r"[-+−]?[.,]*\d[\d.,]*([\s'’]\d{3}[\d.,]*)*(e[-+]?\d+)?", re.IGNORECASE)


def find_separator(line: str, known_headers: Collection[str] = (), next_line: str | None = None) -> str:
    """Detect the separator of a line.

    Args:
        line: A header or a data row.
        known_headers: Normalised headers that the line may contain.
        next_line: The line that follows, if it is available.

    Returns:
        The separator that gives the most `known_headers`; then as many cells as `next_line`; then the most numbers.

    >>> find_separator("1;-0,5;0,25"), find_separator("beta,se,my note", {"beta", "se"})
    (';', ',')
    """

    def score_separator(separator: str) -> tuple[int, bool, bool, bool, int]:
        cells = split_line(line, separator)
        # R writes no header for its column of row names, so a row may have one more cell.
        widths_match = next_line is None or 0 <= len(split_line(next_line, separator)) - len(cells) <= 1
        numeric_score = sum(1 if is_number(cell) else -1 for cell in cells if cell)
        is_explicit = separator in ("\t", ";") and len(cells) > 2  # then spaces are within cells, as in 1 000
        return (
            count_known_headers(cells, known_headers),
            widths_match,
            len(cells) > 1,
            is_explicit,
            numeric_score,
        )

    return max(_SEPARATORS, key=score_separator)


def count_known_headers(cells: list[str], known_headers: Collection[str]) -> int:
    """Count the known headers in a row.

    Args:
        cells: The row's cells.
        known_headers: Normalised headers.

    Returns:
        The number of distinct `known_headers` among the `cells`.
    """
    if not known_headers:
        return 0
    return len({normalise_header(cell) for cell in cells if not is_number(cell)}.intersection(known_headers))


def split_line(line: str, separator: str) -> list[str]:
    """Split a line into cells. An unclosed quote is part of the text.

    Args:
        line: A line without its newline.
        separator: One character, or `WHITESPACE`.

    Returns:
        The cells, without quotes or padding.
    """
    if separator == WHITESPACE:
        return line.replace('"', "").split()
    cells = line.split(separator)
    if '"' in line and len(line) < csv.field_size_limit():
        try:
            cells = next(csv.reader([line], delimiter=separator, strict=True, skipinitialspace=True))
        except csv.Error:
            cells = [cell.strip().removeprefix('"').removesuffix('"') for cell in cells]
    elif '"' in line:
        cells = [cell.strip('"') for cell in cells]
    return [cell.strip() for cell in cells] if " " in line else cells


def normalise_header(header: str) -> str:
    """Remove case and punctuation, so that P-value, p_value and p.value compare equal.

    Args:
        header: A column's header.

    Returns:
        Its letters and digits, in lower case.
    """
    return re.sub(r"[\W_]", "", header.casefold())


def is_number(cell: str) -> bool:
    """Test whether a cell is numeric.

    Args:
        cell: The cell's text.

    Returns:
        True for a number, or for a non-empty marker of a missing value.
    """
    if not cell:
        return False
    return _NUMBER_PATTERN.fullmatch(cell) is not None or cell.lower() in MISSING_VALUE_MARKERS


def get_unique_values(column: pl.Series) -> pl.Series:
    """Deduplicate a column, with a fast path for long runs of one value, such as chromosomes.

    Args:
        column: Any column.

    Returns:
        Its distinct non-null values, in no defined order.
    """
    if column.head(20).n_unique() == 1:
        column = column.rle().struct.field("value")
    return column.unique().drop_nulls()


def map_categories(
    column: pl.Series, transform: Callable[[str], str], missing_markers: Set[str] = _MISSING_CATEGORY_MARKERS
) -> pl.Series:
    """Apply a function once to each distinct value of a column.

    Args:
        column: Text with few distinct values.
        transform: Maps a stripped value to its replacement.
        missing_markers: The values, in lower case, that become null.

    Returns:
        The mapped column.
    """
    replacements = {}
    for value in get_unique_values(column):
        replacement = None if value.strip().lower() in missing_markers else transform(value.strip())
        if replacement != value:
            replacements[value] = replacement
    return column.replace(replacements) if replacements else column


def normalise_number_text(text: pl.Series, *, counts: bool = False) -> pl.Series:
    """Rewrite locale-specific numbers in the notation that polars parses.

    Args:
        text: Numbers as text.
        counts: Whether they are counts. A comma separates thousands in counts, and decimals elsewhere.

    Returns:
        The rewritten text, with null for missing values and 0 for a bound such as <1e-300.
    """
    text = text.str.strip_chars().str.replace_all("−", "-").str.replace(r"^<.*", "0")
    if counts:
        has_thousands_dots = text.str.contains(r"^\d{1,3}(\.\d{3}){2,}$")  # two dots cannot be decimal points
        text = text.zip_with(~has_thousands_dots, text.str.replace_all(".", "", literal=True))
        grouped_pattern = r"^\d{1,3}([,\s'’_]\d{3})+(\.\d+)?$"
    else:
        grouped_pattern = r"^[-+]?\d{1,3}(,\d{3})+\.\d+$"
    cell = pl.col("text")
    normalised = (
        pl.when(cell.str.to_lowercase().is_in(list(MISSING_VALUE_MARKERS)))
        .then(None)
        .when(cell.str.contains(grouped_pattern))
        .then(cell.str.replace_all(r"[,\s'’_]", ""))
        .otherwise(cell.str.replace(",", "."))
    )
    return text.to_frame("text").select(normalised).to_series()


def parse_numbers(text: pl.Series, location: str, *, counts: bool = False) -> pl.Series:
    """Parse a column of numbers.

    Args:
        text: Numbers, as text or already parsed.
        location: The subject of an error message, such as "Column BETA of stats.tsv".
        counts: Whether they are counts; see `normalise_number_text`.

    Returns:
        Floats, with null for missing values and NaN.

    Raises:
        InputError: If a cell is neither a number nor a missing value.
    """
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        unparsed_rows = (numbers.is_null() & text.is_not_null()).arg_true()
        normalised = normalise_number_text(text.gather(unparsed_rows), counts=counts)
        reparsed = normalised.cast(pl.Float64, strict=False)
        invalid_rows = unparsed_rows.filter(reparsed.is_null() & normalised.is_not_null())
        if len(invalid_rows):
            raise InputError(
                f"{location} holds {text[invalid_rows[0]][:40]!r}, which is not a number. Correct it, or write NA."
            )
        numbers = numbers.scatter(unparsed_rows, reparsed)
    return numbers.fill_nan(None) if numbers.is_nan().any() else numbers
