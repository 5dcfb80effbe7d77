"""Coverage from simulated replicates: the weighted distribution of the mass ahead of the causal variant."""

import numpy as np

from fastcov.kernels.jit import Array, Out, kernel


@kernel
def sum_misses(mass_ahead: Array, weights: Array, thresholds: Array, sums: Out) -> None:
    """At each threshold, sum each draw's total and missed weight, their squares, and their product."""
    for draw in range(len(mass_ahead)):
        for t in range(len(thresholds)):
            total = missed = np.float64(0)
            for i in range(mass_ahead.shape[1]):
                weight = weights[draw, i]
                total += weight
                missed += weight if mass_ahead[draw, i] > thresholds[t] else 0.0
            for row, term in enumerate((total, missed, total * total, missed * missed, total * missed)):
                sums[row, t] += term


@kernel
def compute_coverage_from_sums(sums: Array, n_draws: int, coverage: Out, standard_error: Out) -> None:
    """From the output of `sum_misses`, write the covered share of the weight and its standard error."""
    for t in range(len(coverage)):
        total = sums[0, t]
        miss_rate = sums[1, t] / sums[0, t]
        residual_squares = max(
            sums[3, t] - 2 * miss_rate * sums[4, t] + miss_rate * miss_rate * sums[2, t], 0.0
        )
        coverage[t] = 1 - miss_rate
        standard_error[t] = np.sqrt(residual_squares * n_draws / (n_draws - 1)) / total


@kernel
def sum_replicate_weights(weights: Array, sums: Out) -> None:
    """Write the sum and the sum of squares of the replicates' weights, each totalled over its picks."""
    total = squares = np.float64(0)
    for replicate in range(len(weights)):
        weight = np.float64(0)
        for pick in range(weights.shape[1]):
            weight += weights[replicate, pick]
        total += weight
        squares += weight * weight
    sums[0] = total
    sums[1] = squares


@kernel
def copy_in_range(
    values: Array, weights: Array, low: float, high: float, out_values: Out, out_weights: Out
) -> tuple[int, float, float]:
    """Copy the values in [`low`, `high`]. Return their count, the weight below `low`, and the total weight."""
    count = 0
    weight_below = np.float64(0)
    total = np.float64(0)
    for i in range(len(values)):
        weight = weights[i]
        weight_below += weight if values[i] < low else 0.0
        total += weight
    for i in range(len(values)):
        value = values[i]
        out_weights[np.uint64(count)] = weights[i]
        out_values[np.uint64(count)] = value
        count += (low <= value) & (value <= high)
    return count, weight_below, total


@kernel
def select_by_weight(values: Out, weights: Out, target_weight: float) -> float:
    """Return the smallest value with `target_weight` at or below it. Both arrays are overwritten."""
    size = len(values)
    while True:
        minimum = maximum = values[0]
        for i in range(size):
            minimum = min(minimum, values[i])
            maximum = max(maximum, values[i])
        if not minimum < maximum:
            return minimum
        # Bisect with passes that vectorise, and then drop the values outside (low, high].
        start = np.float64(minimum)
        low = -np.inf
        high = np.float64(maximum)
        dropped_weight = np.float64(0)
        for _ in range(4):
            middle = 0.5 * (start + high) if 0.5 * (start + high) < high else start
            weight_below = np.float64(0)
            for i in range(size):
                weight = weights[i]
                weight_below += weight if values[i] <= middle else 0.0
            if weight_below >= target_weight:
                high = middle
            else:
                start = low = middle
                dropped_weight = weight_below
        count = 0
        for i in range(size):
            value = values[i]
            weights[np.uint64(count)] = weights[i]
            values[np.uint64(count)] = value
            count += (low < value) & (value <= high)
        if not count:  # the sums differed only by rounding
            return high
        size = count
        target_weight = target_weight - dropped_weight
