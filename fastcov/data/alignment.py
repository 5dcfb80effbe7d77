"""How the candidate variants of a locus map to the rows of each of its studies."""

from collections.abc import Sequence, Sized
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastcov.data.arrays import ReadOnlyArrays


@dataclass(frozen=True, eq=False)
class StudyAlignment(ReadOnlyArrays):
    """The alignment of one or more studies. Candidates are the tested variants and then the untested ones.

    Attributes:
        names: The name of each study.
        rows: Studies × candidates: the index of the candidate in that study, or −1.
        source_study: For each tested variant, the study in which its |z| is largest.
        strongest_study: The study with the largest |z| of all.
    """

    names: tuple[str, ...]
    rows: np.ndarray
    source_study: np.ndarray
    strongest_study: int

    def __post_init__(self) -> None:
        self._freeze_arrays()

    @classmethod
    def from_single_study(cls, tested_count: int, candidate_count: int) -> Self:
        """Make the identity alignment.

        Args:
            tested_count: The number of tested variants.
            candidate_count: The number of tested and untested variants.

        Returns:
            The alignment of a study with itself.
        """
        return cls(("study 1",), np.arange(candidate_count)[None], np.zeros(tested_count, int), 0)

    def align_columns(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Put a column of each study in the order of the candidates.

        Args:
            columns: For each study, a value for each of its first rows.

        Returns:
            Studies × candidates, with NaN where a study has no value.
        """
        return align_columns(columns, self.rows)

    def merge_columns(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        """Take each tested variant's value from its source study.

        Args:
            columns: For each study, a value for each of its tested variants.

        Returns:
            A new array with a value for each tested variant of the locus.
        """
        return np.concatenate(columns)[self.find_source_rows(columns)]

    def find_source_rows(self, parts: Sequence[Sized]) -> np.ndarray:
        """Locate the tested variants in a concatenation of the studies.

        Args:
            parts: A column or a table for each study.

        Returns:
            Each tested variant's row in the concatenation of `parts`.
        """
        offsets = np.cumsum([0, *map(len, parts)])
        return offsets[self.source_study] + self.rows[self.source_study, np.arange(len(self.source_study))]


def align_columns(columns: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Gather a column of each study.

    Args:
        columns: For each study, a value for each of its first rows.
        rows: Studies × candidates: the row to take, or −1.

    Returns:
        Studies × candidates, with NaN where the row is −1 or past the end of the column.
    """
    return np.array(
        [
            np.append(column, np.nan)[np.where(study_rows < len(column), study_rows, -1)]
            for column, study_rows in zip(columns, rows, strict=True)
        ]
    )
