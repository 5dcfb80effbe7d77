"""Common errors and edge cases in input files, and the expected outcome of each."""

import gzip
import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import fastcov as fc
from fastcov.errors import InputError
from fastcov.io import load_locus, read_sumstats


@pytest.fixture
def load(write):
    """Load statistics with an unlabelled matrix, by default the identity."""

    def load_with_matrix(content, ld=None, **options):
        size = content.height if isinstance(content, pl.DataFrame) else content.count(" / ")
        return load_locus(write(content), ld=write(np.eye(size) if ld is None else ld, "ld.txt"), **options)

    return load_with_matrix


@pytest.fixture
def table_with_p(study):
    return study.table.with_columns(p=2 * stats.norm.sf(np.abs(study.z)))


def get_flag_codes(locus):
    return {flag.code for flag in fc.finemap(locus, n_sims=200).flags}


def test_tiny_p_values_are_exact(load):
    locus = load("id p / a 1e-700 / b 1E-690 / c 2.5e-5000 / d 1e-320").locus
    assert locus.z[0] == pytest.approx(56.70, abs=0.005)
    assert -(stats.norm.logsf(locus.z) + np.log(2)) / np.log(10) == pytest.approx([700, 690, 4999.60206, 320])


def test_huge_z_gives_finite_bayes_factors(load):
    result = fc.finemap(load("id z / a 60 / b 45 / c 40", np.full((3, 3), 0.7) + 0.3 * np.eye(3)).locus)
    assert result.pp == pytest.approx([1, 0, 0], abs=1e-100)
    assert np.isfinite(result.log_abf).all()


@pytest.mark.parametrize(
    "text",
    [
        "id beta se p / top -0.5 0.01 0",
        "id beta se p / top -0.5 0 2.16e-545",
        "id beta se z p / top -0.5 0 -50 0",
        "MarkerID Allele1 Allele2 AF_Allele2 BETA SE Tstat var p.value / top A G 0.2 -0.5 0 -5000 10000 0",
    ],
)
def test_zero_p_or_se_is_recovered(load, text):
    locus = load(text).locus
    assert (locus.z[0], locus.se[0]) == pytest.approx((-50, 0.01), rel=1e-4)


@pytest.mark.parametrize(
    "rows",
    [
        "beta se p / {} 0.5 0 0 / {} 0.1 0.1 0.32",
        "beta se / {} 0.5 0 / {} 0.1 0.1",
        "p / {} 0 / {} 0.3",
        "p / {} <1e-300 / {} 0.3",
        "beta p / {} NA 1e-20 / {} 1 0.3",
    ],
)
def test_unrecoverable_hit_fails_one_locus(write, rows):
    sumstats = read_sumstats(write("id chr pos " + rows.format("top 1 100", "other 2 100")))
    ld = write(np.eye(1), "ld.txt")
    with pytest.raises(InputError, match="z: top"):
        load_locus(sumstats, ld=ld, region="1:1-200")
    assert list(load_locus(sumstats, ld=ld, region="2:1-200").locus.ids) == ["other"]


def test_null_rows_are_dropped_and_counted(load, study):
    text = "id beta se p / a 0.2 0.1 0.0455 / b 0 0 1 / c 0.3 0 NA / d NA NA NA / e 0.1 0.1 0.317"
    loaded = load(text, study.ld[:5, :5])
    assert list(loaded.locus.ids) == ["a", "e"]
    assert loaded.locus.ld.matrix()[0, 1] == pytest.approx(study.ld[0, 4])
    assert "Rows dropped: 3 without a usable statistic." in loaded.account.sentences()


@pytest.mark.parametrize(
    ("change", "message", "remedy"),
    [
        (pl.col("beta").exp(), "odds ratios.*`columns` odds_ratio=beta", {"odds_ratio": "beta"}),
        (pl.col("se") ** 2, "variances.*`columns` variance=se", {"variance": "se"}),
        (pl.col("p") ** 0.1, "beta/se disagrees with the p-values in p", {"p": ""}),
    ],
)
def test_mislabelled_column_error(write, study, table_with_p, change, message, remedy):
    path = write(table_with_p.with_columns(change))
    with pytest.raises(InputError, match=message):
        read_sumstats(path)
    assert read_sumstats(path, columns=remedy).table["z"].to_numpy() == pytest.approx(study.z)


@pytest.mark.parametrize("other_column", ["se", "p", "z"])
def test_odds_ratios_labelled_as_beta(write, study, table_with_p, other_column):
    with pytest.raises(InputError, match="odds ratios"):
        read_sumstats(write(table_with_p.with_columns(z=study.z).select(pl.col("beta").exp(), other_column)))


def test_rounded_t_test_and_saddlepoint_p(write, study, table_with_p):
    abs_z = np.abs(study.z)
    saddlepoint = 2 * stats.norm.sf(np.where(abs_z > 2, 2 + 0.6 * (abs_z - 2), abs_z))
    for p in (table_with_p["p"].round_sig_figs(1), 2 * stats.t.sf(abs_z, 25)):
        assert read_sumstats(write(table_with_p.with_columns(p=p))).table["z"].to_numpy() == pytest.approx(
            study.z
        )
    z = read_sumstats(write(table_with_p.with_columns(p=saddlepoint))).table["z"].to_numpy()
    assert z == pytest.approx(np.sign(study.z) * stats.norm.isf(saddlepoint / 2))


def test_z_from_p_when_effects_are_rounded(load):
    locus = load("id beta se p / a -0.0140 0.0001 1e-2000 / b 0.0020 0.0010 0.0455").locus
    assert locus.z[1] == pytest.approx(stats.norm.isf(0.0455 / 2))
    assert locus.z[0] == pytest.approx(-95.92, abs=0.01)


def test_se_from_interval_or_n_and_unsigned_p(load):
    locus = load("id OR ci_lower ci_upper / a 0.7788008 0.6401872 0.9474270").locus
    assert (locus.z[0], locus.se[0]) == pytest.approx((-2.5, 0.1), rel=1e-4)
    assert locus.case_control
    by_n = fc.finemap(load("id z af n / a 7 0.2 9000 / b 2 0.4 9000").locus)
    by_se = fc.finemap(
        fc.Locus(z=[7, 2], se=(18000 * np.array([0.16, 0.24])) ** -0.5, ld=np.eye(2)), prior_sd=0.15
    )
    assert by_n.log_abf == pytest.approx(by_se.log_abf)
    unsigned = load("id p / a 1e-20 / b 1e-19", np.array([[1, -0.98], [-0.98, 1]])).locus
    assert not unsigned.signed
    assert not get_flag_codes(unsigned) & {"sign_errors", "ld_mismatch"}


def test_frequencies_above_half_are_kept(load):
    loaded = load("id z af n / a 6 0.9 5000 / b 1 0.3 5000")
    assert loaded.variants["af"].to_list() == loaded.locus.af.tolist() == [0.9, 0.3]


def test_chromosome_names_and_constant_allele(write):
    names = ["chr1", "1", "01"] * 400 + ["x", "XY", "chrX"]
    table = read_sumstats(write(pl.DataFrame({"chr": names, "pos": 5, "a1": "T", "a2": "C", "z": 1}))).table
    assert table["chromosome"].to_list() == ["1"] * 1200 + ["X"] * 3
    assert set(table["effect_allele"]) == {"T"}


def test_shuffled_rows_match_by_position_or_id(write, study):
    order = np.random.default_rng(0).permutation(40)
    mislabelled = study.table.with_columns(id=pl.col("id").reverse())
    for table in (mislabelled, study.table.drop("chr", "pos")):
        loaded = load_locus(write(table[order]), panel=study.bed)
        assert loaded.locus.ld.matrix() == pytest.approx(study.ld[np.ix_(order, order)], abs=1e-6)
        assert loaded.locus.positions.tolist() == study.table["pos"][order].to_list()


def test_shuffled_unlabelled_ld_is_flagged(load, study):
    order = np.random.default_rng(0).permutation(40)
    assert not get_flag_codes(load(study.table, study.ld).locus) & {"sign_errors", "ld_mismatch"}
    assert get_flag_codes(load(study.table[order], study.ld).locus) & {"sign_errors", "ld_mismatch"}


def test_allele_matching_outcomes(write, write_bed, study, tmp_path):
    panel = [
        (1, "A", "G"),
        (2, "A", "G"),
        (3, "A", "G"),
        (4, "AT", "A"),
        (4, "A", "AT"),
        (5, "C", "A"),
        (5, "T", "A"),
        (6, "CA", "C"),
        (7, "GA", "G"),
        (8, "A", "G"),
        (9, "C", "T"),
        (9, "C", "T"),
    ]
    bed = write_bed(tmp_path / "p.bed", study.genotypes[:, :12], *zip(*panel, strict=True))
    rows = [
        ("1 A G", 0, 1), ("2 g a", 1, -1), ("3 C T", 2, -1), ("4 A AT", 4, 1), ("4 AT A", 3, 1),
        ("5 A T", None, 0), ("5 A C", 5, -1), ("6 C CA", 7, -1), ("7 D I", 8, -1), ("8 A C", None, 0),
        ("9 T C", None, 0),
    ]  # fmt: skip
    text = " / ".join(f"7 {row} 2" for row, *_ in rows)
    loaded = load_locus(write(f"chr pos ea oa z / {text} / 7 1 A G 2 / 7 2 A G -1"), panel=bed)
    expected = [0 if column is None else sign * study.ld[0, column] for _, column, sign in rows]
    assert loaded.locus.ld.matrix()[0] == pytest.approx(expected, abs=1e-6)
    assert loaded.variants["effect_allele"].to_list() == [row.split()[1].upper() for row, *_ in rows]
    assert loaded.locus.z.tolist() == [2] * len(rows)
    account = json.loads(json.dumps(loaded.account.to_dict()))
    assert account["matched"] == {"swapped": 4, "exact": 3, "strand-flipped and swapped": 1}
    assert account["without_ld"] == {"ambiguous": 1, "other alleles": 1, "strand unknown": 1}
    assert account["dropped"] == {"repeated": 1, "weaker duplicates": 1}


def test_genome_build_mismatch(write, study):
    path = write(study.table.with_columns(pl.col("pos") + 37))
    with pytest.raises(InputError, match=r"Only 0 of the 40.*genome builds.*`columns` position="):
        load_locus(path, panel=study.bed)
    assert load_locus(path, panel=study.bed, columns={"position": ""}).account.matched == {"exact": 40}


def test_variants_without_ld_stay_in_posterior(write, write_bed, load, study, tmp_path):
    complete_result = fc.finemap(load(study.table, study.ld).locus, n_sims=200)
    lead = complete_result.lead_index
    sites = study.table["pos", "effect_allele", "other_allele"]
    other_indices = np.delete(np.arange(40), lead)
    monomorphic_genotypes = study.genotypes.copy()
    monomorphic_genotypes[:, lead] = 2
    ld_with_nan = study.ld.copy()
    ld_with_nan[lead] = np.nan
    ld_with_nan[:, lead] = np.nan
    sources = {
        "absent": {
            "panel": write_bed(tmp_path / "a.bed", study.genotypes[:, other_indices], *sites[other_indices])
        },
        "monomorphic": {"panel": write_bed(tmp_path / "m.bed", monomorphic_genotypes, *sites)},
        "NaN": {"ld": write(ld_with_nan, "nan.txt")},
    }
    for reason, source in sources.items():
        loaded = load_locus(write(study.table), **source)
        result = fc.finemap(loaded.locus, n_sims=200)
        assert loaded.account.without_ld == {reason: 1}
        assert result.pp == pytest.approx(complete_result.pp)
        assert f"{complete_result.pip[lead]:.0%}" in next(
            flag.finding for flag in result.flags if flag.code == "missing_ld"
        )


def test_singular_and_rounded_ld(load, study):
    repeated_indices = np.repeat(np.arange(40), 2)
    table = study.table[repeated_indices].select("beta", "se")
    small_sample_ld = np.corrcoef(study.genotypes[:30].T).round(4)
    assert np.linalg.eigvalsh(small_sample_ld)[0] < 0
    assert load(table, study.ld[np.ix_(repeated_indices, repeated_indices)]).locus.ld.get_factor().repair == 0
    assert load(study.table, small_sample_ld).locus.ld.get_factor().repair < 1e-3


def test_indefinite_ld_repair_limit(load):
    def make_ld(r):
        return np.array([[1, 0.9, 0.9], [0.9, 1, r], [0.9, r, 1]])

    text = "id z / a 7 / b 6.4 / c 6.3"
    repair = next(
        check for check in fc.finemap(load(text, make_ld(0.2)).locus).checks if "repair" in check.code
    )
    assert f"{load(text, make_ld(0.2)).locus.ld.get_factor().repair:.3f}" in repair.finding
    with pytest.raises(InputError, match="limit"):
        fc.finemap(load(text, make_ld(-0.9)).locus)


@pytest.mark.parametrize(
    ("corrupt_matrix", "message"),
    [
        (lambda ld: ld**2, "r²"),
        (lambda ld: ld - 0.3 * np.eye(40, k=5) * np.sign(ld), "the other way"),
        (lambda ld: ld[1:, 1:], "39 rows.*40 usable variants"),
        (lambda ld: ld[1:], "not a square"),
    ],
)
def test_invalid_matrix_error(load, study, corrupt_matrix, message):
    with pytest.raises(InputError, match=message):
        load(study.table, corrupt_matrix(study.ld))


def test_degenerate_loci(load, write, tmp_path):
    assert fc.finemap(load("id z / a 6").locus).corrected.ids == ["a"]
    assert fc.finemap(load("id z / a 9 / b 1").locus).corrected.ids == ["a"]
    assert fc.finemap(load("id z / a 0.3 / b -0.5").locus).null_probability > 0.99
    np.save(tmp_path / "equal.npy", np.full((1600, 1600), 0.9999) + 1e-4 * np.eye(1600))
    locus = load_locus(
        write(pl.DataFrame({"z": np.linspace(7, 7.01, 1600)})), ld=tmp_path / "equal.npy"
    ).locus
    assert 1500 < fc.finemap(locus, n_sims=50).standard.size < 1525


@pytest.mark.parametrize("last_site", ["7 90000000", "8 1100"])
def test_whole_chromosome_error(write, study, last_site):
    path = write(f"chr pos z / 7 1000 5 / {last_site} 5")
    with pytest.raises(InputError, match=r"`region`.*fastcov run"):
        load_locus(path, panel=study.bed)
    assert len(load_locus(path, panel=study.bed, region="7:1-2000").locus) == 1


def test_traits_are_not_pooled(write, study):
    genes = pl.concat(study.table.with_columns(pl.col("beta") * k, assay=pl.lit(f"g{k}")) for k in (1, 2))
    path = write(genes.sort("pos"))
    with pytest.raises(InputError, match="`columns` trait="):
        load_locus(path, panel=study.bed)
    with pytest.raises(InputError, match=r"2 traits.*`trait`"):
        load_locus(path, panel=study.bed, columns={"trait": "assay"})
    loaded = load_locus(path, panel=study.bed, columns={"trait": "assay"}, trait="g2")
    assert loaded.locus.z == pytest.approx(2 * study.z)


def test_truncated_files(write, study, run, tmp_path):
    text = write(study.table).read_bytes()
    for name, content in (("cut.gz", gzip.compress(text)[:-40]), ("cut.tsv", text[:-30])):
        with pytest.raises(InputError, match=f"{name} is truncated"):
            read_sumstats(write(content, name))
    for suffix in (".bed", ".fam"):
        write(study.bed.with_suffix(suffix).read_bytes()[:-100], f"part{suffix}")
    with pytest.raises(InputError, match=r"part\.bim does not exist"):
        load_locus(write(study.table), panel=tmp_path / "part")
    write(study.bed.with_suffix(".bim").read_bytes(), "part.bim")
    write(study.bed.with_suffix(".fam").read_bytes(), "part.fam")
    with pytest.raises(InputError, match=r"part\.bed is truncated"):
        load_locus(write(study.table), panel=tmp_path / "part")
    run("bgzip stats.txt", tmp_path)
    with pytest.raises(InputError, match=r"blocks\.gz is truncated"):
        read_sumstats(write((tmp_path / "stats.txt.gz").read_bytes()[:-28], "blocks.gz"))


def test_sample_size_overrides(load):
    text = "id z af n prior / a 6 0.2 1000 3 / b 5 0.2 500 1"
    assert load(text, n=70).locus.n.tolist() == [70, 70]
    locus = load(text, n_cases=100, n_controls=300).locus
    assert (locus.n.tolist(), locus.case_fraction.tolist()) == ([400, 200], [0.25, 0.25])
    assert locus.prior == pytest.approx([1, 1 / 3])
    with pytest.raises(InputError, match="`n_cases` is -1"):
        load(text, n_cases=-1)


def test_missing_values_are_imputed(load):
    loaded = load("id z n / a 6 1000 / b 5 NA / c 1 1000")
    assert loaded.locus.n.tolist() == [1000] * 3
    assert "Typical values stand in for missing ones: n at 1." in loaded.account.sentences()
