"""What the API server and the volume controllers do to new claims and volumes before any pod is scheduled."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from berth.api.manifests.entries import EphemeralClaims, with_metadata
from berth.api.manifests.models import ClaimTemplate
from berth.api.meta import ApiObject, ObjectMeta, OwnerReference
from berth.api.pod import Pod
from berth.api.quantity import whole
from berth.api.selectors import EVERYTHING, compile_selector
from berth.api.storage import (
    BETA_STORAGE_CLASS,
    BIND_COMPLETED,
    ClaimReference,
    PersistentVolume,
    PersistentVolumeClaim,
    Phase,
    StorageClass,
)

DefaultClass = str | None
DEFAULT_CLASS_MARKS = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)


def default_class_of(objects: Iterable[ApiObject]) -> DefaultClass:
    """Of several that are marked, the newest counts, and then the first by name."""
    marked = [
        (-meta.creation_timestamp.timestamp() if meta.creation_timestamp else float("-inf"), meta.name)
        for meta in (obj.metadata for obj in objects if type(obj) is StorageClass)
        if "true" in map(meta.annotations.get, DEFAULT_CLASS_MARKS)
    ]
    return min(marked)[1] if marked else None


def with_class(claim: PersistentVolumeClaim, default: DefaultClass) -> PersistentVolumeClaim:
    if default is None or claim.spec.storage_class_name is not None or BETA_STORAGE_CLASS in claim.metadata.annotations:
        return claim
    return claim.model_copy(update={"spec": claim.spec.model_copy(update={"storage_class_name": default})})


def claim_from(template: ClaimTemplate, name: str, pod: Pod, default: DefaultClass) -> PersistentVolumeClaim:
    labels, annotations = template.metadata.labels, template.metadata.annotations
    meta = ObjectMeta(name=name, namespace=pod.metadata.namespace, labels=labels, annotations=annotations)
    return with_class(PersistentVolumeClaim(metadata=meta, spec=template.spec, status=Phase(phase="Pending")), default)


def ephemeral_claims(pod: Pod, volumes: EphemeralClaims, default: DefaultClass) -> list[PersistentVolumeClaim]:
    """The scheduler refuses such a claim unless the pod owns it."""
    if not volumes:
        return []
    name = pod.metadata.name
    owner = OwnerReference.model_validate(
        {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": pod.metadata.uid, "controller": True}
    )
    return [
        with_metadata(claim_from(template, f"{name}-{volume}", pod, default), owner_references=(owner,))
        for volume, template in volumes
    ]


def settled_storage(objects: Sequence[ApiObject]) -> Iterator[ApiObject]:
    """New claims and volumes with a phase, and bound wherever the volume controller would not wait for a pod."""
    claims = [obj for obj in objects if type(obj) is PersistentVolumeClaim and _is_unsettled(obj)]
    volumes = {obj.key: obj for obj in objects if type(obj) is PersistentVolume}
    waiting = {obj.key for obj in objects if type(obj) is StorageClass and obj.volume_binding_mode != "Immediate"}
    named = {claim.spec.volume_name for claim in claims}
    reserved: dict[str, PersistentVolume] = {}
    free: defaultdict[str, list[PersistentVolume]] = defaultdict(list)
    for volume in sorted(volumes.values(), key=_size):
        reference = volume.spec.claim_ref
        if reference:
            reserved[f"{reference.namespace}/{reference.name}"] = volume
        elif volume.status.phase in ("", "Available") and volume.key not in named:
            free[_class_of(volume)].append(volume)
        if not volume.status.phase:
            yield volume.model_copy(
                update={"status": Phase(phase="Bound" if reference and reference.uid else "Available")}
            )
    holders = {volume.key: claim for claim, volume in reserved.items()}
    for claim in claims:
        chosen = volumes.get(claim.spec.volume_name) if claim.spec.volume_name else reserved.get(claim.key)
        if chosen and holders.setdefault(chosen.key, claim.key) != claim.key:
            chosen = None  # It is another claim's.
        elif not chosen and not claim.spec.volume_name and _class_of(claim) not in waiting:
            chosen = _take_smallest(free[_class_of(claim)], claim)
        if chosen:
            yield from _bound(claim, chosen)
        elif claim.status.phase == "Bound" and claim.spec.volume_name:
            yield with_metadata(claim, annotations=claim.metadata.annotations | {BIND_COMPLETED: "yes"})
        elif not claim.status.phase:
            yield claim.model_copy(update={"status": Phase(phase="Pending")})


def _is_unsettled(claim: PersistentVolumeClaim) -> bool:
    """A server's claim always has a phase, and is never Bound without the annotation."""
    return not claim.is_bound and not (claim.metadata.uid and claim.status.phase in ("Pending", "Lost"))


def _class_of(obj: PersistentVolume | PersistentVolumeClaim) -> str:
    return obj.metadata.annotations.get(BETA_STORAGE_CLASS, obj.spec.storage_class_name or "")


def _size(volume: PersistentVolume) -> int:
    return whole(volume.spec.capacity.get("storage", "0"))


def _take_smallest(volumes: list[PersistentVolume], claim: PersistentVolumeClaim) -> PersistentVolume | None:
    spec = claim.spec
    size = whole(spec.resources.requests.get("storage", "0"))
    selector = compile_selector(spec.selector) if spec.selector else EVERYTHING
    for index in range(bisect_left(volumes, size, key=_size), len(volumes)):
        volume = volumes[index]
        if (
            volume.spec.volume_mode == spec.volume_mode
            and set(spec.access_modes) <= set(volume.spec.access_modes)
            and selector.matches(volume.metadata.labels)
        ):
            return volumes.pop(index)
    return None


def _bound(claim: PersistentVolumeClaim, volume: PersistentVolume) -> Iterator[ApiObject]:
    meta, bound = claim.metadata, Phase(phase="Bound")
    reference = ClaimReference(namespace=meta.namespace, name=meta.name, uid=meta.uid)
    yield volume.model_copy(update={"spec": volume.spec.model_copy(update={"claim_ref": reference}), "status": bound})
    claim = claim.model_copy(
        update={"spec": claim.spec.model_copy(update={"volume_name": volume.key}), "status": bound}
    )
    yield with_metadata(claim, annotations=meta.annotations | {BIND_COMPLETED: "yes"})
