"""What fixes a run's results, so that a directory never mixes two runs: inputs by content, and settings."""

import functools
import hashlib
import json
import platform
from collections.abc import Sequence
from dataclasses import asdict
from importlib import metadata
from os import PathLike
from pathlib import Path

import msgspec
import numpy as np

from fastcov import __version__
from fastcov.batch.records import RUN_KIND, RunManifest
from fastcov.batch.store import hash_file
from fastcov.data.validation import validate_positive
from fastcov.io import LDDirectory, LDMatrix, LDSource
from fastcov.io.harmonisation.variant_filter import VariantFilter
from fastcov.io.studies import StudiesOptions, split_study_options
from fastcov.io.sumstats.metadata import read_sidecar_metadata
from fastcov.io.text.files import FilePath, ensure_seekable_file, report_read_errors
from fastcov.kernels.parallel import parallel_map
from fastcov.output.run_info import FileDigest, ListDigest, LocusSelection, RunInputs, RunSettings, StudyFiles
from fastcov.pipeline.files import StudyInput
from fastcov.pipeline.settings import Settings

_MAX_FULLY_HASHED_BYTES = 256 << 20
_BLOCK_COUNT = 1024
_BLOCK_BYTES = 64 << 10
type _OpenedStudy = StudyInput[FilePath, LDMatrix | LDSource]


def pin_shared_inputs(options: StudiesOptions) -> StudiesOptions:
    """Make the `exclude` and `priors` of some `options` safe to read twice, since either may be a pipe."""
    pinned = options.copy()
    pinned["exclude"] = VariantFilter.from_options(None, None, options.get("exclude")).exclude or None
    priors = options.get("priors")
    if isinstance(priors, str | PathLike):
        pinned["priors"] = ensure_seekable_file(priors)
    return pinned


def build_manifest(
    studies: Sequence[_OpenedStudy],
    options: StudiesOptions,
    settings: Settings,
    seed: int,
    selection: LocusSelection,
    *,
    annotations: Sequence[FilePath] = (),
    learn_effects: bool = False,
) -> RunManifest:
    """Describe a run. Directories are left out, so inputs may move and a shared result reveals no path.

    Args:
        studies: The opened studies.
        options: The keywords that they were opened with, from `pin_shared_inputs`.
        settings: The options of fine-mapping.
        seed: The run's seed.
        selection: How its loci are chosen.
        annotations: The files of annotations.
        learn_effects: Whether the prior on effects is to be learned.

    Returns:
        The manifest.
    """
    study_files = [_digest_study(study) for study in studies]
    exclude = options.get("exclude")
    priors = options.get("priors")
    inputs = RunInputs(
        **study_files[0],
        exclude=digest_list(sorted(exclude)) if isinstance(exclude, frozenset) else None,
        priors=digest_table(Path(priors)) if isinstance(priors, str | PathLike) else None,
    )
    if len(studies) > 1:
        inputs["studies"] = study_files
    if annotations:
        inputs["annotations"] = [digest_large_file(Path(path)) for path in annotations]
    return RunManifest(
        kind=RUN_KIND,
        fastcov=__version__,
        code=compute_code_digest(),
        inputs=inputs,
        settings=_describe_settings(len(studies), options, settings, seed, selection, learn_effects),
    )


@functools.cache
def compute_code_digest() -> str:
    """Hash the source, since two states of it may have the same version.

    Returns:
        The SHA-256 of every Python file of the package.
    """
    root = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("[!.]*.py")):
        digest.update(f"{name}\n{(root / name).read_text('utf-8')}".encode())
    return digest.hexdigest()


def digest_list(words: list[str]) -> ListDigest:
    """Count and hash a list of `words` that is too long, or too private, to store."""
    return ListDigest(count=len(words), sha256=hashlib.sha256("\n".join(words).encode()).hexdigest())


def get_versions() -> dict[str, str]:
    """Give the versions of Python and of the libraries that shape results."""
    libraries = {name: metadata.version(name) for name in ("numba", "numpy", "polars", "scipy")}
    return {"fastcov": __version__, "python": platform.python_version(), **libraries}


def _describe_settings(
    study_count: int,
    options: StudiesOptions,
    settings: Settings,
    seed: int,
    selection: LocusSelection,
    learn_effects: bool,
) -> RunSettings:
    study_values = [
        {
            "n": _validate_sample_size("`n`", study.get("n")),
            "n_cases": _validate_sample_size("`n_cases`", study.get("n_cases")),
            "n_controls": _validate_sample_size("`n_controls`", study.get("n_controls")),
            "columns": dict(study.get("columns") or {}),
            "ld_n": study.get("ld_n"),
        }
        for study in split_study_options(study_count, options)
    ]
    values = {
        **selection,
        **asdict(settings),
        **{
            name: value if study_count == 1 else [study[name] for study in study_values]
            for name, value in study_values[0].items()
        },
        "seed": seed,
        "trait": options.get("trait"),
        "min_maf": options.get("min_maf"),
        "min_info": options.get("min_info"),
        "learn_effects": bool(learn_effects),
        "in_sample": bool(options.get("in_sample")),
    }
    plain_values = json.loads(json.dumps(values, default=lambda value: np.asarray(value).tolist()))
    return msgspec.convert(plain_values, RunSettings, strict=False)


def _validate_sample_size(name: str, size: float | None) -> float | None:
    return None if size is None else validate_positive(name, size)


def _digest_study(study: _OpenedStudy) -> StudyFiles:
    path = Path(study.sumstats)
    sumstats = digest_table(path)
    sumstats["sample_sizes_beside"] = read_sidecar_metadata(path)
    samples = None if study.source is None else study.source.samples
    return StudyFiles(
        sumstats=sumstats,
        panel=_digest_ld_source(study.source),
        samples=None if samples is None else digest_list(sorted(samples)),
    )


def digest_table(path: Path) -> FileDigest:
    """Hash all of the file at `path`."""
    with report_read_errors(path):
        name = "standard input" if path.parent == Path("/dev/fd") else path.name
        return FileDigest(name=name, bytes=path.stat().st_size, sha256=hash_file(path))


def _digest_ld_source(source: LDMatrix | LDSource | None) -> list[FileDigest]:
    """A directory may have thousands of files, so it is one entry, and they share the bytes that may be read."""
    if source is None:
        return []
    if not isinstance(source, LDDirectory):
        return parallel_map(digest_large_file, source.files)
    block_count = max(_MAX_FULLY_HASHED_BYTES // _BLOCK_BYTES // len(source.files), 2)
    files = [_sample_file(path, block_count * _BLOCK_BYTES, block_count) for path in source.files]
    return [
        FileDigest(
            name=source.name,
            files=len(files),
            bytes=sum(file["bytes"] for file in files),
            sampled_sha256=digest_list(list(map(json.dumps, files)))["sha256"],
        )
    ]


def digest_large_file(path: Path) -> FileDigest:
    """Hash the file at `path`: all of it, or evenly spaced blocks if it is large."""
    return _sample_file(path, _MAX_FULLY_HASHED_BYTES, _BLOCK_COUNT)


def _sample_file(path: Path, max_fully_hashed_bytes: int, block_count: int) -> FileDigest:
    """LD can run to terabytes, which every shard would read, so a large file is sampled evenly.

    The last block is among those read, and there a zip or gzip file keeps the checksum of all its content.
    """
    with report_read_errors(path):
        size = path.stat().st_size
        if size <= max_fully_hashed_bytes:
            return FileDigest(name=path.name, bytes=size, sha256=hash_file(path))
        digest = hashlib.sha256()
        with path.open("rb") as file:
            for block in range(block_count):
                file.seek((size - _BLOCK_BYTES) * block // (block_count - 1))
                digest.update(file.read(_BLOCK_BYTES))
    return FileDigest(name=path.name, bytes=size, sampled_sha256=digest.hexdigest())
