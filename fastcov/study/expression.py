"""Simulate a QTL cohort from a panel, and the expression of its genes. Nothing here uses fastcov's model."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import stats

from fastcov.analysis.gene_level import normalise_ranks
from fastcov.errors import InputError

MIN_MAF = 0.01
VARIANCE_SHARE_RANGE = (0.05, 0.8)
_MIN_ALLELE_COUNT = 10
_MAX_CAUSE_COUNT = 3
_COVARIATES_PER_SAMPLE = 40 / 300
_MAX_COVARIATE_COUNT = 60
_CONFOUNDER_GENETIC_SD = 0.5
_MEAN_SEGMENT_LENGTH = 500  # variants between two switches of a mosaic's donor
SELECTION_P = 1e-5


class Gene(NamedTuple):
    """A gene's `expression`, its `causes` as columns, and their `variance_share` of what covariates leave."""

    expression: np.ndarray
    causes: np.ndarray
    variance_share: float


@dataclass(frozen=True, eq=False)
class QtlCohort:
    """The `genotypes` and `covariates` of a study, each with a row for each sample."""

    genotypes: np.ndarray
    covariates: np.ndarray

    @cached_property
    def adjusted_genotypes(self) -> np.ndarray:
        """The residuals of `genotypes` on the covariates."""
        return self.compute_residuals(self.genotypes)

    def compute_residuals(self, values: np.ndarray) -> np.ndarray:
        """Return the residuals of each column of `values` on an intercept and the covariates."""
        design, pseudoinverse = self._design_and_pseudoinverse
        return values - design @ (pseudoinverse @ values)

    def compute_lead_p(self, expression: np.ndarray) -> float:
        """Return the smallest P of the variants' t-tests on `expression`, given the covariates."""
        residuals = self.compute_residuals(expression)
        explained = np.max((residuals @ self.adjusted_genotypes) ** 2 / self._sums_of_squares)
        degrees_of_freedom = len(expression) - self.covariates.shape[1] - 2
        f_statistic = degrees_of_freedom * explained / (residuals @ residuals - explained)
        return float(stats.f.sf(f_statistic, 1, degrees_of_freedom))

    @cached_property
    def _design_and_pseudoinverse(self) -> tuple[np.ndarray, np.ndarray]:
        design = np.column_stack([np.ones(len(self.covariates)), self.covariates])
        return design, np.linalg.pinv(design)

    @cached_property
    def _sums_of_squares(self) -> np.ndarray:
        return np.square(self.adjusted_genotypes).sum(axis=0)


def draw_genotypes(panel: np.ndarray, sample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw samples without replacement. Those beyond the panel's size are mosaics of its samples.

    Args:
        panel: Samples × variants, in the order of position.
        sample_count: The number of samples to return.
        rng: A NumPy generator.

    Returns:
        Samples × variants. A mosaic copies whole genotypes, so the panel needs no phase.
    """
    shape = (max(sample_count - len(panel), 0), panel.shape[1])
    segments = np.cumsum(rng.random(shape) < 1 / _MEAN_SEGMENT_LENGTH, axis=1)
    segment_donors = rng.integers(len(panel), size=(shape[0], segments.max(initial=0) + 1))
    mosaics = np.take_along_axis(panel, np.take_along_axis(segment_donors, segments, axis=1), axis=0)
    return np.vstack([rng.permutation(panel)[:sample_count], mosaics])


def find_testable_variants(genotypes: np.ndarray) -> np.ndarray:
    """Return a mask of the columns of `genotypes` that vary, and pass the default filters of `fastcov qtl`."""
    allele_total = 2 * len(genotypes)
    allele_counts = genotypes.sum(axis=0)
    minor_counts = np.minimum(allele_counts, allele_total - allele_counts)
    return (minor_counts >= max(_MIN_ALLELE_COUNT, allele_total * MIN_MAF)) & (np.ptp(genotypes, axis=0) > 0)


def simulate_cohort(panel: np.ndarray, sample_count: int, rng: np.random.Generator) -> QtlCohort:
    """Draw genotypes, and simulate normal covariates of which the first is a confounder.

    Args:
        panel: Samples × variants, in the order of position.
        sample_count: The number of samples in the cohort.
        rng: A NumPy generator.

    Returns:
        The cohort, at the variants that are testable in it.
    """
    genotypes = draw_genotypes(panel, sample_count, rng)
    genotypes = genotypes[:, find_testable_variants(genotypes)]
    if genotypes.shape[1] < _MAX_CAUSE_COUNT:
        raise InputError(
            f"A region has fewer than {_MAX_CAUSE_COUNT} variants with a minor allele count of {_MIN_ALLELE_COUNT} "
            f"in {sample_count} samples. Raise `n_samples` or `n_variants`."
        )
    covariate_count = min(round(_COVARIATES_PER_SAMPLE * sample_count), _MAX_COVARIATE_COUNT)
    covariates = rng.standard_normal((sample_count, covariate_count))
    genetic_score = genotypes @ rng.standard_normal(genotypes.shape[1])
    covariates[:, 0] += _CONFOUNDER_GENETIC_SD * stats.zscore(genetic_score)
    return QtlCohort(genotypes, covariates)


def simulate_gene(cohort: QtlCohort, rng: np.random.Generator) -> Gene:
    """Simulate one gene, significant or not. Its covariates explain as much as its causes and noise together."""
    sample_count, variant_count = cohort.genotypes.shape
    causes = rng.choice(variant_count, rng.integers(1, _MAX_CAUSE_COUNT + 1), replace=False)
    variance_share = float(np.exp(rng.uniform(*np.log(VARIANCE_SHARE_RANGE))))
    genetic_values = stats.zscore(cohort.genotypes[:, causes]) @ rng.standard_normal(len(causes))
    covariate_values = cohort.covariates @ rng.standard_normal(cohort.covariates.shape[1])
    expression = np.sqrt(variance_share) * stats.zscore(genetic_values) + stats.zscore(covariate_values)
    expression += np.sqrt(1 - variance_share) * rng.standard_normal(sample_count)
    return Gene(expression, causes, variance_share)


def simulate_significant_genes(
    cohort: QtlCohort, count: int, normalise: bool, rng: np.random.Generator
) -> list[Gene]:
    """Simulate genes, and keep those whose lead passes 1e-5.

    Args:
        cohort: The samples.
        count: The number of genes to return.
        normalise: Whether to replace expression by its normal scores before it is tested.
        rng: A NumPy generator.

    Returns:
        The genes.
    """
    genes: list[Gene] = []
    while len(genes) < count:
        gene = simulate_gene(cohort, rng)
        if normalise:
            gene = gene._replace(expression=normalise_ranks(gene.expression))
        if cohort.compute_lead_p(gene.expression) <= SELECTION_P:
            genes.append(gene)
    return genes
