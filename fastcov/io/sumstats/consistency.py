"""Cross-checks between the redundant statistics of a file.

The checks take rows of the evidence table, which `effects.py` builds:

- `beta`, `se` and `interval_se`, the standard error that the confidence interval implies;
- `neg_log10_p`;
- |z| from each source: `z_reported`, `z_from_chisq`, `z_wald` (beta / se), `z_from_p`, `z_from_score` and
  `z_from_interval`.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from fastcov.data.pvalues import convert_t_to_z, convert_z_to_neg_log10_p
from fastcov.errors import InputError

# −log10 of the values at which programs clamp P: the smallest doubles, and ten times one of them in REGENIE.
_DOUBLE_PRECISION_FLOORS = np.array([306.65, 307.65, 323.31])
_OTHER_FLOORS = np.array([15.65, 15.95, 37.93, 44.85, 99])  # R's 2.2e-16, and the smallest singles
_MIN_VALUES_FOR_PRECISION = 20
_MAX_SAMPLE_ROWS = 2000


def sample_rows(table: pl.DataFrame) -> pl.DataFrame:
    """Subsample a table, so that checks take constant time.

    Args:
        table: Any table.

    Returns:
        At most 2,000 evenly spaced rows.
    """
    return table[np.arange(0, table.height, table.height // _MAX_SAMPLE_ROWS + 1)]


def _get_arrays(rows: pl.DataFrame, *names: str) -> list[np.ndarray]:
    return [rows[name].to_numpy() for name in names]


def check_labels(sample: pl.DataFrame, source_headers: Mapping[str, str]) -> None:
    """Reject odds ratios that are labelled as beta, and variances that are labelled as se.

    Args:
        sample: A sample of the evidence table.
        source_headers: The header that each canonical column was read from.
    """
    beta, se, z_reported, z_from_p = _get_arrays(sample, "beta", "se", "z_reported", "z_from_p")
    expected_z = np.where(np.isfinite(z_from_p), z_from_p, z_reported)
    is_comparable = _find_comparable_rows(expected_z, beta / se)

    def is_consistent(z: np.ndarray) -> bool:
        if not is_comparable.any():
            return False
        tolerance = 0.03 + 0.1 * expected_z[is_comparable]
        return bool(np.mean(np.abs(np.abs(z) - expected_z)[is_comparable] <= tolerance) > 0.6)

    if is_consistent(beta / se):
        return
    effects = beta[np.isfinite(beta)]
    is_centred_on_one = len(effects) >= 20 and effects.min() > 0 and 0.9 < np.median(effects) < 1.1
    if "beta" in source_headers and (is_centred_on_one or is_consistent(np.log(beta) / se)):
        raise InputError(
            f"Column {source_headers['beta']} holds odds ratios, not their logarithms. "
            f"Pass `columns` odds_ratio={source_headers['beta']}."
        )
    if "se" in source_headers and is_consistent(beta / np.sqrt(se)):
        raise InputError(
            f"Column {source_headers['se']} holds variances, not standard errors: only then does it agree with the "
            f"p-values or z. Pass `columns` variance={source_headers['se']}."
        )


def is_se_of_odds_ratio(strong_rows: pl.DataFrame) -> bool:
    """Test whether `se` is of the odds ratio, and so OR times the standard error of its logarithm.

    Args:
        strong_rows: The strongly associated rows of the evidence table.

    Returns:
        True if rescaling `se` at least halves the error in z in over 70% of 3 or more rows.
    """
    expected_z = pl.coalesce(
        "z_from_p", "z_reported", "z_from_chisq", pl.col("beta").abs() / pl.col("interval_se")
    )
    errors = strong_rows.select(
        unscaled=pl.col("z_wald") - expected_z, scaled=pl.col("z_wald") * pl.col("beta").exp() - expected_z
    )
    errors = errors.filter(pl.all_horizontal(pl.all().is_finite())).select(pl.all().abs())
    return errors.height >= 3 and (errors["scaled"] < errors["unscaled"] / 2).sum() > 0.7 * errors.height


def describe_disagreement(
    sample: pl.DataFrame, source: str, reference: str, tolerance: np.ndarray | float = 0
) -> str | None:
    """Test whether two sources of |z| differ in most rows, and so cannot come from one test.

    Args:
        sample: A sample of the evidence table.
        source: The column of |z| to test.
        reference: The column of |z| to compare it with.
        tolerance: The rounding error of `source` in each row.

    Returns:
        A clause that describes the difference, or None if they agree.
    """
    abs_z, expected_z = _get_arrays(sample, source, reference)
    is_comparable = _find_comparable_rows(expected_z, abs_z)
    max_t = np.sqrt(20 * np.expm1(expected_z**2 / 20))  # about the t of this z on 20 degrees of freedom
    is_too_small = abs_z + tolerance < 0.75 * expected_z - 0.1
    is_too_large = abs_z - tolerance > 1.25 * max_t + 0.1
    is_discordant = is_comparable & (is_too_small | is_too_large)
    if is_comparable.sum() < 3 or is_discordant.sum() <= is_comparable.sum() / 2:
        return None
    row = int(is_discordant.argmax())
    return (
        f"in {is_discordant.sum() / is_comparable.sum():.0%} of rows: in row {sample['row'][row] + 1} they mean |z| = "
        f"{abs_z[row]:.3g} and {expected_z[row]:.3g}"
    )


def _find_comparable_rows(expected_z: np.ndarray, observed_z: np.ndarray) -> np.ndarray:
    """Mask the rows in which to compare two z. Prefer moderate values, where t is near z and P has no floor."""
    is_comparable = np.isfinite(expected_z) & np.isfinite(observed_z) & (expected_z > 0.3)
    is_moderate = is_comparable & (expected_z < 4)
    return is_moderate if is_moderate.sum() >= 5 else is_comparable


def count_p_contradictions(strong_rows: pl.DataFrame, source: str, degrees_of_freedom: float) -> int:
    """Count the rows in which P differs from that of |z| by more than rounding and a t-test explain.

    Args:
        strong_rows: The strongly associated rows of the evidence table.
        source: The column of |z| to test.
        degrees_of_freedom: Those of the t-test, or infinity for a z-test.

    Returns:
        The number of rows.
    """
    rows = strong_rows.filter(pl.col("neg_log10_p").is_finite())
    abs_z, neg_log10_p = _get_arrays(rows, source, "neg_log10_p")
    tolerance = 0.31 + 0.005 * neg_log10_p  # P may have one digit, and its logarithm three
    # Halve the degrees of freedom, since some variants are tested in fewer samples.
    lower_bound = convert_z_to_neg_log10_p(convert_t_to_z(abs_z, degrees_of_freedom / 2)) - tolerance
    upper_bound = convert_z_to_neg_log10_p(abs_z) + tolerance
    return int(((neg_log10_p > upper_bound) | (neg_log10_p < lower_bound)).sum())


def estimate_degrees_of_freedom(rows: pl.DataFrame, source: str) -> float:
    """Find the t-test that converts a statistic to the file's P values.

    The strongest row determines the estimate, and the other rows must confirm it.

    Args:
        rows: Rows of the evidence table.
        source: The column of |z| that may be |t|.

    Returns:
        The degrees of freedom, or infinity if no t-test fits.
    """
    rows = rows.filter(pl.col(source).is_finite(), pl.col("z_from_p").is_between(1, 1e9))
    statistic, z_from_p = _get_arrays(rows, source, "z_from_p")
    if not len(statistic):
        return np.inf
    top_index = z_from_p.argmax()
    if statistic[top_index] <= z_from_p[top_index]:
        return np.inf
    grid = np.geomspace(5, 1e8, 400)
    estimate = float(np.interp(z_from_p[top_index], convert_t_to_z(statistic[top_index], grid), grid))
    z_errors = np.abs(statistic - z_from_p)
    t_errors = np.abs(convert_t_to_z(statistic, estimate) - z_from_p)
    tie_count = (z_from_p == z_from_p[top_index]).sum()
    next_indices = np.argsort(-z_from_p)[tie_count:][:20]
    fits_strong_rows = t_errors[next_indices].sum() < z_errors[next_indices].sum() / 2
    # Firth and saddlepoint corrections do not change the P of weak rows, and a t-test does.
    is_worse = (t_errors > z_errors + 0.002)[z_from_p < 2]
    fits_weak_rows = is_worse.sum() <= 0.6 * len(is_worse)
    return estimate if fits_strong_rows and fits_weak_rows else np.inf


def find_p_floor(strong_rows: pl.DataFrame) -> float:
    """Detect that a program clamped P, so that the strongest variants tie.

    Perfect proxies also tie, so the tie must be at a typical floor, or among variants whose effects differ.

    Args:
        strong_rows: The strongly associated rows of the evidence table.

    Returns:
        −log10 of the floor, or infinity if there is none.
    """
    neg_log10_p = strong_rows["neg_log10_p"].filter(strong_rows["neg_log10_p"].is_finite()).to_numpy()
    if not len(neg_log10_p):
        return np.inf
    maximum = neg_log10_p.max()
    if np.abs(maximum - _DOUBLE_PRECISION_FLOORS).min() < 0.05:
        return maximum

    mantissas = 10 ** (np.ceil(neg_log10_p) - neg_log10_p)
    has_several_digits = len(neg_log10_p) >= 5 and not np.allclose(mantissas, mantissas.round())
    is_round = abs(maximum - round(maximum)) < 1e-9 and (round(maximum) % 10 == 0 or maximum >= 300)
    has_whole_mantissa = np.isclose(mantissas[neg_log10_p == maximum][0] % 1, [0, 1]).any()
    is_round |= has_whole_mantissa and not np.allclose(mantissas, mantissas.round(2))
    is_typical_floor = has_several_digits and (is_round or np.abs(maximum - _OTHER_FLOORS).min() < 0.01)

    tied_rows = strong_rows.filter(pl.col("neg_log10_p") == maximum)
    other_z = pl.coalesce("z_reported", "z_from_chisq", "z_wald", "z_from_score", "z_from_interval")
    tied_z = tied_rows.select(other_z).to_series().drop_nulls().to_numpy()
    if len(tied_z):
        exceeds_p = tied_z.max() > tied_rows["z_from_p"][0] + 0.1
        is_floor = exceeds_p and (is_typical_floor or np.ptp(tied_z) > 0.3)
    else:
        effects = tied_rows["beta"].drop_nulls().abs().to_numpy()
        effects_differ = (
            has_several_digits
            and tied_rows.height >= 3
            and len(effects)
            and np.ptp(effects) > 0.1 * effects.max()
        )
        is_floor = maximum > 7 and ((is_typical_floor and tied_rows.height >= 2) or effects_differ)
    return maximum if is_floor else np.inf


def estimate_rounding_error(values: np.ndarray, sample: np.ndarray) -> np.ndarray:
    """Bound the rounding error of values, from the decimals and significant digits of their column.

    Args:
        values: The values.
        sample: A sample of their column.

    Returns:
        The maximum absolute error of each value; zeros if `sample` is too small.
    """
    sample = np.abs(sample[np.isfinite(sample) & (sample != 0)])
    if len(sample) < _MIN_VALUES_FOR_PRECISION:
        return np.zeros(len(values))
    significant_digit_step = _find_decimal_step(sample / _compute_magnitude(sample), 3) * _compute_magnitude(
        values
    )
    return np.nan_to_num(np.maximum(_find_decimal_step(sample, 6), significant_digit_step) / 2)


def _find_decimal_step(numbers: np.ndarray, max_decimals: int) -> float:
    """Return the largest of 1, 0.1, 0.01, ... of which all `numbers` are multiples, or 0."""
    for step in 10.0 ** -np.arange(max_decimals + 1):
        if np.abs(numbers / step - (numbers / step).round()).max() < 1e-6:
            return step
    return 0


def _compute_magnitude(numbers: np.ndarray) -> np.ndarray:
    return 10 ** np.floor(np.log10(np.abs(numbers)))
