"""What a file of statistics states about which allele is REF."""

from collections.abc import Mapping

import polars as pl

from fastcov.io.ref_columns import FROM_STUDY, mark_ref
from fastcov.io.sumstats.formats import GENERIC_HEADERS, GWAS_VCF, Format
from fastcov.io.text.cells import normalise_header


def mark_study_ref(
    table: pl.DataFrame, file_format: Format, source_headers: Mapping[str, str]
) -> pl.DataFrame:
    """Record which allele the file gives as REF, and whether that is the reference genome's.

    Args:
        table: Parsed canonical columns, after `complete_columns`.
        file_format: The file's format.
        source_headers: The file's header for each column that was read.

    Returns:
        `table`, with `REF_COLUMNS` if the file indicates REF.
    """
    if file_format is GWAS_VCF:
        return mark_ref(table, FROM_STUDY, effect_is_ref=False, is_known=True)
    has_alt = _find_column("alt", source_headers) is not None
    ref_column = "ref" if "ref" in table else _find_column("ref", source_headers) if has_alt else None
    if ref_column is None or not {ref_column, "effect_allele", "other_allele"} <= set(table.columns):
        return table
    ref = pl.col(ref_column)
    is_coded = (ref == "EA") | (ref == "OA")  # GWAS-SSF's ref_allele
    effect_is_ref = (
        pl.when((ref == pl.col("effect_allele")) | (ref == "EA"))
        .then(True)
        .when((ref == pl.col("other_allele")) | (ref == "OA"))
        .then(False)
    )
    if "provisional_ref" in table:
        is_known = pl.col("provisional_ref") == "N"
    else:
        # A "reference allele" without ALT may be just the baseline of the effect, the alleles in an id may be
        # in any order, and an older PLINK 2 writes a provisional REF without marking it.
        # A format that maps `ref` has REF and ALT under other headers.
        has_ref_and_alt = has_alt or "alleles" in source_headers or "ref" in file_format.columns
        is_known = is_coded | (has_ref_and_alt and not file_format.name.startswith("PLINK"))
    return mark_ref(table, FROM_STUDY, effect_is_ref=effect_is_ref, is_known=is_known)


def _find_column(name: str, source_headers: Mapping[str, str]) -> str | None:
    """Find the column that was read from the file's `ref` or `alt`, which may serve as the effect or other allele."""
    if name in source_headers:
        return name
    headers = set(map(normalise_header, GENERIC_HEADERS[name].split()))
    return next(
        (column for column, header in source_headers.items() if normalise_header(header) in headers), None
    )
