"""One property of every node, with its values interned as small integers."""

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

from berth.api.node import Node
from berth.state.arrays import Mask, Slots

Value = TypeVar("Value", bound=Hashable)

ABSENT = 0


class Column(Generic[Value]):
    def __init__(self, read: Callable[[Node], Value | None], nodes: Iterable[Node], capacity: int) -> None:
        self._read = read
        self.codes: Slots = np.zeros(capacity, np.intp)
        self.values: list[Value | None] = [None]
        """By code. None for `ABSENT`, and for a code that is free."""
        self._code_of: dict[Value, int] = {}
        self._holders = [0]
        self._free: list[int] = []
        codes = [self._acquire(node) for node in nodes]
        self.codes[: len(codes)] = codes

    def write(self, slot: int, node: Node | None) -> None:
        previous = int(self.codes[slot])
        self.codes[slot] = ABSENT if node is None else self._acquire(node)
        if (value := self.values[previous]) is not None:
            self._holders[previous] -= 1
            if not self._holders[previous]:
                del self._code_of[value]
                self.values[previous] = None
                self._free.append(previous)

    def _acquire(self, node: Node) -> int:
        value = self._read(node)
        if value is None:
            return ABSENT
        code = self._code_of.get(value)
        if code is None:
            if not self._free:
                self._free.append(len(self.values))
                self.values.append(None)
                self._holders.append(0)
            code = self._code_of[value] = self._free.pop()
            self.values[code] = value
        self._holders[code] += 1
        return code

    def code_of(self, value: Value) -> int:
        return self._code_of.get(value, ABSENT)

    def among(self, values: Iterable[Value]) -> Mask:
        """By code: whether it stands for one of the values."""
        table = np.zeros(len(self.values), bool)
        table[[self._code_of[value] for value in values if value in self._code_of]] = True
        return table


class Domains:
    """How a topology key divides the nodes. Valid until a node changes."""

    def __init__(self, codes: Slots, size: int, eligible: Mask | None = None) -> None:
        self.codes = codes
        """Each node's domain; `ABSENT` where it lacks the key."""
        self.size = size
        """The length of an array indexed by domain."""
        self.counted: Slots = codes if eligible is None else codes * eligible
        """The domain that each node's pods count toward."""
        self.keyless: Mask = codes == ABSENT
        self.all_keyed = not self.keyless.any()
        self.present: Slots = np.flatnonzero(np.bincount(self.counted, minlength=1)[1:]) + 1
        """The domains that have an eligible node."""
