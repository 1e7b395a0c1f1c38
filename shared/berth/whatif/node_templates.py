"""Node templates: what a new node looks like, with the pods that it would run from the start."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from berth.api.manifests import Workload
from berth.api.meta import HOSTNAME, ZONE, ApiObject, ObjectMeta
from berth.api.node import Node
from berth.api.quantity import CPU, MEMORY, PODS, amounts
from berth.api.storage import CSINode
from berth.api.taints import tolerated
from berth.errors import InputError
from berth.state.cluster import Cluster
from berth.state.nodes import node_meets
from berth.state.pod_info import PodInfo
from berth.state.records import Record
from berth.whatif.blockers import belongs_to_node

CONTROL_PLANE = frozenset({"node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"})

_POOL_LABELS = (
    "karpenter.sh/nodepool",
    "eks.amazonaws.com/nodegroup",
    "cloud.google.com/gke-nodepool",
    "kubernetes.azure.com/agentpool",
    "node.kubernetes.io/instance-type",
    ZONE,
)
# These say what has happened to one node, not what kind of node it is.
_PASSING_TAINTS = (
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/unregistered",
    "startup-taint.cluster-autoscaler.kubernetes.io/",
    "status-taint.cluster-autoscaler.kubernetes.io/",
)
_MOST_GROUPS = 100
_KUBELETS_MOST_PODS = "110"


@dataclass(frozen=True)
class NodeTemplate:
    name: str
    node: Node
    daemons: tuple[PodInfo, ...] = ()
    """One of each DaemonSet's pods, and of each static pod."""
    drivers: CSINode | None = None

    def records(self, number: int) -> Iterator[Record]:
        """A new node and what comes with it. Its name has a `~`, which no real node's has."""
        name, old = f"{self.name}~{number}", self.node.metadata
        own = {old.name, old.labels.get(HOSTNAME)}
        labels = {key: name if "host" in key and value in own else value for key, value in old.labels.items()}
        meta = old.model_copy(update={"name": name, "uid": "", "labels": labels | {HOSTNAME: name}})
        yield self.node.model_copy(update={"metadata": meta})
        if self.drivers:
            yield self.drivers.model_copy(update={"metadata": ObjectMeta(name=name)})
        for pod in self.daemons:
            yield replace(pod, key=f"{pod.key}~{name}", node=name, pinned="", claims=(), terminating=False)


class Templates:
    """Makes templates for one cluster. A DaemonSet that it does not hold is known by its pods."""

    def __init__(self, cluster: Cluster, daemon_sets: Sequence[Workload], annotations: Container[str] = ()) -> None:
        self._cluster, self._daemon_sets, self._annotations = cluster, daemon_sets, annotations

    def in_manifests(self, objects: Sequence[ApiObject]) -> list[NodeTemplate]:
        """One for each Node. A CSINode of the same name gives its limits on volumes."""
        drivers = {obj.key: obj for obj in objects if isinstance(obj, CSINode)}
        return [self.described(obj, drivers.get(obj.key)) for obj in objects if isinstance(obj, Node)]

    def described(self, node: Node, drivers: CSINode | None = None) -> NodeTemplate:
        """From a Node that is not in the cluster."""
        if not node.allocatable:
            raise InputError(f"node template {node.key} has no status.allocatable")
        offered = {PODS: _KUBELETS_MOST_PODS} | node.allocatable
        node = _as_new(node.model_copy(update={"status": node.status.model_copy(update={"allocatable": offered})}))
        samples = [pod for pod in self._samples if _runs_on(pod, node)]
        return NodeTemplate(node.key, node, self._daemons(node, samples), drivers)

    @cached_property
    def _samples(self) -> list[PodInfo]:
        """A pod of each DaemonSet."""
        return list({key: pod for pod in self._cluster.pods.values() if (key := _daemon_set_of(pod))}.values())

    def like(self, existing: str) -> NodeTemplate:
        """From one of the cluster's nodes, whose static pods come with it."""
        node = _as_new(self._cluster.nodes.objects[self._cluster.nodes.slots[existing]])
        own = {_daemon_set_of(pod) or pod.key: pod for pod in self._cluster.pods_on(existing) if belongs_to_node(pod)}
        drivers = self._cluster.objects(CSINode).get(existing)
        return NodeTemplate(existing, node, self._daemons(node, list(own.values())), drivers)

    def of_each_group(self) -> list[NodeTemplate]:
        """One for each set of nodes with the same pool, instance type, zone, taints and size."""
        first: dict[object, Node] = {}
        for node in sorted(self._cluster.nodes.objects, key=lambda each: (each.spec.unschedulable, each.key)):
            if CONTROL_PLANE.isdisjoint(node.metadata.labels) and node.allocatable:
                first.setdefault(_group_of(node), node)
        if not first:
            raise InputError("the cluster has no worker node to copy: give a template with --template FILE")
        if len(first) > _MOST_GROUPS:
            raise InputError(f"the cluster has {len(first):,} kinds of node: choose some with --like NODE")
        return [self.like(node.key) for node in first.values()]

    def _daemons(self, node: Node, samples: list[PodInfo]) -> tuple[PodInfo, ...]:
        known = {each.key for each in self._daemon_sets}
        made = (PodInfo.of(each.pod_for(node), self._annotations) for each in self._daemon_sets if each.runs_on(node))
        return (*made, *(pod for pod in samples if _daemon_set_of(pod) not in known))


def _daemon_set_of(pod: PodInfo) -> str:
    return f"{pod.namespace}/{pod.controller.name}" if pod.controller and pod.controller.kind == "DaemonSet" else ""


def _runs_on(daemon: PodInfo, node: Node) -> bool:
    terms, tolerations = daemon.shape.rules.required_nodes, daemon.shape.rules.tolerations.entries
    barring = (taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule")
    return (terms is None or node_meets(node, terms)) and all(tolerated(taint, tolerations) for taint in barring)


def _as_new(node: Node) -> Node:
    taints = tuple(taint for taint in node.spec.taints if not taint.key.startswith(_PASSING_TAINTS))
    spec = node.spec.model_copy(update={"unschedulable": False, "taints": taints})
    return node.model_copy(update={"spec": spec, "status": node.status.model_copy(update={"images": ()})})


def _group_of(node: Node) -> object:
    labels, offered = node.metadata.labels, amounts(node.allocatable)
    devices = frozenset(each for each in offered.items() if "/" in each[0] and each[1])
    # Memory differs by a few pages between machines of one type.
    sizes = offered.get(CPU), round(offered.get(MEMORY, 0) / 2**30), devices
    taints = frozenset(taint for taint in node.spec.taints if not taint.key.startswith(_PASSING_TAINTS))
    return tuple(map(labels.get, (*_POOL_LABELS, "kubernetes.io/arch", "kubernetes.io/os"))), sizes, taints
