"""The orders that write to a pod. Each may be repeated, and none touches another pod of the same name."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from berth.owner.messages import Bind, Evict, PodRef, Report, Withdraw
from berth_workers.kube.client import METADATA_ONLY, STRATEGIC_PATCH, KubeClient
from berth_workers.kube.errors import ApiError, Conflict, Denied, NotFound, WebhookDown
from berth_workers.kube.paths import object_path

Json = dict[str, Any]

# Above a webhook's default 10 s, so that the server names one that hangs, and it is not taken for an overload.
_BIND_TIMEOUT = 11.5


class Changed(Conflict):
    """The object changed between our read and our write. Doing both again may succeed."""

    @property
    def may_pass(self) -> bool:
        return True


async def bind(kube: KubeClient, order: Bind, may_have_landed: bool) -> bool:
    """Whether the pod is now on the node by our doing. If it changed or went, the informer tells the owner."""
    pod = order.pod
    metadata = {"name": pod.key.partition("/")[2], "uid": pod.uid, "resourceVersion": pod.version}
    binding = {"apiVersion": "v1", "kind": "Binding", "metadata": metadata, "target": {"name": order.node}}
    try:
        await kube.send("POST", object_path("pods", pod.key) + "/binding", binding, timeout=_BIND_TIMEOUT)
    except NotFound:
        return False
    except WebhookDown as error:  # Retried here, one namespace's pods could fill every place for unsettled binds.
        raise Denied(error.status, error.message, f"binding {pod.key}") from None
    except Conflict:
        found = await _read(kube, pod) if may_have_landed else None
        return found is not None and found["spec"].get("nodeName") == order.node
    return True


async def withdraw(kube: KubeClient, order: Withdraw) -> None:
    found = await _read_unbound(kube, order.pod)
    if found is None or found["metadata"]["resourceVersion"] != order.pod.version:
        return
    # The server ignores a patch that changes nothing. No pod can already hold a text that has its own version.
    message = f"{order.message} (withdrawn at version {order.pod.version})"
    try:
        await _patch_status(kube, order.pod, order.pod.version, _unscheduled(found, "SchedulerError", message))
    except (Conflict, NotFound):
        return


async def report(kube: KubeClient, order: Report, overtaken: Callable[[], bool]) -> bool:
    """Whether the pod now shows the report. The version read is the precondition, so a bound pod is never marked."""
    found = await _read_unbound(kube, order.pod)
    if found is None or overtaken():
        return False
    shown = _scheduled_condition(found)
    current = (shown.get("status"), shown.get("reason", ""), shown.get("message", ""), _nominated(found))
    if current == ("False", order.reason, order.message, order.nominated):
        return True
    status = _unscheduled(found, order.reason, order.message) | {"nominatedNodeName": order.nominated or None}
    try:
        await _patch_status(kube, order.pod, found["metadata"]["resourceVersion"], status)
    except NotFound:
        return False
    except Conflict as error:
        raise Changed(error.status, error.message, f"reporting on {order.pod.key}") from None
    return True


async def evict(kube: KubeClient, order: Evict) -> bool:
    """Whether the pod was still there to evict."""
    by = order.preemptor
    message = f"{by.scheduler_name}: preempting to accommodate a higher priority pod" if by else order.message
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": "PreemptionByScheduler",
        "message": message,
        "lastTransitionTime": _now(),
    }
    try:
        await _patch_status(kube, order.pod, "", {"conditions": [condition]})
        options = {"preconditions": {"uid": order.pod.uid}}
        await kube.send("DELETE", object_path("pods", order.pod.key), options, accept=METADATA_ONLY)
    except (NotFound, Conflict):
        return False
    except ApiError as error:
        if error.status == 422 and "metadata.uid" in error.message:  # How a patch learns that the UID differs.
            return False
        raise
    return True


async def _read(kube: KubeClient, pod: PodRef) -> Json | None:
    try:
        found = await kube.call("GET", object_path("pods", pod.key))
    except NotFound:
        return None
    return found if found["metadata"]["uid"] == pod.uid else None


async def _read_unbound(kube: KubeClient, pod: PodRef) -> Json | None:
    found = await _read(kube, pod)
    return None if found is None or found["spec"].get("nodeName") else found


async def _patch_status(kube: KubeClient, pod: PodRef, version: str, status: Json) -> None:
    patch = {"metadata": {"resourceVersion": version} if version else {"uid": pod.uid}, "status": status}
    path = object_path("pods", pod.key) + "/status"
    await kube.send("PATCH", path, patch, media=STRATEGIC_PATCH, accept=METADATA_ONLY)


def _unscheduled(pod: Json, reason: str, message: str) -> Json:
    """The time of transition moves only when the condition's status does, so it tells how long the pod has waited."""
    condition: Json = {"type": "PodScheduled", "status": "False", "reason": reason, "message": message}
    if generation := pod["metadata"].get("generation"):
        condition["observedGeneration"] = generation
    shown = _scheduled_condition(pod)
    if shown.get("status") != "False" or not shown.get("lastTransitionTime"):
        condition["lastTransitionTime"] = _now()
    return {"conditions": [condition]}


def _scheduled_condition(pod: Json) -> Json:
    conditions: list[Json] = pod.get("status", {}).get("conditions") or []
    return next((each for each in conditions if each.get("type") == "PodScheduled"), {})


def _nominated(pod: Json) -> str:
    return str(pod.get("status", {}).get("nominatedNodeName", ""))


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
