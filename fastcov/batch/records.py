"""The records that a run stores in its parts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NotRequired, TypedDict

import polars as pl

from fastcov.analysis.reweighting import AnnotationInputs, collect_annotation_inputs
from fastcov.batch.store import Store
from fastcov.inference.selection import SelectedAt, find_passed_threshold
from fastcov.io.annotations.reader import Annotations
from fastcov.output.run_info import LearnedEffects, ReadSummary, RunInputs, RunSettings
from fastcov.pipeline.files import FittedLocus
from fastcov.results.locus_result import LocusRecord, LocusSite
from fastcov.results.recording import compact_record, record_locus, select_stored_rows
from fastcov.results.result import Result

HEADER_KEY = "the whole file"
RUN_KIND = "whole GWAS"


class RunManifest(TypedDict):
    """What fixes a run's results. `code` is a digest of the source, and `fastcov` its version."""

    kind: str
    fastcov: str
    code: NotRequired[str]
    inputs: RunInputs
    settings: RunSettings


@dataclass(frozen=True, eq=False, kw_only=True)
class RunHeader:
    """The record that precedes those of the loci.

    Attributes:
        read: How the statistics were read.
        sites: The loci.
        manhattan: The points of the Manhattan plot.
        annotation_names: The annotations' names, if there are any.
        effect_prior: The prior on effects, if it was learned.
        phenotypes: The rows of phenotypes.tsv, in a run of QTLs.
    """

    read: ReadSummary
    sites: tuple[LocusSite, ...]
    manhattan: pl.DataFrame
    annotation_names: tuple[str, ...] | None = None
    effect_prior: LearnedEffects | None = None
    phenotypes: pl.DataFrame | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class LocusPart:
    """A locus's `record`, and its `annotation_inputs` if it has annotations and a signal."""

    record: LocusRecord
    annotation_inputs: AnnotationInputs | None = None


@dataclass(frozen=True)
class RunRecords:
    """Reads the parts of a `store` of the current format."""

    store: Store

    def read_header(self) -> RunHeader:
        """Read the record of the whole file."""
        return self.store.read_record(HEADER_KEY, RunHeader)

    def read_record(self, locus: str) -> LocusRecord:
        """Read the locus with this name."""
        return self.store.read_record(locus, LocusPart, ["record"]).record

    def read_annotation_inputs(self, locus: str) -> AnnotationInputs:
        """Read what re-weighting needs of the locus with this name."""
        key = "annotation_inputs"
        return self.store.read_record(locus, dict[str, AnnotationInputs], [key])[key]


def build_locus_part(
    fitted: FittedLocus,
    results: Sequence[Result],
    site: LocusSite,
    selected_at: SelectedAt,
    annotations: Annotations | None = None,
) -> LocusPart:
    """Make what a run stores of a locus.

    Args:
        fitted: The locus and its fit.
        results: The signals to report.
        site: Which locus it is.
        selected_at: The run's setting. The tables give the P that it implies under every method.
        annotations: The annotations of the region, if the run has any.

    Returns:
        The part.
    """
    locus = record_locus(fitted.signals, results=results, loaded=fitted.loaded, site=site)
    signals = tuple(
        replace(
            signal, selected_at=find_passed_threshold(result.conditional_signal.statistics.z, selected_at)
        )
        for signal, result in zip(locus.signals, results, strict=True)
    )
    locus = replace(locus, signals=signals)
    posterior = fitted.signals.fit.posterior
    rows = select_stored_rows(locus, posterior, has_annotations=annotations is not None)
    return LocusPart(
        record=compact_record(locus, posterior, rows),
        annotation_inputs=collect_annotation_inputs(annotations, locus, results, rows)
        if annotations and results
        else None,
    )
