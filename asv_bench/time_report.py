"""The size of report.html and the seconds that Chromium takes over it, for 10 loci, 1,000 loci and 20,000 signals.

python asv_bench/time_report.py [--loci 1000] [--keep DIR]

The first two are runs on the inputs of the whole-GWAS benchmark. The third repeats the second's loci as further traits.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import polars as pl
from benchmarks.whole_gwas import ensure_input_directory

import fastcov as fc
from fastcov.output import report

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests/support"))
from browsers import Page

SIGNAL_COUNT = 20_000
REPEAT_COUNT = 5


def run_gwas(locus_count, out):
    """Return the run, and the arguments that its report was rendered from."""
    directory = ensure_input_directory(locus_count)
    with mock.patch.object(report, "render_page", wraps=report.render_page) as render_page:
        run = fc.run(directory / "gwas.gz", panel=directory / "chr{chrom}.bed", out=out, n_sims=200)
    return run, render_page.call_args.args


def render_with_repeated_traits(info, loci, signals, manhattan, locus_blocks):
    copy_count = -(-SIGNAL_COUNT // len(signals))

    def repeat_rows(table):
        return pl.concat(
            table.with_columns(trait=pl.lit(f"T{index}"), locus=f"T{index} " + pl.col("locus"))
            for index in range(copy_count)
        )

    return report.render_page(
        info, repeat_rows(loci), repeat_rows(signals), manhattan, locus_blocks * copy_count
    )


def time_interactions(page, directory, variant_id):
    steps = {
        "open": lambda: page.open(directory),
        "sort": lambda: page.click_text("#signals", "P"),
        "search": lambda: page.fill_field("q", variant_id),
        "open a locus": lambda: page.click_text("#signals", page.get_column("signals", "Lead")[0]),
    }
    seconds = {name: [] for name in steps}
    for _ in range(REPEAT_COUNT):
        page.driver.get("about:blank")
        for name, step in steps.items():
            start = time.perf_counter()
            step()
            seconds[name].append(time.perf_counter() - start)
    assert page.get_column("members", "Variant")
    assert not page.get_console_errors()
    medians = ", ".join(f"{name} {statistics.median(values):.2f} s" for name, values in seconds.items())
    print(
        f"{directory.name}: {(directory / 'report.html').stat().st_size / 1e6:.1f} MB; {medians}", flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--loci", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a directory for the runs, which then resume")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = (arguments.keep or Path(temporary_directory)).absolute()
        small_run, _ = run_gwas(10, directory / "10 loci")
        large_run, report_arguments = run_gwas(arguments.loci, directory / f"{arguments.loci} loci")
        traits_directory = directory / f"{SIGNAL_COUNT} signals"
        traits_directory.mkdir(exist_ok=True)
        (traits_directory / "report.html").write_text(render_with_repeated_traits(*report_arguments), "utf-8")
        page = Page("chromium", temporary_directory)
        try:
            for out, source in (
                (small_run.folder, small_run),
                (large_run.folder, large_run),
                (traits_directory, large_run),
            ):
                time_interactions(page, out, source.sets["id"][-1])
        finally:
            page.close()


if __name__ == "__main__":
    main()
