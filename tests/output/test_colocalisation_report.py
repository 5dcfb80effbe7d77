"""The report of a colocalisation run, opened as a file in a real browser."""

import polars as pl
import pytest
from simulated_genes import convert_to_finngen, simulate_genes

import fastcov as fc

MARKUP = "<img src=x onerror=alert(1)>&amp;"


@pytest.fixture(scope="module")
def result(gwas, reference, tmp_path_factory):
    """60 pairs. The gene that shares the first locus's cause has markup for a name."""
    directory = tmp_path_factory.mktemp("colocalisation")
    genes = simulate_genes(gwas, range(30)).with_columns(pl.col("gene_id").replace("SHARED0", MARKUP))
    convert_to_finngen(genes).write_parquet(directory / "finngen.parquet")
    return fc.run_colocalisation([reference, directory / "finngen.parquet"], out=directory / "out", jobs=1)


def test_pairs_are_listed_by_probability_and_can_be_searched(page, result):
    page.open(result.folder)
    expected = result.pairs.sort("probability", descending=True, maintain_order=True)
    assert page.get_column("pairs", "Trait") == expected["other_trait"].head(25).to_list()
    assert page.fill_field("q", "distinct12").get_column("pairs", "Verdict") == ["distinct"]
    assert page.fill_field("q", "2:10,010,000").get_column("pairs", "Trait") == ["SHARED1", "DISTINCT1"]
    assert len(page.fill_field("q", "chr1").get_column("pairs", "Trait")) == 20
    assert page.click_text("#filters", "the likeliest").get_column("pairs", "Rank") == ["1"] * 10
    assert len(page.reload().get_column("pairs", "Trait")) == 10
    assert page.click_text("#filters", "Clear").get_texts("#listing") == ["60 of 60 pairs, by probability."]
    assert not page.has_horizontal_overflow()


def test_pair_shows_both_traits_on_one_axis(page, gwas, result):
    page.open(result.folder, "q=1:10010000").click_text("#pairs", MARKUP)
    assert page.get_texts("#pair-answer b") == ["Shared"]
    assert page.get_column("signal-pairs", "Direction")[0] == "opposite"
    assert gwas.causal[0] in page.get_column("members", "Variant")
    assert page.get_texts("#tracks .annotation-text")[1:] == [MARKUP, "If the cause is shared"]
    assert not page.find_elements("main img")
    cause = gwas.table.filter(id=gwas.causal[0])["pos"].item() / 1e6
    axes = page.run_script(
        "return document.getElementById('tracks').data.filter(({ x }) => x.includes(arguments[0]))"
        ".map(({ xaxis, yaxis }) => [xaxis ?? 'x', yaxis])",
        cause,
    )
    assert axes == [["x", name] for name in ("y", "y2", "y3", "y4", "y5")]

    assert page.click_text("#locus-pairs", "DISTINCT0").reload().get_texts("#pair-answer b") == ["Distinct"]
    assert len(page.get_texts("#tracks .annotation-text")) == 2
    assert page.go_back().get_texts("#pair-answer b") == ["Shared"]
    assert page.click_text("#pair nav", "← All pairs").get_column("pairs", "Trait") == [MARKUP, "DISTINCT0"]


def test_link_to_an_absent_pair_says_so(page, result):
    assert page.open(result.folder, "locus=9:1-2&trait=ABC").find_element("#notice").is_displayed()
