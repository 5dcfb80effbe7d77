"""What the exports share: the members of the sets that a format can hold."""

import logging
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from fastcov.errors import InputError, format_names
from fastcov.io.ref_columns import UNKNOWN
from fastcov.output import schemas, tables
from fastcov.results.locus_result import LocusResult

_MEMBER_SCHEMA = {**schemas.VARIANTS, "row": pl.Int64}
_logger = logging.getLogger(__name__)


class ExportSource(NamedTuple):
    """What is exported.

    Attributes:
        results: The loci. They are read once.
        directory: Where the results are from, for messages.
    """

    results: Iterable[LocusResult]
    directory: Path


def collect_members(
    source: ExportSource, required_columns: tuple[str, ...], format_name: str
) -> pl.DataFrame:
    """Give the members of the corrected sets that have the `required_columns`, with `ref_is_known`."""
    parts = [
        tables.tabulate_members([result], _MEMBER_SCHEMA).sort("signal", "row") for result in source.results
    ]
    members = pl.concat(parts or [pl.DataFrame(schema=_MEMBER_SCHEMA)])
    members = members.with_columns(ref_is_known=pl.col("ref_source") != UNKNOWN)
    is_complete = members.select(pl.all_horizontal(pl.col(*required_columns).is_not_null())).to_series()
    requirement = "a position and two alleles" if "ref" in required_columns else "a position"
    if members.height and not is_complete.any():
        raise InputError(
            f"{format_name} needs {requirement} for each variant, and {source.directory} has none such. Fine-map "
            "statistics that have those columns."
        )
    incomplete_ids = members["id"].filter(~is_complete).unique(maintain_order=True).to_list()
    if incomplete_ids:
        _logger.warning(
            f"Left out of the sets, for want of {requirement}: {format_names(incomplete_ids, 20)}."
        )
    return members.filter(is_complete)


def warn_of_unknown_ref(members: pl.DataFrame) -> None:
    """Log how many of the `members` have a REF that is a guess."""
    count = members["id"].filter(~members["ref_is_known"]).n_unique()
    if count:
        _logger.warning(
            f"REF is a guess for {count:,} of the variants, and is marked so. To determine it, give statistics "
            "with columns ref and alt, or a VCF, BCF or pgen panel whose REF is not provisional."
        )
