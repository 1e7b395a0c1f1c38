"""Use of each resource before and after, by node, by zone and in all."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from berth.api.meta import ZONE
from berth.api.quantity import CPU, MEMORY, PODS
from berth.state.arrays import Integers, Mask
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.whatif.gpus import is_gpu, stranded

_ALWAYS = (CPU, MEMORY, PODS)
_MOST_RESOURCES = 12
_MOST_ZONES = 24
_OUT_OF_SERVICE = ("drained", "removed")


@dataclass(frozen=True)
class NodeUse:
    """A copy of the cluster's columns at one moment."""

    zones: dict[str, str]
    """By node, in the order of the columns."""
    allocatable: dict[str, Integers]
    requested: dict[str, Integers]
    stranded: dict[str, Integers]

    @staticmethod
    def of(cluster: Cluster, other_pods: Iterable[PodInfo] = ()) -> "NodeUse":
        """`other_pods` have no node, but would use a GPU if they could."""
        every, columns = cluster.nodes.all, cluster.usage.resources
        gpus = [resource for resource in columns if is_gpu(resource)]
        shapes = {pod.shape for pods in (cluster.pods.values(), other_pods) for pod in pods} if gpus else ()
        return NodeUse(
            {node.metadata.name: node.metadata.labels.get(ZONE, "") for node in cluster.nodes.objects},
            {resource: each.allocatable[every].copy() for resource, each in columns.items()},
            {resource: each.requested[every] for resource, each in columns.items()},
            {resource: stranded(cluster, resource, (shape.requests.real for shape in shapes)) for resource in gpus},
        )


class Share(NamedTuple):
    requested: int
    allocatable: int

    @property
    def percent(self) -> float:
        return 100 * self.requested / self.allocatable if self.allocatable else 0.0


class Change(NamedTuple):
    before: Share
    after: Share


class Stranded(NamedTuple):
    """Of one kind of GPU."""

    before: int
    after: int
    free: int
    nodes: list[tuple[str, int]]
    """Afterwards, those with the most first."""


class Comparison:
    """Two moments side by side, over the nodes of both. A drained or removed node offers nothing afterwards."""

    def __init__(self, before: NodeUse, after: NodeUse, marks: Mapping[str, str]) -> None:
        self._before, self._after, self._marks = before, after, marks
        zones = before.zones | after.zones
        self.names = sorted(zones)
        self._index = {name: row for row, name in enumerate(self.names)}
        found, codes, sizes = np.unique([zones[name] for name in self.names], return_inverse=True, return_counts=True)
        shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_ZONES])
        self.zones = [str(zone) or "no zone" for zone in found[shown]] + ["other zones"] * (len(found) > len(shown))
        self._zone = np.where(np.isin(codes, shown), np.searchsorted(shown, codes), len(shown))
        self._rows = [np.array([self._index[name] for name in each.zones], np.intp) for each in (before, after)]
        self._serves = np.array([marks.get(name) not in _OUT_OF_SERVICE for name in self.names], bool)
        used = {name for each in (before, after) for name, column in each.requested.items() if column.any()}
        others = sorted((used | after.stranded.keys()).difference(_ALWAYS), key=lambda name: (not is_gpu(name), name))
        self.resources = [*_ALWAYS, *others][:_MOST_RESOURCES]

    def _column(self, columns: Mapping[str, Integers], resource: str, is_after: bool) -> Integers:
        column = np.zeros(len(self.names), np.int64)
        column[self._rows[is_after]] = columns.get(resource, 0)
        return column

    def _pair(self, resource: str, is_after: bool) -> tuple[Integers, Integers]:
        use = self._after if is_after else self._before
        return self._column(use.requested, resource, is_after), self._column(use.allocatable, resource, is_after)

    def change(self, resource: str, zone: int | None = None) -> Change:
        def share(is_after: bool) -> Share:
            counted: Mask = (self._serves | (not is_after)) & (zone is None or self._zone == zone)
            return Share(*(sum(column[counted].tolist()) for column in self._pair(resource, is_after)))

        return Change(share(False), share(True))

    def nodes_in(self, zone: int) -> tuple[int, int]:
        """How many are in service, before and after."""
        inside = self._zone == zone
        return int(inside[self._rows[0]].sum()), int((inside & self._serves)[self._rows[1]].sum())

    def stranded(self) -> dict[str, Stranded]:
        found = {}
        for resource in self._after.stranded:
            after = self._column(self._after.stranded, resource, True) * self._serves
            worst = np.argsort(-after, kind="stable")[: np.count_nonzero(after)].tolist()
            share = self.change(resource).after
            before = int(self._column(self._before.stranded, resource, False).sum())
            nodes = [(self.names[row], int(after[row])) for row in worst]
            found[resource] = Stranded(before, int(after.sum()), max(share.allocatable - share.requested, 0), nodes)
        return found

    def as_json(self) -> dict[str, Any]:
        """Columns for the page's script, in the order of `names`."""
        resources = []
        for resource in self.resources:
            (before, had), (after, has) = self._pair(resource, False), self._pair(resource, True)
            columns = {"allocatable": np.maximum(had, has), "before": before, "after": after}
            resources.append({"name": resource} | {name: column.tolist() for name, column in columns.items()})
        marks = [self._marks.get(name, "") for name in self.names]
        return {
            "names": self.names,
            "zones": self.zones,
            "zone": self._zone.tolist(),
            "marks": marks,
            "resources": resources,
        }
