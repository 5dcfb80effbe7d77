"""Where the loci are: around the significant variants, or in the user's regions."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fastcov.errors import InputError, format_names
from fastcov.io import Region, Sumstats
from fastcov.io.ld.variants import build_variant_ids
from fastcov.io.qtl.phenotypes import TraitPosition
from fastcov.io.region import MAX_POSITION, RowIndex
from fastcov.output.chromosomes import get_chromosome_key
from fastcov.results.locus_result import LocusSite

DEFAULT_WINDOW = 500_000
DEFAULT_MAX_WIDTH = 3_000_000
_NEIGHBOUR_DISTANCE = 5_000_000  # base pairs within which other loci's peaks are tested for LD
_LD_DECAY = 200_000  # base pairs over which r² is assumed to fall by a factor of e


@dataclass(frozen=True)
class Peak:
    """A significant variant whose LD may explain an association in another locus."""

    id: str
    chromosome: str
    position: int
    effect_allele: str | None
    other_allele: str | None
    z: float
    study: str | None = None

    @classmethod
    def from_table(cls, variants: pl.DataFrame, index: int) -> Self:
        """Make the peak at the row `index` of a table of `variants`."""
        row = variants.row(index, named=True)
        alleles = row.get("effect_allele"), row.get("other_allele")
        return cls(row["id"], row["chromosome"], row["position"], *alleles, row["z"], row.get("study"))

    @property
    def region(self) -> Region:
        """The peak's own position."""
        return Region(self.chromosome, self.position, self.position)


@dataclass(frozen=True)
class Site:
    """A locus before it is read. Where regions overlap, a signal belongs to the one whose `owned_span` holds it."""

    trait: str | None
    region: Region
    owned_span: tuple[int, int] = (0, MAX_POSITION)
    neighbours: tuple[Peak, ...] = ()

    @property
    def name(self) -> str:
        """The region, after the trait if there is one."""
        return f"{self.trait} {self.region}" if self.trait else str(self.region)

    def to_locus_site(self, seed: int) -> LocusSite:
        """Identify the locus in results, with the `seed` of its fit."""
        return LocusSite(name=self.name, trait=self.trait, **vars(self.region), seed=seed)

    def is_owned(self, positions: np.ndarray) -> np.ndarray:
        """Whether each position is this locus's to report."""
        return (self.owned_span[0] <= positions) & (positions <= self.owned_span[1])


def derive_site_seed(site: Site, seed: int) -> int:
    """Derive a locus's seed from its name, so that other loci cannot change it. A spreadsheet holds it exactly."""
    return int.from_bytes(hashlib.sha256(f"{seed} {site.name}".encode()).digest()[:6])


def select_significant_rows(sumstats: Sumstats, min_z: float) -> pl.DataFrame:
    """Select the variants that make loci.

    Args:
        sumstats: The statistics.
        min_z: The |z| to exceed.

    Returns:
        Their rows, each with an id, a trait, and its |z| as `strength`.
    """
    hits = sumstats.table.filter(pl.col("z").abs() > min_z)
    trait = pl.col("trait").fill_null("") if "trait" in hits else pl.lit(None, pl.String)
    return hits.with_columns(build_variant_ids(hits), trait=trait, strength=pl.col("z").abs())


def find_sites(hits: pl.DataFrame, window: int, max_width: int) -> list[Site]:
    """Make loci that hold every significant variant that has a position.

    Args:
        hits: What `select_significant_rows` returned.
        window: The base pairs to take on each side of a hit. Overlapping windows are merged.
        max_width: Wider loci are split between their peaks.

    Returns:
        The loci, by trait and along the genome.
    """
    located = hits.drop_nulls(["chromosome", "position"]).sort(
        "position", "strength", "id", maintain_order=True
    )
    parts = located.partition_by("trait", "chromosome")
    return _sort_sites(site for part in parts for site in _find_chromosome_sites(part, window, max_width))


def build_region_sites(studies: list[Sumstats], regions: Iterable[Region]) -> list[Site]:
    """Make loci from the user's regions.

    Args:
        studies: Each study's statistics.
        regions: The regions. Duplicates are ignored.

    Returns:
        A locus for each region and each trait that has variants in it, by trait and along the genome.
    """

    def list_traits(region: Region) -> set[str]:
        return {
            trait for study in studies if study.traits for trait in study.select_rows(region=region).traits
        }

    sites = _sort_sites(
        Site(trait, region) for region in set(regions) for trait in list_traits(region) or [None]
    )
    if not sites:
        raise InputError("There are no regions. Give some, or leave them out to find loci by significance.")
    return sites


def build_trait_sites(
    studies: list[Sumstats], hits: pl.DataFrame, positions: Iterable[TraitPosition], window: int
) -> tuple[list[Site], list[str]]:
    """Give each trait its own window.

    Args:
        studies: The statistics.
        hits: What `select_significant_rows` returned.
        positions: Where the traits are.
        window: The base pairs to take on each side of a trait.

    Returns:
        The windows that hold a hit of their trait, and sentences on the traits that have none.
    """
    traits = {trait for study in studies for trait in study.traits}
    windows = {
        position.trait: position.build_window(window) for position in positions if position.trait in traits
    }
    if not windows:
        example = f"whose traits are like {min(traits)}" if traits else "which has no column of traits"
        raise InputError(
            f"`positions` names no trait of {studies[0].path}, {example}. Give it the same names in its fourth "
            "column, or name the statistics' column with `columns` trait=HEADER."
        )
    hit_index = RowIndex(hits)
    sites = _sort_sites(
        Site(trait, studies[0].normalise_region(region))
        for trait, region in windows.items()
        if len(hit_index.find_rows(region, trait))
    )
    notes = [f"Traits with a significant variant in their window: {len(sites):,} of {len(windows):,}."]
    unlocated = sorted(traits - windows.keys())
    if unlocated:
        notes.append(f"Traits left out for lack of a position: {format_names(unlocated)}.")
    return sites, notes


def _sort_sites(sites: Iterable[Site]) -> list[Site]:
    def get_sort_key(site: Site) -> tuple:
        return (
            site.trait or "",
            get_chromosome_key(site.region.chromosome),
            site.region.start,
            site.region.end,
        )

    return sorted(sites, key=get_sort_key)


def _find_chromosome_sites(hits: pl.DataFrame, window: int, max_width: int) -> Iterator[Site]:
    positions = hits["position"].to_numpy().astype(np.int64)
    strength = hits["strength"].to_numpy()
    max_span = max_width - 2 * min(window, max_width // 4)  # leaves a margin beyond the outermost hits
    clusters = np.split(np.arange(len(positions)), np.flatnonzero(np.diff(positions) > 2 * window) + 1)
    groups = [part for group in clusters for part in _split_group(group, positions, strength, max_span)]
    first, last = (positions[[group[end] for group in groups]] for end in (0, -1))
    margins = np.minimum(window, (max_width - (last - first)) // 2)
    starts = np.maximum(first - margins, 1)
    ends = np.minimum(last + margins, MAX_POSITION)
    starts = np.minimum(starts, first)  # a file may count from 0
    midpoints = (last[:-1] + first[1:]) // 2
    owned_starts = [0, *np.minimum(midpoints, ends[:-1]) + 1]
    owned_ends = [*np.maximum(midpoints, starts[1:] - 1), MAX_POSITION]
    peak_rows = np.array([group[strength[group].argmax()] for group in groups])
    peaks = [Peak.from_table(hits, row) for row in peak_rows.tolist()]
    neighbour_ranges = np.searchsorted(
        positions[peak_rows], [first - _NEIGHBOUR_DISTANCE, last + _NEIGHBOUR_DISTANCE]
    )
    for index, (low, high) in enumerate(neighbour_ranges.T):
        yield Site(
            hits["trait"][0],
            Region(hits["chromosome"][0], int(starts[index]), int(ends[index])),
            (int(owned_starts[index]), int(owned_ends[index])),
            tuple(peaks[low:index] + peaks[index + 1 : high]),
        )


def _split_group(
    group: np.ndarray, positions: np.ndarray, strength: np.ndarray, max_span: int
) -> list[np.ndarray]:
    """Split recursively to `max_span`, where the expected z² across the boundary is smallest."""
    group_positions = positions[group]
    if group_positions[-1] - group_positions[0] <= max_span:
        return [group]
    log_z2 = 2 * np.log(np.minimum(strength[group], 1e4))
    distance = group_positions / _LD_DECAY
    from_left = np.maximum.accumulate(log_z2 + distance)[:-1] - distance[1:]
    from_right = np.maximum.accumulate((log_z2 - distance)[::-1])[::-1][1:] + distance[:-1]
    is_balanced = (group_positions[1:] >= group_positions[0] + max_span // 4) & (
        group_positions[:-1] <= group_positions[-1] - max_span // 4
    )
    log_crossing_z2 = np.where(
        is_balanced & (np.diff(group_positions) > 0), np.maximum(from_left, from_right), np.inf
    )
    halves = np.split(group, [log_crossing_z2.argmin() + 1])
    return [part for half in halves for part in _split_group(half, positions, strength, max_span)]
