"""Studies that share their causes, each with its own samples."""

import json

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastcov as fc
from fastcov.simulation.multi_study import SimulatedStudy, simulate_studies

IDS = np.array([f"rs{k}" for k in range(150)])
ALL_VARIANTS = np.arange(150)
FIRST = naive.simulate_genotypes(150, 2500)
# Another ancestry: the same variants, on other haplotypes.
GENOTYPES = FIRST, FIRST[:, np.random.default_rng(0).permutation(150)]
R = [naive.compute_correlations(genotypes[500:]) for genotypes in GENOTYPES]
PANELS = [fc.LD.from_genotypes(genotypes[:500], IDS) for genotypes in GENOTYPES]
TAGGED = int((R[0] ** 2 > 0.95).sum(axis=0).argmax())


def make_study(study_index, z, tested=ALL_VARIANTS, listed=False):
    af = GENOTYPES[study_index][500:].mean(axis=0) / 2
    ignored = None if listed else ALL_VARIANTS
    return fc.Locus(
        z=z[tested], af=af[tested], ids=IDS[tested], ld=PANELS[study_index].align(tested, ignored=ignored)
    )


def run_finemap(loci, **options):
    return fc.finemap_signals(loci, **{"n_sims": 200, "n_threads": 1} | options)


def simulate_study_z(causes, effects, rng):
    return [
        np.dot(study_effects, r[causes]) + naive.draw_noise(r, 1, rng)[0]
        for r, study_effects in zip(R, effects, strict=True)
    ]


@pytest.mark.parametrize("shared", [True, False])
def test_second_ancestry_shrinks_sets(shared):
    rng = np.random.default_rng(0)
    single_study = []
    multi_study = []
    is_covered = []
    has_extra_signal = []
    for _ in range(100):
        cause = rng.integers(150)
        effect = rng.uniform(7, 12)
        first, second = simulate_study_z([cause], [[effect], [shared * effect / 2]], rng)
        signals = run_finemap([make_study(0, first), make_study(1, second)])
        single_study.append(run_finemap(make_study(0, first))[0].corrected.size)
        multi_study.append(signals[0].corrected.size)
        is_covered.append(IDS[cause] in signals[0].corrected.ids)
        has_extra_signal.append(len(signals) > 1)
    assert np.mean(is_covered) >= 0.92
    assert np.mean(has_extra_signal) <= 0.03
    assert np.mean(multi_study) / np.mean(single_study) < (0.55 if shared else 1.15)


def test_variant_missing_from_one_study():
    proxy = next(k for k in np.argsort(-np.abs(R[0][TAGGED])) if k != TAGGED)
    first = 9 * R[0][TAGGED]
    second = 6 * R[1][TAGGED]
    single_study = run_finemap(make_study(0, first))[0]
    (both,) = run_finemap([make_study(0, first), make_study(1, second, np.delete(ALL_VARIANTS, proxy))])
    assert single_study.posterior[proxy] > 0.02
    assert both.posterior[proxy] == pytest.approx(single_study.posterior[proxy], rel=0.25)
    assert both.pp[proxy] == pytest.approx(single_study.pp[proxy])
    assert run_finemap([make_study(0, first), make_study(1, second)]).pip[proxy] < 0.01


def test_ancestry_specific_variants():
    common = np.flatnonzero((R[0][TAGGED] ** 2 > 0.3) | (ALL_VARIANTS % 2 == 0))
    (signal,) = run_finemap([make_study(0, 9 * R[0][TAGGED], common), make_study(1, 0.1 * R[1][0])])
    assert signal.posterior[len(common) :].sum() < 0.1
    assert signal.pp[len(common) :].sum() < 0.25


def test_per_study_evidence():
    other = int(np.abs(R[0][TAGGED] ** 2 + R[1][TAGGED] ** 2).argmin())
    signals = run_finemap(
        [make_study(0, 14 * R[0][TAGGED]), make_study(1, 5 * R[1][TAGGED] - 9 * R[1][other])]
    )
    assert [IDS[k] in signal.corrected.ids for k, signal in zip((TAGGED, other), signals, strict=True)] == [
        True
    ] * 2
    shared, specific = ([evidence.log_bayes_factor for evidence in signal.studies] for signal in signals)
    assert min(shared) > 3 > 0 > specific[0]
    assert signals[1].studies[1].marginal_z == pytest.approx(-9, abs=1)
    assert not run_finemap(make_study(0, 14 * R[0][TAGGED]))[0].studies


def test_replicates_match_reference_simulation():
    rng = np.random.default_rng(0)
    effects = (5, 2)
    slope = 0.45
    rules = np.array([[np.zeros(150), np.full(150, slope)]])
    studies = [
        SimulatedStudy(fc.LD(r), np.full(150, mu), rules, ALL_VARIANTS >= 0)
        for r, mu in zip(R, effects, strict=True)
    ]
    posterior = np.isin(ALL_VARIANTS, [TAGGED, 7]) / 2
    _, (tally,) = simulate_studies(studies, posterior, np.zeros(150), 5.0, 20_000, 0.95, rng)
    causes = rng.choice([TAGGED, 7], 20_000)
    z = np.array(
        [
            rng.normal(mu, 1, (20_000, 1)) * r[causes] + naive.draw_noise(r, 20_000, rng)
            for r, mu in zip(R, effects, strict=True)
        ]
    )
    logs = slope * np.square(z).sum(axis=0) + 1e-3 * rng.random((20_000, 150))
    pp = np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
    preceding_mass = (pp * (pp > pp[np.arange(20_000), causes, None])).sum(axis=1)[
        np.abs(z).max(axis=(0, 2)) >= 5
    ]
    thresholds = np.array([0.5, 0.8, 0.95])
    assert tally.compute_coverage(thresholds)[0] == pytest.approx(
        (preceding_mass <= thresholds[:, None]).mean(axis=1), abs=0.02
    )


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.booleans(), st.sampled_from([1, 10]))
def test_two_study_invariants(seed, listed, max_signals):
    rng = np.random.default_rng(seed)
    study_z = simulate_study_z(rng.choice(150, 2), rng.uniform(-14, 14, (2, 2)), rng)
    loci = [
        make_study(study_index, study_z[study_index], rng.permutation(150)[: rng.integers(80, 151)], listed)
        for study_index in range(2)
    ]
    signals = run_finemap(loci, max_signals=max_signals)
    joined = signals.fit.locus
    assert joined.ids.tolist() == list(dict.fromkeys([*loci[0].ids, *loci[1].ids]))
    assert len(signals.pip) + len(signals.untested_pip) == (150 if listed else len(joined))
    assert 0 <= signals.pip.min() <= signals.pip.max() <= 1
    assert all(
        signals.probability(signal.corrected.ids) == signal.corrected.probability for signal in signals
    )
    assert all(np.isfinite(signal.log_bayes_factors).all() for signal in signals)
    json.dumps(signals.to_dict(), allow_nan=False)
    assert "In study 2" in fc.summarise(signals)


def test_study_order_and_allele_invariance():
    first, second = simulate_study_z([TAGGED], [[9], [4]], np.random.default_rng(0))
    original = run_finemap([make_study(0, first), make_study(1, second)])
    swapped = run_finemap([make_study(1, -second), make_study(0, first)])
    assert original.pip == pytest.approx(swapped.pip, abs=0.02)


def test_incompatible_studies_are_rejected():
    valid_study = make_study(0, 9 * R[0][TAGGED])
    z = 8 * R[1][TAGGED]
    for other, message in [
        (fc.Locus(z=z, ld=R[1]), "joined by id"),
        (fc.Locus(z=z, ld=R[1], ids=ALL_VARIANTS), "shares no id"),
        (fc.Locus(z=z, ld=None, ids=IDS), "lacks LD"),
        (valid_study, "count twice"),
    ]:
        with pytest.raises(fc.InputError, match=message):
            run_finemap([valid_study, other])
    with pytest.raises(fc.InputError, match="take one study"):
        run_finemap([valid_study, make_study(1, z)], method="published")
