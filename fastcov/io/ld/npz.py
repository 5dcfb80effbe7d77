"""PolyFun's .npz: a sparse triangle as SciPy saves it, with a separate list of its variants."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from numpy.lib import format as npy

from fastcov.errors import InputError
from fastcov.io.ld.stored_matrix import StoredMatrix, build_inverse_index
from fastcov.io.ld.variants import VARIANT_COLUMNS
from fastcov.io.ref_columns import FROM_PANEL, mark_ref
from fastcov.io.sumstats.columns import find_columns
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.sumstats.formats import KNOWN_HEADERS, PLAIN_TABLE
from fastcov.io.text.files import find_first_existing, report_read_errors
from fastcov.io.text.open_table import open_table

NPZ_SUFFIXES = (".npz", ".npz2")  # UK Biobank's windows in long-range LD have the second
_UK_BIOBANK_HEADER = ["rsid", "chromosome", "position", "allele1", "allele2"]
_ENTRIES_PER_CHUNK = 1 << 21


def find_npz_variant_list(path: Path) -> Path:
    """Return the path of the file that lists the variants of the .npz at `path`. It may not exist."""
    return find_first_existing([path.with_suffix(suffix) for suffix in (".gz", ".parquet")])


def read_npz(path: Path) -> tuple[StoredMatrix | np.ndarray, pl.DataFrame | None]:
    """Return the matrix at `path` and its variants, which are None for an archive of one dense array."""
    with report_read_errors(path):
        if not zipfile.is_zipfile(path):
            raise EOFError("it is not a whole .npz archive")
        with np.load(path) as archive:
            if len(archive.files) == 1:
                return archive[archive.files[0]], None
            if "format" not in archive.files:
                raise InputError(f"{path} holds several arrays. Save the LD matrix alone, as .npy.")
            shape = archive["shape"].tolist()
            is_coo = "row" in archive.files
    if shape != shape[:1] * 2:
        raise InputError(f"{path} is not a square matrix: it has shape {tuple(shape)}. Check the path.")
    table = open_table(find_npz_variant_list(path), KNOWN_HEADERS)
    columns = find_columns(table, PLAIN_TABLE, {})
    variants = table.read_columns({name: columns[name][0] for name in VARIANT_COLUMNS if name in columns})
    variants = parse_fields(variants, table.path)
    # UK Biobank's windows list REF as allele1. The lists that PolyFun computes have A1, in the genotypes' order.
    if table.header == _UK_BIOBANK_HEADER:
        variants = mark_ref(variants, FROM_PANEL, effect_is_ref=True, is_known=True)

    def read_submatrix(rows: np.ndarray) -> np.ndarray:
        indices = build_inverse_index(rows, shape[0])
        submatrix = np.zeros((len(rows), len(rows)), np.float32)
        with report_read_errors(path):
            for entry_rows, entry_columns, r in _read_entries(path, is_coo):
                selected = np.flatnonzero((indices[entry_rows] >= 0) & (indices[entry_columns] >= 0))
                submatrix[indices[entry_rows[selected]], indices[entry_columns[selected]]] = r[selected]
        if (np.abs(submatrix.diagonal() - 0.5) < 0.01).any():  # PolyFun's LD is the array plus its transpose
            for index in range(len(rows)):
                r = submatrix[index, index:] + submatrix[index:, index]
                submatrix[index, index:] = r
                submatrix[index:, index] = r
        return submatrix

    return StoredMatrix(shape[0], read_submatrix), variants


def _read_entries(path: Path, is_coo: bool) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield chunks of rows, columns and values. SciPy would load all: 4 GB or more for a UK Biobank window."""
    if is_coo:
        with zipfile.ZipFile(path) as archive:
            yield from zip(*(_read_chunks(archive, name) for name in ("row", "col", "data")), strict=True)
    else:
        from scipy import sparse

        matrix = sparse.load_npz(path).tocoo()
        yield matrix.row, matrix.col, matrix.data


def _read_chunks(archive: zipfile.ZipFile, name: str) -> Iterator[np.ndarray]:
    with archive.open(f"{name}.npy") as member:
        is_version_1 = npy.read_magic(member) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        _, _, dtype = read_header(member)
        while chunk := member.read(_ENTRIES_PER_CHUNK * dtype.itemsize):
            yield np.frombuffer(chunk, dtype)
