"""A colocalisation run, from its inputs to a directory of tables and a report."""

import os
from collections.abc import Iterable
from pathlib import Path

from fastcov import __version__
from fastcov.batch import provenance
from fastcov.batch.colocalisation.output_directory import ColocalisationRun, load_colocalisation
from fastcov.batch.colocalisation.outputs import write_outputs
from fastcov.batch.colocalisation.records import COLOCALISATION_KIND, ColocalisationManifest, format_task_key
from fastcov.batch.colocalisation.sources import FileSource, RunSource, derive_source_names, list_run_sites
from fastcov.batch.colocalisation.tasks import plan_tasks, run_comparison
from fastcov.batch.gene_cache import save_genes
from fastcov.batch.output_directory import Run, ShardRun, load_run
from fastcov.batch.runner import Shard, run_tasks, validate_parallelism
from fastcov.batch.store import Store
from fastcov.data.validation import validate_positive, validate_probability
from fastcov.errors import InputError, format_names
from fastcov.io.annotations.genes import Genes, read_genes
from fastcov.io.bayes_factors import validate_bayes_factor_file
from fastcov.io.text.files import FilePath
from fastcov.output.colocalisation_tables import ColocalisationSettings, SourceDigest


def run_colocalisation(
    runs: Iterable[Run | FilePath],
    *,
    out: FilePath,
    traits: str | Iterable[str] | None = None,
    enrichment: float | None = None,
    shared_samples: bool = False,
    coverage: float = 0.95,
    genes: FilePath | Genes | None = None,
    jobs: int | None = None,
    shard: Shard = None,
    scheduler: str | None = None,
) -> ColocalisationRun | ShardRun:
    """Find the traits that share a cause with a GWAS, at each of its loci. The same call again resumes.

    Args:
        runs: The GWAS's run, and then any number of other runs or files of published Bayes factors: the eQTL
            Catalogue's lbf_variable or FinnGen's SUSIE.snp. A run is its output directory or a `Run`.
        out: A new or empty folder, or that of an earlier call with the same inputs and settings.
        traits: The other traits or genes to take. The default is all.
        enrichment: How many times likelier a variant is to be a cause of one trait if it is a cause of the other.
            By default it is learned from the pairs, or is coloc's 500 if there are too few.
        shared_samples: Whether the other studies have people in common with the GWAS. Runs that used the same
            genotypes as in-sample LD are known to.
        coverage: The probability that each shared credible set must reach.
        genes: A GTF, GFF3 or BED file of genes to draw. The default is those of the GWAS's run.
        jobs: The number of processes. The default is one for each core.
        shard: "I/N" does one share of the work, and leaves the tables to `merge`.
        scheduler: The address of a Dask scheduler whose workers can read the `runs`.

    Returns:
        The finished `ColocalisationRun`, or for a shard what it did. A source that fails beside others that do not
        is listed in `failures`.
    """
    shard_slice, _ = validate_parallelism(jobs, shard, scheduler)
    settings = ColocalisationSettings(
        enrichment=None if enrichment is None else validate_positive("`enrichment`", enrichment),
        coverage=validate_probability("`coverage`", coverage),
        traits=None if traits is None else sorted({traits} if isinstance(traits, str) else set(traits)),
    )
    gwas_path, *other_paths = _list_input_paths(runs)
    gwas_run = load_run(gwas_path)
    gwas_sites = tuple(site for site in list_run_sites(gwas_run, gwas_path.name) if not site.status)
    if not gwas_sites:
        raise InputError(f"{gwas_path} has no signal to colocalise. Give the GWAS's run first.")
    gwas = RunSource(gwas_path.name, gwas_path, gwas_sites)
    selected_traits = None if settings["traits"] is None else frozenset(settings["traits"])
    tasks = {}
    digests = []
    for name, path in zip(derive_source_names(other_paths), other_paths, strict=True):
        source, has_gwas_samples = _open_source(name, path, selected_traits, gwas_run)
        digests.append(_digest_source(source, shared_samples or has_gwas_samples))
        for number, task in enumerate(plan_tasks(gwas, source, settings["coverage"]), 1):
            tasks[format_task_key(name, number)] = task
    manifest = ColocalisationManifest(
        kind=COLOCALISATION_KIND,
        fastcov=__version__,
        code=provenance.compute_code_digest(),
        gwas=_digest_source(gwas, True),
        others=digests,
        settings=settings,
        loci=len(gwas_sites),
    )
    Store.validate_directory(Path(out), manifest)
    genes = gwas_run.genes if genes is None else read_genes(genes)
    store = run_tasks(
        out, manifest, tasks, run_comparison, jobs=jobs, shard=shard, scheduler=scheduler, label="Parts"
    )
    save_genes(store, genes)
    if shard is None:
        return finish_colocalisation(store)
    shard_keys = set(store.keys[shard_slice])
    failures = {key: reason for key, reason in store.read_failures().items() if key in shard_keys}
    return ShardRun(store.directory, len(shard_keys), failures, "Parts")


def finish_colocalisation(store: Store) -> ColocalisationRun:
    """Write the outputs of a `store` whose tasks have all been attempted."""
    store.require_all_attempted()
    failures = store.read_failures()
    if failures and not store.list_finished_keys():
        reasons = list(dict.fromkeys(failures.values()))
        raise InputError(f"No source could be compared. {format_names(reasons, 1)}")
    write_outputs(store)
    return load_colocalisation(store.directory)


def _list_input_paths(runs: Iterable[Run | FilePath]) -> list[Path]:
    inputs = [runs] if isinstance(runs, str | os.PathLike | Run) else list(runs)
    if len(inputs) < 2:
        raise InputError("Give the GWAS's run, and then at least one other run or file of Bayes factors.")
    paths = []
    for value in inputs:
        if not isinstance(value, str | os.PathLike | Run):
            raise InputError(f"`runs` holds a {type(value).__name__}. Give finished runs, or paths.")
        path = value.folder if isinstance(value, Run) else Path(value)
        if not (path.is_dir() or path.is_file()):
            problem = (
                "is a pipe, which could not be read again to resume" if path.exists() else "does not exist"
            )
            raise InputError(f"{path} {problem}. Give the path of a run or a file.")
        paths.append(Path(os.path.abspath(path)))
    if not paths[0].is_dir():
        raise InputError(
            f"The first input, {paths[0]}, is a file. Give the output directory of `fastcov run`."
        )
    return paths


def _open_source(
    name: str, path: Path, traits: frozenset[str] | None, gwas_run: Run
) -> tuple[RunSource | FileSource, bool]:
    """Return the source, and whether it is known to have the people of `gwas_run`."""
    if path.is_file():
        validate_bayes_factor_file(path)
        return FileSource(name, path, traits), False
    run = load_run(path)
    sites = tuple(site for site in list_run_sites(run, name) if traits is None or site.trait in traits)
    inputs = run.info["inputs"]
    gwas_inputs = gwas_run.info["inputs"]
    has_gwas_samples = (
        run.info["settings"]["in_sample"]
        and gwas_run.info["settings"]["in_sample"]
        and bool(inputs["panel"])
        and (inputs["panel"], inputs["samples"]) == (gwas_inputs["panel"], gwas_inputs["samples"])
    )
    return RunSource(name, path, sites), has_gwas_samples


def _digest_source(source: RunSource | FileSource, has_shared_samples: bool) -> SourceDigest:
    path = source.path / "run.json" if isinstance(source, RunSource) else source.path
    return SourceDigest(
        name=source.name, file=provenance.digest_large_file(path), shared_samples=has_shared_samples
    )
