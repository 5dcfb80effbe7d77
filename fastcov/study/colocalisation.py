"""`coloc`: the calibration and power of colocalisation, beside `susie_rss` followed by `coloc.bf_bf`."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from fastcov.analysis.colocalisation import Colocalisation, TraitLocus, compare_loci, evaluate_evidence
from fastcov.errors import InputError
from fastcov.pipeline.finemap import finemap_signals
from fastcov.study.coloc import has_coloc, run_bf_bf
from fastcov.study.colocalisation_summary import PAIR_SCHEMA, TERM_COLUMNS, draw_figures, summarise_tables
from fastcov.study.design import validate_comparison_design, validate_scenarios
from fastcov.study.experiment import Experiment, Tables, TaskPlan
from fastcov.study.multi_cause_loci import MultiCauseLoci
from fastcov.study.populations import MIN_STUDY_MAF, Cohorts, require_msprime, simulate_cohorts, split_panel
from fastcov.study.regions import Sources, compute_region_digests, load_regions
from fastcov.study.signals import build_loci, compute_region_length
from fastcov.study.susie import has_susie, run_susie_rss
from fastcov.study.trait_pairs import (
    PAIR_SCENARIOS,
    SimulatedTraits,
    simulate_first_traits,
    simulate_second_traits,
)

PAIRS_PER_TASK = 50
_SECOND_STUDY_SIZE = 2000

type _Row = dict[str, float | str | None]


@dataclass(frozen=True)
class ColocDesign:
    """The design of the `coloc` experiment.

    Attributes:
        size: The number of pairs of traits in each scenario.
        scenarios: Keys of `PAIR_SCENARIOS`.
        susie_size: How many of each scenario's pairs SuSiE and coloc also get, or None for all.
        n_regions: The number of regions to take from a user's panels.
        n_variants: The approximate number of variants in a region. A simulated region serves 50 pairs.
        seed: The random seed.
    """

    size: int
    scenarios: tuple[str, ...] = tuple(PAIR_SCENARIOS)
    susie_size: int | None = None
    n_regions: int = 4
    n_variants: int = 1500
    seed: int = 0

    def __post_init__(self) -> None:
        validate_comparison_design(self)
        object.__setattr__(self, "scenarios", validate_scenarios(self.scenarios, PAIR_SCENARIOS))


@dataclass(frozen=True)
class _Block:
    """The pairs of one region, from the index `start`. `genotypes` are a user's, or None to simulate them."""

    design: ColocDesign
    start: int
    region_digest: str
    genotypes: np.ndarray | None = field(compare=False)

    def build_cohorts(self) -> Cohorts:
        seed = (self.design.seed, self.start)
        if self.genotypes is not None:
            return split_panel(self.genotypes, np.random.default_rng(seed))
        return simulate_cohorts(seed, compute_region_length(self.design.n_variants), _SECOND_STUDY_SIZE)

    def make_rng(self, label: str) -> np.random.Generator:
        return np.random.default_rng([self.design.seed, self.start, zlib.crc32(label.encode())])


@dataclass(frozen=True, eq=False)
class ColocTask:
    """One `program`'s tests of a `block` of a `scenario`'s pairs, in the `region` of that name."""

    block: _Block
    region: str
    scenario: str
    program: str

    @property
    def labels(self) -> dict[str, str]:
        """The first columns of every table."""
        return {"scenario": self.scenario, "program": self.program, "region": self.region}


@dataclass(frozen=True, eq=False)
class _FittedTraits:
    """Simulated `traits`, which each program fits at most once."""

    traits: SimulatedTraits
    uses_panel: bool = True

    @cached_property
    def fastcov_fits(self) -> list[TraitLocus]:
        return [TraitLocus.from_signals(finemap_signals(locus)) for locus in build_loci(self.traits.loci)]

    @cached_property
    def susie_factors(self) -> list[np.ndarray]:
        loci = self.traits.loci
        fits = run_susie_rss(loci.beta / loci.se, loci.panel, loci.n, corrected=self.uses_panel)
        return [fit.log_bayes_factors for fit in fits]


def plan_tasks(design: ColocDesign, sources: Sources, thread_count: int) -> TaskPlan[ColocTask]:
    """Order the tasks by region, so that they reuse its genotypes and first traits. `thread_count` is unused."""
    regions = []
    scenarios = list(design.scenarios)
    if sources.panels or sources.haplotypes or sources.regions:
        regions = load_regions(design, sources, MIN_STUDY_MAF)
        scenarios = [name for name in scenarios if PAIR_SCENARIOS[name].second_study != "ancestry"]
    else:
        require_msprime()
    if not scenarios:
        raise InputError("A panel cannot give two ancestries. Omit `panels` to simulate the genotypes.")
    digests = compute_region_digests(regions)
    susie_size = design.size if design.susie_size is None else design.susie_size
    tasks = {}
    for index, start in enumerate(range(0, design.size, PAIRS_PER_TASK)):
        region, genotypes = regions[index % len(regions)] if regions else (f"simulated {index + 1}", None)
        block = _Block(design, start, digests[index % len(regions)] if regions else "", genotypes)
        for scenario in scenarios:
            programs = ["fastcov"]
            if (
                start < susie_size
                and not PAIR_SCENARIOS[scenario].measurement
                and has_susie()
                and has_coloc()
            ):
                programs.append("susie_coloc")
            for program in programs:
                tasks[f"{start} {scenario} {program}"] = ColocTask(block, region, scenario, program)
    return TaskPlan(tasks, digests)


@lru_cache(maxsize=1)
def _simulate_first(block: _Block) -> _FittedTraits:
    """All the scenarios share their first traits, which saves half of the fits."""
    count = min(PAIRS_PER_TASK, block.design.size - block.start)
    rng = block.make_rng("first")
    return _FittedTraits(simulate_first_traits(block.build_cohorts(), count, rng))


def _simulate_pairs(task: ColocTask) -> tuple[_FittedTraits, _FittedTraits]:
    scenario = PAIR_SCENARIOS[task.scenario]
    block = task.block
    first = _simulate_first(block)
    second = simulate_second_traits(
        block.build_cohorts(), first.traits, scenario, block.make_rng(task.scenario)
    )
    return first, _FittedTraits(second, uses_panel=scenario.second_study != "qtl")


def _run_task(task: ColocTask) -> Tables:
    first, second = _simulate_pairs(task)
    run_program = _run_fastcov if task.program == "fastcov" else _run_susie_coloc
    rows = [
        {
            "pair": task.block.start + index,
            **_describe_truth(first.traits.loci, second.traits.loci, index),
            **row,
        }
        for index, row in enumerate(run_program(first, second))
    ]
    return {"pairs": pl.DataFrame(rows, PAIR_SCHEMA)}


def _describe_truth(first: MultiCauseLoci, second: MultiCauseLoci, index: int) -> _Row:
    """The pair's truth, and the largest r² in the panel between a cause of each trait."""
    first_causes = first.causes[index]
    second_causes = second.causes[index]
    with np.errstate(invalid="ignore"):  # a cause may be monomorphic in the panel
        r = np.corrcoef(first.panel[:, first_causes].T, first.panel[:, second_causes].T)
    return {
        "shared": bool(np.isin(first_causes, second_causes).any()),
        "cause_r2": float(np.square(np.nan_to_num(r[: len(first_causes), len(first_causes) :])).max()),
    }


def _run_fastcov(first: _FittedTraits, second: _FittedTraits) -> Iterator[_Row]:
    for index, fits in enumerate(zip(first.fastcov_fits, second.fastcov_fits, strict=True)):
        result = evaluate_evidence(compare_loci(*fits))
        if not result.pairs:
            yield {"verdict": result.verdict.value}
            continue
        yield {
            "default_probability": result.probability,
            "verdict": result.verdict.value,
            **dict(zip(TERM_COLUMNS, result.evidence.observed + result.evidence.expected, strict=True)),
            **_score_shared_cause(result, first.traits, second.traits, index),
        }


def _score_shared_cause(
    result: Colocalisation, first: SimulatedTraits, second: SimulatedTraits, index: int
) -> _Row:
    """Compare the likeliest pair of signals with the true shared cause, if there is one."""
    shared, first_indices, second_indices = np.intersect1d(
        first.loci.causes[index], second.loci.causes[index], return_indices=True
    )
    if not len(shared):
        return {}
    pair = result.pairs[0]
    ratio = float(second.betas[index][second_indices[0]] / first.betas[index][first_indices[0]])
    row: _Row = {"set_covers": str(shared[0]) in pair.credible_set}
    if pair.direction is not None:
        row["direction_is_right"] = pair.direction * ratio > 0
    if pair.effect_ratio is not None and pair.effect_ratio_se is not None:
        row["ratio_error_z"] = (pair.effect_ratio - ratio) / pair.effect_ratio_se
    return row


def _run_susie_coloc(first: _FittedTraits, second: _FittedTraits) -> Iterator[_Row]:
    """A pair's probability is the largest H4 of its credible sets, as `coloc.susie` is used, or else 0."""
    pairs = list(zip(first.susie_factors, second.susie_factors, strict=True))
    tests = iter(run_bf_bf([pair for pair in pairs if all(map(len, pair))]))
    for pair in pairs:
        h4 = next(tests).hypotheses[..., 4] if all(map(len, pair)) else np.zeros(1)
        yield {"default_probability": float(np.nan_to_num(h4).max())}


EXPERIMENT = Experiment(
    default_design=ColocDesign(size=2000),
    quick_size=4,
    plan_tasks=plan_tasks,
    run_task=_run_task,
    summarise_tables=summarise_tables,
    draw_figures=draw_figures,
)
