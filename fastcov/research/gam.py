"""`method="gam"`: a calibration curve for each candidate, read at the observed set's claimed coverage."""

from typing import NamedTuple

import numpy as np

from fastcov.kernels.parallel import parallel_map
from fastcov.research.calibration import fit_calibration
from fastcov.research.filtering import MIN_ACCEPTED_COUNT, Filtering
from fastcov.research.filters import Filters
from fastcov.research.known_causal import build_known_scenario
from fastcov.simulation.estimate import (
    MAX_AUTOMATIC_SIMS,
    Estimate,
    Estimator,
    UnknownCoverage,
    run_until,
    validate_n_sims,
)
from fastcov.simulation.evidence import Evidence, select_likely_causes
from fastcov.simulation.repeats import Repeats

_DEFAULT_SIMS_PER_CANDIDATE = 500
_CUMULATIVE_PP = "cumulative_pp"  # the name of the measure
_MAX_STORED_RANKS = 256
_MASS_PER_CURVE = 0.01


def estimate_coverage_by_curves(
    evidence: Evidence, filters: Filters, target: float, n_sims: int | None, seed: int
) -> Estimate:
    """Simulate each candidate as the cause, with its observed z as the effect, and fit its calibration curves.

    Args:
        evidence: The observed signal.
        filters: The filters that replicates must pass.
        target: The target coverage.
        n_sims: The number of replicates of each candidate. The default is 500.
        seed: The random seed.

    Returns:
        The estimate, averaged over the candidates.
    """
    candidates, shares = _select_candidates(evidence)
    filtering = Filtering(filters, evidence, target, max(50, int(MIN_ACCEPTED_COUNT * shares.max()) + 1))
    initial_sims = validate_n_sims(
        n_sims or _DEFAULT_SIMS_PER_CANDIDATE, bytes_per_replicate=2200 * len(candidates)
    )
    max_sims = MAX_AUTOMATIC_SIMS // max(len(candidates), 20)
    measures = {_CUMULATIVE_PP: lambda replicates: _compute_cumulative_pp(replicates.pp)}

    def simulate_candidate(index: int) -> tuple[Repeats, Estimate]:
        scenario = build_known_scenario(candidates[index], evidence.z[candidates[index]])
        simulation = filtering.build_simulation(scenario, seed * 1000 + index, measures)
        return run_until(simulation, initial_sims, filtering.apply_filters, max_sims)

    # The first candidate runs alone, so that the LD's factor is cached for the others.
    results = [simulate_candidate(0), *parallel_map(simulate_candidate, range(1, len(candidates)))]
    repeats_by_candidate, estimates = zip(*results, strict=True)
    # A candidate whose replicates the filters nearly all reject does not match the observed study, and is dropped.
    converged = [index for index, estimate in enumerate(estimates) if estimate.has_converged]
    converged_share = shares[converged].sum()
    estimator: Estimator
    if converged_share > 0.5:
        estimator = _CurveEstimator(
            [repeats_by_candidate[index] for index in converged], shares[converged], evidence.pp
        )
    else:
        estimator = UnknownCoverage(sum(repeats.effective_size for repeats in repeats_by_candidate))
    return Estimate(
        estimator,
        n_sims=sum(estimate.n_sims for estimate in estimates),
        ld_repair=max(estimate.ld_repair for estimate in estimates),
        has_converged=converged_share > 0.95,
    )


def _select_candidates(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Return the variants to simulate as causal, and their weights. Minor ones are subsampled to save curves."""
    pp = evidence.get_simulable_pp()
    ranked = select_likely_causes(pp)
    ranked = ranked[np.argsort(-pp[ranked], kind="stable")]
    major, minor = np.split(ranked, [np.count_nonzero(pp[ranked] >= _MASS_PER_CURVE)])
    minor_mass = pp[minor].sum()
    n_picks = min(int(np.ceil(minor_mass / _MASS_PER_CURVE)) + 2, len(minor))
    quantiles = (np.arange(n_picks) + 0.5) * minor_mass / max(n_picks, 1)
    picks, counts = np.unique(minor[np.searchsorted(pp[minor].cumsum(), quantiles)], return_counts=True)
    weights = np.append(pp[major], counts * minor_mass / max(n_picks, 1))
    return np.append(major, picks), weights / weights.sum()


def _compute_cumulative_pp(pp: np.ndarray) -> np.ndarray:
    """Accumulate each row's largest posteriors, from which its claim at any threshold follows."""
    return np.sort(pp)[:, : -_MAX_STORED_RANKS - 1 : -1].cumsum(axis=1).astype(np.float32)


def _compute_claims(cumulative_pp: np.ndarray, threshold: float) -> np.ndarray:
    """Compute each row's claimed coverage at `threshold`, with ties split.

    A set larger than `_MAX_STORED_RANKS` is taken to overshoot by about half a step. Such claims lie very close
    together, so the observed set's claim must use the same approximation.
    """
    last_ranks = np.minimum((cumulative_pp <= threshold).sum(axis=1), cumulative_pp.shape[1] - 1)
    claims = cumulative_pp[np.arange(len(cumulative_pp)), last_ranks].astype(float)
    last_step = cumulative_pp[:, -1] - cumulative_pp[:, max(cumulative_pp.shape[1] - 2, 0)]
    extrapolated = threshold + 0.5 * last_step * (1 - threshold) / np.maximum(1 - cumulative_pp[:, -1], 1e-6)
    return np.minimum(np.where(claims > threshold, claims, extrapolated), 1)


class _CandidateSample(NamedTuple):
    """The accepted replicates of one candidate."""

    mass_ahead: np.ndarray
    cumulative_pp: np.ndarray
    weights: np.ndarray

    def predict_coverage(self, threshold: float, claim: float) -> tuple[float, float]:
        """Fit a curve at `threshold`. Return its value at `claim`, and the variance of that."""
        claims = _compute_claims(self.cumulative_pp, threshold)
        curve = fit_calibration(claims, self.mass_ahead <= threshold, weights=self.weights)
        return float(curve.predict(claim)), float(curve.standard_error(claim)) ** 2


class _CurveEstimator:
    """The `Estimator` that averages the candidates' curves. Each threshold needs its own curves."""

    def __init__(self, repeats_by_candidate: list[Repeats], shares: np.ndarray, pp: np.ndarray) -> None:
        self._pp = pp
        self._cache: dict[float, tuple[float, float]] = {}
        self._samples = []
        for repeats in repeats_by_candidate:
            is_accepted = repeats.weights.ravel() > 0
            if is_accepted.any():
                sample = _CandidateSample(
                    repeats.mass_ahead.ravel()[is_accepted],
                    repeats.measures[_CUMULATIVE_PP][is_accepted, 0],
                    repeats.weights.ravel()[is_accepted],
                )
                self._samples.append(sample)
        shares = shares[[bool(repeats.weights.any()) for repeats in repeats_by_candidate]]
        self._shares = shares / shares.sum()
        self.effective_size = sum(repeats.effective_size for repeats in repeats_by_candidate)

    def compute_coverage(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the weighted mean of the candidates' predictions, and its Monte Carlo standard error."""
        for threshold in set(thresholds.tolist()) - self._cache.keys():
            claim = float(_compute_claims(_compute_cumulative_pp(self._pp[None]), threshold)[0])
            values, variances = np.transpose(
                [sample.predict_coverage(threshold, claim) for sample in self._samples]
            )
            self._cache[threshold] = min(self._shares @ values, 1.0), np.sqrt(self._shares**2 @ variances)
        results = [self._cache[threshold] for threshold in thresholds.tolist()]
        coverage, standard_error = np.reshape(results, (-1, 2)).T
        return coverage, standard_error

    def find_target_threshold(self, target: float) -> float:
        """Search the observed set's sizes exponentially from the standard set, and then bisect.

        A size is evaluated at `target` if that threshold gives it, and else at the midpoint of those that do.
        """
        edges = np.unique(np.append(0, np.minimum(np.sort(self._pp)[::-1].cumsum(), 1)))
        thresholds = np.append((edges[:-1] + edges[1:]) / 2, 1.0)
        index = min(int(np.searchsorted(edges, target, side="right")), len(edges) - 1) - 1
        thresholds[index] = target
        low = -1
        high = len(thresholds) - 1
        stride = 1
        while high - low > 1:
            if self.compute_coverage(thresholds[[index]])[0][0] >= target:
                high = index
                index = max(index - stride, (low + high) // 2)
            else:
                low = index
                index = min(index + stride, (low + high + 1) // 2)
            stride *= 2
        return float(thresholds[high])
