"""Calibration curves, beside the same procedures in R with mgcv."""

import numpy as np

from fastcov import Locus, finemap, fit_calibration, fit_calibration_by_threshold, leave_one_out

from .inputs import CASE_COUNT, compute_ld_matrix, simulate_genotypes, simulate_sets, simulate_z
from .r_scripts import has_r_package, run_mgcv
from .timing import measure_min_seconds

VARIANT_COUNT = 100
SIMULATION_COUNT = 500


def simulate_sample(row_count):
    """Both outcomes are frequent: mgcv is far slower when nearly all are covered, which would inflate the ratio."""
    return simulate_sets(simulate_genotypes(VARIANT_COUNT), 50, 2.5, 0.6, row_count, np.random.default_rng(0))


def simulate_locus():
    genotypes = simulate_genotypes(VARIANT_COUNT)
    z = simulate_z(genotypes, 50, 5.0, 1, np.random.default_rng(0))[0]
    return {"z": z, "af": genotypes.mean(axis=0) / 2, "ld": compute_ld_matrix(genotypes)}


def finemap_with_gam(arrays):
    locus = Locus(**arrays, n_cases=CASE_COUNT, n_controls=CASE_COUNT)
    return finemap(locus, method="gam", n_sims=SIMULATION_COUNT)


class Curve:
    params = [100, 500, 5000]
    param_names = ["row_count"]

    def setup(self, row_count):
        self.sample = simulate_sample(row_count)
        fit_calibration(*self.sample)

    def time_fit(self, _):
        fit_calibration(*self.sample)

    def time_fit_by_threshold(self, row_count):
        fit_calibration_by_threshold(*self.sample, np.resize([0.5, 0.6], row_count))

    def time_leave_one_out(self, _):
        leave_one_out(*self.sample)


class AgainstMgcv:
    """R times itself, so its start-up does not count."""

    unit = "times"
    timeout = 300

    def setup(self):
        if not has_r_package("mgcv"):
            raise NotImplementedError("needs Rscript with mgcv")  # how asv is told to skip

    def track_leave_one_out_speedup(self):
        claimed, covered = simulate_sample(100)
        seconds, _ = run_mgcv("leave_one_out", claimed=claimed, covered=covered)
        return seconds / measure_min_seconds(lambda: leave_one_out(claimed, covered))

    def track_unknown_variant_speedup(self):
        arrays = simulate_locus()
        seconds, _ = run_mgcv(
            "estimate_unknown_variant", **arrays, n_each=CASE_COUNT, n_sims=SIMULATION_COUNT
        )
        return seconds / measure_min_seconds(lambda: finemap_with_gam(arrays))
