"""A haplotype simulator, so that the lab runs with no files."""

import numpy as np

MIN_MAF = 0.05
_HOTSPOT_PROBABILITY = 0.02
_CROSSOVER_RATE = 0.002  # the fraction of haplotypes that recombine between neighbouring variants


def simulate_haplotypes(n_haplotypes: int, n_variants: int, rng: np.random.Generator) -> np.ndarray:
    """Simulate common variants in blocks of LD, with perfect proxies.

    Haplotypes are the ordered leaves of a tree, which is stored as the coalescence depth of each adjacent pair. A
    variant is a clade. Recombination permutes a few leaves, and a hotspot permutes many and draws a new tree.

    Args:
        n_haplotypes: The number of haplotypes.
        n_variants: The number of variants.
        rng: A NumPy generator.

    Returns:
        Haplotypes × variants, as 0 and 1.
    """
    haplotypes = np.zeros((n_variants, n_haplotypes), np.int8)
    leaves = rng.permutation(n_haplotypes)
    depths = 1 / rng.random(n_haplotypes - 1)
    for carriers in haplotypes:
        is_hotspot = rng.random() < _HOTSPOT_PROBABILITY
        recombinant_count = rng.binomial(n_haplotypes, 0.7 if is_hotspot else _CROSSOVER_RATE)
        recombinants = rng.choice(n_haplotypes, recombinant_count, replace=False)
        leaves[recombinants] = leaves[rng.permutation(recombinants)]
        if is_hotspot:
            depths = 1 / rng.random(n_haplotypes - 1)
        carriers[leaves[_draw_common_clade(depths, rng)]] = 1
        carriers ^= rng.random() < 0.3  # the counted allele is not always the derived one
    return haplotypes.T


def _draw_common_clade(depths: np.ndarray, rng: np.random.Generator) -> slice:
    leaf_count = len(depths) + 1
    depth_order = np.argsort(depths)[::-1]
    while True:
        boundaries = np.sort([0, *(depth_order[: int(np.exp(rng.uniform(0, 3)))] + 1), leaf_count])
        clade = rng.integers(len(boundaries) - 1)
        if MIN_MAF <= (boundaries[clade + 1] - boundaries[clade]) / leaf_count <= 1 - MIN_MAF:
            return slice(boundaries[clade], boundaries[clade + 1])
        if rng.random() < 0.01:  # an unbalanced tree may have no common clade
            return slice(0, leaf_count // 3)
