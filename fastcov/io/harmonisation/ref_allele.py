"""Decide each variant's REF and ALT: from the study, or else from a panel that states REF, or else by a guess."""

import functools

import polars as pl

from fastcov.io.conform import conform_table
from fastcov.io.harmonisation.matching import IN_ORDER
from fastcov.io.ref_columns import FROM_PANEL, FROM_STUDY, REF_SOURCE_DTYPE, UNKNOWN

REF_SCHEMA = {"ref": pl.String, "alt": pl.String, "ref_source": pl.String, "effect_is_ref": pl.Boolean}
_ALLELE_SCHEMA = {
    "effect_allele": pl.String,
    "other_allele": pl.String,
    "effect_is_ref": pl.Boolean,
    "ref_source": pl.String,
}


def lookup_source_alleles(source: pl.DataFrame, matches: pl.DataFrame) -> pl.DataFrame:
    """Look up the LD source's alleles for each row of a study.

    Args:
        source: The variants of the LD source.
        matches: What `harmonise_variants` returned for the study and `source`.

    Returns:
        The source's alleles on its own strand, with the study's effect allele as `effect_allele`, and its
        `effect_is_ref` and `ref_source`. An unmatched row is null.
    """
    rows = matches.select(pl.when(pl.col("column") >= 0, pl.col("match") != IN_ORDER).then("column"))
    is_flipped = pl.lit(matches["flipped"])
    # PLINK's convention, for a source that does not indicate REF, is that its other allele is REF.
    alleles = conform_table(source, _ALLELE_SCHEMA).with_columns(pl.col("effect_is_ref").fill_null(False))
    return alleles.select(pl.all().gather(rows.to_series())).with_columns(
        effect_allele=pl.when(is_flipped).then("other_allele").otherwise("effect_allele"),
        other_allele=pl.when(is_flipped).then("effect_allele").otherwise("other_allele"),
        effect_is_ref=pl.col("effect_is_ref") != is_flipped,
    )


def assign_ref_and_alt(variants: pl.DataFrame, source_alleles: pl.DataFrame | None = None) -> pl.DataFrame:
    """Decide REF and ALT.

    Args:
        variants: A study's variants, or the untested variants of an LD source.
        source_alleles: What `lookup_source_alleles` returned for them, if they were matched.

    Returns:
        `variants` with the columns of `REF_SCHEMA`, and with a missing other allele taken from the source. `ref`
        and `alt` are null unless both are sequences of bases, and `effect_is_ref` is null without an effect allele.
    """
    study_alleles = conform_table(variants, _ALLELE_SCHEMA)
    panel = study_alleles.clear(study_alleles.height) if source_alleles is None else source_alleles
    table = study_alleles.hstack(panel.rename(lambda name: f"panel_{name}"))
    for expressions in _build_decision_steps():
        table = table.with_columns(**expressions)
    decided = table[list(REF_SCHEMA)]
    if table["other_allele"].count():
        decided = decided.hstack([table["other_allele"]])
    return variants.with_columns(decided)


@functools.cache
def _build_decision_steps() -> list[dict[str, pl.Expr]]:
    """Each step adds columns to the study's alleles and the panel's. What is used often is computed once."""
    has_same_effect = pl.col("effect_allele") == pl.col("panel_effect_allele")
    other_allele = pl.col("other_allele").fill_null(pl.when(has_same_effect).then("panel_other_allele"))
    has_study_bases = pl.col("has_study_bases")
    has_panel_bases = pl.col("has_panel_bases")
    is_study_known = pl.col("is_study_known")
    is_panel_known = pl.col("is_panel_stated") & has_panel_bases
    # A guess uses the panel's strand, so that studies that share a panel have the same alleles.
    uses_panel_bases = has_panel_bases & ~(is_study_known & has_study_bases)
    return [
        {
            "other_allele": other_allele,
            "has_study_bases": _are_bases(pl.col("effect_allele"), other_allele),
            "has_panel_bases": _are_bases(pl.col("panel_effect_allele"), pl.col("panel_other_allele")),
            "is_study_known": pl.col("ref_source").fill_null(UNKNOWN) != UNKNOWN,
            "is_panel_stated": pl.col("panel_ref_source").eq_missing(FROM_PANEL),
        },
        {
            "effect": pl.when(uses_panel_bases)
            .then("panel_effect_allele")
            .when(has_study_bases)
            .then("effect_allele"),
            "other": pl.when(uses_panel_bases)
            .then("panel_other_allele")
            .when(has_study_bases)
            .then("other_allele"),
            "effect_is_ref": pl.coalesce(
                pl.when(is_panel_known & ~is_study_known).then("panel_effect_is_ref"),
                "effect_is_ref",
                "panel_effect_is_ref",
                False,
            ),
            "ref_source": pl.when(is_study_known & (has_study_bases | has_panel_bases))
            .then("ref_source")
            .when(is_panel_known)
            .then(pl.lit(FROM_PANEL))
            .otherwise(pl.lit(UNKNOWN)),
        },
        {
            "ref": pl.when("effect_is_ref").then("effect").otherwise("other"),
            "alt": pl.when("effect_is_ref").then("other").otherwise("effect"),
            "effect_is_ref": pl.when(
                pl.col("effect_allele").is_not_null(), pl.col("effect").is_not_null()
            ).then("effect_is_ref"),
        },
    ]


def count_ref_conflicts(variants: pl.DataFrame, source_alleles: pl.DataFrame) -> int:
    """Count the variants whose REF, taken from the study, contradicts a panel that states REF.

    Args:
        variants: What `assign_ref_and_alt` returned.
        source_alleles: Its second argument.

    Returns:
        The count.
    """
    panel_ref = pl.when("effect_is_ref").then("effect_allele").otherwise("other_allele")
    known_ref = source_alleles.select(pl.when(ref_source=FROM_PANEL).then(panel_ref)).to_series()
    return int(((variants["ref_source"] == FROM_STUDY) & (variants["ref"] != known_ref)).sum())


def adopt_best_ref(variants: pl.DataFrame, candidates: pl.DataFrame) -> pl.DataFrame:
    """Give each variant of joined studies the REF and ALT with the best source in any of them.

    Args:
        variants: Variants with an `id` and the columns of `REF_SCHEMA`.
        candidates: The candidates of all the studies, with the same columns and shared ids.

    Returns:
        `variants` with those columns updated.
    """
    ranked = candidates.drop_nulls("ref").sort(
        pl.col("ref_source").cast(REF_SOURCE_DTYPE), maintain_order=True
    )
    best = ranked.unique("id", keep="first").select("id", pl.col(*REF_SCHEMA).name.prefix("best_"))
    table = variants.join(best, "id", how="left", maintain_order="left")
    is_better = (
        pl.col("best_ref_source").cast(REF_SOURCE_DTYPE) < pl.col("ref_source").cast(REF_SOURCE_DTYPE)
    ).fill_null(False)
    complement = pl.col("ref").replace(list("ACGT"), list("TGCA"))
    is_same_strand = (pl.min_horizontal("ref", "alt") == pl.min_horizontal("best_ref", "best_alt")) & (
        pl.max_horizontal("ref", "alt") == pl.max_horizontal("best_ref", "best_alt")
    )
    is_reversed = pl.when(is_same_strand).then("ref").otherwise(complement) != pl.col("best_ref")
    table = table.with_columns(best_effect_is_ref=pl.col("effect_is_ref") != is_reversed)
    return table.with_columns(
        pl.when(is_better).then(f"best_{name}").otherwise(name).alias(name) for name in REF_SCHEMA
    ).select(variants.columns)


def _are_bases(*alleles: pl.Expr) -> pl.Expr:
    return pl.all_horizontal(allele.str.contains("^[ACGTN]+$").fill_null(False) for allele in alleles)
