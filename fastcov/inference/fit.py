"""Fit a locus: the model's steps, in order."""

from dataclasses import dataclass

import numpy as np

from fastcov.data.locus import Locus
from fastcov.inference import conditional_numba_fns as kernels
from fastcov.inference.completeness import Completeness, measure_completeness
from fastcov.inference.constants import DEFAULT_CONSTANTS, ModelConstants
from fastcov.inference.overlap import Overlap, estimate_overlaps, weigh_studies
from fastcov.inference.posterior import Posterior
from fastcov.inference.prior import EffectMixture
from fastcov.inference.sampling import SampledPosterior, sample_posterior
from fastcov.inference.screening import Screening
from fastcov.inference.study_model import (
    LDAssessment,
    Study,
    StudyModel,
    build_study_model,
    prepare_study,
    screen_model,
    screen_study,
    select_candidates,
)
from fastcov.inference.wakefield import compute_log_weights, normalise_log_weights
from fastcov.kernels.parallel import limit_blas_threads, parallel_map


@dataclass(frozen=True, eq=False)
class StudyFit:
    """One study's part in a fit.

    Attributes:
        study: Its statistics.
        assessment: The accuracy of its LD. None if the fit needed no LD.
        indices: The index among all the locus's candidates of each of its tested and then untested variants.
        tags: For each signal, its tested variant with usable LD that stands for most of the posterior.
    """

    study: Study
    assessment: LDAssessment | None
    indices: np.ndarray
    tags: np.ndarray


@dataclass(frozen=True, eq=False)
class LocusFit:
    """The result of `fit_locus`.

    Attributes:
        posterior: Each signal's, and with them every PIP. It spans the tested and then the untested variants.
        log_evidence: For each signal, log Σ prior × Bayes factor given the other probable signals. The prior
            weights have a mean of 1.
        tags: For each signal, the tested variant with usable LD that stands for most of its posterior.
        studies: Each study's part.
        overlaps: How far each two studies share samples.
        completeness: How densely the variants are listed.
        pip_standard_error: The largest Monte Carlo error of a PIP.
    """

    posterior: Posterior
    log_evidence: np.ndarray
    tags: np.ndarray
    studies: tuple[StudyFit, ...]
    overlaps: tuple[Overlap, ...]
    completeness: Completeness
    pip_standard_error: float


@dataclass(frozen=True, eq=False)
class _Problem:
    """The inputs of every step of a fit.

    Attributes:
        locus: The locus.
        studies: Each of its studies, prepared.
        completeness: How densely its variants are listed.
        log_prior: The log prior weight of each tested and untested variant, relative to the mean.
        mixture: The prior on effects.
        slot_count: The maximum number of causes.
        constants: The model's constants.
    """

    locus: Locus
    studies: list[Study]
    completeness: Completeness
    log_prior: np.ndarray
    mixture: EffectMixture
    slot_count: int
    constants: ModelConstants


@dataclass(frozen=True, eq=False)
class _Shortlist:
    """The `candidates` that the sampler sees, as indices in the locus, and each study's `models` of them."""

    candidates: np.ndarray
    models: list[StudyModel]


@limit_blas_threads()
def fit_locus(
    locus: Locus,
    mixture: EffectMixture,
    max_cause_count: int,
    seed: int = 0,
    constants: ModelConstants = DEFAULT_CONSTANTS,
) -> LocusFit:
    """Find the posterior of a locus's causes. There is taken to be at least one.

    Args:
        locus: One study, or several that share their causes.
        mixture: The prior on effects.
        max_cause_count: The maximum number of causes. Without signs or without LD it is 1.
        seed: The sampler's seed.
        constants: The model's constants.

    Returns:
        The fit.
    """
    problem = _prepare_problem(locus, mixture, max_cause_count, constants)
    if _has_closed_form(problem):
        return _fit_lone_cause(problem)
    screenings = _screen_studies(problem)
    shortlist = _build_shortlist(problem, screenings)
    overlaps = _estimate_study_overlaps(problem, screenings, shortlist)
    sampled = sample_posterior(_assemble_model(problem, shortlist, overlaps), seed, constants)
    posterior = _build_posterior(problem, shortlist, sampled)
    study_fits = _build_study_fits(problem, screenings, shortlist, sampled)
    return LocusFit(
        posterior=posterior,
        log_evidence=sampled.log_evidence,
        tags=_choose_joint_tags(study_fits, posterior),
        studies=study_fits,
        overlaps=overlaps,
        completeness=problem.completeness,
        pip_standard_error=sampled.pip_standard_error,
    )


def _prepare_problem(
    locus: Locus, mixture: EffectMixture, max_cause_count: int, constants: ModelConstants
) -> _Problem:
    prior = locus.variants.get_candidate_prior()
    return _Problem(
        locus=locus,
        studies=[prepare_study(study, constants) for study in locus.studies],
        completeness=measure_completeness(locus, constants),
        log_prior=compute_log_weights(prior / prior.mean()),
        mixture=mixture,
        slot_count=max_cause_count if locus.signed else 1,
        constants=constants,
    )


def _has_closed_form(problem: _Problem) -> bool:
    """Whether there is no LD, or one cause among the fully measured variants of one study."""
    is_complete = (
        len(problem.log_prior) == len(problem.locus)
        and len(problem.studies) == 1
        and problem.studies[0].statistics.information.min() == 1
    )
    return not problem.locus.ld.has_ld.any() or (problem.slot_count == 1 and is_complete)


def _screen_studies(problem: _Problem) -> list[Screening]:
    return parallel_map(
        lambda study: screen_study(study, problem.slot_count, problem.constants), problem.studies
    )


def _build_shortlist(problem: _Problem, screenings: list[Screening]) -> _Shortlist:
    """Model the variants that could be causes in any study. Untested ones are screened once they are imputed."""
    studies = problem.studies
    constants = problem.constants
    rows = problem.locus.alignment.rows
    is_candidate = np.zeros(len(problem.log_prior), bool)
    for study, screening, study_rows in zip(studies, screenings, rows, strict=True):
        is_candidate |= select_candidates(study, screening, constants)[study_rows] & (study_rows >= 0)
    candidates = _sort_candidates(problem.locus, np.flatnonzero(is_candidate))
    models = parallel_map(
        lambda index: build_study_model(
            studies[index], screenings[index], rows[index, candidates], constants
        ),
        range(len(studies)),
    )
    if (candidates < len(problem.locus)).all():
        return _Shortlist(candidates, models)
    masks = [
        screen_model(model, problem.log_prior[candidates], problem.slot_count, constants) for model in models
    ]
    retained = np.flatnonzero(np.any(masks, axis=0))
    return _Shortlist(candidates[retained], [model.take_candidates(retained) for model in models])


def _invert_rows(study_rows: np.ndarray) -> np.ndarray:
    """Return the candidate index of each of a study's variants, from its row of the alignment."""
    return np.argsort(study_rows, kind="stable")[np.count_nonzero(study_rows < 0) :]


def _estimate_study_overlaps(
    problem: _Problem, screenings: list[Screening], shortlist: _Shortlist
) -> tuple[Overlap, ...]:
    if len(problem.studies) == 1:
        return ()
    study_leads = [
        _invert_rows(study_rows)[screening.leads]
        for study_rows, screening in zip(problem.locus.alignment.rows, screenings, strict=True)
    ]
    leads = np.unique(np.concatenate(study_leads))
    error_variances = [model.assessment.error_variance for model in shortlist.models]
    return estimate_overlaps(problem.locus, problem.studies, leads, error_variances, problem.constants)


def _assemble_model(problem: _Problem, shortlist: _Shortlist, overlaps: tuple[Overlap, ...]) -> kernels.Model:
    models = shortlist.models
    mixture = problem.mixture
    constants = problem.constants
    cause_counts = constants.prior_cause_count + np.arange(problem.slot_count)
    return kernels.Model(
        ld=np.array([model.ld for model in models]) if len(models) > 1 else models[0].ld[None],
        variant_terms=_stack_variant_terms(problem.studies, models),
        study_terms=_build_study_terms(problem.studies, models, overlaps, problem.slot_count, constants),
        log2_prior=_compute_log2_prior(problem.log_prior[shortlist.candidates], models),
        effect_variances=mixture.sds**2,
        component_weights=np.array([mixture.weights, mixture.further_weights]),
        log_rates=np.log(cause_counts / (constants.prior_variant_count + len(problem.log_prior))),
        measurement_error=constants.measurement_error,
        linked_r2=constants.linked_r2,
    )


def _build_posterior(problem: _Problem, shortlist: _Shortlist, sampled: SampledPosterior) -> Posterior:
    """Extend the sampler's averages from the shortlist to all the variants."""
    averages = np.zeros((len(sampled.signals) + 1, len(problem.log_prior)))
    averages[:, shortlist.candidates] = np.vstack([sampled.signals, sampled.pip])
    if len(problem.studies) == 1:
        lone_posterior = normalise_log_weights(_weigh_lone_cause(problem)[None])[0][0]
        _add_excluded_variants(averages, lone_posterior, shortlist.candidates, sampled.lone_probability)
    ids = problem.locus.variants.candidate_ids
    return Posterior.from_pip(averages[:-1], averages[-1], ids, problem.completeness.tagged_probability)


def _build_study_fits(
    problem: _Problem, screenings: list[Screening], shortlist: _Shortlist, sampled: SampledPosterior
) -> tuple[StudyFit, ...]:
    study_fits = []
    for study, screening, model, study_rows in zip(
        problem.studies, screenings, shortlist.models, problem.locus.alignment.rows, strict=True
    ):
        tags = _find_tags(model, sampled, study_rows[shortlist.candidates], screening.leads)
        study_fits.append(StudyFit(study, model.assessment, _invert_rows(study_rows), tags))
    return tuple(study_fits)


def _weigh_lone_cause(problem: _Problem) -> np.ndarray:
    """The log of prior times Bayes factor for each tested variant as the only cause, and −∞ for the untested."""
    statistics = problem.studies[0].statistics
    log_weights = np.full(len(problem.log_prior), -np.inf)
    log_weights[: len(statistics.z)] = problem.mixture.compute_log_bayes_factors(
        statistics.z, statistics.inverse_sample_size
    )
    return log_weights + problem.log_prior


def _fit_lone_cause(problem: _Problem) -> LocusFit:
    """With one cause and complete data, the conditional is the whole posterior, and needs no LD."""
    study = problem.studies[0]
    locus = study.locus
    completeness = problem.completeness
    log_weights = _weigh_lone_cause(problem)
    signals, log_evidence = normalise_log_weights(log_weights[None])
    is_eligible = locus.is_simulable | ~locus.ld.has_ld.any()
    tags = np.where(is_eligible, log_weights[: len(locus)], -np.inf).argmax(axis=0, keepdims=True)
    unassigned_rates = np.zeros(len(log_weights))
    posterior = Posterior(
        signals, unassigned_rates, locus.variants.candidate_ids, completeness.tagged_probability
    )
    study_fit = StudyFit(study, None, np.arange(len(log_weights)), tags)
    return LocusFit(posterior, log_evidence, tags, (study_fit,), (), completeness, 0.0)


def _sort_candidates(locus: Locus, candidates: np.ndarray) -> np.ndarray:
    """Strongest first and then by id, so that the order of the rows cannot change a draw."""
    strength = np.pad(np.abs(locus.z), (0, len(locus.untested_ids)), constant_values=-1)[candidates]
    ids = locus.variants.candidate_ids
    tie_break = candidates if ids is None else ids[candidates].astype(str)
    return candidates[np.lexsort((tie_break, -strength))]


def _stack_variant_terms(studies: list[Study], models: list[StudyModel]) -> np.ndarray:
    """On the z scale, the prior variance of an effect is in proportion to the study's size, if all are known."""
    variant_terms = np.array([model.variant_terms for model in models])
    if all(study.locus.n is not None for study in studies):
        sizes = np.array([study.statistics.sample_size for study in studies])
        variant_terms[:, kernels.EFFECT_SHARE] *= (sizes / sizes.max())[:, None]
    return variant_terms


def _build_study_terms(
    studies: list[Study],
    models: list[StudyModel],
    overlaps: tuple[Overlap, ...],
    slot_count: int,
    constants: ModelConstants,
) -> np.ndarray:
    study_terms = np.empty((len(studies), kernels.STUDY_TERM_COUNT))
    study_terms[:, kernels.STUDY_WEIGHT] = weigh_studies(overlaps, len(studies))
    for row, study, model in zip(study_terms, studies, models, strict=True):
        row[kernels.LD_ERROR] = model.assessment.error_variance
        row[kernels.LOCATION_SHARE] = model.assessment.location_share
        row[kernels.INVERSE_SAMPLE_SIZE] = study.statistics.inverse_sample_size
        row[kernels.CURVATURE_SD] = study.statistics.curvature_sd
        # A locus that is declared to have one cause has no small ones either.
        relative_size = min(study.statistics.sample_size / constants.typical_sample_size, 1)
        row[kernels.BACKGROUND] = constants.background_variance * relative_size * (slot_count > 1)
    return study_terms


def _compute_log2_prior(log_prior: np.ndarray, models: list[StudyModel]) -> np.ndarray:
    is_known = np.any([model.variant_terms[kernels.IS_KNOWN] for model in models], axis=0)
    log2_prior = np.maximum(log_prior / np.log(2), kernels.MIN_LOG2_PRIOR)
    return np.where(is_known & np.isfinite(log_prior), log2_prior, -np.inf).astype(np.float32)


def _add_excluded_variants(
    averages: np.ndarray, lone_posterior: np.ndarray, candidates: np.ndarray, lone_probability: float
) -> None:
    """Give the variants that were not candidates their share as a lone cause, which counts at a weak locus."""
    lone_posterior[candidates] = 0
    excluded = lone_probability * lone_posterior
    removed = averages[0] * excluded.sum() / averages[0].sum()
    averages[0] += excluded - removed
    averages[-1] += excluded - removed


def _find_tags(
    model: StudyModel, sampled: SampledPosterior, rows: np.ndarray, fallback: np.ndarray
) -> np.ndarray:
    """For each signal, the study's usable variant that is closest to most of its posterior. No two get the same."""
    is_usable = model.assessment.is_usable
    usable = np.flatnonzero((rows >= 0) & (rows < len(is_usable)))
    usable = usable[is_usable[rows[usable]]]
    if not len(usable):
        return np.full(len(sampled.signals), fallback[0])
    closest = np.searchsorted(usable, np.arange(len(rows)))
    unusable = np.delete(np.arange(len(rows)), usable)
    closest[unusable] = np.abs(model.ld[np.ix_(unusable, usable)]).argmax(axis=1)
    tags = list[int]()
    for posterior in sampled.signals:
        tagged_mass = np.bincount(closest, posterior * model.variant_terms[kernels.IS_KNOWN], len(usable))
        tagged_mass[tags] = -1
        tags.append(int(tagged_mass.argmax()))
    return rows[usable[tags]]


def _choose_joint_tags(studies: tuple[StudyFit, ...], posterior: Posterior) -> np.ndarray:
    """Of the studies' tags for each signal, the one with the largest posterior."""
    tags = np.array([study.indices[study.tags] for study in studies])
    signals = np.arange(tags.shape[1])
    return tags[posterior.signals[signals, tags].argmax(axis=0), signals]
