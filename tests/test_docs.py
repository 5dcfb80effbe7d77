"""The examples, and the code in the README and the docs, run as they are written."""

import doctest
import gzip
import inspect
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from published_bayes_factors import make_catalogue_table, make_finngen_table
from scipy.special import ndtr
from simulated_gwas import make_gwas, simulate_genotypes, simulate_z_scores, write_panel
from simulated_qtl import simulate_qtl_study

import fastcov as fc
from fastcov.cli import app, main
from fastcov.output.colocalisation_tables import SCHEMAS, ColocalisationInfo

ROOT = Path(__file__).resolve().parents[1]
TUTORIAL = ROOT / "docs/tutorial.md"
COLOCALISATION_PAGE = ROOT / "docs/colocalisation.md"  # its commands depend on each other
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SIGNAL_PATTERN = re.compile(
    r"^ +\d+ +(?P<lead>rs\d+) +(?P<position>12:\d+) +(?P<p>\S+) +(?P<pip>\S+) +(?P<size>\d+) +(?P<percent>\S+)%",
    re.MULTILINE,
)
SET_PATTERN = re.compile(
    r"^  (?P<kind>corrected|standard) 95% +(?P<size>\d+) +(?P<percent>\S+)% +(?P<purity>\S+) +(?P<coverage>\S+)%",
    re.MULTILINE,
)
POSSIBLE_PATTERN = re.compile(r"(?P<percent>\d+)% chance, in a set of (?P<size>\d+)")
# Another seed or processor changes the Monte Carlo error. These are about twice the range over five seeds.
TOLERANCES = {
    "pip": {"rel": 0.03, "abs": 0.003},
    "size": {"rel": 0.1},
    "percent": {"abs": 1.2},
    "purity": {"abs": 0.02},
    "coverage": {"abs": 1.2},
}


def find_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def find_commands(page):
    for line in "".join(find_code_blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if line.startswith("fastcov "):
            yield re.sub(r"\$\{?\w+\}?", "1", line.replace(" $PANELS", ""))


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    """A small study, under each of the names that the docs give to files."""
    directory = tmp_path_factory.mktemp("docs")
    rng = np.random.default_rng(0)
    blocks = {7: simulate_genotypes(60, rng), 22: simulate_genotypes(60, rng)}
    calls = np.hstack([*blocks.values()])
    z = [simulate_z_scores(block, {30: 9}, rng) for block in blocks.values()]
    positions = np.tile(20_500_000 + 500 * np.arange(60), 2)
    table = make_gwas(directory, calls, np.concatenate(z), positions, np.repeat([*blocks], 60)).table
    write_panel(directory / "1kg_eur.bed", calls, table)
    (directory / "ref").mkdir()
    for chromosome, block in blocks.items():
        write_panel(directory / f"ref/chr{chromosome}.bed", block, table.filter(chr=chromosome))
    for name in ("stats.txt.gz", "height.fastGWA.gz", "bmi.fastGWA.gz"):
        (directory / name).write_bytes(gzip.compress(table.write_csv(separator="\t").encode()))
    for statistics, ld in (("stats.tsv", "ld.txt"), ("both_traits.tsv", "ld.tsv.gz")):
        table.head(60).with_columns(pvalue_1=2 * ndtr(-np.abs(z[0]))).write_csv(
            directory / statistics, separator="\t"
        )
        np.savetxt(directory / ld, np.corrcoef(blocks[7].T))
    table.write_csv(directory / "eur.tsv", separator="\t")
    second_blocks = [simulate_genotypes(60, rng, 0.9) for _ in blocks]
    z = np.concatenate([simulate_z_scores(block, {30: 6}, rng) for block in second_blocks])
    second = make_gwas(
        tmp_path_factory.mktemp("afr"), np.hstack(second_blocks), z, positions, table["chr"]
    ).table
    second.write_csv(directory / "afr.tsv", separator="\t")
    write_panel(directory / "1kg_afr.bed", np.hstack(second_blocks), second)
    (directory / "enhancers.bed").write_text("chr7\t20510000\t20520000\n")
    table.select("chr", "pos", coding=pl.col("pos") % 7 == 0).write_parquet(
        directory / "baseline.annot.parquet"
    )
    (directory / "sets.csv").write_text("set,variant\nL1,rs30\nL1,rs31\nL2,rs90\n")
    genes = [f"chr{chromosome}\tdocs\tgene\t20505000\t20520000\t.\t+\t.\t" for chromosome in blocks]
    text = "".join(f'{gene}gene_id "G{index}"; gene_name "ABC{index}";\n' for index, gene in enumerate(genes))
    (directory / "gencode.gtf.gz").write_bytes(gzip.compress(text.encode()))
    qtl_study = simulate_qtl_study(directory, gene_count=6)
    qtl_study.write_summary_statistics(directory / "eqtl.tsv")
    qtl_study.phenotypes.select("phenotype_id", group="#chr").write_csv(
        directory / "groups.txt", separator="\t", include_header=False
    )
    write_eqtl_files(directory, table.head(60), blocks[7], rng)
    return directory


def write_eqtl_files(directory, variants, calls, rng):
    """Of three genes at the locus, ABC0 has the GWAS's cause."""
    effects = {"ABC0": {30: -11}, "DEF1": {2: 9}, "GHI2": {58: 12}}
    z = {gene: simulate_z_scores(calls, effect, rng) for gene, effect in effects.items()}
    statistics = [variants.with_columns(gene_id=pl.lit(gene), beta=z[gene] * 0.05, se=0.05) for gene in z]
    pl.concat(statistics).write_csv(directory / "blood_eqtl.tsv", separator="\t")
    positions = variants["pos"].to_numpy()
    catalogue = pl.concat(make_catalogue_table(gene, 7, positions, z[gene]) for gene in z)
    catalogue.write_parquet(directory / "QTD000021.lbf_variable.parquet")
    finngen = make_finngen_table("T2D", 7, positions, z["DEF1"]).write_csv(separator="\t", null_value="NA")
    (directory / "finngen_T2D.SUSIE.snp.bgz").write_bytes(gzip.compress(finngen.encode()))


@pytest.fixture(autouse=True)
def _enter_input_directory(input_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(input_directory, tmp_path / "cwd"))


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_example_runs_and_prints(script, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out.strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_page_code_runs_and_links_resolve(page):
    exec("\n".join(find_code_blocks(page, "python")), {})
    for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    "command",
    dict.fromkeys(line for page in PAGES if page != COLOCALISATION_PAGE for line in find_commands(page)),
)
def test_documented_command_runs(command, capsys):
    """A command that needs hours or a cluster is only parsed."""
    arguments = shlex.split(command, comments=True)[1:]
    if "--scheduler" in arguments or (arguments[0] == "study" and "--quick" not in arguments):
        assert app.parse_args(arguments, exit_on_error=False)[0].__name__ == arguments[0]
        return
    writes_file = arguments[0] in ("export", "plot")
    if writes_file:
        fc.run(f"{arguments[1]}.fastGWA.gz", panel="1kg_eur.bed", out=arguments[1], n_sims=50, jobs=1)
    with pytest.raises(SystemExit) as exit_info:
        main(arguments)
    assert exit_info.value.code == 0
    assert (
        Path(arguments[arguments.index("--out") + 1]).read_bytes() if writes_file else capsys.readouterr().out
    )


def test_colocalisation_tutorial_ranks_the_documented_genes(command):
    def find_ranking(text):
        return re.findall(
            r"^  \S+ +blood +(\w+) +[\d.]+ +(shared|distinct|cannot tell) *\w* *(\w*)$", text, re.M
        )

    printed = [command(*shlex.split(line)[1:]) for line in find_commands(COLOCALISATION_PAGE)]
    expected = find_ranking(find_code_blocks(COLOCALISATION_PAGE, "text")[0])
    assert expected[0] == ("ABC0", "shared", "opposite")
    assert find_ranking(printed[2])[0] == expected[0]
    other_genes = {gene for gene, verdict, _ in find_ranking(printed[2]) if verdict != "shared"}
    assert other_genes == {gene for gene, *_ in expected[1:]}
    assert Path("ABC0.pdf").read_bytes().startswith(b"%PDF")
    assert fc.load_colocalisation("sharded").pairs.height == 6


def test_colocalisation_page_defines_every_output():
    names = {*ColocalisationInfo.__annotations__, *(name for schema in SCHEMAS.values() for name in schema)}
    text = COLOCALISATION_PAGE.read_text("utf-8")
    assert [name for name in names if f"`{name}`" not in text] == []


def assert_fields_close(documented, actual, tolerances=TOLERANCES):
    """Compare the numeric groups of two regular expression matches."""
    for name in actual.groupdict().keys() & tolerances.keys():
        expected = pytest.approx(float(documented[name]), **tolerances[name])
        assert float(actual[name]) == expected, f"{name} in {documented[0]!r}"


@pytest.fixture
def tutorial_files(shared):
    for path in (shared / "data/loci/polyfun_bolt").glob("chr12.*"):
        name = path.name.replace("chr12.bolt", "bolt.sumstats").replace("chr12", "1000G.subset.12")
        shutil.copy(path, name)


@pytest.mark.usefixtures("tutorial_files")
@pytest.mark.parametrize("page", [ROOT / "README.md", TUTORIAL], ids=lambda path: path.name)
def test_documented_locus_output_is_current(page, command):
    command_line, documented = find_code_blocks(page, "console")[0].split("\n", 1)
    printed = command(*shlex.split(command_line)[2:])
    signal_details = re.split(r"^Signal \d+ of ", printed, flags=re.MULTILINE)[1:]
    signals = zip(
        SIGNAL_PATTERN.finditer(documented), SIGNAL_PATTERN.finditer(printed), signal_details, strict=True
    )
    assert signal_details
    for expected, actual, details in signals:
        assert_fields_close(expected, actual)
        # Monte Carlo error can swap the lead for a nearly tied variant, but not remove it or change its PIP.
        member = re.search(rf"^  {expected['lead']} +(?P<pip>\S+) ", details, re.MULTILINE)
        assert member, f"{expected['lead']} is not in its corrected set"
        assert_fields_close(expected, member)
        if actual["lead"] == expected["lead"]:
            assert actual.group("position", "p") == expected.group("position", "p")
    if page != TUTORIAL:
        return
    for expected, actual in zip(
        SET_PATTERN.finditer(documented), SET_PATTERN.finditer(signal_details[0]), strict=True
    ):
        assert actual["kind"] == expected["kind"]
        assert_fields_close(expected, actual)
    assert SET_PATTERN.search(documented)
    for expected, actual in zip(
        POSSIBLE_PATTERN.finditer(documented), POSSIBLE_PATTERN.finditer(printed), strict=True
    ):
        assert_fields_close(expected, actual, TOLERANCES | {"percent": {"abs": 10}})
    assert POSSIBLE_PATTERN.search(documented)


@pytest.mark.usefixtures("tutorial_files")
def test_tutorial_doctests():
    assert doctest.testfile(str(TUTORIAL), module_relative=False, encoding="utf-8") == (0, 4)


def test_api_reference_is_generated_from_the_current_docstrings():
    generator = runpy.run_path(str(ROOT / "docs/generate_api.py"))
    reference = (ROOT / "docs/api.md").read_text("utf-8")
    assert reference == generator["generate_reference"](), "Run `python docs/generate_api.py`."
    names = {*fc.__all__, *fc.plot.__all__} - {"InputError", "io", "batch", "plot", "study"}
    assert [name for name in names if not re.search(rf"^### (plot\.)?{name}$", reference, re.M)] == []


@pytest.mark.parametrize(
    "module", [fc, fc.io, fc.plot, fc.batch, fc.study], ids=lambda module: module.__name__
)
def test_public_docstrings_have_parameters_and_returns(module):
    for function in filter(inspect.isfunction, (getattr(module, name) for name in module.__all__)):
        signature = inspect.signature(function)
        text = inspect.getdoc(function)
        assert [name for name in signature.parameters if not re.search(rf"^ +\**{name}: ", text, re.M)] == []
        assert ("Returns:" in text) == (signature.return_annotation is not None), function


def test_citation_and_changelog_name_this_version():
    assert f"version: {fc.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"## {fc.__version__}\n" in (ROOT / "CHANGELOG.md").read_text("utf-8")
