"""The figure of a locus, from a fit and from a finished run; and genes in the tables."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.colors import to_rgb

import fastcov as fc
from fastcov.results.display import COLOURS


@pytest.fixture(scope="module")
def fitted(two_signals):
    study, run = two_signals
    locus = fc.load_locus(study.path, panel=study.panel, region=run.loci["locus"].item()).locus
    return fc.finemap_signals(locus, n_sims=50, rng=run.loci["seed"].item())


def get_points(ax):
    return np.array(
        sorted(map(tuple, np.vstack([collection.get_offsets() for collection in ax.collections])))
    )


def read_svg_text(path):
    return [text.text for text in ElementTree.parse(path).findall(".//{*}text")]


def get_position_mb(name):
    return (1_000_000 + 500 * int(name[2:])) / 1e6


def test_figure_shows_each_set_at_the_right_position_and_colour(fitted, two_signals):
    association, pips, sets, genes = fc.plot.draw_locus(fitted, genes=two_signals[1].genes).axes
    assert association.lines[0].get_ydata()[0] == pytest.approx(-np.log10(5e-8))
    coloured = [
        (x, tuple(colour[:3]), len(collection.get_paths()[0]) == 4)
        for collection in pips.collections
        for (x, _), colour in zip(collection.get_offsets(), collection.get_facecolors(), strict=True)
    ]
    for index, signal in enumerate(fitted):
        members = sorted(
            (get_position_mb(name), name in signal.corrected.untested_ids) for name in signal.corrected.ids
        )
        assert (
            sorted(
                (x, is_triangle) for x, colour, is_triangle in coloured if colour == to_rgb(COLOURS[index])
            )
            == members
        )
        assert [x for x, y in get_points(sets) if y == index] == [x for x, _ in members]
    assert "rs90" in fitted[1].corrected.untested_ids
    assert "untested" in sets.texts[1].get_text()
    assert [text.get_text() for text in genes.texts] == ["LEFT→", "←RIGHT"]


def test_stored_and_fresh_results_give_the_same_figure(fitted, two_signals):
    view = two_signals[1].view()
    for draw, n_panels in ((fc.plot.draw_locus, 3), (fc.plot.draw_signals, 8)):
        for actual, expected in zip(draw(view).axes[:n_panels], draw(fitted).axes, strict=True):
            np.testing.assert_allclose(get_points(actual), get_points(expected), rtol=1e-5, atol=1e-6)
            assert [text.get_text() for text in actual.texts] == [text.get_text() for text in expected.texts]
    for signal, result in zip(view.signals, fitted, strict=True):
        marginal_r = result.locus.ld.matrix()[result.lead_index]
        np.testing.assert_allclose(signal.marginal_r[view.is_tested], marginal_r, atol=1e-5)


def test_command_draws_from_the_tables_alone(two_signals, command, tmp_path):
    directory = shutil.copytree(
        two_signals[1].folder, tmp_path / "run", ignore=shutil.ignore_patterns("parts")
    )
    command("plot", directory, "--out", tmp_path / "a.svg", "--diagnostics", tmp_path / "b.pdf")
    command("plot", directory, "left", "--out", tmp_path / "c.PNG")
    assert {"LEFT→", "P = 5e-8", "untested"} <= set(read_svg_text(tmp_path / "a.svg"))
    assert (tmp_path / "b.pdf").read_bytes().startswith(b"%PDF")
    assert (tmp_path / "c.PNG").read_bytes().startswith(b"\x89PNG")
    assert "Give --out or --diagnostics" in command("plot", directory, status=1)
    duplicate_paths = "--out", tmp_path / "a.svg", "--diagnostics", tmp_path / "a.svg"
    assert "a file of its own" in command("plot", directory, *duplicate_paths, status=1)


def test_locus_is_found_by_name_position_or_variant(reference):
    signal = reference.signals.row(16, named=True)
    position = f"chr{signal['chromosome']}:{signal['position']:,}"
    neighbour = f"RS{int(signal['lead'][2:]) + 1}"
    for name in (
        signal["locus"],
        signal["lead"],
        position,
        f"{position}-{signal['position'] + 9}",
        neighbour,
    ):
        result = reference.view(name)
        assert result.get_lead_id(result.signals[0]) == signal["lead"]
    for name, message in ((None, "has 45 loci"), ("1:1-50Mb", "is in 5 loci"), ("rs", "no locus for 'rs'")):
        with pytest.raises(fc.InputError, match=message):
            reference.view(name)


def test_run_of_0_1_0_is_drawn_as_conditional(command, tmp_path):
    directory = Path(__file__).parents[1] / "batch/format-1"
    lead = fc.load_run(directory).signals["lead"][0]
    command("plot", directory, lead, "--out", tmp_path / "old.svg")
    assert any("only if the cause is listed" in text for text in read_svg_text(tmp_path / "old.svg"))
    command("plot", directory, lead, "--diagnostics", tmp_path / "checks.svg")
    assert {"standard sets", "* if the cause is listed"} <= set(read_svg_text(tmp_path / "checks.svg"))


def test_tables_and_the_summary_name_the_nearest_genes(two_signals, command):
    study, run = two_signals
    expected = [("LEFT", 0), ("RIGHT", 1_060_001 - run.signals["position"][1])]
    assert run.signals["nearest_gene", "gene_distance"].rows() == expected
    assert run.sets["nearest_gene", "gene_distance"].unique(maintain_order=True).rows() == expected
    arguments = (
        "locus",
        study.path,
        "--panel",
        study.panel,
        "--n-sims",
        50,
        "--genes",
        study.directory / "genes.bed",
    )
    assert [signal["nearest_gene"] for signal in command(*arguments, "--json")["signals"]] == [
        "LEFT",
        "RIGHT",
    ]
    overview = command(*arguments).partition("Signal 1 of 2")[0].strip().splitlines()[-2:]
    for line, signal in zip(overview, run.signals.iter_rows(named=True), strict=True):
        cells = [
            signal["signal"],
            signal["lead"],
            f"7:{signal['position']}",
            signal["nearest_gene"],
            signal["marginal_p"],
        ]
        assert line.split()[:5] == list(map(str, cells))


def test_genes_can_be_added_to_a_run_and_persist_after_merge(small, tmp_path, caplog):
    (tmp_path / "genes.bed").write_text("1\t0\t9\tONE\n2\t0\t9\tTWO\n")
    assert small.run(tmp_path / "run").signals["nearest_gene"].count() == 0
    small.run(tmp_path / "run", genes=tmp_path / "genes.bed")
    assert "no gene on chromosome 10" in caplog.text
    joined = fc.batch.merge([tmp_path / "run"], out=tmp_path / "joined")
    assert joined.signals["nearest_gene"].to_list() == ["ONE", "TWO", None]
    assert joined.info["genes"] == {"name": "genes.bed", "genes": 2}
