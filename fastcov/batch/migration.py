"""The one migration: runs of format 1, which 0.1.0 and 0.2.0 wrote, are read as runs of the current format.

Nothing on disk changes. What a release did not store is missing, except that 0.1.0's only posteriors, Wakefield's,
also serve as its `posterior` and `pip`, and that the marginal P is that of z.
"""

import json
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import msgspec
import numpy as np
import polars as pl

from fastcov.analysis.across_loci import build_study_wide_sets
from fastcov.analysis.duplicate_signals import SignalSummary
from fastcov.analysis.reweighting import AnnotationInputs, SignalLD
from fastcov.analysis.study_wide import StudyWide, study_wide_sets
from fastcov.batch.records import HEADER_KEY, RunHeader, RunManifest
from fastcov.batch.serialisation import VALUES_MEMBER, read_array, read_table
from fastcov.batch.store import Store
from fastcov.data.pvalues import convert_z_to_neg_log10_p, format_p
from fastcov.inference.learned_effects import MIN_LOCI
from fastcov.io.candidates import CANDIDATE_SCHEMA, IDENTITY_SCHEMA, UNTESTED
from fastcov.io.conform import conform_table
from fastcov.io.harmonisation import matching
from fastcov.io.harmonisation.ref_allele import REF_SCHEMA
from fastcov.io.ref_columns import FROM_PANEL, UNKNOWN
from fastcov.json_types import JsonObject
from fastcov.output import schemas, tables
from fastcov.output.run_info import RunInfo, RunInputs
from fastcov.output.schemas import TableName
from fastcov.output.table_reader import read_results
from fastcov.results.locus_result import (
    CURVE_COLUMNS,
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

type _Values = dict[str, Any]  # JSON of format 1, which has no declared type
_FIRST_RELEASE = "0.1.0"
_DEFAULT_INFO: _Values = {"genes": None, "effect_prior": None, "annotations": None, "bytes": {}, "sha256": {}}
_DEFAULT_INPUTS = {"exclude": None, "priors": None}
_DEFAULT_SETTINGS = {
    "tested_only": False,
    "effect_weights": None,
    "ld_n": None,
    "min_maf": None,
    "min_info": None,
    "learn_effects": False,
    "in_sample": False,
}
_FIRST_RELEASE_TABLES: tuple[TableName, ...] = ("loci", "signals", "variants")
_SUFFIXES_WITH_REF = {".pvar", ".vcf", ".bcf"}
_SWAPPED_MATCHES = [matching.SWAPPED, matching.STRAND_SWAPPED]
_OTHER_STRAND_MATCHES = [matching.STRAND, matching.STRAND_SWAPPED]


def migrate_manifest(store: Store) -> RunManifest:
    """Give the manifest of a `store` of format 1, with the defaults of the options that came later."""
    return msgspec.convert(_add_default_options(dict(store.manifest)), RunManifest)


def migrate_info(info: JsonObject) -> RunInfo:
    """Give the `info` of a run.json of format 1, with the keys that came later."""
    values = _add_defaults(_add_default_options(info), _DEFAULT_INFO)
    counts = values.get("summary", {})
    values["summary"] = _add_defaults(
        counts, {"conditional_signals": counts.get("signals"), "untested_variants": 0}
    )
    return msgspec.convert(values, RunInfo)


def _add_default_options(values: _Values) -> _Values:
    return values | {
        "inputs": _add_defaults(values.get("inputs", {}), _DEFAULT_INPUTS),
        "settings": _add_defaults(values.get("settings", {}), _DEFAULT_SETTINGS),
    }


def _add_defaults(values: _Values, defaults: _Values) -> _Values:
    return values | {name: value for name, value in defaults.items() if name not in values}


@dataclass(frozen=True)
class Format1Tables:
    """The tables of a finished run of format 1.

    Attributes:
        directory: The run's directory.
        info: Its migrated run.json.
        scan_file: Gives a table as it is on disk.
    """

    directory: Path
    info: RunInfo
    scan_file: Callable[[TableName], pl.LazyFrame]

    def scan_table(self, name: TableName) -> pl.LazyFrame:
        """Give the table `name` with the current columns."""
        schema = schemas.SCHEMAS[name]
        table = self.scan_file(name) if self._has_file(name) else self._derive_table(name).lazy()
        columns = table.collect_schema().names()
        table = table.with_columns(
            pl.lit(None, dtype).alias(column) for column, dtype in schema.items() if column not in columns
        )
        if name in ("signals", "variants") and "marginal_neg_log10_p" not in columns:
            marginal = pl.col("z").map_batches(_convert_z_column, pl.Float64, is_elementwise=True)
            as_written = marginal.cast(pl.Float32).cast(pl.String).cast(pl.Float64)  # as a merge writes it
            table = table.with_columns(marginal_neg_log10_p=as_written)
        if self.info["versions"].get("fastcov") == _FIRST_RELEASE:
            table = self._fill_first_release_columns(name, table)
        return self._fill_ref_columns(name, table).select(*schema, pl.exclude(*schema))

    def _fill_ref_columns(self, name: TableName, table: pl.LazyFrame) -> pl.LazyFrame:
        if name == "sets":  # it has no `match`
            keys = ["locus", "signal", "id", "position"]
            members = self.scan_table("variants").filter("in_corrected").select(*keys, *REF_SCHEMA)
            return table.drop(*REF_SCHEMA).join(
                members.unique(keys, keep="first"), keys, how="left", maintain_order="left", nulls_equal=True
            )
        if name == "untested":
            return table.with_columns(_derive_ref_columns(self.info["inputs"], pl.lit(UNTESTED)))
        if name in ("variants", "possible_variants"):
            return table.with_columns(_derive_ref_columns(self.info["inputs"], pl.col("match")))
        return table

    def _has_file(self, name: TableName) -> bool:
        """A table that a release wrote must be there, so that its loss is an error."""
        if name in ("possible", "possible_variants"):
            return schemas.FILE_NAMES["possible"] in self.info["bytes"]
        return bool(self.info["bytes"]) or name in _FIRST_RELEASE_TABLES

    def _derive_table(self, name: TableName) -> pl.DataFrame:
        if name == "sets":
            return tables.tabulate_members(read_results(self.scan_table, self.info["settings"], None))
        if name == "curves" and (self.directory / "parts").is_dir():
            return self._read_curves_from_parts()
        return pl.DataFrame(schema=dict(schemas.SCHEMAS[name]))

    def _read_curves_from_parts(self) -> pl.DataFrame:
        records = Format1Records(Store(self.directory))
        results = []
        for locus, leads in (
            self.scan_file("signals").group_by("locus", maintain_order=True).agg("lead").collect().rows()
        ):
            result = records.read_record(locus).result
            signals_by_lead = {result.get_lead_id(signal): signal for signal in result.signals}
            results.append(
                tables.tabulate_curves(
                    [replace(result, signals=tuple(signals_by_lead[lead] for lead in leads))]
                )
            )
        return pl.concat([tables.tabulate_curves([]), *results])

    def _fill_first_release_columns(self, name: TableName, table: pl.LazyFrame) -> pl.LazyFrame:
        """All its variants were tested, and nothing showed whether the cause was among them."""
        if name == "loci":
            return table.with_columns(
                n_untested=pl.when(pl.col("n_variants").is_not_null()).then(pl.lit(0, pl.Int64))
            )
        if name == "variants":
            conditioning_variants = self.scan_file("signals").select("locus", "signal", "given")
            table = table.join(conditioning_variants, ["locus", "signal"], how="left", maintain_order="left")
            return table.with_columns(
                posterior="pp",
                pip=pl.col("pp").max().over("locus", "id", "position"),
                marginal_r=pl.when(pl.col("given").is_null()).then("r"),
                tested=True,
                conditional=True,
            ).drop("given")
        if name == "signals":
            keys = ["locus", "signal", "lead", "position"]
            leads = (
                self.scan_table("variants").rename({"id": "lead"}).select(*keys, "af", "beta", "se", "pip")
            )
            table = table.drop("af", "beta", "se", "pip").join(
                leads.unique(keys, keep="first"), keys, how="left", maintain_order="left", nulls_equal=True
            )
            return table.with_columns(
                marginal_p=pl.col("marginal_neg_log10_p").map_elements(format_p, pl.String),
                corrected_untested=pl.lit(0, pl.Int64),
                study_wide_untested=pl.col("study_wide_size") * 0,
                conditional=True,
            )
        return table


class Format1Records:
    """Reads the parts of a store of format 1 as the current records."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._manifest = migrate_manifest(store)
        self._header = self._migrate_header()
        self._sites = {site.name: site for site in self._header.sites}

    def read_header(self) -> RunHeader:
        """Read the record of the whole file."""
        return self._header

    def _migrate_header(self) -> RunHeader:
        with self.store.open_part(HEADER_KEY) as archive:
            values = _read_values(archive)
            return RunHeader(
                read=values["read"],
                sites=tuple(LocusSite(name=site.pop("locus"), **site) for site in values["loci"]),
                manhattan=read_table(archive, "manhattan.parquet"),
                annotation_names=tuple(values["annotations"]) if "annotations" in values else None,
                effect_prior=values.get("effect_prior"),
            )

    def read_record(self, locus: str) -> LocusRecord:
        """Read the locus with this name."""
        with self.store.open_part(locus) as archive:
            values = _read_values(archive)
            signal_tables = [
                read_table(archive, f"signal-{number}.parquet")
                for number in range(1, len(values["signals"]) + 1)
            ]
            first = (
                signal_tables[0]
                if signal_tables
                else pl.DataFrame(schema=dict.fromkeys(("z", "pip"), pl.Float64))
            )
            inputs = self._manifest["inputs"]
            omitted = _read_optional_table(archive, "untested.parquet")
            pip = (
                first["pip"].to_numpy()
                if "pip" in first
                else np.max([table["pp"] for table in signal_tables], axis=0)
            )
            result = LocusResult(
                site=self._sites[locus],
                target=self._manifest["settings"]["coverage"],
                variants=_migrate_variants(first, inputs),
                omitted_variants=pl.DataFrame(schema=IDENTITY_SCHEMA)
                if omitted is None
                else omitted.with_columns(_derive_ref_columns(inputs, pl.lit(UNTESTED)))[
                    list(IDENTITY_SCHEMA)
                ],
                pip=pip,
                signals=tuple(
                    _migrate_signal(index, signal, signal_tables[index], omitted)
                    for index, signal in enumerate(values["signals"])
                ),
                possible=_migrate_possible_signals(
                    archive, values.get("possible", []), values["signals"], first, inputs
                ),
                tested_count=values["n_variants"],
                untested_count=values.get("n_untested", 0),
                is_conditional=all(signal.get("conditional", True) for signal in values["signals"]),
                is_signed=bool((first["z"] < 0).any()),
                ld=_migrate_ld(values["ld"]) if "ld" in values else None,
                input_notes=tuple(values["input"]),
                notes=tuple(values["notes"]),
            )
            return LocusRecord(result=result, posterior=_migrate_posterior(archive, values))

    def read_annotation_inputs(self, locus: str) -> AnnotationInputs:
        """Read what re-weighting needs of the locus with this name."""
        with self.store.open_part(locus) as archive:
            values = _read_values(archive)
            variants = read_table(archive, "signal-1.parquet")
            inputs = self._manifest["inputs"]
            possible = _migrate_possible_signals(
                archive, values["possible"], values["signals"], variants, inputs
            )
            unlisted = [
                {"lead": variants["id"][signal["lead"]], "chance": signal["chance"]}
                for signal in values["signals"]
                if signal["row"] not in {other.posterior_row for other in possible}
            ]
            demotions = values.get("demotable", unlisted)
            return AnnotationInputs(
                values=read_array(archive, "annotations.npy"),
                prior=read_array(archive, "candidate_prior.npy"),
                stored_rows=read_array(archive, "rows.npy"),
                signal_ld=tuple(
                    SignalLD(
                        posterior_row=signal["row"],
                        rows=read_array(archive, f"signal-{number}-likely.npy"),
                        abs_r=read_array(archive, f"signal-{number}-r.npy"),
                    )
                    for number, signal in enumerate(values["signals"], 1)
                ),
                demotions=_migrate_possible_signals(archive, demotions, values["signals"], variants, inputs),
            )

    def build_study_wide_sets(
        self, signals: Sequence[SignalSummary], target: float, effect_weights: tuple[float, ...] | None
    ) -> StudyWide | None:
        """Build the sets as `analysis.across_loci` does; or for 0.1.0, which stored no model's posterior, from z."""
        if self._manifest["fastcov"] != _FIRST_RELEASE:
            return build_study_wide_sets(signals, target, effect_weights)
        if len(signals) < MIN_LOCI:
            return None
        z = []
        priors = []
        thresholds = []
        for signal in signals:
            with self.store.open_part(signal.key.locus) as archive:
                values = _read_values(archive)["signals"][signal.key.posterior_row]
                table = read_table(archive, f"signal-{signal.key.posterior_row + 1}.parquet")
            z.append(table["signal_z"].to_numpy() / values.get("noise_inflation", 1))
            priors.append(table["prior"].to_numpy())
            thresholds.append(values["selected_at"])
        return study_wide_sets(z, target, selected_at=thresholds, priors=priors)


def _read_values(archive: zipfile.ZipFile) -> _Values:
    return json.loads(archive.read(VALUES_MEMBER))


def _read_optional_table(archive: zipfile.ZipFile, name: str) -> pl.DataFrame | None:
    return read_table(archive, name) if name in archive.namelist() else None


def _convert_z_column(z: pl.Series) -> pl.Series:
    return pl.Series(convert_z_to_neg_log10_p(z.to_numpy()), nan_to_null=True)


def _derive_ref_columns(inputs: RunInputs, match: pl.Expr) -> list[pl.Expr]:
    """Format 1 stored no REF. Its exports took the panel's other allele, which only some formats make REF."""
    suffixes = {suffix for file in inputs["panel"] for suffix in PurePath(file["name"]).suffixes}
    effect, other = (
        pl.when(match.is_in(_OTHER_STRAND_MATCHES))
        .then(pl.col(name).replace(list("ACGT"), list("TGCA")))
        .otherwise(name)
        for name in ("effect_allele", "other_allele")
    )
    are_bases = pl.concat_str(effect, other).str.contains("^[ACGTN]+$")
    is_swapped = match.is_in(_SWAPPED_MATCHES)
    is_matched = match.is_in([matching.EXACT, UNTESTED, *_SWAPPED_MATCHES, *_OTHER_STRAND_MATCHES])
    is_known = are_bases & is_matched & bool(suffixes & _SUFFIXES_WITH_REF)
    return [
        pl.when(are_bases).then(pl.when(is_swapped).then(effect).otherwise(other)).alias("ref"),
        pl.when(are_bases).then(pl.when(is_swapped).then(other).otherwise(effect)).alias("alt"),
        pl.when(is_known).then(pl.lit(FROM_PANEL)).otherwise(pl.lit(UNKNOWN)).alias("ref_source"),
        pl.when(are_bases).then(is_swapped).alias("effect_is_ref"),
    ]


def _migrate_variants(table: pl.DataFrame, inputs: RunInputs) -> pl.DataFrame:
    if "marginal_neg_log10_p" not in table:
        table = table.with_columns(marginal_neg_log10_p=_convert_z_column(table["z"]))
    table = table.with_columns(tested=pl.col("z").is_not_null())
    return conform_table(table, CANDIDATE_SCHEMA).with_columns(_derive_ref_columns(inputs, pl.col("match")))


def _migrate_posterior(archive: zipfile.ZipFile, values: _Values) -> JointPosterior | None:
    table = _read_optional_table(archive, "posterior.parquet")
    if table is None:
        return None
    rows = table.to_numpy().T
    return JointPosterior(
        signals=rows[:-1], unassigned_rates=rows[-1], listed_probability=values.get("listed", 1)
    )


def _migrate_ld(values: _Values) -> LDSummary:
    return LDSummary(
        effective_size=np.inf if values["is_own"] else float(values["effective_size"]),
        frequency_mismatches=values["frequency_mismatches"],
        z_mismatches=values["z_mismatches"],
        wrong_signs=values["wrong_signs"],
    )


def _migrate_set(values: _Values) -> SetResult:
    return SetResult(
        members=np.array(values["indices"]),
        probability=values.get("probability"),
        threshold=values["threshold"],
        claimed=values["claimed"],
        coverage=values["coverage"],
        coverage_se=values["coverage_se"],
        purity=values["purity"],
    )


def _migrate_signal(
    index: int, values: _Values, table: pl.DataFrame, omitted: pl.DataFrame | None
) -> SignalResult:
    unknown = np.full(table.height, np.nan)
    columns = {column.name: column.to_numpy() for column in table.select(pl.selectors.float())}
    conditional_p = float(convert_z_to_neg_log10_p(columns["signal_z"][values["lead"]]))
    return SignalResult(
        posterior_row=values.get("row", index),
        lead_index=values["lead"],
        chance=values.get("chance"),
        conditional_neg_log10_p=values.get("neg_log10_p", conditional_p),
        effect=values.get("effect"),
        effect_se=values.get("effect_se"),
        given=tuple(values["given"]),
        standard=_migrate_set(values["standard"]),
        corrected=_migrate_set(values["corrected"]),
        flags=tuple(Flag(*flag) for flag in values["flags"].items()),
        null_probability=values["null_probability"],
        mass_without_ld=values["mass_without_ld"],
        selected_at=values["selected_at"],
        prior_sd=values["prior_sd"],
        n_sims=values["n_sims"],
        curve=np.reshape(values["curve"], (-1, len(CURVE_COLUMNS))),
        z=columns["signal_z"],
        pp=columns["pp"],
        posterior=columns.get("posterior", columns["pp"]),
        log_bayes_factors=columns.get("log_bf", unknown),
        r=columns["r"],
        marginal_r=columns.get("marginal_r", unknown if values["given"] else columns["r"]),
        omitted_log_bayes_factors=np.empty(0)
        if omitted is None
        else omitted[f"signal-{index + 1}"].to_numpy(),
        noise_inflation=values.get("noise_inflation", 1.0),
        studies=tuple(StudyResult(**study) for study in values.get("studies", [])),
        notes=(values["note"],) if values["note"] else (),
        owns_lead=values["lead_is_own"],
        is_subthreshold=values.get("doubtful", False),
    )


def _migrate_possible_signals(
    archive: zipfile.ZipFile,
    possible: list[_Values],
    signals: list[_Values],
    variants: pl.DataFrame,
    inputs: RunInputs,
) -> tuple[PossibleResult, ...]:
    """0.2.0 stored no row of the posterior, which is known only if the signal was also stored in full."""
    rows_by_lead = {variants["id"][signal["lead"]]: signal.get("row") for signal in signals}
    candidates = _read_optional_table(archive, "possible-variants.parquet")
    if candidates is not None:
        candidates = candidates.with_columns(_derive_ref_columns(inputs, pl.col("match")))
    return tuple(
        PossibleResult(
            lead=values["lead"],
            chance=values["chance"],
            posterior_row=values.get("row", rows_by_lead.get(values["lead"])),
            details=None if candidates is None else _migrate_possible_details(values, candidates),
        )
        for values in possible
    )


def _migrate_possible_details(values: _Values, candidates: pl.DataFrame) -> PossibleDetails:
    return PossibleDetails(
        variants=candidates[[*IDENTITY_SCHEMA, "match", "tested"]],
        lead_index=values["lead_index"],
        z=values["z"],
        marginal_z=values["marginal_z"],
        conditional_neg_log10_p=values["conditional_neg_log10_p"],
        marginal_neg_log10_p=values["marginal_neg_log10_p"],
        effect=values["effect"],
        effect_se=values["effect_se"],
        members=np.flatnonzero(candidates["id"].is_in(values["ids"]).to_numpy()),
        posterior=candidates[f"posterior-{values['row']}"].to_numpy(),
        log_bayes_factors=candidates[f"log_bf-{values['row']}"].to_numpy(),
    )
