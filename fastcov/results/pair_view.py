"""Two traits at a locus, in the form that the figure and the report draw."""

from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from fastcov.io.annotations.genes import Genes

MIN_LABELLED_PIP = 0.01
POINT_SCHEMA = {
    "position": pl.Int64,
    "id": pl.String,
    "association": pl.Float32,
    "pip": pl.Float32,
}


class TraitTrack(NamedTuple):
    """One trait's variants along the locus.

    Attributes:
        name: The trait's name.
        points: The columns of `POINT_SCHEMA`. Points that others would cover are left out, and only a variant
            with a PIP of `MIN_LABELLED_PIP` or more has its id.
        has_p_values: Whether `association` is the marginal −log10 P, or else the largest log10 Bayes factor.
    """

    name: str
    points: pl.DataFrame
    has_p_values: bool

    @property
    def association_label(self) -> str:
        """The title of the axis of `association`."""
        return "−log₁₀ P" if self.has_p_values else "log₁₀ Bayes factor"


@dataclass(frozen=True, eq=False, kw_only=True)
class PairView:
    """A pair of traits of a colocalisation run, for `fastcov.plot` to draw.

    Attributes:
        locus: The name of the GWAS's locus.
        source: The run or file that has the other trait.
        chromosome: The locus's chromosome.
        first: The GWAS's track.
        second: The other trait's.
        probability: The probability that they share a cause.
        verdict: "shared", "distinct" or "cannot tell".
        direction: "same" or "opposite" for the effects of the likeliest shared cause, or None if that is unknown.
        shared_set: The `id`, `position` and `probability` of the members of that cause's credible set. It is
            empty if no pair of signals is likely enough to have one.
        genes: The genes to draw.
    """

    locus: str
    source: str
    chromosome: str
    first: TraitTrack = field(repr=False)
    second: TraitTrack = field(repr=False)
    probability: float
    verdict: str
    direction: str | None
    shared_set: pl.DataFrame = field(repr=False)
    genes: Genes | None = field(default=None, repr=False)
