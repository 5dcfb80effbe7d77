"""The P at which a locus was selected. A set's probability needs no allowance for it, but its replicates do."""

from typing import Literal

import numpy as np

from fastcov.data import validation
from fastcov.data.locus import Locus
from fastcov.data.pvalues import convert_p_to_z_threshold, convert_z_to_neg_log10_p
from fastcov.errors import InputError

SelectedAt = float | Literal["auto"] | None
GENOME_WIDE = 5e-8
SUGGESTIVE = 1e-5


def find_passed_threshold(z: np.ndarray, selected_at: SelectedAt) -> float | None:
    """Find the P at which a signal counts as selected.

    Args:
        z: The signal's statistics.
        selected_at: A P value, "auto", or None for no selection.

    Returns:
        `selected_at` if `z` passes it. Otherwise the search for signals selected it, as for "auto", so the
        strictest standard threshold that it passes, or None.
    """
    if selected_at is None:
        return None
    stated = () if selected_at == "auto" else (selected_at,)
    thresholds = (*stated, GENOME_WIDE, SUGGESTIVE)
    peak = np.abs(z).max()
    return next((float(p) for p in thresholds if p and peak > convert_p_to_z_threshold(p) * (1 - 1e-9)), None)


def require_selected(locus: Locus, selected_at: SelectedAt) -> None:
    """Raise an `InputError` if a locus does not pass an explicit threshold.

    Args:
        locus: The locus.
        selected_at: A P value, "auto", or None for no selection.
    """
    if selected_at not in ("auto", None) and find_passed_threshold(locus.z, selected_at) != selected_at:
        lead = int(np.abs(locus.z).argmax())
        raise InputError(
            f"`selected_at` is {selected_at:g}, but the lead, {locus.names([lead])[0]}, has "
            f"P = {10 ** -convert_z_to_neg_log10_p(locus.z[lead]):.2g}. Give a threshold that it passes, auto, or none."
        )


def resolve_locus_threshold(
    threshold: float | None, selected_at: SelectedAt, default: float = GENOME_WIDE
) -> tuple[float, SelectedAt]:
    """Reconcile a run's two thresholds.

    Args:
        threshold: The P at which it finds loci, or None for the default.
        selected_at: A P value, "auto", or None for no selection.
        default: The P to use if neither is a number.

    Returns:
        That P, and `selected_at` with "auto" replaced by it.
    """
    stated = selected_at if isinstance(selected_at, float) else None
    threshold = (stated or default) if threshold is None else threshold
    validation.validate_probability("`threshold`", threshold, "5e-8")
    if stated and stated < threshold:
        raise InputError(
            f"Loci found at {threshold:g} need not pass `selected_at` {stated:g}. Leave that out."
        )
    return float(threshold), float(threshold) if selected_at == "auto" else selected_at
