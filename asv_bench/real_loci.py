"""Checks on real loci that need no truth.

    python asv_bench/real_loci.py WINDOWS [--height SUMSTATS PANEL]

WINDOWS is a directory with chr7.bolt.txt.gz, chr7.bed and the like, from PolyFun's example data.

- Thinned: with three quarters of the variants dropped at random, is the full data's lead in a set?
- Halves: does a set from one half of the panel overlap a set from the other half?
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import fastcov as fc

GENOME_WIDE_Z = 5.4513


def find_signals(sumstats, panel, **options):
    locus = fc.load_locus(sumstats, panel=panel, **options).locus
    if np.abs(locus.z).max() < GENOME_WIDE_Z:
        return []
    return fc.finemap_signals(locus, n_sims=10)


def check_thinned(sumstats, panel, rng):
    """For each random quarter of the variants with a signal, return whether a set has the full data's lead."""
    lead = find_signals(sumstats, panel)[0].lead
    ids = sumstats.table["id"].to_numpy()
    outcomes = []
    for _ in range(20):
        signals = find_signals(sumstats, panel, exclude=ids[rng.random(len(ids)) < 0.75].tolist())
        if signals:
            outcomes.append(any(lead in signal.corrected.ids for signal in signals))
    return outcomes


def check_halves(sumstats, panel, region, rng):
    """For each set from a random half of the panel, return whether it overlaps a set from the other half."""
    sample_ids = [line.split()[1] for line in Path(panel).with_suffix(".fam").read_text().splitlines()]
    overlaps = []
    for _ in range(6):
        first_sets, second_sets = (
            [
                set(signal.corrected.ids)
                for signal in find_signals(sumstats, panel, samples=half, region=region)
            ]
            for half in np.array_split(rng.permutation(sample_ids), 2)
        )
        for sets, other_sets in ((first_sets, second_sets), (second_sets, first_sets)):
            overlaps += [any(members & other for other in other_sets) for members in sets]
    return overlaps


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("windows", type=Path)
    parser.add_argument("--height", type=Path, nargs=2)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    files = {
        path.with_name(path.name.replace("bolt.txt.gz", "bed")): path
        for path in sorted(arguments.windows.glob("*.bolt.txt.gz"))
    }
    loci = [(fc.io.read_sumstats(path), panel, None) for panel, path in files.items()]
    loci = [locus for locus in loci if locus[0].table["z"].abs().max() > GENOME_WIDE_Z]
    print_outcomes("Thinned", [check_thinned(sumstats, panel, rng) for sumstats, panel, _ in loci])
    if arguments.height:
        sumstats, panel = arguments.height
        with tempfile.TemporaryDirectory() as directory:
            regions = fc.run(sumstats, panel=panel, out=directory, jobs=1, n_sims=10).loci[
                "chromosome", "start", "end"
            ]
        loci += [(fc.io.read_sumstats(sumstats), panel, "{}:{}-{}".format(*row)) for row in regions.rows()]
    print_outcomes("Halves", [check_halves(*locus, rng) for locus in loci])


def print_outcomes(name, outcomes):
    fractions = ", ".join(f"{sum(locus)}/{len(locus)}" for locus in outcomes)
    print(
        f"{name}: {np.concatenate(outcomes).mean():.3f} of {sum(map(len, outcomes))} ({fractions})",
        flush=True,
    )


if __name__ == "__main__":
    main()
