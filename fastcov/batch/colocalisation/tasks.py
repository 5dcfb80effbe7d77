"""Split a colocalisation run into tasks, and do one: compare some of the GWAS's loci with one source."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched

import polars as pl

from fastcov.analysis.colocalisation import DEFAULT_PRIOR, PairEvidence, PairStatus, compare_loci
from fastcov.batch.colocalisation.records import (
    SET_VARIANTS,
    STORED_PAIRS,
    TRACKS,
    ComparisonPart,
    encode_evidence,
)
from fastcov.batch.colocalisation.sources import FileSource, OpenSource, RunSource, Site, SourceLocus
from fastcov.batch.colocalisation.tracks import build_track
from fastcov.io.interval_index import IntervalIndex
from fastcov.io.text.open_table import is_parquet_path
from fastcov.output.colocalisation_tables import MIN_SET_PROBABILITY

DRAWN_PAIRS_PER_LOCUS = 3
_LOCI_PER_BLOCK = 50  # of the GWAS, which are in memory together


@dataclass(frozen=True)
class ComparisonTask:
    """The sites of the `gwas` to compare with those of an `other` source, and the `coverage` of shared sets."""

    gwas: RunSource
    other: RunSource | FileSource
    coverage: float


def plan_tasks(gwas: RunSource, other: RunSource | FileSource, coverage: float) -> Iterator[ComparisonTask]:
    """Split the comparison of two sources.

    Args:
        gwas: The GWAS, with the sites that have a signal.
        other: The other source.
        coverage: The probability that each shared set must reach.

    Yields:
        For a run, a task for each block of the GWAS's loci that overlaps it. For Parquet, one for each chromosome.
        Text can be read only from its start, so it is one task.
    """
    if isinstance(other, FileSource):
        groups = _group_by_chromosome(gwas.sites) if is_parquet_path(other.path) else [gwas.sites]
        for sites in groups:
            yield ComparisonTask(replace(gwas, sites=sites), other, coverage)
        return
    index = IntervalIndex([site.region for site in other.sites])
    for block in _split_blocks(gwas.sites):
        overlapping_sites = tuple(_match_sites(block, other.sites, index))
        if overlapping_sites:
            yield ComparisonTask(
                replace(gwas, sites=block), replace(other, sites=overlapping_sites), coverage
            )


def run_comparison(task: ComparisonTask) -> ComparisonPart:
    """Compare each overlapping pair of a `task`. The other source's loci are in memory one at a time."""
    builder = _PartBuilder(task)
    with task.gwas.open(task.gwas.sites) as gwas, task.other.open(task.gwas.sites) as other:
        index = IntervalIndex([site.region for site in other.sites])
        for block in _split_blocks(gwas.sites):
            builder.compare_block(gwas, other, _match_sites(block, other.sites, index))
    return builder.build_part()


@dataclass
class _PartBuilder:
    task: ComparisonTask
    pair_rows: list[dict[str, object]] = field(default_factory=list)
    set_variants: list[pl.DataFrame] = field(default_factory=list)
    tracks: dict[tuple[bool, Site], pl.DataFrame] = field(default_factory=dict)

    def compare_block(self, gwas: OpenSource, other: OpenSource, matches: dict[Site, list[Site]]) -> None:
        for other_site in filter(lambda site: site.status, matches):
            for site in matches[other_site]:
                self._add_pair(site, other_site, status=other_site.status)
        readable_sites = [site for site in matches if not site.status]
        gwas_sites = {site for other_site in readable_sites for site in matches[other_site]}
        gwas_loci = {locus.site: locus for locus in gwas.read_loci(gwas_sites)}
        member_ids: dict[Site, set[str]] = defaultdict(set)
        candidates: dict[Site, list[tuple[float, Site]]] = defaultdict(list)
        other_tracks = {}
        is_same_run = self.task.gwas.path == self.task.other.path
        for other_locus in other.read_loci(readable_sites):
            for site in matches[other_locus.site]:
                if is_same_run and site == other_locus.site:
                    continue
                evidence = self._compare_pair(gwas_loci[site], other_locus)
                if evidence is None or evidence.status != PairStatus.TESTED:
                    continue
                member_ids[site].update(*(cause.ids for cause in evidence.shared_causes))
                probability = DEFAULT_PRIOR.compute_probability(evidence.observed, evidence.expected)
                candidates[site].append((probability, other_locus.site))
                candidates[site] = _select_drawn_pairs(candidates[site])
                is_drawn = any(candidate == other_locus.site for _, candidate in candidates[site])
                if is_drawn and other_locus.site not in other_tracks:
                    other_tracks[other_locus.site] = build_track(other_locus, is_gwas=False)
        for site, pairs in candidates.items():
            self.set_variants.append(_select_variants(gwas_loci[site], member_ids[site]))
            self.tracks[True, site] = build_track(gwas_loci[site], is_gwas=True)
            self.tracks |= {(False, other_site): other_tracks[other_site] for _, other_site in pairs}

    def build_part(self) -> ComparisonPart:
        return ComparisonPart(
            pairs=pl.DataFrame(self.pair_rows, dict(STORED_PAIRS)),
            set_variants=pl.concat([pl.DataFrame(schema=dict(SET_VARIANTS)), *self.set_variants]),
            tracks=pl.concat([pl.DataFrame(schema=dict(TRACKS)), *self.tracks.values()]),
        )

    def _compare_pair(self, locus: SourceLocus, other: SourceLocus) -> PairEvidence | None:
        """Record the pair, unless it was matched only because a region is unknown and has no variant in common."""
        evidence = compare_loci(locus.trait, other.trait, self.task.coverage)
        if not evidence.variant_count and not (locus.site.region and other.site.region):
            return None
        self._add_pair(
            locus.site, other.site, evidence=encode_evidence(evidence), other_signals=other.signal_numbers
        )
        return evidence

    def _add_pair(self, site: Site, other_site: Site, **cells: object) -> None:
        self.pair_rows.append(
            {
                "locus": site.name,
                "trait": site.trait,
                "source": self.task.other.name,
                "other_trait": other_site.trait,
                "other_locus": other_site.name,
                **(vars(site.region) if site.region else {}),
                **cells,
            }
        )


def _select_drawn_pairs(pairs: list[tuple[float, Site]]) -> list[tuple[float, Site]]:
    """Keep the most probable `pairs` of a locus, and any other that may have a shared set."""
    ranked_pairs = sorted(pairs, key=lambda pair: -pair[0])
    return [
        pair
        for rank, pair in enumerate(ranked_pairs)
        if rank < DRAWN_PAIRS_PER_LOCUS or pair[0] >= MIN_SET_PROBABILITY
    ]


def _select_variants(locus: SourceLocus, ids: Collection[str]) -> pl.DataFrame:
    """Make the rows of `SET_VARIANTS`. An id that several variants have stands for the one with the largest PIP."""
    variants = locus.trait.variants.with_columns(locus=pl.lit(locus.site.name), pip=locus.trait.pip)
    members = variants.filter(pl.col("id").is_in(list(ids))).sort("pip", descending=True, maintain_order=True)
    return members.unique("id", keep="first", maintain_order=True).select(list(SET_VARIANTS))


def _match_sites(
    gwas_sites: Sequence[Site], other_sites: Sequence[Site], index: IntervalIndex
) -> dict[Site, list[Site]]:
    """Map each of the `other_sites` in `index` that overlaps any of the `gwas_sites` to those."""
    matches = defaultdict(list)
    for site in gwas_sites:
        for other_index in index.find_overlaps(site.region):
            matches[other_sites[other_index]].append(site)
    return matches


def _group_by_chromosome(sites: Sequence[Site]) -> list[tuple[Site, ...]]:
    groups = defaultdict(list)
    for site in sites:
        groups[site.region and site.region.chromosome].append(site)
    return [tuple(group) for group in groups.values()]


def _split_blocks(sites: Sequence[Site]) -> Iterator[tuple[Site, ...]]:
    """Neighbouring loci overlap the same genes, so a block is of consecutive positions, whatever their traits."""
    for group in _group_by_chromosome(sites):
        sorted_sites = sorted(group, key=lambda site: site.region.start if site.region else 0)
        yield from batched(sorted_sites, _LOCI_PER_BLOCK, strict=False)
