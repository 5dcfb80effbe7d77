"""Another program's credible sets, judged by our fit of their locus."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import numpy as np

from fastcov.data.locus import Locus
from fastcov.errors import InputError, format_names
from fastcov.json_types import JsonObject, replace_nan
from fastcov.pipeline.finemap import finemap_signals
from fastcov.results.signals import Signals

Verdict = Literal["holds", "likely", "doubtful", "unsupported", "not checked", "failed"]
Members = Iterable[int | str]
_LIKELY_PROBABILITY = 0.8
_DOUBTFUL_PROBABILITY = 0.2
_MIN_POSTERIOR_SHARE = 0.05  # of a signal's posterior, for a set to be that signal's
_MIN_R2 = 0.5  # with a signal's lead, for a set without such a share
_VERDICT_SENTENCES = {
    "holds": "It reaches the target.",
    "likely": "It probably holds a cause, but falls short of the target.",
    "doubtful": "It may well hold no cause.",
    "unsupported": "It probably holds no cause.",
}


@dataclass(frozen=True)
class SetCheck:
    """How far another program's set can be trusted.

    Attributes:
        name: The set's key, or its number from 1.
        ids: Its members that the locus has.
        missing: Its members that the locus lacks.
        probability: The chance that one of `ids` is causal. NaN if the set cannot be checked.
        verdict: "holds", "likely", "doubtful", "unsupported", "not checked" or "failed".
        message: The verdict, explained in sentences.
        signal: Our signal that it belongs to, counted from 1. None if there is none, or only a possible one.
        lead: The lead of that signal, reported or possible.
        additions: The variants that bring the set to the target, if any can.
        untested_ids: The members and additions that the study did not test.
        conditional: Whether the probability holds only if the cause is among the listed variants.
        flags: The codes of the signal's flags.
    """

    name: str
    ids: list[str]
    missing: list[str]
    probability: float
    verdict: Verdict
    message: str
    signal: int | None = None
    lead: str | None = None
    additions: list[str] = field(default_factory=list)
    untested_ids: list[str] = field(default_factory=list)
    conditional: bool = False
    flags: list[str] = field(default_factory=list)

    @classmethod
    def from_reason(
        cls, name: str, members: list[str], reason: str, verdict: Verdict = "not checked"
    ) -> SetCheck:
        """Make the check of a set that cannot be evaluated.

        Args:
            name: The set's name.
            members: Its variants, which are all reported as `missing`.
            reason: The `message`.
            verdict: "not checked" or "failed".

        Returns:
            A check whose `probability` is NaN.
        """
        return cls(name, [], members, np.nan, verdict, reason)

    def to_dict(self) -> JsonObject:
        """Convert the check to plain values.

        Returns:
            An object for JSON.
        """
        return asdict(self) | {"probability": replace_nan(self.probability)}


def check_sets(
    locus: Locus | Signals,
    sets: Iterable[Members] | Mapping[Any, Members],
    coverage: float | None = None,
    **options: Any,
) -> list[SetCheck]:
    """Say how far credible sets from another program can be trusted.

    Args:
        locus: The statistics and their LD; or what `finemap_signals` returned for them.
        sets: Each set's variants, by id or by index from 0: a list of sets, or a dict of them by name.
        coverage: The target. The default is 0.95, or that of the signals given.
        **options: Those of `finemap_signals`.

    Returns:
        A `SetCheck` for each set, in the same order.

    >>> from fastcov import Locus
    >>> ld = [[1, 0.9, 0.1], [0.9, 1, 0.1], [0.1, 0.1, 1]]
    >>> checks = check_sets(Locus(z=[9, 8.9, 8], ld=ld, ids=list("abc")), [["a"], ["c"]])
    >>> [(check.verdict, check.signal, check.additions) for check in checks]
    [('doubtful', 1, ['b']), ('holds', 2, [])]
    """
    sets_by_name = dict(sets) if isinstance(sets, Mapping) else dict(enumerate(sets, 1))
    for variants in sets_by_name.values():
        if isinstance(variants, str) or not isinstance(variants, Iterable):
            raise InputError(
                f"`sets` holds {variants!r}, which is not a set. Give lists: [['rs1', 'rs2'], ['rs7']]."
            )
    if not isinstance(locus, Signals):
        signals = finemap_signals(locus, 0.95 if coverage is None else coverage, **options)
    elif options or coverage not in (None, locus.target):
        raise InputError("These signals are already fitted. Give the options to finemap_signals.")
    else:
        signals = locus
    return [
        check_set_members(signals, str(name), *_find_members(signals.fit.locus, variants))
        for name, variants in sets_by_name.items()
    ]


def check_set_members(signals: Signals, name: str, members: np.ndarray, missing: list[str]) -> SetCheck:
    """Check one set.

    Args:
        signals: The fit of its locus.
        name: The set's name.
        members: Its distinct members that the locus has, as indices of candidates.
        missing: The names of its other members.

    Returns:
        The check.
    """
    locus = signals.fit.locus
    target = signals.target
    if not len(members):
        return SetCheck.from_reason(name, missing, "The locus has none of its variants.")
    probability = signals.fit.posterior.compute_probability(members)
    verdict = _choose_verdict(probability, target)
    row = _find_signal_row(signals, members)
    if verdict == "unsupported" and not (signals.fit.has_ld and locus.signed):
        reason = (
            "It is not of the strongest signal, and others can be judged only with LD and signed statistics."
        )
        return replace(SetCheck.from_reason(name, missing, reason), ids=locus.names(members))
    number = next(
        (
            number
            for number, result in enumerate(signals, 1)
            if result.conditional_signal.posterior_row == row
        ),
        None,
    )
    sentences = [_VERDICT_SENTENCES[verdict]]
    lead = None
    flags = []
    additions = members[:0]
    if row is None:
        sentences.append("It belongs to none of our signals.")
    elif number is None:
        lead = locus.names([signals.fit.result.tags[row]])[0]
        chance = signals.fit.posterior.signal_probabilities[row]
        sentences.append(f"Its signal, at {lead}, has a {int(100 * chance)}% chance of being real.")
    else:
        lead = signals[number - 1].lead
        flags = [check.code for check in signals[number - 1].flags]
        additions = _find_additions(signals, row, members)
        relation = "is in LD with" if verdict == "unsupported" else "belongs to"
        sentences.append(f"It {relation} signal {number}, at {lead}.")
    untested = [index for index in [*members, *additions] if index >= len(locus)]
    conditional = signals.fit.result.completeness.is_conditional
    caveats = [
        (len(additions), f"To reach {100 * target:g}%, add {format_names(locus.names(additions), 5)}."),
        (untested, f"Untested: {format_names(locus.names(untested))}."),
        (missing, f"The locus lacks {format_names(missing)}, for which the probability gives no credit."),
        (flags, f"The signal is flagged: {', '.join(flags)}."),
        (conditional, "The probability is conditional on the cause being among the listed variants."),
    ]
    return SetCheck(
        name=name,
        ids=locus.names(members),
        missing=missing,
        probability=probability,
        verdict=verdict,
        message=" ".join(sentences + [sentence for applies, sentence in caveats if applies]),
        signal=number,
        lead=lead,
        additions=locus.names(additions),
        untested_ids=locus.names(untested),
        conditional=conditional,
        flags=flags,
    )


def _find_members(locus: Locus, variants: Members) -> tuple[np.ndarray, list[str]]:
    """An unknown id is returned as missing, but an index out of range raises an `InputError`."""
    members = []
    missing = []
    for variant in dict.fromkeys(variants):
        try:
            members.append(locus.variants.find_candidate_index(variant))
        except InputError:
            if not isinstance(variant, str):
                raise
            missing.append(str(variant))
    return np.array(list(dict.fromkeys(members)), int), missing


def _choose_verdict(probability: float, target: float) -> Verdict:
    if probability >= target:
        return "holds"
    if probability >= _LIKELY_PROBABILITY:
        return "likely"
    return "doubtful" if probability >= _DOUBTFUL_PROBABILITY else "unsupported"


def _find_signal_row(signals: Signals, members: np.ndarray) -> int | None:
    """Find the posterior row with the most mass on `members`, or else one whose lead is a member's proxy."""
    fit = signals.fit
    reported = [result.conditional_signal.posterior_row for result in signals]
    shares = fit.posterior.signals[:, members].sum(axis=1)
    if shares.max() >= _MIN_POSTERIOR_SHARE:
        # The fit may hold one signal in two rows, of which one is reported.
        best = max(reported, key=shares.__getitem__)
        return best if shares[best] >= shares.max() / 2 else int(shares.argmax())
    ld = fit.locus.ld
    tested = members[members < len(fit.locus)]
    tested = tested[ld.has_ld[tested]]
    if not len(tested):
        return None
    r2 = np.square(ld.rows(fit.result.tags[reported], tested)).max(axis=1)
    return reported[r2.argmax()] if r2.max() >= _MIN_R2 else None


def _find_additions(signals: Signals, row: int, members: np.ndarray) -> np.ndarray:
    """Find the fewest variants of the signal's set that bring `members` to the target. Ties are all included."""
    posterior = signals.fit.posterior
    target = signals.target
    candidates = posterior.find_smallest_set(row, target)
    candidates = candidates[~np.isin(candidates, members)]
    count = bisect_left(
        range(len(candidates) + 1),
        target,
        key=lambda n: posterior.compute_probability(np.append(members, candidates[:n])),
    )
    if not 0 < count <= len(candidates):
        return candidates[:0]
    candidate_posterior = posterior.signals[row, candidates]
    return candidates[
        (np.arange(len(candidates)) < count)
        | np.isclose(candidate_posterior, candidate_posterior[count - 1], rtol=1e-5, atol=0)
    ]
