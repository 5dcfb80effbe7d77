import tracemalloc

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastcov as fc
from fastcov.kernels.parallel import limit_threads

GENOTYPES = naive.simulate_genotypes(150, 100)
R = naive.compute_correlations(GENOTYPES)


def reconstruct_matrix(factor):
    return factor.get_loadings() @ factor.get_loadings().T


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.float32, np.float64])
def test_genotype_correlations(dtype, order):
    ld = fc.LD.from_genotypes(np.asarray(GENOTYPES[:-1], dtype, order))  # a number that no tile divides
    expected = naive.compute_correlations(GENOTYPES[:-1])
    np.testing.assert_allclose(ld.matrix(), expected, atol=1e-12)
    np.testing.assert_allclose(ld.rows([7, 3]), expected[[7, 3]], atol=1e-6)


def test_missing_calls_and_constant_variants():
    dosages = GENOTYPES.astype(float)
    dosages[:9, 3] = np.nan
    dosages[:, 5] = 1
    filled = np.where(np.isnan(dosages), np.nanmean(dosages, axis=0), dosages)
    for genotypes in (dosages, np.nan_to_num(dosages, nan=-127).astype(np.int8)):
        ld = fc.LD.from_genotypes(genotypes)
        assert np.flatnonzero(~ld.has_ld).tolist() == [5]
        np.testing.assert_allclose(ld.matrix()[:5, :5], naive.compute_correlations(filled[:, :5]), atol=1e-12)
    with pytest.raises(fc.InputError, match="−9"):
        fc.LD.from_genotypes(np.nan_to_num(dosages, nan=-9))
    with pytest.raises(fc.InputError, match="`genotypes` is inf at variant 3"):
        fc.LD.from_genotypes(np.nan_to_num(dosages, nan=np.inf))


@pytest.mark.parametrize("ld", [fc.LD(R), fc.LD.from_genotypes(GENOTYPES)], ids=["matrix", "genotypes"])
class TestBackends:
    def test_singular_ld_factorisation(self, ld):
        np.testing.assert_allclose(reconstruct_matrix(ld.get_factor()), R, atol=2e-4)
        np.testing.assert_allclose(reconstruct_matrix(ld.get_factor(dtype=np.float64)), R, atol=1e-9)
        np.testing.assert_allclose(
            reconstruct_matrix(ld.get_factor(np.arange(10, 30))), R[10:30, 10:30], atol=2e-4
        )

    def test_align_reorders_flips_and_records_untested(self, ld):
        proxy = int(np.flatnonzero((R**2 > 0.9).sum(axis=0) > 1)[0])
        columns = [140, proxy, -1]
        signs = np.array([-1, 1, 0])
        aligned = ld.align(columns, signs < 0)
        expected = R[np.ix_(columns, columns)] * np.outer(signs, signs) + np.diag([0, 0, 1])
        np.testing.assert_allclose(aligned.matrix(), expected, atol=1e-12)
        others = np.setdiff1d(np.arange(len(R)), columns[:2])
        assert aligned.untested.tolist() == others.tolist()
        np.testing.assert_allclose(aligned.append_untested().rows([0])[0, 3:], -R[140, others], atol=1e-6)

    def test_conditioning_gives_partial_correlations(self, ld):
        basis = np.column_stack([np.ones(len(GENOTYPES)), GENOTYPES[:, [10, 120]]])
        residuals = GENOTYPES - basis @ np.linalg.lstsq(basis, GENOTYPES)[0]
        conditional = ld.condition_on_leads([10, 120])
        remaining = np.flatnonzero(conditional.has_ld)
        assert remaining.tolist() == np.flatnonzero(residuals.std(axis=0) > 1e-6).tolist()
        np.testing.assert_allclose(
            conditional.matrix(remaining), naive.compute_correlations(residuals[:, remaining]), atol=1e-9
        )
        np.testing.assert_allclose(
            reconstruct_matrix(conditional.get_factor(remaining)), conditional.matrix(remaining), atol=1e-3
        )


@pytest.mark.parametrize("source", ["matrix", "genotypes"])
def test_factor_merges_perfect_proxies(source):
    rng = np.random.default_rng(0)
    distinct = rng.integers(0, 3, (401, 500))
    genotypes = np.stack([distinct, 2 - distinct[:, np.arange(500) // 2 * 2]], axis=2).reshape(401, -1)
    r = naive.compute_correlations(genotypes)
    weights = rng.standard_normal((7, 401), np.float32)
    factor = (fc.LD(r) if source == "matrix" else fc.LD.from_genotypes(genotypes)).get_factor()
    rank = factor.rows.shape[1]
    out = np.full((7, 1024), np.nan, np.float32)
    assert len(factor.rows) == 500
    np.testing.assert_allclose(reconstruct_matrix(factor), r, atol=2e-4)
    factor.combine_loadings(weights[:, :rank], out)
    np.testing.assert_allclose(
        out, np.pad(weights[:, :rank] @ factor.get_loadings().T, [(0, 0), (0, 24)]), atol=1e-4
    )
    out[:] = np.nan
    variants = rng.choice(1000, 7)
    factor.fill_correlations(variants, out)
    np.testing.assert_allclose(out, np.pad(r[variants], [(0, 0), (0, 24)]), atol=1e-4)


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 2e-4), (np.float64, 1e-9)])
@pytest.mark.parametrize("sample_count", [300, 2000], ids=["low rank", "full rank"])
def test_large_factorisation_is_independent_of_thread_count(sample_count, dtype, error):
    genotypes = np.random.default_rng(0).standard_normal((sample_count, 1500)).cumsum(axis=1)
    r = naive.compute_correlations(genotypes)
    factors = []
    for n_threads in (1, 3):
        with limit_threads(n_threads):
            factors.append(fc.LD(r).get_factor(dtype=dtype))
    assert factors[0].repair == 0
    assert not np.triu(factors[0].rows, 1).any()
    np.testing.assert_allclose(reconstruct_matrix(factors[0]), r, atol=error)
    np.testing.assert_array_equal(factors[0].get_loadings(), factors[1].get_loadings())


@pytest.mark.parametrize("decimals", [2, 3, 4])
def test_repair_of_rounded_ld_is_bounded(decimals):
    factor = fc.LD(R.round(decimals)).get_factor()
    assert factor.repair < 5 * 10.0**-decimals
    np.testing.assert_allclose(reconstruct_matrix(factor), R, atol=max(5 * 10.0**-decimals, 0.02))


def test_indefinite_ld_is_repaired_or_rejected():
    def run_finemap(r):
        return fc.finemap(fc.Locus(z=[6, 5.5, 5.5], se=0.02, ld=[[1, 0.9, 0.9], [0.9, 1, r], [0.9, r, 1]]))

    assert "ld_repaired" in [flag.code for flag in run_finemap(0.4).flags]
    assert "ld_repaired" not in [flag.code for flag in run_finemap(0.7).flags]
    with pytest.raises(fc.InputError, match="not a correlation matrix"):
        run_finemap(-0.9)
    with pytest.raises(fc.InputError, match="not a correlation matrix"):  # its factor's diagonal looks right
        fc.LD([[1, 1, 1], [1, 1, -1], [1, -1, 1]]).get_factor()


def test_r_squared_is_rejected_and_positive_model_accepted():
    with pytest.raises(fc.InputError, match="r²"):
        fc.LD(R**2)
    order = np.random.default_rng(0).permutation(150)
    assert fc.LD(naive.make_ar1_matrix(150)[np.ix_(order, order)]).n_variants == 150


def test_wide_genotypes_allocate_no_square_matrix():
    rng = np.random.default_rng(0)
    genotypes = rng.integers(3, size=(100, 20_000), dtype=np.int8)
    z = rng.standard_normal(20_000)
    z[7] = 5.6
    fc.finemap(fc.Locus(z=z[:300], se=0.02, ld=fc.LD.from_genotypes(genotypes[:, :300])))
    tracemalloc.start()
    result = fc.finemap(fc.Locus(z=z, se=0.02, ld=fc.LD.from_genotypes(genotypes)), n_sims=4000, n_threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.lead == "7"
    assert peak < 20_000**2  # a quarter of the matrix in single precision


@given(
    st.integers(0, 10**6), st.sampled_from([2.1e-3, -0.01, 0.3]), st.sampled_from([np.float32, np.float64])
)
def test_asymmetry_detection(seed, error, dtype):
    rng = np.random.default_rng(seed)
    matrix = 0.5 * (R + np.eye(150))
    (i, k) = np.sort(rng.choice(150, 2, replace=False))
    fc.LD((matrix + rng.uniform(-5e-4, 5e-4, R.shape)).astype(dtype))
    matrix[(i, k) if seed % 2 else (k, i)] += error
    with pytest.raises(fc.InputError, match=f"variant {i} and variant {k},.*symmetric"):
        fc.LD(matrix.astype(dtype))


def test_validate_consistency_returns_repair():
    variants = np.arange(3)
    indefinite = fc.LD([[1, 0.9, 0.9], [0.9, 1, 0.4], [0.9, 0.4, 1]])
    assert indefinite.validate_consistency(variants) == indefinite.get_factor().repair > 0.01
    assert fc.LD(np.eye(3)).validate_consistency(variants) == 0
    assert fc.LD.from_genotypes(GENOTYPES).validate_consistency(variants) == 0
