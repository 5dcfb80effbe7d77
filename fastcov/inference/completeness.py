"""Whether the variants that are listed, in the study or in its LD, can be taken to include the cause."""

from dataclasses import dataclass

import numpy as np

from fastcov.data.locus import Locus
from fastcov.inference.constants import ModelConstants

# Below either of these a locus is labelled sparse. The label changes no probability.
MIN_VARIANTS_PER_MB = 1000
MIN_VARIANT_COUNT = 10


@dataclass(frozen=True)
class Completeness:
    """How densely a locus's variants are listed.

    Attributes:
        count: The number of tested and untested variants.
        per_mb: Their density, if positions show it.
        has_untested: Whether the LD lists variants that the study lacks.
        tagged_probability: That a cause has a listed variant within the tagging distance.
    """

    count: int
    per_mb: float | None
    has_untested: bool
    tagged_probability: float

    @property
    def is_sparse(self) -> bool:
        """Whether most of the region's variants must be missing."""
        return self.count < MIN_VARIANT_COUNT or (
            self.per_mb is not None and self.per_mb < MIN_VARIANTS_PER_MB
        )

    @property
    def is_conditional(self) -> bool:
        """Whether probabilities hold only if the cause is listed, which nothing shows to be likely."""
        return self.is_sparse or (self.per_mb is None and not self.has_untested)


def measure_completeness(locus: Locus, constants: ModelConstants) -> Completeness:
    """Measure the density of the variants of `locus`, and take them as a Poisson process."""
    count = len(locus) + len(locus.untested_ids)
    has_untested = count > len(locus)
    if locus.positions is None:
        return Completeness(count, None, has_untested, 1.0)
    max_spacing = 2 * constants.tagging_distance  # a longer one may be a gap in the genome
    span = float(np.minimum(np.diff(np.sort(locus.positions)), max_spacing).sum()) + max_spacing / count
    tagged_probability = -float(np.expm1(-constants.tagging_distance * count / span))
    return Completeness(count, 1e6 * count / span, has_untested, tagged_probability)
