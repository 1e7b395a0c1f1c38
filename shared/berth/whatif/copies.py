"""New pods like a given pod or workload, each with the claims that would be made for it."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

from berth.api.manifests import Workload
from berth.api.meta import ObjectMeta, OwnerReference
from berth.api.pod import Pod, PodStatus
from berth.api.storage import BETA_STORAGE_CLASS, PersistentVolumeClaim, Phase
from berth.errors import InputError
from berth.state.cluster import Cluster
from berth.state.pod_info import Claim, PodInfo


class Copy(NamedTuple):
    pod: PodInfo
    claims: tuple[PersistentVolumeClaim, ...] = ()


@dataclass(frozen=True)
class Copies:
    title: str
    """Such as `Deployment shop/web`."""
    make: Callable[[int], Copy]
    """The copy with this number. Its name has a `~`, which no real pod's has."""

    @staticmethod
    def of_workload(workload: Workload, annotations: Container[str] = ()) -> "Copies":
        """`annotations` are those that the profiles read."""
        title = f"{workload.kind} {workload.key}"
        if workload.kind == "DaemonSet":
            raise InputError(f"{title} runs one pod on each node, so it has no copies; `berth simulate` places it")

        def make(number: int) -> Copy:
            pod = workload.pod(f"{workload.metadata.name}~{number}", number)
            return Copy(_alone(PodInfo.of(pod, annotations)), tuple(workload.claims(pod)))

        return Copies(title, make)

    @staticmethod
    def of_pod(pod: Pod, claims: Iterable[PersistentVolumeClaim] = (), annotations: Container[str] = ()) -> "Copies":
        """Copies share the pod's claims, except those among `claims` that were made for it alone."""
        info = _alone(PodInfo.of(pod.model_copy(update={"status": PodStatus()}), annotations))
        info = replace(info, uid="", node="", terminating=False)
        by_key = {claim.key: claim for claim in claims}

        def make(number: int) -> Copy:
            name = f"{info.name}~{number}"
            own = {use: f"{use.key}~{number}" for use in info.claims if use.key in by_key and _is_own(use, info)}
            uses = tuple(use._replace(key=own.get(use, use.key)) for use in info.claims)
            made = tuple(unbound_like(by_key[use.key], key, name, "") for use, key in own.items())
            return Copy(replace(info, key=f"{info.namespace}/{name}", claims=uses), made)

        return Copies(f"Pod {info.key}", make)

    def for_cluster(self, cluster: Cluster) -> Iterator[Copy]:
        """Without end, and under names that the cluster does not hold."""
        start = len(cluster.pods)
        first = self.make(start)
        alike = are_alike(first, self.make(start + 1))
        stem = first.pod.key.rpartition("~")[0]
        for number in count(start):
            copy = Copy(replace(first.pod, key=f"{stem}~{number}")) if alike else self.make(number)
            if copy.pod.key not in cluster.pods:
                yield copy


def are_alike(left: Copy, right: Copy) -> bool:
    return left.pod.shape is right.pod.shape and not left.claims


def _alone(pod: PodInfo) -> PodInfo:
    return replace(pod, group="", role="")


def _is_own(use: Claim, pod: PodInfo) -> bool:
    in_stateful_set = pod.controller is not None and pod.controller.kind == "StatefulSet"
    return use.ephemeral or (in_stateful_set and use.key.endswith(f"-{pod.name}"))


def unbound_like(claim: PersistentVolumeClaim, key: str, pod: str, uid: str) -> PersistentVolumeClaim:
    """A new claim with the same needs, for the pod with this name and UID."""
    namespace, _, name = key.partition("/")
    annotations: Mapping[str, str] = claim.metadata.annotations
    meta = ObjectMeta(name=name, namespace=namespace).model_copy(
        update={
            "annotations": {mark: text for mark, text in annotations.items() if mark == BETA_STORAGE_CLASS},
            "owner_references": (OwnerReference(kind="Pod", name=pod, uid=uid, controller=True),),
        }
    )
    spec = claim.spec.model_copy(update={"volume_name": ""})
    return PersistentVolumeClaim(metadata=meta, spec=spec, status=Phase(phase="Pending"))
