"""The kinds that Berth reads, and where the API serves them."""

from typing import NamedTuple

from berth.api import groups, storage, surroundings
from berth.api.meta import ApiObject
from berth.api.node import Node
from berth.api.pod import Pod


class Kind(NamedTuple):
    name: str
    group: str
    plural: str
    model: type[ApiObject]
    namespaced: bool = True
    versions: tuple[str, ...] = ("v1",)
    """Those that `model` can read, the preferred one first."""
    optional: bool = False
    """Whether a supported cluster may not serve it, or start to later."""

    @property
    def resource(self) -> str:
        """As kubectl spells it: `pods`, `replicasets.apps`."""
        return f"{self.plural}.{self.group}" if self.group else self.plural


_STORAGE = "storage.k8s.io"

KINDS: tuple[Kind, ...] = (
    Kind("Node", "", "nodes", Node, namespaced=False),
    Kind("Pod", "", "pods", Pod),
    Kind("Namespace", "", "namespaces", surroundings.Namespace, namespaced=False),
    Kind("Service", "", "services", surroundings.Service),
    Kind("ReplicationController", "", "replicationcontrollers", surroundings.ReplicationController),
    Kind("ReplicaSet", "apps", "replicasets", surroundings.ReplicaSet),
    Kind("StatefulSet", "apps", "statefulsets", surroundings.StatefulSet),
    Kind("PodDisruptionBudget", "policy", "poddisruptionbudgets", surroundings.PodDisruptionBudget),
    Kind("PersistentVolumeClaim", "", "persistentvolumeclaims", storage.PersistentVolumeClaim),
    Kind("PersistentVolume", "", "persistentvolumes", storage.PersistentVolume, namespaced=False),
    Kind("StorageClass", _STORAGE, "storageclasses", storage.StorageClass, namespaced=False),
    Kind("CSINode", _STORAGE, "csinodes", storage.CSINode, namespaced=False),
    Kind("CSIDriver", _STORAGE, "csidrivers", storage.CSIDriver, namespaced=False),
    Kind("CSIStorageCapacity", _STORAGE, "csistoragecapacities", storage.CSIStorageCapacity),
    Kind("VolumeAttachment", _STORAGE, "volumeattachments", storage.VolumeAttachment, namespaced=False),
    Kind("DeviceClass", "resource.k8s.io", "deviceclasses", surroundings.DeviceClass, namespaced=False, optional=True),
    *(
        Kind(
            each.model_fields["kind"].default, each.api_group, each.plural, each, versions=each.versions, optional=True
        )
        for each in groups.ADAPTERS.values()
    ),
)
