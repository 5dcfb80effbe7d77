"""Join several studies of one trait at one locus, by the ids of their variants."""

from collections.abc import Sequence

import numpy as np

from fastcov.data.alignment import StudyAlignment, align_columns
from fastcov.data.locus import Locus, validate_locus
from fastcov.errors import InputError

MAX_STUDIES = 12


def as_locus(locus: Locus | Sequence[Locus]) -> Locus:
    """Accept the `locus` argument of `finemap_signals`.

    Args:
        locus: A locus, or a list of studies.

    Returns:
        The locus, or the studies joined. A list of one is that study.
    """
    if not isinstance(locus, list | tuple):
        return validate_locus(locus)
    return validate_locus(locus[0]) if len(locus) == 1 else join_loci(locus)


def join_loci(studies: Sequence[Locus], names: Sequence[str] | None = None) -> Locus:
    """Make one locus of several studies.

    Args:
        studies: Two or more loci of one study each.
        names: Their names. The default is their numbers.

    Returns:
        A locus with these `studies`. It has the first study's variants in order, then each later study's new ones.
        A variant's z, alleles and position are from the study in which its |z| is largest, and the LD is that of
        the strongest study. Its untested variants are listed by some study's LD and tested by none.
    """
    names = (
        [f"study {index + 1}" for index in range(len(studies))] if names is None else list(map(str, names))
    )
    _validate_studies(studies, names)
    ids, tested_count, rows = _match_ids(studies)
    _validate_overlap(rows, names)
    study_z = align_columns([study.z for study in studies], rows)[:, :tested_count]
    strongest_study = int(np.nanmax(np.abs(study_z), axis=1).argmax())
    alignment = StudyAlignment(tuple(names), rows, np.nanargmax(np.abs(study_z), axis=0), strongest_study)

    def merge_optional_columns(columns: Sequence[np.ndarray | None]) -> np.ndarray | None:
        present = [column for column in columns if column is not None]
        return alignment.merge_columns(present) if len(present) == len(columns) else None

    z = alignment.merge_columns([study.z for study in studies])
    is_flipped = np.pad(z * study_z[strongest_study] < 0, (0, len(ids) - tested_count))
    ld = studies[strongest_study].ld.append_untested().align(rows[strongest_study], is_flipped)
    prior = _average_priors(studies, alignment)
    positions = alignment.align_columns([study.variants.candidate_positions for study in studies])
    untested_positions = np.fmax.reduce(positions)[tested_count:]
    merged = Locus(
        z=z,
        neg_log10_p=alignment.merge_columns([study.neg_log10_p for study in studies]),
        ld=ld.split_untested(tested_count),
        ids=ids[:tested_count],
        chromosome=next((study.chromosome for study in studies if study.chromosome), None),
        positions=merge_optional_columns([study.positions for study in studies]),
        effect_alleles=merge_optional_columns([study.variants.effect_alleles for study in studies]),
        other_alleles=merge_optional_columns([study.variants.other_alleles for study in studies]),
        prior=None if prior is None else prior[:tested_count],
        untested_positions=None if np.isnan(untested_positions).any() else untested_positions,
        untested_prior=None if prior is None else prior[tested_count:],
    )
    return merged.rename_candidates(np.array(ids, dtype=object)).attach_studies(studies, alignment)


def _match_ids(studies: Sequence[Locus]) -> tuple[list[str], int, np.ndarray]:
    """Return the candidates' ids, how many of them some study tested, and their rows in each study."""
    study_ids = [study.names(range(len(study) + len(study.untested_ids))) for study in studies]
    tested_ids = dict.fromkeys(
        name for study, ids in zip(studies, study_ids, strict=True) for name in ids[: len(study)]
    )
    candidate_ids = list(tested_ids | dict.fromkeys(name for ids in study_ids for name in ids))
    index_of_id = {name: index for index, name in enumerate(candidate_ids)}
    rows = np.full((len(studies), len(candidate_ids)), -1)
    for study_rows, ids in zip(rows, study_ids, strict=True):
        study_rows[[index_of_id[name] for name in ids]] = np.arange(len(ids))
    return candidate_ids, len(tested_ids), rows


def _average_priors(studies: Sequence[Locus], alignment: StudyAlignment) -> np.ndarray | None:
    """Return the mean of the studies' prior weights, each scaled to a mean of 1."""
    has_prior = [study.prior is not None or study.variants.untested_prior is not None for study in studies]
    if not any(has_prior):
        return None
    weights = alignment.align_columns([study.variants.get_candidate_prior() for study in studies])[has_prior]
    return np.ma.masked_invalid(weights / np.nanmean(weights, axis=1, keepdims=True)).mean(axis=0).filled(1)


def _validate_studies(studies: Sequence[Locus], names: list[str]) -> None:
    if not 2 <= len(studies) <= MAX_STUDIES or len(set(names)) != len(studies):
        raise InputError(
            f"There are {len(studies)} studies. Give 2 to {MAX_STUDIES}, each with a name of its own."
        )
    for study, name in zip(studies, names, strict=True):
        validate_locus(study)
        if len(study.studies) > 1:
            raise InputError(f"{name} is itself several studies. Give them all in one list.")
        if study.ids is None or len(set(study.ids)) < len(study):
            raise InputError(f"Studies are joined by id. Give each variant of {name} an id of its own.")
        if not study.signed or not study.ld.has_ld.any():
            raise InputError(
                f"{name} lacks {'LD' if study.signed else 'signs'}. Each of several studies needs both."
            )
    if len({study.z.tobytes() for study in studies}) < len(studies):
        raise InputError(
            "Two of the studies have the same z, and would count twice. Give independent studies."
        )


def _validate_overlap(rows: np.ndarray, names: list[str]) -> None:
    is_listed = rows >= 0
    for is_in_study, name in zip(is_listed, names, strict=True):
        if not (is_listed[:, is_in_study].sum(axis=0) > 1).any():
            raise InputError(
                f"{name} shares no id with the other studies. Give the same variants the same ids."
            )
