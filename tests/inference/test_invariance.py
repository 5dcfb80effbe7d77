"""The same data give the same answer."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastcov as fc
from fastcov.study.perturbations import PERTURBATIONS, LocusInput

GENOTYPES = naive.simulate_genotypes(200, 2400)
STUDY = GENOTYPES[400:]
PANEL = GENOTYPES[:400]
R = naive.compute_correlations(STUDY)
IDS = np.array([f"rs{index}" for index in range(200)])
EXACT = ["row order", "effect allele", "sample order"]


def compute_pips(raw):
    locus = raw.build_locus()
    pip = fc.finemap_signals(locus, rng=raw.seed, n_threads=1).pip
    return dict(zip(locus.names(range(len(pip))), pip, strict=True))


def assert_stable(locus, names, rng):
    raw = LocusInput.from_locus(locus)
    expected = compute_pips(raw)
    for name in names:
        perturb, limit = PERTURBATIONS[name]
        perturbed = perturb(raw, rng)
        if perturbed is not None:
            actual = compute_pips(perturbed)
            assert max(abs(actual[key] - expected[key]) for key in actual) <= limit, name


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(1, 3), st.sampled_from(["own", "panel", "matrix"]), st.booleans())
def test_pip_invariance_to_order_and_alleles(seed, cause_count, ld_kind, has_untested):
    rng = np.random.default_rng(seed)
    z = rng.uniform(6, 14, cause_count) @ R[rng.choice(200, cause_count)] + naive.draw_noise(R, 1, rng)[0]
    z = z.round(1)  # so that some tie
    ld = fc.LD.from_genotypes(STUDY if ld_kind == "own" else PANEL, IDS)
    if ld_kind == "matrix":
        ld = fc.LD(ld.matrix(), IDS, len(PANEL))
    tested = np.flatnonzero(rng.random(200) >= 0.2 * has_untested)
    af = STUDY.mean(axis=0)[tested] / 2
    assert_stable(fc.Locus(z=z[tested], af=af, n=50_000, ids=IDS[tested], ld=ld.align(tested)), EXACT, rng)


@pytest.mark.parametrize("window", ["chr7", "chr18"])
def test_real_window_stability(shared, window):
    stem = shared / "data/loci/polyfun_bolt" / window
    locus = fc.load_locus(f"{stem}.bolt.txt.gz", panel=f"{stem}.bed").locus
    assert_stable(locus, [*EXACT, "seed", "trimmed boundaries"], np.random.default_rng(0))
