"""Plays the volume controller and the provisioners for an offline cluster."""

from collections.abc import Mapping

from berth.api.storage import BIND_COMPLETED, PersistentVolume, PersistentVolumeClaim
from berth.owner.messages import PrepareVolumes
from berth.state.records import Record, Resource


def bind_claims(order: PrepareVolumes, objects: Mapping[tuple[str, str], Resource]) -> list[Record]:
    changes: list[Record] = []
    for step in order.steps:
        claim = objects.get(("PersistentVolumeClaim", step.claim))
        if not isinstance(claim, PersistentVolumeClaim) or claim.is_bound:
            continue
        name = step.volume or f"provisioned-{step.claim.replace('/', '.')}"
        existing = objects.get(("PersistentVolume", name))
        volume = (
            existing.model_dump()
            if isinstance(existing, PersistentVolume)
            else {"metadata": {"name": name}, "spec": {}}
        )
        volume["spec"]["claimRef"] = {"namespace": claim.metadata.namespace, "name": claim.metadata.name}
        bound = claim.model_dump()
        bound["spec"]["volumeName"] = name
        bound["metadata"]["annotations"][BIND_COMPLETED] = "yes"
        changes += [PersistentVolume.model_validate(volume), PersistentVolumeClaim.model_validate(bound)]
    return changes
