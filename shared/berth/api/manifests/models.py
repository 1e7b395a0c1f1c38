"""Kinds that only files need: in a live cluster, the API server and its controllers have acted on them already."""

from typing import Annotated, Literal

from pydantic import Field

from berth.api.kinds import Kind
from berth.api.meta import ApiObject, Condition, Int32, Model
from berth.api.pod import PodSpec, PreemptionPolicy
from berth.api.quantity import ResourceList
from berth.api.selectors import LabelSelector
from berth.api.storage import ClaimSpec
from berth.api.taints import Toleration

PODS_LISTED = "scheduling.berth.dev/pods-listed"
"""On a DaemonSet that was listed together with its pods and nodes, so that none of those nodes awaits a pod."""

Count = Annotated[int, Field(ge=0, lt=2**31)]


class TemplateMeta(Model):
    name: str = ""
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class PodTemplate(Model):
    metadata: TemplateMeta = Field(default_factory=TemplateMeta)
    spec: PodSpec


class ClaimTemplate(Model):
    metadata: TemplateMeta = Field(default_factory=TemplateMeta)
    spec: ClaimSpec = Field(default_factory=ClaimSpec)


class EphemeralVolume(Model):
    volume_claim_template: ClaimTemplate | None = None


class Ordinals(Model):
    start: Count = 0


class WorkloadSpec(Model):
    """The fields of all the built-in workloads together. A CronJob's are those of its job template."""

    replicas: Count | None = None
    selector: LabelSelector | None = None
    template: PodTemplate | None = None
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    ordinals: Ordinals | None = None
    parallelism: Count = 1
    completions: Count | None = None
    completion_mode: Literal["NonIndexed", "Indexed"] = "NonIndexed"
    suspend: bool = False


class JobTemplate(Model):
    spec: WorkloadSpec


class CronJobSpec(Model):
    job_template: JobTemplate
    suspend: bool = False


class WorkloadStatus(Model):
    succeeded: int = 0
    conditions: tuple[Condition, ...] = ()


class WorkloadObject(ApiObject):
    spec: WorkloadSpec = Field(default_factory=WorkloadSpec)
    status: WorkloadStatus = Field(default_factory=WorkloadStatus)


class DaemonSet(WorkloadObject):
    kind: Literal["DaemonSet"] = "DaemonSet"


class CronJob(ApiObject):
    spec: CronJobSpec


class PriorityClass(ApiObject):
    kind: Literal["PriorityClass"] = "PriorityClass"
    value: Int32 = 0
    global_default: bool = False
    preemption_policy: PreemptionPolicy = "PreemptLowerPriority"


class Overhead(Model):
    pod_fixed: ResourceList = Field(default_factory=dict)


class RuntimeScheduling(Model):
    node_selector: dict[str, str] = Field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(ApiObject):
    kind: Literal["RuntimeClass"] = "RuntimeClass"
    overhead: Overhead = Field(default_factory=Overhead)
    scheduling: RuntimeScheduling = Field(default_factory=RuntimeScheduling)


class LimitRangeItem(Model):
    type: str = ""
    min: ResourceList = Field(default_factory=dict)
    max: ResourceList = Field(default_factory=dict)
    default: ResourceList = Field(default_factory=dict)
    default_request: ResourceList = Field(default_factory=dict)


class LimitRangeSpec(Model):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(ApiObject):
    kind: Literal["LimitRange"] = "LimitRange"
    spec: LimitRangeSpec = Field(default_factory=LimitRangeSpec)


POLICY_KINDS = (
    Kind("PriorityClass", "scheduling.k8s.io", "priorityclasses", PriorityClass, namespaced=False),
    Kind("RuntimeClass", "node.k8s.io", "runtimeclasses", RuntimeClass, namespaced=False),
    Kind("LimitRange", "", "limitranges", LimitRange),
)
"""What the API server consults when it admits a pod."""
DAEMON_SETS = Kind("DaemonSet", "apps", "daemonsets", DaemonSet)
