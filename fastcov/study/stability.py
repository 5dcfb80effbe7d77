"""`stability`: how far PIPs move under changes to the input that should not matter."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fastcov.batch.loci import DEFAULT_MAX_WIDTH, DEFAULT_WINDOW, find_sites, select_significant_rows
from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.errors import InputError
from fastcov.inference.selection import GENOME_WIDE
from fastcov.io import load_locus, open_panel, read_sumstats
from fastcov.study import signals
from fastcov.study.experiment import Experiment, LazyTables, Tables, TaskPlan
from fastcov.study.figures import GREY, add_legend, create_axes_grid
from fastcov.study.perturbations import PERTURBATIONS, LocusInput
from fastcov.study.regions import Sources
from fastcov.study.scenarios import SCENARIOS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHANGE_SCHEMA = {
    "locus": pl.Int64,
    "change": pl.String,
    "max_pip_change": pl.Float64,
    "signals_before": pl.Int64,
    "signals_after": pl.Int64,
}


@dataclass(frozen=True, eq=False)
class StabilityTask:
    """One real locus, or the simulated loci of a task of `signals`."""

    design: signals.SignalsDesign
    scenario: str
    region: str
    source: LocusInput | signals.SignalsTask

    @property
    def labels(self) -> dict[str, str]:
        """The first columns of every table."""
        return {"scenario": self.scenario, "region": self.region}


def _plan_tasks(
    design: signals.SignalsDesign, sources: Sources, thread_count: int
) -> TaskPlan[StabilityTask]:
    """Plan a task for each locus of `sources.sumstats`, or without it, simulate loci as `signals` does."""
    if sources.sumstats is not None:
        return _plan_real_loci(design, sources, sources.sumstats)
    unsupported = [name for name in design.scenarios if not SCENARIOS[name].is_single_signed_study]
    if unsupported:
        raise InputError(
            f"The study stability needs a single study with signs. Remove {unsupported[0]} from `scenarios`."
        )
    plan = signals.plan_tasks(design, sources, thread_count)
    tasks = {key: StabilityTask(design, task.scenario, task.region, task) for key, task in plan.tasks.items()}
    return TaskPlan(tasks, plan.region_digests)


def _plan_real_loci(
    design: signals.SignalsDesign, sources: Sources, path: str | PathLike[str]
) -> TaskPlan[StabilityTask]:
    if len(sources.panels) != 1 or sources.haplotypes or isinstance(sources.panels[0], np.ndarray):
        raise InputError("`sumstats` needs exactly one panel file. Give it as `panels`.")
    panel = open_panel(sources.panels[0])
    sumstats = read_sumstats(path).fill_positions(panel)
    if not sumstats.signed:
        raise InputError(
            f"{path} has no signs, so alleles cannot be swapped. Give statistics with beta or z."
        )
    significant_variants = select_significant_rows(sumstats, convert_p_to_z_threshold(GENOME_WIDE))
    regions = sources.regions or [
        str(site.region) for site in find_sites(significant_variants, DEFAULT_WINDOW, DEFAULT_MAX_WIDTH)
    ]
    if not regions:
        raise InputError(f"No variant of {path} has P < {GENOME_WIDE:g}. Choose loci with `regions`.")
    tasks = {}
    digests = []
    for region in regions:
        locus_input = LocusInput.from_locus(load_locus(sumstats, panel=panel, region=region).locus)
        assert locus_input.genotypes is not None
        tasks[region] = StabilityTask(design, "real", region, locus_input)
        digest = hashlib.sha256(locus_input.columns["z"].tobytes() + locus_input.genotypes.tobytes())
        digests.append(f"{region} {digest.hexdigest()[:16]}")
    return TaskPlan(tasks, digests)


def _measure_changes(
    locus_input: LocusInput, design: signals.SignalsDesign, rng: np.random.Generator
) -> Iterator[tuple[str, float, int, int]]:
    """Fit a locus as it is, and under each perturbation that applies to it.

    Args:
        locus_input: The locus.
        design: The study's design, for its constants.
        rng: The perturbations' random generator.

    Yields:
        The perturbation's name, the largest change in the PIP of a variant that both fits have, and the number of
        signals before and after.
    """

    def fit_input(candidate: LocusInput) -> tuple[dict[str, float], int]:
        locus = candidate.build_locus()
        posterior = signals.fit_with_defaults(locus, candidate.seed, design.model_constants).posterior
        ids = locus.names(range(len(posterior.pip)))
        signal_count = len(posterior.find_reportable_sets(signals.TARGET_COVERAGE))
        return dict(zip(ids, posterior.pip.tolist(), strict=True)), signal_count

    pips_before, count_before = fit_input(locus_input)
    for name, perturbation in PERTURBATIONS.items():
        perturbed = perturbation.perturb_input(locus_input, rng)
        if perturbed is not None:
            pips_after, count_after = fit_input(perturbed)
            shared_ids = pips_before.keys() & pips_after.keys()
            change = max(abs(pips_after[variant] - pips_before[variant]) for variant in shared_ids)
            yield name, change, count_before, count_after


def _run_task(task: StabilityTask) -> Tables:
    """Return a row for each locus and perturbation."""
    if isinstance(task.source, LocusInput):
        start = 0
        inputs: Iterator[LocusInput] = iter([task.source])
    else:
        start = task.source.start
        inputs = map(
            LocusInput.from_locus, signals.build_loci(task.source.simulate_loci(), SCENARIOS[task.scenario])
        )
    rows = [
        (locus_index, *outcome)
        for locus_index, locus_input in enumerate(inputs, start)
        for outcome in _measure_changes(
            locus_input, task.design, np.random.default_rng([task.design.seed, locus_index])
        )
    ]
    return {"changes": pl.DataFrame(rows, _CHANGE_SCHEMA, orient="row")}


def _summarise_tables(tables: LazyTables) -> Tables:
    """Summarise the distribution of the changes, for each scenario and perturbation."""
    limits = {name: perturbation.limit for name, perturbation in PERTURBATIONS.items()}
    change = pl.col("max_pip_change")
    changes = tables["changes"].with_columns(
        limit=pl.col("change").replace_strict(limits, return_dtype=pl.Float64)
    )
    summary = changes.group_by("scenario", "change", maintain_order=True).agg(
        n=pl.len(),
        median=change.median(),
        p99=change.quantile(0.99),
        max=change.max(),
        limit=pl.col("limit").first(),
        within_limit=(change <= pl.col("limit")).mean(),
        same_signal_count=(pl.col("signals_before") == pl.col("signals_after")).mean(),
    )
    return {"summary": summary.collect()}


def _draw_figures(_: LazyTables, summaries: Tables) -> dict[str, Figure]:
    """Draw the median and 99th centile of the changes, with a panel for each scenario."""
    scenarios = summaries["summary"].partition_by("scenario", maintain_order=True)
    figure, axes = create_axes_grid(1, len(scenarios), (3.4, 3.4), sharey=True, sharex=True)
    for ax, rows in zip(axes.flat, scenarios, strict=True):
        names = rows["change"].to_list()
        ax.plot(rows["median"], names, "o", label="median")
        ax.plot(rows["p99"], names, "x", label="99th centile")
        ax.plot(rows["limit"].fill_null(np.nan), names, "|", color=GREY, markersize=14, label="limit")
        ax.set_xscale("symlog", linthresh=0.01)
        ax.set_xticks([0, 0.01, 0.1, 1], ["0", "0.01", "0.1", "1"])
        ax.set(title=rows["scenario"][0], xlabel="Largest change in a PIP", xlim=(-0.002, 1.2))
        ax.grid(axis="y", alpha=0.3)
    axes[0, 0].invert_yaxis()
    return {"stability": add_legend(figure)}


EXPERIMENT = Experiment(
    default_design=signals.SignalsDesign(size=400, scenarios=("own", "matched", "mismatched"), susie_size=0),
    quick_size=2,
    plan_tasks=_plan_tasks,
    run_task=_run_task,
    summarise_tables=_summarise_tables,
    draw_figures=_draw_figures,
)
