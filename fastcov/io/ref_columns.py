"""The two columns in which a reader states which allele is REF: `effect_is_ref` and `ref_source`."""

import polars as pl

FROM_STUDY = "study"
FROM_PANEL = "panel"
UNKNOWN = "unknown"  # `effect_is_ref` is then only a guess
REF_SOURCE_DTYPE = pl.Enum([FROM_STUDY, FROM_PANEL, UNKNOWN])  # in order of precedence
REF_COLUMNS = ("effect_is_ref", "ref_source")


def mark_ref(
    variants: pl.DataFrame,
    source: str,
    *,
    effect_is_ref: pl.Expr | bool,
    is_known: pl.Expr | pl.Series | bool,
) -> pl.DataFrame:
    """Record what a file states about REF.

    Args:
        variants: The file's variants.
        source: `FROM_STUDY` or `FROM_PANEL`.
        effect_is_ref: Whether the effect allele is REF. Null if the file does not indicate it.
        is_known: Whether that REF is the reference genome's allele, and not a provisional one.

    Returns:
        `variants` with `REF_COLUMNS`.
    """
    marked = variants.with_columns(effect_is_ref=effect_is_ref, ref_source=is_known)
    has_source = pl.col("ref_source") & pl.col("effect_is_ref").is_not_null()
    ref_source = pl.when(has_source).then(pl.lit(source, REF_SOURCE_DTYPE))
    return marked.with_columns(ref_source=ref_source.otherwise(pl.lit(UNKNOWN, REF_SOURCE_DTYPE)))
