"""Whole processes, as a user starts them."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import to_bed

from .finemapping import StudyArrays
from .timing import measure_median_seconds

ONE_KERNEL_SCRIPT = "import cyclopts, polars, bed_reader, scipy.special, fastcov; fastcov.log_abf([1.0], 1.0)"


def run_python(*arguments, checkout=None, **environment):
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        cwd=checkout,
        check=True,
        capture_output=True,
    )


def run_fastcov(*arguments, **keywords):
    run_python("-m", "fastcov", *arguments, **keywords)


def measure_first_run(arguments, checkout=None):
    """Return the seconds of a command that finds no compiled kernel."""
    with tempfile.TemporaryDirectory() as cache_directory:
        start = time.perf_counter()
        run_fastcov(*arguments, checkout=checkout, NUMBA_CACHE_DIR=cache_directory)
        return time.perf_counter() - start


class Commands:
    timeout = 600

    def setup_cache(self):
        study = StudyArrays(4000)
        variants = {"id": [f"rs{k}" for k in range(4000)], "position": 250 * np.arange(1, 4001)}
        alleles = {"chromosome": ["1"] * 4000, "allele_1": ["A"] * 4000, "allele_2": ["G"] * 4000}
        to_bed(
            "panel.bed",
            study.genotypes,
            alleles | {"sid": variants["id"], "bp_position": variants["position"]},
        )
        columns = {
            "chromosome": "1",
            "effect_allele": "A",
            "other_allele": "G",
            "z": study.z,
            "af": study.af,
            "n": 10_000,
        }
        pl.DataFrame(variants | columns).write_csv("stats.tsv", separator="\t")
        arguments = ["locus", Path("stats.tsv").resolve(), "--panel", Path("panel.bed").resolve()]
        run_fastcov(*arguments)
        return arguments

    def time_import(self, _):
        run_python("-c", "import fastcov; fastcov.finemap")

    def time_demo(self, _):
        run_fastcov("demo")

    def time_locus(self, arguments):
        run_fastcov(*arguments)

    def time_locus_with_plot(self, arguments):
        run_fastcov(*arguments, "--plot", "locus.png")

    def track_help_over_cyclopts_import(self, _):
        return measure_median_seconds(lambda: run_fastcov("--help"), 3) / measure_median_seconds(
            lambda: run_python("-c", "import cyclopts"), 3
        )

    def track_locus_over_one_kernel(self, arguments):
        return measure_median_seconds(lambda: run_fastcov(*arguments), 6) / measure_median_seconds(
            lambda: run_python("-c", ONE_KERNEL_SCRIPT), 6
        )

    def track_first_run_over_second(self, arguments):
        return measure_first_run(arguments) / measure_median_seconds(lambda: run_fastcov(*arguments), 5)

    def track_first_run(self, arguments):
        return measure_first_run(arguments)

    def track_first_run_over_baseline(self, arguments):
        baseline = os.environ.get("FASTCOV_BENCH_BASELINE")
        return measure_first_run(arguments) / measure_first_run(arguments, baseline) if baseline else np.nan

    track_help_over_cyclopts_import.unit = "times"
    track_locus_over_one_kernel.unit = "times"
    track_first_run_over_second.unit = "times"
    track_first_run.unit = "seconds"
    track_first_run_over_baseline.unit = "times"


class QuickStudy:
    params = ["coverage", "thresholds", "known", "unknown", "reweighting", "filters", "methods", "signals"]
    param_names = ["study"]
    timeout = 600
    number = 1
    repeat = 1

    def time_study(self, study):
        with tempfile.TemporaryDirectory() as out:
            run_fastcov("study", study, "--quick", "--out", out)
