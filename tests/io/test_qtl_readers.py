"""Phenotypes, covariates and groups, in the layouts that the field's tools write."""

import numpy as np
import polars as pl
import pytest

from fastcov import InputError
from fastcov.io import Region
from fastcov.io.qtl.covariates import read_covariates
from fastcov.io.qtl.phenotypes import read_groups, read_phenotypes, read_trait_positions

TENSORQTL = "#chr\tstart\tend\tphenotype_id\tA\tB\nchr1\t99\t100\tg1\t1.5\tNA\nchrX\t9\t50\tg2\t-2\t3\n"
QTLTOOLS = (
    "#Chr\tstart\tend\tpid\tgid\tstrand\tA\tB\n1\t99\t100\tg1\tG\t+\t1.5\tNA\nX\t9\t50\tg2\tG\t-\t-2\t3\n"
)


@pytest.fixture
def write_file(tmp_path):
    def write_text(text):
        path = tmp_path / "table.txt"
        path.write_text(text)
        return path

    return write_text


@pytest.mark.parametrize(
    "text", [TENSORQTL, QTLTOOLS, "Expression\n\n" + TENSORQTL.replace("\t", ";").replace(".", ","), None]
)
def test_phenotype_layouts_agree(write_file, tmp_path, text):
    path = write_file(text or TENSORQTL)
    if text is None:
        pl.read_csv(path, separator="\t", null_values="NA").write_parquet(tmp_path / "table.bed.parquet")
        path = tmp_path / "table.bed.parquet"
    phenotypes = read_phenotypes(path)
    assert phenotypes.sample_ids == ["A", "B"]
    np.testing.assert_array_equal(phenotypes.values, [[1.5, np.nan], [-2, 3]])
    assert [position.interval for position in phenotypes.positions] == [
        Region("1", 100, 100),
        Region("X", 10, 50),
    ]
    assert phenotypes.positions[1].start_site == ((50, 50) if text == QTLTOOLS else (10, 50))
    assert phenotypes.positions[1].build_window(20) == Region("X", 1, 70)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("g2", "g1", "phenotype g1 more than once"),
        ("\tB", "\tA", "sample A more than once"),
        ("1.5", "high", "Column A .* not a number"),
        ("-2", "-inf", "g2 is infinite for sample A"),
        ("\t9\t", "\t90\t", "start at most end"),
        ("\t99\t", "\tTP53\t", "not a BED file"),
        (TENSORQTL.partition("\n")[0] + "\n", "", "no header of sample ids"),
        (TENSORQTL.partition("\n")[2], "", "no rows"),
    ],
)
def test_invalid_phenotypes(write_file, old, new, message):
    with pytest.raises(InputError, match=message):
        read_phenotypes(write_file(TENSORQTL.replace(old, new)))


@pytest.mark.parametrize("text", ["chr1 99 100 g1\nchrX 9 50 g2\n", TENSORQTL, QTLTOOLS])
def test_positions_need_no_header(write_file, text):
    assert [position.trait for position in read_trait_positions(write_file(text))] == ["g1", "g2"]


@pytest.mark.parametrize(
    "text", ["g1\tG\ng2\tG\n", "g1,G,\ng2,G,\n", "phenotype_id,group_id\ng1,G\ng2,G\n", QTLTOOLS]
)
def test_group_layouts_agree(write_file, text):
    assert read_groups(write_file(text)).items() >= {("g1", "G"), ("g2", "G")}


@pytest.mark.parametrize("ids", [("A", "B", "C"), ("1", "2", "3")])
@pytest.mark.parametrize(
    "template",
    [
        "id\t{0}\t{1}\t{2}\nage\t2\tNA\t1\nsite\tx\tnone\tNA\n",
        "\t{0}\t{1}\t{2}\nage\t2\tNA\t1\nsite\tx\tnone\tNA\n",
        "Sample Id\t{0}\t{1}\t{2}\nage\t2\tNA\t1\nsite\tx\tnone\tNA\n",
        "donor,age,site\n{0},2,x\n{1},,none\n{2},1,\n",
        "#FID IID age site\n0 {0} 2 x\n0 {1} NA none\n0 {2} 1 NA\n",
        "{0} {0} 2 x\n{1} {1} NA none\n{2} {2} 1 NA\n",
    ],
)
def test_covariate_layouts_agree(write_file, template, ids):
    covariates = read_covariates(write_file(template.format(*ids)), set(ids))
    assert covariates.sample_ids == list(ids)
    np.testing.assert_array_equal(covariates.values[:, 0].astype(float), [2, np.nan, 1])
    assert covariates.values[:, 1].tolist() == ["x", "none", None]


def test_covariates_as_r_writes_them(write_file):
    covariates = read_covariates(write_file('"A" "B"\n"age" 2 1\n'), {"A", "B"})
    assert (covariates.sample_ids, covariates.values.tolist()) == (["A", "B"], [[2], [1]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,age\nA,1\nB,2\nC,3o\n", "Covariate age .* '3o'"),
        ("id,age\nA,1\nB,2\nA,3\n", "sample A more than once"),
        ("id,pc\nA,(1.5)\nB,(2.5)\nC,3\n", "Covariate pc .* not a number"),
        ("id,sex\nA,M\nB,m\nC,F\n", "both 'M' and 'm'"),
        ("id,age\nA,NA\nB,NA\n", "no values"),
        ("id,age\na,1\nb,2\n", "like A"),
    ],
)
def test_invalid_covariates(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_covariates(write_file(text), {"A", "B", "C"})
