"""The table of a locus's candidate causal variants, tested or not."""

import polars as pl

from fastcov.io.conform import conform_table
from fastcov.io.harmonisation.ref_allele import REF_SCHEMA
from fastcov.io.load import LoadedLocus

UNTESTED = "untested"  # the `match` of an untested variant
IDENTITY_SCHEMA = {
    "id": pl.String,
    "chromosome": pl.String,
    "position": pl.Int64,
    "effect_allele": pl.String,
    "other_allele": pl.String,
    **REF_SCHEMA,
}
CANDIDATE_SCHEMA = {
    **IDENTITY_SCHEMA,
    **dict.fromkeys(("af", "beta", "se", "z", "marginal_neg_log10_p"), pl.Float64),
    **dict.fromkeys(("match", "study"), pl.String),
    "tested": pl.Boolean,
}


def build_candidate_table(loaded: LoadedLocus) -> pl.DataFrame:
    """Tabulate the candidates of a locus, in the order of its posterior.

    Args:
        loaded: The locus.

    Returns:
        The study's variants as the user gave them, and then the untested ones as the LD source has them. The
        columns are those of `CANDIDATE_SCHEMA`, with null for an unknown value.
    """
    tables = [loaded.variants.with_columns(tested=True, marginal_neg_log10_p=loaded.locus.neg_log10_p)]
    if len(loaded.locus.untested_ids):
        tables.append(loaded.untested.with_columns(match=pl.lit(UNTESTED), tested=False))
    return pl.concat(conform_table(table, CANDIDATE_SCHEMA) for table in tables)
