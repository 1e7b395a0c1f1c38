"""A count of some pods by node, and by topology domain."""

import numpy as np

from berth.state.arrays import Scores
from berth.state.columns import Domains
from berth.state.nodes import NodeTable

_MAX_VIEWS = 8
# A count by domain is kept only while it is no more than this many times the size of the sparse count. So
# thousands of small applications cost no dense array each, and a large one is never summed again.
_DENSE_RATIO = 64


class Tally:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.by_slot: dict[int, int] = {}
        self._views: dict[Domains, Scores] = {}
        self._version = nodes.version

    def __bool__(self) -> bool:
        return bool(self.by_slot)

    def add(self, slot: int, delta: int) -> None:
        if count := self.by_slot.get(slot, 0) + delta:
            self.by_slot[slot] = count
        else:
            del self.by_slot[slot]
        if self._views:
            for domains, counts in self._current_views().items():
                if domain := domains.counted[slot]:
                    counts[domain] += delta

    def _current_views(self) -> dict[Domains, Scores]:
        if self._version != self._nodes.version or len(self._views) > _MAX_VIEWS:
            self._version = self._nodes.version
            self._views.clear()
        return self._views

    def by_domain(self, domains: Domains) -> Scores:
        """Indexed by domain; zero for `ABSENT`. Callers must not write to it."""
        counts = self._current_views().get(domains)
        if counts is None:
            size = len(self.by_slot)
            counts = np.zeros(domains.size)
            if size:
                slots = np.fromiter(self.by_slot, np.intp, size)
                np.add.at(counts, domains.counted[slots], np.fromiter(self.by_slot.values(), float, size))
                counts[0] = 0
            if size * _DENSE_RATIO >= domains.size:
                self._views[domains] = counts
        return counts

    def by_node(self) -> Scores:
        """Indexed by slot. Callers must not write to it."""
        return self.by_domain(self._nodes.each_alone)[1:]
