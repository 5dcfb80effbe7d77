"""Files of regions."""

import pytest

from fastcov import InputError
from fastcov.io.region_files import read_regions


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "1:1000001-2000000\nX:5-9\n"),
        ("a.txt", "\ufeffMy loci\r\n\r\nchr1:1,000,001-2,000,000\tAPOE\r\nchrx:5-9\tother\r\n"),
        ("a.bed", "track name=loci\nchr1\t1000000\t2000000\tone\nchrX\t4\t9\ttwo\n"),
        ("a.csv", 'Name,Start,End,CHR\n"one, two","1,000,001",2e+06,1\n,,,\nb,5,9,x\n'),
        ("a.csv", "1;1000001;2000000\rX;5;9\r"),
        ("a.csv", "1, 1000001, 2000000\nX, 5, 9"),
        ("a.txt", "#chrom start end\n1   1,000,001  2,000,000\n# a remark\nX 5 9\n"),
        ("a.txt", "Loci of 2024-01-05 10:30\n1:1.000001Mb-2Mb\nX:5bp-9bp\n"),
        ("a.txt", "1:1.000.001 – 2,000 kb\nX:5..9\n"),
        ("a.csv", "one,1,1000001,2000000\n2,X,5,9\n"),
        ("a.csv", "chr;start;end\n1;1 000 001;2\u00a0000\u00a0000\nX;5;9\nTotal;1000006;2000009\n"),
        ("a.txt", "APOE 1 1000001 2000000\nb X 5 9\n"),
        ("a.csv", "chr,start (kb),end (kb)\n1,1000.001,2000\nX,0.005,0.009\n"),
        ("a.csv", "gene,region\nAPOE,1:1000001-2000000\nb,X:5-9\n"),
    ],
)
def test_region_file_layouts(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    assert list(map(str, read_regions(tmp_path / name))) == ["1:1000001-2000000", "X:5-9"]


@pytest.mark.parametrize(
    "line", ["7:20Mb-21Mb", "7:20-21Mb", "1,7,20000000,21000000", "7 20Mb 21Mb", "7:2e7-2.1e7"]
)
def test_units_and_row_numbers_in_a_first_line(tmp_path, line):
    (tmp_path / "a.txt").write_text(f"{line}\n8:5-9\n")
    assert list(map(str, read_regions(tmp_path / "a.txt"))) == ["7:20000000-21000000", "8:5-9"]


@pytest.mark.parametrize(
    "text",
    [
        "1:5-9\n2:oops\n",
        "1 1000000\n2 5 9\n",
        "chr start end\n",
        "1 9 5\n",
        "7:20.5-21.5\n8:5-9\n",
        "1 2 3 4\n",
    ],
)
def test_invalid_region_line_is_rejected(tmp_path, text):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(InputError, match="region"):
        read_regions(tmp_path / "a.txt")
