"""`fastcov qtl` beside QTLtools' pass of 1,000 permutations and `susie()` on the significant genes.

It needs QTLtools, plink2, bgzip, tabix, `Rscript` with susieR, and real data: FASTCOV_BENCH_QTL names a directory with
genotypes.bed, phenotypes.bed.gz and covariates.txt.gz, of one chromosome. The others' times are extrapolated from a
sample of the genes, less their start-up. All times are CPU times on one core, with file conversions left out.
`python -m asv_bench.benchmarks.qtl` prints the figures without asv; `--no-growth` skips the run of ten times the genes.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import fastcov as fc
from fastcov.analysis.gene_level import normalise_ranks
from fastcov.data.covariates import build_covariate_basis, project_out_covariates
from fastcov.io.qtl.cohort import find_indices, match_samples
from fastcov.io.qtl.covariates import read_covariates
from fastcov.io.qtl.phenotypes import read_phenotypes

from .r_scripts import has_r_package
from .timing import make_tracker

DEFAULT_DATA = Path(__file__).resolve().parents[3] / "shared/data/qtl_geuvadis_chr22"
DATA = Path(os.environ.get("FASTCOV_BENCH_QTL", DEFAULT_DATA))
QTLTOOLS_GENE_COUNT = 30
SUSIE_GENE_COUNT = 10
COPY_COUNT = 10
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), "1")
SUSIE_SCRIPT = """
arguments <- commandArgs(TRUE)
invisible(loadNamespace("susieR"))
for (path in arguments[-1]) {
  values <- matrix(readBin(path, "double", file.size(path) / 8), as.numeric(arguments[1]))
  X <- values[, -1]
  cat(sum(system.time(suppressWarnings(susieR::susie(X, values[, 1])))[1:2]), "")
}
"""


def measure_command(*command):
    """Return the CPU seconds and the peak gigabytes of a command."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | ONE_THREAD)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise RuntimeError(f"{command} failed")
    return {"seconds": usage.ru_utime + usage.ru_stime, "gigabytes": usage.ru_maxrss / 1e6}


def measure_fastcov(genotypes, phenotypes, out):
    files = ["--genotypes", genotypes, "--phenotypes", phenotypes, "--covariates", DATA / "covariates.txt.gz"]
    return measure_command(sys.executable, "-m", "fastcov", "qtl", *files, "--out", out, "--jobs", "1")


def read_phenotype_lines():
    return gzip.decompress((DATA / "phenotypes.bed.gz").read_bytes()).decode().splitlines(keepends=True)


def select_evenly(items, count):
    return [items[int((index + 0.5) * len(items) / count)] for index in range(count)]


def measure_qtltools(directory):
    """Return the seconds for all genes. A nominal pass over the same sample stands for the start-up."""
    header, *lines = read_phenotype_lines()
    bed = directory / "sample.bed"
    bed.write_text("".join([header, *select_evenly(lines, QTLTOOLS_GENE_COUNT)]))
    vcf = directory / "genotypes.vcf.gz"
    chromosome_style = "chr26" if lines[0].startswith("chr") else "26"
    export = ["--export", "vcf", "bgz", "id-paste=iid", "--output-chr", chromosome_style]
    measure_command("plink2", "--bfile", DATA / "genotypes", *export, "--out", directory / "genotypes")
    measure_command("bgzip", bed)
    measure_command("tabix", vcf)
    measure_command("tabix", f"{bed}.gz")
    command = [
        "QTLtools",
        "cis",
        "--vcf",
        vcf,
        "--bed",
        f"{bed}.gz",
        "--cov",
        DATA / "covariates.txt.gz",
        "--normal",
    ]
    start_up = measure_command(*command, "--nominal", "1e-10", "--out", directory / "nominal")["seconds"]
    total = measure_command(*command, "--permute", "1000", "--out", directory / "permuted")["seconds"]
    return start_up + (total - start_up) * len(lines) / QTLTOOLS_GENE_COUNT


def measure_susie(directory, loci):
    """Return the seconds for all `loci`, on the adjusted genotypes and phenotypes."""
    phenotypes = read_phenotypes(DATA / "phenotypes.bed.gz")
    covariates = read_covariates(DATA / "covariates.txt.gz", phenotypes.sample_ids)
    cohort, _ = match_samples(fc.open_panel(DATA / "genotypes.bed"), phenotypes, covariates)
    basis = build_covariate_basis(cohort.covariates)
    columns = find_indices(cohort.sample_ids, phenotypes.sample_ids)
    values = dict(zip((position.trait for position in phenotypes.positions), phenotypes.values, strict=True))
    paths = []
    for trait, *region in select_evenly(loci["trait", "chromosome", "start", "end"].rows(), SUSIE_GENE_COUNT):
        dosages = cohort.read_genotypes(fc.io.Region(*region)).matrix.T.astype(float)
        dosages[dosages < 0] = np.nan
        dosages = np.where(np.isnan(dosages), np.nanmean(dosages, axis=1, keepdims=True), dosages)
        rows = np.vstack([normalise_ranks(values[trait][columns]), dosages[np.ptp(dosages, axis=1) > 0]])
        paths.append(directory / f"gene{len(paths)}")
        project_out_covariates(rows, basis).tofile(paths[-1])
    command = ["Rscript", "-e", SUSIE_SCRIPT, str(len(basis)), *paths]
    seconds = subprocess.check_output(command, text=True, env=os.environ | ONE_THREAD).split()
    return float(np.array(seconds, float).mean()) * loci.height


def measure_copies(directory):
    """Run on `COPY_COUNT` copies of the chromosome."""
    header, *lines = read_phenotype_lines()
    variants = pl.read_csv(DATA / "genotypes.bim", separator="\t", has_header=False)
    copied_lines = [header]
    for chromosome in range(1, COPY_COUNT + 1):
        for suffix in (".bed", ".fam"):
            (directory / f"chr{chromosome}{suffix}").symlink_to(DATA / f"genotypes{suffix}")
        copied = variants.with_columns(pl.lit(chromosome).alias(variants.columns[0]))
        copied.write_csv(directory / f"chr{chromosome}.bim", separator="\t", include_header=False)
        for line in lines:
            _, start, end, rest = line.split("\t", 3)
            copied_lines.append(f"{chromosome}\t{start}\t{end}\t{chromosome}_{rest}")
    (directory / "copies.bed").write_text("".join(copied_lines))
    return measure_fastcov(directory / "chr{chrom}.bed", directory / "copies.bed", directory / "copies")


def can_measure():
    has_programs = all(map(shutil.which, ("QTLtools", "plink2", "bgzip", "tabix")))
    return DATA.is_dir() and has_programs and has_r_package("susieR")


def measure_all_runs(has_growth=True):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        header, *lines = read_phenotype_lines()
        (directory / "warm_up.bed").write_text("".join([header, *select_evenly(lines, 20)]))
        measure_fastcov(DATA / "genotypes.bed", directory / "warm_up.bed", directory / "warm_up")
        measurement = measure_fastcov(DATA / "genotypes.bed", DATA / "phenotypes.bed.gz", directory / "run")
        return {
            "fastcov": measurement,
            "qtltools": measure_qtltools(directory),
            "susie": measure_susie(directory, fc.load_run(directory / "run").loci),
            "copies": measure_copies(directory) if has_growth else dict.fromkeys(measurement, np.nan),
        }


class AgainstQtltoolsAndSusie:
    timeout = 7200

    def setup_cache(self):
        return measure_all_runs() if can_measure() else {}

    def setup(self, runs):
        if not runs:
            raise NotImplementedError("needs the data and programs that the module names")

    track_seconds = make_tracker("seconds", lambda runs: runs["fastcov"]["seconds"])
    track_speed_up = make_tracker(
        "times", lambda runs: (runs["qtltools"] + runs["susie"]) / runs["fastcov"]["seconds"]
    )
    track_growth = make_tracker("times", lambda runs: runs["copies"]["seconds"] / runs["fastcov"]["seconds"])
    track_peak_memory = make_tracker("GB", lambda runs: runs["copies"]["gigabytes"])


if __name__ == "__main__":
    measurements = measure_all_runs(has_growth="--no-growth" not in sys.argv)
    print(json.dumps(measurements, indent=1))
    for track_name, track in vars(AgainstQtltoolsAndSusie).items():
        if track_name.startswith("track_"):
            print(f"{track_name.removeprefix('track_')}: {track(None, measurements):.2f} {track.unit}")
