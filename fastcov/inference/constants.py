"""Every constant that shapes a fit. docs/method.md derives each one, or shows what is lost without it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class ModelConstants:
    """The model's constants. Effects are on the z scale.

    Attributes:
        min_effect_sd: The narrowest component of the prior on effects. Each next one is twice as wide.
        max_effect_sd: The widest component, unless the largest |z| needs a wider one.
        lone_cause_power: A lone cause's component has a weight proportional to sd to minus this power.
        min_further_effect_sd: The narrowest component at a locus with several causes.
        prior_cause_count: The gamma prior on the rate of causes is worth this many causes,
        prior_variant_count: among this many variants.
        background_variance: The variance of each variant's polygenic effect, at `typical_sample_size` or more.
        typical_sample_size: The sample size of a study that does not state one.
        typical_panel_size: The prior sample size of a matrix that does not state one.
        typical_heterozygosity: That of a variant whose frequency is unknown.
        unseen_carrier_count: A panel is taken to lack this many carriers of each variant.
        haplotype_error: The variance that unseen carriers add to an r, relative to their share.
        measurement_error: The variance that lost information adds to an r, relative to its share.
        imputation_error: The variance of an imputed χ², relative to χ⁴ × its novelty / the panel's size.
        calibrated_error_share: The share of the error in LD that is left once the panel's samples are weighted.
        own_ld_deviation: The median frequency deviation at which a panel is half taken for the study's samples.
        outlier_probability: The prior probability that a variant's LD is unusable, or that two studies overlap.
        se_tolerance: The relative variation in 1/se² that fully measured variants show.
        complete_quantile: The quantile of 1/(se² × heterozygosity) that stands for full measurement.
        linked_r2: The r² at which a variant counts as linked to a signal's lead.
        null_chi_square: The χ² below which a variant is no candidate.
        candidate_share: A candidate also has this share of the largest χ², given some other causes.
        max_predictor_count: The maximum number of tested variants from which untested ones are imputed.
        tagging_distance: The base pairs within which a listed variant is taken to tag a cause.
        pip_standard_error: Sampling stops when no PIP has a larger Monte Carlo error.
    """

    min_effect_sd: float = 1.5
    max_effect_sd: float = 48.0
    lone_cause_power: float = 3.0
    min_further_effect_sd: float = 6.0
    prior_cause_count: float = 4.0
    prior_variant_count: float = 12_000.0
    background_variance: float = 0.009
    typical_sample_size: float = 200_000.0
    typical_panel_size: float = 500.0
    typical_heterozygosity: float = 0.2
    unseen_carrier_count: float = 2.0
    haplotype_error: float = 0.12
    measurement_error: float = 0.5
    imputation_error: float = 6.0
    calibrated_error_share: float = 0.2
    own_ld_deviation: float = 0.02
    outlier_probability: float = 0.001
    se_tolerance: float = 0.01
    complete_quantile: float = 0.9
    linked_r2: float = 0.1
    null_chi_square: float = 6.0
    candidate_share: float = 0.07
    max_predictor_count: int = 512
    tagging_distance: float = 25_000.0
    pip_standard_error: float = 0.006


DEFAULT_CONSTANTS = ModelConstants()
