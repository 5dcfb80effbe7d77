"""Reduce two traits at a locus to the few sums from which any prior gives their colocalisation."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fastcov.analysis.colocalisation import evidence_numba_fns as kernels
from fastcov.analysis.colocalisation.trait_locus import TraitLocus, TraitSignal
from fastcov.analysis.colocalisation.variant_join import (
    VariantJoin,
    get_relative_sign,
    have_consistent_sites,
    have_different_builds,
    join_variants,
)
from fastcov.inference.credible_sets import TIED_RATIO, Ranking, sort_by_probability


class PairStatus(StrEnum):
    """Whether two traits could be compared."""

    TESTED = "tested"
    TOO_LITTLE_OVERLAP = "too little overlap"
    DIFFERENT_BUILD = "different build"


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedCause:
    """The cause of two signals, on condition that they share it.

    Attributes:
        first_index: The signal's index among the first trait's.
        second_index: The other signal's among the second trait's.
        ids: The credible set, most probable first, as the first trait names its variants.
        probabilities: The probability that each of those is the cause.
        direction: 1 if an allele moves both traits the same way, −1 if opposite ways, or None if that is unknown.
        effect_ratio: The second trait's effect over the first's, at the likeliest variant that both tested.
        effect_ratio_se: Its standard error, for studies that share no samples.
    """

    first_index: int
    second_index: int
    ids: tuple[str, ...]
    probabilities: np.ndarray
    direction: int | None
    effect_ratio: float | None
    effect_ratio_se: float | None


class SharingTerms(NamedTuple):
    """The coefficients of a likelihood that is `distinct + enrichment × (fitted + weak_rate × weak)`."""

    distinct: float
    fitted: float
    weak: float


@dataclass(frozen=True, eq=False, kw_only=True)
class TraitEvidence:
    """One trait's part of a `PairEvidence`. Arrays have a value for each of its signals.

    Attributes:
        signals: The trait's signals.
        association_probability: The probability that it has any cause here.
        overlaps: The share of the signal's posterior on variants that the other trait has.
        missing_shares: The share on variants that the other trait lacks, though they are within its region.
        log_evidence: The log of the sum of the signal's Bayes factors over the common variants.
    """

    signals: tuple[TraitSignal, ...]
    association_probability: float
    overlaps: np.ndarray
    missing_shares: np.ndarray
    log_evidence: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class PairEvidence:
    """What two traits' posteriors say of sharing. Matrices are the first trait's signals × the second's.

    Attributes:
        status: Whether the pair could be tested. If not, the other values give no probability.
        variant_count: The number of variants in common.
        first: The first trait's part.
        second: The second trait's.
        coincidences: The probability that two signals have the same cause, if the traits were independent.
        bayes_factor_overlaps: Σ BF1 × BF2 / (Σ BF1 × Σ BF2) over the common variants, for H0 to H4.
        observed: The terms of the pair's likelihood.
        expected: Their expectations for independent traits whose causes have the same allele frequencies.
        shared_causes: One for each two signals that could share their cause.
    """

    status: PairStatus
    variant_count: int
    first: TraitEvidence
    second: TraitEvidence
    coincidences: np.ndarray
    bayes_factor_overlaps: np.ndarray
    observed: SharingTerms
    expected: SharingTerms
    shared_causes: tuple[SharedCause, ...]


def compare_loci(
    first: TraitLocus, second: TraitLocus, coverage: float = 0.95, min_coincidence: float = 1e-6
) -> PairEvidence:
    """Join two traits, and sum their evidence.

    Args:
        first: One trait.
        second: Another trait, at the same locus.
        coverage: The probability that each shared credible set must reach.
        min_coincidence: Two signals get a `SharedCause` only above this coincidence, since that takes most of the
            time. The default is a probability of 0.0005 under the default prior.

    Returns:
        The evidence, which does not depend on a prior of sharing.
    """
    join = join_variants(first.keys, second.keys)
    shape = len(first.signals), len(second.signals)
    first_sums = np.empty((kernels.TRAIT_ROW_COUNT, shape[0] + 1))
    second_sums = np.empty((kernels.TRAIT_ROW_COUNT, shape[1] + 1))
    coincidences = np.empty(shape)
    factor_overlaps = np.empty(shape)
    has_overlap, max_coincidence, observed, expected = kernels.sum_evidence(
        first.sparse_signals,
        join.first_matches,
        first_sums,
        second.sparse_signals,
        join.second_matches,
        second_sums,
        join.variant_count,
        coincidences,
        factor_overlaps,
    )
    status = PairStatus.TESTED if has_overlap else PairStatus.TOO_LITTLE_OVERLAP
    has_matching_sites = has_overlap and have_consistent_sites(first.keys, second.keys)
    if not has_matching_sites and have_different_builds(first.keys, second.keys):
        status = PairStatus.DIFFERENT_BUILD
    shared_causes: tuple[SharedCause, ...] = ()
    if max_coincidence > min_coincidence and status == PairStatus.TESTED:
        causes = (
            _describe_shared_cause(first, second, join, indices, coverage)
            for indices in np.argwhere(coincidences > min_coincidence).tolist()
        )
        shared_causes = tuple(filter(None, causes))
    return PairEvidence(
        status=status,
        variant_count=join.variant_count,
        first=_build_trait_evidence(first, first_sums),
        second=_build_trait_evidence(second, second_sums),
        coincidences=coincidences,
        bayes_factor_overlaps=factor_overlaps,
        observed=SharingTerms(*observed),
        expected=SharingTerms(*expected),
        shared_causes=shared_causes,
    )


def _build_trait_evidence(trait: TraitLocus, sums: np.ndarray) -> TraitEvidence:
    return TraitEvidence(
        signals=trait.signals,
        association_probability=trait.association_probability,
        overlaps=sums[kernels.OVERLAP, :-1],
        missing_shares=sums[kernels.MISSING_SHARE, :-1],
        log_evidence=sums[kernels.LOG_EVIDENCE, :-1],
    )


def _describe_shared_cause(
    first: TraitLocus, second: TraitLocus, join: VariantJoin, indices: list[int], coverage: float
) -> SharedCause | None:
    """Return None if no common variant can be the cause of both of the signals `indices`."""
    first_index, second_index = indices
    first_rows = np.flatnonzero(
        (first.posteriors[first_index] > 0) & (join.first_matches != kernels.UNMATCHED)
    )
    second_rows = join.first_matches[first_rows]
    posterior = first.posteriors[first_index, first_rows] * second.posteriors[second_index, second_rows]
    if not posterior.any():
        return None
    posterior /= posterior.sum()
    members = Ranking(posterior).find_members(coverage)
    # Ties are ordered by name, so that the order of the rows cannot matter.
    names = np.array(first.names.gather(first_rows[members]).to_list())
    order = sort_by_probability(np.arange(len(members)), posterior[members], names)
    members = members[order]
    z_products = (
        first.conditional_z[first_index, first_rows] * second.conditional_z[second_index, second_rows]
    )
    # The likeliest variant that both tested; of perfect proxies, the one with the first name.
    weights = posterior * (np.abs(z_products) > 0)
    tied = np.flatnonzero(weights >= weights.max() * TIED_RATIO)
    best = min(tied.tolist(), key=lambda index: first.names[int(first_rows[index])]) if weights.any() else 0
    first_cell = first_index, first_rows[best]
    second_cell = second_index, second_rows[best]
    sign = get_relative_sign(first.keys, first_rows[best], second.keys, second_rows[best])
    if not (first.is_signed and second.is_signed and weights.any()):
        sign = np.nan
    first_effect = sign * first.effects[first_cell]
    ratio = second.effects[second_cell] / first_effect
    ratio_se = np.hypot(second.effect_ses[second_cell], ratio * first.effect_ses[first_cell]) / abs(
        first_effect
    )
    return SharedCause(
        first_index=first_index,
        second_index=second_index,
        ids=tuple(names[order].tolist()),
        probabilities=posterior[members],
        direction=None if np.isnan(sign) else int(sign * np.sign(z_products[best])),
        effect_ratio=None if np.isnan(ratio) else float(ratio),
        effect_ratio_se=None if np.isnan(ratio_se) else float(ratio_se),
    )
