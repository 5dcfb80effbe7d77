"""Read a file of summary statistics: detect its format, parse its rows, derive z and validate the other columns."""

import re
from collections.abc import Mapping

import polars as pl

from fastcov.errors import InputError
from fastcov.io.region import Region, map_human_chromosome_codes
from fastcov.io.sumstats import gwas_vcf
from fastcov.io.sumstats.columns import describe_conditional_columns, parse_header_totals
from fastcov.io.sumstats.dataset import SUMSTATS_COLUMNS, Sumstats
from fastcov.io.sumstats.effects import derive_effects, is_beta_an_odds_ratio
from fastcov.io.sumstats.fields import complete_columns
from fastcov.io.sumstats.formats import CAVIAR, GWAS_VCF, KNOWN_HEADERS, Format, detect_format
from fastcov.io.sumstats.imputation_quality import validate_quality
from fastcov.io.sumstats.metadata import read_sidecar_metadata
from fastcov.io.sumstats.row_parser import RowParser
from fastcov.io.sumstats.sample_sizes import (
    SAMPLE_SIZE_COLUMNS,
    collapse_quantitative_counts,
    describe_implausible_n,
    override_sample_sizes,
    resolve_ambiguous_counts,
)
from fastcov.io.sumstats.stated_ref import mark_study_ref
from fastcov.io.text.cells import is_number, normalise_header
from fastcov.io.text.files import FilePath
from fastcov.io.text.forks import require_live_threads
from fastcov.io.text.open_table import Frame, open_table
from fastcov.io.text.table import Table
from fastcov.io.variant_id_parser import has_encoded_positions, parse_id_alleles, parse_id_positions

_VARIANT_COLUMNS = ("id", "chromosome", "position", "effect_allele", "other_allele")
_PARSED_ALLELE_PREFIX = "the second in "  # precedes the header from which an effect allele was parsed


def read_sumstats(
    path: FilePath | Frame,
    *,
    region: Region | str | None = None,
    columns: Mapping[str, str] | None = None,
    trait: str | None = None,
) -> Sumstats:
    """Read summary statistics in any known format, or with generic headers.

    Args:
        path: A file, or a polars or pandas data frame.
        region: The region to keep, as CHR:FROM-TO. It is ignored if the file has no positions; see
            `Sumstats.fill_positions`.
        columns: The file's headers by canonical name, as in `{"p": "pvalue_1"}`. An empty header omits a column.
        trait: The trait or gene to keep, from a file of several.

    Returns:
        The statistics, to pass to `load_locus`. Their `table` has the canonical column names.
    """
    require_live_threads()
    user_columns = dict(columns or {})
    user_mapped = [name for name, header in user_columns.items() if header]
    region = None if region is None else Region.parse(region)
    source = open_table(path, KNOWN_HEADERS | {normalise_header(user_columns[name]) for name in user_mapped})
    file_format = _detect_table_format(source)
    metadata = parse_header_totals(source.header, file_format) | read_sidecar_metadata(source.path)

    parser = RowParser(source, user_columns, region, trait, zero_based="zero_based" in metadata)
    table = parser.parse_table(file_format)
    table = collapse_quantitative_counts(table, parser.source_headers)
    source_headers = {name: header for name, header in parser.source_headers.items() if name in table}
    if is_beta_an_odds_ratio(table):
        table = table.rename({"beta": "odds_ratio"})
        source_headers["odds_ratio"] = source_headers.pop("beta")
    if "n_cases" not in table:
        sizes = {
            name: metadata[name] for name in SAMPLE_SIZE_COLUMNS if name in metadata and name not in table
        }
        table = override_sample_sizes(table, **sizes)
    case_control = "case_control" in metadata or _detect_case_control(source, file_format, table)

    effects = derive_effects(table, source_headers, user_mapped, case_control)
    dropped = {
        "commented out with #": source.commented_row_count,
        "of other tests than ADD": parser.non_additive_count,
        "without a usable statistic": effects.table["z"].null_count(),
    }
    table = effects.table.drop_nulls("z") if effects.table["z"].has_nulls() else effects.table
    if not table.height:
        raise InputError(
            f"No row of {source.path} has a usable statistic. Check its columns, and that the test ran."
        )
    notes = effects.notes + describe_conditional_columns(source.header, source_headers)
    if file_format.note and not {"prior", "effect_allele"} & set(user_columns):
        notes.append(file_format.note)

    table = _fill_variant_columns(table, source_headers, user_columns)
    table = _rename_sex_chromosomes(table, parser.chromosomes)
    table = _promote_group_to_trait(table, source_headers)
    table = resolve_ambiguous_counts(table, parser.ambiguous_counts, source_headers, source.path)
    if "n" in source_headers and "n" not in user_mapped:
        table = _drop_implausible_n(table, effects.degrees_of_freedom, source_headers, notes)
    table = validate_quality(table, source_headers, user_mapped, notes)
    table = mark_study_ref(complete_columns(table), file_format, source_headers)
    if "af_controls" in table and "af" not in table and "af" not in user_columns:
        table = table.with_columns(af="af_controls")  # a panel's frequencies are closest to the controls'
    if parser.missing_position_count and "position" in table:
        notes.append(f"Rows without a position, which fall in no region: {parser.missing_position_count:,}.")

    sumstats = Sumstats(
        table.select(name for name in SUMSTATS_COLUMNS if name in table and table[name].count()),
        path=source.path,
        format=file_format.name,
        signed=effects.signed,
        case_control=case_control,
        columns=source_headers,
        n_rows=parser.row_count,
        dropped={reason: count for reason, count in dropped.items() if count},
        notes=tuple(notes),
        has_ambiguous_alleles="effect_allele" not in user_mapped and _has_ambiguous_alleles(source_headers),
    )
    return sumstats.select_rows(region=region) if sumstats.has_positions else sumstats


def _detect_table_format(source: Table) -> Format:
    """CAVIAR's file has an id and a z, and no header, so one is assigned. Only signs distinguish its z from P."""
    if source.header == ["", ""] and any(
        cell.startswith(("-", "−")) and is_number(cell) for cell in source.get_head_cells(1)
    ):
        source.header = ["id", "z"]
        return CAVIAR
    return detect_format(source.header)


def _detect_case_control(source: Table, file_format: Format, table: pl.DataFrame) -> bool | None:
    if {"odds_ratio", "af_cases", "n_cases"} & set(table.columns):
        return True
    if file_format is GWAS_VCF:
        return gwas_vcf.detect_case_control(source)
    if file_format.case_control is None and file_format.name.startswith("PLINK"):
        # The header is the same for both models, and only the file name differs.
        if ".logistic" in source.path.name:
            return True
        if ".linear" in source.path.name:
            return False
    return file_format.case_control


def _fill_variant_columns(
    table: pl.DataFrame, source_headers: dict[str, str], user_columns: Mapping[str, str]
) -> pl.DataFrame:
    """Parse positions and alleles from ids if no column has them, and record the alleles in `source_headers`."""
    if not {"chromosome", "position"} <= set(table.columns) and "position" not in user_columns:
        for name in ("locus", "id"):
            if name in table and has_encoded_positions(table[name]):
                table = parse_id_positions(table, name)
                break
    has_allele_column = {"other_allele", "ref", "alt"} & {*table.columns, *user_columns}
    if not has_allele_column and user_columns.get("effect_allele") != "":
        table, id_column = parse_id_alleles(table)
        if id_column and "effect_allele" not in table:
            table = table.with_columns(effect_allele="alt")
            source_headers["effect_allele"] = _PARSED_ALLELE_PREFIX + source_headers[id_column]
    return table


def _rename_sex_chromosomes(table: pl.DataFrame, file_chromosomes: set[str]) -> pl.DataFrame:
    """Rename 23 and 24 to X and Y in a human study. 25 is kept, since it may not be part of X."""
    if "chromosome" not in table:
        return table
    names = map_human_chromosome_codes(file_chromosomes or set(table["chromosome"].drop_nulls().unique()))
    names = {code: name for code, name in names.items() if code in ("23", "24")}
    return table.with_columns(pl.col("chromosome").replace(names)) if names else table


def _promote_group_to_trait(table: pl.DataFrame, source_headers: dict[str, str]) -> pl.DataFrame:
    """Treat a column such as `gene` as the trait if a variant's statistics differ between its values."""
    header = source_headers.pop("group", None)
    key_columns = [name for name in _VARIANT_COLUMNS if name in table]
    if header is None or not {"id", "position"} & set(key_columns):
        return table
    is_repeated = pl.col("position" if "position" in key_columns else "id").is_duplicated()
    repeated_rows = table.select(*key_columns, "group", "z").filter(is_repeated)
    distinct_counts = repeated_rows.group_by(key_columns).agg(
        pl.col("group").n_unique(), pl.col("z").abs().n_unique()
    )
    distinct_counts = distinct_counts.filter(pl.col("z") > 1)
    if (distinct_counts["group"] > 1).sum() <= distinct_counts.height / 2:
        return table
    source_headers["trait"] = header
    return table.rename({"group": "trait"})


def _drop_implausible_n(
    table: pl.DataFrame, degrees_of_freedom: float, source_headers: dict[str, str], notes: list[str]
) -> pl.DataFrame:
    reason = describe_implausible_n(table, degrees_of_freedom)
    if reason is None:
        return table
    header = source_headers.pop("n")
    notes.append(
        f"Column {header} is not taken for the sample size: {reason}. Give --n, or --column n={header}."
    )
    return table.drop("n")


def _has_ambiguous_alleles(source_headers: Mapping[str, str]) -> bool:
    """In MungeSumstats, effects and frequencies refer to A2. In most programs they refer to A1."""
    effect_header = normalise_header(source_headers.get("effect_allele", ""))
    other_header = normalise_header(source_headers.get("other_allele", ""))
    af_header = normalise_header(source_headers.get("af", ""))
    is_numbered = re.fullmatch(r"(a|allele)1 (a|allele)2", f"{effect_header} {other_header}")
    is_parsed = effect_header.startswith(normalise_header(_PARSED_ALLELE_PREFIX))
    return bool((is_numbered or is_parsed) and af_header and "1" not in af_header)
