"""Published Bayes factors of SuSiE: the eQTL Catalogue's lbf_variable files, and FinnGen's SUSIE.snp.

The layouts are those that bin/run_susie.R of eQTL-Catalogue/qtlmap and R/run_susieR.R of
FINNGEN/finemapping-pipeline write. Both have a row for each variant of each trait's region, and a column of natural
log Bayes factors for each single effect.
"""

import contextlib
import io
import logging
import re
import tempfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import polars as pl

from fastcov.errors import InputError, format_names
from fastcov.io.region import Region, normalise_chromosome
from fastcov.io.text.cells import map_categories, normalise_header, parse_numbers
from fastcov.io.text.files import FilePath
from fastcov.io.text.open_table import open_table
from fastcov.io.text.table import Table
from fastcov.io.variant_id_parser import parse_id_alleles

type LocusFilter = Callable[[str, Region | None], bool]

# The normalised headers of each column, in order of preference. FinnGen's allele2 is ALT, which its beta is of.
_HEADERS = {
    "trait": ("moleculartraitid", "trait"),
    "region": ("region",),
    "id": ("variant", "v"),
    "chromosome": ("chromosome",),
    "position": ("position",),
    "ref": ("allele1", "ref"),
    "alt": ("allele2", "alt"),
    "beta": ("beta",),
    "se": ("se",),
    "af": ("maf",),
}
_REQUIRED_COLUMNS = ("trait", "region", "id", "chromosome", "position")
_TEXT_COLUMNS = ("trait", "region", "id", "chromosome", "ref", "alt")
_KNOWN_HEADERS = {"lbfvariable1", *(header for headers in _HEADERS.values() for header in headers)}
_SINGLE_EFFECT_HEADER = re.compile(r"(lbfvariable|alpha|mean|sd)([1-9]\d?)")  # mean_99 is of the 99% sets
# A cis window that passes the start of its chromosome has a negative start, and R may write 2e+06.
_REGION_PATTERN = re.compile(r"(\w+):(-?\d+(?:\.\d+)?(?:e\+\d+)?)-(\d+(?:\.\d+)?(?:e\+\d+)?)")
_ROWS_PER_PROGRESS_MESSAGE = 20_000_000
_logger = logging.getLogger(__name__)


class PublishedSite(NamedTuple):
    """A locus of a file: its `trait`, its `name` in the `region` column, and the `region` that its rows span."""

    trait: str
    name: str
    region: Region


@dataclass(frozen=True, eq=False, kw_only=True)
class PublishedLocus:
    """One trait's fine-mapping of one region.

    Attributes:
        site: Which locus it is.
        variants: Each variant's `id`, `position`, `chromosome`, `effect_allele` (ALT), `other_allele` and `ref`, and
            its marginal `z` and minor allele frequency `af`, which are null if the file has no statistics.
        effect_numbers: The numbers of the single effects, counted from 1.
        log_bayes_factors: Single effects × variants.
        effects: The posterior mean of each single effect if it is at each variant, per `effect_allele`. NaN where
            the file does not give it.
        effect_ses: Its posterior standard deviation.
    """

    site: PublishedSite
    variants: pl.DataFrame = field(repr=False)
    effect_numbers: tuple[int, ...]
    log_bayes_factors: np.ndarray = field(repr=False)
    effects: np.ndarray = field(repr=False)
    effect_ses: np.ndarray = field(repr=False)


@dataclass
class _SpooledLocus:
    """The range of a locus's positions, and the offset and length of each of its segments of the spool."""

    start: int
    end: int
    segments: list[tuple[int, int]] = field(default_factory=list)


class BayesFactorSpool:
    """The selected loci of a file, in a temporary file from which any one can be read. See `spool_bayes_factors`."""

    def __init__(self, path: Path, file: IO[bytes], effect_numbers: tuple[int, ...]) -> None:
        self._path = path
        self._file = file
        self._effect_numbers = effect_numbers
        self._loci: dict[tuple[str, str, str], _SpooledLocus] = {}

    def list_sites(self) -> list[PublishedSite]:
        """List the loci, in an order that does not depend on that of the file's rows."""
        return [
            PublishedSite(trait, name, Region(chromosome, locus.start, locus.end))
            for (trait, name, chromosome), locus in sorted(self._loci.items())
        ]

    def append_rows(self, key: tuple[str, str, str], rows: pl.DataFrame) -> None:
        """Add `rows` to the locus whose trait, region name and chromosome are `key`."""
        positions = rows["position"].to_numpy()
        locus = self._loci.setdefault(key, _SpooledLocus(positions[0], positions[0]))
        locus.start = min(locus.start, positions.min())
        locus.end = max(locus.end, positions.max())
        segment = io.BytesIO()
        rows.write_ipc_stream(segment, compression="lz4")
        locus.segments.append((self._file.seek(0, io.SEEK_END), self._file.write(segment.getbuffer())))

    def read_locus(self, site: PublishedSite) -> PublishedLocus:
        """Read the locus of a `site` from `list_sites`. Its variants are in order of position."""
        segments = []
        for offset, length in self._loci[site.trait, site.name, site.region.chromosome].segments:
            self._file.seek(offset)
            segments.append(pl.read_ipc_stream(self._file.read(length)))
        rows = self._drop_repeated_rows(pl.concat(segments), site)
        if not (np.diff(rows["position"].to_numpy()) > 0).all():
            rows = rows.sort("position", "id")
        log_bayes_factors = self._select_matrix(rows, "lbfvariable")
        if not np.isfinite(log_bayes_factors).all():
            effect_index, row_index = np.argwhere(~np.isfinite(log_bayes_factors))[0].tolist()
            raise InputError(
                f"{self._path} has no finite lbf_variable{self._effect_numbers[effect_index]} for "
                f"{rows['id'][row_index]} of {site.trait}. Download the file again, or remove that row."
            )
        # FinnGen's mean and sd are over all variants: mean = α E[b], and sd² + mean² = α E[b²].
        alphas, means, sds = (self._select_matrix(rows, prefix) for prefix in ("alpha", "mean", "sd"))
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            effects = means / alphas
            effect_ses = np.sqrt((sds**2 + means**2) / alphas - effects**2)
        return PublishedLocus(
            site=site,
            variants=_build_variant_table(rows, site.region.chromosome),
            effect_numbers=self._effect_numbers,
            log_bayes_factors=log_bayes_factors,
            effects=effects,
            effect_ses=effect_ses,
        )

    def _select_matrix(self, rows: pl.DataFrame, prefix: str) -> np.ndarray:
        names = [f"{prefix}{number}" for number in self._effect_numbers]
        available = set(rows.columns)
        matrix = np.full((len(names), rows.height), np.nan)
        for row, name in zip(matrix, names, strict=True):
            if name in available:
                row[:] = rows[name].to_numpy()
        return matrix

    def _drop_repeated_rows(self, rows: pl.DataFrame, site: PublishedSite) -> pl.DataFrame:
        if rows["id"].n_unique() == rows.height:
            return rows
        rows = rows.unique(maintain_order=True)
        repeated_ids = rows["id"].filter(rows["id"].is_duplicated())
        if len(repeated_ids):
            raise InputError(
                f"{self._path} has rows with different values for {repeated_ids[0]} of {site.trait} in {site.name}. "
                "If it joins several data sets, give each as a file of its own."
            )
        return rows


def validate_bayes_factor_file(path: FilePath) -> None:
    """Refuse a file whose header is not that of published Bayes factors.

    Args:
        path: The file. Only its first rows are read.
    """
    _find_columns(open_table(path, _KNOWN_HEADERS))


@contextlib.contextmanager
def spool_bayes_factors(
    path: FilePath, is_selected: LocusFilter | None = None, chromosomes: Collection[str] | None = None
) -> Iterator[BayesFactorSpool]:
    """Stream a file once, in bounded memory, whatever the order of its rows.

    Args:
        path: A file in either layout: delimited text, compressed or not, or Parquet.
        is_selected: Whether to keep a locus, from its trait and its stated region. That is None if it cannot be
            parsed. The default keeps all.
        chromosomes: The normalised names of the chromosomes to keep. The other rows of Parquet are not decoded.

    Yields:
        The selected loci, which are in the temporary directory until the context ends.
    """
    table = open_table(path, _KNOWN_HEADERS)
    columns = _find_columns(table)
    if chromosomes is not None:
        table = table.push_down_filter(
            columns["chromosome"], lambda name: normalise_chromosome(name) in chromosomes
        )
    effect_numbers = sorted(
        int(name.removeprefix("lbfvariable")) for name in columns if name.startswith("lbf")
    )
    float_indices = [index for name, index in columns.items() if name not in _TEXT_COLUMNS]
    with tempfile.TemporaryFile() as file:
        spool = BayesFactorSpool(Path(path), file, tuple(effect_numbers))
        row_count = 0
        for batch in table.read_batches(columns, float_indices):
            parts = _parse_batch(batch, table, columns).partition_by(
                "trait", "region", "chromosome", as_dict=True, include_key=False
            )
            for (trait, name, chromosome), rows in parts.items():
                is_on_chromosomes = chromosomes is None or chromosome in chromosomes
                if is_on_chromosomes and (is_selected is None or is_selected(trait, _parse_region(name))):
                    spool.append_rows((trait, name, chromosome), rows)
            row_count += batch.height
            if row_count % _ROWS_PER_PROGRESS_MESSAGE < batch.height:
                _logger.info("Read %s rows of %s.", f"{row_count:,}", table.path.name)
        yield spool


def _find_columns(table: Table) -> dict[str, int]:
    """The index of each column to read, by its name here."""
    indices = {normalise_header(header): index for index, header in enumerate(table.header)}
    columns = {}
    for name, headers in _HEADERS.items():
        matches = [indices[header] for header in headers if header in indices]
        if matches:
            columns[name] = matches[0]
    matches_by_header = {header: _SINGLE_EFFECT_HEADER.fullmatch(header) for header in indices}
    columns |= {
        header: indices[header]
        for header, match in matches_by_header.items()
        if match and f"lbfvariable{match[2]}" in indices
    }
    if not any(name.startswith("lbf") for name in columns):
        remedy = (
            "It has SuSiE's alpha alone, which does not say how strong a signal is: use a later release of it"
            if "alpha1" in indices
            else "Give an lbf_variable file of the eQTL Catalogue or a SUSIE.snp file of FinnGen"
        )
        raise InputError(
            f"{table.path} has no column lbf_variable1; its columns are {format_names(table.header, 6)}. {remedy}, "
            "or fine-map the summary statistics with `fastcov run` and give its output directory."
        )
    missing_columns = [
        "variant" if name == "id" else name for name in _REQUIRED_COLUMNS if name not in columns
    ]
    if missing_columns:
        raise InputError(
            f"{table.path} has no {format_names(missing_columns, 5)} column. It needs molecular_trait_id (or "
            "trait), region, variant (or v), chromosome and position."
        )
    return columns


def _parse_batch(batch: pl.DataFrame, table: Table, columns: dict[str, int]) -> pl.DataFrame:
    parsed = {
        name: parse_numbers(
            batch[name], f"Column {table.header[index]} of {table.path}", counts=name == "position"
        )
        for name, index in columns.items()
        if name not in _TEXT_COLUMNS
    }
    parsed["chromosome"] = map_categories(batch["chromosome"], normalise_chromosome)
    batch = batch.with_columns(**parsed).with_columns(
        pl.col("trait", "region", "id").str.strip_chars().replace("", None), pl.col("position").cast(pl.Int64)
    )
    for name in _REQUIRED_COLUMNS:
        if batch[name].has_nulls():
            row = batch.filter(pl.col(name).is_null()).select(_REQUIRED_COLUMNS).row(0)
            raise InputError(
                f"Column {table.header[columns[name]]} of {table.path} is empty in the row of "
                f"{', '.join(str(cell) for cell in row if cell is not None)}. Fill it in, or remove that row."
            )
    return _add_alleles(batch)


def _parse_region(name: str) -> Region | None:
    match = _REGION_PATTERN.fullmatch(name)
    return Region(match[1], int(float(match[2])), int(float(match[3]))) if match else None


def _add_alleles(batch: pl.DataFrame) -> pl.DataFrame:
    if "ref" in batch and "alt" in batch:
        return batch.with_columns(map_categories(batch[name], str.upper) for name in ("ref", "alt"))
    # A variant is in the window of many genes, so each id is parsed once.
    alleles, source_column = parse_id_alleles(batch.select(pl.col("id").unique()))
    if source_column is None:
        return batch.with_columns(ref=pl.lit(None, pl.String), alt=pl.lit(None, pl.String))
    return batch.drop("ref", "alt", strict=False).join(alleles, on="id", how="left", maintain_order="left")


def _build_variant_table(rows: pl.DataFrame, chromosome: str) -> pl.DataFrame:
    missing = pl.Series([None], dtype=pl.Float64).new_from_index(0, rows.height)
    return pl.DataFrame(
        {
            "id": rows["id"],
            "position": rows["position"],
            "chromosome": pl.Series([chromosome]).new_from_index(0, rows.height),
            "effect_allele": rows["alt"],
            "other_allele": rows["ref"],
            "ref": rows["ref"],
            "z": rows["beta"] / rows["se"] if "beta" in rows and "se" in rows else missing,
            "af": rows.get_column("af", default=missing),
        }
    )
