"""Kernels that compare each variant's z with its close proxies'."""

import math

import numpy as np

from fastcov.kernels.arithmetic import compute_exp2
from fastcov.kernels.jit import Array, Out, lean_kernel, vector_kernel
from fastcov.kernels.vectors import (
    LANE_COUNT,
    broadcast,
    load_padded,
    maximum,
    minimum,
    pack_mask,
    select,
    sqrt,
    sum_lanes,
)

# Rows of the `terms` of each variant, and of the `sums` for each variant.
INDEX, Z, LEAD_PREDICTION, UNSEEN_SHARE, LOST_SHARE, RELIABILITY = range(6)
SUPPORT, POWER, DISCORDANT, REVERSED, PERFECT_COUNT, PERFECT_WEIGHT, PERFECT_EXCESS = range(7)
SUM_COUNT = 7
_ROUNDING_VARIANCE = 1e-4


@vector_kernel
def compare_proxies(
    rows: Array,
    row_terms: Array,
    terms: Array,
    max_chi_square: float,
    residual_chi_square: float,
    inverse_size: float,
    haplotype_error: float,
    prior_log_odds: float,
    sums: Out,
) -> None:
    """Test the variant of each of the `rows` of LD against the columns that predict most of its variance.

    `row_terms` are those of the rows, and `terms` those of the columns. `rows` may have more of both.

    Sums over those proxies: their SUPPORT, which is 1 for a perfect one; the POWER of the tests; that power times
    the probability that the pair is DISCORDANT, and that a REVERSED sign explains it. Nearly perfect proxies that
    agree also give their squared difference over that expected, as PERFECT_EXCESS / PERFECT_WEIGHT.
    """
    for i in range(row_terms.shape[1]):
        z = row_terms[Z, i]
        support = total_power = discordant_power = reversed_power = broadcast(0.0)
        perfect_count = perfect_weight = perfect_excess = broadcast(0.0)
        for k in range(0, terms.shape[1], LANE_COUNT):
            r = load_padded(0, rows[i, : terms.shape[1]], k)
            if not pack_mask(r * r > 0.5):
                continue
            r = select(load_padded(0, terms, INDEX, k) == row_terms[INDEX, i], 0, r)
            closeness = maximum(2 * r * r - 1, 0)
            proxy_z = load_padded(0, terms, Z, k)
            unshared = abs((1 - r) * (1 + r))
            unseen = row_terms[UNSEEN_SHARE, i] + load_padded(0, terms, UNSEEN_SHARE, k)
            ridge = (
                unseen
                + load_padded(0, terms, LOST_SHARE, k)
                + (row_terms[LOST_SHARE, i] + _ROUNDING_VARIANCE)
            )
            chi_square = maximum(proxy_z * proxy_z, z * z)
            # The lead's pull on the difference is known. A further cause's is not, and counts as noise.
            variance = unshared + ridge + (unshared + unseen) * (max_chi_square * inverse_size)
            variance = variance + haplotype_error * (
                residual_chi_square * unshared * unshared + chi_square * ridge * ridge
            )
            power = chi_square / variance
            difference = z - r * proxy_z
            surprise = difference - (
                row_terms[LEAD_PREDICTION, i] - r * load_padded(0, terms, LEAD_PREDICTION, k)
            )
            square = minimum(difference * difference, surprise * surprise)
            log_odds = prior_log_odds + square / variance * (power / (2 + 2 * power))
            discordant = 1 / (1 + sqrt(1 + power) * compute_exp2(log_odds * (-1 / math.log(2))))
            weight = closeness * load_padded(0, terms, RELIABILITY, k)
            vote = weight * power * discordant
            mirrored = z + r * proxy_z
            support = support + weight
            total_power = total_power + weight * power
            discordant_power = discordant_power + vote
            reversed_power = reversed_power + select(
                -prior_log_odds * variance > mirrored * mirrored, vote, 0
            )
            expected = haplotype_error * ridge * (1 + chi_square * ridge)
            is_perfect = select((expected > unshared) & (closeness > 0), 1, 0)
            perfection = is_perfect * (1 - unshared / expected) * (1 - discordant)
            perfect_count = perfect_count + is_perfect
            perfect_weight = perfect_weight + perfection
            perfect_excess = perfect_excess + perfection * (square - unshared) / expected
        sums[SUPPORT, i] = sum_lanes(support)
        sums[POWER, i] = sum_lanes(total_power)
        sums[DISCORDANT, i] = sum_lanes(discordant_power)
        sums[REVERSED, i] = sum_lanes(reversed_power)
        sums[PERFECT_COUNT, i] = sum_lanes(perfect_count)
        sums[PERFECT_WEIGHT, i] = sum_lanes(perfect_weight)
        sums[PERFECT_EXCESS, i] = sum_lanes(perfect_excess)


@lean_kernel
def sum_proxy_weights(correlations: Array, rows: Array, weights: Array, sums: Out) -> None:
    """Write Σ weight × r⁴ for each of the `rows`."""
    for index in range(len(rows)):
        row = correlations[rows[index]]
        total = np.float32(0)
        for k in range(len(row)):
            total += weights[k] * row[k] * row[k] * row[k] * row[k]
        sums[index] = total


@lean_kernel
def find_first_duplicates(
    ld: Array, strength: Array, order: Array, min_r: float, first_duplicates: Out
) -> None:
    """Write the first of each candidate's perfect proxies in every study that has the same `strength`.

    `order` sorts `strength` stably.
    """
    tie_start = 0
    for rank in range(len(order)):
        candidate = order[rank]
        if strength[candidate] != strength[order[tie_start]]:
            tie_start = rank
        first_duplicates[candidate] = candidate
        for earlier in range(tie_start, rank):
            is_perfect = True
            for study in range(len(ld)):
                is_perfect &= abs(ld[study, candidate, order[earlier]]) > min_r
            if is_perfect:
                first_duplicates[candidate] = order[earlier]
                break
