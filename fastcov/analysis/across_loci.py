"""The analyses across a run's loci: duplicate signals, annotations, and study-wide sets."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypedDict

import numpy as np

from fastcov.analysis.duplicate_signals import (
    Duplicate,
    SignalKey,
    SignalSummary,
    find_duplicate_signals,
    summarise_signals,
)
from fastcov.analysis.enrichment import AnnotatedLocus, Enrichment, learn_enrichment
from fastcov.analysis.reweighting import AnnotationInputs, reweight_record
from fastcov.analysis.study_wide import MIN_SIGNALS, StudyWide, allocate_misses
from fastcov.io.annotations.genes import Genes
from fastcov.kernels.parallel import parallel_map
from fastcov.results.locus_result import LocusRecord, LocusResult, LocusSite, SignalResult, StudyWideSet

_MAX_CACHED_BYTES = 256 << 20
_SEGMENT_WIDTH = 10_000_000


class RecordSource(Protocol):
    """The stored loci of a run. They are read again at each pass, since all may not fit in memory."""

    def read_record(self, locus: str) -> LocusRecord:
        """Read the locus with this name."""

    def read_annotation_inputs(self, locus: str) -> AnnotationInputs:
        """Read what re-weighting needs of the locus with this name."""


class StudyWideBuilder(Protocol):
    """Builds the study-wide sets of distinct signals, or returns None if they are too few."""

    def __call__(
        self, signals: Sequence[SignalSummary], target: float, effect_weights: tuple[float, ...] | None
    ) -> StudyWide | None: ...


class StudyWideSummary(TypedDict):
    """The totals of the study-wide sets, as run.json has them."""

    signals: int
    variants: int
    standard_variants: int
    corrected_variants: int
    mean_mass: float
    cutoff: float
    effects: list[float]
    weights: list[float]


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions:
    """The settings of a run that the analyses depend on.

    Attributes:
        target: The coverage target.
        tested_only: Whether sets leave out untested variants.
        keep_duplicates: Whether a duplicate signal stays in its locus, as it does in the user's own regions.
        has_annotations: Whether the loci were stored with annotations.
        effect_weights: The weights of the prior on effects, if they are not the default ones.
        genes: The genes among which to find each lead's nearest.
        holds_out_segments: Whether enrichment is learned with a segment held out, and not a whole chromosome.
    """

    target: float
    tested_only: bool
    keep_duplicates: bool
    has_annotations: bool
    effect_weights: tuple[float, ...] | None
    genes: Genes | None
    holds_out_segments: bool = False

    def get_fold(self, site: LocusSite) -> str:
        """Name the part of the genome that is held out when the prior of a `site` is learned."""
        if not self.holds_out_segments:
            return str(site.chromosome)
        return f"{site.chromosome}:{(site.start or 0) // _SEGMENT_WIDTH}"


@dataclass(frozen=True, eq=False, kw_only=True)
class RunAnalysis:
    """What was found across the loci, with which `read_result` completes each one.

    Attributes:
        source: The stored loci.
        options: The run's settings.
        duplicates: For each locus, its signals that another locus reports.
        enrichment: The annotations' enrichment, if there are annotations and signals.
        study_wide_sets: Each distinct signal's study-wide set.
        study_wide_summary: Their totals, or None if the signals are too few for such sets.
    """

    source: RecordSource
    options: AnalysisOptions
    duplicates: Mapping[str, Mapping[int, Duplicate]]
    enrichment: Enrichment | None = None
    study_wide_sets: Mapping[SignalKey, StudyWideSet] | None = None
    study_wide_summary: StudyWideSummary | None = None

    def read_result(self, locus: str) -> LocusResult:
        """Read a locus, and apply every analysis to it.

        Args:
            locus: Its name.

        Returns:
            Its final result.
        """
        record = self.read_reweighted_record(locus)
        signals = [self._add_study_wide_set(signal, record) for signal in record.result.signals]
        genes = self.options.genes
        if genes:
            signals = [_add_nearest_gene(signal, record.result, genes) for signal in signals]
        return replace(record.result, signals=tuple(signals), genes=genes)

    def read_reweighted_record(self, locus: str) -> LocusRecord:
        """Read the `locus` with this name, resolve its duplicate signals, and apply any annotations."""
        record = self.source.read_record(locus)
        result = _resolve_duplicates(
            record.result, self.duplicates.get(locus, {}), self.options.keep_duplicates
        )
        if self.enrichment is None or not result.signals:
            return replace(record, result=result)
        result = replace(result, pip_without_annotations=result.pip)
        fold = self.options.get_fold(result.site)
        if not self.enrichment.held_out[fold].any():
            signals = tuple(signal for signal in result.signals if not signal.is_subthreshold)
            return replace(record, result=replace(result, signals=signals))
        inputs = self.source.read_annotation_inputs(locus)
        ratios = self.enrichment.compute_prior_ratios(inputs.values, inputs.prior, fold)
        return reweight_record(
            replace(record, result=result), inputs, ratios, tested_only=self.options.tested_only
        )

    def _add_study_wide_set(self, signal: SignalResult, record: LocusRecord) -> SignalResult:
        if self.study_wide_sets is None:
            return signal
        key = SignalKey(record.result.site.name, signal.posterior_row)
        study_wide = self.study_wide_sets.get(key) or StudyWideSet(
            members=signal.corrected.members, probability=None
        )
        if record.posterior is not None:
            probability = record.posterior.to_posterior().compute_probability(study_wide.members)
            study_wide = replace(study_wide, probability=probability)
        return replace(signal, study_wide=study_wide)


def build_study_wide_sets(
    signals: Sequence[SignalSummary], target: float, effect_weights: tuple[float, ...] | None
) -> StudyWide | None:
    """Build study-wide sets from the signals' posteriors.

    Args:
        signals: Distinct signals.
        target: The share of the sets that are to hold their cause.
        effect_weights: The weights of the prior on effects, if they are not the default ones.

    Returns:
        The sets, or None if the signals are too few.
    """
    if len(signals) < MIN_SIGNALS:
        return None
    peaks = np.array([signal.max_abs_z for signal in signals])
    return allocate_misses([signal.posterior for signal in signals], target, peaks, effect_weights)


def analyse_loci(
    source: RecordSource,
    sites: Sequence[LocusSite],
    options: AnalysisOptions,
    build_sets: StudyWideBuilder = build_study_wide_sets,
) -> RunAnalysis:
    """Run the analyses in order.

    Args:
        source: The stored loci.
        sites: The loci that have a result.
        options: The run's settings.
        build_sets: Builds the study-wide sets.

    Returns:
        What was found, from which each locus's final result can be read.
    """
    summaries = parallel_map(lambda site: summarise_signals(source.read_record(site.name).result), sites)
    duplicates = find_duplicate_signals(signal for signals in summaries for signal in signals)
    duplicates_by_locus: dict[str, dict[int, Duplicate]] = defaultdict(dict)
    for key, duplicate in duplicates.items():
        duplicates_by_locus[key.locus][key.posterior_row] = duplicate
    analysis = RunAnalysis(source=source, options=options, duplicates=duplicates_by_locus)

    if options.has_annotations and any(summaries):
        reported = {
            site: [
                signal for signal in signals if signal.key not in duplicates and not signal.is_subthreshold
            ]
            for site, signals in zip(sites, summaries, strict=True)
            if any(options.keep_duplicates or signal.key not in duplicates for signal in signals)
        }
        analysis = replace(analysis, enrichment=_learn_run_enrichment(source, reported, options))
        summaries = parallel_map(
            lambda site: summarise_signals(analysis.read_reweighted_record(site.name).result), list(reported)
        )

    distinct = [signal for signals in summaries for signal in signals if signal.key not in duplicates]
    if options.genes:
        options.genes.warn_of_missing_chromosomes(signal.chromosome for signal in distinct)
    if options.tested_only:  # the target could not be met without the untested variants
        distinct = [signal for signal in distinct if not signal.has_untested]
    sets = build_sets(distinct, options.target, options.effect_weights)
    if sets is None:
        return analysis
    study_wide_sets = {
        signal.key: StudyWideSet(members=members, probability=None, posterior=posterior, mass=float(mass))
        for signal, posterior, members, mass in zip(distinct, sets.q, sets.members, sets.mass, strict=True)
    }
    return replace(
        analysis, study_wide_sets=study_wide_sets, study_wide_summary=_summarise_sets(distinct, sets)
    )


def _resolve_duplicates(result: LocusResult, duplicates: Mapping[int, Duplicate], keep: bool) -> LocusResult:
    """Add a note to each duplicate signal; or remove it, and add the note to the locus."""
    if not duplicates:
        return result
    if keep:
        signals = [
            replace(signal, notes=(*signal.notes, duplicates[signal.posterior_row].note))
            if signal.posterior_row in duplicates
            else signal
            for signal in result.signals
        ]
        return replace(result, signals=tuple(signals))
    signals = [signal for signal in result.signals if signal.posterior_row not in duplicates]
    notes = [duplicate.note for duplicate in duplicates.values() if not duplicate.is_subthreshold]
    return replace(result, signals=tuple(signals), notes=(*result.notes, *notes))


def _learn_run_enrichment(
    source: RecordSource, signals: Mapping[LocusSite, list[SignalSummary]], options: AnalysisOptions
) -> Enrichment:
    sites = list(signals)
    cache: dict[int, AnnotatedLocus] = {}
    cached_bytes = 0

    def read_locus(index: int) -> AnnotatedLocus:
        nonlocal cached_bytes
        if index in cache:
            return cache[index]
        inputs = source.read_annotation_inputs(sites[index].name)
        posteriors = np.zeros((len(signals[sites[index]]), len(inputs.prior)))
        for posterior, signal in zip(posteriors, signals[sites[index]], strict=True):
            posterior[inputs.stored_rows] = signal.posterior
        locus = AnnotatedLocus(inputs.values, inputs.prior, posteriors)
        cached_bytes += sum(array.nbytes for array in locus)
        if cached_bytes < _MAX_CACHED_BYTES:
            cache[index] = locus
        return locus

    return learn_enrichment(read_locus, list(map(options.get_fold, sites)))


def _add_nearest_gene(signal: SignalResult, locus: LocusResult, genes: Genes) -> SignalResult:
    name, distance = genes.nearest(*locus.variants["chromosome", "position"].row(signal.lead_index))
    return replace(signal, nearest_gene=name, gene_distance=distance)


def _summarise_sets(signals: Sequence[SignalSummary], sets: StudyWide) -> StudyWideSummary:
    return StudyWideSummary(
        signals=len(signals),
        variants=sum(map(len, sets.members)),
        standard_variants=sum(len(signal.standard_hashes) for signal in signals),
        corrected_variants=sum(signal.corrected_size for signal in signals),
        mean_mass=round(float(sets.mass.mean()), 6),
        cutoff=float(f"{sets.cutoff:.6g}"),
        effects=sets.effects.round(6).tolist(),
        weights=sets.weights.round(6).tolist(),
    )
