"""`thresholds`: one pooled calibration curve against a curve for each threshold, on held-out simulations."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fastcov.research.calibration import fit_calibration, fit_calibration_by_threshold
from fastcov.study.cells import CellTask, plan_cell_tasks
from fastcov.study.design import Design
from fastcov.study.experiment import Experiment, LazyTables, Tables
from fastcov.study.figures import GREY, add_legend, create_axes_grid, iterate_groups
from fastcov.study.true_sets import build_ordered_sets, compute_posteriors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPLIT_SIZE = 2000  # simulations in the training split, and in the test split
_CURVE_COLUMNS = ("locus", "mu", "threshold", "curve", "predicted", "empirical", "log_loss")


def _run_task(task: CellTask) -> Tables:
    """For each causal variant and effect, fit both kinds of curve and score them at each threshold."""
    population = task.population
    thresholds = task.design.thresholds
    causes = task.simulate_loci(task.count)
    rows = []
    for locus_index, (causal, mu) in enumerate(zip(causes.causal, causes.mu, strict=True), task.start):
        repeats = population.simulate_repeats(causal, mu, 2 * _SPLIT_SIZE, task.selected_at, task.rng)
        sets = build_ordered_sets(compute_posteriors(population, repeats.z), repeats.causal, thresholds)
        train_claimed, test_claimed = np.split(sets.claimed, 2)
        train_covered, test_covered = np.split(sets.covered, 2)
        pooled_curve = fit_calibration(train_claimed.ravel(), train_covered.ravel())
        threshold_curves = fit_calibration_by_threshold(
            train_claimed.ravel(), train_covered.ravel(), np.tile(thresholds, _SPLIT_SIZE)
        )
        for column, threshold in enumerate(thresholds):
            covered = test_covered[:, column]
            for name, curve in (("pooled", pooled_curve), ("per-threshold", threshold_curves[threshold])):
                predicted = np.clip(
                    curve.predict(test_claimed[:, column]), 0.5 / _SPLIT_SIZE, 1 - 0.5 / _SPLIT_SIZE
                )
                log_loss = -np.log(np.where(covered, predicted, 1 - predicted)).mean()
                rows.append((locus_index, mu, threshold, name, predicted.mean(), covered.mean(), log_loss))
    return {"curves": pl.DataFrame(rows, _CURVE_COLUMNS, orient="row")}


def _summarise_tables(tables: LazyTables) -> Tables:
    """Average over loci, effects and regions."""
    error = pl.col("predicted") - pl.col("empirical")
    groups = tables["curves"].group_by("threshold", "curve", maintain_order=True)
    scores = groups.agg(
        pl.col("log_loss").mean(), bias=error.mean(), absolute_error=error.abs().mean(), n=pl.len()
    )
    return {"summary": scores.collect()}


def _draw_figures(_: LazyTables, summaries: Tables) -> dict[str, Figure]:
    """Draw each score against the threshold."""
    figure, axes = create_axes_grid(1, 3, (3.4, 3.2))
    titles = {
        "log_loss": "Held-out log-loss",
        "bias": "Predicted − empirical",
        "absolute_error": "Mean absolute error",
    }
    for ax, (score, title) in zip(axes.flat, titles.items(), strict=True):
        for curve, rows in iterate_groups(summaries["summary"], "curve"):
            ax.plot(rows["threshold"], rows[score], "o-", label=curve)
        ax.axhline(0, color=GREY, linewidth=0.8)
        ax.set(xlabel="Threshold", ylabel=title)
    return {"thresholds": add_legend(figure, "curve")}


EXPERIMENT = Experiment(
    default_design=Design(
        size=25, effects=("or:1.05", "or:1.1", "or:1.2"), thresholds=(0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
    ),
    quick_size=1,
    plan_tasks=partial(plan_cell_tasks, task_size=25),
    run_task=_run_task,
    summarise_tables=_summarise_tables,
    draw_figures=_draw_figures,
)
