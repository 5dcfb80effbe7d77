"""`known`, `unknown` and `filters`: estimates of a set's coverage against its true coverage.

True coverage is the fraction of repeats, with the same causal variant and effect, whose set contains that variant:
over all repeats (`true`), and over the tenth whose claim is nearest the observed set's (`true_at_claim`).
Ties are broken at random.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from fastcov.data.locus import Locus
from fastcov.pipeline.finemap import finemap
from fastcov.research.filters import DISTANCES, Filter
from fastcov.research.known_causal import known_causal
from fastcov.study.cells import CellTask, plan_cell_tasks
from fastcov.study.design import Design
from fastcov.study.experiment import Experiment, LazyTables, Tables
from fastcov.study.figures import GREY, add_legend, create_axes_grid, draw_diagonal, iterate_groups
from fastcov.study.true_sets import build_ordered_sets, compute_posteriors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRUE_REPEAT_COUNT = 5000
_KNOWN_CAUSE_SIMULATION_COUNT = 100
_FILTER_SIMULATION_COUNT = 4000
_ESTIMATE_SCHEMA = {
    "locus": int,
    "mu": float,
    "threshold": float,
    "covered": float,
    "true": float,
    "true_at_claim": float,
    "method": str,
    "estimate": float,
    "low": float,
    "high": float,
}


class _Estimate(NamedTuple):
    """One method's estimate of coverage, with the bounds of its interval if it has one."""

    method: str
    coverage: float
    low: float | None = None
    high: float | None = None


class _EstimatorInput(NamedTuple):
    task: CellTask
    locus: Locus
    causal: int
    mu: float
    threshold: float


def _estimate_with_finemap(
    inputs: _EstimatorInput, label: str, default_n_sims: int | None = None, **options: Any
) -> _Estimate:
    task = inputs.task
    n_sims = task.design.n_sims or default_n_sims
    result = finemap(
        inputs.locus, inputs.threshold, selected_at=task.selected_at, n_sims=n_sims, rng=task.rng, **options
    )
    return _Estimate(label, result.standard.coverage, *result.standard.coverage_interval)


def _estimate_with_known_cause(inputs: _EstimatorInput) -> Iterator[_Estimate]:
    task = inputs.task
    n_sims = task.design.n_sims or _KNOWN_CAUSE_SIMULATION_COUNT
    result = known_causal(
        inputs.locus, inputs.causal, inputs.mu, inputs.threshold, n_sims=n_sims, rng=task.rng
    )
    yield _Estimate("empirical", result.empirical, *result.interval)
    yield _Estimate("leave-one-out", result.corrected)
    yield _Estimate("at observed claim", result.at_observed)


def _estimate_with_unknown_cause(inputs: _EstimatorInput) -> Iterator[_Estimate]:
    for method in ("gam", "published", "selection"):
        yield _estimate_with_finemap(inputs, method, method=method)


def _estimate_with_filters(inputs: _EstimatorInput) -> Iterator[_Estimate]:
    true_z = inputs.mu * inputs.task.population.get_correlations(inputs.causal)
    adjustments: dict[str, dict[str, Any]] = {"no filter": {}, "rescale": {"rescale": True}}
    for distance in DISTANCES:
        for name, centre in (("observed", "observed"), ("mean", "mean"), ("true z", true_z)):
            adjustments[f"{distance} to {name}"] = {"filters": Filter(distance, centre)}  # type: ignore[arg-type]
    adjustments |= {"entropy": {"filters": "entropy"}, "size": {"filters": "size"}}
    for method in ("published", "selection"):
        for name, options in adjustments.items():
            yield _estimate_with_finemap(
                inputs, f"{method}: {name}", _FILTER_SIMULATION_COUNT, method=method, **options
            )


def _run_task(estimator: Callable[[_EstimatorInput], Iterator[_Estimate]], task: CellTask) -> Tables:
    """Return a row for each locus, threshold and estimate."""
    population = task.population
    thresholds = task.design.thresholds
    loci = task.simulate_loci(task.count)
    observed = build_ordered_sets(compute_posteriors(population, loci.z, task.rng), loci.causal, thresholds)
    rows = []
    for row, (causal, mu, z) in enumerate(zip(loci.causal.tolist(), loci.mu.tolist(), loci.z, strict=True)):
        repeats = population.simulate_repeats(causal, mu, _TRUE_REPEAT_COUNT, task.selected_at, task.rng)
        sets = build_ordered_sets(
            compute_posteriors(population, repeats.z, task.rng), repeats.causal, thresholds
        )
        for column, threshold in enumerate(thresholds):
            claimed = observed.claimed[row, column]
            covered = sets.covered[:, column]
            nearest = np.argsort(np.abs(sets.claimed[:, column] - claimed))[: _TRUE_REPEAT_COUNT // 10]
            truth = (observed.covered[row, column], covered.mean(), covered[nearest].mean())
            inputs = _EstimatorInput(task, task.build_locus(z), causal, mu, threshold)
            for estimate in (_Estimate("claimed", claimed), *estimator(inputs)):
                rows.append((task.start + row, mu, threshold, *truth, *estimate))
    return {"estimates": pl.DataFrame(rows, _ESTIMATE_SCHEMA, orient="row", strict=False).fill_nan(None)}


def _summarise_tables(tables: LazyTables) -> Tables:
    """Score the estimates over all loci and by effect. `brier` compares an estimate with the column `covered`."""
    estimate = pl.col("estimate")

    def compute_rmse(truth_column: str) -> pl.Expr:
        return (estimate - pl.col(truth_column)).pow(2).mean().sqrt()

    scores = {
        "n": estimate.count(),
        "true": pl.col("true").mean(),
        "estimate": estimate.mean(),
        "bias": (estimate - pl.col("true")).mean(),
        "rmse": compute_rmse("true"),
        "rmse_at_claim": compute_rmse("true_at_claim"),
        "brier": compute_rmse("covered").pow(2),
    }
    groupings = {"summary": ["selection", "threshold"], "by_effect": ["selection", "threshold", "effect"]}
    return {
        name: tables["estimates"].group_by(*keys, "method", maintain_order=True).agg(**scores).collect()
        for name, keys in groupings.items()
    }


def _draw_estimates(tables: LazyTables, _: Tables) -> dict[str, Figure]:
    """Draw each estimate and its interval against the true coverage."""
    estimates = tables["estimates"].collect().drop_nulls("estimate")
    methods = list(iterate_groups(estimates, "method"))
    figure, axes = create_axes_grid(1, len(methods), (2.9, 3.2), sharex=True, sharey=True)
    for ax, (method, rows) in zip(axes.flat, methods, strict=True):
        intervals = rows.drop_nulls("low")
        ax.vlines(
            intervals["true"],
            intervals["low"],
            intervals["high"],
            color=GREY,
            linewidth=0.4,
            alpha=0.3,
            zorder=0,
        )
        for effect, points in iterate_groups(rows, "effect"):
            ax.scatter(points["true"], points["estimate"], 7, alpha=0.6, linewidths=0, label=effect)
        ax.set(title=method, xlabel="True coverage", ylabel="Estimate")
        ax.label_outer()
    for ax in axes.flat:
        draw_diagonal(ax)
    return {"estimates": add_legend(figure, "true effect")}


def _draw_errors(_: LazyTables, summaries: Tables) -> dict[str, Figure]:
    """Draw the bias and RMSE of each filter."""
    figure, axes = create_axes_grid(1, 2, (4.2, 6), sharey=True)
    titles = {"bias": "Bias", "rmse": "Root mean square error"}
    for ax, (score, title) in zip(axes.flat, titles.items(), strict=True):
        for (selection, threshold), rows in iterate_groups(summaries["summary"], "selection", "threshold"):
            label = f"{selection}, {threshold:g}"
            ax.plot(rows[score].fill_null(np.nan), rows["method"].to_list(), "o", label=label)
        ax.axvline(0, color=GREY, linewidth=0.8)
        ax.grid(axis="y", alpha=0.3)
        ax.set_xlabel(title)
    axes[0, 0].invert_yaxis()
    return {"filters": add_legend(figure, "selection, threshold")}


_ODDS_RATIOS = ("or:1.05", "or:1.1", "or:1.2")
KNOWN_EXPERIMENT = Experiment(
    default_design=Design(size=25, effects=_ODDS_RATIOS, thresholds=(0.6, 0.9, 0.95)),
    quick_size=1,
    plan_tasks=partial(plan_cell_tasks, task_size=10),
    run_task=partial(_run_task, _estimate_with_known_cause),
    summarise_tables=_summarise_tables,
    draw_figures=_draw_estimates,
)
UNKNOWN_EXPERIMENT = Experiment(
    default_design=Design(size=25, effects=_ODDS_RATIOS, thresholds=(0.6, 0.95)),
    quick_size=1,
    plan_tasks=partial(plan_cell_tasks, task_size=5),
    run_task=partial(_run_task, _estimate_with_unknown_cause),
    summarise_tables=_summarise_tables,
    draw_figures=_draw_estimates,
)
FILTERS_EXPERIMENT = Experiment(
    default_design=Design(size=20, effects=("mu:3", "mu:5", "mu:8"), selected_at=(None, 5e-8)),
    quick_size=1,
    plan_tasks=partial(plan_cell_tasks, task_size=5),
    run_task=partial(_run_task, _estimate_with_filters),
    summarise_tables=_summarise_tables,
    draw_figures=_draw_errors,
)
