"""Upper bounds on the posterior share of a variant in the simulated replicates."""

import numpy as np

from fastcov.kernels.arithmetic import compute_exp2
from fastcov.kernels.jit import Array, Out, inline, kernel
from fastcov.simulation.draws_numba_fns import CELL_WIDTH

_CELLS_PER_NODE = 4
_F = np.float32


@inline
def _compute_exp(x: np.float32) -> np.float32:
    return compute_exp2(x * _F(1.442695))


@kernel
def bound_shares(
    causal_z: Array,
    density: Array,
    z_threshold: float,
    intercepts: Array,
    slopes: Array,
    slope: float,
    r: Array,
    out: Out,
) -> None:
    """For each group of candidates and each |r|, bound the posterior share of a variant so correlated.

    That share is at most its weight over the causal variant's, or over a significant one's. The candidates'
    log weights have these `intercepts` and `slopes`; the last group pools the remaining candidates.
    """
    for group in range(len(density)):
        intercept = intercepts[group]
        cause_slope = slopes[group]
        if group == len(density) - 1:
            for minor in range(group, len(slopes)):
                intercept = min(intercept, intercepts[minor])
                cause_slope = min(cause_slope, slopes[minor])
        for first_cell in range(0, len(causal_z), _CELLS_PER_NODE):
            probability = 0.0
            cause_z = causal_z[first_cell]
            for cell in range(first_cell, min(first_cell + _CELLS_PER_NODE, len(causal_z))):
                probability += density[group, cell] * CELL_WIDTH
            if probability >= 1e-12:
                saturation_z = np.sqrt(
                    max(intercept + cause_slope * max(abs(cause_z), z_threshold) ** 2, 0.0) / slope
                )
                saturation_z = min(saturation_z, z_threshold) if cause_z < z_threshold else saturation_z
                _add_bounds(_F(probability), _F(abs(cause_z)), _F(saturation_z), _F(slope), r, out[group])


@inline
def _add_bounds(probability: _F, cause_z: _F, saturation_z: _F, slope: _F, r: Array, out: Array) -> None:
    """Add `probability` times a bound on the mean share at each `r` to `out`.

    A variant's z is normal about `r × cause_z`, and its share is at most `min(exp(slope × (z² − saturation_z²)), 1)`.
    The mean of that is bounded in two ways: in closed form without the cap at 1, and by the integrand's height
    at `saturation_z` times its widths on the two sides.
    """
    for b in range(len(r)):
        mean = r[b] * cause_z
        variance = _F(1.0001) - r[b] * r[b]
        precision = _F(1) - _F(2) * slope * min(variance, _F(1))
        uncapped = _compute_exp(slope * (mean * mean / precision - saturation_z * saturation_z)) / np.sqrt(
            precision
        )
        upper_decay = (saturation_z - mean) / variance
        lower_decay = _F(2) * slope * saturation_z - upper_decay
        height = _F(0.8) * _compute_exp(_F(-0.5) * upper_decay * (saturation_z - mean)) / np.sqrt(variance)
        capped = height * (_F(1) / upper_decay + min(_F(1) / max(lower_decay, _F(1e-6)), saturation_z))
        capped *= _compute_exp(max(-lower_decay, _F(0)) * saturation_z)
        capped = capped if upper_decay > 0 else _F(1)
        out[b] += probability * min(min(capped, uncapped), _F(1))


@kernel
def sum_bounds(cause_ld: Array, groups: Array, shares: Array, bound_by_r: Array, out: Out) -> None:
    """Add each variant's bound, averaged over the candidates, to `out`."""
    n_bins = bound_by_r.shape[1]
    for j in range(len(cause_ld)):
        bounds = bound_by_r[groups[j]]
        for k in range(len(out)):
            out[k] += shares[j] * bounds[np.uint32(min(abs(cause_ld[j, k]) * _F(n_bins), _F(n_bins - 1)))]
