"""Learning the enrichment of annotations, against simulated truth."""

import numpy as np
import pytest
from scipy.special import softmax

import fastcov as fc
from fastcov.analysis.enrichment import AnnotatedLocus, learn_enrichment, reweight_posterior
from fastcov.inference.posterior import Posterior


def simulate_annotated_loci(n_loci, log_enrichment, rng, n_variants=200):
    """The first annotation is binary, the second a score, the third very rare, and the rest binary."""
    loci = []
    for _ in range(n_loci):
        values = (rng.random((n_variants, len(log_enrichment))) < 0.1).astype(float)
        values[:, 1] = rng.normal(100, 30, n_variants)
        values[:, 2] = rng.random(n_variants) < 0.001
        z = rng.standard_normal(n_variants)
        z[rng.choice(n_variants, p=softmax(values @ log_enrichment))] += 3.5
        loci.append(AnnotatedLocus(values, np.ones(n_variants), softmax(3.5 * z)[None]))
    return loci, [str(number % 5) for number in range(n_loci)]


def test_enrichment_is_recovered_and_null_annotations_are_excluded():
    truth = np.append([np.log(8), 0.02], np.zeros(20))
    loci, chromosomes = simulate_annotated_loci(400, truth, np.random.default_rng(0))
    learned = learn_enrichment(loci.__getitem__, chromosomes)
    assert learned.units[:2] == pytest.approx([1, 30], rel=0.02)
    assert (np.abs(learned.log_enrichment - truth * learned.units) < 3.5 * learned.se).all()
    assert (learned.se[:2] < 0.2).all()
    assert np.count_nonzero(list(learned.held_out.values()), axis=0)[:3].tolist() == [5, 5, 0]
    assert np.count_nonzero(list(learned.held_out.values())) <= 12


def test_held_out_chromosome_does_not_inform_the_prior():
    rng = np.random.default_rng(1)
    loci, chromosomes = simulate_annotated_loci(150, np.array([np.log(8), 0, 0]), rng)
    replacements = simulate_annotated_loci(150, np.array([-3, 0, 0]), rng)[0]
    changed = [
        replacement if name == "0" else original
        for original, replacement, name in zip(loci, replacements, chromosomes, strict=True)
    ]
    before, after = (
        learn_enrichment(training_loci.__getitem__, chromosomes).held_out for training_loci in (loci, changed)
    )
    assert before["0"][0] > 1
    assert after["0"] == pytest.approx(before["0"], abs=1e-6)
    assert after["1"][0] < before["1"][0] - 0.2
    assert not learn_enrichment(loci.__getitem__, ["1"] * 150).held_out["1"].any()


def test_reweighting_one_signal_equals_fitting_with_that_prior():
    z = [6, 5.8, 5.5]
    ratios = np.array([0.5, 2, 0.5])
    without_prior, with_prior = (
        fc.finemap(fc.Locus(z=z, ld=None, prior=prior)).posterior for prior in (None, ratios)
    )
    assert reweight_posterior(Posterior(without_prior[None], np.zeros(3)), ratios).pip == pytest.approx(
        with_prior
    )
