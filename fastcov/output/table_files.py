"""Tables as TSV and Parquet. Text is written so that it stays text."""

import io
from pathlib import Path

import polars as pl

from fastcov.output.schemas import DOUBLE_PRECISION_COLUMNS, Schema

# What a spreadsheet would run, what would read back as missing, and the apostrophe that escapes both.
_NEEDS_ESCAPE = r"^(\s*[=+\-@][\s\S]|[\t\r']|NA$)"


def to_tsv(table: pl.DataFrame, schema: Schema, header: bool = True) -> bytes:
    """Write a table as text that is safe to open in a spreadsheet.

    Args:
        table: The rows.
        schema: The columns to write.
        header: Whether to write their names.

    Returns:
        The file's content.
    """
    columns = [
        column.str.replace(_NEEDS_ESCAPE, "'${1}")
        if column.dtype == pl.String and column.str.contains(_NEEDS_ESCAPE).any()
        else column
        for column in _cast_for_writing(table, schema)
    ]
    file = io.BytesIO()
    pl.DataFrame(columns).write_csv(file, separator="\t", null_value="NA", include_header=header)
    return file.getvalue()


def to_parquet(table: pl.DataFrame, schema: Schema) -> bytes:
    """Write the values that `to_tsv` writes, with no escapes and with fast compression.

    Args:
        table: The rows.
        schema: The columns to write.

    Returns:
        The file's content.
    """
    file = io.BytesIO()
    _cast_for_writing(table, schema).write_parquet(file, compression="lz4", statistics=False)
    return file.getvalue()


def scan_tsv(path: Path, schema: Schema) -> pl.LazyFrame:
    """Undo `to_tsv`.

    Args:
        path: The file.
        schema: The types of its columns. They are found by name, and any others are read as text.

    Returns:
        The table.
    """
    text = pl.scan_csv(path, separator="\t", null_values="NA", infer_schema=False, glob=False)
    dtypes = {name: schema[name] for name in text.collect_schema() if name in schema}
    table = pl.scan_csv(
        path, separator="\t", null_values="NA", infer_schema=False, schema_overrides=dtypes, glob=False
    )
    return table.with_columns(pl.col(pl.String).str.strip_prefix("'"))


def scan_parquet_copy(path: Path) -> pl.LazyFrame:
    """Undo `to_parquet`, with exactly the values that `scan_tsv` gives for the same table.

    Args:
        path: The file.

    Returns:
        The table. Single precision is widened by way of its shortest decimal, as it is in text.
    """
    return pl.scan_parquet(path, glob=False).with_columns(pl.col(pl.Float32).cast(pl.String).cast(pl.Float64))


def _cast_for_writing(table: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Numbers are written in single precision, which is finer than any is known."""
    return table[list(schema)].cast(
        {
            name: pl.Float32 if dtype == pl.Float64 and name not in DOUBLE_PRECISION_COLUMNS else dtype
            for name, dtype in schema.items()
        }
    )
