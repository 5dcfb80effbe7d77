"""Make the `LocusResult` of a fit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fastcov.data.arrays import freeze_array
from fastcov.data.locus import Locus
from fastcov.inference.posterior import Posterior
from fastcov.io.candidates import (
    CANDIDATE_SCHEMA,
    IDENTITY_SCHEMA,
    build_candidate_table,
)
from fastcov.io.conform import conform_table
from fastcov.io.load import LoadedLocus
from fastcov.io.studies import LoadedStudies
from fastcov.json_types import replace_nan
from fastcov.results.ld_quality import describe_ld
from fastcov.results.locus_result import (
    Flag,
    JointPosterior,
    LDSummary,
    LocusRecord,
    LocusResult,
    LocusSite,
    PossibleDetails,
    PossibleResult,
    SetResult,
    SignalResult,
    StudyResult,
)
from fastcov.results.possible import PossibleSignal
from fastcov.results.result import Result
from fastcov.results.sets import CredibleSet
from fastcov.results.signals import Signals

MIN_UNTESTED_PIP = 1e-4  # a panel can have many times the study's variants
_MIN_ANNOTATED_POSTERIOR = 1e-6  # lower, since annotations may yet raise it
_CURVE_THRESHOLDS = np.concatenate([np.arange(0.5, 0.9, 0.025), np.arange(0.9, 0.996, 0.005)])


def record_locus(
    signals: Signals | Sequence[Result],
    *,
    results: Sequence[Result] | None = None,
    loaded: LoadedLocus | None = None,
    site: LocusSite | None = None,
) -> LocusResult:
    """Make the record of a fit, with a row for every candidate. This simulates the repeats.

    Args:
        signals: What `finemap_signals` returned. A plain sequence of its results has no possible signals.
        results: The results to report. The default is `signals`.
        loaded: What was read from the locus's files, if it came from files.
        site: Which locus of a run it is.

    Returns:
        The record.
    """
    fit = signals.fit if isinstance(signals, Signals) else signals[0].conditional_signal.fit
    locus = fit.locus
    candidates = _tabulate_locus(locus) if loaded is None else build_candidate_table(loaded)
    quality = describe_ld(fit)
    possible = signals.possible if isinstance(signals, Signals) else []
    return LocusResult(
        site=site or LocusSite(name="locus", chromosome=locus.chromosome),
        target=signals.target if isinstance(signals, Signals) else signals[0].target,
        variants=candidates,
        omitted_variants=candidates.select(*IDENTITY_SCHEMA).clear(),
        pip=fit.posterior.pip,
        signals=tuple(_record_signal(result, loaded) for result in (signals if results is None else results)),
        possible=record_possible_signals(possible, candidates),
        tested_count=len(locus),
        untested_count=len(locus.untested_ids),
        is_conditional=bool(fit.result.completeness.is_conditional),
        is_signed=locus.signed,
        ld=LDSummary(
            effective_size=float(np.round(quality.effective_size)),
            frequency_mismatches=quality.frequency_mismatches,
            z_mismatches=quality.z_mismatches,
            wrong_signs=quality.wrong_signs,
        ),
        input_notes=(*(loaded.account.sentences() if loaded else ()), *quality.format_sentences()),
    )


def record_possible_signals(
    signals: Sequence[PossibleSignal], candidates: pl.DataFrame
) -> tuple[PossibleResult, ...]:
    """Make the records of possible signals.

    Args:
        signals: The signals.
        candidates: The table of all their locus's candidates.

    Returns:
        A record for each.
    """
    variants = candidates.select(*IDENTITY_SCHEMA, "match", "tested")
    return tuple(
        PossibleResult(
            lead=signal.lead,
            chance=signal.chance,
            posterior_row=signal.posterior_row,
            details=PossibleDetails(
                variants=variants,
                lead_index=signal.lead_index,
                z=signal.z,
                marginal_z=signal.marginal_z,
                conditional_neg_log10_p=signal.conditional_neg_log10_p,
                marginal_neg_log10_p=signal.marginal_neg_log10_p,
                effect=replace_nan(signal.effect),
                effect_se=replace_nan(signal.effect_se),
                members=signal.members,
                posterior=freeze_array(signal.posterior.astype(np.float32)),
                log_bayes_factors=freeze_array(signal.log_bayes_factors.astype(np.float32)),
            ),
        )
        for signal in signals
    )


def record_study_results(result: Result, loaded: LoadedLocus | None) -> tuple[StudyResult, ...]:
    """Describe a signal in each of several studies.

    Args:
        result: The signal.
        loaded: What was read from the studies' files.

    Returns:
        Its evidence in each, with the lead's alleles and figures as that file has them. Nothing for one study.
    """
    if not isinstance(loaded, LoadedStudies):
        return ()
    studies = []
    for study, evidence in zip(loaded.studies.values(), result.studies, strict=True):
        (row,) = study.variants.filter(id=result.lead).fill_nan(None).to_dicts() or [{}]
        studies.append(
            StudyResult(
                name=evidence.name,
                z=replace_nan(evidence.z),
                marginal_z=replace_nan(evidence.marginal_z),
                log_bayes_factor=replace_nan(evidence.log_bayes_factor),
                effect_allele=row.get("effect_allele"),
                other_allele=row.get("other_allele"),
                af=row.get("af"),
                beta=row.get("beta"),
                se=row.get("se"),
            )
        )
    return tuple(studies)


def select_stored_rows(result: LocusResult, posterior: Posterior, *, has_annotations: bool) -> np.ndarray:
    """Choose the candidates for which a run stores every column.

    Args:
        result: What `record_locus` returned.
        posterior: The fit's posterior.
        has_annotations: Whether annotations will re-weight it.

    Returns:
        The sorted indices of the tested variants, and of the untested ones that are probable or in a set.
    """
    is_stored = result.is_tested | (posterior.pip >= MIN_UNTESTED_PIP)
    if has_annotations:
        is_stored |= posterior.signals.sum(axis=0) >= _MIN_ANNOTATED_POSTERIOR
    for signal in result.signals:
        is_stored[signal.standard.members] = True
        is_stored[signal.corrected.members] = True
    return np.flatnonzero(is_stored)


def compact_record(result: LocusResult, posterior: Posterior, rows: np.ndarray) -> LocusRecord:
    """Reduce a result to what a run stores.

    Args:
        result: What `record_locus` returned.
        posterior: The fit's posterior.
        rows: What `select_stored_rows` returned. The other candidates keep only their identity and Bayes factors.

    Returns:
        The record.
    """
    omitted = np.delete(np.arange(result.variants.height), rows)
    signals = tuple(
        replace(
            signal,
            standard=replace(signal.standard, members=rows.searchsorted(signal.standard.members)),
            corrected=replace(signal.corrected, members=rows.searchsorted(signal.corrected.members)),
            z=signal.z[rows],
            pp=signal.pp[rows],
            posterior=signal.posterior[rows],
            log_bayes_factors=signal.log_bayes_factors[rows],
            r=signal.r[rows].astype(np.float32),
            marginal_r=signal.marginal_r[rows].astype(np.float32),
            omitted_log_bayes_factors=signal.log_bayes_factors[omitted].astype(np.float32),
        )
        for signal in result.signals
    )
    compact = replace(
        result,
        variants=result.variants[rows] if len(omitted) else result.variants,
        omitted_variants=result.variants.select(*IDENTITY_SCHEMA)[omitted],
        pip=result.pip[rows],
        signals=signals,
    )
    joint_posterior = JointPosterior(
        signals=posterior.signals.take(rows, axis=1),
        unassigned_rates=posterior.unassigned_rates[rows],
        listed_probability=float(posterior.listed_probability),
    )
    return LocusRecord(result=compact, posterior=joint_posterior)


def _tabulate_locus(locus: Locus) -> pl.DataFrame:
    """The candidates of a locus that was built from arrays."""
    variants = locus.variants
    candidate_count = len(locus) + len(locus.untested_ids)
    columns = {
        "id": locus.names(range(candidate_count)),
        "position": variants.candidate_positions,
        "z": _pad_untested(locus.z, locus),
        "marginal_neg_log10_p": _pad_untested(locus.neg_log10_p, locus),
        "tested": np.arange(candidate_count) < len(locus),
    }
    table = pl.DataFrame(columns, nan_to_null=True).with_columns(chromosome=pl.lit(locus.chromosome))
    return conform_table(table, CANDIDATE_SCHEMA)


def _pad_untested(values: np.ndarray, locus: Locus) -> np.ndarray:
    return freeze_array(np.append(values, np.full(len(locus.untested_ids), np.nan)))


def _record_signal(result: Result, loaded: LoadedLocus | None) -> SignalResult:
    locus = result.locus
    return SignalResult(
        posterior_row=int(result.conditional_signal.posterior_row),
        lead_index=result.lead_index,
        chance=result.chance,
        conditional_neg_log10_p=result.conditional_neg_log10_p,
        effect=replace_nan(result.effect),
        effect_se=replace_nan(result.effect_se),
        given=tuple(locus.names(result.given)),
        standard=_record_set(result.standard),
        corrected=_record_set(result.corrected),
        flags=tuple(Flag(check.code, check.message) for check in result.run_all_checks() if check.is_flagged),
        null_probability=result.null_probability,
        mass_without_ld=result.mass_without_ld,
        selected_at=result.selected_at,
        prior_sd=result.prior_sd,
        n_sims=result.n_sims,
        curve=freeze_array(_compute_curve(result)),
        z=_pad_untested(result.z, locus),
        pp=_pad_untested(result.pp, locus),
        posterior=result.conditional_signal.candidate_posterior,
        log_bayes_factors=result.log_bayes_factors,
        r=freeze_array(np.append(result.compute_conditional_r(), result.untested_r())),
        marginal_r=result.marginal_r,
        omitted_log_bayes_factors=np.empty(0, np.float32),
        noise_inflation=result.noise_inflation,
        studies=record_study_results(result, loaded),
    )


def _record_set(credible_set: CredibleSet) -> SetResult:
    is_known = not np.isnan(credible_set.coverage)
    return SetResult(
        members=credible_set.members,
        probability=credible_set.probability,
        threshold=credible_set.threshold,
        claimed=credible_set.claimed,
        coverage=credible_set.coverage if is_known else None,
        coverage_se=credible_set.coverage_se if is_known else None,
        purity=replace_nan(credible_set.purity),
    )


def _compute_curve(result: Result) -> np.ndarray:
    """Coverage at a grid of thresholds, and at those of both sets."""
    thresholds = np.append(_CURVE_THRESHOLDS, [result.standard.threshold, result.corrected.threshold])
    thresholds = np.unique(thresholds.round(4).clip(1e-4, 0.9999))
    curve = result.coverage_curve(thresholds)
    points = np.column_stack([thresholds, curve.coverage, curve.low, curve.high]).round(4)
    return points[~np.isnan(points).any(axis=1)]
