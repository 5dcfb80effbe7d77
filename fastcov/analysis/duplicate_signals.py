"""Find the signals that two overlapping loci both report."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from fastcov.results.locus_result import LocusResult


class SignalKey(NamedTuple):
    """A signal of a run: the name of its `locus`, and its `posterior_row` there."""

    locus: str
    posterior_row: int


@dataclass(frozen=True, eq=False, kw_only=True)
class SignalSummary:
    """What the analyses across loci hold of a signal, since all the loci's results may not fit in memory.

    Attributes:
        key: Which signal it is.
        lead_id: The id of its lead.
        chromosome: The lead's chromosome.
        lead_hash: A hash of the lead's trait, chromosome, position and id.
        standard_hashes: Those of the members of its standard set, which can be thousands.
        precedence: Of two duplicates, the one with the smaller precedence is reported.
        is_subthreshold: Whether it falls short of the target without annotations.
        has_untested: Whether its locus has untested variants.
        corrected_size: The size of its corrected set.
        max_abs_z: Its largest |z|, over the inflation of the noise.
        posterior: The chance that each variant is its cause.
    """

    key: SignalKey
    lead_id: str
    chromosome: str
    lead_hash: int
    standard_hashes: np.ndarray
    precedence: tuple[bool, bool, float]
    is_subthreshold: bool
    has_untested: bool
    corrected_size: int
    max_abs_z: float
    posterior: np.ndarray


class Duplicate(NamedTuple):
    """A `note` that names the original of a signal, and whether the signal `is_subthreshold`."""

    note: str
    is_subthreshold: bool


def summarise_signals(result: LocusResult) -> list[SignalSummary]:
    """Give a summary of each of the signals of a `result`."""
    variants = result.variants
    identities = variants.select("chromosome", "position", "id", trait=pl.lit(result.site.trait, pl.String))
    hashes = identities.hash_rows().to_numpy()
    return [
        SignalSummary(
            key=SignalKey(result.site.name, signal.posterior_row),
            lead_id=variants["id"][signal.lead_index],
            chromosome=variants["chromosome"][signal.lead_index],
            lead_hash=int(hashes[signal.lead_index]),
            standard_hashes=hashes[signal.standard.members],
            precedence=(signal.is_subthreshold, not signal.owns_lead, -abs(signal.z[signal.lead_index])),
            is_subthreshold=signal.is_subthreshold,
            has_untested=result.untested_count > 0,
            corrected_size=len(signal.corrected.members),
            max_abs_z=np.nanmax(np.abs(signal.z / signal.noise_inflation)),
            posterior=signal.posterior,
        )
        for signal in result.signals
    ]


def find_duplicate_signals(signals: Iterable[SignalSummary]) -> dict[SignalKey, Duplicate]:
    """Give each signal to the locus that owns its lead or has it strongest, and return the other copies."""
    ranked = sorted(signals, key=lambda signal: signal.precedence)
    linked_ranks = _link_signals(ranked)
    duplicates: dict[SignalKey, Duplicate] = {}
    for rank, signal in enumerate(ranked):
        for original in (ranked[other] for other in sorted(linked_ranks[rank]) if other < rank):
            if original.key.locus != signal.key.locus and original.key not in duplicates:
                note = (
                    f"The signal at {signal.lead_id} is that at {original.lead_id} in {original.key.locus}."
                )
                duplicates[signal.key] = Duplicate(note, signal.is_subthreshold)
                break
    return duplicates


def _link_signals(signals: list[SignalSummary]) -> list[set[int]]:
    """Link two signals if one's lead is in the other's set. Sharing the tail of a diffuse set is not enough."""
    indices_by_lead = defaultdict(list)
    for index, signal in enumerate(signals):
        indices_by_lead[signal.lead_hash].append(index)
    links: list[set[int]] = [set() for _ in signals]
    for index, signal in enumerate(signals):
        for lead_hash in indices_by_lead.keys() & signal.standard_hashes.tolist():
            for other in indices_by_lead[lead_hash]:
                links[index].add(other)
                links[other].add(index)
    return links
