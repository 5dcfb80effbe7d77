"""Real loci, and cases built on real LD, as a geneticist would judge them."""

import numpy as np
import pytest

import fastcov as fc


def finemap_case(shared, name, sumstats="s.tsv", panel="p.bed"):
    directory = shared / "cases" / name
    return fc.finemap_signals(fc.load_locus(directory / sumstats, panel=directory / panel).locus)


@pytest.mark.parametrize(
    ("name", "cause", "expected_text"),
    [
        ("panel_of_other_ancestry", "rs12977175", "another ancestry"),
        ("panel_with_duplicates", "rs7790811", "Only 50 of them differ"),
        ("rare_cause_small_panel", "rs142984061", "(of 244)"),
    ],
)
def test_mismatched_panel_adds_no_signal(shared, name, cause, expected_text):
    signals = finemap_case(shared, name)
    assert [cause in signal.corrected.ids for signal in signals] == [True]
    assert expected_text in " ".join(fc.summarise(signals).split())


def test_strong_qtl_with_in_sample_ld(shared):
    signals = finemap_case(shared, "strong_qtl_false_second_signal", "s.y.glm.linear", "panel.bed")
    assert [signal.corrected.ids for signal in signals] == [["rs1050"]]


def test_frequency_outlier_is_not_a_lead(shared):
    signals = finemap_case(shared, "real_chr6_frequency_mismatch", "chr6.txt.gz", "chr6.bed")
    assert signals.probability(["rs35007705"]) < 0.001
    assert f"{signals.ld.frequency_mismatches} in frequency" in " ".join(fc.summarise(signals).split())
    assert signals.ld.frequency_mismatches > 0


@pytest.mark.xfail(strict=True, reason="Among several peaks near P = 1e-6, it is only a possible signal")
def test_polygenic_locus_lead(shared):
    signals = finemap_case(shared, "real_chr6_frequency_mismatch", "chr6.txt.gz", "chr6.bed")
    assert "rs114008520" in [signal.lead for signal in signals]


@pytest.mark.parametrize(("window", "n_signals"), [("chr7", 1), ("chr12", 4), ("chr16", 1), ("chr18", 1)])
def test_real_window_signals(shared, window, n_signals):
    stem = shared / "data/loci/polyfun_bolt" / window
    locus = fc.load_locus(f"{stem}.bolt.txt.gz", panel=f"{stem}.bed").locus
    signals = fc.finemap_signals(locus)
    assert len(signals) == n_signals
    assert np.abs(locus.z).argmax() in signals[0].corrected.indices
    assert min(abs(locus.z[signal.lead_index]) for signal in signals) > 5.45


@pytest.mark.parametrize("window", ["chr7", "chr16", "chr18"])
def test_frequencies_copied_from_panel_are_ignored(shared, window):
    stem = shared / "data/loci/polyfun_bolt" / window
    locus = fc.load_locus(f"{stem}.bolt.txt.gz", panel=f"{stem}.bed").locus
    af = np.where(locus.ld.has_ld, locus.ld.get_frequencies(), locus.af)
    copied = fc.finemap_signals(fc.Locus(z=locus.z, af=af, ld=locus.ld))
    absent = fc.finemap_signals(fc.Locus(z=locus.z, ld=locus.ld))
    assert copied.ld.effective_size == pytest.approx(absent.ld.effective_size, rel=0.01)
    np.testing.assert_allclose(copied.pip, absent.pip, atol=0.03)


@pytest.mark.parametrize("name", ["cause_poorly_imputed", "uneven_n_without_column"])
def test_poorly_measured_cause_is_in_set(shared, name):
    assert ["rs1072627" in signal.corrected.ids for signal in finemap_case(shared, name)] == [True]


def test_sparse_locus(shared):
    directory = shared / "cases/real_one_variant_in_a_megabase"
    files = {"panel": directory / "chr1.bed", "region": "1:45532974-46532974"}
    (signal,) = fc.finemap_signals(fc.load_locus(directory / "chr1.finemap_sumstats.txt.gz", **files).locus)
    assert "sparse" in [flag.code for flag in signal.flags]
    assert signal.corrected.probability < 0.5
