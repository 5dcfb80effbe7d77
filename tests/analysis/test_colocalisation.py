"""Colocalisation of two traits: the join, the evidence, the prior and the result."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fastcov as fc
from fastcov.analysis.colocalisation import (
    DEFAULT_PRIOR,
    PairStatus,
    SharingPrior,
    TraitLocus,
    compare_loci,
    compute_false_discovery_rates,
    evaluate_evidence,
    join_variants,
    learn_prior,
)
from fastcov.results.recording import compact_record, record_locus, select_stored_rows
from fastcov.study.coloc import has_coloc, run_bf_bf

VARIANT_COUNT = 200
ROWS = np.arange(VARIANT_COUNT)
LD = 0.95 ** np.abs(ROWS[:, None] - ROWS)
SE = 0.02


def simulate_z(effects, seed):
    noise = np.linalg.cholesky(LD) @ np.random.default_rng(seed).standard_normal(VARIANT_COUNT)
    return noise + sum(LD[cause] * effect for cause, effect in effects.items())


def fit_trait(z, rows=ROWS, is_flipped=False, **overrides):
    """Fit the variants `rows`, of which those in `is_flipped` count their other allele."""
    signs = np.where(is_flipped, -1, np.ones(VARIANT_COUNT))[rows]
    columns = {
        "beta": SE * z[rows] * signs,
        "se": SE,
        "ld": fc.LD(LD[np.ix_(rows, rows)] * np.outer(signs, signs), in_sample=True),
        "ids": [f"rs{row}" for row in rows],
        "chromosome": "1",
        "positions": 1000 + 100 * rows,
        "effect_alleles": np.where(signs > 0, "A", "G"),
        "other_alleles": np.where(signs > 0, "G", "A"),
    }
    return fc.finemap_signals(fc.Locus(**columns | overrides))


def build_published(log_bayes_factors, rows=None, **columns):
    """A trait whose variants are the `rows` that have a Bayes factor, by default."""
    log_bayes_factors = np.atleast_2d(log_bayes_factors)
    rows = np.flatnonzero(~np.isnan(log_bayes_factors[0])) if rows is None else rows
    variants = pl.DataFrame({"id": rows.astype(str), **columns})
    return TraitLocus.from_bayes_factors(variants, log_bayes_factors[:, rows])


def build_peak(causes, count=VARIANT_COUNT):
    log_bayes_factors = np.zeros(count)
    log_bayes_factors[causes] = 60
    return log_bayes_factors


def build_sites(*sites):
    columns = ["id", "position", "effect_allele", "other_allele", "ref"][: len(sites[0])]
    return TraitLocus.from_bayes_factors(
        pl.DataFrame(sites, columns, orient="row"), np.zeros(len(sites))
    ).keys


GWAS_Z = simulate_z({40: 12, 150: 9}, 0)
EQTL_Z = simulate_z({150: -18}, 1)


@pytest.fixture(scope="module")
def gwas():
    return fit_trait(GWAS_Z)


@pytest.fixture(scope="module")
def eqtl():
    return fit_trait(EQTL_Z)


def test_shared_secondary_signal_has_its_set_direction_and_ratio(gwas, eqtl):
    result = fc.colocalise_signals(gwas, eqtl)
    pair, *others = result.pairs
    assert result.verdict == "shared"
    assert 0.95 < pair.probability <= result.probability
    assert (pair.first_index, pair.second_index, pair.direction) == (1, 0, -1)
    assert "rs150" in pair.credible_set
    assert pair.effect_ratio == pytest.approx(-2, abs=3 * pair.effect_ratio_se)
    assert pair.effect_ratio_se == pytest.approx(np.hypot(1, 2) / 9, rel=0.3)
    assert max(other.probability for other in others) < 0.01
    low, middle, high = result.sensitivity.values()
    assert low < middle == result.probability < high


def test_distinct_causes_are_called_distinct(gwas):
    result = fc.colocalise_signals(gwas, fit_trait(simulate_z({95: 12}, 2)))
    assert (result.verdict, result.probability < 0.1) == ("distinct", True)


def test_trait_without_association_gives_cannot_tell(gwas):
    results = [fc.colocalise_signals(gwas, fit_trait(simulate_z({}, seed))) for seed in range(3, 8)]
    assert {result.verdict for result in results} == {"cannot tell"}


def test_weak_shared_cause_raises_the_weak_term(gwas):
    def compute_weak_term(effect):
        z = simulate_z({95: 12, 40: effect}, 2)
        return fc.colocalise_signals(gwas, fit_trait(z)).evidence.observed.weak

    assert compute_weak_term(3) > 1.5 * compute_weak_term(0)


def test_swapping_traits_inverts_only_the_ratio(gwas, eqtl):
    forward = fc.colocalise_signals(gwas, eqtl)
    backward = fc.colocalise_signals(eqtl, gwas)
    assert backward.probability == pytest.approx(forward.probability, abs=1e-12)
    assert backward.evidence.expected == pytest.approx(forward.evidence.expected)
    assert backward.pairs[0].credible_set == forward.pairs[0].credible_set
    assert backward.pairs[0].direction == forward.pairs[0].direction
    assert backward.pairs[0].effect_ratio == pytest.approx(1 / forward.pairs[0].effect_ratio)


def test_row_order_alleles_and_ids_change_nothing(gwas, eqtl):
    rng = np.random.default_rng(0)
    is_flipped = (rng.random(VARIANT_COUNT) < 0.5) | (ROWS == 150)
    ids = [f"other{row}" for row in ROWS]
    recoded = fit_trait(EQTL_Z, rng.permutation(ROWS), is_flipped, ids=ids, chromosome="chr1")
    expected = fc.colocalise_signals(gwas, eqtl)
    actual = fc.colocalise_signals(gwas, recoded)
    assert actual.probability == pytest.approx(expected.probability, abs=1e-6)
    assert actual.pairs[0].credible_set == expected.pairs[0].credible_set
    assert actual.pairs[0].effect_ratio == pytest.approx(expected.pairs[0].effect_ratio, rel=1e-5)


def test_opposite_trait_changes_only_the_direction(gwas, eqtl):
    result = fc.colocalise_signals(gwas, fit_trait(-EQTL_Z))
    assert result.probability == pytest.approx(fc.colocalise_signals(gwas, eqtl).probability, abs=1e-6)
    assert result.pairs[0].direction == 1


def test_untested_shared_cause_takes_part(gwas):
    tested = np.delete(ROWS, 150)
    ld = fc.LD(LD, [f"rs{row}" for row in ROWS], in_sample=True).align(tested)
    signals = fit_trait(EQTL_Z, tested, ld=ld)
    result = fc.colocalise_signals(gwas, signals)
    assert result.verdict == "shared"
    assert "rs150" in result.pairs[0].credible_set

    record = record_locus(signals)
    rows = select_stored_rows(record, signals.fit.posterior, has_annotations=False)
    stored = compact_record(record, signals.fit.posterior, rows).result
    assert fc.colocalise_signals(gwas, stored).probability == pytest.approx(result.probability, abs=1e-4)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"positions": 1100 + 100 * ROWS}, "different genome builds"),
        ({"positions": 9_000_000 + ROWS}, "different genome builds"),
        ({"chromosome": "2"}, "overlap too little"),
        ({"positions": None, "ids": [f"other{row}" for row in ROWS]}, "overlap too little"),
        ({"positions": None, "ids": None}, "cannot be joined"),
    ],
)
def test_traits_that_cannot_be_joined_are_refused(gwas, overrides, message):
    with pytest.raises(fc.InputError, match=message):
        fc.colocalise_signals(gwas, fit_trait(EQTL_Z, **overrides))


def test_bad_arguments_are_named(gwas):
    with pytest.raises(fc.InputError, match="`second` is a Locus"):
        fc.colocalise_signals(gwas, gwas[0].locus)
    with pytest.raises(fc.InputError, match="enrichment"):
        fc.colocalise_signals(gwas, gwas, enrichment=-1)


def test_join_uses_both_alleles_on_either_strand():
    first = build_sites(("a", 1, "A", "G"), ("b", 2, "A", "G"), ("c", 3, "A", "G"), ("d", 4, None, None))
    second = build_sites(("z", 4, "C", "T"), ("c", 3, "A", "C"), ("y", 2, "c", "t"), ("x", 1, "G", "A"))
    assert join_variants(first, second).first_matches.tolist() == [3, 2, -1, 0]


def test_join_tells_an_insertion_from_a_deletion():
    insertion = ("a", 1, "AT", "A", "A")
    deletion = ("b", 1, "AT", "A", "AT")
    both = build_sites(insertion, deletion)
    assert join_variants(both, build_sites(deletion, insertion)).first_matches.tolist() == [1, 0]


@pytest.mark.skipif(not has_coloc(), reason="needs Rscript with coloc 5")
def test_hypotheses_agree_with_coloc():
    def compute_factors(effects, seed):
        return fc.log_abf(simulate_z(effects, seed), SE)

    first = np.array([compute_factors({40: effect}, seed) for seed, effect in enumerate([0, 4, 6, 40])])
    second = np.array([compute_factors({cause: 5}, cause) for cause in (40, 43, 150)])
    first[:, 100:120] = np.nan
    second[:, 1::13] = np.nan
    (expected,) = run_bf_bf([(first, second)], p12=1e-5)
    evidence = compare_loci(build_published(first), build_published(second))
    actual = np.zeros_like(expected.hypotheses)
    for pair in evaluate_evidence(evidence, SharingPrior(1000)).pairs:
        actual[pair.first_index, pair.second_index] = pair.hypotheses
    is_compared = ~np.isnan(expected.hypotheses)
    assert is_compared.mean() >= 0.5
    np.testing.assert_allclose(actual[is_compared], expected.hypotheses[is_compared], rtol=0, atol=1e-9)


def test_one_certain_variant_is_shared_under_any_prior():
    trait = build_published(build_peak(7))
    assert evaluate_evidence(compare_loci(trait, trait), SharingPrior(1)).probability == pytest.approx(1)


def test_two_shared_causes_do_not_compete():
    trait = build_published([build_peak(ROWS[:10]), build_peak(ROWS[50:60])])
    pairs = evaluate_evidence(compare_loci(trait, trait)).pairs
    assert [pair.probability for pair in pairs] == pytest.approx([50 / 50.9, 50 / 50.9, 0, 0], abs=1e-6)


def test_missing_cause_is_never_evidence_against():
    first = build_published([build_peak(7), build_peak(20)])
    second = build_published(build_peak(8), np.delete(ROWS, 7))
    result = evaluate_evidence(compare_loci(first, second), SharingPrior(10))
    assert result.verdict == "cannot tell"
    assert result.pairs[0].probability == pytest.approx(10 / (10 + 198))

    untested = evaluate_evidence(compare_loci(build_published(build_peak(7)), second))
    assert (untested.status, untested.pairs) == (PairStatus.TOO_LITTLE_OVERLAP, ())
    assert np.isnan(untested.probability)


def test_published_effect_without_evidence_adds_nothing():
    first = build_published(build_peak(7))
    results = [
        evaluate_evidence(
            compare_loci(first, build_published([build_peak(8), *[np.zeros(VARIANT_COUNT)] * count]))
        )
        for count in (0, 9)
    ]
    assert results[1].probability == pytest.approx(results[0].probability)


@pytest.mark.parametrize("rare_count", [0, 600])
def test_learned_prior_gives_the_true_share_whatever_the_rare_null_variants(rare_count):
    """Causes are in 20 blocks of 10 perfect proxies. Of 400 pairs, 120 share; 1 in 20 others is in one block."""
    af = np.append(np.full(VARIANT_COUNT, 0.3), np.full(rare_count, 0.001))
    first, same, other = (
        build_published(build_peak(ROWS[start : start + 10], len(af)), af=af) for start in (0, 0, 10)
    )
    evidence = [compare_loci(first, same)] * (120 + 13) + [compare_loci(first, other)] * 267
    prior = learn_prior(evidence)
    assert prior.pair_count == 400
    assert prior.compute_probability(evidence[0].observed, evidence[0].expected) == pytest.approx(
        120 / 133, abs=0.01
    )
    assert learn_prior(evidence[:49]) == DEFAULT_PRIOR
    assert learn_prior([replace(evidence[0], status=PairStatus.DIFFERENT_BUILD)] * 60) == DEFAULT_PRIOR


@pytest.mark.parametrize(
    ("shared_counts", "saturation"), [((500, 500), 1), ((500, 200), 0), ((500, 333), 0.5)]
)
def test_learned_saturation_follows_how_sharing_varies_with_locus_size(shared_counts, saturation):
    """Of 1,000 pairs at each of two sizes of locus, some share one certain variant, and the rest have distinct ones."""
    evidence = []
    for variant_count, shared_count in zip((500, 2000), shared_counts, strict=True):
        first, other = (build_published(build_peak(cause, variant_count)) for cause in (0, 1))
        evidence += [compare_loci(first, first)] * shared_count
        evidence += [compare_loci(first, other)] * (1000 - shared_count)
    prior = learn_prior(evidence)
    assert prior.saturation == pytest.approx(saturation, abs=0.05)
    shares = [prior.compute_probability(pair.expected, pair.expected) for pair in (evidence[0], evidence[-1])]
    assert shares == pytest.approx(np.divide(shared_counts, 1000), abs=0.03)


def test_false_discovery_rates_keep_ties_together_and_skip_nan():
    rates = compute_false_discovery_rates([0.5, np.nan, 0.9, 1, 0.9])
    np.testing.assert_allclose(rates, [0.7 / 4, np.nan, 0.2 / 3, 0, 0.2 / 3])
