"""The report of a run of QTLs, in a browser."""

from urllib.parse import urlencode

import numpy as np
import pytest
from simulated_qtl import simulate_qtl_study


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return simulate_qtl_study(tmp_path_factory.mktemp("qtl"), 6)


@pytest.fixture(scope="module")
def qtl_run(study):
    return study.run(study.directory / "run", fdr=0.001)


def test_search_finds_a_gene_and_its_page_plots_the_genotype_classes(study, qtl_run, page):
    page.open(qtl_run.folder).fill_field("q", "gene4")
    assert "gene4 is not significant: gene-level P = " in page.get_texts("#listing")[0]
    page.fill_field("q", "GENE1")
    (link,) = page.find_elements("#signals tbody tr a")
    page.click_element(link)
    assert "gene1 is significant" in page.get_texts("#locus-notes")[0]
    counts = np.bincount(
        study.calls[:, int(qtl_run.signals.filter(trait="gene1")["lead"][0].removeprefix("rs"))]
    )
    expected = [f"{name}n = {count}" for name, count in zip(("G/G", "G/A", "A/A"), counts, strict=True)]
    assert page.get_texts("#genotype-classes .xtick text") == expected
    assert len(page.find_elements("#genotype-classes path.box")) == 3
    assert (
        np.diff(page.run_script("return document.getElementById('genotype-classes').data[0].median")) > 0
    ).all()


def test_large_set_is_truncated_and_says_so(study, page, tmp_path, monkeypatch):
    monkeypatch.setattr("fastcov.batch.outputs._MAX_REPORTED_QTL_MEMBERS", 1)
    run = study.run(tmp_path / "run", fdr=0.9, window=10_000)
    locus, size = run.signals.sort("corrected_size")["locus", "corrected_size"].row(-1)
    page.open(run.folder, urlencode({"locus": locus}))
    assert page.get_texts("#members-title")[0].endswith(f"1 variant, the likeliest of {size}")
