"""The steps that turn one study into its terms of the conditional."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fastcov.data.arrays import find_largest_indices
from fastcov.data.locus import Locus
from fastcov.inference import conditional_numba_fns as terms
from fastcov.inference.constants import ModelConstants
from fastcov.inference.frequencies import FrequencyComparison, compare_frequencies
from fastcov.inference.imputation import impute_untested
from fastcov.inference.proxies import check_proxies, substitute_outlier_ld
from fastcov.inference.reference import build_reference, compute_unseen_share
from fastcov.inference.screening import Screening, screen_variants
from fastcov.inference.statistics import LinearStatistics, linearise_statistics
from fastcov.inference.wakefield import compute_log_weights

# Bounds the matrix of candidates, at 150 MB. Past it the weakest are left out.
MAX_CANDIDATE_COUNT = 6000
_MAX_EXACT_INVERSE_SIZE = 1e-7  # for reports only


@dataclass(frozen=True, eq=False)
class Study:
    """One study's `locus`, with its `frequencies` beside the panel's and its linear `statistics`."""

    locus: Locus
    frequencies: FrequencyComparison
    statistics: LinearStatistics


@dataclass(frozen=True, eq=False)
class LDAssessment:
    """The estimated accuracy of a study's LD.

    Attributes:
        inverse_size: 1 over its effective sample size; 0 for exact LD.
        error_variance: The variance of an r between unlinked variants.
        location_share: The share of that error which bears on the choice among proxies.
        outlier_probability: For each tested variant, that its LD is unusable; 1 if it has none.
        is_reversed: Whether each tested variant would agree with its proxies if its sign were reversed.
    """

    inverse_size: float
    error_variance: float
    location_share: float
    outlier_probability: np.ndarray
    is_reversed: np.ndarray

    @property
    def is_exact(self) -> bool:
        """Whether the LD is the study's own, or errs too little to be told from that."""
        return self.inverse_size < _MAX_EXACT_INVERSE_SIZE

    @property
    def is_usable(self) -> np.ndarray:
        """Whether each tested variant's LD is more likely usable than not."""
        return self.outlier_probability < 0.5


@dataclass(frozen=True, eq=False)
class StudyModel:
    """One study's `ld` and `variant_terms` for a list of candidates, and its `assessment`."""

    ld: np.ndarray
    variant_terms: np.ndarray
    assessment: LDAssessment

    def take_candidates(self, indices: np.ndarray) -> StudyModel:
        """Give the model of the candidates at these `indices`."""
        return StudyModel(self.ld[np.ix_(indices, indices)], self.variant_terms[:, indices], self.assessment)


def prepare_study(locus: Locus, constants: ModelConstants) -> Study:
    """Run the steps that need no correlations.

    Args:
        locus: One study.
        constants: The model's constants.

    Returns:
        The study, with its frequencies compared and its statistics linearised.
    """
    frequencies = compare_frequencies(locus, constants)
    return Study(locus, frequencies, linearise_statistics(locus, frequencies, constants))


def screen_study(study: Study, max_lead_count: int, constants: ModelConstants) -> Screening:
    """Screen a study's tested variants.

    Args:
        study: The study.
        max_lead_count: The maximum number of leads to select.
        constants: The model's constants.

    Returns:
        The screening. The rows of its leads span the untested variants too.
    """
    locus = study.locus
    frequencies = study.frequencies
    statistics = study.statistics
    inverse_size = frequencies.external_weight / frequencies.panel_size
    unseen_share = compute_unseen_share(frequencies.heterozygosity, inverse_size, constants)
    outlier_probability = frequencies.outlier_probability * frequencies.external_weight
    prior = locus.is_simulable * (1.0 if locus.prior is None else locus.prior / locus.prior.mean())
    candidate_ld = locus.ld.append_untested()
    candidate_rows = []

    def get_row(variant: int) -> np.ndarray:
        candidate_rows.append(candidate_ld.rows([variant])[0])
        return candidate_rows[-1][: len(locus)]

    screening = screen_variants(
        statistics.z,
        get_row,
        ridge=np.minimum(unseen_share + 1 - statistics.information, 1),
        ld_error=constants.calibrated_error_share * inverse_size + outlier_probability**2 + ~locus.ld.has_ld,
        log_prior=compute_log_weights(prior),
        max_lead_count=max_lead_count if locus.signed else 1,
        constants=constants,
        ids=locus.ids,
    )
    return Screening(screening.scores, screening.leads, np.array(candidate_rows))


def select_candidates(study: Study, screening: Screening, constants: ModelConstants) -> np.ndarray:
    """Give a mask of the tested and then the untested variants that could be causes in this study."""
    tested_count = len(study.locus)
    # An untested cause can be tagged by several variants together, each of them weakly.
    scores = np.append(screening.scores, screening.max_lead_r2[tested_count:] / constants.linked_r2**2)
    is_candidate = np.zeros(len(scores), bool)
    for part in (slice(0, tested_count), slice(tested_count, None)):
        is_candidate[part][find_largest_indices(scores[part], MAX_CANDIDATE_COUNT // 2)] = True
    return is_candidate & (scores > 1)


def build_study_model(
    study: Study, screening: Screening, candidates: np.ndarray, constants: ModelConstants
) -> StudyModel:
    """Build one study's terms of the conditional.

    Args:
        study: The study.
        screening: Its screening.
        candidates: Indices among its tested and then its untested variants, or −1 for a variant that it lacks.
        constants: The model's constants.

    Returns:
        The model, in the order of `candidates`.
    """
    locus = study.locus
    frequencies = study.frequencies
    statistics = study.statistics
    candidate_ld = locus.ld.append_untested()
    tested_rows = np.flatnonzero((candidates >= 0) & (candidates < len(locus)))
    untested_rows = np.flatnonzero((candidates >= len(locus)) & candidate_ld.has_ld[candidates])
    tested = candidates[tested_rows]
    untested = candidates[untested_rows]
    predictors = _select_predictors(study, screening, constants) if len(untested) else tested[:0]
    z = statistics.z[tested]

    # The probability of association, faded to 0 where a variant ceases to be a candidate.
    association = expit(
        z**2 / 2 + logit(constants.outlier_probability) - np.log(constants.min_further_effect_sd)
    )
    relevance = association * np.clip(screening.scores[tested] - 1, 0, 1) * locus.ld.has_ld[tested]
    variants = np.concatenate([tested, np.setdiff1d(predictors, tested), untested])
    study_size = statistics.sample_size if locus.n is None else float(locus.n.max())
    reference = build_reference(candidate_ld, variants, relevance, frequencies, study_size, constants)

    agreement = check_proxies(locus, statistics, frequencies, screening, tested, reference, constants)
    # Where many variants are seen to be outliers, as many of the others are, unseen.
    outlier_rate = relevance @ agreement.outlier_probability / (relevance.sum() + 1)
    outlier_rate = max(outlier_rate - constants.outlier_probability, 0)
    inverse_size = agreement.error_ratio * reference.inverse_size + outlier_rate**2
    error_variance = agreement.error_ratio * reference.error_variance + outlier_rate**2
    correlations = reference.correlations
    error_sd = substitute_outlier_ld(correlations, z, agreement.outlier_probability, constants)

    unseen_share = compute_unseen_share(frequencies.heterozygosity, inverse_size, constants)
    lost_share = 1 - statistics.information
    ld = correlations[: len(tested), : len(tested)]
    variant_terms = _build_terms(z, unseen_share[tested], lost_share[tested], error_sd**2, constants)
    variant_terms[terms.RIDGE] += statistics.compute_curvature_error()[tested]
    if len(untested):
        predictor_rows = np.flatnonzero(np.isin(variants, predictors))
        predictors = variants[predictor_rows]
        rows = correlations[predictor_rows]
        ridge = unseen_share[predictors] + lost_share[predictors] / statistics.information[predictors]
        unsigned_lead = None if locus.signed else int(np.abs(statistics.z[predictors]).argmax())
        imputation = impute_untested(rows[:, predictor_rows], rows[:, -len(untested) :], ridge, unsigned_lead)
        weights = imputation.weights
        share = imputation.explained_share
        with_tested = weights.T @ rows[:, : len(tested)]
        ld = np.block([[ld, with_tested.T], [with_tested, weights.T @ imputation.predictor_correlations]])
        np.fill_diagonal(ld, 1)
        unseen_parts, lost_parts = np.array([unseen_share[predictors], lost_share[predictors]]) @ weights**2
        # The part of a cause that its predictors do not explain is linked to others by the panel's error alone.
        imputed_terms = _build_terms(
            statistics.z[predictors] @ weights,
            np.minimum(unseen_parts, 1),
            np.minimum(lost_parts, lost_share[predictors].max()),
            inverse_size * (1 - share) / share,
            constants,
        )
        imputed_terms[terms.EFFECT_SHARE] = share
        estimate_error = constants.imputation_error * inverse_size * imputation.novelty
        estimate_error += imputation.omitted_share**2
        imputed_terms[terms.ESTIMATE_ERROR] += estimate_error / (1 + 2 * estimate_error)
        variant_terms = np.hstack([variant_terms, imputed_terms])

    outlier_probability = np.where(
        locus.ld.has_ld, frequencies.outlier_probability * frequencies.external_weight, 1
    )
    outlier_probability[tested] = agreement.outlier_probability
    is_reversed = np.zeros(len(locus), bool)
    is_reversed[tested] = agreement.is_reversed
    assessment = LDAssessment(
        float(inverse_size), float(error_variance), reference.location_share, outlier_probability, is_reversed
    )
    return _scatter_rows(
        ld, variant_terms, np.append(tested_rows, untested_rows), len(candidates), assessment
    )


def assess_ld(study: Study, constants: ModelConstants) -> LDAssessment:
    """Estimate the accuracy of a study's LD, for a fit that did not need it.

    Args:
        study: The study.
        constants: The model's constants.

    Returns:
        The assessment.
    """
    screening = screen_study(study, 1, constants)
    candidates = np.flatnonzero(select_candidates(study, screening, constants))
    return build_study_model(study, screening, candidates, constants).assessment


def screen_model(
    model: StudyModel, log_prior: np.ndarray, max_lead_count: int, constants: ModelConstants
) -> np.ndarray:
    """Give a mask of the candidates that could still be causes, now that the untested ones have statistics."""
    variant_terms = model.variant_terms.astype(float)
    screening = screen_variants(
        variant_terms[terms.Z],
        model.ld.__getitem__,
        ridge=np.minimum(variant_terms[terms.RIDGE], 1),
        ld_error=model.assessment.error_variance + variant_terms[terms.OUTLIER_ERROR],
        log_prior=log_prior,
        max_lead_count=max_lead_count,
        constants=constants,
    )
    return screening.scores > 1


def _select_predictors(study: Study, screening: Screening, constants: ModelConstants) -> np.ndarray:
    """The tested variants that are most linked to the leads."""
    with_ld = np.flatnonzero(study.locus.ld.has_ld)
    return with_ld[find_largest_indices(screening.max_lead_r2[with_ld], constants.max_predictor_count)]


def _build_terms(
    z: np.ndarray,
    unseen_share: np.ndarray,
    lost_share: np.ndarray,
    outlier_error: np.ndarray,
    constants: ModelConstants,
) -> np.ndarray:
    values = np.empty((terms.VARIANT_TERM_COUNT, len(z)), np.float32)
    values[terms.Z] = z
    values[terms.RIDGE] = unseen_share + lost_share + outlier_error
    values[terms.LINKED_ERROR] = (
        constants.haplotype_error * unseen_share + constants.measurement_error * lost_share
    )
    values[terms.RARITY] = np.sqrt(constants.haplotype_error) * unseen_share
    values[terms.OUTLIER_ERROR] = outlier_error
    values[terms.EFFECT_SHARE] = values[terms.INFORMATION] = 1 - lost_share
    values[terms.ESTIMATE_ERROR] = 0
    values[terms.IS_KNOWN] = 1
    return values


def _scatter_rows(
    ld: np.ndarray, variant_terms: np.ndarray, rows: np.ndarray, count: int, assessment: LDAssessment
) -> StudyModel:
    """Put the known candidates at these `rows` of `count`. The others have no LD and a z of 0."""
    if np.array_equal(rows, np.arange(count)):
        return StudyModel(np.ascontiguousarray(ld), variant_terms, assessment)
    all_ld = np.eye(count, dtype=np.float32)
    all_ld[np.ix_(rows, rows)] = ld
    all_terms = terms.build_null_terms(1, count)[0]
    all_terms[:, rows] = variant_terms
    return StudyModel(all_ld, all_terms, assessment)
