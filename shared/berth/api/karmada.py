"""Karmada's objects: member clusters, propagation policies, and the bindings whose replicas are divided."""

from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from berth.api.kinds import Kind
from berth.api.meta import ApiObject, Condition, Int32, Model
from berth.api.quantity import Quantity, ResourceList
from berth.api.selectors import LabelRequirement, LabelSelector, NodeSelector
from berth.api.taints import Taint, Toleration

Count = Annotated[int, Field(ge=0, lt=2**31)]
Strategy = Literal["duplicated", "static", "dynamic", "aggregated"]


class ModelRange(Model):
    name: str
    min: Quantity = "0"


class ResourceModel(Model):
    """A grade of node, by how much it has free."""

    grade: Count = 0
    ranges: tuple[ModelRange, ...] = ()


class ClusterSpec(Model):
    provider: str = ""
    region: str = ""
    zone: str = ""
    zones: tuple[str, ...] = ()
    taints: tuple[Taint, ...] = ()
    resource_models: tuple[ResourceModel, ...] = ()


class ApiResource(Model):
    kind: str


class ApiEnablement(Model):
    group_version: str
    resources: tuple[ApiResource, ...] = ()


class GradeCount(Model):
    grade: Count = 0
    count: Count = 0


class ResourceSummary(Model):
    allocatable: ResourceList = Field(default_factory=dict)
    allocated: ResourceList = Field(default_factory=dict)
    allocating: ResourceList = Field(default_factory=dict)
    allocatable_modelings: tuple[GradeCount, ...] = ()


class ClusterStatus(Model):
    api_enablements: tuple[ApiEnablement, ...] | None = None
    resource_summary: ResourceSummary = Field(default_factory=ResourceSummary)


class Cluster(ApiObject):
    kind: Literal["Cluster"] = "Cluster"
    spec: ClusterSpec = Field(default_factory=ClusterSpec)
    status: ClusterStatus = Field(default_factory=ClusterStatus)

    def field(self, key: str) -> tuple[str, ...]:
        """Its provider, its region or its zones: empty where it states none."""
        spec = self.spec
        if key == "zone" and spec.zones:
            return spec.zones
        value = {"provider": spec.provider, "region": spec.region, "zone": spec.zone}[key]
        return (value,) if value else ()


class Rule(Model):
    """Part of a placement. It keeps fields that it does not name, so that they can be refused and not ignored."""

    model_config = ConfigDict(extra="allow")

    def unknown_fields(self) -> Iterator[str]:
        yield from (name for name, value in (self.model_extra or {}).items() if value)
        for name in self.model_fields_set:
            value = self.__dict__.get(name)
            for part in value if type(value) is tuple else (value,):
                if isinstance(part, Rule):
                    for inner in part.unknown_fields():
                        yield f"{type(self).model_fields[name].alias}.{inner}"


class ClusterLabelSelector(LabelSelector, Rule):
    pass


class FieldRequirement(LabelRequirement):
    key: Literal["provider", "region", "zone"]


class FieldSelector(Rule):
    match_expressions: tuple[FieldRequirement, ...] = ()


class ClusterAffinity(Rule):
    label_selector: ClusterLabelSelector | None = None
    field_selector: FieldSelector | None = None
    cluster_names: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()


class NamedAffinity(ClusterAffinity):
    affinity_name: str


class AffinityTerm(NamedAffinity):
    overflow_affinities: tuple[NamedAffinity, ...] = ()


class ClusterToleration(Toleration, Rule):
    toleration_seconds: int | None = None
    """Not used in dividing, but Karmada's taint manager reads it from the applied placement."""


class SpreadConstraint(Rule):
    spread_by_field: Literal["", "cluster", "region", "zone", "provider"] = ""
    min_groups: Count = 0
    max_groups: Count = 0


class StaticWeight(Rule):
    target_cluster: ClusterAffinity
    weight: Annotated[int, Field(ge=0, lt=2**63)]


class WeightPreference(Rule):
    static_weight_list: tuple[StaticWeight, ...] = ()
    dynamic_weight: Literal["", "AvailableReplicas"] = ""


class ReplicaScheduling(Rule):
    replica_scheduling_type: Literal["Duplicated", "Divided"] = "Divided"
    replica_division_preference: Literal["", "Weighted", "Aggregated"] = ""
    weight_preference: WeightPreference | None = None


class Placement(Rule):
    cluster_affinity: ClusterAffinity | None = None
    cluster_affinities: tuple[AffinityTerm, ...] = ()
    cluster_tolerations: tuple[ClusterToleration, ...] = ()
    spread_constraints: tuple[SpreadConstraint, ...] = ()
    replica_scheduling: ReplicaScheduling | None = None

    @cached_property
    def text(self) -> str:
        """As JSON, with the fields that were written."""
        return self.model_dump_json(exclude_unset=True)

    @cached_property
    def unsupported(self) -> list[str]:
        return sorted(set(self.unknown_fields()))

    @property
    def weight_preference(self) -> WeightPreference | None:
        return self.replica_scheduling.weight_preference if self.replica_scheduling else None

    @property
    def strategy(self) -> Strategy:
        scheduling = self.replica_scheduling
        if scheduling is None or scheduling.replica_scheduling_type == "Duplicated":
            return "duplicated"
        if scheduling.replica_division_preference == "Aggregated":
            return "aggregated"
        return "dynamic" if scheduling.weight_preference and scheduling.weight_preference.dynamic_weight else "static"


class ResourceReference(Model):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""


class NodeClaim(Model):
    node_selector: dict[str, str] = Field(default_factory=dict)
    hard_node_affinity: NodeSelector | None = None
    tolerations: tuple[Toleration, ...] = ()


class ReplicaRequirements(Model):
    resource_request: ResourceList = Field(default_factory=dict)
    node_claim: NodeClaim | None = None
    namespace: str = ""
    priority_class_name: str = ""


class TargetCluster(Model):
    name: str
    replicas: Count = 0


class EvictionTask(Model):
    from_cluster: str


class Suspension(Model):
    scheduling: bool = False


class BindingPriority(Model):
    priority: Int32 = 0


class BindingSpec(Model):
    resource: ResourceReference = Field(default_factory=ResourceReference)
    replicas: Count = 0
    replica_requirements: ReplicaRequirements | None = None
    components: tuple[Model, ...] = ()
    required_by: tuple[Model, ...] = ()
    placement: Placement | None = None
    clusters: tuple[TargetCluster, ...] = ()
    graceful_eviction_tasks: tuple[EvictionTask, ...] = ()
    scheduler_name: str = ""
    schedule_priority: BindingPriority | None = None
    reschedule_triggered_at: datetime | None = None
    suspension: Suspension | None = None

    @property
    def has_replicas(self) -> bool:
        """A ConfigMap has none, nor has a workload of several pod templates: they go whole to each cluster."""
        return (self.replicas > 0 or self.replica_requirements is not None) and len(self.components) <= 1

    @property
    def held(self) -> dict[str, int]:
        return {target.name: target.replicas for target in self.clusters}


class BindingCondition(Condition):
    """Whole, because a merge patch replaces the entire list of conditions."""

    last_transition_time: datetime | None = None
    observed_generation: int | None = None


def _only_the_count(status: Any) -> dict[str, int]:
    """A member's report has the form of the workload's own status, which may be anything."""
    count = status.get("replicas") if isinstance(status, dict) else None
    return {"replicas": count} if type(count) is int else {}


class MemberReport(Model):
    """What one cluster says of its part of the workload."""

    cluster_name: str = ""
    health: str = ""
    status: Annotated[dict[str, int], BeforeValidator(_only_the_count)] = Field(default_factory=dict)


class BindingStatus(Model):
    conditions: tuple[BindingCondition, ...] = ()
    scheduler_observed_generation: int = 0
    scheduler_observing_affinity_name: str = ""
    last_scheduled_time: datetime | None = None
    aggregated_status: tuple[MemberReport, ...] = ()


class Binding(ApiObject):
    spec: BindingSpec
    status: BindingStatus = Field(default_factory=BindingStatus)


class ResourceBinding(Binding):
    kind: Literal["ResourceBinding"] = "ResourceBinding"


class ClusterResourceBinding(Binding):
    kind: Literal["ClusterResourceBinding"] = "ClusterResourceBinding"


class ResourceSelector(Model):
    api_version: str
    kind: str
    namespace: str = ""
    name: str = ""
    label_selector: LabelSelector | None = None


class PolicyPriority(Model):
    priority_class_name: str


class PolicySpec(Model):
    resource_selectors: tuple[ResourceSelector, ...]
    placement: Placement = Field(default_factory=Placement)
    priority: Int32 = 0
    scheduler_name: str = ""
    schedule_priority: PolicyPriority | None = None


class Policy(ApiObject):
    """A PropagationPolicy or a ClusterPropagationPolicy."""

    spec: PolicySpec


CLUSTER = Kind("Cluster", "cluster.karmada.io", "clusters", Cluster, namespaced=False, versions=("v1alpha1",))
RESOURCE_BINDING = Kind(
    "ResourceBinding", "work.karmada.io", "resourcebindings", ResourceBinding, versions=("v1alpha2",)
)
CLUSTER_RESOURCE_BINDING = RESOURCE_BINDING._replace(
    name="ClusterResourceBinding", plural="clusterresourcebindings", model=ClusterResourceBinding, namespaced=False
)
KARMADA_KINDS = (CLUSTER, RESOURCE_BINDING, CLUSTER_RESOURCE_BINDING)
