"""The provisional-REF flags in the header of a .pgen, which pgenlib's Python API does not expose."""

import struct
from pathlib import Path

import numpy as np

from fastcov.io.text.files import report_read_errors

_HEADER = struct.Struct("<2xBI4xB")  # storage mode, variant count, format byte
_FIXED_WIDTH_MODES = (0x02, 0x03, 0x04)
_VARIABLE_WIDTH_MODES = (0x10, 0x11)
_BLOCK_VARIANTS = 1 << 16
_BLOCK_OFFSET_BYTES = 8
_FLAGS_IN_PVAR, _NONE_PROVISIONAL, _ALL_PROVISIONAL = range(3)  # 3 is a bit array in the header


def read_provisional_flags(path: Path, site_count: int) -> np.ndarray | None:
    """Read which sites have a provisional REF, as in section 2.2 of the PGEN specification.

    Args:
        path: The .pgen.
        site_count: The number of rows of its .pvar.

    Returns:
        A mask of the sites, or None if the header leaves the flags to the .pvar.
    """
    with report_read_errors(path), path.open("rb") as file:
        mode, variant_count, format_byte = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
        # Other modes have no flags in this file. pgenlib reports a count that does not fit the .pvar.
        if mode not in (*_FIXED_WIDTH_MODES, *_VARIABLE_WIDTH_MODES) or variant_count != site_count:
            return np.ones(site_count, bool)
        storage = format_byte >> 6
        if storage == _FLAGS_IN_PVAR:
            return None
        if storage in (_NONE_PROVISIONAL, _ALL_PROVISIONAL):
            return np.full(site_count, storage == _ALL_PROVISIONAL)
        block_starts = range(0, site_count, _BLOCK_VARIANTS)
        type_bits = 0
        bytes_per_variant = 0
        if mode in _VARIABLE_WIDTH_MODES:
            file.seek(_HEADER.size + _BLOCK_OFFSET_BYTES * len(block_starts))
            type_bits = 8 if format_byte & 4 else 4
            bytes_per_variant = (format_byte & 3) + 1 + (format_byte >> 4 & 3)  # record length, allele count
        blocks = []
        for start in block_starts:
            count = min(_BLOCK_VARIANTS, site_count - start)
            file.seek(file.tell() + (count * type_bits + 7) // 8 + count * bytes_per_variant)
            blocks.append(file.read((count + 7) // 8))
    packed = np.frombuffer(b"".join(blocks), np.uint8)
    return np.unpackbits(packed, count=site_count, bitorder="little").astype(bool)
