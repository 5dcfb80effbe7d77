"""Checks of other programs' sets, and the files that contain them."""

import numpy as np
import polars as pl
import pytest
from r_recipes import find_r_recipe, run_r
from simulated_gwas import make_gwas, simulate_genotypes, simulate_gwas, simulate_z_scores

import fastcov as fc
from fastcov.io.set_files import read_sets


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """rs20 and rs90 are causal, and rs19 and rs21 are perfect proxies of rs20."""
    rng = np.random.default_rng(0)
    calls = np.hstack([simulate_genotypes(60, rng), simulate_genotypes(60, rng), simulate_genotypes(10, rng)])
    calls[:, 19] = calls[:, 21] = calls[:, 20]
    z = simulate_z_scores(calls, {20: 14, 90: 10}, rng)
    directory = tmp_path_factory.mktemp("check")
    np.savetxt(directory / "ld.txt", np.corrcoef(calls.T))
    return make_gwas(directory, calls, z, 1_000_000 + 500 * np.arange(130), 7)


@pytest.fixture(scope="module")
def signals(study):
    return fc.finemap_signals(fc.load_locus(study.path, panel=study.panel).locus)


def test_each_set_has_a_probability_verdict_and_signal(signals):
    sets = [signals[1].corrected.ids, ["rs20"], ["rs26"], ["rs125"]]
    checks = fc.check_sets(signals[0].locus, sets)
    assert [check.probability for check in checks] == list(map(signals.probability, sets))
    assert [check.verdict for check in checks] == ["holds", "doubtful", "unsupported", "unsupported"]
    assert [check.signal for check in checks] == [2, 1, 1, None]
    assert [check.additions for check in checks] == [[], ["rs19", "rs21"], ["rs19", "rs20", "rs21"], []]
    for check in checks[1:3]:
        assert signals.probability(check.ids + check.additions) >= 0.95


def test_missing_members_are_listed(signals):
    partial, absent = fc.check_sets(signals, {"a": ["rs20", "rsX", "rs20", 21], "b": ["rsY"]})
    assert (partial.name, partial.ids, partial.missing) == ("a", ["rs20", "rs21"], ["rsX"])
    assert "lacks rsX" in partial.message
    assert (absent.verdict, absent.missing, absent.to_dict()["probability"]) == ("not checked", ["rsY"], None)


@pytest.mark.parametrize(("sets", "message"), [(["rs20", "rs21"], "not a set"), ([[130]], "no variant 130")])
def test_malformed_sets_are_rejected(signals, sets, message):
    with pytest.raises(fc.InputError, match=message):
        fc.check_sets(signals, sets)


def test_set_of_second_signal_is_not_checked_without_ld(study):
    first, second = fc.check_sets(fc.load_locus(study.path).locus, [["rs19", "rs20", "rs21"], ["rs90"]])
    assert (first.verdict, second.verdict, second.ids) == ("holds", "not checked", ["rs90"])


def test_untested_cause_is_suggested_as_an_addition(study):
    locus = fc.load_locus(study.table.filter(pl.col("id") != "rs90"), panel=study.panel).locus
    without_cause, with_cause = fc.check_sets(locus, [["rs89", "rs91"], ["rs89", "rs90", "rs91"]])
    assert without_cause.probability < with_cause.probability - 0.2
    assert "rs90" in without_cause.additions
    assert without_cause.untested_ids == with_cause.untested_ids == ["rs90"]


# Each gives the sets {rs20, rs21} and {rs90}, which are at 7:1010000, 7:1010500 and 7:1045000.
FILES = {
    "plain": 'Sets from SuSiE\r\n\r\n"Set";"Variant"\r\n"L1";"rs20"\r\n"L1";"rs21"\r\n;\r\n"L2";"rs90"\r\n',
    "counted from 0": "cs,snp\n0,rs20\n0,rs21\n1,rs90\n-1,rs5\nNA,rs6\n",
    "positions": "set chr pos\n1 chr7 1010000\n1 chr7 1010500\n2 chr7 1045000\n",
    "FINEMAP": """# Post-Pr(# of causal SNPs is 2) = 0.9
#log10bf 30.1 NA 18.2 NA
#min(|ld|) 1 NA 1 NA
#mean(|ld|) 1 NA 1 NA
#median(|ld|) 1 NA 1 NA
index cred1 prob1 cred2 prob2
1 rs20 0.5 7:1045000:G:A 0.99
2 rs21 0.5 NA NA
""",
    "PolyFun": """CHR SNP BP A1 A2 Z PIP BETA_MEAN BETA_SD CREDIBLE_SET
7 x1 1010000 G A 14 0.5 0.1 0.1 1
7 x2 1010500 G A 14 0.5 0.1 0.1 1
7 x3 1045000 A G 10 0.9 0.1 0.1 2
7 x4 1000000 A G 1 0.0 0.1 0.1 0
""",
    "PolyFun, aggregated": """CHR SNP BP A1 A2 PIP CREDIBLE_SET
7 rs0 1000000 A G 0.0 chr7:1-3000001:0
7 rs20 1010000 A G 0.5 chr7:1-3000001:10
7 rs21 1010500 A G 0.5 chr7:1-3000001:10
7 rs90 1045000 A G 0.9 chr7:1000001-4000001:10
""",
    "FinnGen": """trait region v rsid chromosome position allele1 allele2 prob cs cs_99
T2D chr7:1-1030000 7:1010000:G:A chr7_1010000_G_A chr7 1010000 G A 0.5 1 1
T2D chr7:1-1030000 7:1010500:G:A chr7_1010500_G_A chr7 1010500 G A 0.5 1 1
T2D chr7:1-1030000 7:1011000:G:A chr7_1011000_G_A chr7 1011000 G A 0.0 -1 1
T2D chr7:1030001-2000000 7:1045000:G:A chr7_1045000_G_A chr7 1045000 G A 0.9 1 1
""",
    "eQTL Catalogue, on another build": """molecular_trait_id gene_id cs_id variant rsid cs_size pip region
ENSG1 ENSG1 ENSG1_L1 chr7_2010000_G_A rs20 2 0.5 chr7:1-3000000
ENSG1 ENSG1 ENSG1_L1 chr7_2010500_G_A rs21 2 0.5 chr7:1-3000000
ENSG1 ENSG1 ENSG1_L1 chr7_2010500_G_A rs2100 2 0.5 chr7:1-3000000
ENSG1 ENSG1 ENSG1_L2 chr7_1045000_G_A NA 1 0.9 chr7:1-3000000
""",
}


@pytest.mark.parametrize("layout", FILES)
def test_every_layout_gives_the_same_sets(study, signals, tmp_path, layout):
    path = tmp_path / "sets"
    path.write_text(FILES[layout], newline="")
    table = fc.check_study(study.path, path, panel=study.panel, n_sims=50)
    assert table["ids", "missing"].rows() == [(["rs20", "rs21"], []), (["rs90"], [])]
    assert table["probability"].to_list() == [signals.probability(ids) for ids in table["ids"]]


def test_other_allele_at_the_same_position_is_another_variant(study):
    sets = pl.DataFrame({"set": 1, "variant": ["7_1010000_G_A", "7_1010500_G_C"]})
    assert fc.check_study(study.path, sets, panel=study.panel)["ids", "missing"].row(0) == (
        ["rs20"],
        ["7_1010500_G_C"],
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("variant,pip\nrs20,0.5\n", "not a file of credible sets"),
        ("set,variant\n-1,rs20\n", "puts no variant in a set"),
        ("set,variant\n1,rs20\n1,NA\n", "names no variant"),
        ("region,cs,cs_size,v\nchr7:1-9,1,19,7:1010000:G:A\n", "is a summary"),
        ("set,variant\n1,rsX\n", "same ids or genome build"),
        ("trait,set,variant\nA,1,rs20\nB,1,rs90\n", "Choose one with --trait"),
    ],
)
def test_invalid_set_files_are_rejected(study, command, tmp_path, text, message):
    path = tmp_path / "sets.csv"
    path.write_text(text)
    assert message in command("check", study.path, "--sets", path, "--panel", study.panel, status=1)


def test_whole_gwas_is_checked_in_the_loci_of_a_run(command, tmp_path):
    gwas = simulate_gwas(tmp_path, 4)
    path = tmp_path / "sets.tsv"
    out = tmp_path / "checked.tsv"
    run = gwas.run(tmp_path / "run")
    sets = run.sets.select(set="=" + pl.col("lead"), variant="id").reverse()
    pl.concat([sets, pl.DataFrame({"set": "lost", "variant": "rsX"})]).write_csv(path, separator="\t")
    arguments = "check", gwas.path, "--sets", path, "--panel", gwas.panel, "--out", out
    *checked, unmatched = command(*arguments, "--json")
    expected = run.signals.reverse()
    assert [(check["locus"], check["lead"]) for check in checked] == expected["locus", "lead"].rows()
    assert [check["probability"] for check in checked] == pytest.approx(
        expected["corrected_probability"], abs=1e-6
    )
    assert (unmatched["verdict"], unmatched["missing"]) == ("not checked", ["rsX"])
    assert out.read_text().splitlines()[1].startswith("'=rs")
    assert "exists already" in command(*arguments, status=1)
    moved = gwas.with_table(gwas.table.with_columns(pl.col("chr").replace(2, 7)), "moved.tsv")
    verdicts = fc.check_study(moved.path, path, panel=gwas.panel)["verdict"]
    assert (verdicts == "failed").to_list() == [*(expected["chromosome"] == "2"), False]
    assert "loci that failed" in command("check", moved.path, "--sets", path, "--panel", gwas.panel, status=1)


def test_sets_are_matched_by_trait(study):
    null = study.table.with_columns(trait=pl.lit("B"), beta=pl.col("beta") * (pl.col("pos") > 1_030_000))
    two_traits = pl.concat([study.table.with_columns(trait=pl.lit("A")), null])
    sets = pl.DataFrame({"trait": list("AABBC"), "set": 1, "variant": ["rs20", "rs21"] * 2 + ["rs20"]})
    table = fc.check_study(two_traits, sets, panel=study.panel)
    assert table["probability"][0] == pytest.approx(2 / 3, abs=0.05)
    assert table["verdict"][1:].to_list() == ["unsupported", "not checked"]
    assert fc.check_study(two_traits, sets, panel=study.panel, trait="B")["verdict"].to_list() == [
        "unsupported"
    ]
    assert fc.check_study(study.path, sets, panel=study.panel, trait="A")["lead"].item() == "rs19"


def test_recipe_writes_susies_sets(study, command):
    fit = """stats <- read.delim("gwas.tsv"); ids <- stats$id; R <- unname(as.matrix(read.table("ld.txt")))
    fit <- susieR::susie_rss(stats$beta / stats$se, R, n = stats$n[1])
    """
    run_r("susieR", fit + find_r_recipe("fit$sets"), study.directory)
    assert {"rs20", "rs21", "rs90"} <= set(read_sets(study.directory / "sets.csv")["id"])
    printed = command(
        "check", study.path, "--sets", study.directory / "sets.csv", "--ld", study.directory / "ld.txt"
    )
    assert "belongs to signal 1, at rs19" in printed
    assert "belongs to signal 2, at rs90" in printed
