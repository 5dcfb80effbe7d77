"""Check a file of another program's sets against a study, locus by locus."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, cast

import numpy as np
import polars as pl

from fastcov.analysis.set_checks import SetCheck, Verdict, check_set_members
from fastcov.batch.effect_prior import learn_effect_prior
from fastcov.batch.loci import (
    DEFAULT_MAX_WIDTH,
    DEFAULT_WINDOW,
    Site,
    derive_site_seed,
    find_sites,
    select_significant_rows,
)
from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.data.validation import Rng, derive_seed
from fastcov.errors import InputError, format_names
from fastcov.inference.selection import GENOME_WIDE
from fastcov.io import LDMatrix, LoadedLocus, Priors, Region, Sumstats, read_priors, read_sumstats
from fastcov.io.candidates import build_candidate_table
from fastcov.io.harmonisation.effect_allele import resolve_effect_allele
from fastcov.io.harmonisation.variant_filter import VariantFilter
from fastcov.io.set_files import find_members, read_sets
from fastcov.io.studies import StudiesOptions, split_study_options
from fastcov.io.sumstats.dataset import make_missing_trait_error
from fastcov.io.text.files import FilePath
from fastcov.io.text.open_table import Frame
from fastcov.kernels.parallel import limit_threads
from fastcov.output.schemas import Schema
from fastcov.output.table_files import to_tsv
from fastcov.pipeline.files import StudyInput, finemap_studies, open_study_ld
from fastcov.pipeline.settings import Settings
from fastcov.results.signals import Signals

_IDS = pl.List(pl.String)
_SCHEMA: Schema = {
    **dict.fromkeys(("set", "trait", "locus"), pl.String),
    "size": pl.Int64,
    "probability": pl.Float64,
    "conditional": pl.Boolean,
    "verdict": pl.String,
    "signal": pl.Int64,
    "lead": pl.String,
    **dict.fromkeys(("ids", "missing", "additions", "untested_ids", "flags"), _IDS),
    "message": pl.String,
}
# The PIPs of one whole set sum to about 1, and those of two sets to about 2.
_MAX_SET_PIP_SUM = 1.5
_DISTANT_MEMBERS_MESSAGE = (
    "Its members are too far apart for one locus, so several sets may share its name. "
    "Add a column headed region."
)
_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SetGroup:
    """The `members` of the sets of one locus. Its `site`, if it was found as a run's are, gives it a run's seed.

    `ambiguous_keys` are the sets that have no region in their file, and have members in the study outside the locus.
    """

    trait: str | None
    region: Region | None
    members: pl.DataFrame
    site: Site | None = None
    ambiguous_keys: tuple[int, ...] = ()


def check_study(
    sumstats: FilePath | Frame,
    sets: FilePath | Frame,
    *,
    panel: FilePath | None = None,
    ld: FilePath | None = None,
    region: Region | str | None = None,
    columns: Mapping[str, str] | None = None,
    trait: str | None = None,
    rng: Rng = None,
    n_threads: int | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Check every set in another program's file, at one locus or across a GWAS.

    Args:
        sumstats: The statistics that the sets were made from.
        sets: A table of set and variant, or the output of FINEMAP, PolyFun, SuSiEx, FinnGen or the eQTL Catalogue.
        panel: Genotypes to take LD from: bed, pgen, VCF, BCF or BGEN. `{chrom}` in the path stands for the
            chromosome.
        ld: A matrix of signed r, or a folder of them, in place of a panel.
        region: The one locus to use. By default a file of up to 3 Mb is one locus, and in a larger one loci are made
            around the sets as `run` makes them.
        columns: Our names for the file's headers, as in `{"p": "pvalue_1"}`. An empty header leaves a column out.
        trait: The trait to take, from whichever of the two files has several.
        rng: A seed or a NumPy generator. The default is the seed 0.
        n_threads: The default is all cores. Results do not depend on it.
        **options: The others of `load_locus`, and those of `finemap_signals`.

    Returns:
        A row for each set, in the file's order, with its `locus` and what `check_sets` gives.
    """
    settings = Settings(
        **{field.name: options.pop(field.name) for field in fields(Settings) if field.name in options}
    )
    seed = derive_seed(rng)
    (load_options,) = split_study_options(1, cast(StudiesOptions, options | {"panel": panel, "ld": ld}))
    members = read_sets(sets, settings.coverage)
    study, members = _match_traits(read_sumstats(sumstats, region=region, columns=columns), members, trait)
    source = open_study_ld(load_options)
    if source is not None and not isinstance(source, LDMatrix):
        study = resolve_effect_allele(study.fill_positions(source), source)
    variant_filter = VariantFilter.from_options(
        load_options.get("min_maf"), load_options.get("min_info"), load_options.get("exclude")
    )
    load_options["exclude"] = variant_filter.exclude or None
    priors = load_options.get("priors")
    if priors is not None and not isinstance(priors, Priors):
        load_options["priors"] = read_priors(priors)
    members = members.with_columns(key=pl.struct("set", "trait").rank("dense"))
    groups = list(
        _group_sets(study, members, is_one_locus=region is not None or isinstance(source, LDMatrix))
    )
    if len(groups) > 1:
        _logger.info(f"Loci to check: {len(groups):,}.")
    if any(group.site for group in groups):
        settings = _apply_learned_effects(settings, variant_filter.filter_rows(study))
    checks_by_key = dict[int, tuple[Region | None, SetCheck]]()
    merged_keys = dict[int, int]()
    has_matches = False
    for group in groups:
        load_options["trait"] = group.trait
        group_seed = seed if group.site is None else derive_site_seed(group.site, seed)
        try:
            with limit_threads(n_threads):
                fitted = finemap_studies(
                    [StudyInput("", study, source, load_options)], group.region, settings, group_seed
                )
            checks = _check_locus(*fitted, group.members)
            fragment_keys = _match_window_fragments(group.members, checks)
            if fragment_keys:
                checks = _check_locus(*fitted, _merge_sets(group.members, fragment_keys))
                merged_keys |= fragment_keys
        except InputError as error:
            if len(groups) == 1:
                raise
            checks = _mark_unchecked(group.members, str(error), "failed")
        has_matches |= any(check.ids or check.verdict == "failed" for check in checks.values())
        ambiguous_members = group.members.filter(pl.col("key").is_in(group.ambiguous_keys))
        checks |= _mark_unchecked(ambiguous_members, _DISTANT_MEMBERS_MESSAGE)
        checks_by_key |= {key: (group.region, check) for key, check in checks.items()}
    if not has_matches:
        raise InputError(
            f"None of the sets' variants, such as {members['member'][0]}, is in {study.path}"
            f"{f' within {region}' if region else ''}. Check that the two files use the same ids or genome build, "
            "and the same alleles."
        )
    return _tabulate_checks(_merge_sets(members, merged_keys), checks_by_key)


def format_checks(checks: pl.DataFrame) -> bytes:
    """Write checks as a run's tables are written.

    Args:
        checks: What `check_study` returned.

    Returns:
        The TSV file's content. Lists have commas between their items.
    """
    flat = checks.with_columns(pl.col(_IDS).list.join(",").replace("", None))
    return to_tsv(flat, flat.schema)


def _apply_learned_effects(settings: Settings, study: Sumstats) -> Settings:
    """Learn the prior as a run does, so that a run's own sets keep their probabilities."""
    hits = select_significant_rows(study, convert_p_to_z_threshold(GENOME_WIDE))
    prior = learn_effect_prior(
        settings, study, find_sites(hits, DEFAULT_WINDOW, DEFAULT_MAX_WIDTH), GENOME_WIDE
    )
    return settings if prior is None else replace(settings, effect_weights=tuple(prior["weights"]))


def _match_traits(study: Sumstats, members: pl.DataFrame, trait: str | None) -> tuple[Sumstats, pl.DataFrame]:
    """Traits are matched by name only where both files have them. `in_study` marks sets that may be checked."""
    set_traits = members["trait"].drop_nulls().unique(maintain_order=True).to_list()
    if trait is not None:
        if trait not in (*study.traits, *set_traits):
            raise make_missing_trait_error(study.path, trait, study.traits or set_traits)
        if len(set_traits) > 1 and trait not in set_traits:
            raise InputError(f"No set is of the trait {trait!r}. The sets are of {format_names(set_traits)}.")
        study = study.select_rows(trait=trait) if study.traits else study
        members = members.filter(trait=trait) if trait in set_traits else members
        set_traits = set_traits[:1]
    study_traits = study.traits
    has_several_traits = len(study_traits) > 1 or len(set_traits) > 1
    if has_several_traits and not set(study_traits) & set(set_traits):
        subject, names = ("statistics", study_traits) if len(study_traits) > 1 else ("sets", set_traits)
        raise InputError(
            f"The {subject} are of several traits: {format_names(names)}. Choose one with `trait`."
        )
    is_shared = pl.col("trait").is_in(study_traits).fill_null(False) if has_several_traits else pl.lit(True)
    return study, members.with_columns(in_study=is_shared)


def _group_sets(study: Sumstats, members: pl.DataFrame, is_one_locus: bool) -> Iterator[_SetGroup]:
    for trait in study.traits if len(study.traits) > 1 else [None]:
        trait_members = members.filter("in_study") if trait is None else members.filter(trait=trait)
        if not trait_members.height:
            continue
        rows = study.select_rows(trait=trait)
        if is_one_locus or not rows.has_positions or _is_narrow(rows.table):
            yield _SetGroup(trait, study.region, trait_members)
        else:
            yield from _group_by_site(rows, trait_members, trait)


def _is_narrow(rows: pl.DataFrame) -> bool:
    span = pl.col("position").max() - pl.col("position").min()
    return rows["chromosome"].drop_nulls().n_unique() == 1 and rows.select(span <= DEFAULT_MAX_WIDTH).item()


def _group_by_site(study: Sumstats, members: pl.DataFrame, trait: str | None) -> Iterator[_SetGroup]:
    """Find loci as a run does, with each set's strongest member as a hit, and widen each to contain its sets."""
    row = find_members(members, study.table)
    key = pl.col("key")
    located = study.table[row.drop_nulls()].hstack(members["key", "region"].filter(row.is_not_null()))
    located = located.drop_nulls(["chromosome", "position"]).sort(-pl.col("z").abs(), maintain_order=True)
    anchors = located.unique("key", keep="first", maintain_order=True)
    hits = (
        select_significant_rows(study, convert_p_to_z_threshold(GENOME_WIDE)),
        select_significant_rows(replace(study, table=anchors.drop("key", "region")), -1),
    )
    for site in find_sites(pl.concat(hits), DEFAULT_WINDOW, DEFAULT_MAX_WIDTH):
        owned = anchors.filter(site.region.build_filter(), pl.col("position").is_between(*site.owned_span))
        if owned.height:
            is_in_site = key.is_in(owned["key"].implode())
            region = _widen_region(site, located.filter(is_in_site))
            distant_members = located.filter(is_in_site, ~region.build_filter(), pl.col("region").is_null())
            yield _SetGroup(trait, region, members.filter(is_in_site), site, tuple(distant_members["key"]))


def _widen_region(site: Site, members: pl.DataFrame) -> Region:
    region = site.region
    search_region = Region(
        region.chromosome, region.start - DEFAULT_MAX_WIDTH, region.end + DEFAULT_MAX_WIDTH
    )
    positions = members.filter(search_region.build_filter())["position"].to_list()
    return Region(region.chromosome, min(region.start, *positions), max(region.end, *positions))


def _check_locus(loaded: LoadedLocus, signals: Signals, members: pl.DataFrame) -> dict[int, SetCheck]:
    members = members.with_columns(row=find_members(members, build_candidate_table(loaded)))
    row = pl.col("row")
    variant = pl.col("variant")
    is_missing = ~variant.is_in(variant.filter(row.is_not_null()).implode()) & variant.is_first_distinct()
    sets = members.group_by("key", "set").agg(
        row.drop_nulls().unique(maintain_order=True), pl.col("member").filter(is_missing)
    )
    return {
        key: check_set_members(signals, name, np.array(row, int), missing)
        for key, name, row, missing in sets.iter_rows()
    }


def _match_window_fragments(members: pl.DataFrame, checks: Mapping[int, SetCheck]) -> dict[int, int]:
    """Map the key of each later fragment of a set to that of its first.

    PolyFun's aggregated output takes each variant from the window whose centre is nearest, so a set that crosses a
    boundary has a name from each window, and the numbers in those names are unrelated. Fragments are of one set if
    they belong to one signal, come from different windows, and together have the PIP of one set.
    """
    fragments = (
        members.drop_nulls("window")
        .group_by("key", "window", maintain_order=True)
        .agg(pl.col("window_pip").sum())
    )
    pip_sums_by_key = dict[int, dict[str, float]]()  # for each merged set, by window
    first_keys = {}
    for key, window, pip_sum in fragments.iter_rows():
        if checks[key].lead is None:
            continue
        matching_keys = (
            candidate
            for candidate, pip_sums in pip_sums_by_key.items()
            if checks[candidate].lead == checks[key].lead
            and window not in pip_sums
            and pip_sum + sum(pip_sums.values()) < _MAX_SET_PIP_SUM
        )
        first_key = next(matching_keys, key)
        pip_sums_by_key.setdefault(first_key, {})[window] = pip_sum
        if first_key != key:
            first_keys[key] = first_key
    return first_keys


def _merge_sets(members: pl.DataFrame, first_keys: Mapping[int, int]) -> pl.DataFrame:
    """Replace each key in `first_keys` with its value, and join the names of the sets that are merged."""
    members = members.with_columns(pl.col("key").replace(first_keys))
    return members.with_columns(pl.col("set").unique(maintain_order=True).str.join(" + ").over("key"))


def _mark_unchecked(
    members: pl.DataFrame, reason: str, verdict: Verdict = "not checked"
) -> dict[int, SetCheck]:
    sets = (
        members.unique(["key", "variant"], keep="first", maintain_order=True)
        .group_by("key", "set")
        .agg("member")
        .iter_rows()
    )
    return {key: SetCheck.from_reason(name, ids, reason, verdict) for key, name, ids in sets}


def _tabulate_checks(
    members: pl.DataFrame, checks_by_key: dict[int, tuple[Region | None, SetCheck]]
) -> pl.DataFrame:
    unchecked = _mark_unchecked(members.filter("in_study"), "The statistics have none of its variants.")
    unchecked |= _mark_unchecked(members.filter(~pl.col("in_study")), "The statistics are not of its trait.")
    rows = []
    for key, trait in members.select("key", "trait").unique(maintain_order=True).iter_rows():
        region, check = checks_by_key.get(key, (None, unchecked[key]))
        identity = {"set": check.name, "trait": trait, "locus": region and str(region)}
        rows.append(check.to_dict() | identity | {"size": len(check.ids) + len(check.missing)})
    return pl.DataFrame(rows, dict(_SCHEMA))
