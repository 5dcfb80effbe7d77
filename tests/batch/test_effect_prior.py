"""The prior on effects that a run learns from its loci."""

import pytest

import fastcov as fc
from fastcov.batch.records import RunRecords
from fastcov.batch.store import Store


def test_every_locus_is_fitted_with_the_learned_effects(gwas, reference, tmp_path):
    learned = reference.info["effect_prior"]
    locus = reference.loci.row(0, named=True)
    assert learned["loci"] == 45
    assert learned["weights"][2] > learned["weights"][1]  # by default an eighth, but no effect here is small
    loaded = fc.load_locus(gwas.path, panel=gwas.panel, region=locus["locus"]).locus
    learned_pip, default_pip = (
        fc.finemap_signals(loaded, n_sims=50, rng=locus["seed"], effect_weights=weights).pip
        for weights in (learned["weights"], None)
    )
    pip = reference.variants.filter(locus=locus["locus"])["pip"].to_numpy()
    assert pip == pytest.approx(learned_pip, rel=1e-6)
    assert pip != pytest.approx(default_pip, rel=1e-6)
    for name, options in {"off": {"learn_effects": False}, "own": {"prior_sd": 0.1}}.items():
        shard = gwas.run(tmp_path / name, shard="1/46", **options)
        assert RunRecords(Store(shard.folder)).read_header().effect_prior is None
