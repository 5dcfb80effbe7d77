"""Re-weight a locus's result by the enrichment of annotations, without fitting it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastcov.analysis.enrichment import reweight_posterior
from fastcov.data.arrays import find_largest_indices
from fastcov.data.ld import LD
from fastcov.inference.posterior import Posterior
from fastcov.io.annotations.reader import Annotations
from fastcov.results.locus_result import (
    JointPosterior,
    LocusRecord,
    LocusResult,
    PossibleResult,
    SetResult,
    SignalResult,
)
from fastcov.results.possible import describe_possible_signal
from fastcov.results.recording import record_possible_signals
from fastcov.results.result import Result
from fastcov.results.sets import select_corrected_set

_MAX_PURITY_VARIANTS = 300


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalLD:
    """The LD among a signal's likeliest variants, from which the purity of a re-weighted set is found.

    Attributes:
        posterior_row: The signal's row in the posterior.
        rows: The variants' sorted rows in the locus's result.
        abs_r: Their |r|. It is 1 for a variant without LD, and NaN if the locus has none.
    """

    posterior_row: int
    rows: np.ndarray
    abs_r: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class AnnotationInputs:
    """What re-weighting needs of a locus. It is stored, since the tables may be made where the inputs are not.

    Attributes:
        values: Candidates × annotations.
        prior: Each candidate's prior weight.
        stored_rows: The candidates that have a row in the locus's result.
        signal_ld: The LD of each signal.
        demotions: Each signal as a possible one, in case annotations leave it short of the target.
    """

    values: np.ndarray
    prior: np.ndarray
    stored_rows: np.ndarray
    signal_ld: tuple[SignalLD, ...]
    demotions: tuple[PossibleResult, ...]


def collect_annotation_inputs(
    annotations: Annotations, locus: LocusResult, results: Sequence[Result], stored_rows: np.ndarray
) -> AnnotationInputs:
    """Gather what re-weighting needs, while the LD and the annotations are at hand.

    Args:
        annotations: The annotations of the locus's region.
        locus: What `record_locus` returned.
        results: The signals that it reports.
        stored_rows: The candidates that its record will have a row for.

    Returns:
        The inputs.
    """
    values = annotations.lookup_values(locus.variants)
    possible_rows = {signal.posterior_row for signal in locus.possible}
    demotions = [
        describe_possible_signal(result.conditional_signal, result.target)
        for result in results
        if result.conditional_signal.posterior_row not in possible_rows
    ]
    return AnnotationInputs(
        values=values.astype(bool) if ((values == 0) | (values == 1)).all() else values,
        prior=results[0].locus.variants.get_candidate_prior(),
        stored_rows=stored_rows,
        signal_ld=tuple(_collect_signal_ld(result, stored_rows) for result in results),
        demotions=record_possible_signals(demotions, locus.variants),
    )


def reweight_record(
    record: LocusRecord, inputs: AnnotationInputs, prior_ratios: np.ndarray, *, tested_only: bool
) -> LocusRecord:
    """Apply annotations to a locus that has a signal.

    Args:
        record: The locus without annotations, with its subthreshold signals.
        inputs: What was stored for re-weighting.
        prior_ratios: Each candidate's prior with the annotations over that without.
        tested_only: Whether corrected sets leave out untested variants.

    Returns:
        The locus with the signals that reach the target under the annotations. The others become possible signals.
    """
    result = record.result
    assert record.posterior is not None
    posterior = reweight_posterior(
        record.posterior.to_posterior(), prior_ratios[inputs.stored_rows], result.variants["id"].to_numpy()
    )
    reportable_rows = posterior.find_reportable_sets(result.target)
    reported = [signal for signal in result.signals if signal.posterior_row in reportable_rows]
    reported = reported or list(result.signals[:1])
    signal_ld = {ld.posterior_row: ld for ld in inputs.signal_ld}
    signals = [
        _reweight_signal(signal, result, posterior, signal_ld[signal.posterior_row], tested_only)
        for signal in reported
    ]
    signal_rows = {signal.posterior_row for signal in result.signals}
    reported_rows = {signal.posterior_row for signal in reported}
    demoted = [signal for signal in inputs.demotions if signal.posterior_row in signal_rows]
    possible = [
        _reweight_possible_signal(signal, posterior, inputs.stored_rows, result.target)
        for signal in (*result.possible, *demoted)
        if signal.posterior_row not in reported_rows
    ]
    possible.sort(key=lambda signal: -signal.chance)
    return LocusRecord(
        result=replace(result, pip=posterior.pip, signals=tuple(signals), possible=tuple(possible)),
        posterior=JointPosterior(
            signals=posterior.signals,
            unassigned_rates=posterior.unassigned_rates,
            listed_probability=posterior.listed_probability,
        ),
    )


def _collect_signal_ld(result: Result, stored_rows: np.ndarray) -> SignalLD:
    posterior = result.conditional_signal.candidate_posterior[stored_rows]
    rows = np.sort(find_largest_indices(posterior, min(4 * result.corrected.size + 50, _MAX_PURITY_VARIANTS)))
    abs_r = _compute_abs_r(result.locus.ld.append_untested(), stored_rows[rows])
    return SignalLD(posterior_row=int(result.conditional_signal.posterior_row), rows=rows, abs_r=abs_r)


def _compute_abs_r(ld: LD, variants: np.ndarray) -> np.ndarray:
    has_ld = ld.has_ld[variants]
    abs_r = np.full((len(variants), len(variants)), 1 if ld.has_ld.any() else np.nan, np.float16)
    if has_ld.any():
        abs_r[np.ix_(has_ld, has_ld)] = np.abs(ld.rows(variants[has_ld], variants[has_ld]))
    return abs_r


def _reweight_signal(
    signal: SignalResult, locus: LocusResult, posterior: Posterior, ld: SignalLD, tested_only: bool
) -> SignalResult:
    row = signal.posterior_row
    selection = select_corrected_set(
        posterior,
        row,
        signal.pp[: locus.tested_count],
        target=locus.target,
        tested_only=tested_only,
        top_index=signal.lead_index,
    )
    is_member = np.isin(ld.rows, selection.members)
    has_all_members = is_member.sum() == len(selection.members)
    purity = float(ld.abs_r[np.ix_(is_member, is_member)].min()) if has_all_members else np.nan
    corrected = SetResult(
        members=selection.members,
        probability=posterior.compute_probability(selection.members),
        threshold=selection.threshold,
        claimed=selection.claimed,
        coverage=None,  # the repeats were simulated without the annotations
        coverage_se=None,
        purity=None if np.isnan(purity) else min(round(purity, 3), 1.0),
    )
    chance = float(posterior.signal_probabilities[row])
    standard = replace(signal.standard, probability=posterior.compute_probability(signal.standard.members))
    return replace(
        signal, chance=chance, posterior=posterior.signals[row], standard=standard, corrected=corrected
    )


def _reweight_possible_signal(
    signal: PossibleResult, posterior: Posterior, stored_rows: np.ndarray, target: float
) -> PossibleResult:
    row = signal.posterior_row
    if row is None:
        return signal
    details = signal.details
    if details is not None:
        candidate_posterior = np.zeros(details.variants.height, np.float32)
        candidate_posterior[stored_rows] = posterior.signals[row]
        members = stored_rows[posterior.find_conditional_set(row, target)]
        details = replace(details, members=members, posterior=candidate_posterior)
    return replace(signal, chance=float(posterior.signal_probabilities[row]), details=details)
