"""Large matrices that stay on disk, in any format, and are read one submatrix at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

MAX_IN_MEMORY_VARIANTS = 5000  # a larger matrix is not read whole


@dataclass(frozen=True)
class StoredMatrix:
    """A square matrix on disk.

    Attributes:
        size: The number of rows.
        read_submatrix: Reads the entries among the given ascending rows. It may leave one triangle 0.
    """

    size: int
    read_submatrix: Callable[[np.ndarray], np.ndarray]


def build_inverse_index(rows: np.ndarray, size: int) -> np.ndarray:
    """Map the rows of a matrix to those of a submatrix.

    Args:
        rows: The rows in the submatrix.
        size: The number of rows in the matrix.

    Returns:
        For each row of the matrix, its index in `rows`, or −1.
    """
    indices = np.full(size, -1)
    indices[rows] = np.arange(len(rows))
    return indices


def read_values(file: BinaryIO, offset: int, dtype: np.dtype, indices: np.ndarray) -> np.ndarray:
    """Read the elements at the ascending `indices` of the array that begins at byte `offset`."""
    file.seek(offset + indices[0] * dtype.itemsize)
    content = file.read((indices[-1] - indices[0] + 1) * dtype.itemsize)
    return np.frombuffer(content, dtype)[indices - indices[0]]
