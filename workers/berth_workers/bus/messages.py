"""What travels through Redis."""

from importlib.metadata import version
from typing import Literal, NamedTuple

from pydantic import Field

from berth.api.meta import Message
from berth.owner.messages import Failure, Order
from berth.planner.plan import Plan, Task
from berth.state.records import Record
from berth_workers.telemetry import traces

VERSION = version("berth-scheduler")

Role = Literal["informer", "queue-owner", "filter", "binder"]


class Stamp(NamedTuple):
    """What must agree between processes that work together."""

    version: str
    fingerprint: str
    """Of the configuration and the plugins. Empty for the binder, which reads neither."""

    def objection(self, owner: "Stamp") -> str:
        """Why a process with this stamp takes no work from that owner; empty if it does."""
        if self.version != owner.version:
            return f"this is version {self.version}, and the queue owner is version {owner.version}"
        if self.fingerprint and self.fingerprint != owner.fingerprint:
            return (
                f"the configuration or the plugins differ from the queue owner's (fingerprint {self.fingerprint[:12]} "
                f"here, {owner.fingerprint[:12]} there): give every role the same --config"
            )
        return ""


class Epoch(Message):
    """One stretch of one owner's work. Each has streams of its own, which go when it ends.

    Every version of Berth must be able to read this model, and `Member`, to learn that it differs.
    """

    number: int
    id: str
    """Unlike the number, never repeated, even if both Redis and the journal are lost."""
    stamp: Stamp


class Member(Message):
    """A running role, as it describes itself every second."""

    id: str
    role: Role
    stamp: Stamp
    unready: str = ""
    epoch: str = ""
    """The id of the epoch that it works in."""
    figures: dict[str, int] = Field(default_factory=dict)
    findings: tuple[str, ...] = ()
    """A shadow's latest disagreements."""


class Envelope(Message):
    epoch: int
    stamp: Stamp
    sequence: int = 0
    """Counts one writer's messages from 1, with no gaps, on the streams where a gap would matter."""
    trace: str = Field(default_factory=lambda: traces.current.get())


class Events(Envelope):
    """From an informer. Its marks name resources, and take effect after its records."""

    source: str
    resources: tuple[str, ...] = ()
    """In the first message: those that this informer publishes."""
    records: tuple[Record, ...] = ()
    listed: tuple[str, ...] = ()
    behind: tuple[str, ...] = ()
    caught_up: tuple[str, ...] = ()
    closing: bool = False


class Changes(Envelope):
    """A log entry or a part of a checkpoint. `sequence` is its log position."""

    records: tuple[Record, ...]


class Assignment(Envelope):
    """It travels without its default values, so none of them may depend on the process."""

    trace: str = ""
    epoch_id: str
    task: Task


class Orders(Envelope):
    orders: tuple[Order, ...]


class Reply(Envelope):
    """To the owner: a filter worker's plan, or a binder's failures."""

    plan: Plan | None = None
    failures: tuple[Failure, ...] = ()
