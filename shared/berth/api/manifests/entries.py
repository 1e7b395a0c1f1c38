"""Parses each document as its kind, and keeps one entry for each object however often the input names it."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, TypeVar

from berth.api.kinds import KINDS
from berth.api.manifests import models
from berth.api.manifests.document import Document
from berth.api.manifests.other_workloads import makes_pods
from berth.api.manifests.pod_parser import PodParser
from berth.api.manifests.spelling import check_spelling, likely
from berth.api.meta import ApiObject
from berth.api.node import Node
from berth.api.pod import Pod, PodSpec
from berth.api.storage import PersistentVolume, PersistentVolumeClaim
from berth.api.surroundings import PodDisruptionBudget

T = TypeVar("T", bound=ApiObject)
EphemeralClaims = tuple[tuple[str, models.ClaimTemplate], ...]
"""A pod's generic ephemeral volumes by name, each with the template of its claim."""

_NAMESPACE = re.compile(r"[\w.-]+")


class _Reading(NamedTuple):
    group: str
    model: type[ApiObject] | None = None
    namespaced: bool = True
    versions: tuple[str, ...] = ()
    is_workload: bool = False


@cache
def _readings() -> dict[str, list[_Reading]]:
    workloads = dict.fromkeys(("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"), "apps")
    workloads |= {"ReplicationController": "", "Job": "batch", "CronJob": "batch"}
    readings: dict[str, list[_Reading]] = {}
    for kind in (*KINDS, *models.POLICY_KINDS):
        is_workload = workloads.get(kind.name) == kind.group
        reading = _Reading(kind.group, kind.model, kind.namespaced, kind.versions, is_workload)
        readings.setdefault(kind.name, []).append(reading)
    for name, group in workloads.items():
        readings.setdefault(name, [_Reading(group, is_workload=True)])
    return readings


@dataclass(slots=True)
class Entry:
    """One object of the input, with enough of its origin to name it in an error."""

    obj: ApiObject
    source: str = "the cluster"
    number: int = 1
    item: int = 0
    workload: models.WorkloadObject | None = None
    """Set for a workload. It is `obj` too, unless rules read the kind, as they do a ReplicaSet."""
    ephemeral: EphemeralClaims = ()
    applied: bool = False
    """Whether it is a manifest that no server has seen, alone or laid over a dump of the same object."""

    @property
    def document(self) -> Document:
        meta = self.obj.metadata
        content = {"kind": self.obj.kind, "metadata": {"name": meta.name, "namespace": meta.namespace}}
        return Document(content, self.source, self.number, self.item)


def with_metadata(obj: T, **changes: Any) -> T:
    return obj.model_copy(update={"metadata": obj.metadata.model_copy(update=changes)})


class Entries:
    def __init__(self, inputs: Iterable[Document | ApiObject]) -> None:
        self.by_identity: dict[tuple[str, str, str], Entry] = {}
        self.others: list[Document] = []
        """Workloads of kinds that Berth does not know."""
        self._readings = _readings()
        self._chosen: dict[tuple[str, str], _Reading | None] = {}
        self._pods = PodParser()
        self._generated: Counter[str] = Counter()
        groups = {kind.model: kind.group for kind in (*KINDS, *models.POLICY_KINDS, models.DAEMON_SETS)}
        for each in inputs:
            if isinstance(each, ApiObject):
                workload = each if isinstance(each, models.WorkloadObject) else None
                self._add(groups.get(type(each), ""), Entry(each, workload=workload, applied=not each.metadata.uid))
            elif reading := self._reading(each):
                self._add(reading.group, self._parse(self._named(each, reading), reading))
            elif makes_pods(each):
                self.others.append(each)

    def _add(self, group: str, entry: Entry) -> None:
        identity = (group, entry.obj.kind, entry.obj.key)
        earlier = self.by_identity.get(identity)
        if earlier and earlier.obj.metadata.uid and entry.applied:
            entry = _laid_over(earlier, entry)
        elif earlier and earlier.applied and not entry.applied:
            entry = _laid_over(entry, earlier)
        self.by_identity[identity] = entry

    def _reading(self, document: Document) -> _Reading | None:
        written = (document.api_version, document.kind)
        if written not in self._chosen:
            self._chosen[written] = self._choose(document)
        return self._chosen[written]

    def _choose(self, document: Document) -> _Reading | None:
        group, _, version = document.api_version.rpartition("/")
        candidates = self._readings.get(document.kind, [])
        if matching := [each for each in candidates if each.group == group]:
            return next((each for each in matching if version in each.versions), matching[0])
        if "." in group:  # Another project's kind, whatever its name, unless it is a slip within a group that is read.
            kinds = [kind for kind, readings in self._readings.items() if any(one.group == group for one in readings)]
            _refuse_slip(document, kinds)
            return None
        if len(candidates) == 1:
            return candidates[0]  # Such as a Deployment under `extensions/v1beta1`, or with no version.
        if candidates:
            groups = " or ".join(sorted({each.group for each in candidates}))
            raise document.error(f"should name the group {groups}", ("apiVersion",))
        _refuse_slip(document, self._readings)
        if document.api_version and not (document.kind.isascii() and document.kind.isalnum()):
            raise document.error(f"{document.kind[:80]!r} should be only ASCII letters and digits", ("kind",))
        return None

    def _named(self, document: Document, reading: _Reading) -> Document:
        """With the namespace that kubectl would give it, and a name if it asks for a generated one."""
        meta = document.metadata
        changes = {}
        namespace = (meta.get("namespace") or "default") if reading.namespaced else ""
        if namespace != meta.get("namespace", ""):
            changes["namespace"] = namespace
        if not meta.get("name") and isinstance(prefix := meta.get("generateName"), str):
            self._generated[prefix] += 1
            changes["name"] = f"{prefix}{self._generated[prefix]:05}"
        if meta and changes:
            return Document(
                document.content | {"metadata": meta | changes}, document.source, document.number, document.item
            )
        return document

    def _parse(self, document: Document, reading: _Reading) -> Entry:
        applied = not document.metadata.get("uid")
        workload, ephemeral = _parse_workload(document) if reading.is_workload else (None, ())
        obj: ApiObject
        if reading.model is Pod:
            obj = self._pods.parse(document)
            ephemeral = _ephemeral_claims(document, obj.spec, ("spec",))
        elif reading.model is not None:
            if applied and not workload:
                check_spelling(document, reading.model, document.content)
            obj = document.parse(reading.model)
        else:
            assert workload is not None
            obj = workload
        name, namespace = obj.metadata.name, obj.metadata.namespace
        if not name or name != name.strip():
            raise document.error("has a space at its start or end" if name else "is required", ("metadata", "name"))
        if namespace and not _NAMESPACE.fullmatch(namespace):
            raise document.error("may hold only letters, digits and dashes", ("metadata", "namespace"))
        return Entry(obj, document.source, document.number, document.item, workload, ephemeral, applied)


def _parse_workload(document: Document) -> tuple[models.WorkloadObject, EphemeralClaims]:
    content = document.content
    field: tuple[str, ...] = ("spec",)
    if document.kind == "ReplicationController" and isinstance(spec := content.get("spec"), dict):
        content = content | {"spec": spec | {"selector": {"matchLabels": spec.get("selector") or {}}}}
    if document.kind == "CronJob":
        check_spelling(document, models.CronJob, content)
        cron = document.parse(models.CronJob)
        job = cron.spec.job_template.spec
        job = job.model_copy(update={"suspend": job.suspend or cron.spec.suspend})
        workload = models.WorkloadObject(kind=cron.kind, metadata=cron.metadata, spec=job)
        field = ("spec", "jobTemplate", "spec")
    else:
        check_spelling(document, models.WorkloadObject, content)
        workload = document.parse_part(models.WorkloadObject, content)
    if workload.spec.template is not None:
        return workload, _ephemeral_claims(document, workload.spec.template.spec, (*field, "template", "spec"))
    # Rules read the selectors of the other kinds, so a snapshot holds those with no template.
    if document.kind in ("Deployment", "DaemonSet", "Job", "CronJob") and not workload.metadata.uid:
        raise document.error("is required", (*field, "template"))
    return workload, ()


def _ephemeral_claims(document: Document, spec: PodSpec, field: tuple[str, ...]) -> EphemeralClaims:
    if not spec.volumes or not any(volume.ephemeral for volume in spec.volumes):
        return ()
    written = document.content
    for step in field:
        written = written[step]
    claims = []
    for index, volume in enumerate(written["volumes"]):
        if volume and (source := volume.get("ephemeral")):
            at: tuple[str | int, ...] = (*field, "volumes", index, "ephemeral")
            check_spelling(document, models.EphemeralVolume, source, at)
            if template := document.parse_part(models.EphemeralVolume, source, at).volume_claim_template:
                claims.append((volume["name"], template))
    return tuple(claims)


def _refuse_slip(document: Document, kinds: Iterable[str]) -> None:
    if meant := likely(document.kind, kinds):
        raise document.error(f"is not a known kind. Did you mean `{meant}`?", ("kind",))


def _laid_over(dumped: Entry, manifest: Entry) -> Entry:
    """What `kubectl apply` of the manifest would leave of the object in the dump."""
    old, new = dumped.obj, manifest.obj
    if isinstance(old, Pod | PersistentVolume | PersistentVolumeClaim):
        return dumped  # What scheduling reads of these is immutable, or written by controllers.
    if isinstance(old, PodDisruptionBudget) and isinstance(new, PodDisruptionBudget):
        return dumped if old.spec == new.spec else manifest
    if isinstance(old, Node) and isinstance(new, Node):
        spec = old.spec.model_copy(update={name: getattr(new.spec, name) for name in new.spec.model_fields_set})
        new = new.model_copy(update={"spec": spec, "status": new.status if new.allocatable else old.status})
    labels, annotations = old.metadata.labels | new.metadata.labels, old.metadata.annotations | new.metadata.annotations
    meta = old.metadata.model_copy(update={"labels": labels, "annotations": annotations})
    workload = manifest.workload
    if workload and dumped.workload:
        wanted = workload.spec
        if wanted.replicas is None:  # Left to an autoscaler.
            wanted = wanted.model_copy(update={"replicas": dumped.workload.spec.replicas})
        workload = dumped.workload.model_copy(update={"metadata": meta, "spec": wanted})
    return replace(manifest, obj=new.model_copy(update={"metadata": meta}), workload=workload)
