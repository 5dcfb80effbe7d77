"""Testing pairs of traits beside `coloc.bf_bf`. `python -m asv_bench.benchmarks.colocalisation` prints the times.

It needs `Rscript` with coloc 5. One GWAS locus meets many genes, each of which lacks a twentieth of its variants. Both
programs get the same Bayes factors in memory, join the variants of every pair, and compute H0 to H4.
"""

import numpy as np
import polars as pl

import fastcov as fc
from fastcov.analysis.colocalisation import TraitLocus, compare_loci
from fastcov.analysis.colocalisation.result import compute_hypotheses
from fastcov.study.coloc import has_coloc, run_bf_bf

from .timing import compute_geometric_mean, make_tracker, measure_min_seconds, print_tables

VARIANT_COUNT = 5000
GENE_COUNT = 10
SIGNAL_COUNTS = (1, 3, 10)
MISSING_FRACTION = 0.05
ADJACENT_R = 0.98


def simulate_bayes_factors(causes, rng):
    """Return a row for each of the `causes`, with NaN at the variants that the trait lacks."""
    distances = np.abs(np.arange(VARIANT_COUNT) - causes[:, None])
    z = rng.uniform(6, 14, (len(causes), 1)) * ADJACENT_R**distances + 0.3 * rng.standard_normal(
        distances.shape
    )
    is_missing = rng.random(VARIANT_COUNT) < MISSING_FRACTION
    is_missing[causes] = False
    return np.where(is_missing, np.nan, fc.log_abf(z, 0.02))


def build_trait(log_bayes_factors):
    rows = np.flatnonzero(~np.isnan(log_bayes_factors[0]))
    variants = pl.DataFrame({"id": rows.astype(str), "position": 200 * rows})
    variants = variants.with_columns(effect_allele=pl.lit("A"), other_allele=pl.lit("G"))
    return TraitLocus.from_bayes_factors(variants, log_bayes_factors[:, rows])


def compare_programs(signal_count):
    """Time a pair of traits with `signal_count` signals each. The first gene shares a cause with the GWAS."""
    rng = np.random.default_rng(signal_count)
    causes = rng.integers(VARIANT_COUNT, size=(1 + GENE_COUNT, signal_count))
    causes[1, 0] = causes[0, 0]
    gwas_factors, *gene_factors = (simulate_bayes_factors(row, rng) for row in causes)
    gwas = build_trait(gwas_factors)
    genes = list(map(build_trait, gene_factors))

    def time_pair(get_genes, **options):
        def run_tests():
            for gene in get_genes():
                compute_hypotheses(compare_loci(gwas, gene, **options), 1e-4, 1e-4, 5e-6)

        return measure_min_seconds(run_tests) / GENE_COUNT

    tests = run_bf_bf([(gwas_factors, factors) for factors in gene_factors])
    return {
        "signals": signal_count,
        "coloc_ms": 1e3 * float(np.median([test.seconds for test in tests])),
        "test_ms": 1e3 * time_pair(lambda: genes, min_coincidence=np.inf),
        "with_sets_ms": 1e3 * time_pair(lambda: genes),
        "with_indexing_ms": 1e3 * time_pair(lambda: map(build_trait, gene_factors)),
    }


def measure_all_sizes():
    return pl.DataFrame(map(compare_programs, SIGNAL_COUNTS)).with_columns(
        (pl.col("coloc_ms") / pl.col(f"{name}_ms")).alias(f"{name}_ratio")
        for name in ("test", "with_sets", "with_indexing")
    )


class AgainstColoc:
    timeout = 600

    def setup_cache(self):
        return (
            measure_all_sizes().select(compute_geometric_mean(pl.all())).row(0, named=True)
            if has_coloc()
            else {}
        )

    def setup(self, means):
        if not means:
            raise NotImplementedError("needs Rscript with coloc 5")  # how asv is told to skip

    track_testing_pairs = make_tracker("times", lambda means: means["test_ratio"])
    track_with_shared_sets = make_tracker("times", lambda means: means["with_sets_ratio"])
    track_with_indexing = make_tracker("times", lambda means: means["with_indexing_ratio"])


if __name__ == "__main__":
    print_tables(measure_all_sizes())
