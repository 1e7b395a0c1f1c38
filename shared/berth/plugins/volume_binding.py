"""VolumeBinding: a node must reach the pod's bound volumes, and be able to get one for each claim that waits."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from berth.api.meta import Model
from berth.api.node import Node
from berth.api.storage import (
    CSIDriver,
    CSINode,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from berth.plugins.events import Action, Event, Wake, on
from berth.plugins.interface import Plugin, Rejection, Veto
from berth.plugins.storage.claims import Demand, about_volume, claims_of, obstacle, uses, waits_for_pod
from berth.plugins.storage.meeting import WaitingClaims, reaching
from berth.state.arrays import Mask, Nodes, one, size_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo, VolumeChoice

_OUT_OF_REACH = "node(s) didn't match PersistentVolume's node affinity"
_NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
_NO_STORAGE = "node(s) did not have enough free storage"
_VOLUME_GONE = "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"


class VolumeBindingArgs(Model):
    bind_timeout_seconds: int = Field(600, ge=0, lt=2**63)
    shape: Any = None

    @field_validator("shape")
    @classmethod
    def _refuse_scoring(cls, shape: object) -> None:
        if shape:
            raise ValueError("Berth does not score nodes by storage capacity")


class VolumeBinding(Plugin):
    name = "VolumeBinding"
    Args = VolumeBindingArgs
    events = on(
        Node=Action.ADD | Action.DELETE | Action.LABELS,
        Pod=Action.DELETE,
        PersistentVolumeClaim=Action.ADD | Action.UPDATE,
        PersistentVolume=Action.ANY,
        StorageClass=Action.ADD | Action.UPDATE,
        CSINode=Action.ANY,
        CSIDriver=Action.UPDATE | Action.DELETE,
        CSIStorageCapacity=Action.ADD | Action.UPDATE,
    )

    def __init__(self, args: VolumeBindingArgs) -> None:
        self.bind_timeout = float(args.bind_timeout_seconds)

    def prefilter(self, pod: PodInfo, cluster: Cluster) -> None:
        if pod.claims and (why := obstacle(pod, cluster)):
            raise Veto(why)

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterable[Rejection]:
        if not pod.claims:
            return ()
        if isinstance(nodes, slice):
            return [Rejection(reason, mask) for reason, mask in _failures(pod, cluster, nodes)]
        return [Rejection(reason, mask[nodes]) for reason, mask in _failures(pod, cluster, cluster.nodes.all)]

    def reserve(self, pod: PodInfo, cluster: Cluster, slot: int) -> tuple[VolumeChoice, ...]:
        if pod.claims and (waiting := _waiting(pod, cluster)):
            return WaitingClaims(waiting, cluster, one(slot)).choices()
        return ()

    def couples(self, pod: PodInfo) -> bool:
        return bool(pod.claims)

    def heeds(self, pod: PodInfo, other: PodInfo, cluster: Cluster) -> bool:
        return self.couples(pod) and self.couples(other)

    def rivals(self, pod: PodInfo, cluster: Cluster) -> Iterable[PodInfo]:
        return ()  # a volume stays its claim's when the pod goes

    def concerns(self, event: Event, cluster: Cluster) -> bool | str:
        old, new = event.old, event.new
        if isinstance(old, PodInfo):  # any other change to a commitment is followed by one to its claims
            return bool(old.volume_choices)
        if isinstance(new, PersistentVolumeClaim):
            return new.key
        if event.kind == "CSINode":
            before, after = (each.migrated_plugins if isinstance(each, CSINode) else frozenset() for each in (old, new))
            return before != after
        return about_volume(old, new)

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        if not self.concerns(event, cluster) or not _may_help(pod, event, cluster) or obstacle(pod, cluster):
            return Wake.SKIP
        if event.kind == "Node" and event.new:
            return Wake.AFTER_BACKOFF if self.accepts(pod, cluster, event.node) else Wake.SKIP
        return Wake.AFTER_BACKOFF

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.claims, pod.uid if any(claim.ephemeral for claim in pod.claims) else ""


def _waiting(pod: PodInfo, cluster: Cluster) -> list[PersistentVolumeClaim]:
    return [claim for claim in claims_of(pod, cluster) if waits_for_pod(claim, cluster)]


def _failures(pod: PodInfo, cluster: Cluster, slots: slice) -> Iterator[tuple[str, Mask]]:
    if bound := [claim for claim in claims_of(pod, cluster) if claim.is_bound]:
        reached = np.ones(size_of(slots), bool)
        for claim in bound:
            volume = cluster.objects(PersistentVolume).get(claim.spec.volume_name)
            if volume is None:
                yield _VOLUME_GONE, reached
                break
            reached &= reaching(volume, cluster, slots)
        yield _OUT_OF_REACH, ~reached
    if waiting := _waiting(pod, cluster):
        yield from zip((_NO_VOLUME, _NO_STORAGE), WaitingClaims(waiting, cluster, slots).failures(), strict=True)


def _may_help(pod: PodInfo, event: Event, cluster: Cluster) -> bool:
    old, new = event.old, event.new
    match new or old:
        case PersistentVolumeClaim() as claim:
            return uses(pod, claim.key)
        case PersistentVolume() as volume:
            # While a volume names the claim, no other is looked at.
            named = (each.spec.claim_ref for each in (old, new) if isinstance(each, PersistentVolume))
            return (
                any(reference and uses(pod, reference.key) for reference in named)
                or any(claim.spec.volume_name == volume.key for claim in claims_of(pod, cluster))
                or _would_take(pod, volume.key, cluster)
            )
        case PodInfo() as gone:
            return _held_something_for(pod, gone, cluster)
        case Node() as node if new is None:
            return any(_held_something_for(pod, each, cluster) for each in cluster.pods_on(node.key))
        case StorageClass() as storage_class:
            return any(claim.class_name == storage_class.key for claim in _waiting(pod, cluster))
        case CSIDriver() as driver:
            classes = cluster.objects(StorageClass)
            return not (new and driver.spec.storage_capacity) and any(
                classes[claim.class_name].provisioner == driver.key for claim in _waiting(pod, cluster)
            )
        case CSIStorageCapacity() as report:
            same_nodes = isinstance(old, CSIStorageCapacity) and old.node_topology == report.node_topology
            return any(
                _has_room(report, claim) and not (same_nodes and _has_room(old, claim))
                for claim in _waiting(pod, cluster)
            )
        case CSINode():
            volumes = (cluster.objects(PersistentVolume).get(each.spec.volume_name) for each in claims_of(pod, cluster))
            return any(volume and volume.spec.in_tree for volume in volumes)
    return True


def _held_something_for(pod: PodInfo, holder: PodInfo, cluster: Cluster) -> bool:
    return any(uses(pod, claim) or _would_take(pod, volume, cluster) for claim, volume in holder.volume_choices)


def _would_take(pod: PodInfo, name: str, cluster: Cluster) -> bool:
    volume = cluster.objects(PersistentVolume).get(name)
    return bool(volume and volume.is_free and any(Demand.of(each).met_by(volume) for each in _waiting(pod, cluster)))


def _has_room(report: object, claim: PersistentVolumeClaim) -> bool:
    return (
        isinstance(report, CSIStorageCapacity)
        and report.storage_class_name == claim.class_name
        and report.largest_volume >= claim.size
    )
