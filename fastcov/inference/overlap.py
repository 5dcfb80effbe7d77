"""Estimate how far studies share samples, from the correlation of their noise."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import expit, logit

from fastcov.data.arrays import subsample_evenly
from fastcov.data.locus import Locus
from fastcov.inference.constants import ModelConstants
from fastcov.inference.study_model import Study


@dataclass(frozen=True)
class Overlap:
    """The `correlation` of the noise of two `studies`, and the `probability` that shared samples cause it."""

    studies: tuple[int, int]
    correlation: float
    probability: float


def estimate_overlaps(
    locus: Locus,
    studies: list[Study],
    leads: np.ndarray,
    error_variances: list[float],
    constants: ModelConstants,
) -> tuple[Overlap, ...]:
    """Correlate each two studies' z, after whitening each by its LD and removing the signals.

    Args:
        locus: The joined studies.
        studies: Each of them.
        leads: The variants of `locus` that lead a signal in any study.
        error_variances: The variance of an r in each study's LD.
        constants: The model's constants.

    Returns:
        The overlap of each pair that has variants in common.
    """
    has_ld = locus.alignment.align_columns([study.locus.ld.has_ld for study in studies]) == 1
    by_id = np.argsort(locus.names(range(len(locus))))
    overlaps = []
    for pair in combinations(range(len(studies)), 2):
        is_shared = has_ld[list(pair)].all(axis=0)
        shared_leads = leads[is_shared[leads]]
        is_shared[leads] = False
        null_variants = subsample_evenly(by_id[is_shared[by_id]], constants.max_predictor_count // 2)
        if len(null_variants) < 2:
            continue
        rows = locus.alignment.rows[list(pair)][:, np.append(shared_leads, null_variants)]
        (first, first_rank), (second, second_rank) = (
            _whiten_statistics(studies[index], study_rows, constants)
            for index, study_rows in zip(pair, rows, strict=True)
        )
        alleles = [studies[index].locus.variants.effect_alleles for index in pair]
        if alleles[0] is not None and alleles[1] is not None:
            second *= np.where(alleles[0][rows[0]] == alleles[1][rows[1]], 1, -1)
        noise = np.array([first, second])[:, len(shared_leads) :]
        correlation = abs(noise[0] @ noise[1]) / (np.linalg.norm(noise, axis=1).prod() + np.finfo(float).tiny)
        # Studies that borrow one panel's LD share its error too, though no samples.
        explained = np.square([first[: len(shared_leads)], second[: len(shared_leads)]]).sum(axis=1)
        error = explained * np.array(error_variances)[list(pair)]
        excess = max(correlation - np.sqrt(error / (1 + error)).prod(), 0)
        rank = np.minimum(first_rank, second_rank)[len(shared_leads) :].sum()
        log_factor = -max(rank - 1, 0) / 2 * np.log(max(1 - excess**2, np.finfo(float).tiny))
        probability = expit(logit(constants.outlier_probability) + log_factor - np.log1p(rank) / 2)
        overlaps.append(Overlap(pair, float(correlation), float(probability)))
    return tuple(overlaps)


def weigh_studies(overlaps: tuple[Overlap, ...], study_count: int) -> np.ndarray:
    """Give the power of each study's Bayes factor, such that shared samples count once."""
    multiplicity = np.ones(study_count)
    for overlap in overlaps:
        multiplicity[list(overlap.studies)] += overlap.probability * overlap.correlation
    return 1 / multiplicity


def _whiten_statistics(
    study: Study, variants: np.ndarray, constants: ModelConstants
) -> tuple[np.ndarray, np.ndarray]:
    """Each variant's standardised z given those before it, and the share of that which is not the ridge."""
    matrix = study.locus.ld.matrix(variants)
    ridge = constants.linked_r2 / 2
    try:
        factor = np.linalg.cholesky(matrix + ridge * np.eye(len(matrix)))
    except np.linalg.LinAlgError:  # the matrix is indefinite
        ridge -= np.linalg.eigvalsh(matrix)[0]
        factor = np.linalg.cholesky(matrix + ridge * np.eye(len(matrix)))
    whitened = solve_triangular(factor, study.statistics.z[variants], lower=True)
    return whitened, (1 - ridge / factor.diagonal() ** 2) ** 2
