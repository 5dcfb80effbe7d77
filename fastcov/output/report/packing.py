"""Data as the page holds it: compressed and in Base64, where no text of the user's can be taken for markup."""

import base64
import json
import math
import zlib

import numpy as np
import polars as pl
from numpy.typing import ArrayLike


def pack_bytes(content: bytes, level: int = 4) -> str:
    """What the browser's DecompressionStream calls "deflate" is zlib's format."""
    return base64.b64encode(zlib.compress(content, level)).decode()


def pack_json(data: object) -> str:
    """Pack plain values."""
    return pack_bytes(json.dumps(data, separators=(",", ":"), allow_nan=False).encode())


def round_values(values: ArrayLike, digits: int) -> list[float | None]:
    """To these significant digits, with None for what JSON has no number for."""
    return [
        float(f"{value:.{digits}g}") if math.isfinite(value) else None
        for value in np.asarray(values, float).tolist()
    ]


def scale_values(values: ArrayLike, scale: int) -> list[int | None]:
    """Whole numbers are the shortest to write."""
    return pl.Series(np.rint(np.asarray(values, float) * scale)).cast(pl.Int64, strict=False).to_list()
