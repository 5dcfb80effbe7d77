"""Fine-map one phenotype from its genotypes."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastcov.batch.records import LocusPart, build_locus_part
from fastcov.data.covariates import build_covariate_basis, project_out_covariates
from fastcov.data.locus import Locus
from fastcov.io.annotations.reader import Annotations
from fastcov.io.harmonisation.match_summary import MatchSummary
from fastcov.io.harmonisation.matching import EXACT
from fastcov.io.harmonisation.ref_allele import assign_ref_and_alt
from fastcov.io.ld.panel import Genotypes
from fastcov.io.load import LoadedLocus
from fastcov.io.qtl.cohort import Cohort
from fastcov.io.qtl.genotype_filter import GenotypeFilter
from fastcov.io.region import Region
from fastcov.pipeline.files import FittedLocus
from fastcov.pipeline.finemap import finemap_locus
from fastcov.pipeline.settings import Settings
from fastcov.pipeline.subthreshold_signals import build_subthreshold_results
from fastcov.results.locus_result import GenotypeClass, LocusSite

FORMAT_NAME = "genotypes and phenotypes"
_MIN_SUMMARISED_SAMPLES = 6  # with fewer, the quartiles are individuals' values


@dataclass(frozen=True, eq=False, kw_only=True)
class QtlTask:
    """One phenotype: its `site`, its `window`, and its `values` in the `cohort`, with NaN for a missing one."""

    site: LocusSite
    window: Region
    values: np.ndarray
    cohort: Cohort
    genotype_filter: GenotypeFilter
    annotations: Annotations | None
    settings: Settings


def run_qtl_task(task: QtlTask) -> LocusPart:
    """Fit the phenotype of a `task`, and make what the run stores of it. No individual's data is in that."""
    is_measured = np.isfinite(task.values)
    phenotype = task.values[is_measured]
    covariates = task.cohort.covariates[is_measured]
    all_genotypes = task.cohort.read_genotypes(task.window)
    genotypes = task.genotype_filter.select_genotypes(all_genotypes, is_measured)
    locus = _build_locus(genotypes, phenotype, covariates)
    has_ld = locus.ld.has_ld
    dropped = {
        "below the minimum allele frequency or count": all_genotypes.variants.height - len(locus),
        "determined by the covariates": int((~has_ld).sum()),
    }
    if not has_ld.all():
        genotypes = Genotypes(genotypes.matrix[:, has_ld], genotypes.variants.filter(has_ld))
        locus = _build_locus(genotypes, phenotype, covariates)
    loaded = _describe_input(locus, genotypes.variants, task.cohort.panel.name, dropped)

    signals = finemap_locus(locus, task.settings, task.site.seed)
    subthreshold = []
    if task.annotations:
        is_owned = np.ones(len(locus), bool)
        subthreshold = build_subthreshold_results(signals, task.settings, task.site.seed, is_owned)
    part = build_locus_part(
        FittedLocus(loaded, signals),
        [*signals, *subthreshold],
        task.site,
        task.settings.selected_at,
        task.annotations,
    )
    residuals = project_out_covariates(phenotype, build_covariate_basis(covariates))
    described = tuple(
        replace(
            signal,
            is_subthreshold=index >= len(signals),
            genotype_classes=summarise_genotype_classes(genotypes.matrix[:, signal.lead_index], residuals),
        )
        for index, signal in enumerate(part.record.result.signals)
    )
    return replace(part, record=replace(part.record, result=replace(part.record.result, signals=described)))


def summarise_genotype_classes(dosages: np.ndarray, phenotype: np.ndarray) -> tuple[GenotypeClass, ...]:
    """Summarise a `phenotype` in the samples whose `dosages` round to 0, 1 and 2. Missing calls are left out."""
    classes = []
    for allele_count in range(3):
        values = phenotype[np.rint(dosages) == allele_count]
        quartiles = None
        if len(values) >= _MIN_SUMMARISED_SAMPLES:
            lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75]).round(2).tolist()
            quartiles = (lower, median, upper)
        classes.append(GenotypeClass(sample_count=len(values), quartiles=quartiles))
    return tuple(classes)


def _build_locus(genotypes: Genotypes, phenotype: np.ndarray, covariates: np.ndarray) -> Locus:
    variants = genotypes.variants
    return Locus.from_phenotype(
        genotypes.matrix,
        phenotype,
        covariates,
        variants["id"].to_numpy(),
        genotypes.positions,
        chromosome=variants["chromosome"][0],
        effect_alleles=variants["effect_allele"].to_numpy(),
        other_alleles=variants["other_allele"].to_numpy(),
    )


def _describe_input(
    locus: Locus, variants: pl.DataFrame, source: str, dropped: dict[str, int]
) -> LoadedLocus:
    assert locus.se is not None
    table = assign_ref_and_alt(variants).with_columns(
        af=locus.af, beta=locus.z * locus.se, se=locus.se, z=locus.z, match=pl.lit(EXACT), has_ld=True
    )
    summary = MatchSummary(
        format=FORMAT_NAME,
        columns={},
        ld_source=source,
        n_people=locus.ld.n_people,
        n_variants=len(locus),
        matched={EXACT: len(locus)},
        without_ld={},
        dropped={reason: count for reason, count in dropped.items() if count},
        notes=[],
    )
    return LoadedLocus(locus, table, summary, table.clear())
