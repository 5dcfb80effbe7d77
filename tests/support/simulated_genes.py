"""Genes at the loci of a `simulate_gwas` study, whose truth is in their names."""

import numpy as np
import polars as pl
from bed_reader import open_bed
from published_bayes_factors import make_catalogue_table, make_finngen_table
from simulated_gwas import simulate_z_scores

LOCUS_SIZE = 60
GENE_SE = 0.05


def simulate_genes(gwas, locus_indices):
    """Return summary statistics. SHARED<i> has the GWAS's cause, with the other sign; DISTINCT<i> has another."""
    rng = np.random.default_rng(1)
    with open_bed(gwas.panel) as bed:
        calls = bed.read()
    tables = []
    for index in locus_indices:
        rows = slice(index * LOCUS_SIZE, (index + 1) * LOCUS_SIZE)
        variants = gwas.table[rows]
        cause = variants["id"].index_of(gwas.causal[index])
        distant_cause = 0 if cause >= LOCUS_SIZE // 2 else LOCUS_SIZE - 1
        for name, effects in (("SHARED", {cause: -14}), ("DISTINCT", {distant_cause: 14})):
            z = simulate_z_scores(calls[:, rows], effects, rng)
            tables.append(
                variants.with_columns(gene_id=pl.lit(f"{name}{index}"), beta=z * GENE_SE, se=GENE_SE)
            )
    return pl.concat(tables)


def convert_to_catalogue(genes):
    return pl.concat(
        make_catalogue_table(name, rows["chr"][0], rows["pos"].to_numpy(), rows["beta"].to_numpy() / GENE_SE)
        for (name,), rows in genes.group_by("gene_id", maintain_order=True)
    )


def convert_to_finngen(genes):
    """The other allele of `genes` is ALT."""
    return pl.concat(
        make_finngen_table(
            name,
            rows["chr"][0],
            rows["pos"].to_numpy(),
            -rows["beta"].to_numpy() / GENE_SE,
            GENE_SE,
            "A",
            "G",
        )
        for (name,), rows in genes.group_by("gene_id", maintain_order=True)
    )
