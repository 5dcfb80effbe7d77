"""The figure of a pair of traits: both associations, both traits' PIPs and the shared set, on one axis."""

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from fastcov.errors import InputError
from fastcov.io.annotations.genes import Genes, read_genes
from fastcov.io.region import Region
from fastcov.io.text.files import FilePath
from fastcov.plot import marks
from fastcov.plot.gene_track import arrange_genes, draw_genes
from fastcov.plot.locus import CHARACTER_WIDTH, FIGURE_STYLE, FIGURE_WIDTH
from fastcov.results.display import LIKELY_CAUSE_COLOUR, NEUTRAL_COLOUR, SHARED_CAUSE_COLOUR
from fastcov.results.pair_view import MIN_LABELLED_PIP, PairView


def draw_colocalisation(pair: PairView, *, genes: FilePath | Genes | None = None) -> Figure:
    """Draw two traits' associations and PIPs, the credible set of a cause that they may share, and any genes.

    Args:
        pair: A colocalisation run's `view` of a pair.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returned. The default is the run's.

    Returns:
        A matplotlib figure.
    """
    if not isinstance(pair, PairView):
        raise InputError(
            f"`pair` is a {type(pair).__name__}. Give a `view` of what `run_colocalisation` returned."
        )
    genes = pair.genes if genes is None else read_genes(genes)
    members = pair.shared_set.drop_nulls("position").rename({"probability": "pip"})
    x = np.concatenate([track.points["position"].to_numpy() for track in (pair.first, pair.second)]) / 1e6
    margin = max(np.ptp(x), 1e-3) * 0.02
    limits = (x.min() - margin, x.max() + margin)
    heights = [1.3, 0.6, 1.3, 0.6, *([0.6] if members.height else [])]
    gene_rows = None
    if genes:
        region = Region(pair.chromosome, int(limits[0] * 1e6), int(limits[1] * 1e6))
        gene_rows = arrange_genes(genes.within(region), limits, CHARACTER_WIDTH)
        heights.append(0.23 * max(len(gene_rows), 2))
    with rc_context(FIGURE_STYLE):
        figure = Figure(figsize=(FIGURE_WIDTH, sum(heights) + 1.7), layout="constrained")
        axes = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        for track, (association_ax, pip_ax) in ((pair.first, axes[:2]), (pair.second, axes[2:4])):
            _draw_points(association_ax, track.points, "association", track.association_label, members)
            _draw_points(pip_ax, track.points, "pip", "PIP", members)
            _label_lead(pip_ax, track.points, limits)
            association_ax.set_title(
                marks.format_label(track.name), loc="left", size=8, weight="bold", parse_math=False
            )
        keys = [marks.make_legend_key(f"PIP ≥ {MIN_LABELLED_PIP:g}", LIKELY_CAUSE_COLOUR)]
        if members.height:
            _draw_points(axes[4], members, "pip", "PIP", members)
            _label_lead(axes[4], members, limits)
            axes[4].set_title(_describe_shared_set(pair), loc="left", size=8, weight="bold")
            keys.append(marks.make_legend_key("in the shared set", SHARED_CAUSE_COLOUR, "D"))
        axes[0].legend(
            handles=keys, frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0
        )
        if gene_rows is not None:
            draw_genes(axes[-1], gene_rows)
        for ax in axes:
            ax.spines[["top", "right"]].set_visible(False)
        axes[-1].set_xlim(limits)
        axes[-1].set_xlabel(f"Chromosome {marks.format_label(pair.chromosome)} (Mb)", parse_math=False)
        axes[-1].ticklabel_format(axis="x", useOffset=False, style="plain")
        figure.suptitle(_describe_answer(pair), size=9, parse_math=False)
        figure.align_ylabels()
    return figure


def _draw_points(ax: Axes, points: pl.DataFrame, column: str, label: str, members: pl.DataFrame) -> None:
    x = points["position"].to_numpy() / 1e6
    y = points[column].to_numpy()
    is_shared = np.isin(points["position"].to_numpy(), members["position"].to_numpy())
    is_likely = points["pip"].to_numpy() >= MIN_LABELLED_PIP
    for colour, is_selected in (
        (NEUTRAL_COLOUR, ~is_likely & ~is_shared),
        (LIKELY_CAUSE_COLOUR, is_likely & ~is_shared),
    ):
        marks.scatter_points(ax, x[is_selected], y[is_selected], np.array([to_rgb(colour)]))
    ax.scatter(x[is_shared], y[is_shared], 14, SHARED_CAUSE_COLOUR, marker="D", linewidths=0)
    maximum = np.nanmax(y, initial=1e-3)
    ax.set(ylabel=label, ylim=(-0.06 * maximum, 1.15 * maximum))


def _label_lead(ax: Axes, points: pl.DataFrame, limits: tuple[float, float]) -> None:
    """Name the most probable variant, on the side of it that has more room."""
    lead = points.row(int(points["pip"].to_numpy().argmax()), named=True)
    if lead["id"] is None:
        return
    x = lead["position"] / 1e6
    is_left = x < np.mean(limits)
    ax.annotate(
        marks.format_label(lead["id"]),
        (x, lead["pip"]),
        (5 if is_left else -5, 0),
        textcoords="offset points",
        ha="left" if is_left else "right",
        va="center",
        size=7,
        parse_math=False,
    )


def _describe_answer(pair: PairView) -> str:
    probability = f"{pair.probability:.3f}" if pair.probability < 0.9995 else "over 0.999"
    return (
        f"Probability of a shared cause, in {marks.format_label(pair.source)}: {probability} ({pair.verdict})"
    )


def _describe_shared_set(pair: PairView) -> str:
    size = "1 variant" if pair.shared_set.height == 1 else f"{pair.shared_set.height:,} variants"
    direction = {"same": ", effects in the same direction", "opposite": ", effects in opposite directions"}
    return f"If the cause is shared: {size}{direction.get(pair.direction or '', '')}"
