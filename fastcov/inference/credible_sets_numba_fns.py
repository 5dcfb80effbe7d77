"""Credible sets of many rows of posteriors."""

from fastcov.kernels.jit import Array, Out, kernel


@kernel
def fill_set_sizes(sorted_rows: Array, thresholds: Array, split_ties: bool, size: Out, claimed: Out) -> None:
    """Accumulate each row from its largest value until the sum exceeds each threshold.

    Args:
        sorted_rows: Rows of posteriors, each in ascending order.
        thresholds: The sums to exceed, in ascending order.
        split_ties: Whether tied variants enter one by one.
        size: Receives the set sizes, as rows × thresholds.
        claimed: Receives their sums, in the same shape.
    """
    variant_count = sorted_rows.shape[1]
    for i in range(len(sorted_rows)):
        row = sorted_rows[i]
        start = variant_count - 1
        total = row[start]
        for t in range(len(thresholds)):
            while start > 0 and row[start - 1] > 0:
                is_tied = not split_ties and row[start - 1] >= row[start] * (1 - 1e-12)
                if total > thresholds[t] and not is_tied:
                    break
                start -= 1
                total += row[start]
            size[i, t] = variant_count - start
            claimed[i, t] = min(total, 1.0)


@kernel
def fill_preceding_mass(pp: Array, variants: Array, out: Out) -> None:
    """Sum the posteriors that are larger than those of some variants.

    Args:
        pp: Rows of posteriors.
        variants: A row of variant indices for each.
        out: Receives the sums, in the shape of `variants`.
    """
    for i in range(len(pp)):
        for column in range(variants.shape[1]):
            probability = pp[i, variants[i, column]]
            total = 0.0
            for k in range(pp.shape[1]):
                total += pp[i, k] if pp[i, k] > probability else 0.0
            out[i, column] = min(total, 1.0)
