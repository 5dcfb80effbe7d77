"""Weight the panel's samples towards the study, and estimate the error that is left in its LD."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from fastcov.data.genotypes import MIN_LARGE_PANEL_SIZE
from fastcov.data.ld import LD
from fastcov.inference.constants import ModelConstants
from fastcov.inference.frequencies import FrequencyComparison
from fastcov.inference.proxies_numba_fns import sum_proxy_weights

_NEGLIGIBLE_RELEVANCE = 0.002


@dataclass(frozen=True, eq=False)
class Reference:
    """The LD of some variants.

    Attributes:
        correlations: Their matrix, in single precision.
        inverse_size: 1 over the number of the study's samples whose LD would err as much; 0 for exact LD.
        error_variance: The variance of an r between unlinked variants.
        location_share: The share of that error which bears on the choice among proxies.
    """

    correlations: np.ndarray
    inverse_size: float
    error_variance: float
    location_share: float


def build_reference(
    ld: LD,
    variants: np.ndarray,
    relevance: np.ndarray,
    frequencies: FrequencyComparison,
    study_size: float,
    constants: ModelConstants,
) -> Reference:
    """Compute the LD of `variants`, from samples that are weighted to have the study's frequencies.

    Args:
        ld: The LD of the tested variants and then of the untested ones.
        variants: The indices whose matrix is needed.
        relevance: For the first of them, which are tested, the weight from 0 to 1 of each one's frequency. It is
            0 without association, so that the region's boundaries cannot matter.
        frequencies: The comparison of all the tested variants.
        study_size: The number of samples in the study.
        constants: The model's constants.

    Returns:
        The matrix and its error.
    """
    panel_size = frequencies.panel_size
    external_weight = frequencies.external_weight
    # Copies of a sample add nothing, but unrelated samples can be alike too, so frequencies must confirm it.
    multiplicity = 1.0
    if frequencies.dispersion > 1:
        multiplicity = min(frequencies.dispersion, panel_size / (ld.distinct_sample_count or panel_size))
    expected_dispersion = multiplicity + panel_size / study_size
    dispersion = max(frequencies.dispersion, expected_dispersion)
    if not frequencies.is_compared.any() or external_weight * dispersion < panel_size / MIN_LARGE_PANEL_SIZE:
        inverse_size = external_weight * (dispersion if frequencies.is_compared.any() else 1) / panel_size
        return Reference(ld.matrix(variants, np.float32), inverse_size, inverse_size, 1.0)

    tested = variants[: len(relevance)]
    relevance = relevance * frequencies.is_compared[tested] * (1 - frequencies.outlier_probability[tested])
    rows = np.flatnonzero(relevance > _NEGLIGIBLE_RELEVANCE)
    targets = tested[rows]
    genotypes = ld.standardise_genotypes(variants)
    mean_sd = np.sqrt((ld.get_genotype_variances()[targets] + frequencies.heterozygosity[targets]) / 2)
    shifts = 2 * frequencies.difference[targets] / mean_sd
    weights = _calibrate_samples(genotypes[rows], shifts, relevance[rows])
    correlations = _correlate_weighted(genotypes, weights)

    # Each group of proxies is one observation. The prior is one more, between the expected and the locus-wide value.
    target_weights = np.zeros(len(variants), np.float32)
    target_weights[rows] = relevance[rows]
    proxy_weights = np.empty(len(rows))
    sum_proxy_weights(correlations, rows, target_weights, proxy_weights)
    counts = relevance[rows] / np.maximum(proxy_weights, 1)
    prior_dispersion = np.sqrt(dispersion * expected_dispersion)
    dispersion = (prior_dispersion + counts @ frequencies.deviation[targets]) / (1 + counts.sum())
    excess_dispersion = max(dispersion - expected_dispersion, 0)

    design_effect = len(weights) * float(weights @ weights) * panel_size / min(len(weights), panel_size)
    share = constants.calibrated_error_share
    relative_error = expected_dispersion + multiplicity * (design_effect - 1) + share * excess_dispersion
    inverse_size = external_weight * relative_error / panel_size
    # Weights correct the differences between proxies more than the LD between unlinked variants. They do not correct
    # the error that comes of a small study or of duplicates.
    fixed_error = external_weight * (expected_dispersion - 1) / panel_size
    error_variance, location_variance = fixed_error + np.sqrt([share, share**2]) * (
        inverse_size - fixed_error
    )
    return Reference(correlations, inverse_size, error_variance, location_variance / error_variance)


def _calibrate_samples(genotypes: np.ndarray, shifts: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """Sample weights that move each variant's mean by about its `shifts`, in standard deviations.

    This is ridge calibration in closed form, so the weights are smooth in the data. `genotypes` is overwritten.
    """
    variant_count, sample_count = genotypes.shape
    scale = np.sqrt(precision).astype(np.float32)
    genotypes *= scale[:, None]
    targets = scale * (np.sqrt(sample_count) * shifts).astype(np.float32)
    # The two forms are equal, and each factorises a matrix of one dimension's size.
    if variant_count > sample_count:
        tilt = _solve_ridge(genotypes.T, targets @ genotypes)
    else:
        tilt = _solve_ridge(genotypes, targets) @ genotypes
    # Like exp(tilt) near 0 and always positive, but no sample can take all the weight.
    weights = np.exp(2 * np.arcsinh(tilt / 2))
    return weights / weights.sum()


def _solve_ridge(rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Solve (rows × rowsᵀ + I) x = targets."""
    gram = rows @ rows.T
    gram.flat[:: len(gram) + 1] += 1
    return cho_solve(
        cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False), targets, check_finite=False
    )


def _correlate_weighted(genotypes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The correlations of the rows of `genotypes`, which are overwritten. A row of zeros has none."""
    genotypes -= (genotypes @ weights)[:, None]
    genotypes *= np.sqrt(weights)
    squares = np.einsum("ij,ij->i", genotypes, genotypes)
    genotypes *= (1 / np.sqrt(np.maximum(squares, np.finfo(np.float32).tiny)))[:, None]
    correlations = genotypes @ genotypes.T
    np.fill_diagonal(correlations, 1)
    return correlations


def compute_unseen_share(
    heterozygosity: np.ndarray, inverse_size: float, constants: ModelConstants
) -> np.ndarray:
    """Give the share of each variant's variance that comes from carriers whom the panel lacks, at most 1."""
    return np.minimum(constants.unseen_carrier_count * inverse_size / heterozygosity, 1)
