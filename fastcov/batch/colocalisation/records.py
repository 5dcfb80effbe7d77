"""The records that a colocalisation run stores in its parts. None of them depends on the prior."""

from dataclasses import dataclass
from typing import TypedDict

import msgspec
import numpy as np
import polars as pl

from fastcov.analysis.colocalisation import PairEvidence
from fastcov.batch.store import Store
from fastcov.output.colocalisation_tables import (
    PAIR_KEY,
    PAIR_SITE,
    SET_MEMBER,
    ColocalisationSettings,
    SourceDigest,
)
from fastcov.output.schemas import Schema
from fastcov.results.pair_view import POINT_SCHEMA

COLOCALISATION_KIND = "colocalisation"
# A pair has `evidence` and the `other_signals`' numbers, or else the `status` of a locus that has no result.
STORED_PAIRS: Schema = {
    **PAIR_KEY,
    **PAIR_SITE,
    "status": pl.String,
    "evidence": pl.Binary,
    "other_signals": pl.List(pl.Int64),
}
SET_VARIANTS: Schema = {"locus": pl.String, **SET_MEMBER}
TRACKS: Schema = {
    "is_gwas": pl.Boolean,
    "trait": pl.String,
    "locus": pl.String,
    "has_p_values": pl.Boolean,
    **POINT_SCHEMA,
}


class ColocalisationManifest(TypedDict):
    """What fixes the results. `code` is a digest of the source, and `loci` counts the GWAS's that have a signal."""

    kind: str
    fastcov: str
    code: str
    gwas: SourceDigest
    others: list[SourceDigest]
    settings: ColocalisationSettings
    loci: int


@dataclass(frozen=True, eq=False)
class ComparisonPart:
    """The result of a task.

    Attributes:
        pairs: A table of `STORED_PAIRS`.
        set_variants: A table of `SET_VARIANTS`: the GWAS's variants that are in any shared set.
        tracks: A table of `TRACKS`: the points of the loci that can be drawn.
    """

    pairs: pl.DataFrame
    set_variants: pl.DataFrame
    tracks: pl.DataFrame


def format_task_key(source: str, number: int) -> str:
    """Name the task with this `number` among those of a `source`."""
    return f"{source}, part {number}"


def get_task_source(key: str) -> str:
    """Undo `format_task_key`."""
    return key.rpartition(", part ")[0]


def read_part_table(store: Store, key: str, name: str) -> pl.DataFrame:
    """Read only the field `name` of the `ComparisonPart` of the task `key`."""
    return store.read_record(key, dict[str, pl.DataFrame], [name])[name]


def encode_evidence(evidence: PairEvidence) -> bytes:
    """Serialise `evidence` to one cell. Its arrays are too small and too many to be members of the archive."""
    return msgspec.msgpack.encode(evidence, enc_hook=lambda value: value.tolist())


def decode_evidence(content: bytes) -> PairEvidence:
    """Undo `encode_evidence`."""
    return msgspec.msgpack.decode(content, type=PairEvidence, dec_hook=lambda _, values: np.array(values))
