"""Repeats of one study under a scenario, simulated in rounds."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from fastcov.data.factor import Factor
from fastcov.data.ld import LD
from fastcov.inference.credible_sets_numba_fns import fill_preceding_mass
from fastcov.simulation.attributions import Attributions
from fastcov.simulation.layout import Layout
from fastcov.simulation.proposal import Proposal
from fastcov.simulation.pruning import prune_variants
from fastcov.simulation.repeats import Repeats
from fastcov.simulation.replicates import Replicates, iterate_chunks
from fastcov.simulation.scenario import Scenario, Scoring
from fastcov.simulation.simulation_round import Block, Round

type Measure = Callable[[Replicates], np.ndarray]
_MAX_DRAWS_PER_ROUND = 50_000  # bounds the memory of a round's plan


class Simulation:
    """The `Simulator` of one study under one scenario.

    Args:
        ld: The LD of the locus.
        scoring: How a replicate's z is converted to posteriors.
        scenario: The distribution of the cause and its effect.
        seed: The random seed.
        measures: Named statistics to compute for every replicate.
        all_variants: Do not prune variants, because a measure needs them all.
        factor: A factor of the LD of all variants that have LD. It also disables pruning.

    Attributes:
        proposal: The distribution that replicates are sampled from.
        variants: The indices of the simulated variants.
        ignored_mass: A bound on the mean posterior mass of the pruned variants.
        ld_repair: The size of the repair that the LD needed to be factorised.
        n_sims: The number of replicates so far.
    """

    def __init__(
        self,
        ld: LD,
        scoring: Scoring,
        scenario: Scenario,
        *,
        seed: int,
        measures: Mapping[str, Measure] | None = None,
        all_variants: bool = False,
        factor: Factor | None = None,
    ) -> None:
        self._scoring = scoring
        self._measures = dict(measures or {})
        self._seed = seed
        self.proposal = Proposal(scenario)
        if all_variants or factor or not scoring.is_plain:
            self.variants = np.flatnonzero(ld.has_ld)
            self.ignored_mass = 0.0
        else:
            self.variants, self.ignored_mass = prune_variants(ld, scoring, self.proposal)
        factor = factor or ld.get_factor(self.variants)
        self.ld_repair = factor.repair
        self._layout = Layout(self.variants, factor, scoring, self.proposal)
        self._picks = Attributions.from_shape(0, self.proposal.replicates_per_draw, self.proposal.n_picks)
        self._measure_chunks: dict[str, list[np.ndarray]] = {name: [] for name in self._measures}
        self.n_sims = 0

    def extend_to(self, n_sims: int) -> Repeats:
        """Simulate more replicates.

        Args:
            n_sims: The total to reach. It is rounded up to a whole number of draws.

        Returns:
            All the repeats so far.
        """
        replicates_per_draw = self.proposal.replicates_per_draw
        n_completed = self.n_sims // replicates_per_draw
        n_draws = -(-max(n_sims, self.n_sims) // replicates_per_draw)
        self._picks = self._picks.reserve_draws(n_draws, n_completed)
        # A minor cause, a shared pin, and the unshared pins.
        anchors_per_draw = 2 + replicates_per_draw * self.proposal.tilted_share / 4
        while n_completed < n_draws:
            n_remaining = n_draws - n_completed
            anchor_capacity = self._layout.evict_anchors()
            max_draws = min(max(anchor_capacity / anchors_per_draw, 64), _MAX_DRAWS_PER_ROUND)
            round_size = math.ceil(n_remaining / math.ceil(n_remaining / max_draws))
            self._run_round(slice(n_completed, n_completed + round_size))
            n_completed += round_size
        self.n_sims = n_draws * replicates_per_draw
        picks = self._picks.select_draws(slice(n_draws))
        for chunks in self._measure_chunks.values():
            if len(chunks) > 1:
                chunks[:] = [np.concatenate(chunks)]
        return Repeats(
            picks.mass_ahead,
            picks.mixture_mass_ahead if len(self._scoring.mixture) else None,
            self.proposal.compute_weights(picks),
            {name: chunks[0] for name, chunks in self._measure_chunks.items()},
        )

    def _run_round(self, draw_slice: slice) -> None:
        picks = self._picks.select_draws(draw_slice)
        simulation_round = Round(self._layout, self.proposal, picks, self._seed, key=draw_slice.start)
        # Blocks finish in any order, so each measure's chunks are keyed by their first draw.
        chunks_by_measure: dict[str, dict[int, np.ndarray]] = {name: {} for name in self._measures}

        def measure_block(block: Block) -> None:
            block_mass_ahead = picks.mass_ahead[block.draw_slice]
            for chunk, replicates in iterate_chunks(simulation_round, block, self._scoring):
                if not self._scoring.is_plain:
                    shape = (len(replicates.pp), -1)
                    picked_variants = block.picked_variants[chunk].reshape(shape)
                    fill_preceding_mass(
                        replicates.pp, picked_variants, block_mass_ahead[chunk].reshape(shape)
                    )
                for name, measure in self._measures.items():
                    values = measure(replicates)
                    values_by_draw = values.reshape(-1, self.proposal.replicates_per_draw, *values.shape[1:])
                    chunks_by_measure[name][block.draw_slice.start + chunk.start] = values_by_draw

        needs_expansion = self._measures or not self._scoring.is_plain
        simulation_round.simulate_blocks(measure_block if needs_expansion else None)
        for name, chunks in chunks_by_measure.items():
            self._measure_chunks[name] += [chunks[start] for start in sorted(chunks)]
