"""Decide whether A1 or A2 is the effect allele, from the allele that the file's frequencies refer to."""

from contextlib import suppress
from dataclasses import replace

import polars as pl

from fastcov.data.frequency_allele import FrequencyAllele, infer_frequency_allele
from fastcov.errors import InputError
from fastcov.io.harmonisation.matching import harmonise_variants, lookup_panel_af
from fastcov.io.ld.source import LDSource
from fastcov.io.region import Region
from fastcov.io.sumstats.dataset import Sumstats

_MAX_WINDOWS = 12
_WINDOW_RADIUS = 100_000
_TARGET_ROW_COUNT = 300


def resolve_effect_allele(sumstats: Sumstats, panel: LDSource) -> Sumstats:
    """Swap the alleles of a file with ambiguous headers, if its frequencies fit the second allele.

    Args:
        sumstats: The statistics. One decision applies to every locus in them.
        panel: The source of reference frequencies. Nothing is decided if it has none.

    Returns:
        The statistics, with a note if their alleles were swapped.
    """
    has_required_columns = {"af", "effect_allele", "other_allele"} <= set(sumstats.table.columns)
    if not (sumstats.has_ambiguous_alleles and panel.has_frequencies and has_required_columns):
        return sumstats
    sumstats = replace(sumstats, has_ambiguous_alleles=False)
    af, panel_af = _sample_frequencies(sumstats.table, panel).to_numpy().T
    if infer_frequency_allele(af, panel_af) != FrequencyAllele.OTHER:
        return sumstats
    first = sumstats.columns.get("effect_allele", "the first")
    second = sumstats.columns.get("other_allele", "the first")
    note = f"The effect allele is taken to be {second}, not {first}: in the panel, the frequencies fit that allele."
    if "other_allele" in sumstats.columns:
        note += f" --column effect_allele={first} overrules this."
    table = sumstats.table.with_columns(effect_allele="other_allele", other_allele="effect_allele")
    return replace(
        sumstats,
        table=table.with_columns(~pl.col("effect_is_ref")) if "effect_is_ref" in table else table,
        columns={**sumstats.columns, "effect_allele": second, "other_allele": first},
        notes=(*sumstats.notes, note),
    )


def _sample_frequencies(table: pl.DataFrame, panel: LDSource) -> pl.DataFrame:
    """Collect `af` and `panel_af` from evenly spaced windows of `table`."""
    frequencies = pl.DataFrame(schema={"af": pl.Float64, "panel_af": pl.Float64})
    windows: list[Region] = []
    centres = table["chromosome", "position"].gather_every(table.height // _MAX_WINDOWS + 1).drop_nulls()
    for chromosome, position in centres.rows():
        if frequencies.height >= _TARGET_ROW_COUNT:
            break
        if any(
            window.chromosome == chromosome and abs(window.end - position) <= _WINDOW_RADIUS
            for window in windows
        ):
            continue
        region = Region(chromosome, max(position - _WINDOW_RADIUS, 0), position + _WINDOW_RADIUS)
        windows.append(region)
        with suppress(InputError):  # the loci there raise the same error, which fails only those loci
            variants, ld = panel.read_ld([region])
            if ld is None:
                continue
            rows = table.filter(region.build_filter())
            rows = rows.unique(["position", "effect_allele"], maintain_order=True)
            panel_af = lookup_panel_af(harmonise_variants(rows.drop("af"), variants), ld.get_frequencies())
            window_frequencies = pl.DataFrame({"af": rows["af"], "panel_af": panel_af}).drop_nulls()
            frequencies = pl.concat([frequencies, window_frequencies])
    return frequencies
