"""`ClusterSnapshot`: a cluster in memory to schedule pods on, fork and revert, for autoscalers and other tools."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from berth.api.manifests import Manifests, manifests_of, read_manifests
from berth.api.meta import ApiObject
from berth.api.node import Node
from berth.api.pod import Pod
from berth.errors import InputError
from berth.planner.placing import best_slot, placed, placement_on
from berth.planner.verdict import Verdict, judge
from berth.plugins.config import load_profiles, profiles_from
from berth.plugins.node_unschedulable import cordoned
from berth.state.arrays import one, slots_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, to_record
from berth.state.shape import Shape
from berth.whatif.errors import (
    FailingPredicateError,
    NoNodesPassingPredicatesFoundError,
    NotInSnapshotError,
    SchedulingInternalError,
)
from berth.whatif.explain import is_pending

Object = Mapping[str, Any] | ApiObject
PodLike = Mapping[str, Any] | Pod | PodInfo
"""A Pod as the API has it, or one that the snapshot gave out."""
Configuration = str | PathLike[str] | Mapping[str, Any]
"""A KubeSchedulerConfiguration, or the path of one."""

_Model = TypeVar("_Model", bound=ApiObject)


@dataclass(frozen=True)
class NodeInfo:
    """A node and its pods as they were when it was asked for. CPU is in millicores, the rest in whole units."""

    node: Node
    pods: tuple[PodInfo, ...]
    allocatable: Mapping[str, int]
    requested: Mapping[str, int]

    @property
    def name(self) -> str:
        return self.node.metadata.name

    @property
    def labels(self) -> Mapping[str, str]:
        return self.node.metadata.labels


class Fork:
    """An open fork. As a `with` block it is reverted at the end, unless it was committed or reverted before."""

    def __init__(self, snapshot: "ClusterSnapshot") -> None:
        self._snapshot = snapshot

    def commit(self) -> None:
        """Keep its changes, and those of any fork that is still open inside it."""
        while self in self._snapshot._forks:
            self._snapshot.commit()

    def revert(self) -> None:
        """Drop its changes, and those of any fork that is still open inside it."""
        while self in self._snapshot._forks:
            self._snapshot.revert()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.revert()


class ClusterSnapshot:
    """Nodes, the pods on them and whatever else scheduling reads. A call that raises has changed nothing.

    Objects are read as the command line reads them, with the API server's defaults. One that cannot be read raises
    `InputError`. A snapshot is for one thread at a time.
    """

    def __init__(self, objects: Iterable[Object] = (), *, config: Configuration | None = None) -> None:
        # A shape goes with its last pod. Without these, a pod that is only tried would be compiled for every try.
        self._recent_shapes: deque[Shape] = deque(maxlen=1000)
        if isinstance(config, Mapping):
            self._profiles = profiles_from(config)
        else:
            self._profiles = load_profiles(None if config is None else Path(config))
        self._forks: list[Fork] = []
        self.set_cluster_state(objects)

    @classmethod
    def from_files(cls, *paths: str | PathLike[str], config: Configuration | None = None) -> Self:
        """Read files and folders, as `-f` does."""
        snapshot = cls(config=config)
        snapshot._load(read_manifests([Path(path) for path in paths]))
        return snapshot

    def set_cluster_state(self, objects: Iterable[Object]) -> None:
        """Start again from these objects. All forks are discarded."""
        self._load(manifests_of([objects] if isinstance(objects, Mapping) else objects))

    def _load(self, manifests: Manifests) -> None:
        records = [to_record(obj, self._profiles.annotations) for obj in manifests.objects]
        self._cluster = Cluster(records)
        self._defaults = Manifests([], policies=manifests.sources_of_defaults)
        self._unplaced = [each for each in records if isinstance(each, PodInfo) and is_pending(each)]
        self._forks.clear()
        self._next_slot = 0

    # Reading

    def node_names(self) -> list[str]:
        return sorted(self._cluster.nodes.names)

    def node_info(self, name: str) -> NodeInfo:
        """Raises NotInSnapshotError."""
        slot = self._cluster.nodes.slots.get(name)
        if slot is None:
            raise NotInSnapshotError(f"there is no node named {name}")
        usage = self._cluster.usage.resources.items()
        return NodeInfo(
            self._cluster.nodes.objects[slot],
            tuple(sorted(self._cluster.pods_on(name), key=lambda pod: pod.key)),
            {resource: amount for resource, each in usage if (amount := each.allocatable.item(slot))},
            {resource: amount for resource, each in usage if (amount := each.sums[slot])},
        )

    def node_infos(self) -> Iterator[NodeInfo]:
        return map(self.node_info, self.node_names())

    def pending_pods(self) -> list[PodInfo]:
        """Those that were given with no node, or that the given workloads would make, and that have none yet."""
        return [pod for pod in self._unplaced if pod.key not in self._cluster.pods]

    # Scheduling

    def check_predicates(self, pod: PodLike, node_name: str) -> None:
        """Raise FailingPredicateError unless the pod fits the node, or SchedulingInternalError for an unknown node."""
        self._checked(self._pod(pod), node_name)

    def schedule_pod(self, pod: PodLike, node_name: str) -> None:
        """`check_predicates`, and then add the pod. One that is on a node already is a SchedulingInternalError."""
        info = self._new_pod(pod)
        self._put(info, self._checked(info, node_name))

    def schedule_pod_on_any_node_matching(self, pod: PodLike, accepts: Callable[[NodeInfo], bool] | None = None) -> str:
        """Add the pod to the first node that it fits and that `accepts` accepts, and return the node's name.

        The search goes round from the node after the last one found. Cordoned nodes are passed over, even for a pod
        that tolerates the cordon. Raises NoNodesPassingPredicatesFoundError, or FailingPredicateError for a pod that
        is ruled out before any node is looked at.
        """
        info, table = self._new_pod(pod), self._cluster.nodes
        verdict = self._judged(info)
        slots = slots_of(verdict.nodes)[verdict.feasible]
        if (closed := cordoned(table)) is not None:
            slots = slots[~closed[slots]]
        for slot in map(int, np.roll(slots, -np.searchsorted(slots, self._next_slot))):
            if accepts is None or accepts(self.node_info(table.names[slot])):
                self._next_slot = slot + 1
                return self._put(info, slot)
        why = "every node that it fits is cordoned or not accepted" if verdict.fits else verdict.message()
        raise NoNodesPassingPredicatesFoundError(info.key, why)

    def schedule_pod_on_best_node(self, pod: PodLike) -> str:
        """Add the pod where the scheduler would, by its scores. It raises as the search for any node does."""
        info = self._new_pod(pod)
        verdict = self._judged(info)
        if not verdict.fits:
            raise NoNodesPassingPredicatesFoundError(info.key, verdict.message())
        return self._put(info, best_slot(verdict, self._profiles.of(info), self._cluster))

    def unschedule_pod(self, namespace: str, name: str, node_name: str) -> PodInfo:
        """Take a pod off its node, and return it ready to be scheduled again. Raises NotInSnapshotError."""
        pod = self._cluster.pods.get(f"{namespace}/{name}")
        if node_name not in self._cluster.nodes.slots:
            raise NotInSnapshotError(f"there is no node named {node_name}")
        if pod is None or pod.node != node_name:
            raise NotInSnapshotError(f"there is no pod {namespace}/{name} on node {node_name}")
        self._cluster.remove_pod(pod.key)
        return pod.on("")

    # Changes that no rule checks

    def force_add_pod(self, pod: PodLike, node_name: str) -> None:
        """Raises SchedulingInternalError for an unknown node, or a pod that is on one already."""
        info = self._new_pod(pod)
        self._slot(info, node_name)
        self._cluster.apply(info.on(node_name))

    def force_remove_pod(self, namespace: str, name: str, node_name: str) -> PodInfo:
        """The same as `unschedule_pod`, under the name that pairs with `force_add_pod`."""
        return self.unschedule_pod(namespace, name, node_name)

    def force_add_node(self, node: Mapping[str, Any] | Node, pods: Iterable[PodLike] = ()) -> None:
        """Add a node with these pods on it. Raises SchedulingInternalError if it, or one of them, is there already."""
        parsed = self._parsed(node, Node)
        if parsed.key in self._cluster.nodes.slots:
            raise SchedulingInternalError(None, f"there is a node named {parsed.key} already")
        with self.fork() as fork:
            self._cluster.apply(to_record(parsed, self._profiles.annotations))
            for pod in pods:
                self.force_add_pod(pod, parsed.key)
            fork.commit()

    def force_remove_node(self, name: str) -> list[PodInfo]:
        """Remove a node and its pods, and return those as `unschedule_pod` does. Raises NotInSnapshotError."""
        pods = [self.unschedule_pod(pod.namespace, pod.name, name) for pod in self.node_info(name).pods]
        self._cluster.apply(Deleted(of_kind="Node", key=name))
        return pods

    # Forks

    def fork(self) -> Fork:
        """Begin changes that can be taken back. Forks nest, and cost only what changes in them."""
        self._cluster.fork()
        self._forks.append(Fork(self))
        return self._forks[-1]

    def commit(self) -> None:
        """Fold the innermost fork into the one around it. With none open, it does nothing."""
        if self._forks:
            self._forks.pop()
            self._cluster.commit()

    def revert(self) -> None:
        """Drop the innermost fork's changes. With none open, it does nothing."""
        if self._forks:
            self._forks.pop()
            self._cluster.revert()

    def _parsed(self, given: Object, model: type[_Model]) -> _Model:
        if isinstance(given, Mapping):
            given = {"apiVersion": "v1", "kind": model.__name__, **given}
        found = [obj for obj in self._defaults.admit_objects([given]).objects if type(obj) is model]
        kind = given["kind"] if isinstance(given, Mapping) else given.kind
        if kind != model.__name__ or not found:
            raise InputError(f"expected a {model.__name__}, not a {kind}")
        return found[0]

    def _pod(self, pod: PodLike) -> PodInfo:
        info = pod if isinstance(pod, PodInfo) else PodInfo.of(self._parsed(pod, Pod), self._profiles.annotations)
        self._recent_shapes.append(info.shape)
        return info

    def _new_pod(self, pod: PodLike) -> PodInfo:
        info = self._pod(pod)
        if known := self._cluster.pods.get(info.key):
            raise SchedulingInternalError(info.key, f"it is on node {known.node} already")
        return replace(info, finished="") if info.finished else info

    def _slot(self, pod: PodInfo, node_name: str) -> int:
        slot = self._cluster.nodes.slots.get(node_name)
        if slot is None:
            raise SchedulingInternalError(pod.key, f"there is no node named {node_name}")
        return slot

    def _judged(self, pod: PodInfo, slot: int | None = None) -> Verdict:
        verdict = judge(pod, self._profiles.of(pod), self._cluster, None if slot is None else one(slot))
        if verdict.veto is not None:
            raise FailingPredicateError(pod.key, ", ".join(verdict.narrowed_by), (verdict.veto,))
        return verdict

    def _checked(self, pod: PodInfo, node_name: str) -> int:
        slot = self._slot(pod, node_name)
        verdict = self._judged(pod, slot)
        if verdict.fits:
            return slot
        if failures := list(verdict.first_failures()):
            raise FailingPredicateError(pod.key, failures[0][0].name, tuple(each.reason for _, each in failures))
        raise FailingPredicateError(pod.key, ", ".join(verdict.narrowed_by), (verdict.unseen_reason,))

    def _put(self, pod: PodInfo, slot: int) -> str:
        placement = placement_on(pod, self._profiles.of(pod), self._cluster, slot)
        self._cluster.apply(placed(pod, placement))
        return placement.node
