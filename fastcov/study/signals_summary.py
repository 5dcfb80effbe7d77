"""Score and plot the tables of the `signals` and `qtl` experiments."""

from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fastcov.study.experiment import LazyTables, Tables
from fastcov.study.figures import GREY, add_legend, create_axes_grid, iterate_groups

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_SCORED_PIP = 0.001
_MAX_SCORED_SET_SIZE = 200
_MAX_SMALL_SET_SIZE = 5
_PIP_BIN_EDGES = (0.01, 0.1, 0.5, 0.9)
_GROUP_COLUMNS = ["scenario", "program"]
_LOCUS_COLUMNS = [*_GROUP_COLUMNS, "locus"]
_IS_SUSIE = pl.col("program").str.starts_with("susie")


def summarise_tables(tables: LazyTables) -> Tables:
    """Score each scenario and program: overall, by the number of causes, and by bin of PIP."""
    loci = _join_set_totals(tables["loci"], tables["sets"])
    pip_scores = _score_pips(tables["pips"], loci)
    return {
        "summary": _score_sets(loci, _GROUP_COLUMNS).join(
            pip_scores, _GROUP_COLUMNS, how="left", maintain_order="left"
        ),
        "by_causes": _score_sets(loci, [*_GROUP_COLUMNS, "causes"]),
        "by_pip": _bin_pips(tables["pips"]),
    }


def _join_set_totals(loci: pl.LazyFrame, sets: pl.LazyFrame) -> pl.LazyFrame:
    """Add to each locus the totals over its sets, and `susie_resolved` where SuSiE was run on it."""
    size = pl.col("size")
    covered = pl.col("covered")
    is_small = size <= _MAX_SMALL_SET_SIZE
    totals = {
        "sets": pl.len(),
        "covering_sets": covered.sum(),
        "small_sets": is_small.sum(),
        "small_covering_sets": (covered & is_small).sum(),
        "resolved": (covered / size).sum(),
        "stated": pl.col("probability").sum(),
    }
    set_totals = sets.filter(size <= _MAX_SCORED_SET_SIZE).group_by(_LOCUS_COLUMNS).agg(sizes=size, **totals)
    loci = loci.join(set_totals, on=_LOCUS_COLUMNS, how="left", maintain_order="left")
    loci = loci.with_columns(pl.col(*totals).fill_null(0))
    susie_loci = loci.filter(_IS_SUSIE).select("scenario", "locus", susie_resolved="resolved")
    return loci.join(susie_loci, on=["scenario", "locus"], how="left", maintain_order="left")


def _score_sets(loci: pl.LazyFrame, keys: list[str]) -> pl.DataFrame:
    def divide_sums(numerator: pl.Expr, denominator_column: str) -> pl.Expr:
        return (numerator.sum() / pl.col(denominator_column).sum()).fill_nan(None)

    paired_resolved = pl.col("resolved").filter(pl.col("susie_resolved").is_not_null())
    scores = loci.group_by(keys, maintain_order=True).agg(
        n=pl.len(),
        sets=pl.col("sets").sum(),
        coverage=divide_sums(pl.col("covering_sets"), "sets"),
        stated=divide_sums(pl.col("stated"), "sets").replace(0, None),
        small_coverage=divide_sums(pl.col("small_covering_sets"), "small_sets"),
        median_size=pl.col("sizes").explode().median(),
        resolution=divide_sums(pl.col("resolved"), "causes"),
        over_susie=divide_sums(paired_resolved, "susie_resolved"),
        second_signal=(pl.col("signals") > 1).filter(pl.col("causes") == 1).mean(),
    )
    return scores.collect()


def _score_pips(pips: pl.LazyFrame, loci: pl.LazyFrame) -> pl.DataFrame:
    """Compute average precision, its ratio to SuSiE's on shared loci, and the causal fraction of high PIPs."""
    paired = _compute_average_precision(pips, loci.filter(pl.col("susie_resolved").is_not_null()))
    susie_precision = pl.col("average_precision").filter(_IS_SUSIE).first().over("scenario")
    paired = paired.select(
        *_GROUP_COLUMNS, precision_over_susie=pl.col("average_precision") / susie_precision
    )
    high_pips = pips.filter(pl.col("pip") > _PIP_BIN_EDGES[-1])
    high_pip_scores = high_pips.group_by(_GROUP_COLUMNS).agg(high_pip_causal=pl.col("causal").mean())
    return (
        _compute_average_precision(pips, loci)
        .join(paired, _GROUP_COLUMNS, how="left")
        .join(high_pip_scores, _GROUP_COLUMNS, how="left")
        .collect()
    )


def _compute_average_precision(pips: pl.LazyFrame, loci: pl.LazyFrame) -> pl.LazyFrame:
    causal = pl.col("causal")
    ranked = pips.join(loci, _LOCUS_COLUMNS, how="semi").sort("pip", descending=True)
    ranked = ranked.with_columns(
        true_positives=causal.cum_sum().over(_GROUP_COLUMNS), rank=causal.cum_count().over(_GROUP_COLUMNS)
    )
    # Tied variants all take the precision at the last of them.
    tie_columns = [*_GROUP_COLUMNS, "pip"]
    precision = pl.col("true_positives").max().over(tie_columns) / pl.col("rank").max().over(tie_columns)
    ranked = ranked.with_columns(precision=precision)
    precision_sums = ranked.group_by(_GROUP_COLUMNS).agg(pl.col("precision").filter(causal).sum())
    cause_counts = loci.group_by(_GROUP_COLUMNS).agg(pl.col("causes").sum())
    totals = precision_sums.join(cause_counts, _GROUP_COLUMNS)
    return totals.select(*_GROUP_COLUMNS, average_precision=pl.col("precision") / pl.col("causes"))


def _bin_pips(pips: pl.LazyFrame) -> pl.DataFrame:
    labels = [f"{low} to {high}" for low, high in pairwise((MIN_SCORED_PIP, *_PIP_BIN_EDGES, 1))]
    bin_label = pl.col("pip").bin_intervals(_PIP_BIN_EDGES, labels=labels, right_closed=True).cast(pl.String)
    groups = pips.with_columns(bin=bin_label).group_by(*_GROUP_COLUMNS, "bin")
    means = groups.agg(pl.col("pip", "causal").mean(), variants=pl.len())
    return means.sort(*_GROUP_COLUMNS, "pip").collect()


def draw_figures(_: LazyTables, summaries: Tables) -> dict[str, Figure]:
    """Draw each program's coverage and resolution in each scenario."""
    summary = summaries["summary"]
    titles = {
        "coverage": "Coverage of 95% sets",
        "small_coverage": "Of sets of 5 or fewer",
        "resolution": "Resolution",
    }
    height = max(3.8, 0.2 * summary["scenario"].n_unique())
    figure, axes = create_axes_grid(1, 3, (2.9, height), sharey=True)
    for ax, (score, title) in zip(axes.flat, titles.items(), strict=True):
        for (program, rows), marker in zip(iterate_groups(summary, "program"), "ox", strict=False):
            ax.plot(rows[score].fill_null(np.nan), rows["scenario"].to_list(), marker, label=program)
        if score != "resolution":
            ax.axvline(0.95, color=GREY, linewidth=0.8)
        ax.grid(axis="y", alpha=0.3)
        ax.set_xlabel(title)
    axes[0, 0].invert_yaxis()
    return {"signals": add_legend(figure)}
