"""The columns and file names of a run's tables."""

from collections.abc import Mapping
from typing import Literal

import polars as pl

from fastcov.io.harmonisation.ref_allele import REF_SCHEMA
from fastcov.results.locus_result import CURVE_COLUMNS

type Schema = Mapping[str, type[pl.DataType] | pl.DataType]
type TableName = Literal[
    "loci",
    "signals",
    "sets",
    "variants",
    "untested",
    "curves",
    "possible",
    "possible_variants",
    "studies",
    "annotations",
    "phenotypes",
]
_SET = {"size": pl.Int64} | dict.fromkeys(
    ("probability", "threshold", "claimed", "coverage", "coverage_se", "purity"), pl.Float64
)
_VARIANT = {
    "chromosome": pl.String,
    "position": pl.Int64,
    "effect_allele": pl.String,
    "other_allele": pl.String,
}
_GENE = {"nearest_gene": pl.String, "gene_distance": pl.Int64}
_SIGNAL = {"locus": pl.String, "trait": pl.String, "signal": pl.Int64}
_EVIDENCE = {"pip_without_annotations": pl.Float64, "study": pl.String}
LOCI: Schema = {
    **dict.fromkeys(("locus", "trait", "chromosome"), pl.String),
    **dict.fromkeys(("start", "end", "n_variants", "n_signals", "seed"), pl.Int64),
    **dict.fromkeys(("status", "reason"), pl.String),
    "ld_effective_size": pl.Float64,
    **dict.fromkeys(("frequency_mismatches", "z_mismatches", "wrong_signs"), pl.Int64),
    "possible_signals": pl.String,
    "n_untested": pl.Int64,
}
SIGNALS: Schema = {
    **_SIGNAL,
    "lead": pl.String,
    **_VARIANT,
    **dict.fromkeys(
        ("z", "signal_z", "neg_log10_p", "marginal_neg_log10_p", "chance", "pip", "pp"), pl.Float64
    ),
    **{f"{name}_{part}": dtype for name in ("standard", "corrected") for part, dtype in _SET.items()},
    "study_wide_size": pl.Int64,
    "study_wide_probability": pl.Float64,
    "study_wide_mass": pl.Float64,
    "study_wide_basis": pl.String,
    **dict.fromkeys(("null_probability", "mass_without_ld", "selected_at", "prior_sd"), pl.Float64),
    "n_sims": pl.Int64,
    **dict.fromkeys(("given", "flags", "notes"), pl.String),
    **dict.fromkeys(("af", "beta", "se"), pl.Float64),
    "marginal_p": pl.String,
    **dict.fromkeys(("corrected_untested", "study_wide_untested"), pl.Int64),
    "conditional": pl.Boolean,
    **_GENE,
    **_EVIDENCE,
    **dict.fromkeys(("effect", "effect_se"), pl.Float64),
}
VARIANTS: Schema = {
    **_SIGNAL,
    "id": pl.String,
    **_VARIANT,
    **dict.fromkeys(
        ("af", "beta", "se", "z", "signal_z", "r", "pip", "posterior", "pp", "study_wide_pp"), pl.Float64
    ),
    **dict.fromkeys(("in_standard", "in_corrected", "in_study_wide"), pl.Boolean),
    "match": pl.String,
    "log_bf": pl.Float64,
    **dict.fromkeys(("tested", "conditional"), pl.Boolean),
    "marginal_r": pl.Float64,
    **_EVIDENCE,
    "marginal_neg_log10_p": pl.Float64,
    **REF_SCHEMA,
}
SETS: Schema = {
    **_SIGNAL,
    "lead": pl.String,
    "set_size": pl.Int64,
    "set_probability": pl.Float64,
    "conditional": pl.Boolean,
    "id": pl.String,
    **_VARIANT,
    "tested": pl.Boolean,
    **dict.fromkeys(("af", "beta", "se", "z"), pl.Float64),
    "marginal_p": pl.String,
    **dict.fromkeys(("r", "pip", "posterior", "log_bf", "marginal_r"), pl.Float64),
    **_GENE,
    **_EVIDENCE,
    **REF_SCHEMA,
}
STUDIES: Schema = {
    **_SIGNAL,
    **dict.fromkeys(("study", "lead", "effect_allele", "other_allele"), pl.String),
    **dict.fromkeys(("af", "beta", "se", "z", "signal_z", "log_bf"), pl.Float64),
}
ANNOTATIONS: Schema = {
    "annotation": pl.String,
    **dict.fromkeys(("enrichment", "low", "high", "per"), pl.Float64),
    "chromosomes_used": pl.Int64,
}
PHENOTYPES: Schema = {
    **dict.fromkeys(("trait", "group", "chromosome"), pl.String),
    **dict.fromkeys(("start", "end"), pl.Int64),
    **dict.fromkeys(("status", "locus"), pl.String),
    **dict.fromkeys(("p", "q"), pl.Float64),
    **dict.fromkeys(("n_samples", "df", "n_variants"), pl.Int64),
    "lead": pl.String,
    "position": pl.Int64,
    **dict.fromkeys(("effect_allele", "other_allele"), pl.String),
    **dict.fromkeys(("af", "beta", "se", "z", "marginal_neg_log10_p", "nominal_threshold"), pl.Float64),
    **dict.fromkeys(("beta_shape1", "beta_shape2"), pl.Float64),
}
DOUBLE_PRECISION_COLUMNS = ("p", "q")  # single precision underflows below 1e-38
POSSIBLE: Schema = {
    **_SIGNAL,
    "lead": pl.String,
    **_VARIANT,
    **dict.fromkeys(("chance", "z", "signal_z", "neg_log10_p", "marginal_neg_log10_p"), pl.Float64),
    **dict.fromkeys(("effect", "effect_se"), pl.Float64),
    "set_size": pl.Int64,
    "conditional": pl.Boolean,
}
POSSIBLE_VARIANTS: Schema = {
    **_SIGNAL,
    "id": pl.String,
    **_VARIANT,
    "match": pl.String,
    **dict.fromkeys(("tested", "in_set"), pl.Boolean),
    **dict.fromkeys(("posterior", "log_bf"), pl.Float64),
    **REF_SCHEMA,
}
UNTESTED: Schema = {**_SIGNAL, "id": pl.String, **_VARIANT, "log_bf": pl.Float64, **REF_SCHEMA}
CURVES: Schema = {**_SIGNAL, **dict.fromkeys(CURVE_COLUMNS, pl.Float64)}
SCHEMAS: Mapping[TableName, Schema] = {
    "loci": LOCI,
    "signals": SIGNALS,
    "sets": SETS,
    "variants": VARIANTS,
    "untested": UNTESTED,
    "curves": CURVES,
    "possible": POSSIBLE,
    "possible_variants": POSSIBLE_VARIANTS,
    "studies": STUDIES,
    "annotations": ANNOTATIONS,
    "phenotypes": PHENOTYPES,
}
FILE_NAMES: Mapping[TableName, str] = {
    name: f"{name}.parquet" if name in ("untested", "curves", "possible_variants") else f"{name}.tsv"
    for name in SCHEMAS
}
