"""Genotypes from VCF and BCF files."""

from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fastcov.data.genotypes import check_genotype_count
from fastcov.data.ld_numba_fns import MISSING_CALL
from fastcov.errors import InputError
from fastcov.io.ld.genotypes import GenotypeBlock, GenotypeFile, import_extra, stack_columns
from fastcov.io.ld.variants import VariantRecord, build_variant_table
from fastcov.io.ref_columns import FROM_PANEL, mark_ref
from fastcov.io.region import Region, normalise_chromosome
from fastcov.io.text.files import make_truncation_error, report_read_errors

MAX_UNINDEXED_BYTES = 100_000_000
_PLOIDY_MARGIN = 250_000  # base pairs: enough variants that a diploid sample has two copies of one of them
_NO_ALLELE = -2  # cyvcf2's padding after a haploid call; a missing allele is -1


class VcfFile(GenotypeFile):
    """VCF or BCF. Each ALT allele is a variant. A file without an index is read once and cached in memory."""

    @property
    def files(self) -> list[Path]:
        index_paths = (Path(f"{self.path}{suffix}") for suffix in (".tbi", ".csi"))
        return [self.path, *(path for path in index_paths if path.is_file())]

    @cached_property
    def sample_ids(self) -> list[str]:
        with report_read_errors(self.path), self._open_reader() as reader:
            if not reader.samples:
                raise InputError(f"{self.path} has no sample columns. A panel needs genotypes.")
            return list(reader.samples)

    @cached_property
    def variants(self) -> pl.DataFrame:
        if not self._is_indexed:
            return self._contents[0]
        alleles = self.read_alleles(None, samples=[])
        return build_variant_table([describe_allele(record, allele) for record, allele in alleles], self.path)

    def read_region(self, region: Region, sample_indices: np.ndarray) -> GenotypeBlock:
        variants, genotypes = self._read_unscaled(region, sample_indices)
        if genotypes.dtype != np.int8 and "X" in region.chromosome_aliases:
            start = max(region.start - _PLOIDY_MARGIN, 0)
            padded_region = Region(region.chromosome, start, region.end + _PLOIDY_MARGIN)
            _, dosages = self._read_unscaled(padded_region, np.arange(len(self.sample_ids)))
            genotypes[_detect_haploid_samples(dosages)[sample_indices]] *= 2
        return variants, genotypes

    def read_alleles(
        self, region: Region | None, samples: list[str] | None = None
    ) -> Iterator[tuple[Any, int]]:
        """Yield each record in `region` once per ALT allele, with its index. Only `samples` are parsed."""
        with report_read_errors(self.path), self._open_reader(samples) as reader:
            records = reader
            chromosomes = [] if region is None else region.chromosome_aliases
            if region is not None and self._is_indexed:
                region = region.resolve_chromosome(set(map(normalise_chromosome, reader.seqnames)))
                chromosomes = [region.chromosome]
                contigs = [name for name in reader.seqnames if normalise_chromosome(name) in chromosomes]
                queries = [f"{contig}:{max(region.start, 1)}-{region.end}" for contig in contigs]
                records = (record for query in queries for record in reader(query))
            try:
                for record in records:
                    if region is None or (
                        region.start <= record.POS <= region.end
                        and normalise_chromosome(record.CHROM) in chromosomes
                    ):
                        yield from ((record, allele) for allele in range(1, len(record.ALT) + 1))
            except Exception as error:  # cyvcf2 raises nothing narrower
                raise make_truncation_error(self.path, str(error)) from error

    @property
    def _is_indexed(self) -> bool:
        return len(self.files) > 1

    @cached_property
    def _contents(self) -> GenotypeBlock:
        if self.path.stat().st_size > MAX_UNINDEXED_BYTES:
            raise InputError(
                f"{self.path} is too large to read without an index. Compress it with bgzip, then run "
                "`tabix -p vcf` on it, or `bcftools index` on a BCF."
            )
        return self._parse_genotypes(None, slice(None), len(self.sample_ids))

    def _open_reader(self, samples: list[str] | None = None) -> Any:
        return closing(import_extra("cyvcf2", "vcf").VCF(str(self.path), samples=samples))

    def _read_unscaled(self, region: Region, sample_indices: np.ndarray) -> GenotypeBlock:
        """Read genotypes without doubling the dosages of haploid samples."""
        if self._is_indexed:
            return self._parse_genotypes(region, sample_indices, len(sample_indices))
        variants, genotypes = self._contents
        rows = self._find_rows(region, len(sample_indices))
        return variants[rows], genotypes.T[np.ix_(rows, sample_indices)].T

    def _parse_genotypes(
        self, region: Region | None, sample_indices: np.ndarray | slice, sample_count: int
    ) -> GenotypeBlock:
        variants = []
        columns = []
        is_provisional = []
        for record, allele in self.read_alleles(region):
            is_provisional.append(record.INFO.get("PR") is True)  # PLINK's flag
            variants.append(describe_allele(record, allele))
            columns.append(self._count_allele(record, allele)[sample_indices])
            check_genotype_count(sample_count, len(columns))
        genotypes = stack_columns(columns, sample_count)
        if genotypes.dtype != np.int8:
            genotypes[genotypes == MISSING_CALL] = np.nan
        table = build_variant_table(variants, self.path)
        is_known = ~pl.Series(is_provisional, dtype=pl.Boolean)
        return mark_ref(table, FROM_PANEL, effect_is_ref=False, is_known=is_known), genotypes

    def _count_allele(self, record: Any, allele: int) -> np.ndarray:
        if "GT" not in record.FORMAT:
            if "DS" not in record.FORMAT:
                raise InputError(
                    f"{self.path} has neither GT nor DS at {record.POS}. A panel needs genotypes."
                )
            return record.format("DS")[:, allele - 1].astype(np.float32)
        calls = record.genotype.array()[:, :-1]
        first = calls[:, 0]
        second = np.where(
            calls[:, -1] == _NO_ALLELE, first, calls[:, -1]
        )  # haploid counts twice, as in PLINK
        counts = (first == allele).astype(np.int8) + (second == allele)
        counts[(first < 0) | (second < 0)] = MISSING_CALL
        return counts


def describe_allele(record: Any, allele: int) -> VariantRecord:
    """Describe the ALT allele of `record` whose index is `allele`, counting from 1."""
    return record.ID, record.CHROM, record.POS, record.ALT[allele - 1], record.REF


def _detect_haploid_samples(dosages: np.ndarray) -> np.ndarray:
    """Mask the samples whose `dosages` range from 0 to 1, as those of males on X may.

    DS does not record ploidy, but the mean dosage of haploid samples is half that of the others.
    """
    is_candidate = np.count_nonzero(dosages > 1, axis=1) == 0
    sample_count = len(is_candidate)
    if not 0.1 * sample_count <= is_candidate.sum() < sample_count:
        return np.zeros(sample_count, bool)
    filled = np.nan_to_num(dosages)
    af = filled[~is_candidate].mean(axis=0).clip(max=1.98) / 2
    if not 0.7 < filled[is_candidate].mean(axis=0).sum() / af.sum() < 1.3:
        return np.zeros(sample_count, bool)
    # Diploid against haploid. This excludes diploid samples that have no homozygous ALT call.
    log_likelihood_ratio = np.log(2) * filled.sum(axis=1) + np.log1p(-af).sum()
    return is_candidate & (log_likelihood_ratio < 0)
