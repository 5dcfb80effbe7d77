"""Validate a file's sample sizes against its standard errors, and override them."""

import math
from collections.abc import Collection, Mapping
from pathlib import Path

import polars as pl

from fastcov.errors import InputError
from fastcov.io.sumstats.consistency import sample_rows

_GROUP_SIZE_COLUMNS = ("n_cases", "n_controls")
SAMPLE_SIZE_COLUMNS = ("n", *_GROUP_SIZE_COLUMNS)
_MIN_SAMPLE_SIZE = 20


def collapse_quantitative_counts(table: pl.DataFrame, headers: Collection[str] = ()) -> pl.DataFrame:
    """Detect a quantitative trait whose samples are written as all cases or as all controls.

    Args:
        table: Parsed canonical columns.
        headers: The canonical names in the file, including columns that were dropped for having no values.

    Returns:
        For such a trait, the table with `n` and without `n_cases` and `n_controls`; otherwise `table`.
    """
    nonzero_columns = [name for name in _GROUP_SIZE_COLUMNS if name in table and table[name].sum()]
    present_columns = [name for name in _GROUP_SIZE_COLUMNS if name in table or name in headers]
    has_implicit_controls = "n" in table and nonzero_columns == ["n_cases"] and "n_controls" not in table
    if len(nonzero_columns) == len(present_columns) or has_implicit_controls:
        return table
    if nonzero_columns and "n" not in table:
        table = table.with_columns(n=nonzero_columns[0])
    return table.drop(_GROUP_SIZE_COLUMNS, strict=False)


def resolve_ambiguous_counts(
    table: pl.DataFrame, ambiguous_columns: Collection[str], source_headers: Mapping[str, str], path: Path
) -> pl.DataFrame:
    """Decide from the standard errors whether the dot in counts such as 337.199 separates thousands.

    Args:
        table: Canonical columns, in which such counts were parsed as thousands.
        ambiguous_columns: The columns with such counts.
        source_headers: The header that each canonical column was read from.
        path: The file, for messages.

    Returns:
        The table, with those counts divided by 1,000 if the dot is a decimal point.
    """
    names = [name for name in SAMPLE_SIZE_COLUMNS if name in ambiguous_columns and name in table]
    if not names:
        return table
    sample = _sample_implied_sizes(table)
    if "implied_n" not in sample:
        raise InputError(
            f"The dots in column {source_headers[names[0]]} of {path} may mark decimals or thousands. Write whole "
            f"numbers without them, or pass `columns` {names[0]}= and `{names[0]}`."
        )
    # The smaller group bounds the effective size of a case-control study.
    reported_size = pl.col("n") if "n" in names else pl.min_horizontal(names)
    if sample.select((pl.col("implied_n") / reported_size).median() > 1000**-0.5).item():
        return table
    return table.with_columns(
        pl.when(pl.col(name) >= 1000).then(pl.col(name) / 1000).otherwise(name).alias(name) for name in names
    )


def describe_implausible_n(table: pl.DataFrame, degrees_of_freedom: float) -> str | None:
    """Test whether the column `n` can be a sample size.

    Args:
        table: Canonical columns, with the derived `se`.
        degrees_of_freedom: Those of the file's t-test, or infinity.

    Returns:
        A clause that says why it cannot, or None.
    """
    sample = _sample_implied_sizes(table)
    if "n" not in sample or not sample["n"].count():
        return None
    low_n, median_n, high_n = _compute_quantiles(sample["n"])
    if median_n < _MIN_SAMPLE_SIZE:
        return f"it is typically {median_n:g}"
    if "implied_n" not in sample or degrees_of_freedom < 2 * median_n:
        return None
    low_implied, median_implied, high_implied = _compute_quantiles(sample["implied_n"])
    # The trait's scale is unknown, so the bound is loose: its variance would have to be below 1 / N.
    if median_implied > median_n**2:
        return f"it is typically {median_n:,.0f}, and the standard errors mean about {median_implied:,.0f}"
    if high_n > 3 * low_n and high_implied < 1.2 * low_implied and {"af", "maf"} & set(table.columns):
        return f"it runs from {low_n:,.0f} to {high_n:,.0f}, and the standard errors show no such change"
    return None


def _compute_quantiles(values: pl.Series) -> list[float]:
    return [values.quantile(probability) or 0 for probability in (0.1, 0.5, 0.9)]


def _sample_implied_sizes(table: pl.DataFrame) -> pl.DataFrame:
    """Sample rows, and add the `implied_n` that se and frequency give for a trait of variance 1."""
    sample = sample_rows(table)
    if "se" not in sample or not sample["se"].count():
        return sample
    af = next((pl.col(name) for name in ("af", "maf") if name in sample), pl.lit(0.5))
    implied_n = 1 / (2 * af * (1 - af) * pl.col("se") ** 2)
    return sample.with_columns(implied_n=pl.when(implied_n.is_finite()).then(implied_n))


def override_sample_sizes(
    table: pl.DataFrame, n: float | None = None, n_cases: float | None = None, n_controls: float | None = None
) -> pl.DataFrame:
    """Replace a table's sample sizes with the study's totals.

    Args:
        table: Canonical columns.
        n: The sample size. Passed alone, it keeps each row's fraction of cases.
        n_cases: The number of cases.
        n_controls: The number of controls. With `n_cases` and without `n`, each row keeps its relative size.

    Returns:
        The table with the new sizes, and without any old ones that would contradict them.
    """
    totals = {"n": n, "n_cases": n_cases, "n_controls": n_controls}
    for name, total in totals.items():
        if total is not None and not 0 < total < math.inf:
            raise InputError(f"`{name}` is {total:g}. Give a positive number of people.")
    sizes = {name: pl.lit(float(total)) for name, total in totals.items() if total is not None}
    if not sizes:
        return table
    if set(sizes) == {"n"} and "n" in table and "n_cases" in table:
        sizes["n_cases"] = sizes["n"] * pl.col("n_cases") / pl.col("n")
    elif set(sizes) == {"n_cases", "n_controls"} and "n" in table:
        relative_size = (pl.col("n") / pl.col("n").max()).fill_null(1)
        sizes = {name: size * relative_size for name, size in sizes.items()}
        sizes["n"] = sizes["n_cases"] + sizes["n_controls"]
    stale_columns = [name for name in totals if name not in sizes and len(sizes) > 1]
    return table.with_columns(**sizes).drop(stale_columns, strict=False)
