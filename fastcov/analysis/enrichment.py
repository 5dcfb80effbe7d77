"""Learn how much likelier annotated variants are to be causal, and re-weight posteriors by that.

A variant's prior is multiplied by exp(annotations · coefficients), and normalised within its locus. A signal's
likelihood then changes by the mean of that ratio under its posterior, so no locus has to be fitted again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fastcov.inference.posterior import Posterior
from fastcov.kernels.parallel import limit_blas_threads

MIN_TRAINING_SIGNALS = 20
_FAMILY_WISE_ERROR = 0.05  # the chance that any null annotation is selected
_PRIOR_SD = 2.0  # of a selected annotation's log enrichment
_MAX_LOG_RATIO = np.log(1000)  # so that an outlying score cannot overrule the data
_MAX_STEP_COUNT = 50
_TOLERANCE = 1e-3


class AnnotatedLocus(NamedTuple):
    """One locus's data for `learn_enrichment`.

    Attributes:
        values: Candidates × annotations.
        prior: The candidates' prior weights without annotations.
        signals: Signals × candidates: each signal's posterior.
    """

    values: np.ndarray
    prior: np.ndarray
    signals: np.ndarray


@dataclass(frozen=True, eq=False)
class Enrichment:
    """The learned effect of each annotation on the prior.

    Attributes:
        log_enrichment: Each annotation's log enrichment per unit, estimated from all signals.
        se: Its standard error.
        units: Each annotation's unit: 1 if its values are from 0 to 1, else its standard deviation within loci.
        signal_count: The number of signals.
        held_out: For each chromosome, the coefficients learned from the other chromosomes. Most are exactly 0.
    """

    log_enrichment: np.ndarray
    se: np.ndarray
    units: np.ndarray
    signal_count: int
    held_out: dict[str, np.ndarray]

    def compute_prior_ratios(self, values: np.ndarray, prior: np.ndarray, chromosome: str) -> np.ndarray:
        """Find how the annotations change a locus's prior.

        Args:
            values: Its candidates × annotations.
            prior: Their prior weights without annotations.
            chromosome: Its chromosome, which was held out of the learning.

        Returns:
            Each candidate's prior with the annotations over that without.
        """
        coefficients = self.held_out[chromosome] / self.units
        is_used = coefficients != 0
        logs = (values[:, is_used] * coefficients[is_used]).sum(axis=1)
        weights = np.exp(np.clip(logs - np.median(logs), -_MAX_LOG_RATIO, _MAX_LOG_RATIO))
        return weights / np.average(weights, weights=prior)


def reweight_posterior(posterior: Posterior, ratios: np.ndarray, ids: np.ndarray | None = None) -> Posterior:
    """Apply another prior to a posterior, without fitting again. Each signal's probability changes too.

    Args:
        posterior: The posterior under the original prior.
        ratios: Each candidate's new prior over its original prior.
        ids: The candidates' ids, which order ties.

    Returns:
        The posterior under the new prior.
    """
    signals = posterior.signals * ratios
    signals /= (signals.sum(axis=1) + 1 - posterior.signal_probabilities)[:, None]
    return Posterior(signals, posterior.unassigned_rates * ratios, ids, posterior.listed_probability)


def learn_enrichment(read_locus: Callable[[int], AnnotatedLocus], chromosomes: Sequence[str]) -> Enrichment:
    """Select annotations by a lasso, and estimate their enrichment by ridge regression.

    Args:
        read_locus: Gives a locus by its index. It is called repeatedly, since the loci may not all fit in memory.
        chromosomes: Each locus's chromosome.

    Returns:
        The estimates from all loci, and the coefficients with each chromosome held out.
    """
    indices = range(len(chromosomes))
    names = np.array(chromosomes)
    with limit_blas_threads():
        null_statistics = [_compute_null_statistics(read_locus(index)) for index in indices]
        units = _choose_units(null_statistics)
        scores = np.vstack([statistics.scores for statistics in null_statistics]) / units
        expected = np.vstack([statistics.expected for statistics in null_statistics]) / units**2
        signal_chromosomes = np.repeat(names, [len(statistics.scores) for statistics in null_statistics])
        selections = {
            held_out_chromosome: _select_by_lasso(
                scores[signal_chromosomes != held_out_chromosome],
                expected[signal_chromosomes != held_out_chromosome],
            )
            for held_out_chromosome in ("", *dict.fromkeys(chromosomes))
        }
        is_needed = np.any(list(selections.values()), axis=0)
        loci = (
            [_select_annotations(read_locus(index), is_needed, units) for index in indices]
            if is_needed.any()
            else []
        )
        fits = {held_out_chromosome: np.zeros(len(units)) for held_out_chromosome in selections}
        for held_out_chromosome, is_selected in selections.items():
            if is_selected.any():
                others = [
                    locus for locus, name in zip(loci, names, strict=True) if name != held_out_chromosome
                ]
                fits[held_out_chromosome][is_selected] = _estimate_coefficients(
                    [_select_annotations(locus, is_selected[is_needed]) for locus in others]
                )
        overall = fits.pop("")
        if overall.any():
            scores = (
                np.vstack([_compute_scores(read_locus(index), overall / units)[1] for index in indices])
                / units
            )
        estimates, errors = _estimate_effects_with_errors(
            scores, expected.sum(axis=0), overall, selections[""]
        )
    return Enrichment(estimates, errors, units, len(scores), fits)


class _NullStatistics(NamedTuple):
    """Each signal's `scores` without enrichment, and the variance `expected` of them if annotations are scattered."""

    scores: np.ndarray
    expected: np.ndarray
    variance: np.ndarray
    is_binary: np.ndarray


def _compute_null_statistics(locus: AnnotatedLocus) -> _NullStatistics:
    minimum = locus.values.min(axis=0)
    maximum = locus.values.max(axis=0)
    variance = np.where(maximum > minimum, locus.values.var(axis=0, dtype=float), 0)
    expected = np.outer(np.square(locus.signals).sum(axis=1), variance)
    scores = _compute_scores(locus, np.zeros(len(variance)))[1] * (variance > 0)
    return _NullStatistics(scores, expected, variance, (minimum >= 0) & (maximum <= 1))


def _choose_units(null_statistics: list[_NullStatistics]) -> np.ndarray:
    """1 for an annotation that runs from 0 to 1, and for any other its standard deviation within loci."""
    scale = np.sqrt(np.mean([statistics.variance for statistics in null_statistics], axis=0))
    return np.where(
        np.all([statistics.is_binary for statistics in null_statistics], axis=0) | (scale == 0), 1.0, scale
    )


def _select_annotations(
    locus: AnnotatedLocus, is_selected: np.ndarray, units: np.ndarray | None = None
) -> AnnotatedLocus:
    values = locus.values[:, is_selected]
    return locus._replace(values=values if units is None else values / units[is_selected])


def _compute_scores(locus: AnnotatedLocus, coefficients: np.ndarray) -> tuple[float, np.ndarray]:
    """The log likelihood of the locus, and its gradient for each signal."""
    logs = locus.values @ coefficients
    ratios = np.exp(np.maximum(logs - logs.max(), -200))
    prior = ratios * locus.prior
    ratios *= locus.prior.sum() / prior.sum()
    signals = locus.signals * ratios
    signal_mass = signals.sum(axis=1, keepdims=True)
    likelihood = signal_mass + np.maximum(1 - locus.signals.sum(axis=1, keepdims=True), 0)
    gradient = signals @ locus.values - signal_mass * (prior @ locus.values / prior.sum())
    return float(np.log(likelihood).sum()), gradient / likelihood


def _select_by_lasso(scores: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Regressing 1 on the scores is a Newton step. The penalty is the Bonferroni threshold for a null annotation."""
    from sklearn.linear_model import Lasso

    # The scores of a rare annotation barely vary unless a signal overlaps it, which would mimic depletion.
    scale = np.sqrt(np.maximum(np.square(scores).sum(axis=0), expected.sum(axis=0)))
    if len(scores) < MIN_TRAINING_SIGNALS or not scale.any():
        return np.zeros(len(scale), bool)
    penalty = -ndtri(_FAMILY_WISE_ERROR / 2 / np.count_nonzero(scale)) / len(scores)
    lasso = Lasso(penalty, fit_intercept=False, max_iter=100_000)
    return lasso.fit(scores / np.where(scale > 0, scale, 1), np.ones(len(scores))).coef_ != 0


def _estimate_coefficients(loci: list[AnnotatedLocus]) -> np.ndarray:
    """Newton steps on the penalised likelihood, each a ridge regression on the scores, halved until it improves."""
    from sklearn.linear_model import Ridge

    ridge = Ridge(_PRIOR_SD**-2, fit_intercept=False)
    best = np.zeros(loci[0].values.shape[1])
    best_objective = -np.inf
    trial = best
    for _ in range(_MAX_STEP_COUNT):
        parts = [_compute_scores(locus, trial) for locus in loci]
        objective = sum(part[0] for part in parts) - 0.5 * np.square(trial / _PRIOR_SD).sum()
        if objective > best_objective:
            best = trial
            best_objective = objective
            scores = np.vstack([part[1] for part in parts])
            trial = ridge.fit(scores, 1 + scores @ best).coef_
        else:
            trial = (trial + best) / 2
        if np.abs(trial - best).max() < _TOLERANCE:
            break
    return best


def _estimate_effects_with_errors(
    scores: np.ndarray, expected: np.ndarray, fitted: np.ndarray, is_selected: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return estimates and errors. An unselected annotation takes one Newton step from 0, given the selected."""
    information = scores.T @ scores + np.eye(len(fitted)) / _PRIOR_SD**2
    covariance = np.linalg.inv(information[np.ix_(is_selected, is_selected)])
    shared = np.einsum("ik,ij,jk->k", information[is_selected], covariance, information[is_selected])
    residual_information = np.maximum(information.diagonal(), expected + _PRIOR_SD**-2) - shared
    variance = 1 / np.maximum(residual_information, _PRIOR_SD**-2)
    variance[is_selected] = covariance.diagonal()
    return np.where(is_selected, fitted, scores.sum(axis=0) * variance), np.sqrt(variance)
