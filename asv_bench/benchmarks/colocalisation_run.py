"""`fastcov coloc` on a GWAS of 1,000 loci and a file of 20,000 genes in the eQTL Catalogue's layout; and on a tenth.

A variant is at every kilobase, so a locus has 1,000 and a gene 2,000. The inputs, under 1 GB, are made once and kept
in the system's temporary directory. `python -m asv_bench.benchmarks.colocalisation_run` prints the figures without asv.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from .timing import make_tracker

LOCUS_COUNT = 1000
LOCI_PER_CHROMOSOME = 50
GENES_PER_LOCUS = 20
SPACING = 1000  # base pairs between variants; the lengths below count variants
LOCUS_STRIDE = 2600
LOCUS_LENGTH = 1000
GENE_LENGTH = 2000
GENE_SIGNAL_COUNT = 2
LD_LENGTH = 10
PRIOR_VARIANCE = 50


def simulate_z(rng, causes, length):
    """Return a row for each of the `causes`: a peak of about 8 over noise, as LD that decays with distance gives."""
    r = np.exp(-np.abs(np.arange(length) - np.asarray(causes)[:, None]) / LD_LENGTH)
    return 8 * r + np.sqrt(1 - r**2) * rng.standard_normal(r.shape)


def simulate_chromosome(chromosome):
    """Return its GWAS statistics, its regions and its genes' Bayes factors. One gene at each locus shares its cause."""
    rng = np.random.default_rng(chromosome)
    locus_starts = GENE_LENGTH + LOCUS_STRIDE * np.arange(LOCI_PER_CHROMOSOME)
    causes = rng.integers(LOCUS_LENGTH // 4, 3 * LOCUS_LENGTH // 4, LOCI_PER_CHROMOSOME)
    positions = SPACING * (locus_starts[:, None] + np.arange(LOCUS_LENGTH))
    z = simulate_z(rng, causes, LOCUS_LENGTH).ravel()
    gwas = pl.DataFrame({"pos": positions.ravel(), "beta": z / 100}).with_columns(
        chr=chromosome, effect_allele=pl.lit("A"), other_allele=pl.lit("G"), se=0.01, n=100_000
    )
    regions = [f"{chromosome}:{row[0]}-{row[-1]}" for row in positions]

    gene_count = LOCI_PER_CHROMOSOME * GENES_PER_LOCUS
    gene_starts = (
        locus_starts[0] - LOCUS_LENGTH // 2 + np.arange(gene_count) * LOCUS_STRIDE // GENES_PER_LOCUS
    )
    gene_causes = rng.integers(GENE_LENGTH, size=(GENE_SIGNAL_COUNT, gene_count))
    gene_causes[0, ::GENES_PER_LOCUS] = locus_starts + causes - gene_starts[::GENES_PER_LOCUS]
    shrinkage = PRIOR_VARIANCE / (1 + PRIOR_VARIANCE)
    log_factors = {f"lbf_variable{number}": pl.lit(0.0) for number in range(1, 11)}
    for number, signal_causes in enumerate(gene_causes, 1):
        signal_z = simulate_z(rng, signal_causes, GENE_LENGTH).ravel()
        log_factors[f"lbf_variable{number}"] = ((np.log(1 - shrinkage) + shrinkage * signal_z**2) / 2).round(
            3
        )
    start = SPACING * pl.lit(pl.Series(gene_starts.repeat(GENE_LENGTH)))
    position = start + SPACING * (pl.int_range(gene_count * GENE_LENGTH) % GENE_LENGTH)
    genes = pl.select(
        molecular_trait_id=pl.format(f"GENE{chromosome}_{{}}", start),
        region=pl.format(f"chr{chromosome}:{{}}-{{}}", start, start + SPACING * GENE_LENGTH),
        variant=pl.format(f"chr{chromosome}_{{}}_G_A", position),
        chromosome=pl.lit(str(chromosome)),
        position=position,
        **log_factors,
    )
    return gwas, regions, genes


def ensure_input_directory(locus_count):
    """Return the directory of the run `gwas` and of genes.parquet. Write them if they are missing."""
    import fastcov as fc

    directory = Path(tempfile.gettempdir(), f"fastcov-bench-coloc-{locus_count}-{fc.__version__}")
    if (directory / "gwas/run.json").exists():
        return directory
    directory.mkdir(exist_ok=True)
    statistics = []
    regions = []
    with tempfile.TemporaryDirectory() as parts:
        for chromosome in range(1, locus_count // LOCI_PER_CHROMOSOME + 1):
            gwas, chromosome_regions, genes = simulate_chromosome(chromosome)
            statistics.append(gwas)
            regions += chromosome_regions
            genes.write_parquet(Path(parts, f"{chromosome:02}.parquet"), compression="lz4")
        pl.scan_parquet(parts).sink_parquet(directory / "genes.parquet", compression_level=1)
    pl.concat(statistics).write_csv(directory / "gwas.tsv", separator="\t")
    fc.run(directory / "gwas.tsv", out=directory / "gwas", regions=regions, learn_effects=False, jobs=1)
    return directory


def measure_run(locus_count):
    """Return the CPU time and peak memory of the command with one job, and what it found."""
    with ProcessPoolExecutor(
        1
    ) as pool:  # a child's peak memory starts at its parent's, which must stay small
        directory = pool.submit(ensure_input_directory, locus_count).result()
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "fastcov", "coloc", directory / "gwas", directory / "genes.parquet"]
        process = subprocess.Popen([*command, "--out", out, "--jobs", "1"], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        info = json.loads(Path(out, "colocalisation.json").read_text())
    return {
        "cpu_seconds": usage.ru_utime + usage.ru_stime,
        "gigabytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9,
        "pairs": sum(info["verdicts"].values()),
        "shared_loci": info["shared_loci"],
    }


def measure_all_runs():
    return {"tenth": measure_run(LOCUS_COUNT // 10), "whole": measure_run(LOCUS_COUNT)}


class ColocalisationRun:
    """Ten times the loci and genes are ten times the overlapping pairs, and a hundred times the possible ones."""

    timeout = 3600

    def setup_cache(self):
        return measure_all_runs()

    track_cpu_seconds = make_tracker("seconds", lambda runs: runs["whole"]["cpu_seconds"])
    track_peak_memory = make_tracker("GB", lambda runs: runs["whole"]["gigabytes"])
    track_peak_memory_of_a_tenth = make_tracker("GB", lambda runs: runs["tenth"]["gigabytes"])
    track_growth_from_a_tenth = make_tracker(
        "times", lambda runs: runs["whole"]["cpu_seconds"] / runs["tenth"]["cpu_seconds"]
    )


if __name__ == "__main__":
    print(json.dumps(measure_all_runs(), indent=1))
