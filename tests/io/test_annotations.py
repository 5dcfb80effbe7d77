import gzip

import polars as pl
import pytest

from fastcov import InputError
from fastcov.io import Region, open_panel
from fastcov.io.annotations.reader import read_annotations

VARIANTS = pl.DataFrame(
    {"id": ["a", "b", "c", "d"], "chromosome": "X", "position": [100, 101, 200, 201]}
    | {"effect_allele": "A", "other_allele": "G"}
)
HEADER = "CHR BP SNP A1 A2 CM base coding score\n"
ROWS = ["23 100 a A G 0 1 1 0.5\n", "23 101 b G A 0 1 0 1.5\n", "23 200 c T C 0 1 0 4\n"]


def read_annotation_values(directory, files):
    for name, text in files.items():
        (directory / name).write_bytes(
            gzip.compress(text.encode()) if name.endswith(".gz") else text.encode()
        )
    region = Region("X", 50, 500)
    annotations = read_annotations([directory / name for name in files], [region], VARIANTS)
    table = annotations.select_locus(region, VARIANTS).lookup_values(VARIANTS)
    return dict(zip(annotations.names, table.T.tolist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "chrX\t100\t200\nchr1\t0\t999\n",
        "browser hide all\ntrack name=x\n# peaks\nchrX\t100\t200\tone\t0\t+\nchrX\t110\t120\ttwo\t0\t-\n",
        "name,chrom,start,end\r\none,23,100,200\r\n",
        "X 100 200 only\n",
    ],
)
def test_bed_starts_are_zero_based(tmp_path, text):
    assert read_annotation_values(tmp_path, {"open.bed.gz": text}) == {"open": [0, 1, 1, 0]}


def test_tables_match_either_strand_and_concatenate(tmp_path):
    other_alleles = "23 201 d A C 0 1 1 99\n"
    files = {
        "1.annot": HEADER + ROWS[0] + "1 5 e A G 0 1 1 9\n",
        "2.annot.gz": HEADER + "".join(ROWS[1:]) + other_alleles,
    }
    values = read_annotation_values(tmp_path, files)
    assert values == {"coding": pytest.approx([1, 0, 0, 1 / 3]), "score": [0.5, 1.5, 4, 2]}
    assert read_annotation_values(tmp_path, {"ids.csv": "rsid,coding\nd,TRUE\nb,FALSE\n"}) == {
        "coding": [0.5, 0, 0.5, 1]
    }


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.bed": "X\t200\t100\n"}, "an end that is no less"),
        ({"a.bed": "X\t100\n"}, "not a BED file"),
        ({"a.txt": "X\t100\t200\n"}, "must end in .bed"),
        ({"a.txt": HEADER + ROWS[0]}, "only 1 of the 4"),
        ({"a.txt": "SNP gene\na ABC\nb DEF\n"}, "no column of numbers"),
        ({"a.txt": "SNP P\na 0.1\nb 0.2\n"}, "count the data twice"),
        ({"a.txt": HEADER + "".join(ROWS), "coding.bed": "X\t1\t2\n"}, "named coding"),
    ],
)
def test_invalid_annotations_raise(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_annotation_values(tmp_path, files)


def test_text_columns_are_ignored_with_warning(tmp_path, caplog):
    text = "SNP gene coding\na ABC 1\nb 44811 0\nc . 0\nd DEF 1\n"
    assert read_annotation_values(tmp_path, {"a.txt": text}) == {"coding": [1, 0, 0, 1]}
    assert "as they hold text: gene" in caplog.text
    with pytest.raises(InputError, match=r"Column coding .* not a number"):
        read_annotation_values(tmp_path, {"a.txt": text.replace(". 0", ". about0")})


def test_thin_annotations_follow_panel_order(write, write_bed, study, tmp_path):
    bed = write_bed(tmp_path / "p.bed", study.genotypes[:, :6], [1] * 6, ["A"] * 6, ["G"] * 6)
    write(
        "1 e 0 100 A G / 1 f 0 101 A G / 23 b 0 101 A G / 23 a 0 100 A G / 23 c 0 200 A G / 23 d 0 201 A G",
        "p.bim",
    )

    def read_thin_values(files):
        paths = [write(text, name) for name, text in files.items()]
        annotations = read_annotations(paths, [Region("X", 50, 500)], VARIANTS, [open_panel(bed)])
        return dict(zip(annotations.names, annotations.lookup_values(VARIANTS).T.tolist(), strict=True))

    by_chromosome = {"open.1.annot": "ANNOT / 0 / 1", "open.23.annot": "ANNOT / 1 / 0 / 0 / 1"}
    assert read_thin_values(by_chromosome) == {"ANNOT": [0, 1, 0, 1]}
    assert read_thin_values(by_chromosome | {"h3k27.annot": "ANNOT / 0 / 0 / 0 / 1 / 1 / 0"}) == {
        "open.ANNOT": [0, 1, 0, 1],
        "h3k27.ANNOT": [1, 0, 1, 0],
    }
    with pytest.raises(InputError, match=r"its 3 rows .* has 4 variants on chromosome X"):
        read_thin_values({"open.X.annot": "ANNOT / 1 / 0 / 0"})
    with pytest.raises(InputError, match="no known header for its variants"):
        read_thin_values({"open.X.annot": "key open / v4 1 / v3 0 / v2 0 / v1 1"})
