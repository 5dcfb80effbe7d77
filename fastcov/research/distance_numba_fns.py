"""Distances of rows from a centre."""

import numpy as np

from fastcov.kernels.jit import Array, Out, kernel

# Enough rows for a matrix product to run at full speed, and few enough to stay in cache.
TILE_ROW_COUNT = 256


@kernel
def fill_euclidean_distances(z: Array, centre: Array, distances: Out) -> None:
    """Write the norm of each row of `z − centre`."""
    for row in range(len(z)):
        squares = 0.0
        for variant in range(len(centre)):
            squares += (z[row, variant] - centre[variant]) ** 2
        distances[row] = np.sqrt(squares)


@kernel
def fill_whitened_distances(z: Array, centre: Array, whitener: Array, distances: Out) -> None:
    """Write the norm of each row of `(z − centre) @ whitener`, one tile of rows at a time."""
    n_variants, rank = whitener.shape
    differences = np.empty((min(TILE_ROW_COUNT, len(z)), n_variants))
    whitened = np.empty((len(differences), rank))
    for start in range(0, len(z), TILE_ROW_COUNT):
        n_rows = min(TILE_ROW_COUNT, len(z) - start)
        for row in range(n_rows):
            z_row = z[start + row]
            for variant in range(n_variants):
                differences[row, variant] = z_row[variant] - centre[variant]
        np.dot(differences[:n_rows], whitener, whitened[:n_rows])
        for row in range(n_rows):
            squares = 0.0
            for axis in range(rank):
                squares += whitened[row, axis] ** 2
            distances[start + row] = np.sqrt(squares)
