"""What the workload controllers would do: make the pods that are missing, and delete those that a manifest ends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count, islice

from berth.api.manifests import limits
from berth.api.manifests.entries import with_metadata
from berth.api.manifests.models import PODS_LISTED
from berth.api.manifests.workload import COMPLETION_INDEX, REVISION_HASH, TEMPLATE_HASH, Workload
from berth.api.meta import ApiObject
from berth.api.node import Node
from berth.api.pod import Pod
from berth.api.selectors import compile_selector
from berth.api.surroundings import ReplicaSet

Owner = tuple[str, str]
"""A kind, and `namespace/name`."""


def is_active(pod: Pod) -> bool:
    return pod.status.phase not in ("Succeeded", "Failed") and pod.metadata.deletion_timestamp is None


def _owner_of(obj: ApiObject) -> Owner | None:
    owners = obj.metadata.owner_references
    if not owners:
        return None
    owner = obj.metadata.controller or owners[0]
    return (owner.kind, f"{obj.metadata.namespace}/{owner.name}")


class Controllers:
    def __init__(self, objects: Sequence[ApiObject], workloads: Sequence[Workload]) -> None:
        self.deleted: set[str] = set()
        """The keys of pods in the input that their controllers would delete."""
        self._workloads = {(each.kind, each.key): each for each in workloads}
        self._nodes = [obj for obj in objects if type(obj) is Node]
        self._pods = {obj.key: obj for obj in objects if type(obj) is Pod}
        self._replica_sets = {obj.key: obj for obj in objects if type(obj) is ReplicaSet}
        self._taken = set(self._pods)
        self._room = limits.EXPANDED_PODS
        self._owned: defaultdict[Owner | None, list[Pod]] = defaultdict(list)
        for pod in self._pods.values():
            self._owned[self._workload_of(pod)].append(pod)
        self._busy = {_owner_of(job.entry.obj) for job in workloads if job.kind == "Job" and not _has_ended(job)}
        for workload in workloads:  # All are counted first, so that a refusal is quick.
            if not self._is_left_to_its_owner(workload):
                self._reserve(workload, workload.replicas)

    def _workload_of(self, pod: Pod) -> Owner | None:
        owner = _owner_of(pod)
        if owner is None or owner[0] != "ReplicaSet":
            return owner
        replica_set = self._replica_sets.get(owner[1])
        # A dump may leave ReplicaSets out. A Deployment's are named after it and the hash.
        above = (replica_set and _owner_of(replica_set)) or ("Deployment", owner[1].rpartition("-")[0])
        is_deployments = above in self._workloads and not (
            replica_set and owner in self._workloads and not _owner_of(replica_set)
        )
        return above if is_deployments else owner

    def expand(self, workload: Workload) -> list[ApiObject]:
        """The objects that it would add. StatefulSets must come first, as only their pods' names are fixed."""
        if workload.metadata.deletion_timestamp or self._is_left_to_its_owner(workload):
            return []
        pods = self._owned.get((workload.kind, workload.key), []) + self._adopted(workload)
        present = [pod for pod in pods if is_active(pod)]
        if workload.entry.applied and not workload.is_job:
            if workload.spec.replicas is None and any(pod.metadata.uid for pod in present):
                workload.spec = workload.spec.model_copy(update={"replicas": len(present)})  # Left to an autoscaler.
            present = self._after_rollout(workload, present)
        if present:
            labels = max(present, key=_creation).metadata.labels
            workload.revision = labels.get(TEMPLATE_HASH) or labels.get(REVISION_HASH, "")
        if workload.kind == "DaemonSet":
            made = self._daemons(workload, present)
        elif workload.kind == "StatefulSet":
            made = self._ordinals(workload)
        elif workload.is_job:
            made = self._job_pods(workload, pods, present)
        else:
            made = self._replicas(workload, workload.replicas - len(present), count())
        added: list[ApiObject] = [claim for pod in made for claim in workload.claims(pod)]
        if made and workload.kind == "Deployment":
            added.append(workload.replica_set())
        return [*added, *made]

    def _is_left_to_its_owner(self, workload: Workload) -> bool:
        return workload.kind == "ReplicaSet" and _owner_of(workload.entry.obj) in self._workloads

    def _adopted(self, workload: Workload) -> list[Pod]:
        """Pods with no owner that it selects. A Deployment or a Job selects by a generated label, so it finds none."""
        selector = workload.spec.selector
        if workload.kind not in ("ReplicaSet", "ReplicationController", "DaemonSet") or not selector:
            return []
        namespace = workload.metadata.namespace
        holders = (self._orphans.get((namespace, *label), []) for label in selector.match_labels.items())
        compiled = compile_selector(selector)
        return [pod for pod in min(holders, key=len, default=[]) if compiled.matches(pod.metadata.labels)]

    @cached_property
    def _orphans(self) -> dict[tuple[str, str, str], list[Pod]]:
        by_label = defaultdict(list)
        for pod in self._owned.get(None, []):
            for label, value in pod.metadata.labels.items():
                by_label[pod.metadata.namespace, label, value].append(pod)
        return by_label

    def _after_rollout(self, workload: Workload, present: list[Pod]) -> list[Pod]:
        """The pods that outlast a new manifest. Only those from a dump are ever deleted."""
        kept = present
        if workload.kind in ("Deployment", "StatefulSet", "DaemonSet"):
            kept = [pod for pod in present if not pod.metadata.uid or workload.still_describes(pod)]
        if workload.kind == "DaemonSet":
            barred = {node.metadata.name for node in self._nodes if not workload.selects(node)}
            kept = [pod for pod in kept if pod.spec.node_name not in barred]
        elif workload.kind == "StatefulSet":
            ordinals = _ordinals_of(workload)
            kept = [pod for pod in kept if _ordinal(pod) in ordinals]
        else:  # Pending pods go first, then the youngest.
            kept = sorted(kept, key=lambda pod: (not pod.spec.node_name, _creation(pod)))[: workload.replicas]
        keys = {pod.key for pod in kept}
        self._delete([pod.key for pod in present if pod.key not in keys and pod.metadata.uid])
        return kept

    def _delete(self, keys: list[str]) -> None:
        self.deleted.update(keys)
        self._taken.difference_update(keys)

    def _reserve(self, workload: Workload, number: int) -> None:
        self._room -= number
        if self._room < 0:
            raise workload.entry.document.error(f"brings the workloads' pods to more than {limits.EXPANDED_PODS:,}")

    def _free_name(self, workload: Workload, name: str) -> str:
        namespace, free = workload.metadata.namespace, name
        for attempt in count(2):
            if f"{namespace}/{free}" not in self._taken:
                break
            free = f"{name}-{attempt}"
        self._taken.add(f"{namespace}/{free}")
        return free

    def _replicas(self, workload: Workload, number: int, indexes: Iterator[int]) -> list[Pod]:
        name = workload.metadata.name
        return [workload.pod(self._free_name(workload, f"{name}-{n}"), n) for n in islice(indexes, max(number, 0))]

    def _ordinals(self, workload: Workload) -> list[Pod]:
        made = []
        for ordinal in _ordinals_of(workload):
            key = f"{workload.key}-{ordinal}"
            if key in self._pods and not is_active(self._pods[key]):
                self._delete([key])  # Its successor takes its name.
            if key not in self._taken:
                self._taken.add(key)
                made.append(workload.pod(f"{workload.metadata.name}-{ordinal}", ordinal))
        return made

    def _job_pods(self, job: Workload, pods: list[Pod], present: list[Pod]) -> list[Pod]:
        spec = job.spec
        done = [pod for pod in pods if pod.status.phase == "Succeeded"]
        succeeded = max(job.status.succeeded, len(done))
        if spec.suspend or _has_ended(job) or (job.kind, job.key) in self._busy:
            return []
        # With no count of completions, the first success ends the work.
        left = (0 if succeeded else spec.parallelism) if spec.completions is None else spec.completions - succeeded
        begun = {(pod.metadata.annotations | pod.metadata.labels).get(COMPLETION_INDEX) for pod in done + present}
        indexes = (index for index in count() if str(index) not in begun)
        return self._replicas(job, min(spec.parallelism, left) - len(present), indexes)

    def _daemons(self, workload: Workload, present: list[Pod]) -> list[Pod]:
        served = {_node_meant_for(pod) for pod in present}
        if PODS_LISTED in workload.metadata.annotations and not workload.entry.applied:
            served.update(node.metadata.name for node in self._nodes if node.metadata.uid)
        nodes = [node for node in self._nodes if node.metadata.name not in served and workload.runs_on(node)]
        self._reserve(workload, len(nodes))
        made = []
        for pod in map(workload.pod_for, nodes):
            name = self._free_name(workload, pod.metadata.name)
            made.append(pod if name == pod.metadata.name else with_metadata(pod, name=name))
        return made


def _has_ended(job: Workload) -> bool:
    endings = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
    return any(each.type in endings and each.status == "True" for each in job.status.conditions)


def _creation(pod: Pod) -> float:
    return pod.metadata.creation_timestamp.timestamp() if pod.metadata.creation_timestamp else 0.0


def _ordinals_of(workload: Workload) -> range:
    start = workload.spec.ordinals.start if workload.spec.ordinals else 0
    return range(start, start + workload.replicas)


def _ordinal(pod: Pod) -> int:
    suffix = pod.metadata.name.rpartition("-")[2]
    return int(suffix[:12]) if suffix.isdecimal() else -1


def _node_meant_for(daemon: Pod) -> str:
    rules = daemon.spec.affinity and daemon.spec.affinity.node_affinity
    terms = (rules and rules.required and rules.required.node_selector_terms) or ()
    named = (name for term in terms for field in term.match_fields for name in field.values)
    return daemon.spec.node_name or next(named, "")
