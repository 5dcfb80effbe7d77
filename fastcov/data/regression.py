"""Linear regression of a phenotype on each variant in turn, with covariates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastcov.data.covariates import (
    AdjustedBackend,
    build_covariate_basis,
    count_degrees_of_freedom,
    encode_covariates,
    project_out_covariates,
)
from fastcov.data.genotypes import build_dosage_backend
from fastcov.data.ld import LD
from fastcov.data.pvalues import convert_r2_to_neg_log10_p
from fastcov.data.validation import Ids, as_float_array, format_variant, require_all
from fastcov.errors import InputError

MIN_PHENOTYPE_RESIDUAL_SHARE = 1e-10  # of its variance; below it the residuals are rounding error


class Regression(NamedTuple):
    """Each variant's least-squares fit.

    Attributes:
        beta: The effect of one allele, or 0 for a variant without LD.
        se: Its standard error. A variant without LD has the largest of the others'.
        neg_log10_p: −log10 P of the t-test.
        af: The frequency of the counted allele, or None if the genotypes are not allele counts.
        degrees_of_freedom: Those of the residuals.
        ld: The partial correlations. A variant has none if it is constant or the covariates determine it.
    """

    beta: np.ndarray
    se: np.ndarray
    neg_log10_p: np.ndarray
    af: np.ndarray | None
    degrees_of_freedom: int
    ld: LD


def regress_phenotype(
    genotypes: ArrayLike, phenotype: ArrayLike, covariates: ArrayLike | None, ids: Ids
) -> Regression:
    """Regress a phenotype on an intercept, the covariates and each variant.

    Args:
        genotypes: Samples × variants. A missing call counts as the mean.
        phenotype: One value for each sample. Samples with NaN here or in `covariates` are left out.
        covariates: Samples × covariates, or None.
        ids: The variants' ids, for error messages.

    Returns:
        The statistics and their exact LD.
    """
    values = as_float_array("`phenotype`", phenotype)
    calls = np.asanyarray(genotypes)
    if values.ndim != 1 or calls.shape[:1] != values.shape:
        raise InputError(
            f"`genotypes` has shape {calls.shape} and `phenotype` has shape {values.shape}. "
            "Give samples × variants, and one value for each sample."
        )
    rule = "Give finite values, with NaN for a missing one."
    require_all(~np.isinf(values), "`phenotype`", values, rule, noun="sample")
    design = encode_covariates(covariates, len(values))
    is_complete = np.isfinite(values) & np.isfinite(design).all(axis=1)
    if not is_complete.any():
        raise InputError("Every sample has a missing value in `phenotype` or `covariates`.")
    if not is_complete.all():
        calls = calls[is_complete]
        values = values[is_complete]
    basis = build_covariate_basis(design[is_complete])
    residuals = project_out_covariates(values, basis)
    if not is_testable_phenotype(values, residuals):
        raise InputError(
            "`phenotype` is constant, or `covariates` determine it, so there is nothing to test."
        )
    backend = AdjustedBackend(build_dosage_backend(calls, ids), basis)
    if not backend.has_ld.any():
        raise InputError("No variant in `genotypes` varies, once `covariates` are projected out.")
    return _compute_statistics(backend, residuals, count_degrees_of_freedom(basis), ids)


def is_testable_phenotype(values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Find the phenotypes that have variance left to explain.

    Args:
        values: A row for each phenotype, or one row.
        residuals: Their residuals on the covariates.

    Returns:
        Whether each row varies, and still does in `residuals`.
    """
    has_residuals = residuals.var(axis=-1) > MIN_PHENOTYPE_RESIDUAL_SHARE * values.var(axis=-1)
    return has_residuals & (np.ptp(values, axis=-1) > 0)


def compute_effects(
    r: np.ndarray | float, variance_ratio: np.ndarray, degrees_of_freedom: int
) -> tuple[np.ndarray, np.ndarray]:
    """Convert partial correlations to regression coefficients.

    Args:
        r: Each variant's partial correlation with the phenotype.
        variance_ratio: The adjusted phenotype's variance over each adjusted variant's.
        degrees_of_freedom: Those of the residuals.

    Returns:
        The effects and their standard errors.
    """
    return r * np.sqrt(variance_ratio), np.sqrt(variance_ratio * (1 - r**2) / degrees_of_freedom)


def _compute_statistics(
    backend: AdjustedBackend, residuals: np.ndarray, degrees_of_freedom: int, ids: Ids
) -> Regression:
    r = backend.correlate_residuals(residuals / np.linalg.norm(residuals))
    unexplained_share = 1 - r**2
    if unexplained_share.min() <= MIN_PHENOTYPE_RESIDUAL_SHARE:
        variant = format_variant(int(unexplained_share.argmin()), ids)
        raise InputError(f"`phenotype` is an exact function of {variant}. Give a measured phenotype.")
    columns = np.arange(len(r))
    has_ld = backend.has_ld
    variances = np.where(has_ld, backend.get_dosage_variances(columns), np.inf)
    beta, se = compute_effects(r, residuals.var() / variances, degrees_of_freedom)
    af = backend.get_mean_dosages(columns) / 2
    epsilon = np.finfo(float).eps
    is_allele_count = ((af > 0) & (af < 1))[has_ld].all()
    return Regression(
        beta=beta,
        se=np.where(has_ld, se, se.max()),
        neg_log10_p=convert_r2_to_neg_log10_p(r**2, degrees_of_freedom),
        af=af.clip(epsilon, 1 - epsilon) if is_allele_count else None,
        degrees_of_freedom=degrees_of_freedom,
        ld=LD.from_backend(backend, len(residuals), in_sample=True),
    )
