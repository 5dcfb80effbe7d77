"""Turn users' arguments into arrays, with errors that name the argument and the variant."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from fastcov.errors import InputError

type Ids = Sequence[str] | np.ndarray | None
Rng = int | np.random.Generator | np.random.SeedSequence | None


def as_float_array(name: str, values: ArrayLike, order: Literal["C", "K"] = "C") -> np.ndarray:
    """Convert an argument to float64. Masked entries become NaN.

    Args:
        name: How the error message refers to the argument.
        values: The argument.
        order: The memory layout, as for `np.asarray`.

    Returns:
        An array, which is a copy only if the conversion needs one.
    """
    try:
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values, dtype=np.float64, order=order)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers only: {error}.") from error


def as_float_rows(name: str, values: ArrayLike) -> np.ndarray:
    """Convert an argument that must be one row of variants, or a matrix of rows.

    Args:
        name: How the error message refers to the argument.
        values: The argument.

    Returns:
        A C-contiguous float64 array.
    """
    rows = as_float_array(name, values)
    if rows.ndim not in (1, 2) or not rows.shape[-1]:
        raise InputError(f"{name} has shape {rows.shape}. Give one row of variants, or a matrix of rows.")
    return rows


def format_variant(index: int, ids: Ids = None, noun: str = "variant") -> str:
    """Name a variant in a message.

    Args:
        index: Its index.
        ids: The ids of all the variants, if any.
        noun: The word for it.

    Returns:
        Text such as "variant rs2 (index 1)".
    """
    return f"{noun} {index}" if ids is None else f"{noun} {ids[index]} (index {index})"


def require_all(
    valid: np.ndarray, name: str, values: np.ndarray, rule: str, ids: Ids = None, noun: str = "variant"
) -> None:
    """Raise an `InputError` that names the first invalid value, if there is one.

    Args:
        valid: Whether each value is valid.
        name: How the error message refers to the argument.
        values: The values, with the variants along the last axis.
        rule: A sentence that says what to pass instead.
        ids: The variants' ids, for the error message.
        noun: The word for an item of the last axis.
    """
    if np.count_nonzero(valid) == valid.size:  # several times quicker than all()
        return
    invalid_indices = np.argwhere(~valid)
    first = tuple(invalid_indices[0])
    location = f" at {format_variant(first[-1], ids, noun)}" if first else ""
    row = f" of row {first[0]}" if len(first) == 2 else ""
    suffix = f", and wrong at {len(invalid_indices) - 1} more" if len(invalid_indices) > 1 else ""
    raise InputError(f"{name} is {values[first]:g}{location}{row}{suffix}. {rule}")


def require_finite(name: str, values: np.ndarray, ids: Ids = None) -> None:
    """Raise an `InputError` on NaN or infinity.

    Args:
        name: How the error message refers to the argument.
        values: The values.
        ids: The variants' ids, for the error message.
    """
    require_all(np.isfinite(values), name, values, "It must be finite: correct or drop such variants.", ids)


def require_positive(name: str, values: np.ndarray, ids: Ids = None) -> None:
    """Raise an `InputError` unless all values are finite and above 0.

    Args:
        name: How the error message refers to the argument.
        values: The values.
        ids: The variants' ids, for the error message.
    """
    rule = "It must be finite and above 0: correct or drop such variants."
    require_all((values > 0) & (values < np.inf), name, values, rule, ids)


def validate_probability(name: str, value: float, example: str = "0.95 for 95%") -> float:
    """Require a number strictly between 0 and 1.

    Args:
        name: How the error message refers to the argument.
        value: The argument.
        example: A valid value, for the error message.

    Returns:
        `value` as a float.
    """
    if not isinstance(value, Real) or not 0 < value < 1:
        raise InputError(f"{name} is {value!r}. It must lie strictly between 0 and 1, such as {example}.")
    return float(value)


def validate_positive(name: str, value: float) -> float:
    """Require a finite number above 0.

    Args:
        name: How the error message refers to the argument.
        value: The argument.

    Returns:
        `value` as a float.
    """
    if not isinstance(value, Real) or not 0 < value < np.inf:
        raise InputError(f"{name} is {value!r}. It must be a finite number above 0.")
    return float(value)


def validate_count(name: str, value: int, minimum: int = 1) -> int:
    """Require an integer.

    Args:
        name: How the error message refers to the argument.
        value: The argument.
        minimum: The smallest valid value.

    Returns:
        `value` as an int.
    """
    if not isinstance(value, Integral) or value < minimum:
        raise InputError(f"{name} is {value!r}. It must be a whole number, {minimum} or more.")
    return int(value)


def derive_seed(rng: Rng) -> int:
    """Reduce an `rng` argument to the seed from which all random streams derive.

    Args:
        rng: A seed, a generator or a seed sequence. None is 0, so results repeat by default.

    Returns:
        A non-negative integer.
    """
    if rng is None:
        return 0
    if isinstance(rng, Integral | float | str):
        return validate_count("`rng`", cast(int, rng), minimum=0)
    return int(np.random.default_rng(rng).integers(2**53))


def make_generator(rng: Rng) -> np.random.Generator:
    """Convert an `rng` argument to a generator.

    Args:
        rng: A seed, a generator or a seed sequence. None is the seed 0.

    Returns:
        The caller's own generator, or a new one.
    """
    is_stream = isinstance(rng, np.random.Generator | np.random.SeedSequence)
    return np.random.default_rng(rng if is_stream else derive_seed(rng))
