"""Printing the report, and copying or saving its tables and plots, in a browser."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import polars as pl

SVG = "{http://www.w3.org/2000/svg}"


def parse_tsv(text):
    return pl.read_csv(
        io.StringIO(text), separator="\t", null_values="NA", schema_overrides={"marginal_p": pl.String}
    )


def print_text(page):
    return " ".join(page.print_pages())


def test_print_has_every_row_and_flag(mixed_run, page):
    text = print_text(page.open(mixed_run.folder))
    assert [lead for lead in mixed_run.signals["lead"] if f"{lead} " not in text] == []
    assert "weak signal" in text
    assert page.wait_until(lambda: len(page.get_leads()) == 25)
    largest_signal = mixed_run.signals.sort("corrected_size").row(-1, named=True)
    text = print_text(page.open(mixed_run.folder, f"locus={largest_signal['locus']}"))
    members = mixed_run.sets.filter(locus=largest_signal["locus"])
    assert members.height > 25
    assert [name for name in members["id"] if f"{name} " not in text] == []
    assert "weak signal" in text
    assert largest_signal["notes"].replace(" ", "")[:60] in text.replace(" ", "")


def test_every_printed_page_of_a_table_has_its_headings(overlapping_run, page):
    pages = page.open(overlapping_run.folder, f"locus={overlapping_run.loci['locus'][2]}").print_pages()
    table_pages = [text for text in pages if re.search(r"rs\d+ 200,0\d\d,\d{3} A G", text)]
    assert len(table_pages) > 2
    assert all("Variant Position" in text for text in table_pages)


def test_tables_and_plots_can_be_copied_and_saved(mixed_run, page):
    signals = mixed_run.signals.sort("marginal_neg_log10_p", descending=True)
    page.open(mixed_run.folder, "sort=marginal_p").click_text("#signals-tools", "Copy leads")
    assert page.read_clipboard().split() == signals["lead"].to_list()
    saved = page.download_file("#signals-tools", "Download table", ".tsv").decode()
    assert page.click_text("#signals-tools", "Copy table").read_clipboard() == saved
    np.testing.assert_allclose(
        parse_tsv(saved)["corrected_probability"], signals["corrected_probability"], rtol=1e-4
    )
    assert page.download_file("#manhattan-tools", "Save PNG", ".png").startswith(b"\x89PNG")
    page.click_text("#signals", signals["lead"][0])
    svg = ElementTree.fromstring(page.download_file("#region-tools", "Save SVG", ".svg"))
    assert signals["lead"][0] in svg.itertext()


def test_saved_manhattan_plot_draws_variants_as_points(mixed_run, page):
    svg = ElementTree.fromstring(
        page.open(mixed_run.folder).download_file("#manhattan-tools", "Save SVG", ".svg")
    )
    paths = list(svg.iter(f"{SVG}path"))
    circles = [path for path in paths if path.get("class") == "point" and "A" in path.get("d")]
    assert len(circles) == page.run_script(
        "return document.getElementById('manhattan').layout.shapes.map(({ path }) => path).join().match(/M/g).length"
    )
    assert max(path.get("d", "").count("V") for path in paths) < 3
    assert "mixed.tsv" in svg.itertext()


def test_saved_locus_plot_has_a_title_and_every_lead(two_signals, page):
    study, run = two_signals
    svg = ElementTree.fromstring(page.open(run.folder).download_file("#region-tools", "Save SVG", ".svg"))
    leads = {f"{number}: {lead}" for number, lead in run.signals["signal", "lead"].rows()}
    assert {f"{run.loci['locus'][0]} · {study.name}", *leads} <= set(svg.itertext())


def test_every_member_of_a_set_can_be_read(overlapping_run, page):
    members = overlapping_run.sets.filter(locus=overlapping_run.loci["locus"][2])
    page.open(overlapping_run.folder, f"locus={overlapping_run.loci['locus'][2]}")
    first_page = members[:25]
    assert page.get_column("members", "Position") == [f"{position:,}" for position in first_page["position"]]
    for title, name in (
        ("Variant", "id"),
        ("Effect allele", "effect_allele"),
        ("Other allele", "other_allele"),
        ("P", "marginal_p"),
    ):
        assert page.get_column("members", title) == first_page[name].to_list()
    np.testing.assert_allclose(
        np.float64(page.get_column("members", "r² with lead")), first_page["marginal_r"] ** 2, atol=0.006
    )
    np.testing.assert_allclose(np.float64(page.get_column("members", "PIP")), first_page["pip"], atol=0.0006)
    saved = parse_tsv(page.download_file("#members-tools", "Download table", ".tsv").decode()).sort("id")
    assert members.height > 250
    assert saved["id", "position", "marginal_p"].equals(members.sort("id")["id", "position", "marginal_p"])
    np.testing.assert_allclose(saved["pip"], members.sort("id")["pip"], rtol=0.005)
