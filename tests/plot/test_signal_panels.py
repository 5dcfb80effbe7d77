"""The diagnostic panels."""

from xml.etree import ElementTree

import matplotlib.pyplot as plt
import naive
import numpy as np

import fastcov as fc
from fastcov import plot


def test_control_codes_in_ids_are_escaped(tmp_path):
    signals = fc.finemap_signals(
        naive.simulate_locus(ids=[f"rs{k}\x1b[2J\n" for k in range(60)], chromosome="\x1b")
    )
    assert "\x1b" not in fc.summarise(signals)
    plot.save_signals(signals, tmp_path / "locus.svg")
    assert ElementTree.parse(tmp_path / "locus.svg").getroot().tag.endswith("svg")


def test_plots_draw_the_result_on_the_given_axes(command, tmp_path):
    result = fc.finemap(naive.simulate_locus(ids=[f"$\\bad{k}$" for k in range(60)]))
    figure, axes = plt.subplots(4)
    functions = plot.plot_region, plot.plot_posteriors, plot.plot_coverage, plot.plot_ld_check
    assert [function(result, ax) for function, ax in zip(functions, axes, strict=True)] == list(axes)
    figure.savefig(tmp_path / "ids_stay_text.png")
    points, corrected, standard = (collection.get_offsets() for collection in axes[1].collections)
    assert sorted(points[:, 1]) == sorted(result.posterior)
    assert corrected[:, 0].tolist() == result.corrected.members.tolist()
    assert standard[:, 0].tolist() == result.standard.members.tolist()
    thresholds, coverage = axes[2].lines[-1].get_data()
    np.testing.assert_array_equal(coverage, result.coverage_at(thresholds).round(4))
    for marker, credible_set in zip(
        axes[2].collections[1:], (result.standard, result.corrected), strict=True
    ):
        ((x, y),) = marker.get_offsets()
        assert (x, y) == (credible_set.threshold, credible_set.coverage)
    plt.close(figure)
    command("demo", "--plot", tmp_path / "demo.pdf")
    assert (tmp_path / "demo.pdf").read_bytes().startswith(b"%PDF")
