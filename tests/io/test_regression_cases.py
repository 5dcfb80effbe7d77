"""Regression tests of the readers on the shared cases, each against its expected outcome."""

import numpy as np
import pytest

import fastcov as fc

# The expected properties of each directory's locus. `lead` is an id or a position; `z` and `allele` are the lead's.
BASELINE = {"lead": 1_025_000, "z": 7.74, "allele": "T", "n_signals": 1}
CASES = {
    "bim_negative_position": BASELINE | {"with_ld": 119},
    "chromosome_23_not_X": BASELINE | {"region": "23:1-2000000", "chromosome": "23", "with_ld": 120},
    "chromosome_25_XY": BASELINE | {"with_ld": 120},
    "cojo_cma": {"summary_contains": ["effect allele refA", "conditional columns are not used"]},
    "eqtlgen_assessed_allele": BASELINE
    | {"n": 50_000, "summary_contains": ["effect allele AssessedAllele"], "trait": "ENSG01"},
    "gemma_n_miss": {"lead": "rs1050", "n": None, "n_signals": 1, "set": ["rs1050"]},
    "gwama_eaf_minus9": BASELINE,
    "gwas_vcf_v12_binary": BASELINE | {"lead": "rs1050", "n": 50_000, "cases": 10_000},
    "hail_refused": BASELINE,
    "indel_both_orders": {"lead": "rs1050", "n_signals": 1, "summary_contains": ["119 exact, 1 swapped"]},
    "mtag_uses_input_z": {"lead": "rs1050", "z": 11.30},
    "mungesumstats_a2_is_effect": BASELINE,
    "mvp_ci_true": BASELINE,
    "neale_alleles_in_id": BASELINE | {"n": 50_000, "summary_contains": ["71 exact, 49 swapped"]},
    "opengwas_id_is_study": {"lead": "rs1050"},
    "or_two_decimals": {"lead": "rs1087", "summary_contains": ["z is from P."]},
    "p_floor_ties": {"error": r"^16 of the strongest.*rs1043"},
    "panukb_refused": BASELINE,
    "plink2_multiallelic_ax": {"with_ld": 121, "required_module": "pgenlib"},
    "polyfun_npz_large": BASELINE | {"with_ld": 120},
    "polyfun_parquet_refused": BASELINE,
    "regenie_firth_wald_z": {"lead": "rs1100", "z": 3.88},
    "regenie_htp_quantitative": BASELINE | {"n": 50_000, "case_control": False},
    "rvtests_unsigned": BASELINE | {"n": 50_000},
    "saige_conditional_ignored": {"summary_contains": ["conditional columns are not used"]},
    "se_of_or": {"lead": "rs1102"},
    "snptest_refused": BASELINE | {"n": 50_000},
    "ssf_case_control_flag": {"case_control": True},
    "ssf_zero_based": BASELINE | {"summary_contains": ["120 exact"]},
    "stray_quote": BASELINE | {"with_ld": 120},
    "two_genes_pooled": {"error": "2 traits.*`trait`"},
    "vcor_ref_based_with_maj": BASELINE | {"summary_contains": ["signed by REF"]},
    "vcor_zst_vars": BASELINE | {"summary_contains": ["120 alleles unchecked"]},
}
CASES_WITH_OPTIONS = [
    ("cojo_cma", {"columns": {"beta": "bC", "se": "bC_se"}, "hits": ["rs1090"]}),
    ("saige_conditional_ignored", {"columns": {"beta": "BETA_c", "se": "SE_c"}, "hits": ["rs1090"]}),
    ("mtag_uses_input_z", {"columns": {"beta": "mtag_beta", "se": "mtag_se"}, "lead": "rs1050", "z": 11.30}),
    ("two_genes_pooled", {"trait": "GENE_A", "lead": 1_025_000, "n_signals": 1}),
    ("two_genes_pooled", {"trait": "GENE_B", "lead": 1_045_000, "n_signals": 1}),
]


@pytest.mark.parametrize(
    ("name", "case"),
    [*CASES.items(), *CASES_WITH_OPTIONS],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_case_outcome(shared, monkeypatch, name, case):
    pytest.importorskip(case.get("required_module", "fastcov"))
    directory = shared / "cases" / name
    monkeypatch.chdir(directory)
    arguments = (directory / "cmd.txt").read_text().splitlines()[0].split()
    options = {
        key: arguments[arguments.index(f"--{key}") + 1]
        for key in ("panel", "ld", "region")
        if f"--{key}" in arguments
    }
    options |= {key: case[key] for key in ("region", "columns", "trait") if key in case}
    if "error" in case:
        with pytest.raises(fc.InputError, match=case["error"]):
            fc.load_locus(arguments[2], **options)
        return
    loaded = fc.load_locus(arguments[2], **options)
    locus = loaded.locus
    lead = loaded.variants.row(int(np.abs(loaded.locus.z).argmax()), named=True)
    signals = fc.finemap_signals(locus, n_sims=50) if "n_signals" in case else []
    actual = {
        "lead": lead["id" if isinstance(case.get("lead"), str) else "position"],
        "z": round(lead["z"], 2),
        "allele": lead["effect_allele"],
        "chromosome": lead["chromosome"],
        "n": lead.get("n"),
        "cases": lead.get("n_cases"),
        "case_control": locus.case_control,
        "with_ld": locus.ld.has_ld.sum(),
        "hits": [
            name for name in ("rs1050", "rs1090") if name in loaded.variants.filter(abs(locus.z) > 5)["id"]
        ],
        "n_signals": len(signals),
        "set": signals and signals[0].standard.ids,
        "summary_contains": [
            part for part in case.get("summary_contains", ()) if part in " ".join(loaded.account.sentences())
        ],
    }
    expected = {key: case[key] for key in case.keys() - {"region", "columns", "trait", "required_module"}}
    assert {key: actual[key] for key in expected} == expected


def test_haploid_dosages(shared):
    pytest.importorskip("cyvcf2")
    directory = shared / "cases/vcf_haploid_ds"
    calls, dosages = (
        fc.load_locus(directory / "s.tsv", panel=directory / name).locus.ld.matrix()
        for name in ("p.vcf.gz", "d.vcf.gz")
    )
    assert dosages == pytest.approx(calls, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "signals"),
    [
        ("chromosome_23_not_X", [("23", 1_025_000, "T")]),
        ("mungesumstats_a2_is_effect", [("1", 1_025_000, "T")]),
        ("regenie_firth_wald_z", []),
    ],
)
def test_whole_gwas_run(shared, tmp_path, name, signals):
    directory = shared / "cases" / name
    run = fc.run(next(directory.glob("s.*")), panel=directory / "panel.bed", out=tmp_path, jobs=1, n_sims=50)
    assert run.signals["chromosome", "position", "effect_allele"].rows() == signals
    assert run.loci["n_variants"].to_list() == [120] * len(signals)
