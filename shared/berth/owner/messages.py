"""What the queue owner tells the filter workers, the journal and the binder, and what the binder answers."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from berth.api.meta import Message
from berth.planner.plan import Task
from berth.state.records import Record


class PodRef(NamedTuple):
    key: str
    uid: str
    version: str
    """The version that the owner knew; empty for a pod that is already bound."""
    scheduler_name: str
    """The name under which events about it are reported."""


@dataclass(slots=True)
class Bind:
    """Bind the pod, with its UID and version as preconditions, and write a `Scheduled` event."""

    pod: PodRef
    node: str
    kind: Literal["Bind"] = "Bind"


@dataclass(slots=True)
class Withdraw:
    """Make a Binding for this version impossible, by changing the pod's status if it is still at that version."""

    pod: PodRef
    message: str
    kind: Literal["Withdraw"] = "Withdraw"


@dataclass(slots=True)
class Report:
    """Write `PodScheduled=False`, `nominatedNodeName` (empty clears it) and a `FailedScheduling` event."""

    pod: PodRef
    reason: str
    message: str
    nominated: str = ""
    kind: Literal["Report"] = "Report"


@dataclass(slots=True)
class Evict:
    """Set `DisruptionTarget`, delete the pod with its UID as a precondition, and write a `Preempted` event."""

    pod: PodRef
    node: str
    preemptor: PodRef | None
    """None where a half-placed gang is undone; `message` then says why."""
    message: str = ""
    kind: Literal["Evict"] = "Evict"


class ClaimStep(NamedTuple):
    claim: str
    claim_uid: str
    claim_version: str
    volume: str
    """The volume to reserve for the claim; if empty, the claim gets the selected-node annotation."""
    volume_version: str


@dataclass(slots=True)
class PrepareVolumes:
    """Start binding a pod's claims. The owner sees them become bound, and only then orders the Bind."""

    pod: PodRef
    node: str
    steps: tuple[ClaimStep, ...]
    kind: Literal["PrepareVolumes"] = "PrepareVolumes"


@dataclass(slots=True)
class ReleaseVolumes:
    """Undo `PrepareVolumes` for those claims that are still unbound."""

    pod: PodRef
    node: str
    steps: tuple[ClaimStep, ...]
    kind: Literal["ReleaseVolumes"] = "ReleaseVolumes"


@dataclass(slots=True)
class Patch:
    """JSON merge patches to one object of another kind, such as a pod group's status, sent in this order."""

    resource: str
    """A `Kind.resource`."""
    key: str
    """`namespace/name`, or the name alone."""
    main: dict[str, object] | None = None
    status: dict[str, object] | None = None
    kind: Literal["Patch"] = "Patch"


Order = Annotated[
    Bind | Withdraw | Report | Evict | PrepareVolumes | ReleaseVolumes | Patch, Field(discriminator="kind")
]


class Failure(Message):
    """An order that the API server refused for good. Success needs no answer: the informer shows it."""

    order: Order
    status: int
    message: str


class LogEntry(Message):
    position: int
    """Counts entries from 1, with no gaps, within an epoch."""
    records: tuple[Record, ...]


class JournalEntry(NamedTuple):
    """A Binding that may be on its way to the API server."""

    pod: str
    uid: str
    version: str
    node: str


@dataclass(slots=True)
class Instructions:
    """The log comes before the tasks, and the journal must be written before any order is published."""

    log: list[LogEntry] = field(default_factory=list)
    tasks: list[Task] = field(default_factory=list)
    journal: list[JournalEntry] | None = None
    """The journal's whole new content, or None to leave it as it is."""
    orders: list[Order] = field(default_factory=list)
