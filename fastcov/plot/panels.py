"""The diagnostic panels of one signal, and a sheet of them all."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fastcov.data.pvalues import convert_z_to_neg_log10_p
from fastcov.plot import marks
from fastcov.plot.drawable import Drawable, as_locus_result
from fastcov.results.display import NEUTRAL_COLOUR, get_signal_colour
from fastcov.results.locus_result import LocusResult
from fastcov.results.result import Result


def plot_region(result: Result, ax: Axes | None = None) -> Axes:
    """−log10 P given the other signals, coloured by r² with the lead. Untested variants have no P.

    Args:
        result: One signal.
        ax: The axes to draw on. The default is new ones.

    Returns:
        The axes.
    """
    return _draw_single_panel(_draw_region, result, ax)


def plot_posteriors(result: Result, ax: Axes | None = None) -> Axes:
    """Each variant's chance of being this signal's cause, over both sets. Untested variants are triangles.

    Args:
        result: One signal.
        ax: The axes to draw on. The default is new ones.

    Returns:
        The axes.
    """
    return _draw_single_panel(_draw_posteriors, result, ax)


def plot_coverage(result: Result, ax: Axes | None = None) -> Axes:
    """The standard set's coverage over repeats at each threshold, with its 95% band, marked at both sets' sizes.

    Args:
        result: One signal.
        ax: The axes to draw on. The default is new ones.

    Returns:
        The axes.
    """
    return _draw_single_panel(_draw_coverage, result, ax)


def plot_ld_check(result: Result, ax: Axes | None = None) -> Axes:
    """Observed z against the z that LD predicts from the lead. Points far off the line are suspect.

    Args:
        result: One signal.
        ax: The axes to draw on. The default is new ones.

    Returns:
        The axes.
    """
    return _draw_single_panel(_draw_ld_check, result, ax)


def draw_signals(results: Drawable) -> Figure:
    """Draw each signal's regional plot, posteriors, coverage curve and check of the LD.

    Args:
        results: What `finemap_signals` or `finemap` returned, or a finished run's `view` of a locus.

    Returns:
        A matplotlib figure.
    """
    locus = as_locus_result(results)
    figure = Figure(figsize=(11, 5.5 * len(locus.signals)), layout="constrained")
    for index, subfigure in enumerate(figure.subfigures(len(locus.signals), squeeze=False).flat):
        axes = subfigure.subplots(2, 2, width_ratios=(2, 1))
        signal = locus.signals[index]
        axes[1, 0].sharex(axes[0, 0])
        for panel, ax in zip(
            (_draw_region, _draw_coverage, _draw_posteriors, _draw_ld_check), axes.flat, strict=True
        ):
            _draw_panel(panel, locus, index, ax)
        axes[0, 0].set_xlabel("")
        flags = f" (flagged: {', '.join(flag.code for flag in signal.flags)})" if signal.flags else ""
        subfigure.suptitle(
            f"Signal {index + 1}: {marks.format_label(locus.get_lead_id(signal))}{flags}", parse_math=False
        )
    return figure


_Panel = Callable[[LocusResult, int, Axes], None]


def _draw_single_panel(panel: _Panel, result: Result, ax: Axes | None) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    _draw_panel(panel, as_locus_result(result), 0, ax)
    return ax


def _draw_panel(panel: _Panel, locus: LocusResult, index: int, ax: Axes) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    panel(locus, index, ax)


def _scatter_by_ld(locus: LocusResult, index: int, ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    r = locus.signals[index].r
    marks.scatter_by_ld(ax, x, y, r, marks.shade_by_ld(get_signal_colour(index), r), locus.is_tested)


def _draw_region(locus: LocusResult, index: int, ax: Axes) -> None:
    signal = locus.signals[index]
    x = marks.compute_x_coordinates(locus)
    y = convert_z_to_neg_log10_p(signal.z)
    _scatter_by_ld(locus, index, ax, x, y)
    lead_point = (x[signal.lead_index], y[signal.lead_index])
    text = marks.format_label(locus.get_lead_id(signal))
    ax.scatter(*lead_point, 30, get_signal_colour(index), marker="D", edgecolors="black", linewidths=0.6)
    ax.annotate(
        text, lead_point, (0, 6), textcoords="offset points", ha="center", size="small", parse_math=False
    )
    ax.axhline(
        -np.log10(locus.significance_threshold),
        color=marks.INK_COLOUR,
        linewidth=0.6,
        linestyle="--",
        zorder=0,
    )
    ax.set_ylabel("Conditional −log₁₀ P" if signal.given else "Marginal −log₁₀ P")
    ax.set_ylim(0, 1.12 * max(np.nanmax(y), -np.log10(locus.significance_threshold)))
    marks.label_x_axis(locus, ax)
    keys = marks.make_ld_keys(get_signal_colour(index), signal.r[locus.is_tested])
    marks.add_legend(ax, keys, title="r² with lead", fontsize="x-small", title_fontsize="x-small")


def _draw_posteriors(locus: LocusResult, index: int, ax: Axes) -> None:
    signal = locus.signals[index]
    keys = []
    is_drawn = marks.select_drawn_variants(locus, signal.posterior, [signal.standard, signal.corrected])
    _scatter_by_ld(
        locus, index, ax, marks.compute_x_coordinates(locus), np.where(is_drawn, signal.posterior, np.nan)
    )
    max_posterior = signal.posterior.max()
    tracks = (
        ("corrected", signal.corrected, -0.12, get_signal_colour(index)),
        ("standard", signal.standard, -0.24, marks.INK_COLOUR),
    )
    for name, credible_set, offset, colour in tracks:
        marks.draw_set(ax, locus, credible_set, offset * max_posterior, colour)
        keys.append(
            marks.make_legend_key(
                f"{name} set:\n{marks.describe_set(locus, credible_set)}", colour, "|", markersize=8
            )
        )
    if (is_drawn & ~locus.is_tested).any():
        keys.append(marks.make_untested_key(locus))
    if locus.is_conditional:
        keys.append(marks.make_legend_key("* if the cause is listed", marks.INK_COLOUR, ""))
    ax.set(ylabel="PIP for this signal", ylim=(-0.32 * max_posterior, 1.08 * max_posterior))
    ax.set_yticks([tick for tick in ax.get_yticks() if 0 <= tick <= 1.08 * max_posterior])
    marks.label_x_axis(locus, ax)
    marks.add_legend(ax, keys, fontsize="x-small")


def _draw_coverage(locus: LocusResult, index: int, ax: Axes) -> None:
    signal = locus.signals[index]
    colour = get_signal_colour(index)
    thresholds, coverage, low, high = signal.curve.T
    start = thresholds.min(initial=0.5)
    ax.plot([start, 1], [start, 1], color=NEUTRAL_COLOUR, linewidth=1, label="as claimed")
    ax.axhline(locus.target, color=NEUTRAL_COLOUR, linestyle=":", label="target")
    ax.set(xlabel="Threshold", ylabel="Coverage over repeats")
    if not len(thresholds):
        ax.text(0.5, 0.5, "Coverage is unknown", ha="center", transform=ax.transAxes)
        return
    ax.fill_between(thresholds, low, high, color=colour, alpha=0.25, linewidth=0)
    ax.plot(thresholds, coverage, color=colour, label="standard sets")
    for name, credible_set, marker in (
        ("standard", signal.standard, "s"),
        ("corrected", signal.corrected, "o"),
    ):
        if credible_set.coverage is None:
            continue
        fill, size = ("white", 45) if credible_set is signal.standard else (colour, 20)
        text = f"{name} set: {credible_set.coverage:.1%}"
        ax.scatter(
            credible_set.threshold,
            credible_set.coverage,
            size,
            fill,
            marker=marker,
            edgecolors=marks.INK_COLOUR,
            zorder=3,
            label=text,
        )
    ax.legend(fontsize="x-small", frameon=False, loc="best")


def _draw_ld_check(locus: LocusResult, index: int, ax: Axes) -> None:
    signal = locus.signals[index]
    _scatter_by_ld(locus, index, ax, signal.r * signal.z[signal.lead_index], signal.z)
    if np.isnan(signal.r).all():
        ax.text(0.5, 0.5, "The lead has no LD", ha="center", transform=ax.transAxes)
    ax.axline((0, 0), slope=1, color=NEUTRAL_COLOUR, linewidth=1, zorder=0)
    name = "z" if locus.is_signed else "|z|"
    ax.set(xlabel=f"{name} expected from LD", ylabel=f"Observed {name}")
