"""Map a table's columns to canonical names: by the user's mapping, then its format, then generic headers."""

import re
from collections.abc import Mapping

from fastcov.errors import InputError
from fastcov.io.sumstats.formats import GENERIC_HEADERS, Format, find_header_indices
from fastcov.io.text.cells import MISSING_VALUE_MARKERS, normalise_header
from fastcov.io.text.table import Table

type ColumnIndices = dict[str, list[int]]
_EQUIVALENT_COLUMNS = (("p", "neg_log10_p"), ("beta", "odds_ratio"), ("se", "variance"), ("af", "maf"))
_CONDITIONAL_SUFFIXES = ("c", "cond", "conditional", "j")


def find_columns(
    table: Table, file_format: Format, user_columns: Mapping[str, str], header: list[str] | None = None
) -> ColumnIndices:
    """Locate the canonical columns in a table.

    Args:
        table: The table.
        file_format: Its format.
        user_columns: Headers by canonical name, which override all others. An empty header omits the column.
        header: A header to use in place of the table's.

    Returns:
        For each canonical name that is present, its indices in the header, in order of preference.
    """
    for name in user_columns:
        if name not in GENERIC_HEADERS:
            raise InputError(
                f"`columns` {name}=...: the names that can be mapped are {', '.join(GENERIC_HEADERS)}."
            )
    header = header or table.header
    normalised_header = [normalise_header(name) for name in header]
    columns = {
        name: [_find_user_column(name, user_header, header)]
        for name, user_header in user_columns.items()
        if user_header
    }

    def find_unassigned_indices(candidates: str) -> list[int]:
        assigned_indices = {index for indices in columns.values() for index in indices}
        indices = (
            index for name in candidates.split() for index in find_header_indices(name, normalised_header)
        )
        return [index for index in dict.fromkeys(indices) if index not in assigned_indices]

    for name, candidates in file_format.columns.items():
        indices = find_unassigned_indices(candidates)
        if indices and name not in user_columns:
            columns[name] = indices
    for name, candidates in GENERIC_HEADERS.items():
        if name in user_columns or name in columns or _is_redundant(name, columns, user_columns):
            continue
        indices = find_unassigned_indices(candidates)
        if name == "id":
            position_indices = find_unassigned_indices(GENERIC_HEADERS["position"])[:1]
            indices = _select_variant_id_columns(table, indices, position_indices)
        if not indices:
            continue
        if name not in ("group", "info") and header.count(header[indices[0]]) > 1:
            raise InputError(f"Two columns are headed {header[indices[0]]}. Rename or remove one of them.")
        columns[name] = indices[:1]
    if {"other_allele", "ref"} <= set(columns) and "effect_allele" not in {*columns, *user_columns}:
        columns["effect_allele"] = columns.pop("ref")  # GWAMA's convention
    # A statistic that the user mapped replaces its equivalents, which may belong to another test.
    for names in _EQUIVALENT_COLUMNS:
        if any(user_columns.get(name) for name in names):
            columns = {
                name: indices
                for name, indices in columns.items()
                if name in user_columns or name not in names
            }
    return columns


def _is_redundant(name: str, columns: ColumnIndices, user_columns: Mapping[str, str]) -> bool:
    has_alleles = "effect_allele" in columns and ("other_allele" in columns or "ref" in columns)
    match name:
        case "alleles":
            return has_alleles
        case "locus":
            return has_alleles and {"id", "chromosome", "position"} <= set(columns)
        case "af_cases" | "af_controls":
            return bool({"af", "allele_count"} & {*columns, *user_columns})
        case "group":
            return "trait" in columns or "trait" in user_columns
    return False


def _select_variant_id_columns(table: Table, id_indices: list[int], position_indices: list[int]) -> list[int]:
    """Exclude a column that is constant while the variants change, such as a study's id."""

    def count_distinct_cells(index: int) -> int:
        cells = enumerate(table.get_head_cells(index))
        return len({row if cell.lower() in MISSING_VALUE_MARKERS else cell for row, cell in cells})

    counts = {index: count_distinct_cells(index) for index in id_indices + position_indices}
    max_count = max(counts.values(), default=0)
    return [
        index
        for index in id_indices
        if counts[index] > max_count / 4 or (max_count < 5 and counts[index] == max_count)
    ]


def _find_user_column(name: str, user_header: str, header: list[str]) -> int:
    if user_header in header:
        return header.index(user_header)
    indices = [
        index
        for index, candidate in enumerate(header)
        if normalise_header(candidate) == normalise_header(user_header)
    ]
    if len(indices) != 1:
        raise InputError(
            f"`columns` {name}={user_header}: there is no such column. There are {', '.join(header)}."
        )
    return indices[0]


def parse_header_totals(header: list[str], file_format: Format) -> dict[str, float]:
    """Parse the sample sizes that end headers such as FRQ_A_1200 and FRQ_U_900.

    Args:
        header: The file's column names.
        file_format: Its format.

    Returns:
        Each of the format's `total_headers` by canonical name; empty if any is the placeholder 0.
    """
    normalised_header = list(map(normalise_header, header))
    totals = {}
    for name, total_header in file_format.total_headers.items():
        index = find_header_indices(total_header, normalised_header)[0]
        totals[name] = float(normalised_header[index].removeprefix(normalise_header(total_header)))
    return totals if all(totals.values()) else {}


def split_header_by_trait(header: list[str], file_format: Format) -> dict[str | None, list[str]]:
    """Derive a header for each trait of a file that has separate columns for each.

    Args:
        header: The file's column names.
        file_format: Its format.

    Returns:
        For each trait, `header` with that trait's suffix removed. Without suffixes, `{None: header}`.
    """
    if not file_format.trait_suffix:
        return {None: header}
    suffixes = [re.search(file_format.trait_suffix, name) for name in header]
    traits = [suffix[1] for suffix in suffixes if suffix] or [None]
    return {
        trait: [
            name[: suffix.start()] if suffix and suffix[1] == trait else name
            for name, suffix in zip(header, suffixes, strict=True)
        ]
        for trait in traits
    }


def describe_conditional_columns(header: list[str], source_headers: Mapping[str, str]) -> list[str]:
    """Detect unused conditional effects, such as BETA_c beside BETA, or bC beside b.

    Args:
        header: The file's column names.
        source_headers: The header that each canonical column was read from.

    Returns:
        One note on how to use them, or an empty list.
    """
    if "beta" not in source_headers:
        return []
    original_names = {normalise_header(name): name for name in header}
    beta = normalise_header(source_headers["beta"])
    se = normalise_header(source_headers.get("se", "se"))
    for suffix in _CONDITIONAL_SUFFIXES:
        beta_header = original_names.get(beta + suffix)
        if beta_header:
            se_header = original_names.get(se + suffix) or original_names.get(beta + suffix + se, "HEADER")
            return [
                f"The conditional columns are not used; --column beta={beta_header} --column se={se_header} takes them."
            ]
    return []
