"""A cluster in memory that answers the owner's orders as an API server would. It stands in for one on files."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from berth.api.node import Node
from berth.owner.messages import Bind, Evict, Order, PrepareVolumes, Report, Withdraw
from berth.owner.offline_volumes import OfflineVolumes
from berth.planner.plan import PREEMPTION_PART, SCHEDULER_ERROR
from berth.queue.forest import Forest
from berth.queue.outline import Outline, outline_of
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record, Resource


@dataclass
class Simulation:
    """What became of the pending pods."""

    placements: dict[str, str]
    pending: dict[str, str]
    """Why each is still pending."""
    preempted: list[str]
    trees: list[Outline] = field(default_factory=list)
    """Those that had a pending member."""

    def as_json(self) -> dict[str, Any]:
        trees = {"trees": [tree.as_json() for tree in self.trees]} if self.trees else {}
        return {"placements": self.placements, "pending": self.pending, "preempted": self.preempted, **trees}


class OfflineCluster:
    def __init__(self, records: Iterable[Record]) -> None:
        self.objects: dict[tuple[str, str], Resource] = {
            (each.kind, each.key): each
            for each in records
            # Victims leave at once here, and so do those that the files show on their way out.
            if not isinstance(each, Deleted) and not (isinstance(each, PodInfo) and each.preempted and each.terminating)
        }
        self._were_pending = [
            each.key for each in self.objects.values() if isinstance(each, PodInfo) and each.is_pending
        ]
        self._volumes = OfflineVolumes(self.objects)
        self._preempted: list[str] = []
        self._versions = count(1)

    def records(self) -> list[Record]:
        return list(self.objects.values())

    def carry_out(self, orders: Iterable[Order]) -> list[Record]:
        """Returns the changes that an informer would then see."""
        changes: list[Record] = []
        for order in orders:
            for record in self._outcome(order):
                if isinstance(record, Deleted):
                    del self.objects[record.of_kind, record.key]
                else:
                    self.objects[record.kind, record.key] = record
                changes.append(record)
        return changes

    def _outcome(self, order: Order) -> list[Record]:
        if isinstance(order, PrepareVolumes):
            return self._volumes.prepare(order)
        if not isinstance(order, Bind | Withdraw | Report | Evict):
            return []
        pod = self.objects.get(("Pod", order.pod.key))
        if not isinstance(pod, PodInfo) or pod.uid != order.pod.uid:
            return []
        if isinstance(order, Evict):
            self._preempted.append(pod.key)
            return [Deleted(of_kind="Pod", key=pod.key)]
        if pod.node or (pod.version != order.pod.version and not isinstance(order, Report)):
            return []
        if isinstance(order, Bind):
            return [replace(pod, node=order.node, version="", nominated="", reported=None, edit=0)]
        version = f"offline-{next(self._versions)}"
        if isinstance(order, Withdraw):
            return [replace(pod, version=version, reported=(SCHEDULER_ERROR, order.message))]
        return [replace(pod, version=version, reported=(order.reason, order.message), nominated=order.nominated)]

    def simulation(self) -> Simulation:
        result = Simulation({}, {}, sorted(self._preempted))
        for key in sorted(self._were_pending):
            pod = self.objects.get(("Pod", key))
            if isinstance(pod, PodInfo) and pod.node:
                result.placements[key] = pod.node
            elif isinstance(pod, PodInfo):
                result.pending[key] = (pod.reported or ("", ""))[1].partition(PREEMPTION_PART)[0]
        result.trees = self._outlines(result)
        return result

    def _outlines(self, result: Simulation) -> list[Outline]:
        pods = (self.objects.get(("Pod", key)) for key in (*result.placements, *result.pending))
        members = [pod for pod in pods if isinstance(pod, PodInfo) and pod.group]
        if not members:
            return []
        forest = Forest.of([*self.objects.values(), *(replace(pod, node="") for pod in members)])
        tops = sorted({forest.top_of(pod.group) for pod in members})
        trees = [outline_of(forest, top, result.placements, self._labels_of) for top in tops]
        reasons = {pod.group: result.pending[pod.key] for pod in reversed(members) if pod.key in result.pending}
        for tree in trees:
            sharing: dict[str, list[Outline]] = {}
            for each in tree.walk():
                if each.group.key in reasons:
                    sharing.setdefault(reasons[each.group.key], []).append(each)
            # A message that several groups share stands once: on the group that it is about, or else on the first.
            for why, groups in sharing.items():
                next((each for each in groups if f"{each.group.title} " in why), groups[0]).why = why
        return trees

    def _labels_of(self, name: str) -> dict[str, str]:
        node = self.objects.get(("Node", name))
        return node.metadata.labels if isinstance(node, Node) else {}
