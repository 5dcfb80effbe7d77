"""Untested variants and conditional probabilities in every output, and exports as their consumers read them."""

import shutil
import subprocess

import numpy as np
import polars as pl
import pytest
from r_recipes import find_r_recipe, run_r
from scipy.special import ndtr
from simulated_gwas import make_gwas, read_outputs, simulate_genotypes, simulate_z_scores

import fastcov as fc

POSITIONS = 1_000_000 + 500 * np.arange(180)
ID = pl.col("id")


def swap_alleles(table, ids):
    """The same statistics, with these variants given for their other allele."""
    swapped = {"effect_allele": pl.col("other_allele"), "other_allele": pl.col("effect_allele")}
    swapped |= {"beta": -pl.col("beta"), "af": 1 - pl.col("af")}
    return table.with_columns(
        pl.when(ID.is_in(ids)).then(expression).otherwise(name).alias(name)
        for name, expression in swapped.items()
    )


def simulate_trait(directory, effects, seed):
    """Traits share a panel of three blocks of LD, whose REF is G."""
    rng = np.random.default_rng(0)
    calls = np.hstack([simulate_genotypes(60, rng) for _ in range(3)])
    return make_gwas(
        directory, calls, simulate_z_scores(calls, effects, np.random.default_rng(seed)), POSITIONS, 7
    )


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Of the causes, rs30 is given for REF and on the other strand, and rs90 is untested, as is every fifth."""
    complete_gwas = simulate_trait(tmp_path_factory.mktemp("study"), {30: 14, 90: -11}, 1)
    table = swap_alleles(complete_gwas.table, ["rs30"]).filter((pl.col("pos") % 2500 != 0) | (ID == "rs30"))
    strand = pl.when(ID == "rs30").then(pl.col("^.*_allele$").replace(["A", "G"], ["T", "C"]))
    return complete_gwas.with_table(table.with_columns(strand.otherwise(pl.col("^.*_allele$"))), "sparse.tsv")


@pytest.fixture(scope="module")
def run(study):
    return study.run(study.directory / "run")


@pytest.fixture(scope="module")
def loaded(study, run):
    return fc.load_locus(study.path, panel=study.panel, region=run.loci["locus"].item())


@pytest.fixture(scope="module")
def signals(loaded, run):
    return fc.finemap_signals(loaded.locus, n_sims=50, rng=run.loci["seed"].item())


def test_tables_contain_untested_variants(run, signals):
    assert "rs90" in signals[1].corrected.untested_ids
    assert run.loci["n_variants", "n_untested"].row(0) == (145, 35)
    omitted = pl.read_parquet(run.folder / "untested.parquet")
    for number, result in enumerate(signals, 1):
        members, rows, omitted_rows = (
            table.filter(signal=number) for table in (run.sets, run.variants, omitted)
        )
        assert members["id"].to_list() == result.corrected.ids
        assert members.filter(~pl.col("tested"))["id"].to_list() == result.corrected.untested_ids
        assert members["set_probability"][0] == pytest.approx(result.corrected.probability)
        assert set(rows.filter("in_corrected")["id"]) == set(result.corrected.ids)
        assert run.signals["corrected_untested"][number - 1] == len(result.corrected.untested_ids)
        assert 0 < omitted_rows.height == 180 - rows.height
        combined = pl.concat(
            [rows["id", "position", "log_bf"], omitted_rows["id", "position", "log_bf"]],
            how="vertical_relaxed",
        )
        indices = list(map(result.locus.variants.find_candidate_index, combined["id"]))
        assert combined["log_bf"].to_numpy() == pytest.approx(result.log_bayes_factors[indices], rel=1e-6)
        assert combined["position"].to_list() == [POSITIONS[int(name[2:])] for name in combined["id"]]
        assert rows["pip"].to_numpy() == pytest.approx(
            signals.fit.posterior.pip[indices[: rows.height]], abs=1e-6
        )
    assert "are untested" in run.summary()
    assert not run.signals["conditional"].any()


def test_lead_statistics_match_input_and_parquet_matches_tsv(study, run):
    leads = run.signals.join(study.table, left_on="lead", right_on="id")
    for name in ("af", "beta", "se"):
        assert leads[name].to_numpy() == pytest.approx(leads[f"{name}_right"].to_numpy())
    p = 2 * ndtr(-(leads["beta_right"] / leads["se_right"]).abs().to_numpy())
    assert leads["marginal_p"].to_list() == [f"{value:.1e}" for value in p]
    assert pl.read_parquet(run.folder / "variants.parquet").equals(
        run.variants.cast({pl.Float64: pl.Float32})
    )


def test_locus_command_writes_the_tables_of_a_run(study, run, command, tmp_path):
    locus = run.loci.row(0, named=True)
    arguments = "locus", study.path, "--panel", study.panel, "--region", locus["locus"], "--n-sims", 50
    printed = command(*arguments, "--seed", locus["seed"], "--out", tmp_path, "--json")
    actual = read_outputs(tmp_path)
    expected = read_outputs(run.folder)
    assert [name for name in actual if actual[name] != expected[name]] == ["run.json", "report.html"]
    cause = next(variant for variant in printed["signals"][1]["variants"] if variant["id"] == "rs90")
    assert [cause[name] for name in ("tested", "position", "effect_allele", "other_allele")] == [
        False,
        1_045_000,
        "A",
        "G",
    ]
    assert "seed was" in command(*arguments, "--out", tmp_path, status=1)
    assert "did not make" in command(*arguments, "--out", study.directory, status=1)
    assert read_outputs(tmp_path) == actual


def test_study_wide_sets_include_untested_variants(gwas, tmp_path):
    sparse = gwas.with_table(gwas.table.filter(pl.col("pos") % 2000 != 0), "lost.tsv")
    run = sparse.run(tmp_path / "all")
    limited = sparse.run(tmp_path / "tested", tested_only=True)
    assert limited.variants.filter(pl.col("in_study_wide") | pl.col("in_corrected"))["tested"].all()
    members = run.variants.filter("in_study_wide")
    assert members.filter(~pl.col("tested"))["study_wide_pp"].count() >= 10
    assert members["id"].is_in(gwas.causal).sum() >= 38
    assert (~members["tested"]).sum() == run.signals["study_wide_untested"].sum()
    assert run.signals["study_wide_probability"].mean() > 0.93


def test_without_ld_or_positions_every_output_is_conditional(study, command, tmp_path):
    minimal_gwas = study.with_table(study.table["id", "beta", "se"], "bare.tsv")
    command("locus", minimal_gwas.path, "--out", tmp_path / "out", "--plot", tmp_path / "plot.svg")
    run = fc.load_run(tmp_path / "out")
    assert all(table["conditional"].all() for table in (run.signals, run.sets, run.variants))
    assert "only if the cause is among the listed" in run.summary()
    assert "if the cause is listed" in (tmp_path / "plot.svg").read_text()
    factors = pl.read_csv(fc.export_run(run, "coloc"), separator="\t")
    assert factors["variant"].equals(minimal_gwas.table["id"])
    assert factors["conditional"].all()
    assert "needs a position" in command("export", run.folder, "--to", "bed", status=1)


def test_coloc_distinguishes_shared_and_distinct_causes(tmp_path):
    """Both traits have a cause at rs30. Their second causes are in weak LD, and one study lacks the other's."""
    height = simulate_trait(tmp_path, {30: 14, 80: 11}, 1)
    bmi = simulate_trait(tmp_path, {30: -14, 105: 11}, 2)
    bmi = bmi.with_table(
        swap_alleles(bmi.table, bmi.table["id"][::2].to_list()).filter(ID != "rs80"), "bmi.tsv"
    )
    for name, gwas in (("height", height.with_table(height.table, "height.tsv")), ("bmi", bmi)):
        fc.export_run(gwas.run(tmp_path / name), "coloc", tmp_path / f"{name}.lbf.tsv")
    run_r("coloc", find_r_recipe("bf_bf") + 'write.csv(result, "result.csv")', tmp_path)
    pairs = {
        (row["idx1"], row["idx2"]): row for row in pl.read_csv(tmp_path / "result.csv").iter_rows(named=True)
    }
    assert pairs.pop((1, 1))["PP.H4.abf"] > 0.9
    assert [row["PP.H3.abf"] > 0.9 for row in pairs.values()] == [True] * 3


@pytest.mark.skipif(not shutil.which("bcftools"), reason="needs bcftools")
def test_bcftools_reads_the_vcf_and_finds_ref_in_the_genome(study, tmp_path):
    special_characters = study.table.with_columns(ID.replace("rs30", "=a b;c\t"), trait=pl.lit("x=y, z"))
    run = study.with_table(special_characters, "nasty.tsv").run(tmp_path / "run")
    fc.export_run(run, "vcf", tmp_path / "sets.vcf")
    (tmp_path / "genome.fa").write_text(f">7\n{'G' * 1_100_000}\n")

    def run_bcftools(*arguments):
        return subprocess.run(
            ["bcftools", *arguments, "sets.vcf"], cwd=tmp_path, capture_output=True, text=True, check=True
        )

    run_bcftools("norm", "--check-ref", "e", "-f", "genome.fa")
    read = run_bcftools("query", "-f", r"%POS %ID %ALT %EA %UNTESTED %PR %SET %PIP\n")
    sites = {int(row[0]): row[1:] for row in map(str.split, read.stdout.splitlines())}
    assert (read.stderr, list(sites)) == ("", sorted(run.sets["position"]))
    assert sites[1_015_000][:5] == ["%3Da%20b%3Bc%09", "A", "G", ".", "1"]
    assert sites[1_045_000][:4] == ["rs90", "A", ".", "1"]
    assert sites[1_045_000][5].startswith("x%3Dy%2C%20z%207:")
    assert float(sites[1_045_000][6]) == pytest.approx(run.sets.filter(id="rs90")["pip"].item(), rel=1e-3)


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_ref_is_provisional_only_for_variants_absent_from_a_pgen_panel(study, tmp_path):
    pytest.importorskip("pgenlib")
    plink = [
        "plink2",
        "--bfile",
        study.panel.with_suffix(""),
        "--real-ref-alleles",
        "--make-pgen",
        "--out",
        tmp_path / "panel",
    ]
    subprocess.run(plink, check=True, capture_output=True)
    absent = study.table.filter(id="rs30").with_columns(id=pl.lit("new"), pos=pl.col("pos") + 1)
    run = study.with_table(pl.concat([study.table, absent]), "more.tsv").run(
        tmp_path / "run", panel=tmp_path / "panel.pgen"
    )
    records = [line for line in fc.export_run(run, "vcf").decode().splitlines() if line[0] != "#"]
    assert len(records) > 2
    assert [line.split("\t")[2] for line in records if line.endswith(";PR")] == ["new"]


def test_bed_is_zero_based_and_overwrites_no_file(run, command, tmp_path):
    bed = pl.read_csv(command("export", run.folder, "--to", "bed").encode(), separator="\t")
    assert bed["name"].equals(run.sets.sort("position")["id"])
    assert bed.filter(name="rs90")["#chrom", "chromStart", "chromEnd", "tested"].row(0) == (
        "chr7",
        1_044_999,
        1_045_000,
        False,
    )
    (tmp_path / "mine").write_text("mine")
    assert "exists already" in command(
        "export", run.folder, "--to", "bed", "--out", tmp_path / "mine", status=1
    )
    assert (tmp_path / "mine").read_text() == "mine"


# The fields of gentropy's StudyLocus by their Spark type. It refuses any other field, or another type.
STUDY_LOCUS_FIELDS = {
    pl.String: "studyLocusId studyType variantId chromosome region studyId finemappingMethod confidence",
    pl.Int32: "position pValueExponent credibleSetIndex locusStart locusEnd sampleSize",
    pl.Float64: "beta zScore standardError credibleSetlog10BF purityMeanR2 purityMinR2",
    pl.Float32: "pValueMantissa effectAlleleFrequencyFromSource",
    pl.List(pl.String): "qualityControls",
}
LOCUS_FIELDS = {
    pl.Boolean: "is95CredibleSet is99CredibleSet",
    pl.Float64: "logBF posteriorProbability beta standardError r2Overall",
    pl.String: "variantId",
    pl.Float32: "pValueMantissa",
    pl.Int32: "pValueExponent",
}


def test_study_locus_fits_the_schema_and_gives_effects_of_alt(study, run):
    table = pl.read_parquet(fc.export_run(run, "studylocus", study_id="GCST1"))
    members = table.select(pl.col("locus").explode()).unnest("locus")
    for part, allowed in ((table.drop("locus"), STUDY_LOCUS_FIELDS), (members, LOCUS_FIELDS)):
        assert [name for name, dtype in part.schema.items() if name not in allowed[dtype].split()] == []
    first = table.row(0, named=True)
    input_row = study.table.filter(id="rs30").row(0, named=True)
    assert (first["studyId"], first["variantId"]) == ("GCST1", "7_1015000_G_A")
    assert table["studyLocusId"].str.contains("^[0-9a-f]{32}$").all()
    assert (first["beta"], first["effectAlleleFrequencyFromSource"]) == pytest.approx(
        (-input_row["beta"], 1 - input_row["af"])
    )
    p = first["pValueMantissa"] * 10.0 ** first["pValueExponent"]
    assert p == pytest.approx(2 * ndtr(-abs(input_row["beta"] / input_row["se"])), rel=1e-4, abs=0)
    assert members["posteriorProbability"].equals(run.sets["posterior"])
    assert members["pValueExponent"].is_null().equals(~run.sets["tested"])
    assert any("not tested" in warning for warning in table["qualityControls"][1])


def test_statistics_without_signs_give_study_locus_no_z(study, tmp_path):
    p = 2 * ndtr(-(study.table["beta"] / study.table["se"]).abs().to_numpy())
    run = study.with_table(study.table.drop("beta", "se").with_columns(p=p), "unsigned.tsv").run(tmp_path)
    first = pl.read_parquet(fc.export_run(run, "studylocus")).row(0, named=True)
    assert (first["zScore"], first["pValueExponent"]) == (None, np.floor(np.log10(p.min())))
