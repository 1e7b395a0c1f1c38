"""Shapes and their rules: the part of a pod's spec that its replicas share, parsed and compiled once."""

import sys
from functools import cached_property
from typing import NamedTuple
from weakref import WeakValueDictionary

from pydantic_core import from_json, to_json

from berth.api.affinity import Affinity, PodAffinity, PodAffinityTerm
from berth.api.pod import PodSpec
from berth.api.pod_volumes import Disk, DiskLock
from berth.api.selectors import (
    NodeTerm,
    NodeTerms,
    Selector,
    compile_node_selector,
    compile_node_term,
    compile_selector,
)
from berth.state.requests import Requests, requests_of

ANY_ADDRESS = "0.0.0.0"

# These differ between pods that are otherwise alike, so `PodInfo` holds them.
_PER_POD = {
    "node_name",
    "preemption_policy",
    "priority",
    "priority_class_name",
    "runtime_class_name",
    "scheduler_name",
    "scheduling_gates",
    "scheduling_group",
}


class HostPort(NamedTuple):
    protocol: str
    port: int
    address: str


class PodQuery(NamedTuple):
    """A set of pods: those that `selector` matches, in the listed namespaces or in the selected ones."""

    selector: Selector
    namespaces: frozenset[str]
    namespace_selector: Selector | None = None


class PodTerm(NamedTuple):
    """One term of a pod's affinity or anti-affinity to other pods."""

    query: PodQuery
    topology_key: str
    attracts: bool
    weight: int | None
    """None for a required term."""


class Tolerations:
    """A shape's tolerations, with a key that is quick to hash and that shapes with equal ones share."""

    def __init__(self, spec: PodSpec) -> None:
        self.entries = spec.tolerations
        self.key = frozenset((each.key, each.operator, each.value, each.effect) for each in spec.tolerations)


class Shape:
    """Interned: two shapes are equal only if they are the same object. One is freed with its last pod."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.namespace = sys.intern(text[: text.index("{")])

    @staticmethod
    def of(namespace: str, spec: PodSpec) -> "Shape":
        return Shape.parse(namespace + spec.model_dump_json(exclude=_PER_POD, exclude_defaults=True))

    @staticmethod
    def parse(text: str) -> "Shape":
        """The shape whose `text` this is: its namespace, then its spec as JSON."""
        shape = _shapes.get(text)
        if shape is None:
            shape = _shapes[text] = Shape(text)
        return shape

    def __repr__(self) -> str:
        return f"Shape({self.text!r})"

    @cached_property
    def spec(self) -> PodSpec:
        """It takes some kilobytes, and no built-in rule needs it: they read `requests` and `rules`."""
        return PodSpec.model_validate_json(self.text[len(self.namespace) :])

    @cached_property
    def requests(self) -> Requests:
        return requests_of(from_json(self.text[len(self.namespace) :]))

    @cached_property
    def rules(self) -> "Rules":
        spec = from_json(self.text[len(self.namespace) :])
        for part in (spec, *spec["containers"], *spec.get("initContainers", ())):
            part.pop("resources", None)
        key = (self.namespace, to_json(spec))
        rules = _rules.get(key)
        if rules is None:
            rules = _rules[key] = Rules(self.namespace, PodSpec.model_validate(spec))
        return rules


class Rules:
    """A shape without its resources. Interned too, so pods that differ only in their requests compile it once."""

    def __init__(self, namespace: str, spec: PodSpec) -> None:
        self.namespace, self.spec = namespace, spec

    @cached_property
    def tolerations(self) -> Tolerations:
        return Tolerations(self.spec)

    @cached_property
    def host_ports(self) -> tuple[HostPort, ...]:
        spec = self.spec
        return tuple(
            HostPort(port.protocol or "TCP", number, port.host_ip or ANY_ADDRESS)
            for container in (*spec.containers, *(each for each in spec.init_containers if each.keeps_running))
            for port in container.ports
            if (number := port.host_port or (port.container_port if spec.host_network else 0)) > 0
        )

    @cached_property
    def disks(self) -> frozenset[Disk]:
        """Those that the pod names itself, with no claim between."""
        return frozenset(disk for volume in self.spec.volumes if (disk := volume.disk))

    @cached_property
    def disk_locks(self) -> frozenset[DiskLock]:
        return frozenset(lock for volume in self.spec.volumes for lock in volume.locks)

    @cached_property
    def node_features(self) -> frozenset[str]:
        """What a node must declare for its kubelet to run the pod as written."""
        spec = self.spec
        containers = spec.init_containers + spec.containers
        actions = [rule.action for each in containers for rule in each.restart_policy_rules]
        mounts = [mount for each in containers for mount in each.volume_mounts]
        needed = {
            "RestartAllContainersOnContainerExits": "RestartAllContainers" in actions,
            "UserNamespacesHostNetworkSupport": spec.host_network and not spec.host_users,
            "VolumeBindMountOptions": any(mount.bind_mount_options for mount in mounts),
        }
        return frozenset(feature for feature, needs in needed.items() if needs)

    @cached_property
    def images(self) -> tuple[str, ...]:
        """One for each container, named as nodes report them."""
        images = (container.image for container in self.spec.init_containers + self.spec.containers)
        return tuple(image if image.rfind(":") > image.rfind("/") else f"{image}:latest" for image in images)

    @cached_property
    def required_nodes(self) -> NodeTerms | None:
        """The node selector and the required node affinity as one rule; None if any node will do."""
        selector = Selector.of(self.spec.node_selector)
        affinity = self.spec.affinity and self.spec.affinity.node_affinity
        if affinity and affinity.required:
            terms = compile_node_selector(affinity.required)
            return tuple(NodeTerm(term.labels.plus(selector), term.name) for term in terms)
        return (NodeTerm(selector),) if selector else None

    @cached_property
    def preferred_nodes(self) -> tuple[tuple[int, NodeTerm], ...]:
        affinity = self.spec.affinity and self.spec.affinity.node_affinity
        wishes = affinity.preferred if affinity else ()
        return tuple((wish.weight, compile_node_term(wish.preference)) for wish in wishes)

    @cached_property
    def pod_terms(self) -> tuple[PodTerm, ...]:
        affinity: Affinity | None = self.spec.affinity
        if affinity is None:
            return ()
        return (*self._terms(affinity.pod_affinity, True), *self._terms(affinity.pod_anti_affinity, False))

    def _terms(self, rules: PodAffinity | None, attracts: bool) -> list[PodTerm]:
        if rules is None:
            return []
        weighted: list[tuple[PodAffinityTerm, int | None]] = [(term, None) for term in rules.required]
        weighted += [(wish.pod_affinity_term, wish.weight) for wish in rules.preferred]
        return [PodTerm(self._query(term), term.topology_key, attracts, weight) for term, weight in weighted]

    def _query(self, term: PodAffinityTerm) -> PodQuery:
        selector = compile_selector(term.label_selector)
        if term.namespace_selector is None:
            return PodQuery(selector, frozenset(term.namespaces or (self.namespace,)))
        return PodQuery(selector, frozenset(term.namespaces), compile_selector(term.namespace_selector))


_shapes: WeakValueDictionary[str, Shape] = WeakValueDictionary()
_rules: WeakValueDictionary[tuple[str, bytes], Rules] = WeakValueDictionary()
