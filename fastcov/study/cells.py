"""Split the cells of a `Design` into tasks."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fastcov.data.arrays import freeze_in_place
from fastcov.data.ld import LD
from fastcov.data.locus import Locus
from fastcov.study.design import Design
from fastcov.study.effects import Effect
from fastcov.study.experiment import TaskPlan
from fastcov.study.ground_truth import Population, SingleCauseLoci
from fastcov.study.regions import Sources, compute_region_digests, load_regions

CELL_COLUMNS = ("region", "effect", "n_cases", "n_controls", "selection", "ld")


@dataclass(frozen=True, eq=False)
class CellTask:
    """A batch of one cell's loci or simulations.

    Attributes:
        design: The experiment's design.
        region: The region's name.
        genotypes: Its samples × variants.
        effect: The cell's element of `design.effects`.
        sample_counts: The cell's case count and control count.
        selected_at: The cell's element of `design.selected_at`.
        ld_source: The cell's element of `design.ld`.
        start: The index of the batch's first locus within the cell.
        count: The number of loci in the batch.
        seed: The seed of `rng`.
        thread_count: The number of threads that the task may use.
    """

    design: Design
    region: str
    genotypes: np.ndarray
    effect: str
    sample_counts: tuple[int, int]
    selected_at: float | None
    ld_source: str
    start: int
    count: int
    seed: tuple[int, ...]
    thread_count: int

    @property
    def labels(self) -> dict[str, str | int]:
        """The cell, as the first columns of every table."""
        selection = f"{self.selected_at:g}" if self.selected_at else "none"
        values = (self.region, self.effect, *self.sample_counts, selection, self.ld_source)
        return dict(zip(CELL_COLUMNS, values, strict=True))

    @cached_property
    def rng(self) -> np.random.Generator:
        """The task's random generator."""
        return np.random.default_rng(self.seed)

    @cached_property
    def population(self) -> Population:
        """The population from which the ground-truth studies are drawn."""
        studied, _ = self._study_and_panel_genotypes
        return Population(studied, *self.sample_counts, individuals=self.design.individuals)

    def simulate_loci(self, count: int) -> SingleCauseLoci:
        """Simulate `count` ground-truth studies of this cell."""
        return self.population.simulate_loci(Effect.from_text(self.effect), count, self.selected_at, self.rng)

    def build_locus(self, z: np.ndarray) -> Locus:
        """Build fastcov's input from one study's `z` and the cell's LD."""
        return Locus(z=z, se=self.population.se, ld=self._ld, case_control=True)

    @cached_property
    def _study_and_panel_genotypes(self) -> tuple[np.ndarray, np.ndarray]:
        """The same samples twice for in-sample LD, and otherwise two random halves."""
        if self.ld_source == "in-sample":
            return self.genotypes, self.genotypes
        studied, panel = np.array_split(self.rng.permutation(self.genotypes), 2)
        is_polymorphic = (np.ptp(studied, axis=0) > 0) & (np.ptp(panel, axis=0) > 0)
        return studied[:, is_polymorphic], panel[:, is_polymorphic]

    @cached_property
    def _ld(self) -> LD:
        _, panel = self._study_and_panel_genotypes
        return LD.from_genotypes(freeze_in_place(panel))


def plan_cell_tasks(
    design: Design,
    sources: Sources,
    thread_count: int,
    *,
    task_size: int,
    get_cell_size: Callable[[int, int], int] | None = None,
) -> TaskPlan[CellTask]:
    """Split each cell of a design into batches.

    Args:
        design: The design.
        sources: The sources of its regions.
        thread_count: The number of threads that each task may use.
        task_size: The maximum number of loci or simulations in a task.
        get_cell_size: Computes a cell's size from `design.size` and its index in `design.samples`.
            By default every cell has `design.size`.

    Returns:
        The tasks, keyed by the cell's index on each axis and the batch's start.
    """
    regions = load_regions(design, sources)
    axes: list[Sequence[Any]] = [regions, design.effects, design.samples, design.selected_at, design.ld]
    tasks = {}
    for cell_index in itertools.product(*(range(len(axis)) for axis in axes)):
        region_index, effect_index, sample_index, selection_index, ld_index = cell_index
        cell_size = get_cell_size(design.size, sample_index) if get_cell_size else design.size
        for start in range(0, cell_size, task_size):
            key = "-".join(map(str, (*cell_index, start)))
            tasks[key] = CellTask(
                design=design,
                region=regions[region_index].name,
                genotypes=regions[region_index].genotypes,
                effect=design.effects[effect_index],
                sample_counts=design.samples[sample_index],
                selected_at=design.selected_at[selection_index],
                ld_source=design.ld[ld_index],
                start=start,
                count=min(task_size, cell_size - start),
                seed=(design.seed, *cell_index, start),
                thread_count=thread_count,
            )
    return TaskPlan(tasks, compute_region_digests(regions))
