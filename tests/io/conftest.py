import shutil
import subprocess
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from bed_reader import to_bed


@pytest.fixture
def write(tmp_path):
    """Write a file from text whose lines are separated by ' / ', or from a table, an array or bytes."""

    def write_file(content, name="stats.txt", separator="\t"):
        path = tmp_path / name
        if isinstance(content, pl.DataFrame):
            content.write_csv(path, separator=separator, null_value="NA")
        elif isinstance(content, np.ndarray):
            np.savetxt(path, content, fmt="%.10g", delimiter=separator)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text("".join(separator.join(line.split()) + "\n" for line in content.split(" / ")))
        return path

    return write_file


@pytest.fixture(scope="session")
def run():
    """Run an external program in a directory, or skip the test if it is not installed."""

    def run_program(command, directory):
        program = command.split()[0]
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
        subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)

    return run_program


@pytest.fixture(scope="session")
def write_bed():
    """Write a samples × variants matrix as a PLINK 1 file set."""

    def write_bed(path, genotypes, positions, counted_alleles, other_alleles, ids=None, chromosome="7"):
        sample_count, variant_count = genotypes.shape
        properties = {
            "fid": [f"f{sample}" for sample in range(sample_count)],
            "iid": [f"p{sample}" for sample in range(sample_count)],
            "chromosome": [chromosome] * variant_count,
            "sid": ids or [f"rs{variant}" for variant in range(variant_count)],
            "bp_position": positions,
            "allele_1": counted_alleles,
            "allele_2": other_alleles,
        }
        to_bed(path, genotypes.astype(np.int8), properties)
        return path

    return write_bed


@pytest.fixture(scope="session")
def study(tmp_path_factory, write_bed):
    """400 samples at 40 variants with LD of both signs, as a bed panel, and statistics with a hit at rs20."""
    rng = np.random.default_rng(0)
    sample_count = 400
    variant_count = 40
    switches = rng.random((2 * sample_count, variant_count)) < 0.06
    switches[:, 0] = rng.random(2 * sample_count) < 0.2
    haplotypes = (switches.cumsum(axis=1) % 2 == 1) ^ (rng.random(variant_count) < 0.4)
    genotypes = haplotypes[::2].astype(np.int8) + haplotypes[1::2]
    ld = np.corrcoef(genotypes.T)
    z = 8 * ld[20] + np.linalg.cholesky(ld) @ rng.standard_normal(variant_count)
    table = pl.DataFrame(
        {
            "id": [f"rs{variant}" for variant in range(variant_count)],
            "chr": 7,
            "pos": 1000 + 100 * np.arange(variant_count),
            "effect_allele": rng.choice(["A", "T"], variant_count),
            "other_allele": rng.choice(["C", "G"], variant_count),
            "beta": 0.02 * z,
            "se": 0.02,
        }
    )
    directory = tmp_path_factory.mktemp("study")
    bed = write_bed(directory / "panel.bed", genotypes, *table["pos", "effect_allele", "other_allele"])
    return SimpleNamespace(genotypes=genotypes, ld=ld, z=z, table=table, directory=directory, bed=bed)
