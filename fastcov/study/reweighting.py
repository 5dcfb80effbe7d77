"""`reweighting`: the rank prior against the flat one, and the three calibration checks."""

from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from fastcov.inference.wakefield import compute_log_weights
from fastcov.research.posterior_checks import causal_calibration, top_calibration
from fastcov.research.rank_prior import draw_rank_priors, rank_prior
from fastcov.research.reweight import reweight
from fastcov.study.cells import CellTask, plan_cell_tasks
from fastcov.study.design import Design
from fastcov.study.experiment import Experiment, LazyTables, Tables
from fastcov.study.figures import GREY, add_legend, create_axes_grid, draw_diagonal, iterate_groups
from fastcov.study.true_sets import build_ordered_sets, compute_posteriors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PRIOR_OPTIONS: dict[str, dict[str, Any]] = {
    "flat": {},
    "rank": {"rank_alpha": 1.0},
    "fresh rank": {"rank_alpha": 1.0, "fresh_ranks": True},
}
_POSTERIOR_BIN_EDGES = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6]
_DEFAULT_SIMULATION_COUNT = 5000


def _run_task(task: CellTask) -> Tables:
    """Return every variant's posterior under each prior, and each locus's set and top posterior."""
    loci = task.simulate_loci(task.count)
    thresholds = task.design.thresholds
    simulation_count = task.design.n_sims or _DEFAULT_SIMULATION_COUNT
    flat = compute_posteriors(task.population, loci.z)
    locus_count, variant_count = flat.shape
    fresh_priors = draw_rank_priors(variant_count, locus_count, rng=task.rng)
    posteriors = {
        "flat": flat,
        "rank": reweight(compute_log_weights(flat), rank_prior(variant_count)),
        "fresh rank": reweight(compute_log_weights(flat), fresh_priors),
    }
    locus_rows = []
    for prior, pp in posteriors.items():
        sets = build_ordered_sets(pp, loci.causal, thresholds)
        for row, z in enumerate(loci.z):
            top = top_calibration(
                task.build_locus(z), simulation_count, rng=task.rng, **_PRIOR_OPTIONS[prior]
            )
            locus_rows += [
                {
                    "locus": task.start + row,
                    "prior": prior,
                    "threshold": threshold,
                    "size": float(sets.size[row, column]),
                    "claimed": float(sets.claimed[row, column]),
                    "covered": float(sets.covered[row, column]),
                    "top": top.observed,
                    "same_variant": top.same_variant,
                    "any_variant": top.any_variant,
                }
                for column, threshold in enumerate(thresholds)
            ]
    locus_index, variant_index = (index.ravel() for index in np.indices(flat.shape))
    variant_columns = {
        "locus": task.start + locus_index,
        "variant": variant_index,
        "is_causal": (variant_index == loci.causal[locus_index]).astype(int),
        **{prior: pp.ravel() for prior, pp in posteriors.items()},
    }
    return {"posteriors": pl.DataFrame(variant_columns), "loci": pl.DataFrame(locus_rows)}


def _summarise_tables(tables: LazyTables) -> Tables:
    """For each prior, average the sets and top posteriors, and regress causal status on the posterior."""
    posteriors = tables["posteriors"].collect()
    regressions = [
        {"prior": prior} | asdict(causal_calibration(posteriors[prior], posteriors["is_causal"]))
        for prior in _PRIOR_OPTIONS
    ]
    means = pl.col("size", "claimed", "covered", "top", "same_variant", "any_variant").mean()
    loci = tables["loci"].group_by("prior", "threshold", maintain_order=True).agg(pl.len().alias("n"), means)
    return {"summary": loci.collect().join(pl.DataFrame(regressions), on="prior", maintain_order="left")}


def _draw_figures(tables: LazyTables, _: Tables) -> dict[str, Figure]:
    """Draw the priors and their effect on the posteriors, above the three calibration checks."""
    posteriors = tables["posteriors"].collect()
    loci = tables["loci"].collect()
    figure, axes = create_axes_grid(2, 3, (3.4, 3.2))
    prior_ax, posterior_ax, unused_ax = axes[0]
    causal_ax, same_variant_ax, any_variant_ax = axes[1]
    unused_ax.remove()
    variant_count = posteriors["variant"].n_unique()
    prior_ax.axhline(1 / variant_count, color="C0")
    prior_ax.plot(np.arange(1, variant_count + 1), rank_prior(variant_count), color="C1")
    prior_ax.set(xlabel="Rank", ylabel="Prior")
    posterior_ax.scatter(posteriors["flat"], posteriors["rank"], 4, "C1", alpha=0.4, linewidths=0)
    posterior_ax.set(xlabel="Flat posterior", ylabel="Re-weighted posterior")
    for prior, rows in iterate_groups(loci, "prior"):
        bin_index = pl.Series("bin", np.digitize(posteriors[prior], _POSTERIOR_BIN_EDGES))
        bins = posteriors.group_by(bin_index).agg(pl.col(prior, "is_causal").mean())
        bins = bins.sort(prior).filter(pl.col("is_causal") > 0)
        causal_ax.plot(bins[prior], bins["is_causal"], "o-", label=prior)
        same_variant_ax.scatter(rows["top"], rows["same_variant"], 6, alpha=0.6, linewidths=0)
        any_variant_ax.scatter(rows["top"], rows["any_variant"], 6, alpha=0.6, linewidths=0)
    causal_ax.set(xlabel="Posterior, in bins", ylabel="Share causal", xscale="log", yscale="log")
    causal_ax.axline((0.01, 0.01), (0.1, 0.1), color=GREY, linewidth=0.8)
    same_variant_ax.set(xlabel="Top posterior", ylabel="That variant's mean, in repeats")
    any_variant_ax.set(xlabel="Top posterior", ylabel="Mean top posterior, in repeats")
    for ax in (posterior_ax, same_variant_ax, any_variant_ax):
        draw_diagonal(ax)
    return {"reweighting": add_legend(figure, "prior")}


EXPERIMENT = Experiment(
    default_design=Design(size=50, effects=("or:uniform:1.02:1.2",)),
    quick_size=3,
    plan_tasks=partial(plan_cell_tasks, task_size=10),
    run_task=_run_task,
    summarise_tables=_summarise_tables,
    draw_figures=_draw_figures,
)
