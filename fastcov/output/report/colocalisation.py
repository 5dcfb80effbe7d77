"""The report of a colocalisation run: a table of pairs to search, and a view of each likely one."""

from collections.abc import Iterable

import polars as pl

from fastcov.output.colocalisation_tables import PAIR_KEY, ColocalisationInfo, describe_colocalisation
from fastcov.output.report.assembly import assemble_page
from fastcov.output.report.packing import pack_json, round_values
from fastcov.results import display
from fastcov.results.pair_view import MIN_LABELLED_PIP, PairView, TraitTrack

_SCRIPTS = (
    "common.js",
    "address.js",
    "table.js",
    "chart.js",
    "colocalisation_chart.js",
    "colocalisation.js",
)
_MAX_LISTED_PAIRS = 25_000
_MAX_DETAILED_PAIRS = 1_500  # each takes about 10 kB


def select_listed_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    """Choose the pairs that the page lists.

    Args:
        pairs: The rows of pairs.tsv.

    Returns:
        The most probable ones, in descending order.
    """
    return pairs.sort("probability", descending=True, nulls_last=True, maintain_order=True).head(
        _MAX_LISTED_PAIRS
    )


def select_detailed_pairs(listed_pairs: pl.DataFrame) -> pl.DataFrame:
    """Choose the pairs whose signals and tracks the page holds.

    Args:
        listed_pairs: What `select_listed_pairs` returned.

    Returns:
        Its first rows.
    """
    return listed_pairs.head(_MAX_DETAILED_PAIRS).drop_nulls("probability")


def render_page(
    info: ColocalisationInfo,
    listed_pairs: pl.DataFrame,
    detailed_pairs: pl.DataFrame,
    signal_pairs: pl.DataFrame,
    views: Iterable[tuple[int, PairView]],
) -> str:
    """Make the page.

    Args:
        info: The run's colocalisation.json.
        listed_pairs: What `select_listed_pairs` returned.
        detailed_pairs: What `select_detailed_pairs` returned.
        signal_pairs: The rows of signal_pairs.tsv of the `detailed_pairs`.
        views: The index and the view of each of those that can be drawn.

    Returns:
        The HTML.
    """
    indices = detailed_pairs.select(list(PAIR_KEY)).with_row_index("pair")
    indexed_signal_pairs = signal_pairs.join(indices, on=list(PAIR_KEY), maintain_order="left").drop(
        *PAIR_KEY
    )
    run = {
        "info": info,
        "sentences": describe_colocalisation(info),
        "pairs": _list_columns(listed_pairs),
        "signal_pairs": _list_columns(indexed_signal_pairs),
        "min_labelled_pip": MIN_LABELLED_PIP,
        "colours": {
            "neutral": display.NEUTRAL_COLOUR,
            "likely": display.LIKELY_CAUSE_COLOUR,
            "shared": display.SHARED_CAUSE_COLOUR,
        },
    }
    blocks = {f"pair-{index}": pack_json(_describe_view(view)) for index, view in views}
    return assemble_page("colocalisation.html", _SCRIPTS, {"run": pack_json(run), **blocks})


def _describe_view(view: PairView) -> dict[str, object]:
    def describe_track(track: TraitTrack) -> dict[str, object]:
        return {
            "name": track.name,
            "label": track.association_label,
            "points": _list_columns(track.points, 3),
        }

    return {
        "tracks": [describe_track(view.first), describe_track(view.second)],
        "shared_set": _list_columns(view.shared_set),
    }


def _list_columns(table: pl.DataFrame, digits: int = 5) -> dict[str, list]:
    return {
        column.name: round_values(column, digits) if column.dtype.is_float() else column.to_list()
        for column in table
    }
