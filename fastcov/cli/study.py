"""`fastcov study`."""

import logging
from pathlib import Path
from typing import Any, Literal

from fastcov.cli.options import parse_selected_at
from fastcov.errors import InputError


def study(
    name: Literal[
        "coverage",
        "thresholds",
        "known",
        "unknown",
        "reweighting",
        "filters",
        "methods",
        "qtl",
        "signals",
        "stability",
        "coloc",
    ],
    /,
    *,
    out: Path,
    panel: tuple[Path, ...] = (),
    haplotypes: tuple[Path, ...] = (),
    region: tuple[str, ...] = (),
    sumstats: Path | None = None,
    n_regions: int | None = None,
    n_variants: int | None = None,
    effect: tuple[str, ...] = (),
    n_cases: int | None = None,
    n_controls: int | None = None,
    n_samples: tuple[int, ...] = (),
    threshold: tuple[float, ...] = (),
    selected_at: tuple[str, ...] = (),
    ld: tuple[Literal["in-sample", "outside"], ...] = (),
    individuals: bool = False,
    scenario: tuple[str, ...] = (),
    constant: tuple[str, ...] = (),
    size: int | None = None,
    susie_size: int | None = None,
    quick: bool = False,
    n_sims: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    shard: str | None = None,
    scheduler: str | None = None,
) -> None:
    """Check the coverage claims by simulation, on your own LD or on simulated haplotypes.

    Each study has its own defaults. Options that take a list are repeated.

    Args:
        name: The study.
        out: A directory for the tables and figures. Running the command again resumes.
        panel: Genotypes to take LD from: bed, pgen, VCF, BCF or BGEN.
        haplotypes: Phased haplotypes to take LD from: VCF, or hap and legend.
        region: CHR:FROM-TO; one for each panel, or any number for one panel.
        sumstats: For stability: real statistics, whose loci are used with the one --panel.
        n_regions: How many regions to spread over the panels, without --region.
        n_variants: The common variants in each region.
        effect: A true effect, such as mu:6, or:1.1, mu:uniform:6:30 or mu:exponential:1.
        n_cases: The number of cases.
        n_controls: The number of controls.
        n_samples: For qtl: the number of samples in a cohort.
        threshold: A threshold, or target coverage.
        selected_at: Keep only studies whose lead passes this P, or none.
        ld: Whether the analyst's LD is from the samples studied, or from others.
        individuals: Sample cases and controls and test them, instead of drawing z from a normal distribution.
        scenario: For signals, stability and coloc: matched, or another that the manual lists.
        constant: For signals and stability: NAME=VALUE changes one of the model's constants, to see what it is for.
        size: The loci or simulations in each cell.
        susie_size: For signals and coloc: how many of each scenario's loci susie_rss gets too. Default: all.
        quick: A small run, to try things out.
        n_sims: Simulations for each of fastcov's own estimates.
        seed: The seed.
        jobs: How many cores to use. Default: all.
        shard: I/N runs the I-th of N shards, for array jobs that share the directory.
        scheduler: The address of a Dask scheduler to run on.
    """
    import polars as pl

    from fastcov.study import run_study

    if (n_cases is None) != (n_controls is None):
        raise InputError("Give --n-cases and --n-controls together.")
    design: dict[str, Any] = {
        "n_regions": n_regions,
        "n_variants": n_variants,
        "effects": effect,
        "samples": () if n_cases is None else ((n_cases, n_controls),),
        "n_samples": n_samples,
        "thresholds": threshold,
        "selected_at": tuple(map(parse_selected_at, selected_at)),
        "ld": ld,
        "individuals": individuals or None,
        "scenarios": scenario,
        "constants": tuple(map(_parse_constant, constant)),
        "size": size,
        "susie_size": susie_size,
        "n_sims": n_sims,
    }
    options = {key: value for key, value in design.items() if value not in (None, ())}
    options |= {"seed": seed, "jobs": jobs, "shard": shard, "scheduler": scheduler, "sumstats": sumstats}
    output = run_study(name, out, panels=panel, haplotypes=haplotypes, regions=region, quick=quick, **options)
    logger = logging.getLogger("fastcov")
    if output.pending_task_count:
        logger.info(
            "This shard is done. %d tasks of other shards are not; the last writes the tables.",
            output.pending_task_count,
        )
        return
    with pl.Config(
        tbl_formatting="MARKDOWN",
        tbl_rows=-1,
        tbl_cols=-1,
        tbl_width_chars=250,
        fmt_str_lengths=60,
        float_precision=3,
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(output.summary)
    logger.info("Wrote %s in %s.", ", ".join(path.name for path in output.files), out)


def _parse_constant(text: str) -> tuple[str, float]:
    name, _, value = text.partition("=")
    try:
        return name, float(value)
    except ValueError:
        raise InputError(f"--constant is {text!r}. Give NAME=VALUE, such as background_variance=0.") from None
