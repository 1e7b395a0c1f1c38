"""Carries out orders against the API server: binds and evictions first, then status writes, then events."""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable, Iterable

from berth.api.kinds import KINDS, Kind
from berth.owner.messages import Bind, Evict, Failure, Order, Patch, PrepareVolumes, ReleaseVolumes, Report, Withdraw
from berth_workers.binder import events, pod_writes, volume_writes
from berth_workers.binder.backlog import Job
from berth_workers.binder.events import Event
from berth_workers.binder.lane import Lane
from berth_workers.binder.patches import Patcher, covers
from berth_workers.binder.window import Window
from berth_workers.kube.client import KubeClient
from berth_workers.kube.errors import ApiError, KubeError
from berth_workers.telemetry import metrics

log = logging.getLogger(__name__)

MOST_QUEUED = 100_000
"""Status writes, and events. Beyond this the oldest is dropped; from half of it they no longer give way to binds."""
LONGEST_WAIT = {"status": 2.0, "events": 10.0}
"""Seconds for which a class gives way entirely. After that it gets a few connections whatever else is waiting."""
_TRICKLE = 4
_KEPT = 2 * _TRICKLE
"""Connections that urgent writes leave to the others, and the others to them."""
_BINDS_WHEN_CROWDED = 32
"""While events are half way to being dropped, so few that the events can catch up."""
_RUSH_SIZE, _RUSH_LINGERS = 16, 0.2
_BINDS_LINGER = 1.0
_TICK = 0.1
_AWAITED_PATIENCE = 12.0  # The owner waits on these orders, and repeats or replans them after 15 s.

_WRITES = metrics.Counter("berth_binder_writes_total", "Orders and events that ended, by kind and result")
_QUEUED = metrics.Gauge("berth_binder_queued_writes", "Writes that are waiting or on their way, by class")
_WINDOW = metrics.Gauge("berth_binder_concurrency", "Requests allowed at once, by class")


class Binder:
    def __init__(self, kube: KubeClient, kinds: Iterable[Kind] = KINDS, most_queued: int = MOST_QUEUED) -> None:
        self.on_failure: Callable[[Failure], None] = lambda failure: None
        self._kube, self._patcher, self._most_queued = kube, Patcher(kube, kinds), most_queued
        shared = (self._send, self._give_up, self._allowance, self._start_senders)
        # The server and etcd batch what is on its way, so the more binds go at once, the less each costs them.
        self.urgent = Lane("urgent", Window(kube.most_connections - _KEPT), *shared)
        self.status = Lane("status", Window(32), *shared)
        self.events = Lane("events", Window(64), *shared)
        self._lanes = (self.urgent, self.status, self.events)
        self._rush_ends = self._binds_end = 0.0
        self._flushing = False
        self._counts: dict[tuple[str, str], int] = {}
        self._next_warning = 0.0

    def submit(self, orders: Iterable[Order], on_end: Callable[[], None] | None = None) -> None:
        """`on_end` is called once for each order, when it has been carried out, refused or overtaken."""
        for order in orders:
            lane = self.status if isinstance(order, Report | Patch) else self.urgent
            job = Job(_key(order), order, on_end)
            if isinstance(order, Bind):
                self._binds_end = job.queued + _BINDS_LINGER
            if isinstance(order, Bind | Withdraw | Evict | PrepareVolumes):
                job.patience = _AWAITED_PATIENCE
            if (line := lane.backlog.under(job.key)) and line[-1].work == order:
                job.end()
                continue
            self._cancel_overtaken(order)
            self._enqueue(lane, job)
        self._start_senders()

    def drop_orders(self) -> None:
        """Their epoch has ended. Events tell of what has happened, so they stay."""
        for lane in (self.urgent, self.status):
            for job in lane.backlog:
                lane.backlog.cancel(job)

    async def run(self) -> None:
        """Wakes the classes that gave way, and keeps the metrics."""
        while True:
            await asyncio.sleep(_TICK)
            self._start_senders()
            self._record_metrics()

    async def flush(self, seconds: float) -> None:
        """Write what is queued, for at most this long, and stop."""
        self._flushing, deadline = True, time.monotonic() + seconds
        try:
            while (left := sum(lane.backlog.size for lane in self._lanes)) and time.monotonic() < deadline:
                self._start_senders()
                await asyncio.sleep(0.01)
            if left:
                log.warning("stopping with %d writes unsent", left)
        finally:
            for lane in self._lanes:
                await lane.stop()
            self._record_metrics()

    def _cancel_overtaken(self, order: Order) -> None:
        if isinstance(order, Bind | Report):  # A report that landed now would spoil the Binding's version.
            for job in self.status.backlog.under(order.pod.uid):
                self.status.backlog.cancel(job)
        elif isinstance(order, Withdraw):
            for job in self.urgent.backlog.under(("Bind", order.pod.uid, order.pod.version)):
                self.urgent.backlog.cancel(job)
        elif isinstance(order, Patch):
            for job in self.status.backlog.under(_key(order)):
                if isinstance(job.work, Patch) and covers(order, job.work):
                    self.status.backlog.cancel(job)

    def _enqueue(self, lane: Lane, job: Job) -> None:
        if lane is not self.urgent and lane.backlog.size >= self._most_queued:
            self._warn("more than %d writes of the class %r are queued: dropping", self._most_queued, lane.name)
            if (oldest := lane.backlog.next) is None:
                self._count(job, "dropped")
                job.end()
                return
            self._count(oldest, "dropped")
            lane.backlog.cancel(oldest)
        lane.backlog.add(job)

    def _start_senders(self) -> None:
        for lane in self._lanes:
            lane.start_senders()

    def _allowance(self, lane: Lane) -> int:
        """No request may wait for a connection: that would use up its time limit, and aiohttp keeps no fair line."""
        spare = self._kube.most_connections - self.status.sending - self.events.sending
        if lane is self.urgent:
            return min(self._urgent_share(), spare)
        return min(self._share(lane), spare + lane.sending - max(self.urgent.sending, _KEPT))

    def _urgent_share(self) -> int:
        if self.urgent.backlog.size >= _RUSH_SIZE:  # More binds are likely to follow, even if the queue runs dry.
            self._rush_ends = time.monotonic() + _RUSH_LINGERS
        size = self.urgent.window.size
        return min(size, _BINDS_WHEN_CROWDED) if self._is_crowded(self.events) else size

    def _share(self, lane: Lane) -> int:
        now, oldest = time.monotonic(), lane.backlog.next
        overdue = oldest is not None and now - oldest.queued > LONGEST_WAIT[lane.name]
        gives_way = self.urgent.backlog.next is not None
        if lane is self.events:
            gives_way = gives_way or self.status.backlog.next is not None or now < self._rush_ends
        elif overdue:  # So long a backlog would keep the server busy between one bind and the next.
            gives_way = gives_way or now < self._binds_end
        if not gives_way or self._flushing or self._is_crowded(lane):
            return lane.window.size
        return min(_TRICKLE, lane.window.size) if overdue else 0

    def _is_crowded(self, lane: Lane) -> bool:
        return 2 * lane.backlog.size >= self._most_queued

    async def _send(self, job: Job) -> None:
        kube, happened = self._kube, True
        match work := job.work:
            case Bind():
                happened = await pod_writes.bind(kube, work, job.may_have_landed)
            case Event():
                await events.write(kube, work)
            case Report():
                happened = await pod_writes.report(kube, work, lambda: job.cancelled)
            case Withdraw():
                await pod_writes.withdraw(kube, work)
            case Evict():
                happened = await pod_writes.evict(kube, work)
            case PrepareVolumes():
                await volume_writes.prepare(kube, work)
            case ReleaseVolumes():
                await volume_writes.release(kube, work)
            case Patch():
                await self._patcher.apply(work)
        self._count(job, "done" if happened else "overtaken")
        if happened and isinstance(work, Bind | Report | Evict):
            self._announce(events.event_for(work))

    def _announce(self, event: Event) -> None:
        key = (event.pod.uid, event.reason)
        for job in self.events.backlog.under(key):
            self.events.backlog.cancel(job)
        self._enqueue(self.events, Job(key, event))
        self.events.start_senders()

    def _give_up(self, job: Job, error: KubeError) -> None:
        work = job.work
        self._count(job, "failed")
        self._warn("giving up a write of the kind %s: %s", type(work).__name__, error)
        if isinstance(work, Event | Report):
            return
        # While a Binding may still land, its room must stay reserved. The owner will send the order again.
        if isinstance(work, Bind | Withdraw) and (job.may_have_landed or error.status in (401, 408, 429)):
            return
        message = error.message if isinstance(error, ApiError) else str(error)
        self.on_failure(Failure(order=work, status=error.status, message=message))

    def _warn(self, text: str, *values: object) -> None:
        """An outage fails thousands of writes alike. The metrics count them all."""
        if (now := time.monotonic()) >= self._next_warning:
            self._next_warning = now + 1
            log.warning(text, *values)

    def _count(self, job: Job, result: str) -> None:
        key = (type(job.work).__name__, result)
        self._counts[key] = self._counts.get(key, 0) + 1

    def _record_metrics(self) -> None:
        counts, self._counts = self._counts, {}
        for (kind, result), count in counts.items():
            _WRITES.add(count, kind=kind, result=result)
        for lane in self._lanes:
            _QUEUED.set(lane.backlog.size, writes=lane.name)
            _WINDOW.set(lane.window.size, writes=lane.name)


def _key(order: Order) -> Hashable:
    match order:
        case Bind() | Withdraw() | Evict():
            return order.kind, order.pod.uid, order.pod.version
        case Report():
            return order.pod.uid
        case Patch():
            return order.resource, order.key
    return "volumes", order.pod.uid
