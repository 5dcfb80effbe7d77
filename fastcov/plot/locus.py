"""The figure of a locus: its association, its PIPs, its sets and its genes, on one axis."""

import textwrap
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

from fastcov.io.annotations.genes import Genes
from fastcov.io.region import Region
from fastcov.io.text.files import FilePath
from fastcov.plot import marks
from fastcov.plot.drawable import Drawable, as_locus_result
from fastcov.plot.gene_track import arrange_genes, draw_genes
from fastcov.results.display import NEUTRAL_COLOUR, get_signal_colour
from fastcov.results.locus_result import LocusResult

FIGURE_WIDTH = 7.2  # inches: two columns of a journal
_LINE_HEIGHT = 0.135
CHARACTER_WIDTH = 0.0135  # as a fraction of the axis
FIGURE_STYLE: Any = {"font.size": 8, "legend.fontsize": 7, "legend.title_fontsize": 7, "axes.linewidth": 0.6}


def draw_locus(results: Drawable, *, genes: FilePath | Genes | None = None) -> Figure:
    """Draw the marginal association, the PIPs, each corrected set, and any genes. Each signal has a colour.

    Args:
        results: What `finemap_signals` or `finemap` returned, or a finished run's `view` of a locus.
        genes: A GTF, GFF3 or BED file, or what `read_genes` returned.

    Returns:
        A matplotlib figure.
    """
    locus = as_locus_result(results, genes)
    x = marks.compute_x_coordinates(locus)
    is_drawn = marks.select_drawn_variants(locus, locus.pip, [signal.corrected for signal in locus.signals])
    margin = max(np.ptp(x[is_drawn]), 1e-3) * 0.02
    limits = (x[is_drawn].min() - margin, x[is_drawn].max() + margin)
    captions = [_format_caption(locus, index) for index in range(len(locus.signals))]
    line_count = max(caption.count("\n") for caption in captions) + 1.5
    heights = [2.1, 1.2, max(_LINE_HEIGHT * line_count * len(captions), 0.5)]
    gene_rows = None
    if locus.genes and locus.site.chromosome and locus.positions is not None:
        region = Region(locus.site.chromosome, int(limits[0] * 1e6), int(limits[1] * 1e6))
        gene_rows = arrange_genes(locus.genes.within(region), limits, CHARACTER_WIDTH)
        heights.append(0.23 * max(len(gene_rows), 2))
    with rc_context(FIGURE_STYLE):
        figure = Figure(figsize=(FIGURE_WIDTH, sum(heights) + 0.9), layout="constrained")
        axes = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        _draw_association(axes[0], locus, x)
        _draw_pips(axes[1], locus, x, is_drawn)
        _draw_sets(axes[2], locus, captions)
        if gene_rows is not None:
            draw_genes(axes[3], gene_rows)
        for ax in axes:
            ax.spines[["top", "right"]].set_visible(False)
        axes[-1].set_xlim(limits)
        marks.label_x_axis(locus, axes[-1])
        figure.align_ylabels()
        if locus.is_conditional:
            figure.supxlabel(marks.CONDITIONAL_FOOTNOTE, size=7, x=0.01, ha="left")
    return figure


def _draw_association(ax: Axes, locus: LocusResult, x: np.ndarray) -> None:
    """A variant takes the colour of the lead that it is most correlated with."""
    y = locus.variants["marginal_neg_log10_p"].to_numpy()
    has_several_signals = len(locus.signals) > 1
    abs_r = np.abs([signal.marginal_r for signal in locus.signals])
    closest = np.nan_to_num(abs_r).argmax(axis=0)
    r = np.fmax.reduce(abs_r)
    colours = np.array([marks.shade_by_ld(get_signal_colour(index), r) for index in range(len(abs_r))])
    marks.scatter_by_ld(ax, x, y, r, colours[closest, np.arange(len(x))], locus.is_tested)
    for index, signal in enumerate(locus.signals):
        lead_point = x[signal.lead_index], y[signal.lead_index]
        ax.scatter(
            *lead_point,
            30,
            get_signal_colour(index),
            marker="D",
            edgecolors="black",
            linewidths=0.6,
            zorder=3,
        )
        text = str(index + 1) if has_several_signals else marks.format_label(locus.get_lead_id(signal))
        ax.annotate(
            text, lead_point, (0, 5.5), textcoords="offset points", ha="center", size=7, parse_math=False
        )
    threshold_y = -np.log10(locus.significance_threshold)
    ax.axhline(threshold_y, color=marks.INK_COLOUR, linewidth=0.6, linestyle="--", zorder=0)
    ax.set(
        ylabel="−log₁₀ P" if not has_several_signals else "Marginal −log₁₀ P",
        ylim=(0, 1.1 * max(np.nanmax(y), threshold_y)),
    )
    keys = [
        *marks.make_ld_keys(get_signal_colour(0), r[locus.is_tested]),
        marks.make_legend_key("lead", "black", "D", markerfacecolor="white", markeredgewidth=0.6),
        marks.make_legend_key(
            f"P = {locus.significance_threshold:g}".replace("e-0", "e-"),
            marks.INK_COLOUR,
            "",
            linestyle="--",
            linewidth=0.6,
        ),
    ]
    title = "r² with the lead of its colour" if has_several_signals else "r² with the lead"
    marks.add_legend(ax, keys, title=title, alignment="left")


def _draw_pips(ax: Axes, locus: LocusResult, x: np.ndarray, is_drawn: np.ndarray) -> None:
    """A variant in several sets takes the colour of the signal that it is likeliest to cause."""
    member_posteriors = np.full((len(locus.signals), len(x)), -1.0)
    for member_posterior, signal in zip(member_posteriors, locus.signals, strict=True):
        member_posterior[signal.corrected.members] = signal.posterior[signal.corrected.members]
    signal_index = np.where(member_posteriors.max(axis=0) < 0, -1, member_posteriors.argmax(axis=0))
    palette = np.array(
        [
            *(to_rgb(get_signal_colour(index)) for index in range(len(member_posteriors))),
            to_rgb(NEUTRAL_COLOUR),
        ]
    )
    for in_set in (signal_index < 0, signal_index >= 0):
        for marker, tested in (("o", locus.is_tested), ("^", ~locus.is_tested)):
            rows = is_drawn & in_set & tested
            marks.scatter_points(ax, x[rows], locus.pip[rows], palette[signal_index[rows]], marker)
    ax.set(ylabel="PIP*" if locus.is_conditional else "PIP", ylim=np.array([-0.05, 1.08]) * locus.pip.max())
    keys = [
        marks.make_legend_key(
            "in a set, in its colour" if len(member_posteriors) > 1 else "in the set", get_signal_colour(0)
        ),
        marks.make_legend_key("in no set", NEUTRAL_COLOUR),
    ]
    if (is_drawn & ~locus.is_tested).any():
        keys.append(marks.make_untested_key(locus))
    marks.add_legend(ax, keys)


def _format_caption(locus: LocusResult, index: int) -> str:
    signal = locus.signals[index]
    flags = (
        textwrap.wrap(f"flagged: {', '.join(flag.code for flag in signal.flags)}", 36) if signal.flags else []
    )
    return "\n".join(
        [marks.format_label(locus.get_lead_id(signal)), marks.describe_set(locus, signal.corrected), *flags]
    )


def _draw_sets(ax: Axes, locus: LocusResult, captions: list[str]) -> None:
    for index, (signal, caption) in enumerate(zip(locus.signals, captions, strict=True)):
        marks.draw_set(ax, locus, signal.corrected, index, get_signal_colour(index))
        ax.text(
            1.015, index, caption, transform=ax.get_yaxis_transform(), va="center", size=7, parse_math=False
        )
    ax.set_yticks(range(len(captions)), [str(index + 1) for index in range(len(captions))])
    ax.tick_params(axis="y", length=0)
    ax.set(
        ylabel=f"{100 * locus.target:g}% set{'s' if len(captions) > 1 else ''}",
        ylim=(len(captions) - 0.5, -0.5),
    )
