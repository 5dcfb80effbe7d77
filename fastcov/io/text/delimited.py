"""Tables in delimited text: find the header, and parse the rows in blocks."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fastcov.errors import InputError
from fastcov.io.text.cells import WHITESPACE, count_known_headers, find_separator, is_number, split_line
from fastcov.io.text.files import has_content, make_truncation_error
from fastcov.io.text.lines import LineFilter, SkipReason, is_comment, resembles_row
from fastcov.io.text.table import HEAD_ROW_COUNT, MIN_EXACT_FLOAT, Table
from fastcov.kernels.parallel import prefetch_items

_BLOCKS_PER_BATCH = 3  # small blocks are faster to copy, and large batches are faster to validate
_MAX_TITLE_LINES = 20


@dataclass(kw_only=True)
class TextTable(Table):
    """A table in delimited text, which is parsed a block at a time.

    Attributes:
        separator: One character, or `WHITESPACE`.
        blocks: The unread text, which follows `preamble`.
        line_filter: Counts the lines that are not rows.
        first_row: The line of the first data row.
    """

    separator: str
    blocks: Iterator[str]
    line_filter: LineFilter
    first_row: str

    @classmethod
    def from_blocks(
        cls, path: Path, blocks: Iterator[str], known_headers: Collection[str] | None
    ) -> TextTable:
        """Detect a table's header and separator from its first block.

        Args:
            path: The file, for messages.
            blocks: The text, in blocks of complete lines.
            known_headers: Normalised headers. A line with numbers is a header only if it has these too. None means
                PLINK's layout: no title, no header, and only whitespace between cells.

        Returns:
            The table, whose rows can be read once.
        """
        first_block = next(blocks, "")
        max_line_count = first_block.count("\n#", 0, 1 << 21) + 2 * HEAD_ROW_COUNT  # past any metadata
        lines = first_block.split("\n", max_line_count)[:max_line_count]
        indices = [index for index, line in enumerate(lines) if has_content(line) and line[:2] != "##"]
        if not indices:
            raise InputError(f"{path} is empty. Check that the program that wrote it finished.")

        if known_headers is None:
            start = 0
            separator = " " if any(" " in line for line in lines) else "\t"
            header_line = ""
        else:
            start, separator = _find_table_start(lines, indices, known_headers)
            is_header = _is_header(split_line(lines[start], separator), known_headers)
            header_line = lines[start] if is_header else ""
        preamble = lines[: start + bool(header_line)]
        head_filter = LineFilter(path, header_line)
        rows = [line for line in lines[len(preamble) :] if head_filter.accept_line(0, line)][:HEAD_ROW_COUNT]
        first_row = rows[0] if rows else ""
        if separator == " " and any(line != " ".join(line.split()) for line in [header_line, *rows]):
            separator = WHITESPACE
        head = [split_line(line, separator) for line in rows]
        header = split_line(header_line, separator) if header_line else [""] * len(head[0] if head else [""])
        if head and all(len(row) == len(header) + 1 and row[-1] for row in head):
            header = ["", *header]  # R writes no header for its column of row names

        line_filter = LineFilter(path, header_line, len(preamble))
        for number, line in enumerate(preamble, 1):
            if line_filter.accept_line(number, line):
                line_filter.skip_title(number, line, first_row, separator)
        blocks = itertools.chain([first_block[sum(len(line) + 1 for line in preamble) :]], blocks)
        return cls(
            path,
            header,
            head,
            preamble,
            separator=separator,
            blocks=blocks,
            line_filter=line_filter,
            first_row=first_row,
        )

    def read_batches(
        self,
        columns: Mapping[str, int],
        float_indices: Collection[int] = (),
        underflow_indices: Collection[int] = (),
    ) -> Iterator[pl.DataFrame]:
        # The cells on either side of a row's expected end show whether it is as wide as the header.
        parsed_columns = {**columns, "_last": len(self.header) - 1, "_surplus": len(self.header)}
        numbered_blocks = enumerate(self._parse_blocks(parsed_columns, float_indices, underflow_indices))
        groups = itertools.groupby(
            numbered_blocks, lambda pair: (pair[0] // _BLOCKS_PER_BATCH, pair[1].dtypes)
        )
        for _, group in groups:
            yield pl.concat(block for _, block in group).select(list(columns))
        self.line_filter.log_counts(lambda line: resembles_row(line, self.first_row, self.separator))
        self.commented_row_count = self.line_filter.counts[SkipReason.COMMENTED_ROW]

    def _read_data_blocks(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield the data lines of each block, both as text and as `LineFilter.select_lines` returns them."""
        for block in filter(None, self.blocks):
            previous_line_count = self.line_filter.line_count
            lines = self.line_filter.select_lines(block)
            if lines.is_empty():
                continue
            if block.endswith("\n" + lines["text"][-1]):
                cells = split_line(lines["text"][-1], self.separator)
                if any(map(is_number, cells)) and len(cells) < len(self.header):
                    raise make_truncation_error(self.path, "its last row stops short")
            is_unchanged = previous_line_count + lines.height == self.line_filter.line_count
            yield block if is_unchanged else lines["text"].str.join("\n").item(), lines

    def _parse_blocks(
        self, columns: Mapping[str, int], float_indices: Collection[int], underflow_indices: Collection[int]
    ) -> Iterator[pl.DataFrame]:
        typed_indices = set(float_indices) - ({len(self.header) - 1} if self.separator == " " else set())
        for block, lines in prefetch_items(self._read_data_blocks()):
            batch = self._parse_csv(block, columns, typed_indices)
            if batch is None and typed_indices:
                typed_indices = set()  # for all later blocks too
                batch = self._parse_csv(block, columns, typed_indices)
            has_underflow = batch is not None and any(
                (batch[name] < MIN_EXACT_FLOAT).any()
                for name, index in columns.items()
                if index in typed_indices and index in underflow_indices
            )
            if has_underflow:
                batch = self._parse_csv(block, columns, typed_indices - set(underflow_indices))
            if batch is not None and batch.height != lines.height:
                lines = self._skip_continuation_lines(lines, batch.height)
            if batch is None or batch.height != lines.height:
                batch = self._split_lines(lines["text"], columns)
            self._check_row_widths(batch, lines)
            yield batch

    def _parse_csv(
        self, block: str, columns: Mapping[str, int], float_indices: set[int]
    ) -> pl.DataFrame | None:
        """Parse with polars. Return None if a number, a quote or the spacing is non-standard."""
        if self.separator == WHITESPACE:
            return None
        has_missing_values = "N" in block and "NA" in block  # testing every cell for NA adds 10% to the time
        rows = pl.scan_csv(
            block.encode("utf-8-sig" if block[0] == "x" else "utf-8"),  # polars takes a leading x^ for zlib
            has_header=False,
            separator=self.separator,
            schema={
                str(index): pl.Float64 if index in float_indices else pl.String
                for index in range(len(self.header) + 1)
            },
            null_values={str(index): "NA" for index in float_indices if has_missing_values} or None,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        try:
            batch = rows.select(**{name: pl.col(str(index)) for name, index in columns.items()}).collect()
        except pl.exceptions.ComputeError:
            return None
        return None if self.separator == " " and batch["_surplus"].count() else batch

    def _skip_continuation_lines(self, lines: pl.DataFrame, row_count: int) -> pl.DataFrame:
        """Keep the first line of each of `row_count` rows, or all `lines` if unpaired quotes merged whole rows."""
        text = lines["text"]
        is_continuation = text.str.count_matches('"').cum_sum().shift(fill_value=0) % 2 == 1
        is_full_width = text.str.count_matches(self.separator, literal=True) >= len(self.header) - 1
        if is_full_width.sum() > row_count or (~is_continuation).sum() != row_count:
            return lines
        for number, line in lines.filter(is_continuation).iter_rows():
            self.line_filter.skip_line(SkipReason.CONTINUATION, number, line)
        return lines.filter(~is_continuation)

    def _split_lines(self, text: pl.Series, columns: Mapping[str, int]) -> pl.DataFrame:
        """Make one row of each line."""
        if self.separator == WHITESPACE or (self.separator == " " and not text.str.contains('"').any()):
            cells = text.str.extract_all(r'[^\s"]+')
        else:
            rows = [[cell or None for cell in split_line(line, self.separator)] for line in text]
            cells = pl.Series(rows, dtype=pl.List(pl.String))
        return pl.DataFrame(
            {name: cells.list.get(index, null_on_oob=True) for name, index in columns.items()}
        )

    def _check_row_widths(self, batch: pl.DataFrame, lines: pl.DataFrame) -> None:
        is_ragged = batch["_surplus"].str.strip_chars() != ""
        if self.separator in (WHITESPACE, " "):
            is_ragged |= batch["_last"].is_null()
        if is_ragged.any():
            reference = self.line_filter.header_line or self.first_row
            raise InputError(
                f"Line {lines['number'].filter(is_ragged)[0]:,} of {self.path} does not have {len(self.header)} "
                f"fields, as {reference[:60]!r} has, so its columns cannot be told apart. Correct it, writing NA "
                "for a missing value."
            )


def _is_header(cells: list[str], known_headers: Collection[str]) -> bool:
    """One known header does not outweigh a number: an interval may be named "end"."""
    return count_known_headers(cells, known_headers) > 1 or not any(map(is_number, cells))


def _find_table_start(
    lines: list[str], indices: list[int], known_headers: Collection[str]
) -> tuple[int, str]:
    """Return the index and separator of the best header, or else of the first line as wide as the next."""
    row_indices = [index for index in indices if not is_comment(lines[index])] or indices
    scores = {}
    for index in indices[: _MAX_TITLE_LINES + len(indices) - len(row_indices)]:
        next_line = lines[
            next((row_index for row_index in row_indices if row_index > index), row_indices[-1])
        ]
        separator = find_separator(lines[index], known_headers, next_line)
        cells = split_line(lines[index], separator)
        widths_match = 0 <= len(split_line(next_line, separator)) - len(cells) <= 1
        is_spaced = separator in (" ", WHITESPACE)
        is_prose = is_comment(lines[index]) and is_spaced and (cells[0] == "#" or not widths_match)
        is_header = _is_header(cells, known_headers) and not is_prose
        known_count = count_known_headers(cells, known_headers) if is_header else 0
        scores[index, separator] = (known_count, index in row_indices, len(cells) > 1, widths_match)
    return max(scores, key=scores.__getitem__)
