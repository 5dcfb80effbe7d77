"""The significant phenotypes as keyed tasks for the runner."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from fastcov.batch.effect_prior import learn_prior_from_peaks
from fastcov.batch.loci import Site, derive_site_seed
from fastcov.batch.manhattan import thin_manhattan_points
from fastcov.batch.qtl.discovery import SIGNIFICANT, QtlInput, describe_phenotypes
from fastcov.batch.qtl.locus_task import FORMAT_NAME, QtlTask, run_qtl_task
from fastcov.batch.records import HEADER_KEY, LocusPart, RunHeader
from fastcov.data.pvalues import convert_neg_log10_p_to_z
from fastcov.io.annotations.intervals import as_intervals, as_point_intervals, compute_overlap_mask
from fastcov.io.annotations.reader import Annotations, read_annotations
from fastcov.io.annotations.start_site import DISTANCE_NAME, StartSiteAnnotations
from fastcov.io.region import RowIndex, take_rows
from fastcov.io.text.files import FilePath
from fastcov.output.run_info import ReadSummary
from fastcov.pipeline.settings import Settings


@dataclass(frozen=True, kw_only=True)
class QtlPlan:
    """What all the loci of a run share. `notes` are sentences on how the input was read."""

    settings: Settings
    fdr: float
    annotation_paths: Sequence[FilePath]
    learn_distance: bool
    learn_effects: bool
    seed: int
    notes: list[str]


class QtlTasks(Mapping[str, QtlTask | RunHeader]):
    """The header, and then a task for each significant phenotype.

    Args:
        data: The inputs.
        phenotypes: The result of `tabulate_phenotypes`.
        plan: What the loci share.
        preload_variants: Whether to look up each task's variants here, and not in the worker.
    """

    def __init__(
        self, data: QtlInput, phenotypes: pl.DataFrame, plan: QtlPlan, *, preload_variants: bool
    ) -> None:
        self._data = data
        self._plan = plan
        self._preload_variants = preload_variants
        indices = (phenotypes["status"] == SIGNIFICANT).arg_true().to_list()
        sites = [Site(data.positions[index].trait, data.windows[index]) for index in indices]
        degrees, thresholds, peaks = phenotypes[indices]["df", "nominal_threshold", "z"].to_numpy().T
        peaks = np.abs(peaks)
        # The gene-level test is on normal scores, so a lead's own t may fall a little short of its threshold.
        min_t = np.minimum(-special.stdtrit(degrees, thresholds / 2), peaks)
        self._loci = {
            site.name: (
                index,
                site.to_locus_site(derive_site_seed(site, plan.seed)),
                float(2 * special.ndtr(-t)),
            )
            for index, site, t in zip(indices, sites, min_t, strict=True)
        }

        # The prior's effects are in units of the residual standard deviation, as t is.
        effect_prior = learn_prior_from_peaks(plan.settings, peaks, min_t) if plan.learn_effects else None
        self._settings = plan.settings
        if effect_prior:
            self._settings = replace(plan.settings, effect_weights=tuple(effect_prior["weights"]))

        self._annotations = Annotations({}, [])
        if plan.annotation_paths and sites:
            windows = [site.region for site in sites]
            variants = data.cohort.panel.read_variants()
            self._variants = variants.filter(
                compute_overlap_mask(as_point_intervals(variants), as_intervals(windows))
            )
            self._variant_index = RowIndex(self._variants)
            self._annotations = read_annotations(
                plan.annotation_paths, windows, self._variants, [data.cohort.panel]
            )
        annotation_names = (*self._annotations.names, *([DISTANCE_NAME] if plan.learn_distance else []))
        self._header = RunHeader(
            read=ReadSummary(
                format=FORMAT_NAME,
                columns={},
                rows=int(phenotypes["n_variants"].sum()),
                dropped={},
                traits=phenotypes.height,
                notes=[describe_phenotypes(phenotypes, plan.fdr), *plan.notes],
            ),
            sites=tuple(site for _, site, _ in self._loci.values()),
            manhattan=_select_lead_points(phenotypes),
            annotation_names=annotation_names if annotation_names and sites else None,
            effect_prior=effect_prior,
            phenotypes=phenotypes.with_columns(
                phenotypes["locus"].clone().scatter(indices, list(self._loci))
            ),
        )

    def __iter__(self) -> Iterator[str]:
        return iter([HEADER_KEY, *self._loci])

    def __len__(self) -> int:
        return 1 + len(self._loci)

    def __getitem__(self, key: str) -> QtlTask | RunHeader:
        if key == HEADER_KEY:
            return self._header
        data = self._data
        index, site, selected_at = self._loci[key]
        window = data.windows[index]
        return QtlTask(
            site=site,
            window=window,
            values=data.values[index],
            cohort=data.cohort.preload_region(window) if self._preload_variants else data.cohort,
            genotype_filter=data.genotype_filter,
            annotations=self._select_annotations(index),
            settings=replace(self._settings, selected_at=selected_at),
        )

    def _select_annotations(self, index: int) -> Annotations | None:
        annotations = self._annotations
        if annotations.names:
            window = self._data.windows[index]
            tested = take_rows(self._variants, self._variant_index.find_rows(window))
            annotations = annotations.select_locus(window, tested)
        if self._plan.learn_distance:
            start_site = self._data.positions[index].start_site
            return StartSiteAnnotations(annotations.intervals, annotations.tables, start_site)
        return annotations if annotations.names else None


def run_task(task: QtlTask | RunHeader) -> LocusPart | RunHeader:
    """Give the record to store for a `task` of `QtlTasks`."""
    return run_qtl_task(task) if isinstance(task, QtlTask) else task


def _select_lead_points(phenotypes: pl.DataFrame) -> pl.DataFrame:
    leads = phenotypes.drop_nulls("marginal_neg_log10_p")
    z = convert_neg_log10_p_to_z(leads["marginal_neg_log10_p"].to_numpy())
    return thin_manhattan_points(leads.select("chromosome", "position", z=z))
