"""The array types that the state and the plugins pass around."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Slots = NDArray[np.intp]
Integers = NDArray[np.int64]
Scores = NDArray[np.floating[Any]]
"""Whole numbers held as floats, because NumPy divides floats several times faster than integers."""

Nodes = slice | Slots
"""Some of the cluster's nodes, as an index into its columns. A slice has a start and a stop, and no step."""

Array = TypeVar("Array", bound=NDArray[Any])


def one(slot: int) -> slice:
    return slice(slot, slot + 1)


def size_of(nodes: Nodes) -> int:
    return int(nodes.stop - nodes.start) if isinstance(nodes, slice) else len(nodes)


def slots_of(nodes: Nodes) -> Slots:
    return np.arange(nodes.start, nodes.stop) if isinstance(nodes, slice) else nodes


def slot_at(nodes: Nodes, index: int) -> int:
    return int(nodes.start + index if isinstance(nodes, slice) else nodes[index])


def widened(array: Array, width: int) -> Array:
    """The array with zeros appended along its last axis."""
    padding = [(0, 0)] * (array.ndim - 1) + [(0, width - array.shape[-1])]
    return np.pad(array, padding)  # type: ignore[return-value]
