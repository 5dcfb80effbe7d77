"""Whether a stronger peak, outside the locus, accounts for an association."""

import numpy as np

from fastcov.data.ld import LD
from fastcov.data.pvalues import convert_p_to_z_threshold

_EXPLAINED_Z = convert_p_to_z_threshold(1e-4)
# A panel's r is credible if it is this many standard errors from 0, and rests on this many shared alleles.
_MIN_STANDARD_ERRORS = 4
_MIN_SHARED_ALLELES = 5


def has_credible_ld(ld: LD, is_selected: np.ndarray) -> bool:
    """Check for LD between two groups of variants that sampling error cannot explain.

    Args:
        ld: The LD of both groups.
        is_selected: A mask of the first group.

    Returns:
        Whether any pair across the groups has such LD.
    """
    r = ld.rows(np.flatnonzero(is_selected), np.flatnonzero(~is_selected))
    return bool((np.abs(r) > _MIN_STANDARD_ERRORS / np.sqrt(ld.n_people or np.inf)).any())


def find_explaining_peak(z: np.ndarray, ld: LD, signed: bool) -> tuple[int, float] | None:
    """Find a variant given which variant 0 is not associated.

    Args:
        z: The statistics of variant 0 and then of the peaks.
        ld: Their LD.
        signed: Whether `z` has signs.

    Returns:
        The index of the first such peak and its r with variant 0, or None.
    """
    r = ld.rows([0], dtype=np.float64)[0]
    if ld.n_people:
        minor_alleles = ld.n_people * (1 - np.abs(1 - 2 * ld.get_frequencies()))
        shared_alleles = np.abs(r) * np.sqrt(minor_alleles[0] * minor_alleles)
        r *= (np.abs(r) * np.sqrt(ld.n_people) > _MIN_STANDARD_ERRORS) & ~(
            shared_alleles < _MIN_SHARED_ALLELES
        )
    residual = z[0] - r * z if signed else abs(z[0]) - np.abs(r * z)
    # Between close proxies, error in r and in imputation is most of the residual.
    explains = (r != 0) & (np.abs(residual) < _EXPLAINED_Z * np.sqrt(np.maximum(1 - r**2, 0.1)))
    explains[0] = False
    if not explains.any():
        return None
    peak = int(explains.argmax())
    return peak, float(r[peak])
