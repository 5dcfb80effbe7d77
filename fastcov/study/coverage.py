"""`coverage`: empirical against claimed coverage, for ordered and unordered sets."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fastcov.kernels.parallel import limit_threads, parallel_map
from fastcov.study.cells import CellTask, plan_cell_tasks
from fastcov.study.design import Design
from fastcov.study.experiment import Experiment, LazyTables, Tables
from fastcov.study.figures import add_legend, create_axes_grid, draw_diagonal, iterate_groups
from fastcov.study.true_sets import build_ordered_sets, build_unordered_sets, compute_posteriors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BLOCK_SIZE = 100
_ORDERS = ("ordered", "unordered")
_Z_SCORES_PER_BATCH = 100_000
_PLOTTED_BLOCKS_PER_CELL = 40


def _run_task(task: CellTask) -> Tables:
    """Return a row for each threshold, order and block. A block's simulations share a causal variant and effect."""
    population = task.population
    thresholds = task.design.thresholds
    block_count = -(-task.count // _BLOCK_SIZE)
    causes = task.simulate_loci(block_count)
    means = np.empty((3, block_count, len(_ORDERS), len(thresholds)))
    blocks_per_batch = max(1, _Z_SCORES_PER_BATCH // (_BLOCK_SIZE * population.n_variants))

    def simulate_batch(first_block: int) -> None:
        rng = np.random.Generator(np.random.SFC64([*task.seed, first_block + 1]))
        blocks = slice(first_block, first_block + blocks_per_batch)
        causal = causes.causal[blocks]
        z = _simulate_blocks(task, causal, causes.mu[blocks], rng)
        pp = compute_posteriors(population, z)
        ordered = build_ordered_sets(pp, causal.repeat(_BLOCK_SIZE), thresholds)
        unordered = build_unordered_sets(pp, causal.repeat(_BLOCK_SIZE), thresholds, rng)
        weights = np.full(_BLOCK_SIZE, 1 / _BLOCK_SIZE)
        for order, sets in enumerate((ordered, unordered)):
            for mean, values in zip(means, sets, strict=True):
                mean[blocks, order] = weights @ values.reshape(len(causal), _BLOCK_SIZE, -1)

    with limit_threads(task.thread_count):
        parallel_map(simulate_batch, range(0, block_count, blocks_per_batch))
    block_index, order_index, threshold_index = (index.ravel() for index in np.indices(means.shape[1:]))
    size, claimed, empirical = means.reshape(3, -1)
    columns = {
        "block": task.start // _BLOCK_SIZE + block_index,
        "mu": causes.mu[block_index],
        "order": pl.Series(_ORDERS).gather(order_index),
        "threshold": np.take(thresholds, threshold_index),
        "size": size,
        "claimed": claimed,
        "empirical": empirical,
    }
    return {"blocks": pl.DataFrame(columns)}


def _simulate_blocks(
    task: CellTask, causal: np.ndarray, mu: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return `_BLOCK_SIZE` rows of z-scores for each pair of `causal` and `mu`."""
    if not task.selected_at:
        return task.population.simulate_z(causal.repeat(_BLOCK_SIZE), mu.repeat(_BLOCK_SIZE), rng)
    blocks = [
        task.population.simulate_repeats(variant, effect, _BLOCK_SIZE, task.selected_at, rng).z
        for variant, effect in zip(causal, mu, strict=True)
    ]
    return np.vstack(blocks)


def _summarise_tables(tables: LazyTables) -> Tables:
    """Average over blocks and regions."""
    keys = ("n_cases", "n_controls", "selection", "effect", "order", "threshold")
    groups = tables["blocks"].group_by(keys)
    means = groups.agg(
        pl.col("mu", "size", "claimed", "empirical").mean(),
        empirical_se=pl.col("empirical").std() / pl.len().sqrt(),
        n=_BLOCK_SIZE * pl.len(),
    )
    return {"summary": means.sort(keys).collect(engine="streaming")}


def _draw_figures(tables: LazyTables, summaries: Tables) -> dict[str, Figure]:
    """Draw a subset of the blocks as points, and the means of all blocks as lines."""
    blocks = tables["blocks"].filter(pl.col("block") < _PLOTTED_BLOCKS_PER_CELL).collect(engine="streaming")
    return {
        f"coverage-{scale}": _draw_coverage(blocks, summaries["summary"], scale)
        for scale in ("linear", "sqrt")
    }


def _draw_coverage(blocks: pl.DataFrame, summary: pl.DataFrame, scale: str) -> Figure:
    groups = list(iterate_groups(summary, "n_cases", "n_controls", "order"))
    figure, axes = create_axes_grid(len(groups) // 2, 2, sharex=True, sharey=True)
    for ax, ((n_cases, n_controls, order), means) in zip(axes.flat, groups, strict=True):
        group_blocks = blocks.filter(n_cases=n_cases, n_controls=n_controls, order=order)
        for index, ((effect, selection), line) in enumerate(iterate_groups(means, "effect", "selection")):
            points = group_blocks.filter(effect=effect, selection=selection)
            label = effect if selection == "none" else f"{effect}, P < {selection}"
            ax.scatter(points["claimed"], points["empirical"], 3, f"C{index}", alpha=0.15, linewidths=0)
            ax.plot(line["claimed"], line["empirical"], "o-", color=f"C{index}", markersize=3, label=label)
        x_label = "Claimed coverage"
        if scale == "sqrt":
            ax.set_xscale("function", functions=(lambda x: np.sqrt(np.maximum(x, 0)), np.square))
            x_label += " (square-root axis)"
        ax.set_title(f"{n_cases:,} cases, {n_controls:,} controls: {order}", size="medium")
        ax.set(xlabel=x_label, ylabel="Empirical coverage")
        ax.label_outer()
    for ax in axes.flat:
        draw_diagonal(ax)
    return add_legend(figure, "true effect")


def _get_cell_size(size: int, sample_index: int) -> int:
    """Every sample size after the first gets half as many simulations."""
    return size if sample_index == 0 else -(-size // 2)


EXPERIMENT = Experiment(
    default_design=Design(
        size=50_000,
        effects=("or:1.02", "or:1.05", "or:1.1", "or:1.2"),
        thresholds=(0.1, 0.3, 0.5, 0.7, 0.9, 0.95, 0.99),
        samples=((5000, 5000), (50_000, 50_000)),
    ),
    quick_size=1000,
    plan_tasks=partial(plan_cell_tasks, task_size=50_000, get_cell_size=_get_cell_size),
    run_task=_run_task,
    summarise_tables=_summarise_tables,
    draw_figures=_draw_figures,
    is_multithreaded=True,
)
