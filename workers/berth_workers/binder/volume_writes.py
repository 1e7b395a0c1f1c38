"""Reserving volumes for a pod's claims, and giving them back. The volume controller does the rest."""

from typing import Any

from berth.api.storage import SELECTED_NODE
from berth.owner.messages import ClaimStep, PrepareVolumes, ReleaseVolumes
from berth_workers.binder.pod_writes import Changed
from berth_workers.kube.client import METADATA_ONLY, KubeClient
from berth_workers.kube.errors import Conflict, NotFound
from berth_workers.kube.paths import object_path

Json = dict[str, Any]

# Tells a reservation that a scheduler made from one that a user wrote, which is never undone.
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


async def prepare(kube: KubeClient, order: PrepareVolumes) -> None:
    """The planned versions are the preconditions, so two claims never get one volume."""
    for step in order.steps:
        if step.volume:
            await _reserve(kube, step)
        else:
            await _select_node(kube, step, order.node)


async def release(kube: KubeClient, order: ReleaseVolumes) -> None:
    for step in order.steps:
        try:
            if step.volume:
                await _unreserve(kube, step)
            else:
                await _unselect_node(kube, step, order.node)
        except NotFound:
            continue
        except Conflict as error:
            raise Changed(error.status, error.message, f"releasing {step.claim}") from None


async def _reserve(kube: KubeClient, step: ClaimStep) -> None:
    path = object_path("persistentvolumes", step.volume)
    holder = (await kube.call("GET", path))["spec"].get("claimRef")
    if holder and holder.get("uid") == step.claim_uid:
        return
    namespace, _, name = step.claim.partition("/")
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "namespace": namespace,
        "name": name,
        "uid": step.claim_uid,
        "resourceVersion": step.claim_version,
    }
    annotations = {} if holder else {BOUND_BY_CONTROLLER: "yes"}
    await _patch(kube, path, step.volume_version, annotations, spec={"claimRef": claim})


async def _select_node(kube: KubeClient, step: ClaimStep, node: str) -> None:
    path = object_path("persistentvolumeclaims", step.claim)
    try:
        await _patch(kube, path, step.claim_version, {SELECTED_NODE: node})
    except Conflict:
        if not _selects(await kube.call("GET", path), step, node):
            raise


async def _unreserve(kube: KubeClient, step: ClaimStep) -> None:
    path = object_path("persistentvolumes", step.volume)
    volume = await kube.call("GET", path)
    ours = volume["spec"].get("claimRef", {}).get("uid") == step.claim_uid
    # The controller marks the volume Bound before it touches the claim, so the volume's version guards both.
    unused = volume.get("status", {}).get("phase") in (None, "Pending", "Available")
    if ours and unused and BOUND_BY_CONTROLLER in volume["metadata"].get("annotations", {}):
        version = volume["metadata"]["resourceVersion"]
        await _patch(kube, path, version, {BOUND_BY_CONTROLLER: None}, spec={"claimRef": None})


async def _unselect_node(kube: KubeClient, step: ClaimStep, node: str) -> None:
    path = object_path("persistentvolumeclaims", step.claim)
    claim = await kube.call("GET", path)
    if _selects(claim, step, node) and not claim["spec"].get("volumeName"):
        await _patch(kube, path, claim["metadata"]["resourceVersion"], {SELECTED_NODE: None})


def _selects(claim: Json, step: ClaimStep, node: str) -> bool:
    meta = claim["metadata"]
    return (meta["uid"], meta.get("annotations", {}).get(SELECTED_NODE)) == (step.claim_uid, node)


async def _patch(kube: KubeClient, path: str, version: str, annotations: Json, **more: Json) -> None:
    patch = {"metadata": {"resourceVersion": version, "annotations": annotations}, **more}
    await kube.send("PATCH", path, patch, accept=METADATA_ONLY)
