"""Load or simulate the genotypes that studies are simulated on."""

import hashlib
from collections.abc import Iterator, Sequence
from os import PathLike
from typing import NamedTuple

import numpy as np

from fastcov.errors import InputError
from fastcov.io import Genotypes, Region, open_panel, read_haplotypes
from fastcov.study.design import RegionDesign
from fastcov.study.haplotypes import MIN_MAF, simulate_haplotypes

type PanelSource = str | PathLike[str] | np.ndarray

_SIMULATED_SAMPLE_COUNT = 600
_MIN_SAMPLE_COUNT = 20
_VARIANTS_READ_PER_COMMON_VARIANT = 10


class Sources(NamedTuple):
    """The user's input to an experiment.

    Attributes:
        panels: Genotype files, or arrays of samples × variants.
        haplotypes: Files of phased haplotypes.
        regions: CHR:FROM-TO; one for each source, or any number for a single source.
        sumstats: Real summary statistics, for an experiment that can use them in place of simulated ones.
    """

    panels: Sequence[PanelSource] = ()
    haplotypes: Sequence[str | PathLike[str]] = ()
    regions: Sequence[str] = ()
    sumstats: str | PathLike[str] | None = None


class RegionGenotypes(NamedTuple):
    """A region's `name`, and its `genotypes` as samples × variants."""

    name: str
    genotypes: np.ndarray


def compute_region_digests(regions: list[RegionGenotypes]) -> list[str]:
    """Return each region's name with a checksum of its genotypes."""
    return [f"{name} {hashlib.sha256(genotypes.tobytes()).hexdigest()[:16]}" for name, genotypes in regions]


def load_regions(design: RegionDesign, sources: Sources, min_maf: float = MIN_MAF) -> list[RegionGenotypes]:
    """Load an experiment's regions, or simulate them if `sources` has no genotypes.

    Args:
        design: Gives the number and size of the regions, and the seed.
        sources: The genotypes. Without `sources.regions`, evenly spaced windows are used.
        min_maf: The minimum minor allele frequency of a loaded variant.

    Returns:
        Each region's first `design.n_variants` variants that reach `min_maf`.
    """
    inputs = [(panel, False) for panel in sources.panels]
    inputs += [(path, True) for path in sources.haplotypes]
    if sources.regions and len(inputs) not in (1, len(sources.regions)):
        raise InputError(
            f"`regions` has {len(sources.regions)} values for {len(inputs)} panels. "
            "Give one for each panel, in the same order, or any number for one panel."
        )
    if not inputs:
        return [_simulate_region(design, index) for index in range(design.n_regions)]
    windows_per_input = -(-design.n_regions // len(inputs))
    regions = []
    for index, (source, is_phased) in enumerate(inputs):
        if isinstance(source, np.ndarray):
            windows = _extract_windows(source, design, windows_per_input, min_maf)
            for number, (genotypes, _) in enumerate(windows, 1):
                regions.append(RegionGenotypes(f"array {index + 1}.{number}", genotypes))
            continue
        intervals = sources.regions if len(inputs) == 1 else sources.regions[index : index + 1]
        for block, window_count in _read_blocks(source, is_phased, intervals, design, windows_per_input):
            matrix = _pair_haplotypes(block.matrix) if is_phased else block.matrix
            for genotypes, columns in _extract_windows(matrix, design, window_count, min_maf):
                regions.append(RegionGenotypes(_format_region_name(block, columns), genotypes))
    return regions


def _simulate_region(design: RegionDesign, index: int) -> RegionGenotypes:
    rng = np.random.default_rng([design.seed, index])
    haplotypes = simulate_haplotypes(2 * _SIMULATED_SAMPLE_COUNT, design.n_variants, rng)
    return RegionGenotypes(f"simulated {index + 1}", _pair_haplotypes(haplotypes))


def _read_blocks(
    path: str | PathLike[str],
    is_phased: bool,
    intervals: Sequence[str],
    design: RegionDesign,
    window_count: int,
) -> Iterator[tuple[Genotypes, int]]:
    """Yield blocks of the file, each with the number of windows to extract from it."""
    if is_phased:
        if not intervals:
            yield read_haplotypes(path), window_count
        for interval in intervals:
            yield read_haplotypes(path, interval), 1
        return
    panel = open_panel(path)
    if intervals:
        for interval in intervals:
            yield panel.read_genotypes(interval), 1
        return
    variants = panel.read_variants()
    for window in range(window_count):
        offset = variants.height * window // window_count
        candidates = variants.slice(offset, _VARIANTS_READ_PER_COMMON_VARIANT * design.n_variants)
        chromosome = candidates["chromosome"][0]
        positions = candidates.filter(chromosome=chromosome)["position"].to_numpy()
        yield panel.read_genotypes(Region(chromosome, int(positions.min()), int(positions.max()))), 1


def _pair_haplotypes(haplotypes: np.ndarray) -> np.ndarray:
    return haplotypes[:-1:2] + haplotypes[1::2]


def _extract_windows(
    genotypes: np.ndarray, design: RegionDesign, window_count: int, min_maf: float
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each window's genotypes, with missing calls imputed to the mean, and its column indices."""
    if genotypes.ndim != 2 or len(genotypes) < _MIN_SAMPLE_COUNT:
        raise InputError(
            f"The panel has shape {genotypes.shape}. Give {_MIN_SAMPLE_COUNT} or more samples × variants."
        )
    dosages = np.ma.masked_array(genotypes, ~(genotypes >= 0))
    af = dosages.mean(axis=0).filled(0) / 2
    common = np.flatnonzero((np.minimum(af, 1 - af) >= min_maf) & (dosages.ptp(axis=0).filled(0) > 0))
    if len(common) < 2:
        raise InputError(
            f"A region has fewer than 2 variants with MAF ≥ {min_maf}. Choose another with `regions`."
        )
    for window in range(window_count):
        columns = common[len(common) * window // window_count :][: design.n_variants]
        calls = genotypes[:, columns]
        yield np.where(calls >= 0, calls, 2 * af[columns]).astype(np.float32), columns


def _format_region_name(block: Genotypes, columns: np.ndarray) -> str:
    positions = block.positions[columns]
    chromosome = block.variants["chromosome"][0] if "chromosome" in block.variants else None
    prefix = f"chr{chromosome}:" if chromosome else ""
    return f"{prefix}{positions.min()}-{positions.max()}"
