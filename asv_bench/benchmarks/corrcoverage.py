"""Time fastcov beside the R package corrcoverage, at equal Monte Carlo error, and print the ratios.

    python -m asv_bench.benchmarks.corrcoverage [--reference DIRECTORY] [--windows DIRECTORY]

It needs `Rscript` on PATH, with corrcoverage installed. Without directories, msprime simulates loci. `--reference`
holds genotypes.npz, expected.json and locus_*.tsv; `--windows` holds NAME.bolt.txt.gz with NAME.bed.

corrcoverage runs at its default of 1,000 simulations. Its Monte Carlo error is computed from the variance
of its estimator, and fastcov gets the simulations that it needs for no larger an error. Our time is that of
a warm call from raw arrays, so checks and factorisation are counted.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import fastcov as fc
from fastcov.study.populations import simulate_cohorts

from .inputs import (
    CASE_COUNT,
    compute_ld_matrix,
    find_variant_with_proxies,
    simulate_z,
    standardise_genotypes,
)
from .r_scripts import has_r_package
from .timing import compute_geometric_mean, make_tracker, measure_median_seconds, print_tables

MEAN_RATIOS = compute_geometric_mean(pl.col("^(×|default /).*$"))
CORRCOVERAGE_SCRIPT = """
directory <- commandArgs(TRUE)[1]
v <- read.table(file.path(directory, "variants"), header = TRUE)
S <- matrix(readBin(file.path(directory, "ld"), "double", nrow(v)^2), nrow(v))
seconds <- function(call) {
  times <- c()
  while (sum(times) < 3) times <- c(times, system.time(capture.output(try(call(), silent = TRUE)))[["elapsed"]])
  median(times)
}
library(corrcoverage)
invisible(loadNamespace("mvtnorm")); invisible(loadNamespace("dplyr"))
cat(
  seconds(function() corrcov_bhat(v$z * v$se, v$se^2, 1, 1, S, thr = 0.95)),
  seconds(function() corrected_cs_bhat(v$z * v$se, v$se^2, 1, 1, S, desired.cov = 0.95))
)
"""


def compute_case_control_se(af, n_cases, n_controls):
    return (2 * af * (1 - af) * n_cases * n_controls / (n_cases + n_controls)) ** -0.5


def simulate_loci(sizes=(200, 1001)):
    """Coalescent LD has many near proxies. Without them coverage is 1, and there is no error to match."""
    rng = np.random.default_rng(0)
    cohort = simulate_cohorts((0,), 1_000_000).studied[:500]
    common = cohort[:, np.abs(cohort.mean(axis=0) - 1) < 0.9]
    for n_variants in sizes:
        genotypes = common[:, :n_variants]
        se = compute_case_control_se(genotypes.mean(axis=0) / 2, CASE_COUNT, CASE_COUNT)
        for effect in (4, 6, 10):
            z = simulate_z(genotypes, find_variant_with_proxies(genotypes), effect, 1, rng)[0]
            yield f"{n_variants} variants", f"μ = {effect}", z, se, genotypes


def read_reference_loci(directory):
    genotypes = np.load(directory / "genotypes.npz")["genotypes"]
    for case in json.loads((directory / "expected.json").read_text()):
        table = pl.read_csv(directory / f"locus_{case['locus']}.tsv", separator="\t")
        se = compute_case_control_se(table["af"].to_numpy(), case["n_cases"], case["n_controls"])
        yield (
            f"{len(se)} variants",
            case["locus"],
            table["z"].to_numpy(),
            se,
            genotypes[:, case["start"] : case["stop"]],
        )


def read_real_windows(directory):
    for path in sorted(directory.glob("*.bolt.txt.gz")):
        name = path.name.split(".")[0]
        panel = fc.open_panel(directory / name)
        variants = fc.load_locus(path, panel=panel).variants
        if variants["z"].abs().max() > 5.45:
            block = panel.read_genotypes(f"{variants['chromosome'][0]}:1-{variants['position'].max()}")
            if not np.array_equal(block.positions, variants["position"]):
                raise SystemExit(f"{path} and its panel must list the same variants, in one order.")
            z = variants["z"].to_numpy() * np.where(variants["match"] == "swapped", -1, 1)
            yield "real windows", name, z, variants["se"].to_numpy(), block.matrix


def time_corrcoverage(z, se, genotypes):
    with tempfile.TemporaryDirectory() as directory:
        pl.DataFrame({"z": z, "se": se}).write_csv(Path(directory, "variants"), separator=" ")
        compute_ld_matrix(genotypes).tofile(Path(directory, "ld"))
        output = subprocess.run(
            ["Rscript", "-e", CORRCOVERAGE_SCRIPT, directory], capture_output=True, text=True, check=True
        )
    return map(float, output.stdout.split())


def estimate_corrcoverage_error(z, se, genotypes, draw_count=4000):
    """Estimate corrcov's standard deviation: every candidate on each of 1,000 draws, with ties in a fixed order."""
    scaled = standardise_genotypes(genotypes)
    rng = np.random.default_rng(0)
    pp = fc.posteriors(fc.log_abf(z, se))
    candidates = np.flatnonzero(pp > 0.001)
    covered = np.zeros(draw_count)
    noise = rng.standard_normal((draw_count, len(scaled))) @ scaled
    tie_breaker = -1e-9 * np.arange(len(z))
    for causal in candidates:
        repeats = fc.posteriors(
            fc.log_abf(noise + np.abs(z) @ pp * (scaled[:, causal] @ scaled), se) + tie_breaker
        )
        covered += pp[causal] * ((repeats * (repeats > repeats[:, [causal]])).sum(axis=1) <= 0.95)
    return covered.std() / pp[candidates].sum() / np.sqrt(1000)


def compare_locus(group, name, z, se, genotypes):
    matrix = None if len(z) > 2000 else compute_ld_matrix(genotypes)

    def run_fastcov(**options):
        ld = fc.LD.from_genotypes(genotypes) if matrix is None else matrix
        result = fc.finemap(fc.Locus(z=z, se=se, ld=ld), prior_sd=0.2, **options)
        _ = result.standard.coverage  # the simulation runs on first access
        return result

    error = estimate_corrcoverage_error(z, se, genotypes)
    n_sims = max(
        200, int(10**6 * (run_fastcov(method="published", n_sims=10**6).standard.coverage_se / error) ** 2)
    )
    fastcov_error = np.std(
        [run_fastcov(method="published", n_sims=n_sims, rng=seed).standard.coverage for seed in range(400)]
    )
    seconds = measure_median_seconds(lambda: run_fastcov(method="published", n_sims=n_sims))
    corrcov, corrected_cs = time_corrcoverage(z, se, genotypes)
    published = run_fastcov(method="published", n_sims=1000)
    default = run_fastcov()
    published_seconds = measure_median_seconds(lambda: run_fastcov(method="published", n_sims=1000))
    default_seconds = measure_median_seconds(run_fastcov)
    equal_error_n_sims = max(
        200, int(1000 * (published.standard.coverage_se / default.standard.coverage_se) ** 2)
    )
    return {
        "group": group,
        "locus": name,
        "corrcov sd ‰": 1000 * error,
        "fastcov sd ‰": 1000 * fastcov_error,
        "n_sims": n_sims,
        "corrcov s": corrcov,
        "corrected_cs s": corrected_cs,
        "published ms": 1000 * seconds,
        "default ms": 1000 * default_seconds,
        "× corrcov": corrcov / seconds,
        "× corrected_cs": corrected_cs / seconds,
        "default / 1,000": default_seconds / published_seconds,
        "default / equal error": default_seconds
        / measure_median_seconds(lambda: run_fastcov(method="published", n_sims=equal_error_n_sims)),
    }


class AgainstCorrcoverage:
    """Simulated loci of 1,001 variants."""

    timeout = 3600

    def setup_cache(self):
        if not has_r_package("corrcoverage"):
            return {}
        table = pl.DataFrame([compare_locus(*locus) for locus in simulate_loci([1001])])
        return table.select(MEAN_RATIOS).row(0, named=True)

    def setup(self, means):
        if not means:
            raise NotImplementedError("needs Rscript with corrcoverage")  # how asv is told to skip

    track_over_corrcov = make_tracker("times", lambda means: means["× corrcov"])
    track_over_corrected_cs = make_tracker("times", lambda means: means["× corrected_cs"])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--windows", type=Path)
    arguments = parser.parse_args()
    if not has_r_package("corrcoverage"):
        raise SystemExit("This needs Rscript on PATH, with the package corrcoverage installed.")
    loci = []
    if arguments.reference:
        loci += read_reference_loci(arguments.reference)
    if arguments.windows:
        loci += read_real_windows(arguments.windows)
    table = pl.DataFrame([compare_locus(*locus) for locus in loci or simulate_loci()])
    print_tables(table, table.group_by("group", maintain_order=True).agg(MEAN_RATIOS))


if __name__ == "__main__":
    main()
