"""The interface of a genotype file. Every format counts the same allele: ALT, or column 5 of a .bim."""

import importlib
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from types import ModuleType

import numpy as np
import polars as pl

from fastcov.data.genotypes import check_genotype_count
from fastcov.data.ld_numba_fns import MISSING_CALL
from fastcov.errors import InputError
from fastcov.io.region import Region, RowIndex, map_human_chromosome_codes

type GenotypeBlock = tuple[pl.DataFrame, np.ndarray]  # variants, and samples × variants in Fortran order


class GenotypeFile(ABC):
    """A genotype file with its companion files. Its lists of samples and variants are read once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        for file in self.files:
            if not file.is_file():
                raise InputError(f"{file} does not exist. A panel needs {', '.join(map(str, self.files))}.")

    @property
    def files(self) -> list[Path]:
        """The files that are read."""
        return [self.path]

    @property
    @abstractmethod
    def sample_ids(self) -> list[str]:
        """The ids of the samples, in file order."""

    @property
    @abstractmethod
    def variants(self) -> pl.DataFrame:
        """Every variant's id, chromosome and position, at least."""

    @abstractmethod
    def read_region(self, region: Region, sample_indices: np.ndarray) -> GenotypeBlock:
        """Read the variants in `region`, and their genotypes for the samples at `sample_indices`."""

    @cached_property
    def variant_positions(self) -> pl.DataFrame:
        """Every variant's id, chromosome and position, with letters for PLINK's codes of human chromosomes."""
        names = map_human_chromosome_codes(set(self.variants["chromosome"].drop_nulls().unique()))
        return self.variants.select("id", pl.col("chromosome").replace(names), "position")

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.variant_positions)

    def _find_rows(self, region: Region, sample_count: int) -> np.ndarray:
        rows = self._index.find_rows(region)
        check_genotype_count(sample_count, len(rows))
        return rows


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional `module`, or raise an error that names the `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"This panel needs {module}: pip install 'fastcov-gwas[{extra}]'") from error


def stack_columns(columns: list[np.ndarray], sample_count: int) -> np.ndarray:
    """Stack one array for each variant into a samples × variants matrix."""
    return np.array(columns).T if columns else np.empty((sample_count, 0), np.int8)


def downcast_dosages(dosages: np.ndarray) -> np.ndarray:
    """Convert `dosages` to int8 calls if they are all integers."""
    filled = np.nan_to_num(dosages, nan=MISSING_CALL)
    calls = filled.astype(np.int8)
    return calls if np.array_equal(calls, filled) else dosages
