"""Precomputed LD for a genome: a directory of matrices, each for one window."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.data.ld import LD
from fastcov.errors import InputError
from fastcov.io.ld.matrix import LDMatrix, find_variant_list, open_matrix, read_vars_file
from fastcov.io.ld.variants import POSITION_COLUMNS, build_variant_ids
from fastcov.io.region import Region
from fastcov.io.text.files import FilePath, FileStates, get_file_states
from fastcov.io.variant_id_parser import fill_positions_from_ids

_MATRIX_NAME = re.compile(r"[^.].*\.(npz2?|bcor|vcor1\.bin|vcor1?(\.zst|\.gz)?)")
_WINDOW_IN_NAME = re.compile(r"chr([0-9XY]{1,2})_(\d+)_(\d{6,})\.[a-z]")


@dataclass(frozen=True)
class Window:
    """One matrix of an `LDDirectory`.

    Attributes:
        path: The matrix file.
        region: The region that it spans, or None if it lists only ids.
        file_states: The states of its files when the directory was opened.
    """

    path: Path
    region: Region | None
    file_states: FileStates

    def measure_overlap(self, region: Region) -> int:
        """Count the base pairs shared with `region`: 0 or less if there are none."""
        if self.region is None or self.region.chromosome not in region.chromosome_aliases:
            return 0
        return min(self.region.end, region.end) - max(self.region.start, region.start) + 1

    def score_coverage(self, region: Region, hit_positions: np.ndarray) -> tuple[bool, int, int, int]:
        """Return a sort key: whether the first hit is covered, the hits covered, the overlap, and the margin."""
        assert self.region is not None
        is_covered = (self.region.start <= hit_positions) & (hit_positions <= self.region.end)
        margin = min(region.start - self.region.start, self.region.end - region.end)
        return bool(is_covered[:1].any()), int(is_covered.sum()), self.measure_overlap(region), margin

    def split_by_chromosome(self, variants: pl.DataFrame) -> list[Window]:
        """Return a copy for each chromosome of `variants`, whose `region` spans their positions."""
        position = pl.col("position")
        groups = variants.drop_nulls(["chromosome", "position"]).group_by("chromosome", maintain_order=True)
        spans = groups.agg(start=position.min(), end=position.max())
        return [replace(self, region=Region(*span)) for span in spans.rows()]


@dataclass(frozen=True)
class LDDirectory:
    """Matrices on disk; see `open_ld_folder`. A locus takes its LD from one of them.

    Attributes:
        path: The directory.
        windows: Its matrices.
        n_people: The sample size of the matrices. It overrides any that the files record.
    """

    path: Path
    windows: tuple[Window, ...]
    n_people: int | None = None
    samples = None
    has_frequencies = False

    @property
    def name(self) -> str:
        """The name of the directory in messages."""
        return self.path.name

    @property
    def files(self) -> list[Path]:
        """Every file that may be read."""
        return list(dict.fromkeys(file for window in self.windows for file, *_ in window.file_states))

    def locate_variants(self, ids: pl.Series) -> pl.DataFrame:
        """Look up the positions of variants.

        Args:
            ids: Variant ids.

        Returns:
            The id, chromosome and position of each id that has exactly one position in the windows.
        """
        sorted_ids = ids.drop_nulls().unique().sort()
        matches = [pl.DataFrame(schema=POSITION_COLUMNS)]
        for path in dict.fromkeys(window.path for window in self.windows):
            variants = _read_variants(path)
            if set(POSITION_COLUMNS) <= set(variants.columns):
                is_requested = _search_ids(variants["id"], sorted_ids) >= 0
                matches.append(variants.select(*POSITION_COLUMNS).filter(is_requested))
        return pl.concat(matches).unique().unique("id", keep="none")

    def locate_windows(self, table: pl.DataFrame) -> LDDirectory:
        """Find the regions of the windows that list only ids.

        Args:
            table: A study's variants, with their ids, chromosomes and positions.

        Returns:
            A directory in which those windows span the study's positions of their ids.
        """
        unlocated_windows = [window for window in self.windows if window.region is None]
        if not unlocated_windows or "id" not in table:
            return self
        positions = table["id", "chromosome", "position"].drop_nulls().sort("id")
        windows = [window for window in self.windows if window.region]
        for window in unlocated_windows:
            rows = _search_ids(_read_variants(window.path)["id"], positions["id"])
            windows += window.split_by_chromosome(positions[rows[rows >= 0]])
        return replace(self, windows=tuple(windows))

    def select_window(self, region: Region, hit_positions: np.ndarray) -> Window:
        """Choose the window for a locus.

        Args:
            region: The locus.
            hit_positions: The positions that the window should cover, most important first.

        Returns:
            The window with the highest `Window.score_coverage`.
        """
        windows = self._find_overlapping([region])
        if not windows:
            raise InputError(
                f"No matrix in {self.name} has variants in {region}. Add one that does, and check that the "
                "statistics have the same genome build and ids."
            )
        return max(windows, key=lambda window: window.score_coverage(region, hit_positions))

    @contextmanager
    def open_window(self, window: Window) -> Iterator[LDMatrix]:
        """Open a window. Its files are verified on exit, so that a change at any moment is detected.

        Args:
            window: One of `windows`.

        Yields:
            Its matrix.
        """
        try:
            matrix = open_matrix(window.path)
            yield replace(matrix, n_people=self.n_people or matrix.n_people)
        finally:
            states = get_file_states(file for file, *_ in window.file_states if file.exists())
            if states != window.file_states:
                raise InputError(
                    f"{window.path.name} changed after its directory was opened. Do not modify the LD while "
                    "fastcov runs, and run it again."
                )

    def read_ld(self, regions: Sequence[Region]) -> tuple[pl.DataFrame, LD | None]:
        """Read the LD among the variants of some regions, from one window.

        Args:
            regions: The regions to read. The window overlaps the first.

        Returns:
            The window's variants in `regions`, and their LD. The LD is None if there are no variants.
        """
        no_ld = (pl.DataFrame(schema=POSITION_COLUMNS), None)
        overlap_counts = [
            sum(window.measure_overlap(region) > 0 for region in regions)
            for window in self._find_overlapping(regions[:1])
        ]
        if max(overlap_counts, default=0) < min(len(regions), 2):  # no file has LD between the regions
            return no_ld
        window = self.select_window(regions[0], np.array([region.start for region in regions]))
        with self.open_window(window) as matrix:
            variants = fill_positions_from_ids(_require_variants(matrix))
            # Resolving the signs would need a locus's z, and resolving the positions its ids.
            if matrix.ref_variants is not None or "position" not in variants:
                return no_ld
            in_any_region = pl.any_horizontal(region.build_filter() for region in regions)
            is_selected = variants.select(in_any_region).to_series()
            if not is_selected.any():
                return no_ld
            rows, ld = matrix.build_ld(is_selected.arg_true().to_numpy().astype(np.int64))
        return variants.with_columns(build_variant_ids(variants))[rows], ld

    def preload_regions(self, regions: Sequence[Region]) -> LDDirectory:
        """Drop the windows that a worker does not need, so that there is less to pickle.

        Args:
            regions: The regions that the worker will read.

        Returns:
            A directory with only the windows that overlap `regions`.
        """
        return replace(self, windows=tuple(self._find_overlapping(regions)))

    def _find_overlapping(self, regions: Sequence[Region]) -> list[Window]:
        return [
            window for window in self.windows if any(window.measure_overlap(region) > 0 for region in regions)
        ]


def open_ld_folder(path: FilePath) -> LDDirectory:
    """Find the .npz, .npz2, .bcor, .vcor and .vcor1 files in a directory and its subdirectories.

    A name such as chr7_20000001_23000001.npz gives its window; any other file's list of variants is read.

    Args:
        path: The directory, or one such file.

    Returns:
        A source of LD, to pass to `load_locus` as `ld`.
    """
    directory = Path(path).absolute()
    if not directory.exists():
        raise InputError(f"{path} does not exist. Check the path of `ld`.")
    files = sorted(directory.rglob("*")) if directory.is_dir() else [directory]
    windows = [
        window for file in files if _MATRIX_NAME.fullmatch(file.name) for window in _list_windows(file)
    ]
    if not windows:
        raise InputError(
            f"{path} has no LD that names its variants. Give a directory of PolyFun's .npz, LDstore's .bcor, "
            "or the .vcor or .vcor1 of PLINK 2's --r-unphased. Genotypes are given with `panel`."
        )
    return LDDirectory(directory, tuple(windows))


def _list_windows(path: Path) -> list[Window]:
    window = Window(path, None, get_file_states(filter(Path.is_file, [path, find_variant_list(path)])))
    match = _WINDOW_IN_NAME.match(path.name)
    if match and int(match[2]) < int(match[3]):
        return [replace(window, region=Region(match[1], int(match[2]), int(match[3])))]
    variants = _read_variants(path)
    if "chromosome" in variants and "position" in variants:
        return window.split_by_chromosome(variants)
    return [window]


def _read_variants(path: Path) -> pl.DataFrame:
    variants = read_vars_file(path)
    if variants is None:
        variants = _require_variants(open_matrix(path))
    return fill_positions_from_ids(variants)


def _require_variants(matrix: LDMatrix) -> pl.DataFrame:
    if matrix.variants is None:
        raise InputError(
            f"{matrix.path} does not name its variants. Put its .vars beside it, or move it out of the "
            "directory."
        )
    return matrix.variants


def _search_ids(ids: pl.Series, sorted_ids: pl.Series) -> np.ndarray:
    """Return each id's index in `sorted_ids`, or −1. A join would rehash a genome's ids for each window."""
    if sorted_ids.is_empty():
        return np.full(len(ids), -1)
    indices = sorted_ids.search_sorted(ids.fill_null("")).clip(upper_bound=len(sorted_ids) - 1).cast(pl.Int64)
    return np.where(sorted_ids.gather(indices).eq_missing(ids), indices, -1)
