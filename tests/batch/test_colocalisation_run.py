"""A GWAS against stored runs and files of published Bayes factors."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from published_bayes_factors import make_catalogue_table
from simulated_genes import convert_to_catalogue, convert_to_finngen, simulate_genes

import fastcov as fc
from fastcov.batch.colocalisation import tasks

OUTPUT_FILES = ("pairs.tsv", "signal_pairs.tsv", "shared_sets.tsv", "colocalisation.json", "report.html")


def colocalise(*runs, out, **options):
    return fc.run_colocalisation(runs, **{"out": out, "jobs": 1} | options)


def read_outputs(directory):
    return {name: (directory / name).read_bytes() for name in OUTPUT_FILES}


def get_pair(result, trait):
    return result.pairs.row(by_predicate=pl.col("other_trait") == trait, named=True)


@pytest.fixture(scope="module")
def genes(gwas):
    return simulate_genes(gwas, range(45))


@pytest.fixture(scope="module")
def catalogue(genes, tmp_path_factory):
    path = tmp_path_factory.mktemp("catalogue") / "liver.lbf_variable.parquet"
    convert_to_catalogue(genes).write_parquet(path)
    return path


@pytest.fixture(scope="module")
def qtl_run(gwas, genes, tmp_path_factory):
    """Two genes at each of the first three loci. Their effects are of the allele that the GWAS's are not of."""
    table = genes.head(360).with_columns(
        effect_allele="other_allele", other_allele="effect_allele", beta=-pl.col("beta"), af=1 - pl.col("af")
    )
    return gwas.with_table(table, "genes.tsv").run(tmp_path_factory.mktemp("qtl") / "blood")


@pytest.fixture(scope="module")
def result(reference, catalogue, qtl_run, tmp_path_factory):
    return colocalise(reference, catalogue, qtl_run, out=tmp_path_factory.mktemp("result"))


def test_gene_with_the_gwas_cause_ranks_first(gwas, result):
    pairs = result.pairs.filter(source="liver")
    assert pairs.height == 90
    shared = pairs.filter(pl.col("other_trait").str.starts_with("SHARED"))
    distinct = pairs.filter(pl.col("other_trait").str.starts_with("DISTINCT"))
    assert "distinct" not in shared["verdict"]
    assert (shared["verdict"] == "shared").mean() > 0.8  # a wide set among only 60 variants is weak evidence
    assert set(distinct["verdict"]) == {"distinct"}
    assert shared["locus"].n_unique() == 45
    assert (shared["rank"] < distinct["rank"]).all()
    assert pairs["chromosome"].unique(maintain_order=True).to_list() == ["1", "2", "10"]
    members = result.shared_sets.filter(source="liver").join(gwas.table, on="id")
    assert members["id"].is_in(gwas.causal).sum() >= 42
    assert (members["position"] == members["pos"]).all()


def test_pair_of_runs_equals_colocalise_signals(reference, qtl_run, result):
    pairs = result.pairs.filter(source="blood")
    assert pairs.height == 6
    for pair in pairs.iter_rows(named=True):
        expected = fc.colocalise_signals(reference.view(pair["locus"]), qtl_run.view(pair["other_locus"]))
        assert pair["probability"] == pytest.approx(expected.probability, rel=1e-5)
        row = result.signal_pairs.filter(source="blood", other_locus=pair["other_locus"]).row(0, named=True)
        assert row["h4"] == pytest.approx(expected.pairs[0].hypotheses.h4, rel=1e-5)
    assert pairs["direction"].drop_nulls().to_list() == ["opposite"] * 3


def test_prior_is_learned_only_from_enough_pairs(result):
    liver, blood = result.info["sources"].values()
    assert (liver["learned_from"], blood["learned_from"], blood["enrichment"]) == (90, 0, 500)
    assert (
        20 < liver["enrichment"] < 180
    )  # half the pairs share one of 60 variants, so the odds are about 1/60
    assert result.pairs.filter(source="blood")["q_value"].count() == 0
    pairs = result.pairs.filter(source="liver").sort("probability", descending=True)
    expected = np.cumsum(1 - pairs["probability"].to_numpy()) / np.arange(1, 91)
    np.testing.assert_allclose(pairs["q_value"][:45], expected[:45], atol=1e-6)


def test_small_sources_learn_one_prior_together(reference, genes, tmp_path):
    paths = [tmp_path / tissue / "lbf.txt" for tissue in ("a", "b")]
    for path, rows in zip(paths, (genes[:2400], genes[2400:]), strict=True):
        path.parent.mkdir()
        convert_to_catalogue(rows.head(2400)).write_csv(path, separator="\t")
    sources = colocalise(reference, *paths, out=tmp_path / "out").info["sources"]
    assert {name: source["learned_from"] for name, source in sources.items()} == {
        "a/lbf.txt": 80,
        "b/lbf.txt": 80,
    }


def test_finngen_gives_direction_and_effect_ratio(gwas, reference, genes, tmp_path):
    path = tmp_path / "T2D.SUSIE.snp"
    convert_to_finngen(genes.head(60)).write_csv(path, separator="\t", null_value="NA")
    pair = get_pair(colocalise(reference, path, out=tmp_path / "out"), "SHARED0")
    cause = pl.col("id") == gwas.causal[0]
    expected_ratio = genes.filter(cause)["beta"][0] / gwas.table.filter(cause)["beta"][0]
    assert (pair["source"], pair["direction"]) == ("T2D", "opposite")
    assert pair["effect_ratio"] == pytest.approx(expected_ratio, rel=0.1)
    assert pair["effect_ratio_se"] > 0

    overlapping = colocalise(reference, path, out=tmp_path / "overlapping", shared_samples=True)
    assert get_pair(overlapping, "SHARED0")["effect_ratio_se"] is None
    assert "Samples are shared with: T2D" in overlapping.summary()


def test_runs_with_the_same_in_sample_genotypes_share_samples(small, tmp_path):
    runs = [small.run(tmp_path / name, in_sample=True) for name in ("first", "second")]
    runs.append(small.run(tmp_path / "third"))
    pairs = colocalise(*runs, out=tmp_path / "out").pairs
    assert set(pairs.select("source", "shared_samples").rows()) == {("second", True), ("third", False)}


def test_weak_and_barely_overlapping_genes_are_not_called_distinct(gwas, reference, tmp_path):
    positions = gwas.table["pos"][:60].to_numpy()
    peak = 10.0 * (np.arange(60) == 40)
    tables = [
        make_catalogue_table("WEAK", 1, positions, np.zeros(60)),
        make_catalogue_table("EDGE", 1, positions + 58 * 500, peak),
        make_catalogue_table("FAR", 1, positions + 3_000_000, peak),
    ]
    pl.concat(tables).write_csv(tmp_path / "lbf.tsv", separator="\t")
    pairs = colocalise(reference, tmp_path / "lbf.tsv", out=tmp_path / "out").pairs
    assert pairs.select("other_trait", "verdict", "status", "rank").rows() == [
        ("WEAK", "cannot tell", "tested", 1),
        ("EDGE", "cannot tell", "too little overlap", None),
    ]


def test_other_genome_build_gives_no_probability(reference, genes, tmp_path):
    convert_to_catalogue(genes.head(240).with_columns(pl.col("pos") + 1234)).write_parquet(
        tmp_path / "b38.parquet"
    )
    result = colocalise(reference, tmp_path / "b38.parquet", out=tmp_path / "out")
    assert (result.pairs.height, result.pairs["probability"].count()) == (4, 0)
    assert "same genome build" in result.summary()


def test_run_of_0_2_0_colocalises_with_its_copy(tmp_path):
    old_run = Path(__file__).parent / "run-0.2.0"
    pairs = colocalise(old_run, shutil.copytree(old_run, tmp_path / "copy"), out=tmp_path / "out").pairs
    assert pairs.select("verdict", "direction").rows() == [("shared", "same")]


def test_loci_without_positions_or_ld_are_joined_by_id(gwas, genes, reference, tmp_path, command):
    for name, table in (("gwas", gwas.table), ("gene", genes)):
        table.head(60).select("id", "beta", "se", "n").write_csv(tmp_path / f"{name}.tsv", separator="\t")
        command("locus", tmp_path / f"{name}.tsv", "--out", tmp_path / name)
    for number, first in enumerate([tmp_path / "gwas", reference]):
        result = colocalise(first, tmp_path / "gene", out=tmp_path / f"out{number}")
        assert result.pairs.select("other_trait", "verdict", "n_common").rows() == [("gene", "shared", 60)]
        with pytest.raises(fc.InputError, match="needs positions"):
            result.view()


def test_run_against_itself_omits_identical_loci(qtl_run, tmp_path):
    pairs = colocalise(qtl_run, qtl_run, out=tmp_path).pairs
    assert pairs.height == 6
    assert (pairs["trait"] != pairs["other_trait"]).all()


def test_only_overlapping_pairs_are_compared(reference, catalogue, tmp_path, monkeypatch):
    calls = []
    compare_loci = tasks.compare_loci
    monkeypatch.setattr(tasks, "compare_loci", lambda *arguments: calls.append(1) or compare_loci(*arguments))
    result = colocalise(reference, catalogue, out=tmp_path, traits=["SHARED3", "DISTINCT7"], enrichment=50)
    assert (len(calls), result.pairs.height) == (2, 2)
    assert "an enrichment of 50, as given" in result.summary()


def test_shards_in_processes_equal_one_run(reference, catalogue, qtl_run, result, tmp_path, command):
    arguments = ["coloc", reference.folder, catalogue, qtl_run.folder, "--out"]
    assert "Parts in this shard: 3 done" in command(*arguments, tmp_path / "1", "--shard", "1/2", "--jobs", 2)
    assert "have not been run" in command("merge", tmp_path / "1", status=1)
    command(*arguments, tmp_path / "2", "--shard", "2/2", "--jobs", 1)
    assert "SHARED" in command("merge", tmp_path / "1", tmp_path / "2", "--out", tmp_path / "all")
    assert read_outputs(tmp_path / "all") == read_outputs(result.folder)


def test_dask_equals_one_run(reference, catalogue, qtl_run, result, tmp_path):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(protocol="tcp", host="127.0.0.1", **options) as cluster:
        fc.run_colocalisation(
            [reference, catalogue, qtl_run], out=tmp_path, scheduler=cluster.scheduler_address
        )
    assert read_outputs(tmp_path) == read_outputs(result.folder)


def test_failed_part_is_reported_and_then_resumed_alone(
    reference, catalogue, qtl_run, result, tmp_path, monkeypatch
):
    run_comparison = tasks.run_comparison
    attempted_sources = []

    def fail_for_blood(task):
        if task.other.name == "blood":
            raise OSError("the disk is gone")
        return run_comparison(task)

    monkeypatch.setattr("fastcov.batch.colocalisation.run.run_comparison", fail_for_blood)
    partial = colocalise(reference, catalogue, qtl_run, out=tmp_path)
    assert "FAILED blood, part 1: OSError: the disk is gone" in partial.summary()
    assert set(partial.pairs["source"]) == {"liver"}
    monkeypatch.setattr(
        "fastcov.batch.colocalisation.run.run_comparison",
        lambda task: attempted_sources.append(task.other.name) or run_comparison(task),
    )
    colocalise(reference, catalogue, qtl_run, out=tmp_path)
    assert attempted_sources == ["blood"] * 3
    assert read_outputs(tmp_path) == read_outputs(result.folder)
    with pytest.raises(fc.InputError, match="other inputs or settings"):
        colocalise(reference, catalogue, out=tmp_path)


def test_unusable_inputs_are_refused_before_any_work(gwas, reference, catalogue, tmp_path):
    for runs, message in [
        ([reference], "at least one other run"),
        ([catalogue, reference], "is a file. Give the output directory"),
        ([reference, gwas.path], "no column lbf_variable1.*fastcov run"),
        ([reference, tmp_path / "absent"], "does not exist"),
        ([reference, catalogue, catalogue], "given twice"),
        ([reference, tmp_path], "not a folder of fastcov's results"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            colocalise(*runs, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_figure_has_both_traits_on_one_axis(gwas, result, tmp_path, command):
    view = result.view("shared1", source="blood")
    figure = fc.plot.draw_colocalisation(view)
    cause = gwas.table.filter(id=gwas.causal[1])["pos"].item() / 1e6
    assert [ax.get_ylabel() for ax in figure.axes] == ["−log₁₀ P", "PIP", "−log₁₀ P", "PIP", "PIP"]
    assert len({ax.get_xlim() for ax in figure.axes}) == 1
    assert all(cause in ax.collections[-1].get_offsets()[:, 0] for ax in figure.axes)
    assert "opposite directions" in figure.axes[4].get_title("left")

    command("plot", result.folder, "DISTINCT9", "--out", tmp_path / "pair.svg")
    text = (tmp_path / "pair.svg").read_text("utf-8")
    assert "Bayes factor" in text
    assert "(distinct)" in text
    assert "other_trait 'ABC'" in command("plot", result.folder, "ABC", "--out", tmp_path / "a.png", status=1)
