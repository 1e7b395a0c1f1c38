"""The PodGroup of scheduler-plugins' coscheduling, which Kubeflow, KubeRay and Spark emit."""

from typing import Annotated, Any, Literal

from pydantic import Field

from berth.api.groups.model import Disruption, Group, GroupObject, GroupStatus, Standing, node_resources
from berth.api.meta import Int32, Model
from berth.api.quantity import ResourceList

COSCHEDULING_LABEL = "scheduling.x-k8s.io/pod-group"


class CoschedulingSpec(Model):
    min_member: Annotated[Int32, Field(ge=0)] = 0
    min_resources: ResourceList | None = None
    schedule_timeout_seconds: int | None = None
    """How long members may hold room while they wait for each other. Here they hold none, so it has no use."""


class CoschedulingPodGroup(GroupObject):
    api_group = "scheduling.x-k8s.io"
    versions = ("v1alpha1",)

    kind: Literal["PodGroup"] = "PodGroup"
    spec: CoschedulingSpec = Field(default_factory=CoschedulingSpec)

    def rules(self) -> dict[str, Any]:
        return {
            "minimum": max(self.spec.min_member, 1),
            "min_resources": node_resources(self.spec.min_resources),
            "disruption": Disruption.SURPLUS_FIRST,
        }

    @classmethod
    def status_for(cls, group: Group, standing: Standing) -> GroupStatus | None:
        if group.status and group.status.phase in ("Finished", "Failed"):
            return None  # final, for the project's own controller too
        if standing.succeeded >= group.minimum and not standing.running:
            phase = "Finished"
        elif standing.met or standing.was_met:
            phase = "Running"
        else:
            phase = "Scheduling" if standing.complete else "Pending"
        return GroupStatus(phase=phase, running=standing.running, succeeded=standing.succeeded)

    @classmethod
    def shows_start(cls, status: GroupStatus) -> bool:
        return status.phase in ("Scheduled", "Running", "Finished", "Failed")
