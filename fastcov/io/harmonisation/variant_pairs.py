"""Find the pairs of a study row and an LD source row that may be the same variant, as numeric arrays."""

from typing import NamedTuple

import numpy as np
import polars as pl

from fastcov.io.region import PLINK_CODES

MISSING_CODE = 0  # the code of a null string
_COMPLEMENTS = dict(zip("ACGT", "TGCA", strict=True))
_CHROMOSOME_STRIDE = 2.0**33  # exceeds any position


class AlleleTable(NamedTuple):
    """Properties of alleles, indexed by allele code.

    Attributes:
        length: The allele's length.
        complement: The code of its complement, or −1 if it is not a single base.
        is_insertion: Whether it is I.
        is_indel_code: Whether it is I or D.
    """

    length: np.ndarray
    complement: np.ndarray
    is_insertion: np.ndarray
    is_indel_code: np.ndarray


class VariantPairs(NamedTuple):
    """Candidate matches, with one element of each array for each pair. A missing frequency is NaN.

    Attributes:
        study_row: The row in the study.
        source_row: The row in the LD source.
        has_same_id: Whether the two rows have the same id.
        study_effect: The code of the study's effect allele.
        study_other: The code of its other allele.
        source_effect: The code of the allele that the source counts.
        source_other: The code of the source's other allele.
        study_af: The study's `af`.
        study_af_or_maf: The study's `af`, or else its `maf`.
        source_af: The source's `af`.
    """

    study_row: np.ndarray
    source_row: np.ndarray
    has_same_id: np.ndarray
    study_effect: np.ndarray
    study_other: np.ndarray
    source_effect: np.ndarray
    source_other: np.ndarray
    study_af: np.ndarray
    study_af_or_maf: np.ndarray
    source_af: np.ndarray

    def select_pairs(self, mask: np.ndarray) -> VariantPairs:
        """Return the pairs in `mask`."""
        return VariantPairs(*(values[mask] for values in self))

    @property
    def has_all_alleles(self) -> np.ndarray:
        """Whether both sides name their other allele."""
        return (self.study_other != MISSING_CODE) & (self.source_other != MISSING_CODE)


def find_candidate_pairs(study: pl.DataFrame, source: pl.DataFrame) -> tuple[VariantPairs, AlleleTable]:
    """Find every pair of rows with the same position, or with the same id if either side has no position."""
    study_rows, source_rows = _join_rows(study, source)
    alleles, codes = _encode_strings([study, source], "effect_allele", "other_allele")
    study_effect, source_effect, study_other, source_other = codes
    # PLINK 2 may list several other alleles, which count as missing.
    single_allele_codes = np.array(
        [MISSING_CODE if "," in allele else code for code, allele in enumerate(alleles)]
    )
    study_ids = _get_strings(study, "id").gather(study_rows)
    source_ids = _get_strings(source, "id").gather(source_rows)
    af = _get_floats(study, "af")[study_rows]
    maf = _get_floats(study, "maf")[study_rows]
    pairs = VariantPairs(
        study_row=study_rows,
        source_row=source_rows,
        has_same_id=study_ids.eq_missing(source_ids).to_numpy(),
        study_effect=study_effect[study_rows],
        study_other=single_allele_codes[study_other[study_rows]],
        source_effect=source_effect[source_rows],
        source_other=single_allele_codes[source_other[source_rows]],
        study_af=af,
        study_af_or_maf=np.where(np.isnan(af), maf, af),
        source_af=_get_floats(source, "af")[source_rows],
    )
    return pairs, _build_allele_table(alleles)


def _join_rows(study: pl.DataFrame, source: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    names, chromosome_codes = _encode_strings([study, source], "chromosome")
    _, canonical_codes = np.unique([PLINK_CODES.get(name, name) for name in names], return_inverse=True)
    study_positions = _get_floats(study, "position")
    source_positions = _get_floats(source, "position")
    study_keys, source_keys = (
        np.where(codes == MISSING_CODE, np.nan, canonical_codes[codes] * _CHROMOSOME_STRIDE + positions)
        for codes, positions in zip(chromosome_codes, (study_positions, source_positions), strict=True)
    )
    position_pairs = _join_keys(study_keys, source_keys)
    needs_id = np.isnan(study_keys) | np.isnan(source_positions).all()
    if not needs_id.any():
        return position_pairs
    _, id_codes = _encode_strings([study, source], "id")
    study_keys, source_keys = (np.where(codes == MISSING_CODE, np.nan, codes) for codes in id_codes)
    id_pairs = _join_keys(np.where(needs_id, study_keys, np.nan), source_keys)
    study_rows, source_rows = np.hstack([position_pairs, id_pairs])
    return study_rows, source_rows


def _join_keys(left_keys: np.ndarray, right_keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the left and right indices of every pair of equal keys. NaN equals nothing."""
    order = np.argsort(right_keys, kind="stable")
    sorted_keys = right_keys[order]
    starts = sorted_keys.searchsorted(left_keys, "left")
    ends = sorted_keys.searchsorted(left_keys, "right")
    counts = (ends - starts) * ~np.isnan(left_keys)
    sorted_indices = np.repeat(starts - counts.cumsum() + counts, counts) + np.arange(counts.sum())
    return np.repeat(np.arange(len(left_keys)), counts), order[sorted_indices]


def _get_strings(table: pl.DataFrame, name: str) -> pl.Series:
    return table[name] if name in table else pl.Series(dtype=pl.String).clear(table.height)


def _get_floats(table: pl.DataFrame, name: str) -> np.ndarray:
    return table[name].cast(pl.Float64).to_numpy() if name in table else np.full(table.height, np.nan)


def _encode_strings(tables: list[pl.DataFrame], *names: str) -> tuple[list[str], list[np.ndarray]]:
    """Return the distinct strings in these columns, and for each name and table an array of indices into them."""
    columns = [_get_strings(table, name).cast(pl.String) for name in names for table in tables]
    values = pl.concat(columns)
    categories = values.unique().drop_nulls()
    codes = values.cast(pl.Enum(categories)).to_physical().to_numpy() + 1.0
    codes = np.nan_to_num(codes, nan=MISSING_CODE).astype(int)
    return ["", *categories.to_list()], np.split(codes, np.cumsum(list(map(len, columns[:-1]))))


def _build_allele_table(alleles: list[str]) -> AlleleTable:
    """Indels have no complement, since their anchor base would move as well."""
    base_codes = {allele: code for code, allele in enumerate(alleles) if allele in _COMPLEMENTS}
    unused_code = len(alleles)  # for a complement that neither side has
    complements = [
        base_codes.get(_COMPLEMENTS[allele], unused_code) if allele in base_codes else -1
        for allele in alleles
    ]
    return AlleleTable(
        length=np.array([len(allele.encode()) for allele in alleles]),
        complement=np.array(complements),
        is_insertion=np.array([allele == "I" for allele in alleles]),
        is_indel_code=np.array([allele in ("I", "D") for allele in alleles]),
    )
