"""The identity of a set, and the layouts in which other programs write sets."""

import numpy as np
import polars as pl
import pytest
from simulated_gwas import make_gwas, simulate_genotypes, simulate_z_scores

import fastcov as fc
from fastcov.io.set_files import read_sets

FIRST_WINDOW = "chr7:1-3000001"
SECOND_WINDOW = "chr7:1000001-4000001"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """rs20 and rs50 are causal, and rs21 and rs51 are their perfect proxies. From rs60 on, variants are 20 Mb away."""
    rng = np.random.default_rng(0)
    calls = np.hstack([simulate_genotypes(30, rng) for _ in range(3)])
    calls[:, [21, 51]] = calls[:, [20, 50]]
    z = simulate_z_scores(calls, {20: 14, 50: 12}, rng)
    indices = np.arange(90)
    positions = 1_000_000 + 500 * indices + 20_000_000 * (indices >= 60)
    return make_gwas(tmp_path_factory.mktemp("sets"), calls, z, positions, 7)


@pytest.fixture
def read_members(tmp_path):
    """Return a function from a file's text to each set's members."""

    def read_members(text, **options):
        path = tmp_path / "sets"
        path.write_text(text)
        return dict(read_sets(path, **options).group_by("set").agg("member").rows())

    return read_members


def check_rows(study, header, rows, **options):
    sets = pl.DataFrame(rows, header.split(), orient="row")
    return fc.check_study(study.path, sets, panel=study.panel, **options)


@pytest.mark.parametrize("header", ["region cs_id", "locus set", "Locus_ID CS"])
def test_set_names_restart_in_each_region(study, header):
    rows = [("a", 1, "rs20"), ("a", 1, "rs21"), ("b", 1, "rs70")]
    assert check_rows(study, f"{header} variant", rows)["set", "ids", "verdict"].rows() == [
        ("a 1", ["rs20", "rs21"], "holds"),
        ("b 1", ["rs70"], "unsupported"),
    ]


def test_unique_cs_id_has_no_region_prefix(read_members):
    assert set(read_members("region,cs_id,variant\na,G_L1,rs1\nb,H_L1,rs2\n")) == {"G_L1", "H_L1"}


def test_partly_missing_region_is_rejected(read_members):
    with pytest.raises(fc.InputError, match="Only some rows of set 1"):
        read_members("region,set,variant\na,1,rs1\n,1,rs2\n")


def test_distant_members_without_a_region_are_not_checked(study):
    rows = [(1, "rs20"), (1, "rs21"), (1, "rs70"), (2, "rs50"), (2, "rs51")]
    table = check_rows(study, "set variant", rows)
    assert table["probability"].is_null().to_list() == [True, False]
    assert table["verdict"][0] == "not checked"
    assert "Add a column headed region" in table["message"][0]


def test_polyfun_fragments_are_joined_by_signal_and_not_by_number(study):
    rows = [
        ("rs20", 0.5, f"{FIRST_WINDOW}:1"),
        ("rs50", 0.5, f"{FIRST_WINDOW}:2"),
        ("rs51", 0.5, f"{SECOND_WINDOW}:1"),
        ("rs21", 0.5, f"{SECOND_WINDOW}:2"),
    ]
    table = check_rows(study, "SNP PIP CREDIBLE_SET", rows)
    assert table["set"].to_list() == [
        f"{FIRST_WINDOW}:1 + {SECOND_WINDOW}:2",
        f"{FIRST_WINDOW}:2 + {SECOND_WINDOW}:1",
    ]
    whole_sets = check_rows(study, "set SNP", [(1, "rs20"), (1, "rs21"), (2, "rs50"), (2, "rs51")])
    assert table.drop("set").equals(whole_sets.drop("set"))


@pytest.mark.parametrize(("pip", "window"), [(0.99, SECOND_WINDOW), (0.5, FIRST_WINDOW)])
def test_distinct_polyfun_sets_of_one_signal_are_not_joined(study, pip, window):
    rows = [("rs20", pip, f"{FIRST_WINDOW}:1"), ("rs21", pip, f"{window}:2")]
    assert check_rows(study, "SNP PIP CREDIBLE_SET", rows)["ids"].to_list() == [["rs20"], ["rs21"]]


def test_susiex_alleles_are_listed_by_population(study):
    rows = [(1, "rs20", "A,G", "G,A"), (1, "rs21", "NA,G", "NA,A"), (1, "rs22", "C,C", "A,A")]
    table = check_rows(study, "CS_ID SNP REF_ALLELE ALT_ALLELE", rows)
    assert table["ids", "missing"].rows() == [(["rs20", "rs21"], ["rs22"])]


def test_susiex_summary_is_rejected(read_members):
    with pytest.raises(fc.InputError, match="is a summary"):
        read_members("# chr7:1-9\nCS_ID\tCS_LENGTH\tCS_PURITY\tMAX_PIP_SNP\tBP\n1\t4\t0.9\trs1\t5\n")


@pytest.mark.parametrize(("first", "second"), [("1", "2"), ("rs1", "7:5_A_G")])
def test_finemap_cred_set_headers(read_members, first, second):
    header = f"index cred_set_{first} prob_set_{first} cred_set_{second} prob_set_{second} \n"
    members = read_members(header + "1 rs1 0.6 7:5_A_G 1 \n2 rs2 0.4 NA NA \n")
    assert members == {"cred1": ["rs1", "rs2"], "cred2": ["7:5_A_G"]}


@pytest.mark.parametrize(
    ("header", "coverage", "expected_ids"),
    [
        ("cs cs_99", 0.9, ["rs20"]),
        ("cs cs_99", 0.95, ["rs20"]),
        ("cs cs_99", 0.99, ["rs20", "rs21"]),
        ("cs cs_99", 0.999, ["rs20", "rs21"]),
        ("note cs_99", 0.95, ["rs20", "rs21"]),
        ("cs note", 0.99, ["rs20"]),
    ],
)
def test_coverage_selects_the_column_of_sets(study, header, coverage, expected_ids):
    table = check_rows(study, f"{header} v", [(1, 1, "rs20"), (-1, 1, "rs21")], coverage=coverage)
    assert table["ids"].to_list() == [expected_ids]
