"""Plain values, as the public `to_dict` methods return them."""

import math
from collections.abc import Mapping, Sequence

type JsonValue = bool | int | float | str | Sequence[JsonValue] | Mapping[str, JsonValue] | None
type JsonObject = dict[str, JsonValue]


def replace_nan(value: float) -> float | None:
    """Make a number valid in JSON.

    Args:
        value: A number, or NaN.

    Returns:
        The number, or None for NaN.
    """
    return None if math.isnan(value) else float(value)
