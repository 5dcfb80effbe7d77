"""The contents of run.json, and their description in sentences. docs/run-folder.md defines each key."""

from typing import Literal, NotRequired, TypedDict

from fastcov.analysis.across_loci import StudyWideSummary
from fastcov.analysis.enrichment import MIN_TRAINING_SIGNALS
from fastcov.analysis.study_wide import MIN_SIGNALS
from fastcov.io.annotations.genes import GeneSource

_FLAG_LABELS = {
    "weak_signal": "weak signal",
    "diffuse": "diffuse set",
    "panel_mismatch": "panel fits poorly",
    "sign_errors": "wrong signs",
    "ld_mismatch": "z and LD disagree",
    "second_signal": "unmodelled signal",
    "shared_samples": "studies share samples",
    "missing_ld": "LD missing",
    "uneven_n": "uneven sample sizes",
    "sparse": "sparse variants",
    "untested": "cause may be untested",
    "mhc": "in the MHC",
    "unconverged": "not converged",
    "ld_repaired": "LD repaired",
    "few_simulations": "few simulations",
}


class FileDigest(TypedDict):
    """An input file, or a directory of LD matrices."""

    name: str
    files: NotRequired[int]
    bytes: int
    sha256: NotRequired[str]
    sampled_sha256: NotRequired[str]
    sample_sizes_beside: NotRequired[dict[str, bool | int | float]]


class ListDigest(TypedDict):
    """A list that is too long, or too private, to store."""

    count: int
    sha256: str


class StudyFiles(TypedDict):
    """The inputs of one study."""

    sumstats: FileDigest
    panel: list[FileDigest]
    samples: ListDigest | None


class RunInputs(StudyFiles):
    """The first study's inputs, and those that all the studies share."""

    exclude: ListDigest | None
    priors: FileDigest | None
    studies: NotRequired[list[StudyFiles]]
    annotations: NotRequired[list[FileDigest]]
    covariates: NotRequired[FileDigest]
    groups: NotRequired[FileDigest]


class StoredFilter(TypedDict):
    """The fields of a `Filter`."""

    by: str
    centre: str | list[float]
    keep: float | None
    within: float | None


class LocusSelection(TypedDict, total=False):
    """How the loci were chosen: by `threshold`, `window` and `max_width`, as `regions`, or as one `region`.

    `positions` are those of traits with their own windows. A run of QTLs has `window`, and the keys from `fdr` on.
    """

    threshold: float
    window: int
    max_width: int
    regions: ListDigest
    region: str | None
    positions: ListDigest
    fdr: float
    permutations: int
    min_mac: int
    normalise: bool
    learn_distance: bool


class RunSettings(LocusSelection):
    """Every option that shapes a result. One that is given for each study is a list if there are several."""

    prior_sd: float | None
    rank_alpha: float | None
    fresh_ranks: bool
    rescale: bool
    filters: list[StoredFilter]
    coverage: float
    method: str
    selected_at: float | Literal["auto"] | None
    n_sims: int | None
    max_signals: int
    tested_only: bool
    effect_weights: list[float] | None
    n: float | list[float | None] | None
    n_cases: float | list[float | None] | None
    n_controls: float | list[float | None] | None
    columns: dict[str, str] | list[dict[str, str]] | None
    ld_n: int | list[int | None] | None
    seed: int
    trait: str | None
    min_maf: float | None
    min_info: float | None
    learn_effects: bool
    in_sample: bool


class FileSummary(TypedDict):
    """How a file of statistics was read."""

    format: str
    columns: dict[str, str]
    rows: int
    dropped: dict[str, int]
    traits: int
    notes: list[str]


class ReadSummary(FileSummary):
    """That of the first study, and of each if there are several."""

    studies: NotRequired[dict[str, FileSummary]]


class RunCounts(TypedDict):
    """The totals of a run."""

    loci: dict[str, int]
    signals: int
    flagged_signals: int
    conditional_signals: int
    untested_variants: int
    flags: dict[str, int]
    standard_variants: int
    corrected_variants: int


class LearnedEffects(TypedDict):
    """The prior on effects that a run learned."""

    loci: int
    sds: list[float]
    weights: list[float]


class EnrichmentRow(TypedDict):
    """A row of annotations.tsv."""

    annotation: str
    enrichment: float
    low: float
    high: float
    per: float
    chromosomes_used: int


class AnnotationSummary(TypedDict):
    """The annotations' enrichment, and how many signals it was learned from."""

    signals: int
    enrichment: list[EnrichmentRow]


class RunInfo(TypedDict):
    """All of run.json."""

    format: int
    versions: dict[str, str]
    inputs: RunInputs
    settings: RunSettings
    read: ReadSummary
    genes: GeneSource | None
    summary: RunCounts
    effect_prior: LearnedEffects | None
    annotations: AnnotationSummary | None
    study_wide: StudyWideSummary | None
    bytes: dict[str, int]
    sha256: dict[str, str]


def get_flag_label(code: str) -> str:
    """Translate a flag's code for a reader.

    Args:
        code: The code, as signals.tsv has it.

    Returns:
        A few plain words.
    """
    return _FLAG_LABELS.get(code, code.replace("_", " "))


def describe_run(info: RunInfo) -> list[str]:
    """Describe a run.

    Args:
        info: Its run.json.

    Returns:
        Sentences for the summary and the report.
    """
    counts = info["summary"]
    settings = info["settings"]
    locus_count = sum(counts["loci"].values())
    if not locus_count and "fdr" in settings:
        return ["No phenotype is significant, so there are no loci.", *info["read"]["notes"]]
    if not locus_count:
        return [
            f"No variant has P < {settings['threshold']:g}, so there are no loci.",
            *info["read"]["notes"],
        ]
    statuses = ", ".join(f"{count:,} {status}" for status, count in counts["loci"].items() if count)
    flags = ", ".join(f"{get_flag_label(code)}: {count:,}" for code, count in counts["flags"].items())
    flagged = f", {counts['flagged_signals']:,} flagged ({flags})" if flags else ""
    lines = [
        f"Loci: {locus_count:,} ({statuses}).",
        f"Signals: {counts['signals']:,}{flagged}.",
        f"Variants in {100 * settings['coverage']:g}% sets: {counts['corrected_variants']:,}. "
        f"For comparison, the standard sets have {counts['standard_variants']:,}.",
        _describe_study_wide_sets(info["study_wide"], settings["tested_only"]),
    ]
    if info["effect_prior"]:
        lines.append(f"The prior on effects was learned from {info['effect_prior']['loci']:,} loci.")
    if info["annotations"]:
        lines.append(_describe_annotations(info["annotations"]))
    if counts["untested_variants"]:
        lines.append(
            f"Of the corrected sets' variants, {counts['untested_variants']:,} are untested: only the panel has them."
        )
    if counts["conditional_signals"]:
        lines.append(
            f"Signals with conditional probabilities: {counts['conditional_signals']:,}. These hold only if the "
            "cause is among the listed variants, since nothing shows which variants are missing."
        )
    return lines + info["read"]["notes"]


def _describe_study_wide_sets(sets: StudyWideSummary | None, tested_only: bool) -> str:
    if sets is None:
        condition = " without untested variants" if tested_only else ""
        return f"No study-wide sets: they take {MIN_SIGNALS} distinct signals{condition}."
    return (
        f"Study-wide sets of {sets['signals']:,} signals hold {sets['variants']:,} variants, where "
        f"their standard sets hold {sets['standard_variants']:,}."
    )


def _describe_annotations(annotations: AnnotationSummary) -> str:
    rows = annotations["enrichment"]
    used = [
        f"{row['annotation']} {row['enrichment']:.3g} ({row['low']:.3g}–{row['high']:.3g})"
        for row in rows
        if row["chromosomes_used"]
    ]
    if used:
        return f"Annotations used, with their enrichment and its 95% interval: {', '.join(used)}."
    return (
        f"No annotation was used: of the {len(rows):,} given, none shows clear enrichment among "
        f"{annotations['signals']:,} signals once a chromosome is held out. That takes at least "
        f"{MIN_TRAINING_SIGNALS} on the other chromosomes."
    )
