"""One locus, written as a run of its own, so that it has the same tables and report and can be exported."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from fastcov.batch import provenance
from fastcov.batch.gene_cache import save_genes
from fastcov.batch.loci import Site
from fastcov.batch.manhattan import MANHATTAN_SCHEMA
from fastcov.batch.outputs import write_outputs
from fastcov.batch.records import HEADER_KEY, RunHeader, build_locus_part
from fastcov.batch.serialisation import pack_record
from fastcov.batch.store import Store
from fastcov.io import LoadedLocus, Region
from fastcov.io.annotations.genes import Genes
from fastcov.io.candidates import build_candidate_table
from fastcov.io.studies import StudiesOptions
from fastcov.io.text.files import FilePath
from fastcov.output.run_info import LocusSelection, ReadSummary
from fastcov.pipeline.files import FittedLocus, finemap_studies, open_studies
from fastcov.pipeline.settings import Settings
from fastcov.results.locus_result import LocusSite


def run_single_locus(
    out: Path,
    sumstats: Sequence[FilePath],
    region: str | None,
    options: StudiesOptions,
    settings: Settings,
    seed: int,
    genes: Genes | None,
) -> FittedLocus:
    """Fine-map one locus into an output directory.

    Args:
        out: The directory. It is validated before the work is done.
        sumstats: A file for each study.
        region: The part of the files to use, or None for all.
        options: The other keywords of `load_studies`.
        settings: The options of fine-mapping.
        seed: The seed of the fit.
        genes: The genes for the tables and the report.

    Returns:
        What was loaded, and the signals.
    """
    options = provenance.pin_shared_inputs(options)
    studies = open_studies(sumstats, options)
    manifest = provenance.build_manifest(studies, options, settings, seed, LocusSelection(region=region))
    Store.validate_directory(out, manifest)
    fitted = finemap_studies(studies, region, settings, seed)
    site = replace(_locate_site(fitted.loaded, region), seed=seed)
    part = build_locus_part(fitted, fitted.signals, site, settings.selected_at)
    store = Store.claim_directory(out, manifest, [HEADER_KEY, site.name])
    store.save_outcome(HEADER_KEY, pack_record(_build_header(fitted.loaded, site)))
    store.save_outcome(site.name, pack_record(part))
    save_genes(store, genes)
    write_outputs(store, None)
    return fitted


def _locate_site(loaded: LoadedLocus, region_text: str | None) -> LocusSite:
    """The locus is named as a run names its loci, if it has positions."""
    chromosome = loaded.locus.chromosome
    variants = loaded.variants
    trait = variants["trait"][0] if "trait" in variants else None
    if chromosome is None or "position" not in variants or not variants["position"].count():
        return LocusSite(name=trait or "locus", trait=trait)
    positions = build_candidate_table(loaded)["position"].drop_nulls().to_numpy()
    region = (
        Region.parse(region_text) if region_text else Region(chromosome, positions.min(), positions.max())
    )
    return Site(trait, region.resolve_chromosome([chromosome])).to_locus_site(0)


def _build_header(loaded: LoadedLocus, site: LocusSite) -> RunHeader:
    """It has no Manhattan plot, which would repeat the locus's own."""
    account = loaded.account
    read = ReadSummary(
        format=account.format,
        columns=account.columns,
        rows=account.n_variants,
        dropped=account.dropped,
        traits=1,
        notes=account.notes,
    )
    return RunHeader(read=read, sites=(site,), manhattan=pl.DataFrame(schema=MANHATTAN_SCHEMA))
