"""Parse a GTF, GFF3 or BED file into a table of genes. The format is detected from the content."""

import re
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from fastcov.errors import InputError
from fastcov.io.region import find_interval_columns, normalise_chromosome, parse_position
from fastcov.io.text.cells import WHITESPACE, map_categories, normalise_header, parse_numbers, split_line
from fastcov.io.text.files import read_text_blocks
from fastcov.io.text.lines import LineFilter, SkipReason, log_skipped_lines, resembles_row

_GFF_FIELDS = ("chromosome", "source", "feature", "start", "end", "score", "strand", "phase", "attributes")
_BED_FIELDS = (
    *("chromosome", "start", "end", "name", "score", "strand"),
    *("thick_start", "thick_end", "rgb", "block_count", "block_sizes", "block_starts"),
)
_NAME_HEADERS = ("name", "genename", "symbol", "genesymbol", "hgncsymbol", "gene", "geneid")
_FASTA_LINE = r"^(>.*|[A-Za-z*-]+)$"  # a GFF3 may end with sequences
_MAX_TITLE_LINES = 20
_REFSEQ_CHROMOSOME = re.compile(r"NC_0000(\d\d)\.\d+")  # the human chromosomes; 23 and 24 are X and Y
_EXON_COLUMNS = ("exon_starts", "exon_ends")
_GENE_COLUMNS = ("name", "chromosome", "start", "end", "strand", *_EXON_COLUMNS)


class _Layout(NamedTuple):
    """The separator, the name of each column, and the line number and text of the first row."""

    separator: str
    fields: tuple[str, ...]
    first_number: int
    first_row: str


def read_gene_table(path: Path) -> pl.DataFrame:
    """Return a row for each gene in the file at `path`, in order of position."""
    line_filter = LineFilter(path)
    blocks = (lines for lines in map(line_filter.select_lines, read_text_blocks(path)) if lines.height)
    first_block = next(blocks, pl.DataFrame())
    layout = _detect_layout(first_block, line_filter)
    is_gff = layout.fields == _GFF_FIELDS
    line_count = 0
    has_sequences = False
    tables = []
    for block in chain([first_block.filter(pl.col("number") >= layout.first_number)], blocks):
        is_header = block["text"] == line_filter.header_line
        for number, line in block.filter(is_header).iter_rows():
            line_filter.skip_line(SkipReason.HEADER, number, line)
        lines = block.filter(~is_header)
        line_count += lines.height
        follows_fasta_header = lines["text"].str.starts_with(">").cum_max() | has_sequences
        has_sequences = bool(follows_fasta_header.any())
        lines = lines.filter(~(follows_fasta_header & lines["text"].str.contains(_FASTA_LINE)))
        rows = _parse_lines(path, lines, layout)
        tables.append(_extract_attributes(rows) if is_gff else _convert_bed(rows))
    records = pl.concat(tables)
    if is_gff:
        records = _convert_gff3(records) if records["id"].count() else _convert_gtf(records)
        if records["is_coding"].any():
            records = records.filter("is_coding")
    unnamed_numbers = (
        records.filter(pl.col("name").is_null())["numbers"].explode().drop_nulls().unique().sort()
    )
    records = records.drop_nulls("name")
    if records.is_empty():
        raise InputError(
            f"{path} names no gene. Give a GTF with gene_id, a GFF3 with gene features, or a BED with names in "
            "its fourth column."
        )
    line_filter.log_counts(lambda line: resembles_row(line, layout.first_row, layout.separator))
    if len(unnamed_numbers):
        log_skipped_lines(path, SkipReason.NO_NAME, len(unnamed_numbers), f"line {unnamed_numbers[0]:,}")
    used_line_count = records["numbers"].explode().n_unique()
    log_skipped_lines(path, SkipReason.OTHER_FEATURE, line_count - used_line_count - len(unnamed_numbers))
    return _merge_records(records)


def _detect_layout(lines: pl.DataFrame, line_filter: LineFilter) -> _Layout:
    """Find the first row, by the header above it or by its start and end, and count the lines above it."""
    head = lines.head(_MAX_TITLE_LINES).rows()
    for index, (number, line) in enumerate(head):
        for separator in ("\t", ";", ",", WHITESPACE):
            header_fields = _parse_header(split_line(head[index - 1][1], separator)) if index else None
            is_position = [parse_position(cell) is not None for cell in split_line(line, separator)]
            if len(is_position) >= len(_GFF_FIELDS) and is_position[1:5] == [False, False, True, True]:
                fields: tuple[str, ...] = _GFF_FIELDS
            elif header_fields or is_position[1:3] == [True, True]:
                fields = header_fields or _BED_FIELDS
            else:
                continue
            for title in head[: index - bool(header_fields)]:
                line_filter.skip_title(title[0], title[1], line, separator)
            if header_fields:
                line_filter.header_line = head[index - 1][1]
                line_filter.skip_line(SkipReason.HEADER, *head[index - 1])
            return _Layout(separator, fields, number, line)
    raise InputError(
        f"{line_filter.path} is not a GTF, GFF3 or BED file of genes. Give one of those, or lines of chromosome, "
        "start, end and name."
    )


def _parse_header(cells: list[str]) -> tuple[str, ...] | None:
    """Name the columns of a table of genes. Those without a known header keep their meaning in a BED file."""
    headers = list(map(normalise_header, cells))
    interval_indices = find_interval_columns(headers)
    if interval_indices is None:
        return None
    known_fields = dict(zip(interval_indices, _BED_FIELDS, strict=False))
    for name, candidates in (("name", _NAME_HEADERS), ("strand", ("strand",))):
        indices = [headers.index(candidate) for candidate in candidates if candidate in headers]
        known_fields |= dict.fromkeys(indices[:1], name)
    other_fields = (name for name in _BED_FIELDS if name not in known_fields.values())
    column_count = max(len(headers), len(_BED_FIELDS))
    return tuple(known_fields.get(index) or next(other_fields, str(index)) for index in range(column_count))


def _parse_lines(path: Path, lines: pl.DataFrame, layout: _Layout) -> pl.DataFrame:
    last_index = len(layout.fields) - 1
    text = lines["text"]
    if layout.separator != "\t":  # the last field, the attributes, may contain the separator
        rows = (split_line(line, layout.separator) for line in text)
        text = pl.Series(
            [
                "\t".join([*row[:last_index], (layout.separator or " ").join(row[last_index:])])
                for row in rows
            ],
            dtype=pl.String,
        )
    cells = text.str.replace_all('"', "", literal=True).str.split_exact("\t", last_index)
    table = cells.struct.rename_fields(layout.fields).struct.unnest()
    table = table.select(pl.all().str.strip_chars().replace("", None))
    start, end = (
        parse_numbers(table[name], f"The {name} column of {path}", counts=True).cast(pl.Int64, strict=False)
        for name in ("start", "end")
    )
    chromosomes = map_categories(table["chromosome"], _parse_chromosome)
    invalid_lines = lines.filter((end < start).fill_null(True) | chromosomes.is_null())
    if invalid_lines.height:
        number, line = invalid_lines.row(0)
        raise InputError(
            f"Line {number:,} of {path}, {line[:60]!r}, lacks a chromosome, or a start and then an end. Correct "
            "it, or remove it."
        )
    strand = pl.when(pl.col("strand").is_in(["+", "-"])).then("strand")
    return table.with_columns(chromosomes, lines["number"], start=start, end=end, strand=strand)


def _convert_bed(rows: pl.DataFrame) -> pl.DataFrame:
    """BED starts are 0-based. Only BED12 has exons."""
    sizes, offsets = (
        pl.col(name).str.extract_all(r"\d+").cast(pl.List(pl.Int64), strict=False)
        for name in ("block_sizes", "block_starts")
    )
    exon_count = sizes.list.len()
    has_exons = (exon_count == offsets.list.len()) & (pl.col("block_count") == exon_count.cast(pl.String))
    exon_sizes = pl.when(has_exons).then(sizes)
    exon_starts = pl.when(has_exons).then(offsets) + pl.col("start")
    return rows.with_columns(
        numbers=pl.concat_list("number"),
        name=pl.col("name").replace(".", None),
        start=pl.col("start") + 1,
        end=pl.max_horizontal("end", pl.col("start") + 1),
        exon_starts=exon_starts + 1,
        exon_ends=exon_starts + exon_sizes,
    )


def _extract_attributes(rows: pl.DataFrame) -> pl.DataFrame:
    """GTF writes `key "value";` and GFF3 `key=value;`."""

    def extract_value(key: str, delimiter: str = "[ =]") -> pl.Expr:
        return pl.col("attributes").str.extract(rf"(?i)(?:^|;) *(?:{key}){delimiter} *([^;]*[^; ])")

    rows = rows.with_columns(pl.col("feature").str.to_lowercase())
    return rows.filter(pl.col("feature").str.contains("(gene|rna|transcript|exon|^cds)$")).select(
        *("number", "chromosome", "feature", "start", "end", "strand"),
        id=extract_value("ID", "="),
        parent=extract_value("Parent", "="),
        gene_id=extract_value("gene_id"),
        transcript_id=extract_value("transcript_id"),
        name=pl.coalesce(extract_value("gene_name"), extract_value("Name", "="), extract_value("gene")),
        is_coding=extract_value("gene_type|gene_biotype|biotype").str.to_lowercase() == "protein_coding",
    )


def _convert_gtf(features: pl.DataFrame) -> pl.DataFrame:
    """Return a record for each transcript, since a GTF need not have rows for its genes."""
    is_exon = pl.col("feature") == "exon"
    features = features.with_columns(
        name=pl.col("name").drop_nulls().first().over("gene_id").fill_null(pl.col("gene_id")),
        is_coding=pl.col("is_coding").any().over("gene_id"),
    )
    return features.group_by("name", "chromosome", "strand", "is_coding", "gene_id", "transcript_id").agg(
        pl.col("start").min(),
        pl.col("end").max(),
        numbers="number",
        exon_starts=pl.col("start").filter(is_exon),
        exon_ends=pl.col("end").filter(is_exon),
    )


def _convert_gff3(features: pl.DataFrame) -> pl.DataFrame:
    """An exon's parents are transcripts, or else the gene itself."""
    is_exon = pl.col("feature") == "exon"
    is_root = pl.col("parent").is_null()
    features = features.filter(pl.col("feature") != "cds")
    children = features.filter(~is_root).with_columns(pl.col("parent").str.split(",")).explode("parent")
    transcript_genes = children.filter(~is_exon).select("chromosome", parent="id", gene="parent")
    exons = (
        children.filter(is_exon)
        .join(transcript_genes, on=["chromosome", "parent"], how="left")
        .group_by("chromosome", id=pl.coalesce("gene", "parent"))
        .agg(exon_starts="start", exon_ends="end", numbers="number")
    )
    genes = features.filter(is_root & ~is_exon).join(exons, on=["chromosome", "id"], how="left")
    genes = genes.with_columns(numbers=pl.concat_list("number", pl.col("numbers").fill_null([])))
    names = genes["name"].fill_null(genes["id"].str.replace("^gene[:-]", ""))
    return genes.with_columns(name=pl.Series([name and unquote(name) for name in names], dtype=pl.String))


def _parse_chromosome(name: str) -> str:
    match = _REFSEQ_CHROMOSOME.fullmatch(name)
    return normalise_chromosome(match[1] if match else name)


def _cluster_overlaps(rows: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Sort `rows`, and give the same `cluster` number to overlapping rows with equal `keys`."""
    previous_max_end = pl.col("end").cum_max().shift().over(keys)
    starts_cluster = (pl.col("start") > previous_max_end).fill_null(True)
    return rows.sort(*keys, "start").with_columns(cluster=starts_cluster.cum_sum())


def _merge_records(records: pl.DataFrame) -> pl.DataFrame:
    """Merge overlapping records of one name into a gene, with the union of their exons. Distant copies stay apart."""
    keys = ["name", "chromosome", "strand"]
    span = (pl.col("start").min(), pl.col("end").max())
    records = _cluster_overlaps(records.select(_GENE_COLUMNS), keys).rename({"cluster": "gene"})
    exons = records.select("gene", start="exon_starts", end="exon_ends")
    exons = exons.filter(pl.col("start").list.len() > 0).explode("start", "end")
    exons = _cluster_overlaps(exons, ["gene"]).group_by("gene", "cluster").agg(*span)
    exons = exons.sort("cluster").group_by("gene").agg(exon_starts="start", exon_ends="end")
    genes = records.group_by("gene", *keys).agg(*span).join(exons, on="gene", how="left")
    genes = genes.with_columns(pl.col(_EXON_COLUMNS).fill_null([])).select(_GENE_COLUMNS)
    return genes.sort("chromosome", "start", "end", "name", "strand").rechunk()
