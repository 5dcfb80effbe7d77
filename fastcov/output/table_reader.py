"""Read results back from the tables of a run. This undoes `output.tables`, to the precision of the files."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import polars as pl

from fastcov.inference.selection import GENOME_WIDE
from fastcov.io.annotations.genes import Genes
from fastcov.io.candidates import CANDIDATE_SCHEMA, IDENTITY_SCHEMA
from fastcov.output.run_info import RunSettings
from fastcov.output.schemas import TableName
from fastcov.output.tables import STUDY_WIDE_BASIS
from fastcov.results.locus_result import (
    CURVE_COLUMNS,
    Flag,
    LDSummary,
    LocusResult,
    LocusSite,
    PossibleDetails,
    PossibleResult,
    SetResult,
    SignalResult,
    StudyResult,
    StudyWideSet,
)

type TableScanner = Callable[[TableName], pl.LazyFrame]
type _Row = dict[str, Any]
_SMALL_TABLES: tuple[TableName, ...] = ("loci", "signals", "curves", "studies", "possible")
_BATCH_ROWS = 200_000


def read_results(
    scan_table: TableScanner, settings: RunSettings, genes: Genes | None, loci: Collection[str] | None = None
) -> Iterator[LocusResult]:
    """Stream the results of the loci that have a signal.

    The tables lack a locus's `input_notes` and `notes`, and join a signal's flag messages to its `notes`.

    Args:
        scan_table: Gives a table of the run by its name.
        settings: The run's settings.
        genes: The run's genes.
        loci: The names of the loci to read. The default is all.

    Yields:
        Each locus's result, in the order of the tables.
    """

    def scan_loci(name: TableName) -> pl.LazyFrame:
        table = scan_table(name)
        return table if loci is None else table.filter(pl.col("locus").is_in(list(loci)))

    tables = {
        name: _LocusIndex(scan_loci(name)) for name in (*_SMALL_TABLES, "untested", "possible_variants")
    }
    for variants in _stream_loci(scan_loci("variants")):
        name = variants["locus"][0]
        yield _read_locus(
            variants, {table: index.get_rows(name) for table, index in tables.items()}, settings, genes
        )


class _LocusIndex:
    """A table whose rows are looked up by locus."""

    def __init__(self, table: pl.LazyFrame) -> None:
        rows = table.collect()
        self._empty = rows.clear()
        self._parts = rows.partition_by("locus", as_dict=True)

    def get_rows(self, locus: str) -> pl.DataFrame:
        return self._parts.get((locus,), self._empty)


def _stream_loci(variants: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Yield each locus's rows, which are consecutive. The whole table may not fit in memory."""
    pending: list[pl.DataFrame] = []
    for batch in variants.collect_batches(chunk_size=_BATCH_ROWS):
        for part in _split_runs(batch, "locus"):
            if pending and pending[0]["locus"][0] != part["locus"][0]:
                yield pl.concat(pending)
                pending = []
            pending.append(part)
    if pending:
        yield pl.concat(pending)


def _split_runs(table: pl.DataFrame, column: str) -> list[pl.DataFrame]:
    """Split a table wherever a column's value changes, without copying it."""
    lengths = table[column].rle().struct.field("len").to_numpy().astype(int)
    return [table.slice(end - length, length) for end, length in zip(lengths.cumsum(), lengths, strict=True)]


def _read_locus(
    variants: pl.DataFrame, tables: dict[TableName, pl.DataFrame], settings: RunSettings, genes: Genes | None
) -> LocusResult:
    locus = tables["loci"].row(0, named=True)
    signal_rows = tables["signals"].to_dicts()
    signal_variants = _split_runs(variants, "signal")
    first = signal_variants[0]
    original_pip = first["pip_without_annotations"]
    ld = None
    if locus["ld_effective_size"] is not None:
        ld = LDSummary(
            effective_size=locus["ld_effective_size"],
            frequency_mismatches=locus["frequency_mismatches"],
            z_mismatches=locus["z_mismatches"],
            wrong_signs=locus["wrong_signs"],
        )
    return LocusResult(
        site=LocusSite(
            name=locus["locus"],
            trait=locus["trait"],
            chromosome=locus["chromosome"],
            start=locus["start"],
            end=locus["end"],
            seed=locus["seed"],
        ),
        target=settings["coverage"],
        variants=first[list(CANDIDATE_SCHEMA)],
        omitted_variants=_select_signal(tables["untested"], 1)[list(IDENTITY_SCHEMA)],
        pip=first["pip"].to_numpy(),
        signals=tuple(
            _read_signal(row, rows, tables) for row, rows in zip(signal_rows, signal_variants, strict=True)
        ),
        possible=tuple(
            _read_possible_signal(row, _select_signal(tables["possible_variants"], row["signal"]))
            for row in tables["possible"].to_dicts()
        ),
        tested_count=locus["n_variants"],
        untested_count=locus["n_untested"],
        is_conditional=signal_rows[0]["conditional"],
        is_signed=first["beta"].count() > 0 or bool((first["z"].to_numpy() < 0).any()),
        ld=ld,
        pip_without_annotations=original_pip.to_numpy() if original_pip.count() else None,
        significance_threshold=(signal_rows[0]["selected_at"] if "fdr" in settings else None)
        or settings.get("threshold", GENOME_WIDE),
        genes=genes,
    )


def _select_signal(table: pl.DataFrame, number: int) -> pl.DataFrame:
    """The rows are sorted by signal."""
    start, stop = np.searchsorted(table["signal"].to_numpy(), [number, number + 1])
    return table.slice(start, stop - start)


def _find_lead(row: _Row, variants: pl.DataFrame) -> int:
    return ((variants["id"] == row["lead"]) & variants["position"].eq_missing(row["position"])).arg_true()[0]


def _rank_members(is_member: pl.Series, posterior: pl.Series) -> np.ndarray:
    members = np.flatnonzero(is_member.to_numpy())
    return members[np.argsort(-posterior.to_numpy()[members], kind="stable")]


def _read_signal(row: _Row, variants: pl.DataFrame, tables: dict[TableName, pl.DataFrame]) -> SignalResult:
    number = row["signal"]
    study_wide = None
    if row["study_wide_basis"] is not None:
        study_wide = StudyWideSet(
            members=_rank_members(variants["in_study_wide"], variants["posterior"]),
            probability=row["study_wide_probability"],
            posterior=variants["study_wide_pp"].to_numpy()
            if row["study_wide_basis"] == STUDY_WIDE_BASIS
            else None,
            mass=row["study_wide_mass"],
        )
    return SignalResult(
        posterior_row=number - 1,
        lead_index=_find_lead(row, variants),
        chance=row["chance"],
        conditional_neg_log10_p=row["neg_log10_p"],
        effect=row["effect"],
        effect_se=row["effect_se"],
        given=tuple(row["given"].split(",")) if row["given"] else (),
        standard=_read_set(row, "standard", _rank_members(variants["in_standard"], variants["pp"])),
        corrected=_read_set(row, "corrected", _rank_members(variants["in_corrected"], variants["posterior"])),
        flags=tuple(Flag(code, "") for code in row["flags"].split(",")) if row["flags"] else (),
        null_probability=row["null_probability"],
        mass_without_ld=row["mass_without_ld"],
        selected_at=row["selected_at"],
        prior_sd=row["prior_sd"],
        n_sims=row["n_sims"],
        curve=_select_signal(tables["curves"], number)[list(CURVE_COLUMNS)].to_numpy(),
        z=variants["signal_z"].to_numpy(),
        pp=variants["pp"].to_numpy(),
        posterior=variants["posterior"].to_numpy(),
        log_bayes_factors=variants["log_bf"].to_numpy(),
        r=variants["r"].to_numpy(),
        marginal_r=variants["marginal_r"].to_numpy(),
        omitted_log_bayes_factors=_select_signal(tables["untested"], number)["log_bf"].to_numpy(),
        studies=tuple(map(_read_study, _select_signal(tables["studies"], number).to_dicts())),
        notes=(row["notes"],) if row["notes"] else (),
        study_wide=study_wide,
        nearest_gene=row["nearest_gene"],
        gene_distance=row["gene_distance"],
    )


def _read_set(row: _Row, name: str, members: np.ndarray) -> SetResult:
    return SetResult(
        members=members,
        probability=row[f"{name}_probability"],
        threshold=row[f"{name}_threshold"],
        claimed=row[f"{name}_claimed"],
        coverage=row[f"{name}_coverage"],
        coverage_se=row[f"{name}_coverage_se"],
        purity=row[f"{name}_purity"],
    )


def _read_study(row: _Row) -> StudyResult:
    return StudyResult(
        name=row["study"],
        z=row["signal_z"],
        marginal_z=row["z"],
        log_bayes_factor=row["log_bf"],
        effect_allele=row["effect_allele"],
        other_allele=row["other_allele"],
        af=row["af"],
        beta=row["beta"],
        se=row["se"],
    )


def _read_possible_signal(row: _Row, variants: pl.DataFrame) -> PossibleResult:
    details = PossibleDetails(
        variants=variants[[*IDENTITY_SCHEMA, "match", "tested"]],
        lead_index=_find_lead(row, variants),
        z=row["signal_z"],
        marginal_z=row["z"],
        conditional_neg_log10_p=row["neg_log10_p"],
        marginal_neg_log10_p=row["marginal_neg_log10_p"],
        effect=row["effect"],
        effect_se=row["effect_se"],
        members=_rank_members(variants["in_set"], variants["posterior"]),
        posterior=variants["posterior"].to_numpy(),
        log_bayes_factors=variants["log_bf"].to_numpy(),
    )
    return PossibleResult(lead=row["lead"], chance=row["chance"], details=details)
