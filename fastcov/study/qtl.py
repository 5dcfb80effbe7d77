"""`qtl`: sets from genotypes, expression and covariates, beside those of `susie`."""

import itertools
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fastcov.data import validation
from fastcov.data.locus import Locus
from fastcov.errors import InputError
from fastcov.study import signals_summary
from fastcov.study.design import validate_comparison_design, validate_scenarios
from fastcov.study.experiment import Experiment, LazyTables, Tables, TaskPlan
from fastcov.study.expression import (
    MIN_MAF,
    VARIANCE_SHARE_RANGE,
    QtlCohort,
    simulate_cohort,
    simulate_significant_genes,
)
from fastcov.study.regions import Sources, compute_region_digests, load_regions
from fastcov.study.signals import (
    LOCI_PER_TASK,
    TARGET_COVERAGE,
    ProgramOutput,
    fit_with_defaults,
    tabulate_outputs,
)
from fastcov.study.susie import has_susie
from fastcov.study.susie_individual import run_susie

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SCENARIOS = ("normalised", "raw")
_MIN_SAMPLE_COUNT = 50
_VARIANCE_BIN_EDGES = (0.2, 0.4, 0.6)


@dataclass(frozen=True)
class QtlDesign:
    """The design of the `qtl` experiment. Its cells cross `n_samples` with `scenarios`.

    Attributes:
        size: The number of genes in each cell.
        n_samples: The cohorts' sample counts.
        scenarios: "normalised" for normal scores of the expression, as `fastcov qtl` takes by default, or "raw".
        susie_size: How many of each cell's genes `susie` also fits, or None for all.
        n_regions: The number of regions. Each serves 20 genes at a time, in a new cohort.
        n_variants: The number of variants in a region, before the cohort's filters.
        seed: The random seed.
    """

    size: int
    n_samples: tuple[int, ...] = (100, 300, 1000)
    scenarios: tuple[str, ...] = ("normalised",)
    susie_size: int | None = None
    n_regions: int = 20
    n_variants: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        validate_comparison_design(self)
        if not isinstance(self.n_samples, tuple | list) or not self.n_samples:
            raise InputError(f"`n_samples` is {self.n_samples!r}. Give a list of one or more values.")
        for sample_count in self.n_samples:
            validation.validate_count("n_samples", sample_count, _MIN_SAMPLE_COUNT)
        object.__setattr__(self, "n_samples", tuple(dict.fromkeys(self.n_samples)))
        object.__setattr__(self, "scenarios", validate_scenarios(self.scenarios, _SCENARIOS))


@dataclass(frozen=True, eq=False)
class QtlTask:
    """One program's fits of consecutive genes of a cell.

    Attributes:
        seed: The design's seed.
        region: The region's name.
        panel: Its samples × variants.
        sample_count: The cell's element of `n_samples`.
        scenario: The cell's element of `scenarios`.
        program: "fastcov" or "susie".
        start: The index of the first gene within the cell.
        count: The number of genes.
    """

    seed: int
    region: str
    panel: np.ndarray
    sample_count: int
    scenario: str
    program: str
    start: int
    count: int

    @property
    def labels(self) -> dict[str, str]:
        """The first columns of every table."""
        scenario = f"{self.sample_count} {self.scenario}"
        return {"scenario": scenario, "program": self.program, "region": self.region}


def plan_tasks(design: QtlDesign, sources: Sources, thread_count: int) -> TaskPlan[QtlTask]:
    """Split each cell into batches of genes, which take the regions in turn. `thread_count` is unused."""
    regions = load_regions(design, sources, MIN_MAF)
    susie_size = design.size if design.susie_size is None else min(design.susie_size, design.size)
    gene_counts = {"fastcov": design.size, "susie": susie_size if susie_size and has_susie() else 0}
    tasks = {}
    for sample_count, scenario, program in itertools.product(design.n_samples, design.scenarios, gene_counts):
        starts = range(0, gene_counts[program], LOCI_PER_TASK)
        for start, (region, panel) in zip(starts, itertools.cycle(regions)):
            count = min(LOCI_PER_TASK, gene_counts[program] - start)
            tasks[f"{sample_count} {scenario} {program} {start}"] = QtlTask(
                design.seed, region, panel, sample_count, scenario, program, start, count
            )
    return TaskPlan(tasks, compute_region_digests(regions))


def _run_task(task: QtlTask) -> Tables:
    rng = np.random.default_rng([task.seed, task.sample_count, task.start])
    cohort = simulate_cohort(task.panel, task.sample_count, rng)
    genes = simulate_significant_genes(cohort, task.count, task.scenario == "normalised", rng)
    if task.program == "fastcov":
        outputs = [run_fastcov(cohort, gene.expression, seed) for seed, gene in enumerate(genes, task.start)]
    else:
        outputs = run_susie(
            (cohort.adjusted_genotypes, cohort.compute_residuals(gene.expression)) for gene in genes
        )
    tables = tabulate_outputs(outputs, [gene.causes for gene in genes], task.start)
    variance_shares = pl.Series([gene.variance_share for gene in genes])
    return tables | {"loci": tables["loci"].with_columns(variance_share=variance_shares)}


def run_fastcov(cohort: QtlCohort, expression: np.ndarray, seed: int) -> ProgramOutput:
    """Fit one gene's `expression` in a `cohort` with the default prior, and return its 95% sets and PIPs."""
    locus = Locus.from_phenotype(cohort.genotypes, expression, cohort.covariates)
    posterior = fit_with_defaults(locus, seed).posterior
    sets = posterior.find_reportable_sets(TARGET_COVERAGE).values()
    return ProgramOutput(
        [(members, posterior.compute_probability(members)) for members in sets], posterior.pip
    )


def _summarise_tables(tables: LazyTables) -> Tables:
    """Add to the summaries of `signals` the rate of second signals at one-cause genes, by variance explained."""
    lower, upper = VARIANCE_SHARE_RANGE
    labels = [f"{low} to {high}" for low, high in itertools.pairwise((lower, *_VARIANCE_BIN_EDGES, upper))]
    bin_label = pl.col("variance_share").bin_intervals(_VARIANCE_BIN_EDGES, labels=labels).cast(pl.String)
    by_variance = (
        tables["loci"]
        .filter(causes=1)
        .group_by("scenario", "program", bin_label)
        .agg(n=pl.len(), second_signal=(pl.col("signals") > 1).mean())
        .sort("scenario", "program", "variance_share")
    )
    return signals_summary.summarise_tables(tables) | {"by_variance": by_variance.collect()}


def _draw_figures(tables: LazyTables, summaries: Tables) -> dict[str, Figure]:
    return {"qtl": signals_summary.draw_figures(tables, summaries)["signals"]}


EXPERIMENT = Experiment(
    default_design=QtlDesign(size=2000),
    quick_size=10,
    plan_tasks=plan_tasks,
    run_task=_run_task,
    summarise_tables=_summarise_tables,
    draw_figures=_draw_figures,
)
