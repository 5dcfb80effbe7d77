"""Flags: each violated assumption is reported, with a next step."""

import naive
import numpy as np
import pytest

import fastcov as fc

GENOTYPES = naive.simulate_genotypes(120, 3400)
R = naive.compute_correlations(GENOTYPES[400:])
PANEL = fc.LD.from_genotypes(GENOTYPES[:400])
AF = GENOTYPES.mean(axis=0) / 2
TAGGED = int((R**2 > 0.8).sum(axis=0).argmax())


def make_locus(z, ld=PANEL, **options):
    return fc.Locus(z=z, af=AF, ld=ld, **{"n_cases": 25_000, "n_controls": 25_000} | options)


def get_flag_codes(result):
    return {flag.code for flag in result.flags}


def fit_signals(locus):
    return fc.finemap_signals(locus, n_sims=400, n_threads=1)


def simulate_single_causes(n, rng):
    causal = rng.integers(120, size=n)
    return zip(causal, rng.uniform(6, 30, (n, 1)) * R[causal] + naive.draw_noise(R, n, rng), strict=True)


def test_external_ld_rarely_flags_a_clean_locus_and_shuffled_ld_is_flagged():
    rng = np.random.default_rng(0)
    studies = [z for _, z in simulate_single_causes(300, rng)]
    clean = [fit_signals(make_locus(z)) for z in studies]
    assert np.mean([any(result.flags for result in results) for results in clean]) <= 0.05
    assert np.mean([len(results) > 1 for results in clean]) <= 0.05
    shuffled = [
        fit_signals(make_locus(z, PANEL.select_variants(rng.permutation(120)))) for z in studies[:100]
    ]
    assert np.mean([any(result.flags for result in results) for results in shuffled]) >= 0.9


def test_two_causal_variants_are_both_detected():
    rng = np.random.default_rng(0)
    is_detected = []
    for noise in naive.draw_noise(R, 200, rng):
        first = rng.integers(120)
        causal = [first, rng.choice(np.flatnonzero(R[first] ** 2 < 0.25))]
        results = fit_signals(make_locus(rng.uniform(8, 12, 2) * rng.choice([-1, 1], 2) @ R[causal] + noise))
        is_detected += list(np.isin(causal, np.concatenate([result.corrected.indices for result in results])))
    assert np.mean(is_detected) >= 0.9


def test_finemap_alone_flags_a_second_signal_which_conditioning_separates():
    other = int(np.abs(np.abs(R[TAGGED]) - 0.3).argmin())
    z = 14 * R[TAGGED] + 10 * R[other]
    in_sample_locus = fc.Locus(
        z=z, af=GENOTYPES[400:].mean(axis=0) / 2, n=30_000, ld=fc.LD.from_genotypes(GENOTYPES[400:])
    )
    assert "second_signal" in get_flag_codes(fc.finemap(in_sample_locus))
    assert "second_signal" in get_flag_codes(fc.finemap_signals(in_sample_locus, max_signals=1)[0])
    first, second = fc.finemap_signals(in_sample_locus)
    assert (TAGGED in first.standard.indices, other in second.standard.indices) == (True, True)
    assert not first.flags + second.flags
    assert len(fc.finemap_signals(fc.Locus(neg_log10_p=z**2 / 4.6, ld=R))) == 1


def test_more_signals_are_advised_only_if_max_signals_was_the_limit():
    ld = naive.make_ar1_matrix(40)
    unsigned = fc.Locus(neg_log10_p=(20 * ld[0] + 12 * ld[35]) ** 2 / 4.6, ld=ld)
    for max_signals, advice in ((1, "Allow more signals"), (5, "needs signs")):
        (result,) = fc.finemap_signals(unsigned, max_signals=max_signals)
        assert advice in next(flag.next_step for flag in result.flags if flag.code == "second_signal")


def test_too_few_simulations_for_an_error_are_flagged():
    assert [
        "few_simulations" in get_flag_codes(fc.finemap(naive.simulate_locus(9), n_sims=n)) for n in (10, 50)
    ] == [
        True,
        False,
    ]


def test_variant_with_lower_sample_size_is_flagged():
    sample_fraction = np.where(np.arange(120) == TAGGED, 0.8, 1)
    result = fc.finemap(
        make_locus(
            25 * R[TAGGED] * np.sqrt(sample_fraction),
            n_cases=25_000 * sample_fraction,
            n_controls=25_000 * sample_fraction,
        )
    )
    assert [(flag.code, flag.variants) for flag in result.flags] == [("uneven_n", (str(TAGGED),))]


def test_flag_changes_no_set():
    z = 12 * R[TAGGED]
    unflagged, flagged = (
        fc.finemap(make_locus(z, chromosome=name, positions=32_000_000 + 100 * np.arange(120)))
        for name in "56"
    )
    assert (get_flag_codes(unflagged), get_flag_codes(flagged)) == (set(), {"mhc"})
    assert unflagged.corrected.to_dict() == flagged.corrected.to_dict()


def test_sign_errors_are_flagged_and_not_reported_as_signals():
    z = 12 * R[TAGGED]
    proxy = int(np.abs(R[TAGGED] ** 2 - 0.7).argmin())
    z[proxy] *= -1
    (result,) = fc.finemap_signals(make_locus(z))
    assert next(flag for flag in result.flags if flag.code == "sign_errors").variants == (str(proxy),)


@pytest.mark.parametrize(("factor", "code"), [(-1, "sign_errors"), (0, "ld_mismatch")])
def test_variant_inconsistent_with_proxies_is_not_a_signal(factor, code):
    ld = np.kron([[1, 0.3], [0.3, 1]], 0.9 + 0.1 * np.eye(5))
    z = 30 * ld[0] * np.where(np.arange(10) == 6, factor, 1)
    (result,) = fc.finemap_signals(fc.Locus(z=z, se=0.02, ld=ld))
    assert [(flag.code, flag.variants) for flag in result.flags] == [(code, ("6",))]


@pytest.mark.parametrize(
    ("effect", "options", "code"),
    [
        (2, {}, "weak_signal"),
        (12, {"chromosome": "chr6", "positions": 32_000_000 + 100 * np.arange(120)}, "mhc"),
        (3, {}, "diffuse"),
        (12, {"ld": fc.LD.from_genotypes(np.repeat(GENOTYPES[:40], 10, axis=0))}, "panel_mismatch"),
        (12, {"positions": 3000 * np.arange(120)}, "sparse"),
        (12, {"ld": PANEL.align(np.where(np.arange(120) == TAGGED, -1, np.arange(120)))}, "missing_ld"),
    ],
)
def test_violated_assumption_is_flagged_with_a_next_step(effect, options, code):
    result = fc.finemap(make_locus(effect * R[TAGGED] + 0.3 * (np.arange(120) == TAGGED), **options))
    assert code in get_flag_codes(result)
    assert all(flag.finding and flag.next_step for flag in result.flags)


def test_clean_locus_passes_every_check():
    result = fc.finemap(
        make_locus(12 * R[TAGGED], chromosome="6", positions=50_000_000 + 100 * np.arange(120))
    )
    assert {check.code for check in result.checks if check.verdict != "passed"} == {"few_simulations"}
    assert {check.verdict for check in result.run_all_checks()} == {"passed"}


def test_probable_untested_cause_is_flagged():
    tested = np.flatnonzero(np.arange(120) != TAGGED)
    ld = fc.LD(R, ids=[f"rs{k}" for k in range(120)], in_sample=True).align(tested)
    (flag,) = fc.finemap(fc.Locus(z=40 * R[TAGGED, tested], se=0.02, ld=ld)).flags
    assert (flag.code, flag.variants) == ("untested", (f"rs{TAGGED}",))


def test_very_rare_lead_that_is_probably_no_signal_is_flagged():
    z = np.r_[5.8, np.random.default_rng(0).standard_normal(199)]
    result = fc.finemap(fc.Locus(z=z, af=np.r_[3e-4, np.full(199, 0.3)], n=10_000, ld=np.eye(200)))
    assert "weak_signal" in get_flag_codes(result)


def test_coverage_is_unknown_when_the_whole_signal_lacks_ld():
    z = np.r_[30, 9 * naive.make_ar1_matrix(9)[5]]
    result = fc.finemap(fc.Locus(z=z, se=0.02, ld=fc.LD(naive.make_ar1_matrix(9)).align(np.arange(-1, 9))))
    assert (result.corrected.ids, result.mass_without_ld) == (["0"], 1)
    assert np.isnan(result.standard.coverage)
    assert "a signal at 6" in result.flags[0].message


def test_lead_with_no_prior_does_not_hide_a_second_signal():
    ld = naive.make_ar1_matrix(40)
    results = fc.finemap_signals(fc.Locus(z=20 * ld[0] + 9 * ld[35], se=0.02, ld=ld, prior=np.arange(40) > 0))
    assert [result.lead for result in results] == ["1", "35"]
