import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastcov.data.ld import LD
from fastcov.errors import InputError
from fastcov.research.distance import compute_whitening, euclidean, mahalanobis


def compute_naive_mahalanobis(z, centre, ld):
    difference = z - centre
    return np.sqrt(((difference @ np.linalg.pinv(ld, rtol=1e-11, hermitian=True)) * difference).sum(axis=-1))


def simulate_genotypes_with_proxies(sample_count, n_variants, seed=0):
    genotypes = np.random.default_rng(seed).integers(0, 3, (sample_count, n_variants))
    genotypes[0] = 0
    genotypes[1] = 2
    genotypes[:, -1] = 2 - genotypes[:, 0]
    return genotypes


@pytest.mark.parametrize("variants", [slice(0, 50), slice(300, 500), slice(0, 600), slice(None)])
def test_matches_pinv_on_real_singular_ld(shared, variants):
    genotypes = np.load(shared / "reference/genotypes.npz")["genotypes"][:, variants]
    matrix = np.corrcoef(genotypes.T)
    assert np.linalg.matrix_rank(matrix, hermitian=True) < len(matrix)
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, len(genotypes))) @ (genotypes - genotypes.mean(axis=0)) / genotypes.std(axis=0)
    z /= np.sqrt(len(genotypes))
    for centre in (5 * matrix[7], rng.normal(size=len(matrix))):  # inside the range of the LD, and outside
        expected = compute_naive_mahalanobis(z, centre, matrix)
        for ld in (matrix, LD.from_genotypes(genotypes)):
            np.testing.assert_allclose(mahalanobis(z, centre, ld), expected, rtol=1e-7)


@given(st.integers(3, 30), st.integers(2, 30), st.integers(0, 1000), st.booleans())
def test_whitening_inverts_full_rank_factor(sample_count, n_variants, seed, from_genotypes):
    genotypes = simulate_genotypes_with_proxies(sample_count, n_variants, seed)
    matrix = np.corrcoef(genotypes.T)
    whitening = compute_whitening(LD.from_genotypes(genotypes) if from_genotypes else matrix)
    assert whitening.factor.shape == (n_variants, np.linalg.matrix_rank(matrix, tol=1e-10))
    np.testing.assert_allclose(whitening.factor @ whitening.factor.T, matrix, atol=1e-10)
    z = np.random.default_rng(seed).normal(size=(4, n_variants))
    np.testing.assert_allclose(whitening.whiten_z(z), np.linalg.lstsq(whitening.factor, z.T)[0].T, atol=1e-7)
    np.testing.assert_allclose(
        mahalanobis(z, z[0], matrix), compute_naive_mahalanobis(z, z[0], matrix), rtol=1e-7
    )


def test_single_effect_distance_equals_effect_size():
    matrix = np.corrcoef(simulate_genotypes_with_proxies(20, 60).T)
    np.testing.assert_allclose(mahalanobis(6 * matrix, np.zeros(60), matrix), 6)


def test_identity_ld_gives_euclidean_norm():
    z = np.random.default_rng(0).normal(size=(700, 9))
    expected = np.linalg.norm(z - z[3], axis=1)
    np.testing.assert_allclose(euclidean(z, z[3]), expected)
    np.testing.assert_allclose(mahalanobis(z, z[3], np.eye(9)), expected)


def test_output_shape_for_one_and_zero_rows():
    assert mahalanobis([1, -1], [0, 0], [[1, 0.5], [0.5, 1]]) == pytest.approx(2)
    assert np.ndim(euclidean([1, 1], [0, 0])) == 0
    assert mahalanobis(np.empty((0, 2)), [0, 0], np.eye(2)).shape == (0,)


def test_invariant_to_thread_count():
    ld = LD.from_genotypes(simulate_genotypes_with_proxies(60, 150))
    z = np.random.default_rng(0).normal(size=(1500, 150))
    np.testing.assert_array_equal(
        mahalanobis(z, z[0], ld, n_threads=1), mahalanobis(z, z[0], ld, n_threads=3)
    )
    np.testing.assert_array_equal(euclidean(z, z[0], n_threads=1), euclidean(z, z[0], n_threads=3))


@pytest.mark.parametrize(
    ("z", "centre", "message"),
    [
        ([[0, 1], [0, np.nan]], [0, 0], "z`? is nan at variant 1 of row 1"),
        ([np.inf, 0], [0, 0], "z`? is inf at variant 0"),
        ([0, 1], [0, np.nan], "centre`? is nan at variant 1"),
        ([0, 1], [0, 0, 0], "`centre` has shape"),
        (3.0, [0, 0], "z`? has shape"),
    ],
)
def test_invalid_input_errors(z, centre, message):
    with pytest.raises(InputError, match=message):
        euclidean(z, centre)
    with pytest.raises(InputError, match=message):
        mahalanobis(z, centre, np.eye(2))


def test_rejects_ld_size_mismatch():
    with pytest.raises(InputError, match="`ld` has 3 variants and `z` has 2"):
        mahalanobis([0, 1], [0, 0], np.eye(3))
