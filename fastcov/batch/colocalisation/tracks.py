"""Reduce a trait's locus to the points that a figure can show, and read them back for a pair."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from fastcov.batch.colocalisation.records import TRACKS, get_task_source, read_part_table
from fastcov.batch.colocalisation.sources import SourceLocus
from fastcov.batch.store import Store
from fastcov.data.pvalues import convert_z_to_neg_log10_p
from fastcov.io.annotations.genes import Genes
from fastcov.output.colocalisation_tables import PAIR_KEY
from fastcov.results.pair_view import MIN_LABELLED_PIP, POINT_SCHEMA, PairView, TraitTrack

_GRID_COLUMNS = 250  # a cell is smaller than a marker
_GRID_ROWS = 40
_MIN_KEPT_PIP = 1e-3


def build_track(locus: SourceLocus, is_gwas: bool) -> pl.DataFrame:
    """Make the rows of `TRACKS` of a `locus`: each variant that may be causal, and one in each cell of a grid."""
    trait = locus.trait
    positions = trait.keys.positions
    has_p_values = not np.isnan(trait.z).all()
    if has_p_values:
        association = convert_z_to_neg_log10_p(trait.z)
    else:
        association = np.maximum(trait.log_bayes_factors.max(axis=0), 0) / np.log(10)
    is_kept = (trait.pip >= _MIN_KEPT_PIP) & ~np.isnan(positions)
    rows = np.flatnonzero(np.isfinite(association + positions))
    if len(rows):
        cells = _compute_bins(positions[rows], _GRID_COLUMNS) * (_GRID_ROWS + 1)
        cells += _compute_bins(association[rows], _GRID_ROWS)
        is_kept[rows[np.unique(cells, return_index=True)[1]]] = True
    rows = np.flatnonzero(is_kept)
    columns = {
        "is_gwas": is_gwas,
        "trait": locus.site.trait,
        "locus": locus.site.name,
        "has_p_values": has_p_values,
        "position": positions[rows].astype(np.int64),
        "id": trait.variants["id"].gather(rows).set(pl.Series(trait.pip[rows] < MIN_LABELLED_PIP), None),
        "association": association[rows].astype(np.float32),
        "pip": trait.pip[rows].astype(np.float32),
    }
    return pl.DataFrame(columns) if len(rows) else pl.DataFrame(schema=dict(TRACKS))


def read_views(
    store: Store, pairs: pl.DataFrame, shared_sets: pl.DataFrame, genes: Genes | None
) -> Iterator[tuple[int, PairView]]:
    """Read the pairs whose tracks were stored, a part at a time.

    Args:
        store: The run's store.
        pairs: Rows of pairs.tsv.
        shared_sets: At least their rows of shared_sets.tsv.
        genes: The genes to draw.

    Yields:
        The index of a row of `pairs`, and its view.
    """
    sets = shared_sets.partition_by(list(PAIR_KEY), as_dict=True)
    pairs_by_source = pairs.with_row_index().drop_nulls("chromosome").partition_by("source", as_dict=True)
    for key in store.list_finished_keys():
        source_pairs = pairs_by_source.get((get_task_source(key),))
        if source_pairs is None:
            continue
        part_pairs = source_pairs.join(read_part_table(store, key, "pairs"), on=list(PAIR_KEY), how="semi")
        if part_pairs.is_empty():
            continue
        tracks = read_part_table(store, key, "tracks").partition_by("is_gwas", "trait", "locus", as_dict=True)
        for pair in part_pairs.iter_rows(named=True):
            first = tracks.get((True, pair["trait"], pair["locus"]))
            second = tracks.get((False, pair["other_trait"], pair["other_locus"]))
            if first is None or second is None:
                continue
            members = sets.get(tuple(pair[name] for name in PAIR_KEY), shared_sets.clear())
            # The set of the likeliest pair of signals is written first.
            is_first_set = pl.struct("signal", "other_signal").rle_id() == 0
            view = PairView(
                locus=pair["locus"],
                source=pair["source"],
                chromosome=pair["chromosome"],
                first=_convert_track(first),
                second=_convert_track(second),
                probability=pair["probability"],
                verdict=pair["verdict"],
                direction=pair["direction"],
                shared_set=members.filter(is_first_set).select("id", "position", "probability"),
                genes=genes,
            )
            yield pair["index"], view


def _convert_track(rows: pl.DataFrame) -> TraitTrack:
    return TraitTrack(rows["trait"][0], rows[list(POINT_SCHEMA)].fill_nan(None), rows["has_p_values"][0])


def _compute_bins(values: np.ndarray, bin_count: int) -> np.ndarray:
    return ((values - values.min()) * (bin_count / (np.ptp(values) or 1))).astype(np.int64)
