"""Weighted quantiles in linear time."""

import numpy as np

from fastcov.kernels.parallel import map_row_blocks
from fastcov.simulation.coverage_numba_fns import copy_in_range, select_by_weight

_SAMPLE_SIZE = 4000
_BRACKET_MARGIN = 0.15  # times √(share × (1 − share)), this is several standard errors of the sample


def compute_weighted_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    """Compute a weighted quantile without sorting.

    Args:
        values: A vector of values.
        weights: A non-negative weight for each.
        share: The quantile's level, between 0 and 1.

    Returns:
        The smallest value with more than `share` of the weight at or below it.
    """
    share *= 1 + 1e-12
    if len(values) > 10 * _SAMPLE_SIZE:
        # A sample brackets the quantile, and all threads then gather the few values in the bracket.
        step = len(values) // _SAMPLE_SIZE | 1
        margin = _BRACKET_MARGIN * np.sqrt(share * abs(1 - share))
        low = _select_quantile(values[::step], weights[::step], share - margin)
        high = _select_quantile(values[::step], weights[::step], share + margin)
        blocks = map_row_blocks(
            lambda rows: _extract_range(values[rows], weights[rows], low, high), len(values), 0.5
        )
        value_blocks, weight_blocks, weights_below, totals = zip(*blocks, strict=True)
        target_weight = share * sum(totals) - sum(weights_below)
        bracket_weights = np.concatenate(weight_blocks)
        if 0 < target_weight <= bracket_weights.sum(dtype=float):
            return select_by_weight(np.concatenate(value_blocks), bracket_weights, target_weight)
    return _select_quantile(values, weights, share)


def _select_quantile(values: np.ndarray, weights: np.ndarray, share: float) -> float:
    return select_by_weight(values.copy(), weights.copy(), share * weights.sum(dtype=float))


def _extract_range(
    values: np.ndarray, weights: np.ndarray, low: float, high: float
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """Return the values in [`low`, `high`], their weights, the weight below `low`, and the total weight."""
    out_values = np.empty_like(values)
    out_weights = np.empty_like(weights)
    count, weight_below, total = copy_in_range(values, weights, low, high, out_values, out_weights)
    return out_values[:count].copy(), out_weights[:count].copy(), weight_below, total
