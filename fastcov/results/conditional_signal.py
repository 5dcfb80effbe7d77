"""One signal of a fit, with its statistics given the other signals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fastcov.data.arrays import find_largest_indices
from fastcov.data.locus import Locus
from fastcov.data.pvalues import convert_z_to_neg_log10_p
from fastcov.inference.deferred_fit import DeferredFit
from fastcov.inference.wakefield_prior import build_effect_prior
from fastcov.simulation.evidence import SignalStatistics

_VALIDATED_VARIANT_COUNT = 64
_MIN_LEAD_INFORMATION = 0.25


@dataclass(frozen=True, eq=False)
class StudySignal:
    """A signal in one study, given the other signals.

    Attributes:
        locus: The study.
        z: Each variant's conditional z.
        normal_z: The z with the same P, or None if nothing is conditioned on.
        effect_se: The standard error of each variant's joint effect, with the LD taken as exact. NaN without se.
        inflation: The factor by which error in the LD multiplies the noise of z.
        statistics: What Wakefield's posteriors and the repeats are made from: z over its inflation, and the
            conditional LD.
    """

    locus: Locus
    z: np.ndarray
    normal_z: np.ndarray | None
    effect_se: np.ndarray
    inflation: float
    statistics: SignalStatistics

    def get_neg_log10_p(self, variant: int) -> float:
        """Give a variant's conditional −log10 P, which is the file's own if there is no other signal."""
        if self.normal_z is None:
            return float(self.locus.neg_log10_p[variant])
        return float(convert_z_to_neg_log10_p(self.normal_z[variant]))


@dataclass(frozen=True, eq=False)
class ConditionalSignal:
    """One row of a fit's posterior, given some other rows.

    Attributes:
        fit: The fit.
        posterior_row: The signal's row.
        conditioning_rows: The rows that it is conditioned on.
        studies: The signal in each study.
        z: Each tested variant's conditional z, in the study that its marginal z is from.
        inflation: The factor by which error in the LD multiplies the noise of z, in the strongest study.
        statistics: The input of Wakefield's posteriors and of the repeats.
    """

    fit: DeferredFit
    posterior_row: int
    conditioning_rows: tuple[int, ...]
    studies: tuple[StudySignal, ...]
    z: np.ndarray
    inflation: float
    statistics: SignalStatistics

    @property
    def conditioning_variants(self) -> tuple[int, ...]:
        """The variants conditioned on, one for each other signal."""
        return (
            tuple(self.fit.result.tags[list(self.conditioning_rows)].tolist())
            if self.conditioning_rows
            else ()
        )

    @property
    def tag(self) -> int:
        """The tested variant with usable LD that stands for most of the posterior."""
        return int(self.fit.result.tags[self.posterior_row])

    @property
    def chance(self) -> float:
        """The chance that the signal is real."""
        return float(self.fit.posterior.signal_probabilities[self.posterior_row])

    @property
    def candidate_posterior(self) -> np.ndarray:
        """The chance that each tested and then each untested variant is this signal's cause."""
        return self.fit.posterior.signals[self.posterior_row]

    @property
    def posterior(self) -> np.ndarray:
        """That of the tested variants alone."""
        return self.candidate_posterior[: len(self.z)]

    @property
    def can_lead(self) -> np.ndarray:
        """Which variants were measured well enough for their own z to stand for a signal."""
        return self.fit.information >= _MIN_LEAD_INFORMATION

    @cached_property
    def top_index(self) -> int:
        """The likeliest variant that can lead, or the tag if there is none."""
        eligible_posterior = self.posterior * self.can_lead
        return int(eligible_posterior.argmax()) if eligible_posterior.any() else self.tag

    def validate_ld(self) -> float:
        """Refuse a matrix that is not LD among the strongest variants. Repeats check more, but may never be run.

        Returns:
            The largest change to an r that those variants needed, in any study.
        """
        repairs = []
        for study in self.studies:
            strongest = np.sort(find_largest_indices(np.abs(study.z), _VALIDATED_VARIANT_COUNT))
            repairs.append(study.locus.ld.validate_consistency(strongest))
        return max(repairs)

    def get_neg_log10_p(self, variant: int) -> float:
        """Give a tested variant's −log10 P given the other signals."""
        study, row = self._locate_variant(variant)
        return study.get_neg_log10_p(row)

    def estimate_effect(self, variant: int) -> tuple[float, float]:
        """Give a tested variant's joint effect, and its se with error in the LD. NaN without se or signs."""
        study, row = self._locate_variant(variant)
        se = float(study.effect_se[row]) if study.locus.signed else np.nan
        return float(study.z[row]) * se, study.inflation * se

    def compute_log_bayes_factors(self) -> np.ndarray:
        """Give every candidate's as this signal's cause, such that with the prior they reproduce its posterior.

        One that has no posterior gets that of its own z, capped at the smallest of the others'.
        """
        fit = self.fit
        posterior = fit.posterior.signals[self.posterior_row]
        prior = fit.locus.variants.get_candidate_prior()
        has_mass = posterior > 0
        log_factors = np.log(posterior[has_mass]) - np.log(prior[has_mass])
        log_factors += fit.result.log_evidence[self.posterior_row] + np.log(prior.mean() / posterior.sum())
        marginal_log_factors = fit.mixture.compute_log_bayes_factors(
            np.pad(self.statistics.z, (0, len(prior) - len(self.z)))
        )
        log_bayes_factors = np.minimum(marginal_log_factors, log_factors.min())
        log_bayes_factors[has_mass] = log_factors
        return log_bayes_factors

    def _locate_variant(self, variant: int) -> tuple[StudySignal, int]:
        alignment = self.fit.locus.alignment
        study_index = alignment.source_study[variant]
        return self.studies[study_index], alignment.rows[study_index, variant]


def condition_signal(
    fit: DeferredFit, posterior_row: int, reported_rows: list[int], prior_sd: float | None
) -> ConditionalSignal:
    """Describe one row of a fit, given the other rows that are `reported_rows`.

    Args:
        fit: The fit of one study or several.
        posterior_row: The row of its posterior.
        reported_rows: The rows to condition on, apart from `posterior_row`.
        prior_sd: The user's prior standard deviation for Wakefield's posteriors.

    Returns:
        The signal.
    """
    locus = fit.locus
    conditioning_rows = [row for row in reported_rows if row != posterior_row]
    studies = tuple(
        _condition_in_study(fit, study_index, study, posterior_row, conditioning_rows, prior_sd)
        for study_index, study in enumerate(locus.studies)
    )
    strongest = studies[locus.alignment.strongest_study]
    z = strongest.z
    statistics = strongest.statistics
    if len(studies) > 1:
        z = locus.alignment.merge_columns([study.z for study in studies])
        scaled_z = locus.alignment.merge_columns([study.statistics.z for study in studies])
        statistics = SignalStatistics(scaled_z, locus.ld, locus.prior, statistics.effect_prior)
    return ConditionalSignal(
        fit, posterior_row, tuple(conditioning_rows), studies, z, strongest.inflation, statistics
    )


def _condition_in_study(
    fit: DeferredFit,
    study_index: int,
    locus: Locus,
    posterior_row: int,
    conditioning_rows: list[int],
    prior_sd: float | None,
) -> StudySignal:
    effect_prior = build_effect_prior(locus, prior_sd)
    se = np.full(len(locus), np.nan) if locus.se is None else locus.se
    if not conditioning_rows:
        return StudySignal(
            locus, locus.z, None, se, 1.0, SignalStatistics(locus.z, locus.ld, locus.prior, effect_prior)
        )
    study_fit = fit.result.studies[study_index]
    conditional = fit.condition_on_signals(study_index, conditioning_rows)
    tag = study_fit.tags[posterior_row]
    posterior = fit.posterior.signals[posterior_row, study_fit.indices[: len(locus)]]
    is_distinct = conditional.is_distinct.copy()
    is_distinct[[tag, posterior.argmax()]] = fit.assessments[study_index].is_usable[[tag, posterior.argmax()]]
    is_distinct[tag] = True
    z = conditional.z * is_distinct
    normal_z = conditional.normal_z * is_distinct
    # A variant without usable LD cannot be conditioned. It keeps its z, to scale, in the signal that it is in.
    is_unconditioned = ~is_distinct & ~fit.assessments[study_index].is_usable
    is_unconditioned &= posterior > fit.posterior.pip[study_fit.indices[: len(locus)]] / 2
    z[is_unconditioned] = normal_z[is_unconditioned] = locus.z[is_unconditioned] * min(
        abs(z[tag]) / max(abs(locus.z[tag]), 1), 1
    )
    prior = (is_distinct | is_unconditioned) * (1.0 if locus.prior is None else locus.prior)
    prior[tag] = prior[tag] or float(not prior.any())
    effect_prior = replace(
        effect_prior, se=effect_prior.se / np.sqrt(np.where(is_distinct, conditional.residual_variance, 1))
    )
    ld = locus.ld.condition_on_leads(study_fit.tags[conditioning_rows], is_distinct)
    statistics = SignalStatistics(z / conditional.inflation, ld, prior, effect_prior)
    return StudySignal(locus, z, normal_z, se * conditional.se_ratio, conditional.inflation, statistics)
