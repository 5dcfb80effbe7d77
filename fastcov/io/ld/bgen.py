"""Genotypes from BGEN files."""

import os
import threading
from collections.abc import Generator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fastcov.io.ld.genotypes import GenotypeBlock, GenotypeFile, downcast_dosages, import_extra, stack_columns
from fastcov.io.ld.variants import build_variant_table
from fastcov.io.region import Region
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.text.files import report_read_errors


class BgenFile(GenotypeFile):
    """BGEN, read as dosages, through its .bgi index if it has one. Multi-allelic variants are skipped."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._readers_by_pid: dict[int, tuple[Any, threading.Lock]] = {}

    @property
    def files(self) -> list[Path]:
        companions = (self.path.with_suffix(".sample"), self.path.with_suffix(".bgen.bgi"))
        return [self.path, *(path for path in companions if path.is_file())]

    @cached_property
    def sample_ids(self) -> list[str]:
        with report_read_errors(self.path), self._open_reader() as reader:
            return list(reader.samples)

    @cached_property
    def variants(self) -> pl.DataFrame:
        return parse_fields(self._raw_variants, self.path)

    def read_region(self, region: Region, sample_indices: np.ndarray) -> GenotypeBlock:
        variants = []
        columns = []
        with (
            report_read_errors(self.path),
            closing(self._read_records(self._find_rows(region, len(sample_indices)), region)) as records,
        ):
            for record in records:
                if len(record.alleles) != 2:
                    continue
                other_allele, effect_allele = record.alleles
                variants.append((record.rsid, record.chrom, record.pos, effect_allele, other_allele))
                # A haploid call counts twice, as in PLINK.
                copies = np.where(record.ploidy[sample_indices] == 1, np.float32(2), np.float32(1))
                columns.append(record.alt_dosage[sample_indices] * copies)
        dosages = stack_columns(columns, len(sample_indices))
        return build_variant_table(variants, self.path), downcast_dosages(dosages)

    @cached_property
    def _raw_variants(self) -> pl.DataFrame:
        with report_read_errors(self.path), self._open_reader() as reader:
            return pl.DataFrame(
                {"id": reader.rsids(), "chromosome": reader.chroms(), "position": reader.positions()}
            )

    def _open_reader(self) -> Any:
        sample_path = next((str(path) for path in self.files if path.suffix == ".sample"), "")
        return import_extra("bgen", "bgen").BgenReader(str(self.path), sample_path, delay_parsing=True)

    def _read_records(self, rows: np.ndarray, region: Region) -> Generator[Any]:
        if self.files[-1].suffix == ".bgi":
            with self._open_reader() as reader:
                for chromosome in self._raw_variants["chromosome"].gather(rows).unique(maintain_order=True):
                    yield from reader.fetch(chromosome, region.start, region.end)
            return
        # Without an index, a new reader scans the whole file, so each process reuses one.
        pid = os.getpid()
        if pid not in self._readers_by_pid:
            self._readers_by_pid[pid] = (self._open_reader(), threading.Lock())
        reader, lock = self._readers_by_pid[pid]
        with lock:
            yield from (reader[row] for row in rows.tolist())
