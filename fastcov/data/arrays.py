"""Operations on arrays that several packages share."""

import mmap

import numpy as np
from numpy.typing import ArrayLike


def freeze_array(values: np.ndarray) -> np.ndarray:
    """Protect an array that a result exposes.

    Args:
        values: An array that no caller holds.

    Returns:
        A read-only view of it.
    """
    view = values.view()
    view.flags.writeable = False
    return view


def freeze_in_place(values: np.ndarray) -> np.ndarray:
    """Make an array and all its bases read-only, so that `LD` and `Locus` share it instead of copying it.

    Args:
        values: An array whose memory nothing will write to again.

    Returns:
        The same array.
    """
    base: object = values
    while isinstance(base, np.ndarray):
        base.flags.writeable = False
        base = base.base
    return values


def is_immutable(values: np.ndarray) -> bool:
    """Check that an array's memory cannot be written through it or through any of its bases.

    Args:
        values: Any array.

    Returns:
        Whether it is read-only down to the owner of its memory. An owner of unknown type counts as writeable.
    """
    base: object = values
    while isinstance(base, np.ndarray | memoryview):
        if isinstance(base, memoryview):
            base = base.obj
        elif base.flags.writeable:
            return False
        else:
            base = base.base
    if isinstance(base, mmap.mmap):
        return memoryview(base).readonly
    return base is None or isinstance(base, bytes)


def is_private_copy(converted: np.ndarray, source: ArrayLike) -> bool:
    """Check whether a conversion is known to have allocated new memory.

    Args:
        converted: The result of the conversion.
        source: Its input.

    Returns:
        Whether `converted` is independent of `source`.
    """
    if isinstance(source, np.ndarray):
        return not np.may_share_memory(converted, source)
    return isinstance(source, list | tuple)


def take_ownership(converted: np.ndarray, source: ArrayLike) -> np.ndarray:
    """Make an argument independent of later changes by the caller.

    Args:
        converted: The argument as an array.
        source: The argument as it was passed.

    Returns:
        An immutable array. It is a copy only if the caller could still write to `converted`.
    """
    if is_immutable(converted):
        return converted
    return freeze_in_place(converted if is_private_copy(converted, source) else converted.copy())


class ReadOnlyArrays:
    """A mixin that keeps array attributes read-only through `copy` and `pickle`."""

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._freeze_arrays()

    def _freeze_arrays(self) -> None:
        attributes = vars(self)
        for name, value in attributes.items():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                attributes[name] = freeze_array(value)


def find_largest_indices(values: np.ndarray, count: int) -> np.ndarray:
    """Find the largest values without sorting them all.

    Args:
        values: One row. NaN counts as the smallest.
        count: The maximum number to find.

    Returns:
        Their indices, largest first. Ties keep their order.
    """
    negated = -values
    bound = np.partition(negated, count - 1)[count - 1] if count < len(values) else np.inf
    indices = np.flatnonzero(~(negated > bound))
    return indices[np.argsort(negated[indices], kind="stable")[:count]]


def subsample_evenly(values: np.ndarray, count: int) -> np.ndarray:
    """Take values at even steps from the first to the last.

    Args:
        values: One row.
        count: The maximum number to take.

    Returns:
        `count` of the values, or all of them if there are fewer.
    """
    return values[np.linspace(0, len(values) - 1, min(len(values), count)).astype(int)]
