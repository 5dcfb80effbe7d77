"""A smooth logistic regression on counts in evenly spaced bins, which chooses its own smoothness.

The logit is a cubic spline with a normal prior on its slope and curvature. The prior's variance is
estimated in closed form, so that scikit-learn has just one small model to fit.
"""

import functools

import numpy as np

N_BINS = 64
_N_KNOTS = 12
_CURVATURE_PENALTY = 0.03  # relative to that on slope

# Candidates for the prior's variance, and a wide log-normal hyperprior that stabilises small samples.
_VARIANCES = np.geomspace(0.03, 1000, 40)
_LOG_HYPERPRIOR = -0.5 * (np.log(_VARIANCES / 20) / 1.5) ** 2


def smooth_logits(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each bin's fitted logit, and the standard error of its probability.

    `counts` are of failures (row 0) and successes (row 1), both present.
    """
    from sklearn import config_context
    from sklearn.linear_model import LogisticRegression

    totals = counts.sum(axis=0)
    features = _build_features() - totals @ _build_features() / totals.sum()
    outcomes, bins = np.nonzero(counts)
    model = LogisticRegression(solver="newton-cholesky", warm_start=True)
    variance, initial_coefficients = _fit_quadratic_approximation(features, counts)
    # The quadratic approximation overshoots beyond a logit of 2.
    initial_coefficients /= max(np.abs(features @ initial_coefficients).max() / 2, 1)
    # Perturb the initial intercept: the solver's line search fails if it starts at the optimum.
    model.coef_ = initial_coefficients[None]
    model.intercept_ = np.log([1.02 * counts[1].sum() / counts[0].sum()])
    # Weights set the penalty's strength, since scikit-learn's releases differ in their name for it.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        model.fit(features[bins], outcomes, sample_weight=variance * counts[outcomes, bins])
    logits = features @ model.coef_[0] + model.intercept_[0]
    return logits, _compute_standard_errors(features, totals, logits, variance)


def _compute_standard_errors(
    features: np.ndarray, totals: np.ndarray, logits: np.ndarray, variance: float
) -> np.ndarray:
    """Compute the standard error of each bin's probability, conditional on the prior's `variance`."""
    design = np.column_stack([features, np.ones(N_BINS)])
    bernoulli_variance = 0.25 / np.cosh(logits / 2) ** 2
    prior_precision = np.diag([1 / variance] * features.shape[1] + [1e-9])
    curvature = (design.T * (totals * bernoulli_variance)) @ design + prior_precision
    influence = design @ np.linalg.solve(curvature, design.T)
    return bernoulli_variance * np.sqrt(influence**2 @ (totals * bernoulli_variance))


@functools.cache
def _build_features() -> np.ndarray:
    """Evaluate splines at the bins, in the basis in which a ridge penalty equals the roughness penalty."""
    from sklearn.preprocessing import SplineTransformer

    splines = SplineTransformer(n_knots=_N_KNOTS).fit_transform(np.linspace(0, 1, N_BINS)[:, None])
    spacing = 1 / (_N_KNOTS - 1)
    slope, curvature = (np.diff(np.eye(splines.shape[1]), n, axis=0) / spacing**n for n in (1, 2))
    penalty = spacing * (slope.T @ slope + _CURVATURE_PENALTY * curvature.T @ curvature)
    roughness, eigenvectors = np.linalg.eigh(penalty)
    return splines @ eigenvectors[:, 1:] / np.sqrt(roughness[1:])  # the first eigenvector is the intercept


def _fit_quadratic_approximation(centred: np.ndarray, counts: np.ndarray) -> tuple[float, np.ndarray]:
    """Estimate the prior's variance and initial coefficients, from a quadratic expansion about a constant curve.

    The variance is its posterior geometric mean.
    """
    totals = counts.sum(axis=0)
    variance = counts.sum(axis=1).prod() / totals.sum() ** 2
    information, axes = np.linalg.eigh(variance * (centred.T * totals) @ centred)
    scores = counts[1] @ centred @ axes
    inflation = 1 + _VARIANCES[:, None] * information
    # The quadratic overweights a single miss at an extreme claim, so a curve may gain only half of a perfect fit.
    outcomes = counts.sum(axis=1)
    max_gain = -outcomes @ np.log(outcomes / outcomes.sum())
    gain = np.minimum(0.5 * (scores**2 * _VARIANCES[:, None] / inflation).sum(axis=1), 0.5 * max_gain)
    log_evidence = gain - 0.5 * np.log(inflation).sum(axis=1)
    log_posterior = log_evidence + _LOG_HYPERPRIOR
    posterior = np.exp(log_posterior - log_posterior.max())
    prior_variance = float(np.exp(posterior @ np.log(_VARIANCES) / posterior.sum()))
    return prior_variance, axes @ (scores * prior_variance / (1 + prior_variance * information))
