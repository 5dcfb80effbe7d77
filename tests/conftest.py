import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from simulated_gwas import make_gwas, simulate_genotypes, simulate_gwas, simulate_z_scores

from fastcov.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The directory of real loci and other programs' outputs, beside the checkout."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not (directory / "reference").is_dir():
        pytest.skip("needs the reference data in ../shared")
    return directory


@pytest.fixture
def command(capsys):
    """Run `fastcov`, and return its standard output, or its standard error if `status` is not 0."""

    def run_command(*arguments, status=0):
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert exit_info.value.code == status, output.err
        if status:
            return output.err
        return json.loads(output.out) if "--json" in arguments else output.out

    return run_command


@pytest.fixture(scope="session")
def gwas(tmp_path_factory):
    return simulate_gwas(tmp_path_factory.mktemp("gwas"), 45)


@pytest.fixture(scope="session")
def reference(gwas, tmp_path_factory):
    """The result of an uninterrupted run of `gwas` with one job."""
    return gwas.run(tmp_path_factory.mktemp("reference"))


@pytest.fixture
def small(tmp_path):
    return simulate_gwas(tmp_path, 3)


@pytest.fixture(scope="session")
def two_signals(tmp_path_factory):
    """A run with genes, of one locus. Of its causes, rs30 is tested and rs90 is not, nor is every seventh variant."""
    directory = tmp_path_factory.mktemp("two")
    rng = np.random.default_rng(0)
    calls = np.hstack([simulate_genotypes(60, rng) for _ in range(3)])
    positions = 1_000_000 + 500 * np.arange(180)
    complete_gwas = make_gwas(
        directory, calls, simulate_z_scores(calls, {30: 14, 90: -11}, rng), positions, 7
    )
    study = complete_gwas.with_table(complete_gwas.table.filter(np.arange(180) % 7 != 6), "sparse.tsv")
    (directory / "genes.bed").write_text(
        "chr7\t1005000\t1025000\tLEFT\t0\t+\nchr7\t1060000\t1070000\tRIGHT\t0\t-\n"
    )
    return study, study.run(directory / "run", genes=directory / "genes.bed")
