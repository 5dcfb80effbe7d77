"""Case-control tests from tables of genotype counts. They are independent of the model under test."""

import numpy as np
from scipy.special import expit, logit, softmax

_DOSAGES = np.arange(3.0)[:, None]
_NEWTON_STEPS = 25


def sample_genotype_counts(
    genotypes: np.ndarray, log_odds: np.ndarray, n_cases: int, n_controls: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw cases and controls of a rare disease from a population, with replacement.

    Args:
        genotypes: The population, as samples × variants.
        log_odds: Each sample's log odds of disease, up to a constant.
        n_cases: The number of cases to draw.
        n_controls: The number of controls to draw.
        rng: The random generator.

    Returns:
        Counts, as (cases, controls) × dosage 0, 1, 2 × variants.
    """
    cases = rng.multinomial(n_cases, softmax(log_odds))
    controls = rng.multinomial(n_controls, np.full(len(genotypes), 1 / len(genotypes)))
    draw_counts = np.array([cases, controls], np.float32)
    calls = np.rint(genotypes).astype(np.int8)
    return np.stack([draw_counts @ (calls == dosage) for dosage in range(3)], axis=1).astype(float)


def compute_wald_test(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a logistic regression to each variant.

    Args:
        counts: Genotype counts, from `sample_genotype_counts`.

    Returns:
        The log odds ratios and their standard errors.
    """
    # Half an observation in each cell keeps the estimate finite at a variant that no control carries.
    cases = counts[0] + 0.5
    totals = counts.sum(axis=0) + 1
    intercept = logit(cases.sum(axis=0) / totals.sum(axis=0))
    beta = np.zeros_like(intercept)
    for _ in range(_NEWTON_STEPS):
        risk = expit(intercept + beta * _DOSAGES)
        weights = totals * risk * (1 - risk)
        residuals = cases - totals * risk
        mean = (weights * _DOSAGES).sum(axis=0) / weights.sum(axis=0)
        information = (weights * (_DOSAGES - mean) ** 2).sum(axis=0)
        step = np.clip((residuals * (_DOSAGES - mean)).sum(axis=0) / information, -1, 1)
        beta += step
        intercept += residuals.sum(axis=0) / weights.sum(axis=0) - mean * step
    return beta, information**-0.5


def compute_saddlepoint_test(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run the score test with a saddlepoint approximation on each variant, as SAIGE does.

    Args:
        counts: Genotype counts, from `sample_genotype_counts`.

    Returns:
        The score test's effects, and standard errors that reproduce its saddlepoint P.
    """
    totals = counts.sum(axis=0)
    risk = counts[0].sum(axis=0) / totals.sum(axis=0)
    centred = _DOSAGES - (totals * _DOSAGES).sum(axis=0) / totals.sum(axis=0)
    score = (counts[0] * centred).sum(axis=0)
    variance = np.maximum(risk * (1 - risk) * (totals * centred**2).sum(axis=0), 1e-9)
    saddlepoint = np.zeros_like(score)
    for _ in range(_NEWTON_STEPS):
        tilted_risk = expit(logit(risk) + saddlepoint * centred)
        slope = (totals * centred * tilted_risk).sum(axis=0)
        curvature = np.maximum((totals * centred**2 * tilted_risk * (1 - tilted_risk)).sum(axis=0), 1e-9)
        saddlepoint += np.clip((score - slope) / curvature, -0.5, 0.5)
    cumulant = (totals * np.log1p(risk * np.expm1(saddlepoint * centred))).sum(axis=0)
    root = np.sqrt(np.maximum(2 * (saddlepoint * score - cumulant), 1e-12))
    corrected = root + np.log(np.maximum(np.abs(saddlepoint) * np.sqrt(curvature), 1e-12) / root) / root
    # SAIGE keeps the normal approximation within two standard deviations.
    score_z = np.abs(score) / np.sqrt(variance)
    inflation = np.where(score_z > 2, score_z / np.maximum(corrected, 1), 1)
    return score / variance, inflation / np.sqrt(variance)
