"""Colocalisation: whether two traits share a causal variant. docs/colocalisation-method.md has the model.

A `TraitLocus` is one trait at one locus. `compare_loci` reduces two of them to a `PairEvidence`, which needs no prior.
`learn_prior` fits a `SharingPrior` to many of those, and `evaluate_evidence` turns one into a `Colocalisation`.
"""

from fastcov.analysis.colocalisation.evidence import PairEvidence, PairStatus, SharedCause, compare_loci
from fastcov.analysis.colocalisation.prior import (
    DEFAULT_PRIOR,
    SharingPrior,
    compute_false_discovery_rates,
    learn_prior,
)
from fastcov.analysis.colocalisation.result import (
    Colocalisation,
    Hypotheses,
    SignalPair,
    Verdict,
    colocalise_signals,
    evaluate_evidence,
)
from fastcov.analysis.colocalisation.trait_locus import TraitLocus, TraitSignal
from fastcov.analysis.colocalisation.variant_join import VariantJoin, join_variants

__all__ = [
    "DEFAULT_PRIOR",
    "Colocalisation",
    "Hypotheses",
    "PairEvidence",
    "PairStatus",
    "SharedCause",
    "SharingPrior",
    "SignalPair",
    "TraitLocus",
    "TraitSignal",
    "VariantJoin",
    "Verdict",
    "colocalise_signals",
    "compare_loci",
    "compute_false_discovery_rates",
    "evaluate_evidence",
    "join_variants",
    "learn_prior",
]
