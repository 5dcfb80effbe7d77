"""The commands that docs/inputs.md shows at a prompt run as they are written."""

import re
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from ld_windows import write_npz
from simulated_gwas import make_gwas, simulate_genotypes, simulate_z_scores, write_panel

from fastcov.cli import main

DOCS_PAGE = Path(__file__).resolve().parents[2] / "docs/inputs.md"
EXPECTED_OUTPUT = {
    "--exclude": "1 below --min-info, 1 listed in --exclude",
    "--priors snpvar.gz$": "weights are from snpvar.gz",
    "--region": "Matched to chr7_19000001_22000001.npz (337,545 people)",
    "imputed.tsv$": "no_ld",
    "--out": "report.html",
    "--in-sample": "study's own",
}


@pytest.fixture
def _input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    calls = simulate_genotypes(60, rng)
    table = make_gwas(
        tmp_path, calls, simulate_z_scores(calls, {30: 9}, rng), 20_500_000 + 500 * np.arange(60), 7
    ).table
    table.with_columns(INFO=pl.Series([0.5] + [1.0] * 59)).write_csv("imputed.tsv", separator="\t")
    write_panel("ref.bed", calls, table)
    Path("failed_qc.txt").write_text("rs3\n")
    weights = table.select(CHR="chr", SNP="id", BP="pos", A1="effect_allele", A2="other_allele", SNPVAR="af")
    weights.write_csv("snpvar.gz", separator="\t", compression="gzip")
    np.savetxt("own_ld.txt", np.corrcoef(calls.T))
    Path("UKBB_LD").mkdir()
    write_npz("UKBB_LD/chr7_19000001_22000001", np.corrcoef(calls.T), table)


@pytest.mark.usefixtures("_input_directory")
@pytest.mark.parametrize(
    "command", re.findall(r"^\$ fastcov (.*)", DOCS_PAGE.read_text("utf-8"), re.MULTILINE)
)
def test_documented_command_succeeds(command, capsys):
    with pytest.raises(SystemExit) as exit_info:
        main(shlex.split(command))
    assert exit_info.value.code == 0
    expected = next(text for pattern, text in EXPECTED_OUTPUT.items() if re.search(pattern, command))
    assert expected in capsys.readouterr().out
