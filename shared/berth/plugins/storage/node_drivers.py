"""What each node's CSINode says, as columns."""

from collections.abc import Hashable
from itertools import repeat

import numpy as np

from berth.api.storage import CSINode
from berth.state.arrays import Integers, Mask, Nodes
from berth.state.cluster import Cluster, Index
from berth.state.nodes import NodeTable

UNLIMITED = 2**40


class NodeNumbers:
    """Numbers that are set by node name, since the node may come later, and read by slot. They start at zero."""

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self.by_name: dict[str, int] = {}
        self._names: list[str] | None = None  # the slots as they were when the column was made
        self._version = -1
        self._column = np.zeros(0, np.int64)
        self._changed: set[str] = set()

    def add(self, name: str, delta: int) -> None:
        if number := self.by_name.get(name, 0) + delta:
            self.by_name[name] = number
        else:
            del self.by_name[name]
        self._changed.add(name)
        if len(self._changed) > len(self._column):
            self._names = None
            self._changed.clear()

    def column(self) -> Integers:
        """Callers must not write to it."""
        table = self._table
        if self._names is None or (self._version != table.version and self._names != table.names):
            self._names = table.names.copy()
            self._column = np.fromiter(map(self.by_name.get, self._names, repeat(0)), np.int64, len(table))
        self._version = table.version
        while self._changed:
            if (slot := table.slots.get(name := self._changed.pop())) is not None:
                self._column[slot] = self.by_name.get(name, 0)
        return self._column


class NodeColumns:
    """`NodeNumbers` under any keys, each kept only while some number in it is not zero."""

    def __init__(self, table: NodeTable) -> None:
        self._table = table
        self._numbers: dict[Hashable, NodeNumbers] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._numbers

    def __getitem__(self, key: Hashable) -> Integers:
        numbers = self._numbers.get(key)
        return numbers.column() if numbers else np.zeros(len(self._table), np.int64)

    def add(self, key: Hashable, node: str, delta: int) -> None:
        numbers = self._numbers.get(key) or self._numbers.setdefault(key, NodeNumbers(self._table))
        numbers.add(node, delta)
        if not numbers.by_name:
            del self._numbers[key]


class NodeDrivers(Index):
    kinds = ("CSINode",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._installed = NodeColumns(cluster.nodes)
        self._migrated = NodeColumns(cluster.nodes)
        self._below_unlimited = NodeColumns(cluster.nodes)

    def replace(self, old: CSINode | None, new: CSINode | None) -> None:
        for node, sign in ((new, 1), (old, -1)):
            if node is None:
                continue
            for plugin in node.migrated_plugins:
                self._migrated.add(plugin, node.key, sign)
            for driver in {each.name: each for each in node.spec.drivers or ()}.values():
                self._installed.add(driver.name, node.key, sign)
                if driver.allocatable and (count := driver.allocatable.count) is not None and count < UNLIMITED:
                    self._below_unlimited.add(driver.name, node.key, sign * (UNLIMITED - max(count, 0)))

    def installed(self, driver: str) -> Mask:
        return self._installed[driver] > 0

    def migrated(self, plugin: str) -> Mask:
        return self._migrated[plugin] > 0

    def limits(self, driver: str, nodes: Nodes) -> Integers | None:
        """None if no node limits the driver."""
        return UNLIMITED - self._below_unlimited[driver][nodes] if driver in self._below_unlimited else None
