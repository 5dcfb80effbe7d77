"""Make a study's statistics linear in the LD, and find how fully each variant was measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastcov.data.locus import Locus
from fastcov.data.pvalues import convert_neg_log10_p_to_z
from fastcov.inference.conditional_numba_fns import MIN_RESIDUAL_SHARE
from fastcov.inference.constants import ModelConstants
from fastcov.inference.frequencies import FrequencyComparison
from fastcov.inference.screening import find_lead_index

_GAUSS_NEWTON_STEPS = 4
_DIFFERENCE_STEP = 1e-3  # of the prior mean, for a numerical derivative
_NEGLIGIBLE_NONLINEARITY = 1e-3  # a relative error in χ² that is not worth a row of LD
_MIN_INFORMATION = 1e-4  # keeps the kernels' ratios finite


@dataclass(frozen=True, eq=False)
class LinearStatistics:
    """The tested variants' statistics as the model takes them.

    Attributes:
        z: The file's z / √(1 + `curvature` × z²), which is proportional to the correlation with the trait.
        information: Each variant's share of the best-measured one's information.
        curvature: 1/N for t statistics, and 0 for score statistics.
        curvature_sd: Its posterior standard deviation.
        sample_size: The study's size; for a disease, N times the variance of case status.
        inverse_sample_size: 1/N for a quantitative trait of known N, and otherwise 0.
    """

    z: np.ndarray
    information: np.ndarray
    curvature: float
    curvature_sd: float
    sample_size: float
    inverse_sample_size: float

    def compute_curvature_error(self) -> np.ndarray:
        """Give the variance that `curvature_sd` adds to each z beside the strongest, relative to the noise's."""
        chi_square = np.square(self.z)
        max_chi_square = chi_square.max()
        residual_share = max(1 - max_chi_square * self.inverse_sample_size, MIN_RESIDUAL_SHARE)
        return chi_square * (self.curvature_sd * (max_chi_square - chi_square) / 2) ** 2 / residual_share


def linearise_statistics(
    locus: Locus, frequencies: FrequencyComparison, constants: ModelConstants
) -> LinearStatistics:
    """Estimate the statistics' curvature and each variant's information, from N, INFO, P and se.

    Args:
        locus: One study.
        frequencies: Its frequencies beside the panel's.
        constants: The model's constants.

    Returns:
        The statistics.
    """
    sample_size = _get_sample_size(locus, constants)
    is_quantitative = locus.n is not None and not locus.case_control
    information = (
        np.ones(len(locus))
        if locus.varying_sample_sizes is None
        else locus.varying_sample_sizes / locus.varying_sample_sizes.max()
    )
    if locus.info is not None:
        information = information * locus.info
    # The prior spans the two kinds of statistic. A disease's tests bend either way by about as much.
    t_weight = _weigh_t_test(locus, sample_size) if is_quantitative and locus.has_stated_p else 0.0
    curvature = is_quantitative * (1 + t_weight) / (2 * sample_size)
    curvature_sd = (1 - t_weight) / (2 * sample_size)
    z = locus.z
    variance = _estimate_genotype_variance(locus, frequencies)
    is_known = np.isfinite(variance)
    if locus.se is not None and not locus.se_is_derived and is_known.any() and np.ptp(locus.se):
        log_precision = -np.log(locus.se**2 * np.where(is_known, variance, 1) * information)
        weights = frequencies.heterozygosity * is_known
        weights /= weights.sum()
        if is_quantitative:  # a t-test's se shrinks with z
            curvature, curvature_sd = _update_curvature(
                lambda kappa: _centre_values(log_precision - np.log1p(kappa * locus.z**2), weights),
                weights,
                curvature,
                curvature_sd,
            )
        elif locus.case_control:
            log_inflation, saddlepoint_weight = _fit_logistic_inflation(
                locus, frequencies.af, log_precision, weights
            )
            log_precision += log_inflation
            correction = saddlepoint_weight * (
                log_inflation - log_inflation[find_lead_index(np.abs(z), locus.ids)]
            )
            # A score that is more skewed than the lead's has heavy tails, so its z is kept and trusted less.
            z = z * np.exp(np.minimum(correction, 0) / 2)
            information = information * np.exp(-np.maximum(correction, 0))
        log_precision -= np.log1p(curvature * locus.z**2)
        # A file may derive se from the frequency, and then it shows no departure from Hardy-Weinberg.
        log_departure = np.log(np.where(is_known, variance / frequencies.heterozygosity, 1))
        alternatives = np.array([log_precision, log_precision + log_departure])
        shares = _estimate_unstated_share(locus, alternatives, weights, sample_size, constants)
        information = information * shares.max(axis=0)
    if is_quantitative and locus.signed and curvature_sd * np.square(z).max() > _NEGLIGIBLE_NONLINEARITY:
        curvature, curvature_sd = _update_curvature_from_ld(locus, curvature, curvature_sd, constants)
    z = z / np.sqrt(1 + curvature * z**2)
    if not locus.signed and locus.ld.has_ld.any():  # a lone cause gives z the signs of the lead's LD
        z = np.copysign(z, locus.ld.rows([find_lead_index(np.abs(z) * locus.ld.has_ld, locus.ids)])[0])
    # A score cannot explain more than all of the trait, so a larger one shows that N is understated.
    inverse_sample_size = is_quantitative / max(sample_size, float(np.square(z).max()))
    information = np.maximum(information / information.max(), _MIN_INFORMATION)
    return LinearStatistics(z, information, curvature, curvature_sd, sample_size, inverse_sample_size)


def _get_sample_size(locus: Locus, constants: ModelConstants) -> float:
    if locus.n is None:
        return constants.typical_sample_size
    case_share = 0.5 if locus.case_fraction is None else locus.case_fraction
    return float((locus.n * (case_share * (1 - case_share) if locus.case_control else 1)).max())


def _weigh_t_test(locus: Locus, sample_size: float) -> float:
    """How far the strongest variant's stated P is from the normal one, towards that of a t-test: 0 to 1."""
    lead = find_lead_index(np.abs(locus.z), locus.ids)
    chi_square = locus.z[lead] ** 2
    t_test_loss = chi_square - sample_size * np.log1p(chi_square / sample_size)
    stated_loss = chi_square - convert_neg_log10_p_to_z(locus.neg_log10_p[lead]) ** 2
    # The 1 is for the rounding of P, which decides nothing where the two tests agree.
    return float(np.clip(stated_loss / (t_test_loss + 1), 0, 1))


def _estimate_genotype_variance(locus: Locus, frequencies: FrequencyComparison) -> np.ndarray:
    """That in the study, or NaN. Its own genotypes show any departure from Hardy-Weinberg, as in families."""
    panel_variance = locus.ld.get_genotype_variances()
    if not frequencies.is_from_study.any():
        return np.where(frequencies.external_weight < 0.5, panel_variance, np.nan)
    panel_af = np.where(frequencies.is_compared, locus.ld.get_frequencies(), np.nan)
    departure = np.where(frequencies.is_compared, panel_variance / (2 * panel_af * (1 - panel_af)), 1)
    variance = frequencies.heterozygosity * departure ** (1 - frequencies.external_weight)
    return np.where(frequencies.is_from_study, variance, np.nan)


def _centre_values(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values - weights @ values


def _update_curvature(
    compute_residuals: Callable[[float], np.ndarray], weights: np.ndarray, prior_mean: float, prior_sd: float
) -> tuple[float, float]:
    """The posterior mean and sd of the curvature, given residuals that are noise at its true value."""
    curvature = prior_mean
    data_weight = 0.0
    step_size = _DIFFERENCE_STEP * prior_mean
    for _ in range(_GAUSS_NEWTON_STEPS):
        residual = compute_residuals(curvature)
        gradient = (residual - compute_residuals(curvature + step_size)) / step_size
        gradient_norm = weights @ gradient**2
        if not gradient_norm:
            break
        step = weights @ (gradient * residual) / gradient_norm
        # Proxies share their errors, so all the variants together count as one observation.
        sampling_variance = weights @ (residual - step * gradient) ** 2 / gradient_norm
        data_weight = prior_sd**2 / (prior_sd**2 + sampling_variance + np.finfo(float).tiny)
        curvature = max(prior_mean + data_weight * (curvature + step - prior_mean), 0.0)
    return float(curvature), float(prior_sd * np.sqrt(1 - data_weight))


def _update_curvature_from_ld(
    locus: Locus, prior_mean: float, prior_sd: float, constants: ModelConstants
) -> tuple[float, float]:
    """Linear statistics are in proportion to their r with the lead."""
    lead = find_lead_index(np.abs(locus.z) * locus.ld.has_ld, locus.ids)
    r = locus.ld.rows([lead])[0].astype(float)
    unshared = np.abs(1 - r**2)
    weights = r**2 * unshared
    if not weights.any():
        return prior_mean, prior_sd

    def compute_residuals(kappa: float) -> np.ndarray:
        linear_z = locus.z / np.sqrt(1 + kappa * locus.z**2)
        return (linear_z / linear_z[lead] - r) / np.sqrt(unshared + constants.linked_r2**2)

    return _update_curvature(compute_residuals, weights / weights.sum(), prior_mean, prior_sd)


def _fit_logistic_inflation(
    locus: Locus, af: np.ndarray, log_precision: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """The part of log se² that the effect explains, and how far that marks a saddlepoint test: 0 to 1.

    A saddlepoint se is the score test's, with log se² raised by β(1 − 2f)(1 − 2s)/3 to first order for a share s of
    cases, so the score can be recovered. A Wald se changes the other way, and its z is right to that order.
    """
    assert locus.se is not None
    beta = locus.z * locus.se
    regressors = np.array([beta * (1 - 2 * af), beta**2])
    centred = regressors - (regressors @ weights)[:, None]
    response = weights @ log_precision - log_precision
    # As for the curvature, all the variants count as one observation. The coefficients have a unit prior.
    gram = (centred * weights) @ centred.T
    residual_variance = weights @ response**2
    for _ in range(_GAUSS_NEWTON_STEPS):
        ridge = (residual_variance + np.finfo(float).eps) * np.eye(2)
        coefficients = np.linalg.solve(gram + ridge, centred @ (weights * response))
        residual_variance = weights @ (response - coefficients @ centred) ** 2
    marginal_slope = centred[0] @ (weights * response) / (gram + ridge)[0, 0]
    imbalance = 0.0 if locus.case_fraction is None else 1 - 2 * float(np.median(locus.case_fraction))
    saddlepoint_weight = float(np.clip(3 * marginal_slope * np.sign(imbalance), 0, 1)) * abs(imbalance)
    return coefficients @ regressors, saddlepoint_weight


def _estimate_unstated_share(
    locus: Locus,
    log_precision: np.ndarray,
    weights: np.ndarray,
    sample_size: float,
    constants: ModelConstants,
) -> np.ndarray:
    """The share of each variant's information that each row of `log_precision` confirms.

    A shortfall within chance is shrunk to 0.
    """
    assert locus.se is not None
    complete = np.quantile(
        log_precision,
        constants.complete_quantile,
        axis=1,
        keepdims=True,
        method="inverted_cdf",
        weights=weights,
    )
    shortfall = np.maximum(complete - log_precision, 0) * (weights > 0)
    rounding = 2 * _find_rounding_step(locus.se) / locus.se
    if locus.af is not None:
        minor_af = np.minimum(locus.af, 1 - locus.af)
        rounding += _find_rounding_step(minor_af) / minor_af
    noise_variance = constants.se_tolerance**2 + 1 / sample_size + rounding**2 / 6
    ramp = shortfall / np.sqrt(constants.null_chi_square * noise_variance) - 1
    return np.exp(-shortfall * np.clip(ramp, 0, 1))


def _find_rounding_step(values: np.ndarray) -> np.ndarray:
    """The last digit to which `values` were written, in decimals or significant digits; 0 if it is fine."""
    steps = np.zeros(len(values))
    for unit in (10 ** np.floor(np.log10(values.max())), 10 ** np.floor(np.log10(values))):
        for step in (unit / 1000, unit / 100, unit / 10):
            if np.abs(values / step - np.rint(values / step)).max() > 1e-3:
                break
            steps = np.maximum(steps, step)
    return steps
