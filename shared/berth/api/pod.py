"""Pods. Commands, environment values and everything else that no rule reads have no field here."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from berth.api.affinity import Affinity, TopologySpreadConstraint
from berth.api.meta import ApiObject, Condition, Int32, Model
from berth.api.pod_volumes import Volume
from berth.api.quantity import ResourceList
from berth.api.taints import Toleration

DEFAULT_SCHEDULER = "default-scheduler"
SIDECAR = "Always"
"""The restart policy that keeps an init container running."""

PreemptionPolicy = Literal["PreemptLowerPriority", "Never"]


class Resources(Model):
    requests: ResourceList = Field(default_factory=dict)
    limits: ResourceList = Field(default_factory=dict)


class ContainerPort(Model):
    container_port: int = 0
    host_port: int = 0
    host_ip: str = Field("", alias="hostIP")
    protocol: Literal["", "TCP", "UDP", "SCTP"] = ""


class RestartRule(Model):
    action: str = ""


class VolumeMount(Model):
    bind_mount_options: tuple[str, ...] = ()


class Container(Model):
    name: str = ""
    image: str = ""
    resources: Resources | None = None
    ports: tuple[ContainerPort, ...] = ()
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    volume_mounts: tuple[VolumeMount, ...] = ()

    @property
    def keeps_running(self) -> bool:
        """For an init container: whether it is a sidecar."""
        return self.restart_policy == SIDECAR

    @property
    def requests(self) -> ResourceList:
        """A limit with no request is the request."""
        return self.resources.limits | self.resources.requests if self.resources else {}


class Named(Model):
    name: str


class SchedulingGroup(Model):
    pod_group_name: str = ""


class PodSpec(Model):
    containers: tuple[Container, ...]
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: ResourceList = Field(default_factory=dict)
    host_network: bool = False
    host_users: bool = True
    node_name: str = ""
    node_selector: dict[str, str] = Field(default_factory=dict)
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resource_claims: tuple[Named, ...] = ()
    scheduler_name: str = DEFAULT_SCHEDULER
    scheduling_gates: tuple[Named, ...] = ()
    scheduling_group: SchedulingGroup | None = None
    workload_ref: Named | None = None
    priority: Int32 | None = None
    priority_class_name: str = ""
    preemption_policy: PreemptionPolicy | None = None
    runtime_class_name: str = ""


class ContainerStatus(Model):
    name: str
    resources: Resources | None = None
    allocated_resources: ResourceList = Field(default_factory=dict)


class PodStatus(Model):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()
    nominated_node_name: str = ""
    start_time: datetime | None = None
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    def condition(self, kind: str) -> Condition | None:
        for condition in self.conditions:
            if condition.type == kind:
                return condition
        return None


class Pod(ApiObject):
    kind: Literal["Pod"] = "Pod"
    spec: PodSpec
    status: PodStatus = Field(default_factory=PodStatus)
