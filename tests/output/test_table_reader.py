"""A result that is read back from a run's tables gives the same tables as the fresh result."""

import numpy as np
import polars as pl
import pytest
from bed_reader import open_bed
from polars.testing import assert_frame_equal
from simulated_gwas import make_gwas, simulate_genotypes, simulate_z_scores

import fastcov as fc
from fastcov.output import tables
from fastcov.output.schemas import SCHEMAS
from fastcov.output.table_files import to_tsv

TABULATORS = {
    "loci": tables.tabulate_loci,
    "signals": tables.tabulate_signals,
    "sets": tables.tabulate_members,
    "variants": tables.tabulate_variants,
    "untested": tables.tabulate_omitted_variants,
    "curves": tables.tabulate_curves,
    "possible": tables.tabulate_possible_signals,
    "possible_variants": tables.tabulate_possible_variants,
    "studies": tables.tabulate_studies,
}


def run_with_annotations(gwas, directory):
    """45 loci with genes and study-wide sets. Each has a weak second cause, and a quarter of it is untested."""
    calls = open_bed(gwas.panel).read()
    shift = np.concatenate([4 * np.corrcoef(block.T)[58] for block in np.hsplit(calls, 45)])
    table = gwas.table.with_columns(beta=pl.col("beta") + pl.col("se") * pl.Series(shift))
    intervals = table.filter(pl.col("id").is_in(gwas.causal)).select(
        "chr", start=pl.col("pos") - 1, end="pos"
    )
    intervals.write_csv(directory / "causes.bed", separator="\t", include_header=False)
    (directory / "genes.bed").write_text("1\t0\t9\t=ONE\n2\t0\t9\tNA\n")
    study = gwas.with_table(table.filter(pl.col("pos") % 2000 != 0), "round_trip.tsv")
    run = study.run(directory / "out", annotations=directory / "causes.bed", genes=directory / "genes.bed")
    assert run.annotations["chromosomes_used"].item() == 3
    assert run.signals["study_wide_size"].count() >= 45
    return run


def run_with_two_studies(_, directory):
    """Two signals, with a different untested variant in each study."""
    rng = np.random.default_rng(0)
    studies = []
    for name, missing_id in (("first", "rs31"), ("second", "rs90")):
        (directory / name).mkdir()
        calls = np.hstack([simulate_genotypes(60, rng) for _ in range(2)])
        z = simulate_z_scores(calls, {30: 11, 90: -9}, rng)
        gwas = make_gwas(directory / name, calls, z, 1_000_000 + 500 * np.arange(120))
        studies.append(gwas.with_table(gwas.table.filter(pl.col("id") != missing_id), f"{name}.tsv"))
    panels = [study.panel for study in studies]
    return fc.run([study.path for study in studies], panel=panels, out=directory / "out", jobs=1, n_sims=50)


def round_to_file_precision(table, name):
    schema = SCHEMAS[name]
    return pl.read_csv(to_tsv(table, schema), separator="\t", null_values="NA", schema=dict(schema))


@pytest.mark.parametrize(
    ("make_run", "populated_tables"),
    [
        (run_with_annotations, {"untested", "possible", "possible_variants"}),
        (run_with_two_studies, {"studies"}),
    ],
)
def test_read_results_give_the_tables_of_the_fresh_results(
    gwas, tmp_path, monkeypatch, make_run, populated_tables
):
    fresh_results = {}

    def record_results(loci):
        fresh_results.update((locus.site.name, locus) for locus in loci)
        return TABULATORS["loci"](loci)

    monkeypatch.setattr(tables, "tabulate_loci", record_results)
    run = make_run(gwas, tmp_path)
    loaded_results = list(run.read_results())
    assert [result.site.name for result in loaded_results] == run.loci["locus"].to_list()
    for name, tabulate in TABULATORS.items():
        expected = tabulate([fresh_results[locus] for locus in run.loci["locus"]])
        assert expected.height or name not in populated_tables
        assert_frame_equal(
            round_to_file_precision(tabulate(loaded_results), name),
            round_to_file_precision(expected, name),
            check_exact=True,
        )


def test_selected_loci_have_exactly_the_values_of_a_full_read(gwas, tmp_path):
    run = run_with_annotations(gwas, tmp_path)
    expected = list(run.read_results())[3:6]
    actual = run.read_results([result.site.name for result in expected])
    assert_frame_equal(tables.tabulate_variants(actual), tables.tabulate_variants(expected), check_exact=True)
