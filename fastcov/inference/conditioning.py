"""Each tested variant's statistic given some leads, as a joint regression would report it."""

from dataclasses import dataclass

import numpy as np

from fastcov.data.ld_backends import make_definite
from fastcov.inference.conditional_numba_fns import MIN_RESIDUAL_SHARE, MIN_VARIANCE
from fastcov.inference.constants import ModelConstants
from fastcov.inference.reference import compute_unseen_share
from fastcov.inference.study_model import LDAssessment, Study


@dataclass(frozen=True, eq=False)
class ConditionalStatistics:
    """The tested variants given some leads.

    Attributes:
        z: Of the same kind as the file's, with the LD taken as exact.
        normal_z: The z that has the same P, which differs for t statistics.
        se_ratio: The standard error of the joint effect over that of the marginal one.
        residual_variance: The share of the variant's variance that the leads leave.
        is_distinct: Whether the variant has usable LD that tells it from the leads.
        inflation: The factor by which error in the LD multiplies the noise of z.
    """

    z: np.ndarray
    normal_z: np.ndarray
    se_ratio: np.ndarray
    residual_variance: np.ndarray
    is_distinct: np.ndarray
    inflation: float


def condition_on_leads(
    study: Study, assessment: LDAssessment, leads: np.ndarray, constants: ModelConstants
) -> ConditionalStatistics:
    """Regress the tested variants `leads`, which must have LD, out of a study's statistics.

    Args:
        study: The study.
        assessment: The accuracy of its LD.
        leads: The variants to condition on.
        constants: The model's constants.

    Returns:
        The statistics of all its tested variants.
    """
    statistics = study.statistics
    z = statistics.z
    rows = study.locus.ld.rows(leads, dtype=np.float64)
    if not study.locus.signed:  # those of the LD with the first lead
        z = np.copysign(z, rows[0])
    whitener = np.linalg.inv(np.linalg.cholesky(make_definite(rows[:, leads])))
    loadings = whitener @ rows
    whitened = whitener @ z[leads]
    explained = float(whitened @ whitened)
    unseen_share = compute_unseen_share(study.frequencies.heterozygosity, assessment.inverse_size, constants)
    ridge = unseen_share + 1 - statistics.information + MIN_VARIANCE
    ridge = (ridge + np.square(whitener.T @ loadings).T @ ridge[leads]) * np.square(loadings).sum(axis=0)
    exact_variance = np.abs(1 - np.square(loadings).sum(axis=0))
    variance = np.minimum(exact_variance + ridge, 1)
    residual_share = max(1 - explained * statistics.inverse_sample_size, MIN_RESIDUAL_SHARE)
    linear_z = (z - whitened @ loadings) / np.sqrt(variance * residual_share)
    curvature = statistics.curvature
    unexplained = np.maximum(1 - curvature * linear_z**2, MIN_RESIDUAL_SHARE)
    return ConditionalStatistics(
        z=linear_z / np.sqrt(unexplained),
        normal_z=np.copysign(np.sqrt(-np.log(unexplained) / curvature), linear_z) if curvature else linear_z,
        se_ratio=np.sqrt((1 + curvature * study.locus.z**2) * residual_share * unexplained / variance),
        residual_variance=variance,
        is_distinct=(exact_variance > ridge) & assessment.is_usable,
        inflation=float(np.sqrt(1 + explained * assessment.error_variance / residual_share)),
    )
