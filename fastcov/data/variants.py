"""The variants of a locus, apart from any study's statistics."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

import numpy as np

from fastcov.data.arrays import ReadOnlyArrays, freeze_array
from fastcov.errors import InputError


@dataclass(frozen=True, eq=False)
class Variants(ReadOnlyArrays):
    """A table of variants, as read-only columns. A column that was not passed is None.

    The candidates are the tested variants and then the untested ones.

    Attributes:
        count: The number of tested variants.
        ids: Their ids.
        chromosome: The chromosome's name.
        positions: Their positions in base pairs.
        effect_alleles: The alleles that the effects are of.
        other_alleles: The other alleles.
        prior: Their weights on being causal, the largest of which is 1.
        untested: The ids of the variants that the LD has and the study lacks.
        untested_positions: The positions of those.
        untested_prior: Their weights, on the scale of `prior`. NaN stands for its mean.
    """

    count: int
    ids: np.ndarray | None
    chromosome: str | None
    positions: np.ndarray | None
    effect_alleles: np.ndarray | None
    other_alleles: np.ndarray | None
    prior: np.ndarray | None
    untested: np.ndarray
    untested_positions: np.ndarray | None = None
    untested_prior: np.ndarray | None = None

    def __post_init__(self) -> None:
        self._freeze_arrays()

    @cached_property
    def candidate_ids(self) -> np.ndarray | None:
        """The ids of the tested variants and then of the untested ones."""
        if not len(self.untested):
            return self.ids
        tested = np.arange(self.count).astype(str) if self.ids is None else self.ids
        return freeze_array(np.append(tested, self.untested))

    def get_candidate_prior(self) -> np.ndarray:
        """Give each candidate's prior weight.

        Returns:
            A new array. An untested variant without a weight has the mean of the tested ones.
        """
        tested = np.ones(self.count) if self.prior is None else self.prior
        untested = np.full(len(self.untested), np.nan) if self.untested_prior is None else self.untested_prior
        return np.append(tested, np.nan_to_num(untested, nan=tested.mean()))

    @cached_property
    def candidate_positions(self) -> np.ndarray:
        """The candidates' positions, with NaN where one is unknown."""
        tested = np.full(self.count, np.nan) if self.positions is None else self.positions
        unknown = np.full(len(self.untested), np.nan)
        untested = unknown if self.untested_positions is None else self.untested_positions
        return freeze_array(np.append(tested, untested))

    def get_names(self, indices: Iterable[int]) -> list[str]:
        """Give the ids of candidates.

        Args:
            indices: The candidates' indices.

        Returns:
            Their ids, or the indices as text if there are no ids.
        """
        candidates = indices.tolist() if isinstance(indices, np.ndarray) else indices
        ids = self.candidate_ids
        return [str(i if ids is None else ids[i]) for i in candidates]

    def find_candidate_index(self, variant: int | str) -> int:
        """Look up a tested or untested variant.

        Args:
            variant: Its id, or its index among the candidates.

        Returns:
            That index.
        """
        if isinstance(variant, str) and variant in self.untested:
            return self.count + int(np.argmax(self.untested == variant))
        if isinstance(variant, Integral) and self.count <= variant < self.count + len(self.untested):
            return int(variant)
        return self.find_index(variant)

    def find_index(self, variant: int | str) -> int:
        """Look up a tested variant.

        Args:
            variant: Its id or its index.

        Returns:
            Its index.
        """
        if isinstance(variant, str) and self.ids is not None and variant in self.ids:
            return int(np.argmax(self.ids == variant))
        if isinstance(variant, Integral) and 0 <= variant < self.count:
            return int(variant)
        raise InputError(f"The locus has no variant {variant!r}. Give an id, or an index below {self.count}.")
