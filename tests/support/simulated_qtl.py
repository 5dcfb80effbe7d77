"""A small study of expression, simulated without fastcov."""

import gzip
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from simulated_gwas import SAMPLE_COUNT, simulate_genotypes, write_panel

import fastcov as fc

VARIANTS_PER_GENE = 60
SAMPLE_IDS = [f"iid{number}" for number in range(1, SAMPLE_COUNT + 1)]  # those that `write_panel` writes


@dataclass
class QtlStudy:
    """The files in `directory`, as tables. `causal` has the index of the cause of each gene that has one."""

    directory: Path
    calls: np.ndarray
    variants: pl.DataFrame
    phenotypes: pl.DataFrame
    covariates: pl.DataFrame
    causal: dict

    def run(self, out, **options):
        files = {
            "genotypes": self.directory / "genotypes.bed",
            "phenotypes": self.directory / "phenotypes.bed.gz",
            "covariates": self.directory / "covariates.txt",
        }
        return fc.run_qtl(**files | {"out": out, "jobs": 1, "permutations": 200} | options)

    def get_values(self):
        return self.phenotypes[SAMPLE_IDS].to_numpy().copy()

    def write_phenotypes(self, path, values):
        table = self.phenotypes.with_columns(pl.DataFrame(values, SAMPLE_IDS, orient="row"))
        table.write_csv(path, separator="\t")
        return path

    def write_summary_statistics(self, path):
        """Write every gene's z at every variant, with no sample size."""
        values = self.get_values()
        z = np.corrcoef(values, self.calls.T)[: len(values), len(values) :] * np.sqrt(SAMPLE_COUNT)
        genes = self.phenotypes["phenotype_id"]
        tables = [
            self.variants.with_columns(gene_id=pl.lit(gene), z=row)
            for gene, row in zip(genes, z, strict=True)
        ]
        pl.concat(tables).write_csv(path, separator="\t")
        return path


def simulate_qtl_study(directory, gene_count, chromosome_names=(1, 2, 10)):
    """Genes 6 Mb apart, on each chromosome in turn. Two in three have a cause, near their start site."""
    rng = np.random.default_rng(0)
    calls = np.hstack([simulate_genotypes(VARIANTS_PER_GENE, rng, 0.9) for _ in range(gene_count)])
    genes = np.arange(gene_count)
    chromosomes = np.resize(chromosome_names, gene_count)
    start_sites = (genes // len(chromosome_names) + 1) * 6_000_000
    gene_index, offset = np.divmod(np.arange(calls.shape[1]), VARIANTS_PER_GENE)
    variants = pl.DataFrame(
        {"id": [f"rs{index}" for index in range(len(offset))], "chr": chromosomes[gene_index]}
        | {"pos": start_sites[gene_index] + 900 * (offset - 10), "effect_allele": "A", "other_allele": "G"}
    )
    write_panel(directory / "genotypes.bed", calls, variants)

    age = rng.normal(50, 10, SAMPLE_COUNT).round(1)
    batch = rng.choice(["north", "south", "east"], SAMPLE_COUNT)
    values = rng.normal(size=(gene_count, SAMPLE_COUNT)) + age / 20 + (batch == "east")
    causal = {}
    for gene in genes[genes // 2 % 3 != 2]:
        causal[f"gene{gene}"] = gene * VARIANTS_PER_GENE + rng.integers(8, 13)
        values[gene] += 0.8 * calls[:, causal[f"gene{gene}"]]
    phenotypes = pl.DataFrame(
        {"#chr": [f"chr{name}" for name in chromosomes], "start": start_sites - 1, "end": start_sites}
        | {"phenotype_id": [f"gene{gene}" for gene in genes]}
    ).hstack(pl.DataFrame(values.round(6), SAMPLE_IDS, orient="row"))
    (directory / "phenotypes.bed.gz").write_bytes(
        gzip.compress(phenotypes.write_csv(separator="\t").encode())
    )
    covariates = pl.DataFrame({"sample": SAMPLE_IDS, "age": age, "batch": batch})
    covariates.write_csv(directory / "covariates.txt", separator="\t")
    return QtlStudy(directory, calls, variants, phenotypes, covariates, causal)
