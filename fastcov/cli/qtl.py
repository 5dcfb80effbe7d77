"""`fastcov qtl`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from fastcov.cli.options import Files
from fastcov.cli.run import MACHINES, limit_polars_threads, print_outcome

_TESTING = Parameter(group=Group("Testing", sort_key=1))
_FINE_MAPPING = Parameter(group=Group("Fine-mapping", sort_key=2))


def qtl(
    *,
    genotypes: Path,
    phenotypes: Path,
    out: Path,
    covariates: Path | None = None,
    samples: Path | None = None,
    genes: Path | None = None,
    groups: Annotated[Path | None, _TESTING] = None,
    window: Annotated[float, _TESTING] = 1_000_000,
    min_maf: Annotated[float, _TESTING] = 0.01,
    min_mac: Annotated[int, _TESTING] = 10,
    no_normalise: Annotated[bool, _TESTING] = False,
    fdr: Annotated[float, _TESTING] = 0.05,
    permutations: Annotated[int, _TESTING] = 1000,
    annotations: Annotated[Files, _FINE_MAPPING] = (),
    no_distance: Annotated[bool, _FINE_MAPPING] = False,
    default_effects: Annotated[bool, _FINE_MAPPING] = False,
    coverage: Annotated[float, _FINE_MAPPING] = 0.95,
    max_signals: Annotated[int, _FINE_MAPPING] = 10,
    n_sims: Annotated[int, _FINE_MAPPING] = 1000,
    seed: int = 0,
    jobs: Annotated[int | None, MACHINES] = None,
    shard: Annotated[str | None, MACHINES] = None,
    scheduler: Annotated[str | None, MACHINES] = None,
) -> None:
    """Find and fine-map molecular QTLs from genotypes and phenotypes. Run it again to resume.

    Args:
        genotypes: bed, pgen, VCF, BCF or BGEN. {chrom} stands for each chromosome.
        phenotypes: The phenotype BED of tensorQTL or QTLtools, as text or Parquet.
        out: A new or empty folder, or that of the same command run before.
        covariates: A table with samples in rows or in columns. A covariate of text is categorical.
        samples: A file of the sample ids to keep, one to a line.
        genes: A GTF, GFF3 or BED file, in the same build, to name each lead's nearest gene and draw the genes.
        groups: Two columns, of phenotype and group, or a QTLtools BED. A group's best phenotype is fine-mapped.
        window: Base pairs on each side of a phenotype.
        min_maf: The minimum minor allele frequency.
        min_mac: The minimum minor allele count.
        no_normalise: Use the phenotypes as they are. Otherwise each is replaced by its normal scores.
        fdr: The false discovery rate up to which phenotypes are fine-mapped.
        permutations: The number of permutations behind each gene-level P.
        annotations: BED files, or tables such as PolyFun's. Their enrichment is learned, and weighs the variants.
        no_distance: Do not learn a prior on the distance from the start site.
        default_effects: Keep the default prior on effects. Otherwise it is learned from 30 or more loci.
        coverage: The target: the probability that each corrected set must reach.
        max_signals: The most signals to report for a phenotype.
        n_sims: The number of repeats behind each coverage. It changes no set and no probability.
        seed: The seed of the random numbers.
        jobs: The number of processes. Default: one for each core.
        shard: Do only share I of N, as I/N, counting from 1. `fastcov merge` then makes the tables.
        scheduler: The address of a Dask scheduler to run on.
    """
    limit_polars_threads(jobs)
    from fastcov import batch

    outcome = batch.run_qtl(
        genotypes=genotypes,
        phenotypes=phenotypes,
        out=out,
        covariates=covariates,
        groups=groups,
        samples=samples,
        window=window,
        min_maf=min_maf,
        min_mac=min_mac,
        normalise=not no_normalise,
        fdr=fdr,
        permutations=permutations,
        annotations=annotations,
        learn_distance=not no_distance,
        learn_effects=not default_effects,
        genes=genes,
        coverage=coverage,
        max_signals=max_signals,
        n_sims=n_sims,
        rng=seed,
        jobs=jobs,
        shard=shard,
        scheduler=scheduler,
    )
    print_outcome(outcome)
