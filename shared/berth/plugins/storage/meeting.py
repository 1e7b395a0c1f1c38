"""How a pod's claims would be met on each of a run of nodes."""

import numpy as np

from berth.api.selectors import NodeTerms
from berth.api.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from berth.plugins.node_affinity import meeting
from berth.plugins.storage.capacity import Capacities, reports_capacity
from berth.plugins.storage.claims import Demand
from berth.plugins.storage.migration import reach_when_migrated
from berth.plugins.storage.node_drivers import NodeDrivers
from berth.plugins.storage.stock import NONE
from berth.plugins.storage.supply import Promise, Supply
from berth.state.arrays import Mask, size_of, slots_of
from berth.state.cluster import Cluster
from berth.state.pod_info import VolumeChoice


def _within(terms: NodeTerms | None, cluster: Cluster, slots: slice) -> Mask:
    return np.ones(size_of(slots), bool) if terms is None else meeting(cluster.nodes, terms, slots)


def reaching(volume: PersistentVolume, cluster: Cluster, slots: slice) -> Mask:
    """The nodes that can use a bound volume."""
    reached = _within(volume.reach, cluster, slots)
    if (in_tree := volume.spec.in_tree) and (plugin := in_tree[0]).zone_key:
        migrated = cluster.index(NodeDrivers).migrated(plugin.name)[slots]
        return np.where(migrated, _within(reach_when_migrated(volume, plugin.zone_key), cluster, slots), reached)
    return reached


class WaitingClaims:
    """Smallest first, each claim takes the smallest free volume that suits it. The rest must be provisioned."""

    def __init__(self, claims: list[PersistentVolumeClaim], cluster: Cluster, slots: slice) -> None:
        self._cluster, self._slots, self._supply = cluster, slots, cluster.index(Supply)
        self._promises = {claim.key: self._supply.promise(claim) for claim in claims}
        # A node's reason is that of the first claim that fails there, and those being provisioned come first.
        self._claims = sorted(claims, key=lambda each: -1 if self._promises[each.key].node is not None else each.size)
        undecided = [claim for claim in self._claims if self._promises[claim.key] == Promise()]
        ranks = self._supply.match(tuple(map(Demand.of, undecided)), slots)
        self._ranks = {claim.key: each for claim, each in zip(undecided, ranks, strict=True)}

    def failures(self) -> tuple[Mask, Mask]:
        """The nodes where some claim can get no volume, and those where it is only for want of free storage."""
        cluster, slots = self._cluster, self._slots
        unmet, short = np.zeros((2, size_of(slots)), bool)
        for promise in self._promises.values():
            if promise.node is not None:
                unmet |= slots_of(slots) != cluster.nodes.slots.get(promise.node, -1)
        for claim in self._claims:
            to_provision = ~(self._has_volume(claim) | unmet | short)
            storage_class = cluster.objects(StorageClass)[claim.class_name]
            if self._promises[claim.key].committed or not storage_class.provisions:
                unmet |= to_provision
                continue
            if storage_class.allowed_topologies:
                unmet |= to_provision & ~_within(storage_class.reach, cluster, slots)
            if claim.size and reports_capacity(storage_class, cluster):
                largest = cluster.index(Capacities).largest(claim.class_name)[slots]
                short |= to_provision & ~unmet & (largest < claim.size)
        return unmet, short

    def _has_volume(self, claim: PersistentVolumeClaim) -> Mask:
        if claim.key in self._ranks:
            found: Mask = self._ranks[claim.key] != NONE
            return found
        volume = self._promises[claim.key].volume
        return _within(volume.reach if volume else (), self._cluster, self._slots)

    def choices(self) -> tuple[VolumeChoice, ...]:
        """On the first of the nodes."""
        return tuple(VolumeChoice(claim.key, self._volume_of(claim)) for claim in self._claims)

    def _volume_of(self, claim: PersistentVolumeClaim) -> str:
        if not self._has_volume(claim)[0]:
            return ""
        volume = self._promises[claim.key].volume
        return volume.key if volume else self._supply.name_at(claim.class_name, self._ranks[claim.key][0])
