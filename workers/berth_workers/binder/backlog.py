"""Writes that wait their turn: first come, first served, and one at a time for each object."""

import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field

from berth.owner.messages import Order
from berth_workers.binder.events import Event
from berth_workers.telemetry import traces


@dataclass(slots=True, eq=False)
class Job:
    key: Hashable
    """Jobs with one key run in the order that they came."""
    work: Order | Event
    on_end: Callable[[], None] | None = None
    patience: float = 300.0
    """For how many seconds it is retried."""
    trace: str = field(default_factory=traces.current.get)
    """The context of the span in which it was ordered."""
    queued: float = field(default_factory=time.monotonic)
    started: float = 0.0
    """When it was first tried."""
    failures: int = 0
    may_have_landed: bool = False
    """An earlier try got no clear answer."""
    sending: bool = False
    cancelled: bool = False

    def end(self) -> None:
        if self.on_end:
            self.on_end()


class Backlog:
    def __init__(self) -> None:
        self._lines: dict[Hashable, list[Job]] = {}
        self._ready: OrderedDict[Hashable, None] = OrderedDict()
        """The keys whose first job is neither being sent nor waiting for a retry."""
        self.size = 0

    def __iter__(self) -> Iterator[Job]:
        return iter([job for line in self._lines.values() for job in line])

    def under(self, key: Hashable) -> list[Job]:
        return [job for job in self._lines.get(key, ()) if not job.cancelled]

    @property
    def next(self) -> Job | None:
        return self._lines[next(iter(self._ready))][0] if self._ready else None

    def add(self, job: Job) -> None:
        self.size += 1
        if line := self._lines.get(job.key):
            line.append(job)
        else:
            self._lines[job.key] = [job]
            self._ready[job.key] = None

    def take(self) -> Job:
        job = self._lines[self._ready.popitem(last=False)[0]][0]
        job.sending = True
        return job

    def retry(self, job: Job) -> None:
        """Its wait is over. It goes ahead of those that came later."""
        if not job.cancelled:
            self._ready[job.key] = None
            self._ready.move_to_end(job.key, last=False)

    def cancel(self, job: Job) -> None:
        """A request on its way cannot be recalled, but it is not tried again."""
        job.cancelled = True
        if not job.sending:
            self.remove(job)

    def remove(self, job: Job) -> None:
        line = self._lines[job.key]
        was_first = line[0] is job
        line.remove(job)
        self.size -= 1
        if not line:
            del self._lines[job.key]
            self._ready.pop(job.key, None)
        elif was_first:
            self._ready[job.key] = None
        job.end()
