"""Account for the lines of a file: each is used, or counted under a reason, or an error."""

import logging
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

import polars as pl

from fastcov.errors import InputError
from fastcov.io.text.cells import MISSING_VALUE_MARKERS, is_number, split_line

_logger = logging.getLogger(__name__)
_DELIMITERS = '\\s,;|"\ufeff'
_COMMENT_PATTERN = r'[\s"]*(#|```|track\s+\w+=|browser [a-z])'


class SkipReason(Enum):
    """Why a line is not used, and the logging level of its count. A line that may hold data gets a warning."""

    EMPTY = "empty", logging.DEBUG
    HEADER = "column headers", logging.DEBUG
    COMMENT = "comments or metadata", logging.DEBUG
    OUTSIDE_LOCI = "outside the loci", logging.DEBUG
    OTHER_FEATURE = "not a gene or exon, or not protein-coding", logging.DEBUG
    IN_NO_SET = "in no set", logging.DEBUG
    TITLE = "above the table", logging.INFO
    CONTINUATION = "inside a quoted cell", logging.WARNING
    COMMENTED_ROW = "commented out with #", logging.WARNING
    TOTAL = "a row of totals", logging.WARNING
    NO_NAME = "without a gene name", logging.WARNING
    NO_VARIANT = "without a variant's id or position", logging.WARNING
    NO_WEIGHT = "without a weight", logging.WARNING
    NOT_IN_PANEL = "not in the panel", logging.WARNING


def log_skipped_lines(path: Path, reason: SkipReason, line_count: int, example: str = "") -> None:
    """Log a count of unused lines, unless it is zero.

    Args:
        path: The file.
        reason: Why the lines are not used.
        line_count: Their number.
        example: A description of the first.
    """
    description, level = reason.value
    if line_count:
        message = f"Lines of {path} that were skipped as {description}: {line_count:,}."
        suffix = f" The first is {example}." if example else ""
        _logger.log(level, message + suffix, extra={"skipped_line_count": line_count})


def is_comment(line: str) -> bool:
    """Test whether a line is a comment, a code fence, or a track or browser line of a BED file.

    Args:
        line: A line without its newline.

    Returns:
        False for any other line, including a row that starts with a spreadsheet's error value, such as #N/A.
    """
    return (
        bool(re.match(_COMMENT_PATTERN, line)) and _split_tokens(line)[0].lower() not in MISSING_VALUE_MARKERS
    )


def resembles_row(line: str, row: str, separator: str) -> bool:
    """Test whether a line may hold data.

    Args:
        line: A comment, or a line above the table.
        row: A data row of the table.
        separator: The table's separator.

    Returns:
        True if `line` has numbers in most of the columns in which `row` has them.
    """
    line_indices, row_indices = (
        {index for index, cell in enumerate(split_line(text, separator)) if is_number(cell.lstrip("#"))}
        for text in (line, row)
    )
    return len(line_indices & row_indices) > len(row_indices) / 2


def _split_tokens(line: str) -> list[str]:
    return re.findall(f"[^{_DELIMITERS}]+", line)


@dataclass
class LineFilter:
    """Removes the lines of a file that hold no data, and counts them by reason.

    Attributes:
        path: The file, for messages.
        header_line: The table's header, which concatenated files repeat.
        line_count: The number of lines before the next block.
        counts: The number of lines skipped for each reason. It includes comments only after `log_counts`.
    """

    path: Path
    header_line: str = ""
    line_count: int = 0
    counts: Counter[SkipReason] = field(default_factory=Counter)
    _examples: dict[SkipReason, str] = field(default_factory=dict)
    _comments: list[tuple[int, str]] = field(default_factory=list)

    def skip_line(self, reason: SkipReason, number: int, line: str) -> None:
        """Count the `line` with this 1-based `number` under `reason`."""
        self.counts[reason] += 1
        self._examples.setdefault(reason, f"line {number:,}, {line[:60]!r}")

    def skip_title(self, number: int, line: str, row: str, separator: str) -> None:
        """Count a `line` above the table. Raise `InputError` if it resembles `row`; see `resembles_row`."""
        if resembles_row(line, row, separator):
            raise InputError(
                f"Line {number:,} of {self.path}, {line[:60]!r}, resembles a row of data, but is incomplete or "
                "above the header. Correct it, move it below the header, or remove it."
            )
        self.skip_line(SkipReason.TITLE, number, line)

    def accept_line(self, number: int, line: str) -> bool:
        """Return whether the `line` with this `number` may hold data, and count it if not."""
        tokens = _split_tokens(line)
        if not tokens:
            self.skip_line(SkipReason.EMPTY, number, line)
        elif tokens == _split_tokens(self.header_line):
            self.skip_line(SkipReason.HEADER, number, line)
        elif is_comment(line):
            self._comments.append((number, line))
        else:
            return True
        return False

    def select_lines(self, block: str) -> pl.DataFrame:
        """Return the `number` and `text` of each line of the file's next `block` that `accept_line` accepts."""
        text = pl.Series("text", [block.removesuffix("\n")]).str.split("\n").explode()
        lines = text.to_frame().with_row_index("number", self.line_count + 1)
        self.line_count += lines.height
        # The pattern only spares `accept_line` the lines that it would certainly accept.
        first_header = pl.escape_regex("".join(_split_tokens(self.header_line)[:1]))
        header_pattern = rf"|{first_header}([{_DELIMITERS}]|$)" if first_header else ""
        pattern = f"^({_COMMENT_PATTERN}|[{_DELIMITERS}]*(${header_pattern}))"
        candidates = lines.filter(text.str.contains(pattern))
        skipped = [number for number, line in candidates.iter_rows() if not self.accept_line(number, line)]
        return lines.filter(~pl.col("number").is_in(skipped)) if skipped else lines

    def log_counts(self, is_row: Callable[[str], object] = lambda line: False) -> None:
        """Log the counts, at the end of the file. `is_row` tells a commented-out row from other comments."""
        for number, line in self._comments:
            is_commented_row = not line.startswith("##") and is_row(line)
            self.skip_line(SkipReason.COMMENTED_ROW if is_commented_row else SkipReason.COMMENT, number, line)
        for reason, count in self.counts.items():
            log_skipped_lines(self.path, reason, count, self._examples[reason])
