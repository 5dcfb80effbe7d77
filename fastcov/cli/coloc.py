"""`fastcov coloc`."""

from pathlib import Path
from typing import Annotated

from fastcov.cli.run import MACHINES, limit_polars_threads, print_outcome


def coloc(
    *runs: Path,
    out: Path,
    trait: tuple[str, ...] = (),
    enrichment: float | None = None,
    shared_samples: bool = False,
    coverage: float = 0.95,
    genes: Path | None = None,
    jobs: Annotated[int | None, MACHINES] = None,
    shard: Annotated[str | None, MACHINES] = None,
    scheduler: Annotated[str | None, MACHINES] = None,
) -> None:
    """Find the genes or traits that share a cause with a GWAS. Run it again to resume.

    Args:
        runs: The folder of the GWAS's run, and then other runs, or files of published Bayes factors: the eQTL
            Catalogue's lbf_variable or FinnGen's SUSIE.snp.
        out: A new or empty folder, or that of the same command run before.
        trait: Take only this other trait or gene. Repeat it for several.
        enrichment: How many times likelier a variant is to be a cause of one trait if it is a cause of the other.
            Default: learned from the pairs, or coloc's 500 if there are too few.
        shared_samples: The other studies have people in common with the GWAS.
        coverage: The probability that each shared credible set must reach.
        genes: A GTF, GFF3 or BED file of genes to draw. Default: those of the GWAS's run.
        jobs: The number of processes. Default: one for each core.
        shard: Do only share I of N, as I/N, counting from 1. `fastcov merge` then makes the tables.
        scheduler: The address of a Dask scheduler to run on.
    """
    limit_polars_threads(jobs)
    from fastcov import batch

    outcome = batch.run_colocalisation(
        runs,
        out=out,
        traits=trait or None,
        enrichment=enrichment,
        shared_samples=shared_samples,
        coverage=coverage,
        genes=genes,
        jobs=jobs,
        shard=shard,
        scheduler=scheduler,
    )
    print_outcome(outcome, "parts")
