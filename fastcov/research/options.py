"""Options that change how replicates are scored or counted."""

from dataclasses import dataclass, replace
from typing import TypedDict

import numpy as np

from fastcov.data import validation
from fastcov.errors import InputError
from fastcov.research.filters import Filters, as_filters
from fastcov.research.rank_prior import draw_rank_priors, rank_prior
from fastcov.research.reweight import reweight
from fastcov.simulation.evidence import Evidence


class ScoringKeywords(TypedDict, total=False):
    """The keyword arguments of `ScoringOptions`."""

    prior_sd: float | None
    rank_alpha: float | None
    fresh_ranks: bool
    rescale: bool
    filters: Filters


@dataclass(frozen=True, kw_only=True)
class ScoringOptions:
    """The arguments of `finemap` that change how replicates are scored or filtered.

    Attributes:
        prior_sd: The prior standard deviation of effects, or None for the default.
        rank_alpha: If set, re-weight posteriors by the rank prior with this Dirichlet parameter.
        fresh_ranks: Draw that prior independently for each replicate.
        rescale: Scale each replicate to the observed largest |z|.
        filters: The filters that replicates must pass. They are normalised to a tuple of `Filter`.
    """

    prior_sd: float | None = None
    rank_alpha: float | None = None
    fresh_ranks: bool = False
    rescale: bool = False
    filters: Filters = ()

    def __post_init__(self) -> None:
        if self.prior_sd is not None:
            validation.validate_positive("prior_sd", self.prior_sd)
        if self.rank_alpha is not None:
            validation.validate_positive("rank_alpha", self.rank_alpha)
        if self.fresh_ranks and self.rank_alpha is None:
            raise InputError("`fresh_ranks` needs `rank_alpha`, such as 1.")
        object.__setattr__(self, "filters", as_filters(self.filters))

    @property
    def is_plain(self) -> bool:
        """Whether there is no rank prior, rescaling or filter."""
        return self.rank_alpha is None and not self.rescale and not self.filters

    def apply_to_evidence(self, evidence: Evidence) -> Evidence:
        """Apply the rank prior and rescaling.

        Args:
            evidence: A signal under the standard scoring.

        Returns:
            The signal with re-weighted posteriors, and with the scoring for its replicates.
        """
        if self.rescale:
            peak_z = abs(float(evidence.z[evidence.top_index]))
            evidence = replace(evidence, scoring=replace(evidence.scoring, peak_z=peak_z))
        if self.rank_alpha is not None:
            pp = reweight(evidence.log_weights, rank_prior(len(evidence.pp), self.rank_alpha))
            n_simulated = int(evidence.ld.has_ld.sum())
            fixed_prior = None if self.fresh_ranks else rank_prior(n_simulated, self.rank_alpha)
            scoring = replace(evidence.scoring, reweight=_RankReweighter(self.rank_alpha, fixed_prior))
            evidence = replace(evidence, pp=pp, scoring=scoring)
        return evidence


@dataclass(frozen=True, eq=False)
class _RankReweighter:
    """Re-weights by `fixed_prior`, or without one by a Dirichlet(`alpha`) draw for each row."""

    alpha: float
    fixed_prior: np.ndarray | None

    def __call__(self, log_weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if self.fixed_prior is not None:
            return reweight(log_weights, self.fixed_prior)
        n_rows, n_variants = log_weights.shape
        return reweight(log_weights, draw_rank_priors(n_variants, n_rows, alpha=self.alpha, rng=rng))
