"""Test neighbouring phenotypes in one pass over their genotypes, a block at a time."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import special

from fastcov.analysis import gene_level
from fastcov.data.covariates import (
    AdjustedBackend,
    build_covariate_basis,
    count_degrees_of_freedom,
    project_out_covariates,
)
from fastcov.data.genotypes import build_dosage_backend
from fastcov.data.pvalues import convert_r2_to_neg_log10_p
from fastcov.data.regression import MIN_PHENOTYPE_RESIDUAL_SHARE, compute_effects, is_testable_phenotype
from fastcov.errors import InputError
from fastcov.io.ld.panel import Genotypes
from fastcov.io.qtl.cohort import MIN_SAMPLES, Cohort
from fastcov.io.qtl.genotype_filter import GenotypeFilter
from fastcov.io.region import Region

_BLOCK_WIDTH = 250_000
TOO_FEW_SAMPLES = "too few samples"
CONSTANT = "constant"
NO_VARIANTS = "no variants"
COPY_OF_VARIANT = "copy of a variant"


@dataclass(frozen=True, eq=False, kw_only=True)
class ScanTask:
    """Phenotypes of one chromosome: their `windows`, and their `values` as phenotypes × the `cohort`'s samples."""

    windows: list[Region]
    values: np.ndarray
    cohort: Cohort
    genotype_filter: GenotypeFilter
    permutation_count: int
    seed: int


@dataclass(frozen=True, kw_only=True)
class PhenotypeTest:
    """One phenotype's columns of phenotypes.tsv. `status` says why it was not tested, or is None."""

    status: str | None = None
    n_samples: int
    n_variants: int = 0
    df: int | None = None
    lead: str | None = None
    position: int | None = None
    effect_allele: str | None = None
    other_allele: str | None = None
    af: float | None = None
    beta: float | None = None
    se: float | None = None
    z: float | None = None
    marginal_neg_log10_p: float | None = None
    beta_shape1: float | None = None
    beta_shape2: float | None = None
    p: float | None = None


def scan_phenotypes(task: ScanTask) -> list[PhenotypeTest]:
    """Test each phenotype of a `task`. Those that lack the same samples share their work."""
    is_measured = np.isfinite(task.values)
    indices_by_pattern = defaultdict(list)
    for index, mask in enumerate(is_measured):
        indices_by_pattern[mask.tobytes()].append(index)
    tests: dict[int, PhenotypeTest] = {}
    for indices in indices_by_pattern.values():
        tests.update(_scan_sample_set(task, np.array(indices), is_measured[indices[0]]))
    return [tests[index] for index in range(len(task.windows))]


def _scan_sample_set(
    task: ScanTask, indices: np.ndarray, is_measured: np.ndarray
) -> Iterator[tuple[int, PhenotypeTest]]:
    sample_count = int(is_measured.sum())
    basis = _build_basis(task.cohort.covariates[is_measured])
    if basis is None:
        yield from (
            (index, PhenotypeTest(status=TOO_FEW_SAMPLES, n_samples=sample_count)) for index in indices
        )
        return
    values = task.values[np.ix_(indices, is_measured)]
    residuals = project_out_covariates(values, basis)
    is_testable = is_testable_phenotype(values, residuals)
    yield from (
        (index, PhenotypeTest(status=CONSTANT, n_samples=sample_count)) for index in indices[~is_testable]
    )
    if not is_testable.any():
        return
    indices = indices[is_testable]
    windows = [task.windows[index] for index in indices]
    scan = _WindowScan(windows, residuals[is_testable], basis, task.permutation_count, task.seed)
    for block in filter(task.cohort.panel.has_file, _list_blocks(windows)):
        genotypes = task.genotype_filter.select_genotypes(task.cohort.read_genotypes(block), is_measured)
        if genotypes.variants.height:
            scan.add_block(genotypes)
    yield from zip(indices, scan.list_tests(), strict=True)


def _build_basis(covariates: np.ndarray) -> np.ndarray | None:
    """Return None if the samples are too few for a test."""
    if len(covariates) < MIN_SAMPLES:
        return None
    try:
        return build_covariate_basis(covariates)
    except InputError:
        return None


def _list_blocks(windows: list[Region]) -> list[Region]:
    """The cells of a fixed grid that any window overlaps, cut to the span of the `windows`."""
    start = min(window.start for window in windows)
    end = max(window.end for window in windows)
    cells = {
        cell
        for window in windows
        for cell in range(window.start // _BLOCK_WIDTH, window.end // _BLOCK_WIDTH + 1)
    }
    return [
        Region(
            windows[0].chromosome, max(cell * _BLOCK_WIDTH, start), min((cell + 1) * _BLOCK_WIDTH - 1, end)
        )
        for cell in sorted(cells)
    ]


@dataclass(frozen=True)
class _Lead:
    """A window's strongest variant: its partial `r`, its row of the `variant` table, and its adjusted `variance`."""

    r: float
    variant: tuple[str, int, str | None, str | None]
    af: float
    variance: float


class _WindowScan:
    """The running maxima of each phenotype's window."""

    def __init__(
        self,
        windows: list[Region],
        residuals: np.ndarray,
        basis: np.ndarray,
        permutation_count: int,
        seed: int,
    ) -> None:
        self._bounds = np.array([(window.start, window.end + 1) for window in windows])
        self._basis = basis
        self._variances = residuals.var(axis=1)
        self._unit_residuals = residuals / np.linalg.norm(residuals, axis=1, keepdims=True)
        self._scores = gene_level.score_residuals(residuals, basis, seed)
        self._permuted_scores = gene_level.permute_scores(basis, permutation_count, seed)
        self._variant_counts = np.zeros(len(windows), int)
        self._max_score_r = np.zeros(len(windows))
        self._max_null_r = np.zeros((len(windows), permutation_count), np.float32)
        self._leads: dict[int, _Lead] = {}

    def add_block(self, genotypes: Genotypes) -> None:
        backend = AdjustedBackend(build_dosage_backend(genotypes.matrix, None), self._basis)
        columns = np.flatnonzero(backend.has_ld)
        variants = genotypes.variants["id", "position", "effect_allele", "other_allele"][columns]
        loadings = backend.compute_loadings(columns, np.float64)
        ranges = variants["position"].to_numpy().searchsorted(self._bounds)
        active = np.flatnonzero(ranges[:, 1] > ranges[:, 0])
        null_r = loadings.astype(np.float32) @ self._permuted_scores.T
        np.abs(null_r, out=null_r)

        @cache  # most windows span the whole block
        def find_null_maxima(start: int, stop: int) -> np.ndarray:
            return null_r[start:stop].max(axis=0)

        nominal_r = self._unit_residuals[active] @ loadings.T
        score_r = np.abs(self._scores[active] @ loadings.T)
        for row, index in enumerate(active.tolist()):
            start, stop = ranges[index].tolist()
            self._variant_counts[index] += stop - start
            self._max_score_r[index] = max(self._max_score_r[index], score_r[row, start:stop].max())
            np.maximum(self._max_null_r[index], find_null_maxima(start, stop), out=self._max_null_r[index])
            best = start + int(np.abs(nominal_r[row, start:stop]).argmax())
            if index not in self._leads or abs(nominal_r[row, best]) > abs(self._leads[index].r):
                self._leads[index] = _Lead(
                    r=float(nominal_r[row, best]),
                    variant=variants.row(best),
                    af=float(backend.get_mean_dosages(columns[best]) / 2),
                    variance=float(backend.get_dosage_variances(columns[best])),
                )

    def list_tests(self) -> list[PhenotypeTest]:
        return [self._finish_test(index) for index in range(len(self._bounds))]

    def _finish_test(self, index: int) -> PhenotypeTest:
        sample_count = len(self._basis)
        lead = self._leads.get(index)
        if lead is None:
            return PhenotypeTest(status=NO_VARIANTS, n_samples=sample_count)
        if 1 - lead.r**2 <= MIN_PHENOTYPE_RESIDUAL_SHARE:
            return PhenotypeTest(status=COPY_OF_VARIANT, n_samples=sample_count, lead=lead.variant[0])
        degrees = count_degrees_of_freedom(self._basis)
        null = gene_level.fit_beta_null(self._max_null_r[index], degrees)
        nominal, scored = convert_r2_to_neg_log10_p([lead.r**2, self._max_score_r[index] ** 2], degrees)
        beta, se = compute_effects(lead.r, self._variances[index] / lead.variance, degrees)
        lead_id, position, effect_allele, other_allele = lead.variant
        return PhenotypeTest(
            n_samples=sample_count,
            n_variants=int(self._variant_counts[index]),
            df=degrees,
            lead=lead_id,
            position=position,
            effect_allele=effect_allele,
            other_allele=other_allele,
            af=lead.af,
            beta=float(beta),
            se=float(se),
            z=float(beta / se),
            marginal_neg_log10_p=float(nominal),
            beta_shape1=null.shape1,
            beta_shape2=null.shape2,
            p=float(special.betainc(*null, 10**-scored)),
        )
