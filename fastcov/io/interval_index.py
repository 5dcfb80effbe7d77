"""An index of genomic intervals, to find those that overlap a region."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastcov.io.region import PLINK_CODES, Region


class _SortedIntervals(NamedTuple):
    """One chromosome's intervals in order of their starts. `max_ends` is the running maximum of `ends`."""

    indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    max_ends: np.ndarray


class IntervalIndex:
    """Finds overlaps by binary search. An unknown region, None, may overlap any other.

    Args:
        regions: The intervals.

    >>> index = IntervalIndex([Region("1", 10, 20), Region("X", 10, 20), Region("1", 15, 90)])
    >>> index.find_overlaps(Region("1", 20, 30)), index.find_overlaps(Region("23", 1, 10))
    ([0, 2], [1])
    """

    def __init__(self, regions: Sequence[Region | None]) -> None:
        self._count = len(regions)
        self._unknown_indices = [index for index, region in enumerate(regions) if region is None]
        rows = defaultdict(list)
        for index, region in enumerate(regions):
            if region is not None:
                rows[_get_chromosome(region)].append((region.start, region.end, index))
        self._chromosomes = {}
        for chromosome, intervals in rows.items():
            starts, ends, indices = np.array(sorted(intervals)).T.copy()
            self._chromosomes[chromosome] = _SortedIntervals(
                indices, starts, ends, np.maximum.accumulate(ends)
            )

    def find_overlaps(self, region: Region | None) -> list[int]:
        """Look up a region.

        Args:
            region: The query. Both of its ends are included.

        Returns:
            The indices of the intervals that overlap it, in ascending order.
        """
        if region is None:
            return list(range(self._count))
        intervals = self._chromosomes.get(_get_chromosome(region))
        if intervals is None:
            return list(self._unknown_indices)
        candidates = slice(
            intervals.max_ends.searchsorted(region.start), intervals.starts.searchsorted(region.end, "right")
        )
        indices = intervals.indices[candidates][intervals.ends[candidates] >= region.start]
        return sorted(indices.tolist() + self._unknown_indices)


def _get_chromosome(region: Region) -> str:
    return PLINK_CODES.get(region.chromosome, region.chromosome)
