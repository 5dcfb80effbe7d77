import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcov.io.harmonisation.matching import harmonise_variants

COMPLEMENT = str.maketrans("ACGT", "TGCA")


def build_variants(rows):
    schema = {"position": pl.Int32, "effect_allele": pl.String, "other_allele": pl.String, "af": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").with_columns(chromosome=pl.lit("1"))


@given(
    st.lists(st.tuples(st.sampled_from(["AC", "AG", "TC", "GT"]), st.booleans(), st.booleans()), min_size=1),
    st.randoms(),
)
def test_recovers_swaps_strand_flips_and_order(sites, random):
    panel = [(index, *alleles, None) for index, (alleles, _, _) in enumerate(sites)]
    study = []
    for index, (alleles, swapped, other_strand) in enumerate(sites):
        alleles = alleles.translate(COMPLEMENT) if other_strand else alleles
        study.append((index, *(alleles[::-1] if swapped else alleles), None))
    random.shuffle(study)
    matches = harmonise_variants(build_variants(study), build_variants(panel))
    assert matches["column", "flipped"].rows() == [(index, sites[index][1]) for index, *_ in study]


@pytest.mark.parametrize(
    ("neighbours", "neighbour_af", "af", "expected_match"),
    [
        (["AG", "AG"], 0.1, None, "exact"),
        (["AG", "AG"], 0.1, 0.1, "exact"),
        (["AG", "AG"], 0.1, 0.9, "strand-flipped and swapped"),
        (["AG", "AG"], 0.9, 0.9, "exact"),  # the file's frequencies are of the other allele
        (["TC", "TC"], 0.1, None, "strand-flipped and swapped"),
        (["AG", "TC"], 0.1, 0.1, "exact"),
        (["AG", "TC"], 0.1, 0.9, "strand-flipped and swapped"),
        (["AG", "TC"], 0.1, 0.5, "strand unknown"),
    ],
)
def test_palindromic_strand_from_frequency_or_neighbours(neighbours, neighbour_af, af, expected_match):
    panel = build_variants([(0, "A", "T", 0.1), (1, "A", "G", 0.1), (2, "A", "G", 0.1)])
    study = build_variants(
        [(0, "A", "T", af), (1, *neighbours[0], neighbour_af), (2, *neighbours[1], neighbour_af)]
    )
    column = -1 if expected_match == "strand unknown" else 0
    assert harmonise_variants(study, panel).row(0) == (column, "swapped" in expected_match, expected_match)


def test_single_allele_matches_only_if_unambiguous():
    panel = build_variants(
        [
            (1, "A", "G", None),
            (2, "C", "G", None),
            (2, "T", "G", None),
            (3, "C", "G", None),
            (3, "T", "G", None),
        ]
    )
    study = build_variants([(1, "G", None, None), (2, "G", None, None), (3, "T", None, None)])
    assert harmonise_variants(study, panel).rows() == [
        (0, True, "swapped"),
        (-1, False, "ambiguous"),
        (4, False, "exact"),
    ]


@pytest.mark.parametrize(
    ("flipped_count", "expected_match"),
    [(0, "exact"), (5, "strand unknown"), (10, "strand-flipped and swapped")],
)
def test_palindromic_variants_can_have_another_strand_than_the_rest(flipped_count, expected_match):
    """The first variant's frequency fits either strand, so it follows the other A/T variants."""
    frequencies = [0.45] + [0.3] * 10
    others = [(index, "A", "G", 0.2) for index in range(20, 30)]
    panel = build_variants([(index, "A", "T", af) for index, af in enumerate(frequencies)] + others)
    rows = [
        (index, "A", "T", 1 - af if 0 < index <= flipped_count else af)
        for index, af in enumerate(frequencies)
    ]
    matches = harmonise_variants(build_variants(rows + others), panel)
    assert matches["match"][0] == expected_match
    assert matches["flipped"][1:].to_list() == [True] * flipped_count + [False] * (20 - flipped_count)
