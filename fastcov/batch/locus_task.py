"""Fine-map one locus of a whole GWAS. This is the one path, on a workstation, in a shard or on Dask."""

from dataclasses import dataclass, replace

import numpy as np

from fastcov.batch.distant_peaks import explain_by_distant_peak
from fastcov.batch.loci import Peak, Site
from fastcov.batch.records import LocusPart, build_locus_part
from fastcov.data.locus import Locus
from fastcov.io import LDSource, LoadedLocus, Region, Sumstats
from fastcov.io.annotations.reader import Annotations
from fastcov.pipeline.files import FittedLocus, StudyInput, finemap_studies
from fastcov.pipeline.settings import Settings
from fastcov.pipeline.subthreshold_signals import build_subthreshold_results
from fastcov.results.result import Result

type GenomeWideStudy = StudyInput[Sumstats, LDSource]
_MIN_EDGE_DISTANCE = 100_000


@dataclass(frozen=True)
class LocusTask:
    """A site with each study's rows there. It `is_user_region` unless it was found by significance."""

    site: Site
    studies: list[GenomeWideStudy]
    annotations: Annotations | None
    settings: Settings
    seed: int
    is_user_region: bool


def run_locus_task(task: LocusTask) -> LocusPart:
    """Fit the locus of a `task`, and make what the run stores of it."""
    site = task.site
    region = site.region
    peaks = list(site.neighbours)
    fitted = _finemap_region(task, region)
    if not fitted.signals:
        # A neighbour's signal in the margin masks this locus's variants, or accounts for them.
        peaks += [
            Peak.from_table(fitted.loaded.variants, tag) for tag in fitted.signals.fit.result.tags.tolist()
        ]
        start, end = site.owned_span
        region = Region(region.chromosome, max(region.start, start), min(region.end, end))
        fitted = _finemap_region(task, region)

    def explain_signal(result: Result) -> str | None:
        return _explain_signal(task.studies, fitted.loaded, result, peaks)

    explanations = [explain_signal(result) for result in fitted.signals]
    results = [result for result, note in zip(fitted.signals, explanations, strict=True) if note is None]
    subthreshold = []
    if task.annotations and results:
        is_owned = site.is_owned(_get_positions(fitted.loaded.locus))
        subthreshold = build_subthreshold_results(fitted.signals, task.settings, task.seed, is_owned)
        results += [result for result in subthreshold if explain_signal(result) is None]

    part = build_locus_part(
        fitted, results, site.to_locus_site(task.seed), task.settings.selected_at, task.annotations
    )
    signals = []
    for signal, result in zip(part.record.result.signals, results, strict=True):
        position = _get_positions(result.locus)[result.lead_index]
        signals.append(
            replace(
                signal,
                owns_lead=bool(site.is_owned(position)),
                notes=_describe_edge_distance(region, position),
                is_subthreshold=result in subthreshold,
            )
        )
    locus = replace(part.record.result, signals=tuple(signals), notes=tuple(filter(None, explanations)))
    return replace(part, record=replace(part.record, result=locus))


def _finemap_region(task: LocusTask, region: Region) -> FittedLocus:
    """A set that straddles a boundary is stored on both sides, and one copy is chosen when tables are made."""
    return finemap_studies(
        task.studies,
        region,
        task.settings,
        task.seed,
        find_owned_variants=lambda locus: task.site.is_owned(_get_positions(locus)),
        check_selection=task.is_user_region,
    )


def _get_positions(locus: Locus) -> np.ndarray:
    assert locus.positions is not None  # its rows were selected by position
    return locus.positions


def _describe_edge_distance(region: Region, position: float) -> tuple[str, ...]:
    distance = int(min(position - region.start if region.start > 1 else np.inf, region.end - position))
    if distance >= min(_MIN_EDGE_DISTANCE, (region.end - region.start) / 10):
        return ()
    return (
        f"The lead is {distance / 1000:.0f} kb from the edge of {region}; its proxies beyond that are left out.",
    )


def _explain_signal(
    studies: list[GenomeWideStudy], loaded: LoadedLocus, result: Result, peaks: list[Peak]
) -> str | None:
    """Only peaks of the lead's own study count, and only those outside: conditioning has weighed the others."""
    lead = Peak.from_table(loaded.variants, result.lead_index)
    conditional_z = float(result.z[result.lead_index] / result.noise_inflation)
    lead = replace(lead, z=max(lead.z, conditional_z, key=abs))
    study = next((study for study in studies if study.name == lead.study), studies[0])
    if not study.source:
        return None
    positions = _get_positions(loaded.locus)
    distant_peaks = [
        peak
        for peak in peaks
        if peak.study in (None, study.name) and not positions.min() <= peak.position <= positions.max()
    ]
    return explain_by_distant_peak(lead, distant_peaks, study.source, loaded.locus.signed)
