"""What the queue remembers about one unit."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from berth.planner.plan import Unit, pods_of
from berth.planner.tree import Tree
from berth.plugins.events import Wake
from berth.state.pod_info import PodInfo


class Pool(StrEnum):
    """Where a unit is. The first four are named as in kube-scheduler's metrics."""

    ACTIVE = "active"
    BACKOFF = "backoff"
    UNSCHEDULABLE = "unschedulable"
    GATED = "gated"
    IN_FLIGHT = "in_flight"


@dataclass(slots=True, eq=False)
class Entry:
    unit: Unit
    since: float
    """When it was added, or last failed."""
    turn: int
    """Rises with each such moment, so no two entries tie."""
    attempts: int = 0
    """Those that are over."""
    first_active: float | None = None
    pool: Pool | None = None
    gate: str = ""
    """Why it is gated."""
    owed: Wake = Wake.SKIP
    """What an edit or an activation during its flight has earned it."""

    @property
    def size(self) -> int:
        return len(pods_of(self.unit))


SortKey = Callable[[Entry], Any]
"""The lowest key is popped first; of equal keys, the one that has waited longest."""


def priority_then_time(entry: Entry) -> tuple[int, float, float]:
    """A failure renews `since`, so a pod that keeps failing does not block newer ones."""
    return -entry.unit.priority, entry.since, entry.unit.created


def is_edit(old: Unit, new: Unit) -> bool:
    """Whether more than status has changed. The scheduler's own reports must not wake a pod."""
    if isinstance(old, PodInfo) and isinstance(new, PodInfo):
        return (old.uid, old.edit) != (new.uid, new.edit) or not old.schedules_like(new)
    if isinstance(old, Tree) and isinstance(new, Tree):
        members = {pod.key: pod for pod in old.pods}
        return (
            len(old.pods) != len(new.pods)
            or any(pod.key not in members or is_edit(members[pod.key], pod) for pod in new.pods)
            or old.model_copy(update={"pods": ()}) != new.model_copy(update={"pods": ()})
        )
    return True
