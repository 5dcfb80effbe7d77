"""Loci at which the model of 0.2.0 was wrong, each against the outcome in its expected.txt."""

import math
import shlex
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def run_case(shared, command, monkeypatch):
    """Runs a case's cmd.txt in `input_directory`, which defaults to the case's own. It writes no file."""

    def run_case(name: str, *options: str, input_directory: Path | None = None):
        case_directory = shared / "cases-0.2.0" / name
        monkeypatch.chdir(input_directory or case_directory)
        return command(*shlex.split((case_directory / "cmd.txt").read_text())[1:], *options)

    return run_case


def find_causes_by_set(output: dict, causes: set[str]) -> list[set[str]]:
    return [causes.intersection(signal["corrected"]["ids"]) for signal in output["signals"]]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("score_test_strong_qtl", "rs77082"),
        ("saige_unbalanced_spa", "rs21053"),
        ("families_off_hardy_weinberg", "rs25032"),
        ("lead_without_ld", "rs89024"),
        ("p_only_with_rare_panel_variants", "rs2206699"),
    ],
)
def test_single_cause_is_covered(run_case, name, cause):
    assert find_causes_by_set(run_case(name, "--json"), {cause}) == [{cause}]


def test_mostly_missing_af(run_case):
    output = run_case("mostly_missing_af", "--json")
    assert find_causes_by_set(output, {"rs48095"}) == [{"rs48095"}]
    assert output["ld"]["effective_size"] is not None
    assert math.isfinite(output["ld"]["effective_size"])


def test_standardised_beta(run_case):
    causes_by_set = find_causes_by_set(run_case("standardised_beta", "--json"), {"rs51042", "rs51154"})
    assert sorted(map(sorted, causes_by_set)) == [["rs51042"], ["rs51154"]]


def test_cohort_inside_meta_analysis(run_case):
    output = run_case("cohort_inside_meta_analysis", "--json")
    is_flagged = all(signal["checks"]["shared_samples"] == "flagged" for signal in output["signals"])
    assert is_flagged or find_causes_by_set(output, {"rs37061"}) == [{"rs37061"}]


def test_causes_beyond_max_signals(run_case, shared, tmp_path):
    script = shared / "cases-0.2.0/many_causes/make.py"
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True, capture_output=True)
    causes = {f"rs{1005 + 60 * index}" for index in range(15)}

    limited = run_case("many_causes", "--json", input_directory=tmp_path)
    causes_by_set = find_causes_by_set(limited, causes)
    assert list(map(len, causes_by_set)) == [1] * 10
    assert len(set.union(*causes_by_set)) == 10
    for signal in limited["signals"]:
        assert any("--max-signals" in flag["next_step"] for flag in signal["flags"])

    complete = run_case("many_causes", "--json", "--max-signals", "20", input_directory=tmp_path)
    assert sorted(map(sorted, find_causes_by_set(complete, causes))) == [[cause] for cause in sorted(causes)]


def test_marginal_p_from_t(run_case):
    assert "lead rs46173 (marginal P = 2.5e-73)" in run_case("marginal_p_from_t")
