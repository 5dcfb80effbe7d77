"""Effects and P values against least squares on individual data, and the flags on a locus's joint fit."""

import naive
import numpy as np
import polars as pl
import pytest
from scipy import stats
from simulated_gwas import write_panel

import fastcov as fc


def simulate_blocks(block_count, block_size, sample_count, rng):
    """Samples × variants, in unlinked blocks."""
    seeds = rng.integers(2**31, size=block_count)
    return np.hstack([naive.simulate_genotypes(block_size, sample_count, seed) for seed in seeds])


def regress_jointly(genotypes, trait):
    """Each column's least-squares effect, standard error and two-sided P, with an intercept."""
    design = np.column_stack([genotypes, np.ones(len(trait))])
    effects, (residual_sum,), _, _ = np.linalg.lstsq(design, trait)
    freedom = len(trait) - design.shape[1]
    se = np.sqrt(residual_sum / freedom * np.linalg.inv(design.T @ design).diagonal())
    return effects[:-1], se[:-1], 2 * stats.t.sf(np.abs(effects / se), freedom)[:-1]


def regress_marginally(genotypes, trait):
    """The keywords of `Locus` for a t-test of each variant."""
    beta, se, p = np.hstack([regress_jointly(column, trait) for column in genotypes.T])
    return {"beta": beta, "se": se, "p": p, "af": genotypes.mean(axis=0) / 2, "n": len(trait)}


def simulate_trait(genotypes, effects, rng):
    """`effects` maps each cause's index to its effect per standard deviation. The noise has variance 1."""
    causes = stats.zscore(genotypes[:, list(effects)])
    return causes @ list(effects.values()) + rng.standard_normal(len(genotypes))


def write_study(directory, genotypes, statistics):
    indices = np.arange(genotypes.shape[1])
    variants = {"id": [f"rs{index}" for index in indices], "chr": 1, "pos": 1_000_000 + 300 * indices}
    table = pl.DataFrame(variants | {"effect_allele": "A", "other_allele": "G"} | statistics)
    table.write_csv(directory / "study.tsv", separator="\t")
    write_panel(directory / "panel.bed", genotypes, table)
    return directory / "study.tsv", directory / "panel.bed"


def find_causes_by_set(signals, causes):
    return [sorted(set(causes) & set(signal.corrected.indices.tolist())) for signal in signals]


@pytest.mark.parametrize("effects", [{20: 0.4}, {20: 0.6, 28: -0.5}, {20: 0.6, 28: -0.5, 90: 0.3}], ids=len)
def test_joint_effects_are_those_of_least_squares(effects):
    rng = np.random.default_rng(0)
    genotypes = simulate_blocks(2, 60, 3000, rng)
    trait = simulate_trait(genotypes, effects, rng)
    ld = fc.LD.from_genotypes(genotypes, in_sample=True)
    signals = fc.finemap_signals(fc.Locus(**regress_marginally(genotypes, trait), ld=ld))
    assert len(signals) == len(effects)
    for signal in signals:
        effect, se, p = regress_jointly(genotypes[:, [signal.lead_index, *signal.given]], trait)
        assert signal.effect == pytest.approx(effect[0], rel=0.02)
        assert signal.effect_se == pytest.approx(se[0], rel=0.02)
        assert signal.conditional_neg_log10_p == pytest.approx(-np.log10(p[0]), rel=0.03)


def test_a_signal_without_se_has_no_effect():
    (signal,) = fc.finemap_signals(
        fc.Locus(z=8 * naive.make_ar1_matrix(20)[10], ld=naive.make_ar1_matrix(20))
    )
    assert np.isnan([signal.effect, signal.effect_se]).all()
    assert signal.to_dict()["effect"] is signal.to_dict()["effect_se"] is None


def test_the_marginal_p_of_a_t_test_is_the_files_in_every_output(tmp_path, command):
    rng = np.random.default_rng(0)
    genotypes = simulate_blocks(1, 60, 300, rng)
    statistics = regress_marginally(genotypes, simulate_trait(genotypes, {30: 1.0}, rng))
    study, panel = write_study(tmp_path, genotypes, statistics)
    printed = command("locus", study, "--panel", panel, "--n-sims", 50, "--out", tmp_path / "run")
    run = fc.load_run(tmp_path / "run")
    lead = int(run.signals["lead"].item().removeprefix("rs"))
    p = statistics["p"][lead]
    assert 2 * stats.norm.sf(abs(statistics["beta"] / statistics["se"])[lead]) < 1e-5 * p
    assert f"marginal P = {p:.1e}" in printed
    assert run.signals["marginal_neg_log10_p"].item() == pytest.approx(-np.log10(p))
    assert run.variants["marginal_neg_log10_p"].to_numpy() == pytest.approx(-np.log10(statistics["p"]), 1e-5)
    exported = pl.read_parquet(fc.export_run(run, "studylocus"))
    assert exported["pValueExponent"].item() == np.floor(np.log10(p))


@pytest.fixture(scope="module")
def strong_and_weak():
    """The genotypes of 20,000 samples, and statistics with z near 100 at variant 20 and near 8 at variant 60."""
    rng = np.random.default_rng(0)
    genotypes = simulate_blocks(2, 40, 20_000, rng)
    trait = simulate_trait(genotypes, {20: 100 / np.sqrt(20_000), 60: 8 / np.sqrt(20_000)}, rng)
    return genotypes, regress_marginally(genotypes, trait) | {"p": None}  # the smallest P underflow


@pytest.mark.parametrize("source", ["genotypes", "matrix"])
def test_in_sample_ld_finds_z_8_beside_an_unlinked_z_100(strong_and_weak, source):
    genotypes, statistics = strong_and_weak
    if source == "genotypes":
        ld = fc.LD.from_genotypes(genotypes, in_sample=True)
    else:
        ld = fc.LD(naive.compute_correlations(genotypes), in_sample=True)
    signals = fc.finemap_signals(fc.Locus(**statistics, ld=ld))
    assert find_causes_by_set(signals, [20, 60]) == [[20], [60]]
    assert signals.ld.effective_size == np.inf


@pytest.mark.parametrize("subcommand", ["locus", "run"])
def test_the_in_sample_option_finds_z_8_beside_an_unlinked_z_100(subcommand, tmp_path, command):
    """The file has no frequencies, so only the option can show that the panel's LD is exact."""
    rng = np.random.default_rng(0)
    genotypes = simulate_blocks(2, 40, 400, rng)
    ld = naive.compute_correlations(genotypes)
    z = naive.simulate_z(ld, 20, 100) + 8 * ld[60]
    study, panel = write_study(tmp_path, genotypes, {"z": z})
    arguments = [subcommand, study, "--panel", panel, "--n-sims", 50, *["--jobs", 1] * (subcommand == "run")]
    command(*arguments, "--out", tmp_path / "declared", "--in-sample")
    leads = [int(lead.removeprefix("rs")) for lead in fc.load_run(tmp_path / "declared").signals["lead"]]
    assert len(leads) == 2
    assert np.abs(ld[leads, [20, 60]]).min() > 0.9
    command(*arguments, "--out", tmp_path / "undeclared")
    assert fc.load_run(tmp_path / "undeclared").signals.height == 1


def test_in_sample_without_ld_is_an_error(small, command):
    assert "--in-sample" in command("locus", small.path, "--region", "1:1-20000000", "--in-sample", status=1)


def test_more_causes_than_max_signals_are_flagged_and_listed_as_possible():
    ld = np.kron(np.eye(5), naive.make_ar1_matrix(10))
    causes = [5, 15, 25, 35, 45]
    z = ld[:, causes] @ [18, -16, 14, -12, 10] + naive.draw_noise(ld, 1, np.random.default_rng(0))[0]
    locus = fc.Locus(z=z, ld=fc.LD(ld, in_sample=True))

    limited = fc.finemap_signals(locus, max_signals=3, n_sims=50)
    assert len(limited) == 3
    surplus = [signal for signal in limited.possible if signal.chance > 0.95]
    assert len(surplus) == 2
    members = [member for signal in limited for member in signal.corrected.indices]
    assert set(causes) <= {*members, *(member for signal in surplus for member in signal.members)}
    for signal in limited:
        (flag,) = [flag for flag in signal.flags if flag.code == "second_signal"]
        assert "Raise max_signals (--max-signals) by 2" in flag.next_step
        assert set(flag.variants) == {signal.lead for signal in surplus}

    complete = fc.finemap_signals(locus, max_signals=5, n_sims=50)
    assert sorted(find_causes_by_set(complete, causes)) == [[cause] for cause in causes]
    assert "second_signal" not in [flag.code for signal in complete for flag in signal.flags]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("second_samples", "expected"),
    [(slice(4000), "flagged"), (slice(5000, 9000), "passed")],
    ids=["nested", "independent"],
)
def test_shared_samples_are_flagged_only_for_nested_studies(second_samples, expected, seed):
    rng = np.random.default_rng(seed)
    genotypes = simulate_blocks(4, 50, 9500, rng)
    trait = simulate_trait(genotypes, {25: 0.12}, rng)
    ids = [f"rs{index}" for index in range(200)]
    ld = fc.LD.from_genotypes(genotypes[9000:], ids)
    studies = [
        fc.Locus(**regress_marginally(genotypes[samples], trait[samples]), ids=ids, ld=ld)
        for samples in (slice(5000), second_samples)
    ]
    signal = fc.finemap_signals(studies, n_sims=50)[0]
    assert signal.to_dict()["checks"]["shared_samples"] == expected
