"""LD as text: square or triangular matrices, with or without labels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.data.ld_backends import MAX_MATRIX_VARIANTS
from fastcov.errors import InputError
from fastcov.io.ld.stored_matrix import StoredMatrix, build_inverse_index
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.text.cells import WHITESPACE, find_separator, is_number, parse_numbers, split_line
from fastcov.io.text.files import has_content, make_truncation_error, read_text_blocks

_MAX_NON_DATA_LINES = 100


def open_vcor1(path: Path, size: int) -> StoredMatrix:
    """Open PLINK 2's square or lower triangle of `size` rows. It has only numbers, so rows can be skipped."""

    def read_submatrix(rows: np.ndarray) -> np.ndarray:
        indices = build_inverse_index(rows, size)
        submatrix = np.zeros((len(rows), len(rows)), np.float32)
        lines = (line for block in read_text_blocks(path) for line in block.split("\n") if has_content(line))
        row_number = 0
        for row_number, line in enumerate(lines, 1):
            if row_number > size or indices[row_number - 1] < 0:
                continue
            index = indices[row_number - 1]
            cells = pl.Series(line.split())
            if len(cells) not in (row_number, size):
                raise make_truncation_error(path, f"row {row_number:,} of {size:,} has {len(cells):,} values")
            r = parse_numbers(cells.gather(rows[: index + 1]), f"Row {row_number} of {path}").to_numpy()
            submatrix[index, : index + 1] = r
            submatrix[: index + 1, index] = r
        if row_number != size:
            raise make_truncation_error(path, f"it has {row_number:,} rows for {size:,} variants")
        return submatrix

    return StoredMatrix(size, read_submatrix)


def read_text_matrix(path: Path, blocks: Iterator[str]) -> tuple[np.ndarray, pl.DataFrame | None]:
    """Read a whole matrix.

    Args:
        path: The file.
        blocks: Its text.

    Returns:
        The matrix, of which one triangle may be NaN, and its variants if it has labels.
    """
    lines = _read_lines(path, blocks)
    separator = _detect_separator(lines)
    headers, lines = _split_headers_and_rows(lines, separator)
    if not lines:
        raise InputError(f"{path} holds no matrix of numbers and no table of pairs. Check the path of `ld`.")
    size = len(lines)
    _check_size_limit(size, path)
    matrix, row_labels, has_trailing_text = _parse_rows(path, lines, separator)
    label_set = set(row_labels)
    if headers and has_trailing_text:
        column_labels = [label for label in headers[0] if label in label_set]
    else:
        column_labels = next(
            (header[-size:] for header in headers if size <= len(set(header)) <= size + 1), []
        )
    if column_labels != row_labels and len(label_set) == size and set(column_labels) == label_set:
        column_by_label = {label: index for index, label in enumerate(column_labels)}
        matrix = matrix[:, [column_by_label[label] for label in row_labels]]
    for labels in (row_labels, column_labels):
        if labels and not _is_row_numbering(labels):
            return matrix, parse_fields(pl.DataFrame({"id": labels}), path)
    return matrix, None


def _read_lines(path: Path, blocks: Iterator[str]) -> list[str]:
    """Read the lines that are not blank or comments, and stop as soon as the matrix is known to be too large."""
    lines: list[str] = []
    for block in blocks:
        new_lines = [
            line for line in block.split("\n") if has_content(line) and not line.startswith(("# ", "##"))
        ]
        if not lines and new_lines:
            _check_size_limit(len(split_line(new_lines[-1], _detect_separator(new_lines))) - 1, path)
        lines += new_lines
        _check_size_limit(len(lines) - _MAX_NON_DATA_LINES, path)
    return lines


def _parse_rows(path: Path, lines: list[str], separator: str) -> tuple[np.ndarray, list[str], bool]:
    """Return the matrix, its row labels, and whether the rows end in text: a label or a remark."""
    size = len(lines)
    first_row = _strip_trailing_blanks(split_line(lines[0], separator))
    last_row = _strip_trailing_blanks(split_line(lines[-1], separator))
    is_triangle = len(first_row) != len(last_row)
    has_leading_label = bool(last_row[0]) and (not is_number(last_row[0]) or _is_integer_label(last_row[0]))
    has_trailing_text = (
        not is_number(first_row[-1])
        and not is_number(last_row[-1])
        and len(first_row) == len(last_row) > size
    )
    matrix = np.empty((size, size))
    labels = []
    for index, line in enumerate(lines):
        fields = split_line(line, separator)
        trailing_text = fields.pop() if has_trailing_text and len(fields) >= len(first_row) else ""
        if has_leading_label or has_trailing_text:
            labels.append(fields.pop(0) if has_leading_label and fields else trailing_text)
        cells = pl.Series(_strip_trailing_blanks(fields), dtype=pl.String)
        values = parse_numbers(cells, f"Row {index + 1} of {path}")
        is_upper = len(last_row) < len(first_row) and len(fields) < size
        fits_square = len(values) <= size <= len(fields)
        fits_triangle = is_triangle and len(values) == (size - index if is_upper else index + 1)
        if not fits_square and not fits_triangle:
            raise InputError(
                f"{path} is not a square or triangular matrix: it has {size:,} rows, and row {index + 1} has "
                f"{len(values):,} values. If it is truncated, copy it again."
            )
        start = index if is_upper else 0
        matrix[index] = np.nan
        matrix[index, start : start + len(values)] = values.to_numpy()
    return matrix, labels, has_trailing_text


def _check_size_limit(size: int, path: Path) -> None:
    """Reject a large matrix in a format from which a region cannot be read alone."""
    if size > MAX_MATRIX_VARIANTS:
        raise InputError(
            f"{path} has over {MAX_MATRIX_VARIANTS:,} variants, the limit for a file that must be read whole. "
            "Compute it for a smaller region, or save it as a square .npy or .bin, of which a part can be read."
        )


def _detect_separator(lines: list[str]) -> str:
    """Use the sampled line with the most digits, which is a full row and not a title."""
    sampled_lines = lines[:_MAX_NON_DATA_LINES:4] + lines[:3] + lines[-3:]
    full_row = max(sampled_lines, key=lambda line: sum(map(line.count, "0123456789")), default="")
    separator = find_separator(full_row)
    return WHITESPACE if separator == " " else separator


def _split_headers_and_rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[str]]:
    """Return the fields of the lines above the matrix, nearest first, and its own lines without any footer."""

    def get_last_values(line: str) -> list[str]:
        fields = split_line(line, separator)
        return [field for field in fields[1:] if field][-3:] or list(filter(is_number, fields[:1]))

    def is_row(line: str) -> bool:
        values = get_last_values(line)
        if not values:
            return len(split_line(line, separator)) > 2
        number_count = sum(is_number(value) and value != "-" for value in values)
        return number_count > len(values) / 2 and not any(map(_is_integer_label, values))

    start = next(
        (index for index, line in enumerate(lines) if is_row(line) and get_last_values(line)), len(lines)
    )
    # Rows with only a label are variants without LD if a header precedes them, and otherwise titles.
    start = next((index + 1 for index in reversed(range(start)) if not is_row(lines[index])), start)
    end = next((index + 1 for index in reversed(range(start, len(lines))) if is_row(lines[index])), start)
    headers = [_strip_trailing_blanks(split_line(line, separator)) for line in reversed(lines[:start])]
    return headers, lines[start:end]


def _strip_trailing_blanks(fields: list[str]) -> list[str]:
    end = len(fields)
    while end > 1 and not fields[end - 1]:
        end -= 1
    return fields[:end]


def _is_integer_label(field: str) -> bool:
    """Whether `field` is an integer too large to be a correlation."""
    return field.isdecimal() and int(field) > 1


def _is_row_numbering(labels: list[str]) -> bool:
    """Whether `labels` only number the rows, as pandas (0, 1, ...) and R (1, 2, ... or V1, V2, ...) do."""
    numbers = [label.lstrip("VX") for label in labels if label]
    return any(numbers == [str(start + index) for index in range(len(numbers))] for start in (0, 1))
