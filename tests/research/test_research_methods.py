"""Filters, rescaling, rank priors and calibration curves in the simulation, against brute force."""

import naive
import numpy as np
import pytest
from scipy.special import entr

import fastcov as fc

LD = naive.compute_correlations(naive.simulate_genotypes(25, seed=4))
Z = naive.simulate_z(LD, 12, -4.0, seed=3)
LOCUS = fc.Locus(z=Z, se=naive.SE, ld=LD)
TRUE_Z = -4 * LD[12]


@pytest.fixture(scope="module")
def repeats():
    """Each study's weight, causal variant and z, under the published method."""
    weights, causal, z = zip(
        *naive.simulate_published_replicates(Z, LD, 12_000, np.random.default_rng(0)), strict=True
    )
    return np.repeat(weights, 12_000), np.repeat(causal, 12_000), np.vstack(z)


def is_covered(pp, causal, threshold):
    causal_pp = pp[np.arange(len(pp)), causal]
    return (pp * (pp > causal_pp[:, None])).sum(axis=1) <= threshold


def compute_jittered_posteriors(z):
    return naive.add_jitter(naive.compute_posteriors(z), np.random.default_rng(1))


def estimate_published_coverage(**options):
    return fc.finemap(LOCUS, 0.7, method="published", n_sims=100_000, **options).standard.coverage


@pytest.mark.parametrize("centre", ["observed", "mean", "true"])
@pytest.mark.parametrize("by", ["euclidean", "mahalanobis"])
def test_distance_filters(repeats, by, centre):
    weights, causal, z = repeats
    differences = z - {"observed": Z, "mean": np.average(z, axis=0, weights=weights), "true": TRUE_Z}[centre]
    metric = np.eye(25) if by == "euclidean" else np.linalg.pinv(LD, rcond=1e-9, hermitian=True)
    distances = np.sqrt(((differences @ metric) * differences).sum(axis=1))
    limit = np.quantile(distances, 0.2, weights=weights, method="inverted_cdf")
    expected = np.average(
        is_covered(compute_jittered_posteriors(z), causal, 0.7), weights=weights * (distances <= limit)
    )
    centre = TRUE_Z if centre == "true" else centre
    for criterion in (fc.Filter(by, centre, keep=0.2), fc.Filter(by, centre, within=limit)):
        assert estimate_published_coverage(filters=criterion) == pytest.approx(expected, abs=0.015)


def test_entropy_and_size_filters(repeats):
    weights, causal, z = repeats
    pp = compute_jittered_posteriors(z)
    observed = naive.compute_posteriors(Z)

    def compute_size(pp):
        return (np.sort(pp)[..., ::-1].cumsum(axis=-1) <= 0.7).sum(axis=-1)

    is_similar = np.abs(entr(pp).sum(axis=1) - entr(observed).sum()) <= 0.2
    for criterion, is_accepted in (
        (fc.Filter("entropy", within=0.2), is_similar),
        ("size", compute_size(pp) == compute_size(observed)),
    ):
        expected = np.average(is_covered(pp, causal, 0.7), weights=weights * is_accepted)
        assert estimate_published_coverage(filters=criterion) == pytest.approx(expected, abs=0.015)


def test_rescaling(repeats):
    weights, causal, z = repeats
    pp = compute_jittered_posteriors(z * np.abs(Z).max() / np.abs(z).max(axis=1, keepdims=True))
    assert estimate_published_coverage(rescale=True) == pytest.approx(
        np.average(is_covered(pp, causal, 0.7), weights=weights), abs=0.008
    )


@pytest.mark.parametrize("fresh", [False, True])
def test_reweighted_sets(fresh):
    rng = np.random.default_rng(0)
    options = {"rank_alpha": 0.5, "fresh_ranks": fresh}
    pp = compute_jittered_posteriors(TRUE_Z + naive.draw_noise(LD, 40_000, rng))
    ranks = np.sort(rng.dirichlet(np.full(25, 0.5), 40_000))
    pp *= np.take_along_axis(ranks if fresh else ranks.mean(axis=0)[None], pp.argsort().argsort(), axis=1)
    expected = is_covered(pp / pp.sum(axis=1, keepdims=True), 12, 0.7).mean()
    assert fc.known_causal(LOCUS, 12, -4, 0.7, n_sims=40_000, **options).empirical == pytest.approx(
        expected, abs=0.012
    )
    result = fc.finemap(LOCUS, method="published", **options)
    np.testing.assert_allclose(result.pp, fc.reweight(result.log_abf, fc.rank_prior(25, 0.5)))
    assert result.standard.size < fc.finemap(LOCUS).standard.size
    assert result.corrected.coverage >= 0.95


@pytest.mark.parametrize("method", ["selection", "published", "gam"])
def test_filter_extends_simulation_up_to_limit(method):
    locus = naive.simulate_locus(7, 12)
    strict_result = fc.finemap(locus, method=method, n_sims=100, filters=fc.Filter("euclidean", keep=0.05))
    assert strict_result.effective_sims >= 200
    assert 0.5 < strict_result.standard.coverage <= 1
    unsatisfiable_result = fc.finemap(locus, method=method, filters=fc.Filter("euclidean", within=1e-3))
    assert np.isnan([unsatisfiable_result.standard.coverage, unsatisfiable_result.corrected.coverage]).all()
    assert unsatisfiable_result.to_dict()["standard"]["coverage"] is None
    assert [flag.code for flag in unsatisfiable_result.flags] == ["few_simulations"]
    assert unsatisfiable_result.corrected.ids == unsatisfiable_result.standard.ids


def test_known_causal():
    pp = compute_jittered_posteriors(TRUE_Z + naive.draw_noise(LD, 100_000, np.random.default_rng(0)))
    is_hit = is_covered(pp, 12, 0.6)
    claims = fc.set_sizes(pp, 0.6, split_ties=True)[1]
    result = fc.known_causal(LOCUS, 12, -4, 0.6, n_sims=20_000)
    assert (result.empirical, result.corrected) == pytest.approx((is_hit.mean(), is_hit.mean()), abs=0.012)
    assert result.claimed == pytest.approx(claims.mean(), abs=0.005)
    assert result.interval == fc.jeffreys_interval(round(result.empirical * 20_000), 20_000)
    claim = fc.set_sizes(naive.compute_posteriors(Z), 0.6, split_ties=True)[1]
    assert (
        result.at_observed
        == result.predict(claim)
        == pytest.approx(is_hit[abs(claims - claim) < 0.01].mean(), abs=0.04)
    )
    with pytest.raises(fc.InputError, match="no variant 'rs9'"):
        fc.known_causal(LOCUS, "rs9", 4)


def test_gam_matches_brute_force():
    rng = np.random.default_rng(0)
    observed = naive.compute_posteriors(Z)
    claim = fc.set_sizes(observed, 0.8, split_ties=True)[1]
    expected = 0.0
    for j, weight in enumerate(observed):
        pp = naive.add_jitter(naive.compute_posteriors(Z[j] * LD[j] + naive.draw_noise(LD, 20_000, rng)), rng)
        nearest = np.argsort(np.abs(fc.set_sizes(pp, 0.8, split_ties=True)[1] - claim))[:2000]
        expected += weight * is_covered(pp[nearest], j, 0.8).mean()
    results = [fc.finemap(LOCUS, 0.8, method="gam", rng=seed) for seed in range(12)]
    coverage, se = np.transpose(
        [(result.standard.coverage, result.standard.coverage_se) for result in results]
    )
    assert coverage.mean() == pytest.approx(expected, abs=0.02)
    assert 0.5 < coverage.std(ddof=1) / se.mean() < 2
    assert all(result.corrected.coverage >= 0.8 for result in results)


def test_top_calibration(repeats):
    weights, _, z = repeats
    pp = naive.compute_posteriors(z)
    top = naive.compute_posteriors(Z).argmax()
    check = fc.top_calibration(LOCUS, 50_000)
    assert check.observed == pytest.approx(naive.compute_posteriors(Z).max())
    assert check.same_variant == pytest.approx(np.average(pp[:, top], weights=weights), abs=0.005)
    assert check.any_variant == pytest.approx(np.average(pp.max(axis=1), weights=weights), abs=0.005)
    assert fc.top_calibration(LOCUS, rank_alpha=1).any_variant > check.any_variant


@pytest.mark.parametrize(
    "arguments",
    [{"keep": 2}, {"within": -1}, {"keep": 0.1, "within": 1}, {"centre": "middle"}, {"centre": [1, 2]}],
)
def test_rejects_invalid_filters(arguments):
    with pytest.raises(fc.InputError, match=next(iter(arguments))):
        fc.finemap(LOCUS, filters=fc.Filter("euclidean", **arguments))


@pytest.mark.parametrize("n_variants", [150, 600])
def test_gam_with_large_sets(n_variants):
    z = naive.simulate_z(np.eye(n_variants), 0, 0.0)
    result = fc.finemap(fc.Locus(z=z, se=0.05, ld=np.eye(n_variants)), method="gam", n_sims=200)
    rng = np.random.default_rng(0)
    causal = rng.choice(n_variants, 4000, p=result.pp)
    repeats = rng.standard_normal((4000, n_variants)) + z * (np.arange(n_variants) == causal[:, None])
    assert result.standard.coverage == pytest.approx(
        is_covered(naive.compute_posteriors(repeats, 0.05), causal, 0.95).mean(), abs=0.02
    )
