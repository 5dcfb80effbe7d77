"""The rank prior: if prior weights are Dirichlet, how often is the variant with the k-th largest causal?"""

from collections.abc import Callable

import numpy as np
from scipy import special

from fastcov.data import validation
from fastcov.data.validation import Rng
from fastcov.errors import InputError

_MIN_ALPHA = 1e-6
_MAX_ALPHA = 1e6
_LOG_RANGE = 40.0  # a term this far below the largest, on the log scale, is lost in float64
_RANKS_PER_BLOCK = 256
_WEIGHTS_PER_BLOCK = 2**18


def rank_prior(n_variants: int, alpha: float = 1.0) -> np.ndarray:
    """Find the chance that each rank is causal, when the prior weights are Dirichlet.

    Args:
        n_variants: The number of variants.
        alpha: The Dirichlet parameter. A small one favours a few variants, and a large one is nearly flat.

    Returns:
        The chances, best rank first. They sum to 1.

    >>> rank_prior(50)[:3].round(5)
    array([0.08998, 0.06998, 0.05998])
    """
    n_variants = validation.validate_count("n_variants", n_variants)
    alpha = _validate_alpha(alpha)
    if alpha == 1:
        means = np.cumsum(1 / np.arange(n_variants, 0, -1))[::-1]
    else:
        means = _compute_gamma_order_means(n_variants, alpha)
    return means / means.sum()


def draw_dirichlet(n_variants: int, n_draws: int = 1, *, alpha: float = 1.0, rng: Rng = None) -> np.ndarray:
    """Draw prior weights from a symmetric Dirichlet distribution.

    Args:
        n_variants: The number of variants.
        n_draws: The number of draws.
        alpha: The Dirichlet parameter. A small one favours a few variants, and a large one is nearly flat.
        rng: A seed or a NumPy generator. The default is the seed 0.

    Returns:
        Draws × variants. Each row sums to 1.
    """
    alphas = np.full(validation.validate_count("n_variants", n_variants), _validate_alpha(alpha))
    return validation.make_generator(rng).dirichlet(alphas, validation.validate_count("n_draws", n_draws))


def draw_rank_priors(n_variants: int, n_draws: int = 1, *, alpha: float = 1.0, rng: Rng = None) -> np.ndarray:
    """Draw a fresh rank prior for each row of `reweight`. Their mean is `rank_prior`.

    Args:
        n_variants: The number of variants.
        n_draws: The number of draws.
        alpha: The Dirichlet parameter. A small one favours a few variants, and a large one is nearly flat.
        rng: A seed or a NumPy generator. The default is the seed 0.

    Returns:
        Draws × ranks: Dirichlet weights, largest first.
    """
    priors = draw_dirichlet(n_variants, n_draws, alpha=alpha, rng=rng)
    np.negative(priors, out=priors).sort(axis=1)
    return np.negative(priors, out=priors)


def draw_variant(
    n_variants: int, n_draws: int = 1, *, variant: int = 0, alpha: float = 1.0, rng: Rng = None
) -> np.ndarray:
    """Draw prior weights and then a causal variant by them, and see if it is a given variant.

    Args:
        n_variants: The number of variants.
        n_draws: The number of draws.
        variant: That variant's index.
        alpha: The Dirichlet parameter. A small one favours a few variants, and a large one is nearly flat.
        rng: A seed or a NumPy generator. The default is the seed 0.

    Returns:
        True or False for each draw.
    """
    index = validation.validate_count("variant", variant, minimum=0)
    if index >= validation.validate_count("n_variants", n_variants):
        raise InputError(f"`variant` is {variant}. It must be an index from 0 to {n_variants - 1}.")
    return _draw_causal_statistics(lambda _, causal: causal, n_variants, n_draws, alpha, rng) == variant


def draw_top(n_variants: int, n_draws: int = 1, *, alpha: float = 1.0, rng: Rng = None) -> np.ndarray:
    """Draw prior weights and then a causal variant by them, and see if it has the largest weight.

    Args:
        n_variants: The number of variants.
        n_draws: The number of draws.
        alpha: The Dirichlet parameter. A small one favours a few variants, and a large one is nearly flat.
        rng: A seed or a NumPy generator. The default is the seed 0.

    Returns:
        True or False for each draw.
    """
    return draw_rank(n_variants, n_draws, alpha=alpha, rng=rng) == 0


def draw_rank(n_variants: int, n_draws: int = 1, *, alpha: float = 1.0, rng: Rng = None) -> np.ndarray:
    """Draw prior weights and then a causal variant by them, and give its rank.

    Args:
        n_variants: The number of variants.
        n_draws: The number of draws.
        alpha: The Dirichlet parameter. A small one favours a few variants, and a large one is nearly flat.
        rng: A seed or a NumPy generator. The default is the seed 0.

    Returns:
        For each draw, that rank: 0 for the largest weight.
    """
    return _draw_causal_statistics(_compute_causal_rank, n_variants, n_draws, alpha, rng)


def _validate_alpha(alpha: float) -> float:
    if not _MIN_ALPHA <= validation.validate_positive("alpha", alpha) <= _MAX_ALPHA:
        raise InputError(
            f"`alpha` is {alpha!r}. Give a value from {_MIN_ALPHA:g}, where the first rank has nearly all the weight,"
            f" to {_MAX_ALPHA:g}, where the prior is flat."
        )
    return float(alpha)


def _compute_causal_rank(weights: np.ndarray, causal: np.ndarray) -> np.ndarray:
    return np.count_nonzero(weights > np.take_along_axis(weights, causal[:, None], axis=1), axis=1)


def _draw_causal_statistics(
    compute_statistic: Callable[[np.ndarray, np.ndarray], np.ndarray],
    n_variants: int,
    n_draws: int,
    alpha: float,
    rng: Rng,
) -> np.ndarray:
    """Return `compute_statistic(weights, causal variants)` of each draw, with only one block of weights in memory."""
    generator = validation.make_generator(rng)
    statistics = np.empty(validation.validate_count("n_draws", n_draws), dtype=np.intp)
    step = max(1, _WEIGHTS_PER_BLOCK // validation.validate_count("n_variants", n_variants))
    for start in range(0, n_draws, step):
        weights = draw_dirichlet(n_variants, min(step, n_draws - start), alpha=alpha, rng=generator)
        is_before_causal = weights[:, :-1].cumsum(axis=1) <= generator.random((len(weights), 1))
        statistics[start : start + step] = compute_statistic(
            weights, np.count_nonzero(is_before_causal, axis=1)
        )
    return statistics


def _compute_gamma_order_means(n: int, alpha: float) -> np.ndarray:
    """Compute the mean k-th largest of n Gamma(alpha) variables, for every k.

    That is the mean of the Gamma quantile at u ~ Beta(n + 1 − k, k). Over logit(u) each integrand is
    smooth and unimodal, so the trapezoid rule converges geometrically, and all ranks share the costly quantiles.
    """
    logits, widths = _build_quadrature_nodes(n + 1 / alpha)
    log_below = special.log_expit(logits)
    log_above = special.log_expit(-logits)
    shared_log_terms = _compute_log_gamma_quantile(alpha, log_below, log_above) + np.log(widths)

    def compute_log_terms(ranks: np.ndarray, nodes: slice) -> np.ndarray:
        k = ranks[:, None]
        log_beta = (n + 1 - k) * log_below[nodes] + k * log_above[nodes] - special.betaln(n + 1 - k, k)
        return log_beta + shared_log_terms[nodes]

    means = []
    for ranks in np.array_split(np.arange(1.0, n + 1), -(-n // _RANKS_PER_BLOCK)):
        # The modes lie in order of rank, so the first and last ranks bound the non-negligible nodes.
        boundary_terms = compute_log_terms(ranks[[0, -1]], slice(None))
        active_nodes = np.flatnonzero(
            (boundary_terms > boundary_terms.max(axis=1, keepdims=True) - _LOG_RANGE).any(axis=0)
        )
        means.append(
            np.exp(compute_log_terms(ranks, slice(active_nodes[0], active_nodes[-1] + 1))).sum(axis=1)
        )
    return np.concatenate(means)


def _build_quadrature_nodes(sharpness: float) -> tuple[np.ndarray, np.ndarray]:
    """Return logits and their widths, densest at 0, where an integrand's standard deviation is 2 / √sharpness."""
    step = 0.5 / np.sqrt(sharpness + 1000)
    half_range = np.arcsinh((_LOG_RANGE + np.log(sharpness + 1)) / 2)
    uniform_grid = step * np.arange(-int(half_range / step), int(half_range / step) + 1)
    return 2 * np.sinh(uniform_grid), 2 * np.cosh(uniform_grid) * step


def _compute_log_gamma_quantile(alpha: float, log_below: np.ndarray, log_above: np.ndarray) -> np.ndarray:
    is_lower_tail = log_below < log_above
    quantile = np.empty_like(log_below)
    quantile[is_lower_tail] = special.gammaincinv(alpha, np.exp(log_below[is_lower_tail]))
    quantile[~is_lower_tail] = special.gammainccinv(alpha, np.exp(log_above[~is_lower_tail]))
    # Where the quantile would underflow, the distribution function is x^α / Γ(α + 1).
    near_zero = (log_below + special.gammaln(alpha + 1)) / alpha
    return np.log(quantile, out=near_zero, where=quantile > 1e-100)
