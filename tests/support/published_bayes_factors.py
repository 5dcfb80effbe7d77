"""Tables in the layouts of the eQTL Catalogue and FinnGen, from Wakefield's formula and not from fastcov."""

import numpy as np
import polars as pl
from scipy.special import softmax

EFFECT_COUNT = 10
PRIOR_VARIANCE = 50.0  # on the scale of z


def compute_log_bayes_factors(signal_z):
    """Return `EFFECT_COUNT` rows. Those after the rows of `signal_z` are 0, as SuSiE leaves its unused effects."""
    signal_z = np.atleast_2d(signal_z)
    shrinkage = PRIOR_VARIANCE / (1 + PRIOR_VARIANCE)
    log_bayes_factors = np.zeros((EFFECT_COUNT, signal_z.shape[1]))
    log_bayes_factors[: len(signal_z)] = (np.log(1 - shrinkage) + shrinkage * signal_z**2) / 2
    return log_bayes_factors


def _number_columns(prefix, matrix):
    return {f"{prefix}{number}": row for number, row in enumerate(matrix, 1)}


def make_catalogue_table(trait, chromosome, positions, signal_z, ref="G", alt="A"):
    return pl.DataFrame(
        {
            "molecular_trait_id": trait,
            "region": f"chr{chromosome}:{min(positions) - 1000}-{max(positions) + 1000}",
            "variant": [f"chr{chromosome}_{position}_{ref}_{alt}" for position in positions],
            "chromosome": str(chromosome),
            "position": positions,
            **_number_columns("lbf_variable", compute_log_bayes_factors(signal_z)),
        }
    )


def make_finngen_table(trait, chromosome, positions, z, se=0.01, ref="G", alt="A"):
    """One signal, whose `z` is of `alt`."""
    log_bayes_factors = compute_log_bayes_factors(z)
    alphas = softmax(log_bayes_factors, axis=1)
    shrinkage = PRIOR_VARIANCE / (1 + PRIOR_VARIANCE)
    first_moments = np.zeros_like(alphas)
    first_moments[0] = shrinkage * z * se
    second_moments = first_moments**2
    second_moments[0] += shrinkage * se**2
    means = alphas * first_moments
    return pl.DataFrame(
        {
            "trait": trait,
            "region": f"chr{chromosome}:{min(positions)}-{max(positions)}",
            "v": [f"{chromosome}:{position}:{ref}:{alt}" for position in positions],
            "rsid": [f"chr{chromosome}_{position}_{ref}_{alt}" for position in positions],
            "chromosome": f"chr{chromosome}",
            "position": positions,
            "allele1": ref,
            "allele2": alt,
            "maf": 0.3,
            "beta": z * se,
            "se": se,
            "mean": means.sum(axis=0),
            "prob": alphas[0],
            "cs": -1,
            "cs_specific_prob": None,
            "mean_99": means.sum(axis=0),
            "sd_99": 0.0,
            **_number_columns("alpha", alphas),
            **_number_columns("mean", means),
            **_number_columns("sd", np.sqrt(alphas * second_moments - means**2)),
            **_number_columns("lbf_variable", log_bayes_factors),
        }
    )
