"""Genes, to name the one nearest a variant and to draw those of a region."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Self, TypedDict

import polars as pl

from fastcov.errors import format_names
from fastcov.io.annotations.gene_files import read_gene_table
from fastcov.io.region import Region
from fastcov.io.text.files import FilePath, report_read_errors

_logger = logging.getLogger(__name__)


class GeneSource(TypedDict):
    """The file that genes were read from.

    Attributes:
        name: The file's name.
        genes: The number of genes read from it.
    """

    name: str
    genes: int


@dataclass(frozen=True, eq=False)
class Genes:
    """The genes of a file; see `read_genes`.

    Attributes:
        table: Each gene's `name`, `chromosome`, `start`, `end`, `strand`, `exon_starts` and `exon_ends`.
            Positions are 1-based, and both ends are included.
        source: The file that they were read from.
    """

    table: pl.DataFrame
    source: GeneSource

    @cached_property
    def _by_chromosome(self) -> dict[str, pl.DataFrame]:
        return {str(name): genes for (name,), genes in self.table.group_by("chromosome")}

    def select_chromosome(self, chromosome: str) -> pl.DataFrame:
        """Select the genes of a chromosome.

        Args:
            chromosome: Any of its names, such as X, chrX or 23.

        Returns:
            Their rows of `table`.
        """
        name = Region(chromosome, 1, 1).resolve_chromosome(self._by_chromosome).chromosome
        return self._by_chromosome.get(name, self.table.clear())

    def within(self, region: Region) -> pl.DataFrame:
        """Select the genes that overlap a region.

        Args:
            region: The region.

        Returns:
            Their rows of `table`, in order of position.
        """
        genes = self.select_chromosome(region.chromosome)
        return genes.filter((genes["start"] <= region.end) & (genes["end"] >= region.start))

    def nearest(self, chromosome: str | None, position: int | None) -> tuple[str | None, int | None]:
        """Find the gene whose body is nearest a variant. A tie goes to the nearer 5′ end.

        Args:
            chromosome: The variant's chromosome, if it is known.
            position: Its position, if it is known.

        Returns:
            The gene's name, and its distance in base pairs: 0 inside it. Both are None if there is no such gene.
        """
        if chromosome is None or position is None:
            return None, None
        genes = self.select_chromosome(chromosome)
        if genes.is_empty():
            return None, None
        starts = genes["start"].to_numpy()
        ends = genes["end"].to_numpy()
        distances = abs(position - ends.clip(max=position).clip(min=starts))
        tied_genes = genes[(distances == distances.min()).nonzero()[0]].iter_rows(named=True)
        nearest_gene = min(
            tied_genes, key=lambda gene: abs(position - gene["end" if gene["strand"] == "-" else "start"])
        )
        return nearest_gene["name"], int(distances.min())

    def warn_of_missing_chromosomes(self, chromosomes: Iterable[str | None]) -> None:
        """Log a warning for chromosomes without genes, which would otherwise look like gene deserts.

        Args:
            chromosomes: The chromosomes of the loci, with None for a locus that has none.
        """
        names = set(chromosomes)
        if None in names:
            _logger.warning("The variants have no chromosome or positions, so they get no genes.")
        missing_names = sorted(name for name in names if name and self.select_chromosome(name).is_empty())
        if missing_names:
            _logger.warning(
                "%s has no gene on chromosome %s. Its chromosomes are %s.",
                self.source["name"],
                format_names(missing_names),
                format_names(sorted(self._by_chromosome)),
            )

    def write_parquet(self, file: IO[bytes]) -> None:
        """Serialise the genes, for `from_parquet`.

        Args:
            file: A binary file that is open for writing.
        """
        self.table.write_parquet(file, metadata={"source": json.dumps(self.source)})

    @classmethod
    def from_parquet(cls, path: Path) -> Self:
        """Deserialise genes.

        Args:
            path: A file that `write_parquet` wrote.

        Returns:
            The genes, with their original `source`.
        """
        with report_read_errors(path):
            content = path.read_bytes()
            return cls(pl.read_parquet(content), json.loads(pl.read_parquet_metadata(content)["source"]))


def read_genes(path: FilePath | Genes) -> Genes:
    """Read genes, to name a lead's nearest and to draw them.

    Args:
        path: A GTF, GFF3 or BED file. If it marks some genes as protein-coding, the others are left out.

    Returns:
        The genes, with `table`, `nearest` and `within`.
    """
    if isinstance(path, Genes):
        return path
    table = read_gene_table(Path(path))
    return Genes(table, {"name": Path(path).name, "genes": table.height})
