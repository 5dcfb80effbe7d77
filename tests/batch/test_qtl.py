"""`run_qtl`, and per-trait windows for summary statistics."""

import shutil
import subprocess
import zipfile

import numpy as np
import polars as pl
import pytest
from bed_reader import to_bed
from polars.testing import assert_frame_equal
from scipy import stats
from simulated_gwas import list_finished_parts, make_gwas, read_outputs, simulate_z_scores
from simulated_qtl import SAMPLE_IDS, VARIANTS_PER_GENE, simulate_qtl_study

import fastcov as fc
from fastcov.analysis.gene_level import compute_q_values
from fastcov.batch.qtl.locus_task import summarise_genotype_classes


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return simulate_qtl_study(tmp_path_factory.mktemp("qtl"), 6)


@pytest.fixture(scope="module")
def qtl_run(study):
    return study.run(study.directory / "run")


def fit_gene(study, gene, values):
    window = slice(gene * VARIANTS_PER_GENE, (gene + 1) * VARIANTS_PER_GENE)
    scores = stats.norm.ppf((stats.rankdata(values, nan_policy="omit") - 0.5) / np.isfinite(values).sum())
    return fc.Locus.from_phenotype(study.calls[:, window], scores, study.covariates["age", "batch"])


def test_causes_are_found_with_the_statistics_of_least_squares(study, qtl_run):
    significant = qtl_run.phenotypes.filter(status="significant")
    assert_frame_equal(significant, qtl_run.phenotypes.filter(pl.col("q") <= 0.05))
    assert set(significant.filter(pl.col("p") < 1e-6)["trait"]) == study.causal.keys()
    assert significant["locus"].to_list() == qtl_run.loci["locus"].to_list()
    for trait, index in study.causal.items():
        assert f"rs{index}" in qtl_run.sets.filter(trait=trait)["id"]
    assert qtl_run.view("gene1").site.trait == "gene1"
    locus = fit_gene(study, 1, study.get_values()[1])
    np.testing.assert_allclose(qtl_run.variants.filter(trait="gene1")["z"], locus.z, rtol=1e-5)
    lead = np.abs(locus.z).argmax()
    row = significant.row(by_predicate=pl.col("trait") == "gene1", named=True)
    assert [row["z"], row["se"], row["af"], row["df"]] == pytest.approx(
        [locus.z[lead], locus.se[lead], locus.af[lead], 395]
    )
    # Repeats are selected at the gene's own threshold, which is on the scale of t.
    selected_t = stats.norm.isf(qtl_run.signals.filter(trait="gene1")["selected_at"][0] / 2)
    assert 2 * stats.t.sf(selected_t, 395) == pytest.approx(row["nominal_threshold"], rel=1e-4)


@pytest.mark.parametrize(
    ("name", "conversion"),
    [("d.vcf", None), ("d.pgen", "--make-pgen"), ("d.bgen", "--export bgen-1.2 ref-first id-paste=iid")],
)
def test_dosages_give_the_statistics_of_least_squares(study, tmp_path, name, conversion):
    for module in ("cyvcf2", "pgenlib", "bgen"):
        pytest.importorskip(module)
    if not shutil.which("plink2"):
        pytest.skip("needs plink2")
    dosages = (0.8 * study.calls + np.random.default_rng(0).uniform(0, 0.4, study.calls.shape)).round(2)
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *SAMPLE_IDS]
    variants = study.variants.with_row_index().sort("chr", "pos")["index", "chr", "pos", "id"]
    records = [[*site, "G", "A", ".", ".", ".", "DS", *dosages[:, index]] for index, *site in variants.rows()]
    lines = ["##fileformat=VCFv4.2", '##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">']
    lines += ["\t".join(map(str, row)) for row in (header, *records)]
    (tmp_path / "d.vcf").write_text("\n".join(lines) + "\n")
    if conversion:
        command = f"plink2 --vcf d.vcf dosage=DS {conversion} --out d"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)

    run = study.run(tmp_path / "run", genotypes=tmp_path / name, normalise=False)
    covariates = study.covariates.to_dummies("batch").drop("sample").to_numpy()
    rows = run.variants.filter(trait="gene1", signal=1)
    assert rows.height == VARIANTS_PER_GENE
    for variant_id, effect_allele, beta in rows["id", "effect_allele", "beta"].rows():
        design = np.column_stack([dosages[:, int(variant_id.removeprefix("rs"))], covariates])
        expected = np.linalg.lstsq(design, study.get_values()[1])[0][0]
        assert beta == pytest.approx(expected if effect_allele == "A" else -expected, abs=1e-3)


def test_sample_order_and_extra_samples_change_nothing(study, qtl_run, tmp_path):
    order = np.random.default_rng(1).permutation(len(SAMPLE_IDS))
    properties = {
        "chromosome": "chr",
        "sid": "id",
        "bp_position": "pos",
        "allele_1": "effect_allele",
        "allele_2": "other_allele",
    }
    for chromosome in (1, 2, 10):
        order = np.roll(order, 7)
        is_kept = (study.variants["chr"] == chromosome).to_numpy()
        columns = {
            name: study.variants.filter(is_kept)[column].to_list() for name, column in properties.items()
        }
        calls = np.ascontiguousarray(study.calls[order][:, is_kept])
        to_bed(tmp_path / f"chr{chromosome}.bed", calls, columns | {"iid": np.array(SAMPLE_IDS)[order]})
    unplaced = study.phenotypes.head(1).with_columns(pl.lit("chrY").alias("#chr"), phenotype_id=pl.lit("onY"))
    phenotypes = pl.concat([unplaced, study.phenotypes.reverse()])
    phenotypes.select(*phenotypes.columns[:4], *reversed(SAMPLE_IDS), stranger=1.0).write_parquet(
        tmp_path / "p.parquet"
    )
    study.covariates[order].transpose(include_header=True, column_names="sample").write_csv(
        tmp_path / "c.csv"
    )
    run = study.run(
        tmp_path / "run",
        genotypes=tmp_path / "chr{chrom}.bed",
        phenotypes=tmp_path / "p.parquet",
        covariates=tmp_path / "c.csv",
    )
    assert_frame_equal(run.phenotypes.head(6), qtl_run.phenotypes)
    assert_frame_equal(run.sets, qtl_run.sets)
    assert run.phenotypes["status"][-1] == "no variants"
    assert "Left out: 1 of the phenotypes that another file lacks" in run.summary()


def test_shards_merge_and_a_run_resumes(study, qtl_run, tmp_path):
    for number in (1, 2):
        study.run(tmp_path / f"shard{number}", shard=(number, 2))
    merged = fc.batch.merge([tmp_path / "shard1", tmp_path / "shard2"], out=tmp_path / "merged")
    assert read_outputs(merged.folder) == read_outputs(qtl_run.folder)
    assert_frame_equal(merged.phenotypes, qtl_run.phenotypes)
    finished = {path: path.stat().st_mtime_ns for path in list_finished_parts(tmp_path / "shard1")}
    assert read_outputs(study.run(tmp_path / "shard1", jobs=2).folder) == read_outputs(qtl_run.folder)
    assert finished == {path: path.stat().st_mtime_ns for path in finished}
    with pytest.raises(fc.InputError, match="covariates"):
        study.run(tmp_path / "shard1", covariates=None)


def test_missing_constant_and_grouped_phenotypes(study, tmp_path):
    values = study.get_values()
    values[1, ::3] = np.nan
    values[2] = 0.1
    values[5, 10:] = np.nan
    (tmp_path / "groups.txt").write_text("gene0\tpair\ngene3\tpair\n")
    run = study.run(
        tmp_path / "run",
        phenotypes=study.write_phenotypes(tmp_path / "p.bed", values),
        groups=tmp_path / "groups.txt",
    )
    rows = run.phenotypes.rows_by_key("trait", named=True, unique=True)
    assert (rows["gene2"]["status"], rows["gene5"]["status"]) == ("constant", "too few samples")
    assert rows["gene1"]["n_samples"] == 266
    np.testing.assert_allclose(
        run.variants.filter(trait="gene1")["z"], fit_gene(study, 1, values[1]).z, rtol=1e-5
    )
    best, other = sorted((rows["gene0"], rows["gene3"]), key=lambda row: row["p"])
    assert (best["status"], other["status"]) == ("significant", "not best in group")
    assert best["q"] == other["q"]
    assert run.loci.height == 2


@pytest.mark.parametrize("distribution", ["normal", "heavy tails", "mostly zero"])
def test_null_p_values_are_uniform(study, tmp_path, distribution):
    rng = np.random.default_rng(2)
    values = rng.normal(size=(600, len(SAMPLE_IDS)))
    values = {"normal": values, "heavy tails": np.exp(3 * values), "mostly zero": np.maximum(values, 2)}[
        distribution
    ]
    sites = pl.concat([study.phenotypes[:, :3]] * 100).with_columns(id=pl.format("null{}", pl.int_range(600)))
    sites.hstack(pl.DataFrame(values, SAMPLE_IDS, orient="row")).write_parquet(tmp_path / "null.parquet")
    run = study.run(
        tmp_path / "run", phenotypes=tmp_path / "null.parquet", normalise=False, permutations=1000, fdr=1e-4
    )
    assert stats.kstest(run.phenotypes["p"], "uniform").pvalue > 0.001
    assert stats.binomtest((run.phenotypes["p"] < 0.02).sum(), 600, 0.02).pvalue > 0.001
    assert "No phenotype is significant" in run.summary()


def test_q_values_allow_for_the_share_of_nulls():
    p_values = np.array([0.001, 0.01, 0.02, 0.03, 0.04, 0.05, 0.3, 0.9])
    q_values, cutoff = compute_q_values(p_values, 0.05)
    assert q_values == pytest.approx([0.004, 0.02, 0.08 / 3, 0.03, 0.032, 0.2 / 6, 1.2 / 7, 0.9])
    assert cutoff == pytest.approx(0.075)
    assert compute_q_values(np.full(100, 1e-9), 0.05)[1] == 0.5


def test_priors_are_learned_and_exported(tmp_path):
    study = simulate_qtl_study(tmp_path, 48)
    (tmp_path / "peaks.bed").write_text("chr1\t6020000\t6030000\n")
    run = study.run(tmp_path / "run", annotations=tmp_path / "peaks.bed")
    assert run.info["effect_prior"]["loci"] == run.loci.height
    assert run.annotations["annotation"].to_list() == ["peaks", "log10_start_site_distance"]
    assert run.annotations["high"][1] < 1
    assert run.annotations["chromosomes_used"].to_list() == [0, 3]
    fc.export_run(run, "coloc", tmp_path / "coloc.tsv")
    assert "gene0" in (tmp_path / "coloc.tsv").read_text()


def test_run_colocalises_with_a_gwas(study, qtl_run, tmp_path):
    window = study.calls[:, :VARIANTS_PER_GENE]
    z = simulate_z_scores(window, {study.causal["gene0"]: 10}, np.random.default_rng(3))
    gwas = make_gwas(tmp_path, window, z, study.variants["pos"][:VARIANTS_PER_GENE]).run(tmp_path / "gwas")
    result = fc.run_colocalisation([gwas.folder, qtl_run.folder], out=tmp_path / "coloc", jobs=1)
    assert result.pairs.filter(other_trait="gene0")["probability"].item() > 0.9


def test_one_chromosome_learns_the_distance_from_its_other_segments(tmp_path):
    study = simulate_qtl_study(tmp_path, 48, chromosome_names=[22])
    run = study.run(tmp_path / "run")
    assert run.annotations["chromosomes_used"][0] > 10
    leads = run.signals.filter(pl.col("trait").is_in(list(study.causal)))
    assert (leads["pip"] != leads["pip_without_annotations"]).any()


def test_no_individual_is_stored(qtl_run):
    for path in filter(lambda path: path.is_file(), qtl_run.folder.rglob("*")):
        content = zipfile.ZipFile(path).read("values.json") if path.suffix == ".zip" else path.read_bytes()
        assert SAMPLE_IDS[-1].encode() not in content
    classes = summarise_genotype_classes(np.array([0.1] * 9 + [1, 1.2, np.nan, -127]), np.arange(13.0))
    assert [(item.sample_count, item.quartiles) for item in classes] == [(9, (2, 4, 6)), (2, None), (0, None)]


def test_command_names_unmatched_samples(study, command, tmp_path):
    study.phenotypes.rename(lambda name: name.replace("iid", "X")).write_csv(
        tmp_path / "p.bed", separator="\t"
    )
    files = ["--genotypes", study.directory / "genotypes.bed", "--phenotypes", tmp_path / "p.bed"]
    error = command("qtl", *files, "--out", tmp_path / "run", status=1)
    assert "--genotypes has 400, such as iid1; --phenotypes has 400, such as X1" in error


def test_summary_statistics_get_a_window_for_each_trait(study, tmp_path):
    path = study.write_summary_statistics(tmp_path / "eqtl.tsv")
    # gene1 is placed at gene0's start site, so its own signal is in trans.
    (tmp_path / "genes.bed").write_text("chr1\t5999999\t6000000\tgene0\nchr1\t5999999\t6000000\tgene1\n")
    options = {
        "panel": study.directory / "genotypes.bed",
        "positions": tmp_path / "genes.bed",
        "jobs": 1,
        "n_sims": 50,
    }
    run = fc.run(path, out=tmp_path / "unknown", **options)
    assert run.loci["locus"].to_list() == ["gene0 1:5000000-7000000"]
    assert run.signals["selected_at"][0] == pytest.approx(1e-5)
    assert "lack of a position: gene2" in run.summary()
    assert "has no sample size" in run.summary()
    assert "has no sample size" not in fc.run(path, out=tmp_path / "known", n=400, **options).summary()
