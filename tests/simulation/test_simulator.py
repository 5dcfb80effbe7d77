"""The simulation against closed forms and against brute force."""

import naive
import numpy as np
import pytest
from scipy import stats

import fastcov as fc
from fastcov.inference.prior import build_effect_mixture
from fastcov.research.known_causal import compute_locus_evidence
from fastcov.research.options import ScoringOptions
from fastcov.research.published import build_published_scenario
from fastcov.simulation import layout, pruning
from fastcov.simulation.selection import build_selected_scenario
from fastcov.simulation.simulator import Simulation

THRESHOLDS = np.array([0.5, 0.8, 0.95])


@pytest.mark.parametrize(("r", "effect"), [(0.9, 6), (0.99, 12), (-0.999, 40)])
def test_two_variant_closed_form(r, effect):
    """At a threshold under a half, the set covers when the causal |z| is the larger."""
    result = fc.finemap(
        fc.Locus(z=[effect, np.sign(r) * effect], se=0.02, ld=[[1, r], [r, 1]]),
        method="published",
        n_sims=200_000,
    )
    assert result.coverage_at(0.3) == pytest.approx(
        stats.norm.cdf(effect * np.sqrt((1 - abs(r)) / 2)), abs=0.003
    )


def test_perfect_proxies_rank_randomly():
    locus = fc.Locus(z=np.full(10, 8.0), se=0.02, ld=np.ones((10, 10)), prior=[1] * 10)
    result = fc.finemap(locus, n_sims=40_000)
    np.testing.assert_allclose(result.coverage_at([0.05, 0.55, 0.85]), [0.1, 0.6, 0.9], atol=0.01)
    assert result.standard.size == result.corrected.size == 10


@pytest.mark.parametrize(("effect", "seed"), [(3.5, 1), (6, 2), (11, 3)])
def test_published_matches_brute_force(effect, seed):
    rng = np.random.default_rng(seed)
    ld = naive.compute_correlations(naive.simulate_genotypes(40, seed=seed))
    z = naive.simulate_z(ld, 20, effect, seed)
    se = rng.uniform(0.02, 0.08, 40)
    prior = rng.uniform(0.2, 1, 40)
    result = fc.finemap(fc.Locus(z=z, se=se, ld=ld, prior=prior), method="published", n_sims=100_000)
    expected = naive.estimate_published_coverage(z, ld, THRESHOLDS, se=se, prior=prior)
    np.testing.assert_allclose(result.coverage_at(THRESHOLDS), expected, atol=0.006)


@pytest.mark.parametrize("selected_at", [None, 1e-3, 1e-5])
def test_selection_matches_rejection_sampling(selected_at):
    ld = np.kron(np.eye(3), naive.make_ar1_matrix(4, 0.85))
    rng = np.random.default_rng(0)
    z = np.array([4.3, 4.6, 3.6, 2.9, 2.5, 1, 0, 0, 0, 0, 0, 0])
    cutoff = stats.norm.isf(selected_at / 2) if selected_at else 0
    effects = np.arange(0.25, 9, 0.5)
    sds = 1.5 * 2.0 ** np.arange(6)
    noise = naive.draw_noise(ld, 1_000_000, rng).astype(np.float32)
    result = fc.finemap(fc.Locus(z=z, se=naive.SE, ld=ld), 0.8, selected_at=selected_at, n_sims=300_000)

    def compute_mixture_posteriors(z):
        factors = sum(sd**-3 * np.exp(z**2 * sd**2 / (2 + 2 * sd**2)) / np.hypot(1, sd) for sd in sds)
        return factors / factors.sum(axis=-1, keepdims=True)

    def simulate_coverage(j, effect):
        studies = noise[: 1_000_000 if effect < cutoff - 2 else 20_000] + (effect * ld[j]).astype(np.float32)
        selected = studies[np.abs(studies).max(axis=1) > cutoff][:20_000].astype(float)
        mass_ahead = naive.compute_preceding_mass(naive.compute_posteriors(selected), j)
        corrected = naive.compute_preceding_mass(compute_mixture_posteriors(selected), j) <= 0.8
        weight = (
            sds**-3 @ stats.norm.pdf(effect, scale=sds) * stats.norm.pdf([z[j] - effect, z[j] + effect]).sum()
        )
        return (
            weight / stats.norm.pdf(z[j]),
            *(mass_ahead[:, None] <= THRESHOLDS).mean(axis=0),
            corrected.mean(),
        )

    table = np.array(
        [simulate_coverage(j, effect) for j in range(12) for effect in effects if j < 6 or effect < 3]
    )
    expected = np.average(table[:, 1:], axis=0, weights=table[:, 0])
    np.testing.assert_allclose(
        [*result.coverage_at(THRESHOLDS), result.corrected.coverage], expected, atol=0.01
    )


def build_scenario(evidence, threshold):
    return build_selected_scenario(evidence, evidence.pp, build_effect_mixture(20), threshold)


def test_anchor_eviction_preserves_coverage(monkeypatch):
    """Rounds are short, anchors are evicted between them, and replicates share pins."""
    genotypes = naive.simulate_genotypes(300, 200)
    z = naive.simulate_z(naive.compute_correlations(genotypes), 100, 4, 0)
    locus = fc.Locus(z=z * 4.8 / np.abs(z).max(), se=naive.SE, ld=fc.LD.from_genotypes(genotypes))
    expected = fc.finemap(locus, n_sims=200_000).coverage_curve(THRESHOLDS)
    monkeypatch.setattr(layout, "_MAX_ANCHOR_VALUES", 30_000)
    actual = fc.finemap(locus, n_sims=200_000).coverage_curve(THRESHOLDS)
    assert (np.abs(actual.coverage - expected.coverage) < 4 * np.hypot(actual.se, expected.se)).all()
    assert (actual.se != expected.se).all()


@pytest.mark.parametrize(("method", "effect"), [("published", 5), ("selection", 5.5), ("selection", 10)])
def test_standard_error_matches_variation_over_seeds(method, effect):
    locus = naive.simulate_locus(effect)
    results = [fc.finemap(locus, method=method, rng=seed) for seed in range(80)]
    assert (
        max(
            credible_set.coverage_se
            for result in results
            for credible_set in (result.standard, result.corrected)
        )
        <= 0.002
    )
    coverage, se = np.transpose(
        [(result.standard.coverage, result.standard.coverage_se) for result in results]
    )
    assert 0.75 < coverage.std() / se.mean() < 1.3
    low, high = np.transpose([result.standard.coverage_interval for result in results])
    assert np.mean((low < coverage.mean()) & (coverage.mean() < high)) > 0.85


@pytest.mark.parametrize("effect", [10, 14])
@pytest.mark.parametrize("method", ["published", "selection"])
def test_pruned_mass_is_within_bound(method, effect):
    evidence = compute_locus_evidence(naive.simulate_locus(effect, 400), ScoringOptions())
    scenario = build_published_scenario(evidence) if method == "published" else build_scenario(evidence, 5e-8)
    pruned = Simulation(evidence.locus.ld, evidence.scoring, scenario, seed=0)
    dropped = np.setdiff1d(np.arange(400), pruned.variants)
    measures = {"ignored": lambda studies: studies.pp[:, dropped].sum(axis=1)}
    unpruned = Simulation(
        evidence.locus.ld, evidence.scoring, scenario, seed=1, measures=measures, all_variants=True
    )
    unpruned_repeats = unpruned.extend_to(40_000)
    pruned_repeats = pruned.extend_to(40_000)
    assert len(dropped) > 200
    ignored = np.average(unpruned_repeats.measures["ignored"], weights=unpruned_repeats.weights.sum(axis=2))
    assert ignored <= pruned.ignored_mass <= pruning.MAX_IGNORED_MASS
    (unpruned_coverage, unpruned_se) = unpruned_repeats.compute_coverage(THRESHOLDS)
    (pruned_coverage, pruned_se) = pruned_repeats.compute_coverage(THRESHOLDS)
    assert (
        np.abs(unpruned_coverage - pruned_coverage)
        <= 4 * np.hypot(unpruned_se, pruned_se) + pruning.MAX_IGNORED_MASS
    ).all()


def test_weak_signal_is_not_pruned():
    evidence = compute_locus_evidence(naive.simulate_locus(5, 400), ScoringOptions())
    simulation = Simulation(evidence.locus.ld, evidence.scoring, build_scenario(evidence, 1e-3), seed=0)
    assert len(simulation.variants) == 400


def test_simulated_z_mean_and_covariance():
    locus = naive.simulate_locus(n_variants=20)
    z, pp = fc.simulate(locus, 4, -3.0, 60_000)
    np.testing.assert_allclose(z.mean(axis=0), -3 * locus.ld.matrix()[4], atol=0.02)
    np.testing.assert_allclose(np.cov(z.T), locus.ld.matrix(), atol=0.03)
    np.testing.assert_allclose(pp, naive.compute_posteriors(z), rtol=1e-9)
