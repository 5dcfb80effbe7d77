"""`fastcov run` and `fastcov merge`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from fastcov.cli.flags import list_flag_names, replace_parameters
from fastcov.cli.options import Files, InputOptions, MethodOptions, split_study_arguments, unwrap_study_values

if TYPE_CHECKING:
    from fastcov.batch import ColocalisationRun, Run, ShardRun

_LOCI = Parameter(group=Group("Choosing loci", sort_key=1.5))
MACHINES = Parameter(group=Group("Sharing the work", sort_key=3))


def run(
    *sumstats: Path,
    out: Path,
    panel: Files = (),
    ld: Files = (),
    ld_n: tuple[int, ...] = (),
    annotations: Files = (),
    default_effects: bool = False,
    genes: Path | None = None,
    threshold: Annotated[float | None, _LOCI] = None,
    window: Annotated[float | None, _LOCI] = None,
    max_width: Annotated[float, _LOCI] = 3_000_000,
    regions: Annotated[Path | None, _LOCI] = None,
    positions: Annotated[Path | None, _LOCI] = None,
    jobs: Annotated[int | None, MACHINES] = None,
    shard: Annotated[str | None, MACHINES] = None,
    scheduler: Annotated[str | None, MACHINES] = None,
    inputs: InputOptions = InputOptions(),
    options: MethodOptions = MethodOptions(),
) -> None:
    """Fine-map a whole GWAS into tables and a report. Run it again to resume.

    Args:
        sumstats: Genome-wide summary statistics, as your GWAS tool wrote them. Several files are studies of one
            trait, each with its own --panel or --ld, in the same order.
        panel: Genotypes to take LD from: bed, pgen, VCF, BCF or BGEN. {chrom} stands for each chromosome.
        ld: A folder of LD matrices, in place of a panel: .npz, .bcor, .vcor or .vcor1. With neither, each
            locus is taken to have one signal.
        ld_n: The number of people from whom those matrices were computed. Repeat it for each study.
        annotations: BED files, or tables such as PolyFun's. Their enrichment is learned, and weighs the variants.
        default_effects: Keep the default prior on effects. Otherwise 30 or more loci teach it.
        out: A new or empty folder, or that of the same command run before.
        genes: A GTF, GFF3 or BED file, in the same build, to name each lead's nearest gene and draw the genes.
        threshold: The P that makes a locus. Default: 5e-8, or 1e-5 with --positions.
        window: Base pairs on each side of a significant variant. Overlapping windows are merged. Default: 500000.
            With --positions, on each side of a trait. Default: 1000000.
        max_width: Loci wider than this many base pairs are cut, between their peaks.
        regions: Use these loci instead: a file with CHR:FROM-TO, or three columns, on each line.
        positions: A BED file whose fourth column names each trait, to give every trait its own cis window.
        jobs: The number of processes. Default: one for each core.
        shard: Do only share I of N, as I/N, counting from 1. `fastcov merge` then makes the tables.
        scheduler: The address of a Dask scheduler to run on.
    """
    limit_polars_threads(jobs)
    from fastcov import batch

    files, panel, ld = split_study_arguments(sumstats, panel, ld)
    outcome = batch.run(
        files,
        out=out,
        panel=unwrap_study_values(panel),
        ld=unwrap_study_values(ld),
        ld_n=unwrap_study_values(ld_n),
        regions=regions,
        positions=positions,
        threshold=threshold,
        window=window,
        max_width=max_width,
        annotations=annotations,
        learn_effects=not default_effects,
        genes=genes,
        rng=options.seed,
        jobs=jobs,
        shard=shard,
        scheduler=scheduler,
        **inputs.to_keywords(),
        **vars(options.to_settings()),
    )
    print_outcome(outcome)


def merge(folders: list[Path], /, *, out: Path | None = None, genes: Path | None = None) -> None:
    """Make the tables and the report of a run that was split into shards.

    Args:
        folders: The one folder that the shards shared, or each shard's own.
        out: The folder to join several into.
        genes: A GTF, GFF3 or BED file, in the same build, to name each lead's nearest gene and draw the genes.
    """
    from fastcov import batch

    print_outcome(batch.merge(folders, out=out, genes=genes))


def limit_polars_threads(jobs: int | None) -> None:
    """Keep polars to `jobs` threads, if it is not imported yet. It would read files on every core."""
    if jobs and jobs > 0 and "polars" not in sys.modules:
        os.environ.setdefault("POLARS_MAX_THREADS", str(jobs))


def print_outcome(outcome: Run | ColocalisationRun | ShardRun, unit: str = "loci") -> None:
    """Print the summary of an `outcome`, and exit with status 1 if any `unit` of its work failed."""
    print(replace_parameters(outcome.summary(), list_flag_names([run])))
    if outcome.failures:
        print(f"fastcov: error: {len(outcome.failures):,} of the {unit} failed.", file=sys.stderr)
        sys.exit(1)
