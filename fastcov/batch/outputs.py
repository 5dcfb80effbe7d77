"""Write a run's tables, report and run.json from its store."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import batched, chain
from typing import NamedTuple

import msgspec
import polars as pl

from fastcov.analysis.across_loci import AnalysisOptions, RunAnalysis, analyse_loci, build_study_wide_sets
from fastcov.batch import provenance
from fastcov.batch.gene_cache import GENES_FILE_NAME, load_stored_genes
from fastcov.batch.migration import Format1Records, migrate_manifest
from fastcov.batch.records import RunHeader, RunManifest, RunRecords
from fastcov.batch.store import FORMAT, Store, hash_file
from fastcov.errors import InputError
from fastcov.kernels.parallel import get_thread_count, limit_threads, parallel_map, prefetch_items
from fastcov.output import report, tables
from fastcov.output.run_info import AnnotationSummary, EnrichmentRow, RunCounts, RunInfo
from fastcov.output.schemas import FILE_NAMES, SCHEMAS, TableName
from fastcov.output.table_files import to_parquet, to_tsv
from fastcov.results.locus_result import FailedLocus, LocusResult, LocusSite

_MAX_THREADS = 4  # each holds a batch in memory
# A third of significant phenotypes only just pass, and their sets of thousands would be most of the page.
_MAX_REPORTED_QTL_MEMBERS = 200
_ROW_GROUP_SIZE = 100_000
_SIZED_TABLES: tuple[TableName, ...] = ("loci", "signals", "sets", "variants", "possible")


class _RenderedLoci(NamedTuple):
    """Some loci's share of each output.

    Attributes:
        variants_tsv: Their lines of variants.tsv.
        tables: Their rows of the other TSV files.
        parquet_files: Their part of each Parquet file, by the file's name.
        report_blocks: The report's data of each one that has a signal.
    """

    variants_tsv: bytes
    tables: dict[TableName, pl.DataFrame]
    parquet_files: dict[str, bytes]
    report_blocks: list[report.LocusBlocks]


def write_outputs(store: Store, jobs: int | None) -> None:
    """Write every output of a `store` whose every locus has a result or a failure, on `jobs` threads.

    run.json is written last, so a directory that has it has the rest.
    """
    failures = store.read_failures()
    with limit_threads(jobs):
        manifest, header, analysis = _analyse_run(store, failures)
    rendered = _write_variant_files(store, analysis, header, failures, jobs)
    # Stored columns may be single precision, unlike those of a batch without any signal.
    run_tables = {
        name: pl.concat((part.tables[name] for part in rendered), how="vertical_relaxed")
        for name in rendered[0].tables
    }
    if "studies" not in manifest["inputs"]:
        del run_tables["studies"]
    if header.phenotypes is not None:
        run_tables["phenotypes"] = header.phenotypes
    annotations = None
    if analysis.enrichment is not None:
        run_tables["annotations"] = tables.tabulate_enrichment(
            analysis.enrichment, header.annotation_names or ()
        )
        rows = msgspec.convert(run_tables["annotations"].to_dicts(), list[EnrichmentRow])
        annotations = AnnotationSummary(signals=analysis.enrichment.signal_count, enrichment=rows)
    for name, table in run_tables.items():
        with store.publish_file(FILE_NAMES[name]) as file:
            file.write(to_tsv(table, SCHEMAS[name]))

    genes = analysis.options.genes
    digests = {
        name: digest
        for name, digest in store.published_digests.items()
        if name.endswith((".tsv", ".parquet"))
    }
    if genes:
        digests[GENES_FILE_NAME] = hash_file(store.directory / GENES_FILE_NAME)
    info = RunInfo(
        format=FORMAT,
        versions=provenance.get_versions() | {"fastcov": manifest["fastcov"]},
        inputs=manifest["inputs"],
        settings=manifest["settings"],
        read=header.read,
        genes=genes.source if genes else None,
        summary=_count_results(run_tables["loci"], run_tables["signals"]),
        effect_prior=header.effect_prior,
        annotations=annotations,
        study_wide=analysis.study_wide_summary,
        bytes={
            FILE_NAMES[name]: (store.directory / FILE_NAMES[name]).stat().st_size for name in _SIZED_TABLES
        },
        sha256=dict(sorted(digests.items())),
    )
    blocks = [block for part in rendered for block in part.report_blocks]
    page = report.render_page(
        info, run_tables["loci"], run_tables["signals"], header.manhattan, blocks, header.phenotypes
    )
    with store.publish_file("report.html") as file:
        file.write(page.encode())
    with store.publish_file("run.json") as file:
        file.write(f"{json.dumps(info, indent=2)}\n".encode())


def _analyse_run(store: Store, failures: dict[str, str]) -> tuple[RunManifest, RunHeader, RunAnalysis]:
    try:
        manifest = (
            msgspec.convert(store.manifest, RunManifest)
            if store.format == FORMAT
            else migrate_manifest(store)
        )
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(
            f"The manifest of {store.directory} is damaged ({error}). Run into a new folder."
        ) from None
    records = RunRecords(store) if store.format == FORMAT else Format1Records(store)
    header = records.read_header()
    settings = manifest["settings"]
    weights = header.effect_prior["weights"] if header.effect_prior else settings["effect_weights"]
    options = AnalysisOptions(
        target=settings["coverage"],
        tested_only=settings["tested_only"],
        keep_duplicates="regions" in settings,
        has_annotations=header.annotation_names is not None,
        effect_weights=tuple(weights) if weights else None,
        genes=load_stored_genes(store),
        # QTLs are often mapped a chromosome at a time, and one has hundreds of signals.
        holds_out_segments=header.phenotypes is not None
        and len({site.chromosome for site in header.sites}) == 1,
    )
    sites = [site for site in header.sites if site.name not in failures]
    build_sets = (
        records.build_study_wide_sets if isinstance(records, Format1Records) else build_study_wide_sets
    )
    return manifest, header, analyse_loci(records, sites, options, build_sets)


def _write_variant_files(
    store: Store,
    analysis: RunAnalysis,
    header: RunHeader,
    failures: dict[str, str],
    jobs: int | None,
) -> list[_RenderedLoci]:
    """Write the large files a batch of loci at a time, and return the rest of each batch's output."""
    thread_count = min(get_thread_count(jobs), _MAX_THREADS)
    batches = list(batched(header.sites, tables.LOCI_PER_BATCH, strict=False)) or [()]
    max_member_count = None if header.phenotypes is None else _MAX_REPORTED_QTL_MEMBERS
    render_batch = partial(_render_loci, analysis, failures, max_member_count)
    rounds = (
        parallel_map(render_batch, group, thread_count)
        for group in batched(batches, 2 * thread_count, strict=False)
    )
    rendered = []
    parquet_parts = defaultdict(list)
    with ExitStack() as stack:
        variants_file = stack.enter_context(store.publish_file(FILE_NAMES["variants"]))
        variants_file.write(to_tsv(tables.tabulate_variants([]), SCHEMAS["variants"]))
        for part in chain.from_iterable(prefetch_items(rounds) if thread_count > 1 else rounds):
            variants_file.write(part.variants_tsv)
            rendered.append(part._replace(variants_tsv=b""))
            for name, content in part.parquet_files.items():
                parquet_parts[name].append(content)
        # Flushing and hashing the text takes about as long as writing the Parquet files.
        final_steps: list[Callable[[], None]] = [stack.close]
        final_steps += [partial(_write_parquet, store, name, parts) for name, parts in parquet_parts.items()]
        parallel_map(lambda step: step(), final_steps, thread_count)
    return rendered


def _render_loci(
    analysis: RunAnalysis, failures: dict[str, str], max_member_count: int | None, sites: Sequence[LocusSite]
) -> _RenderedLoci:
    loci = [
        FailedLocus(site, failures[site.name]) if site.name in failures else analysis.read_result(site.name)
        for site in sites
    ]
    results = [locus for locus in loci if isinstance(locus, LocusResult) and locus.signals]
    variants = tables.tabulate_variants(results)
    parquet_tables: dict[TableName, pl.DataFrame] = {
        "untested": tables.tabulate_omitted_variants(results),
        "curves": tables.tabulate_curves(results),
        "possible_variants": tables.tabulate_possible_variants(results),
    }
    parquet_files = {
        FILE_NAMES[name]: to_parquet(table, SCHEMAS[name]) for name, table in parquet_tables.items()
    }
    return _RenderedLoci(
        variants_tsv=to_tsv(variants, SCHEMAS["variants"], header=False),
        tables={
            "loci": tables.tabulate_loci(loci),
            "signals": tables.tabulate_signals(results),
            "sets": tables.tabulate_members(results),
            "possible": tables.tabulate_possible_signals(results),
            "studies": tables.tabulate_studies(results),
        },
        parquet_files={"variants.parquet": to_parquet(variants, SCHEMAS["variants"])} | parquet_files,
        report_blocks=[report.render_locus(result, max_member_count) for result in results],
    )


def _write_parquet(store: Store, name: str, parts: list[bytes]) -> None:
    with store.publish_file(name) as file:
        pl.scan_parquet(parts).sink_parquet(file, compression_level=1, row_group_size=_ROW_GROUP_SIZE)


def _count_results(loci: pl.DataFrame, signals: pl.DataFrame) -> RunCounts:
    statuses = Counter(loci["status"])
    flags = Counter(code for codes in signals["flags"].drop_nulls() for code in codes.split(","))
    return RunCounts(
        loci={status: statuses[status] for status in tables.STATUSES},
        signals=signals.height,
        flagged_signals=signals["flags"].count(),
        conditional_signals=int(signals["conditional"].sum()),
        untested_variants=int(signals["corrected_untested"].sum()),
        flags=dict(flags.most_common()),
        standard_variants=int(signals["standard_size"].sum()),
        corrected_variants=int(signals["corrected_size"].sum()),
    )
