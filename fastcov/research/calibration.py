"""Calibration curves: how often a credible set covers, as a smooth function of what it claims."""

from dataclasses import dataclass
from functools import partial
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from fastcov.data import validation
from fastcov.errors import InputError
from fastcov.research.smoothing import N_BINS, smooth_logits

_CLAIM_TOLERANCE = 1e-5  # claims are sums, possibly in float32, so they can have this much rounding error
_MIN_OUTCOME_COUNT = 1e-6  # an outcome with a smaller effective count does not constrain a curve
_UNIT_GRID = np.linspace(0, 1, N_BINS)
_require_all = partial(validation.require_all, noun="position")


@dataclass(frozen=True)
class CalibrationCurve:
    """Coverage as a function of claimed coverage, interpolated linearly between knots on the logit scale.

    Attributes:
        claims: The knots, in ascending order.
        logits: The logit of coverage at each knot.
        errors: The standard error of coverage at each knot.
    """

    claims: np.ndarray
    logits: np.ndarray
    errors: np.ndarray

    def predict(self, claimed: ArrayLike) -> np.ndarray:
        """Predict coverage. The curve is constant outside the range of the fitted claims.

        Args:
            claimed: One claimed coverage, or an array of them.

        Returns:
            The coverage at each.
        """
        return special.expit(np.interp(_validate_claims(claimed), self.claims, self.logits))

    def standard_error(self, claimed: ArrayLike) -> np.ndarray:
        """Give the sampling error of `predict`, which excludes any bias from smoothing.

        Args:
            claimed: One claimed coverage, or an array of them.

        Returns:
            The standard error at each.
        """
        return np.interp(_validate_claims(claimed), self.claims, self.errors)


def fit_calibration(
    claimed: ArrayLike, covered: ArrayLike, *, weights: ArrayLike | None = None
) -> CalibrationCurve:
    """Fit coverage as a smooth function of claimed coverage, by a penalised spline logistic regression.

    A sample with one outcome or one claim gives a constant: the share that is covered.

    Args:
        claimed: Each set's claimed coverage.
        covered: 1 for each set that held the causal variant, and else 0.
        weights: A weight for each set. Only their ratios matter, and uneven ones count as a smaller sample.

    Returns:
        A curve, with `predict` and `standard_error`.

    >>> float(fit_calibration([0.96] * 4, [1, 1, 1, 0]).predict(0.99))
    0.75
    """
    claims, outcomes, row_weights = _validate_sample(claimed, covered, weights)
    centres, _, counts = _bin_sample(claims, outcomes, row_weights)
    return _fit_binned_counts(centres, counts)


def fit_calibration_by_threshold(
    claimed: ArrayLike, covered: ArrayLike, threshold: ArrayLike, *, weights: ArrayLike | None = None
) -> dict[float, CalibrationCurve]:
    """Fit a calibration curve for each threshold. `fit_calibration` pools them.

    Args:
        claimed: Each set's claimed coverage.
        covered: 1 for each set that held the causal variant, and else 0.
        threshold: The threshold at which each set was made.
        weights: A weight for each set. Only their ratios matter, and uneven ones count as a smaller sample.

    Returns:
        A curve for each distinct threshold.
    """
    claims, outcomes, row_weights = _validate_sample(claimed, covered, weights)
    thresholds = _validate_column("threshold", threshold, claims)
    _require_all((thresholds > 0) & (thresholds < 1), "threshold", thresholds, "It must lie between 0 and 1.")
    curves = {}
    for value in np.unique(thresholds[row_weights > 0]):
        rows = thresholds == value
        curves[float(value)] = fit_calibration(claims[rows], outcomes[rows], weights=row_weights[rows])
    return curves


def leave_one_out(claimed: ArrayLike, covered: ArrayLike) -> np.ndarray:
    """Predict each set's coverage from a curve that is fitted, smoothness included, to the other sets.

    All fits share the bins of all the claims, so sets with one bin and outcome share a fit: 128 at most.

    Args:
        claimed: Each set's claimed coverage.
        covered: 1 for each set that held the causal variant, and else 0.

    Returns:
        A prediction for each set.
    """
    claims, outcomes, weights = _validate_sample(claimed, covered, None)
    if len(claims) < 2:
        raise InputError("`claimed` holds one set. Leaving one out needs at least two.")
    centres, cells, counts = _bin_sample(claims, outcomes, weights)
    predictions = np.empty(len(claims))
    for cell in np.flatnonzero(counts):
        remaining_counts = counts.copy()
        remaining_counts.flat[cell] -= 1
        predictions[cells == cell] = _fit_binned_counts(centres, remaining_counts).predict(
            claims[cells == cell]
        )
    return predictions


def jeffreys_interval(n_covered: float, n: float, level: float = 0.95) -> tuple[float, float]:
    """Give the equal-tailed Jeffreys interval for a coverage.

    Args:
        n_covered: How many sets held the causal variant. An effective count need not be whole.
        n: How many sets there were.
        level: The interval's level.

    Returns:
        Its two ends. It reaches 0 if no set is covered, and 1 if all are.

    >>> [round(end, 3) for end in jeffreys_interval(93, 100)]
    [0.867, 0.968]
    """
    n = validation.validate_positive("n", n)
    tail = (1 - validation.validate_probability("level", level)) / 2
    if not isinstance(n_covered, Real) or not 0 <= n_covered <= n:
        raise InputError(f"`n_covered` is {n_covered!r}. It must be a count from 0 to `n`, which is {n:g}.")
    low, high = special.betaincinv(n_covered + 0.5, n - n_covered + 0.5, [tail, 1 - tail])
    return 0.0 if n_covered == 0 else float(low), 1.0 if n_covered == n else float(high)


def _fit_binned_counts(centres: np.ndarray, counts: np.ndarray) -> CalibrationCurve:
    missed, covered = counts.sum(axis=1)
    if min(missed, covered) < _MIN_OUTCOME_COUNT or np.count_nonzero(counts.any(axis=0)) == 1:
        share = np.array([covered / (missed + covered)])
        return CalibrationCurve(
            centres[:1], special.logit(share), np.sqrt(share * (1 - share) / counts.sum())
        )
    return CalibrationCurve(centres, *smooth_logits(counts))


def _bin_sample(
    claims: np.ndarray, outcomes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the bin centres, the cell of each row that has weight, and the outcomes × bins effective counts."""
    has_weight = weights > 0
    claims = claims[has_weight]
    outcomes = outcomes[has_weight]
    weights = weights[has_weight] / weights.max()
    weights *= weights.sum() / (weights @ weights)  # now they sum to Kish's effective sample size
    centres = _compute_bin_centres(claims, weights)
    cells = outcomes * N_BINS + np.searchsorted((centres[1:] + centres[:-1]) / 2, claims)
    return centres, cells, np.bincount(cells, weights, 2 * N_BINS).reshape(2, N_BINS)


def _compute_bin_centres(claims: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Claims cluster at the threshold and at 1, so space bins evenly in the mean of claim, rank and log miss."""
    distinct, inverse = np.unique(claims, return_inverse=True)
    if distinct[-1] - distinct[0] < _CLAIM_TOLERANCE:
        return np.full(N_BINS, distinct[-1])
    mass = np.bincount(inverse, weights)
    scales = distinct, mass.cumsum() - mass / 2, -np.log(1.001 - distinct)
    mean_scale = sum((scale - scale[0]) / (scale[-1] - scale[0]) for scale in scales) / len(scales)
    return np.interp(_UNIT_GRID, mean_scale, distinct)


def _validate_sample(
    claimed: ArrayLike, covered: ArrayLike, weights: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    claims = _validate_claims(claimed)
    if claims.ndim != 1 or not len(claims):
        raise InputError(f"`claimed` has shape {claims.shape}. Give one claim for each of one or more sets.")
    outcomes = _validate_column("covered", covered, claims)
    _require_all(
        (outcomes == 0) | (outcomes == 1), "covered", outcomes, "It must be 0 or 1, or False or True."
    )
    row_weights = np.ones(len(claims)) if weights is None else _validate_column("weights", weights, claims)
    _require_all(
        (row_weights >= 0) & (row_weights < np.inf),
        "weights",
        row_weights,
        "Weights must be finite and 0 or more.",
    )
    if not row_weights.any():
        raise InputError("`weights` are all 0. At least one set must have weight.")
    return claims, outcomes.astype(np.intp), row_weights


def _validate_claims(claimed: ArrayLike) -> np.ndarray:
    claims = validation.as_float_array("claimed", claimed)
    rule = "A claimed coverage lies from 0 to 1, such as 0.96 for 96%."
    _require_all((claims >= 0) & (claims <= 1 + _CLAIM_TOLERANCE), "claimed", claims, rule)
    return claims.round(6)  # otherwise rounding errors would determine the ranks of tied claims


def _validate_column(name: str, values: ArrayLike, claims: np.ndarray) -> np.ndarray:
    column = validation.as_float_array(name, values)
    if column.shape != claims.shape:
        raise InputError(
            f"`{name}` has shape {column.shape}. Give one value for each of the {len(claims)} claims."
        )
    return column
