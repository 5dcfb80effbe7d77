"""LDstore 2's .bcor, version 1.1: a header, the variants, and each pair's r as an unsigned integer."""

import io
import struct
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.errors import InputError
from fastcov.io.ld.stored_matrix import StoredMatrix, read_values
from fastcov.io.ld.variants import VariantRecord, build_variant_table
from fastcov.io.text.files import make_truncation_error, report_read_errors

_MAGIC = b"bcor1.1"
_HEADER = struct.Struct("<7x8xIIBQ")  # sample count, variant count, precision code, offset of the pairs
_DTYPE_BY_PRECISION = ("<u2", "<u4", "<u8", "u1")
_MISSING = 3.25  # stored instead of 1 + r


def read_bcor(path: Path) -> tuple[StoredMatrix, pl.DataFrame, int]:
    """Return the matrix at `path`, its variants, and its sample count."""
    with report_read_errors(path), path.open("rb") as file:
        header = file.read(_HEADER.size)
        if not header.startswith(_MAGIC):
            raise InputError(f"{path} is not a .bcor of version 1.1. Write it with LDstore 2's --write-bcor.")
        sample_count, size, precision, pairs_offset = _HEADER.unpack(header)
        dtype = np.dtype(_DTYPE_BY_PRECISION[precision])
        if path.stat().st_size < pairs_offset + size * (size - 1) // 2 * dtype.itemsize:
            raise make_truncation_error(path, f"it is too short for its {size:,} variants")
        metadata = io.BytesIO(file.read(pairs_offset - _HEADER.size))
        variants = build_variant_table([_read_variant(metadata) for _ in range(size)], path)
    scale = 2.0 ** (8 * dtype.itemsize - 2)

    def read_submatrix(rows: np.ndarray) -> np.ndarray:
        submatrix = np.eye(len(rows), dtype=np.float32)
        with report_read_errors(path), path.open("rb") as file:
            for index, row in enumerate(rows[:-1].tolist()):
                # Each variant's pairs with the later variants are contiguous.
                offset = pairs_offset + (row * size - row * (row + 1) // 2) * dtype.itemsize
                shifted_r = read_values(file, offset, dtype, rows[index + 1 :] - row - 1) / scale
                r = np.where(shifted_r == _MISSING, np.nan, shifted_r - 1)
                submatrix[index, index + 1 :] = r
                submatrix[index + 1 :, index] = r
        return submatrix

    return StoredMatrix(size, read_submatrix), variants, sample_count


def _read_variant(metadata: io.BytesIO) -> VariantRecord:
    def read_integer(layout: str) -> int:
        return struct.unpack(layout, metadata.read(struct.calcsize(layout)))[0]

    def read_string(length_layout: str) -> str:
        return metadata.read(read_integer(length_layout)).decode()

    variant_id = read_string("<8xH")  # skips the record's length and index
    position = read_integer("<I")
    chromosome = read_string("<H")
    other_allele = read_string("<I")
    effect_allele = read_string("<I")
    return variant_id, chromosome, position, effect_allele, other_allele
