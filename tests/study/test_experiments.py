"""Each experiment's quick run: its tables satisfy their invariants, and its summary is recomputed from them."""

import numpy as np
import polars as pl
import pytest
from matplotlib.image import imread

from fastcov.study import STUDIES
from fastcov.study.perturbations import PERTURBATIONS
from fastcov.study.scenarios import SCENARIOS
from fastcov.study.trait_pairs import PAIR_SCENARIOS

QUICK_VARIANT_COUNT = 40


def assert_close(actual, expected):
    """Summaries are rounded to 6 decimals."""
    assert actual == pytest.approx(expected, abs=2e-6)


def iterate_summary_rows(summary, table, *keys):
    """Yield each row of `summary` with the rows of `table` that match it in `keys`. No row may be unmatched."""
    groups = table.partition_by(keys, as_dict=True)
    assert sorted(summary.select(keys).rows()) == sorted(groups)
    for row in summary.iter_rows(named=True):
        yield row, groups[tuple(row[key] for key in keys)]


def check_coverage(tables):
    summary = tables["summary"]
    blocks = tables["blocks"]
    assert summary.height == 2 * 4 * 2 * 7  # sample sizes, effects, orders, thresholds
    assert (blocks["claimed"] > blocks["threshold"]).all()
    assert blocks["size"].is_between(1 - 1e-9, QUICK_VARIANT_COUNT + 1e-9).all()
    for row, group in iterate_summary_rows(summary, blocks, "n_cases", "effect", "order", "threshold"):
        assert row["n"] == 100 * group.height == (1000 if row["n_cases"] == 5000 else 500)
        for column in ("size", "claimed", "empirical"):
            assert_close(row[column], group[column].mean())
    ordered = summary.filter(order="ordered")
    unordered = summary.filter(order="unordered")
    assert (ordered["size"] < unordered["size"]).all()
    # Ordered sets cover less than they claim at low power, and more at high power.
    excess = pl.col("empirical") - pl.col("claimed")
    ordered = ordered.filter(n_cases=5000, threshold=0.5)
    assert ordered.filter(effect="or:1.02").select(excess).item() < -0.1
    assert ordered.filter(effect="or:1.2").select(excess).item() > 0
    assert abs(unordered.select(excess.mean()).item()) < 0.02


def check_thresholds(tables):
    summary = tables["summary"]
    assert summary.height == 7 * 2  # thresholds, curves
    for row, group in iterate_summary_rows(summary, tables["curves"], "threshold", "curve"):
        error = group["predicted"] - group["empirical"]
        assert row["n"] == group.height == 3
        assert_close(row["log_loss"], group["log_loss"].mean())
        assert_close(row["bias"], error.mean())
        assert_close(row["absolute_error"], error.abs().mean())
    # The difference of two proportions of 2,000 has a standard error of at most 0.016.
    assert summary.filter(curve="per-threshold")["absolute_error"].max() < 0.04
    for curve in tables["curves"].partition_by("effect", "curve"):
        assert curve.sort("threshold")["empirical"].is_sorted()


def check_estimates(tables, locus_count, method_count):
    summary = tables["summary"]
    estimates = tables["estimates"]
    assert summary["method"].n_unique() == method_count
    assert estimates["estimate"].is_between(0, 1).all()
    claims = estimates.filter(method="claimed")
    assert (claims["estimate"] > claims["threshold"]).all()
    intervals = estimates.drop_nulls("low")
    assert intervals.height > 0
    assert (intervals["low"] <= intervals["high"]).all()
    for row, group in iterate_summary_rows(summary, estimates, "selection", "threshold", "method"):
        error = group["estimate"] - group["true"]
        assert group.height == locus_count
        assert row["n"] == group["estimate"].count()
        assert_close(row["bias"], error.mean())
        assert_close(row["rmse"], np.sqrt((error**2).mean()))
        assert_close(row["brier"], ((group["estimate"] - group["covered"]) ** 2).mean())
    assert summary.filter(threshold=0.95)["rmse"].max() < 0.15


def check_known(tables):
    check_estimates(tables, locus_count=3, method_count=4)
    # This is a proportion of 200 simulations of the true model, whose standard error is at most 0.035.
    assert tables["summary"].filter(method="empirical")["rmse"].max() < 0.07


def check_unknown(tables):
    check_estimates(tables, locus_count=3, method_count=4)


def check_filters(tables):
    check_estimates(tables, locus_count=3, method_count=1 + 2 * 10)
    assert tables["estimates"].filter(selection="none", effect="mu:3")["estimate"].n_unique() > 10


def check_reweighting(tables):
    posteriors = tables["posteriors"]
    assert tables["summary"]["prior"].to_list() == ["flat", "rank", "fresh rank"]
    for row in tables["loci"].iter_rows(named=True):
        variants = posteriors.filter(locus=row["locus"])
        pp = variants[row["prior"]].sort(descending=True).to_numpy()
        assert (len(pp), variants["is_causal"].sum()) == (QUICK_VARIANT_COUNT, 1)
        assert_close(pp.sum(), 1)
        min_member_pp = pp[(pp.cumsum() <= 0.95).sum()]
        assert row["size"] == (pp >= min_member_pp).sum()  # tied variants enter a set together
        assert_close(row["claimed"], pp[: int(row["size"])].sum())
        assert row["same_variant"] <= row["any_variant"]
    for row, group in iterate_summary_rows(tables["summary"], tables["loci"], "prior"):
        assert row["n"] == group.height == 3
        for column in ("size", "claimed", "covered", "top"):
            assert_close(row[column], group[column].mean())
    maxima = posteriors.group_by("locus").agg(pl.col("flat", "rank").max())
    assert (maxima["rank"] > maxima["flat"]).all()


def check_methods(tables):
    summary = tables["summary"]
    locus_counts = {"standard": 80, "selection": 80, "published": 16, "re-weighted": 4, "gam": 2}
    assert set(summary["method"]) == {*locus_counts, "study-wide"}
    for row, group in iterate_summary_rows(
        summary, tables["sets"], "target", "selection", "effect", "method"
    ):
        assert row["n"] == group["n"].sum() == locus_counts.get(row["method"], row["n"])
        assert_close(row["coverage"], group["covered"].sum() / row["n"])
        assert_close(row["size_ratio"], group["size"].sum() / group["standard_size"].sum())
        assert_close(row["bias"], (group["estimate"].sum() - group["covered"].sum()) / row["n"])
    standard = summary.filter(method="standard")
    assert (standard["size_ratio"] == 1).all()
    assert (standard["claimed"] > standard["target"]).all()
    for rows in summary.filter(method="selection").partition_by("target"):
        target = rows["target"][0]
        assert rows["probability"].min() >= target
        assert rows["coverage"].mean() > target - 3 * np.sqrt(target * (1 - target) / rows["n"].sum())


def check_qtl(tables):
    summary = tables["summary"]
    scenarios = summary.filter(program="fastcov")["scenario"].to_list()
    assert scenarios == ["100 normalised", "300 normalised", "1000 normalised"]
    for row, genes in iterate_summary_rows(summary, tables["loci"], "scenario", "program"):
        sets = tables["sets"].filter(scenario=row["scenario"], program=row["program"])
        assert row["n"] == genes.height == 10
        assert_close(row["coverage"], sets["covered"].mean())
        assert_close(row["resolution"], (sets["covered"] / sets["size"]).sum() / genes["causes"].sum())
    assert tables["sets"].filter(program="fastcov")["covered"].mean() > 0.85
    one_cause_genes = tables["loci"].filter(causes=1)
    assert tables["by_variance"]["n"].sum() == one_cause_genes.height
    for row in tables["by_variance"].iter_rows(named=True):
        lower, upper = map(float, row["variance_share"].split(" to "))
        genes = one_cause_genes.filter(
            pl.col("variance_share").is_between(lower, upper),
            scenario=row["scenario"],
            program=row["program"],
        )
        assert row["n"] == genes.height
        assert_close(row["second_signal"], (genes["signals"] > 1).mean())


def check_signals(tables):
    summary = tables["summary"]
    assert summary.filter(program="fastcov")["scenario"].to_list() == list(SCENARIOS)
    for row, loci in iterate_summary_rows(summary, tables["loci"], "scenario", "program"):
        sets = tables["sets"].filter(scenario=row["scenario"], program=row["program"])
        cause_counts = np.resize(SCENARIOS[row["scenario"]].cause_counts, 4)
        assert row["n"] == loci.height
        assert loci["causes"].to_list() == cause_counts.tolist()
        assert row["sets"] == sets.height == loci["signals"].sum()
        assert_close(row["coverage"], sets["covered"].mean())
        assert_close(row["resolution"], (sets["covered"] / sets["size"]).sum() / cause_counts.sum())
    sets = tables["sets"].filter(program="fastcov")
    assert sets.height >= tables["loci"].filter(program="fastcov").height
    assert sets["probability"].mean() >= 0.95
    assert sets["covered"].mean() > 0.85
    pips = tables["pips"].filter(program="fastcov")
    assert pips["pip"].is_between(0.001, 1 + 1e-6).all()
    assert pips.filter(pl.col("pip") > 0.9)["causal"].mean() > 0.8
    assert pips.filter(pl.col("pip") < 0.1)["causal"].mean() < 0.2
    assert tables["by_pip"]["variants"].sum() == tables["pips"].height


def check_stability(tables):
    summary = tables["summary"]
    assert set(summary["scenario"]) == {"own", "matched", "mismatched"}
    assert set(summary["change"]) == set(PERTURBATIONS)
    for row, group in iterate_summary_rows(summary, tables["changes"], "scenario", "change"):
        assert row["n"] == group.height
        assert_close(row["max"], group["max_pip_change"].max())
        if row["limit"] is not None:
            assert row["max"] <= row["limit"]
    assert summary.filter(change="1% of the panel dropped")["max"].max() > 0


def check_coloc(tables):
    pairs = tables["pairs"]
    summary = tables["summary"].filter(program="fastcov")
    assert summary["scenario"].to_list() == list(PAIR_SCENARIOS)
    for row, group in iterate_summary_rows(tables["summary"], pairs, "scenario", "program"):
        assert row["n"] == group.height
        assert_close(row["brier"], (group["default_probability"] - group["shared"]).pow(2).mean())
    pairs = pairs.filter(program="fastcov")
    assert pairs.filter("shared")["cause_r2"].median() == pytest.approx(1)
    means = dict(pairs.group_by("shared").agg(pl.col("default_probability").mean()).rows())
    assert means[True] > means[False]


CHECKS = {
    "coverage": check_coverage,
    "thresholds": check_thresholds,
    "known": check_known,
    "unknown": check_unknown,
    "reweighting": check_reweighting,
    "filters": check_filters,
    "methods": check_methods,
    "qtl": check_qtl,
    "signals": check_signals,
    "stability": check_stability,
    "coloc": check_coloc,
}


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_runs_from_one_command(name, command, tmp_path):
    printed = command("study", name, "--quick", "--jobs", 1, "--out", tmp_path)
    tables = {
        path.stem: pl.read_csv(path, separator="\t", infer_schema_length=None)
        for path in tmp_path.glob("*.tsv")
    }
    summary = tables["summary"]
    assert summary["n"].min() > 0
    CHECKS[name](tables)

    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in printed.splitlines())
    assert header == summary.columns
    assert [int(row[header.index("n")]) for row in rows] == summary["n"].to_list()

    figure_paths = list(tmp_path.glob("*.png"))
    assert figure_paths
    for path in figure_paths:
        assert np.ptp(imread(path)[..., :3], axis=-1).max() > 0.3, f"{path.name} has no coloured marks"
