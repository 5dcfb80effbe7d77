"""The parameters that an experiment with one causal variant varies."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol

from fastcov.data import validation
from fastcov.errors import InputError
from fastcov.study.effects import Effect

LD_SOURCES = ("in-sample", "outside")
MAX_VARIANTS = 5000


class RegionDesign(Protocol):
    """The fields of a design that determine its regions."""

    @property
    def n_regions(self) -> int: ...
    @property
    def n_variants(self) -> int: ...
    @property
    def seed(self) -> int: ...


class ComparisonDesign(RegionDesign, Protocol):
    """The options that the studies with a comparison against SuSiE share."""

    @property
    def size(self) -> int: ...
    @property
    def susie_size(self) -> int | None: ...


def validate_comparison_design(design: ComparisonDesign) -> None:
    """Validate the counts and the seed of a `design`."""
    validation.validate_count("size", design.size, 1)
    validation.validate_count("n_regions", design.n_regions, 1)
    validation.validate_count("seed", design.seed, 0)
    validation.validate_count("susie_size", design.susie_size or 0, 0)
    validate_variant_count(design.n_variants, minimum=20)


def validate_variant_count(n_variants: int, minimum: int = 2) -> None:
    """Raise `InputError` unless `n_variants` is an integer from `minimum` to `MAX_VARIANTS`."""
    if validation.validate_count("n_variants", n_variants, minimum) > MAX_VARIANTS:
        raise InputError(
            f"`n_variants` is {n_variants:,}, whose true LD would need {16 * n_variants**2 / 1e9:,.1f} GB. "
            f"Give at most {MAX_VARIANTS:,}."
        )


def validate_scenarios(scenarios: Collection[str], known: Collection[str]) -> tuple[str, ...]:
    """Return `scenarios` without repeats. Raise `InputError` unless they are one or more of `known`."""
    if isinstance(scenarios, str) or not set() < set(scenarios) <= set(known):
        raise InputError(f"`scenarios` is {scenarios!r}. Give a list from {', '.join(known)}.")
    return tuple(dict.fromkeys(scenarios))


@dataclass(frozen=True)
class Design:
    """A factorial design. Its cells cross the regions with `effects`, `samples`, `selected_at` and `ld`.

    Attributes:
        size: The number of loci or simulations in each cell.
        effects: True effects, such as "mu:6", "or:1.1" or "mu:exponential:1".
        thresholds: The credible sets' thresholds, or target coverages.
        samples: Pairs of a case count and a control count.
        selected_at: The P that a study's lead must pass, or None for no selection.
        ld: "in-sample", or "outside" to study half of the samples and take LD from the other half.
        n_regions: The number of regions, unless they are given explicitly.
        n_variants: The number of common variants in each region.
        individuals: Whether to sample and test cases and controls. Otherwise z is multivariate normal.
        n_sims: The number of simulations for each of fastcov's estimates, or None for its default.
        seed: The random seed.
    """

    size: int
    effects: tuple[str, ...]
    thresholds: tuple[float, ...] = (0.95,)
    samples: tuple[tuple[int, int], ...] = ((5000, 5000),)
    selected_at: tuple[float | None, ...] = (None,)
    ld: tuple[str, ...] = ("in-sample",)
    n_regions: int = 4
    n_variants: int = 100
    individuals: bool = False
    n_sims: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        validation.validate_count("size", self.size, 1)
        validation.validate_count("n_regions", self.n_regions, 1)
        validation.validate_count("seed", self.seed, 0)
        validate_variant_count(self.n_variants)
        for name in ("effects", "thresholds", "samples", "selected_at", "ld"):
            values = getattr(self, name)
            if not isinstance(values, tuple | list) or not values:
                raise InputError(f"`{name}` is {values!r}. Give a list of one or more values.")
            object.__setattr__(self, name, tuple(dict.fromkeys(values)))
        self._validate_values()
        object.__setattr__(self, "thresholds", tuple(sorted(self.thresholds)))

    def _validate_values(self) -> None:
        for effect in self.effects:
            Effect.from_text(effect)
        for threshold in self.thresholds:
            validation.validate_probability("threshold", threshold)
        for threshold in filter(None, self.selected_at):
            validation.validate_probability("selected_at", threshold, "5e-8")
        for n_cases, n_controls in self.samples:
            validation.validate_count("n_cases", n_cases, 10)
            validation.validate_count("n_controls", n_controls, 10)
        if self.n_sims is not None:
            validation.validate_count("n_sims", self.n_sims, 10)
        if not set(self.ld) <= set(LD_SOURCES):
            raise InputError(f"`ld` is {self.ld}. Choose from {', '.join(LD_SOURCES)}.")
