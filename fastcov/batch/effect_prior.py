"""Learn the prior on effects from a run's loci. Every shard reads the whole file, and so learns the same one."""

import numpy as np

from fastcov.batch.loci import Site
from fastcov.data.pvalues import convert_p_to_z_threshold
from fastcov.inference.learned_effects import MIN_LOCI, learn_effect_weights
from fastcov.inference.prior import build_effect_mixture
from fastcov.inference.selection import GENOME_WIDE
from fastcov.io import Sumstats
from fastcov.output.run_info import LearnedEffects
from fastcov.pipeline.settings import Settings


def learn_effect_prior(
    settings: Settings, sumstats: Sumstats, sites: list[Site], threshold: float | None = None
) -> LearnedEffects | None:
    """Learn the weights of the mixture from each locus's largest |z|.

    Args:
        settings: The run's settings.
        sumstats: The statistics.
        sites: The loci.
        threshold: The P at which they were found. Only loci that pass it count, since nothing says how the others
            were chosen.

    Returns:
        The prior, or None if the loci are too few or the user set a prior.
    """
    if len(sites) < MIN_LOCI:
        return None
    selected_at = settings.selected_at if isinstance(settings.selected_at, float) else GENOME_WIDE
    min_z = convert_p_to_z_threshold(threshold or selected_at)
    peaks = np.array([_find_max_abs_z(sumstats, site) for site in sites])
    return learn_prior_from_peaks(settings, peaks[(peaks > min_z) & np.isfinite(peaks)], min_z)


def learn_prior_from_peaks(
    settings: Settings, peaks: np.ndarray, min_z: np.ndarray | float
) -> LearnedEffects | None:
    """Learn the weights of the mixture from selected loci.

    Args:
        settings: The run's settings.
        peaks: The largest |z| of each locus.
        min_z: The |z| that selected the loci: one value, or one for each.

    Returns:
        The prior, or None if the loci are too few or the user set a prior.
    """
    if settings.prior_sd is not None or settings.effect_weights is not None or len(peaks) < MIN_LOCI:
        return None
    return LearnedEffects(
        loci=len(peaks),
        sds=build_effect_mixture().sds.round(6).tolist(),
        weights=list(learn_effect_weights(peaks, min_z)),
    )


def _find_max_abs_z(sumstats: Sumstats, site: Site) -> float:
    rows = sumstats.select_rows(region=site.region, trait=site.trait).table
    return np.abs(rows["z"].to_numpy()[site.is_owned(rows["position"].to_numpy())]).max(initial=0)
