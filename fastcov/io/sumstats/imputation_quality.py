"""Parse imputation quality, and distinguish it from other columns with the header INFO."""

from collections.abc import Collection

import polars as pl

from fastcov.errors import InputError
from fastcov.io.text.cells import normalise_number_text

_KEY_VALUE_PATTERN = r"(?:^|;)(?:INFO|R2|DR2)=([^;]+)"  # a VCF's INFO, or the Info of REGENIE's --htp
_MAX_RAW_QUALITY = 2  # MaCH's R² is a ratio of variances, which exceeds 1 if heterozygotes are few
_MIN_QUALITY = 0.001
_MISSING_VALUE_CODES = [-1.0, -9.0]  # IMPUTE2 writes −1, and other programs −9
_LOW_QUALITY = 0.3
_MIN_VALUE_COUNT = 20  # to reject a column for its low values


def parse_quality(text: pl.Series) -> pl.Series:
    """Parse a column of imputation quality. It is never an error, since a column named INFO may contain anything.

    Args:
        text: Numbers, or lists of KEY=VALUE.

    Returns:
        Floats, with null for any other cell.
    """
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        values = text.str.extract(_KEY_VALUE_PATTERN).fill_null(text)
        numbers = normalise_number_text(values).cast(pl.Float64, strict=False).alias(text.name)
    return numbers.fill_nan(None)


def validate_quality(
    table: pl.DataFrame, source_headers: dict[str, str], user_mapped: Collection[str], notes: list[str]
) -> pl.DataFrame:
    """Keep the column `info` only if its values are plausible as imputation quality.

    Args:
        table: Parsed canonical columns.
        source_headers: The header that each was read from. `info` is removed if the column is rejected.
        user_mapped: The canonical columns that the user mapped.
        notes: A list to which the reason for a rejection is appended.

    Returns:
        The table with `info` in (0, 1], or without `info`.
    """
    is_user_mapped = "info" in user_mapped
    if "info" not in table:
        if is_user_mapped:
            raise InputError("The column given as `columns` info= holds no numbers. Name another, or none.")
        return table
    values = table["info"].drop_nulls()
    valid_values = values.filter(values.is_between(0, _MAX_RAW_QUALITY))
    invalid_count = len(values) - len(valid_values) - values.is_in(_MISSING_VALUE_CODES).sum()
    is_out_of_range = invalid_count > len(values) / 100
    is_low = len(valid_values) >= _MIN_VALUE_COUNT and (valid_values.quantile(0.9) or 0) < _LOW_QUALITY
    if not is_out_of_range and (not is_low or is_user_mapped):
        info = pl.col("info")
        return table.with_columns(
            pl.when(info.is_between(0, _MAX_RAW_QUALITY)).then(info.clip(_MIN_QUALITY, 1))
        )
    header = source_headers.pop("info")
    if is_user_mapped:
        raise InputError(
            f"Column {header} is not an imputation quality from 0 to 1. Leave out `columns` info=."
        )
    if is_out_of_range:
        reason = "its values are not from 0 to 1."
    else:
        reason = f"nearly all are below {_LOW_QUALITY}. --column info={header} overrules this."
    notes.append(f"Column {header} is not taken for imputation quality: {reason}")
    return table.drop("info")
