"""Finding the loci of a run, and assigning each signal to one of them."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulated_gwas import make_gwas, simulate_genotypes, simulate_z_scores

from fastcov.batch.loci import find_sites


def find_sites_at(positions, z, window=500_000, max_width=3_000_000):
    hits = pl.DataFrame({"trait": None, "chromosome": "1", "position": positions, "id": "x", "z": z})
    return find_sites(hits.with_columns(strength=pl.col("z").abs()), window, max_width)


@given(
    st.lists(st.tuples(st.integers(0, 200_000), st.floats(6, 80) | st.just(np.inf)), min_size=1, max_size=80),
    st.integers(1000, 30_000),
    st.integers(1000, 90_000),
)
def test_every_hit_has_one_owner_within_max_width(hits, window, max_width):
    positions, z = map(np.array, zip(*hits, strict=True))
    sites = find_sites_at(positions, z, window, max_width)
    assert all(site.region.end - site.region.start <= max_width for site in sites)
    assert len({site.name for site in sites}) == len(sites)
    for position in positions:
        (owner,) = (site for site in sites if site.is_owned(position))
        assert owner.region.start <= position <= owner.region.end


def test_overlapping_windows_are_merged():
    regions = [str(site.region) for site in find_sites_at([2_000_000, 2_900_000, 5_000_000], [7.0, 8.0, 9.0])]
    assert regions == ["1:1500000-3400000", "1:4500000-5500000"]


def test_wide_locus_is_split_at_the_minimum_between_peaks():
    positions = np.setdiff1d(np.arange(1_000_000, 4_400_000, 20_000), [2_000_000, 2_020_000])
    z = (
        6
        + 30 * np.exp(-np.abs(positions - 2_000_000) / 2e5)
        + 30 * np.exp(-np.abs(positions - 3_700_000) / 2e5)
    )
    first, second = find_sites_at(positions, z)
    assert abs(first.owned_span[1] - 2_850_000) < 150_000
    assert first.region.end - first.owned_span[1] > 400_000 < second.owned_span[0] - second.region.start


@pytest.mark.parametrize("max_signals", [1, 5])
@pytest.mark.parametrize("max_width", [16_000, 24_000, 40_000, 60_000])
def test_signals_are_reported_once_for_any_split(tmp_path, max_width, max_signals):
    rng = np.random.default_rng(1)
    calls = simulate_genotypes(400, rng, copy_probability=0.985)
    causal = {120: 22, 330: -14}
    z = simulate_z_scores(calls, causal, rng)
    gwas = make_gwas(tmp_path, calls, z, 1_000_000 + 250 * np.arange(400))
    run = gwas.run(tmp_path / "out", window=10_000, max_width=max_width, max_signals=max_signals)
    assert run.loci.height > 1
    assert not run.failures
    assert sorted(run.signals["lead"]) == ["rs120", "rs330"]
    explained = run.loci.filter(pl.col("n_signals") == 0)
    assert (explained["status"] == "explained").all()
    assert explained["reason"].str.contains("rs120|rs330").all()


def test_perfect_proxies_across_a_split_form_one_set(tmp_path):
    rng = np.random.default_rng(2)
    calls = simulate_genotypes(200, rng, copy_probability=0)
    calls[:, [60, 98, 102, 140]] = calls[:, [20, 100, 100, 180]]
    z = simulate_z_scores(calls, {20: 15, 100: 15, 180: 15}, rng)
    gwas = make_gwas(tmp_path, calls, z, 1_000_000 + 250 * np.arange(200))
    run = gwas.run(tmp_path / "out", regions=["1:1000000-1030000", "1:1020000-1050000"])
    assert run.signals["notes"].str.contains("The signal at rs100 is that at rs100 in 1:").sum() == 1
    split_run = gwas.run(tmp_path / "found", window=10_000, max_width=42_000)
    assert split_run.loci["reason"].str.contains("The signal at").any()
    sets = split_run.variants.filter("in_standard").group_by("locus", "signal").agg(pl.col("id").sort())["id"]
    assert sorted(sets.to_list()) == [["rs100", "rs102", "rs98"], ["rs140", "rs180"], ["rs20", "rs60"]]


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize(("distant_effect", "n_signals"), [(0, 1), (9, 2), (-20, 2)])
def test_distant_peak_is_a_signal_only_if_ld_does_not_explain_it(
    tmp_path, distant_effect, n_signals, is_swapped
):
    rng = np.random.default_rng(3)
    calls = simulate_genotypes(80, rng, copy_probability=0.5)
    calls[:160, 60] = calls[:160, 20]
    z = simulate_z_scores(calls, {20: 30, 60: distant_effect}, rng)
    gwas = make_gwas(tmp_path, calls, z, 1_000_000 + 250 * np.arange(80) + 2_000_000 * (np.arange(80) >= 40))
    if is_swapped:
        swapped_rows = gwas.table[40:].with_columns(
            effect_allele="other_allele",
            other_allele="effect_allele",
            beta=-pl.col("beta"),
            af=1 - pl.col("af"),
        )
        gwas = gwas.with_table(pl.concat([gwas.table[:40], swapped_rows]), "swapped.tsv")
    run = gwas.run(tmp_path / "out", max_signals=1)
    assert (run.loci.height, run.signals.height) == (2, n_signals)
    assert ("rs60 is not a signal of its own" in run.loci["reason"][1]) == (n_signals == 1)


@pytest.mark.parametrize(("other_chromosome", "name"), [(1, "X"), ("X", "23"), (29, "23")])
@pytest.mark.parametrize("regions", [None, ["23:1-2000000"]])
def test_chromosome_23_is_x_unless_the_file_shows_it_to_be_an_autosome(
    tmp_path, other_chromosome, name, regions
):
    rng = np.random.default_rng(4)
    calls = np.hstack([simulate_genotypes(30, rng), simulate_genotypes(30, rng)])
    z = np.append(simulate_z_scores(calls[:, :30], {15: 12}, rng), np.full(30, 0.5))
    gwas = make_gwas(
        tmp_path, calls, z, 1_000_000 + 251 * (np.arange(60) % 30), ["23"] * 30 + [str(other_chromosome)] * 30
    )
    loci = gwas.run(tmp_path / "out", regions=regions).loci
    assert loci["chromosome", "n_variants", "n_signals"].rows() == [(name, 30, 1)]


def test_effect_allele_is_resolved_once_per_run(tmp_path):
    rng = np.random.default_rng(5)
    calls = np.hstack(
        [simulate_genotypes(40, rng) * simulate_genotypes(40, rng) // 4, simulate_genotypes(2, rng)]
    )
    z = np.append(simulate_z_scores(calls[:, :40], {20: 12}, rng), [9, 0.1])
    gwas = make_gwas(
        tmp_path,
        np.hstack([2 - calls[:, :40], calls[:, 40:]]),
        z,
        1000 + 251 * np.arange(42),
        [1] * 40 + [2] * 2,
    )
    munged = gwas.with_table(gwas.table.rename({"effect_allele": "A2", "other_allele": "A1"}), "munged.tsv")
    signals = munged.run(tmp_path / "out", max_signals=1).signals
    assert signals["chromosome", "effect_allele"].rows() == [("1", "A"), ("2", "A")]
