"""What `finemap_signals` returns, on loci made without it."""

import json
import pickle

import naive
import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import fastcov as fc
from fastcov.data.pvalues import format_p

GENOTYPES = naive.simulate_genotypes(300, 3400)
STUDIED = GENOTYPES[400:]
PANEL = fc.LD.from_genotypes(GENOTYPES[:400])
R = naive.compute_correlations(STUDIED)
AF = STUDIED.mean(axis=0) / 2
IN_SAMPLE_LD = fc.LD.from_genotypes(STUDIED)
TAGGED = int((R**2 > 0.8).sum(axis=0).argmax())
LINKED = int(np.abs(np.abs(R[TAGGED]) - 0.3).argmin())
IDS = [f"rs{k}" for k in range(300)]


def make_locus(z, ld=PANEL, **overrides):
    return fc.Locus(z=z, ld=ld, ids=IDS, **{"af": AF, "n_cases": 25_000, "n_controls": 25_000} | overrides)


def run_finemap(locus, **options):
    return fc.finemap_signals(locus, **{"n_sims": 50, "n_threads": 1} | options)


def simulate_study(seed, n_causes):
    rng = np.random.default_rng(seed)
    causes = rng.choice(300, n_causes, replace=False)
    effects = rng.uniform(7, 16, n_causes) * rng.choice([-1, 1], n_causes)
    scaled = (STUDIED - 2 * AF) / STUDIED.std(axis=0) / np.sqrt(len(STUDIED))
    return causes, effects @ R[causes] + rng.standard_normal(len(STUDIED)) @ scaled


@given(st.integers(0, 10_000), st.integers(0, 4), st.sampled_from([0.5, 0.9, 0.95, 0.99]))
def test_posterior_invariants(seed, n_causes, target):
    signals = run_finemap(make_locus(simulate_study(seed, n_causes)[1]), coverage=target)
    rng = np.random.default_rng(seed)
    assert 0 <= signals.pip.min() <= signals.pip.max() <= 1
    assert signals.probability(range(300)) >= signals[0].chance - 1e-9 > 0.5
    order = rng.permutation(300)
    growing = [signals.probability(order[:size]) for size in (0, 1, 2, 30, 150, 300)]
    assert growing == sorted(growing)
    assert growing[:2] == pytest.approx([0, signals.pip[order[0]]])
    assert len({signal.lead for signal in signals}) == len(signals)
    for signal in signals:
        members = signal.corrected.indices
        weakest = signal.posterior[signal.corrected.indices[-1]]
        for credible_set in (signal.standard, signal.corrected):
            assert credible_set.probability == signals.probability(credible_set.ids[::-1])
            assert (
                signals.pip[credible_set.indices].max() - 1e-9
                <= credible_set.probability
                <= signals.pip[credible_set.indices].sum() + 1e-6
            )
        if signal.chance >= target:
            without_last = members[signal.posterior[members] > weakest * 1.0001]
            assert signals.probability(without_last) < target <= signal.corrected.probability + 1e-12
        assert not {other.lead for other in signals if other is not signal} & set(signal.corrected.ids)
    assert json.loads(json.dumps(signals.to_dict(), allow_nan=False))["pip"] == signals.pip.tolist()


@pytest.mark.parametrize("ld", [IN_SAMPLE_LD, PANEL], ids=["own", "panel"])
def test_set_coverage_and_signal_count(ld):
    covered = []
    has_extra_signal = []
    for seed in range(400):
        causes, z = simulate_study(seed, 1 + seed % 2 * 2)
        signals = run_finemap(make_locus(z, ld))
        covered += [np.isin(causes, signal.corrected.indices).any() for signal in signals]
        if len(causes) == 1:
            has_extra_signal.append(len(signals) > 1)
    assert len(covered) > 600
    assert np.mean(covered) >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / len(covered))
    assert np.mean(has_extra_signal) <= 0.02


def test_two_causes_with_shared_tag():
    ld = np.eye(50)
    ld[2, :2] = ld[:2, 2] = 0.65
    z = 12 * ld[0] + 12 * ld[1]
    assert z.argmax() == 2
    signals = run_finemap(fc.Locus(z=z, ld=fc.LD(ld, n_people=100_000)))
    assert sorted(signal.corrected.ids for signal in signals) == [["0"], ["1"]]


def test_marginal_and_conditional_p_values():
    z = 25 * R[TAGGED] + 14 * R[LINKED]
    exact = run_finemap(make_locus(z, IN_SAMPLE_LD))
    from_matrix = run_finemap(make_locus(z, R))
    for first, second in (exact, from_matrix):
        assert second.locus is first.locus
        assert abs(second.z[LINKED]) == pytest.approx(14 * np.sqrt(1 - R[TAGGED, LINKED] ** 2), rel=0.02)
        text = " ".join(fc.summarise(second).split())
        marginal, conditional = map(format_p, (second.marginal_neg_log10_p, second.conditional_neg_log10_p))
        assert f"marginal P = {marginal}; conditional P = {conditional}" in text
    assert exact[1].noise_inflation == pytest.approx(1)
    assert from_matrix[1].noise_inflation > 1.02


def test_subthreshold_signal_is_listed_as_possible():
    z = np.zeros(2000)
    z[[5, 900]] = 10, 4.6
    weak = fc.Locus(z=z, ld=fc.LD(np.eye(2000, dtype=np.float32), n_people=10**6))
    signals = run_finemap(weak)
    (possible,) = signals.possible
    assert (len(signals), possible.lead, possible.z) == (1, "900", pytest.approx(4.6, rel=1e-3))
    assert 0.5 < possible.chance == pytest.approx(signals.pip[900], abs=0.02)
    assert f"900: {int(100 * possible.chance)}% chance" in fc.summarise(signals)
    assert [signal.lead for signal in run_finemap(weak, coverage=0.5)] == ["5", "900"]


@pytest.mark.parametrize("explained", [0.3, 0.6, 0.85])
def test_strong_qtl_is_one_signal(explained):
    rng = np.random.default_rng(0)
    genotypes = STUDIED[:500].astype(float)
    scaled = (genotypes - genotypes.mean(axis=0)) / genotypes.std(axis=0)
    counts = []
    for cause in rng.choice(300, 30):
        trait = np.sqrt(explained) * scaled[:, cause] + np.sqrt(1 - explained) * rng.standard_normal(500)
        r = (trait - trait.mean()) @ scaled / trait.std() / 500
        se = trait.std() * np.sqrt((1 - r**2) / 498) / genotypes.std(axis=0)
        signals = run_finemap(
            fc.Locus(z=r * np.sqrt(498 / (1 - r**2)), se=se, n=500, ld=fc.LD.from_genotypes(genotypes))
        )
        assert signals.ld.effective_size == np.inf
        counts.append(len(signals))
    assert sum(counts) <= 31


def test_effective_size_from_frequencies():
    z = 20 * R[TAGGED]
    same_size = run_finemap(fc.Locus(z=z, af=AF, n_cases=200, n_controls=200, ld=PANEL))
    copies = run_finemap(make_locus(z, fc.LD.from_genotypes(np.repeat(GENOTYPES[:40], 10, axis=0))))
    assert run_finemap(make_locus(z, IN_SAMPLE_LD)).ld.effective_size == np.inf
    assert 200 < run_finemap(make_locus(z)).ld.effective_size <= 400
    assert same_size.ld.effective_size <= 200
    assert copies.ld.effective_size == pytest.approx(40, rel=0.25)  # estimated from the frequencies
    assert "look like duplicates" in fc.summarise(copies).replace("\n   ", "")
    assert run_finemap(make_locus(z, fc.LD(R, n_people=5000))).ld.effective_size == 5000
    external = make_locus(z, af=PANEL.get_frequencies(), af_is_panels=True)
    assert run_finemap(external).ld.effective_size == 400


def test_minor_allele_frequencies():
    z = 20 * R[TAGGED] + 12 * R[LINKED]
    np.testing.assert_allclose(
        run_finemap(make_locus(z, af=np.minimum(AF, 1 - AF))).pip, run_finemap(make_locus(z)).pip, atol=0.05
    )


def test_frequency_mismatch_adds_no_signal():
    genotypes = GENOTYPES[:400].copy()
    (outlier, *_) = np.flatnonzero((np.abs(AF - AF[TAGGED]) > 0.25) & (R[TAGGED] ** 2 < 0.05))
    genotypes[:, outlier] = genotypes[:, TAGGED]
    signals = run_finemap(make_locus(25 * R[TAGGED], fc.LD.from_genotypes(genotypes)))
    assert (len(signals), signals.ld.frequency_mismatches) == (1, 1)
    assert signals.pip[outlier] < 1e-6


def test_variant_without_ld_joins_one_signal():
    z = 18 * R[TAGGED] + 11 * R[LINKED]
    columns = np.where(np.arange(300) == TAGGED, -1, np.arange(300))
    first, second = run_finemap(make_locus(z, IN_SAMPLE_LD.align(columns)))
    assert TAGGED in first.corrected.indices
    assert second.posterior[TAGGED] == 0


@pytest.mark.parametrize("share", [0.8, 0.95, 0.99])
def test_cause_with_smaller_sample_size_is_covered(share):
    rng = np.random.default_rng(0)
    standard = []
    corrected = []
    for noise in naive.draw_noise(R, 300, rng):
        effect = rng.uniform(6, 30)
        cause = rng.integers(300)
        z = effect * R[cause] + noise
        z[cause] = np.sqrt(share) * z[cause] + np.sqrt(1 - share) * rng.standard_normal()
        n = 25_000 * np.where(np.arange(300) == cause, share, 1)
        result = run_finemap(make_locus(z, n_cases=n, n_controls=n))[0]
        standard.append(cause in result.standard.indices)
        corrected.append(cause in result.corrected.indices)
    assert np.mean(standard) < 0.9
    assert np.mean(corrected) >= 0.93


def test_unlinked_variant_with_small_sample_size_is_excluded():
    outlier = int(np.abs(R[TAGGED]).argmin())
    n = np.where(np.arange(300) == outlier, 2500, 25_000)
    z = np.where(np.arange(300) == outlier, 1, 9 * R[TAGGED])
    assert outlier not in run_finemap(make_locus(z, n_cases=n, n_controls=n))[0].corrected.indices


def test_thread_count_and_seed_invariance():
    differences = []
    for seed in range(40):
        locus = make_locus(simulate_study(seed, 3)[1])
        first = run_finemap(locus)
        assert first.to_dict() == run_finemap(locus, n_threads=2).to_dict()
        differences.append(np.abs(first.pip - run_finemap(locus, rng=1).pip).max())
    assert 0 < np.quantile(differences, 0.9) < 0.05


def test_prior_sd_bounds_effects():
    z = 7 * R[TAGGED]
    narrow, default = (fc.finemap(make_locus(z), prior_sd=sd, n_sims=50) for sd in (0.02, None))
    assert narrow.corrected.size > default.corrected.size


def test_pickle_round_trip():
    signals = run_finemap(make_locus(25 * R[TAGGED] + 14 * R[LINKED]))
    assert pickle.loads(pickle.dumps(signals)).to_dict() == signals.to_dict()


@pytest.mark.parametrize(
    ("z", "ld"),
    [
        ([7], [[1]]),
        ([0, 0], np.eye(2)),
        ([900, -900, 0], [[1, -1, 0], [-1, 1, 0], [0, 0, 1]]),
        (np.full(30, 9), np.ones((30, 30))),
    ],
)
def test_extreme_loci(z, ld):
    (signal,) = run_finemap(fc.Locus(z=z, ld=ld))
    assert signal.corrected.probability >= 0.95
    json.dumps(signal.to_dict(), allow_nan=False)


def test_matrix_size_from_perfect_proxies():
    rng = np.random.default_rng(0)
    haplotypes = rng.random((20_000, 100)) < 0.3
    nearly_copies = haplotypes ^ (rng.random(haplotypes.shape) < 0.001)
    genotypes = (
        np.hstack([haplotypes, haplotypes[:, :50], nearly_copies[:, 50:]]).reshape(10_000, 2, -1).sum(axis=1)
    )
    trait = rng.standard_normal(10_000) + 0.15 * genotypes[:, 0]
    z = (trait - trait.mean()) @ (genotypes / genotypes.std(axis=0)) / 100
    af = genotypes.mean(axis=0) / 2
    in_sample, external = (
        run_finemap(fc.Locus(z=z, af=af, ld=naive.compute_correlations(genotypes[:n]))) for n in (10_000, 150)
    )
    assert in_sample.ld.effective_size > 5000 > 1500 > external.ld.effective_size


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_random_valid_loci_give_finite_results(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([1, 2, 5, 40, 200])
    sample_count = rng.choice([3, 30, 400])
    genotypes = GENOTYPES[:sample_count, :size].copy()
    genotypes[:2, 0] = 0, 2
    ld = fc.LD.from_genotypes(genotypes)
    ld = rng.choice(
        np.array(
            [
                ld,
                fc.LD(ld.matrix()),
                ld.align(np.where(rng.random(size) < 0.3, -1, range(size)) * (np.arange(size) > 0)),
            ]
        )
    )
    z = rng.choice([0, 8, 60]) * rng.standard_normal(3) @ R[rng.integers(size, size=3), :size]
    z += rng.choice([0, 1, 10]) * rng.standard_normal(size)
    columns = {
        "af": rng.choice(np.array([AF[:size], rng.uniform(1e-4, 0.9999, size)])),
        "n": rng.choice([20, 500, 1e6]) * rng.choice([1, 0.9, 0.05][: rng.integers(1, 4)], size),
        "se": rng.uniform(0.01, 0.05, size),
        "prior": np.append(1, rng.choice([0, 1e-40, 1], size - 1)),
    }
    arguments = {name: values for name, values in columns.items() if rng.random() < 0.5}
    arguments |= {"z": z} if rng.random() < 0.8 else {"neg_log10_p": z**2 / 4.7}
    try:
        locus = fc.Locus(ld=ld, **arguments)
    except fc.InputError:
        reject()
    signals = run_finemap(
        locus, max_signals=int(rng.choice([1, 2, 10, 40])), prior_sd=None if "se" not in arguments else 0.2
    )
    json.dumps(signals.to_dict(), allow_nan=False)
    assert 0 <= signals.pip.min() <= signals.pip.max() <= 1
    assert signals[0].lead in fc.summarise(signals)


def test_signal_split_between_proxies():
    ld = [[1, 0.9, 0.1], [0.9, 1, 0.1], [0.1, 0.1, 1]]
    for second in np.linspace(8, 9, 11):
        signals = run_finemap(fc.Locus(z=[9, second, 8], ld=ld))
        assert signals.probability([0, 1]) > 0.97
        assert sorted(signal.lead_index // 2 for signal in signals) == [0, 1]
