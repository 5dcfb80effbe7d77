"""Apply filters at a locus. Each is a measure of the simulation, and then a mask on its weights."""

from collections.abc import Mapping

import numpy as np
from scipy.special import entr

from fastcov.data import validation
from fastcov.data.factor import Factor
from fastcov.errors import InputError
from fastcov.inference.credible_sets import set_sizes
from fastcov.research.distance import Whitening, compute_whitening, euclidean
from fastcov.research.filters import Filter, Filters, as_filters
from fastcov.simulation.evidence import Evidence
from fastcov.simulation.proposal import Proposal
from fastcov.simulation.repeats import Repeats
from fastcov.simulation.scenario import Scenario
from fastcov.simulation.simulator import Measure, Simulation

MIN_ACCEPTED_COUNT = 200
_MAX_MEAN_CANDIDATES = 500  # any further candidates contribute negligibly to the mean z


class Filtering:
    """Some filters at one locus: the measures that they need, and the repeats that they accept.

    Args:
        filters: The filters, in the order in which they apply.
        evidence: The observed signal.
        threshold: The threshold of the sets that a filter by size compares.
        min_accepted_count: The effective number of replicates that must pass.
        all_variants: Do not prune variants, because a measure of the caller's needs them all.
    """

    def __init__(
        self,
        filters: Filters,
        evidence: Evidence,
        threshold: float,
        min_accepted_count: int,
        all_variants: bool = False,
    ) -> None:
        self._filters = as_filters(filters)
        self._evidence = evidence
        self._threshold = threshold
        self._min_accepted_count = min_accepted_count
        self._whitening: Whitening | None = None
        self._factor: Factor | None = None
        if any(criterion.by == "mahalanobis" for criterion in self._filters):
            ld = evidence.ld
            if not ld.has_ld.all():
                ld = ld.select_variants(np.flatnonzero(ld.has_ld))
            self._whitening = compute_whitening(ld, np.float32)
            self._factor = Factor.from_loadings(
                self._whitening.factor.astype(np.float32), ld.get_factor().repair
            )
        self._needs_all_variants = all_variants or any(criterion.is_distance for criterion in self._filters)

    def build_simulation(
        self, scenario: Scenario, seed: int, measures: Mapping[str, Measure] | None = None
    ) -> Simulation:
        """Build a simulation that records each filter's distance of every replicate, and `measures`."""
        distances = {}
        for index, criterion in enumerate(self._filters):
            if criterion.is_distance:
                distances[f"filter {index}"] = self._build_distance_measure(criterion, scenario)
            else:
                distances[f"filter {index}"] = self._build_difference_measure(criterion)
        return Simulation(
            self._evidence.ld,
            self._evidence.scoring,
            scenario,
            seed=seed,
            measures={**distances, **(measures or {})},
            all_variants=self._needs_all_variants,
            factor=self._factor,
        )

    def compute_growth_factor(self, accepted: Repeats) -> float:
        """Return the factor by which the simulation must grow for enough replicates to be accepted."""
        return self._min_accepted_count / max(accepted.effective_size, 1) if self._filters else 0.0

    def apply_filters(self, repeats: Repeats) -> tuple[Repeats, float]:
        """Apply each filter to the output of the last. Return the accepted repeats, and their growth factor."""
        for index, criterion in enumerate(self._filters):
            distances = repeats.measures[f"filter {index}"]
            cutoff = criterion.compute_cutoff(distances, repeats.weights.sum(axis=2))
            repeats = repeats.select_replicates(distances <= cutoff)
        return repeats, self.compute_growth_factor(repeats)

    def _build_difference_measure(self, criterion: Filter) -> Measure:
        def compute_statistic(pp: np.ndarray) -> np.ndarray:
            if criterion.by == "entropy":
                return entr(pp).sum(axis=-1)
            return set_sizes(pp, self._threshold, split_ties=True)[0].astype(float)  # replicates split ties

        observed = compute_statistic(self._evidence.get_simulable_pp())
        return lambda replicates: np.abs(compute_statistic(replicates.pp) - observed)

    def _build_distance_measure(self, criterion: Filter, scenario: Scenario) -> Measure:
        centre = (
            self._compute_mean_z(scenario) if criterion.has_centre("mean") else self._get_centre(criterion)
        )
        centre = centre[self._evidence.ld.has_ld]
        if criterion.by == "euclidean" or self._whitening is None:
            return lambda replicates: euclidean(replicates.z, centre)
        whitened_centre = self._whitening.whiten_z(centre)
        return lambda replicates: euclidean(replicates.compute_whitened_z(), whitened_centre)

    def _compute_mean_z(self, scenario: Scenario) -> np.ndarray:
        proposal = Proposal(scenario)
        contributions = (proposal.shares * proposal.compute_mean_causal_z())[:_MAX_MEAN_CANDIDATES]
        return contributions @ self._evidence.ld.rows(proposal.candidates[:_MAX_MEAN_CANDIDATES])

    def _get_centre(self, criterion: Filter) -> np.ndarray:
        locus = self._evidence.locus
        if not criterion.has_centre("observed"):
            centre = validation.as_float_array("centre", criterion.centre)
        elif locus.signed:
            centre = self._evidence.z
        else:
            raise InputError(
                'A distance from the observed z needs signs. Give beta or z, or set `centre` to "mean".'
            )
        if centre.shape != locus.z.shape:
            raise InputError(
                f"`centre` has shape {centre.shape}. Give a z for each of the {len(locus)} variants."
            )
        validation.require_finite("centre", centre, locus.ids)
        return centre
