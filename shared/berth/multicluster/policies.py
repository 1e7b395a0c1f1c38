"""From a workload and the policies to its binding, as Karmada's detector gets there."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from berth.api.karmada import RESOURCE_BINDING, Count, Policy, ResourceSelector
from berth.api.manifests import Document
from berth.api.meta import ApiObject, Model
from berth.api.pod import PodSpec
from berth.api.quantity import PODS, format_amount
from berth.api.selectors import compile_selector
from berth.multicluster.patches import merged
from berth.state.shape import Shape

DEFAULT_NAMESPACE = "default"
_BY_NAME, _BY_LABELS, _BY_KIND, _NOT_SELECTED = range(4)


class PodTemplate(Model):
    spec: PodSpec


class WorkloadSpec(Model):
    replicas: Count = 1
    template: PodTemplate


class Workload(ApiObject):
    """A Deployment or a StatefulSet."""

    api_version: str = "apps/v1"
    spec: WorkloadSpec

    @property
    def namespace(self) -> str:
        return self.metadata.namespace or DEFAULT_NAMESPACE

    @property
    def binding_name(self) -> str:
        return f"{self.metadata.name}-{self.kind}".replace(":", ".").lower()


class WrittenPolicy(NamedTuple):
    policy: Policy
    document: Document


class Policies:
    """Indexed by namespace and by the name that they select, since a policy for each workload is common."""

    def __init__(self, policies: Iterable[WrittenPolicy]) -> None:
        self._selectors: dict[tuple[str, str], list[tuple[ResourceSelector, WrittenPolicy]]] = defaultdict(list)
        for written in policies:
            policy = written.policy
            scope = policy.metadata.namespace or DEFAULT_NAMESPACE if policy.kind == "PropagationPolicy" else ""
            for selector in policy.spec.resource_selectors:
                self._selectors[scope, selector.name].append((selector, written))

    def governing(self, workload: Workload) -> WrittenPolicy | None:
        """A namespaced policy before any other; then the highest priority, the closest selector, the first name."""
        for scope in (workload.namespace, ""):
            ranked = [
                ((-written.policy.spec.priority, closeness, written.policy.metadata.name), written)
                for name in (workload.metadata.name, "")
                for selector, written in self._selectors.get((scope, name), ())
                if (closeness := _closeness(selector, workload)) != _NOT_SELECTED
            ]
            if ranked:
                return min(ranked, key=lambda each: each[0])[1]
        return None


def _closeness(selector: ResourceSelector, workload: Workload) -> int:
    if (selector.api_version, selector.kind) != (workload.api_version, workload.kind):
        return _NOT_SELECTED
    if selector.namespace not in ("", workload.namespace):
        return _NOT_SELECTED
    if selector.name:
        return _BY_NAME if selector.name == workload.metadata.name else _NOT_SELECTED
    if selector.label_selector is None:
        return _BY_KIND
    return _BY_LABELS if compile_selector(selector.label_selector).matches(workload.metadata.labels) else _NOT_SELECTED


def binding_for(
    workload: Workload, policy: Policy, priority: int | None, existing: Mapping[str, Any]
) -> dict[str, Any]:
    """The workload's ResourceBinding. One that exists is brought up to date, and keeps its clusters and status."""
    meta, prefix = workload.metadata, f"{policy.kind.lower()}.karmada.io"
    reference = {"apiVersion": workload.api_version, "kind": workload.kind, "namespace": workload.namespace}
    skeleton = {
        "apiVersion": f"{RESOURCE_BINDING.group}/{RESOURCE_BINDING.versions[0]}",
        "kind": RESOURCE_BINDING.name,
        "metadata": {
            "name": workload.binding_name,
            "namespace": workload.namespace,
            "annotations": {f"{prefix}/name": policy.metadata.name},
        },
        "spec": {
            "resource": reference | {"name": meta.name} | ({"uid": meta.uid} if meta.uid else {}),
            "replicas": workload.spec.replicas,
            "schedulerName": policy.spec.scheduler_name or None,
            "schedulePriority": None if priority is None else {"priority": priority},
        },
    }
    binding = merged(existing, skeleton)
    if meta.creation_timestamp and not existing:
        binding["metadata"] |= meta.model_dump(mode="json", include={"creation_timestamp"})
    binding["spec"].pop("replicaRequirements", None)
    if requirements := _requirements(workload):
        binding["spec"]["replicaRequirements"] = requirements
    binding["spec"]["placement"] = policy.spec.placement.model_dump(mode="json", exclude_unset=True)
    return binding


def _requirements(workload: Workload) -> dict[str, Any]:
    """Empty for a pod that asks for nothing and may go to any node."""
    pod = workload.spec.template.spec
    required = pod.affinity.node_affinity.required if pod.affinity and pod.affinity.node_affinity else None
    requests = Shape.of("", pod).requests.real
    claim = {
        "nodeSelector": pod.node_selector,
        "hardNodeAffinity": required and required.model_dump(mode="json", exclude_unset=True),
        "tolerations": [each.model_dump(exclude_unset=True) for each in pod.tolerations],
    }
    requirements = {
        "namespace": workload.namespace,
        "resourceRequest": {name: format_amount(name, each) for name, each in requests if name != PODS},
        "nodeClaim": _without_empty(claim),
        "priorityClassName": pod.priority_class_name,
    }
    return _without_empty(requirements) if requirements["resourceRequest"] or requirements["nodeClaim"] else {}


def _without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
