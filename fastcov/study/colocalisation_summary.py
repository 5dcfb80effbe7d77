"""Score and plot the table of the `coloc` experiment."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fastcov.analysis.colocalisation.evidence import SharingTerms
from fastcov.analysis.colocalisation.prior import fit_prior
from fastcov.analysis.colocalisation.result import CALL_PROBABILITY
from fastcov.results.sets import compute_wilson_interval
from fastcov.study.experiment import LazyTables, Tables
from fastcov.study.figures import add_legend, create_axes_grid, iterate_groups

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TERM_COLUMNS = [f"{kind}_{term}" for kind in ("observed", "expected") for term in SharingTerms._fields]
PAIR_SCHEMA = pl.Schema(
    {
        "pair": pl.Int64,
        "shared": pl.Boolean,
        "cause_r2": pl.Float64,
        "default_probability": pl.Float64,
        "verdict": pl.String,
        "set_covers": pl.Boolean,
        "direction_is_right": pl.Boolean,
        "ratio_error_z": pl.Float64,
        **dict.fromkeys(TERM_COLUMNS, pl.Float64),
    }
)
_BIN_COUNT = 10
_MIN_BIN_PAIRS = 100
_INTERVAL_Z = 1.96
_GROUP_COLUMNS = ["scenario", "program"]
_SHARED = pl.col("shared")
_PROBABILITY = pl.col("probability")
_IS_CALLED = (_PROBABILITY >= CALL_PROBABILITY).fill_null(False)
_SCORES = {
    "n": pl.len(),
    "power": _IS_CALLED.filter(_SHARED).mean(),
    "false_discoveries": (~_SHARED).filter(_IS_CALLED).mean(),
    "brier": (_PROBABILITY - _SHARED).pow(2).mean(),
}


def summarise_tables(tables: LazyTables) -> Tables:
    """Learn each scenario's prior, and score the pairs: overall, by bin, on SuSiE's pairs, and among the calls."""
    groups = iterate_groups(tables["pairs"].collect(), *_GROUP_COLUMNS)
    pairs = pl.concat(_apply_learned_prior(rows) for _, rows in groups)
    bins = _bin_pairs(pairs)
    errors = (
        bins.filter(pl.col("n") >= _MIN_BIN_PAIRS)
        .group_by(_GROUP_COLUMNS)
        .agg(calibration_error=(_PROBABILITY - _SHARED).abs().max())
    )
    summary = pairs.group_by(_GROUP_COLUMNS, maintain_order=True).agg(
        **_SCORES,
        untested=_PROBABILITY.is_null().mean(),
        enrichment=pl.col("enrichment").first(),
        weak_odds=pl.col("weak_odds").first(),
        saturation=pl.col("saturation").first(),
    )
    return {
        "summary": summary.join(errors, _GROUP_COLUMNS, how="left", maintain_order="left"),
        "by_probability": bins,
        "against_susie": _compare_programs(pairs),
        "default_prior": _score_default_prior(pairs),
    }


def _apply_learned_prior(pairs: pl.DataFrame) -> pl.DataFrame:
    """Add `probability`. A program without terms keeps its default."""
    terms = pairs.select(TERM_COLUMNS).to_numpy()
    observed, expected = np.hsplit(terms, 2)
    is_tested = ~np.isnan(terms).any(axis=1)
    prior = fit_prior(observed[is_tested], expected[is_tested])
    probabilities = prior.compute_probability(SharingTerms(*observed.T), SharingTerms(*expected.T))
    return pairs.with_columns(
        probability=pl.lit(pl.Series(np.asarray(probabilities))).fill_nan(pl.col("default_probability")),
        enrichment=pl.lit(prior.enrichment if prior.pair_count else None, pl.Float64),
        weak_odds=pl.lit(prior.enrichment * prior.weak_rate if prior.pair_count else None, pl.Float64),
        saturation=pl.lit(prior.saturation if prior.pair_count else None, pl.Float64),
    )


def _bin_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    lower_edge = (_PROBABILITY * _BIN_COUNT).floor().clip(upper_bound=_BIN_COUNT - 1) / _BIN_COUNT
    groups = pairs.drop_nulls("probability").group_by(*_GROUP_COLUMNS, bin=lower_edge)
    return groups.agg(pl.len().alias("n"), _PROBABILITY.mean(), _SHARED.mean()).sort(*_GROUP_COLUMNS, "bin")


def _compare_programs(pairs: pl.DataFrame) -> pl.DataFrame:
    """Score both programs on the pairs that both tested, and count false calls when each has coloc's power."""
    susie_calls = pairs.filter(program="susie_coloc").select(
        "scenario", "pair", true_call_count=(_IS_CALLED & _SHARED).sum().over("scenario")
    )
    paired = pairs.join(susie_calls, ["scenario", "pair"], maintain_order="left")
    rank = _PROBABILITY.filter(_SHARED).rank("ordinal", descending=True)
    threshold = _PROBABILITY.filter(_SHARED).filter(rank <= pl.col("true_call_count").first()).min()
    return paired.group_by(_GROUP_COLUMNS, maintain_order=True).agg(
        **_SCORES,
        distinct_pairs=(~_SHARED).sum(),
        false_calls=(_IS_CALLED & ~_SHARED).sum(),
        false_calls_at_equal_power=((threshold <= _PROBABILITY) & ~_SHARED).sum(),
    )


def _score_default_prior(pairs: pl.DataFrame) -> pl.DataFrame:
    """Score what `colocalise_signals` reports: its verdicts, and the details of its true calls."""
    pairs = pairs.filter(program="fastcov").with_columns(probability=pl.col("default_probability"))
    return pairs.group_by("scenario", maintain_order=True).agg(
        **_SCORES,
        cannot_tell=(pl.col("verdict") == "cannot tell").mean(),
        shared_among_distinct=_SHARED.filter(pl.col("verdict") == "distinct").mean(),
        set_coverage=pl.col("set_covers").filter(_IS_CALLED).mean(),
        right_direction=pl.col("direction_is_right").filter(_IS_CALLED).mean(),
        ratio_coverage=(pl.col("ratio_error_z").abs() < _INTERVAL_Z).filter(_IS_CALLED).mean(),
    )


def draw_figures(_: LazyTables, summaries: Tables) -> dict[str, Figure]:
    """Draw the share of pairs that are shared against their probability, for each scenario and program."""
    scenarios = summaries["summary"]["scenario"].unique(maintain_order=True)
    column_count = min(len(scenarios), 5)
    row_count = -(-len(scenarios) // column_count)
    figure, axes = create_axes_grid(row_count, column_count, (2.6, 2.7), sharex=True, sharey=True)
    bins = summaries["by_probability"]
    for ax, scenario in zip(axes.flat, scenarios, strict=False):
        ax.plot([0, 1], [0, 1], color="black", linewidth=0.8)
        for program, rows in iterate_groups(bins.filter(scenario=scenario), "program"):
            shared = rows["shared"].to_numpy()
            intervals = np.array(
                [compute_wilson_interval(share, 0, count) for share, count in rows["shared", "n"].rows()]
            )
            margins = np.abs(intervals.T - shared)
            ax.errorbar(rows["probability"], shared, margins, fmt="o", markersize=3, label=program)
        ax.set_title(scenario, fontsize="medium")
    for ax in axes.flat[len(scenarios) :]:
        ax.set_visible(False)
    figure.supxlabel("Probability of sharing", fontsize="medium")
    figure.supylabel("Share of pairs that do share", fontsize="medium")
    return {"coloc": add_legend(figure)}
