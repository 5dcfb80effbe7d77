"""Which allele a study's frequencies refer to, to judge by a panel's.

The loader decides for a file, with `infer_frequency_allele`, and the locus carries its verdict as `af_allele`. Only
a locus that was built from arrays without `af_allele` is left to `find_nearest_frequency_allele`.
"""

from enum import StrEnum

import numpy as np

MIN_INFORMATIVE_VARIANTS = 5
MIN_AGREEMENT = 0.9  # the fraction of informative variants that establishes an orientation
FREQUENCY_TOLERANCE = 0.1  # within this of 0.5, a frequency fits either allele


class FrequencyAllele(StrEnum):
    """The allele that a column of frequencies refers to."""

    EFFECT = "effect"
    OTHER = "other"
    MINOR = "minor"


def infer_frequency_allele(af: np.ndarray, panel_af: np.ndarray) -> FrequencyAllele | None:
    """Infer which allele a file's frequencies refer to.

    Args:
        af: The file's frequencies.
        panel_af: The panel's frequencies of the effect alleles.

    Returns:
        The allele, or None if too few variants are informative or they disagree.
    """
    # The others differ in ancestry, or are different variants.
    has_similar_maf = compute_maf_difference(af, panel_af) < FREQUENCY_TOLERANCE
    votes = compute_orientation_votes(af, panel_af)[has_similar_maf]
    agreement = compute_agreement(votes, MIN_INFORMATIVE_VARIANTS)
    if agreement >= MIN_AGREEMENT:
        return FrequencyAllele.EFFECT
    if agreement < MIN_AGREEMENT and not (af > 0.5).any():  # false for NaN
        return FrequencyAllele.MINOR
    if agreement <= 1 - MIN_AGREEMENT:
        return FrequencyAllele.OTHER
    return None


def find_nearest_frequency_allele(af: np.ndarray, panel_af: np.ndarray) -> FrequencyAllele:
    """Find the allele that brings frequencies nearest a panel's, however weak the evidence is.

    Args:
        af: The study's frequencies, without NaN.
        panel_af: The panel's frequencies of the effect alleles, without NaN.

    Returns:
        The allele.
    """
    alleles = [allele for allele in FrequencyAllele if allele != FrequencyAllele.MINOR or (af <= 0.5).all()]
    return min(alleles, key=lambda allele: np.abs(orient_frequencies(af, panel_af, allele) - panel_af).sum())


def orient_frequencies(af: np.ndarray, panel_af: np.ndarray, allele: FrequencyAllele) -> np.ndarray:
    """Convert frequencies to those of the effect allele.

    Args:
        af: The study's frequencies.
        panel_af: The panel's frequencies of the effect alleles, which show whether those are the minor ones.
        allele: The allele that `af` refers to.

    Returns:
        The effect alleles' frequencies.
    """
    is_flipped = panel_af > 0.5 if allele == FrequencyAllele.MINOR else allele == FrequencyAllele.OTHER
    return np.where(is_flipped, 1 - af, af)


def compute_orientation_votes(af: np.ndarray, panel_af: np.ndarray) -> np.ndarray:
    """Compare the sides of 0.5 that two frequencies are on.

    Args:
        af: A study's frequencies.
        panel_af: A panel's frequencies of the same variants.

    Returns:
        1 for the same side and −1 for opposite sides; 0 if either is near 0.5, or NaN.
    """
    is_informative = (np.abs(af - 0.5) > FREQUENCY_TOLERANCE) & (np.abs(panel_af - 0.5) > FREQUENCY_TOLERANCE)
    return is_informative * np.where((af > 0.5) == (panel_af > 0.5), 1, -1)


def compute_agreement(votes: np.ndarray, min_count: int = 1) -> float:
    """Tally votes.

    Args:
        votes: What `compute_orientation_votes` returned.
        min_count: The minimum number of nonzero votes.

    Returns:
        The fraction of the nonzero votes that are positive, or NaN if they are too few.
    """
    count = np.count_nonzero(votes)
    return np.count_nonzero(votes > 0) / count if count >= min_count else np.nan


def compute_maf_difference(af: np.ndarray, panel_af: np.ndarray) -> np.ndarray:
    """Compare frequencies, whichever allele each refers to.

    Args:
        af: A study's frequencies.
        panel_af: A panel's frequencies of the same variants.

    Returns:
        The absolute difference between the minor allele frequencies.
    """
    return np.abs(np.minimum(af, 1 - af) - np.minimum(panel_af, 1 - panel_af))
