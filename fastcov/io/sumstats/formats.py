"""The summary-statistics formats, as data.

To add a format, append one `Format` to `FORMATS`, and one `Layout` to `LAYOUTS` in tests/support/layouts.py.

Lists of headers are strings separated by spaces, in order of preference. Headers are compared without case or
punctuation, so p_value also matches P-value and p.value. A final * stands for a number, as in FRQ_A_*.
"""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

from fastcov.io.text.cells import normalise_header

# Every canonical column name, and the headers that have its meaning in any table. A name without headers is read
# only if a format or the user maps it.
GENERIC_HEADERS = {
    "trait": "trait molecular_trait_id phenotype_id",
    "id": "id rsid snp variant_id markername marker markerid snpid rs_id rsids variant rs rs_number predictor name",
    "chromosome": "chromosome chr chrom chr_name snp_chr",
    "position": "position pos bp base_pair_location bp_pos chr_position pos_b37 pos_b38 snp_pos",
    "effect_allele": "effect_allele ea a1 tested_allele assessed_allele coded_allele allele1 allele_b alt alt_allele",
    "other_allele": "other_allele oa nea non_effect_allele non_coded_allele a2 a0 allele0 allele2 allele_a",
    "ref": "ref ref_allele reference_allele",
    "alt": "alt alt_allele",
    "provisional_ref": "provisional_ref",  # PLINK 2's Y or N
    "beta": "beta b effect bhat effect_size log_or log_odds slope estimate",
    "odds_ratio": "odds_ratio or hazard_ratio hr",
    "se": "se standard_error stderr sebeta shat std_error log_or_se slope_se stderrlogor beta_se b_se",
    "variance": "varbeta variance",  # of beta
    "ci_lower": "ci_lower l95 or_95l lower_ci or_lower lci",  # the 95% interval of beta or of the odds ratio
    "ci_upper": "ci_upper u95 or_95u upper_ci or_upper uci",
    "z": "z zscore z_stat z_value t_stat",
    "chisq": "chisq chi2",
    "score": "",  # a score test's statistic
    "score_variance": "",
    "score_se": "",
    "p": "p p_value pval pval_nominal",
    "neg_log10_p": "neg_log_10_p_value neg_log10_p neglog10_pval mlogp log10p mlog10p nlog10p log_p lp",
    # The effect allele's frequency.
    "af": "af eaf effect_allele_frequency freq frq a1_freq af1 freq1 af_alt alt_freq aaf frequency",
    "maf": "maf minor_af",
    "af_cases": "af_cases af_case eaf_cases eaf_case freq_cases freq_case fcas frq_a frq_a_*",
    "af_controls": (
        "af_controls af_control af_ctrl eaf_controls eaf_control freq_controls freq_control fcon frq_u frq_u_*"
    ),
    "allele_count": "",  # copies of the effect allele, from which af is derived
    "allele_number": "",  # twice the sample size
    "n": "n sample_size n_samples num_samples nr_samples n_total total_n total_sample_size obs_ct n_eff",
    "n_cases": "n_cases n_case ncas nca cases num_cases",
    "n_controls": "n_controls n_control n_ctrl ncon nco controls num_controls",
    # Imputation quality. Not a bare R2, which is as often a regression's R², or LD with the lead variant.
    "info": "info info_score imputation_info impute_info imp_info imputation_quality mach_r2 imputation_r2 imp_r2 rsq",
    "prior": "prior",
    "test": "",  # the model's term; only rows with ADD are read
    "flip": "",  # FINEMAP's flag for a variant whose LD has the opposite sign
    "alleles": "alleles",  # the reference and the alternative allele in one cell
    # An id that encodes a variant's position, and perhaps its alleles.
    "locus": "locus chr_pos_ref_alt chr_pos variant_id variant markername markerid snpid snp",
    # Read as the trait if a variant's statistics differ between its values; otherwise only an annotation.
    "group": "phenotype pheno outcome exposure gene_id gene protein probe probe_id tissue study id",
}


@dataclass(frozen=True)
class Format:
    """The layout of one program's output.

    Attributes:
        name: The name shown in the match summary. Several entries may share one.
        signature: The headers that identify the format. A file must have all of them. If several formats match,
            the longest signature is chosen, and then the first in `FORMATS`.
        columns: Headers by canonical name, only where `GENERIC_HEADERS` would miss or misread a column. If a file
            has several of a name's headers, each fills the missing values of the one before.
        case_control: True if the effects are always log odds ratios, False if they never are, else None.
        note: A sentence for the match summary, unless the user maps `prior` or `effect_allele`.
        trait_suffix: For files with separate columns for each trait, a regular expression that matches the end of
            such a header. Its first group is the trait's name.
        total_headers: By canonical name, the headers whose final number is the study's total of that count.
    """

    name: str
    _: KW_ONLY
    signature: str
    columns: Mapping[str, str] = field(default_factory=dict)
    case_control: bool | None = None
    note: str = ""
    trait_suffix: str = ""
    total_headers: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        unknown_names = [name for name in self.columns if name not in GENERIC_HEADERS]
        if unknown_names:
            raise ValueError(
                f"Format {self.name} maps {unknown_names}, which are not keys of GENERIC_HEADERS."
            )


# Mappings that several entries of FORMATS share.
_PLINK1_COLUMNS = {"z": "STAT", "n": "NMISS", "test": "TEST", "af_cases": "F_A", "af_controls": "F_U"}
_PLINK2_COLUMNS = {"other_allele": "OMITTED AX", "z": "Z_STAT T_STAT Z_OR_F_STAT T_OR_F_STAT", "test": "TEST"}
_REGENIE_COLUMNS = {"position": "GENPOS", "test": "TEST"}
_SAIGE_COLUMNS = {
    "effect_allele": "Allele2",
    "other_allele": "Allele1",
    "af": "AF_Allele2",
    "score": "Tstat",
    "score_variance": "var varT",
    "allele_count": "AC_Allele2",
}
_MTAG_COLUMNS = {"beta": "mtag_beta", "se": "mtag_se", "z": "mtag_z", "p": "mtag_pval", "af": "FRQ meta_freq"}

# The reader detects these two without a signature: CAVIAR has no header, and a plain table matches no format.
CAVIAR = Format("CAVIAR", signature="")
PLAIN_TABLE = Format("plain table", signature="")
GWAS_VCF = Format("GWAS-VCF", signature="CHROM POS ID REF ALT QUAL FILTER INFO FORMAT")  # see gwas_vcf.py

FORMATS = (
    GWAS_VCF,
    Format(
        "GWAS Catalog, harmonised",
        signature="hm_chrom hm_pos hm_effect_allele hm_other_allele hm_code",
        columns={
            "id": "hm_rsid variant_id",
            "chromosome": "hm_chrom chromosome",
            "position": "hm_pos base_pair_location",
            "effect_allele": "hm_effect_allele effect_allele",
            "other_allele": "hm_other_allele other_allele",
            "beta": "hm_beta beta",
            "odds_ratio": "hm_odds_ratio odds_ratio",
            "ci_lower": "hm_ci_lower ci_lower",
            "ci_upper": "hm_ci_upper ci_upper",
            "af": "hm_effect_allele_frequency effect_allele_frequency",
        },
    ),
    Format(
        "GWAS-SSF",
        signature="chromosome base_pair_location effect_allele other_allele",
        columns={"id": "rsid rs_id variant_id", "odds_ratio": "odds_ratio hazard_ratio", "info": "info r2"},
    ),
    Format(
        "PLINK 1.9 --assoc", signature="CHR SNP BP A1 F_A F_U A2", columns=_PLINK1_COLUMNS, case_control=True
    ),
    Format(
        "PLINK 1.9 --assoc",
        signature="CHR SNP BP NMISS BETA SE R2 T",
        columns={"z": "T", "n": "NMISS"},
        case_control=False,
    ),
    Format("PLINK 1.9", signature="CHR SNP BP NMISS", columns={"n": "NMISS"}),
    Format(
        "PLINK 1.9 --logistic",
        signature="CHR SNP BP A1 TEST NMISS OR STAT",
        columns=_PLINK1_COLUMNS,
        case_control=True,
    ),
    Format(
        "PLINK 1.9 --linear or --logistic beta",
        signature="CHR SNP BP A1 TEST NMISS BETA STAT",
        columns=_PLINK1_COLUMNS,
    ),
    Format("PLINK 2 --glm", signature="ID A1 OBS_CT", columns=_PLINK2_COLUMNS),
    Format(
        "PLINK 2 --glm, linear", signature="ID A1 OBS_CT T_STAT", columns=_PLINK2_COLUMNS, case_control=False
    ),
    Format(
        "PLINK 2 --glm, logistic", signature="ID A1 OBS_CT Z_STAT", columns=_PLINK2_COLUMNS, case_control=True
    ),
    Format("REGENIE", signature="CHROM GENPOS ID ALLELE0 ALLELE1", columns=_REGENIE_COLUMNS),
    Format(
        "REGENIE --no-split",
        signature="CHROM GENPOS ID ALLELE0 ALLELE1 BETA.Y1",
        columns=_REGENIE_COLUMNS,
        trait_suffix=r"\.(Y\d+)$",
    ),
    Format(
        "REGENIE --htp",
        signature="Name Chr Pos Ref Alt Model Effect LCI_Effect UCI_Effect Pval",
        columns={"test": "Model", "ci_lower": "LCI_Effect", "ci_upper": "UCI_Effect"},
    ),
    Format("SAIGE", signature="Allele1 Allele2 AF_Allele2 Tstat", columns=_SAIGE_COLUMNS, case_control=False),
    Format(
        "SAIGE",
        signature="Allele1 Allele2 AF_Allele2 Tstat p.value.NA",
        columns=_SAIGE_COLUMNS,
        case_control=True,
    ),
    # SAIGE's output with columns removed, in which Allele2 is still the effect allele.
    Format("SAIGE", signature="Allele1 Allele2 AF_Allele2", columns=_SAIGE_COLUMNS),
    Format("SAIGE", signature="Allele1 Allele2 AC_Allele2", columns=_SAIGE_COLUMNS),
    Format("SAIGE", signature="Allele1 Allele2 Tstat var", columns=_SAIGE_COLUMNS),
    Format("SAIGE", signature="Allele1 Allele2 varT", columns=_SAIGE_COLUMNS),
    Format("SAIGE", signature="Allele1 Allele2 p.value.NA", columns=_SAIGE_COLUMNS),
    Format(
        "BOLT-LMM",
        signature="SNP ALLELE1 ALLELE0 BETA SE P_BOLT_LMM_INF",
        columns={"p": "P_BOLT_LMM_INF", "chisq": "CHISQ_BOLT_LMM_INF"},
        case_control=False,
    ),
    Format("METAL", signature="MarkerName Allele1 Allele2 Effect StdErr"),
    Format("METAL", signature="MarkerName Allele1 Allele2 Weight Zscore", columns={"n": "N Weight"}),
    Format("fastGWA", signature="CHR SNP POS A1 A2 N AF1 BETA SE P", case_control=False),
    Format("fastGWA-GLMM", signature="CHR SNP POS A1 A2 N AF1 T SE_T P_noSPA BETA SE P", case_control=True),
    Format(
        "FinnGen",
        signature="chrom pos ref alt pval mlogp beta sebeta",
        columns={"af_cases": "af_alt_cases", "af_controls": "af_alt_controls"},
    ),
    Format(
        "FinnGen fine-mapping",
        signature="region v chromosome position allele1 allele2 maf beta se",
        columns={"id": "rsid v", "effect_allele": "allele2", "ref": "allele1"},
    ),
    *(
        Format(
            "FinnGen meta-analysis",
            signature=f"CHR POS REF ALT all_{method}_meta_beta all_{method}_meta_sebeta",
            columns={
                "id": "rsid SNP",
                "beta": f"all_{method}_meta_beta",
                "se": f"all_{method}_meta_sebeta",
                "p": f"all_{method}_meta_p",
                "neg_log10_p": f"all_{method}_meta_mlogp",
            },
        )
        for method in ("inv_var", "variance", "n")
    ),
    Format(
        "PGC daner",
        signature="SNP A1 A2 FRQ_A_* FRQ_U_* OR",
        total_headers={"n_cases": "FRQ_A_*", "n_controls": "FRQ_U_*"},
    ),
    # For a quantitative trait, both headers end with the whole sample's size.
    Format("PGC daner", signature="SNP A1 A2 FRQ_A_* FRQ_U_*", columns={"af": "FRQ_U_*"}),
    Format("COJO", signature="SNP A1 A2 freq b se p N"),
    Format("LDSC", signature="SNP A1 A2 Z N"),
    Format("PolyFun", signature="CHR SNP BP A1 A2 Z N"),
    Format(
        "PolyFun",
        signature="CHR SNP BP A1 A2 SNPVAR Z N",
        note="SNPVAR is not used: --column prior=SNPVAR makes it the prior.",
    ),
    Format(
        "FINEMAP",
        signature="rsid chromosome position allele1 allele2 maf beta se",
        columns={"flip": "flip"},
        note="FINEMAP does not fix the effect allele: allele1 is reported.",
    ),
    Format(
        "SLALOM",
        signature="rsid chromosome position allele1 allele2 maf beta se p n_samples",
        columns={"effect_allele": "Allele2", "other_allele": "Allele1"},
    ),
    Format(
        "eQTL Catalogue",
        signature="molecular_trait_id chromosome position ref alt variant",
        columns={"id": "rsid variant", "allele_count": "ac", "allele_number": "an", "info": "r2"},
        case_control=False,
    ),
    Format(
        "GTEx",
        signature="gene_id variant_id pval_nominal slope",
        columns={"trait": "gene_id"},
        case_control=False,
    ),
    Format("tensorQTL", signature="phenotype_id variant_id pval_nominal slope", case_control=False),
    Format(
        "QTLtools",
        signature="var_id var_chr var_from nom_pval slope",
        columns={
            "trait": "phe_id grp_id",
            "id": "var_id",
            "chromosome": "var_chr",
            "position": "var_from",
            "p": "nom_pval",
        },
        case_control=False,
    ),
    Format("Matrix eQTL", signature="SNP gene t-stat p-value", columns={"trait": "gene"}, case_control=False),
    Format(
        "Matrix eQTL",
        signature="snps gene statistic pvalue beta",
        columns={"trait": "gene", "id": "snps", "z": "statistic"},
        case_control=False,
    ),
    # The ANOVA model has no beta, and its statistic is F.
    Format(
        "Matrix eQTL",
        signature="snps gene statistic pvalue",
        columns={"trait": "gene", "id": "snps"},
        case_control=False,
    ),
    Format(
        "eQTLGen",
        signature="SNP SNPChr SNPPos AssessedAllele OtherAllele Zscore Gene",
        columns={"trait": "Gene"},
        case_control=False,
    ),
    Format(
        "COJO's results",
        signature="Chr SNP bp refA freq b se",
        columns={"effect_allele": "refA", "p": "p p_GC"},
    ),
    Format("MTAG", signature="mtag_beta mtag_se mtag_z mtag_pval SNP A1 A2", columns=_MTAG_COLUMNS),
    Format(
        "MTAG", signature="mtag_beta mtag_se mtag_z mtag_pval SNP A1 A2 CHR BP Z N", columns=_MTAG_COLUMNS
    ),
    Format(
        "GEMMA",
        signature="chr rs ps allele1 allele0 p_wald",
        columns={"position": "ps", "n": "n_obs", "p": "p_wald"},
    ),
    Format(
        "GEMMA",
        signature="chr rs ps allele1 allele0",
        columns={"position": "ps", "n": "n_obs", "p": "p_lrt p_score"},
    ),
    Format(
        "GWAMA",
        signature="rs_number reference_allele other_allele",
        columns={"effect_allele": "reference_allele"},
    ),
    Format(
        "EPACTS",
        signature="CHROM END MARKER_ID NS PVALUE",
        columns={
            "id": "MARKER_ID",
            "position": "BEG BEGIN",
            "z": "SCORE",  # already divided by its standard error
            "allele_count": "AC",
            "n": "NS",
            "n_cases": "NS.CASE",
            "n_controls": "NS.CTRL",
        },
    ),
    Format(
        "Rvtests",
        signature="CHROM POS REF ALT N_INFORMATIVE",
        columns={
            "beta": "ALT_EFFSIZE",
            "se": "ALT_EFFSIZE_SE",
            "score": "U_STAT",
            "score_se": "SQRT_V_STAT",
            "n": "N_INFORMATIVE",
        },
    ),
    Format(
        "SNPTEST",
        signature="rsid alleleA alleleB frequentist_add_pvalue",
        columns={
            "id": "rsid alternate_ids",
            "maf": "all_maf",
            "n": "all_total",
            "p": "frequentist_add_pvalue",
            "beta": "frequentist_add_beta_1",
            "se": "frequentist_add_se_1",
            "n_cases": "cases_total",
            "n_controls": "controls_total",
            "info": "info frequentist_add_info",
        },
    ),
    Format(
        "Hail",
        signature="locus alleles",
        columns={"allele_count": "sum_x", "af": "AF_Allele2", "chisq": "chi_sq_stat"},
    ),
    Format(
        "Neale lab",
        signature="variant minor_allele minor_AF n_complete_samples",
        columns={"n": "n_complete_samples", "allele_count": "AC"},
        case_control=False,
    ),
    Format(
        "GBMI",
        signature="CHR POS REF ALT inv_var_meta_beta inv_var_meta_sebeta",
        columns={
            "beta": "inv_var_meta_beta",
            "se": "inv_var_meta_sebeta",
            "p": "inv_var_meta_p",
            "af": "all_meta_AF",
        },
    ),
    # Pan-UKB's pval columns are not mapped, since some releases store natural logarithms in them.
    *(
        Format(
            f"Pan-UKB, {population}",
            signature=f"chr pos ref alt beta_{population} se_{population}",
            columns={
                "beta": f"beta_{population}",
                "se": f"se_{population}",
                "af": f"af_{population}",
                "af_cases": f"af_cases_{population}",
                "af_controls": f"af_controls_{population}",
                "neg_log10_p": f"neglog10_pval_{population}",
            },
        )
        for population in ("meta_hq", "meta", "EUR", "CSA", "AFR", "EAS", "MID", "AMR")
    ),
)

# The normalised headers by which a file's header line is told from a title or a data row.
KNOWN_HEADERS = frozenset(
    normalise_header(header)
    for headers in (*GENERIC_HEADERS.values(), *(file_format.signature for file_format in FORMATS))
    for header in headers.split()
)


def find_header_indices(name: str, normalised_header: list[str]) -> list[int]:
    """Locate one header of a `Format` or of `GENERIC_HEADERS`.

    Args:
        name: The header. A final * matches any number.
        normalised_header: The file's column names, after `normalise_header`.

    Returns:
        The indices of the columns that match.

    >>> find_header_indices("FRQ_A_*", ["snp", "frqa1200", "frqu900"])
    [1]
    """
    stem = normalise_header(name)
    if not name.endswith("*"):
        return [index for index, candidate in enumerate(normalised_header) if candidate == stem]
    return [
        index
        for index, candidate in enumerate(normalised_header)
        if candidate.startswith(stem) and candidate.removeprefix(stem).isdecimal()
    ]


def detect_format(header: list[str]) -> Format:
    """Identify a file's format.

    Args:
        header: The file's column names.

    Returns:
        The format with the longest signature that `header` contains; `PLAIN_TABLE` if there is none.
    """
    normalised_header = list(map(normalise_header, header))
    matching_formats = (
        file_format
        for file_format in FORMATS
        if all(find_header_indices(name, normalised_header) for name in file_format.signature.split())
    )
    return max(
        matching_formats, key=lambda file_format: len(file_format.signature.split()), default=PLAIN_TABLE
    )
