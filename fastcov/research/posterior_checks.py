"""Three checks of the calibration of posteriors, whether flat or re-weighted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from fastcov.data import validation
from fastcov.data.locus import Locus
from fastcov.data.validation import Rng, derive_seed
from fastcov.errors import InputError
from fastcov.kernels.parallel import limit_threads
from fastcov.research.known_causal import compute_locus_evidence
from fastcov.research.options import ScoringOptions
from fastcov.research.published import build_published_scenario
from fastcov.simulation.estimate import validate_n_sims
from fastcov.simulation.replicates import Replicates
from fastcov.simulation.simulator import Simulation

_MIN_PP = 1e-12


@dataclass(frozen=True)
class CausalCalibration:
    """A logistic regression of being causal on logit(pp). Calibrated posteriors give slope 1, intercept 0.

    The standard errors assume independent variants, which holds only approximately within a locus.

    Attributes:
        slope: The coefficient of logit(pp).
        intercept: The intercept.
        slope_se: The standard error of `slope`.
        intercept_se: The standard error of `intercept`.
    """

    slope: float
    intercept: float
    slope_se: float
    intercept_se: float


@dataclass(frozen=True)
class TopCalibration:
    """The observed top posterior, and its means over repeats of the study.

    Attributes:
        variant: The id of the observed top variant.
        observed: Its posterior.
        same_variant: Its mean posterior over repeats.
        any_variant: The mean of each repeat's top posterior, whichever variant has it.
    """

    variant: str
    observed: float
    same_variant: float
    any_variant: float


def causal_calibration(pp: ArrayLike, is_causal: ArrayLike) -> CausalCalibration:
    """Check posteriors against the truth, by a logistic regression of being causal on logit(pp).

    Args:
        pp: The posteriors of the variants of many loci.
        is_causal: 1 for each causal variant and 0 for the others, in the same shape.

    Returns:
        The `slope` and `intercept`, with their standard errors. Calibrated posteriors give 1 and 0.
    """
    from sklearn.linear_model import LogisticRegression

    values = validation.as_float_array("pp", pp)
    causal = validation.as_float_array("is_causal", is_causal)
    validation.require_all((values >= 0) & (values <= 1), "pp", values, "Probabilities lie between 0 and 1.")
    if causal.shape != values.shape or set(np.unique(causal)) != {0, 1}:
        raise InputError("`is_causal` must have the shape of `pp`, and hold both 0 and 1 and nothing else.")
    logits = logit(np.clip(values, _MIN_PP, 1 - _MIN_PP)).reshape(-1, 1)
    model = LogisticRegression(solver="newton-cholesky", tol=1e-10)
    model.fit(logits, causal.ravel(), sample_weight=1e8)  # the weight makes the penalty negligible
    design = np.column_stack([logits, np.ones(len(logits))])
    information = (design.T * model.predict_proba(logits).prod(axis=1)) @ design
    standard_errors = np.sqrt(np.linalg.pinv(information).diagonal())
    return CausalCalibration(float(model.coef_[0, 0]), float(model.intercept_[0]), *standard_errors.tolist())


def top_calibration(
    locus: Locus,
    n_sims: int = 5000,
    *,
    prior_sd: float | None = None,
    rank_alpha: float | None = None,
    fresh_ranks: bool = False,
    rng: Rng = None,
    n_threads: int | None = None,
) -> TopCalibration:
    """Compare the top posterior with those of repeats of the study, drawn as by `method="published"`.

    Args:
        locus: The statistics and their LD.
        n_sims: How many studies to simulate.
        prior_sd: The prior standard deviation of effects, as for `finemap`.
        rank_alpha: Re-weight posteriors by the rank prior with this Dirichlet parameter.
        fresh_ranks: Draw that prior afresh for each simulated study.
        rng: A seed or a NumPy generator. The default is the seed 0.
        n_threads: The most threads to use. The default is all cores.

    Returns:
        The `observed` top posterior, and the means over repeats for the `same_variant` and for `any_variant`.
    """
    options = ScoringOptions(prior_sd=prior_sd, rank_alpha=rank_alpha, fresh_ranks=fresh_ranks)
    with limit_threads(n_threads):
        evidence = compute_locus_evidence(locus, options)
        top_index = int(evidence.get_simulable_pp().argmax())
        simulated_index = np.count_nonzero(locus.ld.has_ld[:top_index])

        def measure_top_pp(replicates: Replicates) -> np.ndarray:
            return np.column_stack([replicates.pp[:, simulated_index], replicates.pp.max(axis=1)])

        scenario = build_published_scenario(evidence)
        seed = derive_seed(rng)
        simulation = Simulation(
            locus.ld,
            evidence.scoring,
            scenario,
            seed=seed,
            measures={"top_pp": measure_top_pp},
            all_variants=True,
        )
        repeats = simulation.extend_to(validate_n_sims(n_sims))
    means = np.average(
        repeats.measures["top_pp"].reshape(-1, 2), axis=0, weights=repeats.weights.sum(axis=2).ravel()
    )
    return TopCalibration(locus.names([top_index])[0], float(evidence.pp[top_index]), *means.tolist())
