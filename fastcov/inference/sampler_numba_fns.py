"""A Markov chain over sets of causes, which averages its conditionals as it goes."""

import math
from typing import NamedTuple

import numpy as np

from fastcov.inference.conditional_numba_fns import (
    IS_KNOWN,
    Causes,
    Model,
    Workspace,
    compute_conditional,
    compute_max_r2,
    find_max,
)
from fastcov.kernels.arithmetic import compute_exp2
from fastcov.kernels.jit import Array, Out, inline, subroutine, vector_kernel
from fastcov.kernels.references import make_reference
from fastcov.kernels.vectors import LANE_COUNT, broadcast, load, select, store, sum_lanes

_F = np.float32
_U = np.uint64
EMPTY = -1
UNIFORMS_PER_STEP = 4
PAIR_STEP_COUNT = 2
# Rows of `Chain.buffers`.
_PROPOSAL, _FIRST_WEIGHTS, _UNASSIGNED = range(3)
BUFFER_COUNT = 3
# These shape the proposal of the pair move, and so only how fast the chain mixes.
_PROPOSAL_RANGE_BITS = 10.0
_SAME_MODE_R2 = 0.8


class Chain(NamedTuple):
    """One chain's state and buffers.

    Attributes:
        slots: The causes, with `EMPTY` for a slot that has none.
        conditioned: The causes that a conditional is given.
        buffers: Rows of one value for each candidate.
        signal_of_cause: The signal that each of the given causes belongs to, or −1.
        thresholds: For each signal, the r² with its lead that a candidate must exceed to be its cause.
        component_odds: A value for each component of the prior, and zeros up to whole vectors.
        cached_keys: Hashes of the causes that some recent conditionals were given, or 0.
        cached_odds: The two terms of their log odds.
        cached_outputs: Their outputs.
    """

    slots: Causes
    conditioned: Causes
    buffers: Array
    signal_of_cause: Array
    thresholds: Array
    component_odds: Array
    cached_keys: Array
    cached_odds: Array
    cached_outputs: Array


@subroutine
def _draw_index(weights: Array, target_sum: float) -> int:
    """The index at which the running sum passes `target_sum`, or else the last with any weight."""
    start = 0
    for first in range(0, len(weights), LANE_COUNT):
        total = sum_lanes(load(weights, first))
        if total > 0:
            start = first
            if target_sum < total:
                break
            target_sum -= np.float64(total)
    selected = start
    for k in range(start, start + LANE_COUNT):
        if weights[k] > 0:
            selected = k
            target_sum -= np.float64(weights[k])
            if target_sum < 0:
                break
    return selected


@inline
def _copy_cause(source: Causes, source_index: int, target: Causes, target_index: int) -> None:
    target.candidates[target_index] = source.candidates[source_index]
    for study in range(len(source.proxies)):
        target.proxies[study, target_index] = source.proxies[study, source_index]
        target.components[study, target_index] = source.components[study, source_index]


@subroutine
def _gather_causes(chain: Chain, first_excluded: int, second_excluded: int) -> int:
    """Copy the causes of all slots but two to `chain.conditioned`, and return their number."""
    count = 0
    for slot in range(len(chain.slots.candidates)):
        if chain.slots.candidates[slot] != EMPTY and slot != first_excluded and slot != second_excluded:
            _copy_cause(chain.slots, slot, chain.conditioned, count)
            count += 1
    return count


@subroutine
def _hash_causes(causes: Causes, count: int) -> _U:
    """A key that does not depend on the order of the first `count` causes."""
    key = _U(1)
    for i in range(count):
        bits = _U(causes.candidates[i] + 1)
        for study in range(len(causes.proxies)):
            bits += _U(causes.proxies[study, i] << 20) + _U(causes.components[study, i] << 40)
            for _ in range(2):
                bits *= _U(0x9E3779B97F4A7C15)
                bits ^= bits >> _U(32)
        key += bits
    return key


@subroutine
def _compute_or_recall(model: Model, work: Workspace, chain: Chain, count: int) -> tuple[float, float]:
    """`compute_conditional` given the chain's first `count` causes. A chain often returns to recent ones."""
    key = _hash_causes(chain.conditioned, count)
    entry = key % _U(len(chain.cached_keys))
    source = chain.cached_outputs[entry]
    target = work.outputs
    if chain.cached_keys[entry] != key:
        log_odds, strongest_log_odds = compute_conditional(model, work, chain.conditioned, count)
        chain.cached_keys[entry] = key
        chain.cached_odds[entry, 0] = log_odds
        chain.cached_odds[entry, 1] = strongest_log_odds
        source, target = target, source
    for index in range(0, len(source), LANE_COUNT):
        store(load(source, index), target, index)
    return chain.cached_odds[entry, 0], chain.cached_odds[entry, 1]


@subroutine
def _assign_cause(
    model: Model,
    work: Workspace,
    odds: Array,
    candidate: int,
    count: int,
    uniform: float,
    out: Causes,
    index: int,
) -> None:
    """Write `candidate` to `out`, with a component for each study from the conditional given `count` causes."""
    out.candidates[index] = candidate
    for study in range(len(model.ld)):
        proxy = candidate
        if not model.variant_terms[study, IS_KNOWN, candidate] and work.log2_factors[study, candidate] > 1:
            proxy = int(work.top_known[study])
        precision = work.precision[study, proxy]
        widest_shrinkage = 1 / (1 + model.effect_variances[-1] * precision)
        total = 0.0
        for component in range(len(model.effect_variances)):
            shrinkage = 1 / (1 + model.effect_variances[component] * precision)
            gain = math.exp(work.chi_square[study, proxy] * (widest_shrinkage - shrinkage) / 2)
            odds[component] = model.component_weights[min(count, 1), component] * math.sqrt(shrinkage) * gain
            total += odds[component]
        out.proxies[study, index] = proxy
        out.components[study, index] = _draw_index(odds, uniform * total)


@subroutine
def _match_causes(
    lead_r2: Array, linked_r2: float, causes: Array, signal_of_cause: Array, thresholds: Array
) -> None:
    """Let each signal in turn take the closest cause that is left and is linked to its lead."""
    for i in range(len(causes)):
        signal_of_cause[i] = -1
    for signal in range(len(lead_r2)):
        thresholds[signal] = linked_r2
        closest = -1
        for i in range(len(causes)):
            if signal_of_cause[i] < 0 and lead_r2[signal, causes[i]] > thresholds[signal]:
                thresholds[signal] = lead_r2[signal, causes[i]]
                closest = i
        if closest >= 0:
            signal_of_cause[closest] = signal


@subroutine
def _add_conditional(
    model: Model, work: Workspace, chain: Chain, count: int, weight: float, lead_r2: Array, sums: Array
) -> None:
    """Add the conditional to the PIPs in the last row of `sums`, and to the signal that would take each candidate."""
    unassigned = chain.buffers[_UNASSIGNED]
    pips = sums[-1]
    for k in range(0, len(pips), LANE_COUNT):
        share = weight * load(work.probabilities, k)
        store(share, unassigned, k)
        store(load(pips, k) + share, pips, k)
    _match_causes(
        lead_r2,
        model.linked_r2,
        chain.conditioned.candidates[:count],
        chain.signal_of_cause,
        chain.thresholds,
    )
    for signal in range(len(lead_r2)):
        # A lone cause is the first signal's, wherever it is.
        threshold = chain.thresholds[signal] if count else _F(-1)
        for k in range(0, len(pips), LANE_COUNT):
            share = select(load(lead_r2, signal, k) > threshold, load(unassigned, k), 0)
            store(load(unassigned, k) - share, unassigned, k)
            store(load(sums, signal, k) + share, sums, signal, k)


@subroutine
def _sweep_slots(
    model: Model, work: Workspace, chain: Chain, uniforms: Array, lead_r2: Array, sums: Array
) -> bool:
    """Draw each slot again given the others. Returns whether some conditional was that of a lone cause.

    A PIP is the expected sum of the conditionals that leave out one cause or none, so those are added to `sums`.
    """
    slots = chain.slots.candidates
    is_current = was_lone = False
    count = 0
    inverse_odds = 0.0
    for slot in range(len(slots) + 1):
        is_last = slot == len(slots)
        is_occupied = not is_last and slots[slot] != EMPTY
        if is_occupied or not is_current:
            count = _gather_causes(chain, slot, slot)
            if count == len(slots):
                break
            log_odds, strongest_log_odds = _compute_or_recall(model, work, chain, count)
            inverse_odds = (
                math.exp(-log_odds - strongest_log_odds) if count else 0.0
            )  # there is always a cause
            is_current = True
        if is_occupied or is_last:
            _add_conditional(model, work, chain, count, 1 / (1 + inverse_odds), lead_r2, sums)
            was_lone |= count == 0
        if is_last:
            break
        slots[slot] = EMPTY
        # The odds are shared among the empty slots.
        if uniforms[slot, 0] * (1 + (len(slots) - count) * inverse_odds) < 1:
            candidate = _draw_index(work.probabilities, uniforms[slot, 1])
            _assign_cause(
                model, work, chain.component_odds, candidate, count, uniforms[slot, 2], chain.slots, slot
            )
            is_current = False
    return was_lone


@inline
def _find_slot(slots: Array, rank: int, is_empty: bool) -> int:
    """The index of the empty, or occupied, slot that has this `rank` among them."""
    for slot in range(len(slots)):
        if (slots[slot] == EMPTY) == is_empty:
            if rank == 0:
                return slot
            rank -= 1
    return -1


@subroutine
def _shuffle_slots(chain: Chain, uniforms: Array) -> None:
    """Assign the causes to random slots, in order of index.

    Two chains with the same random numbers then rejoin after one draw has differed by rounding.
    """
    slots = chain.slots.candidates
    causes = chain.conditioned.candidates
    count = _gather_causes(chain, -1, -1)
    for slot in range(len(slots)):
        slots[slot] = EMPTY
    for i in range(count):
        rank = 0
        for other in range(count):
            rank += causes[other] < causes[i]
        chain.signal_of_cause[rank] = i
    for rank in range(count):
        slot = _find_slot(slots, int(uniforms[rank, 3] * (len(slots) - rank)), True)
        _copy_cause(chain.conditioned, chain.signal_of_cause[rank], chain.slots, slot)


@subroutine
def _weigh_partners(model: Model, work: Workspace, chain: Chain, count: int) -> tuple[float, float]:
    """Condition on `count` causes, and keep only partners that are weaker than the last of them.

    Returns the log odds of such a partner, and their total in `work.probabilities`.
    """
    log_odds, _ = _compute_or_recall(model, work, chain, count)
    first_weights = chain.buffers[_FIRST_WEIGHTS]
    limit = first_weights[chain.conditioned.candidates[count - 1]]
    totals = broadcast(0.0)
    for k in range(0, len(first_weights), LANE_COUNT):
        probability = select(load(first_weights, k) <= limit, load(work.probabilities, k), 0)
        store(probability, work.probabilities, k)
        totals = totals + probability
    total = np.float64(sum_lanes(totals))
    # A pair is chosen in two of (count + 1)² ways, and a single cause in one of count².
    return log_odds + math.log(2 * (count / (count + 1)) ** 2 * total), total


@inline
def _log1p_exp(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))


@subroutine
def _move_pair(model: Model, work: Workspace, chain: Chain, proposal_weights: Array, uniforms: Array) -> None:
    """Move one cause and sum over a weaker partner or none: the way between two causes and a tag of both."""
    slots = chain.slots.candidates
    cause_count = _gather_causes(chain, -1, -1)
    first_rank, second_rank = divmod(int(uniforms[0, 0] * cause_count**2), cause_count)
    first = _find_slot(slots, first_rank, False)
    if first_rank != second_rank:
        second = _find_slot(slots, second_rank, False)
    elif cause_count < len(slots):
        second = _find_slot(slots, int(uniforms[0, 1] * (len(slots) - cause_count)), True)
    else:
        return
    count = _gather_causes(chain, first, second)
    _compute_or_recall(model, work, chain, count)
    first_weights = chain.buffers[_FIRST_WEIGHTS]
    proposal = chain.buffers[_PROPOSAL]
    if slots[second] != EMPTY and work.log2_weights[slots[second]] > work.log2_weights[slots[first]]:
        first, second = second, first
    max_log2_weight = find_max(work.log2_weights, 0.0)
    power = _PROPOSAL_RANGE_BITS / max(max_log2_weight, 2 * _PROPOSAL_RANGE_BITS)
    totals = broadcast(0.0)
    for k in range(0, len(proposal), LANE_COUNT):
        log2_weight = load(work.log2_weights, k)
        weight = compute_exp2(power * (log2_weight - max_log2_weight)) * load(proposal_weights, k)
        store(log2_weight, first_weights, k)
        store(weight, proposal, k)
        totals = totals + weight
    current = slots[first]
    proposed = _draw_index(proposal, uniforms[0, 2] * sum_lanes(totals))
    if compute_max_r2(model, current, proposed) > _SAME_MODE_R2 or first_weights[proposed] == -np.inf:
        return
    log_ratio = (first_weights[proposed] - first_weights[current]) * math.log(2)
    log_ratio += math.log(proposal[current] / proposal[proposed])

    # The proposed cause waits in the last row of `conditioned`, which has one more than there are slots.
    spare = len(slots)
    _assign_cause(
        model, work, chain.component_odds, proposed, count, uniforms[0, 3], chain.conditioned, spare
    )
    _copy_cause(chain.slots, first, chain.conditioned, count)
    log_ratio -= _log1p_exp(_weigh_partners(model, work, chain, count + 1)[0])
    _copy_cause(chain.conditioned, spare, chain.conditioned, count)
    log_odds, partner_total = _weigh_partners(model, work, chain, count + 1)
    if not math.log(uniforms[1, 0]) < log_ratio + _log1p_exp(log_odds):
        return
    _copy_cause(chain.conditioned, count, chain.slots, first)
    slots[second] = EMPTY
    if uniforms[1, 1] * (1 + math.exp(-log_odds)) < 1:
        partner = _draw_index(work.probabilities, uniforms[1, 2] * partner_total)
        _assign_cause(
            model, work, chain.component_odds, partner, count + 1, uniforms[1, 3], chain.slots, second
        )


@vector_kernel
def run_chain(
    model_fields: Model,
    work_fields: Workspace,
    chain_fields: Chain,
    proposal_weights: Array,
    uniforms: Array,
    lead_r2: Array,
    sums: Out,
    samples: Out,
) -> tuple[int, float, float]:
    """Run a sweep for each row of `samples`, and write the slots there.

    Returns how many sweeps saw a lone cause. With no sweeps, it returns the log odds of the conditional given the
    slots too, since a second kernel would compile all of the conditional again.

    `uniforms` is sweeps × (slots + `PAIR_STEP_COUNT`) × `UNIFORMS_PER_STEP`. `lead_r2` is each signal's lead's r²
    with the candidates. `sums` has a row for each signal and a last one for the PIPs.
    """
    model = make_reference(model_fields)
    work = make_reference(work_fields)
    chain = make_reference(chain_fields)
    slots = chain.slots.candidates
    if not len(samples):
        log_odds, strongest_log_odds = _compute_or_recall(model, work, chain, _gather_causes(chain, -1, -1))
        return 0, log_odds, strongest_log_odds
    lone_count = 0
    for sweep in range(len(samples)):
        _shuffle_slots(chain, uniforms[sweep])
        lone_count += _sweep_slots(model, work, chain, uniforms[sweep], lead_r2, sums)
        _move_pair(model, work, chain, proposal_weights, uniforms[sweep, len(slots) :])
        for slot in range(len(slots)):
            samples[sweep, slot] = slots[slot]
    return lone_count, np.nan, np.nan


@vector_kernel
def count_unmatched_causes(
    samples: Array, lead_r2: Array, linked_r2: float, buffers: Out, thresholds: Out, counts: Out
) -> None:
    """Count how often each candidate is a cause that no signal takes. With any signal, a lone cause is taken.

    `thresholds` and each of the two `buffers` have a value for each slot.
    """
    causes = buffers[0]
    signal_of_cause = buffers[1]
    for sweep in range(len(samples)):
        count = 0
        for slot in range(samples.shape[1]):
            if samples[sweep, slot] != EMPTY:
                causes[count] = samples[sweep, slot]
                count += 1
        if count > 1 or not len(lead_r2):
            _match_causes(lead_r2, linked_r2, causes[:count], signal_of_cause, thresholds)
            for i in range(count):
                counts[causes[i]] += signal_of_cause[i] < 0
