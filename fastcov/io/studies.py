"""Load several studies of one trait as one locus. Each has its own file and LD, and all share variant ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Unpack, cast

import numpy as np
import polars as pl

from fastcov.data.multi_study import join_loci
from fastcov.errors import InputError
from fastcov.io.candidates import IDENTITY_SCHEMA, build_candidate_table
from fastcov.io.harmonisation.match_summary import MatchSummary
from fastcov.io.harmonisation.matching import harmonise_variants
from fastcov.io.harmonisation.ref_allele import adopt_best_ref
from fastcov.io.harmonisation.untested import build_unique_ids
from fastcov.io.ld.directory import LDDirectory
from fastcov.io.ld.matrix import LDMatrix
from fastcov.io.ld.source import LDSource
from fastcov.io.load import CommonLoadOptions, LoadedLocus, LoadOptions, load_locus
from fastcov.io.text.files import FilePath

_PER_STUDY_OPTIONS = ("panel", "ld", "ld_n", "samples", "n", "n_cases", "n_controls", "columns")

type PerStudy[T] = T | Sequence[T | None] | None


class StudiesOptions(CommonLoadOptions, total=False):
    """The keywords of `load_studies`: those of `load_locus`, where these may have a value for each study."""

    ld: PerStudy[FilePath | LDMatrix | LDDirectory]
    ld_n: PerStudy[int]
    panel: PerStudy[FilePath | LDSource]
    columns: PerStudy[Mapping[str, str]]
    samples: PerStudy[FilePath | Iterable[str]]
    n: PerStudy[float]
    n_cases: PerStudy[float]
    n_controls: PerStudy[float]


@dataclass(frozen=True)
class MultiStudyMatchSummary(MatchSummary):
    """The first study's summary, extended with those of all the studies.

    Attributes:
        studies: Each study's summary, by name.
    """

    studies: dict[str, MatchSummary] = field(default_factory=dict)

    def sentences(self) -> list[str]:
        """Describe every study's summary in text.

        Returns:
            Each study's lines, prefixed with its name.
        """
        return [f"{name}: {line}" for name, summary in self.studies.items() for line in summary.sentences()]


@dataclass(frozen=True, eq=False)
class LoadedStudies(LoadedLocus):
    """Several studies joined as one locus. A row of `variants` has the values of the `study` that it names.

    Attributes:
        studies: Each study's own locus, by name.
    """

    studies: dict[str, LoadedLocus]


def load_studies(sumstats: Sequence[FilePath], **options: Unpack[StudiesOptions]) -> LoadedLocus:
    """Read one locus of several studies of a trait, and match their variants by position and alleles.

    Args:
        sumstats: A file for each study.
        **options: Those of `load_locus`. `panel` or `ld` is a list with an entry for each study. So are any of
            `ld_n`, `samples`, `n`, `n_cases` and `n_controls`, and `columns` may be. The others apply to all.

    Returns:
        What `load_locus` returns, for the joined studies. With several, `studies` has each by name.
    """
    options_by_study = split_study_options(len(sumstats), options)
    if len(sumstats) == 1:
        return load_locus(sumstats[0], **options_by_study[0])
    studies = {}
    for name, path, study_options in zip(
        derive_study_names(sumstats), sumstats, options_by_study, strict=True
    ):
        with prefix_errors(name):
            studies[name] = load_locus(path, **study_options)
    return join_studies(studies)


@contextmanager
def prefix_errors(study: str) -> Iterator[None]:
    """Name the study in any `InputError` that the block raises.

    Args:
        study: The study's name.
    """
    try:
        yield
    except InputError as error:
        raise InputError(f"{study}: {error}") from None


def split_study_options(study_count: int, options: StudiesOptions) -> list[LoadOptions]:
    """Distribute the options that have a value for each study.

    Args:
        study_count: The number of files of statistics.
        options: The keywords of `load_studies`.

    Returns:
        The keywords of `load_locus` for each study.
    """
    if not study_count:
        raise InputError("Give a file of summary statistics.")
    options_by_study = [dict(options) for _ in range(study_count)]
    for name in _PER_STUDY_OPTIONS:
        option = options.get(name)
        if _is_shared_option(name, option, study_count):
            continue
        values = option if isinstance(option, list | tuple) else [option]
        if len(values) != study_count:
            value_noun = "value" if len(values) == 1 else "values"
            file_noun = "file" if study_count == 1 else "files"
            raise InputError(
                f"`{name}` has {len(values)} {value_noun} for {study_count} {file_noun} of statistics. "
                "Give one for each, in the same order."
            )
        for study_options, value in zip(options_by_study, values, strict=True):
            study_options[name] = value
    lacks_ld = any(study.get("panel") is None and study.get("ld") is None for study in options_by_study)
    if study_count > 1 and lacks_ld:
        raise InputError("Each of several studies needs its own LD. Give `panel` or `ld` for each.")
    return cast(list[LoadOptions], options_by_study)


def derive_study_names(paths: Sequence[FilePath]) -> list[str]:
    """Name studies after their files.

    Args:
        paths: A file for each study. No file may be repeated.

    Returns:
        The first of these that is unique: the file names without suffixes, the file names, or "study N".
    """
    numbered_names = [f"study {number}" for number in range(1, len(paths) + 1)]
    files = [
        Path(path if isinstance(path, str | PathLike) else name)
        for path, name in zip(paths, numbered_names, strict=True)
    ]
    if len({file.resolve() for file in files}) < len(files):
        raise InputError(
            "A file of statistics is given twice, which would count its evidence twice. Give it once."
        )
    file_names = [file.name for file in files]
    for names in ([name.partition(".")[0] for name in file_names], file_names):
        if all(names) and len(set(names)) == len(names):
            return names
    return numbered_names


def join_studies(studies: Mapping[str, LoadedLocus]) -> LoadedLocus:
    """Join the same locus of several studies.

    Args:
        studies: The studies that have variants in the locus, by name.

    Returns:
        One locus, in which a variant has the id of the first study that tested it.
    """
    if len(studies) == 1:
        ((name, study),) = studies.items()
        summary = replace(study.account, notes=[*study.account.notes, f"Only {name} has variants here."])
        return replace(study, variants=study.variants.with_columns(study=pl.lit(name)), account=summary)
    chromosomes = {study.locus.chromosome for study in studies.values()} - {None}
    if len(chromosomes) > 1:
        raise InputError(f"The studies are of {len(chromosomes)} chromosomes. Give the same locus of each.")
    renamed = dict(zip(studies, _assign_shared_ids(list(studies.values())), strict=True))
    locus = join_loci([study.locus for study in renamed.values()], list(renamed))
    tables = [study.variants.with_columns(study=pl.lit(name)) for name, study in renamed.items()]
    variants = pl.concat(tables, how="diagonal_relaxed")[locus.alignment.find_source_rows(tables)]
    untested_in_any = pl.concat((study.untested for study in renamed.values()), how="diagonal_relaxed")
    untested_in_any = untested_in_any.unique("id", keep="first", maintain_order=True)
    untested_ids = pl.DataFrame({"id": locus.untested_ids.tolist()}, {"id": pl.String})
    untested = untested_ids.join(untested_in_any, "id", how="left", maintain_order="left")
    candidates = pl.concat(map(build_candidate_table, renamed.values()))
    variants = adopt_best_ref(variants, candidates)
    untested = adopt_best_ref(untested, candidates)
    summaries = {name: study.account for name, study in renamed.items()}
    summary = MultiStudyMatchSummary(**vars(next(iter(summaries.values()))), studies=summaries)
    return LoadedStudies(locus, variants, summary, untested, renamed)


def _is_shared_option(name: str, value: object, study_count: int) -> bool:
    """Whether every study receives `value` unchanged."""
    if not isinstance(value, list | tuple):
        return value is None or name == "columns"
    # For one study, a list without paths holds the sample ids themselves.
    return name == "samples" and study_count == 1 and not any(isinstance(item, PathLike) for item in value)


def _assign_shared_ids(studies: list[LoadedLocus]) -> list[LoadedLocus]:
    tables = [build_candidate_table(study).select(*IDENTITY_SCHEMA, "tested") for study in studies]
    union = tables[0]
    union_rows = [np.arange(union.height)]  # for each study, the row in `union` of each of its candidates
    for table in tables[1:]:
        # Each study has its own effects, so signs do not matter; nor can frequencies help, across ancestries.
        matched_rows = harmonise_variants(table, union, signed=False)["column"]
        is_new = (matched_rows < 0) | ~matched_rows.is_first_distinct()
        union_rows.append(np.where(is_new, union.height + is_new.cum_sum().to_numpy() - 1, matched_rows))
        union = pl.concat([union, table.filter(is_new)])
    candidates = pl.concat(tables).with_columns(union_row=np.concatenate(union_rows))
    candidates = candidates.sort("union_row", ~pl.col("tested"), maintain_order=True)
    representatives = candidates.filter(pl.col("union_row").is_first_distinct())
    ids = np.array(build_unique_ids(representatives, representatives["id"].clear()), dtype=object)
    return [_rename_candidates(study, ids[rows]) for study, rows in zip(studies, union_rows, strict=True)]


def _rename_candidates(loaded: LoadedLocus, ids: np.ndarray) -> LoadedLocus:
    locus = loaded.locus.rename_candidates(ids)
    return replace(
        loaded,
        locus=locus,
        variants=loaded.variants.with_columns(id=pl.Series(ids[: len(locus)].tolist(), dtype=pl.String)),
        untested=loaded.untested.with_columns(id=pl.Series(locus.untested_ids.tolist(), dtype=pl.String)),
    )
