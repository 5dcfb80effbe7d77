"""`fastcov check`."""

import sys
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from fastcov.cli.flags import list_flag_names, replace_parameters
from fastcov.cli.options import InputOptions
from fastcov.errors import escape_control_codes

if TYPE_CHECKING:
    import polars as pl


def check(
    sumstats: Path,
    /,
    *,
    sets: Path,
    panel: Path | None = None,
    ld: Path | None = None,
    ld_n: int | None = None,
    region: str | None = None,
    json: bool = False,
    out: Path | None = None,
    coverage: float = 0.95,
    max_signals: int = 10,
    prior_sd: float | None = None,
    seed: int = 0,
    inputs: InputOptions = InputOptions(),
) -> None:
    """Say how far another program's credible sets can be trusted, at one locus or across a GWAS.

    Args:
        sumstats: The summary statistics that the sets were made from.
        sets: A table with the columns set and variant; or the output of FINEMAP (.cred), PolyFun, SuSiEx, FinnGen
            or the eQTL Catalogue.
        ld: A matrix of signed correlations, or a folder of them.
        ld_n: The number of people from whom that LD was computed.
        panel: Genotypes to take LD from: bed, pgen, VCF, BCF or BGEN. {chrom} stands for each chromosome.
        region: The one locus to use, as CHR:FROM-TO. By default, loci are made around the sets.
        json: Print JSON instead of a summary.
        out: Also write a table with a row for each set into this new file.
        coverage: The target: the probability that the sets were meant to have. 0.99 selects FinnGen's cs_99.
        max_signals: The most signals to look for at a locus.
        prior_sd: The prior standard deviation of effects, as for `fastcov locus`.
        seed: The seed of the sampler.
    """
    from json import dumps

    from fastcov.batch.check import check_study, format_checks
    from fastcov.output.new_file import require_new_path, write_new_file

    if out:
        require_new_path(out)
    table = check_study(
        sumstats,
        sets,
        ld=ld,
        ld_n=ld_n,
        panel=panel,
        region=region,
        coverage=coverage,
        max_signals=max_signals,
        prior_sd=prior_sd,
        rng=seed,
        **inputs.to_keywords(),
    )
    if out:
        write_new_file(out, format_checks(table))
    print(dumps(table.to_dicts(), indent=2) if json else _format_summary(table))
    failed = (table["verdict"] == "failed").sum()
    if failed:
        print(f"fastcov: error: {failed:,} of the sets are at loci that failed.", file=sys.stderr)
        sys.exit(1)


def _format_summary(table: pl.DataFrame) -> str:
    lines = []
    for row in table.iter_rows(named=True):
        name = " ".join(filter(None, [row["trait"], row["set"]]))
        size = f"{row['size']:,} variant{'' if row['size'] == 1 else 's'}" + (
            f" in {row['locus']}" if row["locus"] else ""
        )
        # Rounded down, so that a set which falls short never shows the target.
        figure = (
            ""
            if row["probability"] is None
            else f", probability {int(1000 * row['probability'] + 1e-6) / 10}%"
        )
        lines += [
            f"Set {name} ({size}): {row['verdict']}{figure}{' if the cause is listed' if row['conditional'] else ''}",
            *textwrap.wrap(
                replace_parameters(row["message"], list_flag_names([check])),
                100,
                initial_indent="  ",
                subsequent_indent="  ",
                break_on_hyphens=False,
            ),
            "",
        ]
    counts = ", ".join(
        f"{count:,} {verdict}" for verdict, count in table.group_by("verdict").len().sort("verdict").rows()
    )
    lines.append(
        f"Sets: {table.height:,} ({counts}). Probability is the chance that a set holds a causal variant."
    )
    return "\n".join(escape_control_codes(line.replace("\n", " ")) for line in lines)
