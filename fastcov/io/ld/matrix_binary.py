"""PLINK's binary matrices. They are not memory-mapped, since mapped pages count against a job's memory limit."""

import math
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fastcov.errors import InputError
from fastcov.io.ld.stored_matrix import StoredMatrix, read_values
from fastcov.io.text.files import report_read_errors

_MAX_CHECKED_ROWS = 200  # each costs a seek


def read_binary_matrix(path: Path) -> StoredMatrix:
    """Open a .bin. It records no shape or precision: use those that fit its size and give a unit diagonal."""
    with report_read_errors(path), path.open("rb") as file:
        byte_count = path.stat().st_size
        for dtype in map(np.dtype, ("<f4", "<f8")):
            value_count = byte_count // dtype.itemsize
            for is_square in (True, False):
                size = math.isqrt(value_count if is_square else 2 * value_count)
                rows = np.arange(size)
                row_offsets = (rows * size if is_square else rows * (rows + 1) // 2) * dtype.itemsize
                fits_file = size and row_offsets[-1] + size * dtype.itemsize == byte_count
                if fits_file and _has_unit_diagonal(file, dtype, row_offsets):
                    return _create_stored_matrix(path, dtype, row_offsets, is_square)
    raise InputError(
        f"{path} is not a whole square or triangular matrix of 4- or 8-byte correlations. "
        "If it is truncated, copy it again."
    )


def _has_unit_diagonal(file: BinaryIO, dtype: np.dtype, row_offsets: np.ndarray) -> bool:
    rows = range(0, len(row_offsets), len(row_offsets) // _MAX_CHECKED_ROWS + 1)
    diagonal = np.array([read_values(file, row_offsets[row], dtype, np.array([row]))[0] for row in rows])
    return bool((np.isclose(diagonal, 1, atol=1e-3) | np.isnan(diagonal)).all())


def _create_stored_matrix(
    path: Path, dtype: np.dtype, row_offsets: np.ndarray, is_square: bool
) -> StoredMatrix:
    def read_submatrix(rows: np.ndarray) -> np.ndarray:
        submatrix = np.zeros((len(rows), len(rows)), dtype)
        with report_read_errors(path), path.open("rb") as file:
            for index, row in enumerate(rows):
                columns = rows if is_square else rows[: index + 1]
                submatrix[index, : len(columns)] = read_values(file, row_offsets[row], dtype, columns)
        return submatrix

    return StoredMatrix(len(row_offsets), read_submatrix)
