"""Each program's header, with a row whose effect allele is G, other allele A and z is -2.5."""

import gzip
import pickle

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from fastcov.errors import InputError
from fastcov.io import Region, read_sumstats
from fastcov.io.region import RowIndex

VCF = "#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT"
PLINK2 = "#CHROM POS ID REF ALT A1 TEST OBS_CT"
SSF = "chromosome base_pair_location effect_allele other_allele"
FILES = [
    (
        "GWAS-SSF",
        f"{SSF} beta standard_error effect_allele_frequency p_value / 7 500 G A -0.25 0.1 #NA 0.0124",
    ),
    ("GWAS-SSF", f"{SSF} hazard_ratio standard_error neg_log_10_p_value / 7 500 G A 0.7788 #NA 1.9059"),
    ("GWAS-SSF", f"rsid {SSF} beta odds_ratio standard_error / #NA 7 500 G A #NA 0.7788 0.1"),
    (
        "GWAS Catalog",
        f"hm_chrom hm_pos hm_effect_allele hm_other_allele hm_beta hm_code {SSF} beta standard_error"
        " / 7 500 G A -0.25 11 7 500 A G 0.25 0.1",
    ),
    ("PLINK 1.9", "CHR SNP BP A1 F_A F_U A2 CHISQ P OR / 7 rs1 500 G 0 0.1 A 6.25 0.01242 NA"),
    (
        "PLINK 2",
        f"{PLINK2} OR LOG(OR)_SE Z_STAT P / 7 500 rs1 G A G ADD 900 0.7788 0.1 -2.5 0.0124"
        " / 7 500 rs1 G A G AGE 900 3 0.1 10.99 4e-28",
    ),
    ("PLINK 2", f"{PLINK2} BETA SE T_STAT LOG10_P / 7 500 rs1 A G G ADD 900 -0.25 0.1 -2.5 1.9"),
    (
        "REGENIE",
        "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA"
        " / 7 500 rs1 A G 0.2 900 ADD -0.25 0.1 6.25 1.9059 NA",
    ),
    (
        "SAIGE",
        "CHR POS MarkerID Allele1 Allele2 AF_Allele2 BETA SE Tstat var p.value N"
        " / 7 500 rs1 A G 0.2 -0.25 0.1 -25 100 0.0124 900",
    ),
    (
        "BOLT-LMM",
        "SNP CHR BP GENPOS ALLELE1 ALLELE0 A1FREQ BETA SE P_BOLT_LMM_INF P_BOLT_LMM"
        " / rs1 7 500 0.35 G A 0.2 -0.25 0.1 1.2E-02 1.0E-09",
    ),
    ("METAL", "MarkerName Allele1 Allele2 Effect StdErr log(P) Direction / 7:500 g a -0.25 0.1 -1.91 --"),
    ("METAL", "MarkerName Allele1 Allele2 Weight Zscore P-value Direction / rs1 g a 900.00 -2.5 0.0124 --"),
    ("fastGWA", "CHR SNP POS A1 A2 N AF1 BETA SE P / 7 rs1 500 G A 900 0.2 -0.25 0.1 0.0124"),
    ("FinnGen", "#chrom pos ref alt rsids pval mlogp beta sebeta / 7 500 A G rs1 0.0124 1.9059 -0.25 0.1"),
    ("COJO", "SNP A1 A2 freq b se p N / rs1 G A 0.2 -0.25 0.1 0.0124 900"),
    ("LDSC", "SNP A1 A2 Z N / rs1 G A -2.5 900"),
    ("PolyFun", "CHR SNP BP A1 A2 SNPVAR Z N / 7 rs1 500 G A 1e-6 -2.5 900"),
    ("FINEMAP", "rsid chromosome position allele1 allele2 maf beta se / rs1 7 500 G A 0.2 -0.25 0.1"),
    ("GWAS-VCF", f"##fileformat=VCFv4.2 / {VCF} study / 7 500 rs1 A G . PASS . SE:LP:ES 0.1:1.9059:-0.25"),
    (
        "eQTL Catalogue",
        "molecular_trait_id chromosome position ref alt variant pvalue beta se ac an"
        " / gene 7 500 A G chr7_500_A_G 0.0124 -0.25 0.1 40 200",
    ),
    ("plain table", "chr pos ref alt z / 7 500 A G -2.5"),
]


@pytest.mark.parametrize("separator", ["\t", " ", "    "])
@pytest.mark.parametrize(("format_name", "text"), FILES)
def test_effect_allele_and_z(write, format_name, text, separator):
    sumstats = read_sumstats(write(text, separator=separator))
    (row,) = sumstats.table.to_dicts()
    assert sumstats.format.startswith(format_name)
    assert (row["effect_allele"], row["other_allele"], row.get("position", 500)) == ("G", "A", 500)
    assert row["z"] == pytest.approx(-2.5, abs=1e-3)


def test_ssf_sample_sizes_from_sidecar(write):
    write(
        b"samples:\n- {sample_size: 600, case_count: 100, control_count: 500}\n"
        b"- {sample_size: 400, case_count: 100, control_count: 300}\n",
        "a.tsv-meta.yaml",
    )
    sumstats = read_sumstats(write(f"{SSF} beta standard_error / 7 500 G A 1 1", "a.tsv"))
    assert sumstats.table["n", "n_cases", "n_controls"].row(0) == (1000, 200, 800)
    assert sumstats.case_control
    variable_n = read_sumstats(write(f"{SSF} z n / 7 500 G A 1 1000 / 7 600 G A 1 500", "a.tsv"))
    assert variable_n.table["n_cases"].to_list() == [200, 100]


def test_gwas_vcf_traits_and_counts(write):
    path = write(
        "##SAMPLE=<ID=one,TotalControls=900.0,TotalCases=100.0,StudyType=CaseControl> / "
        f"##SAMPLE=<ID=two,TotalControls=50,TotalCases=50,StudyType=CaseControl> / {VCF} one two / "
        "7 500 rs1 A G . PASS . ES:SE 1:0.5 3:0.5 / 7 600 rs2 A G . PASS . ES:SE:SS 1:1:500 .:.:."
    )
    assert read_sumstats(path).traits == ["one", "two"]
    assert read_sumstats(path, trait="one").table["z", "n", "n_cases"].rows() == [
        (2, 1000, 100),
        (1, 500, 50),
    ]
    assert read_sumstats(path, trait="two").table["z", "n_controls"].rows() == [(6, 50)]


def test_column_mapping_and_omission(write):
    path = write("name one two weight / a 0.05 0.5 3")
    with pytest.raises(InputError, match=r"name, one, two, weight.*`columns`"):
        read_sumstats(path)
    table = read_sumstats(path, columns={"p": "one", "prior": "Weight", "id": ""}).table
    assert table.drop("row").to_dicts() == [
        pytest.approx({"z": 1.959964, "neg_log10_p": 1.30103, "prior": 3})
    ]
    for columns, message in (({"p": "three"}, "no such column"), ({"pee": "one"}, "can be mapped are")):
        with pytest.raises(InputError, match=message):
            read_sumstats(path, columns=columns)


CLEAN_CSV = "id,chr,pos,ea,oa,beta,se,p\nrs1,7,1500,T,C,-0.25,0.1,0.0124\nrs2,7,2500,T,G,0.5,0.1,5.7e-07\n"
TEXT_VARIATIONS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "european": lambda text: text.replace(",", ";").replace(".", ","),
    "title": lambda text: "GWAS of height: beta and se\n\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n,,,,,,,\n\n"),
    "quoted": lambda text: '"' + text.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "upper case": lambda text: text.upper().replace("RS", "rs"),
    "padded": lambda text: text.replace(",", " , "),
    "trailing commas": lambda text: text.replace("\n", ",\n"),
    "thousands": lambda text: text.replace("1500", '"1,500"').replace("2500", "2.5e+03"),
    "Unicode minus": lambda text: text.replace("-0.25", "−0.25"),
    "T as TRUE": lambda text: text.replace(",T,", ",TRUE,"),
    "R row names": lambda text: text.replace(",", " ").replace("\nrs", '\n"x" rs'),
    "concatenated files": lambda text: text.replace("rs2", text.splitlines()[0] + "\nrs2"),
    "unpaired quotes": lambda text: (
        text.replace(",p\n", ",p,note\n").replace("124\n", '124,"5 UTR\n').replace("07\n", '07,3 UTR"\n')
    ),
    "multiline cell": lambda text: text.replace(",p\n", ",p,note\n").replace("124\n", '124,"a, b\nc"\n'),
    "comments": lambda text: "# made today\n" + text.replace("rs2", "# a, remark\nrs2"),
}


@pytest.mark.parametrize("variation", TEXT_VARIATIONS)
def test_text_variation_equals_clean_csv(write, variation):
    clean = read_sumstats(write(CLEAN_CSV.encode(), "clean.csv")).table
    assert clean["z"].to_list() == [-2.5, 5]
    assert_frame_equal(read_sumstats(write(TEXT_VARIATIONS[variation](CLEAN_CSV).encode())).table, clean)
    assert_frame_equal(
        read_sumstats(write(gzip.compress(TEXT_VARIATIONS[variation](CLEAN_CSV).encode()))).table, clean
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        ("id z", "no rows"),
        ("id z / a NA", "No row"),
        ("id z / a 1 / b high", "'high', which is not a number"),
        ("id z se / a 1 1 / b 1 1 1 / c 1 1", "Line 3"),
        ("id z z / a 1 2", "Two columns"),
        ("id p / a 7.3", "`columns` neg_log10_p=p"),
        ("id or se / a -0.2 0.1", "logarithm"),
        ("id z af / a 1 35", "frequency"),
        (b"PAR1\x15\x04\x15\x00\x00\x00\x00\x00", r"not text.*\.parquet"),
        ("rs1 0.5 / rs2 0.01", "Give it a header"),
        (f"{VCF} person / 7 500 rs1 A G . . . GT 0/1", "`panel`"),
    ],
)
def test_invalid_file_error(write, content, message):
    with pytest.raises(InputError, match=message):
        read_sumstats(write(content))


def test_late_decimal_comma_preserves_rows(write, monkeypatch):
    monkeypatch.setattr("fastcov.io.text.files._BLOCK_CHARACTERS", 200_000)
    z = pl.int_range(300_000, eager=True)
    path = write(pl.DataFrame({"id": "rs", "z": z.cast(pl.String).scatter(299_990, "299990,0"), "note": "x"}))
    assert read_sumstats(path).table["z"].to_list() == z.to_list()


def test_select_rows_equals_filtered_read(write):
    path = write("trait chr pos z / a 2 30 1 / b 1 20 2 / a 1 20 3 / a 1 10 4 / a 1 21 5")
    subset = pickle.loads(pickle.dumps(read_sumstats(path).select_rows(region="1:10-20", trait="a")))
    assert subset.table["z"].to_list() == [3, 4]
    assert read_sumstats(path, region="1:10-20", trait="a").table["z"].to_list() == [3, 4]
    with pytest.raises(InputError, match="among a, b"):
        read_sumstats(path, trait="c")


row_strategy = st.tuples(
    st.sampled_from("ab"), st.sampled_from(["1", "X", None]), st.none() | st.integers(0, 9)
)


@given(
    st.lists(row_strategy),
    st.sampled_from(["a", "b", None]),
    st.sampled_from("12X"),
    st.integers(0, 9),
    st.integers(0, 9),
)
def test_row_index_equals_scan(rows, trait, chromosome, start, length):
    table = pl.DataFrame(
        rows, {"trait": pl.String, "chromosome": pl.String, "position": pl.Int32}, orient="row"
    )
    expected = [
        index
        for index, row in enumerate(rows)
        if trait in (None, row[0]) and row[1] == chromosome and row[2] in range(start, start + length + 1)
    ]
    assert RowIndex(table).find_rows(Region(chromosome, start, start + length), trait).tolist() == expected


@pytest.mark.parametrize("text", ["7", "7:5", "7:9-5", "7:a-b", ""])
def test_invalid_region_error(text):
    with pytest.raises(InputError, match="Write it as"):
        Region.parse(text)
