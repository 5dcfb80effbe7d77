"""What each term of the model is for. A test shows the right answer with the term, and a wrong one without."""

from dataclasses import replace

import naive
import numpy as np
import pytest
from scipy import stats
from scipy.linalg import block_diag

import fastcov as fc
from fastcov.data.multi_study import join_loci
from fastcov.inference import conditional_numba_fns as kernels
from fastcov.inference.constants import DEFAULT_CONSTANTS
from fastcov.inference.fit import fit_locus
from fastcov.inference.prior import build_effect_mixture
from fastcov.inference.reference import build_reference
from fastcov.inference.study_model import assess_ld, build_study_model, prepare_study, screen_study
from fastcov.study import association_tests

GENOTYPES = naive.simulate_genotypes(200, 4400)
STUDY = GENOTYPES[400:]
PANEL = GENOTYPES[:400]
R = naive.compute_correlations(STUDY)
AF = STUDY.mean(axis=0) / 2


def fit_posterior(locus, **changes):
    constants = replace(DEFAULT_CONSTANTS, pip_standard_error=0.02, **changes)
    mixture = build_effect_mixture(np.abs(locus.z).max(), constants=constants)
    return fit_locus(locus, mixture, 10, constants=constants).posterior


def build_rare_pair(z, r):
    """Two variants of frequency 0.5% with this `r` in a panel of 500, beside null ones."""
    ld = block_diag([[1, r], [r, 1]], np.eye(20))
    return fc.Locus(z=np.pad(z, (0, 20)), af=np.full(22, 0.005), n=500_000, ld=fc.LD(ld, n_people=500))


def test_polygenic_background():
    ld = block_diag(np.eye(1), 0.95 + 0.05 * np.eye(300))
    locus = fc.Locus(z=20 * ld[0] + 5 * ld[1], n=500_000, ld=fc.LD(ld, in_sample=True))
    assert len(fit_posterior(locus).find_reportable_sets(0.95)) == 1
    assert len(fit_posterior(locus, background_variance=0).find_reportable_sets(0.95)) == 2


def test_unseen_carriers_separate_rare_proxies():
    locus = build_rare_pair([14, 11], 0.99)
    assert fit_posterior(locus).pip.sum() < 1.2
    assert fit_posterior(locus, unseen_carrier_count=1e-6, outlier_probability=1e-300).pip.sum() > 1.9


def test_unseen_carriers_link_rare_variants():
    locus = build_rare_pair([40, 10], 0)
    assert fit_posterior(locus).pip[1] < 0.5 < fit_posterior(locus, haplotype_error=0).pip[1]


def test_panel_error_suppresses_false_signal():
    z = np.pad([100.0, 8.0], (0, 20))
    locus = fc.Locus(z=z, ld=fc.LD(np.eye(22), n_people=500))
    exact = fc.Locus(z=z, ld=fc.LD(np.eye(22), n_people=500, in_sample=True))
    assert fit_posterior(locus).pip[1] < 0.1
    assert fit_posterior(exact).pip[1] > 0.99


def test_equal_frequencies_imply_in_sample_ld():
    first, second = np.unravel_index(np.abs(naive.compute_correlations(PANEL)).argmin(), R.shape)
    z = np.array([60, 7]) @ naive.compute_correlations(PANEL)[[first, second]]
    locus = fc.Locus(z=z, af=PANEL.mean(axis=0) / 2, n=10**6, ld=fc.LD.from_genotypes(PANEL))
    assert len(fit_posterior(locus).find_reportable_sets(0.95)) == 2
    assert len(fit_posterior(locus, own_ld_deviation=1e-12).find_reportable_sets(0.95)) == 1


def test_discordant_variant_is_not_a_cause():
    signs = (-1) ** np.arange(20)
    ld = np.outer(signs, signs) * (0.9 + 0.1 * np.eye(20))
    z = 12 * ld[0] * np.where(np.arange(20) == 7, -1, 1)
    locus = fc.Locus(z=z, ld=fc.LD(ld, n_people=5000))
    assert fit_posterior(locus).pip.sum() < 1.2
    assert fit_posterior(fc.Locus(z=z, ld=fc.LD(ld, in_sample=True))).pip.sum() > 1.9


def test_sample_weighting_reduces_ld_error():
    ld = fc.LD.from_genotypes(np.vstack([PANEL, naive.simulate_genotypes(200, 200, seed=1)]))
    study = prepare_study(fc.Locus(z=10 * R[0], af=AF, n=10**5, ld=ld), DEFAULT_CONSTANTS)
    reference = build_reference(ld, np.arange(200), np.ones(200), study.frequencies, 1e5, DEFAULT_CONSTANTS)
    assert np.square(reference.correlations - R).mean() < np.square(ld.matrix() - R).mean() / 2
    assert reference.inverse_size > 1 / len(PANEL)


def test_measurement_error_separates_proxies():
    ld = block_diag([[1, 0.98], [0.98, 1]], np.eye(2))
    locus = fc.Locus(z=[20, 19.5, 0, 0], info=[0.7, 0.7, 1, 1], ld=fc.LD(ld, in_sample=True))
    assert fit_posterior(locus).pip.sum() < 1.2
    assert fit_posterior(locus, measurement_error=0.0).pip.sum() > 1.9


def test_imputation_error():
    ld = np.array([[1, 0.6, 0.89], [0.6, 1, 0.89], [0.89, 0.89, 1]])
    complete = fc.LD(block_diag(ld, np.eye(20)), [str(index) for index in range(23)], n_people=200)
    tested = np.delete(np.arange(23), 2)
    locus = fc.Locus(z=np.pad([12, 8.6], (0, 20)), ld=complete.align(tested))
    assert fit_posterior(locus).pip[-1] > 0.1 > fit_posterior(locus, imputation_error=0).pip[-1]


def test_cause_rate_rises_with_cause_count():
    def compute_weak_pip(strong_count):
        z = np.zeros(50)
        z[: strong_count + 1] = [4.3, *[15] * strong_count]
        return fit_posterior(fc.Locus(z=z, ld=fc.LD(np.eye(50), in_sample=True))).pip[0]

    odds = [pip / (1 - pip) for pip in (compute_weak_pip(1), compute_weak_pip(6))]
    assert odds[1] / odds[0] == pytest.approx((4 + 6) / (4 + 1), rel=0.1)


@pytest.mark.parametrize("statistic", ["t", "score"])
@pytest.mark.parametrize("explained", [0.3, 0.6, 0.85])
def test_strong_qtl_with_unknown_curvature(statistic, explained):
    rng = np.random.default_rng(0)
    scaled = (PANEL - PANEL.mean(axis=0)) / PANEL.std(axis=0)
    ld = fc.LD.from_genotypes(PANEL, in_sample=True)
    extra_count = 0
    for cause in rng.choice(200, 40):
        trait = np.sqrt(explained) * scaled[:, cause] + np.sqrt(1 - explained) * rng.standard_normal(400)
        r = trait @ scaled / trait.std() / 400
        z = r * np.sqrt(398 / (1 - r**2) if statistic == "t" else 399)
        extra_count += len(fit_posterior(fc.Locus(z=z, n=400, ld=ld)).find_reportable_sets(0.95)) - 1
    assert extra_count <= 1


def test_curvature_from_standard_errors():
    r = 0.7 * naive.compute_correlations(PANEL)[50]
    se = np.sqrt((1 - r**2) / 398) / PANEL.std(axis=0)
    locus = fc.Locus(z=r * np.sqrt(398 / (1 - r**2)), se=se, n=400, ld=fc.LD.from_genotypes(PANEL))
    np.testing.assert_allclose(
        prepare_study(locus, DEFAULT_CONSTANTS).statistics.z, r * np.sqrt(398), atol=0.01
    )


@pytest.mark.parametrize("variance_source", ["genotypes", "frequencies"])
def test_information_from_standard_errors(variance_source):
    af = PANEL.mean(axis=0) / 2
    expected = np.where(np.arange(200) == 9, 0.5, 1)
    variance = PANEL.var(axis=0) if variance_source == "genotypes" else 2 * af * (1 - af)
    se = (1e5 * variance * expected) ** -0.5
    locus = fc.Locus(z=5 * R[0], se=se, af=af, n=10**5, ld=fc.LD.from_genotypes(PANEL))
    information = prepare_study(locus, DEFAULT_CONSTANTS).statistics.information
    assert information[9] == pytest.approx(0.5, abs=0.08)
    assert np.delete(information, 9).min() > 0.99


def test_curvature_from_p_values():
    z = np.array([20.0, 1.0])
    neg_log10_p = -np.log10(2 * stats.t.sf(z, 398))
    locus = fc.Locus(z=z, neg_log10_p=neg_log10_p, n=400, ld=np.eye(2))
    assert prepare_study(locus, DEFAULT_CONSTANTS).statistics.curvature == pytest.approx(1 / 400, rel=0.02)


@pytest.mark.parametrize("curvature", [0, 1 / 400])
def test_curvature_from_proxies(curvature):
    linear_z = 16 * R[(R**2 > 0.3).sum(axis=0).argmax()]
    locus = fc.Locus(z=linear_z / np.sqrt(1 - curvature * linear_z**2), n=400, ld=R)
    assert prepare_study(locus, DEFAULT_CONSTANTS).statistics.curvature == pytest.approx(curvature, abs=1e-4)


def prepare_disease_statistics(compute_test, case_count, control_count, minor_af=0.2):
    """The statistics of a study with one cause of odds ratio 3, its file's z, and its score statistics."""
    cause = np.abs(np.minimum(AF, 1 - AF) - minor_af).argmin()
    log_odds = np.copysign(np.log(3), 0.5 - AF[cause]) * STUDY[:, cause]
    rng = np.random.default_rng(0)
    counts = association_tests.sample_genotype_counts(STUDY, log_odds, case_count, control_count, rng)
    beta, se = compute_test(counts)
    af = np.arange(3) @ counts.sum(axis=0) / (2 * (case_count + control_count))
    case_af = np.arange(3) @ counts[0] / (2 * case_count)
    sizes = {"n_cases": case_count, "n_controls": control_count}
    locus = fc.Locus(beta=beta, se=se, af=af, ld=fc.LD.from_genotypes(PANEL), **sizes)
    scores = (case_af - af) / np.sqrt(af * (1 - af))
    return prepare_study(locus, DEFAULT_CONSTANTS).statistics, locus.z, scores


def test_wald_se_inflation_preserves_information():
    statistics, z, _ = prepare_disease_statistics(association_tests.compute_wald_test, 5000, 5000)
    assert statistics.information[np.abs(z).argmax()] > 0.97


def test_saddlepoint_z_is_linearised():
    statistics, z, scores = prepare_disease_statistics(
        association_tests.compute_saddlepoint_test, 1000, 99_000
    )
    lead = np.abs(z).argmax()
    expected = scores * z[lead] / scores[lead]
    assert np.square(statistics.z - expected).sum() < np.square(z - expected).sum() / 3


def test_skewed_saddlepoint_z_loses_information():
    statistics, z, _ = prepare_disease_statistics(
        association_tests.compute_saddlepoint_test, 1000, 99_000, 0.5
    )
    assert statistics.information.min() < 0.97 < statistics.information[np.abs(z).argmax()]
    assert (np.abs(statistics.z) <= np.abs(z)).all()


def test_frequency_outlier_has_unusable_ld():
    locus = fc.Locus(
        z=8 * R[0], af=AF + (np.arange(200) == 150) * (0.5 - AF[150]) * 1.5, ld=fc.LD.from_genotypes(PANEL)
    )
    assert np.flatnonzero(
        ~assess_ld(prepare_study(locus, DEFAULT_CONSTANTS), DEFAULT_CONSTANTS).is_usable
    ) == [150]


def test_cause_without_ld_uses_substitute():
    cause = (R**2 > 0.8).sum(axis=0).argmax()
    ld = fc.LD(R, in_sample=True).align(
        np.where(np.arange(200) == cause, -1, np.arange(200)), ignored=[cause]
    )
    posterior = fit_posterior(fc.Locus(z=12 * R[cause], ld=ld))
    assert [cause in members for members in posterior.find_reportable_sets(0.95).values()] == [True]


def test_outlier_rate_raises_ld_error():
    def compute_error(miscoded_share):
        z = 20 * R[(R**2 > 0.3).sum(axis=0).argmax()]
        signs = np.where(np.random.default_rng(0).random(200) < miscoded_share, -1, 1)
        locus = fc.Locus(z=z * signs, ld=fc.LD(R, n_people=4000))
        return assess_ld(prepare_study(locus, DEFAULT_CONSTANTS), DEFAULT_CONSTANTS).error_variance

    assert compute_error(0.2) > 10 * compute_error(0)


def test_weighted_panel_retains_error():
    locus = fc.Locus(z=10 * R[0], af=AF, n=10**6, ld=fc.LD.from_genotypes(PANEL))
    assessment = assess_ld(prepare_study(locus, DEFAULT_CONSTANTS), DEFAULT_CONSTANTS)
    assert 0.25 < assessment.error_variance * len(PANEL) < 0.75


def test_sample_overlap_counts_once():
    ids = [f"rs{index}" for index in range(200)]
    noise = naive.draw_noise(R, 2, np.random.default_rng(0))
    z = 7 * R[(R**2 > 0.8).sum(axis=0).argmax()] + noise[0]
    ld = fc.LD(R, in_sample=True)
    complete, overlapping = (fc.Locus(z=values, ids=ids, ld=ld) for values in (z, 0.99 * z + 0.14 * noise[1]))
    np.testing.assert_allclose(
        fit_posterior(join_loci([complete, overlapping])).pip, fit_posterior(complete).pip, atol=0.05
    )


def test_further_cause_prior():
    locus = fc.Locus(z=np.pad([15, 4.5], (0, 20)), ld=fc.LD(np.eye(22), in_sample=True))
    sds = np.array([6, 12, 24, 48])
    factor = sds**-1.0 @ stats.norm.pdf(4.5, scale=np.hypot(1, sds)) / stats.norm.pdf(4.5) / (1 / sds).sum()
    odds = factor * (4 + 1) / (12_000 + 22)
    assert fit_posterior(locus, background_variance=0).pip[1] == pytest.approx(odds / (1 + odds), abs=0.01)


def test_excluded_variants_keep_probability():
    locus = fc.Locus(z=np.pad([3.0], (0, 99)), ld=fc.LD(np.eye(100), in_sample=True))
    expected = fit_locus(locus, build_effect_mixture(3), 1).posterior.pip
    np.testing.assert_allclose(fit_posterior(locus, background_variance=0).pip, expected, atol=0.01)


def test_probability_falls_with_variant_density():
    def compute_pip(spacing):
        positions = 1 + spacing * np.arange(100)
        return fit_posterior(fc.Locus(z=np.pad([9.0], (0, 99)), positions=positions, ld=np.eye(100))).pip[0]

    spacings = np.array([1000, 19_000, 21_000, 40_000])
    np.testing.assert_allclose(list(map(compute_pip, spacings)), 1 - np.exp(-25_000 / spacings), atol=0.01)


def test_partly_tagged_variant_terms():
    ld = fc.LD(block_diag([[1, 0.6], [0.6, 1]], np.eye(3)), list("abcde"), n_people=500)
    study = prepare_study(fc.Locus(z=[10, 0, 0, 0], ld=ld.align([0, 2, 3, 4])), DEFAULT_CONSTANTS)
    screening = screen_study(study, 2, DEFAULT_CONSTANTS)
    terms = build_study_model(study, screening, np.array([0, 4]), DEFAULT_CONSTANTS).variant_terms[:, 1]
    assert terms[kernels.EFFECT_SHARE] == pytest.approx(0.6**2, rel=1e-3)
    assert terms[kernels.OUTLIER_ERROR] == pytest.approx((1 - 0.6**2) / 0.6**2 / 500, rel=1e-2)


def test_curvature_from_standard_errors_without_proxies():
    genotypes = np.random.default_rng(0).binomial(2, 0.3, (400, 20))
    r = np.pad([0.7], (0, 19))
    se = np.sqrt((1 - r**2) / 398) / genotypes.std(axis=0)
    ld = fc.LD(np.eye(20), in_sample=True)
    af = 0.5 - np.sqrt(0.25 - genotypes.var(axis=0) / 2)
    locus = fc.Locus(z=r * np.sqrt(398 / (1 - r**2)), se=se, af=af, n=400, ld=ld)
    assert prepare_study(locus, DEFAULT_CONSTANTS).statistics.curvature == pytest.approx(1 / 400, rel=0.02)


def test_variant_with_null_proxies_is_outlier():
    ld = block_diag([[1, -0.5], [-0.5, 1]], 0.95 + 0.05 * np.eye(10))
    locus = fc.Locus(z=np.pad([15, -7.5, 8], (0, 9)), ld=fc.LD(ld, n_people=5000))
    assessment = assess_ld(prepare_study(locus, DEFAULT_CONSTANTS), DEFAULT_CONSTANTS)
    assert np.flatnonzero(~assessment.is_usable) == [2]


def test_small_study_cannot_separate_proxies():
    ld = fc.LD([[1, 0.99], [0.99, 1]], in_sample=True)
    large = fc.Locus(z=[10, 10.001], ids=["a", "b"], n=10**6, ld=ld)
    tiny = fc.Locus(z=[2.5, 0.5], ids=["a", "b"], n=100, ld=fc.LD(np.eye(2), in_sample=True))
    assert fit_posterior(join_loci([large, tiny])).pip[0] == pytest.approx(0.5, abs=0.03)
