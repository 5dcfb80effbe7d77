"""Inputs for the benchmarks. They use no file and nothing of fastcov's, so that every commit gets the same."""

import numpy as np

CASE_COUNT = 5000  # and as many controls


def simulate_genotypes(n_variants, sample_count=500, seed=0):
    """Return samples × variants, as mosaics of a few founders: blocks of LD, perfect proxies, and so singular."""
    rng = np.random.default_rng(seed)
    founder_count = 16
    founders = rng.random((founder_count, n_variants)) < rng.beta(0.8, 1.6, n_variants)
    founders[0] = True
    founders[1] = False
    founder_index = rng.integers(founder_count, size=2 * sample_count)
    haplotypes = np.empty((n_variants, 2 * sample_count), dtype=np.int8)
    for variant in range(n_variants):
        if variant and rng.random() < 0.2:
            haplotypes[variant] = haplotypes[rng.integers(max(0, variant - 10), variant)]
            continue
        recombinants = np.flatnonzero(rng.random(2 * sample_count) < 0.02)
        founder_index[recombinants] = rng.integers(founder_count, size=len(recombinants))
        haplotypes[variant] = founders[founder_index, variant]
    return np.ascontiguousarray((haplotypes[:, :sample_count] + haplotypes[:, sample_count:]).T)


def standardise_genotypes(genotypes):
    """Centre and scale, so that `scaled.T @ scaled` is the LD matrix."""
    centred = genotypes - genotypes.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


def compute_ld_matrix(genotypes):
    scaled = standardise_genotypes(genotypes)
    return scaled.T @ scaled


def find_variant_with_proxies(genotypes):
    """Return a variant near the middle. One without proxies would make a set of one, and the work trivial."""
    first = genotypes.shape[1] // 2 - 20
    return first + (compute_ld_matrix(genotypes[:, first : first + 40]) ** 2 > 0.8).sum(axis=0).argmax()


def simulate_z(genotypes, causal, effect, row_count, rng):
    """Return rows of z from repeats of a study in which `causal` has a true `effect` on the z scale."""
    scaled = standardise_genotypes(genotypes)
    return (rng.standard_normal((row_count, len(scaled))) + effect * scaled[:, causal]) @ scaled


def compute_log_bayes_factors(z, genotypes, prior_sd=0.2):
    """Compute Wakefield's log Bayes factors, for a study of `CASE_COUNT` cases and as many controls."""
    af = genotypes.mean(axis=0) / 2
    shrinkage = prior_sd**2 / (prior_sd**2 + 1 / (CASE_COUNT * af * (1 - af)))
    return (np.log1p(-shrinkage) + shrinkage * z**2) / 2


def simulate_sets(genotypes, causal, effect, threshold, row_count, rng):
    """Return the claimed coverage of each repeat's credible set, and whether it holds the causal variant."""
    log_abf = compute_log_bayes_factors(simulate_z(genotypes, causal, effect, row_count, rng), genotypes)
    order = np.argsort(-log_abf + 1e-9 * rng.random(log_abf.shape), axis=1)  # ties are broken at random
    ordered = np.take_along_axis(log_abf, order, axis=1)
    mass = np.exp(ordered - ordered[:, :1]).cumsum(axis=1)
    mass /= mass[:, -1:]
    last = np.argmax(mass > threshold, axis=1)
    return mass[np.arange(row_count), last], np.argmax(order == causal, axis=1) <= last
