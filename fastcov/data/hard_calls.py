"""Hard calls as bits. Counting bits gives their correlations about ten times as fast as a matrix product."""

import math
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from fastcov.data import hard_calls_numba_fns as kernels
from fastcov.kernels.parallel import map_row_blocks, parallel_map
from fastcov.kernels.vectors import LANE_COUNT, allocate_aligned

_MAX_BLOCK_ROWS = 256
_WORDS_IN_CACHE = 64
_PACKED_BLOCK_SIZE = 4_000_000  # in genotypes


class HardCalls:
    """Packed calls, in which a missing call counts as the mean.

    Attributes:
        means: Each variant's mean dosage.
        variances: The variance of its dosages.
    """

    def __init__(
        self, planes: np.ndarray, missing: np.ndarray, counts: np.ndarray, sample_count: int
    ) -> None:
        zero_count, two_count, missing_count = counts.T
        call_count = np.maximum(sample_count - missing_count, 1)
        centred_squares = (call_count * (two_count + zero_count) - (two_count - zero_count) ** 2) / call_count
        scales = (centred_squares > 0) / np.sqrt(np.where(centred_squares > 0, centred_squares, 1))
        means_less_one = (two_count - zero_count) / call_count
        missing = missing if missing_count.any() else np.empty((0, 0), np.int32)
        self._calls = kernels.PackedCalls(planes, missing, means_less_one, scales, sample_count)
        self.means = means_less_one + 1
        self.variances = centred_squares / sample_count

    @classmethod
    def from_dosages(
        cls, get_rows: Callable[[slice], np.ndarray], variant_count: int, sample_count: int
    ) -> Self | None:
        """Pack dosages.

        Args:
            get_rows: Gives a contiguous row of dosages for each variant in a slice.
            variant_count: The number of variants.
            sample_count: The number of samples.

        Returns:
            The calls, or None if any dosage is not 0, 1, 2 or missing.
        """
        word_count = math.ceil(sample_count / kernels.WORD_BITS)
        planes = np.empty((variant_count, word_count, 2), np.int32)
        missing = np.zeros((variant_count, word_count), np.int32)  # unwritten pages use no memory
        counts = np.empty((variant_count, 3), np.int64)
        step = max(_PACKED_BLOCK_SIZE // sample_count, 64)

        def pack_block(start: int) -> bool:
            block = slice(start, min(start + step, variant_count))
            return kernels.pack_calls(get_rows(block), planes[block], missing[block], counts[block])

        is_packed = all(parallel_map(pack_block, range(0, variant_count, step)))
        return cls(planes, missing, counts, sample_count) if is_packed else None

    def compute_correlations(self, rows: np.ndarray, columns: np.ndarray, dtype: DTypeLike) -> np.ndarray:
        """Return a new array, in `dtype`, of the correlations of the variants `rows` with `columns`."""
        out = np.empty((len(rows), len(columns)), np.float32 if np.dtype(dtype) == np.float32 else np.float64)

        def fill_block(start: int) -> None:
            block = slice(start, start + _MAX_BLOCK_ROWS)
            tile = kernels.Tile(
                bits=allocate_aligned((_WORDS_IN_CACHE, 3, LANE_COUNT), np.int32),
                terms=np.zeros((2, LANE_COUNT)),
                sums=allocate_aligned((len(out[block]), LANE_COUNT), np.float64),
            )
            outputs = [
                out[block] if out.dtype == kind else np.empty((0, 0), kind) for kind in (np.float32, float)
            ]
            kernels.correlate_calls(self._calls, rows[block], columns, tile, *outputs)

        parallel_map(fill_block, range(0, len(rows), _MAX_BLOCK_ROWS))
        return out.astype(dtype, copy=False)

    def compute_matrix(self) -> np.ndarray:
        """Return the correlations of all the variants, in single precision. Each pair is computed once."""
        variants = np.arange(len(self.means))
        matrix = np.empty((len(variants), len(variants)), np.float32)

        def fill_block(start: int) -> None:
            rows = slice(start, start + _MAX_BLOCK_ROWS)
            block = self.compute_correlations(variants[rows], variants[start:], np.float32)
            matrix[rows, start:] = block
            matrix[start:, rows] = block.T

        parallel_map(fill_block, range(0, len(variants), _MAX_BLOCK_ROWS))
        return matrix

    def unpack_calls(self, variants: np.ndarray, sample_step: int) -> np.ndarray:
        """Return every `sample_step`-th sample's calls at `variants`, as Fortran-ordered int8."""
        out = np.empty((len(variants), math.ceil(self._calls.sample_count / sample_step)), np.int8)
        map_row_blocks(
            lambda block: kernels.unpack_calls(self._calls, variants[block], sample_step, out[block]),
            *out.shape,
        )
        return out.T
