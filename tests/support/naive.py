"""Reference implementations of the kernels in plain NumPy, and simulated loci. They use no fastcov kernel."""

import numpy as np
from scipy import special, stats

import fastcov as fc
from fastcov.study import simulate_haplotypes

SE = 0.02


def simulate_genotypes(n_variants=60, sample_count=400, seed=0):
    haplotypes = simulate_haplotypes(2 * sample_count, n_variants, np.random.default_rng(seed))
    return haplotypes[::2] + haplotypes[1::2]


def compute_correlations(genotypes):
    return np.corrcoef(genotypes.T)


def make_ar1_matrix(n_variants, r=0.9):
    return r ** np.abs(np.subtract.outer(np.arange(n_variants), np.arange(n_variants)))


def draw_noise(ld, n, rng):
    values, vectors = np.linalg.eigh(ld)
    loadings = vectors[:, values > 1e-9] * np.sqrt(values[values > 1e-9])
    return rng.standard_normal((n, loadings.shape[1])) @ loadings.T


def simulate_z(ld, causal, effect, seed=0):
    return effect * ld[causal] + draw_noise(ld, 1, np.random.default_rng(seed))[0]


def simulate_locus(effect=6.5, n_variants=60, seed=0, **columns):
    ld = compute_correlations(simulate_genotypes(n_variants, seed=seed))
    return fc.Locus(z=simulate_z(ld, n_variants // 2, effect, seed), se=SE, ld=ld, **columns)


def compute_log_abf(z, se, prior_sd=0.2):
    return stats.norm.logpdf(z, scale=np.sqrt(1 + (prior_sd / se) ** 2)) - stats.norm.logpdf(z)


def compute_posteriors(z, se=SE, prior=1.0):
    shrinkage = 0.04 / (0.04 + np.square(se))
    return special.softmax((np.log1p(-shrinkage) + shrinkage * z**2) / 2 + np.log(prior), axis=-1)


def find_credible_set(pp, threshold):
    descending = np.sort(pp)[::-1]
    last = min(
        np.searchsorted(descending.cumsum(), threshold, side="right"), np.count_nonzero(descending) - 1
    )
    return set(np.flatnonzero(pp >= descending[last] * (1 - 1e-12)))


def add_jitter(pp, rng):
    """Break ties at random."""
    return pp * (1 + 1e-6 * rng.random(pp.shape))


def compute_preceding_mass(pp, causal):
    return (pp * (pp > pp[:, [causal]])).sum(axis=1)


def simulate_published_replicates(z, ld, n, rng, se=SE, prior=1.0):
    """Yield each candidate's weight, its index, and `n` replicates in the direction of its z."""
    pp = compute_posteriors(z, se, prior)
    for j in np.flatnonzero(pp > 0.001):
        yield pp[j], j, np.sign(z[j]) * (np.abs(z) @ pp) * ld[j] + draw_noise(ld, n, rng)


def estimate_published_coverage(z, ld, thresholds, n=20_000, se=SE, prior=1.0):
    rng = np.random.default_rng(1)
    weights = []
    coverages = []
    for weight, j, replicates in simulate_published_replicates(z, ld, n, rng, se, prior):
        preceding_mass = compute_preceding_mass(add_jitter(compute_posteriors(replicates, se, prior), rng), j)
        weights.append(weight)
        coverages.append((preceding_mass[:, None] <= thresholds).mean(axis=0))
    return np.average(coverages, axis=0, weights=weights)
