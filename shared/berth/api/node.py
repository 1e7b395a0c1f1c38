"""Nodes."""

from typing import Literal

from pydantic import Field

from berth.api.meta import ApiObject, Model
from berth.api.quantity import ResourceList
from berth.api.taints import Taint


class NodeSpec(Model):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class NodeImage(Model):
    names: tuple[str, ...] | None = ()
    size_bytes: int = 0


class NodeStatus(Model):
    capacity: ResourceList = Field(default_factory=dict)
    allocatable: ResourceList = Field(default_factory=dict)
    images: tuple[NodeImage, ...] = ()
    declared_features: tuple[str, ...] = ()


class Node(ApiObject):
    kind: Literal["Node"] = "Node"
    spec: NodeSpec = Field(default_factory=NodeSpec)
    status: NodeStatus = Field(default_factory=NodeStatus)

    @property
    def allocatable(self) -> ResourceList:
        """The API server fills an absent `allocatable` in from `capacity`."""
        return self.status.allocatable or self.status.capacity
