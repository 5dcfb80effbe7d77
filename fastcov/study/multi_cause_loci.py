"""Association studies with several known causal variants. They are independent of the model under test."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fastcov.study.association_tests import (
    compute_saddlepoint_test,
    compute_wald_test,
    sample_genotype_counts,
)
from fastcov.study.measurement import MeasurementModel, StudyMetadata
from fastcov.study.populations import MIN_STUDY_MAF, Cohorts, simulate_sibships
from fastcov.study.scenarios import Scenario

GENOME_WIDE_Z = 5.4513
GWAS_SAMPLE_COUNT = 200_000
QTL_SAMPLE_COUNT = 500
_CASE_CONTROL_COUNTS = {"logistic": (5000, 5000), "saddlepoint": (1000, 99_000)}
_BINARY_TESTS = {"logistic": compute_wald_test, "saddlepoint": compute_saddlepoint_test}
_OVERLAP_FRACTION = 0.8


@dataclass(frozen=True, eq=False)
class MultiCauseLoci:
    """Simulated loci of one region.

    Attributes:
        causes: Each locus's causal variant indices.
        beta: The marginal effects, as loci × variants. Only those of tested variants are reported.
        se: Their standard errors.
        af: Each variant's frequency in the study sample.
        n: The study's sample size.
        panel: The genotypes that give the LD of all the loci, as samples × variants.
        metadata: For each locus, its tested variants and the other columns of its file.
        second_study: The same loci in a second study, if there is one.
        n_cases: The number of cases among `n`, for a disease.
    """

    causes: list[np.ndarray]
    beta: np.ndarray
    se: np.ndarray
    af: np.ndarray
    n: int
    panel: np.ndarray
    metadata: list[StudyMetadata]
    second_study: MultiCauseLoci | None = None
    n_cases: int | None = None


class StudyStatistics(NamedTuple):
    """One trait's `beta` and `se` at every variant, and the `metadata` of its file."""

    beta: np.ndarray
    se: np.ndarray
    metadata: StudyMetadata


class StudySample:
    """Standardised genotypes whose LD represents that of a study of `n` samples."""

    def __init__(self, genotypes: np.ndarray, n: int) -> None:
        self.n = n
        self.af = genotypes.mean(axis=0, dtype=float) / 2
        self.maf = np.minimum(self.af, 1 - self.af)
        self.scaled = genotypes - (2 * self.af).astype(np.float32)
        variance = np.einsum("ij,ij->j", self.scaled, self.scaled, dtype=float) / len(genotypes)
        variance = np.maximum(variance, 1e-12)
        self.scaled /= np.sqrt(variance * len(genotypes)).astype(np.float32)
        self.information = n * variance

    def simulate_statistics(
        self,
        genetic_values: np.ndarray,
        background_chi2: float,
        measurement: MeasurementModel,
        rng: np.random.Generator,
        noise: np.ndarray | None = None,
    ) -> StudyStatistics:
        """Add `noise`, or a new draw, and a polygenic background to `genetic_values`, and test each variant."""
        row_count, variant_count = self.scaled.shape
        trait = genetic_values + (rng.standard_normal(row_count) if noise is None else noise)
        if background_chi2:
            background_effects = rng.normal(0, np.sqrt(background_chi2 / variant_count), variant_count)
            trait += self.scaled @ background_effects.astype(np.float32)
        trait -= trait.mean()
        score, information_fraction, metadata = measurement.measure_scores(trait)
        sum_of_squares = trait @ trait
        if self.n > row_count:
            sum_of_squares += rng.chisquare(self.n - row_count)
        genotype_norm = np.sqrt(self.information * information_fraction)
        residual_sd = np.sqrt((sum_of_squares - score**2) / (self.n - 2))
        return StudyStatistics(score / genotype_norm, residual_sd / genotype_norm, metadata)


def simulate_multi_cause_loci(
    cohorts: Cohorts, scenario: Scenario, count: int, rng: np.random.Generator
) -> MultiCauseLoci:
    """Simulate traits, and keep the loci that pass P < 5e-8 in the first study.

    Except for a QTL or a disease, the study has 200,000 samples with the LD of `cohorts.studied`.

    Args:
        cohorts: The region's genotypes.
        scenario: How the loci are simulated.
        count: The number of loci.
        rng: The random generator.

    Returns:
        `count` loci, or none if too few variants are in `scenario.maf_range`.
    """
    genotypes = cohorts.studied
    panel = _select_panel(cohorts, scenario)
    if scenario.has_families:
        assert cohorts.founders is not None
        genotypes = simulate_sibships(cohorts.founders, QTL_SAMPLE_COUNT, rng)
    if scenario.test in _BINARY_TESTS:
        return _simulate_disease_loci(genotypes, panel, scenario, count, rng)
    if scenario.is_qtl:
        genotypes = genotypes[:QTL_SAMPLE_COUNT]
        is_polymorphic = np.ptp(genotypes, axis=0) > 0
        genotypes = genotypes[:, is_polymorphic]
        panel = panel[:, is_polymorphic]
    panel = genotypes if scenario.ld == "own" else _miscode_variants(panel, scenario.miscoded_fraction, rng)
    sample = StudySample(genotypes, len(genotypes) if scenario.is_qtl else GWAS_SAMPLE_COUNT)
    loci, second_study_betas = _simulate_quantitative_loci(sample, panel, scenario, count, rng)
    if scenario.is_single_study:
        return loci
    if scenario.second_study == "nested":
        return replace(loci, second_study=_simulate_nested_study(loci, sample, rng))
    return replace(loci, second_study=_simulate_second_ancestry(loci, second_study_betas, cohorts, rng))


def _simulate_quantitative_loci(
    sample: StudySample, panel: np.ndarray, scenario: Scenario, count: int, rng: np.random.Generator
) -> tuple[MultiCauseLoci, list[np.ndarray]]:
    """Return the first study's loci, and their causes' per-allele effects in a second study."""
    min_maf, max_maf = scenario.maf_range
    eligible = np.flatnonzero((sample.maf >= min_maf) & (sample.maf <= max_maf))
    measurement = MeasurementModel(scenario.measurement, sample.scaled, sample.maf, sample.n, rng)
    causes: list[np.ndarray] = []
    statistics = []
    second_study_betas = []
    while len(causes) < count and len(eligible) >= max(scenario.cause_counts):
        causal = _draw_causes(eligible, scenario, len(causes), rng)
        effects = draw_z_effects(len(causal), scenario, sample.n, rng)
        # The index of the study in which each cause has no effect. Values other than 0 and 1 mean neither.
        null_study = np.full(len(causal), -1)
        if scenario.second_study == "partly":
            null_study = rng.integers(6, size=len(causal))
        genetic_values = sample.scaled[:, causal] @ (effects * (null_study != 0))
        beta, se, metadata = sample.simulate_statistics(
            genetic_values, scenario.background_chi2, measurement, rng
        )
        if scenario.test == "score":  # the trait's variance is estimated under the null
            se = np.sqrt((se**2 * (sample.n - 2) + beta**2) / (sample.n - 1))
        if np.abs(beta / se)[metadata.tested].max() > GENOME_WIDE_Z:
            causes.append(causal)
            statistics.append(StudyStatistics(beta, se, metadata))
            second_study_betas.append(effects * (null_study != 1) / np.sqrt(sample.information[causal]))
    return stack_loci(causes, statistics, sample, panel), second_study_betas


def _simulate_second_ancestry(
    loci: MultiCauseLoci, betas: list[np.ndarray], cohorts: Cohorts, rng: np.random.Generator
) -> MultiCauseLoci:
    """Simulate `loci` in a study a quarter the size, where their causes have the per-allele effects `betas`."""
    assert cohorts.second_study is not None
    assert cohorts.distant is not None
    sample = StudySample(cohorts.second_study, loci.n // 4)
    measurement = MeasurementModel(None, sample.scaled, sample.maf, sample.n, rng)
    metadata = StudyMetadata(np.flatnonzero(sample.maf >= MIN_STUDY_MAF), sample.n)
    statistics = []
    for causal, beta in zip(loci.causes, betas, strict=True):
        genetic_values = sample.scaled[:, causal] @ (beta * np.sqrt(sample.information[causal]))
        statistics.append(
            sample.simulate_statistics(genetic_values, 0, measurement, rng)._replace(metadata=metadata)
        )
    return stack_loci(loci.causes, statistics, sample, cohorts.distant)


def _simulate_nested_study(
    loci: MultiCauseLoci, sample: StudySample, rng: np.random.Generator
) -> MultiCauseLoci:
    """The estimates in a subset of the samples differ from those of `loci` by independent noise."""
    noise = rng.standard_normal((len(loci.causes), len(sample.scaled)), np.float32) @ sample.scaled
    n = round(_OVERLAP_FRACTION * loci.n)
    return replace(
        loci,
        beta=loci.beta + loci.se * np.sqrt(1 / _OVERLAP_FRACTION - 1) * noise.reshape(loci.se.shape),
        se=loci.se / np.sqrt(_OVERLAP_FRACTION),
        n=n,
        metadata=[metadata._replace(n=n) for metadata in loci.metadata],
    )


def _simulate_disease_loci(
    genotypes: np.ndarray, panel: np.ndarray, scenario: Scenario, count: int, rng: np.random.Generator
) -> MultiCauseLoci:
    """Sample cases and controls, and test each variant. Effects are log odds ratios of the minor allele."""
    n_cases, n_controls = _CASE_CONTROL_COUNTS[scenario.test]
    population = StudySample(genotypes, n_cases + n_controls)
    eligible = np.flatnonzero(population.maf >= scenario.maf_range[0])
    metadata = StudyMetadata(np.arange(genotypes.shape[1]), population.n)
    causes: list[np.ndarray] = []
    statistics = []
    while len(causes) < count and len(eligible) >= max(scenario.cause_counts):
        causal = _draw_causes(eligible, scenario, len(causes), rng)
        odds_ratios = np.append(rng.uniform(2, 4), rng.uniform(1.2, 1.6, len(causal) - 1))
        log_odds = genotypes[:, causal] @ np.copysign(np.log(odds_ratios), 0.5 - population.af[causal])
        counts = sample_genotype_counts(genotypes, log_odds, n_cases, n_controls, rng)
        beta, se = _BINARY_TESTS[scenario.test](counts)
        if np.abs(beta / se).max() > GENOME_WIDE_Z:
            causes.append(causal)
            af = np.clip(np.arange(3) @ counts.sum(axis=0) / (2 * population.n), 1e-6, 1 - 1e-6)
            statistics.append(StudyStatistics(beta, se, metadata._replace(af=af)))
    return replace(stack_loci(causes, statistics, population, panel), n_cases=n_cases)


def stack_loci(
    causes: list[np.ndarray], statistics: list[StudyStatistics], sample: StudySample, panel: np.ndarray
) -> MultiCauseLoci:
    """Gather the `causes` and `statistics` of several traits of one `sample`, whose LD is from `panel`."""
    return MultiCauseLoci(
        causes=causes,
        beta=np.array([locus.beta for locus in statistics]),
        se=np.array([locus.se for locus in statistics]),
        af=sample.af,
        n=sample.n,
        panel=panel,
        metadata=[locus.metadata for locus in statistics],
    )


def _draw_causes(
    eligible: np.ndarray, scenario: Scenario, locus_index: int, rng: np.random.Generator
) -> np.ndarray:
    cause_count = scenario.cause_counts[locus_index % len(scenario.cause_counts)]
    return rng.choice(eligible, cause_count, replace=False)


def draw_z_effects(count: int, scenario: Scenario, n: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the effects of `count` causes on the z scale, in a study of `n` samples. The first tends to be largest."""
    magnitudes = np.append(rng.lognormal(np.log(11), 0.6), rng.lognormal(np.log(7), 0.45, count - 1))
    if scenario.is_qtl:
        variance_explained = rng.uniform(0.2, 0.7)
        magnitudes[0] = np.sqrt(n * variance_explained / (1 - variance_explained))
    return magnitudes * rng.choice([-1, 1], count)


def _select_panel(cohorts: Cohorts, scenario: Scenario) -> np.ndarray:
    matched = cohorts.matched
    if scenario.ld == "duplicated":
        return np.repeat(matched[: max(len(matched) // 10, 2)], 10, axis=0)
    mismatched = getattr(cohorts, scenario.ld) if scenario.has_mismatched_panel else matched[:0]
    return np.vstack([matched[: len(matched) - len(mismatched)], mismatched])


def _miscode_variants(panel: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Flip the alleles of `fraction` of the variants, and overwrite as many with another variant's genotypes."""
    count = int(fraction * panel.shape[1])
    flipped, overwritten, sources = rng.choice(panel.shape[1], (3, count), replace=False)
    miscoded = panel.copy()
    miscoded[:, flipped] = 2 - panel[:, flipped]
    miscoded[:, overwritten] = panel[:, sources]
    return miscoded
