"""The tables of a run, made from results. docs/run-folder.md defines their columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import batched

import numpy as np
import polars as pl

from fastcov.analysis.enrichment import Enrichment
from fastcov.data.pvalues import format_p
from fastcov.output import schemas
from fastcov.output.schemas import Schema
from fastcov.results.locus_result import (
    CURVE_COLUMNS,
    FailedLocus,
    LocusResult,
    LocusSite,
    PossibleDetails,
    SignalResult,
)

LOCI_PER_BATCH = 12
STATUSES = ("ok", "flagged", "explained", "failed")
STUDY_WIDE_BASIS = "study-wide"
_CORRECTED_BASIS = "own corrected set"
_NORMAL_QUANTILE = 1.96
type _Row = Mapping[str, object]


def batch_results(results: Iterable[LocusResult]) -> Iterator[tuple[LocusResult, ...]]:
    """Group `results` so that each table is large enough to be efficient, and small enough to fit in memory."""
    return batched(results, LOCI_PER_BATCH, strict=False)


def tabulate_loci(loci: Iterable[LocusResult | FailedLocus]) -> pl.DataFrame:
    """Make loci.tsv.

    Args:
        loci: Results, and loci that failed.

    Returns:
        A row for each.
    """
    return _build_table([_describe_site(locus.site) | _describe_locus(locus) for locus in loci], schemas.LOCI)


def tabulate_signals(results: Iterable[LocusResult]) -> pl.DataFrame:
    """Make signals.tsv.

    Args:
        results: The loci.

    Returns:
        A row for each signal.
    """
    rows = [_describe_signal(*numbered) for numbered in _enumerate_signals(results)]
    return _build_table(rows, schemas.SIGNALS)


def tabulate_variants(results: Iterable[LocusResult]) -> pl.DataFrame:
    """Make variants.tsv.

    Args:
        results: The loci.

    Returns:
        A row for each variant of each signal's locus.
    """
    parts = [_tabulate_signal_variants(*numbered) for numbered in _enumerate_signals(results)]
    return _concatenate_tables(parts, schemas.VARIANTS)


def tabulate_members(results: Iterable[LocusResult], schema: Schema = schemas.SETS) -> pl.DataFrame:
    """Make sets.tsv.

    Args:
        results: The loci.
        schema: The columns to give: any of sets.tsv and of variants.tsv, and `row`, the index among the variants.

    Returns:
        A row for each member of each corrected set, most probable first.
    """
    parts = []
    for result, number, signal in _enumerate_signals(results):
        rows = signal.corrected.members
        members = _tabulate_signal_variants(result, number, signal, rows)
        marginal_p = [None if value is None else format_p(value) for value in members["marginal_neg_log10_p"]]
        constants = {
            "lead": result.get_lead_id(signal),
            "nearest_gene": signal.nearest_gene,
            "gene_distance": signal.gene_distance,
            "set_size": len(rows),
            "set_probability": signal.corrected.probability,
        }
        members = members.hstack([pl.Series("marginal_p", marginal_p, pl.String), pl.Series("row", rows)])
        parts.append(_add_constants(members, constants, schemas.SETS))
    return _concatenate_tables(parts, schema)


def tabulate_omitted_variants(results: Iterable[LocusResult]) -> pl.DataFrame:
    """Make untested.parquet.

    Args:
        results: The loci.

    Returns:
        For each signal, a row for each untested variant that variants.tsv omits.
    """
    parts = [
        _add_constants(
            result.omitted_variants.hstack([pl.Series("log_bf", signal.omitted_log_bayes_factors)]),
            _identify_signal(result, number),
            schemas.UNTESTED,
        )
        for result, number, signal in _enumerate_signals(results)
        if result.omitted_variants.height
    ]
    return _concatenate_tables(parts, schemas.UNTESTED)


def tabulate_curves(results: Iterable[LocusResult]) -> pl.DataFrame:
    """Make curves.parquet.

    Args:
        results: The loci.

    Returns:
        A row for each point of each signal's coverage curve.
    """
    rows = [
        (result.site.name, result.site.trait, number, *point)
        for result, number, signal in _enumerate_signals(results)
        for point in signal.curve.reshape(-1, len(CURVE_COLUMNS)).tolist()
    ]
    return pl.DataFrame(rows, dict(schemas.CURVES), orient="row")


def tabulate_studies(results: Iterable[LocusResult]) -> pl.DataFrame:
    """Make studies.tsv.

    Args:
        results: The loci.

    Returns:
        A row for each signal in each of several studies.
    """
    rows = [
        asdict(study)
        | _identify_signal(result, number)
        | {
            "study": study.name,
            "lead": result.get_lead_id(signal),
            "z": study.marginal_z,
            "signal_z": study.z,
            "log_bf": study.log_bayes_factor,
        }
        for result, number, signal in _enumerate_signals(results)
        for study in signal.studies
    ]
    return _build_table(rows, schemas.STUDIES)


def tabulate_possible_signals(results: Iterable[LocusResult]) -> pl.DataFrame:
    """Make possible.tsv.

    Args:
        results: The loci.

    Returns:
        A row for each possible signal, at the loci that report a signal.
    """
    rows = []
    for result, number, chance, details in _enumerate_possible_signals(results):
        lead = details.variants.row(details.lead_index, named=True)
        figures = {
            "lead": lead["id"],
            "chance": chance,
            "z": details.marginal_z,
            "signal_z": details.z,
            "neg_log10_p": details.conditional_neg_log10_p,
            "marginal_neg_log10_p": details.marginal_neg_log10_p,
            "effect": details.effect,
            "effect_se": details.effect_se,
            "set_size": len(details.members),
            "conditional": result.is_conditional,
        }
        rows.append(lead | _identify_signal(result, number) | figures)
    return _build_table(rows, schemas.POSSIBLE)


def tabulate_possible_variants(results: Iterable[LocusResult]) -> pl.DataFrame:
    """Make possible_variants.parquet.

    Args:
        results: The loci.

    Returns:
        A row for each candidate of each row of possible.tsv.
    """
    parts = []
    for result, number, _, details in _enumerate_possible_signals(results):
        columns = {
            "in_set": _mark_members(details.members, details.variants.height),
            "posterior": details.posterior,
            "log_bf": details.log_bayes_factors,
        }
        table = details.variants.hstack(pl.DataFrame(columns))
        parts.append(_add_constants(table, _identify_signal(result, number), schemas.POSSIBLE_VARIANTS))
    return _concatenate_tables(parts, schemas.POSSIBLE_VARIANTS)


def tabulate_enrichment(enrichment: Enrichment, names: Sequence[str]) -> pl.DataFrame:
    """Make annotations.tsv.

    Args:
        enrichment: What was learned.
        names: The annotations' names.

    Returns:
        A row for each annotation.
    """
    half_width = _NORMAL_QUANTILE * enrichment.se
    columns = {
        "annotation": names,
        "enrichment": np.exp(enrichment.log_enrichment),
        "low": np.exp(enrichment.log_enrichment - half_width),
        "high": np.exp(enrichment.log_enrichment + half_width),
        "per": enrichment.units,
        "chromosomes_used": np.count_nonzero(list(enrichment.held_out.values()), axis=0),
    }
    return pl.DataFrame(columns).with_columns(pl.col(pl.Float64).round_sig_figs(4))


def format_possible_signals(result: LocusResult) -> str | None:
    """List the lead and the chance of each possible signal of a `result`. None if it has none."""
    return ", ".join(f"{signal.lead} ({int(100 * signal.chance)}%)" for signal in result.possible) or None


def _enumerate_signals(results: Iterable[LocusResult]) -> Iterator[tuple[LocusResult, int, SignalResult]]:
    return ((result, number, signal) for result in results for number, signal in enumerate(result.signals, 1))


def _enumerate_possible_signals(
    results: Iterable[LocusResult],
) -> Iterator[tuple[LocusResult, int, float, PossibleDetails]]:
    """Numbers follow those of the reported signals. A locus without any is another's, or is explained by one."""
    for result in results:
        for number, signal in enumerate(result.possible, len(result.signals) + 1):
            if result.signals and signal.details is not None:
                yield result, number, signal.chance, signal.details


def _build_table(rows: Sequence[_Row], schema: Schema) -> pl.DataFrame:
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in schema}, dict(schema))


def _concatenate_tables(parts: Sequence[pl.DataFrame], schema: Schema) -> pl.DataFrame:
    if not parts:
        return pl.DataFrame(schema=dict(schema))
    return pl.concat([part[list(schema)] for part in parts], how="vertical_relaxed", rechunk=True)


def _add_constants(table: pl.DataFrame, values: _Row, schema: Schema) -> pl.DataFrame:
    return table.with_columns(pl.lit(value, schema[name]).alias(name) for name, value in values.items())


def _mark_members(members: np.ndarray, variant_count: int) -> np.ndarray:
    is_member = np.zeros(variant_count, bool)
    is_member[members] = True
    return is_member


def _identify_signal(result: LocusResult, number: int) -> dict[str, object]:
    return {"locus": result.site.name, "trait": result.site.trait, "signal": number}


def _describe_site(site: LocusSite) -> dict[str, object]:
    return vars(site) | {"locus": site.name}


def _describe_locus(locus: LocusResult | FailedLocus) -> dict[str, object]:
    if isinstance(locus, FailedLocus):
        return {"n_signals": 0, "status": "failed", "reason": " ".join(locus.reason.split())}
    flags = sorted({flag.code for signal in locus.signals for flag in signal.flags})
    reasons = [f"Flags: {', '.join(flags)}.", *locus.notes] if flags else locus.notes
    row: dict[str, object] = {
        "n_variants": locus.tested_count,
        "n_untested": locus.untested_count,
        "n_signals": len(locus.signals),
        "status": "flagged" if flags else "ok" if locus.signals else "explained",
        "reason": " ".join(" ".join(reasons).split()) or "Every check passed.",
        "possible_signals": format_possible_signals(locus),
    }
    if locus.ld is not None:
        row |= vars(locus.ld) | {"ld_effective_size": locus.ld.effective_size}
    return row


def _describe_signal(result: LocusResult, number: int, signal: SignalResult) -> _Row:
    lead_index = signal.lead_index
    lead = result.variants.row(lead_index, named=True)
    original_pip = result.pip_without_annotations
    row = lead | _identify_signal(result, number)
    row |= {
        "lead": lead["id"],
        "signal_z": signal.z[lead_index],
        "neg_log10_p": signal.conditional_neg_log10_p,
        "marginal_p": format_p(lead["marginal_neg_log10_p"]),
        "chance": signal.chance,
        "pip": result.pip[lead_index],
        "pip_without_annotations": None if original_pip is None else original_pip[lead_index],
        "pp": signal.pp[lead_index],
        "null_probability": signal.null_probability,
        "mass_without_ld": signal.mass_without_ld,
        "selected_at": signal.selected_at,
        "prior_sd": signal.prior_sd,
        "n_sims": signal.n_sims,
        "given": ",".join(signal.given) or None,
        "flags": ",".join(flag.code for flag in signal.flags) or None,
        "notes": " ".join([*(flag.message for flag in signal.flags if flag.message), *signal.notes]) or None,
        "conditional": result.is_conditional,
        "nearest_gene": signal.nearest_gene,
        "gene_distance": signal.gene_distance,
        "effect": signal.effect,
        "effect_se": signal.effect_se,
    }
    sets = {"standard": signal.standard, "corrected": signal.corrected, "study_wide": signal.study_wide}
    for name, credible_set in sets.items():
        if credible_set is not None:
            row |= {f"{name}_{field}": value for field, value in vars(credible_set).items()}
            row[f"{name}_size"] = len(credible_set.members)
            row[f"{name}_untested"] = np.count_nonzero(credible_set.members >= result.tested_count)
    if signal.study_wide is not None:
        row["study_wide_basis"] = (
            _CORRECTED_BASIS if signal.study_wide.posterior is None else STUDY_WIDE_BASIS
        )
    return row


def _tabulate_signal_variants(
    result: LocusResult, number: int, signal: SignalResult, rows: np.ndarray | slice = slice(None)
) -> pl.DataFrame:
    variant_count = result.variants.height
    study_wide = signal.study_wide
    arrays = {
        "signal_z": signal.z,
        "r": signal.r,
        "pip": result.pip,
        "posterior": signal.posterior,
        "pp": signal.pp,
        "log_bf": signal.log_bayes_factors,
        "marginal_r": signal.marginal_r,
        "in_standard": _mark_members(signal.standard.members, variant_count),
        "in_corrected": _mark_members(signal.corrected.members, variant_count),
        "in_study_wide": None if study_wide is None else _mark_members(study_wide.members, variant_count),
        "study_wide_pp": None if study_wide is None else study_wide.posterior,
        "pip_without_annotations": result.pip_without_annotations,
    }
    columns = [
        pl.Series(name, values[rows], nan_to_null=True)
        for name, values in arrays.items()
        if values is not None
    ]
    constants = _identify_signal(result, number) | {"conditional": result.is_conditional}
    constants |= {name: None for name, values in arrays.items() if values is None}
    return _add_constants(result.variants[rows].hstack(columns), constants, schemas.VARIANTS)
