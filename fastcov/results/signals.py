"""What fine-mapping returns for a whole locus."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, overload

import numpy as np

from fastcov.inference.deferred_fit import DeferredFit
from fastcov.json_types import JsonObject
from fastcov.results.ld_quality import LDQuality, describe_ld
from fastcov.results.possible import PossibleSignal, find_possible_signals
from fastcov.results.result import Result


@dataclass(frozen=True, eq=False)
class Signals(Sequence[Result]):
    """A read-only sequence with a `Result` for each signal of a locus, strongest first.

    A slice has fewer results, and the same PIPs and possible signals.

    Attributes:
        target: The probability that each corrected set must reach.
    """

    _results: tuple[Result, ...]
    fit: DeferredFit
    target: float
    _prior_sd: float | None
    # The rows of the posterior that reach the target but are past `max_signals`.
    _surplus_rows: tuple[int, ...] = ()

    @overload
    def __getitem__(self, index: int) -> Result: ...

    @overload
    def __getitem__(self, index: slice) -> Self: ...

    def __getitem__(self, index: int | slice) -> Result | Self:
        return (
            replace(self, _results=self._results[index]) if isinstance(index, slice) else self._results[index]
        )

    def __len__(self) -> int:
        return len(self._results)

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __repr__(self) -> str:
        return repr(list(self._results))

    @property
    def pip(self) -> np.ndarray:
        """Each tested variant's chance of being causal, for any signal."""
        return self.fit.posterior.pip[: len(self.fit.locus)]

    @property
    def untested_pip(self) -> np.ndarray:
        """`pip`, for `locus.untested_ids`."""
        return self.fit.posterior.pip[len(self.fit.locus) :]

    @property
    def possible(self) -> list[PossibleSignal]:
        """The signals that fall short of the target or are past `max_signals`, likeliest first."""
        return list(self._possible)

    @cached_property
    def _possible(self) -> list[PossibleSignal]:
        return find_possible_signals(self.fit, self.target, self._prior_sd, self._surplus_rows)

    @property
    def ld(self) -> LDQuality:
        """The LD's `effective_size`, and the counts of the variants that disagree with it."""
        return describe_ld(self.fit)

    def probability(self, variants: Iterable[int | str]) -> float:
        """Find the chance that a set of your own holds a causal variant.

        Args:
            variants: Their ids or indices.

        Returns:
            The chance that at least one of them is causal.
        """
        variants = [variants] if isinstance(variants, str) else variants
        indices = [self.fit.locus.variants.find_candidate_index(variant) for variant in variants]
        return self.fit.posterior.compute_probability(np.array(indices, int))

    def to_dict(self) -> JsonObject:
        """Convert the results to plain values, with their coverage over repeats.

        Returns:
            An object for JSON, as `fastcov locus --json` prints.
        """
        return {
            "signals": [result.to_dict() for result in self],
            "possible": [signal.to_dict() for signal in self.possible],
            "ld": self.ld.to_dict(),
            "ids": self.fit.locus.names(range(len(self.pip))),
            "pip": self.pip.tolist(),
            "untested_ids": self.fit.locus.untested_ids.tolist(),
            "untested_pip": self.untested_pip.tolist(),
        }
