"""A GWAS as keyed tasks for the runner."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from fastcov.batch.effect_prior import learn_effect_prior
from fastcov.batch.loci import (
    Site,
    build_region_sites,
    build_trait_sites,
    derive_site_seed,
    find_sites,
    select_significant_rows,
)
from fastcov.batch.locus_task import GenomeWideStudy, LocusTask, run_locus_task
from fastcov.batch.manhattan import select_manhattan_points
from fastcov.batch.records import HEADER_KEY, LocusPart, RunHeader
from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.errors import InputError, format_names
from fastcov.io import LDDirectory, Panel, Priors, Region, Sumstats
from fastcov.io.annotations.reader import read_annotations
from fastcov.io.harmonisation.effect_allele import resolve_effect_allele
from fastcov.io.harmonisation.variant_filter import VariantFilter
from fastcov.io.qtl.phenotypes import TraitPosition
from fastcov.io.text.files import FilePath
from fastcov.output.run_info import FileSummary, LocusSelection, ReadSummary
from fastcov.pipeline.settings import Settings

_logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class RunPlan:
    """What all the loci of a run share. The loci are the user's `regions`, or else are found by `selection`.

    With `positions`, each is the window of one trait.
    """

    regions: list[Region] | None
    positions: list[TraitPosition] | None
    selection: LocusSelection
    variant_filter: VariantFilter
    priors: Priors | None
    annotation_paths: list[FilePath]
    settings: Settings
    learn_effects: bool
    seed: int


class RunTasks(Mapping[str, LocusTask | RunHeader]):
    """The header, and then a task for each locus. Rows outside the loci are released.

    Args:
        studies: The studies, with their statistics read.
        plan: What the loci share.
        preload_ld: Whether to look up each task's variants in the LD here, and not in the worker.
    """

    def __init__(self, studies: list[GenomeWideStudy], plan: RunPlan, *, preload_ld: bool) -> None:
        studies = _match_traits(list(map(_complete_positions, studies)))
        filtered = {study.name: plan.variant_filter.filter_rows(study.sumstats) for study in studies}
        sites, notes = _choose_sites(filtered, plan)
        notes += _warn_of_unknown_sample_sizes(studies, has_positions=plan.positions is not None)
        sizes = " and ".join(
            f"{sumstats.n_rows:,} rows ({sumstats.format})" for sumstats in filtered.values()
        )
        _logger.info(f"Read {sizes}. Loci: {len(sites):,}.")
        effect_prior = None
        # Studies of different sizes have different effects on the z scale, and the model has one prior for all.
        if plan.learn_effects and len(studies) == 1:
            threshold = plan.selection.get("threshold")
            effect_prior = learn_effect_prior(plan.settings, filtered[studies[0].name], sites, threshold)
        if effect_prior:
            plan = replace(
                plan, settings=replace(plan.settings, effect_weights=tuple(effect_prior["weights"]))
            )
        self._plan = plan
        self._preload_ld = preload_ld
        self._loci = {site.name: (site, [_select_site(study, site) for study in studies]) for site in sites}
        self._annotations = None
        if plan.annotation_paths and sites:
            tested = _list_variants(
                [study for _, site_studies in self._loci.values() for study in site_studies]
            )
            panels = [study.source for study in studies if isinstance(study.source, Panel)]
            self._annotations = read_annotations(
                plan.annotation_paths, [site.region for site in sites], tested, panels
            )
        self._header = RunHeader(
            read=_summarise_reading(filtered, notes),
            sites=tuple(site.to_locus_site(derive_site_seed(site, plan.seed)) for site in sites),
            manhattan=select_manhattan_points(list(filtered.values())),
            annotation_names=None if self._annotations is None else tuple(self._annotations.names),
            effect_prior=effect_prior,
        )

    def __iter__(self) -> Iterator[str]:
        return iter([HEADER_KEY, *self._loci])

    def __len__(self) -> int:
        return 1 + len(self._loci)

    def __getitem__(self, key: str) -> LocusTask | RunHeader:
        if key == HEADER_KEY:
            return self._header
        site, studies = self._loci[key]
        return LocusTask(
            site=site,
            studies=[self._prepare_study(study, site) for study in studies],
            annotations=self._annotations
            and self._annotations.select_locus(site.region, _list_variants(studies)),
            settings=self._plan.settings,
            seed=derive_site_seed(site, self._plan.seed),
            is_user_region=self._plan.regions is not None,
        )

    def _prepare_study(self, study: GenomeWideStudy, site: Site) -> GenomeWideStudy:
        """Give the study only this site's share of the inputs, since a task is sent to another process."""
        rows = study.sumstats.table
        source = study.source
        if self._preload_ld and source:
            source = source.preload_regions([site.region, *(peak.region for peak in site.neighbours)])
        options = study.options.copy()
        options["exclude"] = self._plan.variant_filter.restrict_to_rows(rows).exclude
        options["priors"] = self._plan.priors and self._plan.priors.select_locus_rows(rows)
        return replace(study, source=source, options=options)


def run_task(task: LocusTask | RunHeader) -> LocusPart | RunHeader:
    """Give the record to store for a `task` of `RunTasks`."""
    return run_locus_task(task) if isinstance(task, LocusTask) else task


def _complete_positions(study: GenomeWideStudy) -> GenomeWideStudy:
    """The statistics and the LD each get from the other the positions that they lack."""
    sumstats = study.sumstats
    source = study.source
    if source:
        sumstats = resolve_effect_allele(sumstats.fill_positions(source), source)
    elif not sumstats.has_positions:
        raise InputError(
            f"{sumstats.path} has no positions to find loci by. Give a `panel` that has its ids, or name the "
            "headers of chromosome and position with `columns`."
        )
    if isinstance(source, LDDirectory):
        source = source.locate_windows(sumstats.table)
    sumstats = replace(sumstats, path=Path(sumstats.path.name))  # reasons go into tables that are shared
    return replace(study, sumstats=sumstats, source=source)


def _match_traits(studies: list[GenomeWideStudy]) -> list[GenomeWideStudy]:
    """Files of one trait each may name it differently. Otherwise traits are matched by name."""
    traits = [set(study.sumstats.traits) for study in studies]
    if len(studies) == 1 or set.intersection(*traits):
        return studies
    if max(map(len, traits)) > 1:
        raise InputError(
            "The studies' files have no trait in common. Name their traits alike, or give one in each."
        )
    return [
        replace(
            study, sumstats=replace(study.sumstats, table=study.sumstats.table.drop("trait", strict=False))
        )
        for study in studies
    ]


def _select_site(study: GenomeWideStudy, site: Site) -> GenomeWideStudy:
    sumstats = study.sumstats
    if site.trait and site.trait not in sumstats.traits:
        return replace(study, sumstats=replace(sumstats, table=sumstats.table.clear()))
    return replace(study, sumstats=sumstats.select_rows(region=site.region, trait=site.trait))


def _list_variants(studies: list[GenomeWideStudy]) -> pl.DataFrame:
    columns = pl.selectors.by_name("id", "chromosome", "position", require_all=False)
    return pl.concat((study.sumstats.table.select(columns) for study in studies), how="diagonal")


def _choose_sites(studies: dict[str, Sumstats], plan: RunPlan) -> tuple[list[Site], list[str]]:
    """Return the sites, and any notes. A variant that is significant in any study makes a locus."""
    if plan.regions is not None:
        first = next(iter(studies.values()))
        return build_region_sites(list(studies.values()), map(first.normalise_region, plan.regions)), []
    min_z = convert_p_to_z_threshold(plan.selection["threshold"])
    hits = pl.concat(
        (
            select_significant_rows(sumstats, min_z).with_columns(study=pl.lit(name))
            for name, sumstats in studies.items()
        ),
        how="diagonal_relaxed",
    )
    unlocated = hits["id"].filter(hits["position"].is_null() | hits["chromosome"].is_null()).to_list()
    notes = (
        [f"Significant, but without a position and so in no locus: {format_names(unlocated)}."]
        if unlocated
        else []
    )
    if plan.positions is not None:
        sites, trait_notes = build_trait_sites(
            list(studies.values()), hits, plan.positions, plan.selection["window"]
        )
        return sites, notes + trait_notes
    return find_sites(hits, plan.selection["window"], plan.selection["max_width"]), notes


def _warn_of_unknown_sample_sizes(studies: list[GenomeWideStudy], *, has_positions: bool) -> list[str]:
    """Molecular traits have few samples and large effects, so their t statistics are far from linear in the LD."""
    notes = [
        f"{study.sumstats.path} has no sample size, so it is taken to be large. In a small study a strong signal "
        "may then pass for several: give `n`, less the number of covariates."
        for study in studies
        if (has_positions or len(study.sumstats.traits) > 1)
        and not any(name in study.sumstats.table or study.options.get(name) for name in ("n", "n_cases"))
    ]
    for note in notes:
        _logger.warning(note)
    return notes


def _summarise_reading(studies: dict[str, Sumstats], notes: list[str]) -> ReadSummary:
    files = {
        name: FileSummary(
            format=sumstats.format,
            columns=dict(sumstats.columns),
            rows=sumstats.n_rows,
            dropped=dict(sumstats.dropped),
            traits=len(sumstats.traits) or 1,
            notes=list(sumstats.notes),
        )
        for name, sumstats in studies.items()
    }
    summary = ReadSummary(**next(iter(files.values())))
    if len(files) > 1:
        summary["studies"] = files
        summary["notes"] = [f"{name}: {note}" for name, file in files.items() for note in file["notes"]]
    summary["notes"] = summary["notes"] + notes
    return summary
