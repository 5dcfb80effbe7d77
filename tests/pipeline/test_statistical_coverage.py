"""Coverage on small seeded samples, simulated independently of the model. Bounds allow for the sample size."""

import naive
import numpy as np
import pytest

import fastcov as fc
from fastcov.study.effects import FOUR_DISTRIBUTIONS, Effect
from fastcov.study.ground_truth import Population

GENOTYPES = naive.simulate_genotypes(100, 600)
POPULATION = Population(GENOTYPES, 25_000, 25_000)
LD = fc.LD.from_genotypes(GENOTYPES)


def simulate_loci(effect, n, selected_at=5e-8):
    return POPULATION.simulate_loci(Effect.from_text(effect), n, selected_at, np.random.default_rng(0))


def finemap_z_scores(z, **options):
    return fc.finemap(fc.Locus(z=z, se=POPULATION.se, ld=LD), n_sims=800, n_threads=1, **options)


def compute_coverage(truth, sets):
    return np.mean([causal in members for causal, members in zip(truth.causal, sets, strict=True)])


def compute_tolerance(n):
    return 3 * np.sqrt(0.95 * 0.05 / n)


@pytest.mark.parametrize("effect", FOUR_DISTRIBUTIONS)
def test_sets_reach_the_stated_probability_at_selected_loci_with_similar_size(effect):
    truth = simulate_loci(effect, 1500)
    results = [finemap_z_scores(z) for z in truth.z]
    stated = np.array([result.corrected.probability for result in results])
    covered = np.array(
        [cause in result.corrected.indices for cause, result in zip(truth.causal, results, strict=True)]
    )
    for is_in_stratum in (stated < 0.975, stated >= 0.975):
        assert covered[is_in_stratum].mean() > stated[is_in_stratum].mean() - compute_tolerance(
            is_in_stratum.sum()
        )
    assert sum(result.corrected.size for result in results) < 1.15 * sum(
        result.standard.size for result in results
    )


@pytest.mark.parametrize("max_signals", [1, 10])
def test_corrected_sets_cover_where_standard_and_published_sets_do_not(max_signals):
    """The one bound that the corrected sets pass, the others fail."""
    genotypes = naive.simulate_genotypes(400, 600, seed=1)
    population = Population(genotypes, 25_000, 25_000)
    ld = fc.LD.from_genotypes(genotypes)
    bound = 0.93
    truth = population.simulate_loci(
        Effect.from_text("mu:exponential:1"), 1000, 1e-5, np.random.default_rng(0)
    )
    studies = [fc.Locus(z=z, se=population.se, ld=ld) for z in truth.z]
    options = {"n_sims": 200, "n_threads": 1}
    default = [fc.finemap_signals(locus, max_signals=max_signals, **options)[0] for locus in studies]
    assert compute_coverage(truth, [result.corrected.indices for result in default]) > bound
    assert compute_coverage(truth, [result.standard.indices for result in default]) < bound
    if max_signals == 1:
        assert (
            compute_coverage(
                truth,
                [fc.finemap(locus, method="published", **options).corrected.indices for locus in studies],
            )
            < bound
        )


def measure_study_wide_size_ratio(population):
    """Check their coverage, and return their mean size over the standard sets'."""
    ratios = []
    rng = np.random.default_rng(0)
    for effect in FOUR_DISTRIBUTIONS:
        truth = population.simulate_loci(Effect.from_text(effect), 3000, 5e-8, rng)
        studies = [fc.study_wide_sets(list(z)) for z in np.split(truth.z, 30)]
        sets = [members for study in studies for members in study.members]
        assert compute_coverage(truth, sets) > 0.945 - compute_tolerance(3000)
        assert all(study.mass.mean() >= 0.95 for study in studies)
        standard = fc.set_sizes(naive.compute_posteriors(truth.z.astype(float), population.se))[0]
        ratios.append(np.mean([len(members) for members in sets]) / standard.mean())
    return np.mean(ratios)


def test_study_wide_sets_cover_with_fewer_variants():
    assert measure_study_wide_size_ratio(POPULATION) < 0.95


def test_study_wide_sets_are_a_tenth_smaller_on_the_reference_ld(shared):
    genotypes = np.load(shared / "reference/genotypes.npz")["genotypes"]
    common = np.abs(genotypes.mean(axis=0) / 2 - 0.5) < 0.45
    assert measure_study_wide_size_ratio(Population(genotypes[:, common], 25_000, 25_000)) <= 0.9


def test_study_wide_sets_learn_the_effect_and_respect_priors():
    truth = simulate_loci("mu:9", 200)
    priors = [np.arange(100) != 0] * 200
    study = fc.study_wide_sets(list(truth.z[truth.causal != 0][:150]), priors=priors[:150])
    assert study.weights @ study.effects == pytest.approx(9, abs=0.3)
    assert not any(0 in members for members in study.members)
    as_matrix = fc.study_wide_sets(truth.z[:40], priors=np.array(priors[:40]), chances=0.97)
    assert [posterior.sum() for posterior in as_matrix.q] == pytest.approx([0.97] * 40)
    with pytest.raises(fc.InputError, match="as many priors"):
        fc.study_wide_sets(truth.z[:40], priors=priors[:39])
    with pytest.raises(fc.InputError, match="30 or more"):
        fc.study_wide_sets(list(truth.z[:29]))


def test_calibration_accepts_true_posteriors_and_rejects_overconfident_posteriors():
    rng = np.random.default_rng(0)
    causal = rng.integers(100, size=3000)
    z = POPULATION.simulate_z(causal, rng.normal(0, 0.05 / POPULATION.se[causal]), rng)
    logs = fc.log_abf(z, POPULATION.se, 0.05)
    is_causal = np.arange(100) == causal[:, None]
    fit = fc.causal_calibration(fc.posteriors(logs), is_causal)
    assert (fit.slope, fit.intercept) == (pytest.approx(1, abs=0.05), pytest.approx(0, abs=0.15))
    assert fc.causal_calibration(fc.posteriors(2 * logs), is_causal).slope < 0.8
