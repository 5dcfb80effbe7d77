import naive
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import fastcov as fc

VALID_INPUT = {
    "beta": [0.12, 0.1, 0.01],
    "se": [0.02] * 3,
    "ld": naive.make_ar1_matrix(3),
    "ids": ["rs1", "rs2", "rs3"],
}


def replace_entry(matrix, i, k, value):
    matrix = matrix.copy()
    matrix[i, k] = value
    return matrix


def compute_pp(**arguments):
    return fc.finemap(fc.Locus(**arguments), n_sims=40).pp


@pytest.mark.parametrize("column", [list, np.array, pd.Series, pl.Series, lambda x: np.repeat(x, 2)[::2]])
def test_column_types(column):
    columns = {name: column(VALID_INPUT[name]) for name in ("beta", "se", "ids")}
    result = fc.finemap(fc.Locus(**columns, ld=VALID_INPUT["ld"].tolist()))
    np.testing.assert_allclose(result.pp, naive.compute_posteriors(np.array([6, 5, 0.5])))
    assert result.standard.ids == ["rs1"]


def test_association_inputs_agree():
    z = np.array([6.0, -5.0, 0.7])
    af = np.array([0.1, 0.8, 0.4])
    ld = np.eye(3)
    se = (2 * af * (1 - af) * 10_000 * 0.3 * 0.7) ** -0.5
    p = 2 * stats.norm.sf(np.abs(z))
    sample = {"af": af, "n_cases": 3000, "n_controls": 7000}
    for association in (
        {"beta": z * se, "se": se},
        {"beta": z * se, "p": p},
        {"z": z},
        {"p": p},
        {"neg_log10_p": -np.log10(p)},
    ):
        np.testing.assert_allclose(
            compute_pp(**association, **sample, ld=ld), naive.compute_posteriors(z, se), rtol=1e-9
        )


def test_trait_unit_invariance():
    z = np.array([6.0, 5.5, 1.0])
    af = np.array([0.01, 0.3, 0.4])
    ld = np.eye(3)
    se = (2 * 2000 * af * (1 - af)) ** -0.5
    expected = fc.posteriors(naive.compute_log_abf(z, se, 0.15))
    np.testing.assert_allclose(compute_pp(z=z, af=af, n=2000, ld=ld), expected)
    for unit in (1e-4, 1, 300):
        np.testing.assert_allclose(
            compute_pp(beta=unit * z * se, se=unit * se, af=af, n=2000, ld=ld), expected
        )


def test_default_prior_without_trait_scale():
    result = fc.finemap(fc.Locus(z=[6, 5], ld=np.eye(2)))
    assert "z scale" in result.prior_basis
    np.testing.assert_allclose(result.log_abf, naive.compute_log_abf(np.array([6, 5]), 1, np.sqrt(50)))
    grams = fc.Locus(beta=[60, 50], se=[10, 10], ld=np.eye(2))
    with pytest.raises(fc.InputError, match="`prior_sd` as about"):
        fc.finemap(grams)
    assert fc.finemap(grams, prior_sd=75).prior_sd == 75


def test_prior_weights():
    result = fc.finemap(fc.Locus(**VALID_INPUT, prior=[0, 3, 1]))
    np.testing.assert_allclose(
        result.pp, [0, *naive.compute_posteriors(np.array([5, 0.5]), prior=np.array([3, 1]))]
    )
    assert 0 not in result.corrected.indices


def test_null_probability_caps_prior():
    for size, prior in ((3, 1e-4), (20_000, 1 / 20_001)):
        ld = fc.LD.from_genotypes(np.random.default_rng(0).integers(3, size=(20, size)))
        result = fc.finemap(fc.Locus(z=np.ones(size), se=0.05, ld=ld), n_sims=16)
        signal = size * prior * np.exp(naive.compute_log_abf(1, 0.05))
        assert result.null_probability == pytest.approx((1 - size * prior) / (1 - size * prior + signal))


def test_labelled_matrix_is_reordered():
    frame = pd.DataFrame(VALID_INPUT["ld"], VALID_INPUT["ids"], VALID_INPUT["ids"]).iloc[[2, 0, 1], [2, 0, 1]]
    np.testing.assert_array_equal(fc.Locus(**VALID_INPUT | {"ld": frame}).ld.matrix(), VALID_INPUT["ld"])
    with pytest.raises(fc.InputError, match="another order than `ids`, and lacks rs2"):
        fc.Locus(**VALID_INPUT | {"ld": frame.rename(columns={"rs2": "rs2b"})})
    numbered = fc.Locus(**VALID_INPUT | {"ld": pd.DataFrame(VALID_INPUT["ld"]), "ids": [2, 0, 1]})
    np.testing.assert_array_equal(numbered.ld.matrix(), VALID_INPUT["ld"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"beta": [0.1, np.nan, 0]}, "`beta` is nan at variant rs2"),
        ({"beta": [0.1, None, 0]}, "`beta` is nan at variant rs2"),
        ({"beta": [0.1, 0, np.inf]}, "`beta` is inf at variant rs3"),
        ({"beta": ["0.1", "high", "0"]}, "`beta` must hold numbers"),
        ({"se": [0.1, 0, 0.1]}, "`se` is 0 at variant rs2"),
        ({"se": [-0.1, 1, 1]}, "`se` is -0.1 at variant rs1"),
        ({"se": [0.1, 0.1]}, "`se` has 2 values but `beta` has 3"),
        ({"se": None}, "`beta` was passed without `se`"),
        ({"beta": None}, "needs statistics"),
        ({"beta": None, "p": [0.1, 0, 1]}, "`p` is 0 at variant rs2"),
        ({"af": [0.1, 1, 0.2]}, "`af` is 1 at variant rs2"),
        ({"prior": [1, -1, 1]}, "`prior` is -1 at variant rs2"),
        ({"n_cases": 100}, "`n_cases` and `n_controls` together"),
        ({"ids": ["a"]}, "`ids` has 1 values"),
        ({"ld": np.eye(4)}, "`ld` has 4 variants but `beta` has 3"),
        ({"ld": np.ones((3, 2))}, "square"),
        ({"ld": 2 * VALID_INPUT["ld"]}, "diagonal of `ld` is 2 at variant rs1"),
        ({"ld": replace_entry(VALID_INPUT["ld"], 1, 2, np.nan)}, "`ld` is nan between variant rs2.*rs3"),
        ({"ld": replace_entry(VALID_INPUT["ld"], 2, 0, 0.1)}, "rs1.*rs3.*symmetric"),
        (
            {"ld": replace_entry(VALID_INPUT["ld"], [0, 1], [1, 0], 1.2)},
            "`ld` is 1.2 between variant rs1.*between −1 and 1",
        ),
        ({"beta": [0.2, -0.18, 0]}, "r² or"),
    ],
)
def test_errors_name_argument_and_variant(change, message):
    with pytest.raises(fc.InputError, match=message):
        fc.Locus(**VALID_INPUT | change)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"coverage": value}, "coverage`? is") for value in (0, 1, 95, np.nan, "high")),
        ({"method": "magic"}, "selection, published, gam"),
        ({"selected_at": 1e-20}, "rs1, has P = 2e-09"),
        ({"selected_at": "yes"}, "selected_at`? is"),
        ({"n_sims": 0}, "n_sims`? is 0"),
        ({"n_sims": 10**9}, "would need .* GB"),
        ({"n_threads": 0}, "`n_threads` is 0"),
        ({"rng": -1}, "`rng` is -1"),
        ({"fresh_ranks": True}, "needs `rank_alpha`"),
        ({"filters": "colour"}, "no filter by"),
    ],
)
def test_errors_name_invalid_option(options, message):
    with pytest.raises(fc.InputError, match=message):
        fc.finemap(fc.Locus(**VALID_INPUT), **options)


def test_size_limits_report_memory():
    with pytest.raises(fc.InputError, match="would need 160 GB"):
        fc.LD(np.broadcast_to(1.0, (100_000, 100_000)))
    with pytest.raises(fc.InputError, match="would need 50 GB"):
        fc.LD.from_genotypes(np.broadcast_to(np.int8(1), (100_000, 100_000)))
    with pytest.raises(fc.InputError, match="would need about"):
        fc.Locus(z=np.zeros(10**6), ld=np.eye(2))


def test_polars_prior_column():
    assert fc.Locus(z=[5, 4], ld=np.eye(2), prior=pl.Series([1.0, 2.0])).prior.tolist() == [0.5, 1]
