"""Claims, volumes, and what CSI drivers publish about them."""

from typing import Literal

from pydantic import Field

from berth.api.meta import ApiObject, Model
from berth.api.quantity import Quantity, ResourceList
from berth.api.selectors import LabelSelector, NodeSelector

BIND_COMPLETED = "pv.kubernetes.io/bind-completed"
SELECTED_NODE = "volume.kubernetes.io/selected-node"
BETA_STORAGE_CLASS = "volume.beta.kubernetes.io/storage-class"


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


class ClaimReference(Model):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class CsiSource(Model):
    driver: str
    volume_handle: str


class VolumeNodeAffinity(Model):
    required: NodeSelector | None = None


class VolumeSpec(Model):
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


class TopologyRequirement(Model):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Model):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(ApiObject):
    kind: Literal["StorageClass"] = "StorageClass"
    provisioner: str = ""
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class VolumeCount(Model):
    count: int | None = None


class NodeDriver(Model):
    name: str
    allocatable: VolumeCount | None = None


class CSINodeSpec(Model):
    drivers: tuple[NodeDriver, ...] | None = ()


class CSINode(ApiObject):
    kind: Literal["CSINode"] = "CSINode"
    spec: CSINodeSpec = Field(default_factory=CSINodeSpec)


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


class AttachmentSource(Model):
    persistent_volume_name: str = ""


class AttachmentSpec(Model):
    attacher: str
    node_name: str
    source: AttachmentSource = Field(default_factory=AttachmentSource)


class VolumeAttachment(ApiObject):
    kind: Literal["VolumeAttachment"] = "VolumeAttachment"
    spec: AttachmentSpec
