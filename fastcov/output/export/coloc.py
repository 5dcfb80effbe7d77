"""Each signal's log Bayes factors, as a table that one line of R turns into the matrix of `coloc.bf_bf`."""

import polars as pl

from fastcov.errors import InputError
from fastcov.output import schemas, tables
from fastcov.output.export.members import ExportSource
from fastcov.output.table_files import to_tsv
from fastcov.results.locus_result import LocusResult

_SCHEMA: schemas.Schema = {
    **dict.fromkeys(("locus", "trait"), pl.String),
    "signal": pl.Int64,
    **dict.fromkeys(("variant", "id", "chromosome"), pl.String),
    "position": pl.Int64,
    **dict.fromkeys(("ref", "alt"), pl.String),
    **dict.fromkeys(("tested", "conditional"), pl.Boolean),
    "log_bf": pl.Float64,
    "chance": pl.Float64,
    "possible": pl.Boolean,
}
_VARIANT_COLUMNS = [*schemas.UNTESTED, "tested"]


def export_coloc(source: ExportSource) -> bytes:
    """Write the table.

    Args:
        source: The results.

    Returns:
        A row for each variant of each reported signal, and then of each possible one. `variant` is the same
        whichever allele a study or its panel counts.
    """
    reported = []
    possible = []
    for batch in tables.batch_results(source.results):
        if any(signal.chance is None for result in batch for signal in result.signals):
            raise InputError(
                f"{source.directory} is of a release that kept no Bayes factors. Run it again into a new folder."
            )
        omitted = tables.tabulate_omitted_variants(batch).with_columns(tested=False)
        variants = pl.concat(
            [tables.tabulate_variants(batch)[_VARIANT_COLUMNS], omitted[_VARIANT_COLUMNS]],
            how="vertical_relaxed",
        )
        reported.append(_format_rows(tables.tabulate_signals(batch), variants, is_possible=False))
        possible.append(_format_possible_rows(batch))
    return b"".join([to_tsv(pl.DataFrame(schema=dict(_SCHEMA)), _SCHEMA), *reported, *possible])


def _format_possible_rows(results: tuple[LocusResult, ...]) -> bytes:
    variants = tables.tabulate_possible_variants(results)[_VARIANT_COLUMNS]
    return _format_rows(tables.tabulate_possible_signals(results), variants, is_possible=True)


def _format_rows(signals: pl.DataFrame, variants: pl.DataFrame, *, is_possible: bool) -> bytes:
    signals = signals.select("locus", "signal", "conditional", "chance", possible=is_possible)
    rows = signals.join(variants, ["locus", "signal"], maintain_order="left_right")
    alleles = pl.concat_list("ref", "alt").list.sort().list.join(":", ignore_nulls=False)
    variant = pl.concat_str("chromosome", "position", alleles, separator=":").fill_null(pl.col("id"))
    return to_tsv(rows.with_columns(variant=variant), _SCHEMA, header=False)
