"""The cluster at a cursor in its stream of changes, with the recent past behind it and what has come since ahead."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from berth.api.groups import Group
from berth.api.storage import SELECTED_NODE, PersistentVolumeClaim
from berth.queue.forest import Forest
from berth.state.cluster import Cluster, in_loading_order
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record


class Arrival(NamedTuple):
    record: Record
    time: float
    in_order: bool
    """False for what a listing showed, or came while a watch was broken."""


class Step(NamedTuple):
    """A change that the cursor has passed. Applying `undo` takes it back."""

    record: Record
    undo: Record
    time: float
    number: int


@dataclass(slots=True)
class Waiter:
    pod: PodInfo
    since: float
    step: int
    """The last before it appeared. No scheduler decided on the pod without knowing the pods up to there."""


class History:
    def __init__(self, records: Iterable[Record], now: float, memory: float) -> None:
        self.cluster = Cluster()
        """It has no nominees: the API shows a nomination late, and its end too."""
        self.waiting: dict[str, Waiter] = {}
        self.forest = Forest()
        self.past: deque[Step] = deque()
        self.ahead: deque[Arrival] = deque()
        self._memory, self._steps = memory, 0
        for record in in_loading_order(records):
            self.cluster.apply(self._note(record, now))

    def bind_in(self, record: Record) -> PodInfo | None:
        """The pod, if the record binds one that waits at the cursor. One that is created on a node was not bound."""
        if not isinstance(record, PodInfo) or not record.node:
            return None
        waiter = self.waiting.get(record.key)
        return record if waiter and waiter.pod.uid == record.uid else None

    def expected_node(self, pod: PodInfo) -> str:
        """Where a pending pod is known to be going, while it waits for a volume or for its victims."""
        claims = self.cluster.objects(PersistentVolumeClaim)
        for each in pod.claims:
            claim = claims.get(each.key)
            if claim and not claim.is_bound and (node := claim.metadata.annotations.get(SELECTED_NODE)):
                return node
        return pod.nominated

    def step(self) -> None:
        """Move the cursor past the next arrival."""
        arrival = self.ahead.popleft()
        record = self._note(arrival.record, arrival.time)
        old = self.cluster.apply(record)
        if old is not None or not isinstance(record, Deleted):
            self._steps += 1
            undo = Deleted(of_kind=record.kind, key=record.key) if old is None else old
            self.past.append(Step(record, undo, arrival.time, self._steps))
        while self.past and self.past[0].time < arrival.time - self._memory:
            self.past.popleft()

    def _note(self, record: Record, time: float) -> Record:
        """Keep `waiting` and `forest` current, and return what the record means to the cluster."""
        match record:
            case PodInfo():
                self.forest.put_pod(record)
            case Group():
                record = self.forest.put_group(record)
            case Deleted(of_kind="Pod"):
                self.forest.remove_pod(record.key)
            case Deleted(of_kind="Group"):
                self.forest.remove_group(record.key)
        if not is_about_pod(record):
            return record
        if isinstance(record, PodInfo) and record.is_pending:
            waiter = self.waiting.get(record.key)
            if waiter and waiter.pod.uid == record.uid:
                waiter.pod = record
            else:
                self.waiting[record.key] = Waiter(record, time, self._steps)
        else:
            self.waiting.pop(record.key, None)
        holds_room = isinstance(record, PodInfo) and record.node and not record.finished
        return record if holds_room else Deleted(of_kind="Pod", key=record.key)


def is_about_pod(record: Record) -> bool:
    return (record.of_kind if isinstance(record, Deleted) else record.kind) == "Pod"
