"""Verify that a finished run's file has the content that was written, before anything is read from it."""

from functools import lru_cache, partial
from pathlib import Path

from fastcov.batch.store import hash_file, list_output_digests
from fastcov.errors import InputError
from fastcov.io.text.files import FileStates, get_file_states, report_read_errors
from fastcov.output.run_info import RunInfo

_BLOCK_BYTES = 1 << 20


def verify_output_file(path: Path, info: RunInfo, merge_options: str = "") -> None:
    """Refuse a file that is missing, damaged or edited.

    Args:
        path: A file at the top of a run's directory.
        info: The run's run.json.
        merge_options: What `fastcov merge` needs to write the file again.

    Raises:
        InputError: If its size or its SHA-256 is not the recorded one.
    """
    remedy = f"`fastcov merge {path.parent}{merge_options}` writes it again"
    if not path.is_file():
        raise InputError(f"{path} is missing. {remedy}.")
    size = path.stat().st_size
    written_size = info["bytes"].get(path.name, 0)
    if size < written_size:
        raise InputError(
            f"{path} has {size:,} of the {written_size:,} bytes that were written, so it was cut short or "
            f"edited. {remedy}, and keeps this copy."
        )
    with report_read_errors(path):
        is_intact = _has_written_content(path, info)
    if not is_intact:
        raise InputError(f"{path} was damaged or edited after it was written. {remedy}, and keeps this copy.")


def _has_written_content(path: Path, info: RunInfo) -> bool:
    states = get_file_states([path])
    if path.name in info["sha256"]:
        return _compute_digest(path, states) == info["sha256"][path.name]
    # Format 1 has digests only in the store. Without it, only a zeroed block of text can be detected.
    digests = list_output_digests(path.parent)
    if digests:
        return _compute_digest(path, states).startswith(digests)
    return path.suffix != ".tsv" or not _contains_nul(path, states)


@lru_cache(maxsize=256)
def _compute_digest(path: Path, states: FileStates) -> str:
    """`states` is only part of the cache key, so that a file is hashed once unless it changes."""
    return hash_file(path)


@lru_cache(maxsize=256)
def _contains_nul(path: Path, states: FileStates) -> bool:
    with path.open("rb") as file:
        return any(b"\0" in block for block in iter(partial(file.read, _BLOCK_BYTES), b""))
