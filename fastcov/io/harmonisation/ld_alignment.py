"""Align the LD of a panel or a matrix to the order and the effect alleles of a study's variants."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from fastcov.data.arrays import find_largest_indices
from fastcov.data.ld import LD
from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.errors import InputError
from fastcov.io.harmonisation.locus_rows import LocusRows
from fastcov.io.harmonisation.matching import (
    ABSENT,
    IN_ORDER,
    MONOMORPHIC,
    NO_LD,
    NOT_A_NUMBER,
    OTHER_ALLELES,
    harmonise_variants,
    lookup_panel_af,
)
from fastcov.io.harmonisation.ref_allele import lookup_source_alleles
from fastcov.io.harmonisation.untested import align_with_untested
from fastcov.io.ld.directory import LDDirectory
from fastcov.io.ld.matrix import LDMatrix
from fastcov.io.ld.source import LDSource
from fastcov.io.ld.stored_matrix import build_inverse_index
from fastcov.io.ld.variants import VARIANT_COLUMNS, build_variant_ids
from fastcov.io.ref_columns import REF_COLUMNS
from fastcov.io.region import Region
from fastcov.io.sumstats.dataset import Sumstats

_MIN_MATCHED_FRACTION = 0.2  # of the shorter list, so that a sparse panel or a sparse study is not an error
_HIT_Z_THRESHOLD = convert_p_to_z_threshold(1e-5)  # a window should cover the variants above it
_CONCORDANCE_VARIANT_COUNT = 100


@dataclass(frozen=True, eq=False)
class AlignedLD:
    """The LD of a study's variants.

    Attributes:
        source_name: The name of the LD source, or None if there is none.
        ld: The LD, in the study's order and signed by its effect alleles.
        matches: Each study row's `match` and `has_ld`, and from a panel the `panel_af` of its effect allele.
        untested: The source's variants that the study lacks.
        source_alleles: The source's alleles for each study row, from `lookup_source_alleles`.
        notes: The choices that were made, for the summary.
    """

    source_name: str | None
    ld: LD | None
    matches: pl.DataFrame
    untested: pl.DataFrame
    source_alleles: pl.DataFrame | None = None
    notes: list[str] = field(default_factory=list)


def align_ld(sumstats: Sumstats, rows: LocusRows, source: LDMatrix | LDSource | None) -> AlignedLD:
    """Read the LD of a locus, and align it to the study.

    Args:
        sumstats: The statistics of the locus.
        rows: Their rows after filtering. The excluded ones label their rows of an unlabelled matrix.
        source: The source of LD, if any.

    Returns:
        The LD of `rows.table`.
    """
    if source is None:
        matches = pl.select(match=pl.repeat(NO_LD, rows.table.height), has_ld=False)
        return AlignedLD(None, None, matches, pl.DataFrame(schema={"id": pl.String}))
    if isinstance(source, LDMatrix):
        return _align_matrix(sumstats, rows, source)
    if isinstance(source, LDDirectory):
        return _align_directory(sumstats, rows, source)
    return _align_panel(sumstats, rows.table, source)


def _get_locus_region(sumstats: Sumstats) -> Region:
    sites = sumstats.table["chromosome", "position"].drop_nulls()
    if not sites.height:
        raise InputError(f"None of these variants of {sumstats.path} has a position or an id in the panel.")
    positions = sites["position"].to_numpy()
    return sumstats.region or Region(sites["chromosome"][0], positions.min(), positions.max())


def _align_panel(sumstats: Sumstats, table: pl.DataFrame, panel: LDSource) -> AlignedLD:
    region = _get_locus_region(sumstats)
    variants, panel_ld = panel.read_ld([region])
    if panel_ld is None:
        raise InputError(
            f"The panel has no variant in {region}. Check that it covers this chromosome, and that it is on "
            f"the same genome build as {sumstats.path}."
        )
    frequencies = panel_ld.get_frequencies()
    variants = variants.with_columns(af=pl.Series(frequencies, nan_to_null=True))
    matches = _match_variants(sumstats, table, variants, "the panel")
    ld, untested = align_with_untested(panel_ld, variants, table, matches)
    outcomes = _build_outcomes(matches, ld.has_ld, MONOMORPHIC)
    outcomes = outcomes.with_columns(lookup_panel_af(matches, frequencies))
    return AlignedLD(panel.name, ld, outcomes, untested, lookup_source_alleles(variants, matches))


def _align_directory(sumstats: Sumstats, rows: LocusRows, directory: LDDirectory) -> AlignedLD:
    abs_z = pl.col("z").abs()
    hits = rows.table.filter((abs_z > _HIT_Z_THRESHOLD) | (abs_z == abs_z.max()))
    hit_positions = hits.sort(abs_z, descending=True, maintain_order=True)["position"].drop_nulls()
    window = directory.select_window(_get_locus_region(sumstats), hit_positions.to_numpy())
    with directory.open_window(window) as matrix:
        aligned = _align_matrix(sumstats, rows, matrix)
    assert window.region is not None
    outside_count = rows.table.filter(~window.region.build_filter()).height
    if not outside_count:
        return aligned
    note = f"The best window is {window.region}. Variants beyond it, without LD: {outside_count:,}."
    return replace(aligned, notes=[*aligned.notes, note])


def _align_matrix(sumstats: Sumstats, rows: LocusRows, source: LDMatrix) -> AlignedLD:
    table = rows.table
    matrix_rows = None
    if source.variants is not None and ("id" in table or "position" in table):
        matches = _match_variants(sumstats, table, source.variants, str(source.path))
    else:
        file_rows = _infer_file_rows(sumstats, rows, source)
        is_flipped = table["flip"].fill_null(0) != 0 if "flip" in table else False
        columns = np.searchsorted(file_rows, table["row"])
        matches = pl.DataFrame({"column": columns, "flipped": is_flipped, "match": IN_ORDER})
        if source.variants is None:
            labels = _build_row_labels(pl.concat([table, rows.excluded]), file_rows)
            source = replace(source, variants=labels)
            matrix_rows = np.flatnonzero(labels["id"].is_not_null())
    aligned = _align_submatrix(source, matrix_rows, table, matches, sumstats.region)
    if source.ref_variants is None or not sumstats.signed:
        return aligned
    ref_matches = harmonise_variants(table, source.ref_variants)
    ref_source = replace(source, variants=source.ref_variants)
    ref_aligned = _align_submatrix(ref_source, matrix_rows, table, ref_matches, sumstats.region)
    z = table["z"].to_numpy()
    is_signed_by_ref = _score_concordance(ref_aligned, z) > _score_concordance(aligned, z)
    allele = "REF" if is_signed_by_ref else "MAJ"
    note = f"The table names both REF and MAJ. z fits r signed by {allele}, which is used."
    return replace(ref_aligned if is_signed_by_ref else aligned, notes=[note])


def _align_submatrix(
    source: LDMatrix,
    matrix_rows: np.ndarray | None,
    table: pl.DataFrame,
    matches: pl.DataFrame,
    region: Region | None,
) -> AlignedLD:
    """Read only `matrix_rows`, by default those of the locus, so that the matrix may be of any size."""
    assert source.variants is not None
    columns = matches["column"].to_numpy()
    matched_rows = columns[columns >= 0]
    if not len(matched_rows):
        raise InputError(f"No variant has one clear match in {source.path}. Check the allele columns.")
    if matrix_rows is None:
        matrix_rows = source.find_locus_rows(matched_rows, region)
    usable_rows, source_ld = source.build_ld(matrix_rows)
    new_columns = build_inverse_index(usable_rows, source.size + 1)[columns]  # the extra element is column −1
    ld, untested = align_with_untested(
        source_ld, source.variants[usable_rows], table, matches.with_columns(column=new_columns)
    )
    outcomes = _build_outcomes(matches, ld.has_ld, NOT_A_NUMBER)
    return AlignedLD(
        source.path.name, ld, outcomes, untested, lookup_source_alleles(source.variants, matches)
    )


def _score_concordance(aligned: AlignedLD, z: np.ndarray) -> float:
    """The score is higher if the strongest variants' close proxies have z of the sign that the LD predicts."""
    assert aligned.ld is not None
    strongest = find_largest_indices(np.abs(z), _CONCORDANCE_VARIANT_COUNT)
    return float((z[strongest, None] * aligned.ld.rows(strongest) ** 3 * z).sum())


def _match_variants(
    sumstats: Sumstats, table: pl.DataFrame, source: pl.DataFrame, source_name: str
) -> pl.DataFrame:
    """Harmonise, and raise an error if so few match that the two sides cannot describe the same variants."""
    matches = harmonise_variants(table, source)
    match_count = (~matches["match"].is_in([ABSENT, OTHER_ALLELES])).sum()
    if match_count and match_count >= _MIN_MATCHED_FRACTION * min(table.height, source.height):
        return matches
    prefix = f"Only {match_count:,} of the {table.height:,} variants of {sumstats.path} match {source_name}"
    if (matches["match"] == OTHER_ALLELES).sum() > table.height / 2:
        raise InputError(f"{prefix}: most have other alleles there. Check the allele columns; see `columns`.")
    if "position" in table and "position" in source:
        diagnosis = _diagnose_position_mismatch(table["position"], source["position"])
        raise InputError(
            f"{prefix} by position and alleles. {diagnosis}, or pass `columns` position= to match them by id."
        )
    raise InputError(
        f"{prefix} by id: {build_variant_ids(table)[0]} is of one, and {build_variant_ids(source)[0]} of the "
        "other. Choose ids of the same kind with `columns` id=HEADER."
    )


def _diagnose_position_mismatch(study_positions: pl.Series, source_positions: pl.Series) -> str:
    half_count = min(len(study_positions), len(source_positions)) / 2
    for shift, direction in ((1, "less"), (-1, "more")):
        if (study_positions + shift).is_in(source_positions.implode()).sum() > half_count:
            return f"Its positions are one {direction} than those, so one side counts from 0. Correct them"
    is_rounded = study_positions.n_unique() >= 5 and (study_positions % 10 == 0).all()
    if is_rounded and not (source_positions % 10 == 0).all():
        return "Its positions are rounded, as by a spreadsheet or awk. Write them in full"
    return "The two are probably on different genome builds. Lift one over"


def _infer_file_rows(sumstats: Sumstats, rows: LocusRows, source: LDMatrix) -> np.ndarray:
    """Return the file row of each row of an unlabelled matrix, which may or may not include dropped rows."""
    if source.size == sumstats.n_rows:
        return np.arange(source.size)
    usable_rows = sumstats.table["row"].to_numpy()
    kept_rows = rows.table["row"].to_numpy()
    for file_rows in (
        usable_rows,
        kept_rows,
        np.union1d(kept_rows, rows.excluded["row"]),
        np.arange(usable_rows[0], usable_rows[-1] + 1),
    ):
        if source.size == len(file_rows):
            return file_rows
    scope = f" in {sumstats.region}" if sumstats.region else ""
    raise InputError(
        f"{source.path} has {source.size:,} rows, but {sumstats.path} has {len(usable_rows):,} usable "
        f"variants{scope}. An unlabelled matrix needs the same variants in the same order; one with ids in its "
        "first row is matched by id."
    )


def _build_row_labels(table: pl.DataFrame, file_rows: np.ndarray) -> pl.DataFrame:
    """Return the variant in each of `file_rows`, with nulls for a row that `table` lacks."""
    variants = table.with_columns(build_variant_ids(table)).select(
        pl.selectors.by_name("row", *VARIANT_COLUMNS, *REF_COLUMNS, require_all=False)
    )
    keys = pl.DataFrame({"row": file_rows}, {"row": table["row"].dtype})
    return keys.join(variants, "row", "left", maintain_order="left").drop("row")


def _build_outcomes(matches: pl.DataFrame, has_ld: np.ndarray, unusable_reason: str) -> pl.DataFrame:
    """Return `match` and `has_ld`, with `unusable_reason` as the match of a matched variant without LD."""
    has_ld_column = pl.lit(pl.Series(has_ld))
    is_unusable = (pl.col("column") >= 0) & ~has_ld_column
    return matches.select(
        match=pl.when(is_unusable).then(pl.lit(unusable_reason)).otherwise("match"), has_ld=has_ld_column
    )
