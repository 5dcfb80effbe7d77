"""Check each candidate's z against its proxies'. The likelihood sees only the causes, so it cannot do that."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fastcov.data.arrays import find_largest_indices
from fastcov.data.locus import Locus
from fastcov.inference import proxies_numba_fns as kernels
from fastcov.inference.constants import ModelConstants
from fastcov.inference.frequencies import FrequencyComparison
from fastcov.inference.reference import Reference, compute_unseen_share
from fastcov.inference.screening import Screening
from fastcov.inference.statistics import LinearStatistics


@dataclass(frozen=True, eq=False)
class ProxyAgreement:
    """How well some tested variants agree with their proxies.

    Attributes:
        outlier_probability: That a variant's LD is unusable, given its frequency too. It is 1 without LD.
        is_reversed: Whether most of a variant's disagreement would vanish if its sign were reversed.
        error_ratio: How much perfect proxies differ, relative to what the prior size of a matrix implies. It is 1
            if the size is known.
    """

    outlier_probability: np.ndarray
    is_reversed: np.ndarray
    error_ratio: float


def check_proxies(
    locus: Locus,
    statistics: LinearStatistics,
    frequencies: FrequencyComparison,
    screening: Screening,
    variants: np.ndarray,
    reference: Reference,
    constants: ModelConstants,
) -> ProxyAgreement:
    """Let each variant's proxies vote on its LD, each in proportion to the power of its test.

    Args:
        locus: One study.
        statistics: Its statistics.
        frequencies: Its frequencies beside the panel's.
        screening: Its screening, for the first lead.
        variants: The tested variants to check.
        reference: LD whose first rows and columns are theirs.
        constants: The model's constants.

    Returns:
        The agreement of each of `variants`.
    """
    has_ld = locus.ld.has_ld
    prior_log_odds = float(logit(constants.outlier_probability))
    unseen_share = compute_unseen_share(frequencies.heterozygosity, reference.inverse_size, constants)
    reliability = has_ld * (1 - frequencies.outlier_probability)
    z = statistics.z
    prediction = z[screening.leads[0]] * screening.lead_rows[0, : len(z)]
    terms = np.array(
        [np.arange(len(z)), z, prediction, unseen_share, 1 - statistics.information, reliability], np.float32
    )
    max_chi_square = float(np.square(z).max())
    residual_chi_square = min(float(np.square((z - prediction) * reliability).max()), max_chi_square)
    scalars = max_chi_square, residual_chi_square, reference.inverse_size, constants.haplotype_error

    def sum_votes(rows: np.ndarray, row_variants: np.ndarray, columns: np.ndarray) -> np.ndarray:
        sums = np.zeros((kernels.SUM_COUNT, len(row_variants)))
        if locus.signed and frequencies.external_weight:
            row_terms, column_terms = terms.take(row_variants, axis=1), terms.take(columns, axis=1)
            kernels.compare_proxies(rows, row_terms, column_terms, *scalars, prior_log_odds, sums)
        return sums

    sums = sum_votes(reference.correlations, variants, variants)
    # A variant with false LD has null proxies, which are not among the candidates.
    isolated = np.flatnonzero((sums[kernels.SUPPORT] < 1) & has_ld[variants])
    if len(isolated) and locus.signed and frequencies.external_weight * len(locus) > 1:
        sums[:, isolated] = sum_votes(
            locus.ld.rows(variants[isolated]), variants[isolated], np.arange(len(locus))
        )

    # Half of the votes cancel the prior odds. Tests too weak to overcome those odds count for little.
    vote = sums[kernels.DISCORDANT] / (sums[kernels.POWER] - prior_log_odds)
    log_odds = frequencies.outlier_log_odds[variants] - 2 * prior_log_odds * vote
    odds_weight = max(frequencies.external_weight, np.finfo(float).tiny)
    error_ratio = 1.0
    if locus.ld.n_people is None:
        strongest = find_largest_indices(np.abs(z), constants.max_predictor_count)
        error_ratio = _estimate_error_ratio(sum_votes(locus.ld.rows(strongest), strongest, np.arange(len(z))))
    return ProxyAgreement(
        outlier_probability=np.where(has_ld[variants], expit(log_odds + np.log(odds_weight)), 1),
        is_reversed=2 * sums[kernels.REVERSED] > sums[kernels.DISCORDANT],
        error_ratio=error_ratio,
    )


def _estimate_error_ratio(sums: np.ndarray) -> float:
    """Each group of perfect proxies is one observation, and the prior size is one more."""
    proxy_count = np.maximum(sums[kernels.PERFECT_COUNT], 1)
    group_share = 1 / (proxy_count * (proxy_count + 1))
    excess = max(group_share @ sums[kernels.PERFECT_EXCESS], 0)
    return float((1 + excess) / (1 + group_share @ sums[kernels.PERFECT_WEIGHT]))


def substitute_outlier_ld(
    correlations: np.ndarray, z: np.ndarray, outlier_probability: np.ndarray, constants: ModelConstants
) -> np.ndarray:
    """Give each outlier, in proportion to its probability, the LD of the reliable variant nearest in |z|.

    Args:
        correlations: A matrix whose first rows and columns are of these variants. It is changed in place.
        z: Their statistics.
        outlier_probability: That each one's own LD is unusable.
        constants: The model's constants.

    Returns:
        The standard deviation of the error in each variant's correlations.
    """
    error_sd = 2 * outlier_probability * (1 - outlier_probability)
    # Below this probability a substitution would change no r by more than the panel's own error.
    is_outlier = outlier_probability > constants.linked_r2**2
    outliers = np.flatnonzero(is_outlier)
    donors = np.flatnonzero(~is_outlier)
    if not len(donors) or not len(outliers):
        return np.maximum(error_sd, outlier_probability)
    donors = donors[np.abs(np.abs(z[donors]) - np.abs(z[outliers, None])).argmin(axis=1)]
    # The weaker of the two is what the stronger would cause at this r.
    r = (
        z[donors]
        * z[outliers]
        / np.maximum(np.maximum(z[donors] ** 2, z[outliers] ** 2), np.finfo(float).tiny)
    )
    weight = outlier_probability[outliers]
    for view in (correlations, correlations.T):
        view[outliers] = (1 - weight)[:, None] * view[outliers] + (weight * r)[:, None] * view[donors]
    np.fill_diagonal(correlations, 1)
    error_sd[outliers] += weight * (1 - r**2)
    return error_sd
