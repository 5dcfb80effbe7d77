"""One round of simulated replicates: plan them, then draw the noise and score them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastcov.kernels.parallel import map_row_blocks, parallel_map, split_evenly
from fastcov.kernels.vectors import allocate_aligned
from fastcov.simulation import simulator_numba_fns
from fastcov.simulation.attributions import Attributions
from fastcov.simulation.attributions_numba_fns import DrawCandidates, normalise_credit, pick_causes
from fastcov.simulation.draws_numba_fns import (
    UNASSIGNED_PIN,
    DrawPlan,
    ProposalTables,
    Tilt,
    choose_pins,
    plan_replicates,
)
from fastcov.simulation.layout import Layout
from fastcov.simulation.normal import draw_standard_normal
from fastcov.simulation.proposal import Proposal
from fastcov.simulation.simulator_numba_fns import Draws

_MIN_BLOCK_COST = 10_000_000  # in multiplications; a smaller block does not repay the overhead of a thread


@dataclass(frozen=True)
class Block:
    """The draws of a round that one task simulates.

    Attributes:
        draw_slice: Their range within the round.
        rng: The block's random stream.
        white_noise: Their noise before it is correlated.
        draws: Their replicates.
        picked_variants: The variants that each replicate is attributed to.
    """

    draw_slice: slice
    rng: np.random.Generator
    white_noise: np.ndarray
    draws: Draws
    picked_variants: np.ndarray


def _create_stream(seed: int, *key: int) -> np.random.Generator:
    """Create the random stream for `key`. Streams belong to blocks, so results do not depend on the thread count."""
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=key)))


class Round:
    """A batch of draws, planned on construction and simulated by `simulate_blocks`.

    Attributes:
        layout: The simulated variants.
        proposal: The distribution that replicates are sampled from.
        picks: The output, which is filled in place.
    """

    def __init__(self, layout: Layout, proposal: Proposal, picks: Attributions, seed: int, key: int) -> None:
        self.layout = layout
        self.proposal = proposal
        self.picks = picks
        self._seed = seed
        self._key = key
        self._rng = _create_stream(seed, key)
        n_draws, replicates_per_draw, _ = picks.mass_ahead.shape
        self._plan = DrawPlan(
            shifts=self._rng.random((n_draws, 6)),
            pairs=np.empty((n_draws, replicates_per_draw, 2), np.int32),
            pinned_z=np.empty((n_draws, replicates_per_draw)),
        )
        self._draw_candidates = np.empty((n_draws, len(proposal.root_shares)), np.int32)
        self._correction = np.ones((n_draws, replicates_per_draw), np.float32)
        map_row_blocks(self._plan_draws, n_draws, 10 * (replicates_per_draw + len(proposal.root_shares)))
        layout.add_anchors(self._plan.pairs[..., 0].ravel())
        mean_total_power = self._choose_pins() if proposal.tilted_share else 1.0
        self._densities = proposal.build_density_table(mean_total_power)

    def _plan_draws(self, draw_slice: slice) -> None:
        proposal = self.proposal
        tables = ProposalTables(
            self.layout.candidate_indices,
            proposal.group_cdf,
            proposal.pooled_cdf,
            proposal.cell_cdf,
            proposal.grid_start,
            proposal.tilted_share,
        )
        shifts, pairs, pinned_z = self._plan
        plan = DrawPlan(shifts[draw_slice], pairs[draw_slice], pinned_z[draw_slice])
        plan_replicates(plan, tables, self._draw_candidates[draw_slice])

    def _choose_pins(self) -> float:
        """Complete the plan of the tilted replicates, and return the mean of their total power."""
        layout = self.layout
        proposal = self.proposal
        pairs = self._plan.pairs.reshape(-1, 2)
        tilted = (pairs[:, 1] == UNASSIGNED_PIN).nonzero()[0]
        if not len(tilted):
            return 1.0
        cause_rows = layout.anchor_rows.take(pairs[:, 0].take(tilted))
        tilted = tilted.take(cause_rows.astype(np.uint16).argsort(kind="stable"))
        total_power = np.empty(len(tilted))
        tilt = Tilt(
            weights=layout.tilt_weights,
            cumulative_weights=layout.tilt_weights.cumsum(dtype=float),
            power_by_r=proposal.compute_power_by_r(),
            effect=proposal.tilted_effect,
            z_threshold=proposal.z_threshold,
            # Sharing pins adds variance, which pays only if each new pin costs a row of LD.
            replicates_per_pin=1 if layout.can_cache_all_ld else 16,
        )

        def choose_block_pins(rows: slice) -> None:
            choose_pins(
                self._plan, tilted[rows], layout.anchor_ld, layout.anchor_rows, tilt, total_power[rows]
            )

        map_row_blocks(choose_block_pins, len(tilted), 50 + layout.anchor_ld.size / len(tilted) / 2)
        layout.add_anchors(pairs[:, 1].take(tilted))
        # The tilted density assumes the same total power for all causes, so the weights need a correction.
        mean_total_power = float(total_power.mean())
        self._correction.ravel()[tilted] = total_power / mean_total_power
        return mean_total_power

    def simulate_blocks(self, on_block: Callable[[Block], None] | None) -> None:
        """Simulate every replicate. `on_block` is called with each block while its noise is in memory."""
        n_rows, rank = self.layout.factor.rows.shape
        draw_cost = (n_rows + 100) * rank + 20 * self.proposal.replicates_per_draw * (self.layout.width + 300)
        max_draws = max(128, 16 * _MIN_BLOCK_COST // draw_cost)
        draw_slices = split_evenly(len(self._plan.pairs), _MIN_BLOCK_COST // draw_cost, max_draws)

        def process_block(draw_slice: slice) -> None:
            block = self._simulate_block(draw_slice)
            if on_block:
                on_block(block)

        parallel_map(process_block, draw_slices)

    def _simulate_block(self, draw_slice: slice) -> Block:
        layout = self.layout
        proposal = self.proposal
        picks = self.picks.select_draws(draw_slice)
        shape = picks.mass_ahead.shape[:2]
        n_draws = shape[0]

        rng = _create_stream(self._seed, self._key, draw_slice.start) if draw_slice.start else self._rng
        white_noise = draw_standard_normal(rng, n_draws, layout.factor.rows.shape[1])
        pick_variates, tie_variates = rng.random((2, n_draws))
        noise = allocate_aligned((n_draws, layout.width))
        layout.factor.combine_loadings(white_noise, noise)

        coefficients, replicate_densities = np.empty((2, *shape, 2), np.float32)
        draws = Draws(noise, layout.anchor_ld, layout.anchor_rows, self._plan.pairs[draw_slice], coefficients)
        simulator_numba_fns.pin_replicates(
            draws, layout.signs, self._plan.pinned_z[draw_slice], proposal.tilted_effect
        )

        picked_variants = np.empty_like(picks.cells)
        candidates = DrawCandidates(
            self._draw_candidates[draw_slice],
            layout.signs,
            proposal.root_shares,
            self._densities,
            proposal.grid_start,
        )
        pick_causes(
            draws, candidates, pick_variates, picked_variants, picks.cells, picks.credit, replicate_densities
        )

        significant_weight = np.empty(shape, np.float32)
        simulator_numba_fns.score_replicates(
            draws,
            layout.scoring_terms,
            tie_variates,
            picked_variants,
            allocate_aligned((simulator_numba_fns.SCRATCH_ROW_COUNT, layout.width)),
            picks.mass_ahead,
            picks.mixture_mass_ahead,
            significant_weight,
        )
        normalise_credit(replicate_densities, significant_weight, self._correction[draw_slice], picks.credit)
        return Block(draw_slice, rng, white_noise, draws, picked_variants)
