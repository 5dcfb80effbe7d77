"""Parse and validate each canonical column, and derive missing columns from others."""

import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.errors import InputError
from fastcov.io.region import MAX_POSITION, normalise_chromosome
from fastcov.io.sumstats.imputation_quality import parse_quality
from fastcov.io.text.cells import map_categories, normalise_number_text, parse_numbers
from fastcov.io.text.table import MIN_EXACT_FLOAT


def _normalise_allele(allele: str) -> str:
    return allele.upper().replace("TRUE", "T")  # R and spreadsheets save a column of only T as TRUE


_CATEGORY_NORMALISERS: dict[str, Callable[[str], str]] = {
    "provisional_ref": str.upper,
    "chromosome": normalise_chromosome,
    **dict.fromkeys(("effect_allele", "other_allele", "ref", "alt"), _normalise_allele),
}
TEXT_COLUMNS = {*_CATEGORY_NORMALISERS, "trait", "group", "id", "locus", "alleles", "test"}
COUNT_COLUMNS = ("position", "n", "n_cases", "n_controls")
_MISSING_VALUE_CODES = [-9.0, -1.0]  # of GWAMA, PLINK and SNPTEST
# Each column's minimum, maximum and description.
_VALID_RANGES = {
    **dict.fromkeys(("af", "maf", "af_cases", "af_controls"), (0, 1, "a frequency from 0 to 1")),
    **dict.fromkeys(("n", "n_cases", "n_controls"), (0, 1e10, "a number of people")),
    "position": (0, MAX_POSITION, "a position in base pairs"),
    "prior": (0, math.inf, "a weight of 0 or more"),
    "se": (0, math.inf, "a standard error"),
    "odds_ratio": (0, math.inf, "an odds ratio (its logarithm is named beta)"),
}


def parse_fields(text: pl.DataFrame, path: Path, headers: Mapping[str, str] | None = None) -> pl.DataFrame:
    """Parse and validate canonical columns.

    Args:
        text: Columns under their canonical names, as text or as floats.
        path: Their file, for messages.
        headers: The file's header for each canonical name, for messages.

    Returns:
        The typed columns, with null for missing values. The column `p` contains −log10 P.
    """
    headers = headers or {}
    return pl.DataFrame(
        [_parse_column(column, path, headers.get(column.name, column.name)) for column in text]
    )


def _parse_column(text: pl.Series, path: Path, header: str) -> pl.Series:
    name = text.name
    location = f"Column {header} of {path}"
    if name in ("trait", "group"):  # NA, nan and null are also the names of traits and genes
        return map_categories(text, str, missing_markers={"", "."})
    if name in _CATEGORY_NORMALISERS:
        return map_categories(text, _CATEGORY_NORMALISERS[name])
    if name in TEXT_COLUMNS:
        return _parse_ids(text)
    if name == "info":
        return parse_quality(text)
    if name == "p":
        return _parse_p_values(text, location, header)
    if text.dtype == pl.String and name in ("ci_lower", "ci_upper"):  # only a fallback, so never an error
        return normalise_number_text(text).cast(pl.Float64, strict=False).alias(name)
    if text.dtype == pl.String and name in ("af", "n") and text.head(1).str.contains(":").any():
        text = text.str.replace(":.*", "")  # Rvtests writes all:cases:controls
    numbers = parse_numbers(text, location, counts=name in COUNT_COLUMNS)
    if name in _VALID_RANGES:
        numbers = _validate_range(numbers, text, location, header)
    return numbers.cast(pl.Int32) if name == "position" else numbers


def _parse_ids(text: pl.Series) -> pl.Series:
    is_padded = (text < "!").any() or text.str.ends_with(" ").any()
    ids = text.str.strip_chars() if is_padded else text
    is_missing = ids.is_in(["", ".", "NA", "#NA"])
    return ids.set(is_missing, None) if is_missing.any() else ids


def _validate_range(numbers: pl.Series, text: pl.Series, location: str, header: str) -> pl.Series:
    """Replace missing-value codes with null, and reject any other value outside `_VALID_RANGES`."""
    name = text.name
    minimum, maximum, description = _VALID_RANGES[name]
    is_valid = numbers.is_between(minimum, maximum)
    if name == "position":
        is_valid &= numbers == numbers.floor()
    if is_valid.all():
        return numbers
    # PLINK gives an excluded variant a negative position.
    is_missing = numbers < 0 if name == "position" else numbers.is_in(_MISSING_VALUE_CODES)
    invalid_values = text.filter(~is_valid & ~is_missing)
    if len(invalid_values):
        raise InputError(
            f"{location} holds {invalid_values[0]!r}, which is not {description}. Correct it, "
            f"name the column with `columns` NAME={header}, or ignore it with `columns` {name}=."
        )
    return numbers.set(is_missing.fill_null(False), None)


def _parse_p_values(text: pl.Series, location: str, header: str) -> pl.Series:
    """Return −log10 P, which is exact below the smallest float, and infinite for P = 0."""
    p = parse_numbers(text, location)
    is_valid = p.is_between(0, 1.0001)
    if not is_valid.all():
        invalid_values = p.filter(~is_valid & ~p.is_in(_MISSING_VALUE_CODES))
        if len(invalid_values) > len(p) / 100:
            raise InputError(
                f"{location} holds {invalid_values[0]:g}, which is not a p-value. "
                f"If the column is log10 p or −log10 p, pass `columns` neg_log10_p={header}."
            )
        p = p.set(~is_valid.fill_null(True), None)
    with np.errstate(divide="ignore"):  # NumPy's logarithm is several times as fast as polars's
        neg_log10_p = pl.Series(text.name, np.abs(np.log10(p.to_numpy())), nan_to_null=p.has_nulls())
    if text.dtype != pl.String:
        return neg_log10_p
    underflow_rows = (p < MIN_EXACT_FLOAT).arg_true()
    if len(underflow_rows):
        literals = normalise_number_text(text.gather(underflow_rows))
        exact_values = {literal: _compute_exact_neg_log10(literal) for literal in literals.unique()}
        neg_log10_p = neg_log10_p.scatter(underflow_rows, literals.replace_strict(exact_values))
    return neg_log10_p


def _compute_exact_neg_log10(literal: str) -> float:
    mantissa, _, exponent = literal.lower().partition("e")
    return -float(abs(Decimal(mantissa)).log10()) - float(exponent or 0)


def complete_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Derive the other allele, the allele frequency and the sample sizes from the columns that imply them.

    Args:
        table: Parsed canonical columns.

    Returns:
        The table with whichever of `other_allele`, `af`, `n`, `n_cases` and `n_controls` can be derived, and with
        `maf` at most 0.5.
    """
    is_effect_ref = pl.col("effect_allele") == pl.col("ref")
    if {"other_allele", "effect_allele", "ref"} <= set(table.columns):
        # At a multiallelic site, PLINK 2's other allele is all the rest, or the major one. Panels use REF.
        is_multiallelic = pl.any_horizontal(pl.col("^(other_allele|alt)$").str.contains(",", literal=True))
        table = table.with_columns(
            other_allele=pl.when(is_multiallelic & ~is_effect_ref).then("ref").otherwise("other_allele")
        )
    af_from_counts = pl.col("allele_count") / (2 * pl.col("n"))
    derivations = (
        ("other_allele", pl.when(is_effect_ref).then("alt").otherwise("ref")),
        ("other_allele", pl.when(~is_effect_ref).then("ref")),
        ("n", pl.col("allele_number") / 2),
        ("n", pl.col("n_cases") + pl.col("n_controls")),
        ("af", pl.when(af_from_counts <= 1).then(af_from_counts)),
        ("n_controls", pl.col("n") - pl.col("n_cases")),
        ("n_cases", pl.col("n") - pl.col("n_controls")),
    )
    for name, expression in derivations:
        if name not in table and set(expression.meta.root_names()) <= set(table.columns):
            table = table.with_columns(expression.alias(name))
    if "maf" in table and (table["maf"] > 0.5).any():  # some programs write either allele's frequency as MAF
        table = table.with_columns(maf=pl.min_horizontal(pl.col("maf"), 1 - pl.col("maf")))
    return table
