"""One study, written in every layout and rounded, gives the same signals or an error that names the cause."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from layouts import INFO, LAYOUTS, QUALITY_COLUMNS, VARIANT_COUNT
from scipy import stats

import fastcov as fc
from fastcov.io.sumstats.formats import FORMATS, Format

SAMPLE_SIZE = 50_000
CAUSAL_INDICES = [10, 45]
EFFECT_COLUMNS = pl.selectors.float() & pl.selectors.matches(
    r"^(?i)(.*_)?(beta|b|effect|slope|or|odds_ratio|se|sebeta|stderr|standard_error)([._].*)?$"
)
ROUNDINGS = {
    "6 digits": pl.col(pl.Float64).round_sig_figs(6),
    "3 digits": pl.col(pl.Float64).round_sig_figs(3),
    "effects to 4 decimals": EFFECT_COLUMNS.round(4),
    "effects to 2 decimals": EFFECT_COLUMNS.round(2),
}
COARSE_ROUNDINGS = ("3 digits", "effects to 2 decimals")


@pytest.fixture(scope="module", params=[0, 1])
def truth(request, tmp_path_factory, write_bed):
    """Two causal variants in two LD blocks, with a panel that counts REF at half of the variants."""
    rng = np.random.default_rng(request.param)
    switches = rng.random((1000, VARIANT_COUNT)) < 0.08
    switches[:, [0, 30]] = rng.random((1000, 2)) < 0.15
    haplotypes = np.hstack([block.cumsum(axis=1) % 2 for block in np.hsplit(switches, 2)])
    haplotypes ^= rng.random(VARIANT_COUNT) < 0.5
    genotypes = haplotypes[::2] + haplotypes[1::2]
    ld = np.corrcoef(genotypes.T)
    af = genotypes.mean(axis=0) / 2
    z = np.array([13, -10]) @ ld[CAUSAL_INDICES] + np.linalg.cholesky(ld) @ rng.standard_normal(VARIANT_COUNT)
    se = (2 * SAMPLE_SIZE * af * (1 - af)) ** -0.5
    alt = rng.choice(["A", "T"], VARIANT_COUNT)
    ref = rng.choice(["C", "G"], VARIANT_COUNT)
    table = pl.DataFrame(
        {
            "id": [f"rs{index}" for index in range(VARIANT_COUNT)],
            "chr": 7,
            "pos": 1001 + 137 * np.arange(VARIANT_COUNT),
            "alt": alt,
            "ref": ref,
            "af": af,
            "beta": z * se,
            "se": se,
            "z": z,
            "p": 2 * stats.norm.sf(np.abs(z)),
            "n": SAMPLE_SIZE,
        }
    )
    is_flipped = rng.random(VARIANT_COUNT) < 0.5
    bed = write_bed(
        tmp_path_factory.mktemp("truth") / "p.bed",
        np.where(is_flipped, 2 - genotypes, genotypes),
        table["pos"],
        np.where(is_flipped, ref, alt),
        np.where(is_flipped, alt, ref),
    )
    roundings = list(ROUNDINGS)[request.param :: 2]
    return SimpleNamespace(table=table, bed=bed, ld=ld, z=z, af=af, roundings=roundings)


def assert_fields_match(loaded, expected_fields, af):
    """Check that the variants have exactly the `expected_fields`, with the study's values."""
    expected_values = {
        "n": pytest.approx(SAMPLE_SIZE),
        "n_cases": pytest.approx(SAMPLE_SIZE / 2),
        "af": pytest.approx(af, abs=0.005),
        "maf": pytest.approx(np.minimum(af, 1 - af), abs=0.005),
    }
    assert {name for name in expected_values if name in loaded.variants} == set(expected_fields)
    for name in expected_fields:
        assert loaded.variants[name].to_numpy() == expected_values[name], name
    if "n" in expected_fields:
        assert loaded.locus.n == expected_values["n"]
    else:
        assert loaded.locus.n is None


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.format_name)
def test_layout_round_trip(truth, tmp_path, layout):
    path = tmp_path / "s.tsv"
    for rounding in truth.roundings:
        table = layout.build_table(truth.table).with_columns(ROUNDINGS[rounding])
        table.write_csv(path, separator="\t", quote_style="never")
        try:
            loaded = fc.load_locus(path, panel=truth.bed)
        except fc.InputError as error:
            if rounding in COARSE_ROUNDINGS and "rounded" in str(error):
                continue
            raise
        rows = [truth.table["pos"].index_of(position) for position in loaded.variants["position"]]
        is_strong = np.abs(truth.z[rows]) > 3
        assert loaded.account.format == layout.format_name
        assert is_strong.sum() == (np.abs(truth.z) > 3).sum()
        if layout.has_alleles:
            assert loaded.variants["effect_allele"].equals(truth.table["alt"][rows])
            assert loaded.locus.ld.matrix() == pytest.approx(truth.ld[np.ix_(rows, rows)], abs=1e-5)
        assert loaded.locus.z[is_strong] == pytest.approx(truth.z[rows][is_strong], abs=0.15), rounding
        assert_fields_match(loaded, layout.expected_fields, truth.af[rows])
        assert any(line.startswith("z is from ") for line in loaded.account.sentences())
        signals = fc.finemap_signals(loaded.locus, n_sims=50)
        expected_leads = CAUSAL_INDICES if layout.has_alleles else CAUSAL_INDICES[:1]
        assert sorted(rows[signal.lead_index] for signal in signals) == expected_leads, rounding


@pytest.mark.parametrize(
    ("program", "header", "content"),
    QUALITY_COLUMNS,
    ids=[f"{program} {header}" for program, header, _ in QUALITY_COLUMNS],
)
def test_imputation_quality_column(truth, write, program, header, content):
    layout = next(layout for layout in LAYOUTS if layout.format_name.startswith(program))
    layout = replace(layout, columns=layout.columns | {header: content})
    sumstats = fc.io.read_sumstats(write(layout.build_table(truth.table)))
    assert sumstats.format == layout.format_name
    assert sumstats.columns["info"] == header
    assert sumstats.table["info"].to_list() == pytest.approx(pl.select(INFO).to_series().to_list())


def test_every_program_has_a_layout():
    def get_program(format_name):
        return format_name.split(" --")[0].split(",")[0].removesuffix("-GLMM")

    programs = {get_program(file_format.name) for file_format in FORMATS}
    programs.remove("GWAS-VCF")  # tested in test_sumstats_formats.py
    untested_programs = programs - {get_program(layout.format_name) for layout in LAYOUTS}
    assert not untested_programs, "Add a Layout for each to tests/support/layouts.py."


def test_format_rejects_unknown_column_name():
    with pytest.raises(ValueError, match="sample_size"):
        Format("typo", signature="A B", columns={"sample_size": "A"})
