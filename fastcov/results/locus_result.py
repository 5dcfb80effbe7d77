"""The record of a fine-mapped locus. Tables, exports, the report and the figures read nothing else of a result.

`results.recording` makes one from a fit, and `output.table_reader` from the tables of a run.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from fastcov.inference.posterior import Posterior
from fastcov.inference.selection import GENOME_WIDE
from fastcov.io.annotations.genes import Genes

CURVE_COLUMNS = ("threshold", "coverage", "low", "high")


@dataclass(frozen=True, kw_only=True)
class LocusSite:
    """Which locus a result is of.

    Attributes:
        name: Its name in the tables.
        trait: Its trait, if the file names one.
        chromosome: None if the variants have no positions, as are `start` and `end`.
        start: The first position of the region.
        end: The last position.
        seed: The seed of its fit.
    """

    name: str
    trait: str | None = None
    chromosome: str | None = None
    start: int | None = None
    end: int | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class SetResult:
    """A standard or corrected set. The fields are those of `CredibleSet`, with None for an unknown value."""

    members: np.ndarray
    probability: float | None
    threshold: float
    claimed: float
    coverage: float | None
    coverage_se: float | None
    purity: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class StudyWideSet:
    """A signal's study-wide set.

    Attributes:
        members: Its rows of the locus's variants.
        probability: The chance that it holds a causal variant.
        posterior: The posterior that it was cut from. None if the signal's corrected set is used in its place.
        mass: The set's share of that posterior.
    """

    members: np.ndarray
    probability: float | None
    posterior: np.ndarray | None = None
    mass: float | None = None


@dataclass(frozen=True, kw_only=True)
class StudyResult:
    """A signal in one of several studies: its `StudyEvidence`, and the lead's figures in that study's file."""

    name: str
    z: float | None
    marginal_z: float | None
    log_bayes_factor: float | None
    effect_allele: str | None
    other_allele: str | None
    af: float | None
    beta: float | None
    se: float | None


@dataclass(frozen=True, kw_only=True)
class GenotypeClass:
    """The samples with one genotype: their `sample_count`, and unless they are few the phenotype's `quartiles`."""

    sample_count: int
    quartiles: tuple[float, float, float] | None


class Flag(NamedTuple):
    """The `code` and `message` of a check that failed."""

    code: str
    message: str


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalResult:
    """A reported signal. Arrays have a value for each row of the locus's variants, or NaN.

    Attributes that are not listed here are those of `Result`.

    Attributes:
        posterior_row: Its row in the fit's posterior, which identifies it within the locus.
        lead_index: The lead's row of the variants.
        given: The ids of the variants conditioned on.
        curve: Rows of `CURVE_COLUMNS`: the standard set's coverage at some thresholds.
        r: Each variant's r with the lead, given the other signals.
        omitted_log_bayes_factors: Those of the locus's `omitted_variants`.
        notes: Sentences about the signal's position in the run.
        owns_lead: Whether the lead lies in the part of the region that no neighbouring locus reports.
        is_subthreshold: Whether it falls short of the target without annotations.
        study_wide: Its study-wide set, if the run has such sets.
        nearest_gene: The gene nearest the lead, if genes were given.
        gene_distance: The base pairs to that gene.
        genotype_classes: In a run of QTLs, the adjusted phenotype at 0, 1 and 2 of the lead's effect alleles.
    """

    posterior_row: int
    lead_index: int
    chance: float | None
    conditional_neg_log10_p: float
    effect: float | None
    effect_se: float | None
    given: tuple[str, ...]
    standard: SetResult
    corrected: SetResult
    flags: tuple[Flag, ...]
    null_probability: float
    mass_without_ld: float
    selected_at: float | None
    prior_sd: float
    n_sims: int
    curve: np.ndarray
    z: np.ndarray
    pp: np.ndarray
    posterior: np.ndarray
    log_bayes_factors: np.ndarray
    r: np.ndarray
    marginal_r: np.ndarray
    omitted_log_bayes_factors: np.ndarray
    noise_inflation: float = 1.0
    studies: tuple[StudyResult, ...] = ()
    notes: tuple[str, ...] = ()
    owns_lead: bool = True
    is_subthreshold: bool = False
    study_wide: StudyWideSet | None = None
    nearest_gene: str | None = None
    gene_distance: int | None = None
    genotype_classes: tuple[GenotypeClass, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class PossibleDetails:
    """The figures of a possible signal, as in `PossibleSignal`. Arrays and indices refer to its `variants`."""

    variants: pl.DataFrame
    lead_index: int
    z: float
    marginal_z: float
    conditional_neg_log10_p: float
    marginal_neg_log10_p: float
    effect: float | None
    effect_se: float | None
    members: np.ndarray
    posterior: np.ndarray
    log_bayes_factors: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class PossibleResult:
    """A signal that may be real.

    Attributes:
        lead: The id of its lead.
        chance: The chance that it is real.
        posterior_row: Its row in the fit's posterior, if that is known.
        details: Its other figures, if they were stored.
    """

    lead: str
    chance: float
    posterior_row: int | None = None
    details: PossibleDetails | None = None


@dataclass(frozen=True, kw_only=True)
class LDSummary:
    """The figures of `LDQuality` that loci.tsv has."""

    effective_size: float
    frequency_mismatches: int
    z_mismatches: int
    wrong_signs: int


@dataclass(frozen=True, eq=False, kw_only=True)
class LocusResult:
    """A fine-mapped locus.

    Attributes:
        site: Which locus it is.
        target: The probability that each corrected set must reach.
        variants: A table of `CANDIDATE_SCHEMA`: the tested variants, and then the untested ones that matter.
        omitted_variants: The identities of the other untested variants.
        pip: The PIP of each of the `variants`.
        signals: The reported signals, strongest first.
        possible: The possible signals, likeliest first.
        is_conditional: Whether probabilities hold only if the cause is among the listed variants.
        is_signed: Whether z has signs.
        ld: What the fit found out about its LD.
        pip_without_annotations: `pip` before re-weighting, in a run with annotations.
        input_notes: Sentences on how the input was read and matched.
        notes: Sentences on signals that were left to other loci.
        significance_threshold: The P of the line in figures.
        genes: The genes to draw.
    """

    site: LocusSite
    target: float
    variants: pl.DataFrame = field(repr=False)
    omitted_variants: pl.DataFrame = field(repr=False)
    pip: np.ndarray = field(repr=False)
    signals: tuple[SignalResult, ...] = field(repr=False)
    possible: tuple[PossibleResult, ...] = field(repr=False)
    tested_count: int
    untested_count: int
    is_conditional: bool
    is_signed: bool
    ld: LDSummary | None
    pip_without_annotations: np.ndarray | None = field(default=None, repr=False)
    input_notes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    significance_threshold: float = GENOME_WIDE
    genes: Genes | None = field(default=None, repr=False)

    @cached_property
    def is_tested(self) -> np.ndarray:
        """Whether each of the `variants` has statistics."""
        return self.variants["tested"].to_numpy()

    @cached_property
    def positions(self) -> np.ndarray | None:
        """Each variant's position, or NaN. None unless every tested variant has one."""
        positions = self.variants["position"].cast(pl.Float64).to_numpy()
        return None if np.isnan(positions[self.is_tested]).any() else positions

    def get_lead_id(self, signal: SignalResult) -> str:
        """Look up a signal's lead.

        Args:
            signal: One of the `signals`.

        Returns:
            The id of its lead.
        """
        return self.variants["id"][signal.lead_index]


class FailedLocus(NamedTuple):
    """The `site` of a locus that has no result, and the `reason`."""

    site: LocusSite
    reason: str


@dataclass(frozen=True, eq=False, kw_only=True)
class JointPosterior:
    """The arguments of `Posterior`, over the rows of a `LocusResult`'s variants."""

    signals: np.ndarray
    unassigned_rates: np.ndarray
    listed_probability: float

    def to_posterior(self) -> Posterior:
        """Make the posterior.

        Returns:
            An object that gives the probability of any set.
        """
        return Posterior(self.signals, self.unassigned_rates, None, self.listed_probability)


@dataclass(frozen=True, eq=False, kw_only=True)
class LocusRecord:
    """A locus as a run stores it, before the analyses across loci.

    Attributes:
        result: Its result.
        posterior: The posterior of all its signals, from which those analyses build sets. None if none was stored.
    """

    result: LocusResult
    posterior: JointPosterior | None
