"""Covariates as an orthonormal basis, and the LD of genotypes once that basis is projected out."""

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastcov.data.genotypes import DosageBackend
from fastcov.data.ld_backends import ResidualBackend
from fastcov.errors import InputError
from fastcov.kernels.parallel import limit_blas_threads, map_row_blocks

# Text files round to about 6 digits, so an exactly collinear covariate keeps this share of its norm.
_RANK_TOLERANCE = 1e-5
_MIN_RESIDUAL_SHARE = 1e-6  # of a variant's variance; below it the covariates determine the variant


def encode_covariates(covariates: ArrayLike | None, sample_count: int) -> np.ndarray:
    """Convert covariates to numbers.

    Args:
        covariates: Samples × covariates, one covariate, or None. A column of text is categorical.
        sample_count: The number of rows that it must have.

    Returns:
        A float64 matrix with an indicator column for each category, and NaN for a missing value.
    """
    if covariates is None:
        return np.empty((sample_count, 0))
    # Mixed columns must not be coerced to one type.
    table = covariates if isinstance(covariates, np.ndarray) else np.asarray(covariates, dtype=object)
    if table.ndim not in (1, 2) or len(table) != sample_count:
        raise InputError(
            f"`covariates` has shape {table.shape}. Give samples × covariates, with {sample_count} rows."
        )
    columns = [_encode_column(column) for column in table.reshape(sample_count, -1).T]
    encoded = np.column_stack([np.empty((sample_count, 0)), *columns])
    if np.isinf(encoded).any():
        raise InputError(
            "`covariates` holds an infinite value. Give finite values, or NaN if one is missing."
        )
    return encoded


def _encode_column(values: np.ndarray) -> np.ndarray:
    try:
        return np.ma.filled(values.astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        is_text = np.array([isinstance(value, str) for value in values])
        if not is_text.any():
            raise InputError(f"`covariates` must hold numbers or text: {error}.") from error
    return np.where(
        is_text[:, None], values.astype(str)[:, None] == np.unique(values[is_text].astype(str)), np.nan
    )


def build_covariate_basis(covariates: np.ndarray) -> np.ndarray:
    """Find an orthonormal basis of the centred covariates. Collinear and constant ones add nothing to it.

    Args:
        covariates: Samples × covariates, all finite.

    Returns:
        Samples × the rank. The intercept is not in it.

    Raises:
        InputError: If fewer than 3 degrees of freedom would be left to test a variant.
    """
    centred = covariates - covariates.mean(axis=0)
    varying = centred[:, np.ptp(covariates, axis=0) > 0]
    with limit_blas_threads():
        vectors, singular_values, _ = np.linalg.svd(
            varying / np.linalg.norm(varying, axis=0), full_matrices=False
        )
    basis = vectors[:, singular_values > _RANK_TOLERANCE]
    if count_degrees_of_freedom(basis) < 3:
        raise InputError(
            f"{len(basis)} samples are too few for {basis.shape[1]} independent `covariates`. Give fewer covariates; "
            "a categorical one counts once for each category."
        )
    return basis


def count_degrees_of_freedom(basis: np.ndarray) -> int:
    """Count those of a regression on an intercept, the covariates and one variant.

    Args:
        basis: The result of `build_covariate_basis`.

    Returns:
        The residual degrees of freedom.
    """
    return len(basis) - basis.shape[1] - 2


def project_out_covariates(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Regress out an intercept and the covariates.

    Args:
        values: Rows with a value for each sample.
        basis: The result of `build_covariate_basis`.

    Returns:
        Each row's residuals.
    """
    centred = values - values.mean(axis=-1, keepdims=True)
    return centred - (centred @ basis) @ basis.T


class AdjustedBackend(ResidualBackend):
    """The partial correlations of dosages, given covariates. Frequencies and genotypes are the unadjusted ones.

    Args:
        dosages: The unadjusted dosages.
        basis: The result of `build_covariate_basis`.
    """

    name = "adjusted dosages"

    def __init__(self, dosages: DosageBackend, basis: np.ndarray) -> None:
        self._dosages = dosages
        self._basis = basis
        columns = np.arange(len(dosages.has_ld))
        projections = np.empty((len(columns), basis.shape[1]))

        def project_block(block: slice) -> None:
            projections[block] = dosages.compute_loadings(columns[block], np.float64) @ basis

        with limit_blas_threads():
            map_row_blocks(project_block, len(columns), len(basis))
        super().__init__(dosages, projections, _MIN_RESIDUAL_SHARE)

    def compute_loadings(self, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        return self._project_loadings(self._dosages.compute_loadings(columns, dtype), columns, self._basis.T)

    def correlate_residuals(self, residuals: np.ndarray) -> np.ndarray:
        """Give every variant's partial correlation with `residuals`, a unit vector orthogonal to the basis."""
        with limit_blas_threads():
            return (
                self._dosages.correlate_vectors(residuals[None], np.arange(len(self.has_ld)))[0] * self._scale
            )

    def get_genotypes(self, columns: np.ndarray) -> np.ndarray:
        return self._dosages.get_genotypes(columns)

    def get_mean_dosages(self, columns: np.ndarray) -> np.ndarray:
        return self._dosages.get_mean_dosages(columns)

    def get_dosage_variances(self, columns: np.ndarray) -> np.ndarray:
        return self._dosages.get_dosage_variances(columns) * self._residual_share[columns]
