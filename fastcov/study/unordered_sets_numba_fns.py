"""Sets whose variants are added at random, which the lab compares with ordered ones."""

import numpy as np

from fastcov.kernels.jit import Array, Out, kernel


@kernel
def fill_unordered_sets(
    pp: Array,
    causal: Array,
    uniform_variates: Array,
    thresholds: Array,
    size: Out,
    claimed: Out,
    covered: Out,
) -> None:
    """Shuffle each row of `pp` only until its cumulative mass passes each of the ascending `thresholds`."""
    variant_count = pp.shape[1]
    order = np.arange(variant_count).astype(np.uint32)  # a shuffle is uniform from any starting order
    for i in range(len(pp)):
        set_size = 0
        mass = 0.0
        is_covered = False
        for t in range(len(thresholds)):
            while mass <= thresholds[t] and set_size < variant_count:
                offset = np.int32(uniform_variates[i, set_size] * np.float64(variant_count - set_size))
                swap_index = np.uint32(set_size + offset)
                variant = order[swap_index]
                order[swap_index] = order[set_size]
                order[set_size] = variant
                mass += pp[i, variant]
                is_covered |= variant == causal[i]
                set_size += 1
            size[i, t] = set_size
            claimed[i, t] = min(mass, 1.0)
            covered[i, t] = is_covered
