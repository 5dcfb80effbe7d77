"""The colocalisation of two traits, from their evidence and a prior."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from fastcov.analysis.colocalisation.evidence import (
    PairEvidence,
    PairStatus,
    TraitEvidence,
    compare_loci,
)
from fastcov.analysis.colocalisation.evidence_numba_fns import HYPOTHESIS_COUNT, MIN_OVERLAP, fill_hypotheses
from fastcov.analysis.colocalisation.prior import DEFAULT_PRIOR, SharingPrior
from fastcov.analysis.colocalisation.trait_locus import TraitLocus, TraitSignal
from fastcov.data.validation import validate_probability
from fastcov.errors import InputError
from fastcov.inference.wakefield import VARIANT_PRIOR
from fastcov.results.locus_result import LocusResult
from fastcov.results.result import Result
from fastcov.results.signals import Signals

CALL_PROBABILITY = 0.8
MIN_ASSOCIATION_PROBABILITY = 0.95
SENSITIVITY_FACTORS = (0.1, 1.0, 10.0)


class Verdict(StrEnum):
    """The answer in a word."""

    SHARED = "shared"
    DISTINCT = "distinct"
    CANNOT_TELL = "cannot tell"


class Hypotheses(NamedTuple):
    """coloc's posteriors for two signals: neither is real, only the first, only the second, distinct, shared."""

    h0: float
    h1: float
    h2: float
    h3: float
    h4: float


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalPair:
    """A signal of each trait.

    Attributes:
        first: The first trait's signal, with its `lead`, `chance` and `is_reported`.
        second: The second trait's.
        first_index: The index of `first` among its trait's reported and then possible signals.
        second_index: That of `second`.
        probability: The probability that both are real and have the same cause.
        hypotheses: H0 to H4, as `coloc.bf_bf` computes them from the two signals' Bayes factors.
        overlap: The smaller of the two signals' shares of posterior on variants that both traits have.
        credible_set: The ids of the credible set if they do share, most probable first. It is empty if they cannot.
        set_probabilities: The probability that each of those is the cause, if they do share.
        direction: 1 if an allele moves both traits the same way, −1 if opposite ways, or None if that is unknown.
        effect_ratio: The second trait's effect over the first's, or None if either is unknown.
        effect_ratio_se: Its standard error, for studies that share no samples.
    """

    first: TraitSignal
    second: TraitSignal
    first_index: int
    second_index: int
    probability: float
    hypotheses: Hypotheses
    overlap: float
    credible_set: tuple[str, ...] = ()
    set_probabilities: tuple[float, ...] = field(default=(), repr=False)
    direction: int | None = None
    effect_ratio: float | None = None
    effect_ratio_se: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Colocalisation:
    """Whether two traits share a causal variant at a locus.

    Attributes:
        status: Whether the pair could be tested. If not, `probability` is NaN and there are no `pairs`.
        probability: The probability that the traits share at least one causal variant here.
        verdict: "shared" at a probability of 0.8 or more. "distinct" at 0.2 or less, if both traits are clearly
            associated and each has the variants of the other's signals. Otherwise "cannot tell".
        pairs: Each pair of signals, most probable first.
        prior: The prior that was used.
        sensitivity: The probability by enrichment: at a tenth of the prior's, at the prior's, and at ten times it.
        variant_count: The number of variants that both traits have.
        evidence: The sums from which any prior gives a result.
    """

    status: PairStatus
    probability: float
    verdict: Verdict
    pairs: tuple[SignalPair, ...] = field(repr=False)
    prior: SharingPrior
    sensitivity: dict[float, float] = field(repr=False)
    variant_count: int
    evidence: PairEvidence = field(repr=False)


def colocalise_signals(
    first: Signals | Result | LocusResult,
    second: Signals | Result | LocusResult,
    *,
    enrichment: float = DEFAULT_PRIOR.enrichment,
    coverage: float = 0.95,
) -> Colocalisation:
    """Find whether two fine-mapped traits share a causal variant. It needs no LD, and fits nothing again.

    Variants are joined by position and alleles, or by id where that is all there is. If neither trait names its
    alleles, both are taken to count the same one.

    Args:
        first: One trait's result of `finemap_signals` or `finemap`, or a locus of a run.
        second: The other trait's, at the same locus.
        enrichment: How many times likelier a variant is to be a cause of one trait if it is a cause of the other.
            In coloc's terms it is p12 / (p1 × p2), and the default is coloc's.
        coverage: The probability that each shared credible set must reach.

    Returns:
        The `probability` of sharing, a `verdict`, and the `pairs` of signals.

    Raises:
        InputError: If the traits have too few variants in common, or are on different genome builds.
    """
    prior = SharingPrior(enrichment)
    evidence = compare_loci(
        _convert_trait("first", first),
        _convert_trait("second", second),
        validate_probability("coverage", coverage),
        min_coincidence=0,
    )
    if evidence.status == PairStatus.DIFFERENT_BUILD:
        raise InputError(
            "`first` and `second` have the same ids at different positions, so they are probably on different "
            "genome builds. Lift one over, and fine-map it again."
        )
    if evidence.status == PairStatus.TOO_LITTLE_OVERLAP:
        raise InputError(
            f"`first` and `second` overlap too little: their {evidence.variant_count:,} common variants hold under "
            f"{MIN_OVERLAP:.0%} of the posterior of one trait's signals. Check that they have the same region, genome "
            "build and kind of id. If both are fine-mapped with one panel, its variants count as common."
        )
    return evaluate_evidence(evidence, prior)


def evaluate_evidence(evidence: PairEvidence, prior: SharingPrior = DEFAULT_PRIOR) -> Colocalisation:
    """Apply a prior to the evidence of a pair.

    Args:
        evidence: What `compare_loci` returned.
        prior: The prior of sharing.

    Returns:
        The result.
    """
    is_tested = evidence.status == PairStatus.TESTED
    sensitivity = {}
    for factor in SENSITIVITY_FACTORS:
        scaled = replace(prior, enrichment=factor * prior.enrichment)
        sensitivity[scaled.enrichment] = (
            scaled.compute_probability(evidence.observed, evidence.expected) if is_tested else np.nan
        )
    probability = sensitivity[prior.enrichment]
    verdict = Verdict.CANNOT_TELL
    if probability >= CALL_PROBABILITY:
        verdict = Verdict.SHARED
    elif (
        probability <= 1 - CALL_PROBABILITY and _is_resolved(evidence.first) and _is_resolved(evidence.second)
    ):
        verdict = Verdict.DISTINCT
    return Colocalisation(
        status=evidence.status,
        probability=probability,
        verdict=verdict,
        pairs=_list_signal_pairs(evidence, prior) if is_tested else (),
        prior=prior,
        sensitivity=sensitivity,
        variant_count=evidence.variant_count,
        evidence=evidence,
    )


def compute_hypotheses(evidence: PairEvidence, p1: float, p2: float, p12: float) -> np.ndarray:
    """Compute coloc's posteriors of H0 to H4.

    Args:
        evidence: What `compare_loci` returned.
        p1: The prior probability that a variant is a cause of the first trait only.
        p2: That it is a cause of the second only.
        p12: That it is a cause of both.

    Returns:
        The first trait's signals × the second's × 5.
    """
    overlaps = evidence.bayes_factor_overlaps
    hypotheses = np.empty((*overlaps.shape, HYPOTHESIS_COUNT))
    fill_hypotheses(
        evidence.first.log_evidence, evidence.second.log_evidence, overlaps, p1, p2, p12, hypotheses
    )
    return hypotheses


def _convert_trait(name: str, value: Signals | Result | LocusResult) -> TraitLocus:
    if isinstance(value, LocusResult):
        return TraitLocus.from_result(value)
    if not isinstance(value, Signals | Result):
        raise InputError(f"`{name}` is a {type(value).__name__}. Give what `finemap_signals` returned.")
    trait = TraitLocus.from_signals(value)
    if not trait.variants["id"].count() and not trait.variants["position"].count():
        raise InputError(f"The variants of `{name}` cannot be joined. Give its `Locus` `ids` or `positions`.")
    return trait


def _is_resolved(trait: TraitEvidence) -> bool:
    """Whether the trait is clearly associated, and the other trait has the variants of its likely signals."""
    chances = np.array([signal.chance for signal in trait.signals])
    is_missing = chances * trait.missing_shares > 1 - MIN_OVERLAP
    return trait.association_probability >= MIN_ASSOCIATION_PROBABILITY and not is_missing.any()


def _list_signal_pairs(evidence: PairEvidence, prior: SharingPrior) -> tuple[SignalPair, ...]:
    enrichment = prior.compute_pair_enrichment(evidence.expected)
    weights = enrichment * evidence.coincidences
    # A signal has one cause, so the other pairs of its row and its column compete with a pair.
    competing = weights.sum(axis=0) + weights.sum(axis=1, keepdims=True) - 2 * weights
    probabilities = weights / (weights + (1 - evidence.coincidences) * (1 + competing))
    hypotheses = compute_hypotheses(evidence, VARIANT_PRIOR, VARIANT_PRIOR, enrichment * VARIANT_PRIOR**2)
    pairs = {
        (row, column): SignalPair(
            first=evidence.first.signals[row],
            second=evidence.second.signals[column],
            first_index=row,
            second_index=column,
            probability=float(probabilities[row, column]),
            hypotheses=Hypotheses(*hypotheses[row, column].tolist()),
            overlap=float(min(evidence.first.overlaps[row], evidence.second.overlaps[column], 1)),
        )
        for row, column in np.ndindex(weights.shape)
    }
    for cause in evidence.shared_causes:
        key = cause.first_index, cause.second_index
        pairs[key] = replace(
            pairs[key],
            credible_set=cause.ids,
            set_probabilities=tuple(cause.probabilities.tolist()),
            direction=cause.direction,
            effect_ratio=cause.effect_ratio,
            effect_ratio_se=cause.effect_ratio_se,
        )
    return tuple(sorted(pairs.values(), key=lambda pair: -pair.probability))
