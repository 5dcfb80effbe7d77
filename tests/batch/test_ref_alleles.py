"""REF and ALT, from each kind of study and panel to the exports."""

import io
import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from bed_reader import to_bed
from ld_windows import write_bcor, write_npz, write_vcor

import fastcov as fc
from fastcov.batch.single_locus import run_single_locus
from fastcov.io.ld.pgen_header import read_provisional_flags
from fastcov.io.studies import load_studies
from fastcov.pipeline.settings import Settings

VARIANT_COUNT = 30
SAMPLE_COUNT = 300
UNTESTED_INDEX = 14
COMPLEMENTS = dict(zip("ACGT", "TGCA", strict=True))


def run_program(command, directory):
    program = command.split()[0]
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    return subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)


def write_vcf(path, sites, genotypes, is_provisional):
    """A provisional site is written with its alleles exchanged, as PLINK does if ALT is the major allele."""
    lines = [
        "##fileformat=VCFv4.2",
        "##contig=<ID=7>",
        '##INFO=<ID=PR,Number=0,Type=Flag,Description="Provisional">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"
        + "\t".join(f"p{index}" for index in range(len(genotypes))),
    ]
    for (name, position, ref, alt), counts, flag in zip(sites, genotypes.T, is_provisional, strict=True):
        calls = np.array(["0/0", "0/1", "1/1"])[2 - counts if flag else counts]
        fields = [alt, ref, ".", ".", "PR"] if flag else [ref, alt, ".", ".", "."]
        lines.append("\t".join(["7", str(position), name, *fields, "GT", *calls]))
    path.write_text("\n".join([*lines, ""]))


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    """A reference sequence, SNPs and indels on it, and a study whose set has perfect proxies of each kind."""
    directory = tmp_path_factory.mktemp("genome")
    rng = np.random.default_rng(0)
    sequence = "".join(rng.choice(list("ACGT"), 2000))
    (directory / "genome.fa").write_text(f">7\n{sequence}\n")
    positions = 100 + 50 * np.arange(VARIANT_COUNT)
    ref = [sequence[position - 1] for position in positions]
    alt = [dict(zip("ACGT", "GTAC", strict=True))[base] for base in ref]
    alt[12] = ref[12] + "TG"
    alt[13] = ref[13]
    ref[13] = sequence[positions[13] - 1 : positions[13] + 2]
    genotypes = rng.binomial(2, rng.uniform(0.1, 0.9, VARIANT_COUNT), (SAMPLE_COUNT, VARIANT_COUNT))
    causal = rng.binomial(2, 0.25, SAMPLE_COUNT)
    for index in range(10, 18):
        genotypes[:, index] = causal if index % 2 else 2 - causal
    r = np.corrcoef(genotypes.T)
    z = 9 * r[11] + rng.multivariate_normal(np.zeros(VARIANT_COUNT), r)
    sites = pl.DataFrame({"id": [f"rs{index}" for index in range(VARIANT_COUNT)], "pos": positions})
    sites = sites.with_columns(ref=pl.Series(ref), alt=pl.Series(alt))
    write_vcf(directory / "true.vcf", sites.rows(), genotypes, [False] * VARIANT_COUNT)
    write_vcf(directory / "mixed.vcf", sites.rows(), genotypes, np.arange(VARIANT_COUNT) % 3 == 0)
    is_alt_major = genotypes.mean(axis=0) > 1
    minor = np.where(is_alt_major, ref, alt)
    major = np.where(is_alt_major, alt, ref)
    properties = {"chromosome": ["7"] * VARIANT_COUNT, "sid": sites["id"], "bp_position": positions}
    properties |= {
        "iid": [f"p{index}" for index in range(SAMPLE_COUNT)],
        "allele_1": minor,
        "allele_2": major,
    }
    to_bed(
        directory / "minor.bed", np.where(is_alt_major, 2 - genotypes, genotypes).astype(np.int8), properties
    )
    effect_is_ref = np.arange(VARIANT_COUNT) % 4 < 2
    statistics = sites.with_columns(
        chr=7,
        effect_allele=np.where(effect_is_ref, ref, alt),
        other_allele=np.where(effect_is_ref, alt, ref),
        beta=0.02 * np.where(effect_is_ref, -z, z),
        se=0.02,
    ).filter(pl.col("id") != f"rs{UNTESTED_INDEX}")
    return SimpleNamespace(directory=directory, sites=sites, r=r, z=z, statistics=statistics)


def build_ld_options(genome, kind):
    directory = genome.directory
    commands = {
        "true.bcf": "bcftools view -Ob -o true.bcf true.vcf",
        "true.pgen": "plink2 --vcf true.vcf --make-pgen --out true",
        "mixed.pgen": "plink2 --vcf mixed.vcf --make-pgen pvar-cols=-xheader,-maybeinfo --out mixed",
        "converted.pgen": "plink2 --bfile minor --make-pgen --out converted",
        "converted.vcf": "plink2 --bfile minor --export vcf --out converted",
        "converted.bgen": "plink2 --bfile minor --export bgen-1.2 bits=8 --out converted",
    }
    if kind in commands:
        run_program(commands[kind], directory)
    writers = {"window.npz": write_npz, "window.bcor": write_bcor, "window.vcor": write_vcor}
    if kind not in writers:
        return {"panel": directory / kind}
    table = genome.sites.with_columns(chr=7, effect_allele="alt", other_allele="ref")
    writers[kind](directory / "window", genome.r, table)
    return {"ld": directory / kind, "ld_n": SAMPLE_COUNT}


def fit_run(directory, statistics, options):
    statistics.write_csv(directory / "study.tsv", separator="\t")
    run_single_locus(directory / "out", [directory / "study.tsv"], None, options, Settings(), 0, None)
    return fc.load_run(directory / "out")


def check_vcf(run, genome, directory):
    """Check the records without PR against the reference sequence, and return the ids of those with it."""
    lines = fc.export_run(run, "vcf").decode().splitlines()
    records = [line.split("\t") for line in lines if not line.startswith("#")]
    assert {f"rs{index}" for index in range(10, 18)} == {record[2] for record in records}
    effect_alleles = dict(genome.statistics["id", "effect_allele"].rows())
    for record in records:
        assert record[2] not in effect_alleles or f"EA={effect_alleles[record[2]]}" in record[7].split(";")
    (directory / "known.vcf").write_text("".join(f"{line}\n" for line in lines if not line.endswith(";PR")))
    run_program(f"bcftools norm --check-ref e -f {genome.directory}/genome.fa known.vcf", directory)
    return {record[2] for record in records if record[7].endswith(";PR")}


ALL_MEMBERS = range(10, 18)


@pytest.mark.parametrize(
    ("kind", "unknown_indices"),
    [
        *((kind, []) for kind in ("true.vcf", "true.bcf", "true.pgen", "window.npz", "window.vcor")),
        *((kind, [12, 15]) for kind in ("mixed.vcf", "mixed.pgen")),
        *((f"converted.{suffix}", ALL_MEMBERS) for suffix in ("pgen", "vcf", "bgen")),
        *((kind, ALL_MEMBERS) for kind in ("minor.bed", "window.bcor")),
    ],
)
def test_ref_from_each_kind_of_panel_matches_the_genome(genome, tmp_path, kind, unknown_indices):
    run = fit_run(tmp_path, genome.statistics.drop("ref", "alt"), build_ld_options(genome, kind))
    assert check_vcf(run, genome, tmp_path) == {f"rs{index}" for index in unknown_indices}


def test_study_ref_precedes_a_bim(genome, tmp_path):
    run = fit_run(tmp_path, genome.statistics, build_ld_options(genome, "minor.bed"))
    assert check_vcf(run, genome, tmp_path) == {f"rs{UNTESTED_INDEX}"}
    assert set(run.sets.filter("tested")["ref_source"]) == {"study"}
    members = pl.read_parquet(io.BytesIO(fc.export_run(run, "studylocus")))["locus"][0].struct.unnest()
    for variant_id, beta in members.drop_nulls("beta")["variantId", "beta"].rows():
        index = genome.sites["pos"].index_of(int(variant_id.split("_")[1]))
        assert beta == pytest.approx(0.02 * genome.z[index], rel=1e-5)


def test_missing_other_allele_is_the_panels(genome, tmp_path):
    statistics = genome.statistics.drop("ref", "alt", "other_allele")
    run = fit_run(tmp_path, statistics, build_ld_options(genome, "true.vcf"))
    assert check_vcf(run, genome, tmp_path) == set()
    assert run.variants.filter("tested")["other_allele"].equals(genome.statistics["other_allele"])
    keys = pl.read_csv(fc.export_run(run, "coloc"), separator="\t", null_values="NA")["variant"]
    assert set(keys) == {f"7:{pos}:{':'.join(sorted(alleles))}" for _, pos, *alleles in genome.sites.rows()}


def test_study_without_alleles_exports_no_effect_allele(genome, tmp_path):
    statistics = genome.sites.select("id", "pos", chr=7, beta=0.02 * genome.z, se=0.02)
    run = fit_run(tmp_path, statistics, build_ld_options(genome, "true.vcf"))
    assert run.variants["ref"].equals(genome.sites["ref"])
    assert b"EA=" not in fc.export_run(run, "vcf")
    assert pl.read_parquet(io.BytesIO(fc.export_run(run, "studylocus")))["beta"].to_list() == [None]


@pytest.mark.parametrize(
    ("columns", "expected_source"),
    [
        (
            {
                "ref_allele": pl.when(pl.col("ref") == pl.col("effect_allele"))
                .then(pl.lit("EA"))
                .otherwise(pl.lit("OA"))
            },
            "study",
        ),
        ({"REF": "ref", "ALT": "alt", "PROVISIONAL_REF?": pl.lit("N")}, "study"),
        ({"REF": "other_allele", "ALT": "effect_allele", "PROVISIONAL_REF?": pl.lit("Y")}, "panel"),
        ({"reference_allele": "other_allele"}, "panel"),
        ({"id": pl.concat_str("chr", "pos", "other_allele", "effect_allele", separator=":")}, "panel"),
    ],
)
def test_only_a_stated_ref_precedes_the_panel(genome, columns, expected_source):
    statistics = genome.statistics.with_columns(**columns).drop("ref", "alt")
    if "id" in columns:
        statistics = statistics.drop("other_allele")
    variants = fc.load_locus(statistics, panel=genome.directory / "true.vcf").variants
    assert variants["ref", "alt"].equals(genome.statistics["ref", "alt"])
    assert set(variants["ref_source"]) == {expected_source}


@pytest.mark.parametrize(
    "columns",
    [None, {"effect_allele": "alt", "other_allele": "ref"}, {"effect_allele": "ref", "other_allele": "alt"}],
)
def test_ref_and_alt_may_be_the_only_allele_columns(genome, columns):
    statistics = genome.statistics.drop("effect_allele", "other_allele")
    variants = fc.load_locus(statistics, panel=genome.directory / "minor.bed", columns=columns).variants
    assert variants["ref", "alt"].equals(statistics["ref", "alt"])
    assert set(variants["ref_source"]) == {"study"}


def test_conflict_with_the_panel_is_counted(genome):
    statistics = genome.statistics.with_columns(ref="other_allele", alt="effect_allele")
    loaded = fc.load_locus(statistics, panel=genome.directory / "true.vcf")
    conflict_count = (statistics["ref"] != genome.statistics["ref"]).sum()
    assert loaded.variants["ref"].equals(statistics["ref"])
    assert any(f"REF differs from the panel's: {conflict_count}." in note for note in loaded.account.notes)


def test_joined_studies_take_the_best_source_on_its_strand(genome, tmp_path):
    statistics = genome.statistics.drop("ref", "alt")
    statistics.write_csv(tmp_path / "second.csv")
    flipped = statistics.with_columns(pl.col("effect_allele", "other_allele").replace(COMPLEMENTS))
    is_snp = pl.concat_str("effect_allele", "other_allele").str.len_bytes() == 2
    flipped.filter(is_snp).write_csv(tmp_path / "first.csv")
    panels = [genome.directory / "minor.bed", genome.directory / "true.vcf"]
    loaded = load_studies([tmp_path / "first.csv", tmp_path / "second.csv"], panel=panels)
    variants = loaded.variants.sort("position")
    assert variants["ref", "alt"].equals(genome.statistics["ref", "alt"])
    assert (
        variants["effect_is_ref"] == (genome.statistics["ref"] == genome.statistics["effect_allele"])
    ).all()
    assert {*variants["ref_source"], *loaded.untested["ref_source"]} == {"panel"}


def test_provisional_flags_span_blocks(tmp_path):
    rng = np.random.default_rng(0)
    is_provisional = rng.random(70_001) < 0.5
    sites = [(f"rs{index}", index + 1, "A", "G") for index in range(len(is_provisional))]
    write_vcf(tmp_path / "large.vcf", sites, rng.integers(3, size=(2, len(sites))), is_provisional)
    run_program("plink2 --vcf large.vcf --make-pgen --out large", tmp_path)
    assert np.array_equal(read_provisional_flags(tmp_path / "large.pgen", len(sites)), is_provisional)


def test_npz2_window_is_read_and_its_variant_list_is_an_input(genome, tmp_path):
    stem = tmp_path / "chr7_1_3000001"
    write_npz(stem, genome.r, genome.sites.with_columns(chr=7, effect_allele="alt", other_allele="ref"))
    path = stem.with_suffix(".npz").rename(stem.with_suffix(".npz2"))
    for ld in (tmp_path, path):
        assert fc.load_locus(genome.statistics, ld=ld).variants["has_ld"].all()
    assert fc.read_ld(path).files == [path, stem.with_suffix(".gz")]
