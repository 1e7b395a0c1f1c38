"""What the owner asks of a filter worker, and what it gets back."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

from pydantic import Field

from berth.api.meta import Message
from berth.planner.tree import Tree
from berth.state.pod_info import PodInfo, VolumeChoice

UNSCHEDULABLE = "Unschedulable"
"""More or other nodes might help. Autoscalers buy nodes for this reason, and only for this one."""
UNSUPPORTED = "UnsupportedRule"
SCHEDULER_ERROR = "SchedulerError"
GATED = "SchedulingGated"
WAITING = "WaitingForGroup"
"""Its group, or some of the group's members, do not exist yet."""

PREEMPTION_PART = " preemption: "

Unit = Annotated[PodInfo | Tree, Field(union_mode="left_to_right")]
"""What is queued, planned and committed as one: a lone pod, or a whole tree."""


def pods_of(unit: Unit) -> tuple[PodInfo, ...]:
    return unit.pods if isinstance(unit, Tree) else (unit,)


class Stripe(NamedTuple):
    """One of `parts` disjoint shares of the nodes."""

    part: int
    parts: int


class Task(Message):
    epoch: int
    number: int
    position: int
    """The planner's state must have reached this log position."""
    units: tuple[Unit, ...]
    stripe: Stripe | None = None
    may_preempt: bool = True
    victims_leave_at_once: bool = False
    """For files, where no kubelet takes its time: a preemptor is placed, not nominated."""


class Placement(NamedTuple):
    pod: str
    node: str
    volumes: tuple[VolumeChoice, ...] = ()


class Refusal(NamedTuple):
    pod: str
    message: str
    """The filters' part of the FailedScheduling text."""
    plugins: tuple[str, ...] = ()
    """Those that rejected it, and so those whose hints may wake it."""
    reason: str = UNSCHEDULABLE
    preemption: str = ""
    """What follows `preemption: ` in that text."""
    nominated: str = ""
    """The node on which room is to be kept for it. Empty clears a nomination that it had."""

    @property
    def text(self) -> str:
        return f"{self.message}{PREEMPTION_PART}{self.preemption}" if self.preemption else self.message


@dataclass(slots=True)
class Decision:
    """The answer for one unit. It is committed whole or not at all."""

    unit: str
    placements: tuple[Placement, ...] = ()
    refusals: tuple[Refusal, ...] = ()
    victims: tuple[str, ...] = ()


class Plan(Message):
    epoch: int
    number: int
    decisions: tuple[Decision, ...]
    """In the task's order. A planner that ran out of time leaves the last units out."""
    seconds: float = 0.0
