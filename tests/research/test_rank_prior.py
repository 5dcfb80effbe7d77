import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from fastcov.errors import InputError
from fastcov.research.rank_prior import (
    draw_dirichlet,
    draw_rank,
    draw_rank_priors,
    draw_top,
    draw_variant,
    rank_prior,
)


def assert_share(observed, expected, n_draws):
    """Within 4.5 standard errors, and two draws for the ranks that are almost never drawn."""
    tolerance = 4.5 * np.sqrt(expected * (1 - expected) / n_draws) + 2 / n_draws
    np.testing.assert_array_less(np.abs(observed - expected), tolerance)


def test_closed_form():
    np.testing.assert_allclose(rank_prior(3), [11 / 18, 5 / 18, 2 / 18])
    assert rank_prior(50)[0] == pytest.approx(0.08998, abs=5e-6)


@pytest.mark.parametrize("n_variants", [1, 2, 50, 257, 20_000])
def test_quadrature_matches_closed_form(n_variants):
    np.testing.assert_allclose(rank_prior(n_variants, 1 + 1e-13), rank_prior(n_variants), rtol=1e-9)


@pytest.mark.parametrize("alpha", [1e-6, 0.01, 0.5, 7, 1000, 1e6])
def test_two_variant_closed_form(alpha):
    smaller = special.betainc(alpha + 1, alpha, 0.5)
    np.testing.assert_allclose(rank_prior(2, alpha), [1 - smaller, smaller], rtol=1e-8)


@pytest.mark.parametrize("alpha", [0.01, 0.1, 10, 1000])
@pytest.mark.parametrize("rank", [1, 30, 700])
def test_many_variants_match_adaptive_quadrature(alpha, rank):
    n = 20_000
    share_above = stats.beta(rank, n + 1 - rank)
    bounds = share_above.ppf(1e-14), share_above.isf(1e-14)
    mean, _ = integrate.quad(
        lambda u: special.gammainccinv(alpha, u) * share_above.pdf(u), *bounds, epsabs=0, epsrel=1e-9
    )
    assert rank_prior(n, alpha)[rank - 1] == pytest.approx(mean / (n * alpha), rel=1e-7, abs=0)


@given(st.integers(1, 3000), st.floats(-6, 6))
def test_normalised_and_non_increasing(n_variants, log_alpha):
    prior = rank_prior(n_variants, 10.0**log_alpha)
    assert prior.shape == (n_variants,)
    assert prior.sum() == pytest.approx(1)
    assert prior[-1] >= 0
    assert (np.diff(prior) <= 0).all()


@pytest.mark.parametrize("alpha", [0.1, 1, 10])
def test_matches_monte_carlo(alpha):
    ranks = draw_rank(50, 10**6, alpha=alpha)
    assert_share(np.bincount(ranks, minlength=50) / 10**6, rank_prior(50, alpha), 10**6)


@pytest.mark.parametrize("alpha", [0.001, 1])
def test_top_and_variant_draw_frequencies(alpha):
    assert_share(draw_top(20, 30_000, alpha=alpha).mean(), rank_prior(20, alpha)[0], 30_000)
    for variant in (0, 19):
        assert_share(draw_variant(20, 30_000, variant=variant, alpha=alpha).mean(), 1 / 20, 30_000)


def test_drawn_priors_are_sorted_and_unbiased():
    priors = draw_rank_priors(10, 20_000, alpha=0.5, rng=3)
    np.testing.assert_array_equal(priors[:, ::-1], np.sort(draw_dirichlet(10, 20_000, alpha=0.5, rng=3)))
    np.testing.assert_allclose(priors.sum(axis=1), 1)
    error = priors.std(axis=0) / np.sqrt(20_000)
    np.testing.assert_array_less(np.abs(priors.mean(axis=0) - rank_prior(10, 0.5)), 4.5 * error)


def test_draws_are_seeded():
    np.testing.assert_array_equal(draw_rank(30, 100, rng=1), draw_rank(30, 100, rng=1))
    assert (draw_rank(30, 100, rng=1) != draw_rank(30, 100, rng=2)).any()


def test_draw_memory_is_bounded():
    tracemalloc.start()
    draw_rank(20_000, 500)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 20_000 * 500 * 8 / 5


@pytest.mark.parametrize("function", [rank_prior, draw_dirichlet, draw_rank, draw_top, draw_variant])
@pytest.mark.parametrize(
    ("name", "value"),
    [("n_variants", 0), ("n_variants", 2.5), ("alpha", 0), ("alpha", np.nan), ("alpha", 1e9)],
)
def test_invalid_argument_errors(function, name, value):
    with pytest.raises(InputError, match=f"{name}`? is"):
        function(**{"n_variants": 5, name: value})


def test_rejects_out_of_range_variant():
    with pytest.raises(InputError, match="from 0 to 4"):
        draw_variant(5, variant=5)
