"""What the API server does to a new pod: its defaults, and the admission plugins that are on by default.

Requests from limits, and host ports under `hostNetwork`, need no step here: they are read that way from any pod.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Literal, TypeVar

from berth.api.affinity import Affinity, PodAffinity, PodAffinityTerm, TopologySpreadConstraint
from berth.api.groups.native import NativeCompositePodGroup, NativePodGroup
from berth.api.manifests.models import LimitRange, PriorityClass, RuntimeClass
from berth.api.manifests.validation import faults_in
from berth.api.meta import ApiObject
from berth.api.pod import Container, Pod, PodSpec, PreemptionPolicy, Resources
from berth.api.quantity import ResourceList
from berth.api.selectors import LabelRequirement, LabelSelector
from berth.api.taints import Toleration

Rule = TypeVar("Rule", PodAffinityTerm, TopologySpreadConstraint)
Priority = tuple[int, PreemptionPolicy]

_SYSTEM_CLASSES: dict[str, Priority] = {
    "system-cluster-critical": (2_000_000_000, "PreemptLowerPriority"),
    "system-node-critical": (2_000_001_000, "PreemptLowerPriority"),
}
_MOST_REMEMBERED = 20_000


class Refused(Exception):
    """The API server would not create the pod."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(problem)
        self.field = field


class Admission:
    """The classes and limit ranges of one cluster."""

    def __init__(self, objects: Iterable[ApiObject]) -> None:
        self._priorities = dict(_SYSTEM_CLASSES)
        self._runtimes: dict[str, RuntimeClass] = {}
        self._seen_overheads: dict[str, ResourceList] = {}
        self._container_defaults: dict[str, Resources] = {}
        # Keyed by identity, which replicas share. Each value keeps its key's spec alive.
        self._admitted: dict[tuple[int, str], tuple[PodSpec, PodSpec]] = {}
        defaults: list[tuple[int, str]] = []
        for obj in objects:
            if type(obj) is Pod:
                self._learn_from(obj.spec)
            elif type(obj) is PriorityClass:
                self._priorities[obj.metadata.name] = (obj.value, obj.preemption_policy)
                defaults += [(obj.value, obj.metadata.name)] if obj.global_default else []
            elif type(obj) is RuntimeClass:
                self._runtimes[obj.metadata.name] = obj
            elif type(obj) is LimitRange:
                self._add_limit_range(obj)
        self._default_class = min(defaults)[1] if defaults else ""

    def _learn_from(self, spec: PodSpec) -> None:
        """A dump seldom holds the classes, but its pods show what they say."""
        if spec.priority is not None:
            if spec.priority_class_name:
                policy = spec.preemption_policy or "PreemptLowerPriority"
                self._priorities.setdefault(spec.priority_class_name, (spec.priority, policy))
            if spec.runtime_class_name:
                self._seen_overheads.setdefault(spec.runtime_class_name, spec.overhead)

    def _add_limit_range(self, limit_range: LimitRange) -> None:
        limits: ResourceList = {}
        requests: ResourceList = {}
        for item in limit_range.spec.limits:
            if item.type == "Container":
                limits |= item.max | item.default
                requests |= item.min | item.max | item.default | item.default_request
        namespace = limit_range.metadata.namespace
        if earlier := self._container_defaults.get(namespace):
            limits, requests = limits | earlier.limits, requests | earlier.requests
        self._container_defaults[namespace] = Resources(limits=limits, requests=requests)

    def admit(self, pod: Pod) -> Pod:
        """The pod as the API server would store it. Raises Refused."""
        meta = pod.metadata
        key = (id(pod.spec), meta.namespace)
        if key not in self._admitted:
            if len(self._admitted) > _MOST_REMEMBERED:
                self._admitted.clear()
            self._admitted[key] = (pod.spec, self._admit_spec(pod.spec, meta.namespace))
        return pod.model_copy(update={"spec": with_label_keys(self._admitted[key][1], meta.labels)})

    def with_priority(self, pod: Pod) -> Pod:
        """For a pod that has a UID but no priority, which no server would have stored."""
        return pod.model_copy(update={"spec": pod.spec.model_copy(update=self._priority(pod.spec))})

    def with_group_priority(self, group: NativePodGroup | NativeCompositePodGroup) -> ApiObject:
        """A class that the input lacks is left as a name, which the group reports as not enforced."""
        spec = group.spec
        if spec.priority is not None or spec.priority_class_name not in self._priorities:
            return group
        value, policy = self._priorities[spec.priority_class_name]
        resolved = {"priority": value, "preemption_policy": spec.preemption_policy or policy}
        return group.model_copy(update={"spec": spec.model_copy(update=resolved)})

    def _admit_spec(self, spec: PodSpec, namespace: str) -> PodSpec:
        if fault := next(faults_in(spec), None):
            raise Refused(*fault)
        changes = self._priority(spec)
        changes["tolerations"] = spec.tolerations + tuple(
            standing
            for standing in self._standing_tolerations
            if not any(each.key in ("", standing.key) and each.effect in ("", "NoExecute") for each in spec.tolerations)
        )
        if defaults := self._container_defaults.get(namespace):
            changes |= _within_limit_range(spec, defaults)
        if spec.runtime_class_name:
            changes |= self._runtime(spec, changes["tolerations"])
        return spec.model_copy(update=changes)

    @cached_property
    def _standing_tolerations(self) -> tuple[Toleration, ...]:
        keys = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
        return tuple(Toleration(key=key, operator="Exists", effect="NoExecute") for key in keys)

    def _priority(self, spec: PodSpec) -> dict[str, Any]:
        name = spec.priority_class_name or (self._default_class if spec.priority is None else "")
        if name and name not in self._priorities and spec.priority is None:
            raise Refused("priorityClassName", f"the input has no PriorityClass {name!r}. Add it with another -f")
        value, policy = self._priorities.get(name, (0, "PreemptLowerPriority"))
        return {
            "priority_class_name": name,
            "priority": value if spec.priority is None else spec.priority,
            "preemption_policy": spec.preemption_policy or policy,
        }

    def _runtime(self, spec: PodSpec, tolerations: tuple[Toleration, ...]) -> dict[str, Any]:
        name = spec.runtime_class_name
        runtime = self._runtimes.get(name)
        if runtime is None:
            if not spec.overhead and name not in self._seen_overheads:
                raise Refused("runtimeClassName", f"the input has no RuntimeClass {name!r}. Add it with another -f")
            return {"overhead": spec.overhead or self._seen_overheads[name]}
        rules = runtime.scheduling
        for label, value in rules.node_selector.items():
            if spec.node_selector.get(label, value) != value:
                raise Refused("nodeSelector", f"conflicts with RuntimeClass {name!r}, which needs {label}={value}")
        return {
            "overhead": spec.overhead or runtime.overhead.pod_fixed,
            "node_selector": spec.node_selector | rules.node_selector,
            "tolerations": tuple(dict.fromkeys(tolerations + rules.tolerations)),
        }


def _within_limit_range(spec: PodSpec, defaults: Resources) -> dict[str, Any]:
    def filled(container: Container) -> Container:
        limits = defaults.limits | (container.resources.limits if container.resources else {})
        resources = Resources(requests=defaults.requests | container.requests, limits=limits)
        return container.model_copy(update={"resources": resources})

    changes: dict[str, Any] = {
        "containers": tuple(map(filled, spec.containers)),
        "init_containers": tuple(map(filled, spec.init_containers)),
    }
    if spec.resources:
        # A pod-level limit becomes the request before the containers get their defaults.
        asked = {name for container in spec.containers + spec.init_containers for name in container.requests}
        unasked = {name: limit for name, limit in spec.resources.limits.items() if name not in asked}
        changes["resources"] = spec.resources.model_copy(update={"requests": unasked | spec.resources.requests})
    return changes


def with_label_keys(spec: PodSpec, labels: Mapping[str, str]) -> PodSpec:
    """With the pod's own values for `matchLabelKeys` and `mismatchLabelKeys` merged into its selectors."""
    changes: dict[str, Any] = {}
    if any(constraint.match_label_keys for constraint in spec.topology_spread_constraints):
        constraints = spec.topology_spread_constraints
        changes["topology_spread_constraints"] = tuple(_merged(each, labels) for each in constraints)
    if spec.affinity and _has_label_keys(spec.affinity):
        sides = {
            side: _merged_terms(getattr(spec.affinity, side), labels) for side in ("pod_affinity", "pod_anti_affinity")
        }
        changes["affinity"] = spec.affinity.model_copy(update=sides)
    return spec.model_copy(update=changes) if changes else spec


def _has_label_keys(affinity: Affinity) -> bool:
    return any(
        term.match_label_keys or term.mismatch_label_keys
        for rules in (affinity.pod_affinity, affinity.pod_anti_affinity)
        if rules
        for term in (*rules.required, *(wish.pod_affinity_term for wish in rules.preferred))
    )


def _merged_terms(rules: PodAffinity | None, labels: Mapping[str, str]) -> PodAffinity | None:
    if rules is None:
        return None
    required = tuple(_merged(term, labels) for term in rules.required)
    preferred = tuple(
        wish.model_copy(update={"pod_affinity_term": _merged(wish.pod_affinity_term, labels)})
        for wish in rules.preferred
    )
    return rules.model_copy(update={"required": required, "preferred": preferred})


def _merged(rule: Rule, labels: Mapping[str, str]) -> Rule:
    if rule.label_selector is None:
        return rule
    selector = _narrowed(rule.label_selector, "In", rule.match_label_keys, labels)
    if isinstance(rule, PodAffinityTerm):
        selector = _narrowed(selector, "NotIn", rule.mismatch_label_keys, labels)
    return rule.model_copy(update={"label_selector": selector})


def _narrowed(
    selector: LabelSelector, operator: Literal["In", "NotIn"], keys: Iterable[str], labels: Mapping[str, str]
) -> LabelSelector:
    added = [LabelRequirement(key=key, operator=operator, values=(labels[key],)) for key in keys if key in labels]
    return selector.model_copy(
        update={"match_expressions": tuple(dict.fromkeys((*selector.match_expressions, *added)))}
    )
