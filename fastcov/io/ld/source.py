"""The interface that a whole-GWAS run requires of any source of LD."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import polars as pl

from fastcov.data.ld import LD
from fastcov.io.region import Region


class LDSource(Protocol):
    """LD by region. A source is sent to worker processes, so it must be picklable."""

    @property
    def files(self) -> list[Path]:
        """Every file that the source reads."""

    @property
    def samples(self) -> frozenset[str] | None:
        """The ids of the selected samples, or None if all are used."""

    @property
    def name(self) -> str:
        """The name of the source in messages."""

    @property
    def has_frequencies(self) -> bool:
        """Whether its LD has allele frequencies, as LD from genotypes does."""

    def locate_variants(self, ids: pl.Series) -> pl.DataFrame:
        """Look up the positions of variants.

        Args:
            ids: Variant ids.

        Returns:
            The id, chromosome and position of each id that has exactly one position in the source.
        """

    def read_ld(self, regions: Sequence[Region]) -> tuple[pl.DataFrame, LD | None]:
        """Read the LD among the variants of some regions.

        Args:
            regions: The regions to read.

        Returns:
            The variants, and their LD signed by `effect_allele`. The LD is None if there are no variants.
        """

    def preload_regions(self, regions: Sequence[Region]) -> LDSource:
        """Prepare the source to be sent to a worker process.

        Args:
            regions: The regions that the worker will read.

        Returns:
            A source with the same LD in `regions`, which may have looked up their variants already.
        """
