"""Small studies and their panels, simulated without fastcov."""

import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import to_bed

import fastcov as fc

SAMPLE_COUNT = 400
STUDY_SIZE = 100_000
OUTPUT_FILES = ("signals.tsv", "variants.tsv", "loci.tsv", "run.json", "report.html")
OUTPUT_FILES += ("sets.tsv", "variants.parquet", "untested.parquet", "curves.parquet")


def simulate_genotypes(n_variants, rng, copy_probability=0.97):
    """Return samples × variants, each variant a noisy copy of the one before."""
    haplotypes = np.empty((n_variants, 2 * SAMPLE_COUNT), np.int8)
    haplotypes[0] = rng.random(2 * SAMPLE_COUNT) < 0.4
    for index in range(1, n_variants):
        is_copied = rng.random(2 * SAMPLE_COUNT) < copy_probability
        haplotypes[index] = np.where(is_copied, haplotypes[index - 1], rng.random(2 * SAMPLE_COUNT) < 0.4)
    return (haplotypes[:, ::2] + haplotypes[:, 1::2]).T


def simulate_z_scores(calls, effects, rng, noise=1.0):
    """`effects` maps each causal variant to its effect on the z scale."""
    scaled = (calls - calls.mean(axis=0)) / calls.std(axis=0) / np.sqrt(len(calls))
    trait = noise * rng.standard_normal(len(calls)) + sum(
        effect * scaled[:, index] for index, effect in effects.items()
    )
    return trait @ scaled


@dataclass
class Gwas:
    """Summary statistics `table`, written to `path` in `directory`, with the `panel` and the `causal` ids."""

    directory: Path
    table: pl.DataFrame
    causal: tuple = ()
    name: str = "gwas.tsv"

    def __post_init__(self):
        self.path = self.directory / self.name
        self.panel = self.directory / "panel.bed"
        self.table.write_csv(self.path, separator="\t")

    def with_table(self, table, name):
        return replace(self, table=table, name=name)

    def run(self, out, **options):
        return fc.run(self.path, **{"panel": self.panel, "out": out, "jobs": 1, "n_sims": 50} | options)

    def build_arguments(self, out, *extra_arguments):
        return [
            "run",
            *map(str, [self.path, "--panel", self.panel, "--out", out, "--n-sims", 50, *extra_arguments]),
        ]

    def start_process(self, out, *extra_arguments):
        command = [sys.executable, "-m", "fastcov", *self.build_arguments(out, *extra_arguments)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def write_panel(path, calls, table):
    columns = {"chromosome": "chr", "sid": "id", "bp_position": "pos", "allele_1": "effect_allele"}
    columns |= {"allele_2": "other_allele"}
    to_bed(
        path,
        np.ascontiguousarray(calls),
        {field: table[column].to_list() for field, column in columns.items()},
    )


def make_gwas(directory, calls, z, positions, chromosomes=1, causal=()):
    af = calls.mean(axis=0) / 2
    se = (2 * STUDY_SIZE * af * (1 - af)) ** -0.5
    table = pl.DataFrame(
        {"id": [f"rs{index}" for index in range(len(z))], "chr": chromosomes, "pos": positions}
        | {"effect_allele": "A", "other_allele": "G", "af": af, "beta": z * se, "se": se, "n": STUDY_SIZE}
    )
    write_panel(directory / "panel.bed", calls, table)
    return Gwas(directory, table.with_columns(pl.col(pl.Float64).round_sig_figs(6)), causal)


def simulate_gwas(directory, n_loci, size=60):
    """Simulate loci of `size` variants and one cause each, 10 Mb apart, on chromosomes 1, 2 and 10 in turn."""
    rng = np.random.default_rng(0)
    blocks = [simulate_genotypes(size, rng) for _ in range(n_loci)]
    causal = rng.integers(size // 4, 3 * size // 4, n_loci)
    z = [
        simulate_z_scores(block, {index: rng.uniform(8.5, 12)}, rng)
        for block, index in zip(blocks, causal, strict=True)
    ]
    locus_index, variant_index = np.divmod(np.arange(n_loci * size), size)
    positions = (locus_index // 3 + 1) * 10_000_000 + 500 * variant_index
    chromosomes = np.array([1, 2, 10])[locus_index % 3]
    causal_ids = tuple(f"rs{index}" for index in causal + size * np.arange(n_loci))
    return make_gwas(directory, np.hstack(blocks), np.concatenate(z), positions, chromosomes, causal_ids)


def read_outputs(directory):
    return {name: Path(directory, name).read_bytes() for name in OUTPUT_FILES}


def list_finished_parts(directory):
    return sorted(Path(directory, "parts").glob("*.zip"))
