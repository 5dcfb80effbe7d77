"""Compare the study's allele frequencies with the panel's, which shows whose samples the LD is from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, expit, logit

from fastcov.data.arrays import find_largest_indices
from fastcov.data.frequency_allele import find_nearest_frequency_allele, orient_frequencies
from fastcov.data.locus import Locus
from fastcov.inference.constants import ModelConstants

_MEDIAN_CHI_SQUARE = float(chdtri(1, 0.5))
_WINSORISING_STEPS = 4
_COMPARED_PROXY_COUNT = 128  # bounds the work


@dataclass(frozen=True, eq=False)
class FrequencyComparison:
    """What the frequencies of the tested variants show.

    Attributes:
        af: The effect allele's frequency f, from the study if it has any and otherwise from the panel.
        heterozygosity: 2f(1 − f).
        is_from_study: Whether the variant's `af` was measured in the study.
        is_compared: Whether both the study and the panel have the variant's frequency.
        difference: The study's frequency less the panel's, or 0 where they are not compared.
        deviation: Its square in units of the panel's sampling variance, so χ² for a matched panel.
        dispersion: The typical deviation, which is 1 for a matched panel and if nothing is compared.
        external_weight: 0 for the study's own LD, and near 1 for LD from other samples.
        outlier_log_odds: That the variant's LD is unusable, on its frequency alone.
        panel_size: The number of samples behind the LD, or the prior one.
    """

    af: np.ndarray
    heterozygosity: np.ndarray
    is_from_study: np.ndarray
    is_compared: np.ndarray
    difference: np.ndarray
    deviation: np.ndarray
    dispersion: float
    external_weight: float
    outlier_log_odds: np.ndarray
    panel_size: float

    @property
    def outlier_probability(self) -> np.ndarray:
        """`outlier_log_odds` as a probability."""
        return expit(self.outlier_log_odds)


def compare_frequencies(locus: Locus, constants: ModelConstants) -> FrequencyComparison:
    """Compare the frequencies of a study's tested variants with those in its LD.

    Args:
        locus: One study.
        constants: The model's constants.

    Returns:
        The comparison. A matrix has no frequencies, so nothing is compared.
    """
    panel_size = float(locus.ld.n_people or constants.typical_panel_size)
    panel_af = locus.ld.get_frequencies()
    panel_af[(panel_af <= 0) | (panel_af >= 1)] = np.nan  # the genotypes are not allele counts
    is_compared = locus.has_study_af & np.isfinite(panel_af)
    af = panel_af
    if locus.af is not None:
        allele = locus.af_allele or find_nearest_frequency_allele(
            locus.af[is_compared], panel_af[is_compared]
        )
        af = orient_frequencies(locus.af, panel_af, allele)
    difference = np.where(is_compared, af - panel_af, 0)
    # The arcsine of its root gives a frequency a constant sampling variance, 1/(8n).
    angles = np.arcsin(np.sqrt([af[is_compared], panel_af[is_compared]]))
    deviation = np.zeros(len(locus))
    deviation[is_compared] = 8 * panel_size * (angles[0] - angles[1]) ** 2
    in_sample_evidence = (
        deviation[is_compared] if is_compared.any() else _compare_standard_errors(locus, panel_size)
    )
    external_weight = 0.0 if locus.ld.in_sample else _weigh_external_ld(in_sample_evidence, constants)
    is_from_study = locus.has_study_af
    # Equal frequencies are either those of the same samples or copied from the panel, and then they say nothing.
    if not locus.ld.in_sample and external_weight < 0.5 and _do_perfect_proxies_differ(locus, constants):
        external_weight = 1.0
        is_from_study = is_compared = np.zeros(len(locus), bool)
        difference[:] = deviation[:] = 0
    dispersion = _estimate_dispersion(deviation[is_compared], locus.z[is_compared], constants)
    outlier_log_odds = logit(constants.outlier_probability) + deviation / (2 * max(dispersion, 1))
    return FrequencyComparison(
        af=af,
        heterozygosity=np.nan_to_num(2 * af * (1 - af), nan=constants.typical_heterozygosity),
        is_from_study=is_from_study,
        is_compared=is_compared,
        difference=difference,
        deviation=deviation,
        dispersion=dispersion,
        external_weight=external_weight,
        outlier_log_odds=np.where(locus.ld.in_sample, -np.inf, outlier_log_odds),
        panel_size=panel_size,
    )


def _estimate_dispersion(deviations: np.ndarray, z: np.ndarray, constants: ModelConstants) -> float:
    """The winsorised mean deviation. Null variants count for less, so that the boundaries matter little."""
    if not len(deviations):
        return 1.0
    weights = z**2 / (z**2 + constants.null_chi_square) + np.finfo(float).eps
    dispersion = float(np.median(deviations)) / _MEDIAN_CHI_SQUARE
    for _ in range(_WINSORISING_STEPS):
        dispersion = float(
            np.average(np.minimum(deviations, constants.null_chi_square * dispersion), weights=weights)
        )
    return dispersion


def _compare_standard_errors(locus: Locus, panel_size: float) -> np.ndarray:
    """Without frequencies, the deviations of the genotype variances that se implies from the panel's."""
    variances = locus.ld.get_genotype_variances()
    is_compared = np.isfinite(variances)
    if locus.se is None or locus.se_is_derived or not np.ptp(locus.se) or not is_compared.any():
        return np.empty(0)
    log_ratio = np.log(variances * locus.se**2)
    if locus.n is not None and not locus.case_control:  # a t-test's se shrinks with z
        log_ratio += np.log(locus.n + locus.z**2)
    log_ratio = log_ratio[is_compared]
    # A variance of rarely seen alleles has a relative sampling variance of about 1/(n × variance).
    return panel_size * variances[is_compared] * (log_ratio - np.median(log_ratio)) ** 2


def _weigh_external_ld(deviations: np.ndarray, constants: ModelConstants) -> float:
    """From 0 for `deviations` that only the study's own samples could give, to 1 for those of other samples."""
    if not len(deviations):
        return 1.0
    # The second term keeps a few chance agreements from passing for the study's own LD.
    typical = float(np.median(deviations)) + _MEDIAN_CHI_SQUARE / len(deviations) ** 2
    return typical**2 / (typical**2 + constants.own_ld_deviation**2)


def _do_perfect_proxies_differ(locus: Locus, constants: ModelConstants) -> bool:
    """Whether strong variants that the panel cannot tell apart differ in |z|, as they never do in its own samples.

    A squared gap is in units of the gap that unseen carriers would cause, and counts for at most 1.
    """
    strength = np.abs(locus.z)
    variants = find_largest_indices(strength * locus.ld.has_ld, _COMPARED_PROXY_COUNT)
    variants = variants[locus.ld.has_ld[variants]]
    carrier_counts = locus.ld.n_people * locus.ld.get_genotype_variances()[variants]
    unseen_variance = 2 * constants.unseen_carrier_count / carrier_counts
    noise_variance = 2 * (1 - np.abs(locus.ld.matrix(variants)))
    is_comparable = noise_variance < constants.own_ld_deviation**2 * unseen_variance
    if locus.se is not None:  # otherwise the two may be measured in different samples
        log_variances = 2 * np.log(locus.se[variants])
        is_comparable &= np.abs(log_variances - log_variances[:, None]) < constants.se_tolerance
    rows, columns = np.triu(is_comparable, 1).nonzero()
    gaps = np.square(strength[variants[rows]] - strength[variants[columns]]) / unseen_variance[rows]
    return bool(np.minimum(gaps, 1).sum() > constants.own_ld_deviation * len(gaps))
