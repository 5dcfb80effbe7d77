"""Files that other programs wrote, against the columns that their documentation says to use."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fastcov.errors import InputError
from fastcov.io import load_locus, open_panel, read_haplotypes, read_ld, read_sumstats

# Each file's effect allele column, and a pandas expression for its z.
SUMSTATS = {
    "bolt_lmm.example.stats": ("ALLELE1", "BETA / SE"),
    "eqtl_catalogue.GTEx_ge_liver.tsv": ("alt", "beta / se"),
    "finngen_R9_AB1_ACTINOMYCOSIS.gz": ("alt", "beta / sebeta"),
    "gwas_catalog_pre_ssf.GCST006090.h.tsv": ("hm_effect_allele", "hm_beta / standard_error"),
    "gwas_ssf_harmonised.GCST90293086.h.tsv": ("effect_allele", "beta / standard_error"),
    "ldsc.sumstats": ("A1", "Z"),
    "metal.stderr_het.txt": ("Allele1", "Effect / StdErr"),
    "metal_samplesize.tbl": ("Allele1", "Zscore"),
    "metal_stderr.tbl": ("Allele1", "Effect / StdErr"),
    "plink1.assoc": ("A1", "sqrt(CHISQ) * (F_A - F_U) / abs(F_A - F_U)"),
    "plink1.assoc.logistic": ("A1", "STAT"),
    "plink1.geuvadis.assoc.linear": ("A1", "STAT"),
    "plink1_ci.assoc": ("A1", "log(OR) / SE"),
    "plink1_ci.assoc.logistic": ("A1", "STAT"),
    "plink2.B1.glm.logistic.hybrid": ("A1", "Z_STAT"),
    "plink2.glm.linear": ("A1", "T_STAT"),
    "polyfun.finemap_sumstats.txt": ("A1", "Z"),
    "regenie.bin_firth.regenie": ("ALLELE1", "BETA / SE"),
    "saige.binary.txt": ("Allele2", "BETA / SE"),
}
LD_FILES_WITH_ALLELES = [
    "plink1_r_square.ld",
    "plink1_r_bin4.ld.bin",
    "plink1_r_long.ld",
    "plink2_ref.unphased.vcor1",
    "plink2_ref.vcor",
    "plink2_ref_bin4.unphased.vcor1.bin",
    "polyfun_ld.npz",
    "plink2_default.vcor",
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", SUMSTATS)
def test_summary_statistics(shared, name):
    path = shared / "data/formats/sumstats" / name
    allele, z = SUMSTATS[name]
    raw = pd.read_csv(path, sep="\t" if "finngen" in name else r"\s+")
    raw = raw[raw["TEST"] == "ADD"].reset_index() if "TEST" in raw else raw
    raw = raw.assign(z=raw.eval(z)).loc[lambda rows: np.isfinite(rows["z"])]
    table = read_sumstats(path).table.filter(pl.col("row").is_in(list(raw.index)))
    assert table["effect_allele"].to_list() == raw[allele].astype(str).str.upper().to_list()
    assert table["z"].to_numpy() == pytest.approx(raw["z"].to_numpy())


def test_gwas_vcf(shared):
    path = shared / "data/formats/sumstats/gwas_vcf.als_case_control.vcf"
    records = [line.split("\t") for line in path.read_text().splitlines() if line[0] != "#"]
    expected = [(row[4], float(row[9].split(":")[0]) / float(row[9].split(":")[1])) for row in records]
    assert read_sumstats(path).table["effect_allele", "z"].rows() == expected


@pytest.mark.parametrize(
    "name", [*LD_FILES_WITH_ALLELES, "plink1_r_square_minor.ld", "plink2_default_bin8.unphased.vcor1.bin"]
)
def test_ld_file_equals_panel(shared, write, name):
    directory = shared / "data/formats/ld"
    panel = open_panel(directory / "ld").read_genotypes("20:1-9000000")
    expected = np.corrcoef(panel.matrix.T)
    actual = load_locus(write(panel.variants.with_columns(z=1)), ld=directory / name).locus.ld.matrix()
    if name not in LD_FILES_WITH_ALLELES:  # these do not record the allele that signs them
        actual = np.abs(actual)
        expected = np.abs(expected)
    assert actual == pytest.approx(expected, abs=1e-6)


def test_finemap_sushie_and_incomplete_ld_files(shared):
    directory = shared / "data/formats/ld"
    assert len(load_locus(directory / "finemap_bst1.z", ld=directory / "finemap_bst1.ld").locus) == 95
    assert read_ld(directory / "sushie_with_header.EUR.ld").variants["id"][0] == "rs2294190"
    with pytest.raises(InputError, match="only 387"):
        read_ld(directory / "plink1_r_long_defaults.ld")


@pytest.mark.parametrize(
    ("sumstats_name", "ld", "variant_count"),
    [
        ("il6r/il6.tsv", "il6.ld.tsv.gz", 806),
        *((f"interval_smim1/ML{factor}.tsv", "ld.tsv.gz", 313) for factor in (4, 12, 14)),
        ("parkinson_bst1/sumstats.tsv", "ld.tsv.gz", 95),
        ("susier_rss_mismatch/sumstats.tsv", "ld.tsv.gz", 500),
    ],
)
def test_loci_with_matrices(shared, sumstats_name, ld, variant_count):
    path = shared / "data/loci" / sumstats_name
    assert load_locus(path, ld=path.with_name(ld)).account.matched == {"by row order": variant_count}


def test_loci_with_panels(shared):
    directory = shared / "data/loci"
    for path in (directory / "polyfun_bolt").glob("*.gz"):
        account = load_locus(path, panel=directory / "polyfun_bolt/chr{chrom}").account
        assert account.matched["swapped"] > account.matched["exact"]
        assert account.matched["swapped"] + account.matched["exact"] == account.n_variants
    height = directory / "ukb_height_chr22/ukb_height_chr22.fastGWA.gz"
    panel = shared / "data/genotypes/1kg_eur_chr22_hm3/1000G_eur_chr22"
    assert load_locus(height, panel=panel, region="22:20000000-21000000").locus.ld.has_ld.sum() == 291


def test_ambiguous_and_zero_p_columns(shared):
    path = shared / "data/loci/il6r/il6_il6r.tsv"
    ld = path.with_name("il6_il6r.ld.tsv.gz")
    with pytest.raises(InputError, match=r"pvalue_1, pvalue_2\. .*`columns` p=HEADER"):
        load_locus(path, ld=ld)
    assert len(load_locus(path, ld=ld, columns={"p": "pvalue_1"}).locus) == 613
    with pytest.raises(InputError, match=r"^53 of .* p = 0 in column pvalue_2"):
        load_locus(path, ld=ld, columns={"p": "pvalue_2"})


def test_hap_legend_equals_source_vcf(shared):
    pytest.importorskip("cyvcf2")
    directory = shared / "data/genotypes/1kg_chr20"
    region = "20:1500000-1520000"
    vcf, hap = (
        read_haplotypes(directory / name, region) for name in ("reference.vcf.gz", "reference_maf01.hap.gz")
    )
    columns = [vcf.ids.index(name) for name in hap.ids]
    is_same_allele = (vcf.variants["effect_allele"][columns] == hap.variants["effect_allele"]).to_numpy()
    np.testing.assert_array_equal(
        np.where(is_same_allele, hap.matrix, 1 - hap.matrix), vcf.matrix[:, columns]
    )
