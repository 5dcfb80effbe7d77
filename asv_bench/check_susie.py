"""Whether `check_sets` tells SuSiE's true sets from its false ones. It needs msprime, and susieR 0.16 or later.

    OPENBLAS_NUM_THREADS=1 python asv_bench/check_susie.py CACHE [--loci 300] [--seed 3]

`susie_rss` runs with its defaults on the `matched` scenario of `fastcov study signals`. The loci and its sets are
kept in the directory CACHE, so a second run repeats only the check.
"""

import argparse
import pickle
from pathlib import Path

import polars as pl

import fastcov as fc
from fastcov.study.signals import LOCI_PER_TASK, SignalsDesign, SignalsTask
from fastcov.study.susie import has_susie, run_susie_rss


def load_or_fit_region(design, start, cache):
    path = cache / f"seed-{design.seed}-loci-{start}-{min(start + LOCI_PER_TASK, design.size)}.pickle"
    if not path.exists():
        if not has_susie():
            raise SystemExit("This needs Rscript with susieR 0.16 or later.")
        truth = SignalsTask(design, "simulated", None, "matched", "susie_rss", start).simulate_loci()
        fits = run_susie_rss(truth.beta / truth.se, truth.panel, truth.n, corrected=False)
        path.write_bytes(pickle.dumps(vars(truth) | {"sets": [fit.sets for fit in fits]}))
    return pickle.loads(path.read_bytes())


def check_susie_sets(regions):
    for region in regions:
        ld = fc.LD.from_genotypes(region["panel"])
        for beta, se, causes, sets in zip(*map(region.get, ("beta", "se", "causes", "sets")), strict=True):
            locus = fc.Locus(beta=beta, se=se, af=region["af"], n=region["n"], ld=ld)
            for members, check in zip(sets, fc.check_sets(locus, sets, n_threads=1), strict=True):
                added = [int(name) for name in check.additions]
                yield {
                    "verdict": check.verdict,
                    "probability": check.probability,
                    "covered": bool(set(causes) & set(members)),
                    "covered_with_additions": bool(set(causes) & {*members, *added}) if added else None,
                }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--loci", type=int, default=300)
    parser.add_argument("--seed", type=int, default=3)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    design = SignalsDesign(size=options.loci, seed=options.seed)
    starts = range(0, options.loci, LOCI_PER_TASK)
    regions = [load_or_fit_region(design, start, options.cache) for start in starts]
    sets = pl.DataFrame(check_susie_sets(regions), infer_schema_length=None)
    scores = {
        "sets": pl.len(),
        "probability": pl.col("probability").mean(),
        "coverage": pl.col("covered").mean(),
        "of_true_sets": pl.col("covered").sum() / sets["covered"].sum(),
        "with_additions": pl.col("covered_with_additions").mean(),
    }
    groups = {"all": sets, "0.9 or more": sets.filter(pl.col("probability") >= 0.9)}
    groups |= {
        name: group_sets for (name,), group_sets in sorted(sets.partition_by("verdict", as_dict=True).items())
    }
    with pl.Config(float_precision=3, tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True):
        print(
            pl.concat(group_sets.select(group=pl.lit(name), **scores) for name, group_sets in groups.items())
        )


if __name__ == "__main__":
    main()
