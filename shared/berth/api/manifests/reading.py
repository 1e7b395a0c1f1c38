"""Turns documents into the objects that a cluster would hold, had they been applied to it."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any

from berth.api.groups.native import NativeCompositePodGroup, NativePodGroup
from berth.api.kinds import KINDS
from berth.api.manifests import claims
from berth.api.manifests.admission import Admission, Refused
from berth.api.manifests.budgets import malformed_field, settled_budgets
from berth.api.manifests.controllers import Controllers
from berth.api.manifests.document import Document
from berth.api.manifests.entries import Entries, Entry, with_metadata
from berth.api.manifests.files import Paths, documents_of, read_documents
from berth.api.manifests.other_workloads import Unexpanded
from berth.api.manifests.workload import Workload
from berth.api.meta import ApiObject, ObjectMeta
from berth.api.pod import Pod
from berth.api.storage import PersistentVolumeClaim, StorageClass
from berth.api.surroundings import Namespace, PodDisruptionBudget
from berth.errors import InputError

Input = Mapping[str, Any] | Document | ApiObject

_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass
class Manifests:
    objects: list[ApiObject]
    """Of the kinds in `KINDS`, in input order, with defaults filled in and each workload's pods in its place."""
    unexpanded: list[Unexpanded] = field(default_factory=list)
    workloads: list[Workload] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    """Pods of a dump that are left out, since their controller would delete them."""
    policies: list[ApiObject] = field(default_factory=list)
    """The PriorityClasses, RuntimeClasses and LimitRanges."""

    @property
    def daemon_sets(self) -> list[Workload]:
        return [each for each in self.workloads if each.kind == "DaemonSet" and not each.metadata.deletion_timestamp]

    def admit(self, paths: Paths) -> "Manifests":
        """Other files on their own, but with the defaults that this cluster would give them."""
        return self.admit_objects(read_documents(paths))

    def admit_objects(self, inputs: Iterable[Input]) -> "Manifests":
        """Likewise from memory. After the first call, its cost does not depend on the cluster's size."""
        with collector_paused():
            return _assemble(Entries(_flattened(inputs)), self.sources_of_defaults)

    @cached_property
    def sources_of_defaults(self) -> list[ApiObject]:
        """The policies, the storage classes, and a pod of each class, in case the class itself is missing."""
        pods = (obj for obj in self.objects if type(obj) is Pod)
        examples = {(pod.spec.priority_class_name, pod.spec.runtime_class_name): pod for pod in pods}
        return [*self.policies, *(obj for obj in self.objects if type(obj) is StorageClass), *examples.values()]


def read_manifests(paths: Paths) -> Manifests:
    """Read files, folders and `-`. Raises InputError."""
    return manifests_of(read_documents(paths))


def manifests_of(inputs: Iterable[Input]) -> Manifests:
    """Likewise from mappings, documents, or objects that are parsed already."""
    with collector_paused():
        return _assemble(Entries(_flattened(inputs)), [])


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading makes millions of objects and no cycles, and the collector's passes over them would double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _flattened(inputs: Iterable[Input]) -> Iterator[Document | ApiObject]:
    for number, each in enumerate(inputs, 1):
        if isinstance(each, Document | ApiObject):
            yield each
        else:
            yield from documents_of([each], first=number)


def _assemble(parsed: Entries, context: list[ApiObject]) -> Manifests:
    entries = list(parsed.by_identity.values())
    given = [entry.obj for entry in entries]
    admission = Admission([*context, *given])
    default_class = claims.default_class_of([*context, *given])
    workloads = [
        Workload(entry, admission, default_class)
        for entry in entries
        if entry.workload and entry.workload.spec.template
    ]
    result = Manifests([], _other_workloads(parsed.others, given), workloads)
    made, deleted = _expand(given, result) if workloads else ({}, set())
    result.replaced = sorted(deleted)

    read = {kind.model for kind in KINDS}
    present = {(type(obj), obj.key) for obj in given if type(obj) is not Pod}
    for entry in entries:
        obj = entry.obj
        added = made.get(id(entry), []) if entry.workload else []
        if type(obj) is Pod:
            if deleted and obj.key in deleted:
                continue
            if entry.ephemeral and entry.applied and not obj.spec.node_name:
                added = [*claims.ephemeral_claims(obj, entry.ephemeral, default_class)]
        if type(obj) in read:
            result.objects.append(_defaulted(entry, admission, default_class))
        elif not entry.workload:
            result.policies.append(obj)
        result.objects += (each for each in added if (type(each), each.key) not in present)
    result.objects = _settled(result.objects)
    return result


def _expand(given: list[ApiObject], result: Manifests) -> tuple[dict[int, list[ApiObject]], set[str]]:
    """What each workload's entry adds, and the pods that go."""
    controllers = Controllers(given, result.workloads)
    made = {}
    for workload in sorted(result.workloads, key=lambda each: each.kind != "StatefulSet"):
        try:
            made[id(workload.entry)] = controllers.expand(workload)
        except InputError as error:
            # A dump's workload that lacks only its class must not cost the answer for the whole cluster.
            if workload.entry.applied or not isinstance(error.__context__, Refused):
                raise
            document = workload.entry.document
            result.unexpanded.append(Unexpanded(document.title, document.where, str(error.__context__)))
    return made, controllers.deleted


def _other_workloads(documents: list[Document], objects: list[ApiObject]) -> list[Unexpanded]:
    """Those from a dump that own something in it are running, so their pods are counted already."""
    owners = {owner.uid for obj in objects for owner in obj.metadata.owner_references if owner.uid} if documents else ()
    return [
        Unexpanded(each.title, each.where, "Berth cannot tell which pods this kind makes")
        for each in documents
        if str(each.metadata.get("uid")) not in owners
    ]


def _defaulted(entry: Entry, admission: Admission, default_class: claims.DefaultClass) -> ApiObject:
    obj = entry.obj
    if type(obj) is Pod:
        try:
            if entry.applied:
                return admission.admit(obj)
            return admission.with_priority(obj) if obj.spec.priority is None and obj.spec.priority_class_name else obj
        except Refused as refusal:
            raise entry.document.error(str(refusal), ("spec", refusal.field)) from None
    if type(obj) is NativePodGroup or type(obj) is NativeCompositePodGroup:
        return admission.with_group_priority(obj)
    if type(obj) is PersistentVolumeClaim and entry.applied:
        return claims.with_class(obj, default_class)
    if type(obj) is Namespace and _NAME_LABEL not in obj.metadata.labels:
        return with_metadata(obj, labels=obj.metadata.labels | {_NAME_LABEL: obj.metadata.name})
    if type(obj) is PodDisruptionBudget and (name := malformed_field(obj)):
        raise entry.document.error("should be a whole number, or a percentage such as 25%", ("spec", name))
    return obj


def _settled(objects: list[ApiObject]) -> list[ApiObject]:
    """With what follows from several objects together."""
    others = [obj for obj in objects if type(obj) is not Pod]
    pods = [obj for obj in objects if type(obj) is Pod]
    newer = [*claims.settled_storage(others), *settled_budgets(objects), *_youngest(pods)]
    if newer:
        changed = {(type(obj), obj.key): obj for obj in newer}
        objects = [changed.get((type(obj), obj.key), obj) for obj in objects]
    # Namespace selectors match on labels that every namespace has.
    missing = {pod.metadata.namespace for pod in pods} - {obj.key for obj in others if type(obj) is Namespace}
    return objects + [Namespace(metadata=ObjectMeta(name=name, labels={_NAME_LABEL: name})) for name in sorted(missing)]


def _youngest(pods: list[Pod]) -> list[Pod]:
    """New pods queue behind those that were pending in a dump already."""
    pending = [pod for pod in pods if not pod.spec.node_name]
    times = [time for pod in pending if (time := pod.metadata.creation_timestamp)]
    if not times:
        return []
    now = max(times, key=lambda time: time.timestamp()) + timedelta(seconds=1)
    return [with_metadata(pod, creation_timestamp=now) for pod in pending if not pod.metadata.creation_timestamp]
