"""The throughput of the simulation's two hot spots, against the peak of one core."""

import time
from unittest import mock

import numpy as np

from fastcov.kernels.parallel import limit_threads
from fastcov.simulation import simulator_numba_fns

from .finemapping import StudyArrays
from .timing import measure_min_seconds


def measure_gigaflops(row_count, inner_count, column_count):
    first_operand = np.ones((row_count, inner_count), np.float32)
    second_operand = np.ones((column_count, inner_count), np.float32)
    with limit_threads(1):
        return (
            2e-9
            * row_count
            * inner_count
            * column_count
            / measure_min_seconds(lambda: first_operand @ second_operand.T)
        )


class Limits:
    def track_large_product_gigaflops(self):
        return measure_gigaflops(2000, 2000, 2000)

    def track_noise_product_gigaflops(self):
        """The shape of one block of draws at 4,000 distinct variants and 500 samples."""
        return measure_gigaflops(128, 500, 4000)

    def track_pass_nanoseconds_per_variant_and_study(self):
        """With no signal, no variant is left out and every study ranks eight candidates."""
        arrays = StudyArrays(5000, "none")
        kernel = simulator_numba_fns.score_replicates
        seconds = []
        arrays.compute_coverage()

        def time_kernel(*arguments):
            start = time.perf_counter()
            kernel(*arguments)
            seconds.append(time.perf_counter() - start)

        with mock.patch.object(simulator_numba_fns, "score_replicates", time_kernel):
            arrays.compute_coverage(n_sims=20_000, n_threads=1)
        return 1e9 * sum(seconds) / (5000 * 20_000)

    track_large_product_gigaflops.unit = track_noise_product_gigaflops.unit = "GFLOP/s"
    track_pass_nanoseconds_per_variant_and_study.unit = "ns"
