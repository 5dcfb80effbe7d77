"""The corrected sets as Parquet, in the StudyLocus schema of Open Targets' gentropy."""

import hashlib
import io
import logging
from typing import Any

import numpy as np
import polars as pl

from fastcov.output import tables
from fastcov.output.export.members import ExportSource, collect_members, warn_of_unknown_ref
from fastcov.output.schemas import Schema
from fastcov.results.locus_result import LocusResult

_METHOD = "fastcov"
_STATISTICS: dict[str, type[pl.DataType]] = {
    "variantId": pl.String,
    "pValueMantissa": pl.Float32,
    "pValueExponent": pl.Int32,
    **dict.fromkeys(("beta", "standardError"), pl.Float64),
}
_MEMBER: dict[str, type[pl.DataType]] = _STATISTICS | dict.fromkeys(
    ("is95CredibleSet", "is99CredibleSet"), pl.Boolean
)
_MEMBER |= dict.fromkeys(("logBF", "posteriorProbability", "r2Overall"), pl.Float64)
_SCHEMA: Schema = {
    **dict.fromkeys(("studyLocusId", "studyId", "chromosome", "region", "finemappingMethod"), pl.String),
    **dict.fromkeys(("position", "locusStart", "locusEnd", "credibleSetIndex"), pl.Int32),
    **_STATISTICS,
    **dict.fromkeys(("zScore", "purityMinR2"), pl.Float64),
    "effectAlleleFrequencyFromSource": pl.Float32,
    "qualityControls": pl.List(pl.String),
    "locus": pl.List(pl.Struct(_MEMBER)),
}
_logger = logging.getLogger(__name__)


def export_study_locus(source: ExportSource, study: str, target: float) -> bytes:
    """Write the Parquet file.

    Args:
        source: The results.
        study: The study's name.
        target: The coverage target of the sets.

    Returns:
        A row for each signal. Effects and frequencies are of ALT.
    """
    signal_tables = [
        tables.tabulate_signals([]).with_columns(start=0, end=0).cast({"start": pl.Int64, "end": pl.Int64})
    ]
    has_signs = []

    def visit_result(result: LocusResult) -> LocusResult:
        bounds = {"start": pl.lit(result.site.start, pl.Int64), "end": pl.lit(result.site.end, pl.Int64)}
        signal_tables.append(tables.tabulate_signals([result]).with_columns(**bounds))
        has_signs.append(result.is_signed or result.variants["beta"].count() > 0)
        return result

    source = source._replace(results=map(visit_result, source.results))
    members = collect_members(source, ("chromosome", "position", "ref"), "StudyLocus")
    warn_of_unknown_ref(members)
    members = members.with_columns(signed_z=pl.when(any(has_signs)).then("z"))
    sets = _describe_members(members, target).partition_by("locus", "signal", as_dict=True)
    signals = pl.concat(signal_tables)
    rows = [
        _describe_signal(signal, sets[signal["locus"], signal["signal"]], study)
        for signal in signals.iter_rows(named=True)
        if (signal["locus"], signal["signal"]) in sets
    ]
    table = pl.DataFrame(rows, dict(_SCHEMA))
    distinct = table.unique("studyLocusId", keep="first", maintain_order=True)
    duplicate_count = table.height - distinct.height
    if duplicate_count:
        _logger.warning(
            f"Left out, since an earlier region has a signal with the same lead: {duplicate_count:,} signals."
        )
    file = io.BytesIO()
    distinct.write_parquet(file, compression="snappy")
    return file.getvalue()


def _describe_members(members: pl.DataFrame, target: float) -> pl.DataFrame:
    """Each set's members under gentropy's names, most probable first."""
    members = members.sort("posterior", descending=True, maintain_order=True)
    log_p = -members["marginal_neg_log10_p"].to_numpy()
    sign = 1 - 2 * pl.col("effect_is_ref").cast(pl.Int8)  # null if the study names no effect allele
    posterior = pl.col("posterior")
    members = members.with_columns(before=(posterior.cum_sum() - posterior).over("locus", "signal"))
    before = pl.col("before").min().over("locus", "signal", "posterior")  # ties are in or out together
    return members.with_columns(
        variantId=pl.concat_str("chromosome", "position", "ref", "alt", separator="_"),
        pValueMantissa=pl.Series(10 ** (log_p % 1), nan_to_null=True),
        pValueExponent=pl.Series(np.floor(log_p), nan_to_null=True).cast(pl.Int32),
        beta=sign * pl.col("beta"),
        standardError="se",
        zScore=sign * pl.col("signed_z"),
        effectAlleleFrequencyFromSource=pl.when(sign < 0).then(1 - pl.col("af")).when(sign > 0).then("af"),
        is95CredibleSet=(before < 0.95) | (target <= 0.95),
        is99CredibleSet=(before < 0.99) | (target <= 0.99),
        logBF="log_bf",
        posteriorProbability=posterior,
        r2Overall=pl.col("r") ** 2,
    )


def _describe_signal(signal: dict[str, Any], members: pl.DataFrame, study: str) -> dict[str, Any]:
    lead = members.sort(pl.col("id") != signal["lead"], maintain_order=True).row(0, named=True)
    study = f"{study}_{signal['trait']}" if signal["trait"] else study
    concerns = {
        "Probabilities hold only if the cause is among the listed variants": lead["conditional"],
        "Variants without a P were not tested, and are from the LD panel": not members["tested"].all(),
        "REF is a guess for some variants": not members["ref_is_known"].all(),
        "Variants without a position or alleles are left out": members.height < signal["corrected_size"],
    }
    flags = [f"Flagged by fastcov: {code}" for code in (signal["flags"] or "").split(",") if code]
    identity = f"{study}{lead['variantId']}{_METHOD}".encode()
    return lead | {
        "studyLocusId": hashlib.md5(identity, usedforsecurity=False).hexdigest(),
        "studyId": study,
        "region": f"{signal['chromosome']}:{signal['start']}-{signal['end']}",
        "finemappingMethod": _METHOD,
        "locusStart": signal["start"],
        "locusEnd": signal["end"],
        "credibleSetIndex": signal["signal"],
        "purityMinR2": None if signal["corrected_purity"] is None else signal["corrected_purity"] ** 2,
        "qualityControls": flags + [concern for concern, applies in concerns.items() if applies],
        "locus": members.select(*_MEMBER).to_dicts(),
    }
