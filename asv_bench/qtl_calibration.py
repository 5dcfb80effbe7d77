"""The coverage of the sets of a whole `fastcov qtl`, with its learned priors on effects and on distance.

    python asv_bench/qtl_calibration.py GENOTYPES PHENOTYPES [--seed N] [--placement NAME]

GENOTYPES is a .bed of one chromosome, and PHENOTYPES gives the genes' positions. Each gene gets simulated expression
with 1 to 3 causes, which are placed by a rule that the prior on distance cannot express.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from scipy import stats

import fastcov as fc
from fastcov.io.qtl.phenotypes import read_phenotypes
from fastcov.io.region import Region
from fastcov.study.expression import find_testable_variants

WINDOW = 1_000_000
VARIANCE_SHARE_RANGE = (0.02, 0.6)
# The shares of causes at exponential distances with each mean, for the first cause and for further ones.
MEAN_DISTANCES = np.array([20_000, 150_000, np.inf])
PLACEMENTS = {"near": ([0.65, 0.25, 0.1], [0.3, 0.45, 0.25]), "uniform": ([0, 0, 1], [0, 0, 1])}
SIZE_EDGES = (5, 200)


def draw_causes(distances, placement, rng):
    weights = np.exp(-(distances - distances.min()) / MEAN_DISTANCES[:, None])
    weights /= weights.sum(axis=1, keepdims=True)
    shares = PLACEMENTS[placement]
    return np.unique(
        [rng.choice(len(distances), p=shares[rank > 0] @ weights) for rank in range(rng.integers(1, 4))]
    )


def simulate_genes(panel, positions, placement, rng):
    """Return the table of phenotypes, and each gene's causes."""
    rows = []
    causes_by_gene = {}
    for gene in positions:
        start, _ = gene.start_site
        block = panel.read_genotypes(Region(gene.interval.chromosome, max(start - WINDOW, 1), start + WINDOW))
        columns = np.flatnonzero(find_testable_variants(block.matrix) & (block.matrix >= 0).all(axis=0))
        causes = columns[draw_causes(np.abs(block.positions[columns] - start), placement, rng)]
        share = np.exp(rng.uniform(*np.log(VARIANCE_SHARE_RANGE)))
        genetic_values = stats.zscore(block.matrix[:, causes].astype(float)) @ rng.standard_normal(
            len(causes)
        )
        noise = rng.standard_normal(len(genetic_values))
        expression = np.sqrt(share) * stats.zscore(genetic_values) + np.sqrt(1 - share) * noise
        rows.append((gene.interval.chromosome, start - 1, start, gene.trait, *expression))
        causes_by_gene[gene.trait] = {block.ids[cause] for cause in causes.tolist()}
    header = ["#chr", "start", "end", "phenotype_id", *panel.list_samples(positions[0].interval)]
    return pl.DataFrame(rows, header, orient="row"), causes_by_gene


def score_sets(run, causes_by_gene):
    members = run.sets.group_by("trait", "signal").agg("id", pl.col("set_probability").first())
    sets = members.with_columns(
        size=pl.col("id").list.len(),
        covers=pl.Series(
            [bool(causes_by_gene[trait] & set(ids)) for trait, ids in members["trait", "id"].rows()]
        ),
    )
    scores = {
        "sets": pl.len(),
        "coverage": pl.col("covers").mean(),
        "probability": pl.col("set_probability").mean(),
        "median_size": pl.col("size").median(),
    }
    size_bin = pl.sum_horizontal(pl.col("size") > edge for edge in SIZE_EDGES)
    labels = [f"up to {edge}" for edge in SIZE_EDGES] + ["larger"]
    by_size = sets.group_by(sizes=size_bin.replace_strict(dict(enumerate(labels)))).agg(**scores)
    return pl.concat([by_size.sort("median_size"), sets.select(sizes=pl.lit("all"), **scores)])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("genotypes", type=Path)
    parser.add_argument("phenotypes", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--placement", choices=PLACEMENTS, default="near")
    arguments = parser.parse_args()
    phenotypes, causes_by_gene = simulate_genes(
        fc.open_panel(arguments.genotypes),
        read_phenotypes(arguments.phenotypes).positions,
        arguments.placement,
        np.random.default_rng(arguments.seed),
    )
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "phenotypes.parquet")
        phenotypes.write_parquet(path)
        run = fc.run_qtl(
            genotypes=arguments.genotypes, phenotypes=path, out=Path(directory, "run"), n_sims=10
        )
        print(run.summary(), score_sets(run, causes_by_gene), sep="\n")


if __name__ == "__main__":
    main()
