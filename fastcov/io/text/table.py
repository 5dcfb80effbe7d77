"""The interface that the readers use for a table in text, in Parquet or in a data frame."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

HEAD_ROW_COUNT = 100
MIN_EXACT_FLOAT = 1e-300  # below about this, a number is exact only as text


@dataclass
class Table(ABC):
    """A table whose rows can be read once.

    Attributes:
        path: The file, or a description of the data frame, for messages.
        header: The column names; empty strings if the table has no header.
        head: The cells of the first `HEAD_ROW_COUNT` rows, as text.
        preamble: The lines before the first row, including the header.
        commented_row_count: The number of data rows read so far that were commented out with #.
    """

    path: Path
    header: list[str]
    head: list[list[str]]
    preamble: list[str] = field(default_factory=list)
    commented_row_count: int = 0

    def get_head_cells(self, column_index: int) -> list[str]:
        """Sample a column without consuming the table.

        Args:
            column_index: The column's index in `header`.

        Returns:
            Its cells in `head`.
        """
        return [row[column_index] for row in self.head if column_index < len(row)]

    def read_columns(self, columns: Mapping[str, int]) -> pl.DataFrame:
        """Read all rows at once.

        Args:
            columns: The index in `header` of each output column, by name.

        Returns:
            Those columns, as text.
        """
        empty_table = pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
        return pl.concat([empty_table, *self.read_batches(columns)])

    def push_down_filter(self, column_index: int, is_selected: Callable[[str], bool]) -> Table:
        """Skip rows before they are decoded, if the format allows it. The caller must still filter the rest.

        Args:
            column_index: The index in `header` of a column with few distinct values.
            is_selected: Whether the rows with a value are needed.

        Returns:
            A table that has at least the selected rows.
        """
        return self

    @abstractmethod
    def read_batches(
        self,
        columns: Mapping[str, int],
        float_indices: Collection[int] = (),
        underflow_indices: Collection[int] = (),
    ) -> Iterator[pl.DataFrame]:
        """Read the rows in batches, without empty rows and comments.

        Args:
            columns: The index in `header` of each output column, by name.
            float_indices: Columns to parse as floats for as long as their notation is standard, which halves
                the time. All others are text.
            underflow_indices: Those of `float_indices` that stay text in a batch with a value below
                `MIN_EXACT_FLOAT`.

        Yields:
            Consecutive rows of those columns.
        """
