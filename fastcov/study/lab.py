"""Run a study: split it into tasks for the whole-GWAS runner, and write its tables and figures."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypedDict, Unpack

import numpy as np
import polars as pl

from fastcov import __version__
from fastcov.batch.provenance import compute_code_digest
from fastcov.batch.runner import Shard, run_tasks, validate_parallelism
from fastcov.batch.store import Store
from fastcov.errors import InputError
from fastcov.study import (
    colocalisation,
    coverage,
    estimates,
    methods,
    qtl,
    reweighting,
    signals,
    stability,
    thresholds,
)
from fastcov.study.experiment import Experiment, Tables
from fastcov.study.regions import PanelSource, Sources

STUDIES: dict[str, Experiment[Any, Any]] = {
    "coverage": coverage.EXPERIMENT,
    "thresholds": thresholds.EXPERIMENT,
    "known": estimates.KNOWN_EXPERIMENT,
    "unknown": estimates.UNKNOWN_EXPERIMENT,
    "reweighting": reweighting.EXPERIMENT,
    "filters": estimates.FILTERS_EXPERIMENT,
    "methods": methods.EXPERIMENT,
    "qtl": qtl.EXPERIMENT,
    "signals": signals.EXPERIMENT,
    "stability": stability.EXPERIMENT,
    "coloc": colocalisation.EXPERIMENT,
}
_QUICK_OPTIONS = {"n_regions": 1, "n_variants": 40, "n_sims": 200}
_SUMMARY_DECIMALS = 6


class DesignOptions(TypedDict, total=False):
    """The fields of `Design` and of `SignalsDesign`, as keywords of `run_study`."""

    size: int
    effects: Sequence[str]
    thresholds: Sequence[float]
    samples: Sequence[tuple[int, int]]
    selected_at: Sequence[float | None]
    ld: Sequence[str]
    n_samples: Sequence[int]
    n_regions: int
    n_variants: int
    individuals: bool
    n_sims: int | None
    seed: int
    scenarios: Sequence[str]
    susie_size: int | None
    constants: Mapping[str, float] | Sequence[tuple[str, float]]


@dataclass(frozen=True)
class StudyOutput:
    """The output of `run_study`. `summaries` and `files` are empty while any task is pending.

    Attributes:
        output_directory: The directory of the tables and figures.
        summaries: The summary tables, by name.
        files: The tables and figures that were written.
        pending_task_count: The number of tasks that other shards have yet to finish.
    """

    output_directory: Path
    summaries: Tables
    files: list[Path]
    pending_task_count: int = 0

    @property
    def summary(self) -> pl.DataFrame:
        """The main summary."""
        return self.summaries["summary"]


def run_study(
    name: str,
    out: str | PathLike[str],
    *,
    panels: Sequence[PanelSource] = (),
    haplotypes: Sequence[str | PathLike[str]] = (),
    regions: Sequence[str] = (),
    sumstats: str | PathLike[str] | None = None,
    quick: bool = False,
    figures: bool = True,
    jobs: int | None = None,
    shard: Shard = None,
    scheduler: str | None = None,
    **design: Unpack[DesignOptions],
) -> StudyOutput:
    """Run one of the simulation lab's studies into a directory, or resume it.

    Args:
        name: The study, such as "coverage" or "signals".
        out: A new or empty directory, or that of an identical call. Shards share it; the last writes the tables.
        panels: Genotypes to take LD from: files, or arrays of samples × variants. Without any LD, it is simulated.
        haplotypes: Files of phased haplotypes to take LD from.
        regions: CHR:FROM-TO; one for each panel, or any number for one panel.
        sumstats: For "stability", real statistics whose loci are used in place of simulated ones.
        quick: Start from a small design.
        figures: Whether to draw the figures.
        jobs: The number of processes. The default is one for each core.
        shard: "I/N" runs the I-th of N shards.
        scheduler: The address of a Dask scheduler to run on.
        **design: Fields of the study's `Design` to override.

    Returns:
        The study's `summary` and the `files` that were written.
    """
    if name not in STUDIES:
        raise InputError(f"There is no study {name!r}. Choose from {', '.join(STUDIES)}.")
    experiment = STUDIES[name]
    core_count = validate_parallelism(jobs, shard, scheduler)[1]
    if sumstats and name != "stability":
        raise InputError(f"The study {name} has no option `sumstats`. Omit it.")
    resolved_design = _build_design(name, quick, design)
    sources = Sources(_as_list(panels), _as_list(haplotypes), _as_list(regions), sumstats)
    in_threads = experiment.is_multithreaded and not scheduler
    plan = experiment.plan_tasks(resolved_design, sources, core_count if in_threads else 1)
    manifest = {
        "study": name,
        "version": __version__,
        "code": compute_code_digest(),
        "design": asdict(resolved_design),
        "regions": plan.region_digests,
    }
    tasks = {key: (name, task) for key, task in plan.tasks.items()}
    store = run_tasks(
        out,
        manifest,
        tasks,
        _run_task,
        jobs=1 if in_threads else jobs,
        shard=shard,
        scheduler=scheduler,
        label=name,
    )
    failures = store.read_failures()
    if failures:
        raise InputError(
            f"{len(failures)} of {len(tasks)} tasks failed. The first: {next(iter(failures.values()))}"
        )
    pending_keys = store.list_pending_keys()
    if pending_keys:
        return StudyOutput(store.directory, {}, [], len(pending_keys))
    return _write_outputs(experiment, store, figures)


def _build_design(name: str, quick: bool, overrides: DesignOptions) -> Any:
    """Apply the quick options, and then `overrides`, to the default design of the study `name`."""
    experiment = STUDIES[name]
    field_names = {field.name for field in fields(experiment.default_design)}
    unknown_names = overrides.keys() - field_names
    if unknown_names:
        raise InputError(f"The study {name} has no option `{min(unknown_names)}`. Omit it.")
    quick_options = {}
    if quick:
        quick_options = {key: value for key, value in _QUICK_OPTIONS.items() if key in field_names}
        quick_options["size"] = experiment.quick_size
    return replace(experiment.default_design, **{**quick_options, **overrides})


def _as_list(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | PathLike | np.ndarray) else list(values)


def _run_task(named_task: tuple[str, Any]) -> Tables:
    name, task = named_task
    task = replace(task)  # the copy's cached properties are freed when this call returns
    labels = [pl.lit(value).alias(column) for column, value in task.labels.items()]
    return {table: rows.select(*labels, pl.all()) for table, rows in STUDIES[name].run_task(task).items()}


def _write_outputs(experiment: Experiment[Any, Any], store: Store, figures: bool) -> StudyOutput:
    """Stream the tables from `store` to files and summarise those, so that memory use does not grow with size."""
    tables = {}
    for table, first in store.read_record(store.keys[0], dict[str, pl.DataFrame]).items():
        with store.publish_file(f"{table}.tsv") as file:
            for index, key in enumerate(store.keys):
                result = store.read_record(key, dict[str, pl.DataFrame], [table])
                result[table].write_csv(file, separator="\t", include_header=index == 0)
        tables[table] = pl.scan_csv(
            store.directory / f"{table}.tsv", separator="\t", schema=first.schema, glob=False
        )
    summaries = experiment.summarise_tables(tables)
    for table, summary in summaries.items():
        with store.publish_file(f"{table}.tsv") as file:
            summary.with_columns(pl.selectors.float().round(_SUMMARY_DECIMALS)).write_csv(
                file, separator="\t"
            )
    file_names = [f"{table}.tsv" for table in (*tables, *summaries)]
    named_figures = experiment.draw_figures(tables, summaries) if figures else {}
    for title, figure in named_figures.items():
        with store.publish_file(f"{title}.png") as file:
            figure.savefig(file, format="png", dpi=110)
        file_names.append(f"{title}.png")
    return StudyOutput(store.directory, summaries, [store.directory / name for name in file_names])
