"""The distance from a phenotype's start site, as one more annotation of its window."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from fastcov.io.annotations.reader import Annotations

DISTANCE_NAME = "log10_start_site_distance"
_DISTANCE_OFFSET = (
    5000  # base pairs; about the uncertainty of a start site, within which the prior is nearly flat
)


@dataclass(frozen=True, eq=False)
class StartSiteAnnotations(Annotations):
    """Any annotations from files, and then the distance from `start_site`, a first and a last position."""

    start_site: tuple[int, int]

    @property
    def names(self) -> list[str]:
        return [*super().names, DISTANCE_NAME]

    def lookup_values(self, variants: pl.DataFrame) -> np.ndarray:
        positions = variants["position"].to_numpy()
        distances = np.abs(positions - positions.clip(*self.start_site))
        column = np.log10(distances + _DISTANCE_OFFSET, dtype=np.float32)[:, None]
        return np.hstack([super().lookup_values(variants), column]) if super().names else column
