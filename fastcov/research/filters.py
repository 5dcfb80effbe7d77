"""Filters keep the simulated studies that resemble the observed one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from fastcov.data import validation
from fastcov.errors import InputError
from fastcov.simulation.quantile import compute_weighted_quantile

By = Literal["euclidean", "mahalanobis", "entropy", "size"]
DISTANCES = ("euclidean", "mahalanobis")
DEFAULT_KEEP = 0.1


@dataclass(frozen=True, eq=False)
class Filter:
    """Keeps the simulated studies that are nearest the observed one.

    Without `keep` or `within`, a filter by size keeps sets of the same size, and any other the nearest tenth.

    Args:
        by: A distance between z vectors ("euclidean" or "mahalanobis"), or the difference in posterior "entropy" or
            in the standard set's "size".
        centre: What a distance is measured from: the "observed" z, the "mean" of the simulations, or a z of your own.
        keep: The share of simulations to keep.
        within: The largest distance to keep, in place of a share.
    """

    by: By
    centre: Literal["observed", "mean"] | ArrayLike = "observed"
    keep: float | None = None
    within: float | None = None

    def __post_init__(self) -> None:
        if self.by not in get_args(By):
            raise InputError(f"There is no filter by {self.by!r}. Choose from {', '.join(get_args(By))}.")
        if isinstance(self.centre, str) and self.centre not in ("observed", "mean"):
            raise InputError(
                f'`centre` is {self.centre!r}. Give "observed", "mean", or a z for each variant.'
            )
        if not self.is_distance and not self.has_centre("observed"):
            raise InputError(
                f"A filter by {self.by} compares with the observed study, so it takes no `centre`."
            )
        if self.keep is not None and self.within is not None:
            raise InputError("Give a filter `keep` or `within`, not both.")
        if self.keep is not None and self.keep != 1:
            validation.validate_probability("keep", self.keep, "0.1 for the nearest tenth")
        if self.within is not None and not self.within >= 0:
            raise InputError(f"`within` is {self.within}. It is a distance, so give 0 or more.")

    @property
    def is_distance(self) -> bool:
        """Whether this filter compares z vectors."""
        return self.by in DISTANCES

    def has_centre(self, centre: str) -> bool:
        """Return whether the centre is the one with the name `centre`."""
        return isinstance(self.centre, str) and self.centre == centre

    def compute_cutoff(self, distances: np.ndarray, weights: np.ndarray) -> float:
        """Return the largest accepted distance, given the replicates' `distances` and `weights`."""
        if self.keep is None and (self.within is not None or self.by == "size"):
            return self.within or 0.0
        return compute_weighted_quantile(
            distances.ravel(), weights.ravel(), min(self.keep or DEFAULT_KEEP, 1 - 1e-9)
        )


type Filters = Filter | By | Sequence[Filter | By]


def as_filters(filters: Filters) -> tuple[Filter, ...]:
    """Normalise the `filters` argument.

    Args:
        filters: One filter or several, each a `Filter` or the name of a default one.

    Returns:
        A `Filter` for each.
    """
    items = [filters] if isinstance(filters, str | Filter) else filters or ()
    return tuple(item if isinstance(item, Filter) else Filter(item) for item in items)
