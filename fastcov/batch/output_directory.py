"""A finished run, read back from its output directory."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import msgspec
import polars as pl

from fastcov.batch.gene_cache import load_genes
from fastcov.batch.locus_lookup import find_locus
from fastcov.batch.migration import Format1Tables, migrate_info
from fastcov.batch.store import FORMAT, READABLE_FORMATS, Store
from fastcov.batch.verification import verify_output_file
from fastcov.errors import InputError, escape_control_codes
from fastcov.io.annotations.genes import Genes
from fastcov.io.text.files import FilePath, report_read_errors
from fastcov.output import table_reader
from fastcov.output.run_info import RunInfo, describe_run
from fastcov.output.schemas import FILE_NAMES, SCHEMAS, TableName
from fastcov.output.table_files import scan_parquet_copy, scan_tsv
from fastcov.results.locus_result import LocusResult

_MAX_LISTED_FAILURES = 5


@dataclass(frozen=True, eq=False)
class Run:
    """A finished run. Its tables are polars data frames, and are read when they are first used.

    Attributes:
        folder: Its output directory.
        info: The contents of its run.json.
    """

    folder: Path
    info: RunInfo = field(repr=False)

    @cached_property
    def loci(self) -> pl.DataFrame:
        """A row for each locus, with its status and the reason for it."""
        return self._read_table("loci")

    @cached_property
    def signals(self) -> pl.DataFrame:
        """A row for each signal."""
        return self._read_table("signals")

    @cached_property
    def sets(self) -> pl.DataFrame:
        """A row for each member of each corrected set, most probable first."""
        return self._read_table("sets")

    @cached_property
    def variants(self) -> pl.DataFrame:
        """A row for each variant of each signal's locus."""
        return self._read_table("variants")

    @cached_property
    def possible(self) -> pl.DataFrame:
        """A row for each possible signal."""
        return self._read_table("possible")

    @cached_property
    def possible_variants(self) -> pl.DataFrame:
        """A row for each variant of each possible signal's locus."""
        return self._read_table("possible_variants")

    @cached_property
    def studies(self) -> pl.DataFrame:
        """A row for each signal in each study. It is empty unless there are several."""
        return self._read_table("studies")

    @cached_property
    def annotations(self) -> pl.DataFrame:
        """A row for each annotation, with its enrichment."""
        return self._read_table("annotations")

    @cached_property
    def phenotypes(self) -> pl.DataFrame:
        """A row for each phenotype, with its gene-level P and q-value. It is empty unless `run_qtl` made the run."""
        return self._read_table("phenotypes")

    @property
    def failures(self) -> dict[str, str]:
        """The reason for each locus that failed."""
        return dict(self.loci.filter(status="failed").select("locus", "reason").rows())

    @cached_property
    def genes(self) -> Genes | None:
        """The genes that the run was given."""
        return load_genes(self.folder, self.info)

    def scan_variants(self) -> pl.LazyFrame:
        """Open `variants` without reading it, so that it can be filtered first.

        Returns:
            A lazy frame.
        """
        return self._scan_table("variants")

    def view(self, locus: str | None = None) -> LocusResult:
        """Read one locus, for `fastcov.plot` to draw.

        Args:
            locus: Its name or trait, a position in it as CHR:POS, the id of a variant, or a lead's nearest gene. A
                run of one locus needs none.

        Returns:
            The locus's result.
        """
        variants = self.scan_variants()
        with report_read_errors(self.folder / FILE_NAMES["variants"]):
            name = find_locus(locus, self.loci, self.signals, variants, self.folder)
        (result,) = self.read_results([name])
        return result

    def read_results(self, loci: Collection[str] | None = None) -> Iterator[LocusResult]:
        """Read the loci that have a signal, one at a time.

        Args:
            loci: Their names. The default is all.

        Yields:
            Each one's result, as `view` gives it.
        """
        path = self.folder / FILE_NAMES["variants"]
        verify_output_file(path, self.info)

        def scan_table(name: TableName) -> pl.LazyFrame:
            if name != "variants" or loci is None or self.info["format"] != FORMAT:
                return self._scan_table(name)
            # Text would be parsed from its start for each selection.
            parquet_path = path.with_suffix(".parquet")
            verify_output_file(parquet_path, self.info)
            return scan_parquet_copy(parquet_path)

        with report_read_errors(path):
            yield from table_reader.read_results(scan_table, self.info["settings"], self.genes, loci)

    def summary(self) -> str:
        """Describe the run as the command does.

        Returns:
            A few lines on what was found and what failed.
        """
        lines = [*describe_run(self.info), *format_failures(self.failures)]
        return "\n".join(map(escape_control_codes, [*lines, f"Tables and report.html are in {self.folder}."]))

    def _read_table(self, name: TableName) -> pl.DataFrame:
        table = self._scan_table(name)
        if not (self.folder / FILE_NAMES[name]).exists():
            return table.collect()
        with report_read_errors(self.folder / FILE_NAMES[name]):
            return table.collect()

    def _scan_table(self, name: TableName) -> pl.LazyFrame:
        if self.info["format"] == FORMAT:
            return self._scan_file(name)
        return Format1Tables(self.folder, self.info, self._scan_file).scan_table(name)

    def _scan_file(self, name: TableName) -> pl.LazyFrame:
        is_written = {
            "studies": "studies" in self.info["inputs"],
            "annotations": bool(self.info["annotations"]),
            "phenotypes": "fdr" in self.info["settings"],
        }
        if not is_written.get(name, True):
            return pl.LazyFrame(schema=dict(SCHEMAS[name]))
        path = self.folder / FILE_NAMES[name]
        verify_output_file(path, self.info)
        return scan_tsv(path, SCHEMAS[name]) if path.suffix == ".tsv" else pl.scan_parquet(path, glob=False)


@dataclass(frozen=True)
class ShardRun:
    """What one shard did. Its tables come from `merge`.

    Attributes:
        folder: Its output directory.
        n_loci: The number of loci in the shard.
        failures: The reason for each of them that failed.
        unit: What `n_loci` counts, as the summary names it.
    """

    folder: Path
    n_loci: int
    failures: dict[str, str]
    unit: str = "Loci"

    def summary(self) -> str:
        """Describe the shard as the command does.

        Returns:
            A few lines on what failed and what comes next.
        """
        lines = [
            f"{self.unit} in this shard: {self.n_loci - len(self.failures):,} done, {len(self.failures):,} failed.",
            *format_failures(self.failures),
            f"They are in {self.folder}. When every shard has ended, `fastcov merge` makes the tables.",
        ]
        return "\n".join(map(escape_control_codes, lines))


def load_run(folder: FilePath) -> Run:
    """Load a finished run, made by this release or any earlier one.

    Args:
        folder: The `out` of `run`, `merge` or `fastcov locus`.

    Returns:
        The run. Its tables, such as `signals` and `sets`, are polars data frames that are read when first used.
    """
    path = Path(folder) / "run.json"
    if not path.is_file():
        Store(folder)
        raise InputError(f"The run in {folder} has not finished. Run it again, or merge its shards.")
    with report_read_errors(path):
        values = json.loads(path.read_bytes())
    if not isinstance(values, dict) or values.get("format") not in READABLE_FORMATS:
        raise InputError(f"{path} is not of format {FORMAT}. If a later release wrote it, upgrade fastcov.")
    try:
        info = msgspec.convert(values, RunInfo) if values["format"] == FORMAT else migrate_info(values)
    except (msgspec.ValidationError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}). `fastcov merge {folder}` writes it again.") from None
    return Run(Path(folder).absolute(), info)


def format_failures(failures: dict[str, str]) -> list[str]:
    """Give a line for each of the first `failures`, which map a task's key to its reason."""
    lines = [f"FAILED {locus}: {reason}" for locus, reason in failures.items()]
    if len(lines) <= _MAX_LISTED_FAILURES:
        return lines
    return [*lines[:_MAX_LISTED_FAILURES], f"... and {len(lines) - _MAX_LISTED_FAILURES:,} more failed."]
