"""The probability that a set of variants holds a cause, and the smallest sets for which it reaches a target."""

from functools import cached_property
from typing import Self

import numpy as np

from fastcov.data.arrays import ReadOnlyArrays, freeze_array
from fastcov.inference.credible_sets import TIED_RATIO, sort_by_probability

_MAX_PROBABILITY = 1 - 1e-12  # keeps logarithms finite


class Posterior(ReadOnlyArrays):
    """The posterior of a locus's causes. `signals` and `unassigned_rates` assume that the causes are listed.

    Attributes:
        signals: For each signal, the probability that each variant is its cause. A row sums to the probability that
            the signal is real.
        unassigned_rates: Each variant's rate of causes that belong to no signal.
        listed_probability: The probability that a cause is listed, which scales `pip` and `compute_probability`.
    """

    def __init__(
        self,
        signals: np.ndarray,
        unassigned_rates: np.ndarray,
        ids: np.ndarray | None = None,
        listed_probability: float = 1.0,
    ) -> None:
        self.signals = freeze_array(signals)
        self.unassigned_rates = freeze_array(unassigned_rates)
        self.listed_probability = listed_probability
        self._ids = ids

    @classmethod
    def from_pip(
        cls, signals: np.ndarray, pip: np.ndarray, ids: np.ndarray | None, listed_probability: float
    ) -> Self:
        """Make a posterior with exactly these PIPs, however the causes were grouped into signals.

        Args:
            signals: Signals × variants.
            pip: Each variant's PIP, given that the causes are listed.
            ids: The variants' ids, by which ties are ordered.
            listed_probability: The probability that a cause is listed.

        Returns:
            The posterior.
        """
        signals = signals / np.maximum(signals.sum(axis=1, keepdims=True), 1)
        log_absent = np.log1p(-np.minimum(np.vstack([signals, pip]), _MAX_PROBABILITY))
        return cls(
            signals, np.maximum(log_absent[:-1].sum(axis=0) - log_absent[-1], 0), ids, listed_probability
        )

    @cached_property
    def signal_probabilities(self) -> np.ndarray:
        """The probability that each signal is real."""
        return freeze_array(np.minimum(self.signals.sum(axis=1), 1))

    @cached_property
    def pip(self) -> np.ndarray:
        """The probability of each variant alone."""
        return freeze_array(self.listed_probability * _combine_signals(self.signals, self.unassigned_rates))

    def compute_probability(self, members: np.ndarray) -> float:
        """Compute the probability of a set.

        Args:
            members: The variants' indices, in any order.

        Returns:
            The probability that at least one of them is causal.
        """
        members = np.unique(members)
        return self.listed_probability * float(
            _combine_signals(self.signals[:, members].sum(axis=1), self.unassigned_rates[members].sum())
        )

    def find_smallest_set(self, signal: int, target: float, among: int | None = None) -> np.ndarray:
        """Take a signal's most probable variants until their probability reaches a target. Ties enter together.

        Args:
            signal: The signal's row.
            target: The probability to reach. If the variants cannot, the set has that share of their total.
            among: Take only from this many first variants. The default is all.

        Returns:
            The members' indices, most probable first.
        """
        signal_posterior = self.signals[signal, :among]
        if not signal_posterior.any():
            return np.empty(0, int)
        # A variant that is more likely another signal's cause is excluded, if the signal reaches the target without it.
        exclusive = signal_posterior * (signal_posterior >= self.signals[:, :among].max(axis=0))
        signal_posterior = exclusive if exclusive.sum() >= target else signal_posterior
        # All the variants below this hold too little to be needed, unless the signal barely reaches the target.
        excess = max(signal_posterior.sum() - target, 0)
        order = np.flatnonzero(signal_posterior > 0.5 * excess / len(signal_posterior))
        order = order[np.argsort(-signal_posterior[order], kind="stable")]
        if signal_posterior.sum() >= target:
            cumulative = _combine_signals(
                self.signals[:, order].cumsum(axis=1), self.unassigned_rates[order].cumsum()
            )
        else:
            cumulative = signal_posterior[order].cumsum() / signal_posterior.sum()
        last = order[min(int(cumulative.searchsorted(target)), len(order) - 1)]
        return sort_by_probability(
            np.flatnonzero(signal_posterior >= signal_posterior[last] * TIED_RATIO),
            signal_posterior,
            self._ids,
        )

    def find_conditional_set(self, signal: int, target: float) -> np.ndarray:
        """Find the smallest set that reaches a target, given that the signal is real.

        Args:
            signal: The signal's row.
            target: The probability to reach.

        Returns:
            The members' indices, most probable first.
        """
        signal_posterior = self.signals[signal] / self.signals[signal].sum()
        return Posterior(
            signal_posterior[None], np.zeros(len(signal_posterior)), self._ids
        ).find_smallest_set(0, target)

    def find_reportable_sets(self, target: float) -> dict[int, np.ndarray]:
        """Find the signals that reach a target, or else the most probable one. Duplicates are dropped.

        Args:
            target: The probability to reach.

        Returns:
            Each signal's set, by its row.
        """
        sets: dict[int, np.ndarray] = {}
        for signal in np.flatnonzero(self.signal_probabilities >= target).tolist() or [
            int(self.signal_probabilities.argmax())
        ]:
            members = self.find_smallest_set(signal, target)
            if not any(members[0] in earlier or earlier[0] in members for earlier in sets.values()):
                sets[signal] = members
        return sets


def _combine_signals(signals: np.ndarray, unassigned_rates: np.ndarray) -> np.ndarray:
    """The signals are taken as independent. Logarithms keep a small probability precise."""
    with np.errstate(divide="ignore"):
        return 0.0 - np.expm1(np.log1p(-np.minimum(signals, 1)).sum(axis=0) - unassigned_rates)
