"""The interface between an experiment and `run_study`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import polars as pl

from fastcov.study.regions import Sources

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Tables = dict[str, pl.DataFrame]
type LazyTables = Mapping[str, pl.LazyFrame]


class LabelledTask(Protocol):
    """One unit of an experiment's work."""

    @property
    def labels(self) -> Mapping[str, str | int]:
        """The columns that are prepended to each of the task's tables."""


class TaskPlan[TaskT: LabelledTask](NamedTuple):
    """The `tasks` by key, and `region_digests` that identify the genotypes they use."""

    tasks: dict[str, TaskT]
    region_digests: list[str]


@dataclass(frozen=True)
class Experiment[DesignT, TaskT: LabelledTask]:
    """One study of the lab.

    Attributes:
        default_design: The full-size design, a dataclass whose fields `run_study` accepts as keywords.
        quick_size: The design's `size` with `quick=True`.
        plan_tasks: Splits a design into tasks, given the genotype sources and each task's thread count.
        run_task: Computes one task's rows of each table.
        summarise_tables: Computes the summaries from the complete tables. One is named "summary".
        draw_figures: Draws the figures, by name, from the complete tables and the summaries.
        is_multithreaded: Whether a task uses all cores, so that tasks run in one process.
    """

    default_design: DesignT
    quick_size: int
    plan_tasks: Callable[[DesignT, Sources, int], TaskPlan[TaskT]]
    run_task: Callable[[TaskT], Tables]
    summarise_tables: Callable[[LazyTables], Tables]
    draw_figures: Callable[[LazyTables, Tables], dict[str, Figure]]
    is_multithreaded: bool = False
