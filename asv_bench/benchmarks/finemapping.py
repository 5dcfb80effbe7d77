"""The API, from raw arrays: checks and factorisation are counted."""

from functools import partial

import numpy as np

import fastcov as fc

from .inputs import (
    CASE_COUNT,
    compute_ld_matrix,
    compute_log_bayes_factors,
    find_variant_with_proxies,
    simulate_genotypes,
    simulate_z,
    standardise_genotypes,
)
from .timing import measure_median_seconds

EFFECTS = {"none": 0.0, "marginal": 6.0, "strong": 12.0}


class StudyArrays:
    """A study, with LD as a matrix or as genotypes."""

    def __init__(self, n_variants, signal="marginal", source="genotypes"):
        self.genotypes = simulate_genotypes(n_variants)
        causal = find_variant_with_proxies(self.genotypes)
        self.matrix = compute_ld_matrix(self.genotypes) if source == "matrix" else None
        # The causal z is fixed, so that a signal is as strong at every size.
        noise, unit_effect_z = (
            simulate_z(self.genotypes, causal, effect, 1, np.random.default_rng(0))[0] for effect in (0, 1)
        )
        self.z = noise + (EFFECTS[signal] - noise[causal]) * (unit_effect_z - noise)
        self.af = self.genotypes.mean(axis=0) / 2

    def build_locus(self):
        ld = fc.LD.from_genotypes(self.genotypes) if self.matrix is None else self.matrix
        return fc.Locus(z=self.z, af=self.af, n_cases=CASE_COUNT, n_controls=CASE_COUNT, ld=ld)

    def compute_sets(self):
        return fc.finemap(self.build_locus()).corrected.ids

    def compute_coverage(self, **options):
        result = fc.finemap(self.build_locus(), **options)
        _ = result.standard.coverage  # the simulation runs on first access
        return result


class Finemap:
    params = [[50, 1000, 5000, 50_000], list(EFFECTS), ["matrix", "genotypes"]]
    param_names = ["n_variants", "signal", "source"]
    timeout = 300

    def setup(self, n_variants, signal, source):
        if source == "matrix" and n_variants > 5000:
            raise NotImplementedError("past the limit on matrices")  # how asv is told to skip
        self.arrays = StudyArrays(n_variants, signal, source)
        StudyArrays(50, signal, source).compute_coverage()

    def time_locus(self, *_):
        self.arrays.build_locus()

    def time_default(self, *_):
        self.arrays.compute_coverage()

    def time_published(self, *_):
        self.arrays.compute_coverage(method="published", n_sims=1000)

    def time_signals(self, *_):
        return [
            (signal.flags, signal.corrected.coverage)
            for signal in fc.finemap_signals(self.arrays.build_locus())
        ]

    def peakmem_default(self, *_):
        self.arrays.compute_coverage()


class Signals:
    """A whole call at a locus with several causes, from a panel, with its checks and coverage over repeats."""

    params = [[1000, 4000, 10_000], [1, 3, 5]]
    param_names = ["n_variants", "cause_count"]

    def setup(self, n_variants, cause_count):
        rng = np.random.default_rng(0)
        genotypes = simulate_genotypes(n_variants, 2500)
        studied = genotypes[500:]
        self.panel = genotypes[:500]
        causes = rng.choice(np.flatnonzero(studied.std(axis=0) > 0.3), cause_count, replace=False)
        scaled = standardise_genotypes(studied)
        self.z = (
            scaled[:, causes] @ rng.uniform(8, 14, cause_count) + rng.standard_normal(len(scaled))
        ) @ scaled
        self.af = studied.mean(axis=0) / 2
        self.time_signals()

    def time_signals(self, *_):
        locus = fc.Locus(z=self.z, af=self.af, n=200_000, ld=fc.LD.from_genotypes(self.panel))
        return [(signal.flags, signal.corrected.coverage) for signal in fc.finemap_signals(locus)]


class Methods:
    options = {
        "gam": {"method": "gam"},
        "rank prior": {"rank_alpha": 1.0},
        "fresh ranks": {"rank_alpha": 1.0, "fresh_ranks": True},
        "rescale": {"rescale": True},
        **{name: {"filters": name} for name in ("euclidean", "mahalanobis", "entropy", "size")},
    }
    params = [[100, 1000], list(options)]
    param_names = ["n_variants", "method"]

    def setup(self, n_variants, method):
        self.arrays = StudyArrays(n_variants, "strong")
        self.time_finemap(n_variants, method)

    def time_finemap(self, _, method):
        self.arrays.compute_coverage(**self.options[method])


class Functions:
    """The public names that have no benchmark of their own, on 1,000 variants."""

    calls = {
        "log_abf": lambda inputs: fc.log_abf(inputs.z, 0.02),
        "posteriors": lambda inputs: fc.posteriors(inputs.log_abf),
        "set_sizes": lambda inputs: fc.set_sizes(inputs.pp),
        "credible_set": lambda inputs: fc.credible_set(inputs.pp[0]),
        "coverage_at": lambda inputs: inputs.result.coverage_at(np.linspace(0, 1, 100)),
        "sets_at": lambda inputs: inputs.result.sets_at(next(inputs.targets)),
        "summarise": lambda inputs: fc.summarise(inputs.result),
        "simulate": lambda inputs: fc.simulate(inputs.locus, 500, 6.0),
        "known_causal": lambda inputs: fc.known_causal(inputs.locus, 500, 4.0, 0.6),
        "top_calibration": lambda inputs: fc.top_calibration(inputs.locus),
        "causal_calibration": lambda inputs: fc.causal_calibration(
            inputs.pp[:200], np.eye(1000)[[500] * 200]
        ),
        "study_wide_sets": lambda inputs: fc.study_wide_sets(list(inputs.z[:1000])),
        "jeffreys_interval": lambda _: fc.jeffreys_interval(93, 100),
        "demo_locus": lambda _: fc.demo_locus(),
        "save_signals": lambda inputs: fc.plot.save_signals(inputs.result, "signals.png"),  # draws every plot
    }
    params = list(calls)
    param_names = ["function"]

    def setup(self, function):
        arrays = StudyArrays(1000)
        self.locus = arrays.build_locus()
        self.result = arrays.compute_coverage()
        self.z = simulate_z(arrays.genotypes, 500, 6.5, 5000, np.random.default_rng(0))
        self.log_abf = compute_log_bayes_factors(self.z, arrays.genotypes)
        self.pp = fc.posteriors(self.log_abf)
        self.targets = iter(np.linspace(0.9, 0.99, 10**6))
        self.time_call(function)

    def time_call(self, function):
        self.calls[function](self)


class Size:
    """More variants also make a weak signal's coverage lower, so the default error takes more simulations."""

    jobs = {
        "sets": StudyArrays.compute_sets,
        "coverage": StudyArrays.compute_coverage,
        "10,000 repeats": partial(StudyArrays.compute_coverage, n_sims=10_000),
    }
    params = [list(EFFECTS), list(jobs)]
    param_names = ["signal", "job"]
    unit = "times"
    timeout = 300

    def track_50000_variants_over_5000(self, signal, job):
        large, small = (partial(self.jobs[job], StudyArrays(size, signal)) for size in (50_000, 5000))
        return measure_median_seconds(large, 3) / measure_median_seconds(small, 3)


class LargePanel:
    """Two signals among 4,000 variants, from the first 2,000 samples of a panel and from all 100,000."""

    timeout = 600

    def setup_cache(self):
        rng = np.random.default_rng(0)
        genotypes = simulate_genotypes(4000, 110_000)
        scaled = standardise_genotypes(genotypes[100_000:])
        causes = [start + np.argmax(genotypes[:2000, start:].std(axis=0) > 0.5) for start in (1000, 3000)]
        z = (scaled[:, causes] @ [12, 9] + rng.standard_normal(len(scaled))) @ scaled
        np.save("panel.npy", genotypes[:100_000])
        return {"z": z, "af": genotypes[100_000:].mean(axis=0) / 2, "n": 200_000}

    def finemap_with_panel(self, study, panel, attribute):
        signals = fc.finemap_signals(fc.Locus(**study, ld=fc.LD.from_genotypes(panel)))
        return [getattr(signal.corrected, attribute) for signal in signals]

    def track_100000_samples_over_2000(self, study, attribute):
        panel = np.load("panel.npy")
        large, small = (
            partial(self.finemap_with_panel, study, panel[:size], attribute) for size in (100_000, 2000)
        )
        return measure_median_seconds(large, 3) / measure_median_seconds(small, 3)

    track_100000_samples_over_2000.params = ["probability", "coverage"]
    track_100000_samples_over_2000.unit = "times"

    def peakmem_100000_samples(self, study):
        """The panel itself is 0.4 GB of it."""
        self.finemap_with_panel(study, np.load("panel.npy"), "coverage")


class Threads:
    """Each job has simulations enough to take one thread 0.1 s or more."""

    jobs = {
        "200 variants, marginal": ((200, "marginal", "matrix"), 300_000),
        "1,000 variants, none": ((1000, "none", "matrix"), 50_000),
        "5,000 variants, none": ((5000, "none"), None),
        "5,000 variants, marginal": ((5000, "marginal"), 20_000),
        "5,000 variants, marginal, from a matrix": ((5000, "marginal", "matrix"), None),
        "5,000 variants, strong": ((5000, "strong"), 1_000_000),
    }
    params = list(jobs)
    param_names = ["job"]
    unit = "times"
    timeout = 300

    def track_two_threads_over_one(self, job):
        study_arguments, n_sims = self.jobs[job]
        arrays = StudyArrays(*study_arguments)
        one_thread_seconds, two_thread_seconds = (
            measure_median_seconds(partial(arrays.compute_coverage, n_sims=n_sims, n_threads=n), 2)
            for n in (1, 2)
        )
        return one_thread_seconds / two_thread_seconds
