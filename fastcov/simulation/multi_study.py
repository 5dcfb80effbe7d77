"""Repeats of several studies at once. Each has its own LD and effect, and their log Bayes factors add."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastcov.data.ld import LD
from fastcov.simulation.estimate import (
    MIN_DRAW_COUNT,
    Estimate,
    GrowthPolicy,
    UnknownCoverage,
    compute_variance_ratio,
    run_until,
)
from fastcov.simulation.evidence import select_likely_causes
from fastcov.simulation.multi_study_numba_fns import StudyArrays, score_joint_replicates

_INITIAL_SIMS = 2000
_MAX_DRAWS_PER_ROUND = 1000
_LOG_WEIGHT_OFFSET = 40
_MAX_VARIANTS = 400
_MAX_IGNORED_MASS = 0.01
_GROWTH = GrowthPolicy(margin=1.05, max_factor=math.inf, increment=0)
_SMALL_SAMPLE_GROWTH_FACTOR = 4  # used while too few replicates are selected to estimate the variance


class SimulatedStudy(NamedTuple):
    """One study, over the variants that all studies are aligned to.

    Attributes:
        ld: The study's LD.
        effects: Each variant's posterior mean effect on the z scale.
        rules: Ranking rules × (intercept, slope) × variants: the log Bayes factor as a line in z².
        is_observed: False for a variant that takes the study's mean Bayes factor.
    """

    ld: LD
    effects: np.ndarray
    rules: np.ndarray
    is_observed: np.ndarray


@dataclass(frozen=True)
class UnweightedRepeats:
    """The `Estimator` of equally weighted replicates.

    Attributes:
        mass_ahead: The posterior mass ranked ahead of the cause in each selected replicate.
        draw_indices: The draw of noise that each uses.
    """

    mass_ahead: np.ndarray
    draw_indices: np.ndarray

    @property
    def effective_size(self) -> float:
        """The number of selected replicates."""
        return float(len(self.mass_ahead))

    def compute_coverage(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the coverage at each threshold, and its Monte Carlo standard error over draws."""
        if not len(self.mass_ahead):
            return UnknownCoverage(0.0).compute_coverage(thresholds)
        is_covered = self.mass_ahead <= thresholds[:, None]
        coverage = is_covered.mean(axis=1)
        draw_totals = [
            np.bincount(self.draw_indices, residuals) for residuals in is_covered - coverage[:, None]
        ]
        return coverage, np.linalg.norm(draw_totals, axis=1) / len(self.mass_ahead)

    def find_target_threshold(self, target: float) -> float:
        """Return the smallest threshold whose coverage reaches `target`."""
        if not len(self.mass_ahead):
            return target
        return float(np.quantile(self.mass_ahead, target, method="inverted_cdf"))


def simulate_studies(
    studies: Sequence[SimulatedStudy],
    posterior: np.ndarray,
    log_prior: np.ndarray,
    z_threshold: float,
    n_sims: int | None,
    target: float,
    rng: np.random.Generator,
) -> tuple[Estimate, list[UnweightedRepeats]]:
    """Estimate coverage over joint repeats of several studies that share a causal variant.

    Args:
        studies: The studies, aligned to the same variants.
        posterior: Each variant's weight as the cause.
        log_prior: Each variant's log prior weight.
        z_threshold: A replicate is selected if some |z| in some study reaches this.
        n_sims: The number of replicates, or None for enough to reach the default error at `target`.
        target: The target coverage.
        rng: The source of random numbers.

    Returns:
        The estimate under the first ranking rule, and the selected replicates under each rule.
    """

    def evaluate_sample(repeats_by_rule: list[UnweightedRepeats]) -> tuple[UnweightedRepeats, float]:
        if n_sims:
            growth_factor = 1.0
        elif repeats_by_rule[0].effective_size < MIN_DRAW_COUNT:
            growth_factor = _SMALL_SAMPLE_GROWTH_FACTOR
        else:
            growth_factor = max(
                compute_variance_ratio(repeats, [target], target) for repeats in repeats_by_rule
            )
        return repeats_by_rule[0], growth_factor

    initial_sims = n_sims or _INITIAL_SIMS
    simulation = _MultiStudySimulation(studies, posterior, log_prior, z_threshold, initial_sims, rng)
    repeats, estimate = run_until(simulation, initial_sims, evaluate_sample, growth=_GROWTH)
    has_converged = estimate.has_converged and repeats.effective_size >= MIN_DRAW_COUNT
    return estimate._replace(has_converged=has_converged), simulation.repeats_by_rule


class _MultiStudySimulation:
    """The `Simulator` of several studies. It selects replicates by rejection, so they have equal weights."""

    def __init__(
        self,
        studies: Sequence[SimulatedStudy],
        posterior: np.ndarray,
        log_prior: np.ndarray,
        z_threshold: float,
        initial_sims: int,
        rng: np.random.Generator,
    ) -> None:
        variants = _select_variants(studies, posterior, log_prior)
        factors = [study.ld.get_factor(variants) for study in studies]
        self.n_sims = 0
        self.ld_repair = max(factor.repair for factor in factors)
        self.repeats_by_rule: list[UnweightedRepeats] = []
        self._rng = rng
        self._z_threshold = z_threshold
        self._shares = posterior[variants] / posterior[variants].sum()
        self._mean_effects = np.array([study.effects[variants] for study in studies])
        self._loadings = [
            factor.get_loadings() * study.ld.has_ld[variants, None]
            for factor, study in zip(factors, studies, strict=True)
        ]
        # The jitter breaks ties at random, and the offset keeps every log weight above 0.
        log2_prior = np.maximum(log_prior[variants] - log_prior[variants].max(), -100) / np.log(2)
        log2_prior = log2_prior + 1e-3 * rng.random(len(variants))
        self._arrays = StudyArrays(
            ld=_as_float32([loadings @ loadings.T for loadings in self._loadings]),
            is_observed=_as_float32([study.is_observed[variants] for study in studies]),
            rules=_as_float32(np.array([study.rules[..., variants] for study in studies]) / np.log(2)),
            log2_prior=_as_float32(log2_prior + _LOG_WEIGHT_OFFSET * (len(studies) + 4)),
        )
        self._scratch_buffer = np.empty((len(studies) + 2, len(variants)), np.float32)
        # The cost of noise grows with the number of variants, so more replicates then share a draw.
        self._replicates_per_draw = max(min(2 + len(variants) // 50, initial_sims // MIN_DRAW_COUNT), 1)
        self._round_outputs: list[np.ndarray] = []
        self._n_draws = 0

    def extend_to(self, n_sims: int) -> list[UnweightedRepeats]:
        """Return the selected replicates among the first `n_sims`, under each ranking rule."""
        n_draws = -(-n_sims // self._replicates_per_draw)
        while self._n_draws < n_draws:
            self._run_round(min(n_draws - self._n_draws, _MAX_DRAWS_PER_ROUND))
        *mass_ahead_by_rule, max_z_squared = np.hstack(self._round_outputs)[:, :n_sims]
        selected = np.flatnonzero(max_z_squared >= self._z_threshold**2)
        self.n_sims = n_sims
        self.repeats_by_rule = [
            UnweightedRepeats(mass_ahead[selected], selected // self._replicates_per_draw)
            for mass_ahead in mass_ahead_by_rule
        ]
        return self.repeats_by_rule

    def _run_round(self, n_draws: int) -> None:
        rng = self._rng
        n_studies, n_rules = self._arrays.rules.shape[:2]
        n_replicates = n_draws * self._replicates_per_draw
        causes = rng.choice(len(self._shares), n_replicates, p=self._shares)
        effects = rng.normal(self._mean_effects[:, causes]) * rng.choice([-1, 1], (n_studies, n_replicates))
        noise = np.array(
            [
                rng.standard_normal((n_draws, loadings.shape[1]), np.float32) @ loadings.T
                for loadings in self._loadings
            ]
        )
        output = np.empty((n_rules + 1, n_replicates), np.float32)
        score_joint_replicates(
            self._arrays, causes, _as_float32(effects), noise, self._scratch_buffer, output
        )
        self._round_outputs.append(output)
        self._n_draws += n_draws


def _as_float32(values: np.ndarray | list[np.ndarray]) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)


def _select_variants(
    studies: Sequence[SimulatedStudy], posterior: np.ndarray, log_prior: np.ndarray
) -> np.ndarray:
    """Return the likely causes, and the variants that could take posterior mass from them.

    A variant whose expected χ² is d below the cause's has a mean share of about exp(−d/8) / √(1 + d/2).
    """
    causes = select_likely_causes(posterior / posterior.sum())
    causes = causes[np.argsort(-posterior[causes], kind="stable")[: _MAX_VARIANTS // 2]]
    noncentrality = sum(study.effects[causes] ** 2 for study in studies)
    # Weaker causes seldom pass selection.
    strong_causes = causes[noncentrality >= np.max(noncentrality) / 2][: _MAX_VARIANTS // 10]
    deficits = sum(
        study.effects[strong_causes, None] ** 2 * (1 - study.ld.rows(strong_causes) ** 2) * study.is_observed
        for study in studies
    )
    shares_by_cause = np.exp(-deficits / 8) / np.sqrt(1 + np.abs(deficits) / 2)
    shares = (
        posterior[strong_causes] @ shares_by_cause / posterior[strong_causes].sum() * np.isfinite(log_prior)
    )
    shares *= np.any([study.ld.has_ld for study in studies], axis=0)
    order = np.argsort(shares, kind="stable")
    return np.union1d(causes, order[shares[order].cumsum() > _MAX_IGNORED_MASS][-_MAX_VARIANTS:])
