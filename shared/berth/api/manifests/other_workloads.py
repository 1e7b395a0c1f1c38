"""Recognises objects of unknown kinds that would make pods, so that no answer leaves them out unsaid."""

from typing import NamedTuple

from berth.api.manifests.document import Document

# These make pods with no pod template or replica count to show for it.
_KINDS = frozenset(
    {
        "Alertmanager",
        "AppWrapper",
        "CronWorkflow",
        "Elasticsearch",
        "FlinkDeployment",
        "HelmRelease",
        "InferenceService",
        "Kafka",
        "PipelineRun",
        "Prometheus",
        "RayJob",
        "ScheduledSparkApplication",
        "SparkApplication",
        "TaskRun",
        "TrainJob",
        "VirtualMachine",
        "VirtualMachineInstance",
        "Workflow",
    }
)
_COUNTS = ("replicas", "instances", "replicatedJobs")
# These quote pod specs, and make none.
_DESCRIPTIONS = ("Definition", "Policy", "Runtime", "Template", "Constraint")
_DEEPEST = 16


class Unexpanded(NamedTuple):
    """A workload whose pods are in no answer."""

    title: str
    """Such as `RayJob ml/train`."""
    where: str
    reason: str


def makes_pods(document: Document) -> bool:
    spec = document.content.get("spec")
    if document.kind in _KINDS:
        return True
    if not isinstance(spec, dict) or document.kind.endswith(_DESCRIPTIONS):
        return False
    return any(name in spec for name in _COUNTS) or _holds_containers(spec, _DEEPEST)


def _holds_containers(value: object, depth: int) -> bool:
    if isinstance(value, dict):
        if isinstance(value.get("containers"), list):
            return True
        value = list(value.values())
    return depth > 0 and isinstance(value, list) and any(_holds_containers(each, depth - 1) for each in value)
