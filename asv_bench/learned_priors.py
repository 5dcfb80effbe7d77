"""Measure what a run learns from its loci, on the `signals` benchmark with panels of 500.

python asv_bench/learned_priors.py --seed 2 --studies 6
python asv_bench/learned_priors.py --seed 2 --time
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import to_bed

import fastcov as fc
from fastcov.analysis.enrichment import AnnotatedLocus, learn_enrichment, reweight_posterior
from fastcov.analysis.study_wide import allocate_misses
from fastcov.data.locus import Locus
from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.inference.deferred_fit import count_slots
from fastcov.inference.fit import fit_locus
from fastcov.inference.learned_effects import learn_effect_weights
from fastcov.inference.prior import build_effect_mixture
from fastcov.kernels.parallel import limit_threads
from fastcov.pipeline.settings import DEFAULT_MAX_SIGNALS
from fastcov.pipeline.subthreshold_signals import find_subthreshold_rows
from fastcov.study import populations
from fastcov.study.multi_cause_loci import simulate_multi_cause_loci
from fastcov.study.scenarios import SCENARIOS
from fastcov.study.signals import build_loci

REGION_COUNT = 10  # each region represents a chromosome
LOCI_PER_REGION = 20
ANNOTATED_FRACTION = 0.05
FOLD_ENRICHMENT = 20
NULL_ANNOTATION_COUNT = 50
TARGET_COVERAGE = 0.95
MAX_SCORED_SET_SIZE = 200


def simulate_annotations(n_variants, causes, rng):
    """Return the enriched annotation, followed by the null ones.

    Annotating the causes more often is equivalent to drawing them more often from the annotated variants.
    """
    values = rng.random((n_variants, 1 + NULL_ANNOTATION_COUNT)) < ANNOTATED_FRACTION
    values[causes, 0] = rng.random(len(causes)) < FOLD_ENRICHMENT * ANNOTATED_FRACTION / (
        FOLD_ENRICHMENT * ANNOTATED_FRACTION + 1 - ANNOTATED_FRACTION
    )
    return values.astype(np.float32)


def copy_with_prior(locus, prior):
    return Locus(beta=locus.z * locus.se, se=locus.se, af=locus.af, n=locus.n, ld=locus.ld, prior=prior)


def fit_study(loci, causes, chromosomes, rng):
    """Return each method's sets at each locus, and the enrichment that was learned."""
    peaks = np.array([np.abs(locus.z).max() for locus in loci])
    weights = learn_effect_weights(peaks, convert_p_to_z_threshold(5e-8))
    values = [
        simulate_annotations(len(locus), causal, rng) for locus, causal in zip(loci, causes, strict=True)
    ]

    def fit_loci(loci, weights):
        mixtures = [build_effect_mixture(peak, weights=weights) for peak in peaks]
        return [
            fit_locus(locus, mixture, count_slots(DEFAULT_MAX_SIGNALS), seed).posterior
            for seed, (locus, mixture) in enumerate(zip(loci, mixtures, strict=True))
        ]

    def find_corrected_sets(posteriors):
        return [list(posterior.find_reportable_sets(TARGET_COVERAGE).values()) for posterior in posteriors]

    flat_posteriors = fit_loci(loci, weights)
    reported = [list(posterior.find_reportable_sets(TARGET_COVERAGE)) for posterior in flat_posteriors]
    signals = [posterior.signals[rows] for posterior, rows in zip(flat_posteriors, reported, strict=True)]

    def find_study_wide_sets(target):
        set_iterator = iter(
            allocate_misses([row for rows in signals for row in rows], target, peaks, weights).members
        )
        return [[next(set_iterator) for _ in rows] for rows in reported]

    true_prior_loci = [
        copy_with_prior(locus, FOLD_ENRICHMENT ** matrix[:, 0])
        for locus, matrix in zip(loci, values, strict=True)
    ]
    sets = {
        "default effects": find_corrected_sets(fit_loci(loci, None)),
        "learned effects": find_corrected_sets(flat_posteriors),
        "study-wide": find_study_wide_sets(TARGET_COVERAGE),
        "true prior": find_corrected_sets(fit_loci(true_prior_loci, weights)),
    }
    learned = {}
    for name, columns in {"enriched": slice(1), "50 random": slice(1, None), "both": slice(None)}.items():
        annotated = [
            AnnotatedLocus(matrix[:, columns], np.ones(len(matrix)), rows)
            for matrix, rows in zip(values, signals, strict=True)
        ]
        enrichment = learn_enrichment(annotated.__getitem__, chromosomes)
        learned[name] = enrichment
        sets[name] = []
        for posterior, locus, rows, chromosome in zip(
            flat_posteriors, annotated, reported, chromosomes, strict=True
        ):
            recorded_rows = {
                *rows,
                *find_subthreshold_rows(posterior, TARGET_COVERAGE),
            }  # a run has records of no others
            reweighted_sets = reweight_posterior(
                posterior, enrichment.compute_prior_ratios(locus.values, locus.prior, chromosome)
            ).find_reportable_sets(TARGET_COVERAGE)
            sets[name].append([members for row, members in reweighted_sets.items() if row in recorded_rows])
    return sets, learned


def simulate_regions(seed, locus_count, scenario):
    for region in range(REGION_COUNT):
        cohorts = populations.simulate_cohorts((seed, region * LOCI_PER_REGION))
        yield simulate_multi_cause_loci(
            cohorts, SCENARIOS[scenario], locus_count, np.random.default_rng([seed, region])
        )


def simulate_studies(seed, study_count, scenario):
    """Return each study's loci, with their causes and chromosomes. Studies share their regions, and nothing else."""
    studies = [([], [], []) for _ in range(study_count)]
    for region, truth in enumerate(simulate_regions(seed, study_count * LOCI_PER_REGION, scenario)):
        for index, (locus, causal) in enumerate(zip(build_loci(truth), truth.causes, strict=True)):
            loci, causes, chromosomes = studies[index // LOCI_PER_REGION]
            loci.append(locus)
            causes.append(causal)
            chromosomes.append(str(region))
    return studies


def score_sets(sets, causes):
    sizes = np.array([len(members) for locus_sets in sets for members in locus_sets])
    covered = np.array(
        [
            np.isin(causal, members).any()
            for locus_sets, causal in zip(sets, causes, strict=True)
            for members in locus_sets
        ]
    )
    scored = sizes <= MAX_SCORED_SET_SIZE
    return {
        "sets": len(sizes),
        "coverage": covered[scored].mean(),
        "median_size": np.median(sizes[scored]),
        "mean_size": sizes[scored].mean(),
        "mean_of_all": sizes.mean(),
        "resolution": (covered / sizes)[scored].sum() / sum(map(len, causes)),
    }


def write_study(directory, seed):
    """Write one study as input files, with loci 10 Mb apart, and return the ids of its causes."""
    tables = []
    causal = []
    annotated_intervals = []
    for region, truth in enumerate(simulate_regions(seed, LOCI_PER_REGION, "matched"), 1):
        rng = np.random.default_rng([seed, region, 1])
        size = len(truth.af)
        locus, variant_index = np.divmod(np.arange(LOCI_PER_REGION * size), size)
        positions = 10_000_000 * (locus + 1) + 270 * variant_index
        ids = np.array([f"v{region}.{position}" for position in positions])
        values = np.vstack([simulate_annotations(size, causes, rng) for causes in truth.causes]).astype(int)
        table = pl.DataFrame({"CHR": region, "BP": positions, "SNP": ids, "A1": "A", "A2": "G"})
        names = {"chromosome": "CHR", "bp_position": "BP", "sid": "SNP", "allele_1": "A1", "allele_2": "A2"}
        calls = np.tile(truth.panel, LOCI_PER_REGION)
        to_bed(
            directory / f"chr{region}.bed",
            calls,
            {name: table[column].to_list() for name, column in names.items()},
        )
        table.hstack(pl.DataFrame(values)).write_csv(directory / f"{region}.annot", separator="\t")
        annotated_intervals.append(
            table.filter(values[:, 0] > 0).select("CHR", start=pl.col("BP") - 1, end="BP")
        )
        statistics = {"af": truth.af[variant_index], "beta": truth.beta.ravel(), "se": truth.se.ravel()}
        tables.append(table.with_columns(**statistics, n=truth.n))
        causal += [ids[index * size + cause] for index, causes in enumerate(truth.causes) for cause in causes]
    pl.concat(tables).write_csv(directory / "gwas.tsv", separator="\t")
    pl.concat(annotated_intervals).write_csv(directory / "enriched.bed", separator="\t", include_header=False)
    return causal


def time_runs(directory, seed):
    """Print the processor time of the whole command, on one job."""
    causal = write_study(directory, seed)
    command = [sys.executable, "-m", "fastcov", "run", "gwas.tsv", "--panel", "chr{chrom}.bed", "--jobs", "1"]
    configurations = {
        "warm-up": ["--shard", "2/50"],
        "no learning": ["--default-effects"],
        "effects": [],
        "and a BED file": ["--annotations", "enriched.bed"],
        "and a table of 51": ["--annotations", *sorted(directory.glob("*.annot"))],
    }
    for name, options in configurations.items():
        start = sum(os.times()[2:4])
        subprocess.run([*command, "--out", name, *options], cwd=directory, check=True, capture_output=True)
        if name != "warm-up":
            seconds = sum(os.times()[2:4]) - start
            sets = fc.load_run(directory / name).sets
            covered = sets.group_by("locus", "signal").agg(pl.col("id").is_in(causal).any())["id"]
            print(
                f"{name}: {seconds:.1f} s. {len(covered)} sets of {sets.height} variants cover {covered.mean():.3f}."
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--studies", type=int, default=6, help="each has 200 loci")
    parser.add_argument("--scenario", default="matched", choices=["own", "matched", "mismatched"])
    parser.add_argument("--time", action="store_true", help="time whole runs of one study instead")
    options = parser.parse_args()
    if options.time:
        with tempfile.TemporaryDirectory() as directory:
            return time_runs(Path(directory), options.seed)
    sets = defaultdict(list)
    causes = []
    enriched = []
    null_z_scores = []
    for number, study in enumerate(simulate_studies(options.seed, options.studies, options.scenario)):
        with limit_threads(1):
            study_sets, learned = fit_study(*study, np.random.default_rng([options.seed, number, 1]))
        causes += study[1]
        for name, method_sets in study_sets.items():
            sets[name] += method_sets
        enriched.append((learned["enriched"].log_enrichment[0], learned["enriched"].se[0]))
        null_z_scores += list(learned["50 random"].log_enrichment / learned["50 random"].se)
    table = pl.DataFrame(
        [{"sets by": name} | score_sets(method_sets, causes) for name, method_sets in sets.items()]
    )
    with pl.Config(
        tbl_formatting="MARKDOWN", tbl_cols=-1, tbl_rows=-1, tbl_width_chars=200, float_precision=4
    ):
        print(table)
    rows = {row["sets by"]: row for row in table.to_dicts()}
    for score in ("mean_size", "mean_of_all", "resolution"):
        baseline = rows["learned effects"][score]
        change = {name: row[score] / baseline - 1 for name, row in rows.items()}
        gain_fractions = ", ".join(
            f"{name} {change[name] / change['true prior']:.0%}" for name in ("enriched", "both")
        )
        print(
            f"{score}: true prior {change['true prior']:+.1%}, of which {gain_fractions}; "
            f"50 random {change['50 random']:+.1%}; study-wide {change['study-wide']:+.1%}"
        )
    estimates, errors = np.array(enriched).T
    covered = (np.abs(estimates - np.log(FOLD_ENRICHMENT)) < 1.96 * errors).sum()
    print(
        f"Enrichments: {np.exp(estimates).round(1)}. {covered} of their 95% intervals hold {FOLD_ENRICHMENT}."
    )
    print(f"Of the random annotations' intervals, {np.mean(np.abs(null_z_scores) < 1.96):.1%} hold 1.")


if __name__ == "__main__":
    main()
