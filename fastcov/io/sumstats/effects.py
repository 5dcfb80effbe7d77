"""Derive beta, se and z from whichever statistics a file has."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from fastcov.data.pvalues import convert_neg_log10_p_to_z, convert_t_to_z, convert_z_to_neg_log10_p
from fastcov.io.sumstats.consistency import sample_rows
from fastcov.io.sumstats.z_score_selection import MIN_HIT_Z, ZScoreSelector

_STATISTIC_COLUMNS = (
    *("beta", "odds_ratio", "se", "variance", "ci_lower", "ci_upper", "z", "chisq"),
    *("score", "score_variance", "score_se", "p", "neg_log10_p"),
)
_Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Effects:
    """The association statistics of a file, in canonical form.

    Attributes:
        table: The file's rows, with `beta`, `se`, `z` and `neg_log10_p` in place of its own statistics. `z` is null
            in a row without a usable statistic, and infinite at a hit whose magnitude or sign is unrecoverable.
        signed: Whether `z` has signs.
        degrees_of_freedom: Those of the t-test, if `z` is a t statistic; otherwise infinity.
        notes: Sentences for the match summary.
    """

    table: pl.DataFrame
    signed: bool
    degrees_of_freedom: float
    notes: list[str]


def is_beta_an_odds_ratio(table: pl.DataFrame) -> bool:
    """Detect odds ratios in the column `beta`, from their confidence intervals.

    Args:
        table: Canonical columns.

    Returns:
        True if the intervals are positive, and symmetric about `beta` on the log scale.
    """
    if not {"beta", "ci_lower", "ci_upper"} <= set(table.columns) or "odds_ratio" in table:
        return False
    beta, lower, upper = sample_rows(table)["beta", "ci_lower", "ci_upper"].drop_nulls()
    if not len(beta) or (lower < 0).any():
        return False
    if len(beta) >= 20 and 0.9 < (beta.quantile(0.5) or 0) < 1.1:  # rounding may hide the asymmetry
        return True
    is_geometric_mean = ((lower * upper).sqrt() - beta).abs() < ((lower + upper) / 2 - beta).abs()
    return (is_geometric_mean & beta.is_between(lower, upper)).sum() > len(beta) / 2


def derive_effects(
    table: pl.DataFrame,
    source_headers: Mapping[str, str],
    user_mapped: Collection[str],
    case_control: bool | None,
) -> Effects:
    """Compute beta, se and z.

    One source of z is used for the whole file, so that proxies stay comparable. Others only fill its missing values.

    Args:
        table: Canonical columns.
        source_headers: The header of each canonical column that has values.
        user_mapped: The canonical columns that the user mapped.
        case_control: Whether the study is case-control, if that is known.

    Returns:
        The statistics, and notes on their derivation.
    """
    with np.errstate(all="ignore"):
        selector = ZScoreSelector(table, _build_evidence_table(table), source_headers, user_mapped)
        ranking = selector.rank_sources(case_control)
    signed = selector.evidence["sign"].count() > 0
    # Without P, a row with se = 0 is a hit if |beta| is large for this file.
    min_hit_beta = np.inf if "z_from_p" in ranking else MIN_HIT_Z * (selector.sample["se"].quantile(0.5) or 0)
    chunks = []
    start = 0
    for length in table["row"].chunk_lengths():  # by chunk, so that no whole column is copied
        evidence = selector.evidence.slice(start, length)
        effects = _compute_effects(evidence, ranking, selector.fallback_sources, signed, min_hit_beta)
        effects = _add_reported_p(effects, evidence["neg_log10_p"], selector.degrees_of_freedom)
        chunks.append(
            table.slice(start, length).drop(_STATISTIC_COLUMNS, strict=False).hstack(effects.rechunk())
        )
        start += length
    return Effects(pl.concat(chunks, rechunk=False), signed, selector.degrees_of_freedom, selector.notes)


def _add_reported_p(effects: pl.DataFrame, neg_log10_p: pl.Series, degrees_of_freedom: float) -> pl.DataFrame:
    """Add the file's −log10 P. Where P is missing or underflowed, it is computed from t, or else null."""
    values = neg_log10_p.to_numpy()
    is_missing = ~np.isfinite(values)
    if is_missing.any():
        values = np.where(is_missing, np.nan, values)
        if np.isfinite(degrees_of_freedom):
            z = convert_t_to_z(effects["z"].to_numpy()[is_missing], degrees_of_freedom)
            values[is_missing] = convert_z_to_neg_log10_p(z)
    return effects.with_columns(neg_log10_p=pl.Series(np.abs(values), nan_to_null=True))


def _compute_effects(
    evidence: pl.DataFrame, ranking: list[str], fallback_sources: list[str], signed: bool, min_hit_beta: float
) -> pl.DataFrame:
    """Compute beta, se and z, from the first source in `ranking` that each row has."""
    beta = pl.col("beta")
    sign = pl.col("sign")
    abs_z = pl.col("abs_z")
    neg_log10_p = pl.col("neg_log10_p")
    is_complete = ranking and not any(evidence[name].has_nulls() for name in (ranking[0], "se", "sign"))
    if is_complete and (evidence["sign"] != 0).all():
        return evidence.select("beta", "se", z=pl.col(ranking[0]) * sign)
    if "z_from_p" in ranking:
        evidence = _fill_z_from_p(evidence, ranking[: ranking.index("z_from_p")])
    # A source that P contradicts is used only where P underflowed.
    fallbacks = (pl.when(neg_log10_p.is_infinite()).then(source) for source in fallback_sources)
    evidence = evidence.with_columns(abs_z=pl.coalesce(*ranking, *fallbacks, pl.lit(None, pl.Float64)))
    is_out_of_range = neg_log10_p.is_infinite() | pl.col("is_z_infinite")
    if min_hit_beta < np.inf:
        is_out_of_range |= pl.col("is_se_zero") & (beta.abs() > min_hit_beta).fill_null(True)
    # Without a sign, a weak row has z = 0, a moderate one is dropped, and a hit fails its locus.
    lacks_sign = pl.lit(signed) & (sign.fill_null(0) == 0)
    z = (
        pl.when((pl.col("is_se_zero") & (neg_log10_p == 0)) | (lacks_sign & abs_z.is_between(1, MIN_HIT_Z)))
        .then(None)
        .when((lacks_sign & (abs_z > MIN_HIT_Z)) | (abs_z.is_null() & is_out_of_range))
        .then(np.inf)
        .otherwise(abs_z * sign if signed else abs_z)
    )
    # For smaller |z|, beta / z is mostly rounding error.
    implied_se = pl.when(pl.col("z").abs() > 0.1).then(_mask_non_positive(beta / pl.col("z")))
    return evidence.with_columns(z=z).select("beta", pl.coalesce("se", "interval_se", implied_se), "z")


def _fill_z_from_p(evidence: pl.DataFrame, better_sources: list[str]) -> pl.DataFrame:
    """Convert P to |z| only in the rows that have none of the `better_sources`."""
    is_needed = evidence.select(pl.coalesce(*better_sources, "z_from_p").is_null()).to_series().to_numpy()
    z_from_p = np.full(evidence.height, np.nan)
    z_from_p[is_needed] = convert_neg_log10_p_to_z(evidence["neg_log10_p"].to_numpy()[is_needed])
    z_from_p = np.where(np.isinf(z_from_p), np.nan, z_from_p)
    return evidence.with_columns(z_from_p=pl.Series(z_from_p, nan_to_null=True))


def _build_evidence_table(table: pl.DataFrame) -> pl.DataFrame:
    """Put each statistic on the scale of beta or of |z|, with null where a row or the file lacks it."""
    null = pl.lit(None, pl.Float64)

    def get_optional_column(name: str) -> pl.Expr:
        return pl.col(name) if name in table else null

    def coalesce_finite(*candidates: pl.Expr) -> pl.Expr:
        """The first finite value among the `candidates` whose columns the file has."""
        available = [value for value in candidates if set(value.meta.root_names()) <= set(table.columns)]
        if not available:
            return null
        if len(available) == 1 and table.select(available[0].is_finite().all()).item():
            return available[0]  # avoids a copy
        return pl.coalesce(pl.when(value.is_finite()).then(value) for value in available)

    beta = pl.col("beta")
    odds_ratio = pl.col("odds_ratio")
    z = pl.col("z")
    score = pl.col("score")
    lower = pl.col("ci_lower")
    upper = pl.col("ci_upper")
    se = pl.col("se") if "se" in table and (table["se"] > 0).all() else _mask_non_positive(pl.col("se"))
    is_ratio_interval = (lower > 0) & (~get_optional_column("beta").is_between(lower, upper)).fill_null(True)
    interval_width = pl.when(is_ratio_interval).then((upper / lower).log()).otherwise(upper - lower)
    direction = coalesce_finite(
        beta, odds_ratio.clip(0, 2) - 1, z, score, pl.col("af_cases") - pl.col("af_controls")
    )
    direction = pl.when(direction == 0).then(get_optional_column("z").fill_null(0)).otherwise(direction)
    neg_log10_p = get_optional_column("p")  # `parse_fields` has converted it to −log10 P
    if "neg_log10_p" in table:
        neg_log10_p = pl.col("neg_log10_p").abs().fill_null(neg_log10_p)
    evidence = table.select(
        "row",
        beta=coalesce_finite(beta, odds_ratio.log()),
        se=coalesce_finite(se, _mask_non_positive(pl.col("variance")).sqrt()),
        interval_se=coalesce_finite(_mask_non_positive(interval_width) / (2 * _Z_95)),
        sign=direction.sign().cast(pl.Int8),
        sign_of_z=get_optional_column("z").sign().cast(pl.Int8),
        z_reported=coalesce_finite(z.abs()),
        z_from_chisq=coalesce_finite(pl.col("chisq").sqrt()),
        z_from_score=coalesce_finite(
            score.abs() / pl.col("score_variance").sqrt(), score.abs() / pl.col("score_se")
        ),
        neg_log10_p=neg_log10_p,
        z_from_p=null,
        is_se_zero=get_optional_column("se") == 0,
        is_z_infinite=get_optional_column("z").is_infinite(),
    )
    return evidence.with_columns(
        z_wald=beta.abs() / pl.col("se") if evidence["se"].count() else null,
        z_from_interval=beta.abs() / pl.col("interval_se") if evidence["interval_se"].count() else null,
    )


def _mask_non_positive(value: pl.Expr) -> pl.Expr:
    return pl.when((value > 0) & value.is_finite()).then(value)
