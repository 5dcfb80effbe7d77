"""Load a locus from its studies' files and fit it. Every command and every task of a run goes through here."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastcov.data.locus import Locus
from fastcov.io import LDMatrix, LDSource, LoadedLocus, Region, Sumstats, load_locus
from fastcov.io.load import LoadOptions, open_ld_source
from fastcov.io.studies import (
    StudiesOptions,
    derive_study_names,
    join_studies,
    prefix_errors,
    split_study_options,
)
from fastcov.io.text.files import FilePath, ensure_seekable_file
from fastcov.pipeline.finemap import finemap_locus, validate_selection
from fastcov.pipeline.settings import Settings
from fastcov.results.signals import Signals


@dataclass(frozen=True)
class StudyInput[Statistics: (FilePath | Sumstats), Source: (LDMatrix | LDSource)]:
    """One study.

    Attributes:
        name: Its name in messages and tables.
        sumstats: Its file, or the statistics that were read from it.
        source: Its opened LD, if it has any.
        options: The other keywords of `load_locus`.
    """

    name: str
    sumstats: Statistics
    source: Source | None
    options: LoadOptions


type AnyStudyInput = StudyInput[FilePath | Sumstats, LDMatrix | LDSource]


class FittedLocus(NamedTuple):
    """What was `loaded` from a locus's files, and its `signals`."""

    loaded: LoadedLocus
    signals: Signals


def open_studies(
    paths: Sequence[FilePath], options: StudiesOptions
) -> list[StudyInput[FilePath, LDMatrix | LDSource]]:
    """Open each study's LD. The statistics are not read yet.

    Args:
        paths: A file of statistics for each study.
        options: The keywords of `load_studies`.

    Returns:
        The studies. A pipe is replaced by a copy, which can be read more than once.
    """
    study_options = split_study_options(len(paths), options)
    studies = []
    for name, path, keywords in zip(derive_study_names(paths), paths, study_options, strict=True):
        with prefix_errors(name) if len(paths) > 1 else nullcontext():
            source = open_study_ld(keywords)
            studies.append(StudyInput(name, ensure_seekable_file(path), source, keywords))
    return studies


def open_study_ld(options: LoadOptions) -> LDMatrix | LDSource | None:
    """Open one study's LD.

    Args:
        options: The keywords of `load_locus`. Those that describe the LD are removed.

    Returns:
        The LD, or None if there is none.
    """
    return open_ld_source(
        options.pop("ld", None),
        options.pop("ld_n", None),
        options.pop("panel", None),
        options.pop("samples", None),
    )


def finemap_studies(
    studies: Sequence[AnyStudyInput],
    region: Region | str | None,
    settings: Settings,
    seed: int,
    *,
    find_owned_variants: Callable[[Locus], np.ndarray] | None = None,
    check_selection: bool = True,
) -> FittedLocus:
    """Load one locus of one or more studies, and fine-map it.

    Args:
        studies: The studies.
        region: The part of their files to use, or None for all.
        settings: The options of fine-mapping.
        seed: The seed of the fit.
        find_owned_variants: Gives the `is_owned` of `finemap_locus`, where loci overlap.
        check_selection: Whether to refuse a locus that does not pass `settings.selected_at`.

    Returns:
        What was loaded, and the signals.
    """
    loaded = _load_study(studies[0], region) if len(studies) == 1 else _load_joined_studies(studies, region)
    if check_selection:
        validate_selection(loaded.locus, settings)
    is_owned = None if find_owned_variants is None else find_owned_variants(loaded.locus)
    return FittedLocus(loaded, finemap_locus(loaded.locus, settings, seed, is_owned))


def _load_study(study: AnyStudyInput, region: Region | str | None) -> LoadedLocus:
    options = study.options.copy()
    options["region"] = region
    if isinstance(study.source, LDMatrix):
        options["ld"] = study.source
    else:
        options["panel"] = study.source
    return load_locus(study.sumstats, **options)


def _load_joined_studies(studies: Sequence[AnyStudyInput], region: Region | str | None) -> LoadedLocus:
    """A genome-wide study may lack a whole region, as many lack chromosome X. It is then left out."""
    studies_with_rows = [
        study
        for study in studies
        if not isinstance(study.sumstats, Sumstats) or study.sumstats.select_rows(region=region).table.height
    ]
    loaded = {}
    for study in studies_with_rows or studies:
        with prefix_errors(study.name):
            loaded[study.name] = _load_study(study, region)
    return join_studies(loaded)
