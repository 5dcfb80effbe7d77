"""Each custom routine, timed against its library equivalent. One that is not faster should be removed."""

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

import fastcov as fc
from fastcov.data import factor_numba_fns as factor
from fastcov.data import ld_numba_fns as ld
from fastcov.data.arrays import find_largest_indices
from fastcov.data.cholesky import compute_pivoted_cholesky
from fastcov.inference.wakefield import compute_log_abf_rows
from fastcov.kernels.parallel import limit_threads
from fastcov.simulation import attributions_numba_fns as attribution
from fastcov.simulation import coverage_numba_fns as coverage
from fastcov.simulation.normal import draw_standard_normal
from fastcov.simulation.quantile import compute_weighted_quantile

from .inputs import compute_ld_matrix, simulate_genotypes, standardise_genotypes
from .timing import measure_min_seconds

VARIANT_COUNT = 3000
PICK_COUNT = 200_000


class Inputs:
    def __init__(self):
        rng = np.random.default_rng(0)
        self.rng = rng
        self.genotypes = simulate_genotypes(VARIANT_COUNT)
        self.large_panel = np.tile(self.genotypes[:, :500], (20, 1))
        self.matrix = compute_ld_matrix(self.genotypes).astype(np.float32)
        self.panel_ld = fc.LD.from_genotypes(self.genotypes)
        self.loadings = self.panel_ld.standardise_genotypes(np.arange(VARIANT_COUNT))
        self.all_indices = np.arange(VARIANT_COUNT)
        self.subset_indices = np.sort(rng.choice(VARIANT_COUNT, 800, replace=False))
        self.z = rng.standard_normal((200, VARIANT_COUNT))
        self.row = rng.random(VARIANT_COUNT)
        self.signs = np.ones(VARIANT_COUNT, np.float32)
        self.credit, self.preceding_mass = rng.random((2, PICK_COUNT), np.float32)
        self.cell = rng.integers(VARIANT_COUNT, size=PICK_COUNT, dtype=np.int32)


def allocate_float32(*shape):
    return np.empty(shape, np.float32)


def validate_with_numpy(matrix):
    return np.abs(matrix - matrix.T).max(), np.abs(matrix).max(), matrix.min()


def compute_ld_row_with_numpy(genotypes, variant):
    scaled = standardise_genotypes(genotypes.astype(np.float32))
    return scaled[:, variant] @ scaled


def sum_rows_with_numpy(weights, ones):
    row_sums = weights @ ones
    return row_sums.sum(dtype=float), row_sums @ row_sums


IMPLEMENTATION_PAIRS = {
    "transpose": (
        lambda inputs: ld.transpose_genotypes(inputs.genotypes, 0, np.empty((VARIANT_COUNT, 500), np.int8)),
        lambda inputs: np.ascontiguousarray(inputs.genotypes.T),
    ),
    "gather": (
        lambda inputs: ld.gather_submatrix(
            inputs.matrix, inputs.subset_indices, inputs.subset_indices, allocate_float32(800, 800)
        ),
        lambda inputs: inputs.matrix.take(inputs.subset_indices, axis=0).take(inputs.subset_indices, axis=1),
    ),
    "copy_upper_triangle": (
        lambda inputs: factor.copy_upper_triangle(
            inputs.matrix, inputs.subset_indices, allocate_float32(800, 800)
        ),
        lambda inputs: np.triu(
            inputs.matrix.take(inputs.subset_indices, axis=0).take(inputs.subset_indices, axis=1)
        ),
    ),
    "expand_rows": (
        lambda inputs: factor.expand_rows(
            inputs.matrix[:200], inputs.all_indices, inputs.signs, allocate_float32(200, VARIANT_COUNT)
        ),
        lambda inputs: inputs.matrix[:200].take(inputs.all_indices, axis=1) * inputs.signs,
    ),
    "check of a matrix": (
        lambda inputs: fc.LD(inputs.matrix),
        lambda inputs: validate_with_numpy(inputs.matrix),
    ),
    "a row of LD": (
        lambda inputs: fc.LD.from_genotypes(inputs.genotypes).rows([7]),
        lambda inputs: compute_ld_row_with_numpy(inputs.genotypes, 7),
    ),
    "rows of LD from bits": (
        lambda inputs: inputs.panel_ld.rows(inputs.subset_indices),
        lambda inputs: inputs.loadings[inputs.subset_indices] @ inputs.loadings.T,
    ),
    "LD of a large panel": (
        lambda inputs: fc.LD.from_genotypes(inputs.large_panel).matrix(),
        lambda inputs: compute_ld_matrix(inputs.large_panel.astype(np.float32)),
    ),
    "pivoted Cholesky": (
        lambda inputs: compute_pivoted_cholesky(inputs.matrix, inputs.all_indices, 1e-4, np.float32),
        lambda inputs: lapack.spstrf(inputs.matrix.T, tol=1e-4, lower=True),
    ),
    "normal deviates": (
        lambda inputs: draw_standard_normal(inputs.rng, 250, 500),
        lambda inputs: inputs.rng.standard_normal((250, 500), np.float32),
    ),
    "log Bayes factors": (
        lambda inputs: compute_log_abf_rows(inputs.z, inputs.row, inputs.row),
        lambda inputs: inputs.row + inputs.row * inputs.z**2,
    ),
    "weighted quantile": (
        lambda inputs: compute_weighted_quantile(inputs.preceding_mass, inputs.credit, 0.95),
        lambda inputs: np.quantile(inputs.preceding_mass, 0.95, weights=inputs.credit, method="inverted_cdf"),
    ),
    "sum_credit_by_cell": (
        lambda inputs: attribution.sum_credit_by_cell(inputs.cell, inputs.credit, np.zeros(VARIANT_COUNT)),
        lambda inputs: np.bincount(inputs.cell, inputs.credit, VARIANT_COUNT),
    ),
    "compute_pick_weights": (
        lambda inputs: attribution.compute_pick_weights(
            inputs.cell, inputs.credit, inputs.signs, allocate_float32(PICK_COUNT)
        ),
        lambda inputs: inputs.signs.take(inputs.cell) * inputs.credit,
    ),
    "sum_replicate_weights": (
        lambda inputs: coverage.sum_replicate_weights(inputs.credit.reshape(-1, 8), np.zeros(2)),
        lambda inputs: sum_rows_with_numpy(inputs.credit.reshape(-1, 8), inputs.signs[:8]),
    ),
    "Euclidean distance": (
        lambda inputs: fc.euclidean(inputs.z, inputs.row),
        lambda inputs: cdist(inputs.z, inputs.row[None]),
    ),
    "find_largest_indices": (
        lambda inputs: find_largest_indices(inputs.row, 30),
        lambda inputs: np.argsort(-inputs.row, kind="stable")[:30],
    ),
}


class AgainstLibraries:
    """Both sides have one thread, as in a run's workers."""

    params = list(IMPLEMENTATION_PAIRS)
    param_names = ["routine"]
    unit = "times"

    def track_speed_up(self, routine):
        inputs = Inputs()
        with limit_threads(1):
            custom_seconds, library_seconds = (
                measure_min_seconds(lambda call=call: call(inputs), 0.2)
                for call in IMPLEMENTATION_PAIRS[routine]
            )
        return library_seconds / custom_seconds
