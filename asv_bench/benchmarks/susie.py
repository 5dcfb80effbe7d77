"""`finemap_signals` beside the fastest call of `susie_rss`, on one thread each and both from genotypes.

`python -m asv_bench.benchmarks.susie` prints the times. It needs msprime, and `Rscript` with susieR 0.16 or later.
The loci are those of `fastcov study signals`, with a matched panel of 500 and 1 to 5 causes in turn. SuSiE's time is
that of `susie_rss(z, X = X, n = N, R_finite = 500)` with `options(matprod = "blas")`, after a call to warm up.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import fastcov as fc
from fastcov.kernels.parallel import limit_threads
from fastcov.study.multi_cause_loci import simulate_multi_cause_loci
from fastcov.study.populations import simulate_cohorts
from fastcov.study.scenarios import Scenario
from fastcov.study.susie import has_susie

from .timing import compute_geometric_mean, make_tracker, measure_median_seconds, print_tables

REGION_COUNTS = {1000: 18, 4000: 1, 10_000: 1}  # by size; with five loci each, 100 loci in all
CAUSE_COUNTS = (1, 2, 3, 4, 5)
SEED = 7
BASE_PAIRS_PER_VARIANT = 290
SUSIE_SCRIPT = """
arguments <- commandArgs(TRUE)
sizes <- as.numeric(arguments[-1])
options(matprod = "blas")
values <- file(arguments[1], "rb")
X <- matrix(readBin(values, "double", sizes[1] * sizes[2]), sizes[1], byrow = TRUE)
fit <- function(z, X) suppressMessages(suppressWarnings(susieR::susie_rss(z, X = X, n = sizes[3], R_finite = nrow(X))))
while (length(z <- readBin(values, "double", ncol(X)))) {
  fit(z[1:50], X[, 1:50])
  cat(system.time(fit(z, X))[["elapsed"]], "")
}
"""


def time_susie(truth):
    """Return the seconds of each locus of a region."""
    is_polymorphic = np.ptp(truth.panel, axis=0) > 0
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "values")
        np.vstack([truth.panel, truth.beta / truth.se])[:, is_polymorphic].copy("C").tofile(path)
        sizes = map(str, [len(truth.panel), is_polymorphic.sum(), truth.n])
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        output = subprocess.check_output(["Rscript", "-e", SUSIE_SCRIPT, path, *sizes], env=environment)
    return map(float, output.split())


def time_fastcov(truth, index, attribute):
    def run_fastcov():
        ld = fc.LD.from_genotypes(truth.panel)
        locus = fc.Locus(beta=truth.beta[index], se=truth.se[index], af=truth.af, n=truth.n, ld=ld)
        signals = fc.finemap_signals(locus, n_threads=1)
        return signals.pip, [
            (signal.corrected.ids, getattr(signal.corrected, attribute)) for signal in signals
        ]

    with limit_threads(1):
        return measure_median_seconds(run_fastcov, 0)


def compare_region(size, region):
    cohorts = simulate_cohorts((SEED, size, region), size * BASE_PAIRS_PER_VARIANT)
    scenario = Scenario("matched", cause_counts=CAUSE_COUNTS)
    truth = simulate_multi_cause_loci(
        cohorts, scenario, len(CAUSE_COUNTS), np.random.default_rng([SEED, region])
    )
    for index, susie_seconds in enumerate(time_susie(truth)):
        yield {
            "size": size,
            "causes": len(truth.causes[index]),
            "variants": len(truth.af),
            "susie": susie_seconds,
            "sets": time_fastcov(truth, index, "probability"),
            "with coverage": time_fastcov(truth, index, "coverage"),
        }


def measure_all_loci():
    regions = ((size, region) for size, count in REGION_COUNTS.items() for region in range(count))
    return pl.DataFrame([row for region in regions for row in compare_region(*region)]).with_columns(
        ratio=pl.col("susie") / pl.col("sets"), coverage_ratio=pl.col("susie") / pl.col("with coverage")
    )


def summarise_loci(loci, column):
    means = compute_geometric_mean(pl.exclude("size", "causes"))
    return loci.group_by(column).agg(means, worst_ratio=pl.col("ratio").min()).sort(column)


class AgainstSusie:
    params = list(REGION_COUNTS)
    param_names = ("variants",)
    timeout = 7200

    def setup_cache(self):
        return (
            summarise_loci(measure_all_loci(), "size").rows_by_key("size", named=True, unique=True)
            if has_susie()
            else {}
        )

    def setup(self, means, size):
        if not means:
            raise NotImplementedError("needs Rscript with susieR 0.16")  # how asv is told to skip

    track_sets = make_tracker("times", lambda means, size: means[size]["ratio"])
    track_worst_locus = make_tracker("times", lambda means, size: means[size]["worst_ratio"])
    track_with_coverage = make_tracker("times", lambda means, size: means[size]["coverage_ratio"])


if __name__ == "__main__":
    table = measure_all_loci()
    print_tables(table.sort("ratio").head(), summarise_loci(table, "size"), summarise_loci(table, "causes"))
