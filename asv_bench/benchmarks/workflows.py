"""Each workflow on stored results, through the command and the API, at 10 loci and at 100.

`python -m asv_bench.benchmarks.workflows` prints one time for each without asv. The API's calls are warm, and the
command's times include starting Python.
"""

import itertools
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import fastcov as fc

from . import whole_gwas
from .commands import run_fastcov
from .timing import print_tables

LOCUS_COUNTS = (10, 100)
INTERFACES = ("command", "API")
WORKFLOWS = ("run", "coloc", "qtl", "check", "export", "plot", "merge")


def write_phenotypes(run, panel, path):
    """Write two genes at each lead of a run. The lead explains a fifth of one, and nothing of the other."""
    rng = np.random.default_rng(0)
    rows = []
    for chromosome, position in run.signals.filter(signal=1)["chromosome", "position"].rows():
        region = fc.io.Region(chromosome, position, position)
        dosages = panel.read_genotypes(region).matrix[:, 0]
        for effect in (0.5, 0):
            values = effect * dosages / dosages.std() + rng.standard_normal(len(dosages))
            rows.append((chromosome, position - 1, position, f"gene{len(rows)}", *values))
    header = ["#chr", "start", "end", "phenotype_id", *panel.list_samples(region)]
    pl.DataFrame(rows, header, orient="row").write_parquet(path)


def prepare_workflows(locus_count, directory):
    """Write the inputs. Returns each workflow's arguments and call, in which `out` is a new path."""
    inputs = whole_gwas.ensure_input_directory(locus_count)
    sumstats = inputs / "gwas.gz"
    panel = inputs / "chr{chrom}.bed"
    gwas, copy, sets, phenotypes = (
        directory / f"{locus_count}-{name}" for name in ("gwas", "copy", "sets.tsv", "phenotypes.parquet")
    )
    if not gwas.exists():
        run = fc.run(sumstats, panel=panel, out=gwas)
        shutil.copytree(gwas, copy)
        run.sets.select(pl.format("{} {}", "lead", "signal").alias("set"), "id").write_csv(
            sets, separator="\t"
        )
        write_phenotypes(run, fc.open_panel(panel), phenotypes)
    locus = fc.load_run(gwas).loci["locus"][0]
    return {
        "run": (["run", sumstats, "--panel", panel], lambda out: fc.run(sumstats, panel=panel, out=out)),
        "coloc": (["coloc", gwas, copy], lambda out: fc.run_colocalisation([gwas, copy], out=out)),
        "qtl": (
            ["qtl", "--genotypes", panel, "--phenotypes", phenotypes],
            lambda out: fc.run_qtl(genotypes=panel, phenotypes=phenotypes, out=out),
        ),
        "check": (
            ["check", sumstats, "--sets", sets, "--panel", panel],
            lambda _: fc.check_study(sumstats, sets, panel=panel),
        ),
        "export": (["export", gwas, "--to", "coloc"], lambda out: fc.export_run(gwas, "coloc", out)),
        "plot": (["plot", gwas, locus], lambda out: fc.plot.save_locus(fc.load_run(gwas).view(locus), out)),
        "merge": (["merge", gwas], lambda out: fc.batch.merge(gwas, out=out)),
    }


def run_workflow(workflow, interface):
    arguments, call_api = workflow
    with tempfile.TemporaryDirectory() as directory:
        out = Path(directory, "out.png" if arguments[0] == "plot" else "out")
        if interface == "API":
            call_api(out)
        else:
            run_fastcov(*arguments, "--out", out)


class Workflows:
    params = [list(WORKFLOWS), list(INTERFACES), list(LOCUS_COUNTS)]
    param_names = ("workflow", "interface", "loci")
    timeout = 900
    number = 1
    repeat = 1

    def setup_cache(self):
        for locus_count in LOCUS_COUNTS:
            prepare_workflows(locus_count, Path.cwd())
        return Path.cwd()

    def setup(self, directory, name, interface, locus_count):
        run_workflow(prepare_workflows(LOCUS_COUNTS[0], directory)[name], interface)
        self.workflow = prepare_workflows(locus_count, directory)[name]

    def time_workflow(self, directory, name, interface, locus_count):
        run_workflow(self.workflow, interface)


def measure_all_workflows(directory):
    workflows = {locus_count: prepare_workflows(locus_count, directory) for locus_count in LOCUS_COUNTS}
    for name in WORKFLOWS:
        run_workflow(workflows[LOCUS_COUNTS[0]][name], "API")
        row = {"workflow": name}
        for interface, locus_count in itertools.product(INTERFACES, LOCUS_COUNTS):
            start = time.perf_counter()
            run_workflow(workflows[locus_count][name], interface)
            row[f"{interface}, {locus_count} loci"] = time.perf_counter() - start
        yield row


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print_tables(pl.DataFrame(list(measure_all_workflows(Path(name)))))
