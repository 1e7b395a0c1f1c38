"""One resource's amounts on every node, as arrays indexed by slot."""

from typing import Any, NamedTuple

import numpy as np

from berth.state.arrays import Integers, Mask, Scores, widened

_LARGEST_SUM = 2**62


class Allocatable(NamedTuple):
    divisor: Scores
    """Each node's amount, and 1 where it has none."""
    offered: Mask | None
    """Where it has some; None if everywhere."""


class LoadColumn:
    """What each node's pods ask for."""

    def __init__(self, capacity: int) -> None:
        self.load: Scores = np.zeros(0)
        """As floats, for scoring."""
        self.sums: list[int] = []
        """Exact, however large, so that taking a pod away undoes adding it."""
        self.widen(capacity)

    def widen(self, capacity: int) -> None:
        self.load = widened(self.load, capacity)
        self.sums += [0] * (capacity - len(self.sums))
        self._view()

    def _view(self) -> None:
        # One entry is read or written several times faster through a view than through its array.
        self._cells: list[Any] = [self.load.data]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_cells": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._view()

    def add(self, slot: int, amount: int) -> None:
        self._cells[0][slot] = self.sums[slot] = self.sums[slot] + amount


class ResourceColumns(LoadColumn):
    """Also what each node has, and what is left."""

    def __init__(self, capacity: int) -> None:
        self.allocatable: Integers = np.zeros(0, np.int64)
        self.free: Integers = np.zeros(0, np.int64)
        """Below zero on an overfull node."""
        self.least_free = 0
        """No node has less than this free. It may be too low."""
        self.next_survey = 0
        self.users = 0
        """How many nodes have some, and pods ask for some."""
        super().__init__(capacity)

    def widen(self, capacity: int) -> None:
        self.allocatable, self.free = widened(self.allocatable, capacity), widened(self.free, capacity)
        super().widen(capacity)

    def _view(self) -> None:
        self._cells = [self.load.data, self.allocatable.data, self.free.data]

    @property
    def requested(self) -> Integers:
        return self.allocatable - self.free

    def offer(self, slot: int, amount: int) -> None:
        self.allocatable[slot] = amount
        self.add(slot, 0)

    def add(self, slot: int, amount: int) -> None:
        load, allocatable, free = self._cells
        load[slot] = self.sums[slot] = total = self.sums[slot] + amount
        free[slot] = left = allocatable[slot] - (total if total < _LARGEST_SUM else _LARGEST_SUM)
        if left < self.least_free:
            self.least_free = left
