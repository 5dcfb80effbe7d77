import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcov.errors import InputError
from fastcov.research.rank_prior import draw_rank_priors, rank_prior
from fastcov.research.reweight import reweight


def reweight_naively(log_abf, prior):
    order = np.argsort(-log_abf)
    _, tie = np.unique(log_abf[order], return_inverse=True)
    weights = np.empty(len(prior))
    weights[order] = (np.bincount(tie, prior) / np.bincount(tie))[tie]
    pp = weights * np.exp(log_abf - log_abf.max())
    return pp / pp.sum()


def assert_matches_naive(log_abf, prior):
    priors = np.broadcast_to(prior, log_abf.shape)
    expected = [reweight_naively(*pair) for pair in zip(log_abf, priors, strict=True)]
    np.testing.assert_allclose(reweight(log_abf, prior), expected, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("n_variants", [1, 2, 64, 65, 1000])
def test_matches_naive_with_shared_and_per_row_priors(n_variants):
    log_abf = np.random.default_rng(0).normal(0, 5, (120, n_variants))
    assert_matches_naive(log_abf, rank_prior(n_variants))
    assert_matches_naive(log_abf, draw_rank_priors(n_variants, 120))


def test_matches_naive_on_real_ld_with_perfect_proxies(shared):
    genotypes = np.load(shared / "reference/genotypes.npz")["genotypes"]
    scaled = (genotypes - genotypes.mean(axis=0)) / genotypes.std(axis=0) / np.sqrt(len(genotypes))
    z = (np.random.default_rng(0).normal(size=(100, len(scaled))) + 6 * scaled[:, 400]) @ scaled
    assert len(np.unique(z[0])) < z.shape[1]
    assert_matches_naive(0.45 * z**2 - 1.2, rank_prior(z.shape[1]))


@pytest.mark.parametrize("centre", [-3.0, 0.0, 1.0, 1e18])
def test_orders_values_differing_in_low_bits(centre):
    steps = np.random.default_rng(0).integers(-400, 400, (5, 700))
    assert_matches_naive(centre + steps * np.spacing(centre), rank_prior(700))


edge_values = st.sampled_from([-np.inf, -0.0, 0.0, 1.0, np.nextafter(1, 2), 20_000.0])


@given(st.lists(edge_values | st.floats(-800, 800), max_size=40), st.randoms(use_true_random=False))
def test_matches_naive_under_permutation(values, random):
    log_abf = np.array([*values, 1.0])
    prior = rank_prior(len(log_abf))
    assert_matches_naive(log_abf[None], prior)
    order = random.sample(range(len(log_abf)), len(log_abf))
    np.testing.assert_allclose(reweight(log_abf[order], prior), reweight(log_abf, prior)[order], atol=1e-300)


def test_ties_and_excluded_variants():
    pp = reweight([0.0, -np.inf, np.log(2), -0.0], [4, 3, 1, 1])
    np.testing.assert_allclose(pp, np.array([2, 0, 8, 2]) / 12)


def test_invariant_to_thread_count_and_memory_layout():
    log_abf = np.random.default_rng(0).normal(size=(900, 200))
    priors = draw_rank_priors(200, 900)
    expected = reweight(log_abf, priors, n_threads=1)
    np.testing.assert_array_equal(reweight(np.asfortranarray(log_abf), priors, n_threads=3), expected)


def test_empty_input():
    assert reweight(np.empty((0, 4)), rank_prior(4)).shape == (0, 4)


@pytest.mark.parametrize(
    ("log_abf", "prior", "message"),
    [
        ([[0, 1], [0, np.nan]], [2, 1], "log_abf`? is nan at variant 1 of row 1"),
        ([np.inf, 1], [2, 1], "log_abf`? is inf at variant 0"),
        ([[0, 1], [-np.inf, -np.inf]], [2, 1], "every variant of row 1"),
        ([], [], "log_abf`? has shape"),
        ([0, 1, 2], [2, 1], r"rank_prior\(3\)"),
        ([[0, 1]] * 3, [[2, 1]] * 2, "`rank_prior` has shape"),
        ([0, 1], [1, -1], "rank_prior`? is -1"),
        ([0, 1], [1, np.nan], "rank_prior`? is nan"),
        ([0, 1], [0, 1], "first must be above 0"),
    ],
)
def test_invalid_input_errors(log_abf, prior, message):
    with pytest.raises(InputError, match=message):
        reweight(log_abf, prior)
