"""Plan each simulated replicate: its causal variant, and its pin, the variant whose z is conditioned on."""

import math
from typing import NamedTuple

import numpy as np

from fastcov.kernels.jit import Array, Out, inline, kernel

CELL_WIDTH = 1 / 16  # of the grid on the causal variant's z
UNASSIGNED_PIN = -1  # marks a tilted replicate until `choose_pins` has run
# Steps of mutually independent low-discrepancy sequences, which spread a draw's uniform variates evenly.
_GOLDEN_STEP = 0.6180339887498949
_ROOT_3_STEP = 0.7320508075688772
_SILVER_STEP = 0.41421356237309515


class DrawPlan(NamedTuple):
    """The plan of some draws.

    Attributes:
        shifts: Draws × 6 uniform variates, which offset the low-discrepancy sequences.
        pairs: Draws × replicates × (cause, pin).
        pinned_z: Draws × replicates.
    """

    shifts: Array
    pairs: Array
    pinned_z: Array


class ProposalTables(NamedTuple):
    """The proposal's distributions.

    Attributes:
        candidate_indices: Each candidate's index among the simulated variants.
        group_cdf: The distribution of the group.
        pooled_cdf: The distribution of the candidate within the last group.
        cell_cdf: For each group, the distribution of the causal z.
        grid_start: The lower edge of the first cell.
        tilted_share: The share of replicates that are tilted.
    """

    candidate_indices: Array
    group_cdf: Array
    pooled_cdf: Array
    cell_cdf: Array
    grid_start: float
    tilted_share: float


class Tilt(NamedTuple):
    """How a tilted replicate's pin is chosen and made significant.

    Attributes:
        weights: Each variant's relative weight as the pin.
        cumulative_weights: Their cumulative sum.
        power_by_r: The probability of significance, on a grid of |r| with the cause.
        effect: The cause's effect on the z scale.
        z_threshold: The |z| above which a variant is significant.
        replicates_per_pin: How many consecutive replicates can share a pin.
    """

    weights: Array
    cumulative_weights: Array
    power_by_r: Array
    effect: float
    z_threshold: float
    replicates_per_pin: int


@inline
def _search_binary(cumulative: Array, value: float) -> int:
    """Return the first index at which `cumulative` exceeds `value`, or the last index."""
    low = 0
    size = len(cumulative)
    while size > 1:
        half = size >> 1
        low += half if cumulative[np.uint64(low + half - 1)] <= value else 0
        size -= half
    return low


@inline
def _search_linear(cumulative: Array, value: float) -> int:
    """`_search_binary` for short arrays: counting vectorises, and has no branch to mispredict."""
    count = np.int32(0)
    for k in range(len(cumulative)):
        count = np.int32(count + (cumulative[k] <= value))
    return min(int(count), len(cumulative) - 1)


@inline
def get_fractional_part(x: float) -> float:
    """Return `x % 1`, without the slow library call."""
    return x - np.floor(x)


@inline
def _compute_upper_tail(x: float) -> float:
    return 0.5 * math.erfc(x / math.sqrt(2))


@inline
def _invert_truncated_tail(start: float, share: float) -> float:
    """Find the point with `share` of the normal tail above `start` beyond it, by Newton's method."""
    share = max(share, 1e-12)
    target_log_tail = math.log(share * _compute_upper_tail(start))
    x = math.sqrt(start * start - 2 * math.log(share))
    step = 1.0
    while abs(step) > 1e-2:
        tail = _compute_upper_tail(x)
        step = (math.log(tail) - target_log_tail) * tail * math.sqrt(2 * math.pi) / math.exp(-0.5 * x * x)
        x += step
    return max(x, start)


@kernel
def plan_replicates(plan: DrawPlan, tables: ProposalTables, draw_candidates: Out) -> None:
    """Stratify each draw's replicates over the candidates and over the causal variant's z.

    A plain replicate pins its cause at that z. A tilted one stores a uniform variate in `pinned_z`, for
    `choose_pins`. The last group pools the minor candidates: `draw_candidates` receives the major ones and a
    sample of the minor ones, and one of that sample causes the draw's replicates of the last group.
    """
    shifts, pairs, pinned_z = plan
    candidate_indices, group_cdf, pooled_cdf, cell_cdf, grid_start, tilted_share = tables
    replicates_per_draw = pairs.shape[1]
    n_major = len(group_cdf) - 1
    n_minor = draw_candidates.shape[1] - n_major
    for draw in range(len(shifts)):
        for s in range(n_major):
            draw_candidates[draw, s] = candidate_indices[s]
        for s in range(n_minor):
            pooled_index = _search_binary(pooled_cdf, (s + shifts[draw, 0]) / n_minor)
            draw_candidates[draw, n_major + s] = candidate_indices[n_major + pooled_index]
        minor_cause = draw_candidates[draw, n_major + int(shifts[draw, 4] * n_minor)]
        for i in range(replicates_per_draw):
            group = _search_linear(group_cdf, (i + shifts[draw, 1]) / replicates_per_draw)
            pairs[draw, i, 0] = pairs[draw, i, 1] = (
                minor_cause if group == n_major else candidate_indices[group]
            )
            uniform = get_fractional_part(shifts[draw, 2] + i * _GOLDEN_STEP)
            if uniform < tilted_share:
                pairs[draw, i, 1] = UNASSIGNED_PIN
                pinned_z[draw, i] = uniform / tilted_share
                continue
            uniform = (uniform - tilted_share) / (1 - tilted_share)
            cdf = cell_cdf[group]
            cell = _search_binary(cdf, uniform)
            below = cdf[cell - 1] if cell else 0.0
            pinned_z[draw, i] = grid_start + CELL_WIDTH * (cell + (uniform - below) / (cdf[cell] - below))


@inline
def _accumulate_excess_power(r: Array, weights: Array, power_by_r: Array, sums: Array) -> float:
    """Write the cumulative sum of each variant's weight times the power that its `r` adds. Return the total."""
    total = 0.0
    for k in range(len(sums)):
        position = min(abs(r[k]), np.float32(1)) * (len(power_by_r) - 2)
        knot = np.int32(position)
        low = power_by_r[np.uint32(knot)]
        high = power_by_r[np.uint32(knot + 1)]
        total = total + weights[k] * (low - power_by_r[0] + (position - knot) * (high - low))
        sums[k] = total
    return total


@kernel
def choose_pins(
    plan: DrawPlan, replicates: Array, anchor_ld: Array, anchor_rows: Array, tilt: Tilt, total_power: Out
) -> None:
    """Make one variant significant in each of `replicates`, sampled by its tilt weight times its power.

    `total_power` receives each replicate's sum of those products. `replicates` should be grouped by cause. The
    power at r = 0 is the same for every variant and cause, so consecutive replicates that sample from that
    component share a pin.
    """
    shifts, pairs, pinned_z = plan
    weights, cumulative_weights, power_by_r, effect, z_threshold, replicates_per_pin = tilt
    cumulative_excess = np.empty(len(weights))
    excess = 0.0
    row = -1
    for index in range(len(replicates)):
        draw, i = divmod(replicates[index], pairs.shape[1])
        if row != anchor_rows[pairs[draw, i, 0]]:
            row = anchor_rows[pairs[draw, i, 0]]
            excess = _accumulate_excess_power(anchor_ld[row], weights, power_by_r, cumulative_excess)
        total_power[index] = excess + power_by_r[0] * cumulative_weights[-1]
        if pinned_z[draw, i] * total_power[index] < excess:
            pin = _search_binary(cumulative_excess, pinned_z[draw, i] * total_power[index])
        else:
            shared_uniform = get_fractional_part(shifts[draw, 5] + i // replicates_per_pin * _ROOT_3_STEP)
            pin = _search_binary(cumulative_weights, shared_uniform * cumulative_weights[-1])
        mean = effect * anchor_ld[row, pin]
        upper_tail = _compute_upper_tail(z_threshold - mean)
        lower_tail = _compute_upper_tail(z_threshold + mean)
        uniform = get_fractional_part(shifts[draw, 3] + i * _SILVER_STEP) * (upper_tail + lower_tail)
        if uniform < upper_tail:
            sign = 1.0
            share = uniform / upper_tail
        else:
            sign = -1.0
            share = (uniform - upper_tail) / lower_tail
        pinned_z[draw, i] = mean + sign * (_invert_truncated_tail(z_threshold - sign * mean, share) + 1e-4)
        pairs[draw, i, 1] = pin
