"""Match a study's variants to those of its LD, and find which allele each side counts."""

import numpy as np
import polars as pl

from fastcov.data.frequency_allele import (
    FREQUENCY_TOLERANCE,
    MIN_AGREEMENT,
    MIN_INFORMATIVE_VARIANTS,
    compute_agreement,
    compute_maf_difference,
    compute_orientation_votes,
)
from fastcov.io.harmonisation.variant_pairs import (
    MISSING_CODE,
    AlleleTable,
    VariantPairs,
    find_candidate_pairs,
)
from fastcov.io.variant_id_parser import parse_id_positions

# The values of the `match` column.
EXACT = "exact"
SWAPPED = "swapped"
STRAND = "strand-flipped"
STRAND_SWAPPED = "strand-flipped and swapped"
UNCHECKED = "alleles unchecked"
IN_ORDER = "by row order"
BY_FREQUENCY = "swapped by frequency"
SIGN_UNKNOWN = "sign unknown"
ABSENT = "absent"
OTHER_ALLELES = "other alleles"
AMBIGUOUS = "ambiguous"
STRAND_UNKNOWN = "strand unknown"
MONOMORPHIC = "monomorphic"
NOT_A_NUMBER = "NaN"
NO_LD = "no LD"

# In arrays, a match is coded as its index in this list. The order matters: same-strand matches come first,
# then the other usable ones, and from STRAND_UNKNOWN on the failures.
_MATCH_KINDS = [
    *(EXACT, SWAPPED, UNCHECKED),
    *(STRAND, STRAND_SWAPPED, BY_FREQUENCY),
    *(STRAND_UNKNOWN, SIGN_UNKNOWN, OTHER_ALLELES, AMBIGUOUS, ABSENT),
]
_EXACT, _SWAPPED, _UNCHECKED, _STRAND, _STRAND_SWAPPED, _BY_FREQUENCY = range(6)
_STRAND_UNKNOWN, _SIGN_UNKNOWN, _OTHER_ALLELES, _AMBIGUOUS, _ABSENT = range(6, 11)
_IS_FLIPPED = np.isin(_MATCH_KINDS, [SWAPPED, STRAND_SWAPPED, BY_FREQUENCY])


def harmonise_variants(study: pl.DataFrame, source: pl.DataFrame, *, signed: bool = True) -> pl.DataFrame:
    """Match variants by position where both sides have one, and otherwise by id.

    If both sides have `af`, it resolves the strand of A/T and C/G variants, the choice between an insertion and
    a deletion, and the sign of variants without alleles.

    Args:
        study: The variants to match, with any of id, chromosome, position, the alleles, `af` and `maf`.
        source: The variants to match them to, with the same kinds of column.
        signed: Whether to reject a match whose sign cannot be determined.

    Returns:
        For each row of `study`: its `column`, which is its row in `source` or −1; whether its alleles are
        `flipped` there; and the kind of `match`.
    """
    if "position" not in source and "position" in study and "id" in source:
        shared_id_count = study["id"].is_in(source["id"].implode()).sum() if "id" in study else 0
        if shared_id_count <= min(study.height, source.height) / 2:
            source = parse_id_positions(source)
    pairs, alleles = find_candidate_pairs(study, source)
    kinds = _classify_pairs(pairs, alleles)
    row_kinds = np.full(study.height, _ABSENT)
    row_kinds[pairs.study_row] = _OTHER_ALLELES
    row_kinds[pairs.study_row[kinds != _OTHER_ALLELES]] = _AMBIGUOUS
    is_selected = _select_pairs(pairs, kinds, alleles, ~_find_false_indel_pairs(pairs, kinds, alleles))
    pairs = pairs.select_pairs(is_selected)
    kinds = kinds[is_selected]
    if signed:
        kinds = _resolve_strands(pairs, kinds, alleles)
        kinds = _resolve_unchecked_signs(pairs, kinds)
    row_kinds[pairs.study_row] = kinds
    columns = np.full(study.height, -1)
    columns[pairs.study_row] = np.where(kinds < _STRAND_UNKNOWN, pairs.source_row, -1)
    return pl.DataFrame(
        {
            "column": columns,
            "flipped": _IS_FLIPPED[row_kinds],
            "match": pl.Series(_MATCH_KINDS).gather(row_kinds),
        }
    )


def lookup_panel_af(matches: pl.DataFrame, frequencies: np.ndarray) -> pl.Series:
    """Return the source's `frequencies` of the study's effect alleles, with null for unmatched variants."""
    af = np.append(frequencies, np.nan)[matches["column"].to_numpy()]
    return pl.Series("panel_af", np.where(matches["flipped"], 1 - af, af), nan_to_null=True)


def _orient_source_af(pairs: VariantPairs, kinds: np.ndarray) -> np.ndarray:
    return np.where(_IS_FLIPPED[kinds], 1 - pairs.source_af, pairs.source_af)


def _classify_pairs(pairs: VariantPairs, alleles: AlleleTable) -> np.ndarray:
    """Return the kind of match of each pair, from its alleles alone."""
    effect = pairs.study_effect
    other = pairs.study_other
    source_has_other = pairs.source_other != MISSING_CODE

    def is_compatible(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """A missing allele is compatible with any."""
        first_matches = (first == pairs.source_effect) | (first == MISSING_CODE)
        second_matches = (second == pairs.source_other) | (second == MISSING_CODE) | ~source_has_other
        return first_matches & second_matches

    # Older meta-analyses write an indel's longer and shorter alleles as I and D.
    length_change = (
        alleles.length[pairs.source_effect] - alleles.length[pairs.source_other]
    ) * source_has_other
    is_coded_indel = (
        alleles.is_indel_code[effect]
        & (alleles.is_indel_code[other] | (other == MISSING_CODE))
        & (length_change != 0)
    )
    is_exact_indel = is_coded_indel & (alleles.is_insertion[effect] == (length_change > 0))
    effect_complement = alleles.complement[effect]
    other_complement = alleles.complement[other]
    conditions = {
        _UNCHECKED: (effect == MISSING_CODE) | (pairs.source_effect == MISSING_CODE),
        _EXACT: is_compatible(effect, other) | is_exact_indel,
        _SWAPPED: is_compatible(other, effect) | is_coded_indel,
        _STRAND: pairs.has_all_alleles & is_compatible(effect_complement, other_complement),
        _STRAND_SWAPPED: pairs.has_all_alleles & is_compatible(other_complement, effect_complement),
    }
    return np.select(list(conditions.values()), list(conditions), _OTHER_ALLELES)


def _count_by_key(keys: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """For each element of `keys`, count the elements in `mask` with the same key."""
    return np.bincount(keys, mask)[keys]


def _find_false_indel_pairs(pairs: VariantPairs, kinds: np.ndarray, alleles: AlleleTable) -> np.ndarray:
    """Mask the wrong pair where a row matches one variant exactly and another swapped, as with T/TG and TG/T.

    Frequencies decide, then ids, then the study's order of alleles at SNPs. If none does, both are masked.
    """
    rows = pairs.study_row
    is_exact = kinds == _EXACT
    is_swapped = kinds == _SWAPPED
    is_candidate = (is_exact | is_swapped) & pairs.has_all_alleles
    is_conflicting = (
        is_candidate
        & (_count_by_key(rows, is_candidate & is_exact) > 0)
        & (_count_by_key(rows, is_candidate & is_swapped) > 0)
    )
    if not is_conflicting.any():
        return is_conflicting
    is_unambiguous = is_candidate & ~is_conflicting

    panel_af = _orient_source_af(pairs, kinds)
    difference = compute_maf_difference(pairs.study_af_or_maf, pairs.source_af)
    if (
        compute_agreement(compute_orientation_votes(pairs.study_af, panel_af)[is_unambiguous])
        >= MIN_AGREEMENT
    ):
        difference = np.where(np.isnan(pairs.study_af), difference, np.abs(pairs.study_af - panel_af))
    min_difference = np.full(rows.max() + 1, np.nan)
    max_difference = np.full(rows.max() + 1, np.nan)
    np.fmin.at(min_difference, rows[is_conflicting], difference[is_conflicting])
    np.fmax.at(max_difference, rows[is_conflicting], difference[is_conflicting])
    is_resolved_by_frequency = (max_difference - min_difference)[rows] > FREQUENCY_TOLERANCE

    has_same_id_pair = _count_by_key(rows, is_conflicting & pairs.has_same_id) > 0
    has_other_id_pair = _count_by_key(rows, is_conflicting & ~pairs.has_same_id) > 0

    is_snp = (alleles.length[pairs.study_effect] == 1) & (alleles.length[pairs.study_other] == 1)
    is_reference_snp = is_unambiguous & is_snp
    swapped_fraction = is_swapped[is_reference_snp].mean() if is_reference_snp.any() else 0
    if swapped_fraction > 0.95:
        fits_allele_order = is_swapped
    else:
        # A study that lists both variants also distinguishes them by the order of their alleles.
        study_has_both = _count_by_key(pairs.source_row, is_conflicting) > 1
        fits_allele_order = is_exact & (study_has_both | (swapped_fraction < 0.05))

    is_correct = np.select(
        [is_resolved_by_frequency, has_same_id_pair & has_other_id_pair],
        [difference == min_difference[rows], pairs.has_same_id],
        fits_allele_order,
    )
    return is_conflicting & ~is_correct


def _select_pairs(
    pairs: VariantPairs, kinds: np.ndarray, alleles: AlleleTable, is_allowed: np.ndarray
) -> np.ndarray:
    """Select exact matches first, then each weaker kind among the remaining rows, if unique on both sides."""
    study_rows = pairs.study_row
    source_rows = pairs.source_row
    is_certain = (
        is_allowed & (kinds == _EXACT) & pairs.has_all_alleles & ~alleles.is_indel_code[pairs.study_effect]
    )
    order = np.lexsort((source_rows, ~pairs.has_same_id, study_rows))
    order = order[is_certain[order]]
    is_selected = np.zeros(len(kinds), bool)
    is_selected[order[np.diff(study_rows[order], prepend=-1) > 0]] = True  # each study row's first pair
    for is_in_tier in (kinds <= _UNCHECKED, (kinds == _STRAND) | (kinds == _STRAND_SWAPPED)):
        if not (is_in_tier & ~is_selected).any():
            continue
        for is_eligible in (is_in_tier & pairs.has_same_id, is_in_tier):
            is_available = (
                is_allowed
                & is_eligible
                & (_count_by_key(study_rows, is_selected) == 0)
                & (_count_by_key(source_rows, is_selected) == 0)
            )
            is_selected |= (
                is_available
                & (_count_by_key(study_rows, is_available) == 1)
                & (_count_by_key(source_rows, is_available) == 1)
            )
    return is_selected


def _resolve_strands(pairs: VariantPairs, kinds: np.ndarray, alleles: AlleleTable) -> np.ndarray:
    """A/T and C/G variants match on either strand: follow their frequencies, or else the other variants."""
    is_checked = kinds != _UNCHECKED
    is_palindromic = (alleles.complement[pairs.source_effect] == pairs.source_other) & is_checked
    is_snp = (alleles.complement[pairs.study_effect] >= 0) & (alleles.complement[pairs.study_other] >= 0)
    has_known_strand = ~is_palindromic & is_snp & is_checked
    flipped_fraction = (kinds[has_known_strand] >= _STRAND).mean() if has_known_strand.any() else 0
    panel_af = _orient_source_af(pairs, kinds)
    votes = compute_orientation_votes(pairs.study_af, panel_af)
    # `af` may be of either allele, unless the variants of known strand confirm it.
    is_af_confirmed = compute_agreement(votes[has_known_strand]) >= MIN_AGREEMENT
    if not is_af_confirmed:
        votes[:] = 0
    # Aligning a file to a reference by its alleles leaves these variants as they were, so their own frequencies
    # can show another strand than the rest.
    palindromic_fraction = 1 - compute_agreement(votes[is_palindromic], MIN_INFORMATIVE_VARIANTS)
    if flipped_fraction <= 0.02 and palindromic_fraction > 1 - MIN_AGREEMENT:  # false for NaN
        flipped_fraction = palindromic_fraction
    if flipped_fraction <= 0.02:  # one strand: only a difference over 0.5 overrules the alleles
        votes = np.where((votes < 0) & (np.abs(pairs.study_af - panel_af) > 0.5), -1, 1)
    elif flipped_fraction >= 0.98:
        votes[votes == 0] = -1
    flipped_kinds = np.select([kinds == _EXACT, kinds == _SWAPPED], [_STRAND_SWAPPED, _STRAND], kinds)
    return np.select([~is_palindromic | (votes > 0), votes < 0], [kinds, flipped_kinds], _STRAND_UNKNOWN)


def _resolve_unchecked_signs(pairs: VariantPairs, kinds: np.ndarray) -> np.ndarray:
    """Without alleles, assume that the LD counts the effect allele, unless the frequencies show otherwise."""
    is_unchecked = kinds == _UNCHECKED
    votes = compute_orientation_votes(pairs.study_af, pairs.source_af)
    has_similar_maf = compute_maf_difference(pairs.study_af, pairs.source_af) < FREQUENCY_TOLERANCE
    agreement = compute_agreement(votes[is_unchecked & has_similar_maf], MIN_INFORMATIVE_VARIANTS)
    may_be_maf = not (pairs.study_af > 0.5).any()  # minor allele frequencies do not determine signs
    if may_be_maf or not 0.05 < agreement < 0.95:
        return kinds
    return np.select([~is_unchecked | (votes > 0), votes < 0], [kinds, _BY_FREQUENCY], _SIGN_UNKNOWN)
