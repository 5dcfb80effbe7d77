"""`finemap` and `finemap_signals`: invariants, edge cases, determinism and concurrency."""

import json
import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

import fastcov as fc
from fastcov.pipeline import finemap

LOCI = [naive.simulate_locus(5.5, 300, seed) for seed in range(6)]


def finemap_to_dict(index=0, **options):
    locus = LOCI[index]
    return fc.finemap(fc.Locus(z=locus.z, se=locus.se, ld=locus.ld.matrix()), **options).to_dict()


@given(st.integers(0, 500), st.floats(0, 25), st.sampled_from([0.5, 0.9, 0.95, 0.99]))
def test_result_invariants(seed, effect, target):
    result = fc.finemap(naive.simulate_locus(effect, 25, seed), target, n_sims=800)
    standard = result.standard
    corrected = result.corrected
    assert set(standard.indices) == naive.find_credible_set(result.pp, target)
    assert set(corrected.indices) == naive.find_credible_set(result.posterior, target)
    assert len(naive.find_credible_set(result.pp, corrected.threshold)) >= corrected.size
    assert set(np.flatnonzero(result.pp >= corrected.cutoff)) <= set(corrected.indices)
    for credible_set in (standard, corrected):
        assert credible_set.probability == pytest.approx(result.pip[credible_set.indices].sum())
    curve = result.coverage_curve(np.linspace(0, 1, 21))
    assert (np.diff(curve.coverage) >= -1e-12).all()
    assert (curve.low <= curve.coverage + 1e-12).all()
    assert (curve.coverage <= curve.high + 1e-12).all()
    assert result.coverage_at([target, 1]).tolist() == pytest.approx([standard.coverage, 1])
    assert standard.purity == pytest.approx(np.abs(result.locus.ld.matrix(standard.indices)).min())
    assert result.sets_at(target)[1].to_dict() == corrected.to_dict()


@given(st.integers(0, 500))
def test_standard_set_does_not_depend_on_row_order(seed):
    locus = naive.simulate_locus(7, 30, seed, ids=[f"v{k}" for k in range(30)])
    order = np.random.default_rng(seed).permutation(30)
    z = locus.z.round(3)
    before = fc.Locus(z=z, se=naive.SE, ld=locus.ld, ids=locus.ids)
    after = fc.Locus(z=z[order], se=naive.SE, ld=locus.ld.matrix(order), ids=locus.ids[order])
    assert fc.finemap(before, n_sims=40).standard.ids == fc.finemap(after, n_sims=40).standard.ids


def test_published_corrected_set_is_the_smallest_that_reaches_the_target():
    result = fc.finemap(naive.simulate_locus(8), method="published")
    threshold = result.corrected.threshold
    assert (
        result.coverage_at(threshold - 1e-9)
        < 0.95
        <= result.coverage_at(threshold)
        == result.corrected.coverage
    )


@pytest.mark.parametrize(("peak", "threshold"), [(4.3, None), (4.5, 1e-5), (5.4, 1e-5), (5.5, 5e-8)])
def test_auto_is_the_strictest_threshold_that_the_lead_passes(peak, threshold):
    assert fc.finemap(fc.Locus(z=[1, -peak], se=0.02, ld=np.eye(2))).selected_at == threshold


@pytest.mark.parametrize("method", ["selection", "published", "gam"])
@pytest.mark.parametrize(
    ("z", "ld", "size"),
    [
        ([7], [[1]], 1),
        ([0], [[1]], 1),
        ([200, 45, 40], naive.make_ar1_matrix(3, 0.3), 1),
        (np.zeros(30), np.eye(30), 30),
        (np.full(1600, 9.0), 0.999 + 0.001 * np.eye(1600), 1600),
    ],
)
def test_extreme_loci_give_valid_results(z, ld, size, method):
    result = fc.finemap(fc.Locus(z=z, se=0.02, ld=ld), method=method, n_sims=100)
    assert result.standard.size == size
    assert 0.8 < result.standard.coverage <= 1
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["standard"]["size"] == size


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "gam", "n_sims": 60},
        {"filters": "euclidean", "rank_alpha": 1, "fresh_ranks": True, "n_sims": 3000},
    ],
)
def test_only_the_seed_changes_a_result(options):
    first = finemap_to_dict(n_threads=1, **options)
    assert first == finemap_to_dict(n_threads=2, **options) == finemap_to_dict(n_threads=7, **options)
    assert (
        first["standard"]["coverage"]
        != finemap_to_dict(rng=np.random.default_rng(1), **options)["standard"]["coverage"]
    )


def test_concurrent_calls_agree_and_restore_blas_threads():
    expected = [finemap_to_dict(seed) for seed in range(6)]
    blas = threadpool_info()
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(finemap_to_dict, range(6))) == expected
    assert threadpool_info() == blas


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_child_works():
    expected = [finemap_to_dict(seed) for seed in range(2)]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(finemap_to_dict, range(2)).get(timeout=120) == expected


def test_results_can_be_pickled():
    result = fc.finemap(naive.simulate_locus())
    assert pickle.loads(pickle.dumps(result)).coverage_at(0.7) == result.coverage_at(0.7)


def test_repeats_are_simulated_lazily_and_once(monkeypatch):
    def fit_two_signals():
        ld = [[1, 0.9, 0.1], [0.9, 1, 0.1], [0.1, 0.1, 1]]
        return fc.finemap_signals(fc.Locus(z=[9, 8.9, 8], ld=ld))

    expected = fit_two_signals().to_dict()
    calls = []
    simulate = finemap.simulate_coverage
    unread = pickle.dumps(fit_two_signals())
    monkeypatch.setattr(
        finemap, "simulate_coverage", lambda *args, **kwargs: calls.append(1) or simulate(*args, **kwargs)
    )
    signals = fit_two_signals()
    assert [(result.corrected.probability > 0.95, result.sets_at(0.5)[1].size) for result in signals] == [
        (True, 1)
    ] * 2
    assert not calls
    assert signals[1].corrected.coverage == expected["signals"][1]["corrected"]["coverage"]
    assert signals.to_dict() == expected == pickle.loads(unread).to_dict()
    assert len(calls) == 2
