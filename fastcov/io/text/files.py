"""Read the text of a file that may be compressed, an archive, a workbook or a pipe."""

import csv
import io
import json
import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from fastcov.errors import InputError, format_names

FilePath = str | os.PathLike[str]
type FileStates = tuple[tuple[Path, int, int], ...]

STANDARD_INPUT = Path("-")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_IGNORED_MEMBER_PREFIXES = ("__macosx", "readme", ".")
_BGZIP_MAGIC = b"\x1f\x8b\x08\x04"
_BGZIP_END_MARKER = bytes.fromhex("1b00 0300 00000000 00000000")  # the empty block that ends a complete file
_BLOCK_CHARACTERS = 8 << 20


def make_truncation_error(path: Path, evidence: str) -> InputError:
    """Build the error for a truncated or damaged file.

    Args:
        path: The file.
        evidence: A clause that says what is wrong with it.

    Returns:
        The error, for the caller to raise.
    """
    return InputError(f"{path} is truncated or damaged: {evidence}. Download or copy it again.")


def find_first_existing(candidates: list[Path]) -> Path:
    """Choose among alternative names of a file.

    Args:
        candidates: Paths in order of preference.

    Returns:
        The first that is a file; or else the first, for an error message to name.
    """
    return next((path for path in candidates if path.is_file()), candidates[0])


def get_file_states(paths: Iterable[Path]) -> FileStates:
    """Take a snapshot of files, to detect later changes.

    Args:
        paths: Existing files.

    Returns:
        Each file's path, modification time in nanoseconds and size in bytes.
    """
    stats = ((path, path.stat()) for path in paths)
    return tuple((path, stat.st_mtime_ns, stat.st_size) for path, stat in stats)


@contextmanager
def report_read_errors(path: Path) -> Iterator[None]:
    """Check that a file exists and is complete, and convert any failure in the context to an `InputError`.

    Args:
        path: The file that the context reads, which the error names.
    """
    if path != STANDARD_INPUT and (path.is_dir() or not path.exists()):
        raise InputError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Check the path.")
    try:
        if path.is_file() and _is_truncated_bgzip(path):
            raise make_truncation_error(path, "bgzip's end marker is missing")
        yield
    except InputError, MemoryError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} may not be read. Check its permissions.") from error
    except Exception as error:  # each decoder raises different exception types
        raise make_truncation_error(path, str(error).strip().partition("\n")[0].rstrip(".")) from error


def _is_truncated_bgzip(path: Path) -> bool:
    """A bgzip file that is truncated between two blocks is still valid gzip."""
    with path.open("rb") as file:
        header = file.read(14)
        if not (header.startswith(_BGZIP_MAGIC) and header.endswith(b"BC")):
            return False
        file.seek(-len(_BGZIP_END_MARKER), os.SEEK_END)
        return file.read() != _BGZIP_END_MARKER


def read_text_blocks(path: Path) -> Iterator[str]:
    """Stream a file's text.

    Args:
        path: A plain or compressed file, a zip archive of one file, a workbook, or - for standard input.

    Yields:
        A few megabytes of complete lines at a time, with line endings converted to newlines.
    """
    with report_read_errors(path), ExitStack() as stack:
        if path.suffix.lower() in _WORKBOOK_SUFFIXES:
            stream = _read_first_sheet(path)
        else:
            stream = _open_text(path, stack)
        line_count = 0
        while block := stream.read(_BLOCK_CHARACTERS) + stream.readline():
            if "\0" in block:
                line_number = line_count + block.count("\n", 0, block.index("\0")) + 1
                raise InputError(
                    f"{path} is damaged, or is not text: it has NUL bytes at line {line_number:,}. Download or "
                    "copy it again. If it is Parquet, a workbook or a zip archive, end its name in .parquet, "
                    ".xlsx or .zip."
                )
            line_count += block.count("\n")
            yield block


def read_lines(path: Path) -> list[str]:
    """Read a whole file.

    Args:
        path: Any file that `read_text_blocks` accepts.

    Returns:
        The lines for which `has_content` is true.
    """
    return [line for block in read_text_blocks(path) for line in block.split("\n") if has_content(line)]


def has_content(line: str) -> bool:
    """Test whether a line is non-empty.

    Args:
        line: A line without its newline.

    Returns:
        True if it contains more than separators and quotes.
    """
    return bool(line.strip(' \t,;"'))


def _open_binary(path: Path) -> IO[bytes]:
    """Open by descriptor, so that xopen ignores the suffix: browsers decompress a file and keep its name."""
    return open(os.dup(0) if path == STANDARD_INPUT else os.open(path, os.O_RDONLY), "rb")


def _open_text(path: Path, stack: ExitStack) -> IO[str]:
    file = stack.enter_context(_open_binary(path))
    if path.suffix.lower() == ".zip":
        archive = stack.enter_context(zipfile.ZipFile(file))
        file = io.BufferedReader(archive.open(_find_data_member(archive, path)))  # type: ignore[type-var]
    content: Any = stack.enter_context(xopen(file, "rb", threads=0))
    return io.TextIOWrapper(content, json.detect_encoding(content.peek(4)[:4]), errors="replace")


def _find_data_member(archive: zipfile.ZipFile, path: Path) -> str:
    names = [
        name
        for name in archive.namelist()
        if not name.endswith("/")
        and not any(part.startswith(_IGNORED_MEMBER_PREFIXES) for part in name.lower().split("/"))
    ]
    if len(names) != 1:
        raise InputError(f"{path} holds {format_names(names) or 'no data'}. Unpack it, and give one file.")
    return names[0]


def _read_first_sheet(path: Path) -> IO[str]:
    """Convert a workbook's first sheet to tab-separated text."""
    from python_calamine import CalamineWorkbook

    rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    formatted_rows = (
        [str(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row] for row in rows
    )
    stream = io.StringIO()
    csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(formatted_rows)
    stream.seek(0)
    return stream


class _SpooledPipe(os.PathLike[str]):
    """A pipe's content in an anonymous file, which is deleted with this object or when the process exits."""

    def __init__(self, path: Path) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        with report_read_errors(path), _open_binary(path) as pipe:
            shutil.copyfileobj(pipe, self._file)

    def __fspath__(self) -> str:
        self._file.seek(0)
        return f"/dev/fd/{self._file.fileno()}"


def ensure_seekable_file(path: FilePath) -> FilePath:
    """Make a file readable more than once.

    Args:
        path: A file, a named pipe, or - for standard input.

    Returns:
        `path` for a regular file; otherwise a temporary copy, which exists as long as the returned object.
    """
    if Path(path) == STANDARD_INPUT or Path(path).is_fifo():
        return _SpooledPipe(Path(path))
    return path
