"""The model's one conditional: the weight of each candidate as a further cause, given some causes.

The sampler draws from it, and every PIP and probability is an average of it. docs/method.md has the equations.
"""

import math
from typing import NamedTuple

import numpy as np

from fastcov.kernels.arithmetic import compute_exp2, compute_log
from fastcov.kernels.jit import Array, inline, subroutine
from fastcov.kernels.vectors import (
    LANE_COUNT,
    broadcast,
    load,
    max_lanes,
    maximum,
    minimum,
    select,
    sqrt,
    store,
    sum_lanes,
)

_F = np.float32
# The rows of `Model.variant_terms`, and the columns of `Model.study_terms`.
Z, RIDGE, LINKED_ERROR, RARITY, OUTLIER_ERROR, EFFECT_SHARE, INFORMATION, ESTIMATE_ERROR, IS_KNOWN = range(9)
VARIANT_TERM_COUNT = 9
LD_ERROR, LOCATION_SHARE, INVERSE_SAMPLE_SIZE, CURVATURE_SD, BACKGROUND, STUDY_WEIGHT = range(6)
STUDY_TERM_COUNT = 6
# The rows of `Workspace.scratch`.
_VARIANCE, _NOISE, _STATISTIC, _BUFFER, _NULL_SHARE = range(5)
SCRATCH_ROW_COUNT = 5

# Numerical guards: single precision resolves no smaller variance, and these keep logarithms finite.
MIN_VARIANCE = 1e-5
MIN_RESIDUAL_SHARE = 0.01
_MAX_ABS_R = 0.999
_TINY = 1e-30
MIN_LOG2_PRIOR = -200.0
_MIN_LOG2_WEIGHT = -400.0
_LOG2_E = 1 / math.log(2)


class Model(NamedTuple):
    """All that the conditional depends on. The candidates fill whole vectors.

    Attributes:
        ld: Studies × candidates × candidates.
        variant_terms: Studies × terms × candidates.
        study_terms: Studies × terms.
        log2_prior: Each candidate's prior weight relative to the mean, or −∞.
        effect_variances: Those of the prior's components.
        component_weights: Their weights: a row for a lone cause, and a row for one of several.
        log_rates: For each number of causes, the log prior odds of a further one at a variant of mean weight.
        measurement_error: The relative variance of a χ², for each squared share of lost information.
        linked_r2: The r² from which a variant is linked to a lead.
    """

    ld: Array
    variant_terms: Array
    study_terms: Array
    log2_prior: Array
    effect_variances: Array
    component_weights: Array
    log_rates: Array
    measurement_error: float
    linked_r2: float


class Causes(NamedTuple):
    """A list of `candidates`. In each study a cause has the LD of its `proxies`, and one of the `components`."""

    candidates: Array
    proxies: Array
    components: Array


class Workspace(NamedTuple):
    """Buffers for one conditional, and its outputs.

    Attributes:
        factor: The Cholesky factor of the causes' covariance, with its diagonal inverted.
        whitened: Their whitened z.
        effects: Their effects.
        loadings: Each cause's whitened LD with the candidates.
        scratch: Rows of one value for each candidate.
        outputs: The one buffer that holds all the outputs.
        chi_square: Output: each candidate's conditional χ² in each study.
        precision: Output: the χ² that a unit effect would give, in the same shape.
        log2_factors: Output: the log₂ Bayes factors, in the same shape.
        top_known: Output: in each study, the likeliest candidate that it knows.
        log2_weights: Output: the log₂ of prior times Bayes factor, over all studies.
        probabilities: Output: the conditional distribution of a further cause, if there is one.
    """

    factor: Array
    whitened: Array
    effects: Array
    loadings: Array
    scratch: Array
    outputs: Array
    chi_square: Array
    precision: Array
    log2_factors: Array
    top_known: Array
    log2_weights: Array
    probabilities: Array


def build_null_terms(study_count: int, candidate_count: int) -> Array:
    """Make the `variant_terms` of candidates that no study knows."""
    variant_terms = np.zeros((study_count, VARIANT_TERM_COUNT, candidate_count), np.float32)
    variant_terms[:, [EFFECT_SHARE, INFORMATION]] = 1
    return variant_terms


@subroutine
def find_argmax(values: Array) -> int:
    """The index of the first maximum of a row of whole vectors."""
    largest = load(values, 0)
    starts = broadcast(0.0)
    for k in range(LANE_COUNT, len(values), LANE_COUNT):
        block = load(values, k)
        starts = select(block > largest, k, starts)
        largest = maximum(block, largest)
    top = max_lanes(largest)
    index = int(-max_lanes(select(largest == top, 0 - starts, -len(values))))
    while index < len(values) - 1 and values[index] < top:
        index += 1
    return min(index, len(values) - 1)


@subroutine
def _solve_causes(model: Model, work: Workspace, study: int, causes: Causes, count: int) -> float:
    """Fill in the causes' `factor`, `whitened` and `effects`. Returns their χ²."""
    terms = model.variant_terms
    factor = work.factor
    total = 0.0
    for i in range(count):
        variant = causes.proxies[study, i]
        variance = 1.0
        residual = np.float64(terms[study, Z, variant])
        for a in range(i):
            covariance = model.ld[study, causes.proxies[study, a], variant]
            for b in range(a):
                covariance -= factor[a, b] * factor[i, b]
            factor[i, a] = covariance * factor[a, a]
            variance -= factor[i, a] * factor[i, a]
            residual -= factor[i, a] * work.whitened[a]
        prior_variance = (
            model.effect_variances[causes.components[study, i]] * terms[study, EFFECT_SHARE, variant]
        )
        # The variance is negative only for an indefinite matrix, which errs by at least as much.
        scale = 1 / math.sqrt(abs(variance) + terms[study, RIDGE, variant] + 1 / prior_variance)
        factor[i, i] = scale
        work.whitened[i] = residual * scale
        total += residual * scale * residual * scale
    for i in range(count - 1, -1, -1):
        effect = work.whitened[i]
        for a in range(i + 1, count):
            effect -= factor[a, i] * work.effects[a]
        work.effects[i] = effect * factor[i, i]
    return total


@subroutine
def _standardise_residuals(
    model: Model,
    work: Workspace,
    study: int,
    causes: Causes,
    count: int,
    explained: float,
    residual_share: float,
) -> int:
    """Fill in each candidate's loadings, residual variance, noise and conditional z. Returns the strongest."""
    terms = model.variant_terms[study]
    ld = model.ld[study]
    variants = causes.proxies[study]
    factor = work.factor
    whitened = work.whitened
    effects = work.effects
    loadings = work.loadings
    scratch = work.scratch
    common_noise = residual_share + explained * model.study_terms[study, LD_ERROR]
    rare_effects = 0.0
    for i in range(count):
        common_noise += effects[i] * effects[i] * terms[OUTLIER_ERROR, variants[i]]
        rare_effects += effects[i] * effects[i] * terms[RARITY, variants[i]]
    curvature_sd = model.study_terms[study, CURVATURE_SD] * explained / 2
    for k in range(0, len(ld), LANE_COUNT):
        mean = projected = broadcast(0.0)
        noise = (
            common_noise + explained * load(terms, OUTLIER_ERROR, k) + rare_effects * load(terms, RARITY, k)
        )
        linked_error = load(terms, LINKED_ERROR, k)
        for i in range(count):
            variant = np.uint64(variants[i])
            loading = load(ld, variant, k)
            pull = effects[i] * loading
            noise = noise + pull * pull * (terms[LINKED_ERROR, variant] + linked_error)
            for a in range(i):
                loading = loading - factor[i, a] * load(loadings, a, k)
            loading = loading * factor[i, i]
            store(loading, loadings, i, k)
            mean = mean + whitened[i] * loading
            projected = projected + loading * loading
        variance = minimum(abs(1 - projected / (1 + load(terms, RIDGE, k))), 1) + MIN_VARIANCE
        bend = curvature_sd * mean
        noise = noise + bend * bend * variance
        statistic = (load(terms, Z, k) - mean) / sqrt(variance * noise)
        lower_bound = statistic * statistic * (1 - sqrt(load(terms, ESTIMATE_ERROR, k)))
        store(variance, scratch, _VARIANCE, k)
        store(noise, scratch, _NOISE, k)
        store(statistic, scratch, _STATISTIC, k)
        store(select(load(model.log2_prior, k) > -np.inf, lower_bound, 0), scratch, _BUFFER, k)
    return find_argmax(scratch[_BUFFER])


@subroutine
def _fill_covariances(ld_row: Array, work: Workspace, count: int, top: int) -> float:
    """Buffer each candidate's residual covariance with `top`, whose LD is `ld_row`. Returns their sum of squares."""
    squares = broadcast(0.0)
    for k in range(0, len(ld_row), LANE_COUNT):
        covariance = load(ld_row, k)
        for a in range(count):
            covariance = covariance - work.loadings[a, np.uint64(top)] * load(work.loadings, a, k)
        store(covariance, work.scratch, _BUFFER, k)
        squares = squares + covariance * covariance
    return np.float64(sum_lanes(squares))


@subroutine
def _compute_chi_square(model: Model, work: Workspace, study: int, causes: Causes, count: int) -> float:
    """Fill in one study's `chi_square` and `precision`. Each candidate is judged beside the strongest.

    Returns the χ² that the strongest regains if it is the locus's strongest signal.
    """
    terms = model.variant_terms[study]
    scratch = work.scratch
    explained = _solve_causes(model, work, study, causes, count)
    inverse_sample_size = model.study_terms[study, INVERSE_SAMPLE_SIZE]
    residual_share = max(1 - explained * inverse_sample_size, MIN_RESIDUAL_SHARE)
    top = _standardise_residuals(model, work, study, causes, count, explained, residual_share)
    top_chi_square = scratch[_BUFFER, top] + MIN_VARIANCE
    ld_score = _fill_covariances(model.ld[study, top], work, count, top)

    # Whether there is a cause is judged against all the noise. Which proxy it is, is judged against the error
    # from what the other causes add once it is in, and against a background that proxies share.
    top_statistic = scratch[_STATISTIC, top]
    top_noise = scratch[_NOISE, top]
    top_variance = scratch[_VARIANCE, top]
    top_z = terms[Z, top]
    presence_scale = 1 + model.study_terms[study, BACKGROUND] * ld_score / top_variance
    other_chi_square = max(explained + top_statistic * top_statistic * top_noise - top_z * top_z, 0.0)
    corrected_error = model.study_terms[study, LD_ERROR] * (1 - model.study_terms[study, LOCATION_SHARE])
    error_noise = other_chi_square * max(
        (top_noise - residual_share) / max(explained, MIN_VARIANCE) - corrected_error, 0.0
    )
    location_scale = (residual_share + error_noise) / top_noise

    top_information = terms[INFORMATION, top]
    top_loss = 1.0 - top_information
    top_error = terms[ESTIMATE_ERROR, top] + model.measurement_error * top_loss * top_loss
    for k in range(0, scratch.shape[1], LANE_COUNT):
        # A noisier candidate is a partial observation of its true statistic, which the strongest completes.
        variance = load(scratch, _VARIANCE, k)
        ratio = minimum(
            load(terms, INFORMATION, k) * (top_noise / top_information) / load(scratch, _NOISE, k), 1
        )
        r = minimum(
            maximum(load(scratch, _BUFFER, k) / sqrt(variance * top_variance), -_MAX_ABS_R), _MAX_ABS_R
        )
        unshared = 1 - r * r
        score = r * (1 - ratio) * top_statistic + sqrt(ratio) * unshared * load(scratch, _STATISTIC, k)
        score_variance = r * r * (1 - ratio) + ratio * unshared
        inverse = 1 / (score_variance * (1 - r * r * ratio))
        store(score * score * inverse, work.chi_square, study, k)
        precision = score_variance * score_variance * inverse * variance * load(terms, EFFECT_SHARE, k)
        store(precision * (1.0 / top_noise), work.precision, study, k)
    curvature = inverse_sample_size * residual_share / top_noise
    for k in range(0, scratch.shape[1], LANE_COUNT):
        chi_square = load(work.chi_square, study, k)
        deficit = maximum(top_chi_square - chi_square, 0)
        lost_share = 1 - maximum(load(terms, INFORMATION, k), top_information)
        deficit_variance = chi_square * (
            lost_share + chi_square * (load(terms, ESTIMATE_ERROR, k) + top_error)
        )
        deficit = deficit * (deficit / (deficit + deficit_variance + _TINY))
        scale = location_scale + (presence_scale - location_scale) * sqrt(deficit * (1 / top_chi_square))
        store(maximum(top_chi_square / presence_scale - deficit / scale, 0), work.chi_square, study, k)
    # With the trait's variance integrated out, a cause also gains by lowering it.
    if curvature > 0:
        for k in range(0, scratch.shape[1], LANE_COUNT):
            share = minimum(curvature * load(work.chi_square, study, k), 1 - MIN_RESIDUAL_SHARE)
            store(compute_log(1 - share, 0 - share) * (-1 / curvature), work.chi_square, study, k)
    # The locus's strongest signal is why it was chosen, so that one is not put down to the background.
    max_cause_chi_square = 0.0
    for i in range(count):
        max_cause_chi_square = max(max_cause_chi_square, np.float64(work.effects[i] * work.effects[i]))
    is_strongest = 1 / (1 + math.exp((max_cause_chi_square - top_chi_square) / 2))
    return is_strongest * top_chi_square * (1 - 1 / presence_scale)


@subroutine
def _mix_components(model: Model, work: Workspace, study: int, count: int) -> None:
    """Fill in one study's `log2_factors` and add them to the weights.

    The share of each factor that a χ² of 0 would give too is multiplied into the null shares.
    """
    variances = model.effect_variances
    weights = model.component_weights[1 if count else 0]
    widest = len(weights) - 1
    narrowest = 0
    while narrowest < widest and not weights[narrowest]:
        narrowest += 1
    scratch = work.scratch
    for k in range(0, scratch.shape[1], LANE_COUNT):
        gain = load(work.chi_square, study, k) * (_LOG2_E / 2)
        precision = load(work.precision, study, k)
        shrinkage = 1 / (1 + variances[widest] * precision)
        widest_loss = gain * shrinkage
        factor = null_factor = weights[widest] * sqrt(shrinkage) + _TINY
        for component in range(np.uint64(narrowest), np.uint64(widest)):
            shrinkage = 1 / (1 + variances[component] * precision)
            term = weights[component] * sqrt(shrinkage)
            null_factor = null_factor + term
            factor = factor + term * compute_exp2(widest_loss - gain * shrinkage)
        store(gain - widest_loss, scratch, _BUFFER, k)
        store(factor, scratch, _VARIANCE, k)
        store(null_factor / factor, scratch, _NOISE, k)
    study_weight = model.study_terms[study, STUDY_WEIGHT]
    for k in range(0, scratch.shape[1], LANE_COUNT):
        gain = load(scratch, _BUFFER, k)
        factor = load(scratch, _VARIANCE, k)
        null_share = load(scratch, _NOISE, k) * compute_exp2(0 - gain)
        store(load(scratch, _NULL_SHARE, k) * null_share, scratch, _NULL_SHARE, k)
        log2_factor = gain + _LOG2_E * compute_log(factor, factor - 1)
        log2_factor = log2_factor * (study_weight * load(model.variant_terms, study, IS_KNOWN, k))
        store(log2_factor, work.log2_factors, study, k)
        store(load(work.log2_weights, k) + log2_factor, work.log2_weights, k)


@inline
def compute_max_r2(model: Model, first: int, second: int) -> _F:
    """The r² of two candidates, in the study where it is largest."""
    r2 = _F(0)
    for study in range(len(model.ld)):
        r2 = max(r2, model.ld[study, first, second] * model.ld[study, first, second])
    return r2


@subroutine
def _impute_missing_log_bayes_factors(model: Model, work: Workspace, study: int) -> None:
    """Give a candidate that the study lacks its mean Bayes factor, as far as it is linked to the signal."""
    is_known = model.variant_terms[study, IS_KNOWN]
    factors = work.log2_factors[study]
    log2_weights = work.log2_weights
    with_study = work.scratch[_BUFFER]
    without_study = work.scratch[_VARIANCE]
    null_share = work.scratch[_NULL_SHARE]
    for k in range(0, len(factors), LANE_COUNT):
        log2_weight = select(load(is_known, k) > 0, load(log2_weights, k), -np.inf)
        store(maximum(log2_weight, _MIN_LOG2_WEIGHT), with_study, k)
        store(maximum(log2_weight - load(factors, k), _MIN_LOG2_WEIGHT), without_study, k)
    top = find_argmax(with_study)
    work.top_known[study] = top
    log2_mean = max(_sum_powers(with_study) - _sum_powers(without_study), 0.0)
    for k in range(0, len(factors), LANE_COUNT):
        r2 = broadcast(0.0)
        for other in range(len(model.ld)):
            r = load(model.ld, other, top, k)
            r2 = maximum(r2, r * r)
        imputed = select(load(is_known, k) > 0, 0, log2_mean * minimum(r2 / model.linked_r2, 1))
        store(load(factors, k) + imputed, factors, k)
        store(load(log2_weights, k) + imputed, log2_weights, k)
        store(load(null_share, k) * compute_exp2(0 - imputed), null_share, k)


@subroutine
def find_max(values: Array, floor: float) -> float:
    """The largest of `floor` and a row of whole vectors."""
    largest = broadcast(floor)
    for k in range(0, len(values), LANE_COUNT):
        largest = maximum(load(values, k), largest)
    return np.float64(max_lanes(largest))


@subroutine
def _sum_powers(log2_values: Array) -> float:
    """log₂ Σ 2**value."""
    top = find_max(log2_values, _MIN_LOG2_WEIGHT)
    total = broadcast(0.0)
    for k in range(0, len(log2_values), LANE_COUNT):
        total = total + compute_exp2(load(log2_values, k) - top)
    return top + math.log(np.float64(sum_lanes(total))) * _LOG2_E


@subroutine
def compute_conditional(model: Model, work: Workspace, causes: Causes, count: int) -> tuple[float, float]:
    """Fill in the workspace's outputs given the first `count` causes.

    Returns the log odds of a further cause in two terms. The second is 0 unless it would be the strongest.
    """
    log2_weights = work.log2_weights
    probabilities = work.probabilities
    null_share = work.scratch[_NULL_SHARE]
    for k in range(0, len(log2_weights), LANE_COUNT):
        store(load(model.log2_prior, k), log2_weights, k)
        store(broadcast(1.0 if count else 0.0), null_share, k)
    for i in range(count):
        log2_weights[causes.candidates[i]] = -np.inf
    regained = 0.0
    for study in range(len(model.ld)):
        regained += model.study_terms[study, STUDY_WEIGHT] * _compute_chi_square(
            model, work, study, causes, count
        )
        _mix_components(model, work, study, count)
    if len(model.ld) > 1:
        for study in range(len(model.ld)):
            _impute_missing_log_bayes_factors(model, work, study)
    # A further cause that leaves no trace in any study is not counted: it could only blur the others.
    shift = find_max(log2_weights, _MIN_LOG2_WEIGHT)
    totals = broadcast(0.0)
    for k in range(0, len(log2_weights), LANE_COUNT):
        log2_weight = load(log2_weights, k) - shift
        weight = select(log2_weight > -90, compute_exp2(log2_weight) * maximum(1 - load(null_share, k), 0), 0)
        store(weight, probabilities, k)
        totals = totals + weight
    total = sum_lanes(totals) + _TINY
    for k in range(0, len(log2_weights), LANE_COUNT):
        store(load(probabilities, k) * (1 / total), probabilities, k)
    return shift / _LOG2_E + math.log(total) + model.log_rates[count], regained / 2
