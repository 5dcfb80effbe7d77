"""Open a table of any kind, and read those in Parquet files and data frames."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from fastcov.errors import InputError
from fastcov.io.text.delimited import TextTable
from fastcov.io.text.files import FilePath, read_text_blocks, report_read_errors
from fastcov.io.text.table import HEAD_ROW_COUNT, Table

Frame = Any  # a polars or pandas data frame; pandas is not a dependency
_BATCH_ROW_COUNT = 250_000


def open_table(source: FilePath | Frame, known_headers: Collection[str]) -> Table:
    """Open a table, and read its header and first rows.

    Args:
        source: A file, or a polars or pandas data frame.
        known_headers: Normalised headers. In text, the header is the line with the most of them.

    Returns:
        The table, whose rows can be read once.
    """
    path = Path("the data frame")
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _FrameTable.from_frame(path, source.lazy())
    if hasattr(source, "to_csv"):
        pandas_frame: Frame = source
        text = pandas_frame.to_csv(sep="\t", index=any(pandas_frame.index.names))
        return TextTable.from_blocks(path, iter([text]), known_headers)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A {type(source).__name__} is not a table. Give a path or a data frame.")
    path = Path(source)
    if not is_parquet_path(path):
        return TextTable.from_blocks(path, read_text_blocks(path), known_headers)
    with report_read_errors(path):
        return _FrameTable.from_frame(path, pl.scan_parquet(path.absolute(), glob=False))


def is_parquet_path(path: Path) -> bool:
    """Test whether `open_table` reads a file as Parquet.

    Args:
        path: The file.

    Returns:
        Whether its name ends as that of Parquet does.
    """
    return path.suffix.lower() in (".parquet", ".pq")


@dataclass
class _FrameTable(Table):
    frame: pl.LazyFrame = field(default_factory=pl.LazyFrame)

    @classmethod
    def from_frame(cls, path: Path, frame: pl.LazyFrame) -> _FrameTable:
        schema = frame.collect_schema()
        text_columns = (
            _cast_to_text(index, dtype).fill_null("").alias(str(index))
            for index, dtype in enumerate(schema.dtypes())
        )
        head = frame.head(HEAD_ROW_COUNT).select(text_columns).collect()
        return cls(path, schema.names(), list(map(list, head.rows())), frame=frame)

    def push_down_filter(self, column_index: int, is_selected: Callable[[str], bool]) -> Table:
        name = self.header[column_index]
        with self._report_errors():
            values = self.frame.select(pl.nth(column_index).unique()).collect(engine="streaming")[name]
        selected = values.filter([value is None or is_selected(str(value)) for value in values])
        return replace(
            self, frame=self.frame.filter(pl.col(name).is_in(selected.implode(), nulls_equal=True))
        )

    def _report_errors(self) -> AbstractContextManager[None]:
        return report_read_errors(self.path) if self.path.is_file() else nullcontext()

    def read_batches(
        self,
        columns: Mapping[str, int],
        float_indices: Collection[int] = (),
        underflow_indices: Collection[int] = (),
    ) -> Iterator[pl.DataFrame]:
        dtypes = self.frame.collect_schema().dtypes()
        exact_indices = {
            index for index in float_indices if dtypes[index] == pl.Float64 or dtypes[index].is_integer()
        }
        expressions = {
            name: pl.nth(index).cast(pl.Float64)
            if index in exact_indices
            else _cast_to_text(index, dtypes[index])
            for name, index in columns.items()
        }
        with self._report_errors():
            yield from self.frame.select(**expressions).collect_batches(chunk_size=_BATCH_ROW_COUNT)


def _cast_to_text(column_index: int, dtype: pl.DataType) -> pl.Expr:
    """A struct, such as Hail's locus, becomes 7:500, and a list of alleles becomes A,G."""
    column = pl.nth(column_index)
    if isinstance(dtype, pl.Struct) and not any(member.dtype.is_nested() for member in dtype.fields):
        return pl.concat_str((column.struct.field(member.name) for member in dtype.fields), separator=":")
    if dtype == pl.List(pl.String):
        return column.list.join(",")
    if dtype.is_nested() or dtype in (pl.Object, pl.Duration, pl.Binary):
        return pl.repeat(None, pl.len(), dtype=pl.String)
    return column.cast(pl.String)
