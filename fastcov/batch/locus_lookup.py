"""Find the locus of a run that a user's text refers to."""

import re
from pathlib import Path

import polars as pl

from fastcov.errors import InputError, format_names
from fastcov.io.region import REGION_PATTERN, Region, parse_position


def find_locus(
    query: str | None, loci: pl.DataFrame, signals: pl.DataFrame, variants: pl.LazyFrame, directory: Path
) -> str:
    """Find one locus that has a signal.

    Args:
        query: A locus's name; or else a trait, a lead, a nearest gene, a position or a variant. None in a run of
            one locus.
        loci: The run's table of loci.
        signals: Its table of signals.
        variants: Its table of variants.
        directory: Its directory, for messages.

    Returns:
        The locus's name.
    """
    if query is not None:
        loci = loci.filter(pl.col("locus").is_in(_match_loci(query.strip(), loci, signals, variants)))
    if loci.height > 1:
        subject = f"{directory} has" if query is None else f"{query!r} is in"
        raise InputError(
            f"{subject} {loci.height:,} loci: {format_names(loci['locus'].to_list())}. Name one of them."
        )
    if loci.is_empty():
        raise InputError(
            f"{directory} has no locus{'' if query is None else f' for {query!r}'}. Give a name from loci.tsv, "
            "a position as CHR:POS, the id of a variant, or a lead's nearest gene."
        )
    name, signal_count, reason = loci.select("locus", "n_signals", "reason").row(0)
    if not signal_count:
        raise InputError(f"{name} has no signal to draw. {reason} Choose another locus.")
    return name


def _match_loci(query: str, loci: pl.DataFrame, signals: pl.DataFrame, variants: pl.LazyFrame) -> list[str]:
    def match_column(table: pl.LazyFrame, column: str) -> list[str]:
        matches = table.filter(pl.col(column).str.to_lowercase() == query.lower())
        return matches.select("locus").collect(engine="streaming")["locus"].to_list()

    return (
        match_column(loci.lazy(), "locus")
        or match_column(loci.lazy(), "trait")
        or match_column(signals.lazy(), "lead")
        or match_column(signals.lazy(), "nearest_gene")
        or _match_position(query, loci)
        or match_column(variants, "id")
    )


def _match_position(query: str, loci: pl.DataFrame) -> list[str]:
    if REGION_PATTERN.fullmatch(query):
        region = Region.parse(query)
    else:
        match = re.fullmatch(r"([\w.]+) ?:(.+)", query)
        position = match and parse_position(match[2])
        if not match or not position:
            return []
        region = Region(match[1], position, position)
    overlaps = (pl.col("start") <= region.end) & (pl.col("end") >= region.start)
    return loci.filter(overlaps, pl.col("chromosome").is_in(region.chromosome_aliases))["locus"].to_list()
