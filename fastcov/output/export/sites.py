"""The members of the corrected sets, as a sites-only VCF and as BED."""

from functools import partial
from urllib.parse import quote

import polars as pl

from fastcov import __version__
from fastcov.output.chromosomes import build_chromosome_enum
from fastcov.output.export.members import ExportSource, collect_members, warn_of_unknown_ref
from fastcov.output.table_files import to_tsv

_INFO_FIELDS = {
    "SET": (".", "String", "Each corrected set that holds the variant, as locus|signal"),
    "PIP": (".", "Float", "The chance that the variant is causal, at the locus of each set"),
    "EA": ("1", "String", "The effect allele of the study"),
    "UNTESTED": ("0", "Flag", "The panel has the variant, and the study did not test it"),
    "CONDITIONAL": ("0", "Flag", "PIP holds only if the cause is among the listed variants"),
    "PR": (
        "0",
        "Flag",
        "REF is a guess: neither the study nor the panel states the reference genome's allele",
    ),
}
_BED_SCHEMA = {"#chrom": pl.String, "chromStart": pl.Int64, "chromEnd": pl.Int64, "name": pl.String}
_BED_SCHEMA |= {"score": pl.Int64, "strand": pl.String, "set": pl.String, "pip": pl.Float64}
_BED_SCHEMA |= dict.fromkeys(("tested", "conditional"), pl.Boolean)
_escape_field = partial(
    quote, safe=":|/+*<>[]()@"
)  # as VCF 4.3 has it; blanks and separators would end a field


def export_vcf(source: ExportSource) -> bytes:
    """Write a sites-only VCF.

    Args:
        source: The results.

    Returns:
        A record for each variant, however many sets hold it.
    """
    members = _sort_and_escape(collect_members(source, ("chromosome", "position", "ref"), "A VCF"))
    warn_of_unknown_ref(members)
    lines = ["##fileformat=VCFv4.3", f"##source=fastcov {__version__}"]
    lines += [f"##contig=<ID={name}>" for name in members["chromosome"].unique(maintain_order=True)]
    lines += [
        f'##INFO=<ID={name},Number={number},Type={value_type},Description="{description}">'
        for name, (number, value_type, description) in _INFO_FIELDS.items()
    ]
    lines.append("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO")
    effect_allele = pl.when("effect_is_ref").then("ref").when(~pl.col("effect_is_ref")).then("alt")
    sites = members.group_by("chromosome", "position", "ref", "alt", maintain_order=True).agg(
        pl.col("id").first(),
        "set",
        "pip",
        effect=effect_allele.filter("tested").first(),
        UNTESTED=~pl.col("tested").any(),
        CONDITIONAL=pl.col("conditional").any(),
        PR=~pl.col("ref_is_known").any(),
    )
    for site in sites.iter_rows(named=True):
        info = [f"SET={','.join(site['set'])}", f"PIP={','.join(f'{pip:.4g}' for pip in site['pip'])}"]
        if site["effect"]:
            info.append(f"EA={site['effect']}")
        info += [name for name in _INFO_FIELDS if site.get(name)]
        fields = (site[name] for name in ("chromosome", "position", "id", "ref", "alt"))
        lines.append("\t".join([*map(str, fields), ".", ".", ";".join(info)]))
    return "\n".join([*lines, ""]).encode()


def export_bed(source: ExportSource) -> bytes:
    """Write a BED file.

    Args:
        source: The results.

    Returns:
        A row for each member of each set, over the bases of its REF.
    """
    members = _sort_and_escape(collect_members(source, ("chromosome", "position"), "BED"))
    start = (pl.col("position") - 1).clip(0)
    columns = members.with_columns(
        ("chr" + pl.col("chromosome").replace("MT", "M")).alias("#chrom"),
        chromStart=start,
        chromEnd=start + pl.col("ref").str.len_bytes().fill_null(1),
        name="id",
        score=(1000 * pl.col("pip")).round(),
        strand=pl.lit("."),
    )
    return to_tsv(columns, _BED_SCHEMA)


def _sort_and_escape(members: pl.DataFrame) -> pl.DataFrame:
    """Along the genome, with the user's text escaped."""
    members = members.with_columns(set=pl.format("{}|{}", "locus", "signal"))
    order = build_chromosome_enum(members["chromosome"])
    members = members.sort(pl.col("chromosome").cast(order), "position", maintain_order=True)
    return members.with_columns(
        pl.Series(name, list(map(_escape_field, members[name])), pl.String)
        for name in ("chromosome", "id", "set")
    )
