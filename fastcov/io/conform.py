"""Give a table a fixed set of columns."""

from collections.abc import Mapping

import polars as pl


def conform_table(table: pl.DataFrame, schema: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
    """Select and cast columns, with null for any that the table lacks.

    Args:
        table: The rows.
        schema: The columns to give.

    Returns:
        Exactly those columns.
    """
    # Series, not expressions: a query costs a millisecond, and this runs for each locus or gene.
    columns = {column.name: column for column in table.get_columns()}
    missing = pl.Series([None]).new_from_index(0, table.height)
    conformed = ((name, columns.get(name, missing), dtype) for name, dtype in schema.items())
    return pl.DataFrame(
        {name: column if column.dtype == dtype else column.cast(dtype) for name, column, dtype in conformed}
    )
