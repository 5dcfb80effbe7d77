"""From genotypes and molecular phenotypes to a directory of tables and a report."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from fastcov.analysis.gene_level import normalise_ranks
from fastcov.batch import provenance
from fastcov.batch.gwas import conclude_run, list_paths
from fastcov.batch.output_directory import Run, ShardRun
from fastcov.batch.qtl.discovery import QtlInput, ScanTasks, read_tests, tabulate_phenotypes
from fastcov.batch.qtl.scan import scan_phenotypes
from fastcov.batch.qtl.tasks import QtlPlan, QtlTasks, run_task
from fastcov.batch.runner import Shard, run_tasks, validate_parallelism
from fastcov.batch.store import Store
from fastcov.data.validation import Rng, derive_seed, validate_count, validate_probability
from fastcov.errors import InputError
from fastcov.io.annotations.genes import Genes, read_genes
from fastcov.io.harmonisation.variant_filter import VariantFilter
from fastcov.io.ld.panel import Panel, open_panel
from fastcov.io.qtl.cohort import find_indices, match_samples
from fastcov.io.qtl.covariates import read_covariates
from fastcov.io.qtl.genotype_filter import GenotypeFilter
from fastcov.io.qtl.phenotypes import DEFAULT_CIS_WINDOW, read_groups, read_phenotypes, validate_cis_window
from fastcov.io.studies import StudiesOptions
from fastcov.io.text.files import FilePath, ensure_seekable_file
from fastcov.kernels.parallel import limit_threads
from fastcov.output.chromosomes import get_chromosome_key
from fastcov.output.run_info import LocusSelection
from fastcov.pipeline.files import StudyInput
from fastcov.pipeline.settings import DEFAULT_MAX_SIGNALS, Settings

# The tests come before the run's own tasks are known, so they have a store of their own inside its directory.
SCAN_DIRECTORY = ".scan"
_MIN_PERMUTATIONS = 100
_ROWS_PER_BLOCK = 1024
_logger = logging.getLogger(__name__)


def run_qtl(
    *,
    genotypes: FilePath,
    phenotypes: FilePath,
    out: FilePath,
    covariates: FilePath | None = None,
    groups: FilePath | None = None,
    samples: FilePath | Iterable[str] | None = None,
    window: float = DEFAULT_CIS_WINDOW,
    min_maf: float = 0.01,
    min_mac: int = 10,
    normalise: bool = True,
    fdr: float = 0.05,
    permutations: int = 1000,
    annotations: FilePath | Sequence[FilePath] | None = None,
    learn_distance: bool = True,
    learn_effects: bool = True,
    genes: FilePath | Genes | None = None,
    coverage: float = 0.95,
    max_signals: int = DEFAULT_MAX_SIGNALS,
    n_sims: int | None = 1000,
    rng: Rng = None,
    jobs: int | None = None,
    shard: Shard = None,
    scheduler: str | None = None,
) -> Run | ShardRun:
    """Test every phenotype for cis QTLs, and fine-map the significant ones. The same call again resumes.

    Args:
        genotypes: bed, pgen, VCF, BCF or BGEN. `{chrom}` in the path stands for the chromosome.
        phenotypes: The phenotype BED of tensorQTL or QTLtools, as text or Parquet.
        out: A new or empty directory, or that of an earlier call with the same inputs and settings.
        covariates: A table with samples in rows or in columns. A covariate of text is categorical.
        groups: Two columns, of phenotype and group; or a QTLtools BED, whose fifth column is the group. A group is
            one hypothesis, and its best phenotype is fine-mapped.
        samples: The samples to keep: their ids, or a file of them.
        window: The base pairs on each side of a phenotype's interval.
        min_maf: The minimum minor allele frequency in the analysed samples.
        min_mac: The minimum minor allele count in them.
        normalise: Replace each phenotype by its normal scores, before the covariates are projected out.
        fdr: The false discovery rate up to which phenotypes are fine-mapped.
        permutations: The number of permutations to which each window's null distribution is fitted.
        annotations: BED files or tables. Their enrichment is learned from the loci, and weighs the variants.
        learn_distance: Take the distance from the start site as one more annotation.
        learn_effects: Learn the prior on effects, if 30 or more phenotypes are significant.
        genes: A GTF, GFF3 or BED file, to name each lead's nearest gene.
        coverage: The target: the probability that each corrected set must reach.
        max_signals: The most signals to report for a phenotype.
        n_sims: The number of repeats behind each coverage, which changes no set and no probability. None takes
            enough for a Monte Carlo error of 0.002, as `run` does.
        rng: A seed or a NumPy generator. The default is the seed 0.
        jobs: The number of processes. The default is one for each core.
        shard: "I/N" does one share of the fine-mapping, and leaves the tables to `merge`. Each shard needs all
            the tests, and takes those that others have already stored in `out`.
        scheduler: The address of a Dask scheduler whose workers can read the genotypes.

    Returns:
        The finished `Run`, whose `phenotypes` has every phenotype's test; or for a shard what it did.
    """
    validate_parallelism(jobs, shard, scheduler)
    settings = Settings(coverage=coverage, max_signals=max_signals, n_sims=n_sims)
    VariantFilter.from_options(min_maf, None, None)
    selection = LocusSelection(
        window=validate_cis_window(window),
        fdr=validate_probability("`fdr`", fdr, "0.05"),
        permutations=validate_count("`permutations`", permutations, _MIN_PERMUTATIONS),
        min_mac=validate_count("`min_mac`", min_mac, 0),
        normalise=bool(normalise),
        learn_distance=bool(learn_distance),
    )
    seed = derive_seed(rng)
    panel = open_panel(genotypes, samples=samples)
    phenotypes = ensure_seekable_file(phenotypes)
    covariates = None if covariates is None else ensure_seekable_file(covariates)
    groups = None if groups is None else ensure_seekable_file(groups)
    annotation_paths = [] if annotations is None else list(map(ensure_seekable_file, list_paths(annotations)))
    with limit_threads(jobs):
        manifest = provenance.build_manifest(
            [StudyInput("phenotypes", phenotypes, panel, {})],
            StudiesOptions(in_sample=True, min_maf=min_maf),
            settings,
            seed,
            selection,
            annotations=annotation_paths,
            learn_effects=learn_effects,
        )
    if covariates is not None:
        manifest["inputs"]["covariates"] = provenance.digest_table(Path(covariates))
    if groups is not None:
        manifest["inputs"]["groups"] = provenance.digest_table(Path(groups))
    Store.validate_directory(Path(out), manifest)
    genes = None if genes is None else read_genes(genes)

    genotype_filter = GenotypeFilter(min_maf, min_mac)
    data, notes = _read_input(panel, phenotypes, covariates, genotype_filter, selection["window"], normalise)
    group_names = {} if groups is None else _read_matching_groups(groups, data)
    _logger.info(" ".join([f"Phenotypes: {len(data.positions):,}.", *notes]))
    run_stage = partial(run_tasks, manifest=manifest, jobs=jobs, scheduler=scheduler)
    scan_tasks = ScanTasks(data, permutations, seed, preload_variants=not scheduler)
    run_scan = partial(
        run_stage, Path(out) / SCAN_DIRECTORY, tasks=scan_tasks, function=scan_phenotypes, label="Tests"
    )
    if shard is not None:  # its own share comes first, so that shards with one `out` repeat little
        run_scan(shard=shard)
    table = tabulate_phenotypes(data, read_tests(run_scan()), group_names, fdr)
    plan = QtlPlan(
        settings=settings,
        fdr=fdr,
        annotation_paths=annotation_paths,
        learn_distance=learn_distance,
        learn_effects=learn_effects,
        seed=seed,
        notes=notes,
    )
    tasks = QtlTasks(data, table, plan, preload_variants=not scheduler)
    store = run_stage(out, tasks=tasks, function=run_task, shard=shard, label="Loci")
    return conclude_run(store, genes, jobs, shard)


def _read_input(
    panel: Panel,
    phenotype_path: FilePath,
    covariate_path: FilePath | None,
    genotype_filter: GenotypeFilter,
    window: int,
    normalise: bool,
) -> tuple[QtlInput, list[str]]:
    phenotypes = read_phenotypes(phenotype_path)
    covariates = (
        None if covariate_path is None else read_covariates(covariate_path, set(phenotypes.sample_ids))
    )
    cohort, notes = match_samples(panel, phenotypes, covariates)

    def get_sort_key(index: int) -> tuple:
        position = phenotypes.positions[index]
        return get_chromosome_key(position.interval.chromosome), position.interval.start, position.trait

    order = sorted(range(len(phenotypes.positions)), key=get_sort_key)
    values = phenotypes.values[np.ix_(order, find_indices(cohort.sample_ids, phenotypes.sample_ids))]
    if normalise:
        for start in range(0, len(values), _ROWS_PER_BLOCK):
            block = values[start : start + _ROWS_PER_BLOCK]
            block[:] = normalise_ranks(block)
    incomplete_count = int(np.isnan(values).any(axis=1).sum())
    if incomplete_count:
        notes.append(
            f"Phenotypes with missing values: {incomplete_count:,}. Each uses the samples that it has."
        )
    positions = [phenotypes.positions[index] for index in order]
    data = QtlInput(
        positions=positions,
        windows=[position.build_window(window) for position in positions],
        values=values,
        cohort=cohort,
        genotype_filter=genotype_filter,
    )
    return data, notes


def _read_matching_groups(path: FilePath, data: QtlInput) -> dict[str, str]:
    groups = read_groups(path)
    if not any(position.trait in groups for position in data.positions):
        raise InputError(
            f"{path} lists none of the phenotypes, whose ids are like {data.positions[0].trait}. Give `groups` the "
            "phenotype in its first column, and the group in its second."
        )
    return groups
