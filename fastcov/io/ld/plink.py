"""Genotypes from PLINK's .bed and .pgen files."""

import functools
import os
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.data.genotypes import check_genotype_count
from fastcov.errors import InputError
from fastcov.io.ld.genotypes import GenotypeBlock, GenotypeFile, downcast_dosages, import_extra
from fastcov.io.ld.pgen_header import read_provisional_flags
from fastcov.io.ld.variants import VARIANT_COLUMNS
from fastcov.io.ref_columns import FROM_PANEL, mark_ref
from fastcov.io.region import Region, take_rows
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.text.cells import normalise_header
from fastcov.io.text.delimited import TextTable
from fastcov.io.text.files import (
    find_first_existing,
    make_truncation_error,
    read_text_blocks,
    report_read_errors,
)

_BED_MAGIC_BYTES = 3
_PVAR_HEADERS = ("id", "chrom", "pos", "alt", "ref")  # in the order of VARIANT_COLUMNS


class PlinkFile(GenotypeFile):
    """A fileset of genotypes, variants and samples. `variants` has each one's `site` index in the genotypes."""

    @cached_property
    def sample_ids(self) -> list[str]:
        return _read_sample_ids(self.files[2])

    def select_variants(self, regions: Sequence[Region]) -> pl.DataFrame:
        """Return the rows of `variants` that are in any of `regions`."""
        return take_rows(self.variants, functools.reduce(np.union1d, map(self._index.find_rows, regions)))

    def read_region(self, region: Region, sample_indices: np.ndarray) -> GenotypeBlock:
        return self.read_selected(self.select_variants([region]), sample_indices)

    def read_selected(self, variants: pl.DataFrame, sample_indices: np.ndarray) -> GenotypeBlock:
        """Read the genotypes of `variants`, which `select_variants` may have returned in another process."""
        check_genotype_count(len(sample_indices), variants.height)
        return variants, self._read_genotypes(variants, sample_indices)

    @abstractmethod
    def _read_genotypes(self, variants: pl.DataFrame, sample_indices: np.ndarray) -> np.ndarray: ...


class BedFile(PlinkFile):
    """PLINK 1's .bed, .bim and .fam."""

    @property
    def files(self) -> list[Path]:
        return [self.path.with_suffix(suffix) for suffix in (".bed", ".bim", ".fam")]

    @cached_property
    def variants(self) -> pl.DataFrame:
        variants = _read_bim(self.files[1])
        if variants.height != self._site_count:
            raise make_truncation_error(
                self.path,
                f"its size does not fit the {variants.height:,} variants in the .bim and "
                f"{len(self.sample_ids):,} samples in the .fam",
            )
        return variants.with_row_index("site")

    @property
    def _site_count(self) -> float:
        bytes_per_site = (len(self.sample_ids) + 3) // 4
        return (self.path.stat().st_size - _BED_MAGIC_BYTES) / bytes_per_site

    def _read_genotypes(self, variants: pl.DataFrame, sample_indices: np.ndarray) -> np.ndarray:
        from bed_reader import open_bed

        sites = variants["site"].to_numpy().astype(np.intp)
        with (
            report_read_errors(self.path),
            open_bed(self.path, len(self.sample_ids), int(self._site_count)) as bed,
        ):
            return bed.read(np.s_[sample_indices, sites], dtype="int8", order="F", num_threads=1)


class PgenFile(PlinkFile):
    """PLINK 2's .pgen, .pvar and .psam. Each ALT allele is a variant, and dosages are used where present."""

    @property
    def files(self) -> list[Path]:
        def find_companion(*suffixes: str) -> Path:
            return find_first_existing([self.path.with_suffix(suffix) for suffix in suffixes])

        return [self.path, find_companion(".pvar", ".pvar.zst", ".bim"), find_companion(".psam", ".fam")]

    @cached_property
    def variants(self) -> pl.DataFrame:
        sites = _read_pvar(self.files[1]).with_row_index("site")
        flags = read_provisional_flags(self.path, sites.height)
        is_provisional = _read_pvar_flags(self.files[1]) if flags is None else pl.lit(pl.Series(flags))
        sites = mark_ref(sites, FROM_PANEL, effect_is_ref=False, is_known=~is_provisional)
        alts = pl.col("effect_allele").fill_null(".").str.split(",")
        sites = sites.with_columns(alts, allele_count=alts.list.len() + 1)
        # Repeated on every row, so that a worker with only some rows need not read the .pvar.
        sites = sites.with_columns(
            site_count=sites.height, file_is_biallelic=(sites["allele_count"] == 2).all()
        )
        sites = sites.with_columns(allele=pl.int_ranges(1, "allele_count", dtype=pl.UInt8))
        return sites.explode("effect_allele", "allele")

    @cached_property
    def _allele_offsets(self) -> np.ndarray:
        counts = self.variants.filter(pl.col("allele") == 1)["allele_count"].to_numpy()
        return np.concatenate([[0], np.cumsum(counts)]).astype(np.uintp)

    def _read_genotypes(self, variants: pl.DataFrame, sample_indices: np.ndarray) -> np.ndarray:
        pgenlib = import_extra("pgenlib", "pgen")
        nonempty_variants = variants if variants.height else self.variants
        site_count, is_biallelic = nonempty_variants["site_count", "file_is_biallelic"].row(0)
        offsets = None if is_biallelic else self._allele_offsets
        dosages = np.empty((variants.height, len(sample_indices)), np.float32)
        calls = np.empty(len(sample_indices), np.int8)
        records = variants["site", "allele", "allele_count"].rows()
        with (
            report_read_errors(self.path),
            pgenlib.PgenReader(
                os.fsencode(self.path),
                len(self.sample_ids),
                site_count,
                sample_indices.astype(np.uint32),
                offsets,
            ) as pgen,
        ):
            for row, (site, allele, allele_count) in zip(dosages, records, strict=True):
                if allele_count == 2:
                    pgen.read_dosages(site, row)
                else:  # the format has no dosages for multi-allelic sites
                    pgen.read(site, calls, allele)
                    row[:] = calls
        dosages[dosages < 0] = np.nan
        return downcast_dosages(dosages.T)


def _read_pvar(path: Path) -> pl.DataFrame:
    """A file without a header is in .bim format."""
    table = _open_pvar(path)
    header = table.header
    missing_headers = [name.upper() for name in _PVAR_HEADERS if name not in header]
    if len(missing_headers) == len(_PVAR_HEADERS):
        return _read_bim(path)
    if missing_headers:
        raise InputError(
            f"{path} has no column {missing_headers[0]}. A .pvar needs #CHROM, POS, ID, REF and ALT."
        )
    columns = dict(zip(VARIANT_COLUMNS, map(header.index, _PVAR_HEADERS), strict=True))
    return parse_fields(table.read_columns(columns), path)


def _read_pvar_flags(path: Path) -> pl.Expr:
    """Mask the sites whose REF is provisional: those with INFO/PR, or all of a file in .bim format."""
    table = _open_pvar(path)
    if not set(_PVAR_HEADERS) <= set(table.header):
        return pl.lit(True)
    if "info" not in table.header:
        return pl.lit(False)
    info = table.read_columns({"info": table.header.index("info")})["info"]
    return pl.lit(info.str.contains("(^|;)PR(;|$)").fill_null(False))


def _open_pvar(path: Path) -> TextTable:
    """Open a .pvar, and normalise its header."""
    table = TextTable.from_blocks(path, read_text_blocks(path), _PVAR_HEADERS)
    table.header = list(map(normalise_header, table.header))
    return table


def _read_bim(path: Path) -> pl.DataFrame:
    """PLINK allows the third column, genetic distance, to be omitted, and ignores any after the sixth."""
    table = TextTable.from_blocks(path, read_text_blocks(path), None)
    if len(table.header) < 5:
        raise InputError(
            f"{path} is not a .bim: each row needs a chromosome, an id, a position and two alleles, "
            f"separated by spaces or tabs. Its first row is {table.first_row[:60]!r}."
        )
    indices = (1, 0, 3, 4, 5) if len(table.header) > 5 else (1, 0, 2, 3, 4)
    return parse_fields(table.read_columns(dict(zip(VARIANT_COLUMNS, indices, strict=True))), path)


def _read_sample_ids(path: Path) -> list[str]:
    """Read the IID column of a .fam or .psam file."""
    table = TextTable.from_blocks(path, read_text_blocks(path), {"fid", "iid"})
    header = list(map(normalise_header, table.header))
    if "iid" not in header:
        table = TextTable.from_blocks(path, read_text_blocks(path), None)
        if len(table.header) < 2:
            raise InputError(
                f"{path} is not a .fam: each row needs a family id and a sample id, separated by spaces or tabs. "
                f"Its first row is {table.first_row[:60]!r}."
            )
    ids = table.read_columns({"id": header.index("iid") if "iid" in header else 1})["id"].str.strip_chars()
    if ids.is_empty() or ids.has_nulls():
        raise make_truncation_error(path, "sample ids are missing")
    return ids.to_list()
