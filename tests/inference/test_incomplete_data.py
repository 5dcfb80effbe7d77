"""Causes that were not tested or were measured badly, on loci made without the model."""

import json

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastcov as fc

GENOTYPES = naive.simulate_genotypes(300, 3500)
STUDIED = GENOTYPES[500:]
IDS = np.array([f"rs{k}" for k in range(300)])
PANEL = fc.LD.from_genotypes(GENOTYPES[:500], ids=IDS)
R = naive.compute_correlations(STUDIED)
AF = STUDIED.mean(axis=0) / 2
TAGGED = int((R**2 > 0.8).sum(axis=0).argmax())
ALL_VARIANTS = np.arange(300)


def make_locus(z, tested=ALL_VARIANTS, ld=PANEL, **overrides):
    columns = {"af": AF, "ids": IDS} | overrides
    columns = {name: values[tested] if np.ndim(values) else values for name, values in columns.items()}
    return fc.Locus(z=z[tested], ld=ld.align(tested), **columns)


def run_finemap(locus, **options):
    return fc.finemap_signals(locus, **{"n_sims": 50, "n_threads": 1} | options)


def simulate_studies(count, rng):
    for noise in naive.draw_noise(R, count, rng):
        cause = rng.integers(300)
        yield cause, rng.uniform(8, 25) * R[cause] + noise


def test_untested_cause_coverage():
    rng = np.random.default_rng(0)
    is_covered = []
    standard = []
    limited = []
    stated = []
    has_extra_signal = []
    for cause, z in simulate_studies(200, rng):
        tested = np.flatnonzero(rng.random(300) < 0.3)
        if np.abs(z[tested]).max() > 5.45:
            sparse = make_locus(z, tested)
            signals = run_finemap(sparse)
            tested_set = run_finemap(sparse, tested_only=True)[0].corrected
            assert not tested_set.untested_ids
            is_covered.append(IDS[cause] in signals[0].corrected.ids)
            standard.append(IDS[cause] in signals[0].standard.ids)
            limited.append(IDS[cause] in tested_set.ids)
            stated.append(tested_set.probability)
            has_extra_signal.append(len(signals) > 1)
    assert np.mean(is_covered) >= 0.92
    assert np.mean(standard) < 0.5
    assert np.mean(has_extra_signal) <= 0.03
    assert np.mean(stated) == pytest.approx(np.mean(limited), abs=0.1)


@pytest.mark.parametrize("shown_by", ["info", "n", "se"])
def test_poorly_measured_cause_coverage(shown_by):
    rng = np.random.default_rng(0)
    is_covered = []
    standard = []
    has_extra_signal = []
    for cause, z in simulate_studies(120, rng):
        share = np.where((rng.random(300) < 0.2) | (cause == ALL_VARIANTS), 0.8, 1)
        z = np.sqrt(share) * z + np.sqrt(1 - share) * rng.standard_normal(300)
        shown = {"info": share, "n": 1e5 * share, "se": (2e5 * share * AF * (1 - AF)) ** -0.5}
        signals = run_finemap(make_locus(z, **{shown_by: shown[shown_by]}))
        is_covered.append(cause in signals[0].corrected.indices)
        standard.append(cause in signals[0].standard.indices)
        has_extra_signal.append(len(signals) > 1)
    assert np.mean(is_covered) >= 0.92 > 0.8 > np.mean(standard)
    assert np.mean(has_extra_signal) <= 0.03


def test_rounding_is_not_lost_information():
    se = np.array([float(f"{value:.2g}") for value in (4e4 * AF * (1 - AF)) ** -0.5])
    assert run_finemap(make_locus(20 * R[TAGGED], se=se, af=AF.round(2))).fit.information.min() == 1


@settings(max_examples=15)
@given(st.integers(0, 10_000), st.sampled_from([1, 3, 40, 290]), st.booleans(), st.sampled_from([1, 10]))
def test_incomplete_locus_invariants(seed, n_tested, as_matrix, max_signals):
    rng = np.random.default_rng(seed)
    tested = rng.permutation(300)[:n_tested]
    z = sum(z for _, z in simulate_studies(2, rng))
    ld = fc.LD(PANEL.matrix().round(2), IDS) if as_matrix else PANEL
    locus = make_locus(z, tested, ld, info=rng.uniform(0.3, 1, 300))
    signals = run_finemap(locus, max_signals=max_signals)
    assert (len(signals.pip), len(signals.untested_pip)) == (n_tested, 300 - n_tested)
    assert sorted([*locus.ids, *locus.untested_ids]) == sorted(IDS)
    for signal in signals:
        members = signal.corrected
        assert len(signal.posterior) == len(signal.z) == n_tested > signal.lead_index
        assert sorted([*locus.ids[members.indices], *members.untested_ids]) == sorted(members.ids)
        assert signals.probability(members.ids) == members.probability
        assert np.isfinite(signal.log_bayes_factors).all()
    json.dumps(signals.to_dict(), allow_nan=False)


def test_untested_members_and_priors():
    z = 12 * R[TAGGED]
    tested = np.delete(ALL_VARIANTS, TAGGED)
    signals = run_finemap(make_locus(z, tested))
    assert signals[0].corrected.untested_ids == [IDS[TAGGED]]
    assert [variant["id"] for variant in signals[0].to_dict()["variants"] if not variant["tested"]] == [
        IDS[TAGGED]
    ]
    assert "untested" in next(
        line for line in fc.summarise(signals).splitlines() if f" {IDS[TAGGED]} " in line
    )
    ruled_out = fc.Locus(z=z[tested], ld=PANEL.align(tested), untested_prior=[0])
    assert run_finemap(ruled_out).untested_pip.tolist() == [0]


@pytest.mark.parametrize(("spacing", "conditional"), [(300, False), (3000, True), (None, True)])
def test_conditional_probability_label(spacing, conditional):
    positions = None if spacing is None else spacing * ALL_VARIANTS
    signals = run_finemap(fc.Locus(z=12 * R[TAGGED], ld=R, positions=positions))
    assert signals[0].corrected.probability >= 0.95
    assert signals[0].corrected.to_dict()["conditional"] is conditional
    assert ("Conditional: it holds only if" in fc.summarise(signals)) is conditional


def test_sparse_locus_has_low_probability():
    variants = [TAGGED, 0, 100, 200, 299]
    signals = run_finemap(
        fc.Locus(
            z=12 * R[TAGGED, variants], ld=R[np.ix_(variants, variants)], positions=2000 * np.array(variants)
        )
    )
    assert signals[0].corrected.probability < 0.5 > signals.pip.max()
    assert "sparse" in [flag.code for flag in signals[0].flags]


def test_locus_without_ld():
    z = 12 * R[TAGGED]
    (result,) = run_finemap(fc.Locus(z=z, ld=None))
    assert result.posterior == pytest.approx(fc.finemap(fc.Locus(z=z, ld=R)).posterior)
    assert ([flag.code for flag in result.flags], result.corrected.to_dict()["coverage"]) == (["no_ld"], None)
    with pytest.raises(fc.InputError, match="needs LD"):
        fc.finemap(fc.Locus(z=z, ld=None), method="published")
