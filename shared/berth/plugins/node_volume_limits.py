"""NodeVolumeLimits: a node attaches only so many of a driver's disks, and some drivers must be there first."""

from collections.abc import Hashable, Iterable
from itertools import chain

import numpy as np

from berth.api.pod_volumes import Disk
from berth.api.storage import (
    CSIDriver,
    CSINode,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
    VolumeAttachment,
)
from berth.plugins.events import Action, Event, Wake, on
from berth.plugins.interface import Plugin, Rejection, first_only
from berth.plugins.storage.attachments import Attachments, disk_of
from berth.plugins.storage.claims import claims_of, uses
from berth.plugins.storage.node_drivers import NodeDrivers
from berth.state.arrays import Mask, Nodes, one, slots_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


class NodeVolumeLimits(Plugin):
    name = "NodeVolumeLimits"
    events = on(
        Node=Action.ADD,
        Pod=Action.ADD | Action.DELETE,
        CSINode=Action.ANY,
        CSIDriver=Action.UPDATE | Action.DELETE,
        VolumeAttachment=Action.UPDATE | Action.DELETE,
        PersistentVolumeClaim=Action.ANY,
        PersistentVolume=Action.ANY,
        StorageClass=Action.ANY,
    )
    node_local = True

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterable[Rejection]:
        if not pod.claims and not pod.shape.rules.disks:
            return ()
        rejections, full = [], None
        for driver, disks in sorted(_disks_by_driver(pod, cluster).items()):
            if (known := cluster.objects(CSIDriver).get(driver)) and known.spec.prevent_pod_scheduling_if_missing:
                absent = ~cluster.index(NodeDrivers).installed(driver)[nodes]
                rejections.append(Rejection(f"{driver} CSI driver is not installed on the node", absent, curable=True))
            if (over := _over_limit(driver, disks, cluster, nodes)) is not None:
                full = over if full is None else full | over
        if full is not None:
            rejections.append(Rejection("node(s) exceed max volume count", full, curable=True))
        return first_only(rejections)

    def couples(self, pod: PodInfo) -> bool:
        return bool(pod.claims or pod.shape.rules.disks)

    def heeds(self, pod: PodInfo, other: PodInfo, cluster: Cluster) -> bool:
        return self.couples(pod) and self.couples(other)

    def rivals(self, pod: PodInfo, cluster: Cluster) -> Iterable[PodInfo]:
        """Only nodes that are full, that keep room for nominees or that have one of the disks can change their mind."""
        if not self.couples(pod):
            return ()
        nodes = set(cluster.nominees.by_node)
        for driver, disks in _disks_by_driver(pod, cluster).items():
            if (over := _over_limit(driver, disks, cluster, cluster.nodes.all)) is not None:
                nodes.update(map(cluster.nodes.names.__getitem__, over.nonzero()[0].tolist()))
                nodes.update(node for disk in disks for node in cluster.index(Attachments).mounted.get(disk, ()))
        return (each for node in nodes for each in cluster.pods_on(node) if self.couples(each))

    def concerns(self, event: Event, cluster: Cluster) -> bool | str:
        old, new = event.old, event.new
        match old, new:
            case PodInfo() as gone, _:
                return self.couples(gone)
            case PersistentVolumeClaim() as before, PersistentVolumeClaim() as after:
                if (before.spec.volume_name, before.class_name) == (after.spec.volume_name, after.class_name):
                    return False
                return after.key if _changes_no_count(before, after, cluster) else True
            case PersistentVolume() as was, PersistentVolume() as now:
                return was.disk != now.disk
            case VolumeAttachment() as attached, VolumeAttachment() as reattached:
                return attached.spec != reattached.spec
            case None, PodInfo() as arrived:
                disks = chain.from_iterable(_disks_by_driver(arrived, cluster).values())
                return any(_may_help_others(disk, arrived.node, cluster) for disk in disks)
            case (None, PersistentVolume() as volume) | (PersistentVolume() as volume, None):
                return cluster.index(Attachments).is_named(volume.key)
            case None, PersistentVolumeClaim() as claim:
                return claim.key
        return True

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        if not self.concerns(event, cluster):
            return Wake.SKIP
        helps = any(self.accepts(pod, cluster, node) for node in _nodes_touched(event, cluster))
        return Wake.AFTER_BACKOFF if helps or _changes_its_disks(pod, event, cluster) else Wake.SKIP

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.claims, pod.shape.rules.disks, pod.priority, pod.may_preempt


def _disks_by_driver(pod: PodInfo, cluster: Cluster) -> dict[str, set[Disk]]:
    found: dict[str, set[Disk]] = {}
    for disk in (*pod.shape.rules.disks, *(disk_of(claim, cluster) for claim in claims_of(pod, cluster))):
        if disk:
            found.setdefault(disk.driver, set()).add(disk)
    return found


def _over_limit(driver: str, disks: set[Disk], cluster: Cluster, nodes: Nodes) -> Mask | None:
    """None if no node limits the driver. A node to which the pod adds no disk passes, however many it has."""
    limits = cluster.index(NodeDrivers).limits(driver, nodes)
    if limits is None:
        return None
    attachments = cluster.index(Attachments)
    free = limits - attachments.used[driver][nodes]
    sharing = [cluster.nodes.slots[node] for disk in disks for node in attachments.mounted.get(disk, ())]
    if not sharing:
        return free < len(disks)
    added = len(disks) - np.bincount(sharing, minlength=len(cluster.nodes))[slots_of(nodes)]
    return (added > 0) & (free < added)


def _may_help_others(disk: Disk, node: str, cluster: Cluster) -> bool:
    """For a disk that has just been counted on a node. A pod that shares it pays no more, but it has been paid for.

    So it helps only if it overfilled the node, or if it was there already under another name.
    """
    slot, attachments = cluster.nodes.slots.get(node), cluster.index(Attachments)
    limits = None if slot is None else cluster.index(NodeDrivers).limits(disk.driver, one(slot))
    if limits is None:
        return False
    return bool(attachments.used[disk.driver][slot] > limits[0]) or attachments.counted_twice(disk, node)


def _changes_no_count(before: PersistentVolumeClaim, after: PersistentVolumeClaim, cluster: Cluster) -> bool:
    """The usual binding: a disk of the same driver takes the place that the claim had kept for it."""
    kept, disk = disk_of(before, cluster), disk_of(after, cluster)
    if before.spec.volume_name or kept is None or disk is None or kept.driver != disk.driver:
        return False
    nodes = cluster.index(Attachments).nodes_with_claim(after.key)
    return not any(_may_help_others(disk, node, cluster) for node in nodes)


def _nodes_touched(event: Event, cluster: Cluster) -> Iterable[str]:
    """Those whose limits or counts the event may have changed. A claim that is resolved anew may free a place."""
    match event.old or event.new:
        case CSINode() as node:
            return (node.key,)
        case VolumeAttachment() as attachment:
            return (attachment.spec.node_name,)
        case PersistentVolumeClaim() as claim:
            return cluster.index(Attachments).nodes_with_claim(claim.key)
        case PersistentVolume() as volume:
            return cluster.index(Attachments).nodes_with_volume(volume.key)
    return (event.node,) if event.node else ()


def _changes_its_disks(pod: PodInfo, event: Event, cluster: Cluster) -> bool:
    """Whether the pod now needs other disks, or needs less of their driver, so that any node may do."""
    match event.new or event.old:
        case PersistentVolumeClaim() as claim:
            return uses(pod, claim.key)
        case PersistentVolume() as volume:
            return any(claim.spec.volume_name == volume.key for claim in claims_of(pod, cluster))
        case StorageClass() as storage_class:
            drivers = {each.driver if isinstance(each, StorageClass) else None for each in (event.old, event.new)}
            mine = any(claim.class_name == storage_class.key for claim in claims_of(pod, cluster))
            return len(drivers) > 1 and (mine or not drivers.isdisjoint(_disks_by_driver(pod, cluster)))
        case CSIDriver() as driver:
            insists = event.new is not None and driver.spec.prevent_pod_scheduling_if_missing
            return not insists and driver.key in _disks_by_driver(pod, cluster)
    return False
