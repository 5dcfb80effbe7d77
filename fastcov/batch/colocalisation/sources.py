"""The inputs of a colocalisation run, behind one interface: stored runs, and files of published Bayes factors."""

import contextlib
import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fastcov.analysis.colocalisation import TraitLocus
from fastcov.batch.output_directory import Run, load_run
from fastcov.errors import InputError
from fastcov.io.bayes_factors import PublishedLocus, spool_bayes_factors
from fastcov.io.interval_index import IntervalIndex
from fastcov.io.region import Region

NO_SIGNAL = "no signal"
_FILE_SUFFIXES = re.compile(
    r"(\.(lbf_variable|susie|snp|txt|tsv|csv|parquet|pq|b?gz|zst|bz2|xz|zip))+$", re.I
)
_MIN_LOG_BAYES_FACTOR_RANGE = 1e-6  # an effect that SuSiE does not use has 0, apart from rounding


class Site(NamedTuple):
    """A trait's locus, before it is read.

    Attributes:
        name: The locus's name in its source.
        trait: The trait's name, which is the source's if it names none.
        region: None if the variants have no positions.
        status: Why it has no result to compare, or None if it has one.
    """

    name: str
    trait: str
    region: Region | None
    status: str | None = None


class SourceLocus(NamedTuple):
    """A `site`, its `trait`, and the `signal_numbers` by which its source knows the trait's signals."""

    site: Site
    trait: TraitLocus
    signal_numbers: tuple[int, ...]


class OpenSource(NamedTuple):
    """The `sites` of a source, and a function that streams the loci of some of them."""

    sites: Sequence[Site]
    read_loci: Callable[[Collection[Site]], Iterator[SourceLocus]]


@dataclass(frozen=True)
class RunSource:
    """Some `sites` of the run in `path`, which is called `name` in the tables."""

    name: str
    path: Path
    sites: tuple[Site, ...]

    @contextlib.contextmanager
    def open(self, gwas_sites: Sequence[Site]) -> Iterator[OpenSource]:
        """A run has random access, so nothing is read in advance."""
        run = load_run(self.path)

        def read_loci(sites: Collection[Site]) -> Iterator[SourceLocus]:
            sites_by_name = {site.name: site for site in sites}
            for result in run.read_results(sites_by_name) if sites else ():
                trait = TraitLocus.from_result(result)
                numbers = tuple(range(1, len(trait.signals) + 1))
                yield SourceLocus(sites_by_name[result.site.name], trait, numbers)

        yield OpenSource(self.sites, read_loci)


@dataclass(frozen=True)
class FileSource:
    """The Bayes factors in `path`, which is called `name` in the tables; only those of `traits`, unless it is None."""

    name: str
    path: Path
    traits: frozenset[str] | None

    @contextlib.contextmanager
    def open(self, gwas_sites: Sequence[Site]) -> Iterator[OpenSource]:
        """Stream the file once, and keep the loci that overlap any of the `gwas_sites`."""
        regions = [site.region for site in gwas_sites]
        index = IntervalIndex(regions)
        chromosomes = {name for region in regions if region for name in region.chromosome_aliases}

        def is_selected(trait: str, region: Region | None) -> bool:
            return (self.traits is None or trait in self.traits) and bool(index.find_overlaps(region))

        with spool_bayes_factors(self.path, is_selected, chromosomes if all(regions) else None) as spool:
            published = {Site(site.name, site.trait, site.region): site for site in spool.list_sites()}
            yield OpenSource(
                list(published),
                lambda sites: (_convert_locus(site, spool.read_locus(published[site])) for site in sites),
            )


def list_run_sites(run: Run, name: str) -> list[Site]:
    """List the loci of a `run` in the order of its tables. `name` stands for the trait if the run names none."""
    sites = []
    for locus in run.loci.iter_rows(named=True):
        has_region = locus["chromosome"] is not None and locus["start"] is not None
        region = Region(locus["chromosome"], locus["start"], locus["end"]) if has_region else None
        status = None if locus["n_signals"] else "failed" if locus["status"] == "failed" else NO_SIGNAL
        sites.append(Site(locus["locus"], locus["trait"] or name, region, status))
    return sites


def derive_source_names(paths: Sequence[Path]) -> list[str]:
    """Name each of the absolute `paths` by its stem. Where stems are equal, add what tells the paths apart."""
    repeated_paths = [path for path, count in Counter(paths).items() if count > 1]
    if repeated_paths:
        raise InputError(f"{repeated_paths[0]} is given twice. Give each run or file once.")
    names = [path.name if path.is_dir() else _FILE_SUFFIXES.sub("", path.name) or path.name for path in paths]
    counts = Counter(names)
    ambiguous_paths = [path for path, name in zip(paths, names, strict=True) if counts[name] > 1]
    root = os.path.commonpath([path.parent for path in ambiguous_paths]) if ambiguous_paths else ""
    return [
        name if counts[name] == 1 else path.relative_to(root).as_posix()
        for path, name in zip(paths, names, strict=True)
    ]


def _convert_locus(site: Site, locus: PublishedLocus) -> SourceLocus:
    is_used = np.ptp(locus.log_bayes_factors, axis=1) > _MIN_LOG_BAYES_FACTOR_RANGE
    is_used[0] |= not is_used.any()
    trait = TraitLocus.from_bayes_factors(locus.variants, locus.log_bayes_factors[is_used])
    effects = locus.effects[is_used]
    effect_ses = locus.effect_ses[is_used]
    if np.isfinite(
        effects
    ).any():  # a marginal effect can have the other sign where there are several signals
        with np.errstate(divide="ignore", invalid="ignore"):
            conditional_z = effects / effect_ses
        trait = replace(
            trait, is_signed=True, conditional_z=conditional_z, effects=effects, effect_ses=effect_ses
        )
    return SourceLocus(site, trait, tuple(np.array(locus.effect_numbers)[is_used].tolist()))
