"""`fastcov run` on a simulated GWAS of 10 million gzipped rows and 1,000 loci of about 4,000 variants.

The inputs, about 2 GB, are made once and kept in the system's temporary directory. FASTCOV_BENCH_LOCI sets
another number of loci, with 10,000 rows for each. A second GWAS, a quarter the size, has 1 to 5 causes a locus, and
frequencies that differ from the panel's as those of other samples do.

`python -m asv_bench.benchmarks.whole_gwas` prints the same figures without asv. With FASTCOV_BENCH_BASELINE, the
directory of another checkout, that one runs on the same files.
"""

import contextlib
import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import to_bed
from scipy.special import ndtr

from .inputs import simulate_genotypes, standardise_genotypes
from .timing import make_tracker

LOCUS_COUNT = int(os.environ.get("FASTCOV_BENCH_LOCI", 1000))
SEVERAL_CAUSE_LOCUS_COUNT = LOCUS_COUNT // 4
BLOCK_SIZE = 10_000
SPACING = 260
SAMPLE_COUNT = 500
STUDY_SIZE = 400_000
COLUMNS = "CHR SNP POS A1 A2 N AF1 BETA SE P"
READ_SETUP = "from fastcov.io import read_sumstats as read"
SCAN_SETUP = "import polars as pl; read = lambda path: pl.scan_csv(path, separator='\\t').collect()"


class Block:
    """10,000 variants whose LD every locus shares. Each has its own causal variant and noise."""

    def __init__(self, directory):
        # Independent segments keep a small panel's chance correlations out of the statistics.
        segments = [simulate_genotypes(BLOCK_SIZE // 10, SAMPLE_COUNT, seed) for seed in range(10)]
        self.scaled = [standardise_genotypes(genotypes) for genotypes in segments]
        genotypes = np.hstack(segments)
        self.af = genotypes.mean(axis=0) / 2
        to_bed(directory / "block.bed", genotypes)
        self.bed = (directory / "block.bed").read_bytes()
        self.fam = (directory / "block.fam").read_bytes()

    def simulate_z(self, cause_count, rng):
        traits = rng.standard_normal((10, SAMPLE_COUNT))
        for _ in range(cause_count):
            causal = rng.choice(np.flatnonzero(np.abs(self.af[5000:6000] - 0.5) < 0.45))
            column = self.scaled[5][:, causal]
            traits[5] += (5.6 + rng.exponential(3) - traits[5] @ column) * column
        return self._correlate_traits(traits)

    def simulate_frequencies(self, rng):
        """Return those of a study for which the panel is a matched sample."""
        deviations = self._correlate_traits(rng.standard_normal((10, SAMPLE_COUNT)))
        return np.sin(np.arcsin(np.sqrt(self.af)) + deviations / np.sqrt(8 * SAMPLE_COUNT)) ** 2

    def _correlate_traits(self, traits):
        return np.concatenate([row @ scaled for row, scaled in zip(traits, self.scaled, strict=True)])


def write_chromosome(directory, chromosome, block, locus_count, first_row, max_cause_count):
    """Write its panel, and return its statistics."""
    rng = np.random.default_rng(chromosome)
    rows = np.arange(locus_count * BLOCK_SIZE)
    z = np.concatenate([block.simulate_z(1 + index % max_cause_count, rng) for index in range(locus_count)])
    af = np.tile(
        block.af if max_cause_count == 1 else block.simulate_frequencies(rng).clip(1e-4, 1 - 1e-4),
        locus_count,
    )
    se = (2 * STUDY_SIZE * af * (1 - af)) ** -0.5
    ids = "rs" + pl.Series(rows + first_row).cast(pl.String)
    values = [
        chromosome,
        ids,
        (rows + 1) * SPACING,
        "A",
        "G",
        STUDY_SIZE,
        af,
        z * se,
        se,
        2 * ndtr(-np.abs(z)),
    ]
    table = pl.DataFrame(dict(zip(COLUMNS.split(), values, strict=True)))
    prefix = directory / f"chr{chromosome}"
    calls = np.frombuffer(block.bed[3:], np.uint8).reshape(BLOCK_SIZE, -1)
    shuffled = [
        rng.permutation(calls, axis=1).tobytes() for _ in range(locus_count)
    ]  # or loci would be in LD
    prefix.with_suffix(".bed").write_bytes(b"".join([block.bed[:3], *shuffled]))
    prefix.with_suffix(".fam").write_bytes(block.fam)
    bim = table.select("CHR", "SNP", pl.lit(0), "POS", "A1", "A2")
    bim.write_csv(prefix.with_suffix(".bim"), separator="\t", include_header=False)
    return table.with_columns(pl.col(pl.Float64).round_sig_figs(6))


def ensure_input_directory(locus_count, max_cause_count=1):
    """Return the directory of gwas.gz and of a complete panel for each chromosome. Write them if missing."""
    directory = Path(tempfile.gettempdir(), f"fastcov-bench-gwas-{locus_count}-{max_cause_count}")
    if not (directory / "gwas.gz").exists():
        directory.mkdir(exist_ok=True)
        block = Block(directory)
        with gzip.open(directory / "partial.gz", "wb", compresslevel=1) as file:
            for chromosome, loci in enumerate(
                np.array_split(np.arange(locus_count), min(locus_count, 22)), 1
            ):
                table = write_chromosome(
                    directory, chromosome, block, len(loci), loci[0] * BLOCK_SIZE, max_cause_count
                )
                file.write(table.write_csv(separator="\t", include_header=chromosome == 1).encode())
        (directory / "partial.gz").rename(directory / "gwas.gz")
    return directory


def measure_run(locus_count, jobs, checkout=None, max_cause_count=1):
    """Return the command's elapsed time, the peak total memory of its processes, and its locus count."""
    import psutil

    directory = ensure_input_directory(locus_count, max_cause_count)
    peak_bytes = 0
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "fastcov", "run", directory / "gwas.gz", "--out", out]
        command += ["--panel", directory / "chr{chrom}.bed", "--jobs", str(jobs)]
        start = time.perf_counter()
        process = psutil.Popen(command, cwd=checkout, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                process_tree = [process, *process.children(recursive=True)]
                peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in process_tree))
            time.sleep(0.1)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise RuntimeError(f"{command} failed")
        output_locus_count = sum(json.loads(Path(out, "run.json").read_text())["summary"]["loci"].values())
    return {"seconds": seconds, "gigabytes": peak_bytes / 1e9, "loci": output_locus_count}


def time_reader(setup, path):
    """Return the minimum time of three calls of the `read` that `setup` defines, in a subprocess."""
    timing_expression = "timeit.repeat(lambda: read(sys.argv[1]), number=1, repeat=3)"
    script = f"{setup}; import sys, timeit; print(min({timing_expression}))"
    return float(subprocess.check_output([sys.executable, "-c", script, path]))


def measure_all_runs():
    measure_run(2, 1)  # compiles the kernels
    path = ensure_input_directory(LOCUS_COUNT) / "gwas.gz"
    baseline = os.environ.get("FASTCOV_BENCH_BASELINE")
    if baseline:
        measure_run(2, 1, baseline)
    return {
        "read": time_reader(READ_SETUP, path),
        "scan": time_reader(SCAN_SETUP, path),
        "tenth": measure_run(LOCUS_COUNT // 10, 2),
        "one job": measure_run(LOCUS_COUNT, 1),
        "two jobs": measure_run(LOCUS_COUNT, 2),
        "baseline": measure_run(LOCUS_COUNT, 2, baseline) if baseline else {"seconds": np.nan},
        "several causes": measure_run(SEVERAL_CAUSE_LOCUS_COUNT, 2, None, 5),
        "several causes, baseline": measure_run(SEVERAL_CAUSE_LOCUS_COUNT, 2, baseline, 5)
        if baseline
        else {"seconds": np.nan},
    }


class WholeRun:
    """Each run is made once, and the figures are ratios among them."""

    timeout = 7200

    def setup_cache(self):
        return measure_all_runs()

    track_seconds_on_one_job = make_tracker("seconds", lambda runs: runs["one job"]["seconds"])
    track_seconds_on_two_jobs = make_tracker("seconds", lambda runs: runs["two jobs"]["seconds"])
    track_speed_up = make_tracker(
        "times", lambda runs: runs["one job"]["seconds"] / runs["two jobs"]["seconds"]
    )
    track_speed_over_baseline = make_tracker(
        "times", lambda runs: runs["baseline"]["seconds"] / runs["two jobs"]["seconds"]
    )
    track_seconds_with_several_causes = make_tracker(
        "seconds", lambda runs: runs["several causes"]["seconds"]
    )
    track_speed_over_baseline_with_several_causes = make_tracker(
        "times", lambda runs: runs["several causes, baseline"]["seconds"] / runs["several causes"]["seconds"]
    )
    track_growth_from_a_tenth = make_tracker(
        "times", lambda runs: runs["two jobs"]["seconds"] / runs["tenth"]["seconds"]
    )
    track_reading_over_bare_scan = make_tracker("times", lambda runs: runs["read"] / runs["scan"])
    track_peak_memory = make_tracker(
        "GB", lambda runs: max(runs[name]["gigabytes"] for name in ("one job", "two jobs"))
    )


if __name__ == "__main__":
    measurements = measure_all_runs()
    print(json.dumps(measurements, indent=1))
    for name, track in vars(WholeRun).items():
        if name.startswith("track_"):
            print(f"{name.removeprefix('track_')}: {track(None, measurements):.2f} {track.unit}")
