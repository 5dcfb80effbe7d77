"""User text stays text in the report and in the tables."""

import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcov.output.table_files import scan_tsv, to_tsv

MARKUP_IDS = [
    "</script><img src=x onerror=document.title='run'>",
    "<!--<script>$plots",
    '=HYPERLINK("x","y")',
    "+1+1",
    "-2+3",
    "@SUM(A1)",
    "'quoted",
]


@pytest.fixture(scope="module")
def markup_run(gwas, reference, tmp_path_factory):
    leads = reference.signals["lead"][: len(MARKUP_IDS)]
    directory = tmp_path_factory.mktemp("nasty")
    table = gwas.table.with_columns(pl.col("id").replace(leads, MARKUP_IDS), trait=pl.lit("=<b>gene</b>"))
    (directory / "genes.bed").write_text("1\t10000000\t10020000\t<b>&lt;$x$</b>\n")
    regions = reference.loci["locus"][: len(MARKUP_IDS)]
    return gwas.with_table(table, "<i>nasty.tsv").run(
        directory / "run", regions=regions, genes=directory / "genes.bed"
    )


def test_ids_stay_text_in_the_page(markup_run, page):
    assert page.open(markup_run.folder).get_leads() == MARKUP_IDS
    assert not page.has_horizontal_overflow()
    assert page.driver.title == "Credible sets for <i>nasty.tsv"
    saved = page.download_file("#signals-tools", "Download table", ".tsv").decode()
    assert [row["lead"] for row in csv.DictReader(io.StringIO(saved), delimiter="\t")] == [
        "'" * (name[0] != "<") + name for name in MARKUP_IDS
    ]
    page.find_elements("#signals tbody a")[0].click()
    assert page.wait_for_render().get_column("members", "Variant")[0] == MARKUP_IDS[0]
    assert {MARKUP_IDS[0], "<b>&lt;$x$</b>"} <= set(page.get_texts("#region text"))
    assert page.find_elements("img, td b, h1 *, h2 *, h3 *, #region tspan") == []


def test_ids_stay_text_in_the_tables_and_load_back_exactly(markup_run):
    assert markup_run.signals["lead"].to_list() == MARKUP_IDS
    assert set(MARKUP_IDS) <= set(markup_run.variants["id"])
    for path in markup_run.folder.glob("*.tsv"):
        with path.open(newline="") as file:
            for cell in (cell for row in csv.reader(file, delimiter="\t") for cell in row):
                assert cell[0] not in "=+-@" or float(cell) < 0


@given(st.lists(st.none() | st.just("NA") | st.text("=+-@' \t\r\n\"NA$1é", min_size=1), min_size=1))
def test_any_text_survives_a_table(tmp_path_factory, texts):
    path = tmp_path_factory.getbasetemp() / "words.tsv"
    schema = {"word": pl.String, "n": pl.Int64}
    path.write_bytes(to_tsv(pl.DataFrame({"word": texts, "n": 1}), schema))
    assert scan_tsv(path, schema).collect()["word"].to_list() == texts
