"""`fastcov study stability`, and the option that replaces one of the model's constants."""

import polars as pl
import pytest

from fastcov.study.perturbations import PERTURBATIONS

EXACT_INVARIANCES = ["row order", "effect allele", "sample order"]


@pytest.fixture
def run_quick_study(command, tmp_path):
    """Runs a study with --quick into the subdirectory `output_name`, and gives that directory."""

    def run_quick_study(name, output_name, *options):
        command("study", name, "--quick", "--jobs", 1, "--out", tmp_path / output_name, *options)
        return tmp_path / output_name

    return run_quick_study


def read_table(path):
    return pl.read_csv(path, separator="\t")


def check_changes(output_directory, locus_count, null_locus_count):
    """Null variants can be added only to the `null_locus_count` loci that have one to copy."""
    changes = read_table(output_directory / "changes.tsv")
    summary = read_table(output_directory / "summary.tsv")
    counts = dict(summary["change", "n"].rows())
    assert counts == dict.fromkeys(PERTURBATIONS, locus_count) | {"added null variants": null_locus_count}
    assert changes.filter(pl.col("change").is_in(EXACT_INVARIANCES))["max_pip_change"].max() <= 0.01
    assert changes.filter(change="1% of the panel dropped")["max_pip_change"].max() > 0
    largest = changes.group_by("change", maintain_order=True).agg(pl.col("max_pip_change").max())
    assert summary["max"].to_list() == pytest.approx(largest["max_pip_change"].to_list(), abs=1e-6)
    assert summary["limit"].to_list() == [PERTURBATIONS[name].limit for name in summary["change"]]
    return changes


def test_stability_perturbs_each_simulated_locus(run_quick_study):
    pytest.importorskip("msprime")
    check_changes(
        run_quick_study("stability", "simulated", "--scenario", "matched"), locus_count=2, null_locus_count=2
    )


def test_stability_perturbs_each_significant_locus_of_sumstats(run_quick_study, small):
    output_directory = run_quick_study("stability", "real", "--sumstats", small.path, "--panel", small.panel)
    null_locus_count = small.table.filter((pl.col("beta") / pl.col("se")).abs() < 3)["chr"].n_unique()
    assert 0 < null_locus_count < 3
    changes = check_changes(output_directory, locus_count=3, null_locus_count=null_locus_count)
    chromosomes = [region.split(":")[0] for region in changes["region"].unique(maintain_order=True)]
    assert chromosomes == ["1", "2", "10"]
    assert changes["signals_before"].to_list() == [1] * changes.height


def test_stability_rejects_unusable_sumstats(small, command, tmp_path):
    def get_error(study, *options):
        return command(
            "study", "stability", "--out", tmp_path / "out", "--sumstats", study.path, *options, status=1
        )

    assert "needs exactly one panel file" in get_error(small)
    null = small.with_table(small.table.with_columns(pl.col("beta") / 10), "null.tsv")
    assert "Choose loci with" in get_error(null, "--panel", small.panel)
    unsigned = small.with_table(small.table.select("id", "chr", "pos", p=1e-9), "unsigned.tsv")
    assert "has no signs" in get_error(unsigned, "--panel", small.panel)


def test_constant_overrides_the_default(run_quick_study, small):
    options = "--sumstats", small.path, "--panel", small.panel, "--region", "1:1-20000000"
    default = read_table(run_quick_study("stability", "default", *options) / "changes.tsv")
    same = run_quick_study("stability", "same", *options, "--constant", "lone_cause_power=3")
    other = run_quick_study("stability", "other", *options, "--constant", "lone_cause_power=30")
    assert read_table(same / "changes.tsv").equals(default)
    assert not read_table(other / "changes.tsv").equals(default)


@pytest.mark.parametrize("name", ["signals", "stability"])
@pytest.mark.parametrize(
    ("constant", "message"),
    [
        ("no_such_name=1", "no constant no_such_name. Choose from min_effect_sd"),
        ("linked_r2", "Give NAME=VALUE"),
        ("linked_r2=high", "Give NAME=VALUE"),
        ("linked_r2=nan", "linked_r2 is nan"),
        ("background_variance=-1", "background_variance is -1"),
        ("max_predictor_count=inf", "max_predictor_count is inf"),
        ("max_predictor_count=2.5", "max_predictor_count is 2.5"),
    ],
)
def test_invalid_constant_fails_before_any_output(name, constant, message, command, tmp_path):
    output_directory = tmp_path / "out"
    assert message in command(
        "study", name, "--quick", "--out", output_directory, "--constant", constant, status=1
    )
    assert not output_directory.exists()
