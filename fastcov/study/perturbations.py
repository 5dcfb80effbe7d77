"""Changes to a locus's input that carry little or no information, and so should not change its PIPs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from fastcov.data.ld import LD
from fastcov.data.ld_numba_fns import MISSING_CALL
from fastcov.data.locus import Locus

_NULL_Z = 3.0
_TRIMMED_FRACTION = 0.2
_ADDED_FRACTION = 0.1
_DROPPED_SAMPLE_FRACTION = 0.01


@dataclass(frozen=True, eq=False)
class LocusInput:
    """The raw input of a locus, with tested and untested variants in one list, in order of position.

    Attributes:
        columns: Keywords of `Locus` that have a value for each variant. `z` is NaN at an untested one.
        case_control: The `Locus` keyword of that name.
        se_is_derived: The `Locus` keyword of that name.
        has_ld: Whether each variant has LD.
        genotypes: Samples × variants, or None for a matrix.
        matrix: The correlations, or None for genotypes.
        panel_size: The matrix's sample size, if it is known.
        in_sample: Whether the LD is declared to be the study's own.
        seed: The seed to fit with.
    """

    columns: dict[str, np.ndarray]
    case_control: bool | None
    se_is_derived: bool
    has_ld: np.ndarray
    genotypes: np.ndarray | None
    matrix: np.ndarray | None
    panel_size: int | None
    in_sample: bool
    seed: int = 0

    @classmethod
    def from_locus(cls, locus: Locus) -> Self:
        """Extract the raw input of a single-study `locus` with signed statistics."""
        ld = locus.ld.append_untested()
        case_counts = None
        if locus.n is not None and locus.case_fraction is not None:
            case_counts = locus.n * locus.case_fraction
        tested = {
            "z": locus.z,
            "se": locus.se,
            "af": locus.af,
            "info": locus.info,
            "n": locus.n,
            "n_cases": case_counts,
            "neg_log10_p": locus.neg_log10_p if locus.has_stated_p else None,
            "prior": locus.prior,
            "af_is_panels": 1.0 - locus.has_study_af,
        }
        padding = np.full(len(locus.untested_ids), np.nan)
        columns = {name: np.append(values, padding) for name, values in tested.items() if values is not None}
        columns["ids"] = np.array(locus.names(range(ld.n_variants)), dtype=object)
        genotypes = ld.get_genotypes()
        matrix = ld.matrix() if genotypes is None else None
        locus_input = cls(
            columns=columns,
            case_control=locus.case_control,
            se_is_derived=locus.se_is_derived,
            has_ld=ld.has_ld,
            genotypes=genotypes,
            matrix=matrix,
            panel_size=ld.n_people,
            in_sample=ld.in_sample,
        )
        positions = locus.variants.candidate_positions
        return locus_input.take_variants(
            np.argsort(ld.source_columns if np.isnan(positions).any() else positions, kind="stable")
        )

    def take_variants(self, indices: np.ndarray) -> Self:
        """Select the variants at `indices`."""
        return replace(
            self,
            columns={name: values[indices] for name, values in self.columns.items()},
            has_ld=self.has_ld[indices],
            genotypes=None if self.genotypes is None else self.genotypes[:, indices],
            matrix=None if self.matrix is None else self.matrix[np.ix_(indices, indices)],
        )

    def build_locus(self) -> Locus:
        """Build the `Locus` of this input."""
        ids = self.columns["ids"]
        if self.genotypes is not None:
            ld = LD.from_genotypes(self.genotypes, ids, in_sample=self.in_sample)
        else:
            assert self.matrix is not None
            ld = LD(self.matrix, ids, self.panel_size, in_sample=self.in_sample)
        tested = np.flatnonzero(~np.isnan(self.columns["z"]))
        ld = ld.align(np.where(self.has_ld[tested], tested, -1), ignored=np.flatnonzero(~self.has_ld))
        columns: dict[str, Any] = {name: values[tested] for name, values in self.columns.items()}
        return Locus(ld=ld, **columns, case_control=self.case_control, se_is_derived=self.se_is_derived)


def shuffle_rows(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput:
    """List the variants in a random order, in the statistics and in the LD."""
    return locus_input.take_variants(rng.permutation(len(locus_input.has_ld)))


def swap_alleles(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput:
    """Count the other allele at half of the variants."""
    is_swapped = rng.random(len(locus_input.has_ld)) < 0.5
    signs = np.where(is_swapped, -1, 1)
    columns = locus_input.columns | {"z": signs * locus_input.columns["z"]}
    if "af" in columns:
        columns["af"] = np.where(is_swapped, 1 - columns["af"], columns["af"])
    if locus_input.genotypes is None:
        return replace(locus_input, columns=columns, matrix=locus_input.matrix * np.outer(signs, signs))
    is_changed = is_swapped & (locus_input.genotypes != MISSING_CALL)
    return replace(
        locus_input,
        columns=columns,
        genotypes=np.where(is_changed, 2 - locus_input.genotypes, locus_input.genotypes),
    )


def shuffle_samples(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput | None:
    """List the panel's samples in a random order. A matrix has none."""
    return (
        None
        if locus_input.genotypes is None
        else replace(locus_input, genotypes=rng.permutation(locus_input.genotypes))
    )


def change_seed(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput:
    """Fit with another seed."""
    return replace(locus_input, seed=int(rng.integers(1, 2**31)))


def trim_boundaries(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput:
    """Move both boundaries inwards, by up to a fifth of the variants in all, but past no |z| of 3 or more."""
    count = len(locus_input.has_ld)
    associated = np.flatnonzero(np.abs(locus_input.columns["z"]) >= _NULL_Z)
    first = associated[0] if len(associated) else count // 2
    last = associated[-1] if len(associated) else count // 2
    max_trimmed = int(_TRIMMED_FRACTION * count)
    right_trimmed = min(count - 1 - last, max_trimmed - min(first, rng.integers(max_trimmed + 1)))
    return locus_input.take_variants(
        np.arange(min(first, max_trimmed - right_trimmed), count - right_trimmed)
    )


def thin_flanks(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput:
    """Drop the outermost variants with |z| under 3, a tenth of all at each end, and keep any stronger ones there."""
    count = len(locus_input.has_ld)
    null = np.flatnonzero(~(np.abs(locus_input.columns["z"]) >= _NULL_Z))
    count_per_end = min(int(_TRIMMED_FRACTION * count), len(null)) // 2
    return locus_input.take_variants(
        np.setdiff1d(np.arange(count), np.append(null[:count_per_end], null[::-1][:count_per_end]))
    )


def add_null_variants(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput | None:
    """Add a tenth more variants, with the frequencies of existing ones, no LD with them and no association."""
    null = np.flatnonzero(np.abs(locus_input.columns["z"]) < _NULL_Z)
    if locus_input.genotypes is None or not len(null):
        return None
    count = len(locus_input.has_ld)
    source_indices = rng.choice(null, int(_ADDED_FRACTION * count))
    extended = locus_input.take_variants(np.append(np.arange(count), source_indices))
    assert extended.genotypes is not None
    extended.genotypes[:, count:] = rng.permuted(extended.genotypes[:, count:], axis=0)
    extended.columns["ids"][count:] = [f"added null {number}" for number in range(len(source_indices))]
    return extended


def drop_samples(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput | None:
    """Drop 1% of the panel's samples."""
    if locus_input.genotypes is None:
        return None
    count = len(locus_input.genotypes)
    dropped = rng.choice(count, int(np.ceil(_DROPPED_SAMPLE_FRACTION * count)), replace=False)
    return replace(locus_input, genotypes=np.delete(locus_input.genotypes, dropped, axis=0))


def convert_to_matrix(locus_input: LocusInput, rng: np.random.Generator) -> LocusInput | None:
    """Replace the genotypes by their own matrix and its sample size, which loses the panel's frequencies."""
    if locus_input.genotypes is None:
        return None
    return replace(locus_input, genotypes=None, matrix=LD.from_genotypes(locus_input.genotypes).matrix())


class Perturbation(NamedTuple):
    """A change to a locus's input.

    Attributes:
        perturb_input: Returns the changed input, or None if the change does not apply to it.
        limit: The largest change in a PIP that it should cause, or None if it changes the evidence.
    """

    perturb_input: Callable[[LocusInput, np.random.Generator], LocusInput | None]
    limit: float | None


PERTURBATIONS = {
    "row order": Perturbation(shuffle_rows, 0.01),
    "effect allele": Perturbation(swap_alleles, 0.01),
    "sample order": Perturbation(shuffle_samples, 0.01),
    "seed": Perturbation(change_seed, 0.03),
    "trimmed boundaries": Perturbation(trim_boundaries, 0.05),
    "thinned ends": Perturbation(thin_flanks, None),
    "added null variants": Perturbation(add_null_variants, None),
    "1% of the panel dropped": Perturbation(drop_samples, None),
    "own matrix": Perturbation(convert_to_matrix, None),
}
