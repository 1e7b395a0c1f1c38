"""The nominator: pending pods for which room is kept on a node."""

from collections import Counter
from collections.abc import Hashable, Iterator

import numpy as np

from berth.state.arrays import Integers, Nodes, slots_of, widened
from berth.state.nodes import NodeTable
from berth.state.pod_info import PodInfo

_Level = tuple[int, str]  # a priority and a resource


class Nominator:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.pods: dict[str, PodInfo] = {}
        self.by_node: dict[str, dict[str, PodInfo]] = {}
        self._alike: dict[Hashable, tuple[PodInfo, Counter[int]]] = {}
        self._kept: dict[_Level, Integers] = {}
        self._keepers: Counter[_Level] = Counter()

    def __bool__(self) -> bool:
        return bool(self.pods)

    def on(self, node: str) -> list[PodInfo]:
        return list(self.by_node.get(node, {}).values())

    def ahead_of(self, pod: PodInfo, node: str) -> list[PodInfo]:
        """The nominees on a node whose room the pod must leave alone."""
        return [each for each in self.on(node) if each.priority >= pod.priority and each.key != pod.key]

    def sorts_ahead_of(self, pod: PodInfo) -> Iterator[tuple[PodInfo, Counter[int]]]:
        """For each sort of nominee that is not below the pod: a sample, and how many there are in each slot."""
        return (sort for sort in self._alike.values() if sort[0].priority >= pod.priority)

    def kept_from(self, pod: PodInfo, resource: str, nodes: Nodes) -> Integers | int:
        """How much of a resource is kept, on each node, for nominees that the pod must leave alone."""
        kept: Integers | int = 0
        for level in self._kept:
            if level[1] == resource and level[0] >= pod.priority:
                kept = kept + self._column(level)[nodes]
        own = self.pods.get(pod.key)
        if own and own.priority >= pod.priority and own.nominated in self._nodes.slots:
            amount = dict(own.shape.requests.real).get(resource, 0)
            kept = kept - amount * (slots_of(nodes) == self._nodes.slots[own.nominated])
        return kept

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        metadata = frozenset(pod.labels.items()), frozenset(pod.annotations.items()), pod.controller
        sort = pod.shape, pod.priority, pod.claims, metadata
        _, slots = self._alike.setdefault(sort, (pod, Counter()))
        slots[slot] += delta
        if not slots[slot]:
            del slots[slot]
        if not slots:
            del self._alike[sort]
        for resource, amount in pod.shape.requests.real:
            level = (pod.priority, resource)
            self._column(level)[slot] += amount * delta
            self._keepers[level] += delta
            if not self._keepers[level]:
                del self._keepers[level], self._kept[level]

    def _column(self, level: _Level) -> Integers:
        column = self._kept.get(level)
        if column is None or len(column) != self._nodes.capacity:
            column = self._kept[level] = widened(
                np.zeros(0, np.int64) if column is None else column, self._nodes.capacity
            )
        return column
