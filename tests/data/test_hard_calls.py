"""Hard calls as bits: the only copy of a large panel, and the source of any panel's rows of LD."""

import tracemalloc

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcov as fc
from fastcov.data import genotypes as genotype_backends

GENOTYPES = naive.simulate_genotypes(131, 40_003)  # numbers that no word, line or block divides


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.int8, np.float32])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_correlations_with_missing_calls(order, dtype, missing):
    dosages = GENOTYPES.astype(float)
    dosages[np.random.default_rng(0).random(dosages.shape) < missing * (np.arange(131) % 3)] = np.nan
    filled = np.where(np.isnan(dosages), np.nanmean(dosages, axis=0), dosages)[:, :-1]
    dosages[:, -1] = 2
    genotypes = np.asarray(np.nan_to_num(dosages, nan=-127) if dtype is np.int8 else dosages, dtype, order)
    ld = fc.LD.from_genotypes(genotypes)
    assert "calls" in repr(ld)
    assert np.flatnonzero(~ld.has_ld).tolist() == [130]
    np.testing.assert_allclose(ld.matrix()[:-1, :-1], naive.compute_correlations(filled), atol=2e-7)
    np.testing.assert_allclose(ld.get_frequencies()[:-1], filled.mean(axis=0) / 2, atol=1e-12)


def test_non_integer_dosage_and_minus_nine():
    dosages = GENOTYPES.astype(np.float32)
    dosages[-1, 100] = 30.5
    np.testing.assert_allclose(
        fc.LD.from_genotypes(dosages).matrix(), naive.compute_correlations(dosages.astype(float)), atol=1e-9
    )
    with pytest.raises(fc.InputError, match="−9"):
        fc.LD.from_genotypes(np.where(dosages > 2, -9, GENOTYPES))


@pytest.mark.parametrize("study_size", [300, 30_000])
@pytest.mark.parametrize("untested", [False, True])
def test_fit_matches_dosage_backend(monkeypatch, study_size, untested):
    """The smaller study's frequencies are far enough from the panel's for its samples to be weighted."""
    rng = np.random.default_rng(0)
    population = naive.simulate_genotypes(80, 45_000 + study_size)
    studied = population[45_000:]
    panel = population[:45_000]
    flipped = np.arange(80) % 3 == 0
    r = naive.compute_correlations(studied)
    z = 10 * r[20] + 9 * r[np.abs(r[20]).argmin()] + naive.draw_noise(r, 1, rng)[0]
    tested = np.flatnonzero((np.arange(80) % 10 != 5) | (not untested))

    def run_fit():
        ld = fc.LD.from_genotypes(np.where(flipped, 2 - panel, panel)).align(tested, flipped[tested])
        locus = fc.Locus(z=z[tested], af=studied.mean(axis=0)[tested] / 2, n=10**6, ld=ld)
        return repr(ld), fc.finemap_signals(locus)

    source, from_bits = run_fit()
    monkeypatch.setattr(genotype_backends, "MIN_LARGE_PANEL_SIZE", np.inf)
    other_source, from_bytes = run_fit()
    assert ("calls" in source, "dosages" in other_source, len(from_bits)) == (True, True, 2)
    np.testing.assert_allclose(from_bits.pip, from_bytes.pip, atol=0.05)
    assert from_bits.ld.effective_size == pytest.approx(from_bytes.ld.effective_size, rel=0.2)


def test_calls_are_not_copied_as_bytes():
    panel = np.tile(GENOTYPES.astype(np.int8), 8)
    fc.LD.from_genotypes(panel[:6000]).rows([0])
    tracemalloc.start()
    fc.LD.from_genotypes(panel).rows([0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.9 * panel.nbytes


@pytest.mark.parametrize(("dtype", "missing_value"), [(np.int8, -127), (np.float32, np.nan)])
@pytest.mark.parametrize("missing_rate", [0, 0.1])
def test_unpacked_genotypes_equal_input(dtype, missing_value, missing_rate):
    genotypes = GENOTYPES.astype(dtype)
    genotypes[np.random.default_rng(0).random(genotypes.shape) < missing_rate] = missing_value
    ld = fc.LD.from_genotypes(genotypes)
    np.testing.assert_array_equal(ld.get_genotypes(), genotypes, strict=True)
    variants = np.array([130, 0, 7])
    expected = genotypes[::3, variants].astype(float)
    expected[expected == -127] = np.nan
    expected = np.nan_to_num(expected - np.nanmean(expected, axis=0)).T
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(ld.standardise_genotypes(variants), expected, atol=1e-6)


@given(st.integers(0, 10_000), st.integers(2, 100), st.sampled_from([0, 0.2]))
def test_small_panel_rows_match_numpy(seed, sample_count, missing_rate):
    rng = np.random.default_rng(seed)
    dosages = rng.binomial(2, rng.random(70), (sample_count, 70)).astype(float)
    dosages[1:][rng.random((sample_count - 1, 70)) < missing_rate] = np.nan
    centred = np.nan_to_num(dosages - np.nanmean(dosages, axis=0))
    scaled = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-6)
    rows, columns = (rng.integers(70, size=rng.integers(size)) for size in (300, 80))
    expected = scaled[:, rows].T @ scaled[:, columns]
    ld = fc.LD.from_genotypes(np.nan_to_num(dosages, nan=-127).astype(np.int8))
    assert ld._backend.has_fast_rows
    np.testing.assert_allclose(ld.rows(rows, columns, np.float64), expected, atol=1e-12)
    np.testing.assert_allclose(ld.rows(rows, columns, np.float32), expected, atol=1e-7)
    np.testing.assert_allclose(ld.rows(rows, columns, np.float16), expected, atol=1e-3)


@pytest.mark.parametrize("sample", [0, 31, 32, 49])
def test_one_fractional_dosage_is_not_packed(sample):
    dosages = GENOTYPES[:50, :20].astype(float)
    dosages[sample, -1] = 1.5
    ld = fc.LD.from_genotypes(dosages)
    assert not ld._backend.has_fast_rows
    np.testing.assert_allclose(ld.matrix(), naive.compute_correlations(dosages), atol=1e-9)
