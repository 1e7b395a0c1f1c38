"""Plays the volume controller and the provisioners for an offline cluster."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeVar, cast

from berth.api.meta import ApiObject
from berth.api.node import Node
from berth.api.quantity import whole
from berth.api.selectors import compile_selector
from berth.api.storage import (
    BIND_COMPLETED,
    SELECTED_NODE,
    ClaimReference,
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    Phase,
    StorageClass,
)
from berth.owner.messages import PrepareVolumes
from berth.state.records import Record, Resource

AnObject = TypeVar("AnObject", bound=ApiObject)

_BOUND = Phase.model_construct(phase="Bound")


class OfflineVolumes:
    def __init__(self, objects: Mapping[tuple[str, str], Resource]) -> None:
        self._objects = objects
        self._spent: dict[str, CSIStorageCapacity] = {}  # by the order in hand, so not in `objects` yet

    def prepare(self, order: PrepareVolumes) -> list[Record]:
        """The changes that an informer would see, in order."""
        changes: list[Record] = []
        self._spent.clear()
        node = self._get(Node, order.node)
        for step in order.steps:
            claim = self._get(PersistentVolumeClaim, step.claim)
            if claim is None or claim.is_bound or node is None:
                continue
            if not step.volume:
                changes += self._provision(claim, node)
            elif (volume := self._get(PersistentVolume, step.volume)) and (
                volume.spec.claim_ref is None or volume.spec.claim_ref.names(claim)
            ):
                changes += _bound(claim, volume)
        return changes

    def _get(self, model: type[AnObject], key: str) -> AnObject | None:
        return cast(AnObject | None, self._objects.get((model.__name__, key)))

    def _provision(self, claim: PersistentVolumeClaim, node: Node) -> Iterator[Record]:
        storage_class = self._get(StorageClass, claim.class_name)
        if storage_class is None:
            return
        others = {name: text for name, text in claim.metadata.annotations.items() if name != SELECTED_NODE}
        selected = _annotated(claim, others | {SELECTED_NODE: node.key})
        yield selected
        keys = {each.key for term in storage_class.allowed_topologies for each in term.match_label_expressions}
        driver = self._get(CSIDriver, storage_class.provisioner)
        if claim.size and driver and driver.spec.storage_capacity:
            report = self._report_with_room(claim, node)
            if report is None:
                yield _annotated(claim, others)  # a provisioner's way to ask for another node
                return
            self._spent[report.key] = _less(report, claim.size)
            yield self._spent[report.key]
            keys.update(each.key for each in compile_selector(report.node_topology))
        keys = self._topology_keys(storage_class.driver, node) or keys
        labels = {key: value for key, value in node.metadata.labels.items() if key in keys}
        yield from _bound(selected, _new_volume(claim, storage_class.driver, labels))

    def _topology_keys(self, driver: str, node: Node) -> set[str]:
        csi_node = self._get(CSINode, node.key)
        drivers = csi_node.spec.drivers if csi_node else None
        return {key for each in drivers or () if each.name == driver for key in each.topology_keys or ()}

    def _report_with_room(self, claim: PersistentVolumeClaim, node: Node) -> CSIStorageCapacity | None:
        labels = node.metadata.labels
        for label in (*labels.items(), None):
            for key in self._reports.get((claim.class_name, label), ()):
                report = self._spent.get(key) or self._get(CSIStorageCapacity, key)
                if (
                    report
                    and report.largest_volume >= claim.size
                    and compile_selector(report.node_topology).matches(labels)
                ):
                    return report
        return None

    @cached_property
    def _reports(self) -> dict[tuple[str, tuple[str, str] | None], list[str]]:
        """The capacity reports' keys, by class and by one label that their nodes have."""
        found: dict[tuple[str, tuple[str, str] | None], list[str]] = {}
        for report in self._objects.values():
            if isinstance(report, CSIStorageCapacity) and report.node_topology:
                label = min(report.node_topology.match_labels.items(), default=None)
                found.setdefault((report.storage_class_name, label), []).append(report.key)
        return found


def _less(report: CSIStorageCapacity, size: int) -> CSIStorageCapacity:
    if report.capacity is None:
        return report
    left = max(whole(report.capacity) - size, 0)
    largest = report.maximum_volume_size and str(min(report.largest_volume, left))
    return report.model_copy(update={"capacity": str(left), "maximum_volume_size": largest})


def _new_volume(claim: PersistentVolumeClaim, driver: str, topology: Mapping[str, str]) -> PersistentVolume:
    name = f"provisioned.{claim.key.replace('/', '.')}"
    spec: dict[str, Any] = {
        "accessModes": claim.spec.access_modes,
        "capacity": claim.spec.resources.requests,
        "csi": {"driver": driver, "volumeHandle": name},
        "storageClassName": claim.class_name,
        "volumeAttributesClassName": claim.spec.volume_attributes_class_name,
        "volumeMode": claim.spec.volume_mode,
    }
    if topology:
        rules = [{"key": key, "operator": "In", "values": [value]} for key, value in topology.items()]
        spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": rules}]}}
    return PersistentVolume.model_validate({"metadata": {"name": name}, "spec": spec})


def _annotated(claim: PersistentVolumeClaim, annotations: dict[str, str]) -> PersistentVolumeClaim:
    return claim.model_copy(update={"metadata": claim.metadata.model_copy(update={"annotations": annotations})})


def _bound(claim: PersistentVolumeClaim, volume: PersistentVolume) -> Iterator[Record]:
    meta = claim.metadata
    reference = ClaimReference(namespace=meta.namespace, name=meta.name, uid=meta.uid)
    yield volume.model_copy(update={"spec": volume.spec.model_copy(update={"claim_ref": reference}), "status": _BOUND})
    spec = claim.spec.model_copy(update={"volume_name": volume.key})
    yield _annotated(claim, meta.annotations | {BIND_COMPLETED: "yes"}).model_copy(
        update={"spec": spec, "status": _BOUND}
    )
