"""The `demo` and `locus` commands, and `--help`."""

import json
import re
import subprocess
import sys

import naive
import numpy as np
import pytest

import fastcov as fc
from fastcov import plot
from fastcov.data.demo import CAUSAL


@pytest.fixture
def files(tmp_path):
    locus = naive.simulate_locus(7, 30)
    rows = [f"rs{k}\t{z:.17g}\t{naive.SE}" for k, z in enumerate(locus.z)]
    (tmp_path / "stats.tsv").write_text("\n".join(["id\tz\tse", *rows]) + "\n")
    np.savetxt(tmp_path / "ld.txt", locus.ld.matrix())
    return "locus", tmp_path / "stats.tsv", "--ld", tmp_path / "ld.txt"


def test_demo_finds_the_causal_variant_and_is_deterministic(command):
    assert CAUSAL in command("demo", "--json")["signals"][0]["corrected"]["ids"]
    assert command("demo") == command("demo") != command("demo", "--coverage", 0.9)


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        ("", {}),
        ("--method published --filter size --seed 3", {"method": "published", "filters": "size", "rng": 3}),
        ("--method gam --n-sims 50 --coverage 0.9", {"method": "gam", "n_sims": 50, "coverage": 0.9}),
        ("--selected-at none --prior-sd 0.1", {"selected_at": None, "prior_sd": 0.1}),
        ("--rank-alpha 1 --fresh-ranks --rescale", {"rank_alpha": 1, "fresh_ranks": True, "rescale": True}),
        ("--filter mahalanobis --centre mean --keep 0.3", {"filters": fc.Filter("mahalanobis", "mean", 0.3)}),
    ],
)
def test_command_output_equals_api_output(command, files, arguments, options):
    expected = fc.finemap_signals(fc.load_locus(files[1], ld=files[3]).locus, **options).to_dict()
    printed = command(*files, *arguments.split(), "--json")
    assert {name: printed[name] for name in expected} == json.loads(json.dumps(expected))


def test_true_z_can_be_the_centre(command, files, tmp_path):
    np.savetxt(tmp_path / "true.txt", naive.simulate_locus(7, 30).z)
    output = command(*files, "--filter", "euclidean", "--centre", tmp_path / "true.txt")
    assert output == command(*files, "--filter", "euclidean")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--coverage 95", "coverage is 95"),
        ("--selected-at often", "Give a P"),
        ("--selected-at 1e-200", "Give a threshold that it passes"),
        ("--keep 0.2", "--filter"),
        ("--column z", "NAME=HEADER"),
        ("--plot picture.doc", ".png"),
        ("--plot no/such/folder.png", "folder.png"),
    ],
)
def test_invalid_arguments_give_a_message(command, files, arguments, message):
    assert message in command(*files, *arguments.split(), status=1)


def test_ld_n_sets_the_sample_size_of_a_matrix(command, files):
    assert command(*files, "--ld-n", 300_000, "--json")["ld"]["effective_size"] == 300_000
    assert "2 or more" in command(*files, "--ld-n", 0, status=1)


def test_several_studies_are_summarised_and_drawn():
    locus = naive.simulate_locus(7, 30)
    ids = np.array([f"rs{k}" for k in range(30)])
    lead_index = int(np.abs(locus.z).argmax())
    unlinked = np.flatnonzero(locus.ld.matrix()[lead_index] ** 2 < 0.5)
    first = fc.Locus(z=3 * locus.z, ld=locus.ld.matrix(), ids=ids, positions=1000 * np.arange(1, 31))
    second = fc.Locus(
        z=locus.z[unlinked], ld=locus.ld.matrix()[np.ix_(unlinked, unlinked)], ids=ids[unlinked]
    )
    signals = fc.finemap_signals([first, second], n_sims=50, max_signals=1)
    lines = fc.summarise(signals).splitlines()
    index = next(index for index, line in enumerate(lines) if "log Bayes factor" in line)
    factors = [f"{evidence.log_bayes_factor:.1f}" for evidence in signals[0].studies]
    assert [line.split()[-2:] for line in lines[index + 1 : index + 3]] == [
        [f"{3 * locus.z[signals[0].lead_index]:.2f}", factors[0]],
        ["untested", factors[1]],
    ]
    assert signals[0].lead in plot.draw_locus(signals).axes[2].texts[0].get_text()


@pytest.mark.parametrize("name", ["locus", "run"])
def test_help_lists_common_options_first_and_research_options_last(command, name):
    options = re.findall(r"^│[ *]+(--[\w-]+)", command(name, "--help"), re.MULTILINE)
    assert "--panel" in options[:2]
    assert (
        options.index("--coverage")
        < options.index("--column")
        < options.index("--method")
        == len(options) - 10
    )


def test_help_imports_nothing_heavy():
    script = "import sys, fastcov.cli; print({'numpy', 'numba', 'polars'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("window", ["chr1", "chr7", "chr8", "chr12", "chr16", "chr18"])
def test_real_windows_run(command, shared, window):
    stem = shared / "data/loci/polyfun_bolt" / window
    arguments = "locus", f"{stem}.bolt.txt.gz", "--panel", f"{stem}.bed", "--prior-sd", 0.15, "--json"
    (signal,) = command(*arguments, "--max-signals", 1)["signals"]
    assert signal["corrected"]["probability"] >= 0.95
    assert (signal["checks"]["weak_signal"] == "flagged") == (window in ("chr1", "chr8"))
    if window == "chr7":
        assert (signal["lead"], signal["standard"]["size"]) == ("rs34134267", 11)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("parkinson_bst1/sumstats.tsv --ld parkinson_bst1/ld.tsv.gz", "sign_errors"),
        *((f"interval_smim1/ML{k}.tsv --ld interval_smim1/ld.tsv.gz", "ld_repaired") for k in (4, 12, 14)),
        ("susier_rss_mismatch/sumstats.tsv --ld susier_rss_mismatch/ld.tsv.gz", "ld_mismatch"),
        ("il6r/il6.tsv --ld il6r/il6.ld.tsv.gz", "ld_mismatch"),
        (
            "ukb_height_chr22/ukb_height_chr22.fastGWA.gz --region 22:45200000-46200000 "
            "--panel ../genotypes/1kg_eur_chr22_hm3/1000G_eur_chr22.bed",
            "sparse",
        ),
    ],
)
def test_real_loci_with_known_problems_are_flagged(command, shared, monkeypatch, arguments, code):
    monkeypatch.chdir(shared / "data/loci")
    signal = command("locus", *arguments.split(), "--json")["signals"][0]
    assert code in {flag["code"] for flag in signal["flags"]}
