"""The queue's counts, for metrics."""

from collections import Counter, deque
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from berth.plugins.events import WILDCARD, Action
from berth.queue.entry import Pool

MAX_OUTCOMES = 65_536

# The causes of a move that are not cluster events, as kube-scheduler labels them.
POD_ADD = "UnschedulablePodAdd"
POD_UPDATE = "UnschedulablePodUpdate"
ATTEMPT_FAILED = "ScheduleAttemptFailure"
BACKOFF_COMPLETE = "BackoffComplete"
TIMEOUT = "UnschedulableTimeout"
ACTIVATED = "ForceActivate"
LOST_RACE = "PlanCollision"

_ACTIONS = {
    Action.ADD: "Add",
    Action.DELETE: "Delete",
    Action.LABELS: "Update{}Label",
    Action.TAINTS: "Update{}Taint",
    Action.ALLOCATABLE: "Update{}Allocatable",
}


@cache
def cause_of(kind: str, action: Action) -> str:
    if kind == WILDCARD:
        return "WildCardEvent"
    return ("AssignedPod" if kind == "Pod" else kind) + _ACTIONS.get(action, "Update").format(kind)


class Outcome(NamedTuple):
    """A unit that was committed."""

    pods: int
    attempts: int
    waited: float
    """Seconds since it first became active. Time behind a gate is not the scheduler's."""


@dataclass(slots=True)
class QueueStats:
    """All counts are of pods: a tree counts as its pending members."""

    pending: dict[Pool, int] = field(default_factory=lambda: dict.fromkeys(Pool, 0))
    incoming: Counter[tuple[Pool, str]] = field(default_factory=Counter)
    """Arrivals in each pool, by cause."""
    outcomes: deque[Outcome] = field(default_factory=lambda: deque(maxlen=MAX_OUTCOMES))
    """The latest ones. Whoever exports them takes them out."""
