"""Attribute each replicate to the candidates that could have caused it.

A replicate is drawn from one candidate, but any candidate of its draw could have produced it, each in proportion
to its share and to the density of its z. If there are many, a subsample is picked that over-represents the
unlikely ones, because those account for the misses.
"""

from typing import NamedTuple

import numpy as np

from fastcov.kernels.arithmetic import compute_exp2
from fastcov.kernels.jit import Array, Out, inline, kernel
from fastcov.simulation.draws_numba_fns import CELL_WIDTH, get_fractional_part
from fastcov.simulation.simulator_numba_fns import Draws, compute_z, get_noise_sign

_F = np.float32
_PLASTIC_STEP = 0.7548776662466927  # of a low-discrepancy sequence


class DrawCandidates(NamedTuple):
    """The candidate causes of each draw's replicates, and their proposal densities.

    Attributes:
        variants: Draws × candidates, as indices into the simulated variants.
        signs: Each simulated variant's effect direction.
        root_shares: The square root of each candidate's sampling probability.
        densities: Groups × cells × (plain density, tilted density, square root of the scenario's density).
        grid_start: The lower edge of the first cell.
    """

    variants: Array
    signs: Array
    root_shares: Array
    densities: Array
    grid_start: float


@inline
def _sample_systematically(cumulative_priority: Array, offset: float, steps: Array, picks: Array) -> None:
    """Pick at even steps along `cumulative_priority`, without branching. `picks` has two spare elements."""
    n_picks = len(picks) - 2
    total = max(cumulative_priority[-1], _F(1e-36))
    for s in range(len(steps)):
        steps[s] = np.int32(cumulative_priority[s] * _F(n_picks) / total + _F(1 - offset))
    for pick in range(n_picks):
        picks[pick] = 0
    for s in range(len(cumulative_priority) - 1):
        picks[steps[s]] = s + 1
    for pick in range(1, n_picks):
        picks[pick] = max(picks[pick], picks[pick - 1])


@kernel
def pick_causes(
    draws: Draws,
    candidates: DrawCandidates,
    uniform_variates: Array,
    picked_variants: Out,
    picked_cells: Out,
    credit: Out,
    replicate_densities: Out,
) -> None:
    """Write each pick's variant, proposal cell and unnormalised credit.

    `replicate_densities` receives each replicate's plain and tilted density.
    """
    noise, anchor_ld, anchor_rows, pairs, coefficients = draws
    variants, signs, root_shares, densities, grid_start = candidates
    n_candidates = variants.shape[1]
    n_cells = densities.shape[1]
    n_picks = picked_variants.shape[2]
    padded_size = n_candidates + 7 & ~7
    table = densities.reshape(-1, 3)
    last_group = np.int32(len(densities) - 1)
    z = np.zeros(padded_size, _F)
    root_weights = np.empty(padded_size, _F)
    cumulative_priority = np.empty(n_candidates, _F)
    cells = np.empty(padded_size, np.uint32)
    steps = np.empty(n_candidates, np.uint32)
    picks = np.empty(n_picks + 2, np.uint32)
    for pick in range(n_picks):
        picks[pick] = pick
    for draw in range(len(pairs)):
        for i in range(pairs.shape[1]):
            cause_ld = anchor_ld[anchor_rows[pairs[draw, i, 0]]]
            pin_ld = anchor_ld[anchor_rows[pairs[draw, i, 1]]]
            sign = get_noise_sign(i)
            a = coefficients[draw, i, 0]
            b = coefficients[draw, i, 1]
            cause_z = compute_z(pairs[draw, i, 0], sign, noise[draw], a, cause_ld, b, pin_ld)
            for s in range(n_candidates):
                k = np.uint32(variants[draw, s])
                z[s] = signs[k] * compute_z(k, sign, noise[draw], a, cause_ld, b, pin_ld)
            for s in range(padded_size):
                # The square root of exp(z² / 2) relative to the cause's, clipped so that its square is finite.
                exponent = _F(0.36067376) * (z[s] - cause_z) * (z[s] + cause_z)
                root_weights[s] = compute_exp2(min(max(exponent, _F(-40)), _F(40)))
                # The first and last cells have zero density, and absorb values outside the grid.
                position = min(max((z[s] - _F(grid_start)) * _F(1 / CELL_WIDTH), _F(0)), _F(n_cells - 1))
                cells[s] = np.int32(position) + min(np.int32(s), last_group) * np.int32(n_cells)
            plain_density = tilted_density = total_priority = _F(0)
            for s in range(n_candidates):
                root_weights[s] *= root_shares[s]
                plain_density += root_weights[s] * root_weights[s] * table[cells[s], 0]
                tilted_density += root_weights[s] * root_weights[s] * table[cells[s], 1]
                total_priority = total_priority + root_weights[s] * table[cells[s], 2]
                cumulative_priority[s] = total_priority
            replicate_densities[draw, i, 0] = plain_density
            replicate_densities[draw, i, 1] = tilted_density
            if n_picks < n_candidates:
                offset = get_fractional_part(uniform_variates[draw] + i * _PLASTIC_STEP)
                _sample_systematically(cumulative_priority, offset, steps, picks)
            for pick in range(n_picks):
                s = picks[pick]
                priority = table[cells[s], 2]
                share = (
                    total_priority / (priority * _F(n_picks)) if n_picks < n_candidates else root_weights[s]
                )
                picked_variants[draw, i, pick] = variants[draw, s]
                picked_cells[draw, i, pick] = cells[s]
                credit[draw, i, pick] = root_weights[s] * share if priority > 0 else _F(0)


@kernel
def normalise_credit(
    replicate_densities: Array, significant_weight: Array, correction: Array, credit: Out
) -> None:
    """Divide `credit` by each replicate's sampling density. A replicate with no significant variant gets 0."""
    for draw in range(len(replicate_densities)):
        for i in range(replicate_densities.shape[1]):
            density = (
                replicate_densities[draw, i, 0]
                + significant_weight[draw, i] * replicate_densities[draw, i, 1]
            )
            scale = (
                correction[draw, i] / density if significant_weight[draw, i] > 0 and density > 0 else _F(0)
            )
            for pick in range(credit.shape[2]):
                credit[draw, i, pick] *= scale


@kernel
def sum_credit_by_cell(cells: Array, credit: Array, totals: Out) -> None:
    """Add each pick's credit to the total of its cell."""
    for i in range(len(cells)):
        totals[np.uint32(cells[i])] += credit[i]


@kernel
def compute_pick_weights(cells: Array, credit: Array, density: Array, weights: Out) -> None:
    """Multiply each pick's credit by the density of its cell."""
    for i in range(len(cells)):
        weights[i] = credit[i] * density[np.uint32(cells[i])]
