"""Possible signals in a result, in a run's tables and in the coloc export, and the exported Bayes factors."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats
from simulated_gwas import make_gwas, simulate_genotypes, simulate_z_scores

import fastcov as fc
from fastcov.batch import merge


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """rs30 has a joint z of 12 and rs89 one of 4, which is too weak to report. Every seventh variant is untested."""
    rng = np.random.default_rng(0)
    calls = np.hstack([simulate_genotypes(60, rng) for _ in range(2)])
    ld = np.corrcoef(calls.T)
    causes = [30, 89]
    noise = simulate_z_scores(calls, {}, rng)
    z = noise + ld[:, causes] @ ([12, 4] - np.linalg.solve(ld[np.ix_(causes, causes)], noise[causes]))
    complete_gwas = make_gwas(
        tmp_path_factory.mktemp("possible"), calls, z, 1_000_000 + 500 * np.arange(120), 7
    )
    return complete_gwas.with_table(complete_gwas.table.filter(np.arange(120) % 7 != 6), "sparse.tsv")


@pytest.fixture(scope="module")
def run(study):
    return study.run(study.directory / "run")


@pytest.fixture(scope="module")
def signals(study, run):
    locus = fc.load_locus(study.path, panel=study.panel).locus
    return fc.finemap_signals(locus, rng=run.loci["seed"].item())


def list_candidate_ids(signals):
    locus = signals.fit.locus
    return [*locus.ids, *locus.untested_ids]


def select_column(table, name, ids):
    """The column's values in the order of `ids`, of which `table` must have each exactly once."""
    assert sorted(table["id"]) == sorted(ids)
    values = dict(table["id", name].rows())
    return np.array([values[variant] for variant in ids])


def test_possible_signal_has_a_posterior_a_conditional_set_and_bayes_factors(signals):
    (reported,) = signals
    (possible,) = signals.possible
    assert "rs30" in reported.corrected.ids
    assert "rs89" in possible.ids
    assert 0.25 < possible.chance < 0.95
    assert possible.posterior.sum() == pytest.approx(possible.chance)
    assert possible.ids == [list_candidate_ids(signals)[index] for index in possible.members]
    conditional = possible.posterior[possible.members] / possible.chance
    assert conditional[conditional > 1.001 * conditional.min()].sum() < 0.95 <= conditional.sum()
    assert np.isfinite(possible.log_bayes_factors).all()
    assert special.softmax(possible.log_bayes_factors)[possible.members] == pytest.approx(
        conditional, abs=0.01
    )
    assert possible.effect / possible.effect_se == pytest.approx(possible.z, rel=0.05)
    assert f"{possible.lead}: {int(100 * possible.chance)}% chance" in fc.summarise(signals)


def test_run_stores_possible_signals(run, signals, tmp_path):
    (expected,) = signals.possible
    ids = list_candidate_ids(signals)
    (row,) = pl.read_csv(run.folder / "possible.tsv", separator="\t").to_dicts()
    assert (row["signal"], row["lead"], row["set_size"]) == (2, expected.lead, len(expected.ids))
    assert row["position"] == 1_000_000 + 500 * int(expected.lead.removeprefix("rs"))
    assert [row[name] for name in ("chance", "signal_z", "z", "effect", "effect_se")] == pytest.approx(
        [expected.chance, expected.z, expected.marginal_z, expected.effect, expected.effect_se], rel=1e-5
    )
    variants = pl.read_parquet(run.folder / "possible_variants.parquet")
    assert set(variants.filter("in_set")["id"]) == set(expected.ids)
    assert select_column(variants, "posterior", ids) == pytest.approx(expected.posterior, abs=1e-6)
    assert select_column(variants, "log_bf", ids) == pytest.approx(expected.log_bayes_factors, abs=1e-4)
    merged = merge(run.folder, out=tmp_path)
    assert merged.possible.equals(run.possible)
    assert merged.possible_variants.equals(variants)


def test_coloc_export_has_the_models_bayes_factors_for_reported_and_possible_signals(run, signals):
    exported = pl.read_csv(fc.export_run(run, "coloc"), separator="\t")
    assert exported["signal", "possible"].unique(maintain_order=True).rows() == [(1, False), (2, True)]
    for rows, expected in zip(exported.partition_by("signal"), [*signals, *signals.possible], strict=True):
        log_factors = select_column(rows, "log_bf", list_candidate_ids(signals))
        assert log_factors == pytest.approx(expected.log_bayes_factors, abs=1e-4)
        assert rows["chance"].to_numpy() == pytest.approx(expected.chance, rel=1e-5)


def test_exported_bayes_factors_of_a_single_cause_match_the_effect_mixture(study, command, tmp_path):
    z = study.table["beta"] / study.table["se"]
    without_ld = study.with_table(study.table.select("id", z=z), "without_ld.tsv")
    command("locus", without_ld.path, "--out", tmp_path / "run")
    exported = pl.read_csv(fc.export_run(tmp_path / "run", "coloc"), separator="\t")
    sds = 1.5 * 2.0 ** np.arange(6)
    components = stats.norm.logpdf(z.to_numpy()[:, None], scale=np.sqrt(1 + sds**2))
    expected = special.logsumexp(components, b=sds**-3 / (sds**-3).sum(), axis=1) - stats.norm.logpdf(z)
    assert select_column(exported, "log_bf", study.table["id"]) == pytest.approx(expected, abs=0.01)


def test_run_without_possible_signals_has_empty_tables(small, tmp_path):
    strong = small.with_table(small.table.filter((pl.col("beta") / pl.col("se")).abs() > 7), "strong.tsv")
    run = strong.run(tmp_path / "run", max_signals=1)
    assert run.possible.is_empty()
    assert run.possible_variants.columns == pl.read_parquet(run.folder / "possible_variants.parquet").columns
    assert not pl.read_csv(fc.export_run(run, "coloc"), separator="\t")["possible"].any()
