"""`methods`: the sets of every method side by side, by coverage, size and the error of their estimates."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from fastcov.analysis.study_wide import study_wide_sets
from fastcov.inference.learned_effects import MIN_LOCI
from fastcov.pipeline.finemap import finemap
from fastcov.results.sets import CredibleSet
from fastcov.study.cells import CELL_COLUMNS, CellTask, plan_cell_tasks
from fastcov.study.design import LD_SOURCES, Design
from fastcov.study.effects import FOUR_DISTRIBUTIONS
from fastcov.study.experiment import Experiment, LazyTables, Tables
from fastcov.study.figures import GREY, add_legend, create_axes_grid, iterate_groups
from fastcov.study.ground_truth import SingleCauseLoci

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Each slower method's stride over the loci, and its options. It is compared with the standard sets of the same loci.
_ALTERNATIVE_METHODS: dict[str, tuple[int, dict[str, Any]]] = {
    "published": (5, {"method": "published"}),
    "re-weighted": (25, {"rank_alpha": 1.0}),
    "gam": (400, {"method": "gam"}),
}
_METHODS = ("standard", "selection", *_ALTERNATIVE_METHODS, "study-wide")
_PROBABILITY_BIN_EDGES = [0.9, 0.925, 0.95, 0.975, 0.99]


class _SetRow(NamedTuple):
    """One method's set at one locus and target."""

    method: str
    target: float
    covered: bool
    size: int
    standard_size: int
    claimed: float
    probability: float
    estimate: float
    flagged: bool


class _DefaultResult(NamedTuple):
    """The default method's output at a locus. `sets` has the standard and the corrected set for each target."""

    is_flagged: bool
    sets: dict[float, tuple[CredibleSet, CredibleSet]]


def _run_task(task: CellTask) -> Tables:
    """Treat the task's loci as one GWAS. Return sums for each method, target, and bin of claim and probability."""
    loci = task.simulate_loci(task.count)
    options: dict[str, Any] = {"selected_at": task.selected_at, "n_sims": task.design.n_sims, "rng": task.rng}
    rows = []
    default_results = []
    for locus_index, (causal, z) in enumerate(zip(loci.causal, loci.z, strict=True), task.start):
        locus = task.build_locus(z)
        default = finemap(locus, **options)
        alternatives = {
            method: finemap(locus, **options, **method_options)
            for method, (stride, method_options) in _ALTERNATIVE_METHODS.items()
            if locus_index % stride == 0
        }
        default_sets = {target: default.sets_at(target) for target in task.design.thresholds}
        for target, (standard, corrected) in default_sets.items():
            sets = {"standard": standard, "selection": corrected}
            sets |= {method: result.sets_at(target)[1] for method, result in alternatives.items()}
            rows += [
                _SetRow(
                    method=method,
                    target=target,
                    covered=causal in credible_set.indices,
                    size=credible_set.size,
                    standard_size=standard.size,
                    claimed=credible_set.claimed,
                    probability=credible_set.probability,
                    estimate=credible_set.coverage if method in alternatives else credible_set.probability,
                    flagged=bool(default.flags),
                )
                for method, credible_set in sets.items()
            ]
        default_results.append(_DefaultResult(bool(default.flags), default_sets))
    rows += _score_study_wide_sets(task, loci, default_results)
    return {"sets": _sum_by_bin(pl.DataFrame(rows, _SetRow._fields, orient="row"))}


def _score_study_wide_sets(
    task: CellTask, loci: SingleCauseLoci, default_results: list[_DefaultResult]
) -> Iterator[_SetRow]:
    """As in a whole-GWAS run, flagged loci keep their own corrected sets."""
    unflagged = [index for index, result in enumerate(default_results) if not result.is_flagged]
    if len(unflagged) < MIN_LOCI:
        return
    for target in task.design.thresholds:
        study_wide = study_wide_sets(list(loci.z[unflagged]), target, selected_at=task.selected_at)
        members_by_locus = dict(zip(unflagged, study_wide.members, strict=True))
        mass_by_locus = dict(zip(unflagged, study_wide.mass.tolist(), strict=True))
        for index, result in enumerate(default_results):
            standard, corrected = result.sets[target]
            members = members_by_locus.get(index, corrected.indices)
            mass = mass_by_locus.get(index, corrected.probability)
            yield _SetRow(
                method="study-wide",
                target=target,
                covered=loci.causal[index] in members,
                size=len(members),
                standard_size=standard.size,
                claimed=mass,
                probability=mass,
                estimate=mass,
                flagged=result.is_flagged,
            )


def _sum_by_bin(sets: pl.DataFrame) -> pl.DataFrame:
    lower_bounds = [0, *_PROBABILITY_BIN_EDGES]
    bins = {
        f"{column}_from": np.take(
            lower_bounds, np.searchsorted(_PROBABILITY_BIN_EDGES, sets[column], side="right")
        )
        for column in ("claimed", "probability")
    }
    sets = sets.with_columns(**bins, squared_error=(pl.col("estimate") - pl.col("covered")) ** 2)
    groups = sets.group_by("method", "target", *bins, maintain_order=True)
    return groups.agg(pl.len().alias("n"), pl.all().sum())


def _summarise_tables(tables: LazyTables) -> Tables:
    """Score the sets over all regions, and by LD source, cell, claim and probability. `bias` is that of `estimate`."""

    def compute_mean(column: str) -> pl.Expr:
        return pl.col(column).sum() / pl.col("n").sum()

    # The Agresti–Coull adjustment keeps the standard error above 0.
    adjusted_count = pl.col("n").sum() + 4
    adjusted_coverage = (pl.col("covered").sum() + 2) / adjusted_count
    scores = {
        "n": pl.col("n").sum(),
        "coverage": compute_mean("covered"),
        "se": (adjusted_coverage * (1 - adjusted_coverage) / adjusted_count).sqrt(),
        "size": compute_mean("size"),
        "size_ratio": compute_mean("size") / compute_mean("standard_size"),
        "claimed": compute_mean("claimed"),
        "probability": compute_mean("probability"),
        "bias": compute_mean("estimate") - compute_mean("covered"),
        "brier": compute_mean("squared_error"),
        "flagged": compute_mean("flagged"),
    }
    groupings = {
        "summary": ["selection", "effect"],
        "by_ld": ["selection", "effect", "ld"],
        "cells": list(CELL_COLUMNS),
        "by_claim": ["selection", "effect", "claimed_from"],
        "by_probability": ["selection", "effect", "probability_from"],
    }
    sets = tables["sets"].cast({"method": pl.Enum(_METHODS)})
    return {
        name: sets.group_by("target", *keys, "method").agg(**scores).sort("target", *keys, "method").collect()
        for name, keys in groupings.items()
    }


def _draw_figures(_: LazyTables, summaries: Tables) -> dict[str, Figure]:
    """For each target, draw coverage and size by effect and selection."""
    targets = iterate_groups(summaries["summary"], "target")
    return {f"methods-{target:g}": _draw_comparison(rows, target) for target, rows in targets}


def _draw_comparison(summary: pl.DataFrame, target: float) -> Figure:
    selections = list(iterate_groups(summary, "selection"))
    effects = summary["effect"].unique(maintain_order=True).to_list()
    figure, axes = create_axes_grid(2, len(selections), (3.4, 2.8), sharex=True, sharey="row")
    for (coverage_ax, size_ax), (selection, table) in zip(axes.T, selections, strict=True):
        for method, rows in iterate_groups(table, "method"):
            method_index = _METHODS.index(method)
            x = np.array([effects.index(effect) for effect in rows["effect"]]) + 0.12 * (method_index - 2.5)
            style = {"color": f"C{method_index}", "markersize": 4}
            coverage = rows["coverage"].to_numpy()
            margin = 1.96 * rows["se"].to_numpy()
            error_bars = (np.minimum(margin, coverage), np.minimum(margin, 1 - coverage))
            coverage_ax.errorbar(x, coverage, error_bars, fmt="o", elinewidth=0.8, label=method, **style)
            size_ax.plot(x, rows["size_ratio"], "o", **style)
        title = "Not selected" if selection == "none" else f"Selected at P < {selection}"
        coverage_ax.axhline(target, color=GREY, linewidth=0.8)
        coverage_ax.set(title=title, ylabel="Coverage")
        size_ax.axhline(1, color=GREY, linewidth=0.8)
        size_ax.set_xticks(range(len(effects)), effects, rotation=25, ha="right", size="small")
        size_ax.set_ylabel("Size over the standard set's")
    for ax in axes.flat:
        ax.label_outer()
    return add_legend(figure, f"{100 * target:g}% sets")


EXPERIMENT = Experiment(
    default_design=Design(
        size=4000,
        effects=FOUR_DISTRIBUTIONS,
        thresholds=(0.9, 0.95, 0.99),
        samples=((25_000, 25_000),),
        selected_at=(5e-8, 1e-5, None),
        ld=LD_SOURCES,
        n_variants=250,
    ),
    quick_size=40,
    plan_tasks=partial(plan_cell_tasks, task_size=100),
    run_task=_run_task,
    summarise_tables=_summarise_tables,
    draw_figures=_draw_figures,
)
