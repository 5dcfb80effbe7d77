"""Reference panels: genotypes by region, from one file or one for each chromosome."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.data.arrays import freeze_in_place
from fastcov.data.ld import LD
from fastcov.errors import InputError
from fastcov.io.ld.bgen import BgenFile
from fastcov.io.ld.genotypes import GenotypeFile
from fastcov.io.ld.plink import BedFile, PgenFile, PlinkFile
from fastcov.io.ld.samples import find_sample_indices, read_sample_list
from fastcov.io.ld.variants import VARIANT_COLUMNS, build_variant_ids
from fastcov.io.ld.vcf import VcfFile
from fastcov.io.ref_columns import REF_COLUMNS
from fastcov.io.region import Region, normalise_chromosome, take_rows
from fastcov.io.text.files import FilePath, FileStates, get_file_states
from fastcov.io.text.forks import require_live_threads

_READERS: dict[str, type[GenotypeFile]] = {
    ".bed": BedFile,
    ".pgen": PgenFile,
    ".bgen": BgenFile,
    **dict.fromkeys((".vcf.gz", ".vcf.bgz", ".bcf", ".vcf"), VcfFile),
}
# Each companion file's suffix, and what replaces it in the name of the genotype file.
_COMPANIONS = {
    **dict.fromkeys((".bim", ".fam"), ".bed"),
    **dict.fromkeys((".pvar", ".pvar.zst", ".psam"), ".pgen"),
    ".sample": ".bgen",
    **dict.fromkeys((".bgi", ".tbi", ".csi"), ""),
}
_ANY_CHROMOSOME = ""
_MIN_SELECTED_SAMPLES = 20


@dataclass(frozen=True, eq=False)
class Genotypes:
    """The genotypes or haplotypes of a region.

    Attributes:
        matrix: Counts of each variant's `effect_allele`, with a column for each variant. From a panel, the rows
            are samples: int8 calls with -127 for missing, or float32 dosages with NaN. From `read_haplotypes`,
            they are haplotypes of 0 and 1.
        variants: A row for each column of `matrix`.
    """

    matrix: np.ndarray
    variants: pl.DataFrame

    @property
    def ids(self) -> list[str]:
        """The variants' ids; chromosome:position:other:effect for a variant that has none."""
        return build_variant_ids(self.variants).to_list()

    @property
    def positions(self) -> np.ndarray:
        """The variants' positions."""
        return self.variants["position"].to_numpy()


@dataclass(frozen=True)
class Panel:
    """Genotypes on disk; see `open_panel`. It holds no open file, so threads and processes can share it.

    It refuses to read files that have changed since it was opened, so results never mix two panels.

    Attributes:
        paths: The genotype file of each chromosome. A single file for all chromosomes has the key "".
        samples: The ids of the selected samples, or None for all.
    """

    paths: dict[str, Path]
    samples: frozenset[str] | None = None
    _initial_states: dict[Path, FileStates] = field(default_factory=dict, repr=False, compare=False)
    _preloaded_regions: tuple[Region, ...] = field(default=(), repr=False, compare=False)
    _preloaded_variants: pl.DataFrame | None = field(default=None, repr=False, compare=False)
    has_frequencies = True

    @property
    def name(self) -> str:
        """The name of the panel in messages."""
        return next(iter(self.paths.values())).name if len(self.paths) == 1 else "the panel"

    @property
    def files(self) -> list[Path]:
        """Every file that the panel reads."""
        return [file for path in self.paths.values() for file in _get_reader(path).files]

    def read_variants(self) -> pl.DataFrame:
        """List the panel's variants.

        Returns:
            The id, chromosome and position of every variant.
        """
        tables = []
        for path in self.paths.values():
            with self._open_verified(path) as file:
                tables.append(file.variant_positions)
        return pl.concat(tables)

    def has_file(self, region: Region) -> bool:
        """Test whether a region can be read.

        Args:
            region: The region.

        Returns:
            False if each chromosome has its own file, and that of `region` has none.
        """
        return any(name in self.paths for name in (*region.chromosome_aliases, _ANY_CHROMOSOME))

    def list_samples(self, region: Region) -> list[str]:
        """List the selected samples.

        Args:
            region: Any region of a chromosome, since each file has its own order.

        Returns:
            The id of each row that `read_genotypes` returns there.
        """
        with self._open_verified(self._get_path(region)) as file:
            return [sample for sample in file.sample_ids if self.samples is None or sample in self.samples]

    def locate_variants(self, ids: pl.Series) -> pl.DataFrame:
        """Look up the positions of variants.

        Args:
            ids: Variant ids.

        Returns:
            The id, chromosome and position of each id that has exactly one position in the panel.
        """
        matches = self.read_variants().join(ids.to_frame("id"), on="id", how="semi")
        return matches.unique().unique("id", keep="none")

    def read_ld(self, regions: Sequence[Region]) -> tuple[pl.DataFrame, LD | None]:
        """Read the LD among the variants of some regions.

        Args:
            regions: The regions to read.

        Returns:
            The variants, and their LD signed by `effect_allele`. The LD is None if there are no variants.
        """
        by_chromosome = groupby(regions, lambda region: region.chromosome)
        blocks = [block for _, group in by_chromosome for block in self._read_blocks(list(group))]
        variants = pl.concat(block.variants for block in blocks)
        if not variants.height:
            return variants, None
        matrix = blocks[0].matrix
        if self.samples is not None and len(matrix) < _MIN_SELECTED_SAMPLES:
            raise InputError(
                f"`samples` keeps {len(matrix)} people, whose LD would be mostly noise. List at least "
                f"{_MIN_SELECTED_SAMPLES}, and preferably several hundred."
            )
        if len(blocks) > 1:  # calls and dosages encode a missing value differently
            matrix = np.hstack([np.where(block.matrix >= 0, block.matrix, np.nan) for block in blocks])
        ids = build_variant_ids(variants).to_numpy()
        return variants, LD.from_genotypes(freeze_in_place(matrix), ids=ids)

    def preload_regions(self, regions: Sequence[Region]) -> Panel:
        """Look up the variants of some regions, so that a worker need not read the whole variant list.

        That list takes about 80 MB for each million variants, which every worker would otherwise allocate.

        Args:
            regions: Regions of one chromosome.

        Returns:
            A panel with the same genotypes, in and outside `regions`.
        """
        try:
            with self._open_verified(self._get_path(regions[0])) as file:
                if not isinstance(file, PlinkFile):
                    return self
                variants = file.select_variants(regions)
        except InputError:  # the locus raises the same error, which fails only that locus
            return self
        return replace(self, _preloaded_regions=tuple(regions), _preloaded_variants=variants)

    def read_genotypes(self, region: Region | str) -> Genotypes:
        """Read the genotypes of every variant in a region.

        Args:
            region: The region, as CHR:FROM-TO.

        Returns:
            The genotypes of the selected samples, with their variants.
        """
        (block,) = self._read_blocks([Region.parse(region)])
        return block

    def _read_blocks(self, regions: list[Region]) -> list[Genotypes]:
        """Read some regions of one chromosome. PLINK's files give one block for all, in a single read."""
        require_live_threads()
        path = self._get_path(regions[0])
        with self._open_verified(path) as file:
            if self.samples is None:
                sample_indices = np.arange(len(file.sample_ids))
            else:
                sample_indices = find_sample_indices(self.samples, file.sample_ids, path)
            if isinstance(file, PlinkFile):
                blocks = [file.read_selected(self._select_variants(file, regions), sample_indices)]
            else:
                blocks = [file.read_region(region, sample_indices) for region in regions]
        names = [name for name in (*VARIANT_COLUMNS, *REF_COLUMNS) if name in blocks[0][0]]
        chromosome = pl.lit(regions[0].chromosome)
        return [
            Genotypes(matrix, variants[names].with_columns(chromosome=chromosome))
            for variants, matrix in blocks
        ]

    def _select_variants(self, file: PlinkFile, regions: list[Region]) -> pl.DataFrame:
        preloaded = self._preloaded_variants
        if preloaded is None or not all(
            any(map(region.is_within, self._preloaded_regions)) for region in regions
        ):
            return file.select_variants(regions)
        positions = preloaded["position"].to_numpy()
        is_selected = np.any(
            [(positions >= region.start) & (positions <= region.end) for region in regions], axis=0
        )
        return take_rows(preloaded, np.flatnonzero(is_selected))

    def _get_path(self, region: Region) -> Path:
        chromosome = region.resolve_chromosome(self.paths).chromosome
        path = self.paths.get(chromosome) or self.paths.get(_ANY_CHROMOSOME)
        if path is None:
            raise InputError(
                f"The panel has no file for chromosome {region.chromosome}, only for {', '.join(self.paths)}."
            )
        return path

    @contextmanager
    def _open_verified(self, path: Path) -> Iterator[GenotypeFile]:
        """Verify the files on exit, even after an error, so that a change at any moment is detected."""
        try:
            yield _get_reader(path)
        finally:
            if path in self._initial_states and _get_panel_states(path) != self._initial_states[path]:
                raise InputError(
                    f"The files of {path.name} changed after the panel was opened. Do not modify them while "
                    "fastcov runs, and run it again."
                )


def open_panel(path: FilePath, *, samples: FilePath | Iterable[str] | None = None) -> Panel:
    """Open a reference panel in bed, pgen, VCF, BCF or BGEN format.

    Args:
        path: Any of its files, or their prefix. `{chrom}` stands for the chromosome, where each has its own files.
        samples: The samples to keep: their ids, or a file with a line for each, as for PLINK's --keep.

    Returns:
        A panel to pass to `load_locus`. Its `read_genotypes(region)` reads a region.
    """
    require_live_threads()
    name = os.fspath(path)
    if "{chrom}" in name:
        paths = _find_chromosome_files(name)
    else:
        paths = {_ANY_CHROMOSOME: _find_genotype_file(name)}
    states = {file: _get_panel_states(file) for file in paths.values()}  # raises if a companion is missing
    if isinstance(samples, str | os.PathLike):
        panel_ids = {sample for file in paths.values() for sample in _get_reader(file).sample_ids}
        samples = read_sample_list(Path(samples), panel_ids)
    return Panel(paths, None if samples is None else frozenset(map(str, samples)), states)


def _list_candidate_paths(name: str) -> list[str]:
    """List the genotype files that `name` may refer to, in order of preference."""
    if name.endswith(tuple(_READERS)):
        return [name]
    from_companion = [
        name.removesuffix(suffix) + replacement
        for suffix, replacement in _COMPANIONS.items()
        if name.endswith(suffix)
    ]
    from_prefix = [name + suffix for suffix in _READERS]
    return [path for path in from_companion if path.endswith(tuple(_READERS))] + from_prefix


def _find_genotype_file(name: str) -> Path:
    candidates = _list_candidate_paths(name)
    for candidate in candidates:
        if os.path.isfile(candidate):
            return Path(candidate).absolute()
    if name.endswith((*_READERS, *_COMPANIONS)):
        raise InputError(f"{candidates[0]} does not exist. Check the path of the panel.")
    raise InputError(
        f"{name} is not a panel: give a file that ends in {', '.join(_READERS)}, or its prefix. "
        "A matrix of LD is given with `ld`."
    )


def _find_chromosome_files(template: str) -> dict[str, Path]:
    for candidate in _list_candidate_paths(template):
        parts = str(Path(candidate).absolute()).split("{chrom}")
        pattern = re.compile(r"((?:chr)?(?:\d+|[XYM]|MT))".join(map(re.escape, parts)))
        matches = map(pattern.fullmatch, sorted(glob.glob("*".join(map(glob.escape, parts)))))
        paths = {normalise_chromosome(match[1]): Path(match[0]) for match in matches if match}
        if paths:
            return paths
    raise InputError(f"No panel files match {template}. Check the path; {{chrom}} stands for 1, 2, ... X.")


def _create_reader(path: Path) -> GenotypeFile:
    reader_class = next(reader for suffix, reader in _READERS.items() if path.name.endswith(suffix))
    return reader_class(path)


def _get_panel_states(path: Path) -> FileStates:
    return get_file_states(_create_reader(path).files)


def _get_reader(path: Path) -> GenotypeFile:
    """Return this process's reader of `path`. Copies of a `Panel` share its index until the files change."""
    return _get_cached_reader(path, _get_panel_states(path))


@lru_cache(maxsize=32)
def _get_cached_reader(path: Path, states: FileStates) -> GenotypeFile:
    """`states` is only part of the cache key."""
    return _create_reader(path)
