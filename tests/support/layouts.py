"""One simulated study, as each program would write it. tests/io/test_every_layout.py reads every layout back.

To test a new format, append a `Layout` to `LAYOUTS`.
"""

from dataclasses import KW_ONLY, dataclass

import numpy as np
import polars as pl

VARIANT_COUNT = 60

# The study's values, as polars expressions. Effects, frequencies and counts are of the ALT allele.
ID = pl.col("id")
CHROM = pl.col("chr")
POS = pl.col("pos")
REF = pl.col("ref")
ALT = pl.col("alt")
N = pl.col("n")
AF = pl.col("af")
MAF = pl.min_horizontal(AF, 1 - AF)
ALLELE_COUNT = 2 * N * AF
BETA = pl.col("beta")
SE = pl.col("se")
ODDS_RATIO = BETA.exp()
CI_LOWER = BETA - 1.959964 * SE
CI_UPPER = BETA + 1.959964 * SE
Z = pl.col("z")
P = pl.col("p")
NEG_LOG10_P = -P.log10()
AF_CASES = AF + BETA * AF * (1 - AF)
AF_CONTROLS = AF
INFO = pl.lit(pl.Series(np.linspace(0.4, 1, VARIANT_COUNT)))
NOISE = pl.lit(
    pl.Series(np.random.default_rng(0).standard_normal(VARIANT_COUNT))
)  # for a column to be ignored


def format_variant_id(template: str) -> pl.Expr:
    """Fill the four {} of `template` with CHROM, POS, REF and ALT."""
    return pl.format(template, CHROM, POS, REF, ALT)


@dataclass(frozen=True)
class Layout:
    """One program's output.

    Attributes:
        format_name: The name of the `Format` that the reader must detect.
        columns: The content of each header, in the file's order.
        expected_fields: Exactly those of "n", "n_cases", "af" and "maf" that the reader must find or derive. In a
            case-control layout, half of the N samples are cases. z is always checked.
        has_alleles: False if the program writes no alleles, so that z cannot be oriented to the LD, and only the
            strongest signal is expected.
    """

    format_name: str
    columns: dict[str, pl.Expr | float]
    _: KW_ONLY
    expected_fields: list[str]
    has_alleles: bool = True

    def build_table(self, study: pl.DataFrame) -> pl.DataFrame:
        """Return the `study` in this layout."""
        return study.select(**self.columns)


LAYOUTS = [
    Layout(
        "GWAS-SSF",
        {
            "chromosome": CHROM, "base_pair_location": POS, "effect_allele": ALT, "other_allele": REF,
            "odds_ratio": ODDS_RATIO, "standard_error": pl.lit("NA"), "p_value": P,
            "ci_upper": pl.lit("True"), "ci_lower": pl.lit("True"),
        },
        expected_fields=[],
    ),
    Layout(
        "GWAS Catalog, harmonised",
        {
            "hm_chrom": CHROM, "hm_pos": POS, "hm_other_allele": REF, "hm_effect_allele": ALT,
            "hm_beta": BETA, "hm_code": 11, "effect_allele": REF, "other_allele": ALT, "beta": -BETA,
            "standard_error": SE, "p_value": P,
        },
        expected_fields=[],
    ),
    Layout(
        "PLINK 1.9 --logistic",
        {
            "CHR": CHROM, "SNP": ID, "BP": POS, "A1": ALT, "TEST": pl.lit("ADD"), "NMISS": N,
            "OR": ODDS_RATIO, "STAT": Z, "P": P,
        },
        expected_fields=["n"],
    ),
    Layout(
        "PLINK 2 --glm, linear",
        {
            "#CHROM": CHROM, "POS": POS, "ID": ID, "REF": REF, "ALT": ALT, "A1": ALT, "TEST": pl.lit("ADD"),
            "OBS_CT": N, "BETA": BETA, "SE": SE, "T_STAT": Z, "P": P,
        },
        expected_fields=["n"],
    ),
    Layout(
        "REGENIE",
        {
            "CHROM": CHROM, "GENPOS": POS, "ID": ID, "ALLELE0": REF, "ALLELE1": ALT, "A1FREQ": AF, "N": N,
            "TEST": pl.lit("ADD"), "BETA": BETA, "SE": SE, "CHISQ": Z**2, "LOG10P": NEG_LOG10_P,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "REGENIE --no-split",
        {
            "CHROM": CHROM, "GENPOS": POS, "ID": ID, "ALLELE0": REF, "ALLELE1": ALT, "A1FREQ": AF, "N": N,
            "TEST": pl.lit("ADD"), "BETA.Y1": BETA, "SE.Y1": SE, "CHISQ.Y1": Z**2, "LOG10P.Y1": NEG_LOG10_P,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "REGENIE --htp",
        {
            "Name": ID, "Chr": CHROM, "Pos": POS, "Ref": REF, "Alt": ALT, "Trait": pl.lit("y"),
            "Model": pl.lit("ADD-WGR-LR"), "Effect": BETA, "LCI_Effect": CI_LOWER, "UCI_Effect": CI_UPPER,
            "Pval": P, "AAF": AF, "Num_Cases": N, "Num_Controls": pl.lit("NA"),
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "REGENIE --htp",
        {
            "Name": ID, "Chr": CHROM, "Pos": POS, "Ref": REF, "Alt": ALT, "Trait": pl.lit("y"),
            "Model": pl.lit("ADD-WGR-FIRTH"), "Effect": ODDS_RATIO, "LCI_Effect": CI_LOWER.exp(),
            "UCI_Effect": CI_UPPER.exp(), "Pval": P, "AAF": AF, "Num_Cases": N // 2, "Num_Controls": N // 2,
        },
        expected_fields=["n", "n_cases", "af"],
    ),
    Layout(
        "SAIGE",
        {
            "CHR": CHROM, "POS": POS, "MarkerID": ID, "Allele1": REF, "Allele2": ALT, "AF_Allele2": AF,
            "BETA": BETA, "SE": SE, "Tstat": Z / SE, "var": SE**-2, "p.value": P, "N": N,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "SAIGE",
        {
            "CHR": CHROM, "POS": POS, "MarkerID": ID, "Allele1": REF, "Allele2": ALT,
            "AC_Allele2": ALLELE_COUNT, "BETA": BETA, "SE": SE, "p.value": P, "N": N,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "SAIGE",
        {
            "CHR": CHROM, "POS": POS, "MarkerID": ID, "Allele1": REF, "Allele2": ALT, "BETA": BETA, "SE": SE,
            "p.value": P, "Tstat": Z / SE, "var": SE**-2,
        },
        expected_fields=[],
    ),
    Layout(
        "BOLT-LMM",
        {
            "SNP": ID, "CHR": CHROM, "BP": POS, "ALLELE1": ALT, "ALLELE0": REF, "A1FREQ": AF, "BETA": BETA,
            "SE": SE, "P_BOLT_LMM_INF": P,
        },
        expected_fields=["af"],
    ),
    Layout(
        "METAL",
        {
            "MarkerName": ID, "Allele1": ALT.str.to_lowercase(), "Allele2": REF.str.to_lowercase(),
            "Freq1": AF, "Effect": BETA, "StdErr": SE, "P-value": P,
        },
        expected_fields=["af"],
    ),
    Layout(
        "METAL",
        {"MarkerName": ID, "Allele1": ALT, "Allele2": REF, "Weight": N, "Zscore": Z, "P-value": P},
        expected_fields=["n"],
    ),
    Layout(
        "fastGWA",
        {
            "CHR": CHROM, "SNP": ID, "POS": POS, "A1": ALT, "A2": REF, "N": N, "AF1": AF, "BETA": BETA,
            "SE": SE, "P": P,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "FinnGen",
        {
            "#chrom": CHROM, "pos": POS, "ref": REF, "alt": ALT, "pval": P, "mlogp": NEG_LOG10_P,
            "beta": BETA, "sebeta": SE, "af_alt": AF,
        },
        expected_fields=["af"],
    ),
    Layout(
        "FinnGen fine-mapping",
        {
            "trait": pl.lit("T2D"), "region": pl.lit("chr7:1-3000000"), "v": format_variant_id("{}:{}:{}:{}"),
            "rsid": format_variant_id("chr{}_{}_{}_{}"), "chromosome": CHROM, "position": POS, "allele1": REF,
            "allele2": ALT, "maf": MAF, "beta": BETA, "se": SE, "p": P, "mean": NOISE, "prob": 0, "cs": -1,
        },
        expected_fields=["maf"],
    ),
    Layout(
        "FinnGen meta-analysis",
        {
            "#CHR": CHROM, "POS": POS, "REF": REF, "ALT": ALT, "SNP": format_variant_id("{}:{}:{}:{}"),
            "fg_beta": NOISE, "fg_sebeta": 1, "fg_pval": 0.5, "all_meta_N": 3, "all_inv_var_meta_beta": BETA,
            "all_inv_var_meta_sebeta": SE, "all_inv_var_meta_p": P, "all_inv_var_meta_mlogp": NEG_LOG10_P,
            "all_inv_var_het_p": 0.5, "leave_fg_inv_var_meta_beta": NOISE, "leave_fg_inv_var_meta_sebeta": 1,
        },
        expected_fields=[],
    ),
    Layout(
        "PGC daner",
        {
            "CHR": CHROM, "SNP": ID, "BP": POS, "A1": ALT, "A2": REF, "FRQ_A_25000": AF_CASES,
            "FRQ_U_25000": AF_CONTROLS, "INFO": 1, "OR": ODDS_RATIO, "SE": SE, "P": P, "ngt": 0,
        },
        expected_fields=["n", "n_cases", "af"],
    ),
    Layout(
        "PGC daner",  # the counts of each variant overrule the totals in the header
        {
            "CHR": CHROM, "SNP": ID, "BP": POS, "A1": ALT, "A2": REF, "FRQ_A_31000": AF_CASES,
            "FRQ_U_42000": AF_CONTROLS, "OR": ODDS_RATIO, "SE": SE, "P": P, "Nca": N // 2, "Nco": N // 2,
            "Neff_half": N // 2,
        },
        expected_fields=["n", "n_cases", "af"],
    ),
    Layout(
        "PGC daner",  # of a quantitative trait
        {
            "CHR": CHROM, "SNP": ID, "BP": POS, "A1": ALT, "A2": REF, "FRQ_A_50000": AF, "FRQ_U_50000": AF,
            "BETA": BETA, "SE": SE, "P": P,
        },
        expected_fields=["af"],
    ),
    Layout(
        "COJO",
        {"SNP": ID, "A1": ALT, "A2": REF, "freq": AF, "b": BETA, "se": SE, "p": P, "N": N},
        expected_fields=["n", "af"],
    ),
    Layout(
        "COJO's results",
        {
            "Chr": CHROM, "SNP": ID, "bp": POS, "refA": ALT, "freq": AF, "b": BETA, "se": SE, "p": P, "n": N,
            "bC": SE * NOISE, "bC_se": SE,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "LDSC",
        {"SNP": ID, "A1": ALT, "A2": REF, "Z": Z, "N": N},
        expected_fields=["n"],
    ),
    Layout(
        "PolyFun",
        {"CHR": CHROM, "SNP": ID, "BP": POS, "A1": ALT, "A2": REF, "MAF": MAF, "Z": Z, "N": N},
        expected_fields=["n", "maf"],
    ),
    Layout(
        "FINEMAP",
        {
            "rsid": ID, "chromosome": CHROM, "position": POS, "allele1": ALT, "allele2": REF, "maf": MAF,
            "beta": BETA, "se": SE,
        },
        expected_fields=["maf"],
    ),
    Layout(
        "SLALOM",
        {
            "rsid": ID, "chromosome": CHROM, "position": POS, "allele1": REF, "allele2": ALT, "maf": MAF,
            "beta": BETA, "se": SE, "p": P, "n_samples": N,
        },
        expected_fields=["n", "maf"],
    ),
    Layout(
        "eQTL Catalogue",
        {
            "molecular_trait_id": pl.lit("g"), "chromosome": CHROM, "position": POS, "ref": REF, "alt": ALT,
            "variant": format_variant_id("chr{}_{}_{}_{}"), "beta": BETA, "se": SE, "pvalue": P,
            "ac": ALLELE_COUNT, "an": 2 * N,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "GTEx",
        {
            "gene_id": pl.lit("g"), "variant_id": format_variant_id("chr{}_{}_{}_{}_b38"), "maf": MAF,
            "slope": BETA, "slope_se": SE, "pval_nominal": P,
        },
        expected_fields=["maf"],
    ),
    Layout(
        "tensorQTL",
        {
            "phenotype_id": pl.lit("g"), "variant_id": format_variant_id("chr{}_{}_{}_{}"), "af": AF,
            "slope": BETA, "slope_se": SE, "pval_nominal": P,
        },
        expected_fields=["af"],
    ),
    Layout(
        "QTLtools",
        {
            "phe_id": pl.lit("g"), "phe_chr": CHROM, "phe_from": 5000, "phe_to": 5000, "phe_strd": pl.lit("+"),
            "n_var_in_cis": VARIANT_COUNT, "dist_phe_var": POS - 5000, "var_id": ID, "var_chr": CHROM,
            "var_from": POS, "var_to": POS, "nom_pval": P, "r_squared": Z**2 / (Z**2 + N - 2), "slope": BETA,
            "slope_se": SE, "best_hit": 0,
        },
        expected_fields=[],
        has_alleles=False,
    ),
    Layout(
        "Matrix eQTL",
        {"snps": ID, "gene": pl.lit("g"), "statistic": Z, "pvalue": P, "FDR": 0.5, "beta": BETA},
        expected_fields=[],
        has_alleles=False,
    ),
    Layout(
        "Matrix eQTL",
        {
            "SNP": format_variant_id("{}:{}:{}:{}"), "gene": pl.lit("g"), "beta": BETA, "t-stat": Z,
            "p-value": P, "FDR": 0.5,
        },
        expected_fields=[],
    ),
    Layout(
        "eQTLGen",
        {
            "Pvalue": P, "SNP": ID, "SNPChr": CHROM, "SNPPos": POS, "AssessedAllele": ALT, "OtherAllele": REF,
            "Zscore": Z, "Gene": pl.lit("g"), "NrCohorts": 30, "NrSamples": N,
        },
        expected_fields=["n"],
    ),
    Layout(
        "MTAG",
        {
            "SNP": ID, "CHR": CHROM, "BP": POS, "A1": ALT, "A2": REF, "Z": NOISE, "N": N, "FRQ": AF,
            "mtag_beta": BETA, "mtag_se": SE, "mtag_pval": P, "mtag_z": Z,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "GEMMA",
        {
            "chr": CHROM, "rs": ID, "ps": POS, "n_miss": 30, "allele1": ALT, "allele0": REF, "af": AF,
            "beta": BETA, "se": SE, "p_wald": P,
        },
        expected_fields=["af"],
    ),
    Layout(
        "GWAMA",
        {
            "rs_number": ID, "reference_allele": ALT, "other_allele": REF, "eaf": -9, "OR": ODDS_RATIO,
            "OR_se": ODDS_RATIO * SE, "OR_95L": CI_LOWER.exp(), "OR_95U": CI_UPPER.exp(), "z": Z,
            "p-value": P, "n_studies": 4, "n_samples": N,
        },
        expected_fields=["n"],
    ),
    Layout(
        "EPACTS",
        {
            "#CHROM": CHROM, "BEG": POS, "END": POS,
            "MARKER_ID": format_variant_id("{}:{}_{}/{}_Intron:GENE"), "NS": N, "MAF": MAF, "BETA": BETA,
            "SEBETA": SE, "PVALUE": P,
        },
        expected_fields=["n", "maf"],
    ),
    Layout(
        "EPACTS",
        {
            "#CHROM": CHROM, "BEGIN": POS, "END": POS, "MARKER_ID": format_variant_id("{}:{}_{}/{}"), "NS": N,
            "AC": ALLELE_COUNT, "CALLRATE": 1, "MAF": MAF, "PVALUE": P, "SCORE": Z, "NS.CASE": N // 2,
            "NS.CTRL": N // 2, "AF.CASE": AF_CASES, "AF.CTRL": AF_CONTROLS,
        },
        expected_fields=["n", "n_cases", "af", "maf"],
    ),
    Layout(
        "Rvtests",
        {
            "CHROM": CHROM, "POS": POS, "REF": REF, "ALT": ALT, "N_INFORMATIVE": N,
            "AF": pl.format("{}:0.5:0.5", AF), "U_STAT": Z / SE, "SQRT_V_STAT": 1 / SE, "ALT_EFFSIZE": BETA,
            "PVALUE": P,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "SNPTEST",
        {
            "rsid": ID, "chromosome": CHROM, "position": POS, "alleleA": REF, "alleleB": ALT, "all_total": N,
            "all_maf": MAF, "frequentist_add_beta_1": BETA, "frequentist_add_se_1": SE,
            "frequentist_add_pvalue": P,
        },
        expected_fields=["n", "maf"],
    ),
    Layout(
        "Hail",
        {
            "locus": pl.format("chr{}:{}", CHROM, POS), "alleles": pl.format('["{}","{}"]', REF, ALT), "n": N,
            "sum_x": ALLELE_COUNT, "beta": BETA, "standard_error": SE, "p_value": P, "t_stat": Z,
        },
        expected_fields=["n", "af"],
    ),
    Layout(
        "Neale lab",
        {
            "variant": format_variant_id("{}:{}:{}:{}"),
            "minor_allele": pl.when(AF < 0.5).then(ALT).otherwise(REF), "minor_AF": MAF,
            "n_complete_samples": N, "AC": ALLELE_COUNT, "beta": BETA, "se": SE, "pval": P, "tstat": Z,
        },
        expected_fields=["n", "af", "maf"],
    ),
    Layout(
        "GBMI",
        {
            "#CHR": CHROM, "POS": POS, "REF": REF, "ALT": ALT, "rsid": ID, "all_meta_AF": AF,
            "inv_var_meta_beta": BETA, "inv_var_meta_sebeta": SE, "inv_var_meta_p": P, "inv_var_het_p": 0.5,
            "N_case": N // 2, "N_ctrl": N // 2,
        },
        expected_fields=["n", "n_cases", "af"],
    ),
    Layout(
        "Pan-UKB, meta",
        {
            "chr": CHROM, "pos": POS, "ref": REF, "alt": ALT, "af_meta": AF, "beta_meta": BETA, "se_meta": SE,
            "neglog10_pval_meta": NEG_LOG10_P, "beta_EUR": NOISE, "se_EUR": 1,
        },
        expected_fields=["af"],
    ),
    Layout(
        "Pan-UKB, EUR",
        {
            "chr": CHROM, "pos": POS, "ref": REF, "alt": ALT, "beta_EUR": BETA, "se_EUR": SE,
            "pval_EUR": P.log(),
        },
        expected_fields=[],
    ),
    Layout(
        "plain table",  # MungeSumstats, in which A2 is the effect allele
        {"SNP": ID, "CHR": CHROM, "BP": POS, "A1": REF, "A2": ALT, "FRQ": AF, "BETA": BETA, "SE": SE, "P": P},
        expected_fields=["af"],
    ),
    Layout(
        "plain table",  # OpenGWAS, in which id names the study
        {
            "id": pl.lit("ieu-a-2"), "rsid": ID, "chr": CHROM, "position": POS, "ea": ALT, "nea": REF,
            "eaf": AF, "beta": BETA, "se": SE, "p": P,
        },
        expected_fields=["af"],
    ),
    Layout(
        "plain table",
        {"SNP": ID, "EA": ALT, "NEA": REF, "OR": ODDS_RATIO, "SE": ODDS_RATIO * SE, "P": P},
        expected_fields=[],
    ),
    Layout(
        "plain table",
        {"SNP": ID, "EA": ALT, "NEA": REF, "OR": ODDS_RATIO, "SE": SE},
        expected_fields=[],
    ),
]  # fmt: skip

# Where programs write imputation quality: a prefix of the layout's `format_name`, the header, and the content.
QUALITY_COLUMNS = [
    ("GWAS-SSF", "info", INFO),
    ("GWAS-SSF", "r2", INFO),  # the Million Veteran Program
    ("GWAS Catalog", "info", INFO),
    ("PLINK 1.9", "INFO", INFO),  # --dosage
    ("PLINK 2", "MACH_R2", INFO),
    ("REGENIE", "INFO", INFO),
    ("REGENIE --no-split", "INFO", INFO),
    ("REGENIE --htp", "Info", pl.format("REGENIE_SE=0.01;INFO={};MAC=500", INFO)),
    ("SAIGE", "imputationInfo", INFO),
    ("BOLT-LMM", "INFO", INFO),
    ("fastGWA", "INFO", INFO),
    ("LDSC", "INFO", INFO),
    ("eQTL Catalogue", "r2", INFO),
    ("SNPTEST", "info", INFO),
    ("SNPTEST", "frequentist_add_info", INFO),
    ("plain table", "Rsq", INFO),
    ("plain table", "INFO", pl.format("AF=0.2;ER2=0.1;R2={}", INFO)),
]
