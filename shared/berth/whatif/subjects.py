"""Finds what `capacity` is asked about."""

import re
from collections.abc import Container
from itertools import chain

from berth.api.manifests import Manifests
from berth.api.meta import ApiObject
from berth.api.pod import Pod
from berth.api.storage import PersistentVolumeClaim
from berth.errors import InputError
from berth.whatif.copies import Copies

_KINDS = {
    spelling: kind
    for kind, short in {
        "Pod": "po",
        "Deployment": "deploy",
        "ReplicaSet": "rs",
        "ReplicationController": "rc",
        "StatefulSet": "sts",
        "DaemonSet": "ds",
        "Job": "job",
        "CronJob": "cj",
    }.items()
    for spelling in (kind.lower(), f"{kind.lower()}s", short)
}


def is_reference(text: str) -> bool:
    """Whether it reads as kubectl's `deployment/web` or `deployment.apps/web`."""
    kind, slash, _ = text.partition("/")
    return bool(slash) and kind.partition(".")[0].lower() in _KINDS


def subjects_in(manifests: Manifests, cluster: Manifests, annotations: Container[str]) -> list[Copies]:
    """Each workload but the DaemonSets, and each pod that is not one of theirs."""
    workloads = [each for each in manifests.workloads if each.kind != "DaemonSet"]
    keys = {(each.kind, each.key) for each in manifests.workloads}
    kinds = {kind for kind, _ in keys}
    pods = [pod for pod in _pods(manifests) if keys.isdisjoint((kind, _owner(pod, kind)) for kind in kinds)]
    claims = _claims(cluster) + _claims(manifests) if pods else []
    return [
        *(Copies.of_workload(each, annotations) for each in workloads),
        *(Copies.of_pod(pod, claims, annotations) for pod in pods),
    ]


def surroundings_in(manifests: Manifests) -> list[ApiObject]:
    """What comes with the subjects and bears on them: their shared claims, Services, classes and so on."""
    return [obj for obj in manifests.objects if obj.kind not in ("Pod", "Node")]


def subject_named(reference: str, namespace: str, cluster: Manifests, annotations: Container[str]) -> Copies:
    """Where the input has a workload's pods but not its template, the newest of them stands for it."""
    spelling, _, name = reference.partition("/")
    kind, key = _KINDS[spelling.partition(".")[0].lower()], name if "/" in name else f"{namespace}/{name}"
    for workload in cluster.workloads:
        if (workload.kind, workload.key) == (kind, key):
            return Copies.of_workload(workload, annotations)
    pods = [pod for pod in _pods(cluster) if (pod.key if kind == "Pod" else _owner(pod, kind)) == key]
    if not pods:
        known = chain(
            (each.key for each in cluster.workloads if each.kind == kind),
            (pod.key if kind == "Pod" else _owner(pod, kind) or "" for pod in _pods(cluster)),
        )
        elsewhere = next((each for each in known if each.partition("/")[2] == name), "").partition("/")[0]
        hint = f". There is one with -n {elsewhere}" if elsewhere else "" if kind == "Pod" else ", and no pod of one"
        raise InputError(f"there is no {kind} {key}{hint}")
    newest = max(pods, key=lambda pod: (time.timestamp() if (time := pod.metadata.creation_timestamp) else 0, pod.key))
    if kind == "DaemonSet":
        raise InputError(f"DaemonSet {key} runs one pod on each node, so it has no copies")
    return Copies(f"{kind} {key}", Copies.of_pod(newest, _claims(cluster), annotations).make)


def _pods(manifests: Manifests) -> list[Pod]:
    return [obj for obj in manifests.objects if type(obj) is Pod]


def _claims(manifests: Manifests) -> list[PersistentVolumeClaim]:
    return [obj for obj in manifests.objects if type(obj) is PersistentVolumeClaim]


def _owner(pod: Pod, kind: str) -> str | None:
    """A Deployment's ReplicaSets are named after it and a hash, and a CronJob's Jobs after it and a time."""
    owner = pod.metadata.controller
    if owner is None:
        return None
    if (kind, owner.kind) == ("CronJob", "Job"):
        return f"{pod.metadata.namespace}/" + re.sub(r"-[0-9]{8,}$", "", owner.name)
    if (kind, owner.kind) == ("Deployment", "ReplicaSet"):
        return f"{pod.metadata.namespace}/{owner.name.rpartition('-')[0]}"
    return f"{pod.metadata.namespace}/{owner.name}" if owner.kind == kind else None
