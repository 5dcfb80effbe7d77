"""Run chains from dispersed starts until every PIP is precise, and group their causes into signals."""

from dataclasses import dataclass

import numpy as np

from fastcov.inference import sampler_numba_fns as kernels
from fastcov.inference.chain import Batch, ChainRunner, pad_candidates
from fastcov.inference.conditional_numba_fns import Model, Z
from fastcov.inference.constants import ModelConstants
from fastcov.inference.proxies_numba_fns import find_first_duplicates, sum_proxy_weights
from fastcov.inference.wakefield import compute_log_weights, normalise_log_weights
from fastcov.kernels.parallel import parallel_map

# The computing budget. It bounds the Monte Carlo error, and does not change what is estimated.
_CHAIN_COUNT = 4
_BATCHES_PER_CHAIN = 2
_FIRST_BATCH_SWEEPS = 16
_MAX_GROWTH = 4
_MAX_SWEEPS = 20_000
_MAX_WORK = 2e8  # in the units of `_estimate_sweep_work`; about a second
_SWEEP_MARGIN = 1.2  # over the predicted need, so that one more round usually suffices
_MAX_GROUPED_SAMPLES = 512
_SAME_SIGNAL_R2 = 0.5
_DUPLICATE_TOLERANCE = 1e-5
_TIE_BREAK = 2e-7  # in r², so that one of two perfect proxies is the closer


@dataclass(frozen=True, eq=False)
class SampledPosterior:
    """Averages of the conditionals over the candidates.

    Attributes:
        signals: For each signal, the probability that each candidate is its cause.
        pip: The probability that each candidate is any cause.
        log_evidence: For each signal, log Σ prior × Bayes factor given the other probable signals.
        lone_probability: That the locus has just one cause.
        pip_standard_error: The largest Monte Carlo error of a PIP.
    """

    signals: np.ndarray
    pip: np.ndarray
    log_evidence: np.ndarray
    lone_probability: float
    pip_standard_error: float


def sample_posterior(model: Model, seed: int, constants: ModelConstants) -> SampledPosterior:
    """Sample in rounds of growing length. A round that changes the signals makes all before it burn-in.

    Args:
        model: The conditional's inputs. It has a slot for each of its `log_rates`.
        seed: The seed of all the chains.
        constants: The model's constants.

    Returns:
        The averages since the burn-in.
    """
    candidate_count = len(model.log2_prior)
    model = pad_candidates(model)
    proposal_weights = _weigh_proposals(model)
    chains = [ChainRunner(model, proposal_weights) for _ in range(_CHAIN_COUNT)]
    streams = np.random.default_rng(seed).spawn(_CHAIN_COUNT)
    max_start_count = min(len(model.log_rates), int(np.count_nonzero(proposal_weights)))
    for index, (chain, rng) in enumerate(zip(chains, streams, strict=True)):
        chain.set_causes(_draw_candidates(proposal_weights, min(1 + 2 * index, max_start_count), rng))

    def run_round(batch_count: int, sweep_count: int, lead_r2: np.ndarray) -> list[Batch]:
        def run_batches(index: int) -> list[Batch]:
            return [chains[index].run_batch(sweep_count, lead_r2, streams[index]) for _ in range(batch_count)]

        return [batch for batches in parallel_map(run_batches, range(_CHAIN_COUNT)) for batch in batches]

    batch_count = _CHAIN_COUNT * _BATCHES_PER_CHAIN
    sweep_count = _FIRST_BATCH_SWEEPS
    lead_r2 = np.empty((0, len(proposal_weights)), np.float32)
    batches = run_round(1, sweep_count, lead_r2)
    total_sweeps = needed_sweeps = 0
    while True:
        samples = np.concatenate([batch.samples[len(batch.samples) // 4 :] for batch in batches])
        samples = samples[:: -(-len(samples) // _MAX_GROUPED_SAMPLES)].copy()
        max_sweeps = min(_MAX_SWEEPS, int(_MAX_WORK / _estimate_sweep_work(model, samples)))
        if total_sweeps and total_sweeps + batch_count * sweep_count > max_sweeps:
            break
        # Past half of the budget, a fresh start would lose more precision than new signals could gain.
        if total_sweeps <= max_sweeps / 2:
            new_lead_r2 = _group_causes(samples, model.ld, constants.linked_r2)
            if not _are_same_signals(lead_r2, new_lead_r2):
                lead_r2 = new_lead_r2
                batches = []
        round_sweeps = min(needed_sweeps - _count_sweeps(batches), max_sweeps - total_sweeps)
        sweep_count = min(max(round_sweeps // batch_count, sweep_count), _MAX_GROWTH * sweep_count)
        batches += run_round(_BATCHES_PER_CHAIN, sweep_count, lead_r2)
        total_sweeps += batch_count * sweep_count
        error = _estimate_pip_error(batches)
        if error <= constants.pip_standard_error:
            break
        needed_sweeps = int(
            _SWEEP_MARGIN * _count_sweeps(batches) * (error / constants.pip_standard_error) ** 2
        )
    kept_sweeps = _count_sweeps(batches)
    lone_probability = sum(batch.lone_count for batch in batches) / kept_sweeps
    mean = _average_duplicates(model, np.sum([batch.sums for batch in batches], axis=0)) / kept_sweeps
    pip = mean[-1, :candidate_count]
    signals = mean[:-1, :candidate_count]
    signals = signals[signals.any(axis=1)]
    return SampledPosterior(
        signals, pip, _evaluate_evidence(chains[0], signals, pip), lone_probability, error
    )


def _weigh_proposals(model: Model) -> np.ndarray:
    """Each group of proxies is proposed about as often as a variant without any."""
    candidates = np.arange(len(model.log2_prior))
    proxy_counts = np.empty(model.ld.shape[:2])
    for ld, counts in zip(model.ld, proxy_counts, strict=True):
        sum_proxy_weights(ld, candidates, np.ones(len(candidates), np.float32), counts)
    return (np.isfinite(model.log2_prior) / proxy_counts.max(axis=0)).astype(np.float32)


def _draw_candidates(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample without replacement, by the largest of weight over an exponential draw."""
    return np.sort(np.argpartition(-weights / rng.exponential(size=len(weights)), count - 1)[:count])


def _evaluate_evidence(chain: ChainRunner, signals: np.ndarray, pip: np.ndarray) -> np.ndarray:
    """Each signal's total weight in the conditional given the other signals that are more likely than not."""
    leads = signals.argmax(axis=1)
    probable_leads = set(leads[signals.sum(axis=1) > 0.5].tolist())
    # A variant counts as far as its PIP is this signal's.
    log_weights = compute_log_weights(np.divide(signals, pip, out=np.zeros(signals.shape), where=signals > 0))
    for lead, row in zip(leads.tolist(), log_weights, strict=True):
        conditional = chain.evaluate_conditional(sorted(probable_leads - {lead}))
        row += np.log(2) * conditional.work.log2_weights[: len(pip)] + conditional.strongest_log_odds
    return normalise_log_weights(log_weights)[1]


def _count_sweeps(batches: list[Batch]) -> int:
    return sum(len(batch.samples) for batch in batches)


def _estimate_sweep_work(model: Model, samples: np.ndarray) -> float:
    """A sweep has about two conditionals for each cause and four more. Each cause makes one an eighth slower."""
    cause_count = np.count_nonzero(samples != kernels.EMPTY) / len(samples)
    return model.ld[:, 0].size * (2 * cause_count + 4) * (1 + cause_count / 8)


def _estimate_pip_error(batches: list[Batch]) -> float:
    """The largest standard error of a PIP, from the scatter of the batches' means."""
    lengths = np.array([len(batch.samples) for batch in batches])
    sums = np.array([batch.sums[-1] for batch in batches])
    deviations = sums / lengths[:, None] - sums.sum(axis=0) / lengths.sum()
    return float(np.sqrt((lengths @ np.square(deviations)).max() / lengths.sum() / (len(batches) - 1)))


def _average_duplicates(model: Model, means: np.ndarray) -> np.ndarray:
    """Candidates that the model cannot tell apart differ by Monte Carlo error alone, so they get their average."""
    strength = np.abs(model.variant_terms[:, Z]).sum(axis=0)
    groups = np.arange(len(strength))
    first = np.empty_like(groups)
    find_first_duplicates(
        model.ld, strength, strength.argsort(kind="stable"), 1 - _DUPLICATE_TOLERANCE, first
    )
    copies = np.flatnonzero(first != groups)
    if not len(copies):
        return means
    terms = np.vstack([*np.abs(model.variant_terms), np.exp2(model.log2_prior.astype(float))])
    is_same = np.isclose(terms[:, copies], terms[:, first[copies]], rtol=_DUPLICATE_TOLERANCE).all(axis=0)
    groups[copies[is_same]] = first[copies[is_same]]
    return np.array([np.bincount(groups, row)[groups] for row in means]) / np.bincount(groups)[groups]


def _are_same_signals(lead_r2: np.ndarray, new_lead_r2: np.ndarray) -> bool:
    """Whether there are as many leads as before, and each new one is a proxy of an old one."""
    if len(lead_r2) != len(new_lead_r2):
        return False
    return bool((lead_r2[:, new_lead_r2.argmax(axis=1)].max(axis=0) > _SAME_SIGNAL_R2).all())


def _group_causes(samples: np.ndarray, ld: np.ndarray, linked_r2: float) -> np.ndarray:
    """Add leads until the causes that no signal takes are linked to none. Returns each lead's r² with all."""
    candidate_count = ld.shape[1]
    lead_r2 = np.empty((0, candidate_count), np.float32)
    tie_break = _TIE_BREAK * np.arange(candidate_count, dtype=np.float32)
    sampled = np.unique(samples[samples != kernels.EMPTY])
    sampled_r2 = np.square(ld.take(sampled, axis=1).take(sampled, axis=2)).max(axis=0).astype(float)
    sampled_r2 *= sampled_r2 > linked_r2
    buffers = np.empty((2, samples.shape[1]), np.int64), np.empty(samples.shape[1], np.float32)
    while len(lead_r2) < samples.shape[1]:
        counts = np.zeros(candidate_count)
        kernels.count_unmatched_causes(samples, lead_r2, linked_r2, *buffers, counts)
        mean_r2 = sampled_r2 @ counts[sampled] * (counts[sampled] > 0) / len(samples)
        if len(lead_r2) and mean_r2.max() < linked_r2:
            break
        lead_r2 = np.vstack([lead_r2, np.square(ld[:, sampled[mean_r2.argmax()]]).max(axis=0) - tie_break])
    return lead_r2
