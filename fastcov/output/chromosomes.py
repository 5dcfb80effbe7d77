"""The order of chromosomes in outputs."""

from collections.abc import Iterable

import polars as pl


def get_chromosome_key(name: str) -> tuple[int, str]:
    """Make a key that sorts 1, 2, ... 22, X, Y and then the rest.

    Args:
        name: A chromosome's name.

    Returns:
        Its sort key.
    """
    return int(name) if name.isdecimal() else {"X": 1000, "Y": 1001}.get(name, 1002), name


def build_chromosome_enum(names: Iterable[str]) -> pl.Enum:
    """Make a type by which a column sorts in that order.

    Args:
        names: The chromosomes in the column.

    Returns:
        The type.
    """
    return pl.Enum(sorted(set(names), key=get_chromosome_key))
