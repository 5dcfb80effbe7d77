import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import special, stats

from fastcov.errors import InputError
from fastcov.research.calibration import (
    fit_calibration,
    fit_calibration_by_threshold,
    jeffreys_interval,
    leave_one_out,
)

pytestmark = pytest.mark.filterwarnings("error")
GRID = np.linspace(0.6, 1, 41)


def compute_dipping_curve(claimed):
    """Real curves fall just past the threshold, and then rise."""
    return special.expit(0.3 + 25 * (claimed - 0.75) ** 2)


def simulate_sample(n_rows, curve=compute_dipping_curve, seed=0):
    rng = np.random.default_rng(seed)
    claimed = 0.6 + 0.4 * rng.beta(0.4, 0.7, n_rows)
    return claimed, rng.random(n_rows) < curve(claimed)


@pytest.mark.parametrize("cases", ["bundled", "all"])
def test_agrees_with_mgcv(request, cases):
    if cases == "all":
        directory = request.getfixturevalue("shared") / "reference"
        data, expected = (
            np.loadtxt(directory / f"gam_{part}.tsv", skiprows=1) for part in ("data", "expected")
        )
    else:
        data, expected = np.load(Path(__file__).parents[1] / "reference/mgcv.npz").values()
    absolute_errors = {}
    for case in np.unique(data[:, 0]):
        _, claimed, covered = data[data[:, 0] == case].T
        _, claims, fitted, _ = expected[expected[:, 0] == case].T
        absolute_errors[case] = np.abs(fit_calibration(claimed, covered).predict(claims) - fitted)
    assert absolute_errors[8].max() < 0.03  # the case of 5,000 rows
    assert np.median(list(absolute_errors.values())) < 0.02


def test_recovers_known_curve():
    np.testing.assert_allclose(
        fit_calibration(*simulate_sample(10**6)).predict(GRID), compute_dipping_curve(GRID), atol=0.015
    )


def test_smoothness_adapts_to_data():
    def compute_oscillating_curve(claimed):
        return 0.5 + 0.4 * np.sin(30 * claimed)

    assert np.std(fit_calibration(*simulate_sample(5000, lambda _: 0.5)).predict(GRID)) < 0.02
    assert (
        np.abs(
            fit_calibration(*simulate_sample(5000, compute_oscillating_curve)).predict(GRID)
            - compute_oscillating_curve(GRID)
        ).mean()
        < 0.04
    )


def test_weights_correct_sampling_bias():
    claimed, covered = simulate_sample(10**6, lambda _: 0.5)
    curve = fit_calibration(
        claimed,
        covered,
        weights=np.where(covered, compute_dipping_curve(claimed), 1 - compute_dipping_curve(claimed)),
    )
    np.testing.assert_allclose(curve.predict(GRID), compute_dipping_curve(GRID), atol=0.015)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_invariant_to_zero_weight_rows_and_weight_scale(scale):
    claimed, covered = simulate_sample(300)
    has_weight = claimed < 0.9
    expected = fit_calibration(claimed[has_weight], covered[has_weight]).predict(GRID)
    np.testing.assert_allclose(
        fit_calibration(claimed, covered, weights=scale * has_weight).predict(GRID), expected
    )


row_strategy = st.tuples(st.floats(0, 1) | st.just(1.0), st.booleans(), st.floats(-40, 0))


@example([(0.0, False, -8.0), (1.0, True, 0.0)])
@example([(claim, covered, 0.0) for claim in (0.2, 0.5, 0.9) for covered in (False, True)])
@given(st.lists(row_strategy, min_size=1, max_size=30))
def test_preserves_mean_and_ignores_row_order(rows):
    claimed, covered, log_weights = np.array(rows).T
    weights = np.exp(log_weights)
    fitted = fit_calibration(claimed, covered, weights=weights).predict(claimed)
    assert np.average(fitted - covered, weights=weights) == pytest.approx(0, abs=0.005)
    reversed_curve = fit_calibration(claimed[::-1], covered[::-1], weights=weights[::-1])
    np.testing.assert_allclose(reversed_curve.predict(claimed), fitted, atol=1e-4)


@pytest.mark.parametrize(
    ("claimed", "covered", "constant"),
    [
        ([0.9, 0.95, 1], [1, 1, 1], 1),
        ([0.9, 0.95, 1], [0, 0, 0], 0),
        ([0.95] * 5, [1, 1, 1, 1, 0], 0.8),
        ([1, 1 - 1e-16, 1 + 1e-15, 1], [1, 0, 1, 1], 0.75),
        ([0.7], [True], 1),
    ],
)
def test_degenerate_sample_gives_constant(claimed, covered, constant):
    np.testing.assert_allclose(fit_calibration(claimed, covered).predict(GRID), constant)


def test_invariant_to_rounding_of_tied_claims():
    claimed, covered = simulate_sample(200)
    claimed[:150] = 1
    noisy = claimed - 1e-15 * covered
    expected = fit_calibration(claimed, covered).predict(claimed)
    np.testing.assert_allclose(fit_calibration(noisy, covered).predict(noisy), expected)


def test_separable_sample_gives_bounded_increasing_curve():
    claimed = np.linspace(0.6, 1, 10)
    fitted = fit_calibration(claimed, claimed > 0.7).predict(GRID)
    assert (np.diff(fitted) > 0).all()
    assert 0.05 < fitted[0] < 0.5 < fitted[-1] < 0.999


def test_prediction_shape_and_constant_extrapolation():
    claimed, covered = simulate_sample(200)
    curve = fit_calibration(claimed, covered)
    assert isinstance(curve.predict(0.7), float)
    assert curve.predict(np.full((2, 3), 0.7)).shape == (2, 3)
    np.testing.assert_allclose(curve.predict([0, 1]), curve.predict([claimed.min(), claimed.max()]))
    with pytest.raises(InputError, match=r"claimed`? is 95"):
        curve.predict(95)


@pytest.mark.parametrize("seed", range(3))
def test_leave_one_out_matches_refitting(seed):
    claimed, covered = simulate_sample(100, seed=seed)
    refitted = [
        fit_calibration(np.delete(claimed, i), np.delete(covered, i)).predict(claimed[i]) for i in range(100)
    ]
    absolute_errors = np.abs(leave_one_out(claimed, covered) - refitted)
    assert absolute_errors.mean() < 0.002
    assert absolute_errors.max() < 0.02


def test_leave_one_out_excludes_held_out_outcome():
    claimed, covered = simulate_sample(30)
    flipped = covered ^ (np.arange(30) == 7)
    before = leave_one_out(claimed, covered)
    after = leave_one_out(claimed, flipped)
    assert np.flatnonzero(before == after).tolist() == [7]


def test_leave_one_out_with_constant_claim():
    np.testing.assert_allclose(leave_one_out([0.9] * 3, [1, 1, 0]), [0.5, 0.5, 1])
    with pytest.raises(InputError, match="at least two"):
        leave_one_out([0.9], [1])


def test_curves_by_threshold():
    claimed, covered = simulate_sample(400)
    threshold = np.repeat([0.6, 0.5], 200)
    weights = np.linspace(0, 1, 400)
    curves = fit_calibration_by_threshold(claimed, covered, threshold, weights=weights)
    assert list(curves) == [0.5, 0.6]
    expected = fit_calibration(claimed[:200], covered[:200], weights=weights[:200])
    np.testing.assert_array_equal(curves[0.6].predict(GRID), expected.predict(GRID))


def test_jeffreys_interval():
    assert jeffreys_interval(81, 263, 0.9) == pytest.approx(stats.beta(81.5, 182.5).interval(0.9))
    assert jeffreys_interval(0, 20) == pytest.approx((0, stats.beta(0.5, 20.5).ppf(0.975)))
    assert jeffreys_interval(20, 20) == pytest.approx((stats.beta(20.5, 0.5).ppf(0.025), 1), rel=1e-9)
    with pytest.raises(InputError, match="`n_covered` is 21"):
        jeffreys_interval(21, 20)


@pytest.mark.parametrize(
    ("claimed", "covered", "weights", "message"),
    [
        ([], [], None, "`claimed` has shape"),
        ([0.9, np.nan], [1, 0], None, "claimed`? is nan at position 1"),
        ([0.9, 0.95], [1], None, "`covered` has shape"),
        ([0.9, 0.95], [1, 0.5], None, "covered`? is 0.5"),
        ([0.9, 0.95], [1, 0], [1, -1], "weights`? is -1"),
        ([0.9, 0.95], [1, 0], [0, 0], "`weights` are all 0"),
    ],
)
def test_invalid_input_errors(claimed, covered, weights, message):
    with pytest.raises(InputError, match=message):
        fit_calibration(claimed, covered, weights=weights)


def test_scikit_learn_import_is_lazy():
    code = "import sys, fastcov.research.calibration; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
