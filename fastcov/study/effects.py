"""True effects: one size or a distribution, as μ on the z scale or as an odds ratio."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fastcov.errors import InputError

FOUR_DISTRIBUTIONS = ("mu:exponential:1", "mu:exponential:2", "mu:t3:1.2", "mu:normal:2")
_PARAMETER_COUNTS = {"fixed": 1, "exponential": 1, "normal": 1, "t3": 1, "uniform": 2}


@dataclass(frozen=True)
class Effect:
    """The distribution of a causal variant's true effect.

    Attributes:
        is_odds_ratio: Whether `parameters` are odds ratios. A scale is then that of the log odds ratio.
        family: "fixed", "uniform", "exponential", "normal" or "t3". The last two are folded at 0.
        parameters: The fixed value, the two bounds of "uniform", or the scale of another family.
    """

    is_odds_ratio: bool
    family: str
    parameters: tuple[float, ...]

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Parse an effect.

        Args:
            text: Such as "mu:6", "or:1.1", "mu:uniform:6:30", or "mu:exponential:1" with a scale.

        Returns:
            The effect.

        >>> Effect.from_text("mu:t3:1.2")
        Effect(is_odds_ratio=False, family='t3', parameters=(1.2,))
        """
        unit, *fields = str(text).lower().split(":")
        family = fields.pop(0) if fields and fields[0] in _PARAMETER_COUNTS else "fixed"
        try:
            parameters = tuple(map(float, fields))
        except ValueError:
            parameters = ()
        min_value = 1e-3 if unit == "or" else 0
        if (
            unit not in ("mu", "or")
            or len(parameters) != _PARAMETER_COUNTS[family]
            or not all(min_value <= value <= 1000 for value in parameters)
        ):
            raise InputError(
                f"`effects` has the invalid value {text!r}. Give one such as "
                "mu:6, or:1.1, mu:uniform:6:30, mu:exponential:1, "
                "mu:normal:2 or mu:t3:1.2."
            )
        return cls(unit == "or", family, parameters)

    def draw_mu(self, se: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw an effect for each causal variant.

        Args:
            se: The standard error of each causal variant's log odds ratio.
            rng: The random generator.

        Returns:
            The effects on the z scale.
        """
        if self.family in ("fixed", "uniform"):
            sizes = rng.uniform(min(self.parameters), max(self.parameters), len(se))
            return np.log(sizes) / se if self.is_odds_ratio else sizes
        if self.family == "t3":
            variates = rng.standard_t(3, len(se))
        else:
            variates = getattr(rng, f"standard_{self.family}")(len(se))
        return self.parameters[0] * np.abs(variates) / (se if self.is_odds_ratio else 1)
