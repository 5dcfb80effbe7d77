"""Replicates of several studies: the rank of the cause once their log Bayes factors are added."""

import math
from typing import NamedTuple

import numpy as np

from fastcov.kernels.arithmetic import compute_clipped_max, compute_exp2
from fastcov.kernels.jit import Array, Out, inline, lean_kernel

_F = np.float32


class StudyArrays(NamedTuple):
    """The studies, over the simulated variants.

    Attributes:
        ld: Studies × variants × variants.
        is_observed: Studies × variants; 0 where a variant takes the study's mean Bayes factor, and else 1.
        rules: Studies × ranking rules × (intercept, slope) × variants, in base 2.
        log2_prior: Each variant's log prior weight, offset to be at least 0.
    """

    ld: Array
    is_observed: Array
    rules: Array
    log2_prior: Array


@inline
def _compute_log2_total(log_values: Array, weights: Array) -> _F:
    maximum = compute_clipped_max(log_values, _F(0))
    total = _F(0)
    for k in range(len(log_values)):
        total += weights[k] * compute_exp2(log_values[k] - maximum)
    return maximum + _F(math.log(max(total, _F(1e-30))) / math.log(2))


@lean_kernel
def score_joint_replicates(
    studies: StudyArrays, causes: Array, effects: Array, noise: Array, scratch_buffer: Out, out: Out
) -> None:
    """Write each rule's posterior mass ahead of each replicate's cause, and in a last row its largest z².

    `effects` is studies × replicates, and `noise` is studies × draws × variants. Consecutive replicates share a
    draw. `scratch_buffer` has a row for each study, and two more.
    """
    log_weights = scratch_buffer[-2]
    scratch_row = scratch_buffer[-1]
    replicates_per_draw = len(causes) // noise.shape[1]
    for i in range(len(causes)):
        out[-1, i] = 0
        for s in range(len(effects)):
            cause_ld = studies.ld[s, causes[i]]
            draw_noise = noise[s, i // replicates_per_draw]
            effect = effects[s, i]
            z_squared = scratch_buffer[s]
            for k in range(len(log_weights)):
                z = effect * cause_ld[k] + draw_noise[k]
                z_squared[k] = z * z
            out[-1, i] = max(out[-1, i], compute_clipped_max(z_squared, _F(0)))
        for rule in range(len(out) - 1):
            for k in range(len(log_weights)):
                log_weights[k] = studies.log2_prior[k]
            for s in range(len(effects)):
                intercept = studies.rules[s, rule, 0]
                slope = studies.rules[s, rule, 1]
                z_squared = scratch_buffer[s]
                for k in range(len(log_weights)):
                    log_weights[k] += intercept[k] + slope[k] * z_squared[k]
            for s in range(len(effects)):
                _impute_log_bayes_factors(
                    log_weights,
                    studies.is_observed[s],
                    studies.rules[s, rule],
                    scratch_buffer[s],
                    scratch_row,
                )
            maximum = compute_clipped_max(log_weights, _F(0))
            cause_log_weight = log_weights[causes[i]]
            total = _F(0)
            weight_ahead = _F(0)
            for k in range(len(log_weights)):
                weight = compute_exp2(log_weights[k] - maximum)
                total = total + weight
                weight_ahead = weight_ahead + weight * _F(log_weights[k] > cause_log_weight)
            out[rule, i] = weight_ahead / total


@inline
def _impute_log_bayes_factors(
    log_weights: Array, is_observed: Array, rule: Array, z_squared: Array, scratch_row: Array
) -> None:
    """Give each unobserved variant the study's mean Bayes factor under the other studies' posterior."""
    n_observed = _F(0)
    intercept = rule[0]
    slope = rule[1]
    for k in range(len(log_weights)):
        scratch_row[k] = log_weights[k] * is_observed[k]
        n_observed += is_observed[k]
    if 0 < n_observed < len(log_weights):
        log_mean = _compute_log2_total(scratch_row, is_observed)
        for k in range(len(log_weights)):
            scratch_row[k] -= intercept[k] + slope[k] * z_squared[k]
        log_mean -= _compute_log2_total(scratch_row, is_observed)
        for k in range(len(log_weights)):
            log_weights[k] += log_mean * (_F(1) - is_observed[k])
