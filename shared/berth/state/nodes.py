"""The nodes, in slots without gaps, and whatever can be derived from them alone."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from berth.api.node import Node
from berth.api.selectors import NodeTerm, NodeTerms, Requirement
from berth.state.arrays import Mask, Scores, widened
from berth.state.columns import ABSENT, Column, Domains, Value
from berth.state.recent import Recent

Derived = TypeVar("Derived")

_MAX_COLUMNS = 128
_DERIVED_CELLS = 8_000_000  # cached arrays times nodes


class NodeTable:
    def __init__(self) -> None:
        self.objects: list[Node] = []
        self.names: list[str] = []
        self.slots: dict[str, int] = {}
        self.images: dict[str, dict[int, int]] = {}
        """For each image's name, its size by the slots that hold it."""
        self.capacity = 16
        """The length of every column. Only the first `len(self)` entries mean anything."""
        self.version = 0
        self._columns: Recent[Hashable, Column[Any]] = Recent()
        self._derived: Recent[Hashable, tuple[Any]] = Recent()

    def __len__(self) -> int:
        return len(self.objects)

    @property
    def all(self) -> slice:
        return slice(0, len(self.objects))

    def get(self, name: str) -> Node | None:
        slot = self.slots.get(name)
        return None if slot is None else self.objects[slot]

    def write(self, slot: int, node: Node | None) -> None:
        """Put a node in a slot or in the next free one; None empties the last. Only `Cluster` calls this."""
        if slot < len(self.objects):
            self._forget(slot)
        elif slot == self.capacity:
            self.capacity *= 2
            for column in self._columns.values():
                column.codes = widened(column.codes, self.capacity)
        self.objects[slot : slot + 1] = [] if node is None else [node]
        self.names[slot : slot + 1] = [] if node is None else [node.metadata.name]
        if node is not None:
            self.slots[node.metadata.name] = slot
            for image in node.status.images:
                for name in image.names or ():
                    self.images.setdefault(name, {}).setdefault(slot, image.size_bytes)
        for column in self._columns.values():
            column.write(slot, node)
        self.version += 1
        self._derived.clear()

    def _forget(self, slot: int) -> None:
        # In the middle of a swap, the name already belongs to the other slot.
        if self.slots.get(self.names[slot]) == slot:
            del self.slots[self.names[slot]]
        for name in {name for image in self.objects[slot].status.images for name in image.names or ()}:
            del self.images[name][slot]
            if not self.images[name]:
                del self.images[name]

    def derived(self, key: Hashable, compute: Callable[[], Derived]) -> Derived:
        """`compute()`, kept until a node changes. Callers must not write to it."""
        boxed = self._derived.use(key)
        if boxed is None:
            boxed = self._derived.keep(key, (compute(),), min(4096, max(64, _DERIVED_CELLS // self.capacity)))
        value: Derived = boxed[0]
        return value

    def column(self, key: Hashable, read: Callable[[Node], Value | None]) -> Column[Value]:
        """A column that is built on first use, then kept current."""
        column = self._columns.use(key)
        return column or self._columns.keep(key, Column(read, self.objects, self.capacity), _MAX_COLUMNS)

    def label(self, key: str) -> Column[str]:
        return self.column(("label", key), lambda node: node.metadata.labels.get(key))

    def where(self, column: Column[Value], accepts: Callable[[Value | None], bool]) -> Mask:
        """For each node, whether its value is accepted. `accepts` is called once for each distinct value."""
        return np.array([accepts(value) for value in column.values], bool)[column.codes[self.all]]

    def rate(self, column: Column[Value], rating: Callable[[Value | None], float]) -> Scores:
        """For each node, the rating of its value. `rating` is called once for each distinct value."""
        return np.array([rating(value) for value in column.values], float)[column.codes[self.all]]

    def matching(self, terms: NodeTerms) -> Mask:
        """The nodes that meet at least one of the terms."""
        return self.derived(("matching", terms), lambda: self._matching_any(terms))

    def _matching_any(self, terms: NodeTerms) -> Mask:
        found = np.zeros(len(self), bool)
        for term in terms:
            found |= self._matching(term)
        return found

    def _matching(self, term: NodeTerm) -> Mask:
        found = np.ones(len(self), bool)
        for requirement in term.labels:
            found &= self._meeting(self.label(requirement.key), requirement)
        for requirement in term.name:
            found &= self._meeting(self.column("name", _name), requirement) & (requirement.key == "metadata.name")
        return found

    def _meeting(self, column: Column[str], requirement: Requirement) -> Mask:
        codes = column.codes[self.all]
        match requirement.operator:
            case "In":
                return column.among(requirement.values)[codes]
            case "NotIn":
                return ~column.among(requirement.values)[codes]
            case "Exists" | "DoesNotExist":
                meets: Mask = (codes == ABSENT) ^ (requirement.operator == "Exists")
                return meets
        return self.where(column, requirement.accepts)

    def domains(self, key: str) -> Domains:
        return self.derived(("domains", key), lambda: self.domains_among(key, None))

    def domains_among(self, key: str, eligible: Mask | None, keyless_in: int = ABSENT) -> Domains:
        column = self.label(key)
        codes = column.codes[self.all]
        return Domains(np.where(codes == ABSENT, keyless_in, codes), len(column.values), eligible)

    @property
    def each_alone(self) -> Domains:
        """Every node as a domain of its own, numbered from 1."""
        return self.derived("each alone", lambda: Domains(np.arange(1, len(self) + 1), len(self) + 1))


def _name(node: Node) -> str:
    return node.metadata.name


def node_meets(node: Node, terms: NodeTerms) -> bool:
    """`NodeTable.matching` for one node, at one node's cost."""
    fields = {"metadata.name": node.metadata.name}
    return any(term.labels.matches(node.metadata.labels) and term.name.matches(fields) for term in terms)
