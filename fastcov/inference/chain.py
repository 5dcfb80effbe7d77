"""One Markov chain's buffers, laid out for the kernels."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastcov.inference import sampler_numba_fns as kernels
from fastcov.inference.conditional_numba_fns import (
    SCRATCH_ROW_COUNT,
    Causes,
    Model,
    Workspace,
    build_null_terms,
)
from fastcov.kernels.vectors import allocate_aligned, copy_aligned, pad_to_lanes

_CACHED_CONDITIONAL_COUNT = 16


@dataclass(frozen=True, eq=False)
class Batch:
    """Consecutive sweeps: the `sums` and `samples` of `run_chain`, and how many saw a lone cause."""

    sums: np.ndarray
    samples: np.ndarray
    lone_count: int


class Conditional(NamedTuple):
    """The `work` space after a conditional, and the two terms of the log odds of a further cause."""

    work: Workspace
    log_odds: float
    strongest_log_odds: float


def pad_candidates(model: Model) -> Model:
    """Add candidates that cannot be causes to a `model`, up to whole vectors."""
    study_count, count, _ = model.ld.shape
    padded_count = pad_to_lanes(count)
    ld = allocate_aligned((study_count, padded_count, padded_count))
    ld[:, :count, :count] = model.ld
    ld[:, count:] = ld[:, :, count:] = 0
    ld.reshape(study_count, -1)[:, count * (padded_count + 1) :: padded_count + 1] = 1
    variant_terms = copy_aligned(build_null_terms(study_count, padded_count))
    variant_terms[..., :count] = model.variant_terms
    log2_prior = np.full(padded_count, -np.inf, np.float32)
    log2_prior[:count] = model.log2_prior
    return model._replace(
        ld=ld,
        variant_terms=variant_terms,
        log2_prior=log2_prior,
        effect_variances=model.effect_variances.astype(np.float32),
        component_weights=model.component_weights.astype(np.float32),
    )


class ChainRunner:
    """A chain with its own buffers, so that it can run on any thread.

    Args:
        model: What `pad_candidates` returned. The chain has a slot for each of its `log_rates`.
        proposal_weights: Each candidate's weight in the proposal of the pair move.
    """

    def __init__(self, model: Model, proposal_weights: np.ndarray) -> None:
        self._model = model
        self._proposal_weights = proposal_weights
        self._work = _allocate_workspace(model)
        self._slot_count = len(model.log_rates)
        self._chain = kernels.Chain(
            slots=_allocate_causes(model, self._slot_count),
            conditioned=_allocate_causes(model, self._slot_count + 1),
            buffers=allocate_aligned((kernels.BUFFER_COUNT, len(proposal_weights))),
            signal_of_cause=np.empty(self._slot_count, np.int64),
            thresholds=np.empty(self._slot_count, np.float32),
            component_odds=np.zeros(pad_to_lanes(len(model.effect_variances)), np.float32),
            cached_keys=np.zeros(_CACHED_CONDITIONAL_COUNT, np.uint64),
            cached_odds=np.empty((_CACHED_CONDITIONAL_COUNT, 2)),
            cached_outputs=allocate_aligned((_CACHED_CONDITIONAL_COUNT, len(self._work.outputs))),
        )

    def set_causes(self, candidates: np.ndarray | list[int]) -> None:
        """Make these `candidates` the only causes, each with the widest component."""
        slots = self._chain.slots
        slots.candidates[:] = kernels.EMPTY
        slots.candidates[: len(candidates)] = slots.proxies[:, : len(candidates)] = candidates
        slots.components[:] = len(self._model.effect_variances) - 1

    def run_batch(self, sweep_count: int, lead_r2: np.ndarray, rng: np.random.Generator) -> Batch:
        """Run `sweep_count` sweeps on numbers from `rng`. `lead_r2` has a row for each signal."""
        uniforms = rng.random(
            (sweep_count, self._slot_count + kernels.PAIR_STEP_COUNT, kernels.UNIFORMS_PER_STEP)
        )
        sums = np.zeros((len(lead_r2) + 1, lead_r2.shape[1]))
        samples = np.empty((sweep_count, self._slot_count), np.int64)
        return Batch(sums, samples, self._run_kernel(uniforms, lead_r2, sums, samples)[0])

    def evaluate_conditional(self, candidates: np.ndarray | list[int]) -> Conditional:
        """Set the causes to these `candidates`, and give the conditional of a further one until the next call."""
        self.set_causes(candidates)
        no_rows = np.empty((0, 0), np.float32), np.empty((0, 0)), np.empty((0, 0), np.int64)
        return Conditional(self._work, *self._run_kernel(np.empty((0, 0, 0)), *no_rows)[1:])

    def _run_kernel(self, *arrays: np.ndarray) -> tuple[int, float, float]:
        return kernels.run_chain(self._model, self._work, self._chain, self._proposal_weights, *arrays)


def _allocate_causes(model: Model, count: int) -> Causes:
    return Causes(np.full(count, kernels.EMPTY), *np.zeros((2, len(model.ld), count), np.int64))


def _allocate_workspace(model: Model) -> Workspace:
    study_count, candidate_count, _ = model.ld.shape
    slot_count = len(model.log_rates)
    row_count = 3 * study_count + 2
    outputs = allocate_aligned((row_count * candidate_count + pad_to_lanes(study_count),))
    rows = outputs[: row_count * candidate_count].reshape(row_count, candidate_count)
    chi_square, precision, log2_factors = rows[:-2].reshape(3, study_count, candidate_count)
    inputs = allocate_aligned((slot_count + SCRATCH_ROW_COUNT, candidate_count))
    small = np.empty((slot_count + 2, slot_count), np.float32)
    return Workspace(
        factor=small[:slot_count],
        whitened=small[-2],
        effects=small[-1],
        loadings=inputs[:slot_count],
        scratch=inputs[slot_count:],
        outputs=outputs,
        chi_square=chi_square,
        precision=precision,
        log2_factors=log2_factors,
        top_known=outputs[-study_count:],
        log2_weights=rows[-2],
        probabilities=rows[-1],
    )
