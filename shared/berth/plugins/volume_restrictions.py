"""VolumeRestrictions: disks that two pods on a node cannot share, and claims that only one pod may use."""

from collections.abc import Hashable, Iterable

import numpy as np

from berth.api.pod_volumes import DiskLock
from berth.api.storage import PersistentVolumeClaim
from berth.plugins.events import Action, Event, Wake, on
from berth.plugins.interface import Plugin, Rejection, Veto, first_only
from berth.plugins.storage.attachments import ClaimUsers
from berth.plugins.storage.claims import absence, uses
from berth.plugins.storage.multimap import Multimap
from berth.state.arrays import Nodes, size_of
from berth.state.cluster import Cluster, Index
from berth.state.pod_info import Claim, PodInfo

_DISK_IN_USE = "node(s) had no available disk"
_CLAIM_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)


class LockHolders(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.pods: Multimap[DiskLock, PodInfo] = Multimap()
        self.slots: Multimap[DiskLock, int] = Multimap()

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        for lock in pod.shape.rules.disk_locks:
            self.pods.change(lock, pod, delta)
            self.slots.change(lock, slot, delta)


class VolumeRestrictions(Plugin):
    name = "VolumeRestrictions"
    events = on(Node=Action.ADD | Action.DELETE, Pod=Action.DELETE, PersistentVolumeClaim=Action.ADD | Action.UPDATE)

    def prefilter(self, pod: PodInfo, cluster: Cluster) -> None:
        if pod.claims and (missing := _missing(pod, cluster)):
            raise Veto(absence(missing))

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterable[Rejection]:
        if not pod.claims and not pod.shape.rules.disk_locks:
            return ()
        rejections = []
        if pod.shape.rules.disk_locks:
            locked = np.zeros(len(cluster.nodes), bool)
            for lock in _clashing(pod):
                locked[list(cluster.index(LockHolders).slots.get(lock, ()))] = True
            rejections.append(Rejection(_DISK_IN_USE, locked[nodes], curable=True))
        if _sole_users(pod, cluster):
            rejections.append(Rejection(_CLAIM_IN_USE, np.ones(size_of(nodes), bool), curable=True))
        return first_only(rejections)

    def couples(self, pod: PodInfo) -> bool:
        return bool(pod.claims or pod.shape.rules.disk_locks)

    def heeds(self, pod: PodInfo, other: PodInfo, cluster: Cluster) -> bool:
        return self.couples(pod) and self.couples(other)

    def rivals(self, pod: PodInfo, cluster: Cluster) -> Iterable[PodInfo]:
        if not self.couples(pod):
            return ()
        holders = [each for lock in _clashing(pod) for each in cluster.index(LockHolders).pods.get(lock, ())]
        return holders + _sole_users(pod, cluster)

    def concerns(self, event: Event, cluster: Cluster) -> bool | str:
        old, new = event.old, event.new
        if isinstance(new, PersistentVolumeClaim):
            same = isinstance(old, PersistentVolumeClaim) and old.spec.access_modes == new.spec.access_modes
            return not same and new.key
        if isinstance(old, PodInfo) and not old.shape.rules.disk_locks:
            freed = [key for key, _ in old.claims if _is_for_one_pod(key, cluster)]
            return freed[0] if len(freed) == 1 else bool(freed)
        return True

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        match event.new or event.old:
            case PersistentVolumeClaim() as claim:
                helps = uses(pod, claim.key) and bool(self.concerns(event, cluster))
            case PodInfo() as gone:
                helps = _stood_in_the_way(gone, pod, cluster)
            case _ if event.new is None:  # the pods on a deleted node count no longer
                helps = any(_stood_in_the_way(each, pod, cluster) for each in cluster.pods_on(event.node))
            case _:
                helps = self.accepts(pod, cluster, event.node)
        return Wake.AFTER_BACKOFF if helps and not _missing(pod, cluster) else Wake.SKIP

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.claims, pod.shape.rules.disk_locks


def _missing(pod: PodInfo, cluster: Cluster) -> Claim | None:
    claims = cluster.objects(PersistentVolumeClaim)
    return next((use for use in pod.claims if not use.ephemeral and use.key not in claims), None)


def _clashing(pod: PodInfo) -> list[DiskLock]:
    """The locks that no pod beside it may hold."""
    return [
        DiskLock(disk, shared)
        for disk, also_shared in pod.shape.rules.disk_locks
        for shared in (False, True)
        if not (shared and also_shared)
    ]


def _is_for_one_pod(key: str, cluster: Cluster) -> bool:
    claim = cluster.objects(PersistentVolumeClaim).get(key)
    return claim is not None and "ReadWriteOncePod" in claim.spec.access_modes


def _stood_in_the_way(other: PodInfo, pod: PodInfo, cluster: Cluster) -> bool:
    return not other.shape.rules.disk_locks.isdisjoint(_clashing(pod)) or any(
        uses(pod, key) and _is_for_one_pod(key, cluster) for key, _ in other.claims
    )


def _sole_users(pod: PodInfo, cluster: Cluster) -> list[PodInfo]:
    """The other pods that use a ReadWriteOncePod claim of this one."""
    return [
        user
        for key, _ in pod.claims
        if _is_for_one_pod(key, cluster)
        for user in cluster.index(ClaimUsers).of.get(key, ())
        if user.key != pod.key
    ]
