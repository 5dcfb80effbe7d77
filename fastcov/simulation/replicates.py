"""Simulated replicates expanded to full arrays, for the measures and scorings that need more than one pass."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fastcov.inference.wakefield import compute_log_abf_rows
from fastcov.simulation.scenario import Scoring
from fastcov.simulation.simulation_round import Block, Round
from fastcov.simulation.simulator_numba_fns import Draws, break_ties, expand_replicates

_CHUNK_VALUE_COUNT = 60_000  # small enough for the intermediate arrays to stay in cache


@dataclass(frozen=True)
class Replicates:
    """Some replicates, as replicates × simulated variants.

    Attributes:
        z: The simulated z.
        pp: The posteriors.
        compute_whitened_z: Returns z in the coordinates of the LD's factor.
    """

    z: np.ndarray
    pp: np.ndarray
    compute_whitened_z: Callable[[], np.ndarray]


def iterate_chunks(
    simulation_round: Round, block: Block, scoring: Scoring
) -> Iterator[tuple[slice, Replicates]]:
    """Yield the replicates of `block` in chunks, each with its slice of the block's draws."""
    values_per_draw = simulation_round.proposal.replicates_per_draw * len(simulation_round.layout.variants)
    step = max(1, _CHUNK_VALUE_COUNT // values_per_draw)
    for start in range(0, len(block.white_noise), step):
        chunk = slice(start, start + step)
        yield chunk, _expand_chunk(simulation_round, block, chunk, scoring)


def _expand_chunk(simulation_round: Round, block: Block, chunk: slice, scoring: Scoring) -> Replicates:
    layout = simulation_round.layout
    pairs = block.draws.pairs[chunk]
    coefficients = block.draws.coefficients[chunk]

    def expand_noise(noise: np.ndarray, anchor_vectors: np.ndarray, width: int) -> np.ndarray:
        out = np.empty((*pairs.shape[:2], width))
        expand_replicates(Draws(noise[chunk], anchor_vectors, layout.anchor_rows, pairs, coefficients), out)
        return out.reshape(-1, width)

    def compute_whitened_z() -> np.ndarray:
        anchor_loadings = layout.factor.get_loadings(layout.anchors)
        return scale * expand_noise(block.white_noise, anchor_loadings, block.white_noise.shape[1])

    z = expand_noise(block.draws.noise, layout.anchor_ld, len(layout.variants))
    scale: np.ndarray | float = 1.0
    if scoring.peak_z is not None:
        scale = scoring.peak_z / np.abs(z).max(axis=1, keepdims=True)
        z *= scale
    log_weights = compute_log_abf_rows(z, scoring.intercept[layout.variants], scoring.slope[layout.variants])
    break_ties(log_weights, layout.scoring_terms.tie_tolerance, block.rng.random(len(z)))
    return Replicates(z, scoring.compute_posteriors(log_weights, block.rng), compute_whitened_z)
