"""Agreement with corrcoverage 1.2.0, coloc and SLALOM, on their recorded outputs."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fastcov as fc

FIXTURES = Path(__file__).parents[1] / "reference"


def load_reference_case(request, name):
    """Return the expected outputs and the locus. Three cases are bundled; the others are in the shared data."""
    is_bundled = name in "acd"
    directory = FIXTURES if is_bundled else request.getfixturevalue("shared") / "reference"
    case = next(
        entry for entry in json.loads((directory / "expected.json").read_text()) if entry["locus"] == name
    )
    if is_bundled:
        z, af, genotypes = (
            np.load(directory / "loci.npz")[f"{name}_{part}"] for part in ("z", "af", "genotypes")
        )
    else:
        z, af = pl.read_csv(directory / f"locus_{name}.tsv", separator="\t")["z", "af"]
        genotypes = np.load(directory / "genotypes.npz")["genotypes"][:, case["start"] : case["stop"]]
    ids = [f"v{k}" for k in range(case["start"], case["stop"])]
    sample = {key: case[key] for key in ("n_cases", "n_controls")}
    return case, fc.Locus(z=z, af=af, ids=ids, ld=np.corrcoef(genotypes.T), **sample)


def assert_posteriors_match(result, case):
    actual = {name: result.pp[result.locus.index(name)] for name in case["top_pp"]}
    assert actual == pytest.approx(case["top_pp"], abs=1e-8)
    assert np.abs(result.locus.z) @ result.pp == pytest.approx(case["mu_hat"], abs=1e-7)


@pytest.mark.parametrize("name", "abcdefghi")
def test_reference_loci(request, name):
    case, locus = load_reference_case(request, name)
    result = fc.finemap(locus, method="published", n_sims=40_000)
    assert_posteriors_match(result, case)
    assert result.null_probability == pytest.approx(case["coloc_null_pp"], rel=1e-8)
    for expected in case["thresholds"]:
        size, claimed = fc.set_sizes(result.pp, expected["threshold"], split_ties=True)
        assert (size, claimed) == (expected["size"], pytest.approx(expected["claimed"], abs=1e-8))
        assert result.coverage_at(expected["threshold"]) == pytest.approx(expected["coverage"], abs=0.01)


@pytest.mark.parametrize("name", "cdef")
def test_coverage_conditional_on_set_size(request, name):
    case, locus = load_reference_case(request, name)
    result = fc.finemap(locus, method="published", filters="size", n_sims=40_000)
    assert result.standard.coverage == pytest.approx(case["coverage_given_size_at_0.95"], abs=0.01)


@pytest.mark.parametrize("window", ["chr7", "chr12", "chr16", "chr18"])
def test_real_windows(shared, window):
    cases = json.loads((shared / "reference/expected_real.json").read_text())
    case = next(entry for entry in cases if entry["window"] == window)
    stem = shared / "data/loci/polyfun_bolt" / window
    locus = fc.load_locus(f"{stem}.bolt.txt.gz", panel=f"{stem}.bed").locus
    result = fc.finemap(locus, method="published", prior_sd=0.15)
    assert_posteriors_match(result, case)
    assert result.standard.size == case["size"]
    assert result.standard.coverage == pytest.approx(case["coverage"], abs=0.01)


def test_slalom(shared):
    table = pl.read_csv(
        shared / "data/loci/gbmi_copd_no_ld/example.slalom.txt.gz", separator="\t", null_values="NA"
    )
    log_abf_values = fc.log_abf(table["beta"] / table["se"], table["se"])
    pp = fc.posteriors(log_abf_values)
    np.testing.assert_allclose(log_abf_values, table["lbf"], atol=1e-8)
    np.testing.assert_allclose(pp, table["prob"], atol=1e-8)
    assert set(fc.credible_set(pp)) == set(table["cs"].arg_true())
