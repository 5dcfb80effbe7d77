"""Match the variants of two traits: by site and alleles, or else by id, or else by position."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from fastcov.analysis.colocalisation.evidence_numba_fns import UNMATCHED, match_keys
from fastcov.io.region import PLINK_CODES, normalise_chromosome

_ALLELE_HASH_BITS = 28  # leaves 35 bits of an int64 for the position
_SAMPLED_ID_COUNT = 32
_ALLELE_COLUMNS = ("effect_allele", "other_allele")
_HASHES = [
    pl.col("id", "ref").hash(),
    pl.col(_ALLELE_COLUMNS).str.to_uppercase().hash(),
    pl.col("id").is_not_null().alias("has_id"),
    pl.all_horizontal(pl.col(_ALLELE_COLUMNS).is_not_null()).alias("has_alleles"),
]


@dataclass(frozen=True, eq=False)
class VariantKeys:
    """The join keys of one trait's variants. An index is an argument of `match_keys`.

    Attributes:
        chromosome: The normalised chromosome, if it is known.
        sites: The index by position and alleles, whichever allele is counted and on either strand.
        id_hashes: A hash of each variant's id.
        has_id: Whether each variant has an id.
        positions: Each variant's position, or NaN.
        has_site: Whether each variant has a position and both alleles.
        has_all_sites: Whether every variant does.
        allele_codes: A hash of each variant's two alleles, or 0 if they are unknown.
        orientations: 1 or −1 for which of those is the effect allele, or 0 if they are unknown.
    """

    chromosome: str | None
    sites: np.ndarray
    id_hashes: np.ndarray
    has_id: np.ndarray
    positions: np.ndarray
    has_site: np.ndarray
    has_all_sites: bool
    allele_codes: np.ndarray
    orientations: np.ndarray

    @classmethod
    def from_table(cls, variants: pl.DataFrame) -> Self:
        """Compute the keys.

        Args:
            variants: A table with the columns of `IDENTITY_SCHEMA`.

        Returns:
            The keys. A key that several variants have identifies none of them.
        """
        # One query, since each costs more than the arithmetic on a locus.
        columns = {column.name: column.to_numpy() for column in variants.select(_HASHES)}
        has_alleles = columns["has_alleles"]
        effect, other = _normalise_strands(*(columns[name] for name in _ALLELE_COLUMNS))
        allele_codes = (effect + other) * has_alleles
        positions = variants["position"].to_numpy().astype(float)
        has_site = has_alleles & ~np.isnan(positions)
        site_keys = np.where(has_site, positions, 0).astype(np.int64) << _ALLELE_HASH_BITS
        site_keys += _truncate_hashes(allele_codes)
        sites = _build_index(site_keys, has_site, has_site)
        if sites.shape[1] < np.count_nonzero(has_site):
            # An insertion and a deletion at one position can have the same two alleles.
            repeated = np.delete(np.arange(len(site_keys)), sites[1])
            site_keys[repeated] ^= _truncate_hashes(columns["ref"][repeated])
            sites = _build_index(site_keys, has_site, has_site)
        name = variants["chromosome"].first(ignore_nulls=True)
        chromosome = None if name is None else normalise_chromosome(str(name))
        return cls(
            chromosome=PLINK_CODES.get(chromosome, chromosome) if chromosome else None,
            sites=sites,
            id_hashes=columns["id"].view(np.int64),
            has_id=columns["has_id"],
            positions=positions,
            has_site=has_site,
            has_all_sites=bool(has_site.all()),
            allele_codes=allele_codes,
            orientations=np.where(effect < other, 1, -1) * has_alleles,
        )

    @cached_property
    def ids(self) -> np.ndarray:
        """The index by id."""
        return _build_index(self.id_hashes, self.has_id, self.has_site)

    @cached_property
    def position_index(self) -> np.ndarray:
        """The index by position alone."""
        keys = np.nan_to_num(self.positions).astype(np.int64)
        return _build_index(keys, ~np.isnan(self.positions), self.has_site)

    @cached_property
    def sampled_positions(self) -> dict[int, float]:
        """The positions of the ids with the smallest hashes. Traits that overlap have many of the same."""
        hashes, rows, _ = self.ids[:, :_SAMPLED_ID_COUNT]
        return dict(zip(hashes.tolist(), self.positions[rows].tolist(), strict=True))


class VariantJoin(NamedTuple):
    """The variants that two traits have in common.

    Attributes:
        variant_count: Their number.
        first_matches: For each variant of the first trait, its row in the second, or `UNMATCHED`.
        second_matches: For each variant of the second, its row in the first, or `UNMATCHED`.
    """

    variant_count: int
    first_matches: np.ndarray
    second_matches: np.ndarray

    @property
    def first_rows(self) -> np.ndarray:
        """The rows of the common variants in the first trait."""
        return np.flatnonzero(self.first_matches != UNMATCHED)

    @property
    def second_rows(self) -> np.ndarray:
        """The rows of the same variants in the second."""
        return self.first_matches[self.first_rows]


def join_variants(first: VariantKeys, second: VariantKeys) -> VariantJoin:
    """Match variants by site and alleles. One that lacks those on either side is matched by id, or else by position.

    Args:
        first: The `keys` of one `TraitLocus`.
        second: Those of another.

    Returns:
        The matches. No row is matched twice.
    """
    matches = _allocate_matches(first), _allocate_matches(second)
    if first.chromosome and second.chromosome and first.chromosome != second.chromosome:
        return VariantJoin(0, *matches)
    count = match_keys(first.sites, second.sites, *matches, False)
    if not (first.has_all_sites and second.has_all_sites):
        count += match_keys(first.ids, second.ids, *matches, True)
        count += match_keys(first.position_index, second.position_index, *matches, True)
    return VariantJoin(count, *matches)


def have_different_builds(first: VariantKeys, second: VariantKeys) -> bool:
    """Check whether most of the ids that two traits have in common are at different positions.

    Args:
        first: The `keys` of one `TraitLocus`.
        second: Those of another.

    Returns:
        Whether they are. Without common ids that have positions, False.
    """
    matches = _allocate_matches(first), _allocate_matches(second)
    join = VariantJoin(match_keys(first.ids, second.ids, *matches, False), *matches)
    distances = np.abs(first.positions[join.first_rows] - second.positions[join.second_rows])
    return bool(np.count_nonzero(distances > 0) > np.count_nonzero(distances == 0))


def have_consistent_sites(first: VariantKeys, second: VariantKeys) -> bool:
    """Check quickly that two traits are joined by site alone, and that a sample of their ids agrees with that.

    Args:
        first: The `keys` of one `TraitLocus`.
        second: Those of another.

    Returns:
        Whether every variant has a site, and each sampled id that both have is at one position.
    """
    if not (first.has_all_sites and second.has_all_sites):
        return False
    return (
        first.sampled_positions | second.sampled_positions
        == second.sampled_positions | first.sampled_positions
    )


def get_relative_sign(first: VariantKeys, first_row: int, second: VariantKeys, second_row: int) -> float:
    """Compare the effect alleles of a matched variant.

    Args:
        first: The `keys` of one `TraitLocus`.
        first_row: The variant's row in it.
        second: The `keys` of another.
        second_row: The variant's row in that.

    Returns:
        1 if both count the same allele or neither names its alleles, −1 if they count different ones, or else NaN.
    """
    if first.allele_codes[first_row] != second.allele_codes[second_row]:
        return np.nan
    return 1.0 if first.orientations[first_row] == second.orientations[second_row] else -1.0


@cache
def _hash_bases() -> np.ndarray:
    return pl.Series(list("ACGT")).hash().to_numpy()


def _normalise_strands(effect: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the alleles' hashes, with each non-palindromic SNP on the strand where it has an A."""
    a, c, g, t = _hash_bases()

    def complement_base(base: np.ndarray) -> np.ndarray:
        return np.where(base == t, a, np.where(base == c, g, c))

    is_reversed = (effect == t) & ((other == c) | (other == g)) | (other == t) & (
        (effect == c) | (effect == g)
    )
    return np.where(is_reversed, complement_base(effect), effect), np.where(
        is_reversed, complement_base(other), other
    )


def _truncate_hashes(hashes: np.ndarray) -> np.ndarray:
    return (hashes >> (64 - _ALLELE_HASH_BITS)).astype(np.int64)


def _build_index(keys: np.ndarray, has_key: np.ndarray, has_site: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(has_key)
    rows = rows[keys[rows].argsort()]
    is_new = np.ones(len(rows) + 1, bool)
    is_new[1:-1] = np.diff(keys[rows]) != 0
    rows = rows[is_new[1:] & is_new[:-1]]
    return np.array([keys[rows], rows, has_site[rows]], np.int64)


def _allocate_matches(keys: VariantKeys) -> np.ndarray:
    matches = np.empty(len(keys.positions), np.int32)
    matches.fill(UNMATCHED)
    return matches
