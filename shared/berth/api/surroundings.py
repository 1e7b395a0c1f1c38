"""The small kinds that rules look up: namespaces, Services, controllers, budgets and device classes."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from berth.api.meta import ApiObject, Model
from berth.api.selectors import LabelSelector


class Namespace(ApiObject):
    kind: Literal["Namespace"] = "Namespace"


class MapSelectorSpec(Model):
    selector: dict[str, str] | None = None


class Service(ApiObject):
    kind: Literal["Service"] = "Service"
    spec: MapSelectorSpec = Field(default_factory=MapSelectorSpec)


class ReplicationController(ApiObject):
    kind: Literal["ReplicationController"] = "ReplicationController"
    spec: MapSelectorSpec = Field(default_factory=MapSelectorSpec)


class SelectorSpec(Model):
    selector: LabelSelector | None = None


class ReplicaSet(ApiObject):
    kind: Literal["ReplicaSet"] = "ReplicaSet"
    spec: SelectorSpec = Field(default_factory=SelectorSpec)


class StatefulSet(ApiObject):
    kind: Literal["StatefulSet"] = "StatefulSet"
    spec: SelectorSpec = Field(default_factory=SelectorSpec)


class BudgetSpec(SelectorSpec):
    min_available: int | str | None = None
    max_unavailable: int | str | None = None


class BudgetStatus(Model):
    disruptions_allowed: int = 0
    disrupted_pods: dict[str, datetime] = Field(default_factory=dict)


class PodDisruptionBudget(ApiObject):
    kind: Literal["PodDisruptionBudget"] = "PodDisruptionBudget"
    spec: BudgetSpec = Field(default_factory=BudgetSpec)
    status: BudgetStatus = Field(default_factory=BudgetStatus)


class DeviceClassSpec(Model):
    extended_resource_name: str = ""


class DeviceClass(ApiObject):
    kind: Literal["DeviceClass"] = "DeviceClass"
    spec: DeviceClassSpec = Field(default_factory=DeviceClassSpec)
