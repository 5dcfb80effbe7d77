"""Studies with untested or inaccurately measured variants. They are independent of the model under test."""

from typing import Literal, NamedTuple

import numpy as np

MeasurementKind = Literal["array", "hapmap3", "lost", "noisy", "imputed", "meta", "unlisted"]

# For each kind that tests a subset: the minimum MAF, and the fraction of eligible variants that is tested.
_SUBSET_RULES = {"array": (0.05, 0.1), "hapmap3": (0.05, 0.25), "lost": (0, 0.85), "unlisted": (0, 0.85)}
_TYPED_FRACTION = 0.15
_MEAN_INFO_LOSS = 0.05
_PROXY_R2 = 0.8
_MIN_INFO = 0.3
_COHORT_FRACTIONS = np.array([0.4, 0.25, 0.2, 0.1, 0.05])
_COHORT_MISSING_RATE = 0.12


class StudyMetadata(NamedTuple):
    """What a study's file reports besides beta and se.

    Attributes:
        tested: The indices of the tested variants.
        n: The reported sample size, if any.
        info: The imputation quality of each tested variant, if reported.
        unlisted: The indices of the variants that the panel lacks too.
        af: The frequencies among cases and controls, where they differ from the population's.
    """

    tested: np.ndarray
    n: float | None
    info: np.ndarray | None = None
    unlisted: np.ndarray | None = None
    af: np.ndarray | None = None


class MeasuredScores(NamedTuple):
    """Each variant's `score` statistic, the fraction of its information that was measured, and the metadata."""

    score: np.ndarray
    information_fraction: np.ndarray | float
    metadata: StudyMetadata


class MeasurementModel:
    """How one study measures a region.

    - "array" and "hapmap3" test a tenth and a quarter of the variants with a MAF of 5% or more.
    - "lost" drops 15% of all variants. So does "unlisted", whose panel lacks the same ones.
    - "noisy" adds genotype errors, most of which are shared between proxies. INFO is reported.
    - "imputed" tests each variant's best linear predictor from an array. INFO is reported.
    - "meta" has five cohorts, each of which lacks some variants. Only se reflects that.

    Args:
        kind: One of the above, or None to measure every variant exactly.
        scaled: The study's genotypes, as centred columns of unit norm.
        maf: Each variant's minor allele frequency.
        n: The study's sample size.
        rng: The random generator.
    """

    def __init__(
        self,
        kind: MeasurementKind | None,
        scaled: np.ndarray,
        maf: np.ndarray,
        n: int,
        rng: np.random.Generator,
    ) -> None:
        self._kind = kind
        self._scaled = scaled
        self._maf = maf
        self._n = n
        self._rng = rng
        self._all_variants = np.arange(len(maf))
        if kind in ("noisy", "imputed"):
            self._ld = (scaled.T @ scaled).astype(float)
        if kind == "imputed":
            is_typed = (maf >= min(0.01, maf.max())) & (rng.random(len(maf)) < _TYPED_FRACTION)
            self._typed = np.union1d(np.flatnonzero(is_typed), maf.argmax())
            typed_ld = self._ld[np.ix_(self._typed, self._typed)] + 1e-4 * np.eye(len(self._typed))
            self._imputation_weights = np.linalg.solve(typed_ld, self._ld[self._typed])

    def measure_scores(self, trait: np.ndarray) -> MeasuredScores:
        """Test each variant for association with the centred `trait`."""
        score = self._compute_scores(trait)
        if self._kind is None:
            return MeasuredScores(score, 1.0, StudyMetadata(self._all_variants, self._n))
        if self._kind in _SUBSET_RULES:
            min_maf, tested_fraction = _SUBSET_RULES[self._kind]
            is_tested = (self._maf >= min_maf) & (self._rng.random(len(score)) < tested_fraction)
            is_tested[self._maf.argmax()] = True
            unlisted = np.flatnonzero(~is_tested) if self._kind == "unlisted" else None
            return MeasuredScores(
                score, 1.0, StudyMetadata(np.flatnonzero(is_tested), self._n, unlisted=unlisted)
            )
        if self._kind == "meta":
            return self._simulate_meta_analysis(score)
        if self._kind == "noisy":
            score, info = self._add_genotype_errors(score)
        else:
            score, info = self._impute_scores(score)
        tested = np.flatnonzero(info > _MIN_INFO)
        return MeasuredScores(score, info, StudyMetadata(tested, self._n, info[tested]))

    def _compute_scores(self, trait: np.ndarray) -> np.ndarray:
        return (trait.astype(np.float32) @ self._scaled).astype(float)

    def _draw_null_scores(self) -> np.ndarray:
        return self._compute_scores(self._rng.standard_normal(len(self._scaled)))

    def _add_genotype_errors(self, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        first_proxy = (self._ld**2 > _PROXY_R2).argmax(axis=0)
        loss = rng.exponential(_MEAN_INFO_LOSS, len(score))[first_proxy] * rng.uniform(0.5, 1.5, len(score))
        info = np.maximum(1 - loss, 0.05)
        error = np.sqrt(0.8) * self._draw_null_scores() + np.sqrt(0.2) * rng.standard_normal(len(score))
        return np.sqrt(info) * score + np.sqrt(1 - info) * error, info

    def _impute_scores(self, score: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        info = np.clip((self._imputation_weights * self._ld[self._typed]).sum(axis=0), 1e-6, 1)
        return score[self._typed] @ self._imputation_weights / np.sqrt(info), info

    def _simulate_meta_analysis(self, score: np.ndarray) -> MeasuredScores:
        """Each cohort's score is its fraction of `score`, plus noise that sums to zero over the cohorts."""
        noise = np.sqrt(_COHORT_FRACTIONS)[:, None] * [self._draw_null_scores() for _ in _COHORT_FRACTIONS]
        cohort_scores = _COHORT_FRACTIONS[:, None] * (score - noise.sum(axis=0)) + noise
        is_tested = self._rng.random(cohort_scores.shape) > _COHORT_MISSING_RATE
        information_fraction = np.maximum(_COHORT_FRACTIONS @ is_tested, 1e-6)
        combined_score = (cohort_scores * is_tested).sum(axis=0) / np.sqrt(information_fraction)
        metadata = StudyMetadata(np.flatnonzero(is_tested.any(axis=0)), None)
        return MeasuredScores(combined_score, information_fraction, metadata)
