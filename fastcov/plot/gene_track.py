"""Genes under a locus, in as few rows as their names allow."""

from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from fastcov.plot.marks import INK_COLOUR, format_label

_MAX_ROW_COUNT = 20


class GeneExtent(NamedTuple):
    """The positions of a gene and of its exons, in base pairs."""

    start: int
    end: int
    exon_starts: list[int]
    exon_ends: list[int]


class GeneLabel(NamedTuple):
    """A `text` with its `centre` in Mb, and the `extent` of its gene unless it is only a remark."""

    text: str
    centre: float
    extent: GeneExtent | None = None


def arrange_genes(
    genes: pl.DataFrame, limits: tuple[float, float], character_width: float
) -> list[list[GeneLabel]]:
    """Put each gene in the first row that has space for it and its name.

    Args:
        genes: Rows of `Genes.table`, from left to right.
        limits: The ends of the axis, in Mb.
        character_width: The share of the axis that one character takes.

    Returns:
        The rows.
    """
    span = limits[1] - limits[0]
    midpoint = float(np.mean(limits))
    rows: list[list[GeneLabel]] = []
    row_ends: list[float] = []
    for gene in genes.iter_rows(named=True):
        name = format_label(gene["name"])
        text = {"+": f"{name}→", "-": f"←{name}"}.get(gene["strand"], name)
        start, end = np.clip([gene["start"] / 1e6, gene["end"] / 1e6], *limits)
        half_width = character_width * span * (len(text) + 1) / 2
        centre = np.clip((start + end) / 2, limits[0] + half_width, limits[1] - half_width)
        left_edge = min(start, centre - half_width)
        index = next((index for index, row_end in enumerate(row_ends) if row_end < left_edge), len(rows))
        if index == len(rows):
            rows.append([])
            row_ends.append(end)
        rows[index].append(
            GeneLabel(text, centre, GeneExtent(*(gene[field] for field in GeneExtent._fields)))
        )
        row_ends[index] = max(end + span / 200, centre + half_width)
    if len(rows) > _MAX_ROW_COUNT:
        rows[_MAX_ROW_COUNT:] = [[GeneLabel(f"and {sum(map(len, rows[_MAX_ROW_COUNT:])):,} more", midpoint)]]
    return rows or [[GeneLabel("no gene here", midpoint)]]


def draw_genes(ax: Axes, rows: list[list[GeneLabel]]) -> None:
    """Draw a line for each gene of the `rows`, with its exons as boxes and its name below."""
    for y, row in enumerate(rows):
        for text, centre, extent in row:
            ax.text(centre, y + 0.18, text, parse_math=False, ha="center", va="top", size=6.5, style="italic")
            if extent is None:
                continue
            ax.plot([extent.start / 1e6, extent.end / 1e6], [y, y], color=INK_COLOUR, linewidth=0.6)
            starts = np.array(extent.exon_starts or [extent.start]) / 1e6
            ends = np.array(extent.exon_ends or [extent.end]) / 1e6
            boxes = list(zip(starts, ends - starts, strict=True))
            ax.broken_barh(boxes, (y - 0.12, 0.24), color=INK_COLOUR, linewidth=0.3)
    ax.set(ylabel="Genes", yticks=[], ylim=(max(len(rows), 2) - 0.2, -0.3))
