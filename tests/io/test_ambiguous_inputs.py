"""Inputs that could be misread without an error: statistics, sample sizes, alleles, variant ids and LD."""

import gzip

import numpy as np
import polars as pl
import pytest
from scipy import sparse, stats

from fastcov.errors import InputError
from fastcov.io import load_locus, open_panel, read_sumstats

VCF = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"


def compute_p(z):
    return 2 * stats.norm.sf(np.abs(z))


def read_z(frame, **options):
    return read_sumstats(frame, **options).table["z"].to_numpy()


@pytest.fixture
def full_table(study):
    """The study with frequencies, and the se of 50,000 samples."""
    af = study.genotypes.mean(axis=0) / 2
    se = (100_000 * af * (1 - af)) ** -0.5
    return study.table.with_columns(af=af, se=se, beta=study.z * se, p=compute_p(study.z))


@pytest.mark.parametrize("n", [{}, {"n": 200_000}])
def test_firth_p_overrides_wald_z(study, full_table, n):
    rare_variants = pl.DataFrame({"beta": [3.15, 9.0], "se": [0.567, 0.5], "p": [1.05e-4, None]})
    sumstats = read_sumstats(pl.concat([full_table["beta", "se", "p"], rare_variants]).with_columns(**n))
    assert sumstats.table["z"].to_numpy() == pytest.approx([*study.z, 3.879], abs=1e-3)
    assert sumstats.notes[0] == "z is from p."


@pytest.mark.parametrize("degrees_of_freedom", [30, 140, 5000])
def test_t_statistic_is_unchanged(study, full_table, degrees_of_freedom):
    t = 3 * study.z
    table = full_table.with_columns(
        beta=full_table["se"] * t, p=2 * stats.t.sf(np.abs(t), degrees_of_freedom)
    )
    assert read_z(table.with_columns(pl.col("beta", "se", "p").round_sig_figs(5))) == pytest.approx(
        t, rel=1e-3
    )


def test_coarse_rounding_without_p(full_table):
    table = full_table.select(OR=pl.col("beta").exp().round(2), SE=pl.col("se").round(4))
    with pytest.raises(InputError, match=r"coarsely rounded.*`columns` odds_ratio=OR `columns` se=SE"):
        read_sumstats(table)
    assert read_z(table, columns={"odds_ratio": "OR", "se": "SE"}) == pytest.approx(
        np.log(table["OR"]) / table["SE"]
    )


def test_coarse_interval_is_rejected(full_table):
    interval_columns = {
        name: (pl.col("beta") + multiplier * pl.col("se")).exp()
        for name, multiplier in (("OR", 0), ("L95", -1.96), ("U95", 1.96))
    }
    assert read_z(full_table.select(**interval_columns)) == pytest.approx(read_z(full_table), rel=1e-4)
    with pytest.raises(InputError, match="OR/L95/U95 is so coarsely rounded"):
        read_sumstats(full_table.select(**interval_columns).select(pl.all().round(2)))


def test_odds_ratio_se_is_rescaled(study, full_table):
    table = full_table.select(
        "p", OR=(10 * pl.col("beta")).exp(), SE=10 * pl.col("se") * (10 * pl.col("beta")).exp()
    )
    parsed = read_sumstats(table).table
    assert parsed["se"].to_numpy() == pytest.approx(10 * full_table["se"].to_numpy())
    assert parsed["z"].to_numpy() == pytest.approx(study.z)


@pytest.mark.parametrize("floor", [2.225074e-308, 2.2e-307, 5e-324, 1e-300, 1e-200, 2.2e-16, 5e-8])
def test_p_floor_falls_back_to_wald_z(study, full_table, floor):
    z = 7 * study.z
    table = full_table.with_columns(beta=full_table["se"] * z, p=np.maximum(compute_p(z), floor))
    assert read_z(table) == pytest.approx(z)
    for omitted_columns in (["se"], ["se", "beta"]):
        with pytest.raises(InputError, match=f"^{(compute_p(z) < floor).sum()} of the strongest"):
            load_locus(table.drop(omitted_columns), panel=study.bed)


def test_perfect_proxies_are_not_a_p_floor(study, full_table):
    tied_z = np.minimum(np.abs(study.z), 6.01)
    assert read_z(full_table.select(p=compute_p(tied_z))) == pytest.approx(tied_z)


def test_user_columns_take_precedence(study, full_table):
    unrelated_z = np.random.default_rng(0).standard_normal(40)
    table = full_table.select(
        Z=unrelated_z, P=compute_p(unrelated_z), my_b="beta", my_se="se", my_z=study.z, my_p="p"
    )
    assert read_z(table) == pytest.approx(unrelated_z)
    for columns in ({"beta": "my_b", "se": "my_se"}, {"z": "my_z"}):
        assert read_z(table, columns=columns) == pytest.approx(study.z)
    assert read_z(table, columns={"p": "my_p"}) == pytest.approx(np.abs(study.z))
    assert read_z(table, columns={"p": "my_p", "beta": "my_b"}) == pytest.approx(study.z)
    assert read_z(full_table.with_columns(other=unrelated_z), columns={"z": "other"}) == pytest.approx(
        unrelated_z
    )
    with pytest.raises(InputError, match=r"beta/se disagrees with Z.*`columns` z="):
        read_sumstats(full_table.select("beta", "se", Z=unrelated_z))


@pytest.mark.parametrize(
    ("beta", "se"), [("beta_c", "se_c"), ("BETA_cond", "SE_cond"), ("betaC", "betaC_se")]
)
def test_conditional_columns_note(study, full_table, beta, se):
    table = full_table.with_columns(**{beta: pl.col("beta") / 3, se: pl.col("se")})
    assert f"--column beta={beta} --column se={se}" in read_sumstats(table).notes[-1]
    assert read_z(table, columns={"beta": beta, "se": se}) == pytest.approx(study.z / 3)


@pytest.mark.parametrize("counts", [np.arange(40) % 8, 20 + np.arange(40) % 8, 1 + 997 * np.arange(40)])
def test_implausible_n_is_dropped(full_table, counts):
    table = full_table.with_columns(N=counts)
    assert "n" not in read_sumstats(table).table
    assert "Column N is not taken for the sample size" in read_sumstats(table).notes[-1]
    assert read_sumstats(table, columns={"n": "N"}).table["n"].to_list() == counts.tolist()


def test_small_study_keeps_n(study, full_table):
    table = full_table.with_columns(N=100, p=2 * stats.t.sf(np.abs(study.z), 95))
    assert read_sumstats(table).table["n"].to_list() == [100] * 40


@pytest.mark.parametrize(
    ("n_text", "scale", "n"),
    [
        ("337.199", 0.4, 337_199),
        ("50.000", 1, 50_000),
        ("337.199", 12, 337.199),
        ("1.337.199", 0.2, 1_337_199),
    ],
)
def test_dotted_n_resolved_by_se(write, full_table, n_text, scale, n):
    table = full_table.with_columns(pl.col("beta", "se") * scale, N=pl.lit(n_text))
    assert read_sumstats(write(table)).table["n"].to_numpy() == pytest.approx(n)


def test_dotted_n_without_se(write):
    assert read_sumstats(write(b"id;z;N\na;1,5;337.199\nb;2,5;950\n")).table["n"].to_list() == [337_199, 950]
    with pytest.raises(InputError, match="decimals or thousands"):
        read_sumstats(write("id z N / a 1.5 337.199"))


def test_other_and_minor_allele_frequencies(study, full_table):
    af = full_table["af"].to_numpy()
    maf = np.minimum(full_table["af"], 1 - full_table["af"]).to_numpy()
    other = load_locus(full_table.with_columns(af=1 - af), panel=study.bed)
    assert other.variants["af"].to_numpy() == pytest.approx(af)
    assert other.variants["effect_allele"].equals(full_table["effect_allele"])
    for header in ("maf", "freq"):
        minor = load_locus(full_table.drop("af").with_columns(**{header: maf}), panel=study.bed)
        assert "af" not in minor.variants
        assert (minor.locus.af, minor.locus.af_is_panels) == (pytest.approx(maf), False)
    assert load_locus(full_table.drop("af"), panel=study.bed, n=500).locus.af_is_panels


def test_signs_from_frequencies(study, full_table):
    is_flipped = np.arange(40) % 2 == 1
    table = full_table.select(
        "id",
        "se",
        af=np.where(is_flipped, 1 - full_table["af"], full_table["af"]),
        z=np.where(is_flipped, -study.z, study.z),
    )
    locus = load_locus(table, panel=study.bed).locus
    indices_with_ld = np.flatnonzero(locus.ld.has_ld)
    signs = np.where(is_flipped, -1, 1)
    assert indices_with_ld.tolist() == np.flatnonzero(np.abs(full_table["af"] - 0.5) > 0.1).tolist()
    assert locus.ld.matrix(indices_with_ld) == pytest.approx(
        (study.ld * np.outer(signs, signs))[np.ix_(indices_with_ld, indices_with_ld)], abs=1e-6
    )


@pytest.mark.parametrize(
    ("evidence_column", "outcome"),
    [("af", "swapped"), ("maf", "swapped"), ("id", "swapped"), ("pos", "ambiguous")],
)
def test_swapped_indel_disambiguation(study, write_bed, tmp_path, evidence_column, outcome):
    genotypes = np.column_stack([study.genotypes[:, :3], np.arange(400) < 2])
    bed = write_bed(tmp_path / "p.bed", genotypes, [1, 2, 3, 3], ["A", "A", "T", "TG"], ["G", "G", "TG", "T"])
    af = np.abs([0, 1, 1] - genotypes[:, :3].mean(axis=0) / 2)
    table = pl.DataFrame(
        {"chr": 7, "pos": [1, 2, 3], "ea": ["A", "G", "TG"], "oa": ["G", "A", "T"], "z": 1.0}
    )
    evidence_columns = {
        "af": af,
        "maf": np.minimum(af, 1 - af),
        "id": pl.Series(["rs0", "rs1", "rs2"]),
        "pos": pl.col("pos"),
    }
    assert (
        load_locus(
            table.with_columns(**{evidence_column: evidence_columns[evidence_column]}), panel=bed
        ).variants["match"][2]
        == outcome
    )


def test_group_column_as_trait(study):
    second = study.table[28:].with_columns(beta=-2 * pl.col("beta"))
    for header in ("gene", "tissue"):
        combined = pl.concat(
            [study.table.with_columns(**{header: pl.lit("a")}), second.with_columns(**{header: pl.lit("b")})]
        )
        assert read_sumstats(combined).traits == ["a", "b"]
    with pytest.raises(InputError, match="`columns` trait="):
        load_locus(combined.drop("tissue"), panel=study.bed)
    with pytest.raises(InputError, match="`columns` trait="):
        load_locus(pl.concat([study.table, study.table[::5].with_columns(beta=0.01)]), panel=study.bed)
    annotated = study.table.with_columns(gene=(pl.col("pos") // 1000).cast(pl.String))
    assert read_sumstats(pl.concat([annotated, annotated.with_columns(gene=pl.lit("x"))])).traits == []


def test_regenie_no_split_traits(write):
    header = "CHROM GENPOS ID ALLELE0 ALLELE1 TEST BETA.Y1 SE.Y1 BETA.Y2 SE.Y2"
    path = write(f"{header} / 1 5 a A G ADD 1 0.5 -3 1 / 1 6 b A G ADD NA NA 4 1")
    assert read_sumstats(path).table["trait", "z"].rows() == [("Y1", 2), ("Y2", -3), ("Y2", 4)]
    assert read_z(path, trait="Y2").tolist() == [-3, 4]


def test_study_id_is_not_variant_id(study):
    table = study.table.with_columns(rsid="id", id=pl.lit("ieu-a-2"))
    assert read_sumstats(table).table["id"].equals(study.table["id"])
    assert load_locus(table.drop("rsid"), panel=study.bed).variants["id"].n_unique() == 40


def test_commented_row_count(write):
    sumstats = read_sumstats(write(b"id\tz\na\t1\n#b\t9\n# a remark\n#NAME?\t3\n"))
    assert (sumstats.table["z"].to_list(), sumstats.dropped) == ([1, 3], {"commented out with #": 1})


def test_gwas_vcf_trait_types_and_multiallelic_site(write):
    path = write(
        '##trait=<ID=q,Type="continuous",Test="linear",TotalSamples=900> / '
        '##trait=<ID=l,Type="binary",Test="linear",TotalSamples=900,TotalCases=300> / '
        f'##trait=<ID=b,Type="binary",Test="logistic",TotalSamples=900,TotalCases=300> / {VCF} q l b / '
        "7 500 . A G,T . PASS RSID=rs1 NS:NC:ES:SE 800,800:0,0:1,2:1,1 800,800:200,200:3,4:1,1 800,800:200,200:5,6:1,1"
    )
    loci = [load_locus(path, ld=np.eye(2), trait=trait).locus for trait in "qlb"]
    assert [(locus.z.tolist(), locus.n[0], locus.case_control) for locus in loci] == [
        ([1, 2], 800, False),
        ([3, 4], 800, False),
        ([5, 6], 800, True),
    ]
    assert list(loci[0].ids) == ["rs1", "rs1"]


def test_sidecar_coordinates_and_study_type(write, study):
    path = write(study.table.with_columns(pl.col("pos") - 1), "s.tsv")
    with pytest.raises(InputError, match="counts from 0"):
        load_locus(path, panel=study.bed)
    write(b"coordinate_system: 0-based\nsamples:\n- {case_control_study: true}\n", "s.tsv-meta.yaml")
    loaded = load_locus(path, panel=study.bed, region="7:1000-4900")
    assert (loaded.account.matched, loaded.locus.case_control) == ({"exact": 40}, True)


@pytest.mark.parametrize("step", [10, 1000])
def test_rounded_positions_error(study, write_bed, tmp_path, step):
    positions = 1_000_003 + 70 * np.arange(40)
    bed = write_bed(
        tmp_path / "p.bed", study.genotypes, positions, *study.table["effect_allele", "other_allele"]
    )
    table = study.table.with_columns(pos=positions // step * step)
    with pytest.raises(InputError, match=r"rounded.*`columns` position="):
        load_locus(table, panel=bed)
    with pytest.raises(InputError, match="rounded"):
        load_locus(table.drop("id"), panel=bed)
    assert load_locus(table, panel=bed, columns={"position": ""}).account.matched == {"exact": 40}


def test_too_many_variants_in_region_error(study, monkeypatch):
    monkeypatch.setattr("fastcov.io.harmonisation.locus_rows.MAX_VARIANTS", 30)
    with pytest.raises(InputError, match=r"40 variants in 7:1-9000.*narrower"):
        load_locus(study.table, panel=study.bed, region="7:1-9000")


def test_compressed_matrix_variant_list(write, study):
    write(" / ".join(study.table["id"]), "x.vcor1.vars")
    path = write(gzip.compress(write(study.ld).read_bytes()), "x.vcor1.gz")
    assert load_locus(study.table.reverse(), ld=path).locus.ld.matrix() == pytest.approx(study.ld[::-1, ::-1])


@pytest.mark.parametrize("signed_by", ["REF", "MAJ"])
def test_pair_table_sign_convention(write, study, signed_by):
    alt_is_major = study.genotypes.mean(axis=0) > 1
    variant_columns = study.table.select(
        CHROM="chr",
        POS="pos",
        ID="id",
        REF="other_allele",
        MAJ=pl.when(pl.Series(alt_is_major)).then("effect_allele").otherwise("other_allele"),
    )
    signs = np.where(alt_is_major & (signed_by == "MAJ"), -1, 1)
    first, second = np.triu_indices(40, 1)
    pairs = (
        variant_columns[first]
        .select(pl.all().name.suffix("_A"))
        .hstack(variant_columns[second].select(pl.all().name.suffix("_B")))
    )
    pairs = pairs.with_columns(UNPHASED_R=(study.ld * np.outer(signs, signs))[first, second])
    loaded = load_locus(study.table, ld=write(pairs, "x.vcor"))
    assert loaded.locus.ld.matrix() == pytest.approx(study.ld)
    assert f"signed by {signed_by}" in loaded.account.notes[-1]


def test_submatrix_of_oversized_matrix(study, tmp_path):
    size = 26_000
    sparse.save_npz(
        tmp_path / "x.npz",
        sparse.block_diag([np.tril(study.ld, -1), sparse.coo_matrix((size - 40,) * 2)])
        + sparse.eye(size) / 2,
    )
    distant_variants = pl.DataFrame(
        {"id": "x", "chr": 7, "pos": 10_000 + np.arange(size - 40), "effect_allele": "A", "other_allele": "C"}
    )
    pl.concat([study.table.select(distant_variants.columns), distant_variants]).write_parquet(
        tmp_path / "x.parquet"
    )
    assert load_locus(study.table, ld=tmp_path / "x.npz").locus.ld.matrix() == pytest.approx(study.ld)


@pytest.mark.parametrize("other_allele_column", ["AX / G,C / G,T", "OMITTED / C / T"])
def test_multiallelic_site_has_ld(write, write_bed, study, tmp_path, other_allele_column):
    name, first, second = other_allele_column.split(" / ")
    bed = write_bed(tmp_path / "p.bed", study.genotypes[:, :2], [5, 5], ["T", "C"], ["G", "G"])
    path = write(
        f"#CHROM POS ID REF ALT A1 {name} OBS_CT T_STAT / 7 5 m G T,C T {first} 99 3 / 7 5 m G T,C C {second} 99 1"
    )
    assert load_locus(path, panel=bed).account.matched == {"exact": 2}


@pytest.mark.parametrize("max_male_dosage", [1, 2])
def test_male_x_dosage_scaling(write, max_male_dosage):
    pytest.importorskip("cyvcf2")
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 60, 80)) < rng.uniform(0.2, 0.6, 80)
    first[:25] = second[:25]
    first[25] = True  # a female who is heterozygous at every variant
    second[25] = False
    genotypes = first + second.astype(int)
    dosages = np.vstack([genotypes[:25] * max_male_dosage // 2, genotypes[25:]])
    header = '##fileformat=VCFv4.2 / ##contig=<ID=X> / ##FORMAT=<ID=DS,Number=A,Type=Float,Description="d">'
    rows = " / ".join(
        f"X {index + 1} . A G . . . DS {' '.join(map(str, row))}" for index, row in enumerate(dosages.T)
    )
    path = write(f"{header} / {VCF} {' '.join(f'p{index}' for index in range(60))} / {rows}", "x.vcf")
    np.testing.assert_array_equal(open_panel(path).read_genotypes("X:3-5").matrix, genotypes[:, 2:5])


@pytest.mark.parametrize(
    "bim",
    [
        "25 a 0 5 A G / 25 b 0 -6 A G / 25 c 0 7 A G",
        "X a 5 A G / X b -1 A G / X c 7 A G",
        "chrX a 0 5 A G x / 0 b 0 0 0 G x / X c 0 7 A G x",
    ],
)
def test_bim_variations(write, write_bed, study, tmp_path, bim):
    bed = write_bed(tmp_path / "p.bed", study.genotypes[:, :3], [5, 6, 7], ["A"] * 3, ["G"] * 3)
    write(bim, "p.bim", " ")
    panel = open_panel(bed).read_genotypes("X:1-9")
    assert (panel.ids, panel.matrix.tolist()) == (["a", "c"], study.genotypes[:, [0, 2]].tolist())


def test_sample_list_overlap_and_size(study):
    sample_ids = [f"p{index}" for index in range(400)]
    with pytest.raises(InputError, match=r"names 50 of the 400.*also lists P100"):
        load_locus(
            study.table,
            panel=study.bed,
            samples=sample_ids[:50] + [name.upper() for name in sample_ids[100:]],
        )
    with pytest.raises(InputError, match="keeps 5 people"):
        load_locus(study.table, panel=study.bed, samples=sample_ids[:5])
    cohort = sample_ids[:300] + [f"q{index}" for index in range(5000)]
    assert load_locus(study.table, panel=study.bed, samples=cohort).account.n_people == 300


def test_coarse_rounding_with_zero_p_fails_one_locus(study, full_table):
    z = 6 * study.z
    strong = full_table.with_columns(beta=full_table["se"] * z / 4, se=pl.col("se") / 4, p=compute_p(z))
    table = pl.concat([strong, full_table.with_columns(pl.col("chr") + 1)]).with_columns(
        pl.col("beta", "se").round(4)
    )
    sumstats = read_sumstats(table)
    assert load_locus(sumstats, ld=study.ld, region="8:1-9000").locus.z == pytest.approx(study.z)
    with pytest.raises(InputError, match="unrounded beta"):
        load_locus(sumstats, ld=study.ld, region="7:1-9000")


def test_bim_with_tabs_and_spaces(write, write_bed, study, tmp_path):
    bed = write_bed(tmp_path / "p.bed", study.genotypes[:, :2], [5, 6], ["A"] * 2, ["G"] * 2)
    write(b"X a;b\t0\t5\tA\tG\r\nX c;d\t0\t6\tA\tG\r\n", "p.bim")
    assert open_panel(bed).read_genotypes("X:1-9").ids == ["a;b", "c;d"]
