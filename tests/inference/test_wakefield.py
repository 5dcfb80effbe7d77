"""Wakefield's Bayes factors, their posteriors, and credible sets of those."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fastcov as fc

weights = arrays(float, st.integers(1, 30), elements=st.sampled_from([0, 1, 2, 3, 7.5, 100])).filter(np.any)


@pytest.mark.parametrize("shape", [(7,), (3, 7), (900, 300)])
def test_bayes_factors_match_density_ratio(shape):
    rng = np.random.default_rng(0)
    z = 4 * rng.standard_normal(shape)
    se = rng.uniform(0.01, 0.5, shape[-1])
    np.testing.assert_allclose(fc.log_abf(z, se, 0.3), naive.compute_log_abf(z, se, 0.3), atol=1e-11)
    np.testing.assert_array_equal(fc.log_abf(z, np.broadcast_to(se, shape)), fc.log_abf(z, se))
    prior = rng.random(shape[-1])
    np.testing.assert_allclose(
        fc.posteriors(fc.log_abf(z, se), prior), naive.compute_posteriors(z, se, prior), rtol=1e-11
    )


def test_extreme_z_is_finite():
    log_factors = fc.log_abf([200, 45, 40], 0.02)
    assert np.isfinite(log_factors).all()
    assert fc.posteriors(log_factors).tolist() == [1, 0, 0]


@given(weights, st.floats(0, 1))
def test_credible_set_matches_definition(weights, threshold):
    pp = weights / weights.sum()
    threshold = min(threshold + 1e-7, 1)
    members = fc.credible_set(pp, threshold)
    assert set(members) == naive.find_credible_set(pp, threshold)
    assert set(len(pp) - 1 - fc.credible_set(pp[::-1], threshold)) == set(members)
    assert (np.diff(pp[members]) <= 0).all()
    size, claimed = fc.set_sizes(pp, threshold)
    assert (size, claimed) == (len(members), pytest.approx(pp[members].sum()))


def test_set_sizes_at_unsorted_thresholds():
    pp = np.random.default_rng(0).dirichlet(np.full(40, 0.2), 5000)
    thresholds = [0.9, 0.5, 0.99]
    cumulative = np.sort(pp)[:, ::-1].cumsum(axis=1)
    expected = (cumulative[..., None] <= thresholds).sum(axis=1) + 1
    sizes, claimed = fc.set_sizes(pp, thresholds)
    np.testing.assert_array_equal(sizes, expected)
    np.testing.assert_allclose(claimed, np.take_along_axis(cumulative, expected - 1, axis=1))


def test_split_ties():
    assert fc.set_sizes([0.25] * 4, 0.6)[0] == 4
    assert fc.set_sizes([0.25] * 4, 0.6, split_ties=True)[0] == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fc.log_abf([1, np.nan], 0.1), "z is nan at variant 1"),
        (lambda: fc.log_abf([[1, 2], [3, 4]], [0.1, 0]), "se is 0 at variant 1"),
        (lambda: fc.log_abf([1, 2], [0.1] * 3), "one se for each variant"),
        (lambda: fc.log_abf([1, 2], 0.1, prior_sd=-1), "prior_sd is -1"),
        (lambda: fc.posteriors([0, 1], [0, 0]), "No variant"),
        (lambda: fc.credible_set([0.5, np.nan]), "pp is nan at variant 1"),
        (lambda: fc.set_sizes([0.5, 0.5], 95), "between 0 and 1"),
    ],
)
def test_errors_name_invalid_argument(call, message):
    with pytest.raises(fc.InputError, match=message):
        call()
