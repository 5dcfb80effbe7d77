"""A finished colocalisation run, read back from its output directory."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
import polars as pl

from fastcov.batch.colocalisation.outputs import read_pair_rows
from fastcov.batch.colocalisation.tasks import DRAWN_PAIRS_PER_LOCUS
from fastcov.batch.colocalisation.tracks import read_views
from fastcov.batch.gene_cache import load_stored_genes
from fastcov.batch.output_directory import format_failures
from fastcov.batch.store import Store
from fastcov.errors import InputError, escape_control_codes
from fastcov.io.text.files import FilePath, report_read_errors
from fastcov.output.colocalisation_tables import (
    INFO_FILE,
    SCHEMAS,
    ColocalisationInfo,
    ColocalisationTable,
    describe_colocalisation,
)
from fastcov.output.table_files import scan_tsv
from fastcov.results.pair_view import PairView

_MAX_PRINTED_PAIRS = 10


@dataclass(frozen=True, eq=False)
class ColocalisationRun:
    """A finished colocalisation run. Its tables are polars data frames, and are read when they are first used.

    Attributes:
        folder: Its output directory.
        info: The contents of its colocalisation.json.
    """

    folder: Path
    info: ColocalisationInfo = field(repr=False)

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """A row for each locus of the GWAS and each trait that overlaps it, ranked at each locus."""
        return self._read_table("pairs")

    @cached_property
    def signal_pairs(self) -> pl.DataFrame:
        """A row for each pair of their signals, with coloc's H0 to H4."""
        return self._read_table("signal_pairs")

    @cached_property
    def shared_sets(self) -> pl.DataFrame:
        """A row for each member of each shared credible set, most probable first."""
        return self._read_table("shared_sets")

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each part of a source that failed. Its pairs are in no table."""
        return self.info["failures"]

    def view(
        self, trait: str | None = None, *, gwas_locus: str | None = None, source: str | None = None
    ) -> PairView:
        """Read the most probable pair that matches, for `fastcov.plot` to draw.

        Args:
            trait: Its `other_trait`, such as a gene, in any letter case. The default is any.
            gwas_locus: Its `locus`.
            source: Its `source`.

        Returns:
            The pair, with both traits' associations and posteriors.
        """
        pairs = self.pairs
        for column, value in (("other_trait", trait), ("locus", gwas_locus), ("source", source)):
            if value is not None:
                pairs = pairs.filter(pl.col(column).str.to_lowercase() == value.strip().lower())
                if pairs.is_empty():
                    raise InputError(
                        f"No such pair in {self.folder} has the {column} {value!r}. See its pairs.tsv."
                    )
        pair = (
            pairs.drop_nulls("probability").sort("probability", descending=True, maintain_order=True).head(1)
        )
        if pair.is_empty():
            raise InputError(
                f"No such pair in {self.folder} could be tested. Its pairs.tsv gives the status."
            )
        shared_sets = read_pair_rows(self.folder, "shared_sets", pair)
        store = Store(self.folder)
        for _, view in read_views(store, pair, shared_sets, load_stored_genes(store)):
            return view
        name = pair["other_trait"][0]
        raise InputError(
            f"{name} cannot be drawn at {pair['locus'][0]}. A figure needs positions, and is kept for each source's "
            f"{DRAWN_PAIRS_PER_LOCUS} likeliest traits at a locus and for any that may share a cause. For another, "
            "run `fastcov coloc` again into a new folder, with --trait and its name."
        )

    def summary(self) -> str:
        """Describe the run as the command does.

        Returns:
            A few lines on what was found and what failed, with the most probable pairs.
        """
        lines = [
            *describe_colocalisation(self.info),
            *_format_top_pairs(self.pairs),
            *format_failures(self.failures),
            f"Tables and report.html are in {self.folder}.",
        ]
        return "\n".join(map(escape_control_codes, lines))

    def _read_table(self, name: ColocalisationTable) -> pl.DataFrame:
        path = self.folder / f"{name}.tsv"
        with report_read_errors(path):
            return scan_tsv(path, SCHEMAS[name]).collect()


def load_colocalisation(folder: FilePath) -> ColocalisationRun:
    """Load a finished colocalisation run.

    Args:
        folder: The `out` of `run_colocalisation` or `fastcov coloc`.

    Returns:
        The run, with the tables `pairs`, `signal_pairs` and `shared_sets`.
    """
    path = Path(folder) / INFO_FILE
    if not path.is_file():
        raise InputError(
            f"{folder} has no {INFO_FILE}. Run `fastcov coloc` into it to the end, or merge its shards."
        )
    with report_read_errors(path):
        info = msgspec.convert(json.loads(path.read_bytes()), ColocalisationInfo)
    return ColocalisationRun(Path(folder).absolute(), info)


def _format_top_pairs(pairs: pl.DataFrame) -> list[str]:
    tested_pairs = pairs.drop_nulls("probability").sort("probability", descending=True, maintain_order=True)
    if tested_pairs.is_empty():
        return []
    top_pairs = tested_pairs.head(_MAX_PRINTED_PAIRS)
    columns = {
        name: [f"{value:.3f}" if isinstance(value, float) else value or "" for value in top_pairs[name]]
        for name in ("locus", "source", "other_trait", "probability", "verdict", "shared_lead", "direction")
    }
    padded_columns = [
        [cell.ljust(max(map(len, [name, *cells]))) for cell in [name, *cells]]
        for name, cells in columns.items()
    ]
    return ["", *(f"  {'  '.join(row)}".rstrip() for row in zip(*padded_columns, strict=True)), ""]
