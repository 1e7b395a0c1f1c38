"""The PodGroup and CompositePodGroup of `scheduling.k8s.io`, and Berth's own CRDs, which have the same fields."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import ConfigDict, Field

from berth.api.groups.model import Disruption, Group, GroupCondition, GroupObject, GroupStatus, Standing
from berth.api.meta import Int32, Model
from berth.api.pod import Named, PreemptionPolicy

BERTH_GROUP = "scheduling.berth.dev"
BERTH_LABEL = f"{BERTH_GROUP}/pod-group"
_DISRUPTED, _PREEMPTED = "DisruptionTarget", "PreemptionByScheduler"

Minimum = Annotated[Int32, Field(ge=1)]


class Empty(Model):
    pass


class GangPolicy(Model):
    min_count: Minimum | None = None
    min_group_count: Minimum | None = None


class SchedulingPolicy(Model):
    basic: Empty | None = None
    gang: GangPolicy | None = None


class Topology(Model):
    key: str


class Constraints(Model):
    model_config = ConfigDict(extra="allow")  # a constraint from a later version must hold the group

    topology: tuple[Topology, ...] = ()


class DisruptionMode(Model):
    single: Empty | None = None
    all: Empty | None = None


class WorkloadReference(Model):
    workload_name: str = ""
    template_name: str = ""


class NativeSpec(Model):
    scheduling_policy: SchedulingPolicy = Field(default_factory=SchedulingPolicy)
    parent_composite_pod_group_name: str = ""
    workload_ref: WorkloadReference | None = None
    scheduling_constraints: Constraints | None = None
    disruption_mode: DisruptionMode | Literal["Pod", "PodGroup"] | None = None
    """v1alpha2 has it as a word."""
    priority: Int32 | None = None
    priority_class_name: str = ""
    preemption_policy: PreemptionPolicy | None = None
    resource_claims: tuple[Named, ...] = ()


class _NativeObject(GroupObject):
    api_group = "scheduling.k8s.io"
    minimum_field: ClassVar[str]

    spec: NativeSpec = Field(default_factory=NativeSpec)

    def rules(self) -> dict[str, Any]:
        spec = self.spec
        policy, mode, parent = spec.scheduling_policy, spec.disruption_mode, spec.parent_composite_pod_group_name
        minimum = policy.gang.model_dump()[self.minimum_field] if policy.gang else 1
        goes_whole = mode == "PodGroup" or (isinstance(mode, DisruptionMode) and mode.all is not None)
        topology = spec.scheduling_constraints.topology if spec.scheduling_constraints else ()
        is_unresolved = spec.priority_class_name and spec.priority is None
        invalid = ""
        if (policy.basic is None) == (policy.gang is None):
            invalid = "spec.schedulingPolicy needs exactly one of basic and gang"
        elif minimum is None:
            invalid = f"spec.schedulingPolicy.gang needs {self.minimum_field}"
        return {
            "parent": parent and f"compositepodgroups.{self.api_group}/{self.metadata.namespace or 'default'}/{parent}",
            "minimum": minimum or 1,
            "topology_key": topology[0].key if topology else "",
            "disruption": Disruption.ALL if goes_whole else Disruption.SINGLE,
            "uniform": True,
            "priority": spec.priority,
            "may_preempt": spec.preemption_policy != "Never",
            "workload": spec.workload_ref.workload_name if spec.workload_ref else "",
            "invalid": invalid,
            "unsupported": self._unsupported(),
            # The API server turns a class into a priority for its own kinds only.
            "not_enforced": (f"the group's priority class {spec.priority_class_name}",) if is_unresolved else (),
        }

    def _unsupported(self) -> str:
        constraints = self.spec.scheduling_constraints
        if self.spec.resource_claims:
            return "spec.resourceClaims"
        if constraints and len(constraints.topology) > 1:
            return "more than one key in spec.schedulingConstraints.topology"
        if constraints and constraints.model_extra:
            return f"spec.schedulingConstraints.{min(constraints.model_extra)}"
        return ""

    @classmethod
    def _condition_type(cls) -> str:
        return f"{cls.model_fields['kind'].default}InitiallyScheduled"

    @classmethod
    def status_for(cls, group: Group, standing: Standing) -> GroupStatus | None:
        shown, scheduled = group.status or GroupStatus(), cls._condition_type()
        conditions = []
        if cls.shows_start(shown):
            pass  # True is permanent
        elif standing.met or standing.was_met:
            conditions.append(GroupCondition(type=scheduled, status="True", reason="Scheduled"))
        elif standing.reason:
            reason = "Invalid" if standing.reason == "SchedulerError" and group.composite else standing.reason
            conditions.append(GroupCondition(type=scheduled, status="False", reason=reason, message=standing.message))
        if standing.preempted:
            conditions.append(GroupCondition(type=_DISRUPTED, status="True", reason=_PREEMPTED))
        elif standing.met and any((each.type, each.reason) == (_DISRUPTED, _PREEMPTED) for each in shown.conditions):
            conditions.append(GroupCondition(type=_DISRUPTED, status="False", reason="Scheduled"))
        return GroupStatus(conditions=tuple(conditions)) if conditions else None

    @classmethod
    def shows_start(cls, status: GroupStatus) -> bool:
        return any((each.type, each.status) == (cls._condition_type(), "True") for each in status.conditions)


class NativePodGroup(_NativeObject):
    versions: ClassVar[tuple[str, ...]] = ("v1beta1", "v1alpha3")
    minimum_field = "minCount"

    kind: Literal["PodGroup"] = "PodGroup"


class NativeCompositePodGroup(_NativeObject):
    plural = "compositepodgroups"
    versions = ("v1alpha3",)
    minimum_field = "minGroupCount"

    kind: Literal["CompositePodGroup"] = "CompositePodGroup"


class BerthPodGroup(NativePodGroup):
    api_group = BERTH_GROUP
    versions = ("v1alpha1",)


class BerthCompositePodGroup(NativeCompositePodGroup):
    api_group = BERTH_GROUP
    versions = ("v1alpha1",)
