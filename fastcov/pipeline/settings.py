"""The options of fine-mapping, validated once."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypedDict, get_args

import numpy as np

from fastcov.data import validation
from fastcov.errors import InputError
from fastcov.inference.prior import build_effect_mixture
from fastcov.inference.selection import SelectedAt, find_passed_threshold
from fastcov.simulation.estimate import validate_n_sims

if TYPE_CHECKING:
    from fastcov.research import filters as research_filters

type Filters = research_filters.Filters  # evaluated lazily, so that the default path does not import it
Method = Literal["selection", "published", "gam"]
DEFAULT_MAX_SIGNALS = 10
_MAX_SIGNALS_LIMIT = 100


class MethodOptions(TypedDict, total=False):
    """The fields of `Settings` that `finemap_signals` and `run` take as further keywords."""

    method: Method
    selected_at: SelectedAt
    prior_sd: float | None
    n_sims: int | None
    tested_only: bool
    effect_weights: tuple[float, ...] | None
    rank_alpha: float | None
    fresh_ranks: bool
    rescale: bool
    filters: Filters


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `finemap` and `finemap_signals` that shape a result."""

    prior_sd: float | None = None
    rank_alpha: float | None = None
    fresh_ranks: bool = False
    rescale: bool = False
    filters: Filters = ()
    coverage: float = 0.95
    method: Method = "selection"
    selected_at: SelectedAt = "auto"
    n_sims: int | None = None
    max_signals: int = DEFAULT_MAX_SIGNALS
    tested_only: bool = False
    effect_weights: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        if self.prior_sd is not None:
            validation.validate_positive("`prior_sd`", self.prior_sd)
        object.__setattr__(self, "filters", self._validate_research_options())
        object.__setattr__(self, "coverage", validation.validate_probability("`coverage`", self.coverage))
        object.__setattr__(self, "max_signals", validation.validate_count("`max_signals`", self.max_signals))
        if self.max_signals > _MAX_SIGNALS_LIMIT:
            raise InputError(
                f"`max_signals` is {self.max_signals:,}. Give at most {_MAX_SIGNALS_LIMIT}, or narrow the region."
            )
        if self.method not in get_args(Method):
            raise InputError(f"`method` is {self.method!r}. Choose from {', '.join(get_args(Method))}.")
        if self.selected_at not in ("auto", None):
            validation.validate_probability("`selected_at`", self.selected_at, '5e-8; or give "auto" or None')
        if self.n_sims is not None:
            validate_n_sims(self.n_sims)
        if self.effect_weights is not None:
            object.__setattr__(self, "effect_weights", self._validate_effect_weights(self.effect_weights))

    def _validate_research_options(self) -> Filters:
        """Return `filters` as a tuple. The research package is imported only if one of its options is set."""
        if not (self.has_scoring_options or self.fresh_ranks):
            return ()
        from fastcov.research.options import ScoringOptions

        return ScoringOptions(
            rank_alpha=self.rank_alpha, fresh_ranks=self.fresh_ranks, filters=self.filters
        ).filters

    def _validate_effect_weights(self, effect_weights: tuple[float, ...]) -> tuple[float, ...]:
        weights = validation.as_float_array("`effect_weights`", effect_weights)
        sds = build_effect_mixture().sds
        if self.prior_sd is not None:
            raise InputError(
                "`prior_sd` and `effect_weights` each set the prior on effects. Give one of them."
            )
        if weights.shape != sds.shape:
            raise InputError(f"Give {len(sds)} `effect_weights`, as a run's run.json has under effect_prior.")
        validation.require_positive("`effect_weights`", weights, None)
        return tuple(weights.tolist())

    @property
    def has_scoring_options(self) -> bool:
        """Whether a rank prior, rescaling or a filter is set."""
        return self.rank_alpha is not None or self.rescale or bool(self.filters)

    @property
    def is_default_method(self) -> bool:
        """Whether sets are built by their probability, with no research method or option."""
        return self.method == "selection" and not self.has_scoring_options

    def find_selection_threshold(self, z: np.ndarray) -> float | None:
        """Find the P that simulated repeats of a signal must pass.

        Args:
            z: The signal's z-scores.

        Returns:
            The P, or None. Only the method "selection" has one.
        """
        return find_passed_threshold(z, self.selected_at) if self.method == "selection" else None
