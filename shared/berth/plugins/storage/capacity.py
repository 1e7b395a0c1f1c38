"""The largest volume that each class can still provision for each node, as CSI drivers report it."""

import numpy as np

from berth.api.selectors import NodeTerm, compile_selector
from berth.api.storage import CSIDriver, CSIStorageCapacity, StorageClass
from berth.plugins.storage.places import Edges, Places
from berth.state.arrays import Integers
from berth.state.cluster import Cluster, Index


def reports_capacity(storage_class: StorageClass, cluster: Cluster) -> bool:
    driver = cluster.objects(CSIDriver).get(storage_class.provisioner)
    return driver is not None and driver.spec.storage_capacity


class Capacities(Index):
    kinds = ("CSIStorageCapacity",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._places = cluster.index(Places)
        self._reports: dict[str, dict[str, tuple[int, int]]] = {}  # by class and key, a place and a size
        self._by_node: dict[str, tuple[Edges, Integers]] = {}

    def replace(self, old: CSIStorageCapacity | None, new: CSIStorageCapacity | None) -> None:
        # Acquired first, so that a report which only changes its figure keeps its place.
        place = self._places.acquire((NodeTerm(compile_selector(new.node_topology)),)) if new else 0
        if old:
            reports = self._reports[old.storage_class_name]
            self._places.release(reports.pop(old.key)[0])
            self._by_node.pop(old.storage_class_name, None)
            if not reports:
                del self._reports[old.storage_class_name]
        if new:
            self._reports.setdefault(new.storage_class_name, {})[new.key] = place, new.largest_volume
            self._by_node.pop(new.storage_class_name, None)

    def largest(self, class_name: str) -> Integers:
        """By slot; -1 where there is no report. Callers must not write to it."""
        edges, known = self._places.edges, self._by_node.get(class_name)
        if known and known[0] is edges:
            return known[1]
        by_node = np.full(len(self.cluster.nodes), -1)
        if reports := self._reports.get(class_name):
            places, sizes = np.array(list(reports.values())).T
            by_place = np.full(self._places.size, -1)
            np.maximum.at(by_place, places, sizes)
            np.maximum.at(by_node, edges.slots, by_place[edges.places])
            self._by_node[class_name] = edges, by_node
        return by_node
