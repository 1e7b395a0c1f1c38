"""What stands in for an object that cannot be read in full, so that no rule is broken for it."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from berth.api.meta import ApiObject
from berth.api.node import Node, NodeSpec, NodeStatus
from berth.api.quantity import PODS
from berth.api.taints import Taint
from berth.state.pod_info import PodInfo
from berth.state.records import Resource, to_record
from berth_workers.kube.errors import one_line

UNREADABLE_TAINT = "berth/unreadable"

# Leaving one of these out would loosen a rule, so its readable part stands in. Any other kind, such as a volume
# or a pod group, is left out, which holds back the pods that need it.
_KEPT_IN_PART = frozenset(
    {
        "CSIDriver",
        "CSINode",
        "Cluster",
        "DeviceClass",
        "Namespace",
        "Node",
        "Pod",
        "PodDisruptionBudget",
        "ReplicaSet",
        "ReplicationController",
        "Service",
        "StatefulSet",
        "VolumeAttachment",
    }
)


class Unreadable(NamedTuple):
    key: str
    why: str
    """Names the first field at fault, and never a value."""
    stand_in: ApiObject | None


def salvage(model: type[ApiObject], raw: dict[str, Any]) -> Unreadable:
    """Cut what the model refuses out of `raw`, until it accepts the rest."""
    meta = raw.get("metadata", {})
    key = "/".join(filter(None, (meta.get("namespace"), meta.get("name"))))
    kind, why = model.model_fields["kind"].default, ""
    while True:
        if kind == "Pod" and why:  # With no container left, it still holds a place on its node.
            raw.setdefault("spec", {}).setdefault("containers", [])
        try:
            part = model.model_validate(raw)
        except ValidationError as refusal:
            places = [each["loc"] for each in refusal.errors(include_input=False, include_url=False)]
            why = why or f"Berth cannot read {_spelled(places[0]) or 'it'}"
            if kind not in _KEPT_IN_PART or not _cut(raw, places):
                return Unreadable(key, why, None)
        else:
            return Unreadable(key, why, closed(part, UNREADABLE_TAINT) if isinstance(part, Node) else part)


def closed(node: Node, taint: str) -> Node:
    """The node with room for no pod. It keeps its labels, so the pods on it still count in their zone."""
    spec = NodeSpec(taints=(Taint(key=taint, effect="NoSchedule"), *node.spec.taints))
    return node.model_copy(update={"spec": spec, "status": NodeStatus(allocatable={PODS: "0"})})


def record_of(item: ApiObject | Unreadable, kept_annotations: Container[str] = ()) -> Resource | None:
    """None for an object that is best left out."""
    if not isinstance(item, Unreadable):
        return to_record(item, kept_annotations)
    if item.stand_in is None:
        return None
    record = to_record(item.stand_in, kept_annotations)
    return replace(record, unreadable=item.why) if isinstance(record, PodInfo) else record


def _spelled(place: Sequence[int | str]) -> str:
    return one_line("".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).lstrip("."))


def _cut(raw: dict[str, Any], places: Sequence[Sequence[int | str]]) -> bool:
    """Remove what lies at each place or, where a field is missing, what lacks it. False if nothing could go."""
    doomed: dict[tuple[int, int | str], Any] = {}
    for place in places:
        holder: Any = None
        value: Any = raw
        for step in place:
            if not _has(value, step):
                break
            holder, last, value = value, step, value[step]
        if holder is not None:
            doomed[id(holder), last] = holder
    # Errors come in the order of the items, so going backwards keeps the other indexes true.
    for (_, step), holder in reversed(doomed.items()):
        del holder[step]
    return bool(doomed)


def _has(value: object, step: int | str) -> bool:
    return isinstance(value, list) if isinstance(step, int) else isinstance(value, dict) and step in value
