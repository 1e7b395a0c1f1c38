"""Cluster events, as the queue and the plugins' hints see them."""

from collections.abc import Mapping
from enum import IntEnum, IntFlag, auto
from types import MappingProxyType
from typing import NamedTuple

from berth.api.node import Node
from berth.state.pod_info import PodInfo
from berth.state.records import Resource

WILDCARD = "*"


class Action(IntFlag):
    ADD = auto()
    DELETE = auto()
    LABELS = auto()
    TAINTS = auto()
    """A node's taints, or its cordon."""
    ALLOCATABLE = auto()
    SHAPE = auto()
    """A placed pod's requests, or anything else in its shape."""
    TERMINATING = auto()
    OTHER = auto()
    UPDATE = LABELS | TAINTS | ALLOCATABLE | SHAPE | TERMINATING | OTHER
    ANY = ADD | DELETE | UPDATE


class Wake(IntEnum):
    """A hint's answer. Of several, the strongest wins."""

    SKIP = 0
    AFTER_BACKOFF = 1
    IMMEDIATELY = 2


class Event(NamedTuple):
    """One object's change. A `Pod` event is about a pod that holds room: bound, committed or nominated."""

    kind: str
    action: Action
    old: Resource | None = None
    new: Resource | None = None

    @property
    def node(self) -> str:
        """The node that changed, or the one on which a pod did; otherwise empty."""
        changed = self.old or self.new
        if isinstance(changed, PodInfo):
            return changed.node or changed.nominated
        return changed.key if isinstance(changed, Node) else ""


def events_between(old: Resource | None, new: Resource | None) -> list[Event]:
    """What a step from `old` to `new` means. A pod that moves, or stops being a nominee, leaves and arrives."""
    if old is None:
        return [] if new is None else [Event(new.kind, Action.ADD, None, new)]
    if new is None:
        return [Event(old.kind, Action.DELETE, old, None)]
    differences = {}
    if isinstance(old, PodInfo) and isinstance(new, PodInfo):
        if (old.uid, old.node, old.nominated) != (new.uid, new.node, new.nominated):
            return events_between(old, None) + events_between(None, new)
        differences = {
            Action.LABELS: old.labels != new.labels,
            Action.SHAPE: old.shape is not new.shape,
            Action.TERMINATING: old.terminating != new.terminating,
            Action.OTHER: (old.annotations, old.volume_choices) != (new.annotations, new.volume_choices),
        }
    elif isinstance(old, Node) and isinstance(new, Node):
        differences = {
            Action.LABELS: old.metadata.labels != new.metadata.labels,
            Action.TAINTS: old.spec != new.spec,
            Action.ALLOCATABLE: old.allocatable != new.allocatable,
            Action.OTHER: old.metadata.annotations != new.metadata.annotations
            or old.status.declared_features != new.status.declared_features,
        }
    elif old != new:
        differences = {Action.UPDATE: True}
    action = Action(sum(flag for flag, differs in differences.items() if differs))
    return [Event(new.kind, action, old, new)] if action else []


def on(**actions: Action) -> Mapping[str, Action]:
    """A plugin's `events`: `on(Node=Action.ADD, Pod=Action.DELETE)`."""
    return MappingProxyType(actions)
