import gzip

import numpy as np
import polars as pl
import pytest
from scipy import sparse

from fastcov.errors import InputError
from fastcov.io import load_locus, read_ld

MATRIX = np.array([[1, -0.5, 0.25], [-0.5, 1, 0], [0.25, 0, 1]])
PLINK = "plink1.9 --keep-allele-order --bfile {}/panel --out out"
ALL_PAIRS = "--ld-window 999 --ld-window-r2 0"


@pytest.mark.parametrize("separator", ["\t", " ", ",", ";", ", "])
@pytest.mark.parametrize(
    ("text", "is_labelled"),
    [
        ("1 -0.5 0.25 / -0.5 1 0 / 0.25 0 1", False),
        ("1 / -0.5 1 / 0.25 0 1", False),
        ("1 -0.5 0.25 / 1 0 / 1", False),
        ("1 0 0 / -0.5 1 0 / 0.25 0 1", False),
        ("1 -0.5 0.25 / NA 1 0 / NA NA 1", False),
        ("V1 V2 V3 / 1 1 -0.5 0.25 / 2 -0.5 1 0 / 3 0.25 0 1", False),
        ("0 1 2 / 1 -0.5 0.25 / -0.5 1 0 / 0.25 0 1", False),
        ("a b c / 1 -0.5 0.25 / -0.5 1 0 / 0.25 0 1", True),
        ("a 1 -0.5 0.25 / b -0.5 1 0 / c 0.25 0 1", True),
        ("My LD / id a b c / a 1 / b -0.5 1 / c 0.25 0 1 / Made today", True),
    ],
)
def test_text_matrices(write, text, is_labelled, separator):
    ld = read_ld(write(text, separator=separator))
    np.testing.assert_array_equal(ld.matrix, MATRIX)
    assert (ld.variants["id"].to_list() == list("abc")) if is_labelled else ld.variants is None


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff;a;b;c\r\na;1;-0,5;0,25\r\nb;-0,5;1;0\r\nc;0,25;0;1\r\n;;;\r\n".encode(),
        b",0,1,2\n0,1.0,-0.5,0.25\n1,-0.5,1.0,0.0\n2,0.25,0.0,1.0\n",
        b"My LD,,,\n,,,\n,a,b,c\na,1,-0.5,0.25\nb,-0.5,1,0\nc,0.25,0,1\n",
        b"c,b,a,\n0.25,-0.5,1,a\n0,1,-0.5,b\n1,0,0.25,c\n",
        b",a,b,c,note\na,1,-0.5,0.25,ok\nb,-0.5,1,0,ok\nc,0.25,0,1,ok\n",
        b"1,,\n-0.5,1,\n0.25,0,1\n",
        b"1,-0.5,0.25\n,1,0\n,,1\n",
        gzip.compress(b'"a" "b" "c"\n"a" 1 -0.5 0.25\n"b" -0.5 1 0\n"c" 0.25 0 1\n'),
    ],
)
def test_spreadsheet_pandas_and_r_matrices(write, content):
    np.testing.assert_array_equal(read_ld(write(content)).matrix, MATRIX)


def test_empty_cells_mark_variants_without_ld(write):
    ld = read_ld(write(b",a,b,c,d\na,,,,\nb,,1,-0.5,\nc,,-0.5,1,\nd,,,,\n"))
    assert ld.compute_usable_mask().tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    "options",
    ["square", "square0", "triangle", "square gz", "bin", "bin4", "triangle bin", "triangle bin4", ALL_PAIRS],
)
def test_plink_output_formats(study, run, write, tmp_path, options):
    run(f"{PLINK.format(study.directory)} --r {options}", tmp_path)
    (path,) = tmp_path.glob("out.ld*")
    assert load_locus(write(study.table), ld=path).locus.ld.matrix() == pytest.approx(study.ld, abs=1e-5)


@pytest.mark.parametrize(("options", "message"), [("--r", "not zeros"), (f"--r2 {ALL_PAIRS}", "r²")])
def test_windowed_and_squared_pair_tables_raise(study, run, tmp_path, options, message):
    run(f"{PLINK.format(study.directory)} {options}", tmp_path)
    with pytest.raises(InputError, match=message):
        read_ld(tmp_path / "out.ld")


def test_pair_table_is_signed_by_named_allele(write):
    pairs = "#CHROM_A POS_A ID_A MAJ_A CHROM_B POS_B ID_B MAJ_B UNPHASED_R / 1 5 a C 1 9 b G 0.5"
    loaded = load_locus(write("chr pos ea oa z / 1 5 C A 1 / 1 9 T G 1"), ld=write(pairs, "x.vcor"))
    assert loaded.locus.ld.matrix()[0, 1] == -0.5


@pytest.mark.parametrize("labels", ["c / x / a", "1:30:A:C / 1:99:A:C / 1:10:A:C"])
def test_labels_match_by_id_or_encoded_position(write, labels):
    path = write(MATRIX.astype("<f4").tobytes(), "x.vcor1.bin")
    write(labels, "x.vcor1.bin.vars")
    loaded = load_locus(write("id chr pos z / a 1 10 1 / b 1 20 1 / c 1 30 1"), ld=path)
    assert loaded.locus.ld.matrix().tolist() == [[1, 0, 0.25], [0, 1, 0], [0.25, 0, 1]]


@pytest.mark.parametrize("list_format", ["gz", "parquet"])
def test_polyfun_halved_diagonal_and_alleles(write, tmp_path, list_format):
    sparse.save_npz(tmp_path / "x.npz", sparse.coo_matrix(np.tril(MATRIX) - np.eye(3) / 2))
    variants = pl.DataFrame(
        {"rsid": list("abc"), "chromosome": 1, "position": [1, 2, 3], "allele1": "A", "allele2": "G"}
    )
    if list_format == "gz":
        write(gzip.compress(variants.write_csv(separator="\t").encode()), "x.gz")
    else:
        variants.write_parquet(tmp_path / "x.parquet")
    loaded = load_locus(write("chr pos ea oa z / 1 2 G A 1 / 1 1 A G 1"), ld=tmp_path / "x.npz")
    assert loaded.locus.ld.matrix().tolist() == [[1, 0.5], [0.5, 1]]


def test_finemap_flip_column_flips_ld(write):
    rows = " / ".join(f"v{index} 1 {index} A G 0.2 0.1 0.1 {int(index == 1)}" for index in range(3))
    path = write(f"rsid chromosome position allele1 allele2 maf beta se flip / {rows}")
    assert load_locus(path, ld=write(MATRIX, "x.ld")).locus.ld.matrix()[0].tolist() == [1, 0.5, 0.25]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.bin", MATRIX.tobytes()[:-8], "not a whole"),
        ("x.bin", b"", "x.bin"),
        ("x.npy", b"\x93NUMPY", "truncated"),
        ("x.npz", b"PK", "truncated"),
        ("x.ld", b"", "no matrix"),
        ("x.ld", b"1 0.5\n0.5 1\n0.5", "not a square"),
        ("x.ld", b"1\n" * 30_001, "limit"),
        ("x.bed", b"", "`panel`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_matrix_files_raise(write, name, content, message):
    with pytest.raises(InputError, match=message):
        read_ld(write(content, name))
