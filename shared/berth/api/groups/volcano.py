"""Volcano's PodGroup."""

from typing import Annotated, Any, Literal

from pydantic import Field

from berth.api.groups.model import (
    Disruption,
    Group,
    GroupCondition,
    GroupObject,
    GroupStatus,
    Standing,
    node_resources,
)
from berth.api.meta import Int32, Model
from berth.api.pod import Named
from berth.api.quantity import ResourceList

GROUP_ANNOTATIONS = ("scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name")
ROLE_KEY = "volcano.sh/task-spec"

Count = Annotated[Int32, Field(ge=0)]


class NetworkTopology(Model):
    mode: str = "hard"


class VolcanoSpec(Model):
    min_member: Count = 0
    min_task_member: dict[str, Count] | None = None
    min_resources: ResourceList | None = None
    queue: str = ""
    priority_class_name: str = ""
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[Named, ...] = ()


class VolcanoPodGroup(GroupObject):
    api_group = "scheduling.volcano.sh"
    versions = ("v1beta1",)
    admits_empty_for = "volcano"

    kind: Literal["PodGroup"] = "PodGroup"
    spec: VolcanoSpec = Field(default_factory=VolcanoSpec)

    def rules(self) -> dict[str, Any]:
        spec = self.spec
        roles = {role: count for role, count in (spec.min_task_member or {}).items() if count}
        # An elastic Volcano Job lists every task's full size here. Volcano then goes by `minMember` alone.
        elastic = 0 < spec.min_member < sum(roles.values())
        roles = {} if elastic else roles
        topology_mode = spec.network_topology.mode if spec.network_topology else None
        lacking = {
            "spec.networkTopology": topology_mode not in (None, "soft"),
            "spec.subGroupPolicy": spec.sub_group_policy,
        }
        unread = {
            "a minTaskMember whose sum exceeds minMember": elastic,
            f"queue {spec.queue}": spec.queue not in ("", "default"),
            f"the group's priority class {spec.priority_class_name}": spec.priority_class_name,
            "the soft networkTopology": topology_mode == "soft",
        }
        return {
            "minimum": max(spec.min_member, sum(roles.values()), 1),
            "role_minimums": roles,
            "min_resources": node_resources(spec.min_resources),
            "disruption": Disruption.SURPLUS_FIRST,
            "unsupported": " and ".join(rule for rule, present in lacking.items() if present),
            "not_enforced": tuple(setting for setting, present in unread.items() if present),
        }

    @classmethod
    def status_for(cls, group: Group, standing: Standing) -> GroupStatus:
        if standing.met:
            phase = "Running" if standing.running else "Completed"
        else:
            phase = "Unknown" if standing.was_met and standing.running else "Inqueue"
        conditions = []
        if standing.met:
            conditions += [
                GroupCondition(type="Scheduled", status="True", reason="Scheduled"),
                GroupCondition(type="Unschedulable", status="False", reason="Scheduled"),
            ]
        elif standing.reason:
            reason = {"Unschedulable": "NotEnoughResources", "WaitingForGroup": "NotEnoughTasks"}.get(
                standing.reason, standing.reason
            )
            conditions += [
                GroupCondition(type="Scheduled", status="False", reason=reason),
                GroupCondition(type="Unschedulable", status="True", reason=reason, message=standing.message),
            ]
        if group.not_enforced:
            message = f"Berth does not enforce {' or '.join(group.not_enforced)}"
            conditions.append(GroupCondition(type="NotEnforced", status="True", reason="NotEnforced", message=message))
        return GroupStatus(
            phase=phase, conditions=tuple(conditions), running=standing.running, succeeded=standing.succeeded
        )

    @classmethod
    def shows_start(cls, status: GroupStatus) -> bool:
        return status.phase in ("Running", "Unknown", "Completed")
