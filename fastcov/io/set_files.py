"""Read other programs' credible sets, and match their members to a study's variants."""

import re
from itertools import pairwise
from pathlib import Path

import polars as pl

from fastcov.errors import InputError
from fastcov.io.harmonisation.matching import harmonise_variants
from fastcov.io.ld.variants import build_variant_ids
from fastcov.io.region import map_human_chromosome_codes
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.sumstats.formats import GENERIC_HEADERS
from fastcov.io.text.cells import MISSING_VALUE_MARKERS, normalise_header, parse_numbers
from fastcov.io.text.files import FilePath
from fastcov.io.text.lines import SkipReason, log_skipped_lines
from fastcov.io.text.open_table import Frame, open_table
from fastcov.io.text.table import Table
from fastcov.io.variant_id_parser import parse_id_alleles, parse_id_positions

_POSITION_COLUMNS = ["chromosome", "position"]
_ALLELE_COLUMNS = ["effect_allele", "other_allele"]
_VARIANT_SCHEMA = {
    "id": pl.String,
    "chromosome": pl.String,
    "position": pl.Int32,
    "effect_allele": pl.String,
    "other_allele": pl.String,
}
_OPTIONAL_SCHEMA = {"region": pl.String, "window": pl.String, "window_pip": pl.Float64}
_HEADERS = {name: GENERIC_HEADERS[name] for name in ("trait", *_VARIANT_SCHEMA)} | {
    "set": "set credible_set cred_set cs_id cs set_id cs_index cs_name signal",
    "region": "region locus region_id locus_id region_name locus_name window",
    "id": f"{GENERIC_HEADERS['id']} v variable variant_name snp_name max_pip_snp",
    "positional_id": "v variant variant_id",  # FinnGen and the eQTL Catalogue have one as well as an rsid
    "other_allele": f"{GENERIC_HEADERS['other_allele']} ref ref_allele",
    "size": "cs_size cs_length",
    "pip": "pip",
}
_KNOWN_HEADERS = {normalise_header(header) for headers in _HEADERS.values() for header in headers.split()}
_KNOWN_HEADERS |= {"index", "cred1", "prob1"}  # FINEMAP's
_COVERAGE_HEADER_PATTERN = re.compile(r"cs([5-9]\d)")  # FinnGen's cs_99
_DEFAULT_COVERAGE = 0.95  # of a column of sets whose header states none
_POLYFUN_WINDOW_PATTERN = r"^(.+:\d+-\d+):\d+$"  # an aggregated file prefixes each set with its window
# The labels of a variant that is in no set.
_SUSIE_NO_SET = "-1"
_POLYFUN_NO_SET_PATTERN = r"(^|:)0(\.0*(e\+00)?)?$"  # 0, alone or after its region


def read_sets(source: FilePath | Frame, coverage: float = _DEFAULT_COVERAGE) -> pl.DataFrame:
    """Read credible sets.

    Args:
        source: A plain table, or the output of FINEMAP, PolyFun, SuSiEx, FinnGen or the eQTL Catalogue.
        coverage: The target, which chooses among columns of sets such as `cs` and `cs_99`.

    Returns:
        A row for each member of each set: `set`, `trait`, `member` (its name), `variant`, `id`, `chromosome`,
        `position`, `effect_allele` and `other_allele`, with null for whatever the file lacks. Rows that give one
        variant several ids have the same `variant`. `set` includes the `region`, where that tells sets apart.
        `window` and `window_pip` are null except in PolyFun's aggregated output.
    """
    table = open_table(source, _KNOWN_HEADERS)
    header = [normalise_header(name) for name in table.header]
    set_columns = _find_finemap_columns(header)
    rows = (
        _read_finemap_rows(table, set_columns) if set_columns else _read_member_rows(table, header, coverage)
    )
    if not rows.height:
        raise InputError(f"{table.path} puts no variant in a set. Check that the program found any.")
    members = _parse_variant_columns(rows, table.path)
    if "size" in rows:
        _require_all_members(members, table.path)
    members = members.with_columns(
        pl.lit(None, dtype).alias(name) for name, dtype in _OPTIONAL_SCHEMA.items() if name not in members
    )
    members = members.select("set", "trait", "member", "variant", *_VARIANT_SCHEMA, *_OPTIONAL_SCHEMA)
    return members.unique(maintain_order=True)


def find_members(members: pl.DataFrame, variants: pl.DataFrame) -> pl.Series:
    """Match set members to variants: first by id, which is stable across genome builds, and then by position.

    Args:
        members: The result of `read_sets`.
        variants: A table with ids or positions, and optionally alleles.

    Returns:
        Each member's row index in `variants`, or null.
    """
    variants = variants.select(name for name in _VARIANT_SCHEMA if name in variants)
    indices = pl.repeat(None, members.height, dtype=pl.Int64, eager=True)
    for key_columns in (["id"], _POSITION_COLUMNS):
        if not set(key_columns) <= set(variants.columns):
            continue
        queries = members.select(*key_columns, *_ALLELE_COLUMNS)
        unique_queries = queries.drop_nulls(key_columns).unique(maintain_order=True)
        candidates = variants.with_row_index().join(
            unique_queries, on=key_columns, how="semi", maintain_order="left"
        )
        if not candidates.height:
            continue
        candidate_keys = candidates.select(name for name in queries.columns if name in candidates)
        candidate_rows = harmonise_variants(unique_queries, candidate_keys)["column"].replace(-1, None)
        matches = unique_queries.with_columns(index=candidates["index"].gather(candidate_rows))
        matches = queries.join(matches, queries.columns, "left", nulls_equal=True, maintain_order="left")
        indices = indices.fill_null(matches["index"])
    return indices


def _find_finemap_columns(header: list[str]) -> dict[str, int]:
    """FINEMAP heads its sets cred1, cred2 and so on. Earlier versions wrote cred_set_ID, beside prob_set_ID."""
    columns = {name: index for index, name in enumerate(header) if re.fullmatch(r"cred\d+", name)}
    paired_indices = [
        index
        for index, (name, next_name) in enumerate(pairwise(header))
        if header[0] == "index"
        and name.startswith("credset")
        and next_name == name.replace("cred", "prob", 1)
    ]
    return columns or {f"cred{number}": index for number, index in enumerate(paired_indices, 1)}


def _read_finemap_rows(table: Table, set_columns: dict[str, int]) -> pl.DataFrame:
    """FINEMAP writes a column for each set, and pads the shorter ones with NA."""
    rows = table.read_columns(set_columns)
    padding_rows = rows.filter(~pl.any_horizontal(_is_present(pl.all()).fill_null(False)))
    log_skipped_lines(table.path, SkipReason.IN_NO_SET, padding_rows.height)
    return rows.unpivot(variable_name="set", value_name="id").filter(_is_present(pl.col("id")))


def _find_member_columns(header: list[str], coverage: float) -> dict[str, int]:
    """Of several columns of sets, take that of the lowest coverage that reaches `coverage`, or else the highest."""
    columns = {}
    for name, headers in _HEADERS.items():
        candidates = map(normalise_header, headers.split())
        indices = [header.index(candidate) for candidate in candidates if candidate in header]
        if indices:
            columns[name] = indices[0]
    matches = enumerate(map(_COVERAGE_HEADER_PATTERN.fullmatch, header))
    indices_by_coverage = {int(match[1]) / 100: index for index, match in matches if match}
    if "set" in columns:
        indices_by_coverage[_DEFAULT_COVERAGE] = columns["set"]
    if indices_by_coverage:
        sufficient_levels = [level for level in indices_by_coverage if level >= coverage]
        columns["set"] = indices_by_coverage[min(sufficient_levels, default=max(indices_by_coverage))]
    return columns


def _read_member_rows(table: Table, header: list[str], coverage: float) -> pl.DataFrame:
    columns = _find_member_columns(header, coverage)
    if "set" not in columns or not ("id" in columns or set(_POSITION_COLUMNS) <= set(columns)):
        raise InputError(
            f"{table.path} is not a file of credible sets. Give a table with a row for each member, under the "
            "headers set and variant; or FINEMAP's .cred, PolyFun's output, SuSiEx's .cs, FinnGen's .SUSIE.snp "
            "or the eQTL Catalogue's credible_sets."
        )
    label = pl.col("set").str.strip_chars().str.replace(r"^(-?\d+)\.0+$", "$1")  # pandas may write -1.0
    rows = table.read_columns(columns).with_columns(label)
    row_count = rows.height
    rows = rows.filter(_is_present(label), label != _SUSIE_NO_SET)
    set_header = header[columns["set"]]
    if set_header == "credibleset" and "pip" in header:
        rows = rows.filter(~label.str.contains(_POLYFUN_NO_SET_PATTERN))
        pip = parse_numbers(rows["pip"], f"Column {table.header[columns['pip']]} of {table.path}")
        rows = rows.with_columns(window=label.str.extract(_POLYFUN_WINDOW_PATTERN))
        rows = rows.with_columns(window_pip=pl.when(pl.col("window").is_not_null()).then(pip))
    log_skipped_lines(table.path, SkipReason.IN_NO_SET, row_count - rows.height)
    if set(_ALLELE_COLUMNS) <= set(columns):
        rows = _select_first_population_alleles(rows)
    return _prefix_regions(rows, set_header, table.path) if "region" in rows else rows


def _select_first_population_alleles(rows: pl.DataFrame) -> pl.DataFrame:
    """SuSiEx lists both alleles for each population, as in NA,T,T, with NA where one lacks the variant."""
    has_lists = pl.all_horizontal(pl.col(_ALLELE_COLUMNS).str.contains(",", literal=True))
    return rows.with_columns(
        pl.when(has_lists)
        .then(pl.col(name).str.split(",").list.filter(_is_present(pl.element())).list.first())
        .otherwise(name)
        .alias(name)
        for name in _ALLELE_COLUMNS
    )


def _prefix_regions(rows: pl.DataFrame, set_header: str, path: Path) -> pl.DataFrame:
    """Set numbers restart in each region. A `cs_id` that occurs in only one region needs no prefix."""
    region = pl.col("region").str.strip_chars()
    rows = rows.with_columns(region=pl.when(_is_present(region)).then(region))
    label_columns = [name for name in ("trait", "set") if name in rows]
    is_shared_label = pl.col("region").n_unique().over(label_columns) > 1
    ambiguous_rows = rows.filter(is_shared_label, pl.col("region").is_null())
    if ambiguous_rows.height:
        raise InputError(
            f"Only some rows of set {ambiguous_rows['set'][0]} in {path} have a region. Fill in the others."
        )
    if set_header == "csid" and not rows.select(is_shared_label.any()).item():
        return rows
    return rows.with_columns(set=pl.concat_str("region", "set", separator=" ", ignore_nulls=True))


def _is_present(text: pl.Expr) -> pl.Expr:
    return ~text.str.strip_chars().str.to_lowercase().is_in(list(MISSING_VALUE_MARKERS))


def _parse_variant_columns(rows: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Add `member`, `variant` and all of `_VARIANT_SCHEMA`."""
    schema = {"trait": pl.String} | _VARIANT_SCHEMA
    parsed_columns = parse_fields(rows.select(name for name in schema if name in rows), path)
    rows = rows.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in schema.items())
    rows = rows.with_columns(parsed_columns)
    for id_column in ("positional_id", "id"):
        if id_column in rows:
            rows = _fill_from_ids(rows, id_column)
    unidentified_rows = rows.filter(pl.col("id").is_null() & pl.col("position").is_null())
    if unidentified_rows.height:
        raise InputError(
            f"A row of set {unidentified_rows['set'][0]} in {path} names no variant. Complete or remove it."
        )
    chromosome_names = map_human_chromosome_codes(set(rows["chromosome"].drop_nulls()))
    rows = rows.with_columns(pl.col("chromosome").replace(chromosome_names), member=build_variant_ids(rows))
    site = pl.concat_str(*_POSITION_COLUMNS, *_ALLELE_COLUMNS, separator=":")
    return rows.with_columns(variant=site.fill_null(pl.col("member")))


def _fill_from_ids(rows: pl.DataFrame, id_column: str) -> pl.DataFrame:
    """Fill missing positions and alleles with those that `id_column` encodes."""
    parsed, _ = parse_id_alleles(parse_id_positions(rows.select(id=pl.col(id_column).str.strip_chars())))
    parsed = parsed.rename({"alt": "effect_allele", "ref": "other_allele"}, strict=False)
    for names in (_POSITION_COLUMNS, _ALLELE_COLUMNS):
        if names[0] in parsed:
            is_missing = pl.col(names[0]).is_null()
            rows = rows.with_columns(
                pl.when(is_missing).then(parsed[name]).otherwise(name).alias(name) for name in names
            )
    return rows


def _require_all_members(members: pl.DataFrame, path: Path) -> None:
    """The summaries of FinnGen and SuSiEx have the layout of member lists, but only the top variant of each set."""
    sizes = members.group_by("trait", "set", maintain_order=True).agg(
        pl.len(), pl.col("size").cast(pl.Float64, strict=False).max()
    )
    larger_sets = sizes.filter(pl.col("size") > 1)
    if (sizes["len"] == 1).all() and larger_sets.height:
        raise InputError(
            f"{path} lists one of the {larger_sets['size'][0]:g} variants of set {larger_sets['set'][0]}, so it is a "
            "summary. Give the file of all members, such as FinnGen's .SUSIE.snp.filter.tsv or SuSiEx's .cs."
        )
