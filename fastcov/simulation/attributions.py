"""The record of the simulated replicates, which rounds fill in place."""

from typing import NamedTuple, Self

import numpy as np


class Attributions(NamedTuple):
    """Results for each pick: a variant that a replicate is attributed to, as if it were the cause.

    All arrays are draws × replicates × picks.

    Attributes:
        mass_ahead: The posterior mass ranked ahead of the pick.
        mixture_mass_ahead: The same under the scoring's mixture prior.
        credit: The pick's importance weight, before it is multiplied by the scenario's density.
        cells: The pick's cell in the proposal's grid.
    """

    mass_ahead: np.ndarray
    mixture_mass_ahead: np.ndarray
    credit: np.ndarray
    cells: np.ndarray

    @classmethod
    def from_shape(cls, *shape: int) -> Self:
        """Allocate uninitialised arrays, which use no physical memory until they are written."""
        mass_ahead, mixture_mass_ahead, credit, cells = np.empty((4, *shape), np.float32)
        return cls(mass_ahead, mixture_mass_ahead, credit, cells.view(np.int32))

    def select_draws(self, draws: slice) -> Attributions:
        """Return a view of `draws`."""
        return Attributions(
            self.mass_ahead[draws], self.mixture_mass_ahead[draws], self.credit[draws], self.cells[draws]
        )

    def reserve_draws(self, n_draws: int, n_filled: int) -> Attributions:
        """Return arrays with capacity for `n_draws`, preserving the first `n_filled` draws."""
        if n_draws <= len(self.mass_ahead):
            return self
        # Over-allocate: a simulation is often extended by a small amount.
        resized = Attributions.from_shape(n_draws + n_draws // 2, *self.mass_ahead.shape[1:])
        for destination, source in zip(resized, self, strict=True):
            destination[:n_filled] = source[:n_filled]
        return resized
