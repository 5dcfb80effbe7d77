"""The prior of sharing, its estimate from many pairs, and false discovery rates."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy  # its submodules load on first use, and every command imports this module
from numpy.typing import ArrayLike

from fastcov.analysis.colocalisation.evidence import PairEvidence, PairStatus, SharingTerms
from fastcov.data.validation import validate_positive
from fastcov.errors import InputError

MIN_LEARNING_PAIRS = 50
# About the defaults: of the logarithms of `enrichment` and `weak_rate`, and of `saturation`.
_HYPERPRIOR_SDS = np.array([3.0, 3.0, 1.0])
_MAX_LOG_RATIO = 12.0
_REFERENCE_COINCIDENCE = 1e-3  # that of one cause of each trait among 1,000 variants
_TINY = 1e-300


@dataclass(frozen=True)
class SharingPrior:
    """How often traits share causes.

    Attributes:
        enrichment: How many times likelier a variant is to be a cause of one trait if it is a cause of the other.
            In coloc's terms it is p12 / (p1 × p2), and the default is coloc's.
        weak_rate: The prior probability that a variant is a cause that the fit missed.
        saturation: At 0, as in coloc, a pair's prior odds of sharing are in proportion to its chance of a
            coincidence, which grows with its causes and falls with its variants. At 1, all pairs have the same odds.
            `enrichment` is that of a pair with one cause each among 1,000 variants.
        pair_count: The number of pairs that the prior was learned from, or 0.
    """

    enrichment: float = 500.0
    weak_rate: float = 2e-5
    saturation: float = 0.0
    pair_count: int = 0

    def __post_init__(self) -> None:
        validate_positive("enrichment", self.enrichment)
        validate_positive("weak_rate", self.weak_rate)
        if not 0 <= self.saturation <= 1:
            raise InputError(f"`saturation` is {self.saturation}. Give a number from 0 to 1.")

    def compute_pair_enrichment(self, expected: SharingTerms) -> float:
        """Compute the enrichment that applies to one pair.

        Args:
            expected: The pair's `expected` terms. Arrays of many pairs' terms give an array.

        Returns:
            The enrichment.
        """
        coincidence = expected.fitted + self.weak_rate * expected.weak + _TINY
        return self.enrichment * (_REFERENCE_COINCIDENCE / coincidence) ** self.saturation

    def compute_probability(self, observed: SharingTerms, expected: SharingTerms) -> float:
        """Compute the probability that two traits share at least one cause.

        Args:
            observed: The `observed` terms of a pair for the posterior, or its `expected` terms for the prior.
            expected: Its `expected` terms. Arrays of many pairs' terms give an array.

        Returns:
            The probability.
        """
        shared = self._weigh_sharing(observed, expected)
        return shared / (shared + observed.distinct)

    def _weigh_sharing(self, terms: SharingTerms, expected: SharingTerms) -> float:
        return self.compute_pair_enrichment(expected) * (terms.fitted + self.weak_rate * terms.weak)


DEFAULT_PRIOR = SharingPrior()


def learn_prior(evidence: Iterable[PairEvidence]) -> SharingPrior:
    """Estimate the prior from many pairs, which must not have been chosen for their evidence of sharing.

    Args:
        evidence: The pairs. It is read once, and only six numbers of each are kept. Untested pairs are skipped.

    Returns:
        The most probable prior, or the default if fewer than `MIN_LEARNING_PAIRS` pairs were tested.
    """
    terms = np.fromiter(
        ((pair.observed, pair.expected) for pair in evidence if pair.status == PairStatus.TESTED),
        np.dtype((float, (2, 3))),
    )
    return fit_prior(terms[:, 0], terms[:, 1])


def fit_prior(observed: np.ndarray, expected: np.ndarray) -> SharingPrior:
    """Maximise the likelihood of the pairs, times a wide density about the default.

    Args:
        observed: Pairs × the fields of their observed `SharingTerms`.
        expected: The same of their expected terms.

    Returns:
        What `learn_prior` returns.
    """
    if len(observed) < MIN_LEARNING_PAIRS:
        return DEFAULT_PRIOR
    observed_terms = SharingTerms(*observed.T)
    expected_terms = SharingTerms(*expected.T)

    def build_prior(offsets: np.ndarray) -> SharingPrior:
        enrichment_ratio, weak_rate_ratio = np.exp(offsets[:2]).tolist()
        return SharingPrior(
            DEFAULT_PRIOR.enrichment * enrichment_ratio,
            DEFAULT_PRIOR.weak_rate * weak_rate_ratio,
            float(offsets[2]),
            len(observed),
        )

    def compute_loss(offsets: np.ndarray) -> float:
        prior = build_prior(offsets)
        likelihoods, normalisers = (
            terms.distinct + prior._weigh_sharing(terms, expected_terms)
            for terms in (observed_terms, expected_terms)
        )
        return 0.5 * np.square(offsets / _HYPERPRIOR_SDS).sum() - np.log(likelihoods / normalisers).sum()

    bounds = [(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)] * 2 + [(0, 1)]
    return build_prior(
        scipy.optimize.minimize(compute_loss, np.zeros(3), method="L-BFGS-B", jac="3-point", bounds=bounds).x
    )


def compute_false_discovery_rates(probabilities: ArrayLike) -> np.ndarray:
    """Compute each pair's q-value.

    Args:
        probabilities: Each pair's probability of sharing, or NaN if it has none.

    Returns:
        For each pair, the expected share of false calls among the pairs that are at least as probable, or NaN.
    """
    errors = 1 - np.asarray(probabilities, dtype=float)
    ascending = np.sort(errors)
    rates = ascending.cumsum() / np.arange(1, len(errors) + 1)
    return rates[ascending.searchsorted(errors, side="right") - 1]
