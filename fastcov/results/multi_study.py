"""One signal of several studies: its evidence in each, Wakefield's posteriors from all, and their repeats."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.inference.constants import DEFAULT_CONSTANTS
from fastcov.inference.wakefield import compute_log_weights, compute_null_probability, normalise_log_weights
from fastcov.results.conditional_signal import ConditionalSignal
from fastcov.results.repeats import SimulatedCoverage, make_unknown_coverage
from fastcov.simulation.evidence import Evidence, compute_evidence
from fastcov.simulation.multi_study import SimulatedStudy, simulate_studies


class StudyEvidence(NamedTuple):
    """A signal in one of several studies.

    Attributes:
        name: The study's name.
        z: The lead's z given the other signals. NaN if the study did not test it.
        marginal_z: The lead's z in the study's file, or NaN.
        log_bayes_factor: For the signal having an effect in the study, at the variant that best tags it there.
    """

    name: str
    z: float
    marginal_z: float
    log_bayes_factor: float


def list_study_evidence(signal: ConditionalSignal, lead_index: int) -> list[StudyEvidence]:
    """Describe a signal at its lead in each study. The list is empty for a locus of one study."""
    if len(signal.studies) == 1:
        return []
    alignment = signal.fit.locus.alignment
    evidence = []
    for name, study, study_fit, row in zip(
        alignment.names, signal.studies, signal.fit.result.studies, alignment.rows[:, lead_index], strict=True
    ):
        is_tested = 0 <= row < len(study.z)
        tag = row if is_tested else study_fit.tags[signal.posterior_row]
        log_bayes_factor = signal.fit.mixture.compute_log_bayes_factors(study.statistics.z[[tag]])[0]
        z = float(study.z[row]) if is_tested else np.nan
        marginal_z = float(study.locus.z[row]) if is_tested else np.nan
        evidence.append(StudyEvidence(name, z, marginal_z, float(log_bayes_factor)))
    return evidence


def compute_signal_evidence(signal: ConditionalSignal) -> Evidence:
    """Compute Wakefield's posteriors for a signal.

    Args:
        signal: A signal of one study or several.

    Returns:
        Its evidence. The log Bayes factors of several studies are added.
    """
    study_evidence = _compute_study_evidence(signal)
    if len(study_evidence) == 1:
        return study_evidence[0]
    locus = signal.fit.locus
    study_log_abf = locus.alignment.align_columns([study.log_abf for study in study_evidence])[
        :, : len(locus)
    ]
    is_linked = _find_linked_variants(signal)
    study_log_abf[:, ~is_linked] = np.nan_to_num(study_log_abf[:, ~is_linked])
    prior = np.ones(len(locus)) if locus.prior is None else locus.prior
    log_prior = compute_log_weights(prior)
    log_abf = _sum_log_bayes_factors(study_log_abf, log_prior)
    log_weights = log_abf + log_prior
    pp, log_total = normalise_log_weights(log_weights[None])
    return replace(
        study_evidence[locus.alignment.strongest_study],
        locus=locus,
        z=signal.statistics.z,
        ld=locus.ld,
        log_abf=log_abf,
        log_weights=log_weights,
        pp=pp[0],
        null_probability=compute_null_probability(log_total[0] - np.log(prior.sum()), len(locus)),
        top_index=int(np.abs(signal.statistics.z).argmax()),
    )


def simulate_multi_study_coverage(
    signal: ConditionalSignal,
    evidence: Evidence,
    *,
    target: float,
    selected_at: float | None,
    n_sims: int | None,
    seed: int,
) -> SimulatedCoverage:
    """Simulate repeats of several studies, whose log Bayes factors add in every replicate.

    Args:
        signal: The signal.
        evidence: Its Wakefield posteriors from all the studies.
        target: The coverage at which the Monte Carlo error is controlled.
        selected_at: The P that some study must pass in a repeat, if any.
        n_sims: The number of repeats, or None for as many as the error target takes.
        seed: The seed of the simulation.

    Returns:
        The coverage of both kinds of set.
    """
    locus = signal.fit.locus
    is_linked = _find_linked_variants(signal)
    studies = [
        _build_simulated_study(signal, study_evidence, rows[: len(locus)], is_linked)
        for study_evidence, rows in zip(_compute_study_evidence(signal), locus.alignment.rows, strict=True)
    ]
    posterior = signal.posterior if signal.posterior.any() else evidence.pp
    posterior = posterior * np.any([study.ld.has_ld for study in studies], axis=0)
    if not posterior.any():
        return make_unknown_coverage(has_converged=False)
    log_prior = np.zeros(len(locus)) if locus.prior is None else compute_log_weights(locus.prior)
    min_z = convert_p_to_z_threshold(selected_at) if selected_at else 0
    rng = np.random.default_rng(seed)
    estimate, estimators = simulate_studies(studies, posterior, log_prior, min_z, n_sims, target, rng)
    return SimulatedCoverage(estimate, estimators[1])


def _compute_study_evidence(signal: ConditionalSignal) -> list[Evidence]:
    return [compute_evidence(study.locus, study.statistics) for study in signal.studies]


def _find_linked_variants(signal: ConditionalSignal) -> np.ndarray:
    """Return a mask of the tested variants that some study's LD links to the signal."""
    locus = signal.fit.locus
    r = [
        study_fit.study.locus.ld.rows([study_fit.tags[signal.posterior_row]])[0]
        for study_fit in signal.fit.result.studies
    ]
    return (locus.alignment.align_columns(r)[:, : len(locus)] ** 2 >= DEFAULT_CONSTANTS.linked_r2).any(axis=0)


def _sum_log_bayes_factors(study_log_abf: np.ndarray, log_prior: np.ndarray) -> np.ndarray:
    """Sum over studies. A NaN is replaced by that study's mean Bayes factor under the others' posterior."""
    total = np.nansum(study_log_abf, axis=0)
    for log_abf in study_log_abf:
        is_known = ~np.isnan(log_abf)
        log_weights = total[is_known] + log_prior[is_known]
        with_study, without_study = normalise_log_weights(
            np.array([log_weights, log_weights - log_abf[is_known]])
        )[1]
        total[~is_known] += with_study - without_study
    return total


def _build_simulated_study(
    signal: ConditionalSignal, evidence: Evidence, rows: np.ndarray, is_linked: np.ndarray
) -> SimulatedStudy:
    """The mixture's log Bayes factor is linearised in z², at the signal's own z²."""
    rows = np.where(rows < len(evidence.z), rows, -1)
    abs_z = np.abs(evidence.z[rows]) * (rows >= 0)
    weights = signal.posterior * (rows >= 0) + 1e-300
    mean_chi_square = float(weights @ abs_z**2 / weights.sum())
    end_points = np.sqrt([mean_chi_square, mean_chi_square + 1])
    slope = float(np.diff(signal.fit.mixture.compute_log_bayes_factors(end_points))[0])
    intercept = evidence.log_abf - evidence.scoring.slope * evidence.z**2
    wakefield_terms = [intercept[rows], evidence.scoring.slope[rows]]
    mixture_terms = [np.zeros(len(rows)), np.full(len(rows), slope)]
    ld = evidence.ld.align(rows)
    scoring_terms = np.array([wakefield_terms, mixture_terms]) * ld.has_ld
    return SimulatedStudy(ld, 2 * slope * abs_z, scoring_terms, ld.has_ld | ~is_linked)
