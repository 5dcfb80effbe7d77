"""The join of two traits' variants, and the sums over their signals."""

import math
from typing import NamedTuple

import numpy as np

from fastcov.kernels.jit import Array, Out, inline, kernel, subroutine

UNMATCHED = -1
MIN_OVERLAP = 0.5  # coloc's `overlap.min`
HYPOTHESIS_COUNT = 5
# The upper MAF of rare and of low-frequency variants. Stratum 0 is an unknown frequency, and the last is common.
STRATUM_EDGES = (0.01, 0.05)
_STRATUM_COUNT = len(STRATUM_EDGES) + 2
_TINY = 1e-300


class SparseSignals(NamedTuple):
    """One trait. A strong signal has few probable variants, so sums visit only those.

    Attributes:
        values: A row for each signal's posterior, one for the rates of the other causes, and then one for each
            signal's Bayes factors over their sum.
        offsets: Where each row's part of `columns` starts, and where the last ends.
        columns: The variants whose values are not negligible.
        log_totals: The logarithm of the sum of each signal's Bayes factors.
        weak_bayes_factors: As in `TraitLocus`.
        strata: Each variant's stratum of frequency. A common variant has the larger of its two.
        positions: Each variant's position, or NaN.
        reported_count: The number of signals, from the first, that are reported and not just possible.
        start: The smallest position, or NaN.
        end: The largest.
    """

    values: Array
    offsets: Array
    columns: Array
    log_totals: Array
    weak_bayes_factors: Array
    strata: Array
    positions: Array
    reported_count: int
    start: float
    end: float


@kernel
def match_keys(
    first: Array, second: Array, first_matches: Out, second_matches: Out, skips_sites: bool
) -> int:
    """Match the variants that have equal keys and no match yet.

    Args:
        first: One trait's index, whose rows are its sorted keys, their variants, and whether those have a site.
        second: The other trait's.
        first_matches: Each variant's match in the second trait, or `UNMATCHED`.
        second_matches: The same for the second trait.
        skips_sites: Whether to leave two variants unmatched if both have a site.

    Returns:
        The number of new matches.
    """
    count = 0
    i = 0
    j = 0
    while i < first.shape[1] and j < second.shape[1]:
        if first[0, i] < second[0, j]:
            i += 1
        elif first[0, i] > second[0, j]:
            j += 1
        else:
            row = first[1, i]
            other_row = second[1, j]
            is_free = first_matches[row] == UNMATCHED and second_matches[other_row] == UNMATCHED
            if is_free and not (skips_sites and first[2, i] and second[2, j]):
                first_matches[row] = other_row
                second_matches[other_row] = row
                count += 1
            i += 1
            j += 1
    return count


# The rows of the table that `_sum_trait` fills.
OVERLAP, MISSING_SHARE, LOG_EVIDENCE, _TOTAL, _COMMON, _MISSING, _WEAK, _FACTOR_SHARE, _STRATA = range(9)
TRAIT_ROW_COUNT = _STRATA + _STRATUM_COUNT


@subroutine
def _sum_trait(trait: SparseSignals, matches: Array, other: SparseSignals, sums: Out) -> bool:
    """Fill `sums`. Return whether a signal at least half as likely as the likeliest is mostly on common variants."""
    signal_count = len(trait.log_totals)
    sums[:] = 0
    max_chance = 0.0
    max_overlapping_chance = -1.0
    for row in range(signal_count + 1):
        total = 0.0
        common = 0.0
        missing = 0.0
        weak = 0.0
        for entry in range(trait.offsets[row], trait.offsets[row + 1]):
            column = trait.columns[entry]
            value = trait.values[row, column]
            total += value
            if matches[column] != UNMATCHED:
                common += value
                sums[_STRATA + max(trait.strata[column], other.strata[matches[column]]), row] += value
                weak += value * other.weak_bayes_factors[matches[column]]
            elif not (trait.positions[column] < other.start or trait.positions[column] > other.end):
                missing += value
        sums[_TOTAL, row] = total
        sums[_COMMON, row] = common
        sums[_MISSING, row] = missing
        sums[_WEAK, row] = weak + missing
    for signal in range(signal_count):
        row = signal_count + 1 + signal
        share = _TINY
        for entry in range(trait.offsets[row], trait.offsets[row + 1]):
            column = trait.columns[entry]
            if matches[column] != UNMATCHED:
                share += trait.values[row, column]
        chance = sums[_TOTAL, signal]
        sums[_FACTOR_SHARE, signal] = share
        sums[LOG_EVIDENCE, signal] = trait.log_totals[signal] + math.log(share)
        sums[OVERLAP, signal] = sums[_COMMON, signal] / chance if chance else share
        sums[MISSING_SHARE, signal] = sums[_MISSING, signal] / (chance + _TINY)
        max_chance = max(max_chance, chance)
        if sums[OVERLAP, signal] >= MIN_OVERLAP:
            max_overlapping_chance = max(max_overlapping_chance, chance)
    return max_overlapping_chance >= max_chance / 2


@inline
def _multiply_rows(
    trait: SparseSignals, row: int, matches: Array, other: SparseSignals, other_row: int
) -> float:
    total = 0.0
    for entry in range(trait.offsets[row], trait.offsets[row + 1]):
        column = trait.columns[entry]
        if matches[column] != UNMATCHED:
            total += trait.values[row, column] * other.values[other_row, matches[column]]
    return total


@subroutine
def _sum_products(
    first: SparseSignals, i: int, first_matches: Array, second: SparseSignals, j: int, second_matches: Array
) -> float:
    """Sum the products of the rows `i` and `j` over the common variants, by way of the sparser row."""
    if first.offsets[i + 1] - first.offsets[i] <= second.offsets[j + 1] - second.offsets[j]:
        return _multiply_rows(first, i, first_matches, second, j)
    return _multiply_rows(second, j, second_matches, first, i)


@inline
def _compute_tagged_mass(sums: Array, row: int) -> float:
    """A signal's variants are proxies, so a missing one is taken to be tagged as often as the signal is common."""
    common = sums[_COMMON, row]
    return common + sums[_MISSING, row] * common / (common + sums[_MISSING, row] + _TINY)


@subroutine
def _sum_strata(first: SparseSignals, matches: Array, second: SparseSignals, totals: Out) -> None:
    """Add up, for each stratum, its common variants and each trait's weak Bayes factors at them."""
    for row in range(len(matches)):
        if matches[row] != UNMATCHED:
            stratum = max(first.strata[row], second.strata[matches[row]])
            totals[stratum, 0] += 1
            totals[stratum, 1] += first.weak_bayes_factors[row]
            totals[stratum, 2] += second.weak_bayes_factors[matches[row]]


@inline
def _sum_weak_terms(sums: Array, reported_count: int, strata: Array, column: int) -> tuple[float, float]:
    """Return a trait's observed and expected weak terms, given the other trait's `column` of `strata`.

    Only reported signals count: two residuals agree by a shared panel or shared samples as often as by a cause.
    """
    expected = 0.0
    observed = 0.0
    for row in range(reported_count):
        observed += sums[_WEAK, row]
        expected += sums[_MISSING, row]
        for stratum in range(_STRATUM_COUNT):
            expected += sums[_STRATA + stratum, row] * strata[stratum, column] / max(strata[stratum, 0], 1)
    return observed, expected


@kernel
def sum_evidence(
    first: SparseSignals,
    first_matches: Array,
    first_sums: Out,
    second: SparseSignals,
    second_matches: Array,
    second_sums: Out,
    variant_count: int,
    coincidences: Out,
    factor_overlaps: Out,
) -> tuple[bool, float, tuple[float, float, float], tuple[float, float, float]]:
    """Compute the numbers of a `PairEvidence`.

    Args:
        first: One trait.
        first_matches: Each of its variants' match in the other, or `UNMATCHED`.
        first_sums: Receives `TRAIT_ROW_COUNT` rows, with a column for each signal and one for the other causes.
        second: The other trait.
        second_matches: Its matches.
        second_sums: Receives its rows.
        variant_count: The number of matches.
        coincidences: Receives that field of `PairEvidence`.
        factor_overlaps: Receives its `bayes_factor_overlaps`.

    Returns:
        Whether the overlap is sufficient, the largest coincidence, and the observed and expected `SharingTerms`.
    """
    has_overlap = _sum_trait(first, first_matches, second, first_sums)
    has_overlap &= _sum_trait(second, second_matches, first, second_sums)
    row_count, column_count = coincidences.shape
    strata = np.zeros((_STRATUM_COUNT, 3))
    _sum_strata(first, first_matches, second, strata)
    distinct = expected_distinct = 1.0
    fitted = expected_fitted = max_coincidence = 0.0
    for i in range(row_count + 1):
        first_mass = first_sums[_COMMON, i] + first_sums[_MISSING, i]
        for j in range(column_count + 1):
            mass = first_mass * (second_sums[_COMMON, j] + second_sums[_MISSING, j])
            tagged = _compute_tagged_mass(first_sums, i) * _compute_tagged_mass(second_sums, j)
            scale = tagged / (first_sums[_COMMON, i] * second_sums[_COMMON, j] + _TINY)
            # Where no common variant tags a cause, the data say nothing, and the prior stands.
            untagged = max(mass - tagged, 0) / max(variant_count, 1)
            product = _sum_products(first, i, first_matches, second, j, second_matches)
            coincidence = min(scale * product + untagged, 1)
            distinct *= 1 - coincidence
            fitted += coincidence
            product = 0.0
            for stratum in range(_STRATUM_COUNT):
                row = _STRATA + stratum
                product += first_sums[row, i] * second_sums[row, j] / max(strata[stratum, 0], 1)
            expected_coincidence = min(scale * product + untagged, 1)
            expected_distinct *= 1 - expected_coincidence
            expected_fitted += expected_coincidence
            if i < row_count and j < column_count:
                coincidences[i, j] = coincidence
                max_coincidence = max(max_coincidence, coincidence)
                product = _sum_products(
                    first, row_count + 1 + i, first_matches, second, column_count + 1 + j, second_matches
                )
                factor_overlaps[i, j] = min(
                    product / first_sums[_FACTOR_SHARE, i] / second_sums[_FACTOR_SHARE, j], 1
                )
    first_weak, first_expected_weak = _sum_weak_terms(first_sums, first.reported_count, strata, 2)
    second_weak, second_expected_weak = _sum_weak_terms(second_sums, second.reported_count, strata, 1)
    observed = distinct, fitted, distinct * (first_weak + second_weak)
    expected = (
        expected_distinct,
        expected_fitted,
        expected_distinct * (first_expected_weak + second_expected_weak),
    )
    return has_overlap, max_coincidence, observed, expected


@kernel
def fill_hypotheses(
    first_evidence: Array, second_evidence: Array, overlaps: Array, p1: float, p2: float, p12: float, out: Out
) -> None:
    """Compute coloc's H0 to H4.

    Args:
        first_evidence: The `log_evidence` of the first trait's signals.
        second_evidence: That of the second's.
        overlaps: The `bayes_factor_overlaps` of each two.
        p1: The prior probability that a variant is a cause of the first trait only.
        p2: That it is a cause of the second only.
        p12: That it is a cause of both.
        out: Receives the first trait's signals × the second's × `HYPOTHESIS_COUNT`.
    """
    for i in range(len(first_evidence)):
        first_real = 1 / (1 + np.exp(-first_evidence[i]) / p1)
        first_null = 1 / (1 + np.exp(first_evidence[i]) * p1)
        for j in range(len(second_evidence)):
            second_real = 1 / (1 + np.exp(-second_evidence[j]) / p2)
            second_null = 1 / (1 + np.exp(second_evidence[j]) * p2)
            weights = (
                first_null * second_null,
                first_real * second_null,
                first_null * second_real,
                first_real * second_real * (1 - overlaps[i, j]),
                first_real * second_real * overlaps[i, j] * p12 / (p1 * p2),
            )
            total = sum(weights)
            for hypothesis in range(HYPOTHESIS_COUNT):
                out[i, j, hypothesis] = weights[hypothesis] / total
