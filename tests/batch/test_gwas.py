"""`run` and `merge` on a whole GWAS."""

import shutil
import subprocess

import polars as pl
import pytest
from bed_reader import open_bed
from simulated_gwas import list_finished_parts, read_outputs, write_panel

import fastcov as fc
from fastcov.batch import merge
from fastcov.cli import main


def test_tables_agree_with_each_other_and_find_the_causal_variants(gwas, reference):
    assert reference.loci["chromosome"].unique(maintain_order=True).to_list() == ["1", "2", "10"]
    assert reference.loci.height == reference.signals.height == reference.loci["seed"].n_unique() == 45
    sums = reference.variants.group_by("locus", "signal", maintain_order=True).agg(
        pl.col("pp", "in_standard", "in_corrected", "in_study_wide").sum(),
        claimed=pl.col("pp").filter("in_corrected").sum(),
    )
    assert sums["pp"].to_numpy() == pytest.approx(1, abs=1e-6)
    assert sums["claimed"].to_numpy() == pytest.approx(
        reference.signals["corrected_claimed"].to_numpy(), abs=1e-6
    )
    for name in ("standard", "corrected", "study_wide"):
        assert sums[f"in_{name}"].to_list() == reference.signals[f"{name}_size"].to_list()
        assert reference.variants.filter(f"in_{name}")["id"].is_in(gwas.causal).sum() >= 38


def test_locus_equals_finemap_signals_with_the_same_seed_and_threshold(small, tmp_path):
    run = small.run(tmp_path / "out", threshold=1e-6, rng=7)
    locus = run.loci.row(1, named=True)
    row = run.signals.row(1, named=True)
    loaded = fc.load_locus(small.path, panel=small.panel, region=locus["locus"])
    (result,) = fc.finemap_signals(loaded.locus, selected_at=1e-6, n_sims=50, rng=locus["seed"])
    assert (row["lead"], row["selected_at"]) == (result.lead, 1e-6)
    assert row["corrected_probability"] == pytest.approx(result.corrected.probability, rel=1e-6)
    assert row["pip"] == pytest.approx(result.pip[result.lead_index], rel=1e-6)
    assert row["standard_coverage"] == pytest.approx(result.standard.coverage, rel=1e-6)
    assert run.variants.filter(locus=locus["locus"])["pp"].to_numpy() == pytest.approx(
        result.pp, rel=1e-6, abs=1e-37
    )


def test_locus_depends_on_the_seed_and_not_on_other_loci(small, tmp_path):
    whole = small.run(tmp_path / "whole")
    names = whole.loci["locus"].to_list()
    assert small.run(tmp_path / "one", regions=names[2:]).signals.equals(whole.signals[2:])
    assert not small.run(tmp_path / "other", rng=1).signals.equals(whole.signals)


def test_study_wide_sets_share_one_cutoff_including_flagged_signals(gwas, tmp_path):
    sparse = gwas.table.filter(
        (pl.col("chr") != 10) | (pl.col("pos") > 50_000_000) | (pl.col("pos") % 2000 == 0)
    )
    listed = gwas.table["id"].is_in(sparse["id"].implode()).to_numpy()
    write_panel(tmp_path / "sparse.bed", open_bed(gwas.panel).read(dtype="int8")[:, listed], sparse)
    run = gwas.with_table(sparse, "sparse.tsv").run(tmp_path / "out", panel=tmp_path / "sparse.bed")
    assert run.signals["flags"].count() >= 3
    assert set(run.signals["study_wide_basis"]) == {"study-wide"}
    included, excluded = (
        run.variants.filter(in_study_wide=is_member)["posterior"] for is_member in (True, False)
    )
    assert included.min() > excluded.max()
    assert included.sum() - included.min() < 0.95 * 45 <= included.sum()
    differing_rows = run.variants.filter(pl.col("in_study_wide") != pl.col("in_corrected"))
    unchanged_signals = run.signals.join(differing_rows, on="locus", how="anti")
    assert unchanged_signals.height
    assert unchanged_signals["study_wide_probability"].equals(unchanged_signals["corrected_probability"])
    assert run.signals["study_wide_mass"].sum() == pytest.approx(included.sum())
    assert run.info["study_wide"]["signals"] == 45
    assert sum(run.info["study_wide"]["weights"]) == pytest.approx(1, abs=1e-4)


def test_traits_are_run_separately(small, tmp_path):
    second = small.table.with_columns(trait=pl.lit("B/2"), beta=pl.col("beta") * (pl.col("chr") == 2))
    both = small.with_table(
        pl.concat([small.table.with_columns(trait=pl.lit("A")), second]).sort("chr", "pos"), "two.tsv"
    )
    run = both.run(tmp_path / "both")
    assert run.loci.select("trait", "chromosome").rows() == [
        ("A", "1"),
        ("A", "2"),
        ("A", "10"),
        ("B/2", "2"),
    ]
    assert run.signals["study_wide_size"].is_null().all()
    assert both.run(tmp_path / "b", trait="B/2").signals.equals(run.signals[3:])
    assert both.run(tmp_path / "given", regions="2:1-20000000").loci["trait"].to_list() == ["A", "B/2"]


def test_panel_for_each_chromosome_and_positions_from_the_panel(small, tmp_path):
    expected = small.run(tmp_path / "one").signals
    calls = open_bed(small.panel).read(dtype="int8")
    for name in (1, 2, 10):
        rows = small.table["chr"] == name
        write_panel(tmp_path / f"chr{name}.bed", calls[:, rows.to_numpy()], small.table.filter(rows))
    without_positions = small.with_table(small.table.drop("chr", "pos"), "bare.tsv")
    assert without_positions.run(tmp_path / "three", panel=tmp_path / "chr{chrom}.bed").signals.equals(
        expected
    )


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
@pytest.mark.parametrize(
    ("suffix", "module", "export"),
    [
        ("pgen", "pgenlib", "--make-pgen"),
        ("vcf", "cyvcf2", "--export vcf"),
        ("bgen", "bgen", "--export bgen-1.2"),
    ],
)
def test_every_format_of_panel_gives_the_same_sets(small, tmp_path, suffix, module, export):
    pytest.importorskip(module)
    nearby_table = small.table.with_columns(
        chr=1, pos=pl.col("pos") + 2_000_000 * pl.col("chr").rank("dense")
    )
    write_panel(tmp_path / "near.bed", open_bed(small.panel).read(dtype="int8"), nearby_table)
    subprocess.run(
        f"plink2 --bfile near {export} --out near".split(), cwd=tmp_path, check=True, capture_output=True
    )
    gwas = small.with_table(nearby_table, "near.tsv")
    expected_run, actual_run = (
        gwas.run(tmp_path / extension, panel=tmp_path / f"near.{extension}") for extension in ("bed", suffix)
    )
    assert expected_run.signals.height == 3
    assert actual_run.variants["id", "pp", "in_standard"].equals(
        expected_run.variants["id", "pp", "in_standard"]
    )


def test_failed_locus_is_isolated_and_reported(small, tmp_path, capsys):
    moved = small.with_table(small.table.with_columns(pl.col("chr").replace(2, 7)), "moved.tsv")
    with pytest.raises(SystemExit) as exit_info:
        main(moved.build_arguments(tmp_path / "out", "--jobs", 1))
    assert exit_info.value.code == 1
    assert "FAILED 7:" in capsys.readouterr().out
    run = fc.load_run(tmp_path / "out")
    assert run.loci["status"].to_list() == ["ok", "failed", "ok"]
    assert "The panel has no variant in 7:" in run.loci["reason"][1]
    assert run.signals.height == 2
    assert not any(str(tmp_path).encode() in content for content in read_outputs(run.folder).values())


@pytest.mark.parametrize("options", [{"method": "published"}, {"rank_alpha": 1, "filters": "entropy"}])
def test_other_methods_run_and_resume(small, tmp_path, options):
    first = read_outputs(small.run(tmp_path / "out", **options).folder)
    resumed = small.run(tmp_path / "out", **options)
    assert read_outputs(resumed.folder) == first
    assert resumed.signals["selected_at"].to_list() == [5e-8] * 3


def test_study_without_hits_gives_empty_tables(small, tmp_path):
    run = small.run(tmp_path / "out", threshold=1e-200)
    assert (run.loci.height, run.signals.height, run.variants.height) == (0, 0, 0)
    assert "No variant has P < 1e-200" in run.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": 500}, "base pairs"),
        ({"threshold": 7.3}, "threshold"),
        ({"threshold": 1e-5, "selected_at": 5e-8}, "need not pass"),
        ({"regions": ["1:1-9"], "threshold": 1e-5}, "regions replace them"),
        ({"regions": []}, "no regions"),
        ({"jobs": 0}, "jobs"),
        ({"coverage": 95}, "coverage"),
    ],
)
def test_invalid_options_create_no_directory(small, tmp_path, options, message):
    with pytest.raises(fc.InputError, match=message):
        small.run(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_changed_settings_and_inputs_are_rejected_but_moved_inputs_resume(small, tmp_path):
    out = small.run(tmp_path / "out").folder
    before = read_outputs(out)
    times = [path.stat().st_mtime_ns for path in list_finished_parts(out)]
    with pytest.raises(fc.InputError, match=r"coverage was 0\.95 and is now 0\.9\b"):
        small.run(out, coverage=0.9)
    (tmp_path / "moved").mkdir()
    fc.run(shutil.copy(small.path, tmp_path / "moved"), panel=small.panel, out=out, n_sims=50)
    for path, name in ((small.path, "sumstats"), (tmp_path / "panel.bim", "panel")):
        original = path.read_bytes()
        path.write_bytes(original.replace(b"rs17", b"rs71"))
        with pytest.raises(fc.InputError, match=f"inputs.{name}.* changed"):
            small.run(out)
        path.write_bytes(original)
    assert (read_outputs(out), [path.stat().st_mtime_ns for path in list_finished_parts(out)]) == (
        before,
        times,
    )


def test_users_files_are_never_overwritten(small, tmp_path):
    (tmp_path / "signals.tsv").write_text("mine")
    for out in (tmp_path, tmp_path / "signals.tsv"):
        with pytest.raises(fc.InputError, match="new or empty folder"):
            small.run(out)
    assert (tmp_path / "signals.tsv").read_text() == "mine"
    out = small.run(tmp_path / "out").folder
    before = read_outputs(out)
    for text in ("first edit", "second edit"):
        (out / "signals.tsv").write_text(text)
        small.run(out)
    assert read_outputs(out) == before
    assert [path.read_text() for path in sorted(out.glob("*.edited-*"))] == ["first edit", "second edit"]


def test_truncated_table_is_rejected_and_merge_restores_it(small, tmp_path):
    whole = small.run(tmp_path / "out").variants
    path = tmp_path / "out/variants.tsv"
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[:-5]))
    with pytest.raises(fc.InputError, match="cut short"):
        fc.load_run(tmp_path / "out").scan_variants()
    assert merge(tmp_path / "out").variants.equals(whole)


def test_merge_rejects_missing_and_foreign_shards(small, tmp_path):
    small.run(tmp_path / "a", shard="1/2")
    small.run(tmp_path / "b", shard="2/2", rng=1)
    with pytest.raises(fc.InputError, match="have not been run"):
        merge(tmp_path / "a")
    with pytest.raises(fc.InputError, match="has not finished"):
        fc.load_run(tmp_path / "a")
    with pytest.raises(fc.InputError, match="seed was"):
        merge([tmp_path / "a", tmp_path / "b"], out=tmp_path / "both")


def test_every_significant_height_variant_is_in_a_locus(shared, tmp_path):
    path = shared / "data/loci/ukb_height_chr22/ukb_height_chr22.fastGWA.gz"
    panel = shared / "data/genotypes/1kg_eur_chr22_hm3/1000G_eur_chr22"
    run = fc.run(path, panel=panel, out=tmp_path, n_sims=50, jobs=1)
    hits = pl.read_csv(path, separator="\t").filter(pl.col("P") < 5e-8)
    assert hits.height > 100
    assert not run.failures
    assert set(hits["SNP"]) <= set(run.variants["id"])
    assert (run.loci["end"] - run.loci["start"]).max() <= 3_000_000
