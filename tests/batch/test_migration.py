"""Run directories of 0.1.0 (format-1) and 0.2.0 (run-0.2.0), without their reports.

That of 0.2.0 has two signals, a possible one, and four untested variants.
"""

import base64
import json
import re
import shutil
import zlib
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import fastcov as fc
from fastcov.batch import merge
from fastcov.batch.store import FORMAT
from fastcov.output.schemas import FILE_NAMES, SCHEMAS
from fastcov.output.table_files import scan_tsv

FIRST_RELEASE_RUN = Path(__file__).with_name("format-1")
STORED_RUN = Path(__file__).with_name("run-0.2.0")

RUN_TABLES = (
    "loci",
    "signals",
    "sets",
    "variants",
    "possible",
    "possible_variants",
    "studies",
    "annotations",
)
EXPORTS = ("bed", "vcf", "studylocus", "coloc")


@pytest.fixture(scope="module")
def stored():
    return fc.load_run(STORED_RUN)


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    return merge(shutil.copytree(STORED_RUN, tmp_path_factory.mktemp("merged") / "run"))


def test_0_2_0_loads_with_empty_tables_of_possible_signals(stored):
    assert stored.signals["lead"].to_list() == ["rs7", "rs15"]
    assert stored.loci["possible_signals"].item() == "rs25 (52%)"
    assert stored.possible.is_empty()
    assert stored.possible_variants.is_empty()
    assert "Signals: 2" in stored.summary()


@pytest.mark.parametrize("name", ["loci", "signals", "sets", "variants"])
def test_merging_keeps_every_stored_value(stored, merged, name):
    expected = getattr(stored, name)
    assert_frame_equal(getattr(merged, name).select(expected.columns), expected, rel_tol=1e-6)


def test_merge_writes_the_report_and_leaves_effects_null(merged):
    packed = re.search(r'id="data-run">([^<]+)', (merged.folder / "report.html").read_text())[1]
    assert json.loads(zlib.decompress(base64.b64decode(packed)))["signals"]["lead"] == ["rs7", "rs15"]
    assert merged.signals["effect"].null_count() == 2


@pytest.mark.parametrize("target", ["bed", "vcf", "coloc"])
def test_text_exports_list_every_member_and_are_the_same_after_merging(stored, merged, target):
    exported = fc.export_run(stored, target)
    assert all(member.encode() in exported for member in stored.sets["id"])
    assert exported == fc.export_run(merged, target)


def test_coloc_export_has_the_stored_bayes_factors(stored):
    exported = pl.read_csv(fc.export_run(stored, "coloc"), separator="\t")
    assert exported.height == 2 * 30
    assert not exported["possible"].any()
    joined = stored.variants.join(exported, ["signal", "id"])
    assert joined.height == stored.variants.height
    assert joined["log_bf"].equals(joined["log_bf_right"])


def test_study_locus_export_has_the_p_values_that_0_2_0_exported(stored, merged):
    """The first set's likeliest variant is untested, and so has none."""
    for run in (stored, merged):
        exported = pl.read_parquet(fc.export_run(run, "studylocus"))
        assert exported["pValueMantissa", "pValueExponent"].rows() == [
            (None, None),
            (pytest.approx(8.156917), -21),
        ]


def test_0_2_0_is_plotted_without_merging(command, tmp_path):
    command(
        "plot", STORED_RUN, "rs15", "--out", tmp_path / "locus.svg", "--diagnostics", tmp_path / "checks.svg"
    )
    assert "rs15" in (tmp_path / "locus.svg").read_text()
    assert any(tmp_path.glob("checks*.svg"))


def test_0_1_0_loads_and_merges(tmp_path):
    run = fc.load_run(FIRST_RELEASE_RUN)
    assert run.loci["status"].to_list() == ["ok", "failed"]
    assert run.variants["id"][0] == "=first"
    assert run.variants["pp"].sum() == pytest.approx(1)
    assert run.variants["in_corrected"].sum() == run.signals["corrected_size"].item()
    assert "FAILED 7:" in run.summary()
    rebuilt = merge(FIRST_RELEASE_RUN, out=tmp_path)
    for name in ("loci", "signals", "variants"):
        expected = scan_tsv(FIRST_RELEASE_RUN / FILE_NAMES[name], SCHEMAS[name]).collect()
        assert getattr(rebuilt, name).select(expected.columns).equals(expected)
    assert rebuilt.sets["id"].sort().equals(run.variants.filter("in_corrected")["id"].sort())
    assert rebuilt.variants.select(pl.all_horizontal("tested", "conditional").all()).item()
    for old in (run, rebuilt):
        assert len(fc.export_run(old, "bed").splitlines()) == 1 + rebuilt.sets.height
        assert pl.read_parquet(fc.export_run(old, "studylocus")).height == 1
        with pytest.raises(fc.InputError, match="kept no Bayes factors"):
            fc.export_run(old, "coloc")
    (tmp_path / "run.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(fc.InputError, match="upgrade"):
        fc.load_run(tmp_path)


@pytest.fixture(scope="module", params=[FIRST_RELEASE_RUN, STORED_RUN], ids=["0.1.0", "0.2.0"])
def original(request):
    return fc.load_run(request.param)


@pytest.fixture(scope="module", params=["as stored", "without parts", "merged in place", "merged elsewhere"])
def migrated(request, original, tmp_path_factory):
    directory = tmp_path_factory.mktemp("migrated") / "run"
    if request.param == "merged elsewhere":
        return merge(original.folder, out=directory)
    shutil.copytree(original.folder, directory)
    if request.param == "without parts":
        shutil.rmtree(directory / "parts")
    return merge(directory) if request.param == "merged in place" else fc.load_run(directory)


def list_exports(original):
    """0.1.0 stored no Bayes factors for coloc."""
    return EXPORTS[:-1] if original.folder == FIRST_RELEASE_RUN else EXPORTS


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", RUN_TABLES)
def test_table_has_the_current_columns_and_the_stored_values(original, migrated, name):
    table = getattr(migrated, name)
    assert table.columns == list(SCHEMAS[name])
    assert table.height == getattr(original, name).height
    path = original.folder / FILE_NAMES[name]
    if path.exists():
        expected = scan_tsv(path, SCHEMAS[name]).collect()
        assert_frame_equal(table.select(expected.columns), expected, rel_tol=1e-6)


@pytest.mark.parametrize("name", ["loci", "signals", "sets", "variants"])
def test_columns_added_on_load_equal_those_that_merge_writes(original, migrated, name):
    assert_frame_equal(getattr(migrated, name), getattr(original, name), rel_tol=1e-5)


def test_view_has_the_stored_leads_and_sets_and_can_be_drawn(original, migrated):
    result = migrated.view(original.signals["lead"][0])
    assert list(map(result.get_lead_id, result.signals)) == original.signals["lead"].to_list()
    for number, signal in enumerate(result.signals, 1):
        rows = original.variants.filter(signal=number)
        assert set(result.variants["id"][signal.corrected.members]) == set(rows.filter("in_corrected")["id"])
        assert signal.pp == pytest.approx(rows["pp"].to_numpy(), rel=1e-6, nan_ok=True)
    assert len(fc.plot.draw_locus(result).axes) == 3
    assert len(fc.plot.draw_signals(result).axes) == 4 * len(result.signals)


def test_exports_equal_those_of_the_stored_run(original, migrated):
    for target in list_exports(original):
        actual, expected = (fc.export_run(run, target) for run in (migrated, original))
        if target == "studylocus":
            assert_frame_equal(pl.read_parquet(actual), pl.read_parquet(expected), rel_tol=1e-5)
        else:
            assert actual == expected


def test_reading_modifies_no_file(original, tmp_path):
    directory = shutil.copytree(original.folder, tmp_path / "run")
    expected = read_files(directory)
    run = fc.load_run(directory)
    for name in RUN_TABLES:
        getattr(run, name)
    for target in list_exports(original):
        fc.export_run(run, target)
    merge(directory, out=tmp_path / "merged")
    assert read_files(directory) == expected


def test_0_1_0_has_wakefield_posteriors_as_pip_and_posterior():
    variants = fc.load_run(FIRST_RELEASE_RUN).variants
    assert variants["pip"].equals(variants["pp"])
    assert variants["posterior"].equals(variants["pp"])
