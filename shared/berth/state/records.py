"""Records: what the informer publishes, the log holds and the cluster state is built from."""

from collections.abc import Container
from typing import Annotated, Literal, cast

from pydantic import Field

from berth.api import storage, surroundings
from berth.api.groups import Group, GroupObject
from berth.api.meta import ApiObject, Message
from berth.api.node import Node
from berth.api.pod import Pod
from berth.state.pod_info import PodInfo


class Carried(Message):
    """An object that has no part in placing pods, as JSON. Only the code that asked for it pays for its model."""

    kind: Literal["Carried"] = "Carried"
    key: str
    text: str


Resource = (
    PodInfo
    | Node
    | Group
    | surroundings.Namespace
    | surroundings.Service
    | surroundings.ReplicationController
    | surroundings.ReplicaSet
    | surroundings.StatefulSet
    | surroundings.PodDisruptionBudget
    | surroundings.DeviceClass
    | storage.PersistentVolumeClaim
    | storage.PersistentVolume
    | storage.StorageClass
    | storage.CSINode
    | storage.CSIDriver
    | storage.CSIStorageCapacity
    | storage.VolumeAttachment
    | Carried
)
"""The present state of one object. Each has a `kind`, and a `key` that is unique in its kind."""


class Deleted(Message):
    kind: Literal["Deleted"] = "Deleted"
    of_kind: str
    key: str


Record = Annotated[Resource | Deleted, Field(discriminator="kind")]

STORAGE_ANNOTATIONS = frozenset(
    {storage.BIND_COMPLETED, storage.SELECTED_NODE, storage.BETA_STORAGE_CLASS, storage.MIGRATED_PLUGINS}
)
# The binder writes these with the planned version as a precondition.
_VERSIONED = ("PersistentVolume", "PersistentVolumeClaim")


def to_record(obj: ApiObject, kept_annotations: Container[str] = ()) -> Resource:
    """Cut an object down, so that no unrelated annotation travels and no idle update looks like a change."""
    if isinstance(obj, Pod):
        return PodInfo.of(obj, kept_annotations)
    if isinstance(obj, GroupObject):
        return obj.to_group()
    meta = obj.metadata
    annotations = {
        name: text for name, text in meta.annotations.items() if name in STORAGE_ANNOTATIONS or name in kept_annotations
    }
    version = meta.resource_version if obj.kind in _VERSIONED else ""
    if (len(annotations), version, 0) != (len(meta.annotations), meta.resource_version, meta.generation):
        cut = meta.model_copy(update={"annotations": annotations, "resource_version": version, "generation": 0})
        obj = obj.model_copy(update={"metadata": cut})
    return cast(Resource, obj)
