"""Recognise a signal that is only the long-range LD of a stronger peak in another locus."""

import numpy as np
import polars as pl

from fastcov.batch.loci import Peak
from fastcov.inference.distant_ld import find_explaining_peak, has_credible_ld
from fastcov.io import LDSource
from fastcov.io.harmonisation.matching import harmonise_variants


def explain_by_distant_peak(lead: Peak, peaks: list[Peak], source: LDSource, is_signed: bool) -> str | None:
    """A sentence, if LD with one of the stronger `peaks` leaves `lead` with no association to speak of."""
    stronger = sorted(
        (peak for peak in peaks if abs(lead.z) < abs(peak.z) < np.inf), key=lambda peak: -abs(peak.z)
    )
    if not stronger:
        return None
    all_peaks = [lead, *stronger]
    variants, ld = source.read_ld(list(dict.fromkeys(peak.region for peak in all_peaks)))
    if ld is None or not has_credible_ld(ld, variants["position"].to_numpy() == lead.position):
        return None
    rows = pl.DataFrame(list(map(vars, all_peaks)))
    rows = rows.cast({name: dtype for name, dtype in variants.schema.items() if name in rows})
    matches = pl.concat(
        harmonise_variants(row, variants).select("column", "flipped") for row in rows.iter_slices(1)
    )
    explanation = find_explaining_peak(
        rows["z"].to_numpy(), ld.align(matches["column"], matches["flipped"]), is_signed
    )
    if explanation is None:
        return None
    peak = all_peaks[explanation[0]]
    r = explanation[1]
    return (
        f"{lead.id} is not a signal of its own: LD (r² = {r**2:.2f}) with {peak.id}, "
        f"{abs(peak.position - lead.position) / 1000:,.0f} kb away, accounts for it."
    )
