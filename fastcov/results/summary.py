"""Results in a few plain lines."""

import textwrap
from collections.abc import Collection, Sequence

import numpy as np

from fastcov.data.pvalues import format_p
from fastcov.errors import escape_control_codes
from fastcov.results.diagnostics import Check
from fastcov.results.ld_quality import describe_ld
from fastcov.results.possible import PossibleSignal
from fastcov.results.result import Result
from fastcov.results.sets import CredibleSet
from fastcov.results.signals import Signals

_MAX_LISTED_VARIANTS = 15
_WIDTH = 100
_DEFINITIONS = (
    "Probability is the chance that this set holds a causal variant, if the locus has one and the study or its "
    "LD lists it. Coverage over repeats is how often sets built by the same rule hold a tested cause in "
    "simulated repeats of the study."
)


def summarise(
    results: Result | Sequence[Result], preface: Sequence[str] = (), *, genes: Sequence[str | None] = ()
) -> str:
    """Describe results as `fastcov locus` does: a table of the signals, and then each one's details.

    Args:
        results: What `finemap_signals` or `finemap` returned.
        preface: Lines to put first.
        genes: Each signal's nearest gene.

    Returns:
        The text.
    """
    signals = [results] if isinstance(results, Result) else results
    first = signals[0]
    lines = list(
        map(_wrap_text, [*preface, " ".join(describe_ld(first.conditional_signal.fit).format_sentences())])
    )
    lines += ["", *_format_overview(signals, genes)]
    if isinstance(results, Signals) and results.possible:
        lines += ["", "Possible signals:", *map(_format_possible_signal, results.possible)]
    for number, result in enumerate(signals, 1):
        title = "Signal" if len(signals) == 1 else f"Signal {number} of {len(signals)}"
        lines += [
            "",
            _wrap_text(_format_headline(title, result)),
            "",
            *_format_corrected_set(result),
            "",
            *_format_variants(result),
            "",
            *_format_studies(result),
            *_format_notes(result),
            "",
            *_format_comparison(result),
        ]
    method = (
        "The standard set is the usual one, from Wakefield's posteriors with a prior sd of "
        f"{first.prior_sd:.3g} ({first.prior_basis}). Method: {first.method}."
    )
    return "\n".join(
        map(escape_control_codes, "\n".join([*lines, "", _wrap_text(f"{_DEFINITIONS} {method}")]).split("\n"))
    )


def _wrap_text(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent * 2, break_on_hyphens=False
    )


def _format_overview(signals: Sequence[Result], genes: Sequence[str | None]) -> list[str]:
    """A row for each signal and its corrected set. A column with nothing to say is left out."""
    rows = []
    for number, result in enumerate(signals, 1):
        locus = result.locus
        lead = result.lead_index
        members = result.corrected
        position = "" if locus.positions is None else f"{int(locus.positions[lead])}"
        rows.append(
            {
                "signal": str(number),
                "lead": result.lead,
                "position": f"{locus.chromosome}:{position}" if position and locus.chromosome else position,
                "gene": (genes[number - 1] if genes else None) or "",
                "marginal P": format_p(result.marginal_neg_log10_p),
                "PIP": f"{result.pip[lead]:.3f}",
                f"{100 * result.target:g}% set": f"{members.size:,}",
                "untested": f"{len(members.untested_ids):,}" if members.untested_ids else "",
                "probability": _format_probability(members),
                "flags": ", ".join(check.code for check in _list_flags(result)),
            }
        )
    columns = {title: [row[title] for row in rows] for title in rows[0] if any(row[title] for row in rows)}
    return _format_table(columns, left_aligned=("lead", "position", "gene", "flags")) + _format_footnote(
        signals[0]
    )


def _format_table(columns: dict[str, list[str]], left_aligned: Collection[str]) -> list[str]:
    """Aligned lines under a header. Columns go to the right, except those named in `left_aligned`."""
    padded = []
    for title, cells in columns.items():
        texts = [" ".join(escape_control_codes(text).split()) for text in (title, *cells)]
        width = max(map(len, texts))
        padded.append([text.ljust(width) if title in left_aligned else text.rjust(width) for text in texts])
    return ["  ".join(["", *cells]).rstrip() for cells in zip(*padded, strict=True)]


def _format_footnote(result: Result) -> list[str]:
    note = "  * Conditional: it holds only if the cause is among the listed variants."
    return [note] if result.corrected.conditional else []


def _format_headline(title: str, result: Result) -> str:
    tests = f"marginal P = {format_p(result.marginal_neg_log10_p)}"
    if result.given:
        given = ", ".join(result.locus.names(result.given))
        tests += f"; conditional P = {format_p(result.conditional_neg_log10_p)}, given {given}"
    return f"{title}: lead {result.lead} ({tests})"


def _format_possible_signal(signal: PossibleSignal) -> str:
    tests = f"marginal P = {format_p(signal.marginal_neg_log10_p)}"
    tests += f"; conditional P = {format_p(signal.conditional_neg_log10_p)}"
    lead = escape_control_codes(signal.lead)
    return f"  {lead}: {int(100 * signal.chance)}% chance, in a set of {len(signal.ids):,} ({tests})"


def _format_corrected_set(result: Result) -> list[str]:
    members = result.corrected
    size = f"{members.size:,} variant{'s' if members.size > 1 else ''}"
    return [
        f"  {100 * result.target:g}% set: {size}. Probability that it holds a cause: {_format_probability(members)}",
        *_format_footnote(result),
    ]


def _format_comparison(result: Result) -> list[str]:
    target = f"{100 * result.target:g}%"
    lines = [
        f"  {'For comparison':<16}{'variants':>9}{'probability':>13}{'purity':>8}{'coverage over repeats':>23}",
        _format_set(f"corrected {target}", result.corrected),
        _format_set(f"standard {target}", result.standard),
    ]
    if result.selected_at and result.n_sims:
        lines.append(f"  Repeats are of studies that pass P < {result.selected_at:g}.")
    return lines


def _format_set(name: str, credible_set: CredibleSet) -> str:
    coverage = "unknown"
    if not np.isnan(credible_set.coverage):
        coverage = f"{credible_set.coverage:.1%} ± {credible_set.coverage_se:.1%}"
    purity = "?" if np.isnan(credible_set.purity) else f"{credible_set.purity:.2f}"
    probability = _format_probability(credible_set)
    return f"  {name:<16}{credible_set.size:>9,}{probability:>13}{purity:>8}{coverage:>23}"


def _format_probability(credible_set: CredibleSet) -> str:
    return f"{credible_set.probability:.1%}{'*' if credible_set.conditional else ''}"


def _list_flags(result: Result) -> list[Check]:
    return [check for check in result.run_all_checks() if check.is_flagged]


def _format_studies(result: Result) -> list[str]:
    """The lead in each of several studies, and the evidence that the signal has an effect there."""
    studies = result.studies
    if not studies:
        return []

    def format_z(z: float) -> str:
        return "untested" if np.isnan(z) else f"{z:.2f}"

    columns = {
        "study": [study.name for study in studies],
        "lead's marginal z": [format_z(study.marginal_z) for study in studies],
    }
    if result.given:
        columns["conditional z"] = [format_z(study.z) for study in studies]
    columns["log Bayes factor"] = [f"{study.log_bayes_factor:.1f}" for study in studies]
    return [*_format_table(columns, left_aligned=("study",)), ""]


def _format_variants(result: Result) -> list[str]:
    members = result.corrected.members
    z = "z" if result.locus.signed else "|z|"
    columns = {f"marginal {z}": result.locus.z} | ({f"conditional {z}": result.z} if result.given else {})
    names = list(map(escape_control_codes, result.locus.names(members[:_MAX_LISTED_VARIANTS])))
    width = max(len("variant"), *map(len, names))
    lines = [f"  {'variant':<{width}}{'PIP':>8}{''.join(f'{title:>15}' for title in columns)}"]
    for index, name in zip(members, names, strict=False):
        tested = index < len(result.z)
        values = "".join(
            f"{column[index]:>15.2f}" if tested else f"{'untested':>15}" for column in columns.values()
        )
        lines.append(f"  {name:<{width}}{result.conditional_signal.fit.posterior.pip[index]:>8.3f}{values}")
    if len(members) > _MAX_LISTED_VARIANTS:
        lines.append(f"  and {len(members) - _MAX_LISTED_VARIANTS:,} more; --json lists all")
    return lines


def _format_notes(result: Result) -> list[str]:
    if result.given:
        notes = [f"Chance that this signal is real: {result.chance:.1%}."]
    else:
        notes = [f"Probability of no signal: {result.null_probability:.2g}."]
    if not np.isnan(result.effect):
        kind = "Joint effect" if result.given else "Effect"
        notes.append(f"{kind} of the lead: {result.effect:.3g} (se {result.effect_se:.2g}).")
    untested = result.corrected.untested_ids
    if untested:
        notes.append(
            f"The corrected set has {len(untested):,} untested variant{'s' if len(untested) > 1 else ''}."
        )
    flags = [f"! {check}" for check in _list_flags(result)] or ["No assumption was found broken."]
    return [_wrap_text(line, "  ") for line in [" ".join(notes), *flags]]
