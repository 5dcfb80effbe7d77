"""Match the samples of genotypes, phenotypes and covariates by id, and read genotypes in their order."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fastcov.data.covariates import build_covariate_basis, encode_covariates
from fastcov.errors import InputError
from fastcov.io.ld.panel import Genotypes, Panel
from fastcov.io.qtl.covariates import Covariates
from fastcov.io.qtl.phenotypes import Phenotypes, require_unique_ids
from fastcov.io.region import Region

MIN_SAMPLES = 20


@dataclass(frozen=True, eq=False)
class Cohort:
    """The samples that are analysed.

    Attributes:
        sample_ids: Their ids, sorted, so that no file's order can change a result.
        panel: Their genotypes.
        covariates: Samples × covariates, as numbers.
    """

    sample_ids: list[str]
    panel: Panel
    covariates: np.ndarray

    def read_genotypes(self, region: Region) -> Genotypes:
        """Read a `region`, with rows in the order of `sample_ids` and columns in the order of position."""
        genotypes = self.panel.read_genotypes(region)
        rows = np.argsort(self.panel.list_samples(region))
        columns = np.argsort(genotypes.positions, kind="stable")
        variants = genotypes.variants.with_columns(id=pl.Series(genotypes.ids, dtype=pl.String))
        return Genotypes(genotypes.matrix.T[columns].take(rows, axis=1).T, variants[columns])

    def preload_region(self, region: Region) -> Cohort:
        """Prepare the cohort to be sent to a worker that reads only `region`."""
        return replace(self, panel=self.panel.preload_regions([region]))


def match_samples(
    panel: Panel, phenotypes: Phenotypes, covariates: Covariates | None
) -> tuple[Cohort, list[str]]:
    """Find the samples that have genotypes, phenotypes and every covariate.

    Args:
        panel: The genotypes, with any selection of samples.
        phenotypes: The phenotypes.
        covariates: The covariates, if there are any.

    Returns:
        The cohort, and sentences that count its samples and those left out. They name no sample.
    """
    file_samples = [panel.list_samples(Region(chromosome, 1, 1)) for chromosome in panel.paths]
    ids_by_input = {
        "genotypes": set.intersection(*map(set, file_samples)),
        "phenotypes": set(phenotypes.sample_ids),
    }
    if covariates:
        ids_by_input["covariates"] = set(covariates.sample_ids)
    shared = set.intersection(*ids_by_input.values())
    for samples, path in zip(file_samples, panel.paths.values(), strict=True):
        require_unique_ids(filter(shared.__contains__, samples), "sample", path)
    if len(shared) < MIN_SAMPLES:
        examples = "; ".join(
            f"`{name}` has {len(ids):,}, such as {min(ids - shared or ids, default=None)}"
            for name, ids in ids_by_input.items()
        )
        raise InputError(
            f"The files share {len(shared)} sample ids, and at least {MIN_SAMPLES} are needed: {examples}. "
            "Give them the same ids."
        )

    sample_ids = sorted(shared)
    design = np.empty((len(sample_ids), 0))
    if covariates:
        rows = find_indices(sample_ids, covariates.sample_ids)
        design = encode_covariates(covariates.values[rows], len(sample_ids))
    is_complete = np.isfinite(design).all(axis=1)
    if is_complete.sum() < MIN_SAMPLES:
        raise InputError(
            f"Only {is_complete.sum()} of {len(sample_ids):,} samples have all their `covariates`. "
            "Remove or impute the covariates that are often missing."
        )
    sample_ids = [sample for sample, is_kept in zip(sample_ids, is_complete, strict=True) if is_kept]
    cohort = Cohort(sample_ids, replace(panel, samples=frozenset(sample_ids)), design[is_complete])

    excluded = {
        f"of the {name} that another file lacks": len(ids - shared) for name, ids in ids_by_input.items()
    }
    excluded["with a missing covariate"] = len(shared) - len(sample_ids)
    counts = ", ".join(f"{count:,} {reason}" for reason, count in excluded.items() if count)
    notes = [f"Samples: {len(sample_ids):,}. Left out: {counts or 'none'}."]
    if covariates:
        notes.append(_describe_covariates(covariates, build_covariate_basis(cohort.covariates).shape[1]))
    return cohort, notes


def find_indices(selected_ids: list[str], all_ids: list[str]) -> list[int]:
    """Look up samples.

    Args:
        selected_ids: The ids to find.
        all_ids: A list that has them all.

    Returns:
        The index of each in `all_ids`.
    """
    indices = {name: index for index, name in enumerate(all_ids)}
    return [indices[name] for name in selected_ids]


def _describe_covariates(covariates: Covariates, rank: int) -> str:
    categorical_count = sum(not isinstance(value, float) for value in covariates.values[0])
    return (
        f"Covariates: {len(covariates.names):,}, of which {categorical_count:,} are categorical. "
        f"They take {rank:,} degrees of freedom."
    )
