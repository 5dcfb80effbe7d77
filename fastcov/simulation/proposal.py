"""The importance-sampling proposal, and the weights that convert its replicates to a scenario's.

Given the causal variant's z, a replicate does not depend on the effect, so a distribution of the effect is a
density on that z, stored on a grid of cells. Under selection, weak effects are selected mostly through noise at
another variant. Such replicates are too rare for rejection sampling, so a share of all replicates is tilted:
one variant is made significant, and the weight accounts for every variant that could have been.
"""

import math

import numpy as np
from scipy.special import ndtr

from fastcov.kernels.parallel import map_row_blocks, sum_row_blocks
from fastcov.simulation.attributions import Attributions
from fastcov.simulation.attributions_numba_fns import compute_pick_weights, sum_credit_by_cell
from fastcov.simulation.draws_numba_fns import CELL_WIDTH
from fastcov.simulation.scenario import Scenario

_MIN_MAJOR_SHARE = 1 / 200  # a candidate with this share has a group to itself
_MAX_MINOR_CANDIDATES_PER_DRAW = 14
_MAX_PICKS = 8
_MAX_TILTED_SHARE = 0.55
_GRID_MARGIN = 5.0
_MIN_EFFECT_WEIGHT = 1e-4
_R_KNOTS = np.arange(258) / 256


class Proposal:
    """Candidates in groups, with a density of the causal z for each. The last group pools the minor candidates.

    Attributes:
        z_threshold: The scenario's selection threshold on |z|.
        replicates_per_draw: How many replicates share a draw of noise.
        candidates: The candidates' indices in the locus, most probable first.
        shares: Each candidate's probability of being causal.
        signs: Each candidate's effect direction.
        groups: Each candidate's group.
        group_shares: Each group's probability of being causal.
        group_cdf: The distribution from which groups are sampled.
        pooled_cdf: The distribution of candidates within the last group.
        root_shares: The square root of the sampling probability of each candidate of a draw.
        n_picks: How many candidates each replicate is attributed to.
        grid_start: The lower edge of the first cell.
        cell_centres: The causal z at the centre of each cell.
        density: Groups × cells: the scenario's approximate density of the causal z among selected replicates.
        plain_density: Groups × cells: the density from which untilted replicates are sampled.
        cell_cdf: Its distribution function.
        mean_effect: The scenario's mean effect.
        tilted_share: The share of replicates that are tilted.
        tilted_effect: The effect in those replicates.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.z_threshold = float(scenario.z_threshold)
        self.replicates_per_draw = scenario.replicates_per_draw
        self._group_candidates(scenario)
        self.n_picks = min(len(self.root_shares), _MAX_PICKS)
        self._build_grid()
        # Selection through other variants is approximated here. `compute_weights` estimates it from the replicates.
        self.density = self._compute_causal_z_density(self._causal_power + scenario.null_hit_count / 2)
        marginal_weights = self.group_shares @ self._effect_weights
        self.mean_effect = float(marginal_weights @ self._effects)
        self.tilted_share, self.tilted_effect = self._choose_tilt(marginal_weights)
        plain_density = self.density
        if self.z_threshold:
            # Below `z_threshold`, selection needs a significant proxy, whose probability falls quickly.
            plain_density = plain_density * np.exp(5 * np.minimum(self.cell_centres - self.z_threshold, 0))
        cumulative = plain_density.cumsum(axis=1)
        self.cell_cdf = cumulative / cumulative[:, -1:]
        self.plain_density = plain_density / (CELL_WIDTH * cumulative[:, -1:])

    def _group_candidates(self, scenario: Scenario) -> None:
        order = (-scenario.shares).argsort(kind="stable")
        self.candidates = scenario.candidates[order]
        self.signs = scenario.signs[order]
        self.shares = scenario.shares[order] / scenario.shares.sum()
        n_major = min(int(np.count_nonzero(self.shares >= _MIN_MAJOR_SHARE)), len(order) - 1)
        self.groups = np.minimum(np.arange(len(order)), n_major)
        self.group_shares = np.bincount(self.groups, self.shares)
        pooled_shares = self.shares[n_major:] / self.group_shares[-1]
        self.pooled_cdf = pooled_shares.cumsum()
        n_minor = min(
            _MAX_MINOR_CANDIDATES_PER_DRAW, len(pooled_shares), 1 + int(400 * self.group_shares[-1])
        )
        # A likely candidate's misses resemble an unlikely one's typical replicates, so oversample the unlikely.
        draw_groups = np.minimum(np.arange(n_major + n_minor), n_major)
        sampling_shares: np.ndarray = self.group_shares[draw_groups]
        sampling_shares[n_major:] /= n_minor
        sampling_shares **= scenario.share_exponent
        sampling_shares /= sampling_shares.sum()
        self.root_shares = np.sqrt(sampling_shares, dtype=np.float32)
        self._group_sampling_shares = np.bincount(draw_groups, sampling_shares)
        self.group_cdf = self._group_sampling_shares.cumsum()
        self._group_weights = (self.group_shares / self._group_sampling_shares)[:, None]
        if len(scenario.effect_weights) == 1:
            self._effect_weights = scenario.effect_weights.repeat(n_major + 1, axis=0)
        else:
            weights = scenario.effect_weights / scenario.effect_weights.sum(axis=1, keepdims=True)
            self._effect_weights = np.vstack(
                [weights[order[:n_major]], pooled_shares @ weights[order[n_major:]]]
            )
        self._effects = scenario.effects

    def _build_grid(self) -> None:
        # For each effect, the probability that the causal variant itself is significant.
        self._causal_power = ndtr(self._effects - (self.z_threshold or -np.inf))
        if len(self._effects) > 1:
            has_weight = self._effect_weights.max(axis=0) > _MIN_EFFECT_WEIGHT
            self._effects = self._effects[has_weight]
            self._effect_weights = self._effect_weights[:, has_weight]
            self._causal_power = self._causal_power[has_weight]
        low = self._effects[0] - _GRID_MARGIN
        high = max(self._effects[-1], self.z_threshold - 2) + _GRID_MARGIN
        # `z_threshold` is an edge between cells.
        self.grid_start: float = self.z_threshold + CELL_WIDTH * math.floor(
            (low - self.z_threshold) / CELL_WIDTH
        )
        n_cells = int((high - self.grid_start) / CELL_WIDTH)
        self.cell_centres = self.grid_start + CELL_WIDTH * np.arange(0.5, n_cells)
        self._density_by_effect = _compute_normal_density(self.cell_centres - self._effects[:, None])
        # The first and last cells absorb values outside the grid.
        self._density_by_effect[:, 0] = self._density_by_effect[:, -1] = 0

    def _compute_causal_z_density(self, selection_probability: np.ndarray) -> np.ndarray:
        """Compute the density among selected replicates, given each effect's `selection_probability`."""
        return (self._effect_weights / selection_probability) @ self._density_by_effect

    def _choose_tilt(self, marginal_weights: np.ndarray) -> tuple[float, float]:
        """Return `tilted_share` and `tilted_effect`."""
        if not self.z_threshold:
            return 0.0, 0.0
        deficits = marginal_weights * np.maximum(self.z_threshold - 0.5 - self._effects, 0)
        if deficits.sum() < 1e-3:
            return 0.0, 0.0
        # Weaker effects' replicates have the larger weights, so the tilted effect is below the mean.
        effect = max(float(deficits @ self._effects / deficits.sum()) - 0.8, 0.0)
        return min(_MAX_TILTED_SHARE, float(np.sqrt(deficits.sum()))), effect

    def compute_power_by_r(self) -> np.ndarray:
        """Compute the probability of significance at `tilted_effect`, on a grid of |r| with the cause."""
        means = self.tilted_effect * _R_KNOTS
        return ndtr(means - self.z_threshold) + ndtr(-means - self.z_threshold)

    def build_density_table(self, mean_total_power: float) -> np.ndarray:
        """Build groups × cells × (plain density, tilted density per significant variant, pick priority)."""
        table = np.zeros((*self.density.shape, 3), np.float32)
        table[..., 0] = (1 - self.tilted_share) * self.plain_density
        if self.tilted_share:
            tilted_density = _compute_normal_density(self.cell_centres[1:-1] - self.tilted_effect)
            table[:, 1:-1, 1] = self.tilted_share / mean_total_power * tilted_density
        np.sqrt(self._group_weights * self.density, out=table[..., 2])
        return table

    def compute_mean_causal_z(self) -> np.ndarray:
        """Compute each candidate's mean z when it is causal.

        Returns:
            A mean for each of `candidates`. Under selection it is approximate.
        """
        return self.signs * (self.plain_density @ self.cell_centres * CELL_WIDTH)[self.groups]

    def compute_weights(self, picks: Attributions) -> np.ndarray:
        """Compute the scenario's importance weight for each of `picks`, which must be all those so far."""
        cells = picks.cells.ravel()
        credit = picks.credit.ravel()
        density = self.density
        if self.z_threshold and self.cell_centres[0] < self.z_threshold:
            cell_credit = sum_row_blocks(
                lambda rows, totals: sum_credit_by_cell(cells[rows], credit[rows], totals),
                (density.size,),
                len(cells),
                1,
            ).reshape(density.shape)
            n_below = self.cell_centres.searchsorted(self.z_threshold)
            n_sampled = len(picks.cells) * self.replicates_per_draw * self._group_sampling_shares[:, None]
            # The probability that another variant is significant and the causal one is not.
            indirect_power = cell_credit[:, :n_below] @ self._density_by_effect[:, :n_below].T / n_sampled
            density = self._compute_causal_z_density(self._causal_power + indirect_power)
        cell_weights = (self._group_weights * density).astype(np.float32).ravel()
        weights = np.empty_like(credit)
        map_row_blocks(
            lambda rows: compute_pick_weights(cells[rows], credit[rows], cell_weights, weights[rows]),
            len(cells),
            0.5,
        )
        return weights.reshape(picks.credit.shape)


def _compute_normal_density(x: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * x * x) / math.sqrt(math.tau)
