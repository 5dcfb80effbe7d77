"""Two studies against one, and beside MultiSuSiE where that is installed: coverage, resolution and time.

    python asv_bench/compare_studies.py [--regions 10] [--scenario two-studies] [--seed 2]

It needs msprime. Loci are those of `fastcov study signals`. Our time is that of a warm call on one thread, from the
panels' genotypes, with checks and coverage over repeats. MultiSuSiE's is that of `multisusie_rss` alone, given the
matrices, with its defaults but for SuSiE's usual purity of 0.5.
"""

import argparse
import contextlib
import importlib.util
import time

import numpy as np
import polars as pl
from threadpoolctl import threadpool_limits

import fastcov as fc
from fastcov.study.signals import LOCI_PER_TASK, SignalsDesign, SignalsTask

MAX_SCORED_SET_SIZE = 200
ROW_SCHEMA = {
    "program": pl.String,
    "causes": int,
    "sizes": pl.List(pl.Int64),
    "covering_sets": int,
    "resolved": float,
    "seconds": float,
}


def build_locus(study, locus_index):
    tested = study.metadata[locus_index].tested
    ids = np.arange(len(study.af)).astype(str)
    ld = fc.LD.from_genotypes(study.panel, ids).align(tested)
    columns = {"beta": study.beta[locus_index], "se": study.se[locus_index], "af": study.af, "ids": ids}
    return fc.Locus(**{name: values[tested] for name, values in columns.items()}, n=study.n, ld=ld)


def run_fastcov(studies, locus_index):
    """Return the sets at one locus, and the processor time."""
    start = time.process_time()
    signals = fc.finemap_signals([build_locus(study, locus_index) for study in studies], n_threads=1)
    sets = [np.array(signal.corrected.ids, int) for signal in signals]
    for signal in signals:
        _ = signal.flags, signal.corrected.coverage  # both are timed, and may be computed on first access
    return sets, time.process_time() - start


def run_multisusie(studies, locus_index):
    """Return the sets at one locus, and the processor time."""
    from MultiSuSiE import multisusie_rss

    usable_masks = [
        (np.ptp(study.panel, axis=0) > 0)
        & np.isin(np.arange(len(study.af)), study.metadata[locus_index].tested)
        for study in studies
    ]
    variants = np.flatnonzero(np.any(usable_masks, axis=0))
    inputs = {"b_list": [], "s_list": [], "R_list": [], "varY_list": []}
    for study, is_usable in zip(studies, usable_masks, strict=True):
        se = study.se[locus_index]
        matrix = fc.LD.from_genotypes(study.panel[:, variants]).matrix(dtype=np.float32)
        # MultiSuSiE takes NaN for a variant that a study lacks.
        nan_mask = np.where(is_usable[variants], 1, np.nan).astype(np.float32)
        inputs["b_list"].append(study.beta[locus_index, variants] * nan_mask)
        inputs["s_list"].append(se[variants] * nan_mask)
        inputs["R_list"].append(matrix * nan_mask[:, None] * nan_mask)
        inputs["varY_list"].append(np.median((se**2 * 2 * study.af * (1 - study.af))[is_usable]) * study.n)
    start = time.process_time()
    with contextlib.redirect_stdout(None):
        fit = multisusie_rss(
            **inputs,
            population_sizes=[study.n for study in studies],
            min_abs_corr=0.5,
            rho=np.array([[1, 0.75], [0.75, 1]]),
        )
    sets = [variants[members] for members, is_pure in zip(fit.sets[0], fit.sets[3], strict=True) if is_pure]
    return sets, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--regions", type=int, default=10)
    parser.add_argument("--scenario", default="two-studies")
    parser.add_argument("--seed", type=int, default=2)
    arguments = parser.parse_args()
    programs = {"fastcov, first study": (run_fastcov, 1), "fastcov": (run_fastcov, 2)}
    if importlib.util.find_spec("MultiSuSiE"):
        programs["MultiSuSiE"] = (run_multisusie, 2)
    design = SignalsDesign(LOCI_PER_TASK * arguments.regions, seed=arguments.seed)
    rows = []
    for start in range(0, design.size, LOCI_PER_TASK):
        truth = SignalsTask(design, "", None, arguments.scenario, "", start).simulate_loci()
        for name, (run_program, study_count) in programs.items():
            studies = (truth, truth.second_study)[:study_count]
            if start == 0:
                run_program(studies, 0)  # compiles the kernels
            for locus_index, causes in enumerate(truth.causes):
                sets, seconds = run_program(studies, locus_index)
                sets = [members for members in sets if len(members) <= MAX_SCORED_SET_SIZE]
                sizes = [len(members) for members in sets]
                covered = [bool(np.isin(causes, members).any()) for members in sets]
                resolved = float(np.sum(np.divide(covered, sizes)))
                rows.append((name, len(causes), sizes, sum(covered), resolved, seconds))
    scores = (
        pl.DataFrame(rows, ROW_SCHEMA, orient="row")
        .group_by("program", maintain_order=True)
        .agg(
            sets=pl.col("sizes").list.len().sum(),
            coverage=pl.col("covering_sets").sum() / pl.col("sizes").list.len().sum(),
            median_size=pl.col("sizes").explode().median(),
            resolution=pl.col("resolved").sum() / pl.col("causes").sum(),
            ms=1000 * pl.col("seconds").log().mean().exp(),
        )
    )
    with pl.Config(float_precision=3, tbl_formatting="MARKDOWN", tbl_hide_column_data_types=True):
        print(scores)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
