"""The rank prior, re-weighting and distances, beside the best plain NumPy."""

import numpy as np

import fastcov as fc
from fastcov import draw_rank_priors, euclidean, mahalanobis, rank_prior, reweight

from .inputs import compute_ld_matrix, compute_log_bayes_factors, simulate_genotypes, simulate_z
from .timing import measure_min_seconds

ROW_COUNT = 5000


def reweight_with_numpy(log_abf, prior):
    """Vectorised and in place. It splits ties, which only saves it work."""
    weights = np.empty_like(log_abf)
    np.put_along_axis(weights, np.argsort(log_abf, axis=1), prior[::-1], axis=1)
    pp = log_abf - log_abf.max(axis=1, keepdims=True)
    np.exp(pp, out=pp)
    pp *= weights
    pp /= pp.sum(axis=1, keepdims=True)
    return pp


def compute_mahalanobis_with_numpy(z, centre, ld):
    deviation = z - centre
    return np.sqrt(
        np.einsum("ij,ij->i", deviation @ np.linalg.pinv(ld, rtol=1e-10, hermitian=True), deviation)
    )


class RankPrior:
    params = [[50, 20_000], [0.01, 1.0, 1000.0]]
    param_names = ["n_variants", "alpha"]

    def time_rank_prior(self, n_variants, alpha):
        rank_prior(n_variants, alpha)


class Draws:
    params = [[50, 20_000], ["draw_dirichlet", "draw_rank_priors", "draw_variant", "draw_top", "draw_rank"]]
    param_names = ["n_variants", "function"]

    def time_a_million_weights(self, n_variants, function):
        getattr(fc, function)(n_variants, 10**6 // n_variants)


class _ZScoreBenchmark:
    params = [50, 1000, 5000]
    param_names = ["n_variants"]
    timeout = 600

    def setup(self, n_variants):
        self.genotypes = simulate_genotypes(n_variants)
        self.z = simulate_z(self.genotypes, n_variants // 2, 5.0, ROW_COUNT, np.random.default_rng(0))


class Reweight(_ZScoreBenchmark):
    def setup(self, n_variants):
        super().setup(n_variants)
        self.log_abf = compute_log_bayes_factors(self.z, self.genotypes)
        self.prior = rank_prior(n_variants)
        reweight(self.log_abf[:2], self.prior)

    def time_one_prior(self, _):
        reweight(self.log_abf, self.prior)

    def time_fresh_priors(self, n_variants):
        reweight(self.log_abf, draw_rank_priors(n_variants, ROW_COUNT))

    def track_speedup_over_numpy(self, _):
        fastcov_seconds = measure_min_seconds(lambda: reweight(self.log_abf, self.prior))
        return measure_min_seconds(lambda: reweight_with_numpy(self.log_abf, self.prior)) / fastcov_seconds

    track_speedup_over_numpy.unit = "times"


class Distance(_ZScoreBenchmark):
    def setup(self, n_variants):
        super().setup(n_variants)
        self.centre = self.z.mean(axis=0)
        self.ld = compute_ld_matrix(self.genotypes)
        mahalanobis(self.z[:2], self.centre, self.ld)
        euclidean(self.z[:2], self.centre)

    def time_mahalanobis(self, _):
        mahalanobis(self.z, self.centre, self.ld)

    def time_euclidean(self, _):
        euclidean(self.z, self.centre)

    def track_speedup_over_numpy(self, _):
        """Both start from the raw matrix: our checks and factorisation count, as does NumPy's `pinv`."""
        fastcov_seconds = measure_min_seconds(lambda: mahalanobis(self.z, self.centre, self.ld))
        return (
            measure_min_seconds(lambda: compute_mahalanobis_with_numpy(self.z, self.centre, self.ld))
            / fastcov_seconds
        )

    track_speedup_over_numpy.unit = "times"
