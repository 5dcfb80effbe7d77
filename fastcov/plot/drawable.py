"""What the figures accept: a fit's results, or a locus of a finished run."""

from collections.abc import Sequence
from dataclasses import replace

from fastcov.io.annotations.genes import Genes, read_genes
from fastcov.io.text.files import FilePath
from fastcov.results.locus_result import LocusResult
from fastcov.results.recording import record_locus
from fastcov.results.result import Result

type Drawable = Result | Sequence[Result] | LocusResult


def as_locus_result(results: Drawable, genes: FilePath | Genes | None = None) -> LocusResult:
    """Give the record of some `results`, with these `genes` in place of any that it has."""
    if not isinstance(results, LocusResult):
        results = record_locus([results] if isinstance(results, Result) else list(results))
    return results if genes is None else replace(results, genes=read_genes(genes))
