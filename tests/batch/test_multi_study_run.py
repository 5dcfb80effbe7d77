"""Several studies of one trait, from their files."""

import json

import numpy as np
import polars as pl
import pytest
from simulated_gwas import make_gwas, read_outputs, simulate_genotypes, simulate_z_scores

import fastcov as fc
from fastcov.cli import main

SIZE = 60
REGION = "1:1000000-1100000"


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    """Both have a cause on chromosome 1. Only the second shows that on 2, and only the first has chromosome 3."""
    simulated = []
    rng = np.random.default_rng(0)
    for name, copy_probability, effects in (("eur", 0.995, (8, 0, 9)), ("afr", 0.9, (-7, 9))):
        blocks = [simulate_genotypes(SIZE, rng, copy_probability) for _ in effects]
        z = np.concatenate(
            [simulate_z_scores(block, {30: size}, rng) for block, size in zip(blocks, effects, strict=True)]
        )
        chromosomes, variant_index = np.divmod(np.arange(len(z)), SIZE)
        gwas = make_gwas(
            tmp_path_factory.mktemp(name),
            np.hstack(blocks),
            z,
            1_000_000 + 500 * variant_index,
            chromosomes + 1,
        )
        missing_id = "rs31" if name == "eur" else "rs29"
        simulated.append(gwas.with_table(gwas.table.filter(pl.col("id") != missing_id), f"{name}.tsv"))
    return simulated


def run_studies(studies, out, **options):
    panels = [study.panel for study in studies]
    return fc.run(
        [study.path for study in studies], **{"panel": panels, "out": out, "jobs": 1, "n_sims": 50} | options
    )


def recode_variants(study):
    """Other ids, the other strand and the other allele, in another order."""
    table = study.table.with_columns(
        id="v" + pl.col("id"),
        effect_allele=pl.lit("C"),
        other_allele=pl.lit("T"),
        beta=-pl.col("beta"),
        af=1 - pl.col("af"),
    )
    return study.with_table(table.reverse(), "afr.respelled.tsv")


def test_variants_are_matched_by_position_and_alleles(studies):
    (eur, afr) = studies
    panels = [item.panel for item in studies]
    original, recoded = (
        fc.load_studies([eur.path, second.path], panel=panels, region=REGION)
        for second in (afr, recode_variants(afr))
    )
    assert len(recoded.locus) == SIZE
    assert recoded.locus.ids[-1] == "vrs31"
    assert recoded.locus.ids[:-1].tolist() == original.locus.ids[:-1].tolist()
    assert recoded.variants["z"].to_numpy() == pytest.approx(recoded.locus.z)
    pips = [fc.finemap_signals(item.locus, n_sims=50).pip for item in (original, recoded)]
    assert pips[0] == pytest.approx(pips[1], abs=0.02)


def test_run_finds_loci_in_any_study_and_gives_each_studys_evidence(studies, tmp_path):
    eur = studies[0]
    afr = recode_variants(studies[1])
    joint_run = run_studies([eur, afr], tmp_path / "both")
    assert joint_run.signals["lead"][:2].to_list() == ["rs30", "rs90"]
    assert joint_run.signals["chromosome"].to_list() == ["1", "2", "3"]
    assert joint_run.signals["corrected_size"][0] < eur.run(tmp_path / "one").signals["corrected_size"][0]
    assert joint_run.studies.select("study", "effect_allele").rows() == [("eur", "A"), ("afr", "C")] * 2
    assert joint_run.studies["beta"][1] == pytest.approx(afr.table.filter(id="vrs30")["beta"].item())
    assert (joint_run.studies["log_bf"] > 10).to_list() == [True, True, False, True]
    assert joint_run.signals.select("study", "effect_allele").rows()[1:] == [("afr", "C"), ("eur", "A")]
    for shard in ("2/2", "1/2"):
        run_studies([eur, afr], tmp_path / "shared", shard=shard)
    merged = fc.batch.merge(tmp_path / "shared")
    assert read_outputs(merged.folder) == read_outputs(joint_run.folder)
    assert merged.studies.equals(joint_run.studies)
    assert all(fc.export_run(joint_run, to) for to in ("coloc", "studylocus", "vcf", "bed"))
    with pytest.raises(fc.InputError, match="studies changed"):
        run_studies(studies, tmp_path / "both")


def test_locus_command(studies, tmp_path, capsys):
    def run_locus_command(*arguments):
        with pytest.raises(SystemExit) as exit_info:
            main(["locus", "--region", REGION, "--n-sims", "50", "--json", *map(str, arguments)])
        printed = capsys.readouterr()
        return printed.err if exit_info.value.code else json.loads(printed.out)

    eur, afr = studies
    (signal,) = run_locus_command(
        eur.path, afr.path, "--panel", eur.panel, afr.panel, "--out", tmp_path / "out"
    )["signals"]
    assert [
        (evidence["name"], evidence["effect_allele"], evidence["z"] > 0) for evidence in signal["studies"]
    ] == [
        ("eur", "A", True),
        ("afr", "A", False),
    ]
    assert fc.load_run(tmp_path / "out").studies["study"].to_list() == ["eur", "afr"]
    assert run_locus_command("--panel", eur.panel, eur.path) == run_locus_command(
        eur.path, "--panel", eur.panel
    )
    assert "--panel has 1 value for 2 files" in run_locus_command(eur.path, afr.path, "--panel", eur.panel)
    assert "--n has 1 value" in run_locus_command(
        eur.path, afr.path, "--panel", eur.panel, afr.panel, "--n", 9000
    )
    assert "needs its own LD" in run_locus_command(eur.path, afr.path)
    assert "given twice" in run_locus_command(eur.path, eur.path, "--panel", eur.panel, eur.panel)
