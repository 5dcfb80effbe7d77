"""The lab's largest study, beside the same experiment in vectorised NumPy."""

import tempfile

import numpy as np
import polars as pl

import fastcov as fc
from fastcov.study import STUDIES

from .inputs import compute_log_bayes_factors, simulate_genotypes, standardise_genotypes
from .timing import measure_min_seconds

DESIGN = STUDIES["coverage"].default_design
GENOTYPES = simulate_genotypes(100)


def run_fastcov_study(n_sims):
    with tempfile.TemporaryDirectory() as out:
        design = {"size": n_sims // 4, "samples": [(5000, 5000)], "n_regions": 1}
        fc.run_study("coverage", out, panels=GENOTYPES, figures=False, **design)


def simulate_numpy_blocks(block_count, ld, ld_factor, rng):
    causal = rng.integers(len(ld), size=block_count).repeat(100)
    rows = np.arange(100 * block_count)
    log_abf = compute_log_bayes_factors(
        rng.standard_normal((len(rows), len(ld))) @ ld_factor + 3 * ld[causal], GENOTYPES
    )
    pp = np.exp(log_abf - log_abf.max(axis=1, keepdims=True))
    pp /= pp.sum(axis=1, keepdims=True)
    for order in (
        np.argsort(-pp, axis=1),
        rng.permuted(np.broadcast_to(np.arange(len(ld)), pp.shape), axis=1),
    ):
        cumulative_pp = np.take_along_axis(pp, order, axis=1).cumsum(axis=1)
        rank = (order == causal[:, None]).argmax(axis=1)
        for threshold in DESIGN.thresholds:
            last = (cumulative_pp > threshold).argmax(axis=1)
            columns = {"size": last + 1, "claimed": cumulative_pp[rows, last], "empirical": rank <= last}
            yield pl.DataFrame(
                {name: values.reshape(-1, 100).mean(axis=1) for name, values in columns.items()}
            )


def run_numpy_study(n_sims):
    scaled = standardise_genotypes(GENOTYPES)
    rng = np.random.default_rng(0)
    ld = scaled.T @ scaled
    ld_factor = np.linalg.qr(scaled).R
    blocks = [
        table for _ in range(n_sims // 10_000) for table in simulate_numpy_blocks(100, ld, ld_factor, rng)
    ]
    with tempfile.TemporaryFile() as file:
        pl.concat(blocks).write_csv(file)


class CoverageStudy:
    params = [200_000, 800_000, 3_200_000]
    param_names = ["n_sims"]
    timeout = 600

    def setup(self, _):
        run_fastcov_study(4000)

    def time_study(self, n_sims):
        run_fastcov_study(n_sims)

    def peakmem_study(self, n_sims):
        run_fastcov_study(n_sims)


class CoverageStudyAgainstNumpy:
    unit = "times"
    timeout = 600

    def track_speedup(self):
        return measure_min_seconds(lambda: run_numpy_study(800_000)) / measure_min_seconds(
            lambda: run_fastcov_study(800_000)
        )
