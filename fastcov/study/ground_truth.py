"""Association studies with one known causal variant. They are independent of `fastcov.simulation`, which they test."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from fastcov.errors import InputError
from fastcov.study.effects import Effect

_MAX_ATTEMPTS_PER_STUDY = 20_000
_Z_SCORES_PER_BATCH = 200_000

type _CauseSampler = Callable[[int], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class SingleCauseLoci:
    """Simulated studies of one region.

    Attributes:
        causal: Each study's causal variant index.
        mu: Its true effect on the z scale.
        z: The z-scores, as studies × variants.
    """

    causal: np.ndarray
    mu: np.ndarray
    z: np.ndarray


class Population:
    """A population from which case-control studies are drawn.

    Args:
        genotypes: Samples × variants. Each row is equally frequent in the population.
        n_cases: The number of cases in a study.
        n_controls: The number of controls in a study.
        individuals: Whether to sample and test cases and controls. Otherwise z is multivariate normal.

    Attributes:
        af: Each variant's allele frequency.
        se: The standard error of each variant's log odds ratio.
    """

    def __init__(
        self, genotypes: np.ndarray, n_cases: int, n_controls: int, individuals: bool = False
    ) -> None:
        self._case_count = n_cases
        self._control_count = n_controls
        self._samples_individuals = individuals
        self._genotypes = genotypes.astype(float)
        self.af = self._genotypes.mean(axis=0) / 2
        self.se = (2 * self.af * (1 - self.af) * n_cases * n_controls / (n_cases + n_controls)) ** -0.5
        scaled = self._genotypes - 2 * self.af
        scaled /= np.linalg.norm(scaled, axis=0)
        # Perfect proxies must have identical |z|, so only variants that are distinct up to sign are simulated.
        sign = np.sign(scaled[np.argmax(np.abs(scaled) > 1e-9, axis=0), np.arange(scaled.shape[1])])
        _, representatives, self._distinct_index = np.unique(
            (scaled * sign).round(9) + 0.0, axis=1, return_index=True, return_inverse=True
        )
        self._sign = (sign * sign[representatives][self._distinct_index]).astype(np.float32)
        distinct = scaled[:, representatives]
        factor = np.linalg.qr(distinct).R if len(representatives) < len(distinct) else distinct
        self._ld_factor = factor.astype(np.float32)
        self._distinct_ld = (scaled.T @ distinct).astype(np.float32)

    @property
    def n_variants(self) -> int:
        """The number of variants."""
        return len(self.af)

    def get_correlations(self, variants: np.ndarray | int) -> np.ndarray:
        """Return the rows of the true LD matrix at the indices `variants`."""
        return self._expand_to_all_variants(self._distinct_ld[variants])

    def simulate_z(self, causal: np.ndarray, mu: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Simulate studies without selection.

        Args:
            causal: Each study's causal variant index.
            mu: Its effect on the z scale.
            rng: The random generator.

        Returns:
            The z-scores, as studies × variants.
        """
        if self._samples_individuals:
            return self._simulate_trend_test(causal, mu, rng)
        z = rng.standard_normal((len(causal), len(self._ld_factor)), np.float32) @ self._ld_factor
        z += mu.astype(np.float32)[:, None] * self._distinct_ld[causal]
        return self._expand_to_all_variants(z)

    def simulate_loci(
        self, effect: Effect, count: int, selected_at: float | None, rng: np.random.Generator
    ) -> SingleCauseLoci:
        """Simulate studies that each draw their own causal variant and effect.

        Args:
            effect: The distribution of the effects.
            count: The number of studies to return.
            selected_at: The P that a study's lead must pass, or None for no selection.
            rng: The random generator.

        Returns:
            The selected studies.
        """

        def draw_causes(size: int) -> tuple[np.ndarray, np.ndarray]:
            causal = rng.integers(self.n_variants, size=size)
            return causal, effect.draw_mu(self.se[causal], rng)

        return self._simulate_selected(draw_causes, count, selected_at, rng)

    def simulate_repeats(
        self, causal: int, mu: float, count: int, selected_at: float | None, rng: np.random.Generator
    ) -> SingleCauseLoci:
        """Simulate studies that share a causal variant and effect.

        Args:
            causal: The causal variant's index.
            mu: Its effect on the z scale.
            count: The number of studies to return.
            selected_at: The P that a study's lead must pass, or None for no selection.
            rng: The random generator.

        Returns:
            The selected studies.
        """

        def repeat_cause(size: int) -> tuple[np.ndarray, np.ndarray]:
            return np.full(size, causal), np.full(size, mu)

        return self._simulate_selected(repeat_cause, count, selected_at, rng)

    def _expand_to_all_variants(self, distinct_values: np.ndarray) -> np.ndarray:
        values = distinct_values.take(self._distinct_index, axis=-1)
        values *= self._sign
        return values

    def _simulate_selected(
        self, draw_causes: _CauseSampler, count: int, selected_at: float | None, rng: np.random.Generator
    ) -> SingleCauseLoci:
        """Draw studies by rejection sampling until `count` have a lead that passes `selected_at`."""
        if selected_at is None:
            causal, mu = draw_causes(count)
            return SingleCauseLoci(causal, mu, self.simulate_z(causal, mu, rng))
        batch_size = max(_Z_SCORES_PER_BATCH // self.n_variants, 50)
        selected_count = 0
        batches: list[tuple[np.ndarray, ...]] = []
        while selected_count < count:
            if batch_size * len(batches) > _MAX_ATTEMPTS_PER_STUDY * (selected_count + 20):
                raise InputError(
                    f"Fewer than 1 study in {_MAX_ATTEMPTS_PER_STUDY:,} reaches P < {selected_at:g}. "
                    "Give larger effects or a larger `selected_at`."
                )
            causal, mu = draw_causes(batch_size)
            z = self.simulate_z(causal, mu, rng)
            is_selected = np.abs(z).max(axis=1) > -ndtri(selected_at / 2)
            batches.append((causal[is_selected], mu[is_selected], z[is_selected]))
            selected_count += is_selected.sum()
        return SingleCauseLoci(*(np.concatenate(column)[:count] for column in zip(*batches, strict=True)))

    def _simulate_trend_test(
        self, causal: np.ndarray, mu: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Run the Cochran–Armitage test for a rare disease: cases are drawn in proportion to their odds."""
        genotypes = self._genotypes
        odds = np.exp((mu * self.se[causal])[:, None] * genotypes[:, causal].T)
        cases = rng.multinomial(self._case_count, odds / odds.sum(axis=1, keepdims=True))
        controls = rng.multinomial(
            self._control_count, np.full(len(genotypes), 1 / len(genotypes)), len(causal)
        )
        totals = cases + controls
        n = self._case_count + self._control_count
        mean = totals @ genotypes / n
        variance = (totals @ genotypes**2 / n - mean**2) * self._case_count * self._control_count / n
        score = cases @ genotypes - self._case_count * mean
        return (score / np.sqrt(np.maximum(variance, 1e-12))).astype(np.float32)
