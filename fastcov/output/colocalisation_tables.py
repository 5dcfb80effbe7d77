"""The tables of a colocalisation run, and its colocalisation.json. docs/colocalisation.md defines each column."""

from typing import Literal, TypedDict

import polars as pl

from fastcov.analysis.colocalisation import (
    DEFAULT_PRIOR,
    Colocalisation,
    Hypotheses,
    PairStatus,
    SignalPair,
    Verdict,
)
from fastcov.analysis.colocalisation.prior import MIN_LEARNING_PAIRS
from fastcov.errors import format_names
from fastcov.output.chromosomes import build_chromosome_enum
from fastcov.output.run_info import FileDigest
from fastcov.output.schemas import Schema

type ColocalisationTable = Literal["pairs", "signal_pairs", "shared_sets"]
type Row = dict[str, str | float | None]

INFO_FILE = "colocalisation.json"
MIN_SET_PROBABILITY = 0.1  # of a pair of signals, for its shared set and its direction to be written
_MIN_SIGNAL_CHANCE = 0.01  # SuSiE always fits ten effects, most of which are empty
PAIR_KEY: Schema = dict.fromkeys(("locus", "source", "other_trait", "other_locus"), pl.String)
PAIR_SITE: Schema = {
    **dict.fromkeys(("trait", "chromosome"), pl.String),
    **dict.fromkeys(("start", "end"), pl.Int64),
}
SIGNAL_KEY: Schema = {**PAIR_KEY, "signal": pl.Int64, "other_signal": pl.Int64}
SET_MEMBER: Schema = {
    **dict.fromkeys(("id", "chromosome"), pl.String),
    "position": pl.Int64,
    **dict.fromkeys(("effect_allele", "other_allele"), pl.String),
}
_SHARED_CAUSE: Schema = {
    **dict.fromkeys(("lead", "other_lead", "shared_lead"), pl.String),
    "shared_size": pl.Int64,
    "direction": pl.String,
    **dict.fromkeys(("effect_ratio", "effect_ratio_se"), pl.Float64),
}
SCHEMAS: dict[ColocalisationTable, Schema] = {
    "pairs": {
        "locus": pl.String,
        "rank": pl.Int64,
        **PAIR_KEY,
        **dict.fromkeys(("verdict", "status"), pl.String),
        **dict.fromkeys(
            ("probability", "q_value", "probability_low_prior", "probability_high_prior"), pl.Float64
        ),
        **_SHARED_CAUSE,
        "n_common": pl.Int64,
        "shared_samples": pl.Boolean,
        **PAIR_SITE,
    },
    "signal_pairs": {
        **SIGNAL_KEY,
        **dict.fromkeys(
            ("probability", *Hypotheses._fields, "chance", "other_chance", "overlap"), pl.Float64
        ),
        **_SHARED_CAUSE,
    },
    "shared_sets": {
        **SIGNAL_KEY,
        **SET_MEMBER,
        "probability": pl.Float64,
    },
}


class SourceDigest(TypedDict):
    """An input's `name`, its `file` (a run's is its run.json), and whether it has the GWAS's people."""

    name: str
    file: FileDigest
    shared_samples: bool


class ColocalisationSettings(TypedDict):
    """Every option that shapes a result."""

    enrichment: float | None
    coverage: float
    traits: list[str] | None


class SourceSummary(TypedDict):
    """The prior that was applied to a source, the number of pairs that it was learned from, and their totals."""

    enrichment: float
    weak_rate: float
    saturation: float
    learned_from: int
    pairs: int
    tested: int
    too_little_overlap: int
    different_build: int


class ColocalisationInfo(TypedDict):
    """All of colocalisation.json."""

    format: int
    versions: dict[str, str]
    gwas: SourceDigest
    others: list[SourceDigest]
    settings: ColocalisationSettings
    sources: dict[str, SourceSummary]
    loci: int
    shared_loci: int
    verdicts: dict[str, int]
    failures: dict[str, str]


def describe_pair(result: Colocalisation, has_shared_samples: bool) -> Row:
    """Give the columns of pairs.tsv that one pair's result fixes.

    Args:
        result: The pair's result.
        has_shared_samples: Whether the two studies have people in common.

    Returns:
        The cells by column.
    """
    row: Row = {
        "status": result.status.value,
        "verdict": result.verdict.value,
        "n_common": result.variant_count,
    }
    if result.status != PairStatus.TESTED:
        return row
    low, *_, high = result.sensitivity.values()
    row |= {"probability": result.probability, "probability_low_prior": low, "probability_high_prior": high}
    best_pair = result.pairs[0]
    if best_pair.probability < MIN_SET_PROBABILITY:  # the likeliest pair may then be of two empty signals
        best_pair = max(result.pairs, key=lambda pair: pair.first.chance * pair.second.chance)
    return row | _describe_shared_cause(best_pair, has_shared_samples)


def select_signal_pairs(result: Colocalisation) -> list[SignalPair]:
    """Choose the rows of signal_pairs.tsv.

    Args:
        result: A pair's result.

    Returns:
        Its pairs of signals that may both be real, or that have a shared set; most probable first.
    """
    return [
        pair
        for pair in result.pairs
        if min(pair.first.chance, pair.second.chance) >= _MIN_SIGNAL_CHANCE or has_shared_set(pair)
    ]


def has_shared_set(pair: SignalPair) -> bool:
    """Test whether a pair of signals is probable enough for its shared cause to be described.

    Args:
        pair: The pair.

    Returns:
        Whether it has rows in shared_sets.tsv.
    """
    return pair.probability >= MIN_SET_PROBABILITY and bool(pair.credible_set)


def describe_signal_pair(pair: SignalPair, has_shared_samples: bool) -> Row:
    """Give the columns of signal_pairs.tsv, without the keys.

    Args:
        pair: The pair of signals.
        has_shared_samples: Whether the two studies have people in common.

    Returns:
        The cells by column.
    """
    return {
        "probability": pair.probability,
        **pair.hypotheses._asdict(),
        "chance": pair.first.chance,
        "other_chance": pair.second.chance,
        "overlap": pair.overlap,
        **_describe_shared_cause(pair, has_shared_samples),
    }


def rank_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    """Sort pairs.tsv along the genome, and by probability at each locus.

    Args:
        pairs: Its rows, in any order.

    Returns:
        The sorted rows. Those with a probability have a `rank` at their locus.
    """
    chromosome = pl.col("chromosome").cast(build_chromosome_enum(pairs["chromosome"].drop_nulls().unique()))
    pairs = pairs.sort(
        chromosome,
        "start",
        "locus",
        -pl.col("probability"),
        "source",
        "other_trait",
        "other_locus",
        nulls_last=True,
    )
    return pairs.with_columns(
        rank=pl.col("probability").rank("ordinal", descending=True).over("locus").cast(pl.Int64)
    )


def describe_colocalisation(info: ColocalisationInfo) -> list[str]:
    """Describe a colocalisation run.

    Args:
        info: Its colocalisation.json.

    Returns:
        Sentences for the summary and the report.
    """
    verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in info["verdicts"].items() if count)
    lines = [
        f"Pairs: {sum(info['verdicts'].values()):,}{f' ({verdicts})' if verdicts else ''}.",
        f"Loci of {info['gwas']['name']} with a shared cause: {info['shared_loci']:,} of {info['loci']:,}.",
        _describe_priors(info),
    ]
    sources = info["sources"]
    subject = "No locus" if info["settings"]["traits"] is None else "No locus of the selected traits"
    notes = {
        subject + " overlaps one of the GWAS in: {}.": [
            name for name in sources if not sources[name]["pairs"]
        ],
        "No pair could be tested in: {}. Its variants do not match the GWAS's. Check that both are on the same "
        "genome build; the eQTL Catalogue and FinnGen are on GRCh38.": [
            name
            for name, source in sources.items()
            if not source["tested"] and source["too_little_overlap"] + source["different_build"]
        ],
        "Samples are shared with: {}. Correlated errors can favour sharing, and effect ratios have no standard "
        "error.": [source["name"] for source in info["others"] if source["shared_samples"]],
    }
    return lines + [template.format(format_names(names)) for template, names in notes.items() if names]


def count_verdicts(pairs: pl.DataFrame) -> dict[str, int]:
    """Count the pairs by verdict.

    Args:
        pairs: The rows of pairs.tsv.

    Returns:
        A count for every verdict.
    """
    return {verdict.value: int((pairs["verdict"] == verdict.value).sum()) for verdict in Verdict}


def _describe_priors(info: ColocalisationInfo) -> str:
    if info["settings"]["enrichment"] is not None:
        return f"Prior: an enrichment of {info['settings']['enrichment']:,g}, as given."
    learned = sorted(source["enrichment"] for source in info["sources"].values() if source["learned_from"])
    default = (
        f"coloc's default enrichment of {DEFAULT_PRIOR.enrichment:,g}, with no false discovery rate: learning one "
        f"takes {MIN_LEARNING_PAIRS} tested pairs."
    )
    if not learned:
        return f"Prior: {default}"
    values = " to ".join(dict.fromkeys(f"{value:,.0f}" for value in (learned[0], learned[-1])))
    remainder = "" if len(learned) == len(info["sources"]) else f" The smaller sources have {default}"
    return f"Prior: an enrichment of {values}, learned from the pairs.{remainder}"


def _describe_shared_cause(pair: SignalPair, has_shared_samples: bool) -> Row:
    row: Row = {"lead": pair.first.lead, "other_lead": pair.second.lead}
    if not has_shared_set(pair):
        return row
    return row | {
        "shared_lead": pair.credible_set[0],
        "shared_size": len(pair.credible_set),
        "direction": {1: "same", -1: "opposite", None: None}[pair.direction],
        "effect_ratio": pair.effect_ratio,
        "effect_ratio_se": None if has_shared_samples else pair.effect_ratio_se,
    }
