import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import fastcov as fc
from fastcov.errors import InputError
from fastcov.io import Region, load_locus, open_panel, read_haplotypes

EXTRAS = {"pgen": "pgenlib", "vcf": "cyvcf2", "bgen": "bgen"}
PANEL_NAMES = [
    "missing.bed",
    "missing.pgen",
    "compressed.pgen",
    "missing.vcf",
    "indexed.vcf.gz",
    "missing.bcf",
    "missing.bgen",
    "indexed.bgen",
]
VCF = """##fileformat=VCFv4.2
##contig=<ID=chrX>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=A,Type=Float,Description="Dosage">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c
"""


@pytest.fixture(scope="module")
def panels(study, run, write_bed, tmp_path_factory):
    """The study's genotypes with some calls missing, in every format."""
    bgen = [pytest.importorskip(module) for module in EXTRAS.values()][-1]
    directory = tmp_path_factory.mktemp("panels")
    genotypes = np.where(np.random.default_rng(0).random((400, 40)) < 0.02, -127, study.genotypes)
    write_bed(directory / "missing.bed", genotypes, *study.table["pos", "effect_allele", "other_allele"])
    for output in (
        "--make-pgen",
        "--export vcf id-paste=iid",
        "--export bcf id-paste=iid",
        "--export bgen-1.2 ref-first id-paste=iid",
    ):
        run(f"plink2 --bfile missing {output} --out missing", directory)
    run("plink2 --bfile missing --make-pgen vzs --out compressed", directory)
    run("plink2 --bfile missing --export vcf bgz id-paste=iid --output-chr chrM --out indexed", directory)
    run("tabix -p vcf indexed.vcf.gz", directory)
    with (
        bgen.BgenReader(directory / "missing.bgen") as source,
        bgen.BgenWriter(directory / "indexed.bgen", 400, source.samples, "zlib") as copy,
    ):
        for variant in source:
            copy.add_variant_direct(variant)
    return directory, genotypes


def write_vcf(path, *records):
    pytest.importorskip("cyvcf2")
    path.write_text((VCF + "".join(f"chrX {record}\n" for record in records)).replace(" ", "\t"))
    return path


@pytest.mark.parametrize("name", PANEL_NAMES)
def test_formats_agree_on_region_and_sample_subset(panels, study, write, name):
    directory, genotypes = panels
    samples = write("FID IID / f7 p7 / f3 p3 / f399 p399 / x absent")
    panel = pickle.loads(pickle.dumps(open_panel(directory / name, samples=samples)))
    actual = panel.read_genotypes("chr7:1100-3000")
    np.testing.assert_array_equal(actual.matrix, genotypes[[3, 7, 399], 1:21])
    assert (
        actual.variants["id", "position", "effect_allele", "other_allele"].rows()
        == study.table["id", "pos", "effect_allele", "other_allele"][1:21].rows()
    )
    assert panel.read_genotypes("8:1-9000").matrix.shape == (3, 0)
    assert panel.read_variants()["id"].to_list() == study.table["id"].to_list()
    with ThreadPoolExecutor(4) as pool:
        for concurrent in pool.map(panel.read_genotypes, ["7:1100-3000"] * 8):
            np.testing.assert_array_equal(concurrent.matrix, actual.matrix)


def test_formats_give_identical_ld_and_results(panels, study, write):
    directory, genotypes = panels
    dosages = np.where(genotypes < 0, np.nan, genotypes)
    expected = np.corrcoef(np.where(genotypes < 0, np.nanmean(dosages, axis=0), dosages).T)
    loci = [load_locus(write(study.table), panel=directory / name).locus for name in PANEL_NAMES]
    for locus in loci:
        assert locus.ld.matrix() == pytest.approx(expected, abs=1e-6)
    first, *others = (fc.finemap(locus, n_sims=200).corrected.to_dict() for locus in loci)
    assert others == [first] * len(others)


@pytest.mark.parametrize("name", PANEL_NAMES)
def test_truncated_panel_raises(panels, study, write, tmp_path, name):
    shutil.copytree(panels[0], tmp_path / "copy")
    path = tmp_path / "copy" / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"{name} is truncated"):
        load_locus(write(study.table), panel=path)


@pytest.mark.parametrize("extra", EXTRAS)
def test_missing_extra_names_install_command(panels, tmp_path, monkeypatch, extra):
    shutil.copytree(panels[0], tmp_path / "copy")
    monkeypatch.setitem(sys.modules, EXTRAS[extra], None)
    with pytest.raises(InputError, match=rf"pip install 'fastcov-gwas\[{extra}\]'"):
        open_panel(tmp_path / "copy" / f"missing.{extra}").read_genotypes("7:1-2000")


@pytest.mark.parametrize("test", ["linear", "logistic"])
def test_plink1_and_plink2_results_agree(study, run, write, tmp_path, test):
    liability = 0.9 * study.genotypes[:, 20] + np.random.default_rng(0).standard_normal(400)
    trait = liability if test == "linear" else 1 + (liability > np.median(liability))
    write(
        pl.DataFrame(
            {
                "FID": [f"f{index}" for index in range(400)],
                "IID": [f"p{index}" for index in range(400)],
                "y": trait,
            }
        ),
        "y.txt",
    )
    common = f"--bfile {study.directory}/panel --pheno y.txt --out gwas"
    run(f"plink1.9 {common} --allow-no-sex --{test}", tmp_path)
    run(f"plink2 {common} --glm allow-no-covars no-firth", tmp_path)
    plink1, plink2 = (
        load_locus(tmp_path / f"gwas.{name}.{test}", panel=study.bed) for name in ("assoc", "y.glm")
    )
    assert plink1.account.matched == plink2.account.matched
    assert set(plink1.account.matched) == {"exact", "swapped"}
    assert plink1.locus.z == pytest.approx(plink2.locus.z, rel=1e-3, abs=1e-3)
    plink1_result = fc.finemap(plink1.locus)
    plink2_result = fc.finemap(plink2.locus)
    assert plink1_result.pp == pytest.approx(plink2_result.pp, abs=0.01)
    assert plink1_result.corrected.ids == plink2_result.corrected.ids
    assert "rs20" in plink1_result.corrected.ids


def test_open_by_companion_prefix_or_template(study, write_bed, tmp_path):
    for name in ("panel", "panel.bim", "panel.fam"):
        assert [file.name for file in open_panel(study.directory / name).files] == [
            "panel.bed",
            "panel.bim",
            "panel.fam",
        ]
    for index, chromosome in enumerate(["1", "11", "23"]):
        write_bed(
            tmp_path / f"ref.{chromosome}.bed",
            study.genotypes[:, [index]],
            [5],
            ["A"],
            ["C"],
            [f"v{index}"],
            chromosome,
        )
    panel = open_panel(tmp_path / "ref.{chrom}")
    assert [panel.read_genotypes(f"{name}:1-9").ids for name in ("1", "11", "X")] == [["v0"], ["v1"], ["v2"]]
    with pytest.raises(InputError, match="no file for chromosome 2"):
        panel.read_genotypes("2:1-9")
    with pytest.raises(InputError, match="`samples` names 0"):
        open_panel(study.bed, samples=["nobody"]).read_genotypes("7:1-2000")


def test_multiallelic_haploid_and_dosage_records(tmp_path, run):
    pytest.importorskip("pgenlib")
    vcf = write_vcf(
        tmp_path / "m.vcf", "5000000 m A C,T . . . GT 0/1 1/2 2/2", "5000001 . A G . . . GT 1 0/1 ./."
    )
    run("plink2 --vcf m.vcf --make-pgen --out m", tmp_path)
    for path in (vcf, tmp_path / "m.pgen"):
        actual = open_panel(path).read_genotypes("X:1-6000000")
        assert actual.matrix.T.tolist() == [[1, 1, 0], [0, 1, 2], [2, 1, -127]]
        assert actual.ids == ["m", "m", "X:5000001:A:G"]
    vcf = write_vcf(tmp_path / "d.vcf", "5000000 d A C . . . DS 0.25 1.5 .")
    vcf.write_text(vcf.read_text().replace("chrX", "1"))
    run("plink2 --vcf d.vcf dosage=DS --make-pgen --out d", tmp_path)
    for path in (vcf, tmp_path / "d.pgen"):
        np.testing.assert_allclose(
            open_panel(path).read_genotypes("1:1-6000000").matrix.T, [[0.25, 1.5, np.nan]]
        )


def test_haplotypes_from_vcf_and_hap_legend(tmp_path, write):
    vcf = write_vcf(tmp_path / "h.vcf", "5 u A C . . . GT 0|1 1|0 1/1", "9 v A G . . . GT 0|0 0|1 1|0")
    write("id position a0 a1 / u 5 A C / v 9 A G", "h.legend", " ")
    hap = write("0 1 1 0 1 1 / 0 0 0 1 1 0", "h.hap", " ")
    for path in (vcf, hap):
        assert read_haplotypes(path).matrix.T.tolist() == [[0, 1, 1, 0, 1, 1], [0, 0, 0, 1, 1, 0]]
        subset = read_haplotypes(path, "X:6-9")
        assert (subset.ids, subset.positions.tolist(), subset.matrix.shape) == (["v"], [9], (6, 1))
    with pytest.raises(InputError, match=r"unphased.*chrX:5"):
        read_haplotypes(write_vcf(vcf, "5 u A C . . . GT 0/1 1|0 1|1"))


def test_panel_only_variants_are_untested(study, write):
    locus = load_locus(write(study.table.filter(pl.col("id") != "rs21")), panel=study.bed).locus
    assert list(locus.untested_ids) == ["rs21"]


def test_mixed_id_kinds_get_positions(study, write):
    ids = pl.when(pl.col("pos") % 200 == 0).then("id").otherwise(pl.format("chr7:{}", "pos"))
    path = write(study.table.with_columns(id=ids).drop("chr", "pos"))
    assert load_locus(path, panel=study.bed, region="7:1000-1900").account.matched == {"exact": 10}


def test_indexed_vcf_without_contig_lines(tmp_path, run):
    vcf = write_vcf(tmp_path / "a.vcf", "5 u A C . . . GT 0/1 0/0 1/1")
    vcf.write_text(vcf.read_text().replace("##contig=<ID=chrX>\n", ""))
    run("bgzip a.vcf", tmp_path)
    run("tabix -p vcf a.vcf.gz", tmp_path)
    assert open_panel(tmp_path / "a").read_genotypes("23:1-9").matrix.T.tolist() == [[1, 0, 2]]


@pytest.mark.parametrize("name", PANEL_NAMES)
def test_preloaded_panel_gives_identical_genotypes(panels, study, name):
    panel = open_panel(panels[0] / name)
    positions = study.table["pos"].to_list()
    chromosome = panel.read_variants()["chromosome"][0]
    wide, inside, disjoint, outside = (
        Region(chromosome, positions[first], positions[last])
        for first, last in ((3, 20), (5, 5), (30, 30), (15, 35))
    )
    empty = Region(chromosome, positions[4] + 1, positions[4] + 1)
    preloaded = pickle.loads(pickle.dumps(panel.preload_regions([wide, inside, disjoint])))
    for region in (wide, inside, disjoint, outside, empty):
        actual = preloaded.read_genotypes(region)
        expected = panel.read_genotypes(region)
        assert actual.variants.equals(expected.variants)
        np.testing.assert_array_equal(actual.matrix, expected.matrix)
