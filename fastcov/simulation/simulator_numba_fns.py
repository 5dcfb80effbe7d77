"""The simulation pass: build each replicate's z, and rank the variants that could have caused it."""

from typing import NamedTuple

import numpy as np

from fastcov.kernels.arithmetic import compute_exp2
from fastcov.kernels.jit import Array, Out, inline, kernel, subroutine, vector_kernel
from fastcov.kernels.vectors import LANE_COUNT, broadcast, load, minimum, pack_mask, select, store, sum_lanes

_F = np.float32
# The rows of `ScoringTerms.variant_terms`, and of the scratch buffer of `score_replicates`.
INTERCEPT, SLOPE, TILT_WEIGHT, LOG_PRIOR = range(4)
_JITTERED_INTERCEPT, _JITTERED_LOG_PRIOR, _WEIGHTS, _MIXTURE_WEIGHTS = range(4)
SCRATCH_ROW_COUNT = 4


class Draws(NamedTuple):
    """Replicates in factored form: z is `± noise + a × the cause's LD + b × the pin's LD`.

    Attributes:
        noise: Draws × variants.
        anchor_ld: The cached LD rows.
        anchor_rows: Each variant's row in `anchor_ld`.
        pairs: Draws × replicates × (cause, pin).
        coefficients: Draws × replicates × (a, b).
    """

    noise: Array
    anchor_ld: Array
    anchor_rows: Array
    pairs: Array
    coefficients: Array


class ScoringTerms(NamedTuple):
    """How z is converted to posteriors, in base 2.

    Attributes:
        variant_terms: Four rows: the intercept and slope of Wakefield's log weight against z², the tilt weight, and
            the log prior.
        mixture: Components × (intercept, slope). If it is empty, the mixture's posteriors are not ranked.
        z_threshold: The |z| above which a variant is significant.
        tie_tolerance: Log weights closer than this differ only by rounding.
    """

    variant_terms: Array
    mixture: Array
    z_threshold: float
    tie_tolerance: float


@inline
def get_noise_sign(replicate: int) -> np.float32:
    """Alternate the sign of a draw's noise between replicates: antithetic errors partly cancel."""
    return _F(1 - 2 * (replicate & 1))


@kernel
def pin_replicates(draws: Draws, signs: Array, pinned_z: Array, effect: float) -> None:
    """Write `draws.coefficients`: give each cause `effect`, and then condition the pin's z on `pinned_z`."""
    noise, anchor_ld, anchor_rows, pairs, coefficients = draws
    for draw in range(len(pairs)):
        for i in range(pairs.shape[1]):
            cause = pairs[draw, i, 0]
            pin = pairs[draw, i, 1]
            pin_mean = effect * anchor_ld[anchor_rows[cause], pin]
            coefficients[draw, i, 0] = signs[cause] * effect
            coefficients[draw, i, 1] = (
                signs[cause] * (pinned_z[draw, i] - pin_mean) - get_noise_sign(i) * noise[draw, pin]
            )


@inline
def compute_z(k: int | np.uint32, sign: _F, noise: Array, a: _F, cause_ld: Array, b: _F, pin_ld: Array) -> _F:
    """Compute the z of variant `k` in one replicate."""
    return sign * noise[k] + a * cause_ld[k] + b * pin_ld[k]


@kernel
def expand_replicates(draws: Draws, out: Out) -> None:
    """Write each replicate's z; or its whitened z, if `draws` holds white noise and the anchors' loadings."""
    noise, anchor_vectors, anchor_rows, pairs, coefficients = draws
    for draw in range(len(pairs)):
        for i in range(pairs.shape[1]):
            cause_vector = anchor_vectors[anchor_rows[pairs[draw, i, 0]]]
            pin_vector = anchor_vectors[anchor_rows[pairs[draw, i, 1]]]
            a = coefficients[draw, i, 0]
            b = coefficients[draw, i, 1]
            for k in range(out.shape[2]):
                out[draw, i, k] = compute_z(k, get_noise_sign(i), noise[draw], a, cause_vector, b, pin_vector)


@inline
def _add_jitter(values: Array, amplitude: float, uniform_variate: float, out: Array) -> None:
    """Add a pseudo-random amount below `amplitude` to each value, to order ties at random."""
    start = np.uint32(uniform_variate * 4294967296.0)
    multiplier = np.uint32(2654435761)
    for k in range(len(values)):
        bits = np.uint32((np.uint32(k) + start) * multiplier)
        bits = np.uint32((bits ^ (bits >> np.uint32(15))) * multiplier)
        out[k] = values[k] + _F(np.int32(bits)) * _F(amplitude / 4294967296.0)


@kernel
def break_ties(log_weights: Out, amplitude: float, uniform_variates: Array) -> None:
    """Jitter each row of `log_weights` by `amplitude`, which should just exceed their rounding error."""
    for i in range(len(log_weights)):
        _add_jitter(log_weights[i], amplitude, uniform_variates[i], log_weights[i])


@subroutine
def _rank_picks(weights: Array, total: _F, picked_variants: Array, mass_ahead: Array) -> None:
    """Write the share of the weight that ranks ahead of each of `picked_variants`, four at a time.

    The weight at or below a pick's is summed, since that is precise when it is small.
    """
    last = len(picked_variants) - 1
    for first in range(0, len(picked_variants), 4):
        picks = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        a = weights[np.uint32(picked_variants[picks[0]])]
        b = weights[np.uint32(picked_variants[picks[1]])]
        c = weights[np.uint32(picked_variants[picks[2]])]
        d = weights[np.uint32(picked_variants[picks[3]])]
        lowest = minimum(minimum(a, b), minimum(c, d))
        below_all = below_a = below_b = below_c = below_d = broadcast(0.0)
        for k in range(0, len(weights), LANE_COUNT):
            weight = load(weights, k)
            if not pack_mask(weight > lowest):
                below_all = below_all + weight
                continue
            below_a = select(weight <= a, below_a + weight, below_a)
            below_b = select(weight <= b, below_b + weight, below_b)
            below_c = select(weight <= c, below_c + weight, below_c)
            below_d = select(weight <= d, below_d + weight, below_d)
        sums = sum_lanes(below_a), sum_lanes(below_b), sum_lanes(below_c), sum_lanes(below_d)
        shared_sum = sum_lanes(below_all)
        for index in range(4):
            mass = (shared_sum + sums[index]) / total
            mass_ahead[picks[index]] = _F(1) - mass if mass < _F(0.99999) else _F(0)


@vector_kernel
def score_replicates(
    draws: Draws,
    scoring: ScoringTerms,
    uniform_variates: Array,
    picked_variants: Array,
    scratch: Out,
    mass_ahead: Out,
    mixture_mass_ahead: Out,
    significant_weight: Out,
) -> None:
    """Write the posterior mass ahead of each replicate's picks under both priors, without sorting.

    `significant_weight` receives the sum of the tilt weights of the variants above `scoring.z_threshold`.
    """
    noise, anchor_ld, anchor_rows, pairs, coefficients = draws
    terms, mixture, z_threshold, tie_tolerance = scoring
    for draw in range(len(pairs)):
        _add_jitter(terms[INTERCEPT], tie_tolerance, uniform_variates[draw], scratch[_JITTERED_INTERCEPT])
        if len(mixture):
            _add_jitter(terms[LOG_PRIOR], tie_tolerance, uniform_variates[draw], scratch[_JITTERED_LOG_PRIOR])
        for i in range(pairs.shape[1]):
            cause = pairs[draw, i, 0]
            cause_ld = anchor_ld[anchor_rows[cause]]
            pin_ld = anchor_ld[anchor_rows[pairs[draw, i, 1]]]
            sign = get_noise_sign(i)
            a = coefficients[draw, i, 0]
            b = coefficients[draw, i, 1]
            # Weights are relative to the cause's, which saves a pass for the maximum.
            cause_z = compute_z(cause, sign, noise[draw], a, cause_ld, b, pin_ld)
            offset = scratch[_JITTERED_INTERCEPT, cause] + terms[SLOPE, cause] * cause_z * cause_z
            mixture_offset = _F(0)
            if len(mixture):
                mixture_offset = scratch[_JITTERED_LOG_PRIOR, cause] + mixture[-1, 1] * cause_z * cause_z
            total = mixture_total = tilt_total = broadcast(0.0)
            for k in range(0, terms.shape[1], LANE_COUNT):
                z = sign * load(noise, draw, k) + a * load(cause_ld, k) + b * load(pin_ld, k)
                z_squared = z * z
                is_significant = z_squared > z_threshold * z_threshold
                tilt_total = select(is_significant, tilt_total + load(terms, TILT_WEIGHT, k), tilt_total)
                intercept = load(scratch, _JITTERED_INTERCEPT, k) - offset
                weight = compute_exp2(load(terms, SLOPE, k) * z_squared + intercept)
                store(weight, scratch, _WEIGHTS, k)
                total = total + weight
                if len(mixture):
                    log_prior = load(scratch, _JITTERED_LOG_PRIOR, k) - mixture_offset
                    weight = broadcast(0.0)
                    for component in range(len(mixture)):
                        log_weight = mixture[component, 1] * z_squared + (log_prior + mixture[component, 0])
                        weight = weight + compute_exp2(log_weight)
                    store(weight, scratch, _MIXTURE_WEIGHTS, k)
                    mixture_total = mixture_total + weight
            significant_weight[draw, i] = sum_lanes(tilt_total)
            picks = picked_variants[draw, i]
            _rank_picks(scratch[_WEIGHTS], sum_lanes(total), picks, mass_ahead[draw, i])
            if len(mixture):
                _rank_picks(
                    scratch[_MIXTURE_WEIGHTS], sum_lanes(mixture_total), picks, mixture_mass_ahead[draw, i]
                )
