"""Array types, and ragged rows held as one flat array plus offsets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]


def offsets_of(counts: ArrayLike) -> Ints:
    """Where each row begins in the flat array, and where the last one ends."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def owners(offsets: Ints) -> Ints:
    """The row of each flat item."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def ranges(starts: Ints, counts: Ints) -> Ints:
    """`arange(start, start + count)` for each pair, joined."""
    offsets = offsets_of(counts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)


def positions(offsets: Ints) -> Ints:
    """The place of each flat item within its row."""
    return ranges(np.zeros_like(offsets[1:]), np.diff(offsets))


def as_array(values: Any) -> NDArray[Any]:
    """Also of a tensor, or a list of them, on any device, with gradients, or in a precision that NumPy lacks."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        return np.asarray(tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor)
    if isinstance(values, list | tuple) and values and hasattr(values[0], "detach"):
        return np.array([as_array(item) for item in values])
    return np.asarray(values)
