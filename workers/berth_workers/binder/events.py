"""Events about pods, in kube-scheduler's words."""

import hashlib
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any, NamedTuple

from berth.owner.messages import Bind, Evict, PodRef, Report
from berth_workers.kube.client import KubeClient
from berth_workers.kube.errors import Conflict
from berth_workers.kube.paths import collection_path
from berth_workers.telemetry import traces

TRACE_ANNOTATION = "berth.dev/trace-id"
"""It leads from a pod's name to its trace in a viewer that cannot search inside attributes."""
_LONGEST_NOTE = 1024
_ACTIONS = {"Scheduled": "Binding", "FailedScheduling": "Scheduling", "Preempted": "Preempting"}


class Event(NamedTuple):
    pod: PodRef
    reason: str
    note: str
    reporter: str
    time: float
    related: PodRef | None = None


def event_for(order: Bind | Report | Evict) -> Event:
    pod, now = order.pod, time.time()
    if isinstance(order, Bind):
        return Event(pod, "Scheduled", f"Successfully assigned {pod.key} to {order.node}", pod.scheduler_name, now)
    if isinstance(order, Report):
        return Event(pod, "FailedScheduling", order.message, pod.scheduler_name, now)
    if by := order.preemptor:
        return Event(pod, "Preempted", f"Preempted by pod {by.uid} on node {order.node}", by.scheduler_name, now, by)
    return Event(pod, "Preempted", order.message, pod.scheduler_name, now)


async def write(kube: KubeClient, event: Event) -> None:
    namespace, _, name = event.pod.key.partition("/")
    # The name follows from the content, so a repeated order or a retry writes no second event.
    digest = hashlib.blake2b(f"{event.pod.uid} {event.pod.version} {event.note}".encode(), digest_size=8).hexdigest()
    body: dict[str, Any] = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{name[:236].rstrip('.-')}.{digest}"},
        "involvedObject": _reference(event.pod),
        "type": "Warning" if event.reason == "FailedScheduling" else "Normal",
        "reason": event.reason,
        "action": _ACTIONS[event.reason],
        "message": _shortened(event.note),
        "eventTime": datetime.fromtimestamp(event.time, UTC).isoformat(timespec="microseconds"),
        "reportingComponent": event.reporter,
        "reportingInstance": f"{event.reporter}-{_host()}"[:128],
    }
    if trace_id := traces.trace_id(traces.current.get()):
        body["metadata"]["annotations"] = {TRACE_ANNOTATION: trace_id}
    if event.related:
        body["related"] = _reference(event.related)
    with suppress(Conflict):
        await kube.send("POST", collection_path("events", namespace), body)


def _reference(pod: PodRef) -> dict[str, str]:
    namespace, _, name = pod.key.partition("/")
    return {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": pod.uid}


def _shortened(note: str) -> str:
    """The server counts bytes."""
    encoded = note.encode()
    return note if len(encoded) <= _LONGEST_NOTE else encoded[: _LONGEST_NOTE - 4].decode(errors="ignore") + " ..."


_host = cache(socket.gethostname)
