"""The prior on a causal effect, and each variant's sampling variance on the same scale."""

from dataclasses import dataclass

import numpy as np

from fastcov.data.locus import Locus
from fastcov.data.validation import validate_positive
from fastcov.errors import InputError

LOG_ODDS_SD = 0.2
TRAIT_SD_SHARE = 0.15
Z_SCALE_VARIANCE = 50.0
_TYPICAL_AF = 0.25


@dataclass(frozen=True)
class EffectPrior:
    """A normal prior on the causal effect.

    Attributes:
        sd: Its standard deviation.
        se: Each variant's standard error, on the same scale.
        basis: How `sd` was chosen, for the summary.
    """

    sd: float
    se: np.ndarray
    basis: str

    def get_z_scale_sd(self) -> float:
        """Convert `sd` to the z scale.

        Returns:
            Its value for a common variant: one whose standard error is at the tenth centile.
        """
        return self.sd / float(np.partition(self.se, len(self.se) // 10)[len(self.se) // 10])


def build_effect_prior(locus: Locus, prior_sd: float | None = None) -> EffectPrior:
    """Choose the prior for Wakefield's Bayes factors.

    Args:
        locus: One study.
        prior_sd: The standard deviation of effects, or None for the default that fits what is known of the trait.

    Returns:
        The prior.
    """
    se = locus.se if locus.se is not None else _compute_unit_se(locus)
    if se is None:
        sd = np.sqrt(Z_SCALE_VARIANCE) if prior_sd is None else validate_positive("`prior_sd`", prior_sd)
        if sd < 1:
            raise InputError(
                f"`prior_sd` is {sd:g}, but without standard errors or a sample size it is on the scale of z, "
                "where that means no effect. Give `n`, or leave `prior_sd` out."
            )
        return EffectPrior(float(sd), np.ones(len(locus)), "on the z scale, as se and N are unknown")
    af_note = f", taking frequencies as {_TYPICAL_AF}" if locus.af is None and locus.se is None else ""
    if prior_sd is not None:
        return EffectPrior(validate_positive("`prior_sd`", prior_sd), se, "as given" + af_note)
    if locus.case_control:
        return EffectPrior(LOG_ODDS_SD, se, "for log odds ratios" + af_note)
    unit_se = _compute_unit_se(locus)
    if unit_se is not None:
        trait_sd = float(np.median(se / unit_se))
        return EffectPrior(
            TRAIT_SD_SHARE * trait_sd, se, f"{TRAIT_SD_SHARE} trait standard deviations" + af_note
        )
    _validate_default_scale(locus.z, se)
    return EffectPrior(LOG_ODDS_SD, se, "the default, as the trait's scale is unknown")


def _compute_unit_se(locus: Locus) -> np.ndarray | None:
    """Standard errors of log odds ratios, or for a trait of unit variance."""
    if locus.n is None:
        return None
    af = _TYPICAL_AF if locus.af is None else locus.af
    information = 2 * locus.n * af * (1 - af)
    if locus.case_control:
        case_fraction = 0.5 if locus.case_fraction is None else locus.case_fraction
        information = information * case_fraction * (1 - case_fraction)
    return information**-0.5


def _validate_default_scale(z: np.ndarray, se: np.ndarray) -> None:
    lead = np.abs(z).argmax()
    effect = abs(z[lead] * se[lead])
    min_se = se.min()
    is_too_large = min_se > 5 * LOG_ODDS_SD or (effect > 10 * LOG_ODDS_SD and min_se > LOG_ODDS_SD / 2)
    if is_too_large or se.max() < LOG_ODDS_SD / 5000:
        raise InputError(
            f"The lead's effect is {effect:.3g} (se {se[lead]:.3g}), on a scale that the default `prior_sd` of "
            f"{LOG_ODDS_SD} does not fit. Give the sample size `n` so that the trait's scale can be "
            f"estimated, or `prior_sd` as about {TRAIT_SD_SHARE} of its standard deviation."
        )
