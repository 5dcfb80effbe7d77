"""Give each untested variant the statistic that it would have had: a ridge regression on the tested ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lu_factor, lu_solve

_MIN_RIDGE = 1e-3  # for perfect proxies among the predictors
_MIN_SHARE = 1e-3


@dataclass(frozen=True, eq=False)
class Imputation:
    """Each untested variant's statistic, as a sum of the predictors' z that has a variance of 1.

    Attributes:
        weights: Predictors × untested variants.
        predictor_correlations: The correlation of each predictor with each sum, in the same shape.
        explained_share: The r² of each sum with its variant's genotype.
        omitted_share: The part of the r² with all the predictors that a sum of fewer lacks.
    """

    weights: np.ndarray
    predictor_correlations: np.ndarray
    explained_share: np.ndarray
    omitted_share: np.ndarray

    @property
    def novelty(self) -> np.ndarray:
        """The share of each sum's variance that its closest predictor does not explain."""
        return np.maximum(1 - np.square(self.predictor_correlations).max(axis=0), 0)


def impute_untested(
    among_predictors: np.ndarray,
    with_untested: np.ndarray,
    ridge: np.ndarray,
    unsigned_lead: int | None = None,
) -> Imputation:
    """Regress each untested variant on the predictors.

    Args:
        among_predictors: The predictors' correlations.
        with_untested: Their correlations with the untested variants, as predictors × untested.
        ridge: The noise in each predictor, relative to its variance.
        unsigned_lead: The strongest predictor, if z's signs are only inferred from the LD with it. Errors in such
            signs would add up, so each variant is regressed on that one and its own closest predictor alone.

    Returns:
        The sums.
    """
    system = among_predictors + np.diag(ridge + _MIN_RIDGE).astype(np.float32)
    weights = lu_solve(lu_factor(system.T, check_finite=False), with_untested, check_finite=False)
    imputation = _standardise_sums(weights, among_predictors, with_untested)
    if unsigned_lead is None:
        return imputation
    weights = _regress_on_pairs(system, with_untested, unsigned_lead)
    pairs = _standardise_sums(weights, among_predictors, with_untested)
    return replace(pairs, omitted_share=np.maximum(1 - pairs.explained_share / imputation.explained_share, 0))


def _standardise_sums(
    weights: np.ndarray, among_predictors: np.ndarray, with_untested: np.ndarray
) -> Imputation:
    """Scale `weights`, in place, so that each sum has a variance of 1."""
    covariances = among_predictors @ weights
    # The variance is negative only for an indefinite matrix.
    scale = np.maximum(np.abs(np.einsum("ij,ij->j", weights, covariances)), np.float32(1e-12)) ** -0.5
    weights *= scale
    explained_share = np.clip(np.einsum("ij,ij->j", weights, with_untested) ** 2, _MIN_SHARE, 1)
    return Imputation(weights, covariances * scale, explained_share, np.zeros_like(scale))


def _regress_on_pairs(system: np.ndarray, with_untested: np.ndarray, lead: int) -> np.ndarray:
    """Each untested variant's weights on `lead` and on its closest predictor, up to a positive factor."""
    columns = np.arange(with_untested.shape[1])
    closest = np.abs(with_untested).argmax(axis=0)
    with_closest = with_untested[closest, columns]
    with_lead = with_untested[lead]
    between = np.where(closest == lead, 0, system[lead, closest])
    weights = np.zeros_like(with_untested)
    weights[lead] = system[closest, closest] * with_lead - between * with_closest
    weights[closest, columns] = system[lead, lead] * with_closest - between * with_lead
    return weights
