"""Plotting helpers that the experiments share."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

GREY = "#999999"


def create_axes_grid(
    row_count: int,
    column_count: int,
    axes_size: tuple[float, float] = (3.8, 3.4),
    *,
    sharex: bool = False,
    sharey: bool | Literal["row"] = False,
) -> tuple[Figure, np.ndarray]:
    """Create a figure and its 2-D array of axes, each of `axes_size` inches, with a margin for the legend."""
    from matplotlib.figure import Figure

    width, height = axes_size
    figure = Figure(figsize=(width * column_count + 1.4, height * row_count), layout="constrained")
    axes = figure.subplots(row_count, column_count, squeeze=False, sharex=sharex, sharey=sharey)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def iterate_groups(table: pl.DataFrame, *columns: str) -> Iterator[tuple[Any, pl.DataFrame]]:
    """Yield each group's key and rows, in order of appearance. The key of a single column is a scalar."""
    for key, rows in table.group_by(columns, maintain_order=True):
        yield key[0] if len(columns) == 1 else key, rows


def draw_diagonal(ax: Axes) -> None:
    """Draw y = x within the current limits. It has many points, so that it is correct on a nonlinear scale."""
    ax.autoscale_view()
    x_limits = ax.get_xlim()
    y_limits = ax.get_ylim()
    limits = (*x_limits, *y_limits)
    points = np.linspace(max(min(limits), 0), min(max(limits), 1), 200)
    ax.plot(points, points, color="black", linewidth=0.8, zorder=3)
    ax.set(xlim=x_limits, ylim=y_limits)


def add_legend(figure: Figure, title: str | None = None) -> Figure:
    """Add one legend for all axes at the right of `figure`, and return `figure`."""
    handles = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        handles.values(), handles, title=title, loc="outside right upper", frameon=False, fontsize="small"
    )
    return figure
