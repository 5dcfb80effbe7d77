"""Held-out log-loss of fit_calibration against mgcv's GAM, on fresh simulations. Needs Rscript with mgcv.

python asv_bench/compare_curves.py [--genotypes FILE.npz] [--samples N] [--seed N]
"""

import argparse

import numpy as np
from benchmarks.inputs import simulate_genotypes, simulate_sets
from benchmarks.r_scripts import run_mgcv

from fastcov.research.calibration import fit_calibration

TEST_ROW_COUNT = 2000
VARIANT_COUNT = 100
THRESHOLDS = [0.5, 0.6, 0.8, 0.9, 0.95, 0.99]


def simulate_sample(genotypes, row_count, rng):
    """Simulate sets at a window, a causal variant, an effect and a threshold that are all drawn at random."""
    start = rng.integers(genotypes.shape[1] - VARIANT_COUNT + 1)
    window = genotypes[:, start : start + VARIANT_COUNT]
    return simulate_sets(
        window, rng.integers(VARIANT_COUNT), rng.uniform(1, 8), rng.choice(THRESHOLDS), row_count, rng
    )


def compute_log_loss(predicted, covered):
    """Return each sample's mean log-loss. Both programs can predict 0 or 1, so a row's loss is capped."""
    return -np.log(np.maximum(np.where(covered, predicted, 1 - predicted), 1e-6)).mean(axis=1)


def compare_log_losses(genotypes, row_count, sample_count, rng):
    samples = [simulate_sample(genotypes, row_count + TEST_ROW_COUNT, rng) for _ in range(sample_count)]
    all_claimed, all_covered = zip(*samples, strict=True)
    claimed, test_claimed = np.hsplit(np.array(all_claimed), [row_count])
    covered, test_covered = np.hsplit(np.array(all_covered), [row_count])
    fastcov_values = np.array(
        [fit_calibration(claimed[i], covered[i]).predict(test_claimed[i]) for i in range(sample_count)]
    )
    mgcv_values = run_mgcv(
        "predict_samples", claimed=claimed.T, covered=covered.T, new_claimed=test_claimed.T
    ).reshape(test_claimed.shape)
    return compute_log_loss(fastcov_values, test_covered), compute_log_loss(mgcv_values, test_covered)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genotypes", help="holds `genotypes`, samples × variants (default: simulated)")
    parser.add_argument("--samples", type=int, default=100, help="samples of each size")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    genotypes = np.load(options.genotypes)["genotypes"] if options.genotypes else simulate_genotypes(1000)
    rng = np.random.default_rng(options.seed)
    print("rows\tfastcov\tmgcv\tdifference\tse\tmedian difference")
    for row_count in (100, 500, 5000):
        fastcov_values, mgcv_values = compare_log_losses(genotypes, row_count, options.samples, rng)
        difference = fastcov_values - mgcv_values
        statistics = (
            fastcov_values.mean(),
            mgcv_values.mean(),
            difference.mean(),
            difference.std(ddof=1) / len(difference) ** 0.5,
            np.median(difference),
        )
        print(row_count, *(f"{value:.5f}" for value in statistics), sep="\t", flush=True)


if __name__ == "__main__":
    main()
