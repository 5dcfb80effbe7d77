"""A directory of task results. Every file appears by a rename, so a kill or a race leaves none half written."""

import contextlib
import hashlib
import io
import itertools
import json
import logging
import os
import shutil
import time
import uuid
import zipfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, Self

from fastcov.batch.serialisation import unpack_record
from fastcov.errors import InputError, format_names

FORMAT = 2
READABLE_FORMATS = (1, FORMAT)
type Manifest = Mapping[str, object]
_PARTS_DIRECTORY = "parts"
_MANIFEST_FILE = "manifest.json"
_MARKER_PREFIX = "wrote-"
_DRAFT_PREFIX = ".draft-"
_DRAFT_TIMEOUT_SECONDS = 3600
_logger = logging.getLogger(__name__)


class Store:
    """The stored results of keyed tasks.

    Attributes:
        directory: The output directory. The results are in its `parts`.
        format: The format number of the results.
        manifest: The JSON values that fix the results.
        keys: The tasks' keys, in order.
        published_digests: The SHA-256 of each file that `publish_file` has written, by name.
    """

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory = Path(directory)
        self._parts = self.directory / _PARTS_DIRECTORY
        self.published_digests: dict[str, str] = {}
        try:
            index = json.loads((self._parts / _MANIFEST_FILE).read_bytes())
            self.format: int = index["format"]
            self.manifest: Manifest = index["manifest"]
            self.keys: list[str] = index["keys"]
        except FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError:
            raise InputError(
                f"{self.directory} is not a folder of fastcov's results: it has no readable "
                f"{_PARTS_DIRECTORY}/{_MANIFEST_FILE}. Check the path."
            ) from None
        if self.format not in READABLE_FORMATS:
            raise InputError(
                f"{self.directory} has format {self.format}, from a later release. Upgrade fastcov."
            )
        if not isinstance(self.manifest, dict) or not isinstance(self.keys, list):
            raise InputError(f"{self._parts / _MANIFEST_FILE} is damaged. Give `out` a new folder.")
        self._stems = {key: f"{number:06d}" for number, key in enumerate(self.keys, 1)}

    @classmethod
    def claim_directory(
        cls, directory: str | os.PathLike[str], manifest: Manifest, keys: Sequence[str], format: int = FORMAT
    ) -> Self:
        """Start a store, or continue one.

        Args:
            directory: A new or empty directory, or a store with the same manifest and keys.
            manifest: The JSON values that fix the results.
            keys: The tasks' keys.
            format: The format of the results that will be saved in it.

        Returns:
            The store.
        """
        directory = Path(directory)
        cls.validate_directory(directory, manifest)
        if not (directory / _PARTS_DIRECTORY).exists():
            index = {"format": format, "manifest": manifest, "keys": list(keys)}
            _create_parts_directory(directory, json.dumps(index, indent=1).encode())
        store = cls(directory)
        store.require_manifest(manifest, keys)
        store._remove_stale_drafts()
        return store

    @classmethod
    def validate_directory(cls, directory: Path, manifest: Manifest) -> None:
        """Refuse, before any work is done, a `directory` that has other files or results of another `manifest`."""
        if directory.exists() and not directory.is_dir():
            raise InputError(f"{directory} is a file. Give `out` a new or empty folder.")
        names = sorted(path.name for path in directory.glob("[!.]*"))
        if (directory / _PARTS_DIRECTORY / _MANIFEST_FILE).exists():
            cls(directory).require_manifest(manifest)
        elif names:
            raise InputError(
                f"{directory} holds files that fastcov did not make, such as {names[0]}. "
                "Give `out` a new or empty folder."
            )

    def require_manifest(self, manifest: Manifest, keys: Sequence[str] | None = None) -> None:
        """Refuse to mix these results with those of another `manifest` or other `keys`."""
        changes = list(_describe_differences(self.manifest, json.loads(json.dumps(manifest))))
        if changes or (keys is not None and list(keys) != self.keys):
            raise InputError(
                f"{self.directory} holds results of other inputs or settings: "
                f"{'; '.join(changes[:4]) or 'its tasks differ'}. Restore them, or give `out` a new folder."
            )

    def list_finished_keys(self) -> list[str]:
        """List the keys that have a result, in order."""
        names = set(os.listdir(self._parts))
        return [key for key, stem in self._stems.items() if f"{stem}.zip" in names]

    def read_failures(self) -> dict[str, str]:
        """Read the reason for each key whose last attempt failed, in order."""
        names = set(os.listdir(self._parts))
        return {
            key: (self._parts / f"{stem}.failed").read_text("utf-8", "replace")
            for key, stem in self._stems.items()
            if f"{stem}.failed" in names and f"{stem}.zip" not in names
        }

    def list_pending_keys(self) -> list[str]:
        """List the keys that have neither a result nor a failure, in order."""
        attempted = {*self.read_failures(), *self.list_finished_keys()}
        return [key for key in self.keys if key not in attempted]

    def require_all_attempted(self) -> None:
        """Refuse to write outputs while any key is pending."""
        pending = self.list_pending_keys()
        if pending:
            raise InputError(
                f"These parts of {self.directory} have not been run: {format_names(pending)}. Run the shards that "
                "are missing or were stopped, then merge again."
            )

    def save_outcome(self, key: str, outcome: bytes | str) -> None:
        """Store the `outcome` of the task `key`: a packed record, or the reason for a failure."""
        if isinstance(outcome, str):
            suffix = "failed"
            content = outcome.encode(errors="replace")
        else:
            suffix = "zip"
            buffer = io.BytesIO(outcome)
            with zipfile.ZipFile(buffer, "a") as archive:
                archive.comment = self._compute_checksum(key, archive)
            content = buffer.getvalue()
        with self._create_draft() as draft:
            _write_durably(draft, content)
            draft.replace(self._parts / f"{self._stems[key]}.{suffix}")

    def read_record[Record](
        self, key: str, record_type: type[Record], keys: Collection[str] | None = None
    ) -> Record:
        """Read one task's result.

        Args:
            key: The task's key.
            record_type: The type of its result.
            keys: The result's top-level keys to read. The default is all.

        Returns:
            The result.
        """
        with self.open_part(key) as archive:
            return unpack_record(archive, record_type, keys)

    @contextlib.contextmanager
    def open_part(self, key: str) -> Iterator[zipfile.ZipFile]:
        """Open and verify the archive of the task `key`. Any error while it is read is reported as damage."""
        path = self._parts / f"{self._stems[key]}.zip"
        try:
            with zipfile.ZipFile(path) as archive:
                # A manifest that has a digest of the code is of a release that writes checksums.
                has_checksum = archive.comment or "code" in self.manifest
                if has_checksum and archive.comment != self._compute_checksum(key, archive):
                    raise ValueError(f"it is not the result of {key} in this run")
                yield archive
        except MemoryError, PermissionError:
            raise
        except Exception as error:  # zip, zlib, JSON, Parquet and NumPy each have their own
            raise InputError(f"{path} is damaged ({error}). Delete it and run the command again.") from None

    def _compute_checksum(self, key: str, archive: zipfile.ZipFile) -> bytes:
        """Ties a part's members to its key and its run, so that no other part can be taken for it."""
        members = [(member.filename, member.CRC) for member in archive.infolist()]
        identity = json.dumps([self.manifest, key, members], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest().encode()

    def import_outcomes(self, other: Store) -> None:
        """Copy the outcomes that the store of an `other` shard has and this one lacks."""
        other.require_manifest(self.manifest, self.keys)
        finished = set(self.list_finished_keys())
        for key in set(other.list_finished_keys()) - finished:
            with other.open_part(key) as archive:  # a damaged copy must not pass for a result
                damaged_member = archive.testzip()
                if damaged_member is not None:
                    raise ValueError(f"{damaged_member} fails its CRC")
            self.save_outcome(key, (other._parts / f"{self._stems[key]}.zip").read_bytes())
        for key, reason in other.read_failures().items():
            if key not in finished:
                self.save_outcome(key, reason)

    @contextlib.contextmanager
    def publish_file(self, name: str) -> Iterator[BinaryIO]:
        """Write the file `name` at the top of the directory. A file that the user wrote or edited is kept."""
        target = self.directory / name
        with self._create_draft() as draft:
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            digest = hash_file(draft)
            self._get_marker_path(digest).touch()
            if target.exists() and not self._get_marker_path(hash_file(target)).exists():
                backups = (
                    target.with_stem(f"{target.stem}.edited-{number}") for number in itertools.count(1)
                )
                backup = target.rename(next(path for path in backups if not path.exists()))
                _logger.warning("%s was not as fastcov wrote it, and is kept as %s.", target, backup.name)
            draft.replace(target)
        self.published_digests[name] = digest

    def _get_marker_path(self, digest: str) -> Path:
        """The empty file that shows that fastcov wrote the content whose SHA-256 is `digest`."""
        return self._parts / f"{_MARKER_PREFIX}{digest[:32]}"

    @contextlib.contextmanager
    def _create_draft(self) -> Iterator[Path]:
        draft = self._parts / f"{_DRAFT_PREFIX}{uuid.uuid4().hex}"
        try:
            with _report_write_errors(self.directory):
                yield draft
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()

    def _remove_stale_drafts(self) -> None:
        """Remove those of killed runs. A recent draft may be a live run's."""
        for draft in self._parts.glob(f"{_DRAFT_PREFIX}*"):
            with contextlib.suppress(OSError):
                if time.time() - draft.stat().st_mtime > _DRAFT_TIMEOUT_SECONDS:
                    draft.unlink()


def hash_file(path: Path) -> str:
    """Compute the SHA-256 of the file at `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_output_digests(directory: Path) -> tuple[str, ...]:
    """List the start of the SHA-256 of every file that a store in `directory` has published."""
    markers = (directory / _PARTS_DIRECTORY).glob(f"{_MARKER_PREFIX}*")
    return tuple(path.name.removeprefix(_MARKER_PREFIX) for path in markers)


def _create_parts_directory(directory: Path, index: bytes) -> None:
    """Renaming a directory fails if the new name holds anything, so one of several racing runs wins."""
    draft = directory / f"{_DRAFT_PREFIX}{uuid.uuid4().hex}"
    with _report_write_errors(directory):
        try:
            draft.mkdir(parents=True)
            _write_durably(draft / _MANIFEST_FILE, index)
            draft.rename(directory / _PARTS_DIRECTORY)
        except OSError:
            shutil.rmtree(draft, ignore_errors=True)
            if not (directory / _PARTS_DIRECTORY / _MANIFEST_FILE).exists():
                raise


def _write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextlib.contextmanager
def _report_write_errors(directory: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write to {directory}: {error.strerror or error}. Finished results are safe. Free some "
            "space or make the folder writable, then run the same command again to go on."
        ) from error


def _describe_differences(old: object, new: object, name: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _describe_differences(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif old != new:
        is_short = len(f"{old}{new}") < 60
        yield f"{name} was {old} and is now {new}" if is_short else f"{name} changed"
