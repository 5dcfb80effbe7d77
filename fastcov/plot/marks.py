"""How the figures show a position, a variant's LD and a set."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from fastcov.errors import escape_control_codes
from fastcov.results.display import NEUTRAL_COLOUR, R2_EDGES, R2_STRENGTHS
from fastcov.results.locus_result import LocusResult, SetResult

INK_COLOUR = "#333333"
CONDITIONAL_FOOTNOTE = (
    "* Probabilities and PIPs hold only if the cause is listed: nothing shows which variants are missing."
)
_LEGEND_STYLE: dict[str, Any] = {
    "frameon": False,
    "loc": "upper left",
    "bbox_to_anchor": (1, 1),
    "borderaxespad": 0.3,
}
_MAX_VECTOR_POINTS = 5000
_MAX_LABEL_LENGTH = 26
_MIN_DRAWN_FRACTION = 0.01  # of the largest probability, for an untested variant


def format_label(text: str) -> str:
    """Escape and truncate the user's `text` to one line. It must be drawn with `parse_math=False`."""
    text = " ".join(escape_control_codes(text).split())
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}…"


def compute_x_coordinates(locus: LocusResult) -> np.ndarray:
    """Compute each candidate's x coordinate. Untested variants without positions go in a strip to the right."""
    x = (
        np.where(locus.is_tested, np.arange(locus.variants.height), np.nan)
        if locus.positions is None
        else locus.positions / 1e6
    )
    unknown = np.isnan(x)
    x[unknown] = np.nanmax(x) + max(np.ptp(x[~unknown]), 1e-3) * np.linspace(0.04, 0.12, unknown.sum())
    return x


def label_x_axis(locus: LocusResult, ax: Axes) -> None:
    """Label the x axis with the unit of `compute_x_coordinates`."""
    name = (
        f"Chromosome {format_label(locus.site.chromosome)} (Mb)" if locus.site.chromosome else "Position (Mb)"
    )
    ax.set_xlabel("Variant" if locus.positions is None else name, parse_math=False)
    ax.ticklabel_format(axis="x", useOffset=False, style="plain")


def select_drawn_variants(locus: LocusResult, probability: np.ndarray, sets: list[SetResult]) -> np.ndarray:
    """Mask the variants to draw: all tested variants, and untested ones that are probable or in the `sets`."""
    is_drawn = locus.is_tested | (probability >= _MIN_DRAWN_FRACTION * probability.max())
    for credible_set in sets:
        is_drawn[credible_set.members] = True
    return is_drawn


def shade_by_ld(colour: str, r: np.ndarray) -> np.ndarray:
    """Map each `r` to an RGB row: grey for weak or unknown LD, and a more saturated `colour` as r² rises."""
    steps = [
        to_rgb(NEUTRAL_COLOUR),
        *(1 - strength * (1 - np.array(to_rgb(colour))) for strength in R2_STRENGTHS),
    ]
    return np.array(steps)[np.digitize(np.nan_to_num(r**2), R2_EDGES)]


def scatter_points(ax: Axes, x: np.ndarray, y: np.ndarray, colours: np.ndarray, marker: str = "o") -> None:
    """Draw points in the style of their `marker`, with later points on top."""
    size, width = {"o": (11, 0), "^": (22, 0.4), "x": (8, 0.6)}[marker]
    style: dict[str, Any] = {"edgecolors": INK_COLOUR} if marker == "^" else {}
    if len(x):
        ax.scatter(
            x,
            y,
            size,
            colours,
            marker=marker,
            linewidths=width,
            rasterized=len(x) > _MAX_VECTOR_POINTS,
            **style,
        )


def scatter_by_ld(
    ax: Axes, x: np.ndarray, y: np.ndarray, r: np.ndarray, colours: np.ndarray, tested: np.ndarray
) -> None:
    """Draw points in order of r². Untested variants are triangles; those without LD are crosses if any has LD."""
    order = np.argsort(np.nan_to_num(r**2), kind="stable")
    lacks_ld = np.isnan(r) & ~np.isnan(r).all()
    for marker, is_selected in (("x", tested & lacks_ld), ("o", tested & ~lacks_ld), ("^", ~tested)):
        rows = order[(is_selected & ~np.isnan(x + y))[order]]
        scatter_points(ax, x[rows], y[rows], colours[rows], marker)


def add_legend(ax: Axes, keys: list[Line2D], **style: Any) -> None:
    """Add a legend beside the axes."""
    ax.legend(handles=keys, **_LEGEND_STYLE, **style)


def make_legend_key(text: str, colour: Any, marker: str = "o", **style: Any) -> Line2D:
    """Make a legend entry."""
    style.setdefault("linestyle", "")
    style.setdefault("markersize", 4)
    return Line2D([], [], color=colour, marker=marker, label=text, **style)


def make_ld_keys(colour: str, r: np.ndarray) -> list[Line2D]:
    """Make the legend entries of `scatter_by_ld`, for tested variants with these r."""
    if np.isnan(r).all():
        return [make_legend_key("no LD", NEUTRAL_COLOUR)]
    edges = np.array([0, *R2_EDGES, 1])
    colours = shade_by_ld(colour, np.sqrt((edges[:-1] + edges[1:]) / 2))
    keys = [
        make_legend_key(f"{low:g}–{high:g}", shade)
        for low, high, shade in zip(edges, edges[1:], colours, strict=False)
    ]
    keys.reverse()
    if np.isnan(r).any():
        keys.append(make_legend_key("no LD", NEUTRAL_COLOUR, "x"))
    return keys


def make_untested_key(locus: LocusResult) -> Line2D:
    """Make the legend entry for untested variants."""
    has_positions = locus.positions is not None and not np.isnan(locus.positions).any()
    text = "untested" if has_positions else "untested, drawn at the right"
    return make_legend_key(text, INK_COLOUR, "^", markerfacecolor="white", markersize=5, markeredgewidth=0.6)


def draw_set(ax: Axes, locus: LocusResult, credible_set: SetResult, y: float, colour: str) -> None:
    """Draw a set at height `y`: a line across its span, with ticks for tested members and triangles for the rest."""
    x = compute_x_coordinates(locus)[credible_set.members]
    tested = locus.is_tested[credible_set.members]
    ax.plot([x.min(), x.max()], [y, y], color=colour, linewidth=0.5, alpha=0.5)
    ax.scatter(x[tested], np.full(tested.sum(), y), 55, colour, marker="|", linewidths=0.8)
    scatter_points(ax, x[~tested], np.full((~tested).sum(), y), np.array([to_rgb(colour)]), "^")


def describe_set(locus: LocusResult, credible_set: SetResult) -> str:
    """Give a set's size and probability. An asterisk marks a probability that is conditional."""
    size = len(credible_set.members)
    untested_count = int((~locus.is_tested[credible_set.members]).sum())
    text = "1 variant" if size == 1 else f"{size:,} variants"
    if untested_count:
        text += f" ({untested_count:,} untested)"
    if credible_set.probability is None:
        return text
    return f"{text}, {credible_set.probability:.1%}{'*' if locus.is_conditional else ''}"
