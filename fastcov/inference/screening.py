"""Find the variants that could be causes, so that the sampler needs the LD of those alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastcov.inference.constants import ModelConstants

_RIDGE = 0.003  # keeps nearly collinear leads solvable
_TIE_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Screening:
    """The outcome of forward selection.

    Attributes:
        scores: Each variant's largest χ² given some of the leads, over that which a candidate needs.
        leads: The selected variants, in order.
        lead_rows: Their correlations with every variant.
    """

    scores: np.ndarray
    leads: np.ndarray
    lead_rows: np.ndarray

    @property
    def max_lead_r2(self) -> np.ndarray:
        """Each variant's largest r² with a lead."""
        return np.square(self.lead_rows).max(axis=0)


def find_lead_index(values: np.ndarray, ids: np.ndarray | None) -> int:
    """Give the index of the largest value. Rounded statistics tie, and then `ids` decide, not the rows' order."""
    largest = values.max()
    tied = np.flatnonzero(values >= largest - _TIE_TOLERANCE * abs(largest))
    return int(tied[0] if ids is None else tied[ids[tied].astype(str).argmin()])


def screen_variants(
    z: np.ndarray,
    get_row: Callable[[int], np.ndarray],
    ridge: np.ndarray,
    ld_error: np.ndarray,
    log_prior: np.ndarray,
    max_lead_count: int,
    constants: ModelConstants,
    ids: np.ndarray | None = None,
) -> Screening:
    """Select leads one by one, and score each variant given every prefix and every leave-one-out subset of them.

    Args:
        z: The statistics.
        get_row: Gives a variant's correlations with all.
        ridge: The share of each variant's variance that its LD cannot predict, from 0 to 1.
        ld_error: The variance of each variant's correlations.
        log_prior: Each variant's log prior weight relative to the mean, or −∞ if it cannot be a lead.
        max_lead_count: The maximum number of leads to select.
        constants: The model's constants.
        ids: The variants' ids, to break ties.

    Returns:
        The scores and the leads.
    """
    scores = np.zeros(len(z))

    def score_variants(residual: np.ndarray, variance: np.ndarray, explained: float) -> np.ndarray:
        chi_square = (
            residual**2 / (np.abs(variance) * (1 - ridge) + ridge + _RIDGE) / (1 + explained * ld_error)
        )
        weighted = chi_square + 2 * log_prior
        threshold = max(constants.null_chi_square, constants.candidate_share * weighted.max())
        np.maximum(scores, np.maximum(chi_square, weighted) / threshold, out=scores)
        return weighted

    leads = list[int]()
    rows = list[np.ndarray]()
    pivots = list[float]()
    loadings = np.empty((max_lead_count, len(z)))
    residual = z
    variance = np.ones(len(z))
    explained = 0.0
    for count in range(max_lead_count):
        weighted = score_variants(residual, variance, explained)
        weighted[leads] = -np.inf
        lead = find_lead_index(weighted, ids)
        if leads and weighted[lead] < 2 * constants.null_chi_square:
            break
        leads.append(lead)
        rows.append(get_row(lead))
        pivots.append(np.sqrt(abs(variance[lead]) + ridge[lead] * bool(count) + _RIDGE))
        scale = 1 / pivots[-1]
        loadings[count] = scale * (rows[-1] - loadings[:count, lead] @ loadings[:count])
        effect = scale * residual[lead]
        residual = residual - effect * loadings[count]
        variance = variance - loadings[count] ** 2
        explained += effect**2
    # Leaving out a lead undoes the projection on the part of it that the other leads do not span.
    directions = np.linalg.inv(np.triu(loadings[: len(leads), leads], 1) + np.diag(pivots))
    for direction in directions[:-1]:
        unit = direction / np.linalg.norm(direction)
        loading = unit @ loadings[: len(leads)]
        effect = direction @ (directions.T @ z[leads]) / np.linalg.norm(direction)
        score_variants(residual + effect * loading, variance + loading**2, max(explained - effect**2, 0))
    scores[leads] = np.maximum(scores[leads], 2)
    return Screening(scores, np.array(leads), np.array(rows))
