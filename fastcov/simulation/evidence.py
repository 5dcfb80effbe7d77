"""Wakefield's posteriors for one signal, as coloc and corrcoverage compute them. Replicates repeat these."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastcov.data.ld import LD
from fastcov.data.locus import Locus
from fastcov.inference.wakefield import (
    compute_abf_terms,
    compute_log_abf_rows,
    compute_log_weights,
    compute_null_probability,
    normalise_log_weights,
)
from fastcov.inference.wakefield_prior import EffectPrior
from fastcov.simulation.scenario import Scoring

_NEGLIGIBLE_MASS = 1e-4


class SignalStatistics(NamedTuple):
    """One signal's statistics, conditional on any other signals.

    Attributes:
        z: Each variant's conditional z.
        ld: The conditional LD.
        prior: Each variant's prior weight, or None for a flat prior.
        effect_prior: The standard errors, and the prior standard deviation of effects.
    """

    z: np.ndarray
    ld: LD
    prior: np.ndarray | None
    effect_prior: EffectPrior


@dataclass(frozen=True, eq=False)
class Evidence:
    """Wakefield's Bayes factors and posteriors for one signal.

    Attributes:
        locus: The locus of the signal.
        z: Each variant's z, conditional on any other signals.
        ld: The conditional LD.
        scoring: The rule that converts z to posteriors, here and in replicates.
        log_abf: Each variant's log approximate Bayes factor.
        log_weights: `log_abf` plus the log prior.
        pp: The posteriors.
        null_probability: The probability that no variant is causal.
        top_index: The index of the largest |z|.
    """

    locus: Locus
    z: np.ndarray
    ld: LD
    scoring: Scoring
    log_abf: np.ndarray
    log_weights: np.ndarray
    pp: np.ndarray
    null_probability: float
    top_index: int

    def get_simulable_pp(self) -> np.ndarray:
        """Condition the posteriors on the causal variant having LD, without which it cannot be simulated.

        Returns:
            Posteriors that sum to 1 over the variants with LD.
        """
        if self.ld.has_ld.all():
            return self.pp
        pp = self.pp * self.ld.has_ld
        if pp.sum() > 1e-200:
            return pp / pp.sum()
        return normalise_log_weights(np.where(self.ld.has_ld, self.log_weights, -np.inf)[None])[0][0]

    def get_effect_signs(self, variants: np.ndarray) -> np.ndarray:
        """Get effect directions. An unsigned locus takes them from LD, so that proxies' replicates agree.

        Args:
            variants: Variant indices.

        Returns:
            1 or -1 for each variant.
        """
        if self.locus.signed:
            return np.copysign(1.0, self.z[variants])
        return np.copysign(1.0, self.ld.rows([self.top_index], variants)[0])


def compute_evidence(locus: Locus, statistics: SignalStatistics) -> Evidence:
    """Compute Wakefield's Bayes factors and posteriors.

    Args:
        locus: The locus of the signal.
        statistics: The signal's conditional statistics.

    Returns:
        The signal's evidence.
    """
    z, ld, prior, effect_prior = statistics
    intercept, slope = compute_abf_terms(effect_prior.se, effect_prior.sd)
    log_abf = compute_log_abf_rows(z[None], intercept, slope)
    log_prior = np.zeros(len(z)) if prior is None else compute_log_weights(prior)
    prior_total = len(z) if prior is None else prior.sum()
    log_weights = log_abf + log_prior
    pp, log_total = normalise_log_weights(log_weights)
    return Evidence(
        locus=locus,
        z=z,
        ld=ld,
        scoring=Scoring(intercept + log_prior, slope, log_prior),
        log_abf=log_abf[0],
        log_weights=log_weights[0],
        pp=pp[0],
        null_probability=compute_null_probability(log_total[0] - np.log(prior_total), len(z)),
        top_index=int(np.abs(z).argmax()),
    )


def select_likely_causes(pp: np.ndarray) -> np.ndarray:
    """Drop the least probable variants, up to a negligible total mass.

    Args:
        pp: Posteriors that sum to 1.

    Returns:
        The indices of the other variants.
    """
    ascending = np.sort(pp)
    return np.flatnonzero(pp >= ascending[np.searchsorted(ascending.cumsum(), _NEGLIGIBLE_MASS)])
