"""`Locus` and `LD` own their data, and expose only read-only arrays."""

import pickle
import tracemalloc

import naive
import numpy as np
import pandas as pd
import pytest

import fastcov as fc
from fastcov.data.arrays import is_immutable
from fastcov.data.multi_study import join_loci
from fastcov.inference.fit import fit_locus
from fastcov.inference.prior import build_effect_mixture

GENOTYPES = naive.simulate_genotypes(50, 200)
R = naive.compute_correlations(GENOTYPES)
IDS = [f"rs{index}" for index in range(50)]


def measure_peak_bytes(function, argument):
    function(argument)  # compiles the kernels
    tracemalloc.start()
    try:
        function(argument)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def make_read_only_view(values):
    view = values.view()
    view.flags.writeable = False
    return view


def make_columns(count):
    return {
        "z": 8 * R[10, :count],
        "se": np.full(count, 0.02),
        "neg_log10_p": 14 * R[10, :count] ** 2,
        "af": np.full(count, 0.3),
        "n": np.linspace(900, 1000, count),
        "info": np.ones(count),
        "prior": np.ones(count),
        "positions": np.arange(1.0, count + 1),
        "ids": np.array(IDS[:count], dtype=object),
        "effect_alleles": np.full(count, "A", dtype=object),
        "other_alleles": np.full(count, "G", dtype=object),
    }


def get_public_arrays(instance):
    attributes = {name: getattr(instance, name) for name in dir(instance) if not name.startswith("_")}
    return {name: value for name, value in attributes.items() if isinstance(value, np.ndarray)}


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "wrap", [np.asarray, make_read_only_view, memoryview, lambda values: pd.DataFrame(values, copy=False)]
)
def test_matrix_is_independent_of_input(order, dtype, wrap):
    matrix = np.array(R, dtype, order=order)
    ld = fc.LD(wrap(matrix))
    expected = ld.matrix()
    matrix[:] = 0
    np.testing.assert_array_equal(ld.matrix(), expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize("sample_count", [200, 6000], ids=["dosages", "calls"])
def test_genotypes_are_independent_of_input(order, dtype, sample_count):
    expected = np.tile(GENOTYPES, (sample_count // 200, 1))
    genotypes = np.array(expected, dtype, order=order)
    ids = np.array(IDS, dtype=object)
    ld = fc.LD.from_genotypes(genotypes, ids)
    genotypes[:] = 0
    ids[:] = "changed"
    assert ld.ids.tolist() == IDS
    np.testing.assert_array_equal(ld.get_genotypes(), expected)
    np.testing.assert_allclose(ld.matrix(), R, atol=1e-6)
    standardised = ld.standardise_genotypes(np.arange(50))
    np.testing.assert_allclose(standardised @ standardised.T, R, atol=1e-4)


def test_result_is_independent_of_input():
    columns = make_columns(50) | {"ld": R.copy()}
    expected = fc.finemap_signals(fc.Locus(**make_columns(50), ld=R), n_sims=50).to_dict()
    signals = fc.finemap_signals(fc.Locus(**columns), n_sims=50)
    for values in columns.values():
        values[:] = 0
    assert signals.to_dict() == expected


@pytest.mark.parametrize("is_pickled", [False, True])
@pytest.mark.parametrize("study_count", [1, 2])
def test_exposed_arrays_are_read_only(study_count, is_pickled):
    ld = fc.LD(R, IDS).align(np.arange(40), np.arange(40) == 3)
    untested = {"untested_positions": np.arange(41.0, 51), "untested_prior": np.ones(10)}
    locus = fc.Locus(**make_columns(40), **untested, ld=ld)
    if study_count == 2:
        locus = join_loci([locus, fc.Locus(z=7 * R[10], ids=IDS, ld=R)])
    posterior = fit_locus(locus, build_effect_mixture(), 2).posterior
    derived_lds = [ld.append_untested(), ld.select_variants(np.arange(5)), ld.condition_on_leads([10])]
    instances = [locus, locus.variants, locus.alignment, locus.ld, fc.LD(R, IDS), *derived_lds, posterior]
    for instance in pickle.loads(pickle.dumps(instances, protocol=4)) if is_pickled else instances:
        arrays = get_public_arrays(instance)
        assert arrays
        assert not [name for name, values in arrays.items() if values.flags.writeable]


@pytest.mark.parametrize(
    ("convert", "bytes_per_value"),
    [
        (np.asarray, 8),
        (np.asfortranarray, 8),
        (pd.DataFrame, 8),
        (lambda matrix: matrix[::-1, ::-1], 8),
        (lambda matrix: matrix.astype(np.float16), 8),
        (lambda matrix: matrix.astype(np.float32), 4),
    ],
)
def test_matrix_is_copied_once(convert, bytes_per_value):
    matrix = naive.make_ar1_matrix(1500)
    assert 1 <= measure_peak_bytes(fc.LD, convert(matrix)) / (matrix.size * bytes_per_value) < 1.1


@pytest.mark.parametrize("order", "CF")
def test_read_only_matrix_is_shared(order):
    matrix = np.array(naive.make_ar1_matrix(1500), order=order)
    matrix.flags.writeable = False
    assert measure_peak_bytes(fc.LD, matrix) < 0.1 * matrix.nbytes


@pytest.mark.parametrize(
    ("order", "dtype", "is_writeable", "copy_count"),
    [("F", np.int8, True, 1), ("F", np.int64, True, 1), ("C", np.int8, True, 1), ("F", np.int8, False, 0)],
)
def test_genotype_copy_count(order, dtype, is_writeable, copy_count):
    genotypes = np.array(np.tile(GENOTYPES, (10, 40)), dtype, order=order)
    genotypes.flags.writeable = is_writeable
    peak_bytes = measure_peak_bytes(fc.LD.from_genotypes, genotypes)
    assert peak_bytes / genotypes.size == pytest.approx(copy_count, abs=0.1)


def test_is_immutable(tmp_path):
    path = tmp_path / "matrix.npy"
    np.save(path, R)
    assert is_immutable(np.load(path, mmap_mode="r")[1:])
    assert is_immutable(np.frombuffer(bytes(8)))
    assert not is_immutable(make_read_only_view(np.load(path, mmap_mode="r+")))
    assert not is_immutable(make_read_only_view(np.ones(3)))
    assert not is_immutable(np.frombuffer(memoryview(bytearray(8)).toreadonly()))
