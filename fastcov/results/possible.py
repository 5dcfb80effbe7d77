"""Signals that are not reported with a corrected set: those short of the target, or past `max_signals`."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from fastcov.data.arrays import ReadOnlyArrays, freeze_array
from fastcov.inference.deferred_fit import DeferredFit
from fastcov.json_types import JsonObject, replace_nan
from fastcov.results.conditional_signal import ConditionalSignal, condition_signal

MIN_CHANCE = 0.25


@dataclass(frozen=True, eq=False)
class PossibleSignal(ReadOnlyArrays):
    """A signal that may be real.

    Attributes:
        lead: The id of its most probable tested variant.
        lead_index: That variant's index.
        chance: The probability that the signal is real.
        z: The lead's z given the other signals that reach the target.
        marginal_z: Its z in the study.
        conditional_neg_log10_p: Its −log10 P given them.
        marginal_neg_log10_p: Its −log10 P in the study.
        effect: Its joint effect with them, on the scale of beta. NaN without se.
        effect_se: That effect's standard error.
        members: The indices among the candidates of the fewest variants that reach the target if the signal is real.
        posterior: The probability that each candidate is this signal's cause. It sums to `chance`.
        log_bayes_factors: Each candidate's as this signal's cause, given the other signals.
    """

    lead: str
    lead_index: int
    chance: float
    z: float
    marginal_z: float
    conditional_neg_log10_p: float
    marginal_neg_log10_p: float
    effect: float
    effect_se: float
    members: np.ndarray = field(repr=False)
    posterior: np.ndarray = field(repr=False)
    log_bayes_factors: np.ndarray = field(repr=False)
    posterior_row: int = field(repr=False)
    _ids: tuple[str, ...] = field(repr=False)

    @property
    def ids(self) -> list[str]:
        """The ids of the `members`."""
        return list(self._ids)

    def to_dict(self) -> JsonObject:
        """Convert the signal to plain values.

        Returns:
            An object for JSON. Its `posterior` and `log_bayes_factors` are those of `ids` only.
        """
        return {
            "lead": self.lead,
            "lead_index": self.lead_index,
            "chance": self.chance,
            "z": self.z,
            "marginal_z": self.marginal_z,
            "conditional_neg_log10_p": self.conditional_neg_log10_p,
            "marginal_neg_log10_p": self.marginal_neg_log10_p,
            "effect": replace_nan(self.effect),
            "effect_se": replace_nan(self.effect_se),
            "ids": self.ids,
            "posterior": self.posterior[self.members].tolist(),
            "log_bayes_factors": self.log_bayes_factors[self.members].tolist(),
        }


def find_possible_signals(
    fit: DeferredFit, target: float, prior_sd: float | None, surplus_rows: Collection[int]
) -> list[PossibleSignal]:
    """Describe the unreported rows of a posterior, `surplus_rows` among them, likeliest first."""
    posterior = fit.posterior
    sets = posterior.find_reportable_sets(target)
    reported_rows = [row for row in sets if row not in surplus_rows]
    # A row whose lead is in another signal's set is a duplicate of that signal.
    claimed_variants = {member for row in reported_rows for member in sets[row].tolist()}
    possible = []
    for row in np.argsort(-posterior.signal_probabilities, kind="stable").tolist():
        if row in reported_rows or posterior.signal_probabilities[row] < MIN_CHANCE:
            continue
        if posterior.signals[row].argmax() in claimed_variants:
            continue
        signal = condition_signal(fit, row, list(sets), prior_sd)
        if signal.top_index not in claimed_variants:
            possible.append(describe_possible_signal(signal, target))
            claimed_variants.add(signal.top_index)
    return possible


def describe_possible_signal(signal: ConditionalSignal, target: float) -> PossibleSignal:
    """Summarise a signal that is not reported.

    Args:
        signal: The signal, given the others.
        target: The probability that its set must reach, on condition that it is real.

    Returns:
        Its statistics and that set.
    """
    locus = signal.fit.locus
    lead = signal.top_index
    members = signal.fit.posterior.find_conditional_set(signal.posterior_row, target)
    effect, effect_se = signal.estimate_effect(lead)
    return PossibleSignal(
        lead=locus.names([lead])[0],
        lead_index=lead,
        chance=signal.chance,
        z=float(signal.z[lead]),
        marginal_z=float(locus.z[lead]),
        conditional_neg_log10_p=signal.get_neg_log10_p(lead),
        marginal_neg_log10_p=float(locus.neg_log10_p[lead]),
        effect=effect,
        effect_se=effect_se,
        members=freeze_array(members),
        posterior=signal.candidate_posterior,
        log_bayes_factors=freeze_array(signal.compute_log_bayes_factors()),
        posterior_row=signal.posterior_row,
        _ids=tuple(locus.names(members)),
    )
