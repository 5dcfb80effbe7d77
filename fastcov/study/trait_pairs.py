"""Pairs of traits whose causes are known to be shared or distinct. They are independent of the model under test."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fastcov.study.measurement import MeasurementKind, MeasurementModel
from fastcov.study.multi_cause_loci import (
    GENOME_WIDE_Z,
    GWAS_SAMPLE_COUNT,
    QTL_SAMPLE_COUNT,
    MultiCauseLoci,
    StudySample,
    StudyStatistics,
    draw_z_effects,
    stack_loci,
)
from fastcov.study.populations import MIN_STUDY_MAF, Cohorts
from fastcov.study.scenarios import SCENARIOS

_MAX_CAUSE_COUNT = 3
_MIN_CAUSE_MAF = 0.01
_MAX_DISTINCT_R2 = 0.99  # no data could tell closer proxies apart
_QTL_EFFECT_SCALE = 0.5


@dataclass(frozen=True)
class PairScenario:
    """How the second trait is studied. The first is a GWAS with a matched panel that passes P < 5e-8.

    Attributes:
        second_study: "gwas" is another such GWAS. "qtl" has 500 samples, its own LD and half the z. "ancestry" is a
            GWAS of another ancestry, a quarter the size, with its own panel. Only a "gwas" must pass P < 5e-8.
        shared_fraction: The probability that a pair is given one shared cause.
        min_distinct_r2: If above 0, every other pair has a cause of each trait with an r² above this.
        measurement: Which variants are untested or inaccurately measured.
        noise_correlation: The correlation of the two traits, which are then measured in the same samples.
    """

    second_study: Literal["gwas", "qtl", "ancestry"] = "gwas"
    shared_fraction: float = 0.5
    min_distinct_r2: float = 0.0
    measurement: MeasurementKind | None = None
    noise_correlation: float = 0.0


PAIR_SCENARIOS = {
    "matched": PairScenario(),
    "rarely-shared": PairScenario(shared_fraction=0.1),
    "small-eqtl": PairScenario("qtl"),
    "two-ancestries": PairScenario("ancestry"),
    "lost": PairScenario(measurement="lost"),
    "unlisted": PairScenario(measurement="unlisted"),
    "imputed": PairScenario(measurement="imputed"),
    "shared-samples": PairScenario(noise_correlation=0.8),
    "linked-0.5": PairScenario(min_distinct_r2=0.5),
    "linked-0.8": PairScenario(min_distinct_r2=0.8),
}


class SimulatedTraits(NamedTuple):
    """Traits of one region.

    Attributes:
        loci: Their causes and statistics.
        betas: For each trait, its causes' effects per allele.
        noise: Traits × samples: the part of each trait that is not genetic.
    """

    loci: MultiCauseLoci
    betas: list[np.ndarray]
    noise: np.ndarray


class _TraitSimulator:
    """Simulates traits in one study of `n` samples, and collects them."""

    def __init__(
        self, genotypes: np.ndarray, n: int, measurement: MeasurementKind | None, rng: np.random.Generator
    ) -> None:
        self.sample = StudySample(genotypes, n)
        self.eligible = np.flatnonzero(self.sample.maf >= _MIN_CAUSE_MAF)
        self._measurement = MeasurementModel(measurement, self.sample.scaled, self.sample.maf, n, rng)
        self._rng = rng
        self._causes: list[np.ndarray] = []
        self._betas: list[np.ndarray] = []
        self._noise: list[np.ndarray] = []
        self._statistics: list[StudyStatistics] = []

    def draw_causes(self, excluded: np.ndarray) -> np.ndarray:
        """Draw 1 to 3 causes that are not among `excluded`."""
        candidates = np.setdiff1d(self.eligible, excluded)
        return self._rng.permutation(candidates)[: self._rng.integers(_MAX_CAUSE_COUNT) + 1]

    def draw_noise(self) -> np.ndarray:
        return self._rng.standard_normal(len(self.sample.scaled))

    def add_trait(self, causes: np.ndarray, noise: np.ndarray, effect_scale: float, min_z: float) -> None:
        """Draw effects for `causes` until the largest |z| reaches `min_z`."""
        sample = self.sample
        while True:
            effects = effect_scale * draw_z_effects(len(causes), SCENARIOS["matched"], sample.n, self._rng)
            genetic_values = sample.scaled[:, causes] @ effects
            beta, se, metadata = sample.simulate_statistics(
                genetic_values, 0, self._measurement, self._rng, noise
            )
            tested = metadata.tested
            if np.abs(beta / se)[tested].max() >= min_z:
                break
        is_common = sample.maf[tested] >= MIN_STUDY_MAF
        info = None if metadata.info is None else metadata.info[is_common]
        self._statistics.append(
            StudyStatistics(beta, se, metadata._replace(tested=tested[is_common], info=info))
        )
        self._causes.append(causes)
        self._betas.append(effects / np.sqrt(sample.information[causes]))
        self._noise.append(noise)

    def collect_traits(self, panel: np.ndarray) -> SimulatedTraits:
        loci = stack_loci(self._causes, self._statistics, self.sample, panel)
        return SimulatedTraits(loci, self._betas, np.array(self._noise))


def simulate_first_traits(cohorts: Cohorts, count: int, rng: np.random.Generator) -> SimulatedTraits:
    """Simulate the GWAS of each pair.

    Args:
        cohorts: The region's genotypes.
        count: The number of traits.
        rng: The random generator.

    Returns:
        The traits, with 1 to 3 causes each.
    """
    simulator = _TraitSimulator(cohorts.studied, GWAS_SAMPLE_COUNT, None, rng)
    for _ in range(count):
        simulator.add_trait(simulator.draw_causes(np.empty(0)), simulator.draw_noise(), 1, GENOME_WIDE_Z)
    return simulator.collect_traits(cohorts.matched)


def simulate_second_traits(
    cohorts: Cohorts, first: SimulatedTraits, scenario: PairScenario, rng: np.random.Generator
) -> SimulatedTraits:
    """Simulate a partner for each of the `first` traits. A shared cause is any of the causes of either.

    Args:
        cohorts: The region's genotypes.
        first: What `simulate_first_traits` returned.
        scenario: How the partners are simulated.
        rng: The random generator.

    Returns:
        The traits, with 1 to 3 causes each. If no variant can be shared, or linked, all are placed at random.
    """
    genotypes, panel, n = _select_second_study(cohorts, scenario)
    simulator = _TraitSimulator(genotypes, n, scenario.measurement, rng)
    effect_scale = _QTL_EFFECT_SCALE if scenario.second_study == "qtl" else 1
    min_z = GENOME_WIDE_Z if scenario.second_study == "gwas" else 0
    correlation = scenario.noise_correlation
    for first_causes, first_noise in zip(first.loci.causes, first.noise, strict=True):
        causes = simulator.draw_causes(first_causes)
        if rng.random() < scenario.shared_fraction:
            options = np.intersect1d(first_causes, simulator.eligible)
        else:
            options = _find_linked_variants(simulator.sample, first_causes, scenario.min_distinct_r2)
        options = np.setdiff1d(options, causes)
        if len(options):
            causes[rng.integers(len(causes))] = rng.choice(options)
        noise = simulator.draw_noise()
        if correlation:
            noise = correlation * first_noise + np.sqrt(1 - correlation**2) * noise
        simulator.add_trait(causes, noise, effect_scale, min_z)
    return simulator.collect_traits(panel)


def _select_second_study(cohorts: Cohorts, scenario: PairScenario) -> tuple[np.ndarray, np.ndarray, int]:
    """Return the second study's genotypes, its panel and its sample size."""
    if scenario.second_study == "ancestry":
        assert cohorts.second_study is not None
        assert cohorts.distant is not None
        return cohorts.second_study, cohorts.distant, GWAS_SAMPLE_COUNT // 4
    if scenario.second_study == "qtl":
        genotypes = cohorts.studied[:QTL_SAMPLE_COUNT]
        return genotypes, genotypes, len(genotypes)
    return cohorts.studied, cohorts.matched, GWAS_SAMPLE_COUNT


def _find_linked_variants(sample: StudySample, causes: np.ndarray, min_r2: float) -> np.ndarray:
    """Return the variants whose largest r² with `causes` is above `min_r2`, or none if that is 0."""
    if not min_r2:
        return np.empty(0, int)
    r2 = np.square(sample.scaled[:, causes].T @ sample.scaled).max(axis=0)
    return np.flatnonzero((r2 > min_r2) & (r2 < _MAX_DISTINCT_R2))
