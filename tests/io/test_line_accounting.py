"""Each line of an input file is used, or counted under a reason, or an error."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from fastcov.errors import InputError
from fastcov.io import Region, read_priors, read_sumstats
from fastcov.io.annotations.gene_files import read_gene_table
from fastcov.io.annotations.intervals import as_intervals, read_bed
from fastcov.io.annotations.reader import read_annotations
from fastcov.io.ld.haplotypes import _read_legend
from fastcov.io.ld.plink import _read_bim, _read_pvar, _read_sample_ids
from fastcov.io.ld.samples import read_sample_list
from fastcov.io.region_files import read_regions
from fastcov.io.set_files import read_sets

LOCI = [Region("1", 1, 10**6)]
POSITIONS = range(10_000, 30_000, 1000)
NAMES = ["peak", "peak", "end", "track", "#N/A", "#1", "NA", "total", '"a', 'b"']
NON_DATA_LINES = [
    "",
    "  ",
    "\t\t\t",
    "# peaks from start to end",
    "# chrom start end",
    "##source=test",
    "track name=peaks",
]


def read_sumstats_positions(path):
    sumstats = read_sumstats(path)
    return [*sumstats.table["position"], *[None] * sumstats.dropped.get("without a usable statistic", 0)]


def read_annotation_positions(path):
    tested = pl.DataFrame(schema={"position": pl.Int32})
    return read_annotations([path], LOCI, tested).tables[0].table["position"]


@dataclass
class Reader:
    """A layout whose rows have a `name` and are told apart by `position`, and a function that reads those."""

    header: str
    row_template: str
    read_positions: Callable[[Path], object]

    def format_row(self, name, position):
        return self.row_template.replace(" ", "\t").format(name=name, position=position).replace("~", " ")

    @property
    def header_lines(self):
        return [self.header.replace(" ", "\t")] if self.header else []


READERS = {
    "sumstats": Reader("id chr pos z", "{name} 1 {position} 2.5", read_sumstats_positions),
    "bed": Reader("", "chr1 5 {position} {name}", lambda path: read_bed(path, as_intervals(LOCI))["end"]),
    "gene bed": Reader("", "chr1 5 {position} {name}{position}", lambda path: read_gene_table(path)["end"]),
    "gene table": Reader(
        "name chr start end", "{name}~{position} 1 5 {position}", lambda path: read_gene_table(path)["end"]
    ),
    "gtf": Reader(
        "",
        '1 {name} exon 5 {position} . + . gene_id~"G{position}";',
        lambda path: read_gene_table(path)["end"],
    ),
    "regions": Reader(
        "name chr start end", "{name} 1 5 {position}", lambda path: [row.end for row in read_regions(path)]
    ),
    "bare regions": Reader(
        "", "X 500 {position} {name}", lambda path: [row.end for row in read_regions(path)]
    ),
    "priors": Reader(
        "id chr pos prior", "{name} 1 {position} 0.5", lambda path: read_priors(path).table["position"]
    ),
    "annotations": Reader("id chr pos coding", "{name} 1 {position} 1", read_annotation_positions),
    "sets": Reader("id chr pos set", "{name} 1 {position} 1", lambda path: read_sets(path)["position"]),
    "bim": Reader("", "1 {name} 0 {position} A G", lambda path: _read_bim(path)["position"]),
    "pvar": Reader(
        "#CHROM POS ID REF ALT", "1 {position} {name} A G", lambda path: _read_pvar(path)["position"]
    ),
    "fam": Reader("", "{name} {position} 0 0 1 -9", _read_sample_ids),
    "psam": Reader("#FID IID SEX", "{name} {position} 1", _read_sample_ids),
    "legend": Reader(
        "id position a0 a1", "{name} {position} A G", lambda path: _read_legend(path)["position"]
    ),
    "samples": Reader(
        "",
        "{name} {position}",
        lambda path: read_sample_list(path, set(map(str, POSITIONS))) & set(map(str, POSITIONS)),
    ),
}
property_settings = settings(
    max_examples=20,
    phases=[Phase.generate],  # shrinking a failure takes minutes
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def read_with_counts(reader, lines, path, caplog):
    """Return the positions that were read, and the number of skipped lines for each logging level."""
    path.write_text("".join(f"{line}\n" for line in lines))
    caplog.clear()
    with caplog.at_level(logging.DEBUG, "fastcov"):
        positions = list(reader.read_positions(path))
    counts = dict.fromkeys((logging.DEBUG, logging.INFO, logging.WARNING), 0)
    for record in caplog.records:
        counts[record.levelno] += getattr(record, "skipped_line_count", 0)
    return positions, counts


@pytest.mark.parametrize("reader_name", READERS)
@property_settings
@given(st.lists(st.tuples(st.sampled_from(NAMES), st.booleans()), min_size=1, max_size=6), st.data())
def test_unused_row_is_reported(reader_name, tmp_path, caplog, rows, data):
    reader = READERS[reader_name]
    lines = [
        reader.format_row(name, "NA" if is_missing and index % 3 == 0 else POSITIONS[index])
        for index, (name, is_missing) in enumerate(rows)
    ]
    lines.append(reader.format_row("last", POSITIONS[-1]))
    header_index = data.draw(st.sampled_from([0, 0, 0, 1]))
    lines[header_index:header_index] = reader.header_lines
    try:
        positions, counts = read_with_counts(reader, lines, tmp_path / "input.txt", caplog)
    except InputError as error:
        assert "input.txt" in str(error)  # noqa: PT017
    else:
        assert len(positions) + sum(counts.values()) == len(lines)
        assert len(positions) + counts[logging.WARNING] == len(rows) + 1


@pytest.mark.parametrize("reader_name", READERS)
@property_settings
@given(st.lists(st.sampled_from(["peak", "end", "track"]), min_size=1, max_size=6), st.data())
def test_non_data_lines_change_no_row(reader_name, tmp_path, caplog, names, data):
    reader = READERS[reader_name]
    lines = reader.header_lines + list(map(reader.format_row, names, POSITIONS, strict=False))
    for line in data.draw(st.lists(st.sampled_from(NON_DATA_LINES + reader.header_lines), max_size=4)):
        min_index = 0 if line in NON_DATA_LINES else lines.index(line) + 1
        lines.insert(data.draw(st.integers(min_index, len(lines))), line)
    positions, counts = read_with_counts(reader, lines, tmp_path / "input.txt", caplog)
    assert sorted(map(int, positions)) == list(POSITIONS[: len(names)])
    assert (counts[logging.DEBUG], counts[logging.WARNING]) == (len(lines) - len(names), 0)


@pytest.mark.parametrize("reader_name", READERS)
def test_nul_bytes_raise_with_line_number(reader_name, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("fastcov.io.text.files._BLOCK_CHARACTERS", 100)
    reader = READERS[reader_name]
    lines = reader.header_lines + [reader.format_row(f"v{position}", position) for position in POSITIONS]
    lines[16] = lines[16][:3] + "\0" * 40 + lines[16][3:]
    with pytest.raises(InputError, match=r"input\.txt is damaged.*NUL bytes at line 17"):
        read_with_counts(reader, lines, tmp_path / "input.txt", caplog)


@pytest.mark.parametrize(
    "reader_name", ["sumstats", "regions", "priors", "annotations", "gene table", "legend"]
)
def test_spreadsheet_error_value_is_not_a_comment(reader_name, tmp_path, caplog):
    reader = READERS[reader_name]
    lines = [*reader.header_lines, reader.format_row("#N/A", 10_000), reader.format_row("#REF!", 11_000)]
    assert read_with_counts(reader, lines, tmp_path / "input.txt", caplog)[0] == [10_000, 11_000]


@pytest.mark.parametrize("header", ["", "chromosome start end name / "])
def test_incomplete_first_gene_raises(write, header):
    with pytest.raises(InputError, match=r"Line \d.*GENE1"):
        read_gene_table(write(f"{header}1 NA 900 GENE1 / 1 1000 2000 GENE2"))


def test_ragged_line_number_includes_skipped_lines(write):
    with pytest.raises(InputError, match="Line 7 "):
        read_sumstats(write(b'id,z,note\n\n# remark\na,1,"x\ny"\nid,z,note\nb,2,x,y\n'))


@pytest.mark.parametrize(
    "row",
    ["chr1\t1 002 200\t1 004 200", "1;1\u00a0002\u00a0200;1\u00a0004\u00a0200", "1.0e+00 1002200 1004200"],
)
def test_bed_number_notations(write, row):
    path = write(f"{row}\n{row}\n".encode(), "a.bed")
    assert read_bed(path, as_intervals([Region("1", 1, 10**7)])).rows() == [("1", 1_002_201, 1_004_200)] * 2


def test_rows_in_no_set_are_counted(tmp_path, caplog):
    lines = ["id,chr,pos,set", "u,1,5,1.0", "v,1,6,-1.0", "w,1,7,"]
    positions, counts = read_with_counts(READERS["sets"], lines, tmp_path / "input.txt", caplog)
    assert (positions, counts[logging.DEBUG]) == ([5], 3)
