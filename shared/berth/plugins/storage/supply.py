"""The volumes that waiting claims may get: free ones, those reserved by name, and those that commitments hold."""

from typing import NamedTuple

import numpy as np

from berth.api.storage import SELECTED_NODE, PersistentVolume, PersistentVolumeClaim
from berth.plugins.storage.claims import Demand, reserved_for
from berth.plugins.storage.multimap import Multimap
from berth.plugins.storage.places import Places
from berth.plugins.storage.stock import NONE, Stock
from berth.state.arrays import Slots
from berth.state.cluster import Cluster, Index
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent

_MAX_ANSWERS = 16


class Promise(NamedTuple):
    """What has been decided for a claim that is not bound yet."""

    node: str | None = None
    """The node for which its volume is to be provisioned."""
    volume: PersistentVolume | None = None
    committed: bool = False
    """Whether a placed pod counts on that volume, so that none may be provisioned in its stead."""


class Supply(Index):
    kinds = ("PersistentVolume",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._stocks: dict[str, Stock] = {}
        self._naming: Multimap[str, str] = Multimap()  # by claim, the volumes that name it
        self._holders: Multimap[str, str] = Multimap()  # by volume, the claims for which commitments hold it
        self._held: Multimap[str, tuple[str, str]] = Multimap()  # by claim, commitments' volumes and nodes
        self._answers: Recent[tuple[object, ...], list[Slots]] = Recent()

    def replace(self, old: PersistentVolume | None, new: PersistentVolume | None) -> None:
        for volume, delta in ((old, -1), (new, 1)):
            if volume and volume.spec.claim_ref:
                self._naming.change(volume.spec.claim_ref.key, volume.key, delta)
        if old and old.is_free:
            self._stocks[old.class_name].remove(old)
            if not self._stocks[old.class_name]:
                del self._stocks[old.class_name]
        if new and new.is_free:
            if new.class_name not in self._stocks:
                self._stocks[new.class_name] = Stock(self.cluster.index(Places))
            self._stocks[new.class_name].add(new)
            self._offer(new.key)

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        for claim, volume in pod.volume_choices:
            self._held.change(claim, (volume, pod.node), delta)
            if volume:
                self._holders.change(volume, claim, delta)
                self._offer(volume)

    def _offer(self, name: str) -> None:
        volume = self.cluster.objects(PersistentVolume).get(name)
        if volume and (stock := self._stocks.get(volume.class_name)):
            stock.offer(name, name not in self._holders)

    def promise(self, claim: PersistentVolumeClaim) -> Promise:
        """A commitment counts as its writes will, so that pods which share a claim agree before those land."""
        if (node := claim.metadata.annotations.get(SELECTED_NODE)) is not None:
            return Promise(node=node)
        volumes = self.cluster.objects(PersistentVolume)
        for name, node in sorted(self._held.get(claim.key, ())):
            if not name:
                return Promise(node=node)
            if name in volumes and (volumes[name].is_free or reserved_for(claim, volumes[name])):
                return Promise(volume=volumes[name], committed=True)
        for name in sorted(self._naming.get(claim.key, ())):
            if reserved_for(claim, volumes[name]):
                return Promise(volume=volumes[name])
        return Promise()

    def match(self, demands: tuple[Demand, ...], slots: slice) -> list[Slots]:
        """For each demand in turn, the rank in its class of the volume that it gets on each slot, or `NONE`."""
        # Replicas that find no volume, or that a new node may help, all ask the same of the same cluster.
        key = self.cluster.version, demands, slots.start, slots.stop
        found = self._answers.use(key)
        if found is None:
            found = []
            for demand in demands:
                stock = self._stocks.get(demand.class_name)
                taken = [ranks for other, ranks in zip(demands, found, strict=False) if other[0] == demand.class_name]
                found.append(stock.smallest(demand, slots, taken) if stock else np.full(slots.stop - slots.start, NONE))
            self._answers.keep(key, found, _MAX_ANSWERS)
        return found

    def name_at(self, class_name: str, rank: int) -> str:
        return self._stocks[class_name].name_at(rank)
