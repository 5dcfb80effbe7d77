"""Summary statistics in a GWAS-VCF, in which each sample column is a trait."""

import re
from collections.abc import Iterator

import polars as pl

from fastcov.errors import InputError
from fastcov.io.text.table import Table

# The VCF column or FORMAT key of each canonical column.
COLUMN_INDICES = {"id": 2, "chromosome": 0, "position": 1, "effect_allele": 4, "other_allele": 3}
FORMAT_KEYS = {
    "beta": "ES",
    "se": "SE",
    "neg_log10_p": "LP",
    "z": "EZ",
    "af": "AF",
    "n": "SS",
    "n_cases": "NC",
    "info": "SI",
}
_INFO_INDEX = 7
_FORMAT_INDEX = 8
_METADATA_PATTERN = r'(\w+)="?(\d+\.?\d*(?:e\+?\d+)?|CaseControl|[Cc]ontinuous|binary|linear)"?[,>]'


def detect_case_control(table: Table) -> bool | None:
    """Read the type of the studies from the header.

    Args:
        table: A GWAS-VCF.

    Returns:
        True if all traits have log odds ratios, False if none has, and None if they differ or it is unknown.
    """
    values = {
        _has_log_odds(_parse_trait_metadata(table, trait)) for trait in table.header[_FORMAT_INDEX + 1 :]
    }
    return values.pop() if len(values) == 1 else None


def read_batches(table: Table) -> Iterator[pl.DataFrame]:
    """Read the records.

    Args:
        table: A GWAS-VCF.

    Yields:
        Canonical columns as text, with a row for each trait and ALT allele.
    """
    trait_indices = {f"_trait{index}": index for index in range(_FORMAT_INDEX + 1, len(table.header))}
    columns = {**COLUMN_INDICES, "_info": _INFO_INDEX, "_format": _FORMAT_INDEX, **trait_indices}
    for batch in table.read_batches(columns):
        keys_by_format = {
            format_text: ["SS" if key == "NS" else key for key in format_text.split(":")]
            for format_text in batch["_format"].drop_nulls().unique()
        }
        if not trait_indices or any(keys[0] == "GT" for keys in keys_by_format.values()):
            raise InputError(f"{table.path} is a VCF without statistics. Genotypes are given with `panel`.")
        if (batch["id"] == ".").any():
            rsid = pl.col("_info").str.extract(r"(?:^|;)RSID=([^;]+)")
            batch = batch.with_columns(id=pl.when(pl.col("id") == ".").then(rsid).otherwise("id"))
        for column, index in trait_indices.items():
            trait = table.header[index]
            fields = _split_sample_column(batch[column], batch["_format"], keys_by_format)
            rows = _split_alt_alleles(batch.select(*COLUMN_INDICES, trait=pl.lit(trait), **fields))
            yield _fill_sample_sizes(rows, _parse_trait_metadata(table, trait))


def _parse_trait_metadata(table: Table, trait: str) -> dict[str, str]:
    """Parse a trait's header line, which is ##SAMPLE in version 1.0 and ##trait in later versions."""
    prefix = rf"##(SAMPLE|trait)=<ID={re.escape(trait)}[,>]"
    line = next((line for line in table.preamble if re.match(prefix, line)), "")
    return dict(re.findall(_METADATA_PATTERN, line))


def _has_log_odds(metadata: dict[str, str]) -> bool | None:
    if metadata.get("Test") == "linear":  # even for a binary trait, the effects are on the trait's scale
        return False
    study_type = metadata.get("StudyType") or metadata.get("Type")
    return study_type in ("CaseControl", "binary") if study_type else None


def _split_sample_column(
    cells: pl.Series, formats: pl.Series, keys_by_format: dict[str, list[str]]
) -> dict[str, pl.Expr]:
    """Extract each of `FORMAT_KEYS`, whose order may differ between records."""
    values = cells.str.split(":")
    fields = {}
    for name, key in FORMAT_KEYS.items():
        index_by_format = {text: keys.index(key) for text, keys in keys_by_format.items() if key in keys}
        indices = formats.replace_strict(index_by_format, default=None, return_dtype=pl.Int64)
        fields[name] = pl.lit(values.list.get(indices, null_on_oob=True)).replace(".", None)
    return fields


def _split_alt_alleles(rows: pl.DataFrame) -> pl.DataFrame:
    if not rows["effect_allele"].str.contains(",", literal=True).any():
        return rows
    alleles = pl.col("effect_allele").fill_null(".").str.split(",")
    rows = rows.with_columns(_allele_index=pl.int_ranges(alleles.list.len())).explode("_allele_index")
    values = pl.col("effect_allele", *FORMAT_KEYS).str.split(",")
    return rows.with_columns(values.list.get(pl.col("_allele_index"), null_on_oob=True)).drop("_allele_index")


def _fill_sample_sizes(rows: pl.DataFrame, metadata: dict[str, str]) -> pl.DataFrame:
    """Fill missing `n` and `n_cases` from the header's totals."""
    case_count = float(metadata.get("TotalCases", 0))
    control_count = float(metadata.get("TotalControls", 0))
    sample_count = float(metadata.get("TotalSamples", 0)) or case_count + control_count
    n = pl.col("n").fill_null(pl.lit(sample_count or None, pl.Float64).cast(pl.String))
    if _has_log_odds(metadata) is False:
        return rows.with_columns(n=n, n_cases=pl.lit("0"))
    case_fraction = pl.lit(case_count / sample_count if case_count else None, pl.Float64)
    implied_cases = n.cast(pl.Float64, strict=False) * case_fraction
    return rows.with_columns(n=n, n_cases=pl.col("n_cases").fill_null(implied_cases.round().cast(pl.String)))
