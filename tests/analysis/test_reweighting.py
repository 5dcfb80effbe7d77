"""Runs with annotations."""

import numpy as np
import polars as pl
import pytest
from bed_reader import open_bed
from simulated_gwas import read_outputs

import fastcov as fc
from fastcov.batch import merge
from fastcov.cli import main

SECOND_CAUSES = [f"rs{60 * locus + 58}" for locus in range(45)]


def add_weak_second_causes(gwas):
    calls = open_bed(gwas.panel).read()
    shift = np.zeros(gwas.table.height)
    for start in range(0, 60 * len(SECOND_CAUSES), 60):
        shift[start : start + 60] = 4 * np.corrcoef(calls[:, start : start + 60].T)[58]
    return gwas.table.with_columns(beta=pl.col("beta") + pl.col("se") * pl.Series(shift))


def test_annotations_shrink_sets_and_give_the_same_bytes_from_shards(gwas, tmp_path):
    table = add_weak_second_causes(gwas)
    rng = np.random.default_rng(0)
    sparse = gwas.with_table(table.filter(pl.col("pos") % 2000 != 0), "annotated.tsv")
    is_marked = table["id"].is_in([*gwas.causal[:40], *SECOND_CAUSES]) | pl.Series(
        rng.random(table.height) < 0.1
    )
    bed = tmp_path / "=open.bed"
    scores = tmp_path / "scores.csv"
    table.filter(is_marked).select("chr", start=pl.col("pos") - 1, end="pos").write_csv(
        bed, separator="\t", include_header=False
    )
    table.select("chr", "pos", noise=rng.normal(size=table.height)).write_csv(scores)
    baseline = sparse.run(tmp_path / "plain")
    run = sparse.run(tmp_path / "whole", annotations=[bed, scores])
    marked, noise = run.annotations.to_dicts()
    assert (marked["annotation"], marked["chromosomes_used"], noise["chromosomes_used"]) == ("=open", 3, 0)
    assert 5 < marked["low"] < marked["enrichment"] < marked["high"]
    assert noise["low"] < 1 < noise["high"]
    assert "\n'=open\t" in (run.folder / "annotations.tsv").read_text()
    assert run.sets.filter(signal=1).height < 0.8 * baseline.sets.filter(signal=1).height
    gained = run.signals.join(baseline.signals, on=["locus", "signal"], how="anti")["locus"]
    assert len(gained)
    assert run.sets.join(gained.to_frame(), on="locus")["id"].is_in(SECOND_CAUSES).any()
    before, after = (
        compared_run.loci.filter(locus=gained[0])["possible_signals"].item() or ""
        for compared_run in (baseline, run)
    )
    assert after.count("%") == before.count("%") - 1
    assert run.sets["id"].is_in(gwas.causal).sum() >= 38
    assert run.signals["corrected_probability"].min() >= 0.95
    joined = run.variants.join(baseline.variants, on=["locus", "signal", "id"])
    assert joined["pip_without_annotations"].equals(joined["pip_right"])
    untested = joined.filter(pl.col("id").is_in(gwas.causal[:40]), ~pl.col("tested"))
    assert untested["pip"].sum() > 1.1 * untested["pip_right"].sum()
    for signal in run.signals.head(8).to_dicts():
        members = run.sets.filter(locus=signal["locus"], signal=signal["signal"])
        assert members["posterior"].sum() == pytest.approx(signal["corrected_probability"], abs=0.01)
        standard = run.variants.filter("in_standard", locus=signal["locus"], signal=signal["signal"])
        assert standard["posterior"].sum() == pytest.approx(signal["standard_probability"], abs=0.01)
        locus = fc.load_locus(gwas.path, panel=gwas.panel, region=signal["locus"]).locus
        indices = list(map(locus.index, members["id"]))
        assert signal["corrected_purity"] == pytest.approx(
            np.abs(locus.ld.rows(indices, indices)).min(), abs=2e-3
        )
    for shard in (1, 2):
        with pytest.raises(SystemExit, match="0"):
            main(
                sparse.build_arguments(
                    tmp_path / f"{shard}", "--annotations", bed, scores, "--jobs", 1, "--shard", f"{shard}/2"
                )
            )
    merged = merge([tmp_path / "2", tmp_path / "1"], out=tmp_path / "merged")
    assert read_outputs(merged.folder) == read_outputs(run.folder)
    with pytest.raises(fc.InputError, match="annotations"):
        sparse.run(tmp_path / "whole", annotations=bed)


def test_annotations_have_no_effect_with_too_few_signals(small, tmp_path):
    bed = tmp_path / "all.bed"
    bed.write_text("1\t10010000\t10020000\n")
    baseline = small.run(tmp_path / "plain")
    run = small.run(tmp_path / "annotated", annotations=bed)
    assert run.sets.drop("pip_without_annotations").equals(baseline.sets.drop("pip_without_annotations"))
    assert "No annotation was used" in run.summary()
    with pytest.raises(fc.InputError, match="research method"):
        small.run(tmp_path / "published", annotations=bed, method="published")


def test_signal_below_target_after_reweighting_is_stored_as_possible(gwas, tmp_path):
    study = gwas.with_table(add_weak_second_causes(gwas), "demoted.tsv")
    bed = tmp_path / "first_causes.bed"
    marked = study.table.filter(pl.col("id").is_in(gwas.causal))
    marked.select("chr", start=pl.col("pos") - 1, end="pos").write_csv(
        bed, separator="\t", include_header=False
    )
    baseline = study.run(tmp_path / "plain", coverage=0.8)
    run = study.run(tmp_path / "annotated", coverage=0.8, annotations=[bed])
    removed = baseline.signals.join(run.signals, on=["locus", "lead"], how="anti")
    demoted = run.possible.join(removed, on=["locus", "lead"], how="semi")
    assert 0 < demoted.height == removed.height
    # One that still reaches the target is demoted only as a duplicate of a reported signal.
    likeliest = run.possible_variants.sort("posterior").unique(["locus", "signal"], keep="last")
    distinct = likeliest.join(run.sets, on=["locus", "id"], how="anti")
    assert demoted.join(distinct, on=["locus", "signal"], how="semi")["chance"].max() < 0.8
    sums = run.possible_variants.group_by("locus", "signal", maintain_order=True).agg(
        pl.col("posterior", "in_set").sum()
    )
    assert sums["posterior"].to_numpy() == pytest.approx(run.possible["chance"].to_numpy(), abs=1e-4)
    assert sums["in_set"].to_list() == run.possible["set_size"].to_list()
    exported = pl.read_csv(fc.export_run(run, "coloc"), separator="\t")
    assert set(exported.filter("possible")["locus"]) == set(run.possible["locus"])
