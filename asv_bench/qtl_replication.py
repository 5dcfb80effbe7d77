"""How often a set's lead replicates in held-out samples, for fastcov and `susie`. It needs susieR 0.16 or later.

    OPENBLAS_NUM_THREADS=1 python asv_bench/qtl_replication.py GENOTYPES PHENOTYPES COVARIATES [--window 250000]

The samples are split at random, and each half is fitted in turn, at the genes whose lead passes 1e-5 in it. A set's
lead is its member with the largest PIP. A program's leads at a gene are tested together in the other half, so that a
further lead cannot replicate through its LD with the first. One replicates if P < 0.05 and its sign is the same.
"""

import argparse
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import stats

from fastcov.analysis.gene_level import normalise_ranks
from fastcov.io import open_panel
from fastcov.io.qtl.cohort import find_indices, match_samples
from fastcov.io.qtl.covariates import read_covariates
from fastcov.io.qtl.phenotypes import read_phenotypes
from fastcov.study.expression import SELECTION_P, QtlCohort, find_testable_variants
from fastcov.study.qtl import run_fastcov
from fastcov.study.susie import has_susie
from fastcov.study.susie_individual import run_susie

REPLICATION_P = 0.05


class SplitGene(NamedTuple):
    """One gene in the half that is fitted and in the half that is held out, at the same variants."""

    discovery: QtlCohort
    discovery_expression: np.ndarray
    replication: QtlCohort
    replication_expression: np.ndarray


def load_significant_genes(options):
    phenotypes = read_phenotypes(options.phenotypes)
    covariates = read_covariates(options.covariates, set(phenotypes.sample_ids))
    cohort, _ = match_samples(open_panel(options.genotypes), phenotypes, covariates)
    values = phenotypes.values[:, find_indices(cohort.sample_ids, phenotypes.sample_ids)]
    halves = np.array_split(np.random.default_rng(options.seed).permutation(len(cohort.sample_ids)), 2)
    for position, expression in zip(phenotypes.positions, values, strict=True):
        calls = cohort.read_genotypes(position.build_window(options.window)).matrix
        genotypes = np.where(calls >= 0, calls, np.mean(calls, axis=0, where=calls >= 0))
        for discovery_rows, replication_rows in (halves, halves[::-1]):
            tested = genotypes[:, find_testable_variants(genotypes[discovery_rows])]
            gene = SplitGene(
                QtlCohort(tested[discovery_rows], cohort.covariates[discovery_rows]),
                normalise_ranks(expression[discovery_rows]),
                QtlCohort(tested[replication_rows], cohort.covariates[replication_rows]),
                normalise_ranks(expression[replication_rows]),
            )
            if tested.size and gene.discovery.compute_lead_p(gene.discovery_expression) <= SELECTION_P:
                yield gene


def regress_jointly(cohort, expression, leads):
    """Return the t statistic and P of each of `leads`, given the others and the covariates."""
    design = np.column_stack([cohort.genotypes[:, leads], np.ones(len(expression)), cohort.covariates])
    pseudoinverse = np.linalg.pinv(design)
    effects = pseudoinverse @ expression
    degrees_of_freedom = len(design) - np.linalg.matrix_rank(design)
    residual_variance = np.square(expression - design @ effects).sum() / degrees_of_freedom
    t = effects[: len(leads)] / np.sqrt(
        residual_variance * np.square(pseudoinverse[: len(leads)]).sum(axis=1)
    )
    return t, 2 * stats.t.sf(np.abs(t), degrees_of_freedom)


def score_sets(gene, output):
    leads = [members[output.pip[members].argmax()] for members, _ in output.sets]
    discovery_t, _ = regress_jointly(gene.discovery, gene.discovery_expression, leads)
    replication_t, p = regress_jointly(gene.replication, gene.replication_expression, leads)
    for index, (members, _) in enumerate(output.sets):
        yield {
            "signal": "strongest" if index == np.abs(discovery_t).argmax() else "further",
            "size": len(members),
            "replicated": bool(p[index] < REPLICATION_P and discovery_t[index] * replication_t[index] > 0),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("genotypes", "phenotypes", "covariates"):
        parser.add_argument(name)
    parser.add_argument("--window", type=int, default=250_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if not has_susie():
        raise SystemExit("This needs Rscript with susieR 0.16 or later.")
    genes = list(load_significant_genes(options))
    outputs = {
        "fastcov": [run_fastcov(gene.discovery, gene.discovery_expression, options.seed) for gene in genes],
        "susie": run_susie(
            (gene.discovery.adjusted_genotypes, gene.discovery.compute_residuals(gene.discovery_expression))
            for gene in genes
        ),
    }
    sets = pl.DataFrame(
        {"program": program, "fit": index, **row}
        for program, program_outputs in outputs.items()
        for index, (gene, output) in enumerate(zip(genes, program_outputs, strict=True))
        for row in score_sets(gene, output)
    )
    shared = sets.filter(pl.col("program").n_unique().over("fit") == len(outputs))
    scores = {
        "sets": pl.len(),
        "replicated": pl.col("replicated").sum(),
        "share": pl.col("replicated").mean(),
        "median_size": pl.col("size").median(),
    }
    groups = {f"All {len(genes)} fits": sets, "Fits in which both programs have a set": shared}
    with pl.Config(float_precision=3, tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True):
        for title, rows in groups.items():
            print(title, rows.group_by("signal", "program").agg(**scores).sort("signal", "program"), sep="\n")


if __name__ == "__main__":
    main()
