"""A count of some pods by node, and by topology domain."""

from collections.abc import Sequence

import numpy as np

from berth.state.arrays import Scores
from berth.state.columns import Domains
from berth.state.nodes import NodeTable
from berth.state.pod_info import PodInfo
from berth.state.recent import Key

_MAX_VIEWS = 8
# A count by domain is kept only while it is no more than this many times the size of the sparse count. So
# thousands of small applications cost no dense array each, and a large one is never summed again.
_DENSE_RATIO = 64


class Tally:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.by_slot: dict[int, int] = {}
        self.pods: dict[PodInfo, int] = {}
        """How often each is counted."""
        self.total = 0
        self._views: dict[Domains, Scores] = {}
        self._version = nodes.version

    def __bool__(self) -> bool:
        return bool(self.by_slot)

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        self.total += delta
        if times := self.pods.get(pod, 0) + delta:
            self.pods[pod] = times
        else:
            del self.pods[pod]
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


class Remainder:
    """A tally without some parts of it, read as a tally is. It holds until a pod or a node changes."""

    def __init__(self, whole: Tally, parts: Sequence[Tally]) -> None:
        self._whole, self._parts = whole, parts

    def __bool__(self) -> bool:
        return self._whole.total > sum(part.total for part in self._parts)

    @property
    def pods(self) -> dict[PodInfo, int]:
        return _without(self._whole.pods, [part.pods for part in self._parts])

    @property
    def by_slot(self) -> dict[int, int]:
        return _without(self._whole.by_slot, [part.by_slot for part in self._parts])

    def by_domain(self, domains: Domains) -> Scores:
        return self._whole.by_domain(domains) - sum(part.by_domain(domains) for part in self._parts)

    def by_node(self) -> Scores:
        return self._whole.by_node() - sum(part.by_node() for part in self._parts)


Counted = Tally | Remainder


def _without(whole: dict[Key, int], parts: list[dict[Key, int]]) -> dict[Key, int]:
    left = whole.copy()
    for part in parts:
        for key, count in part.items():
            left[key] -= count
            if not left[key]:
                del left[key]
    return left
