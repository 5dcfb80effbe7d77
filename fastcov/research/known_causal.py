"""Studies whose causal variant and effect are known."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Unpack

import numpy as np

from fastcov.data.locus import MAX_Z, Locus, validate_locus
from fastcov.data.validation import Rng, derive_seed, validate_probability
from fastcov.errors import InputError
from fastcov.inference.credible_sets import set_sizes
from fastcov.inference.wakefield import compute_log_abf_rows
from fastcov.inference.wakefield_prior import build_effect_prior
from fastcov.kernels.parallel import limit_threads
from fastcov.research.calibration import CalibrationCurve, fit_calibration, jeffreys_interval, leave_one_out
from fastcov.research.filtering import Filtering
from fastcov.research.options import ScoringKeywords, ScoringOptions
from fastcov.simulation.estimate import MAX_AUTOMATIC_SIMS, run_until, validate_n_sims
from fastcov.simulation.evidence import Evidence, SignalStatistics, compute_evidence
from fastcov.simulation.repeats import Repeats
from fastcov.simulation.scenario import Scenario
from fastcov.simulation.simulator import Measure

_MIN_ACCEPTED_COUNT = 50
_SIZE_THRESHOLD = 0.95  # of the sets that a filter by size compares


@dataclass(frozen=True, eq=False)
class KnownCausal:
    """The coverage of standard sets in simulated studies with a known cause.

    Attributes:
        threshold: The threshold of the sets.
        n_sims: The number of studies that passed any filters.
        empirical: The share of sets that held the cause.
        interval: Its Jeffreys interval.
        claimed: The mean claimed coverage.
        corrected: The mean of the leave-one-out predictions.
        at_observed: `curve` at the claim of the locus's own set, with ties split as they are in the simulations.
        curve: The calibration curve.
    """

    threshold: float
    n_sims: int
    empirical: float
    interval: tuple[float, float]
    claimed: float
    corrected: float
    at_observed: float
    curve: CalibrationCurve

    def predict(self, claimed: float) -> float:
        """Evaluate `curve`.

        Args:
            claimed: A set's claimed coverage.

        Returns:
            Its predicted coverage.
        """
        return float(self.curve.predict(claimed))


def known_causal(
    locus: Locus,
    causal: int | str,
    effect: float,
    threshold: float = 0.95,
    *,
    n_sims: int = 100,
    rng: Rng = None,
    n_threads: int | None = None,
    **options: Unpack[ScoringKeywords],
) -> KnownCausal:
    """Estimate the coverage of standard sets when the causal variant and its effect are known.

    Args:
        locus: The locus whose LD and standard errors the studies have.
        causal: The causal variant's id or index.
        effect: Its true effect, on the z scale.
        threshold: The threshold of the sets.
        n_sims: How many studies to simulate.
        rng: A seed or a NumPy generator. The default is the seed 0.
        n_threads: The most threads to use. The default is all cores.
        **options: `prior_sd`, `rank_alpha`, `fresh_ranks`, `rescale` and `filters`, as for `finemap`. Filters draw
            more studies until they keep 50, and raise an error if they cannot.

    Returns:
        The `empirical` coverage with its `interval`, the mean `claimed`, and the calibration `curve`.
    """
    scoring = ScoringOptions(**options)
    with limit_threads(n_threads):
        evidence = compute_locus_evidence(locus, scoring)
        size_threshold = validate_probability("threshold", threshold)
        filtering = Filtering(scoring.filters, evidence, size_threshold, _MIN_ACCEPTED_COUNT)
        measures = {"claimed": lambda replicates: set_sizes(replicates.pp, threshold, split_ties=True)[1]}
        repeats = _simulate_repeats(
            locus, filtering, causal, effect, measures, validate_n_sims(n_sims), derive_seed(rng)
        )
    is_accepted = repeats.weights.ravel() > 0
    claimed = repeats.measures["claimed"].ravel()[is_accepted]
    covered = repeats.mass_ahead.ravel()[is_accepted] <= threshold
    curve = fit_calibration(claimed, covered)
    return KnownCausal(
        threshold=threshold,
        n_sims=len(covered),
        empirical=float(covered.mean()),
        interval=jeffreys_interval(int(covered.sum()), len(covered)),
        claimed=float(claimed.mean()),
        corrected=float(leave_one_out(claimed, covered).mean()),
        at_observed=float(curve.predict(set_sizes(evidence.pp, threshold, split_ties=True)[1])),
        curve=curve,
    )


def simulate(
    locus: Locus,
    causal: int | str,
    effect: float,
    n_sims: int = 1000,
    *,
    rng: Rng = None,
    n_threads: int | None = None,
    **options: Unpack[ScoringKeywords],
) -> tuple[np.ndarray, np.ndarray]:
    """Simulate independent repeats of a study with a known cause.

    Args:
        locus: The locus whose LD and standard errors the studies have.
        causal: The causal variant's id or index.
        effect: Its true effect, on the z scale.
        n_sims: How many studies to simulate.
        rng: A seed or a NumPy generator. The default is the seed 0.
        n_threads: The most threads to use. The default is all cores.
        **options: `prior_sd`, `rank_alpha`, `fresh_ranks`, `rescale` and `filters`, as for `finemap`. Filters draw
            more studies until they keep 50, and raise an error if they cannot.

    Returns:
        The z and the posteriors of the studies that pass any filters, each as studies × variants. A variant without
        LD has 0 in both.
    """
    scoring = ScoringOptions(**options)
    seed = derive_seed(rng)
    with limit_threads(n_threads):
        evidence = compute_locus_evidence(locus, scoring)
        has_ld = locus.ld.has_ld
        filtering = Filtering(
            scoring.filters, evidence, _SIZE_THRESHOLD, _MIN_ACCEPTED_COUNT, all_variants=True
        )
        n_sims = validate_n_sims(n_sims, bytes_per_replicate=48 * len(locus))
        repeats = _simulate_repeats(
            locus, filtering, causal, effect, {"z": lambda replicates: replicates.z}, n_sims, seed
        )
        is_accepted = repeats.weights.ravel() > 0 if scoring.filters else np.ones(len(repeats.weights), bool)
        z, pp = np.zeros((2, is_accepted.sum(), len(locus)))
        simulated_z = repeats.measures["z"][is_accepted, 0]
        z[:, has_ld] = simulated_z
        log_weights = compute_log_abf_rows(
            simulated_z, evidence.scoring.intercept[has_ld], evidence.scoring.slope[has_ld]
        )
        pp[:, has_ld] = evidence.scoring.compute_posteriors(log_weights, np.random.default_rng(seed))
    return z, pp


def compute_locus_evidence(locus: Locus, options: ScoringOptions) -> Evidence:
    """Compute the evidence of the whole locus as one signal, scored by `options`."""
    validate_locus(locus)
    statistics = SignalStatistics(locus.z, locus.ld, locus.prior, build_effect_prior(locus, options.prior_sd))
    return options.apply_to_evidence(compute_evidence(locus, statistics))


def build_known_scenario(causal: int, effect: float) -> Scenario:
    """Build the scenario of independent replicates in which variant `causal` has `effect` on the z scale."""
    return Scenario(
        candidates=np.array([causal]),
        shares=np.ones(1),
        signs=np.array([-1.0 if effect < 0 else 1.0]),
        effects=abs(effect) * np.ones(1),
        effect_weights=np.ones((1, 1)),
        replicates_per_draw=1,
    )


def _simulate_repeats(
    locus: Locus,
    filtering: Filtering,
    causal: int | str,
    effect: float,
    measures: Mapping[str, Measure],
    n_sims: int,
    seed: int,
) -> Repeats:
    index = locus.index(causal)
    if not locus.ld.has_ld[index]:
        raise InputError(
            f"`causal` is {causal!r}, which has no LD and so cannot be simulated. Choose another."
        )
    if not isinstance(effect, Real) or not abs(effect) <= MAX_Z:
        raise InputError(f"`effect` is {effect!r}. Give the causal variant's expected z, such as 6.")
    simulation = filtering.build_simulation(build_known_scenario(index, effect), seed, measures)
    repeats, estimate = run_until(
        simulation, n_sims, filtering.apply_filters, min(MAX_AUTOMATIC_SIMS, 10**8 // len(locus))
    )
    if not estimate.has_converged:
        raise InputError(
            f"The filters kept {repeats.effective_size:.0f} of {estimate.n_sims:,} simulations, which is too few. "
            "Loosen them."
        )
    return repeats
