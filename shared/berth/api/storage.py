"""Claims, volumes, and what CSI drivers publish about them."""

from typing import Literal

from pydantic import Field

from berth.api.meta import ApiObject, Model
from berth.api.pod_volumes import IN_TREE, Disk, InTreeSources
from berth.api.quantity import Quantity, ResourceList, whole
from berth.api.selectors import (
    NOTHING,
    LabelSelector,
    NodeSelector,
    NodeTerm,
    NodeTerms,
    Requirement,
    Selector,
    compile_node_selector,
)

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BETA_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"

_NO_PROVISIONER = "kubernetes.io/no-provisioner"
_MOST_BYTES = 2**63 - 1


def _bytes(quantity: str) -> int:
    return min(whole(quantity), _MOST_BYTES)


class ClaimResources(Model):
    requests: ResourceList = Field(default_factory=dict)


class ClaimSpec(Model):
    access_modes: tuple[str, ...] = ()
    resources: ClaimResources = Field(default_factory=ClaimResources)
    selector: LabelSelector | None = None
    storage_class_name: str | None = None
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class Phase(Model):
    phase: str = ""


class PersistentVolumeClaim(ApiObject):
    kind: Literal["PersistentVolumeClaim"] = "PersistentVolumeClaim"
    spec: ClaimSpec = Field(default_factory=ClaimSpec)
    status: Phase = Field(default_factory=Phase)

    @property
    def is_bound(self) -> bool:
        return bool(self.spec.volume_name) and BIND_COMPLETED in self.metadata.annotations

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(BETA_STORAGE_CLASS, self.spec.storage_class_name or "")

    @property
    def size(self) -> int:
        return _bytes(self.spec.resources.requests.get("storage", "0"))


class ClaimReference(Model):
    namespace: str = ""
    name: str = ""
    uid: str = ""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def names(self, claim: PersistentVolumeClaim) -> bool:
        """With a UID, it does not name a later claim of the same name."""
        return self.key == claim.key and self.uid in ("", claim.metadata.uid)


class CsiSource(Model):
    driver: str
    volume_handle: str


class VolumeNodeAffinity(Model):
    required: NodeSelector | None = None


class VolumeSpec(InTreeSources):
    access_modes: tuple[str, ...] = ()
    capacity: ResourceList = Field(default_factory=dict)
    claim_ref: ClaimReference | None = None
    csi: CsiSource | None = None
    node_affinity: VolumeNodeAffinity | None = None
    storage_class_name: str = ""
    volume_attributes_class_name: str = ""
    volume_mode: str = "Filesystem"


class PersistentVolume(ApiObject):
    kind: Literal["PersistentVolume"] = "PersistentVolume"
    spec: VolumeSpec = Field(default_factory=VolumeSpec)
    status: Phase = Field(default_factory=Phase)

    @property
    def class_name(self) -> str:
        return self.metadata.annotations.get(BETA_STORAGE_CLASS, self.spec.storage_class_name)

    @property
    def size(self) -> int:
        return _bytes(self.spec.capacity.get("storage", "0"))

    @property
    def is_free(self) -> bool:
        """Whether any claim that it suits may take it."""
        return not (self.spec.claim_ref or self.metadata.deletion_timestamp) and self.status.phase == "Available"

    @property
    def disk(self) -> Disk | None:
        csi = self.spec.csi
        return Disk(csi.driver, csi.volume_handle) if csi else self.spec.disk

    @property
    def reach(self) -> NodeTerms | None:
        """The nodes that can use it; None for all. Kubernetes reads only their labels here, never `matchFields`."""
        required = self.spec.node_affinity and self.spec.node_affinity.required
        return tuple(NodeTerm(term.labels) for term in compile_node_selector(required)) if required else None


class TopologyRequirement(Model):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Model):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()

    @property
    def selector(self) -> Selector:
        wanted = self.match_label_expressions
        return Selector(Requirement(each.key, "In", frozenset(each.values)) for each in wanted) or NOTHING


class StorageClass(ApiObject):
    kind: Literal["StorageClass"] = "StorageClass"
    provisioner: str = ""
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def waits_for_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", _NO_PROVISIONER)

    @property
    def driver(self) -> str:
        return IN_TREE[self.provisioner].driver if self.provisioner in IN_TREE else self.provisioner

    @property
    def reach(self) -> NodeTerms | None:
        """The nodes for which it may provision; None for all."""
        return tuple(NodeTerm(term.selector) for term in self.allowed_topologies) or None


class VolumeCount(Model):
    count: int | None = None


class NodeDriver(Model):
    name: str
    allocatable: VolumeCount | None = None
    topology_keys: tuple[str, ...] | None = ()


class CSINodeSpec(Model):
    drivers: tuple[NodeDriver, ...] | None = ()


class CSINode(ApiObject):
    kind: Literal["CSINode"] = "CSINode"
    spec: CSINodeSpec = Field(default_factory=CSINodeSpec)

    @property
    def migrated_plugins(self) -> frozenset[str]:
        return frozenset(self.metadata.annotations.get(MIGRATED_PLUGINS, "").split(",")) - {""}


class CSIDriverSpec(Model):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(ApiObject):
    kind: Literal["CSIDriver"] = "CSIDriver"
    spec: CSIDriverSpec = Field(default_factory=CSIDriverSpec)


class CSIStorageCapacity(ApiObject):
    kind: Literal["CSIStorageCapacity"] = "CSIStorageCapacity"
    storage_class_name: str
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    @property
    def largest_volume(self) -> int:
        """In bytes; -1 where the driver does not say, so that nothing fits."""
        limit = self.maximum_volume_size or self.capacity
        return -1 if limit is None else _bytes(limit)


class AttachmentSource(Model):
    persistent_volume_name: str = ""


class AttachmentSpec(Model):
    attacher: str
    node_name: str
    source: AttachmentSource = Field(default_factory=AttachmentSource)


class VolumeAttachment(ApiObject):
    kind: Literal["VolumeAttachment"] = "VolumeAttachment"
    spec: AttachmentSpec
