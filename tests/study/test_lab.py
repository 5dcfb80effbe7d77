"""The lab's ground truth, its regions, and `run_study`."""

import naive
import numpy as np
import pytest

import fastcov as fc
from fastcov.study import Design, simulate_haplotypes
from fastcov.study.effects import Effect
from fastcov.study.ground_truth import Population
from fastcov.study.regions import Sources, load_regions
from fastcov.study.true_sets import build_ordered_sets, build_unordered_sets

GENOTYPES = naive.simulate_genotypes(20)
QUICK_OPTIONS = {"quick": True, "figures": False, "jobs": 1}


@pytest.mark.parametrize("individuals", [False, True])
def test_simulated_z_has_the_expected_mean_and_covariance(individuals):
    population = Population(GENOTYPES, 3000, 7000, individuals)
    z = population.simulate_repeats(3, 4.0, 8000, None, np.random.default_rng(0)).z
    np.testing.assert_allclose(
        z.mean(axis=0), 4 * naive.compute_correlations(GENOTYPES)[3], atol=0.15 if individuals else 0.05
    )
    np.testing.assert_allclose(np.cov(z.T), naive.compute_correlations(GENOTYPES), atol=0.07)


def test_selection_keeps_significant_studies_and_limits_attempts():
    population = Population(GENOTYPES, 5000, 5000)
    rng = np.random.default_rng(0)
    loci = population.simulate_loci(Effect.from_text("mu:exponential:1"), 300, 1e-5, rng)
    assert np.abs(loci.z).max(axis=1).min() > 4.417
    assert loci.mu.mean() > 3
    with pytest.raises(fc.InputError, match="larger effects"):
        population.simulate_repeats(0, 0.0, 1, 1e-30, rng)


@pytest.mark.parametrize(
    ("text", "expected_mean"),
    [
        ("mu:6", 6),
        ("or:1.1", np.log(1.1) / 0.02),
        ("mu:uniform:6:30", 18),
        ("mu:normal:2", 1.596),
        ("mu:t3:1", 1.103),
    ],
)
def test_effect_distribution_mean(text, expected_mean):
    mu = Effect.from_text(text).draw_mu(np.full(100_000, 0.02), np.random.default_rng(0))
    assert mu.mean() == pytest.approx(expected_mean, rel=0.02)


def test_ordered_sets_match_the_definition_and_unordered_sets_are_calibrated():
    rng = np.random.default_rng(0)
    pp = rng.dirichlet(np.full(8, 0.4), 40_000)
    causal = (pp.cumsum(axis=1) < rng.random((len(pp), 1))).sum(axis=1)
    ordered = build_ordered_sets(pp, causal, (0.5, 0.9))
    unordered = build_unordered_sets(pp, causal, (0.5, 0.9), rng)
    assert ordered.covered[:300, 1].tolist() == [
        variant in naive.find_credible_set(row, 0.9) for row, variant in zip(pp[:300], causal, strict=False)
    ]
    np.testing.assert_allclose(unordered.covered.mean(axis=0), unordered.claimed.mean(axis=0), atol=0.007)
    shuffled_sizes = (rng.permuted(pp, axis=1).cumsum(axis=1)[..., None] <= [0.5, 0.9]).sum(axis=1) + 1
    np.testing.assert_allclose(unordered.size.mean(axis=0), shuffled_sizes.mean(axis=0), atol=0.05)


def test_null_coverage_equals_the_fraction_of_variants_in_the_set(tmp_path):
    summary = fc.run_study("coverage", tmp_path, effects=["or:1"], size=100_000, **QUICK_OPTIONS).summary
    assert ((summary["empirical"] - summary["size"] / 40).abs() < 4 * summary["empirical_se"] + 1e-3).all()


def test_output_is_independent_of_shards_jobs_and_resumption(tmp_path):
    def run_reweighting(output_name, **options):
        return fc.run_study(
            "reweighting", tmp_path / output_name, panels=GENOTYPES, size=25, **QUICK_OPTIONS | options
        )

    expected = run_reweighting("whole")
    assert run_reweighting("shards", shard="1/2").pending_task_count == 1
    for output in (
        run_reweighting("shards", shard="2/2"),
        run_reweighting("jobs", jobs=2),
        run_reweighting("whole"),
    ):
        assert [path.read_bytes() for path in output.files] == [path.read_bytes() for path in expected.files]
    with pytest.raises(fc.InputError, match="seed was 0 and is now 1"):
        run_reweighting("whole", seed=1)


def test_simulated_haplotypes_are_common_and_their_ld_decays():
    haplotypes = simulate_haplotypes(600, 400, np.random.default_rng(0))
    r2 = naive.compute_correlations(haplotypes) ** 2
    af = haplotypes.mean(axis=0)
    assert np.minimum(af, 1 - af).min() >= 0.05 - 1e-9
    assert np.diagonal(r2, 1).mean() > 5 * np.diagonal(r2, 200).mean()


def test_panel_and_haplotype_files_give_the_same_region(shared):
    directory = shared / "data/genotypes/1kg_chr20"
    design = Design(size=1, effects=("mu:5",), n_variants=30)
    regions = ["20:2000000-2100000"]
    vcf = directory / "reference.vcf.gz"
    sources = ([vcf], []), ([], [vcf]), ([], [directory / "reference_maf01.hap.gz"])
    r2 = [
        naive.compute_correlations(load_regions(design, Sources(*source, regions))[0].genotypes) ** 2
        for source in sources
    ]
    np.testing.assert_allclose(r2, [r2[0]] * 3, atol=1e-6)
    windows = load_regions(design, Sources([shared / "data/loci/polyfun_bolt/chr7.bed"]))
    assert (len(dict(windows)), windows[0].genotypes.shape) == (4, (489, 30))


@pytest.mark.parametrize(
    ("design", "message"),
    [
        ({"effects": ["mu:big"]}, "such as mu:6"),
        ({"thresholds": [95]}, "threshold`? is 95"),
        ({"n_variants": 10**5}, "GB"),
    ],
)
def test_invalid_design_raises(design, message, tmp_path):
    with pytest.raises(fc.InputError, match=message):
        fc.run_study("coverage", tmp_path, **design)
