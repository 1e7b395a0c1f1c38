"""The distinct disks on each node, by driver: those of its pods, and those that are still attached."""

from typing import Any

from berth.api.pod_volumes import Disk
from berth.api.storage import PersistentVolume, PersistentVolumeClaim, StorageClass, VolumeAttachment
from berth.plugins.storage.multimap import Multimap
from berth.plugins.storage.node_drivers import NodeColumns
from berth.state.cluster import Cluster, Index
from berth.state.pod_info import PodInfo


def disk_of(claim: PersistentVolumeClaim, cluster: Cluster) -> Disk | None:
    """A claim with no volume yet stands for a disk of its class's driver."""
    if volume := cluster.objects(PersistentVolume).get(claim.spec.volume_name):
        return volume.disk
    storage_class = cluster.objects(StorageClass).get(claim.class_name)
    return Disk(storage_class.driver, f"claim {claim.key}") if storage_class else None


class ClaimUsers(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.of: Multimap[str, PodInfo] = Multimap()

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        for claim in pod.claims:
            self.of.change(claim.key, pod, delta)


class Attachments(Index):
    """Each claim in use and each attachment is counted as some disk, and counted anew when that may have changed."""

    kinds = ("PersistentVolumeClaim", "PersistentVolume", "StorageClass", "VolumeAttachment")

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self.used = NodeColumns(cluster.nodes)
        """By driver."""
        self.mounted: Multimap[Disk, str] = Multimap()
        """By disk, the nodes on which a pod uses it."""
        self._present: Multimap[Disk, str] = Multimap()  # mounted or attached
        self._nodes_of_claim: Multimap[str, str] = Multimap()
        self._disk_of_claim: dict[str, Disk | None] = {}
        self._claims_of_volume: Multimap[str, str] = Multimap()
        self._attachments_of_volume: Multimap[str, str] = Multimap()
        self._attached: dict[str, tuple[Disk, str]] = {}

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        for disk in pod.shape.rules.disks:
            self._mount(disk, pod.node, delta)
        for claim, _ in pod.claims:
            if claim not in self._disk_of_claim:
                self._disk_of_claim[claim] = self._resolve(claim)
            if self._nodes_of_claim.change(claim, pod.node, delta):
                self._mount(self._disk_of_claim[claim], pod.node, delta)
            if claim not in self._nodes_of_claim:
                del self._disk_of_claim[claim]

    def replace(self, old: Any, new: Any) -> None:
        changed = new or old
        for each, delta in ((old, -1), (new, 1)):
            if isinstance(each, PersistentVolumeClaim) and each.spec.volume_name:
                self._claims_of_volume.change(each.spec.volume_name, each.key, delta)
            elif isinstance(each, VolumeAttachment):
                self._attachments_of_volume.change(each.spec.source.persistent_volume_name, each.key, delta)
        match changed.kind:
            case "PersistentVolumeClaim":
                self._recount_claim(changed.key)
            case "VolumeAttachment":
                self._recount_attachment(changed.key)
            case "PersistentVolume":
                for claim in self._claims_of_volume.get(changed.key, ()):
                    self._recount_claim(claim)
                for attachment in self._attachments_of_volume.get(changed.key, ()):
                    self._recount_attachment(attachment)
            case _ if not (old and new and old.driver == new.driver):
                for claim in self._disk_of_claim:
                    self._recount_claim(claim)

    def counted_twice(self, disk: Disk, node: str) -> bool:
        """Whether more than one claim, inline volume or attachment shows the disk on the node."""
        return any(counts.get(disk, {}).get(node, 0) > 1 for counts in (self.mounted, self._present))

    def is_named(self, volume: str) -> bool:
        return volume in self._claims_of_volume or volume in self._attachments_of_volume

    def nodes_with_claim(self, claim: str) -> set[str]:
        return set(self._nodes_of_claim.get(claim, ()))

    def nodes_with_volume(self, volume: str) -> set[str]:
        attachments = self.cluster.objects(VolumeAttachment)
        attached = {attachments[key].spec.node_name for key in self._attachments_of_volume.get(volume, ())}
        return attached.union(*map(self.nodes_with_claim, self._claims_of_volume.get(volume, ())))

    def _resolve(self, key: str) -> Disk | None:
        claim = self.cluster.objects(PersistentVolumeClaim).get(key)
        return disk_of(claim, self.cluster) if claim else None

    def _recount_claim(self, key: str) -> None:
        if key in self._disk_of_claim and (disk := self._resolve(key)) != self._disk_of_claim[key]:
            for node in self._nodes_of_claim[key]:
                self._mount(disk, node, 1)
                self._mount(self._disk_of_claim[key], node, -1)
            self._disk_of_claim[key] = disk

    def _recount_attachment(self, key: str) -> None:
        if counted := self._attached.pop(key, None):
            self._attach(*counted, -1)
        if attachment := self.cluster.objects(VolumeAttachment).get(key):
            spec = attachment.spec
            volume = self.cluster.objects(PersistentVolume).get(spec.source.persistent_volume_name)
            if volume and volume.spec.csi:
                self._attached[key] = Disk(spec.attacher, volume.spec.csi.volume_handle), spec.node_name
                self._attach(*self._attached[key], 1)

    def _mount(self, disk: Disk | None, node: str, delta: int) -> None:
        if disk and self.mounted.change(disk, node, delta):
            self._attach(disk, node, delta)

    def _attach(self, disk: Disk, node: str, delta: int) -> None:
        if self._present.change(disk, node, delta):
            self.used.add(disk.driver, node, delta)
