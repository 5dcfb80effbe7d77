"""Phased haplotypes, from a VCF or from IMPUTE's hap and legend files."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from fastcov.data.genotypes import check_genotype_count
from fastcov.errors import InputError
from fastcov.io.ld.genotypes import GenotypeBlock, stack_columns
from fastcov.io.ld.panel import Genotypes
from fastcov.io.ld.variants import build_variant_table
from fastcov.io.ld.vcf import VcfFile, describe_allele
from fastcov.io.region import MAX_POSITION, Region
from fastcov.io.sumstats.columns import find_columns
from fastcov.io.sumstats.fields import parse_fields
from fastcov.io.sumstats.formats import KNOWN_HEADERS, PLAIN_TABLE
from fastcov.io.text.files import FilePath, find_first_existing, make_truncation_error, read_text_blocks
from fastcov.io.text.lines import LineFilter
from fastcov.io.text.open_table import open_table

_LEGEND_COLUMNS = ("id", "position", "effect_allele", "other_allele")


def read_haplotypes(path: FilePath, region: Region | str | None = None) -> Genotypes:
    """Read phased haplotypes.

    Args:
        path: A phased VCF or BCF, or a .hap with its .legend beside it.
        region: The part to read, as CHR:FROM-TO. A legend names no chromosome, so only the positions apply to it.

    Returns:
        A `matrix` of haplotypes × variants, as 0 and 1, with its `variants`.
    """
    path = Path(path)
    region = None if region is None else Region.parse(region)
    is_vcf = re.search(r"\.(vcf(\.b?gz)?|bcf)$", path.name)
    variants, haplotypes = _read_vcf(path, region) if is_vcf else _read_hap(path, region)
    if not variants.height:
        scope = f" in {region}" if region else ""
        raise InputError(f"{path} has no variant{scope}. Check the region.")
    return Genotypes(haplotypes, variants)


def _read_vcf(path: Path, region: Region | None) -> GenotypeBlock:
    file = VcfFile(path)
    variants = []
    columns = []
    for record, allele in file.read_alleles(region):
        # For each sample: its two alleles, and whether they are phased.
        calls = record.genotype.array() if "GT" in record.FORMAT else np.empty((0, 0))
        is_diploid = calls.shape[1] == 3 and calls.min() >= 0
        if not is_diploid or ((calls[:, 0] != calls[:, 1]) & (calls[:, 2] == 0)).any():
            raise InputError(
                f"{path} has an unphased, haploid or missing call at {record.CHROM}:{record.POS}. "
                "Haplotypes need phased calls such as 0|1 throughout."
            )
        variants.append(describe_allele(record, allele))
        columns.append((calls[:, :2] == allele).ravel().astype(np.int8))
        check_genotype_count(2 * len(calls), len(columns))
    return build_variant_table(variants, path), stack_columns(columns, 2 * len(file.sample_ids))


def _read_hap(path: Path, region: Region | None) -> GenotypeBlock:
    prefix = re.sub(r"\.(haps?|legend|sample)(\.gz)?$", "", str(path))

    def find_companion(*suffixes: str) -> Path:
        return find_first_existing(
            [Path(prefix + suffix + compression) for suffix in suffixes for compression in ("", ".gz")]
        )

    hap_path = find_companion(".hap", ".haps")
    variants = _read_legend(find_companion(".legend"))
    bounds = (region.start, region.end) if region else (0, MAX_POSITION)
    is_in_region = variants["position"].is_between(*bounds)
    line_filter = LineFilter(hap_path)
    blocks = (line_filter.select_lines(block)["text"] for block in read_text_blocks(hap_path))
    lines = pl.concat([pl.Series("text", dtype=pl.String), *blocks])
    line_filter.log_counts()
    if len(lines) != variants.height:
        raise make_truncation_error(
            hap_path, f"it has {len(lines):,} rows, and its legend has {variants.height:,}"
        )
    lines = lines.filter(is_in_region).str.replace_many(list(' \t,;"'), [""])
    if lines.str.len_bytes().n_unique() > 1 or lines.str.contains("[^01]").any():
        raise InputError(f"{hap_path} must have rows of equal length that hold only 0 and 1.")
    columns = [np.frombuffer(line.encode(), np.int8) - ord("0") for line in lines]
    return variants.filter(is_in_region), stack_columns(columns, 0)


def _read_legend(path: Path) -> pl.DataFrame:
    legend = open_table(path, KNOWN_HEADERS)
    columns = find_columns(legend, PLAIN_TABLE, {})
    if not set(_LEGEND_COLUMNS) <= set(columns):
        raise InputError(f"{path} is not a legend: its header must be id position a0 a1.")
    variants = parse_fields(legend.read_columns({name: columns[name][0] for name in _LEGEND_COLUMNS}), path)
    if variants["position"].has_nulls():
        row_number = variants["position"].is_null().arg_true()[0] + 1
        raise InputError(f"Row {row_number:,} of {path} has no position. Give one for every variant.")
    return variants
