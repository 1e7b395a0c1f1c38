"""One workload, and the pods and claims that its controller would make from its template."""

import zlib
from functools import cached_property
from typing import Any

from berth.api.affinity import Affinity, NodeAffinity
from berth.api.manifests.admission import Admission, Refused, with_label_keys
from berth.api.manifests.claims import DefaultClass, claim_from, ephemeral_claims
from berth.api.manifests.entries import Entry, with_metadata
from berth.api.meta import ObjectMeta, OwnerReference
from berth.api.node import Node
from berth.api.pod import Pod, PodSpec
from berth.api.pod_volumes import Volume
from berth.api.quantity import milli
from berth.api.selectors import LabelSelector, NodeSelector, Selector, compile_node_selector
from berth.api.storage import PersistentVolumeClaim
from berth.api.surroundings import ReplicaSet, SelectorSpec
from berth.api.taints import Toleration, tolerated

TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"
COMPLETION_INDEX = "batch.kubernetes.io/job-completion-index"

_DAEMON_TOLERATIONS = {
    "not-ready": "NoExecute",
    "unreachable": "NoExecute",
    "disk-pressure": "NoSchedule",
    "memory-pressure": "NoSchedule",
    "pid-pressure": "NoSchedule",
    "unschedulable": "NoSchedule",
}
_CONTROLLERS = {
    "Deployment": ("apps/v1", "ReplicaSet"),
    "ReplicationController": ("v1", "ReplicationController"),
    "Job": ("batch/v1", "Job"),
    "CronJob": ("batch/v1", "Job"),
}


class Workload:
    """A Deployment, ReplicaSet, ReplicationController, StatefulSet, DaemonSet, Job or CronJob with a template."""

    def __init__(self, entry: Entry, admission: Admission, default_class: DefaultClass) -> None:
        assert entry.workload is not None and entry.workload.spec.template is not None
        self.entry = entry
        self.kind, self.key, self.metadata = entry.workload.kind, entry.workload.key, entry.workload.metadata
        self.spec, self.status = entry.workload.spec, entry.workload.status
        self.revision = ""
        """The hash on its present pods, so that new ones join their ReplicaSet. Set before `template` is read."""
        self._written = entry.workload.spec.template
        self._admission = admission
        self._default_class = default_class

    @property
    def is_job(self) -> bool:
        return self.kind in ("Job", "CronJob")

    @property
    def replicas(self) -> int:
        """How many pods it runs at once. A DaemonSet's number depends on the nodes instead."""
        spec = self.spec
        if self.is_job:
            return spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions)
        return 1 if spec.replicas is None else spec.replicas

    @cached_property
    def template(self) -> Pod:
        """A pod as the API server would store it, named as the workload. Raises InputError if it would be refused."""
        try:
            return self._admission.admit(self._unadmitted)
        except Refused as refusal:
            field = ("spec", "jobTemplate", "spec") if self.kind == "CronJob" else ("spec",)
            raise self.entry.document.error(str(refusal), (*field, "template", "spec", refusal.field)) from None

    @cached_property
    def _hash(self) -> str:
        return self.revision or f"{zlib.crc32(self._written.model_dump_json().encode()):08x}"

    @cached_property
    def _unadmitted_spec(self) -> PodSpec:
        return _with_daemon_tolerations(self._written.spec) if self.kind == "DaemonSet" else self._written.spec

    @cached_property
    def _unadmitted(self) -> Pod:
        name, labels, spec = self.metadata.name, self._written.metadata.labels, self._unadmitted_spec
        if self.kind == "Deployment":
            labels = labels | {TEMPLATE_HASH: self._hash}
        elif self.kind in ("StatefulSet", "DaemonSet"):
            labels = labels | {REVISION_HASH: self._hash}
        elif self.is_job:
            made = {"job-name": name, "controller-uid": self.metadata.uid or name}
            labels = made | {f"batch.kubernetes.io/{label}": value for label, value in made.items()} | labels
        version, kind = _CONTROLLERS.get(self.kind, ("apps/v1", self.kind))
        owner = {"apiVersion": version, "kind": kind, "name": name, "uid": self.metadata.uid, "controller": True}
        if self.kind == "Deployment":
            owner |= {"name": f"{name}-{self._hash}", "uid": ""}
        meta = {"name": name, "namespace": self.metadata.namespace, "labels": labels, "ownerReferences": [owner]}
        return Pod(
            metadata=ObjectMeta.model_validate(meta | {"annotations": self._written.metadata.annotations}), spec=spec
        )

    def replica_set(self) -> ReplicaSet:
        """A Deployment's. Default spread constraints take their selector from it."""
        selector = self.spec.selector or LabelSelector()
        selector = selector.model_copy(update={"match_labels": selector.match_labels | {TEMPLATE_HASH: self._hash}})
        owner = OwnerReference(kind=self.kind, name=self.metadata.name, uid=self.metadata.uid, controller=True)
        meta = ObjectMeta(name=f"{self.metadata.name}-{self._hash}", namespace=self.metadata.namespace)
        return ReplicaSet(
            metadata=meta.model_copy(update={"owner_references": (owner,)}), spec=SelectorSpec(selector=selector)
        )

    def pod(self, name: str, index: int | None = None) -> Pod:
        """One replica. `index` is a StatefulSet's ordinal, or an indexed Job's completion index."""
        template = self.template
        changes: dict[str, Any] = {"name": name}
        spec = template.spec
        if self.kind == "StatefulSet":
            own = {"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": str(index or 0)}
            changes["labels"] = template.metadata.labels | own
            spec = self._with_own_claims(spec, name)
        elif self.spec.completion_mode == "Indexed" and index is not None:
            changes["labels"] = template.metadata.labels | {COMPLETION_INDEX: str(index)}
            changes["annotations"] = template.metadata.annotations | {COMPLETION_INDEX: str(index)}
        if "labels" in changes:
            spec = with_label_keys(spec, changes["labels"])
        return template.model_copy(update={"metadata": template.metadata.model_copy(update=changes), "spec": spec})

    def _with_own_claims(self, spec: PodSpec, pod: str) -> PodSpec:
        names = [template.metadata.name for template in self.spec.volume_claim_templates]
        if not names:
            return spec
        own = [{"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{pod}"}} for name in names]
        others = [volume for volume in spec.volumes if volume.name not in names]
        return spec.model_copy(update={"volumes": (*map(Volume.model_validate, own), *others)})

    def claims(self, pod: Pod) -> list[PersistentVolumeClaim]:
        """Those that are made for one of its pods: from claim templates, and for generic ephemeral volumes."""
        made = [
            claim_from(template, f"{template.metadata.name}-{pod.metadata.name}", pod, self._default_class)
            for template in self.spec.volume_claim_templates
        ]
        return made + ephemeral_claims(pod, self.entry.ephemeral, self._default_class)

    def runs_on(self, node: Node) -> bool:
        """Whether a DaemonSet's controller would make a pod for this node."""
        tolerations = self._unadmitted_spec.tolerations
        barring = (taint for taint in node.spec.taints if taint.effect != "PreferNoSchedule")
        return self.selects(node) and all(tolerated(taint, tolerations) for taint in barring)

    def selects(self, node: Node) -> bool:
        """Whether the template's node name, node selector and required node affinity allow this node."""
        spec, name, labels = self._written.spec, node.metadata.name, node.metadata.labels
        if spec.node_name not in ("", name) or not spec.node_selector.items() <= labels.items():
            return False
        terms = self._required_nodes
        return terms is None or any(
            on.matches(labels) and named.matches({"metadata.name": name}) for on, named in terms
        )

    @cached_property
    def _required_nodes(self) -> tuple[tuple[Selector, Selector], ...] | None:
        rules = self._written.spec.affinity and self._written.spec.affinity.node_affinity
        return compile_node_selector(rules.required) if rules and rules.required else None

    def pod_for(self, node: Node) -> Pod:
        """A DaemonSet's pod: pending, with the node's name as its only required node affinity."""
        spec, name = self.template.spec, node.metadata.name
        term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
        affinity = spec.affinity or Affinity()
        rules = affinity.node_affinity or NodeAffinity.model_validate({})
        rules = rules.model_copy(update={"required": NodeSelector.model_validate({"nodeSelectorTerms": [term]})})
        spec = spec.model_copy(update={"affinity": affinity.model_copy(update={"node_affinity": rules})})
        return with_metadata(self.template.model_copy(update={"spec": spec}), name=f"{self.metadata.name}-{name}")

    def still_describes(self, pod: Pod) -> bool:
        """Whether a pod has all that the template asks of scheduling. It may have more, since webhooks add to pods."""
        wanted, spec = with_label_keys(self._written.spec, pod.metadata.labels), pod.spec
        requests = {each.name: each.requests for each in spec.containers + spec.init_containers}
        ports = {port.host_port for each in spec.containers for port in each.ports}
        rules, has = wanted.affinity or Affinity(), spec.affinity or Affinity()
        return (
            all(
                milli(requests.get(container.name, {}).get(resource, "0")) == milli(amount)
                for container in wanted.containers + wanted.init_containers
                for resource, amount in container.requests.items()
            )
            and all(port.host_port in ports for each in wanted.containers for port in each.ports if port.host_port)
            and self._written.metadata.labels.items() <= pod.metadata.labels.items()
            and wanted.node_selector.items() <= spec.node_selector.items()
            and all(each in spec.tolerations for each in wanted.tolerations)
            and all(each in spec.topology_spread_constraints for each in wanted.topology_spread_constraints)
            and (rules.pod_affinity, rules.pod_anti_affinity) == (has.pod_affinity, has.pod_anti_affinity)
            and (self.kind == "DaemonSet" or rules.node_affinity in (None, has.node_affinity))
            and wanted.priority_class_name in ("", spec.priority_class_name)
            and wanted.runtime_class_name in ("", spec.runtime_class_name)
        )


def _with_daemon_tolerations(spec: PodSpec) -> PodSpec:
    effects = _DAEMON_TOLERATIONS | ({"network-unavailable": "NoSchedule"} if spec.host_network else {})
    added = (
        Toleration.model_validate({"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": effect})
        for key, effect in effects.items()
    )
    return spec.model_copy(update={"tolerations": tuple(dict.fromkeys((*spec.tolerations, *added)))})
