"""What the report shows of each kind of run, in a browser."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from simulated_gwas import simulate_gwas

import fastcov as fc
from fastcov.output.report import html


def test_flags_are_highlighted_and_labelled(mixed_run, page):
    weak = mixed_run.signals.filter(pl.col("flags").str.contains("weak_signal")).row(0, named=True)
    page.open(mixed_run.folder, "sort=-codes")
    assert len(page.find_elements("#signals tr.flagged")) == mixed_run.signals["flags"].count()
    assert "weak signal" in page.get_texts("#signals .flag")
    colours = [
        page.find_element(f"#signals tbody tr:{end}-child").value_of_css_property("background-color")
        for end in ("first", "last")
    ]
    assert colours[0] != colours[1]
    for _ in ("the table", "the locus"):
        assert not page.has_horizontal_overflow()
        page.open(mixed_run.folder, f"locus={weak['locus']}")
    assert "weak signal" in page.get_texts("#locus-notes .flag")
    assert all(
        note.text.partition(" ")[2][-40:] in weak["notes"]
        for note in page.find_elements("#locus-notes .warning")
    )


def test_summary_labels_flags_without_their_codes(mixed_run, page):
    summary = page.open(mixed_run.folder).find_element("#summary").text
    assert f"weak signal: {mixed_run.info['summary']['flags']['weak_signal']}" in summary
    assert "_" not in summary


def test_key_terms_are_defined_on_the_first_screen_of_both_views(mixed_run, page):
    for fragment in ("", f"locus={mixed_run.loci['locus'][0]}"):
        page.open(mixed_run.folder, fragment).run_script("scrollTo(0, 0)")
        assert page.is_in_viewport("#key-terms")
        assert {"corrected set", "PIP", "Coverage over repeats"} <= set(page.get_texts("#key-terms b"))
        assert "probability of holding a cause reaches 95%" in page.find_element("#key-terms").text


def test_coverage_chart_marks_agree_with_the_text_and_the_table(mixed_run, page):
    curves = pl.read_parquet(mixed_run.folder / "curves.parquet").join(
        mixed_run.signals, on=["locus", "signal"]
    )
    at_threshold = curves.filter((pl.col("threshold") - pl.col("corrected_threshold")).abs() < 2e-4)
    deviations = at_threshold.with_columns(
        deviation=(pl.col("coverage") - pl.col("corrected_coverage")).abs()
    )
    signal = deviations.drop_nulls("deviation").sort("deviation").row(-1, named=True)
    assert signal["deviation"] > 0.01  # otherwise a mark on the curve would pass too
    traces = page.open(mixed_run.folder, f"locus={signal['locus']}").run_script(
        "return document.getElementById('curve').data"
    )
    for name in ("standard", "corrected"):
        (mark,) = (trace for trace in traces if trace.get("name", "").startswith(name))
        assert mark["y"] == [pytest.approx(signal[f"{name}_coverage"], abs=1e-4)]
        assert f"repeats of {mark['name'].split()[-1]}" in page.find_element("#about-sets").text


def test_dark_theme_has_a_dark_background_and_light_text(mixed_run, page):
    def get_lightness(selector, name):
        colour = page.run_script(
            "return getComputedStyle(document.querySelector(arguments[0]))[arguments[1]]", selector, name
        )
        return np.mean([float(part) for part in colour.partition("(")[2].rstrip(")").split(",")[:3]]) / 255

    page.open(mixed_run.folder)
    assert (
        max(get_lightness(part, "backgroundColor") for part in ("body", "th", "#manhattan .main-svg")) < 0.2
    )
    assert min(get_lightness("td", "color"), get_lightness("#manhattan .ytick text", "fill")) > 0.8


def test_locus_shows_its_association_sets_and_untested_variants(two_signals, page):
    run = two_signals[1]
    traces = page.open(run.folder).run_script("return document.getElementById('region').data")
    association_traces = [trace for trace in traces if "yaxis" not in trace and trace["x"] != [None]]
    assert max(max(trace["y"]) for trace in association_traces) == pytest.approx(
        run.signals["marginal_neg_log10_p"].max(), abs=0.5
    )
    for (number,), members in run.sets.group_by("signal"):
        ticks, triangles = (trace["x"] for trace in traces if trace.get("name") == f"set {number}")
        for drawn, tested in ((ticks, True), (triangles, False)):
            assert sorted(drawn) == sorted(members.filter(tested=tested)["position"].to_numpy() / 1e6)
    assert {"LEFT→", "←RIGHT", "untested"} <= set(page.get_texts("#region text"))
    assert page.get_column("locus-signals", "Nearest gene")[0] == "LEFT"
    assert page.get_column("members", "Variant") == run.sets["id"].to_list()
    assert not page.find_element("#conditional").is_displayed()
    second = run.signals.row(1, named=True)
    page.click_text("#tabs", f"2: {second['lead']}")
    assert page.get_column("members", "Variant") == run.sets.filter(signal=2)["id"].to_list()
    lead = page.run_script(
        "return document.getElementById('conditional').data.find(({ mode }) => mode === 'markers+text')"
    )
    assert lead["y"] == [pytest.approx(second["neg_log10_p"], abs=0.05)]
    assert page.find_element("#conditional").is_displayed()
    assert page.get_column("members", "P").count("untested") == second["corrected_untested"] > 0
    assert "*" not in page.find_element("#locus").text


def test_size_limit_keeps_every_set_and_drops_the_weakest_backgrounds(
    overlapping_run, page, tmp_path, monkeypatch
):
    directory = shutil.copytree(overlapping_run.folder, tmp_path / "run")
    full_page = (directory / "report.html").read_text()
    monkeypatch.setattr(
        html,
        "_MAX_PAGE_BYTES",
        sum(len(line.partition(">")[2]) - 9 for line in full_page.splitlines() if 'id="data-' in line) - 1,
    )
    fc.batch.merge(directory)
    assert [
        f'"data-background-{index}"' in (directory / "report.html").read_text() for index in range(3)
    ] == [
        True,
        True,
        False,
    ]
    page.open(directory, f"locus={overlapping_run.loci['locus'][2]}")
    assert "too large" in page.find_element("#region-hint").text
    assert page.find_element("#members-title").text.endswith(
        f": {overlapping_run.signals['corrected_size'][2]} variants"
    )


def test_run_without_signals(small, tmp_path, page):
    page.open(small.run(tmp_path / "none", threshold=1e-200).folder)
    assert "no loci" in page.find_element("#summary").text
    assert not page.find_element("#signals-section").is_displayed()


def test_run_with_a_failed_locus(tmp_path, page):
    page.open(
        fc.batch.merge(shutil.copytree(Path(__file__).parents[1] / "batch/format-1", tmp_path / "old")).folder
    )
    assert page.find_element("#failure").is_displayed()
    assert page.get_column("others", "Status") == ["failed"]
    (name,) = page.get_column("others", "Locus")
    (reason,) = page.get_column("others", "Reason")
    assert page.open(tmp_path / "old", f"locus={name}").get_texts("#notice") == [f"{name} failed: {reason}"]
    page.click_text("#signals", page.get_leads()[0])
    assert "only if the cause is among the listed" in page.find_element("#locus").text
    assert all(cell.endswith("*") for cell in page.get_column("members", "For this signal"))


def test_figures_without_ld_or_positions_are_marked_conditional(small, tmp_path, page, command):
    bare = small.with_table(small.table["id", "beta", "se"][:60], "bare.tsv")
    command("locus", bare.path, "--out", tmp_path / "bare")
    page.open(tmp_path / "bare")
    assert page.get_column("locus-signals", "Probability")[0].endswith("%*")
    assert any("only if the cause is among the listed" in text for text in page.get_texts("#region text"))
    assert "NaN" not in page.find_element("#locus").get_property("innerHTML")


@pytest.fixture(scope="module")
def annotated_run(tmp_path_factory):
    """Two studies, with an annotation."""
    directory = tmp_path_factory.mktemp("annotated")
    first = simulate_gwas(directory, 3)
    second = first.with_table(
        first.table.with_columns(beta=pl.col("beta") * (0.9 + pl.col("pos") % 1000 / 2500)), "afr.tsv"
    )
    (directory / "exons.bed").write_text("1\t10000000\t10010000\n")
    options = {"panel": [first.panel] * 2, "annotations": directory / "exons.bed", "n_sims": 50, "jobs": 1}
    return fc.run([first.path, second.path], out=directory / "run", **options)


def test_members_name_their_study_and_their_pip_without_annotations(annotated_run, page):
    run = annotated_run
    members = run.sets.filter(locus=run.loci["locus"][0])
    page.open(run.folder, f"locus={run.loci['locus'][0]}")
    assert page.find_element("#title").text.endswith("gwas.tsv, afr.tsv")
    assert page.get_column("members", "Study") == members["study"].to_list()
    original_pips = np.float64(page.get_column("members", "PIP without annotations"))
    np.testing.assert_allclose(original_pips, members["pip_without_annotations"], atol=0.0006)
    assert not page.has_horizontal_overflow()
