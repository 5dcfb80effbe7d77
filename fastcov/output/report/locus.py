"""What the page holds of one locus."""

from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import polars as pl

from fastcov.data.arrays import find_largest_indices
from fastcov.data.pvalues import convert_z_to_neg_log10_p, format_p
from fastcov.io.annotations.genes import Genes
from fastcov.io.region import Region
from fastcov.json_types import JsonObject
from fastcov.output.report.packing import pack_json, round_values, scale_values
from fastcov.results.locus_result import LocusResult, PossibleResult, SignalResult

SET_NAMES = ("corrected", "standard", "study_wide")
_STRONGEST_COUNT = 20
_OUTLIER_COUNT = 10
_NOTABLE_PIP = 0.01
_NOTABLE_Z = 4
_GRID_COLUMN_COUNT = 400
_GRID_ROW_COUNT = 40
_CHARACTER_WIDTH = 0.009  # as a share of the chart's width


class LocusBlocks(NamedTuple):
    """A locus's data in the page.

    Attributes:
        core: The packed data that the page always has, with every member of a set.
        background: The packed other points and genes, which a page at its size limit goes without.
        members: For each signal, its entry in the search index.
        possible: For each possible signal, its row in the locus's table of them.
        possible_members: For each possible signal, its entry in the search index.
    """

    core: str
    background: str
    members: list[JsonObject]
    possible: list[JsonObject]
    possible_members: list[JsonObject]


def render_locus(result: LocusResult, max_member_count: int | None = None) -> LocusBlocks:
    """Pack a locus for the page.

    Args:
        result: A locus that has a signal.
        max_member_count: How many of each signal's members to list, most probable first. The default is all.

    Returns:
        Its data.
    """
    variants = result.variants
    has_positions = result.site.start is not None and not variants["position"].has_nulls()
    x = variants["position"].to_numpy() if has_positions else np.arange(variants.height)
    members = [_list_members(signal)[:max_member_count] for signal in result.signals]
    is_core = np.zeros(variants.height, bool)
    is_core[
        np.concatenate([*members, *(_find_notable_rows(result, signal) for signal in result.signals)])
    ] = True
    core_rows = np.flatnonzero(is_core)
    thinned_rows = _thin_rows(result, x)
    core: JsonObject = {
        "has_positions": has_positions,
        "span": [int(x.min()), int(x.max())],
        "n_tested": result.tested_count,
        "points": _describe_points(result, core_rows, x, is_core=True),
        "signals": [
            _describe_signal(result, signal, rows, core_rows)
            for signal, rows in zip(result.signals, members, strict=True)
        ],
        "notes": result.notes,
        "input": result.input_notes,
    }
    genes = None
    if result.genes and has_positions:
        genes = _describe_genes(result.genes, Region(str(result.site.chromosome), int(x.min()), int(x.max())))
    background_points = _describe_points(result, thinned_rows[~is_core[thinned_rows]], x, is_core=False)
    return LocusBlocks(
        core=pack_json(core),
        background=pack_json({"points": background_points, "genes": genes}),
        members=[
            _index_members(variants, rows, list(_get_sets(signal).values()))
            for signal, rows in zip(result.signals, members, strict=True)
        ],
        possible=[
            _describe_possible_signal(signal, number)
            for number, signal in enumerate(result.possible, len(result.signals) + 1)
        ],
        possible_members=[_index_possible_members(signal, max_member_count) for signal in result.possible],
    )


def _index_members(variants: pl.DataFrame, rows: np.ndarray, sets: list[np.ndarray | None]) -> JsonObject:
    """An entry of the search index. Bit i of a variant's mask is set if it is a member of `sets[i]`."""
    masks = [np.isin(rows, members) << bit for bit, members in enumerate(sets) if members is not None]
    return {
        "ids": variants["id"][rows].to_list(),
        "positions": variants["position"][rows].to_list(),
        "set_masks": np.sum(masks, axis=0).tolist(),
    }


def _index_possible_members(signal: PossibleResult, max_member_count: int | None) -> JsonObject:
    details = signal.details
    if details is None:
        return {"ids": [signal.lead], "positions": [None], "set_masks": [0]}
    members = details.members[
        np.argsort(-details.posterior[details.members], kind="stable")[:max_member_count]
    ]
    return _index_members(details.variants, np.union1d(members, details.lead_index), [members])


def _describe_possible_signal(signal: PossibleResult, number: int) -> JsonObject:
    details = signal.details
    return {
        "signal": number,
        "lead": signal.lead,
        "chance": signal.chance,
        "position": details.variants["position"][details.lead_index] if details else None,
        "neg_log10_p": round(details.conditional_neg_log10_p, 2) if details else None,
        "conditional_p": format_p(details.conditional_neg_log10_p) if details else None,
        "set_size": len(details.members) if details else None,
    }


def _get_sets(signal: SignalResult) -> dict[str, np.ndarray | None]:
    sets = (signal.corrected, signal.standard, signal.study_wide)
    return {
        name: None if credible_set is None else credible_set.members
        for name, credible_set in zip(SET_NAMES, sets, strict=True)
    }


def _list_members(signal: SignalResult) -> np.ndarray:
    """The rows of its lead and of the members of any of its sets, most probable first."""
    sets = [members.tolist() for members in _get_sets(signal).values() if members is not None]
    rows = np.array(list(dict.fromkeys(row for members in [*sets, [signal.lead_index]] for row in members)))
    return rows[np.argsort(-signal.posterior[rows], kind="stable")]


def _find_notable_rows(result: LocusResult, signal: SignalResult) -> np.ndarray:
    """The lead, and the rows that are probable, strong, or far from what LD predicts."""
    predicted_z = signal.r * float(signal.z[signal.lead_index])
    residuals = (signal.z - predicted_z) / np.sqrt(1.05 - np.minimum(signal.r**2, 1))
    return np.concatenate(
        [
            [signal.lead_index],
            np.flatnonzero(result.pip >= _NOTABLE_PIP),
            find_largest_indices(np.abs(result.variants["z"].to_numpy()), _STRONGEST_COUNT),
            find_largest_indices(np.abs(signal.z), _STRONGEST_COUNT),
            find_largest_indices(np.abs(residuals), _OUTLIER_COUNT),
        ]
    )


def _thin_rows(result: LocusResult, x: np.ndarray) -> np.ndarray:
    """The strongest tested variant in each cell of a grid over each plot of association, in order of position."""
    tested = np.flatnonzero(result.is_tested)
    grid_columns = (x[tested] - x.min()) * float(_GRID_COLUMN_COUNT) // (np.ptp(x) + 1)
    marginal_z = result.variants["z"].to_numpy()
    conditional_z = [
        signal.z for signal in result.signals if not np.array_equal(signal.z, marginal_z, equal_nan=True)
    ]
    is_selected = np.zeros(len(tested) + 1, bool)  # the last stands for an empty cell
    for z in (marginal_z, *conditional_z):
        height = np.nan_to_num(convert_z_to_neg_log10_p(z[tested]))
        cells = grid_columns * (_GRID_ROW_COUNT + 1) + _GRID_ROW_COUNT * height // max(height.max(), 8)
        cells = cells.astype(int)
        max_heights = np.zeros(cells.max() + 1)
        np.maximum.at(max_heights, cells, height)
        highest = np.flatnonzero(height >= max_heights[cells])
        first_highest = np.full(len(max_heights), len(tested))
        np.minimum.at(first_highest, cells[highest], highest)
        is_selected[first_highest] = True
    rows = tested[is_selected[:-1]]
    return rows[np.argsort(x[rows], kind="stable")]


def _describe_points(result: LocusResult, rows: np.ndarray, x: np.ndarray, *, is_core: bool) -> JsonObject:
    """Columns for the charts. Positions are steps, z and −log10 P are in tenths, and r is in hundredths."""
    marginal_z = result.variants["z"].to_numpy()[rows]
    pip = result.pip[rows]
    ids = result.variants["id"][rows].to_list()
    has_label = (is_core | (np.abs(marginal_z) >= _NOTABLE_Z)).tolist()

    def describe_signal_points(signal: SignalResult) -> JsonObject:
        z = signal.z[rows]
        columns: JsonObject = {"z": scale_values(z, 10), "r": scale_values(signal.r[rows], 100)}
        if not np.array_equal(
            z, marginal_z, equal_nan=True
        ):  # otherwise these would repeat the marginal figures
            columns["log_p"] = scale_values(convert_z_to_neg_log10_p(z), 10)
            columns["marginal_r"] = scale_values(signal.marginal_r[rows], 100)
        return columns

    return {
        "step": np.diff(x[rows], prepend=0).tolist(),
        "id": [name if is_labelled else None for name, is_labelled in zip(ids, has_label, strict=True)],
        "log_p": scale_values(result.variants["marginal_neg_log10_p"].to_numpy()[rows], 10),
        "pip": round_values(pip, 3) if is_core else pip.round(3).tolist(),
        "signals": [describe_signal_points(signal) for signal in result.signals],
    }


def _describe_signal(
    result: LocusResult, signal: SignalResult, rows: np.ndarray, core_rows: np.ndarray
) -> JsonObject:
    members = result.variants[rows]
    original_pip = result.pip_without_annotations
    missing = [None] * len(rows)
    columns: JsonObject = {
        "point": core_rows.searchsorted(rows).tolist(),
        **{
            name: members[name].to_list()
            for name in ("position", "effect_allele", "other_allele", "tested", "study")
        },
        **{
            f"in_{name}": missing if indices is None else np.isin(rows, indices).tolist()
            for name, indices in _get_sets(signal).items()
        },
        **{name: round_values(members[name].cast(pl.Float64), 3) for name in ("af", "beta", "se")},
        "pip_without_annotations": missing if original_pip is None else round_values(original_pip[rows], 3),
        "marginal_p": [
            None if value is None else format_p(value) for value in members["marginal_neg_log10_p"]
        ],
        "r2": round_values(signal.marginal_r[rows] ** 2, 3),
        "posterior": round_values(signal.posterior[rows], 3),
    }
    return {
        "lead": int(core_rows.searchsorted(signal.lead_index)),
        "members": columns,
        "curve": signal.curve.tolist(),
        "flags": dict(signal.flags),
        "notes": signal.notes,
        "genotype_classes": list(map(asdict, signal.genotype_classes)),
    }


def _describe_genes(genes: Genes, region: Region) -> list[list[JsonObject]]:
    from fastcov.plot.gene_track import arrange_genes  # matplotlib is slow to import

    rows = arrange_genes(genes.within(region), (region.start / 1e6, region.end / 1e6), _CHARACTER_WIDTH)
    return [
        [{"text": label.text, **(label.extent._asdict() if label.extent else {})} for label in row]
        for row in rows
    ]
