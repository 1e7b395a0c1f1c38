"""What every Kubernetes object has in common."""

from datetime import datetime
from functools import cache
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"

Int32 = Annotated[int, Field(ge=-(2**31), lt=2**31)]


class Model(BaseModel):
    """Part of an API object. Fields that a model does not name are dropped when it is read."""

    # Schemas are built on first use, so a command pays only for the kinds that it meets.
    model_config = ConfigDict(alias_generator=cache(to_camel), serialize_by_alias=True, frozen=True, defer_build=True)


class Message(BaseModel):
    """Data of Berth's own that passes between processes."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class OwnerReference(Model):
    api_version: str = ""
    kind: str
    name: str
    uid: str = ""
    controller: bool = False


class ObjectMeta(Model):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None

    @property
    def controller(self) -> OwnerReference | None:
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


class ApiObject(Model):
    """A whole object. Each subclass pins `kind`, which the items of a list leave out."""

    kind: str
    metadata: ObjectMeta

    @property
    def key(self) -> str:
        """`namespace/name`, or the name alone for a kind that has no namespace."""
        meta = self.metadata
        return f"{meta.namespace}/{meta.name}" if meta.namespace else meta.name


class Condition(Model):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
