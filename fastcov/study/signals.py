"""`signals`: sets at loci with several causes and imperfect LD, beside those of `susie_rss`."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from fastcov.data.arrays import freeze_in_place
from fastcov.data.ld import LD
from fastcov.data.locus import Locus
from fastcov.data.multi_study import join_loci
from fastcov.data.pvalues import convert_z_to_neg_log10_p
from fastcov.errors import InputError
from fastcov.inference.constants import DEFAULT_CONSTANTS, ModelConstants
from fastcov.inference.deferred_fit import count_slots
from fastcov.inference.fit import LocusFit, fit_locus
from fastcov.inference.prior import build_effect_mixture
from fastcov.pipeline.settings import DEFAULT_MAX_SIGNALS
from fastcov.study.design import validate_comparison_design, validate_scenarios
from fastcov.study.experiment import Experiment, Tables, TaskPlan
from fastcov.study.multi_cause_loci import MultiCauseLoci, simulate_multi_cause_loci
from fastcov.study.populations import MIN_STUDY_MAF, Cohorts, require_msprime, simulate_cohorts, split_panel
from fastcov.study.regions import Sources, compute_region_digests, load_regions
from fastcov.study.scenarios import SCENARIOS, Scenario
from fastcov.study.signals_summary import MIN_SCORED_PIP, draw_figures, summarise_tables
from fastcov.study.susie import has_susie, run_susie_rss

LOCI_PER_TASK = 20
TARGET_COVERAGE = 0.95
_SECOND_STUDY_SIZE = 5000
_BASE_PAIRS_PER_VARIANT = 270
_MISSING_AF_FRACTION = 0.8
_LOCUS_SCHEMA = {"locus": pl.Int64, "causes": pl.Int64, "signals": pl.Int64}
_SET_SCHEMA = {"locus": pl.Int64, "size": pl.Int64, "covered": pl.Boolean, "probability": pl.Float64}
_PIP_SCHEMA = {"locus": pl.Int64, "pip": pl.Float64, "causal": pl.Boolean}


class ProgramOutput(NamedTuple):
    """A program's `sets` at a locus, each with its probability if stated, and the `pip` of every simulated variant."""

    sets: list[tuple[np.ndarray, float | None]]
    pip: np.ndarray


@dataclass(frozen=True)
class SignalsDesign:
    """The design of the `signals` and `stability` experiments.

    Attributes:
        size: The number of loci in each scenario.
        scenarios: Keys of `SCENARIOS`.
        susie_size: How many of each scenario's loci `susie_rss` also fits, or None for all.
        n_regions: The number of regions to take from a user's panels.
        n_variants: The approximate number of variants in a region. A simulated region serves 20 loci.
        constants: Names and values that override fields of `ModelConstants`.
        seed: The random seed.
    """

    size: int
    scenarios: tuple[str, ...] = tuple(SCENARIOS)
    susie_size: int | None = None
    n_regions: int = 4
    n_variants: int = 1500
    constants: tuple[tuple[str, float], ...] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        validate_comparison_design(self)
        object.__setattr__(self, "scenarios", validate_scenarios(self.scenarios, SCENARIOS))
        object.__setattr__(self, "constants", tuple(dict(self.constants).items()))
        self._validate_constants()

    def _validate_constants(self) -> None:
        names = [field.name for field in fields(ModelConstants)]
        unknown_names = dict(self.constants).keys() - names
        if unknown_names:
            raise InputError(
                f"The model has no constant {min(unknown_names)}. Choose from {', '.join(names)}."
            )
        for name, value in self.constants:
            is_count = isinstance(getattr(DEFAULT_CONSTANTS, name), int)
            if not value >= 0 or (is_count and not float(value).is_integer()):
                expected = "an integer" if is_count else "a number"
                raise InputError(f"The constant {name} is {value:g}. It must be {expected}, 0 or more.")

    @property
    def model_constants(self) -> ModelConstants:
        """The model's constants, with the overrides in `constants`."""
        values = {name: type(getattr(DEFAULT_CONSTANTS, name))(value) for name, value in self.constants}
        return replace(DEFAULT_CONSTANTS, **values)


@dataclass(frozen=True, eq=False)
class SignalsTask:
    """One program's fits of up to `LOCI_PER_TASK` loci of a scenario.

    Attributes:
        design: The experiment's design.
        region: The region's name.
        genotypes: The region of a user's panel, or None to simulate one.
        scenario: A key of `SCENARIOS`.
        program: "fastcov" or "susie_rss".
        start: The index of the first locus within the scenario.
    """

    design: SignalsDesign
    region: str
    genotypes: np.ndarray | None
    scenario: str
    program: str
    start: int

    @property
    def labels(self) -> dict[str, str]:
        """The first columns of every table."""
        return {"scenario": self.scenario, "program": self.program, "region": self.region}

    def simulate_loci(self) -> MultiCauseLoci:
        """Simulate the task's loci.

        Returns:
            Loci that depend neither on `program` nor on the design's other scenarios.
        """
        scenario = SCENARIOS[self.scenario]
        # Scenarios with a second ancestry share their loci, so that one study can be compared with two.
        seed_name = "two-studies" if scenario.has_second_ancestry else self.scenario
        rng = np.random.default_rng([self.design.seed, self.start, zlib.crc32(seed_name.encode())])
        count = min(LOCI_PER_TASK, self.design.size - self.start)
        return simulate_multi_cause_loci(self._build_cohorts(), scenario, count, rng)

    def _build_cohorts(self) -> Cohorts:
        seed = (self.design.seed, self.start)
        if self.genotypes is not None:
            return split_panel(self.genotypes, np.random.default_rng(seed))
        length = compute_region_length(self.design.n_variants)
        second_study_size = _SECOND_STUDY_SIZE if SCENARIOS[self.scenario].has_second_ancestry else 0
        return simulate_cohorts(seed, length, second_study_size)


def compute_region_length(variant_count: int) -> int:
    """Return the base pairs of a simulated region that has about `variant_count` variants."""
    return round(variant_count * _BASE_PAIRS_PER_VARIANT, -4) or 10_000


def plan_tasks(design: SignalsDesign, sources: Sources, thread_count: int) -> TaskPlan[SignalsTask]:
    """Order the tasks by region, so that `simulate_cohorts` reuses its cached one. `thread_count` is unused."""
    regions = []
    scenarios = list(design.scenarios)
    if sources.panels or sources.haplotypes or sources.regions:
        regions = load_regions(design, sources, MIN_STUDY_MAF)
        scenarios = [name for name in scenarios if not SCENARIOS[name].needs_simulated_populations]
    else:
        require_msprime()
    if not scenarios:
        raise InputError(
            f"A panel cannot give {', '.join(design.scenarios)}. Omit `panels` to simulate the genotypes."
        )
    susie_size = design.size if design.susie_size is None else design.susie_size
    tasks = {}
    for index, start in enumerate(range(0, design.size, LOCI_PER_TASK)):
        region, genotypes = regions[index % len(regions)] if regions else (f"simulated {index + 1}", None)
        for scenario in scenarios:
            programs = ["fastcov"]
            if start < susie_size and SCENARIOS[scenario].is_complete and has_susie():
                programs.append("susie_rss")
            for program in programs:
                key = f"{start} {scenario} {program}"
                tasks[key] = SignalsTask(design, region, genotypes, scenario, program, start)
    return TaskPlan(tasks, compute_region_digests(regions))


def _run_task(task: SignalsTask) -> Tables:
    truth = task.simulate_loci()
    run_program = _run_fastcov if task.program == "fastcov" else _run_susie
    outputs = run_program(task, truth) if truth.causes else []
    return tabulate_outputs(outputs, truth.causes, task.start)


def tabulate_outputs(outputs: Iterable[ProgramOutput], locus_causes: list[np.ndarray], start: int) -> Tables:
    """Compare a program's output with the truth.

    Args:
        outputs: The output at each locus.
        locus_causes: The causal variants of each locus.
        start: The index of the first locus.

    Returns:
        A row for each locus, for each set, and for each variant whose PIP reaches `MIN_SCORED_PIP`.
    """
    locus_rows = []
    set_rows = []
    pip_tables = [pl.DataFrame(schema=_PIP_SCHEMA)]
    for locus_index, (output, causes) in enumerate(zip(outputs, locus_causes, strict=True), start):
        locus_rows.append((locus_index, len(causes), len(output.sets)))
        for members, probability in output.sets:
            set_rows.append((locus_index, len(members), np.isin(causes, members).any().item(), probability))
        scored = np.flatnonzero(output.pip >= MIN_SCORED_PIP)
        columns = {
            "locus": np.full(len(scored), locus_index),
            "pip": output.pip[scored],
            "causal": np.isin(scored, causes),
        }
        pip_tables.append(pl.DataFrame(columns, _PIP_SCHEMA))
    return {
        "loci": pl.DataFrame(locus_rows, _LOCUS_SCHEMA, orient="row"),
        "sets": pl.DataFrame(set_rows, _SET_SCHEMA, orient="row"),
        "pips": pl.concat(pip_tables),
    }


def build_loci(truth: MultiCauseLoci, scenario: Scenario = SCENARIOS["matched"]) -> Iterator[Locus]:
    """Build fastcov's input from simulated loci.

    Args:
        truth: The simulated loci.
        scenario: Gives the form of the LD and any defect of the file.

    Yields:
        Each locus. A variant's id is its column index in `truth`.
    """
    ids = np.arange(len(truth.af)).astype(str)
    ld = LD.from_genotypes(truth.panel, ids)
    panel_af = ld.get_frequencies()
    if scenario.ld == "matrix":
        columns = np.where(ld.has_ld, np.arange(ld.n_variants), -1)
        ld = LD(freeze_in_place(ld.matrix()), ids, ld.n_people).align(columns)
    second_loci = build_loci(truth.second_study) if truth.second_study else None
    for beta, se, metadata, causes in zip(truth.beta, truth.se, truth.metadata, truth.causes, strict=True):
        tested = metadata.tested
        af = truth.af if metadata.af is None else metadata.af
        keywords: dict[str, Any] = {"beta": beta[tested], "se": se[tested], "af": af[tested]}
        keywords |= {"n": metadata.n, "n_cases": truth.n_cases, "info": metadata.info}
        study_ld = ld if len(tested) == len(ids) else ld.align(tested, ignored=metadata.unlisted)
        match scenario.file_defect:
            case "cause_ld":
                study_ld = ld.align(np.where(tested == causes[0], -1, tested), ignored=causes[:1])
            case "frequencies":  # `load_locus` fills missing frequencies with the panel's
                is_missing = np.random.default_rng(causes).random(len(af)) < _MISSING_AF_FRACTION
                is_missing &= ld.has_ld & (panel_af > 0) & (panel_af < 1)
                keywords |= {"af": np.where(is_missing, panel_af, af), "af_is_panels": is_missing}
            case "allele_scale":
                genotype_sd = np.sqrt(2 * af * (1 - af))
                keywords = {"beta": beta * genotype_sd, "se": se * genotype_sd}
            case "signs":
                keywords = {"neg_log10_p": convert_z_to_neg_log10_p(beta / se)[tested]}
        locus = Locus(**keywords, ids=ids[tested], ld=study_ld)
        yield join_loci([locus, next(second_loci)]) if second_loci else locus


def fit_with_defaults(locus: Locus, seed: int, constants: ModelConstants = DEFAULT_CONSTANTS) -> LocusFit:
    """Fit `locus` as `finemap_signals` does by default, without simulating repeats: its sets do not use them."""
    mixture = build_effect_mixture(float(np.abs(locus.z).max()), constants=constants)
    return fit_locus(locus, mixture, count_slots(DEFAULT_MAX_SIGNALS), seed, constants)


def _run_fastcov(task: SignalsTask, truth: MultiCauseLoci) -> Iterator[ProgramOutput]:
    for locus_index, locus in enumerate(build_loci(truth, SCENARIOS[task.scenario]), task.start):
        posterior = fit_with_defaults(locus, locus_index, task.design.model_constants).posterior
        columns = np.array(locus.names(range(len(posterior.pip))), int)
        sets = posterior.find_reportable_sets(TARGET_COVERAGE).values()
        pip = np.bincount(columns, posterior.pip, len(truth.af))
        yield ProgramOutput(
            [(columns[members], posterior.compute_probability(members)) for members in sets], pip
        )


def _run_susie(task: SignalsTask, truth: MultiCauseLoci) -> Iterator[ProgramOutput]:
    uses_panel = SCENARIOS[task.scenario].ld != "own"
    for fit in run_susie_rss(truth.beta / truth.se, truth.panel, truth.n, corrected=uses_panel):
        yield ProgramOutput([(members, None) for members in fit.sets], fit.pip)


EXPERIMENT = Experiment(
    default_design=SignalsDesign(size=2000),
    quick_size=4,
    plan_tasks=plan_tasks,
    run_task=_run_task,
    summarise_tables=summarise_tables,
    draw_figures=draw_figures,
)
