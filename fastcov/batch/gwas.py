"""A whole GWAS, from its file to a folder of tables and a report."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from fastcov.batch import provenance
from fastcov.batch.colocalisation.output_directory import ColocalisationRun
from fastcov.batch.colocalisation.records import COLOCALISATION_KIND
from fastcov.batch.colocalisation.run import finish_colocalisation
from fastcov.batch.gene_cache import load_stored_genes, save_genes
from fastcov.batch.loci import DEFAULT_MAX_WIDTH, DEFAULT_WINDOW
from fastcov.batch.locus_task import GenomeWideStudy
from fastcov.batch.output_directory import Run, ShardRun, load_run
from fastcov.batch.outputs import write_outputs
from fastcov.batch.records import HEADER_KEY, RUN_KIND
from fastcov.batch.runner import Shard, run_tasks, validate_parallelism
from fastcov.batch.store import Store
from fastcov.batch.tasks import RunPlan, RunTasks, run_task
from fastcov.data.validation import Rng, derive_seed
from fastcov.errors import InputError
from fastcov.inference.selection import SUGGESTIVE, resolve_locus_threshold
from fastcov.io import LDDirectory, LDMatrix, LDSource, Region, open_ld_folder, read_priors, read_sumstats
from fastcov.io.annotations.genes import Genes, read_genes
from fastcov.io.harmonisation.variant_filter import VariantFilter, VariantIds
from fastcov.io.qtl.phenotypes import (
    DEFAULT_CIS_WINDOW,
    TraitPosition,
    read_trait_positions,
    validate_cis_window,
)
from fastcov.io.region_files import Regions, read_regions
from fastcov.io.studies import PerStudy, StudiesOptions
from fastcov.io.text.files import FilePath, ensure_seekable_file
from fastcov.kernels.parallel import limit_threads
from fastcov.output.run_info import LocusSelection
from fastcov.pipeline.files import StudyInput, open_studies
from fastcov.pipeline.settings import DEFAULT_MAX_SIGNALS, MethodOptions, Settings

_MIN_WINDOW = 1000


def run(
    sumstats: FilePath | Sequence[FilePath],
    *,
    out: FilePath,
    panel: PerStudy[FilePath] = None,
    ld: PerStudy[FilePath] = None,
    ld_n: PerStudy[int] = None,
    in_sample: bool = False,
    regions: Regions | None = None,
    positions: FilePath | None = None,
    threshold: float | None = None,
    window: float | None = None,
    max_width: float = DEFAULT_MAX_WIDTH,
    columns: PerStudy[Mapping[str, str]] = None,
    trait: str | None = None,
    samples: PerStudy[FilePath | Iterable[str]] = None,
    n: PerStudy[float] = None,
    n_cases: PerStudy[float] = None,
    n_controls: PerStudy[float] = None,
    min_maf: float | None = None,
    min_info: float | None = None,
    exclude: VariantIds | None = None,
    priors: FilePath | None = None,
    annotations: FilePath | Sequence[FilePath] | None = None,
    learn_effects: bool = True,
    genes: FilePath | Genes | None = None,
    coverage: float = 0.95,
    max_signals: int = DEFAULT_MAX_SIGNALS,
    rng: Rng = None,
    jobs: int | None = None,
    shard: Shard = None,
    scheduler: str | None = None,
    **options: Unpack[MethodOptions],
) -> Run | ShardRun:
    """Fine-map every locus of a GWAS into a folder. The same call again resumes.

    Args:
        sumstats: The genome-wide file. One of several traits is run trait by trait. A list is of studies that share
            their causes; the LD and the sample sizes are then lists too, as for `load_studies`.
        out: A new or empty folder, or that of an earlier call with the same inputs and settings.
        panel: Genotypes to take LD from: bed, pgen, VCF, BCF or BGEN. `{chrom}` in the path stands for the
            chromosome.
        ld: A folder of LD matrices, in place of a panel. With neither, each locus is taken to have one signal.
        ld_n: The number of people from whom those matrices were computed.
        in_sample: Whether each study's LD is of the very people and genotypes that it tested.
        regions: Your own loci, as a list of CHR:FROM-TO or a file. By default loci are found.
        positions: A BED file whose fourth column names each trait, to give every trait its own cis window.
        threshold: The P that makes a locus. The default is `selected_at` if that is a number, else 5e-8, or 1e-5
            with `positions`.
        window: The base pairs taken on each side of a significant variant: 500,000 by default. Overlapping windows
            are merged. With `positions`, those on each side of a trait: 1,000,000 by default.
        max_width: Wider loci are cut, between their peaks.
        columns: Our names for the file's headers, as in `{"p": "pvalue_1"}`. An empty header leaves a column out.
        trait: The trait or gene to take, from a file of several.
        samples: The panel's people to keep: their ids, or a file of them.
        n: The sample size. It replaces the file's own, as do the next two.
        n_cases: The number of cases.
        n_controls: The number of controls.
        min_maf: Leave out rarer variants. Like all that are left out, they count as untested.
        min_info: Leave out variants whose imputation quality is lower.
        exclude: Leave out these ids, or those in this file.
        priors: A table of variants with a prior weight for each.
        annotations: BED files or tables. Their enrichment is learned from the loci, and weighs the variants.
        learn_effects: Learn the prior on effects, if there is one study with 30 or more loci and no `prior_sd`.
        genes: A GTF, GFF3 or BED file, to name each lead's nearest gene. It may be added to a finished run.
        coverage: The target: the probability that each corrected set must reach.
        max_signals: The most signals to report at a locus.
        rng: A seed or a NumPy generator. The default is the seed 0.
        jobs: The number of processes. The default is one for each core.
        shard: "I/N" does one share of the loci, and leaves the tables to `merge`.
        scheduler: The address of a Dask scheduler whose workers can read the LD.
        **options: Those of `finemap_signals`.

    Returns:
        The finished `Run`, or for a shard what it did. A locus that fails does not raise: see `failures`.
    """
    validate_parallelism(jobs, shard, scheduler)
    settings = Settings(coverage=coverage, max_signals=max_signals, **options)
    annotation_paths = [] if annotations is None else list(map(ensure_seekable_file, list_paths(annotations)))
    if annotation_paths and not settings.is_default_method:
        raise InputError(
            "`annotations` change sets that are built by probability. Leave out the research method."
        )
    user_regions = None if regions is None else read_regions(regions)
    trait_positions = None if positions is None else read_trait_positions(positions)
    if trait_positions is None:
        window = DEFAULT_WINDOW if window is None else window
        selection, settings = _choose_locus_selection(user_regions, threshold, window, max_width, settings)
    elif regions is not None or max_width != DEFAULT_MAX_WIDTH:
        raise InputError("`positions` gives each trait its own window. Leave out `regions` and `max_width`.")
    else:
        selection, settings = _choose_trait_selection(trait_positions, threshold, window, settings)
    seed = derive_seed(rng)
    study_options = provenance.pin_shared_inputs(
        StudiesOptions(
            panel=panel,
            ld=_open_ld_directories(ld),
            ld_n=ld_n,
            in_sample=in_sample,
            columns=columns,
            trait=trait,
            samples=samples,
            n=n,
            n_cases=n_cases,
            n_controls=n_controls,
            min_maf=min_maf,
            min_info=min_info,
            exclude=exclude,
            priors=priors,
        )
    )
    variant_filter = VariantFilter.from_options(min_maf, min_info, study_options["exclude"])
    studies = open_studies(list_paths(sumstats), study_options)
    with limit_threads(jobs):
        manifest = provenance.build_manifest(
            studies,
            study_options,
            settings,
            seed,
            selection,
            annotations=annotation_paths,
            learn_effects=learn_effects,
        )
    Store.validate_directory(Path(out), manifest)
    genes = None if genes is None else read_genes(genes)
    prior_table = study_options["priors"]
    plan = RunPlan(
        regions=user_regions,
        positions=trait_positions,
        selection=selection,
        variant_filter=variant_filter,
        priors=read_priors(prior_table) if isinstance(prior_table, os.PathLike) else None,
        annotation_paths=list(annotation_paths),
        settings=settings,
        learn_effects=learn_effects,
        seed=seed,
    )
    tasks = RunTasks(list(map(_read_study, studies)), plan, preload_ld=not scheduler)
    store = run_tasks(
        out, manifest, tasks, run_task, jobs=jobs, shard=shard, scheduler=scheduler, label="Loci"
    )
    del tasks  # the loci's rows are most of the memory in use
    return conclude_run(store, genes, jobs, shard)


def conclude_run(store: Store, genes: Genes | None, jobs: int | None, shard: Shard) -> Run | ShardRun:
    """Save the `genes` in a `store` whose tasks have run. Then count a `shard`'s loci, or write the outputs."""
    save_genes(store, genes)
    if shard is not None:
        shard_slice, _ = validate_parallelism(jobs, shard, None)
        shard_keys = set(store.keys[shard_slice])
        failures = {key: reason for key, reason in store.read_failures().items() if key in shard_keys}
        return ShardRun(store.directory, len(shard_keys - {HEADER_KEY}), failures)
    return _finish_run(store, jobs)


def merge(
    folders: FilePath | Iterable[FilePath],
    *,
    out: FilePath | None = None,
    genes: FilePath | Genes | None = None,
) -> Run | ColocalisationRun:
    """Make the tables and the report of a run that was split into shards.

    Args:
        folders: The one folder that the shards shared, or each shard's own.
        out: The folder to join several into.
        genes: Genes, in place of any that the run was given.

    Returns:
        The finished run.
    """
    stores = [Store(path) for path in list_paths(folders)]
    if not stores or (out is None and len(stores) > 1):
        raise InputError("Give the one folder that the shards shared, or their several folders and `out`.")
    first = stores[0]
    if first.manifest.get("kind") not in (RUN_KIND, COLOCALISATION_KIND):
        raise InputError(
            f"{first.directory} was not made by `fastcov run` or `fastcov coloc`. Check the path."
        )
    for store in stores:
        store.require_manifest(first.manifest, first.keys)
    stored_genes = filter(None, (load_stored_genes(store) for store in stores))
    genes = next(stored_genes, None) if genes is None else read_genes(genes)
    merged = first if out is None else Store.claim_directory(out, first.manifest, first.keys, first.format)
    for store in stores:
        merged.import_outcomes(store)
    save_genes(merged, genes)
    if merged.manifest["kind"] == COLOCALISATION_KIND:
        return finish_colocalisation(merged)
    return _finish_run(merged, None)


def list_paths(paths: FilePath | Iterable[FilePath]) -> list[FilePath]:
    """Accept an argument that is one of `paths` or several."""
    return [paths] if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable) else list(paths)


def _open_ld_directories(ld: PerStudy[FilePath]) -> PerStudy[LDDirectory]:
    """A run takes no single matrix, so a path that is not a directory is refused here."""
    if isinstance(ld, str | os.PathLike):
        return open_ld_folder(ld)
    return None if ld is None else [None if path is None else open_ld_folder(path) for path in ld]


def _read_study(study: StudyInput[FilePath, LDMatrix | LDSource]) -> GenomeWideStudy:
    assert not isinstance(study.source, LDMatrix)
    options = study.options.copy()
    sumstats = read_sumstats(
        study.sumstats, columns=options.pop("columns", None), trait=options.pop("trait", None)
    )
    return StudyInput(study.name, sumstats, study.source, options)


def _finish_run(store: Store, jobs: int | None) -> Run:
    store.require_all_attempted()
    header_failure = store.read_failures().get(HEADER_KEY)
    if header_failure:
        raise InputError(f"The run could not be recorded. {header_failure}")
    write_outputs(store, jobs)
    return load_run(store.directory)


def _choose_locus_selection(
    regions: list[Region] | None, threshold: float | None, window: float, max_width: float, settings: Settings
) -> tuple[LocusSelection, Settings]:
    """Return how loci are chosen, and the settings with the selection that this implies."""
    if regions is not None:
        if (threshold, window, max_width) != (None, DEFAULT_WINDOW, DEFAULT_MAX_WIDTH):
            raise InputError(
                "`threshold`, `window` and `max_width` find loci, and regions replace them. If your regions "
                "were chosen at a P, give it as `selected_at`."
            )
        return LocusSelection(regions=provenance.digest_list(sorted(set(map(str, regions))))), settings
    threshold, selected_at = resolve_locus_threshold(threshold, settings.selected_at)
    for name, length in (("window", window), ("max_width", max_width)):
        if not length >= _MIN_WINDOW:
            raise InputError(f"`{name}` is {length}. Give it in base pairs, such as 500000.")
    selection = LocusSelection(
        threshold=threshold, window=int(min(window, 1e9)), max_width=int(min(max_width, 1e9))
    )
    return selection, replace(settings, selected_at=selected_at)


def _choose_trait_selection(
    positions: list[TraitPosition], threshold: float | None, window: float | None, settings: Settings
) -> tuple[LocusSelection, Settings]:
    """The counterpart of `_choose_locus_selection` for cis windows, each of which has only about 1,000 tests."""
    threshold, selected_at = resolve_locus_threshold(threshold, settings.selected_at, SUGGESTIVE)
    selection = LocusSelection(
        threshold=threshold,
        window=validate_cis_window(DEFAULT_CIS_WINDOW if window is None else window),
        positions=provenance.digest_list(
            sorted(f"{position.trait} {position.interval}" for position in positions)
        ),
    )
    return selection, replace(settings, selected_at=selected_at)
