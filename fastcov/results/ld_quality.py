"""What a fit found out about its LD, in figures and in sentences."""

from dataclasses import asdict, dataclass, field, replace

import numpy as np

from fastcov.inference.deferred_fit import DeferredFit
from fastcov.json_types import JsonObject

_MEDIAN_CHI_SQUARE = 0.455
_NOTABLE_BACKGROUND = 1.5


@dataclass(frozen=True)
class LDQuality:
    """What a fit found out about its LD. With several studies, the figures are the strongest one's.

    Attributes:
        n_people: The number of samples behind the LD, if it is known.
        effective_size: The number of samples from the study's population whose LD would have the same error. It is
            infinite for the study's own LD, and 0 without any.
        distinct_people: How many samples differ at some variant, where a panel can show it.
        frequency_mismatches: The number of variants whose LD was set aside for their frequency.
        z_mismatches: The number set aside for their z.
        wrong_signs: The number set aside for their sign.
        background: The variance of z given the signals, from its median. It is over 1 for a polygenic trait.
        studies: With several studies, each one's figures by name.
    """

    n_people: int | None
    effective_size: float
    distinct_people: int | None
    frequency_mismatches: int
    z_mismatches: int
    wrong_signs: int
    background: float
    studies: dict[str, LDQuality] = field(default_factory=dict)

    @property
    def has_duplicate_samples(self) -> bool:
        """Whether many of the panel's people are copies of others."""
        return bool(self.distinct_people and self.n_people and self.distinct_people < 0.6 * self.n_people)

    def to_dict(self) -> JsonObject:
        """Plain values, ready for JSON. The study's own LD has no effective size."""
        is_own = bool(np.isinf(self.effective_size))
        return asdict(self) | {
            "studies": {name: study.to_dict() for name, study in self.studies.items()},
            "is_own": is_own,
            "effective_size": None if is_own else round(self.effective_size),
        }

    def format_sentences(self) -> list[str]:
        """Describe the LD for a summary."""
        if self.studies:
            return [
                f"In {name}: {' '.join(study.format_sentences())}" for name, study in self.studies.items()
            ]
        if not self.effective_size:
            return ["There is no LD."]
        if np.isinf(self.effective_size):
            size = "The LD is the study's own."
        else:
            basis = f"of {self.n_people:,}" if self.n_people else "estimated; --ld-n states a matrix's"
            size = f"The LD's effective sample size is {self.effective_size:,.0f} people ({basis})."
        counts = (
            f"Variants that disagree with it: {self.frequency_mismatches:,} in frequency, "
            f"{self.z_mismatches:,} in z, {self.wrong_signs:,} in sign."
        )
        if self.background <= _NOTABLE_BACKGROUND:
            return [size, counts]
        return [size, counts, f"A polygenic background inflates χ² {self.background:.1f}-fold here."]


def describe_ld(fit: DeferredFit) -> LDQuality:
    """Give the figures of the LD of every study of a `fit`."""
    if not fit.has_ld:
        return LDQuality(None, 0.0, None, 0, 0, 0, 1.0)
    qualities = [describe_study_ld(fit, index) for index in range(len(fit.result.studies))]
    if len(fit.locus.studies) > 1:
        return replace(
            qualities[fit.locus.alignment.strongest_study],
            studies=dict(zip(fit.locus.alignment.names, qualities, strict=True)),
        )
    return qualities[0]


def classify_outliers(fit: DeferredFit, study_index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give masks of a study's variants whose LD is set aside: for their frequency, their z, or their sign."""
    study = fit.result.studies[study_index].study
    assessment = fit.assessments[study_index]
    is_outlier = study.locus.ld.has_ld & ~assessment.is_usable
    by_frequency = is_outlier & (study.frequencies.outlier_log_odds > 0)
    by_proxies = is_outlier & ~by_frequency
    return by_frequency, by_proxies & ~assessment.is_reversed, by_proxies & assessment.is_reversed


def describe_study_ld(fit: DeferredFit, study_index: int) -> LDQuality:
    """Give the figures of one study of a fit that has LD."""
    ld = fit.result.studies[study_index].study.locus.ld
    assessment = fit.assessments[study_index]
    by_frequency, by_z, by_sign = classify_outliers(fit, study_index)
    chances = fit.posterior.signal_probabilities
    conditional = fit.condition_on_signals(
        study_index, np.flatnonzero(chances >= min(0.5, chances.max())).tolist()
    )
    chi_square = np.square(conditional.z[conditional.is_distinct] / conditional.inflation)
    return LDQuality(
        n_people=ld.n_people,
        effective_size=np.inf if assessment.is_exact else max(1 / assessment.inverse_size, 1),
        distinct_people=ld.distinct_sample_count,
        frequency_mismatches=int(by_frequency.sum()),
        z_mismatches=int(by_z.sum()),
        wrong_signs=int(by_sign.sum()),
        background=max(float(np.median(chi_square)) / _MEDIAN_CHI_SQUARE, 1.0) if len(chi_square) else 1.0,
    )
