"""Test every phenotype, and choose those to fine-map by their false discovery rate."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

import numpy as np
import polars as pl
from scipy import special

from fastcov.analysis.gene_level import combine_p_values, compute_q_values
from fastcov.batch.qtl.scan import PhenotypeTest, ScanTask
from fastcov.batch.store import Store
from fastcov.errors import InputError
from fastcov.io.qtl.cohort import Cohort
from fastcov.io.qtl.genotype_filter import GenotypeFilter
from fastcov.io.qtl.phenotypes import TraitPosition
from fastcov.io.region import Region
from fastcov.output.schemas import PHENOTYPES

SIGNIFICANT = "significant"
NOT_SIGNIFICANT = "not significant"
NOT_BEST_IN_GROUP = "not best in group"
_SEGMENT_WIDTH = 10_000_000  # wide enough that the margins, which two tasks read, are a small share


@dataclass(frozen=True, eq=False, kw_only=True)
class QtlInput:
    """The matched inputs of a run.

    Attributes:
        positions: The phenotypes, along the genome.
        windows: The cis window of each.
        values: Phenotypes × the cohort's samples, after any normalisation.
        cohort: The samples.
        genotype_filter: Which variants are tested.
    """

    positions: list[TraitPosition]
    windows: list[Region]
    values: np.ndarray
    cohort: Cohort
    genotype_filter: GenotypeFilter


class ScanTasks(Mapping[str, ScanTask]):
    """A task for the phenotypes of each segment of a chromosome.

    Args:
        data: The inputs.
        permutation_count: The number of permutations.
        seed: Their seed.
        preload_variants: Whether to look up each task's variants here, and not in the worker.
    """

    def __init__(self, data: QtlInput, permutation_count: int, seed: int, *, preload_variants: bool) -> None:
        self._data = data
        self._permutation_count = permutation_count
        self._seed = seed
        self._preload_variants = preload_variants
        indices = defaultdict(list)
        for index, position in enumerate(data.positions):
            start = position.interval.start // _SEGMENT_WIDTH * _SEGMENT_WIDTH
            indices[str(Region(position.interval.chromosome, start, start + _SEGMENT_WIDTH - 1))].append(
                index
            )
        self._indices = dict(indices)

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, key: str) -> ScanTask:
        data = self._data
        windows = [data.windows[index] for index in self._indices[key]]
        span = Region(windows[0].chromosome, windows[0].start, max(window.end for window in windows))
        return ScanTask(
            windows=windows,
            values=data.values[self._indices[key]],
            cohort=data.cohort.preload_region(span) if self._preload_variants else data.cohort,
            genotype_filter=data.genotype_filter,
            permutation_count=self._permutation_count,
            seed=self._seed,
        )


def read_tests(store: Store) -> list[PhenotypeTest]:
    """Read the results of `ScanTasks` from their `store`, in the order of the phenotypes."""
    for key, reason in store.read_failures().items():
        raise InputError(f"The phenotypes in {key} could not be tested, so there are no q-values. {reason}")
    return [test for key in store.keys for test in store.read_record(key, list[PhenotypeTest])]


def tabulate_phenotypes(
    data: QtlInput, tests: list[PhenotypeTest], groups: Mapping[str, str], fdr: float
) -> pl.DataFrame:
    """Control the false discovery rate.

    Args:
        data: The inputs.
        tests: The test of each phenotype.
        groups: The group of each phenotype that has one. A group is one hypothesis.
        fdr: The rate.

    Returns:
        The rows of phenotypes.tsv, without `locus`. A significant group's best phenotype is `SIGNIFICANT`.
    """
    rows = [
        {
            "trait": position.trait,
            "group": groups.get(position.trait),
            **vars(position.interval),
            **asdict(test),
        }
        for position, test in zip(data.positions, tests, strict=True)
    ]
    table = pl.DataFrame(rows, schema=dict(PHENOTYPES))
    members = defaultdict(list)
    for index, row in enumerate(rows):
        if row["status"] is None:
            members[row["group"] or index].append(index)
    if not members:
        reasons = ", ".join(f"{status} ({count:,})" for status, count in _count_statuses(table))
        raise InputError(
            f"No phenotype can be tested: {reasons}. Check that `phenotypes` and `genotypes` have the same "
            "chromosomes and genome build, and check `covariates`, `window`, `min_maf` and `min_mac`."
        )

    p_values = table["p"].to_numpy()
    strengths = table["marginal_neg_log10_p"].to_numpy()
    group_p = [
        p_values[indices[0]] if len(indices) == 1 else combine_p_values(p_values[indices])
        for indices in members.values()
    ]
    group_q, cutoff = compute_q_values(np.array(group_p), fdr)
    statuses = table["status"].to_list()
    q_values = np.full(table.height, np.nan)
    cutoffs = np.full(table.height, np.nan)
    for indices, q_value in zip(members.values(), group_q, strict=True):
        q_values[indices] = q_value
        cutoffs[indices] = cutoff / len(indices)
        for index in indices:
            statuses[index] = NOT_BEST_IN_GROUP if q_value <= fdr else NOT_SIGNIFICANT
        if q_value <= fdr:
            statuses[min(indices, key=lambda index: (p_values[index], -strengths[index]))] = SIGNIFICANT
    thresholds = special.betaincinv(table["beta_shape1"].to_numpy(), table["beta_shape2"].to_numpy(), cutoffs)
    return table.with_columns(status=pl.Series(statuses), q=q_values, nominal_threshold=thresholds).fill_nan(
        None
    )


def describe_phenotypes(table: pl.DataFrame, fdr: float) -> str:
    """Count the phenotypes of a `table` by status, in a sentence that states the `fdr`."""
    counts = ", ".join(f"{count:,} {status}" for status, count in _count_statuses(table))
    return f"Phenotypes: {table.height:,}. At a false discovery rate of {100 * fdr:g}%: {counts}."


def _count_statuses(table: pl.DataFrame) -> list[tuple[str, int]]:
    return sorted(table["status"].value_counts().rows(), key=lambda row: (row[0] != SIGNIFICANT, row[0]))
