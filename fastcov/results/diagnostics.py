"""Checks of what a result assumes. They read a fit and report: none of them changes a set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fastcov.data.locus import Locus
from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.errors import format_names
from fastcov.inference.completeness import MIN_VARIANT_COUNT, Completeness
from fastcov.inference.conditioning import ConditionalStatistics
from fastcov.inference.deferred_fit import DeferredFit
from fastcov.inference.selection import GENOME_WIDE, SUGGESTIVE
from fastcov.results.conditional_signal import ConditionalSignal
from fastcov.results.ld_quality import classify_outliers, describe_study_ld
from fastcov.results.sets import CredibleSet
from fastcov.simulation.estimate import Estimate, UnknownCoverage
from fastcov.simulation.evidence import Evidence

MAX_MASS_WITHOUT_LD = 0.05
NOTABLE_REPAIR = 0.01
MAX_UNTESTED_MASS = 0.5
MAX_UNEVEN_MASS = 0.05
MIN_PURITY = 0.5
MIN_PANEL_SHARE = 0.25
MAX_PIP_STANDARD_ERROR = 0.02
OUTLIER_SD = 4.5
COMMON_VARIANTS_PER_MB = 3000
_PROXY_R2 = 0.6
_MHC = (25_000_000, 34_000_000)  # wide enough for GRCh37 and GRCh38
_SIGNIFICANT_Z = convert_p_to_z_threshold(GENOME_WIDE)
_SUGGESTIVE_Z = convert_p_to_z_threshold(SUGGESTIVE)


@dataclass(frozen=True)
class Check:
    """One assumption of a result.

    Attributes:
        code: Its name.
        verdict: "passed", "flagged" or "not checked".
        finding: What was found, if it is flagged.
        next_step: What to do about it.
        variants: The ids of the variants concerned.
    """

    code: str
    verdict: Literal["passed", "flagged", "not checked"] = "passed"
    finding: str = ""
    next_step: str = ""
    variants: tuple[str, ...] = ()

    @property
    def is_flagged(self) -> bool:
        """Whether the assumption was found broken."""
        return self.verdict == "flagged"

    @property
    def message(self) -> str:
        """The finding and the next step, in plain sentences."""
        return f"{self.finding} {self.next_step}".strip()

    def __str__(self) -> str:
        return f"{self.code}: {self.message or self.verdict}"


def _make_flag(code: str, finding: str, next_step: str, variants: Sequence[str] = ()) -> Check:
    return Check(code, "flagged", finding, next_step, tuple(variants))


def check_fit(
    signal: ConditionalSignal,
    evidence: Evidence,
    lead: int,
    standard: CredibleSet,
    corrected: CredibleSet,
    surplus_leads: Sequence[int],
) -> tuple[Check, ...]:
    """Run the checks of one signal that need no repeats. `surplus_leads` lead the signals past `max_signals`."""
    fit = signal.fit
    checks = [_check_strength(evidence), _check_purity(corrected)]
    checks += _check_ld(signal, surplus_leads) if fit.has_ld else [_flag_absent_ld()]
    if len(signal.studies) > 1:
        checks.append(_check_shared_samples(fit, fit.locus.alignment.names))
    return (
        *checks,
        _check_sample_sizes(fit, standard, corrected),
        _check_density(fit.result.completeness),
        _check_untested_mass(signal, corrected),
        _check_mhc(fit.locus, lead),
        _check_convergence(fit),
    )


def check_simulation(estimate: Estimate | None, ld_repair: float) -> tuple[Check, ...]:
    """Check the size of an `ld_repair`, and the `estimate` of the repeats if they were simulated."""
    count_check = (
        Check("few_simulations", "not checked") if estimate is None else _check_simulation_count(estimate)
    )
    return _check_ld_repair(ld_repair), count_check


def _check_ld(signal: ConditionalSignal, surplus_leads: Sequence[int]) -> list[Check]:
    fit = signal.fit
    by_study = []
    for index in range(len(signal.studies)):
        residuals = fit.condition_on_signals(index, [signal.posterior_row, *signal.conditioning_rows])
        by_study.append(
            [
                _check_panel(fit, index),
                _check_signs(fit, index),
                _check_residuals(signal, index, residuals),
                _check_further_signals(signal, index, residuals),
                _check_missing_ld(signal, index),
            ]
        )
    checks = by_study[0]
    if len(fit.locus.studies) > 1:
        checks = [
            _merge_study_checks(study_checks, fit.locus.alignment.names)
            for study_checks in zip(*by_study, strict=True)
        ]
    if not surplus_leads:
        return checks
    names = fit.locus.names(surplus_leads)
    surplus = _make_flag(
        "second_signal",
        f"The locus has more signals than max_signals allows: those at {format_names(names)} are listed as possible.",
        f"Raise max_signals (--max-signals) by {len(names)} or more.",
        names,
    )
    return [surplus if check.code == surplus.code else check for check in checks]


def _check_shared_samples(fit: DeferredFit, names: Sequence[str]) -> Check:
    findings = [
        f"{' and '.join(names[index] for index in overlap.studies)} seem to share samples: their noise has a "
        f"correlation of {overlap.correlation:.2f}."
        for overlap in fit.result.overlaps
        if overlap.probability > 0.5
    ]
    if not findings:
        return Check("shared_samples", "passed" if fit.result.overlaps else "not checked")
    next_step = "Their evidence is discounted for that, but roughly: give studies with no samples in common."
    return _make_flag("shared_samples", " ".join(findings), next_step)


def _merge_study_checks(checks: Sequence[Check], names: Sequence[str]) -> Check:
    flagged = {name: check for name, check in zip(names, checks, strict=True) if check.is_flagged}
    if not flagged:
        return next((check for check in checks if check.verdict == "passed"), checks[0])
    findings = " ".join(f"In {name}: {check.finding}" for name, check in flagged.items())
    variants = list(dict.fromkeys(name for check in flagged.values() for name in check.variants))
    return _make_flag(checks[0].code, findings, next(iter(flagged.values())).next_step, variants)


def _flag_absent_ld() -> Check:
    return _make_flag(
        "no_ld",
        "There is no LD, so the locus is taken to have one cause, which was tested and measured as fully as its "
        "proxies. None of that can be checked, and repeats cannot be simulated.",
        "Give a panel of the study's ancestry.",
    )


def _check_strength(evidence: Evidence) -> Check:
    peak = abs(evidence.z[evidence.top_index])
    null_probability = evidence.null_probability
    if peak > _SUGGESTIVE_Z and null_probability <= (0.5 if peak > _SIGNIFICANT_Z else 0.05):
        return Check("weak_signal")
    return _make_flag(
        "weak_signal",
        f"The signal is weak: the largest |z| is {peak:.1f}, and the probability of no signal is "
        f"{null_probability:.0%}.",
        "The sets assume a causal variant here, so confirm the association before following them up.",
    )


def _check_purity(members: CredibleSet) -> Check:
    if not members.purity < MIN_PURITY:
        return Check("diffuse", "not checked" if np.isnan(members.purity) else "passed")
    return _make_flag(
        "diffuse",
        f"The set is diffuse: its {members.size:,} variants are not all proxies of each other (purity "
        f"{members.purity:.2f}).",
        "Start from those with the highest PIP; only more data or better LD can narrow it.",
    )


def _check_panel(fit: DeferredFit, study_index: int) -> Check:
    study = fit.result.studies[study_index].study
    assessment = fit.assessments[study_index]
    panel_size = study.locus.ld.n_people
    study_size = np.inf if study.locus.n is None else study.locus.n.max()
    if not panel_size or assessment.inverse_size * MIN_PANEL_SHARE * min(panel_size, study_size) <= 1:
        return Check("panel_mismatch", "passed" if panel_size else "not checked")
    quality = describe_study_ld(fit, study_index)
    if quality.has_duplicate_samples:
        cause = f"Only {quality.distinct_people:,} of them differ here: the rest look like duplicates."
    elif study.frequencies.dispersion * MIN_PANEL_SHARE > 0.5:
        cause = (
            "Its allele frequencies differ from the study's, as those of another ancestry or of relatives do."
        )
    else:
        cause = "Its LD predicts the study's z poorly."
    return _make_flag(
        "panel_mismatch",
        f"The LD of {quality.n_people:,} people is worth that of {quality.effective_size:,.0f}. {cause}",
        "The sets allow for this, but further signals may be hidden: use unrelated people of the study's ancestry.",
    )


def _check_signs(fit: DeferredFit, study_index: int) -> Check:
    locus = fit.result.studies[study_index].study.locus
    names = locus.names(np.flatnonzero(classify_outliers(fit, study_index)[2]))
    if not names:
        return Check("sign_errors", "passed" if locus.signed else "not checked")
    return _make_flag(
        "sign_errors",
        f"The sign of z disagrees with the LD at {format_names(names)}, so the LD was set aside there.",
        "Make z and LD count the same allele; wrong signs that cannot be seen hide and invent signals.",
        names,
    )


def _check_residuals(signal: ConditionalSignal, study_index: int, residuals: ConditionalStatistics) -> Check:
    fit = signal.fit
    study_fit = fit.result.studies[study_index]
    locus = study_fit.study.locus
    is_outlier = classify_outliers(fit, study_index)[1]
    # A tag need not be the cause, and then its proxies do not follow it.
    if signal.posterior[fit.information[: len(signal.z)] == 1].sum() > 0.5:
        is_proxy = locus.ld.rows([study_fit.tags[signal.posterior_row]])[0] ** 2 > _PROXY_R2
        is_proxy &= fit.assessments[study_index].is_usable
        is_outlier |= is_proxy & (np.abs(residuals.z) > OUTLIER_SD * residuals.inflation)
    names = locus.names(np.flatnonzero(is_outlier))
    if not names:
        return Check("ld_mismatch")
    next_step = "Check the order of the LD's rows, the panel's ancestry, and those variants' quality."
    if fit.assessments[study_index].is_exact:
        next_step = (
            "The LD is exact, so look for a further cause: a possible signal, or a structural variant."
        )
    return _make_flag(
        "ld_mismatch", f"The z of {format_names(names)} is far from what LD predicts.", next_step, names
    )


def _check_further_signals(
    signal: ConditionalSignal, study_index: int, residuals: ConditionalStatistics
) -> Check:
    """Where the sampler had no slot for a further cause, look for one in the residuals."""
    fit = signal.fit
    locus = signal.studies[study_index].locus
    if locus.signed and fit.posterior.pip.sum() < fit.max_cause_count * fit.posterior.listed_probability - 1:
        return Check("second_signal")
    tags = fit.result.studies[study_index].tags[[signal.posterior_row, *signal.conditioning_rows]]
    z = residuals.z * residuals.is_distinct
    # Without signs, only an excess over what the LD predicts is evidence.
    strength = np.abs(z) if locus.signed else z * np.copysign(1, locus.ld.rows(tags[:1])[0])
    top_index = strength.argmax()
    if strength[top_index] <= _SIGNIFICANT_Z * residuals.inflation:
        return Check("second_signal")
    next_step = "Allow more signals (finemap_signals, or --max-signals)."
    name = locus.names([top_index])
    return _make_flag(
        "second_signal",
        f"{name[0]} is still significant given {format_names(locus.names(tags))}, so there may be another signal.",
        next_step
        if locus.signed or fit.max_cause_count == 1
        else "Separating it needs signs: give beta or z.",
        name,
    )


def _check_missing_ld(signal: ConditionalSignal, study_index: int) -> Check:
    study_fit = signal.fit.result.studies[study_index]
    locus = study_fit.study.locus
    posterior = signal.fit.posterior.signals[signal.posterior_row, study_fit.indices[: len(locus)]]
    unusable = np.flatnonzero(~signal.fit.assessments[study_index].is_usable)
    mass = posterior[unusable].sum()
    if mass <= MAX_MASS_WITHOUT_LD:
        return Check("missing_ld")
    tag = locus.names([study_fit.tags[signal.posterior_row]])[0]
    ranked = unusable[np.argsort(-posterior[unusable], kind="stable")]
    names = locus.names(ranked[: max(1, np.count_nonzero(posterior[ranked] > 0.001))])
    return _make_flag(
        "missing_ld",
        f"{mass:.0%} of the posterior is on variants without usable LD ({format_names(names)}).",
        f"Use a panel that holds them. Until then a signal at {tag}, the likeliest variant with LD, cannot "
        "be told from theirs.",
        names,
    )


def _check_sample_sizes(fit: DeferredFit, standard: CredibleSet, corrected: CredibleSet) -> Check:
    locus = fit.locus
    information = fit.information
    added = corrected.indices[~np.isin(corrected.indices, standard.indices)]
    added = added[information[added] < 0.99 * information[standard.indices[0]]]
    if fit.posterior.compute_probability(added) <= MAX_UNEVEN_MASS:
        can_check = fit.has_ld and not (locus.n is None and locus.info is None and locus.se is None)
        return Check("uneven_n", "passed" if can_check else "not checked")
    names = locus.names(added)
    return _make_flag(
        "uneven_n",
        f"{format_names(names)} could be causal, but the standard set leaves out what was tested in fewer people or "
        "imputed less well.",
        "The corrected set keeps such variants; to narrow it, genotype all in the same people.",
        names,
    )


def _check_density(completeness: Completeness) -> Check:
    if not completeness.is_sparse:
        return Check("sparse", "not checked" if completeness.per_mb is None else "passed")
    if completeness.count < MIN_VARIANT_COUNT:
        finding = (
            f"{completeness.count} variant{'s are' if completeness.count > 1 else ' is'} too few to fine-map."
        )
    else:
        finding = f"Variants are sparse: {completeness.per_mb:.0f} per Mb, where imputed data have thousands."
    if completeness.per_mb is not None:
        finding += (
            f" The probabilities hold only if the cause is among them, and the chance of that is about "
            f"{min(completeness.per_mb / COMMON_VARIANTS_PER_MB, 1):.0%}. Otherwise the set only tags it, and "
            "one cause can pass for several signals."
        )
    return _make_flag("sparse", finding, "Use statistics for all variants, or a panel that lists them all.")


def _check_untested_mass(signal: ConditionalSignal, corrected: CredibleSet) -> Check:
    mass = 1 - signal.posterior.sum() / signal.chance
    if mass <= MAX_UNTESTED_MASS:
        return Check("untested", "not checked" if corrected.conditional else "passed")
    return _make_flag(
        "untested",
        f"The cause was probably not tested: {mass:.0%} of the posterior is on variants that only the LD lists.",
        "Their evidence is imputed from their proxies; testing them would narrow the set.",
        corrected.untested_ids,
    )


def _check_mhc(locus: Locus, lead: int) -> Check:
    if locus.chromosome is None or locus.positions is None:
        return Check("mhc", "not checked")
    if (
        str(locus.chromosome).lower().removeprefix("chr") != "6"
        or not _MHC[0] < locus.positions[lead] < _MHC[1]
    ):
        return Check("mhc")
    finding = "The locus is in the MHC, where LD reaches far and several causal variants are the rule."
    return _make_flag("mhc", finding, "Fine-map it with imputed HLA alleles instead.")


def _check_convergence(fit: DeferredFit) -> Check:
    error = fit.result.pip_standard_error
    if error <= MAX_PIP_STANDARD_ERROR:
        return Check("unconverged")
    return _make_flag(
        "unconverged",
        f"A PIP has a Monte Carlo error of {error:.2f}: quite different sets of causes fit alike.",
        "Try other seeds, and trust what they agree on.",
    )


def _check_simulation_count(estimate: Estimate) -> Check:
    if estimate.has_converged:
        return Check("few_simulations")
    outcome = (
        "cannot be estimated" if isinstance(estimate.estimator, UnknownCoverage) else "is noisier than usual"
    )
    count = estimate.estimator.effective_size
    return _make_flag(
        "few_simulations",
        f"Of {estimate.n_sims:,} simulations only {count:,.0f} count, so coverage over repeats {outcome}.",
        "Loosen any filter, or raise n_sims (--n-sims).",
    )


def _check_ld_repair(change: float) -> Check:
    if change <= NOTABLE_REPAIR:
        return Check("ld_repaired")
    return _make_flag(
        "ld_repaired",
        f"The LD was not positive semidefinite, and was repaired: no r changed by more than {change:.3f}.",
        "To avoid that, compute all of it from the same people, or give a panel.",
    )
