"""Load a `Locus` from files, with a summary of what was read, matched and dropped."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TypedDict

import numpy as np
import polars as pl

from fastcov.data.frequency_allele import FrequencyAllele, infer_frequency_allele
from fastcov.data.ld import LD
from fastcov.data.locus import Locus
from fastcov.data.pvalues import convert_z_to_neg_log10_p
from fastcov.data.validation import validate_count
from fastcov.errors import InputError, format_names
from fastcov.io.annotations.priors import Priors, apply_priors, read_priors
from fastcov.io.harmonisation.effect_allele import resolve_effect_allele
from fastcov.io.harmonisation.ld_alignment import align_ld
from fastcov.io.harmonisation.locus_rows import select_locus_rows
from fastcov.io.harmonisation.match_summary import MatchSummary
from fastcov.io.harmonisation.matching import UNCHECKED
from fastcov.io.harmonisation.ref_allele import assign_ref_and_alt, count_ref_conflicts
from fastcov.io.harmonisation.variant_filter import VariantFilter, VariantIds
from fastcov.io.ld.directory import LDDirectory, open_ld_folder
from fastcov.io.ld.matrix import LDMatrix, open_matrix
from fastcov.io.ld.panel import open_panel
from fastcov.io.ld.source import LDSource
from fastcov.io.ld.variants import build_variant_ids
from fastcov.io.region import Region
from fastcov.io.sumstats.dataset import Sumstats
from fastcov.io.sumstats.reader import read_sumstats
from fastcov.io.sumstats.sample_sizes import collapse_quantitative_counts, override_sample_sizes
from fastcov.io.text.files import FilePath
from fastcov.io.text.forks import require_live_threads
from fastcov.io.text.open_table import Frame

_IMPUTED_COLUMNS = ("se", "n", "n_cases", "n_controls", "info", "af", "position")


@dataclass(frozen=True, eq=False)
class LoadedLocus:
    """The result of `load_locus`.

    Attributes:
        locus: The statistics and their LD, ready to fine-map.
        variants: The tested variants in the same order, as the user gave them, with `match` and `has_ld`, and
            with `ref`, `alt`, `ref_source` and `effect_is_ref`. A missing other allele is the panel's.
        account: What was read, matched and dropped.
        untested: A row for each of `locus.untested_ids`: its id, and whichever the LD source has of
            chromosome, position, effect_allele, other_allele and af, and the same four columns of REF and ALT.
    """

    locus: Locus
    variants: pl.DataFrame
    account: MatchSummary
    untested: pl.DataFrame


class CommonLoadOptions(TypedDict, total=False):
    """The keywords of `load_locus` that have one value for all studies."""

    in_sample: bool
    region: Region | str | None
    trait: str | None
    min_maf: float | None
    min_info: float | None
    exclude: VariantIds | None
    priors: FilePath | Priors | Frame | None


class LoadOptions(CommonLoadOptions, total=False):
    """All the keywords of `load_locus`, which describes them."""

    ld: FilePath | LDMatrix | LDDirectory | None
    ld_n: int | None
    panel: FilePath | LDSource | None
    columns: Mapping[str, str] | None
    samples: FilePath | Iterable[str] | None
    n: float | None
    n_cases: float | None
    n_controls: float | None


def load_locus(
    sumstats: FilePath | Sumstats | Frame,
    *,
    ld: FilePath | LDMatrix | LDDirectory | None = None,
    ld_n: int | None = None,
    in_sample: bool = False,
    panel: FilePath | LDSource | None = None,
    region: Region | str | None = None,
    columns: Mapping[str, str] | None = None,
    trait: str | None = None,
    samples: FilePath | Iterable[str] | None = None,
    n: float | None = None,
    n_cases: float | None = None,
    n_controls: float | None = None,
    min_maf: float | None = None,
    min_info: float | None = None,
    exclude: VariantIds | None = None,
    priors: FilePath | Priors | Frame | None = None,
) -> LoadedLocus:
    """Read one locus's statistics, and match them to their LD.

    z keeps your effect alleles, and the LD's signs are flipped to match. Without `ld` or `panel`, there is no LD.

    Args:
        sumstats: A file, a polars or pandas data frame, or what `read_sumstats` returned.
        ld: A matrix of signed r, or a directory of them.
        ld_n: The number of samples from which the matrix was computed.
        in_sample: Whether the matrix or the panel is of the same samples and genotypes that the study tested.
        panel: Genotypes to take LD from: bed, pgen, VCF, BCF or BGEN. `{chrom}` in the path stands for the
            chromosome.
        region: The part of the file to use, as CHR:FROM-TO.
        columns: The file's header for each field, as in `{"p": "pvalue_1"}`. An empty header leaves a column out.
        trait: The trait or gene to take, from a file of several.
        samples: The panel's samples to keep: their ids, or a file of them.
        n: The sample size. It replaces the file's own, as do the next two.
        n_cases: The number of cases.
        n_controls: The number of controls.
        min_maf: Exclude rarer variants. Like all excluded variants, they count as untested.
        min_info: Exclude variants whose imputation quality is lower.
        exclude: Exclude these ids, or those in this file.
        priors: A table of variants with a prior weight for each.

    Returns:
        The `locus`, its `variants` as you gave them, its `untested` variants, and an `account` of the matching.
    """
    require_live_threads()
    variant_filter = VariantFilter.from_options(min_maf, min_info, exclude)
    source = open_ld_source(ld, ld_n, panel, samples)
    if not isinstance(sumstats, Sumstats):
        sumstats = read_sumstats(sumstats, region=region, columns=columns, trait=trait)
    elif columns:
        raise InputError("These statistics are already read. Give `columns` to read_sumstats.")
    sumstats = _select_statistics(sumstats, source, region, trait)
    if isinstance(source, LDDirectory):
        source = source.locate_windows(sumstats.table)
    rows = select_locus_rows(sumstats, variant_filter)

    aligned = align_ld(sumstats, rows, source)
    locus_ld = aligned.ld
    if in_sample:
        if locus_ld is None:
            raise InputError("`in_sample` describes the LD, and there is none. Give `ld` or `panel`.")
        locus_ld = locus_ld.declare_in_sample()

    notes = [*sumstats.notes, *aligned.notes]
    table = rows.table
    untested = aligned.untested
    if priors is not None:
        priors = priors if isinstance(priors, Priors) else read_priors(priors)
        table = apply_priors(table, priors, notes)
        if untested.height:
            untested = untested.with_columns(priors.lookup_weights(untested))
    variants = table.with_columns(build_variant_ids(table)).drop("row", "flip", strict=False)
    variants = assign_ref_and_alt(variants, aligned.source_alleles)
    if aligned.source_alleles is not None and (
        count := count_ref_conflicts(variants, aligned.source_alleles)
    ):
        notes.append(f"Variants whose REF differs from the panel's: {count:,}. The file's REF is used.")
    variants = _correct_frequencies(variants.hstack(aligned.matches), notes)
    variants = override_sample_sizes(collapse_quantitative_counts(variants), n, n_cases, n_controls)
    # One file may hold both binary and quantitative traits.
    case_control = sumstats.case_control and (
        "n_cases" in variants or "n_cases" not in table or table["n_cases"].sum() > 0
    )
    locus = _build_locus(variants, untested, locus_ld, sumstats, case_control, notes)
    summary = MatchSummary(
        format=sumstats.format,
        columns=dict(sumstats.columns),
        ld_source=aligned.source_name,
        n_people=None if locus_ld is None else locus_ld.n_people,
        n_variants=variants.height,
        matched=_count_matches(variants["match"].filter(variants["has_ld"])),
        without_ld=_count_matches(variants["match"].filter(~variants["has_ld"])),
        dropped=rows.dropped_counts,
        notes=notes,
        n_untested=aligned.untested.height,
    )
    variants = variants.drop("panel_af", strict=False)
    return LoadedLocus(locus, variants, summary, assign_ref_and_alt(aligned.untested))


def open_ld_source(
    ld: FilePath | LDMatrix | LDDirectory | None,
    ld_n: int | None,
    panel: FilePath | LDSource | None,
    samples: FilePath | Iterable[str] | None,
) -> LDMatrix | LDSource | None:
    """Open the LD that the options of `load_locus` specify.

    Args:
        ld: A matrix of signed r, or a directory of them.
        ld_n: The number of samples from which `ld` was computed.
        panel: Genotypes, instead of `ld`.
        samples: The samples of `panel` to keep.

    Returns:
        The source, or None if neither `ld` nor `panel` is given.
    """
    if ld_n is not None and ld is None:
        raise InputError("`ld_n` is the sample size of a matrix, so give it with `ld`. A panel's is counted.")
    if samples is not None and not isinstance(panel, str | PathLike):
        raise InputError("`samples` applies when a panel is opened. Give it with a path as `panel`.")
    if ld is None:
        return open_panel(panel, samples=samples) if isinstance(panel, str | PathLike) else panel
    if panel is not None:
        raise InputError("Give the LD one way: `ld` for a matrix, or `panel` for genotypes.")
    if not isinstance(ld, LDMatrix | LDDirectory):
        ld = open_ld_folder(ld) if isinstance(ld, str | PathLike) and Path(ld).is_dir() else open_matrix(ld)
    if ld_n is None:
        return ld
    return replace(ld, n_people=validate_count("`ld_n`", ld_n, minimum=2))


def _select_statistics(
    sumstats: Sumstats, source: LDMatrix | LDSource | None, region: Region | str | None, trait: str | None
) -> Sumstats:
    """Select `region` and `trait`. A source that is read by region supplies positions and the effect allele."""
    if source is None or isinstance(source, LDMatrix):
        return sumstats.select_rows(region=region, trait=trait)
    sumstats = sumstats.fill_positions(source).select_rows(region=region, trait=trait)
    return resolve_effect_allele(sumstats, source)


def _count_matches(matches: pl.Series) -> dict[str, int]:
    return dict(sorted(matches.value_counts().rows(), key=lambda row: (-row[1], row[0])))


def _correct_frequencies(variants: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """Flip `af` or rename it to `maf`, if the panel shows that it is of the other or the minor allele."""
    if "af" not in variants or "panel_af" not in variants:
        return variants
    allele = infer_frequency_allele(variants["af"].to_numpy(), variants["panel_af"].to_numpy())
    if allele not in (FrequencyAllele.OTHER, FrequencyAllele.MINOR):
        return variants
    notes.append(f"The file's frequencies are of the {allele} allele, to judge by the panel.")
    if allele == FrequencyAllele.OTHER:
        return variants.with_columns(af=1 - pl.col("af"))
    return variants.with_columns(maf="af").drop("af")


def _build_locus(
    variants: pl.DataFrame,
    untested: pl.DataFrame,
    ld: LD | None,
    sumstats: Sumstats,
    case_control: bool | None,
    notes: list[str],
) -> Locus:
    columns, af_is_panels = _build_numeric_columns(variants, notes)
    if not sumstats.signed:
        notes.append("The statistics have no signs. If a column has the effects, pass --column beta=HEADER.")
    elif (variants["match"] == UNCHECKED).any():
        notes.append("Where alleles are unchecked, the LD is taken to count the effect allele.")
    chromosome = next(iter(variants["chromosome"].drop_nulls()), None) if "chromosome" in variants else None
    return Locus(
        ld=ld,
        z=variants["z"].to_numpy() if sumstats.signed else None,
        neg_log10_p=_get_neg_log10_p(variants, sumstats.signed),
        se=columns.get("se"),
        af=columns.get("af"),
        n=columns.get("n"),
        n_cases=columns.get("n_cases"),
        n_controls=columns.get("n_controls"),
        info=columns.get("info"),
        ids=variants["id"].to_numpy(),
        prior=_get_prior(variants),
        chromosome=chromosome,
        positions=columns.get("position"),
        effect_alleles=_get_optional_column(variants, "effect_allele"),
        other_alleles=_get_optional_column(variants, "other_allele"),
        untested_positions=_get_optional_column(untested, "position"),
        untested_prior=_get_optional_column(untested, "prior"),
        case_control=case_control,
        af_is_panels=af_is_panels,
        af_allele=_get_frequency_allele(columns.get("af"), af_is_panels),
        se_is_derived=not {"se", "variance"} & sumstats.columns.keys(),
    )


def _get_frequency_allele(af: np.ndarray | None, af_is_panels: np.ndarray) -> FrequencyAllele:
    """After `_correct_frequencies`, the study's frequencies are of the effect allele, unless none exceeds 0.5."""
    is_minor = af is not None and not af_is_panels.all() and (af[~af_is_panels] <= 0.5).all()
    return FrequencyAllele.MINOR if is_minor else FrequencyAllele.EFFECT


def _build_numeric_columns(
    variants: pl.DataFrame, notes: list[str]
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the columns without missing values, as the model requires, and a mask of where `af` was missing."""
    all_missing = np.full(variants.height, np.nan)
    panel_af = variants["panel_af"].to_numpy() if "panel_af" in variants else all_missing
    columns = {name: variants[name].to_numpy() for name in _IMPUTED_COLUMNS if name in variants}
    if "maf" in variants and np.isnan(columns.get("af", all_missing)).all():
        maf = variants["maf"].to_numpy()
        columns["af"] = np.where(np.isnan(maf), np.minimum(panel_af, 1 - panel_af), maf)
    columns = _mask_invalid_values(columns)
    has_sample_size = "n" in columns or "n_cases" in columns
    if "af" not in columns and has_sample_size and not np.isnan(panel_af).all():
        notes.append("Allele frequencies are the panel's.")
        columns["af"] = all_missing
    af_is_panels = np.zeros(variants.height, bool)
    if "af" in columns:
        af_is_panels = np.isnan(columns["af"])
        columns["af"] = np.where(af_is_panels, panel_af, columns["af"])
    return _impute_missing_values(columns, notes), af_is_panels


def _mask_invalid_values(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Replace out-of-range values with NaN, and drop the columns that have no valid value."""
    masked = {}
    for name, values in columns.items():
        is_valid = values >= 0 if name == "position" else values > 0
        if name == "af":
            is_valid &= values < 1
        if is_valid.any():
            masked[name] = np.where(is_valid, values, np.nan)
    return masked


def _impute_missing_values(columns: dict[str, np.ndarray], notes: list[str]) -> dict[str, np.ndarray]:
    """Replace NaN with the column's median, and add a note with the counts."""
    imputed = dict(columns)
    counts = []
    for name, values in columns.items():
        is_missing = np.isnan(values)
        if not is_missing.any():
            continue
        scale = np.ones(len(values))
        if name == "se" and "af" in columns:  # a standard error grows as its allele gets rarer
            scale = (columns["af"] * (1 - columns["af"])) ** -0.5
            scale[np.isnan(scale)] = np.nanmean(scale)
        imputed[name] = np.where(is_missing, scale * np.nanmedian(values / scale), values)
        counts.append(f"{name} at {is_missing.sum():,}")
    if counts:
        notes.append(f"Typical values stand in for missing ones: {', '.join(counts)}.")
    return imputed


def _get_optional_column(table: pl.DataFrame, name: str) -> np.ndarray | None:
    return table[name].to_numpy() if name in table else None


def _get_neg_log10_p(variants: pl.DataFrame, signed: bool) -> np.ndarray | None:
    """Return the file's values, with missing ones computed from z. An unsigned locus gets its z from them."""
    from_z = convert_z_to_neg_log10_p(variants["z"].to_numpy())
    if not signed:
        return from_z
    if "neg_log10_p" not in variants:
        return None
    from_file = variants["neg_log10_p"].to_numpy()
    return np.where(np.isnan(from_file), from_z, from_file)


def _get_prior(variants: pl.DataFrame) -> np.ndarray | None:
    if "prior" not in variants:
        return None
    missing_ids = variants["id"].filter(variants["prior"].is_null()).to_list()
    if missing_ids:
        raise InputError(
            f"The prior is missing for {format_names(missing_ids)}. Give each a weight, or pass `columns` prior=."
        )
    return variants["prior"].to_numpy()
