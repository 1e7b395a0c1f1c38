"""A pod's claims: whether they can be used at all, and which volumes would meet them."""

from typing import NamedTuple

from berth.api.selectors import EVERYTHING, Selector, compile_selector
from berth.api.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from berth.state.cluster import Cluster
from berth.state.pod_info import Claim, PodInfo


class Traits(NamedTuple):
    """What a claim and a volume must agree on, apart from class and size."""

    access_modes: frozenset[str]
    volume_mode: str
    attributes_class: str

    @staticmethod
    def of(either: PersistentVolume | PersistentVolumeClaim) -> "Traits":
        spec = either.spec
        return Traits(frozenset(spec.access_modes), spec.volume_mode, spec.volume_attributes_class_name)

    def serve(self, wanted: "Traits") -> bool:
        return self[1:] == wanted[1:] and self.access_modes >= wanted.access_modes


class Demand(NamedTuple):
    """What a claim asks of a free volume. The claims of a StatefulSet's pods have equal ones."""

    class_name: str
    size: int
    traits: Traits
    selector: Selector

    @staticmethod
    def of(claim: PersistentVolumeClaim) -> "Demand":
        selector = compile_selector(claim.spec.selector) if claim.spec.selector else EVERYTHING
        return Demand(claim.class_name, claim.size, Traits.of(claim), selector)

    def met_by(self, volume: PersistentVolume) -> bool:
        return (
            volume.class_name == self.class_name
            and volume.size >= self.size
            and Traits.of(volume).serve(self.traits)
            and self.selector.matches(volume.metadata.labels)
        )


def reserved_for(claim: PersistentVolumeClaim, volume: PersistentVolume) -> bool:
    """Whether the volume names the claim and can serve it. Its phase, labels and access modes then do not matter."""
    reference = volume.spec.claim_ref
    return (
        reference is not None
        and reference.names(claim)
        and not volume.metadata.deletion_timestamp
        and volume.class_name == claim.class_name
        and volume.size >= claim.size
        and Traits.of(volume)[1:] == Traits.of(claim)[1:]
    )


def claims_of(pod: PodInfo, cluster: Cluster) -> list[PersistentVolumeClaim]:
    """Those that exist, in the pod's order."""
    known = cluster.objects(PersistentVolumeClaim)
    return [known[each.key] for each in pod.claims if each.key in known]


def uses(pod: PodInfo, claim: str) -> bool:
    return (claim, False) in pod.claims or (claim, True) in pod.claims


def about_volume(old: object, new: object) -> bool | str:
    """For `concerns`: a volume that comes to name a claim, or goes on naming it, is of no use to any other."""
    reference = new.spec.claim_ref if isinstance(new, PersistentVolume) else None
    before = old.spec.claim_ref if isinstance(old, PersistentVolume) else None
    return reference.key if reference and (before is None or before.key == reference.key) else True


def waits_for_pod(claim: PersistentVolumeClaim, cluster: Cluster) -> bool:
    """Whether it is the scheduler's to meet. One that names its volume is the volume controller's."""
    if claim.spec.volume_name:
        return False
    storage_class = cluster.objects(StorageClass).get(claim.class_name)
    return storage_class is not None and storage_class.waits_for_pod


def absence(use: Claim) -> str:
    name = use.key.partition("/")[2]
    if use.ephemeral:
        return f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
    return f'persistentvolumeclaim "{name}" not found'


def obstacle(pod: PodInfo, cluster: Cluster) -> str | None:
    """Why the pod's claims let it run nowhere."""
    unbound = False
    for use in pod.claims:
        claim = cluster.objects(PersistentVolumeClaim).get(use.key)
        if claim is None:
            return absence(use)
        name = claim.metadata.name
        if claim.status.phase == "Lost":
            return f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.spec.volume_name}"'
        if claim.metadata.deletion_timestamp:
            return f'persistentvolumeclaim "{name}" is being deleted'
        if use.ephemeral and not _owns(pod, claim):
            return f"PVC {claim.key} was not created for pod {pod.key} (pod is not owner)"
        unbound = unbound or not (claim.is_bound or waits_for_pod(claim, cluster))
    return "pod has unbound immediate PersistentVolumeClaims" if unbound else None


def _owns(pod: PodInfo, claim: PersistentVolumeClaim) -> bool:
    owner = claim.metadata.controller
    # A pod from a file may have no UID.
    return owner is not None and (owner.uid == pod.uid if pod.uid else (owner.kind, owner.name) == ("Pod", pod.name))
