"""Which nodes each place has, where a place is a node affinity that volumes or capacity reports share."""

from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import numpy as np

from berth.api.node import Node
from berth.api.selectors import NodeTerms
from berth.plugins.storage.multimap import Multimap
from berth.state.arrays import Slots
from berth.state.cluster import Cluster, Index
from berth.state.nodes import node_meets

_Label = tuple[str, str]


class Edges(NamedTuple):
    """One entry for each node of each place, in the order of the slots."""

    places: Slots
    slots: Slots


def _anchors(terms: NodeTerms) -> set[_Label | None]:
    """Labels of which each of the place's nodes has one. None stands for any node."""
    anchors: set[_Label | None] = set()
    for term in terms:
        listed = [each for each in term.labels if each.operator == "In"]
        # Of a host and its zone, the host narrows the search.
        best = min(listed, key=lambda each: (not each.key.endswith(("hostname", "node")), each.key), default=None)
        anchors.update([None] if best is None else [(best.key, value) for value in best.values])
    return anchors


class Places(Index):
    """Thousands of local volumes make thousands of places, so places and nodes find each other by label."""

    kinds = ("Node",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._numbers: dict[NodeTerms, int] = {}
        self._terms: list[NodeTerms] = []
        self._holders: list[int] = []
        self._nodes: list[set[str]] = []
        self._spare: list[int] = []
        self._nodes_with: Multimap[_Label | None, str] = Multimap()
        self._anchored_at: Multimap[_Label | None, int] = Multimap()
        self._edges: Edges | None = None

    @property
    def size(self) -> int:
        """The length of an array indexed by place."""
        return len(self._terms)

    def acquire(self, terms: NodeTerms) -> int:
        place = self._numbers.get(terms)
        if place is None:
            if not self._spare:
                self._spare.append(self.size)
                self._terms.append(())
                self._holders.append(0)
                self._nodes.append(set())
            place = self._numbers[terms] = self._spare.pop()
            self._terms[place], self._edges = terms, None
            table = self.cluster.nodes
            for anchor in _anchors(terms):
                self._anchored_at.change(anchor, place, 1)
                near = self._nodes_with.get(anchor, ())
                self._nodes[place].update(name for name in near if node_meets(table.objects[table.slots[name]], terms))
        self._holders[place] += 1
        return place

    def release(self, place: int) -> None:
        """The edges stay as they are: nothing refers to the place's number until it is given out again."""
        self._holders[place] -= 1
        if not self._holders[place]:
            for anchor in _anchors(self._terms[place]):
                self._anchored_at.change(anchor, place, -1)
            del self._numbers[self._terms[place]]
            self._nodes[place].clear()
            self._spare.append(place)

    def replace(self, old: Node | None, new: Node | None) -> None:
        if old and new and old.metadata.labels == new.metadata.labels:
            return
        self._edges = None
        if old:
            for place in self._file(old, -1):
                self._nodes[place].discard(old.key)
        if new:
            for place in self._file(new, 1):
                if node_meets(new, self._terms[place]):
                    self._nodes[place].add(new.key)

    def _file(self, node: Node, delta: int) -> Iterable[int]:
        """Returns the places that may have the node."""
        name, places = node.key, set[int]()
        for label in (None, *node.metadata.labels.items()):
            self._nodes_with.change(label, name, delta)
            places.update(self._anchored_at.get(label, ()))
        return places

    @property
    def edges(self) -> Edges:
        if self._edges is None:
            places = np.repeat(np.arange(self.size), np.fromiter(map(len, self._nodes), np.intp))
            slots = np.fromiter(map(self.cluster.nodes.slots.__getitem__, chain.from_iterable(self._nodes)), np.intp)
            order = np.argsort(slots)
            self._edges = Edges(places[order], slots[order])
        return self._edges

    def edges_within(self, slots: slice) -> Edges:
        """Those of a run of slots, which are numbered from its start."""
        edges = self.edges
        start, stop = edges.slots.searchsorted((slots.start, slots.stop))
        return Edges(edges.places[start:stop], edges.slots[start:stop] - slots.start)
