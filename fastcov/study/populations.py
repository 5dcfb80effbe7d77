"""Genotypes for the `signals` benchmark: a study sample, and matched and mismatched reference panels."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fastcov.errors import InputError

MIN_STUDY_MAF = 0.002
_REGION_LENGTH = 400_000
_STUDY_SIZE = 10_000
_PANEL_SIZE = 500
_FAMILY_COUNT = 20
_HOTSPOT_SPACING = 60_000
_HOTSPOT_WIDTH = 2000


@dataclass(frozen=True, eq=False)
class Cohorts:
    """Genotypes of one region, each as samples × variants. A user's panel gives only `studied` and `matched`.

    Attributes:
        studied: The study sample.
        matched: Other samples of the same population.
        related: Samples of a population of 15,000 that split from it 200 generations ago.
        isolated: The same for a population of 3,000.
        distant: Samples of another ancestry.
        second_study: A study sample of that other ancestry, if one was requested.
        founders: Haplotypes of the first study samples, as families × parents × haplotypes × variants.
    """

    studied: np.ndarray
    matched: np.ndarray
    related: np.ndarray | None = None
    isolated: np.ndarray | None = None
    distant: np.ndarray | None = None
    second_study: np.ndarray | None = None
    founders: np.ndarray | None = None


def require_msprime() -> None:
    """Raise `InputError` if msprime is missing. Its licence is the GPL, so it is not installed by default."""
    try:
        import msprime  # noqa: F401
    except ImportError:
        raise InputError(
            "Simulating populations needs msprime: pip install 'fastcov-gwas[simulate]'. Or give `panels`."
        ) from None


@lru_cache(maxsize=1)
def simulate_cohorts(
    seed: tuple[int, ...], length: int = _REGION_LENGTH, second_study_size: int = 0
) -> Cohorts:
    """Simulate a region with recombination hotspots, under a European-like and an African-like demography.

    Args:
        seed: The random seed.
        length: The region's length in base pairs.
        second_study_size: The sample count of `Cohorts.second_study`, or 0 for none.

    Returns:
        The genotypes at variants whose MAF in the study sample is at least `MIN_STUDY_MAF`.
    """
    import msprime

    rng = np.random.default_rng(seed)
    demography = msprime.Demography()
    demography.add_population(name="european", initial_size=34_000, growth_rate=0.0038, initially_active=True)
    demography.add_population(name="related", initial_size=15_000)
    demography.add_population(name="isolated", initial_size=3000)
    demography.add_population(name="african", initial_size=14_000, initially_active=True)
    demography.add_population_split(200, derived=["related", "isolated"], ancestral="european")
    demography.add_population_parameters_change(920, population="european", initial_size=1900, growth_rate=0)
    demography.add_population_split(2040, derived=["european"], ancestral="african")
    hotspot_count = min(rng.poisson(length / _HOTSPOT_SPACING), length // _HOTSPOT_WIDTH)
    rates = np.full(length // _HOTSPOT_WIDTH, 3e-9)
    rates[rng.choice(len(rates), hotspot_count, replace=False)] = rng.exponential(2.7e-7, hotspot_count)
    sizes = {
        "european": _STUDY_SIZE + _PANEL_SIZE,
        "related": _PANEL_SIZE // 2,
        "isolated": _PANEL_SIZE // 2,
        "african": _PANEL_SIZE + second_study_size,
    }
    ancestry_seed, mutation_seed = rng.integers(1, 2**31, 2).tolist()
    trees = msprime.sim_ancestry(
        sizes,
        demography=demography,
        recombination_rate=msprime.RateMap(position=_HOTSPOT_WIDTH * np.arange(len(rates) + 1), rate=rates),
        random_seed=ancestry_seed,
    )
    trees = msprime.sim_mutations(trees, 1.8e-8, model="binary", random_seed=mutation_seed)
    columns = []
    founder_columns = []
    for variant in trees.variants(copy=False):
        alleles = variant.genotypes
        if MIN_STUDY_MAF <= alleles[: 2 * _STUDY_SIZE].mean() <= 1 - MIN_STUDY_MAF:
            columns.append((alleles[::2] + alleles[1::2]).astype(np.int8))
            founder_columns.append(alleles[: 4 * _FAMILY_COUNT].astype(np.int8))
    counts = [_STUDY_SIZE, _PANEL_SIZE, _PANEL_SIZE // 2, _PANEL_SIZE // 2]
    if second_study_size > 0:
        counts.append(_PANEL_SIZE)
    cohorts = Cohorts(*np.split(np.column_stack(columns), np.cumsum(counts)))
    return replace(cohorts, founders=np.column_stack(founder_columns).reshape(_FAMILY_COUNT, 2, 2, -1))


def simulate_sibships(founders: np.ndarray, sample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw the genotypes of full sibs from `Cohorts.founders`. The region is too short to recombine."""
    family = np.arange(sample_count) % len(founders)
    maternal, paternal = rng.integers(2, size=(2, sample_count))
    return founders[family, 0, maternal] + founders[family, 1, paternal]


def split_panel(genotypes: np.ndarray, rng: np.random.Generator) -> Cohorts:
    """Split a user's `genotypes` at random into a study sample and a matched panel of equal size."""
    studied, matched = np.array_split(rng.permutation(genotypes), 2)
    is_polymorphic = np.ptp(studied, axis=0) > 0
    return Cohorts(studied[:, is_polymorphic], matched[:, is_polymorphic])
