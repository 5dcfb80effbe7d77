"""The report of a run: its scripts, and the data of the whole run."""

from collections.abc import Sequence

import polars as pl

from fastcov.data.pvalues import format_p
from fastcov.inference.selection import GENOME_WIDE
from fastcov.output.report.assembly import assemble_page, pack_libraries
from fastcov.output.report.locus import SET_NAMES, LocusBlocks
from fastcov.output.report.packing import pack_json, round_values, scale_values
from fastcov.output.run_info import RunInfo, describe_run, get_flag_label
from fastcov.results import display

_SCRIPTS = (
    "common.js",
    "address.js",
    "table.js",
    "chart.js",
    "run.js",
    "phenotypes.js",
    "search.js",
    "manhattan.js",
    "overview.js",
    "locus_charts.js",
    "locus.js",
    "main.js",
)
_MAX_PAGE_BYTES = 25_000_000


def render_page(
    info: RunInfo,
    loci: pl.DataFrame,
    signals: pl.DataFrame,
    manhattan: pl.DataFrame,
    locus_blocks: Sequence[LocusBlocks],
    phenotypes: pl.DataFrame | None = None,
) -> str:
    """Make the page.

    Args:
        info: The run's run.json.
        loci: Its table of loci.
        signals: Its table of signals.
        manhattan: The points of its Manhattan plot.
        locus_blocks: The data of each locus that has a signal.
        phenotypes: Its table of phenotypes, if it is a run of QTLs.

    Returns:
        The HTML.
    """
    blocks = {
        "run": pack_json(
            _describe_run_data(info, loci, signals, manhattan)
            | {"possible": [locus.possible for locus in locus_blocks]}
            | _describe_phenotypes(phenotypes)
        ),
        "members": pack_json(
            [members for locus in locus_blocks for members in locus.members]
            + [members for locus in locus_blocks for members in locus.possible_members]
        ),
        **{f"core-{index}": locus.core for index, locus in enumerate(locus_blocks)},
    }
    remaining_bytes = _MAX_PAGE_BYTES - sum(map(len, [*blocks.values(), *pack_libraries().values()]))
    for index in _rank_loci(signals):
        remaining_bytes -= len(locus_blocks[index].background)
        if remaining_bytes < 0:
            break
        blocks[f"background-{index}"] = locus_blocks[index].background
    return assemble_page("page.html", _SCRIPTS, blocks)


def _rank_loci(signals: pl.DataFrame) -> list[int]:
    """The indices of the loci that have signals, strongest first."""
    peaks = signals.group_by("locus", maintain_order=True).agg(pl.col("marginal_neg_log10_p").max())
    return (
        peaks.with_row_index()
        .sort("marginal_neg_log10_p", descending=True, maintain_order=True)["index"]
        .to_list()
    )


def _describe_phenotypes(phenotypes: pl.DataFrame | None) -> dict[str, object]:
    """Each phenotype has its own threshold, so the line of the Manhattan plot is their median."""
    if phenotypes is None:
        return {}
    columns = phenotypes["trait", "status"].to_dict(as_series=False)
    figures = {name: round_values(phenotypes[name], 3) for name in ("p", "q", "nominal_threshold")}
    return {"phenotypes": columns | figures, "threshold": phenotypes["nominal_threshold"].median()}


def _describe_run_data(
    info: RunInfo, loci: pl.DataFrame, signals: pl.DataFrame, manhattan: pl.DataFrame
) -> dict[str, object]:
    columns = {
        column.name: round_values(column, 5) if column.dtype == pl.Float64 else column.to_list()
        for column in signals.drop("notes")
    }
    return {
        "info": info,
        "sentences": describe_run(info),
        "threshold": info["settings"].get("threshold", GENOME_WIDE),
        "chromosomes": [
            {
                "name": name,
                "position": part["position"].to_list(),
                "log_p": scale_values(part["neg_log10_p"], 10),
            }
            for (name,), part in manhattan.group_by("chromosome", maintain_order=True)
        ],
        "signals": columns | {"conditional_p": [format_p(value) for value in signals["neg_log10_p"]]},
        "loci": loci["locus", "chromosome", "start", "end", "n_signals", "status", "reason"].to_dict(
            as_series=False
        ),
        "flag_labels": {code: get_flag_label(code) for code in info["summary"]["flags"]},
        "set_names": SET_NAMES,
        "colours": {
            "signals": display.COLOURS,
            "neutral": display.NEUTRAL_COLOUR,
            "edges": display.R2_EDGES,
            "strengths": display.R2_STRENGTHS,
        },
    }
