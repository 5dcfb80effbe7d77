"""The P value of a phenotype's strongest association in its window, and q-values across phenotypes.

The test is on the normal scores of the phenotype's residuals. Every phenotype then has the same values in another
order, so one set of permutations serves all that have the same samples, whatever their distributions.
"""

from typing import NamedTuple

import numpy as np
import scipy  # its submodules load on first use, and scipy.stats would add half a second to every run

from fastcov.data.covariates import project_out_covariates
from fastcov.data.pvalues import convert_r2_to_neg_log10_p

_STOREY_LAMBDA = 0.5


class BetaNull(NamedTuple):
    """The beta distribution of a window's smallest nominal P under the null (Ongen et al. 2016)."""

    shape1: float
    shape2: float


def normalise_ranks(values: np.ndarray) -> np.ndarray:
    """Compute normal scores, as PLINK 2 does.

    Args:
        values: A row for each phenotype, or one row.

    Returns:
        Each row's scores. Ties share a score, and NaN stays NaN.
    """
    ranks = scipy.stats.rankdata(values, axis=-1, nan_policy="omit")
    return scipy.special.ndtri((ranks - 0.5) / np.isfinite(values).sum(axis=-1, keepdims=True))


def adjust_to_unit_length(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Project the covariates' `basis` out of each row of `values`, and scale it to unit length."""
    residuals = project_out_covariates(values, basis)
    return residuals / np.linalg.norm(residuals, axis=-1, keepdims=True)


def score_residuals(residuals: np.ndarray, basis: np.ndarray, seed: int) -> np.ndarray:
    """Make the vectors that the gene-level test correlates with genotypes.

    Args:
        residuals: Phenotypes × samples, with the covariates projected out.
        basis: The covariates' basis.
        seed: The seed of the order in which ties are ranked. Tied scores would need permutations of their own.

    Returns:
        The adjusted normal scores of each row.
    """
    order = np.random.default_rng([seed, 0]).permutation(len(basis))
    scores = np.empty_like(residuals)
    scores[:, order] = normalise_ranks(scipy.stats.rankdata(residuals[:, order], "ordinal", axis=1))
    return adjust_to_unit_length(scores, basis)


def permute_scores(basis: np.ndarray, permutation_count: int, seed: int) -> np.ndarray:
    """Make the null counterparts of `score_residuals`.

    Args:
        basis: The covariates' basis.
        permutation_count: The number of permutations.
        seed: Their seed.

    Returns:
        Permutations × samples, in single precision.
    """
    scores = np.tile(normalise_ranks(np.arange(len(basis))), (permutation_count, 1))
    permuted = np.random.default_rng([seed, 1]).permuted(scores, axis=1)
    return adjust_to_unit_length(permuted, basis).astype(np.float32)


def fit_beta_null(null_abs_r: np.ndarray, degrees_of_freedom: int) -> BetaNull:
    """Fit the null distribution by maximum likelihood.

    Args:
        null_abs_r: The window's largest |r| in each permutation.
        degrees_of_freedom: Those of the nominal test.

    Returns:
        The distribution.
    """
    p_values = 10 ** -convert_r2_to_neg_log10_p(null_abs_r.astype(float) ** 2, degrees_of_freedom)
    epsilon = np.finfo(float).eps
    shape1, shape2, *_ = scipy.stats.beta.fit(p_values.clip(epsilon, 1 - epsilon), floc=0, fscale=1)
    return BetaNull(float(shape1), float(shape2))


def combine_p_values(p_values: np.ndarray) -> float:
    """Apply Simes's test, which is exact for independent phenotypes and for identical ones.

    Args:
        p_values: One for each phenotype of a group.

    Returns:
        The group's P.
    """
    return float(scipy.stats.false_discovery_control(p_values).min())


def compute_q_values(p_values: np.ndarray, fdr: float) -> tuple[np.ndarray, float]:
    """Control the false discovery rate, by the method of Storey, Taylor and Siegmund (2004).

    Args:
        p_values: One for each hypothesis.
        fdr: The rate.

    Returns:
        The q-values, and the P up to which a hypothesis is rejected at `fdr`.
    """
    null_count = min((np.sum(p_values > _STOREY_LAMBDA) + 1) / (1 - _STOREY_LAMBDA), len(p_values))
    q_values = scipy.stats.false_discovery_control(p_values) * null_count / len(p_values)
    # That estimate of the number of nulls holds only if no P above lambda is rejected.
    q_values = np.where(p_values > _STOREY_LAMBDA, np.maximum(q_values, p_values), q_values)
    cutoff = fdr * max(np.sum(q_values <= fdr), 1) / null_count
    return q_values, float(min(cutoff, max(_STOREY_LAMBDA, fdr)))
