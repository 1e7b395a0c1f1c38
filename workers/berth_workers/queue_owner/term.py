"""One epoch of the owner's work: wait for the whole cluster, load it, then feed the core and do as it says."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from berth.owner.core import Owner
from berth.owner.messages import Evict, Instructions, JournalEntry, LogEntry, Patch
from berth.planner.plan import pods_of
from berth.state.pod_info import PodInfo
from berth_workers import memory
from berth_workers.bus.client import Bus
from berth_workers.bus.desk import Desk, Mail
from berth_workers.queue_owner import figures
from berth_workers.queue_owner.journal import Journal, SentBinding
from berth_workers.queue_owner.sources import Listing, Sources, fold_into
from berth_workers.queue_owner.trails import Trails
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)

TICK = 0.5
FEWEST_RECORDS_PER_CHECKPOINT = 20_000
_MOST_UNTRIMMED = 128
_MOST_UNSENT = 100
"""Records of the log. So few can wait for the next task or tick, which spares the owner and every worker a message."""


class Shell(NamedTuple):
    """What outlasts an epoch."""

    bus: Bus
    journal: Journal
    objection: Callable[[], str]
    """Why, apart from the informers and a pause, nothing may be scheduled now."""


class Term:
    def __init__(self, shell: Shell, desk: Desk, owner: Owner) -> None:
        self._bus, self._journal, self._objection = shell
        self._desk, self._owner = desk, owner
        self._sources = Sources.for_settings(self._bus.settings)
        self._figures = figures.Figures(owner)
        self._attempts, self._trails = self._figures.attempts, Trails()
        self._obstacle = ""
        self._next_tick = 0.0
        self._unsent: list[LogEntry] = []
        self._logged = self._checkpoint_size = self._lost_tasks = 0

    async def run(self, sent: Sequence[SentBinding]) -> None:
        try:
            await self._load(sent)
            await self._work()
        finally:
            self._figures.end()

    async def _work(self) -> None:
        mail = Mail()
        while True:
            await self._step(mail)
            await self._keep_house()
            if (wait := await self._time_to_wait()) is None:
                return
            mail = await self._read(wait)

    def _now(self) -> float:
        return time.time()

    async def _time_to_wait(self) -> float | None:
        """None to end the term."""
        wake = self._owner.next_wake()
        return TICK if wake is None else max(wake - self._now(), 0.0)

    async def _load(self, sent: Sequence[SentBinding]) -> None:
        began = time.monotonic()
        listing: Listing = {}
        self._obstacle = "starting"
        while self._obstacle:
            await self._keep_house()
            for events in (await self._read(TICK)).events:
                fold_into(listing, events.records)
            progress.blocked("owner", self._obstacle)
        progress.clear("owner")
        names = {each.uid: each.key for each in listing.values() if isinstance(each, PodInfo)} if sent else {}
        journal = [JournalEntry(names[each.uid], *each) for each in sent if each.uid in names]
        # In a thread, so that the Lease is renewed however large the cluster is.
        await asyncio.to_thread(self._owner.load, listing.values(), journal, self._now())
        self._checkpoint_size, self._logged = len(listing), -len(listing)  # The log's start is itself a checkpoint.
        memory.settle()
        seconds = time.monotonic() - began
        log.info("epoch %d: loaded %d objects in %.2f s", self._desk.epoch.number, len(listing), seconds)

    async def _read(self, wait: float) -> Mail:
        asked = time.monotonic()
        mail = await self._desk.read(min(wait, self._next_tick - asked))
        now = time.monotonic()
        for events in mail.events:
            self._sources.hear(events, now)
            self._attempts.observe(events.records)
            self._trails.hear(events)
        for reply in mail.replies:
            self._attempts.receive(reply)
            self._trails.receive(reply)
        self._obstacle = self._sources.obstacle(asked)
        if mail.members_changed:
            await self._count_workers()
        return mail

    async def _count_workers(self) -> None:
        members = await self._bus.members()
        self._owner.workers = sum(each.role == "filter" and each.epoch == self._desk.epoch.id for each in members)

    async def _keep_house(self) -> None:
        """It comes after the work, so that no pod waits for it."""
        due = time.monotonic() >= self._next_tick
        if due or self._desk.untrimmed > _MOST_UNTRIMMED:
            await self._send_log()
        if due:
            progress.beat()
            await self._count_workers()
            await self._journal.refresh()
            held = bool(self._obstacle or self._objection())
            self._bus.presence.figures = self._figures.export(self._journal.paused, held).copy
            self._next_tick = time.monotonic() + TICK

    async def _step(self, mail: Mail) -> None:
        owner, now = self._owner, self._now()
        for events in mail.events:
            owner.observe(events.records, now)
        for reply in mail.replies:
            if reply.plan:
                owner.receive_plan(reply.plan, now)
            for failure in reply.failures:
                owner.receive_failure(failure, now)
        self._hold_if_need_be()
        instructions = owner.advance(now)
        await self._send_work(instructions)
        if instructions.orders or instructions.journal is not None:
            with self._trails.committing(instructions.orders):
                await self._send_orders(instructions)
            self._attempts.order(instructions.orders)
        if self._logged > max(self._checkpoint_size, FEWEST_RECORDS_PER_CHECKPOINT):
            await self._send_log()
            records = owner.checkpoint()
            await self._desk.save_checkpoint(owner.position, records)
            self._checkpoint_size, self._logged = len(records), 0

    def _hold_if_need_be(self) -> None:
        owner, why = self._owner, self._obstacle or self._objection()
        if why and progress.blocked("owner", why):
            log.warning("scheduling waits: %s", why)
        elif not why:
            progress.clear("owner")
        paused = bool(why) or self._journal.paused
        if paused != owner.paused and not why:
            log.info("scheduling is paused: `berth resume` lets it go on" if paused else "scheduling goes on")
        owner.paused = paused

    async def _send_log(self) -> None:
        entries, self._unsent = self._unsent, []
        await self._desk.append_log(entries)

    async def _send_work(self, instructions: Instructions) -> None:
        for entry in instructions.log:  # One at a time, so that workers apply a large log while it is being written.
            self._unsent.append(entry)
            self._logged += len(entry.records)
            if sum(len(each.records) for each in self._unsent) > _MOST_UNSENT:
                await self._send_log()
        if self._unsent and instructions.tasks:
            await self._send_log()
        if (lost := self._owner.stats.lost_tasks) > self._lost_tasks:
            log.warning("no plan came in time for %d task(s), so their pods are planned again", lost - self._lost_tasks)
            self._lost_tasks = lost
            await self._desk.drop_tasks()  # If one holds a pod that stalls workers, it would stall the next as well.
        for task in instructions.tasks:
            figures.BATCH_PODS.record(sum(len(pods_of(unit)) for unit in task.units))
            self._attempts.dispatch(task)
            with self._trails.dispatching(task):
                await self._desk.assign(task)

    async def _send_orders(self, instructions: Instructions) -> None:
        if instructions.journal is not None:
            began = time.monotonic()
            await self._journal.write(instructions.journal)
            figures.JOURNAL_SECONDS.record(time.monotonic() - began)
        elif any(
            isinstance(order, Evict) or (isinstance(order, Patch) and order.main) for order in instructions.orders
        ):
            await self._journal.confirm()
        if instructions.orders:
            await self._desk.order(instructions.orders)


class OfflineTerm(Term):
    """For files: ends when nothing more can be placed.

    Its clock is virtual, as that of `simulate` is, so that the answer does not depend on the machine's speed. It
    stands still while work goes on. It jumps when only a backoff is left, or when no role has answered for too long.
    """

    _clock = 0.0
    _stirred = 0.0
    """When something last happened, in real time."""
    _awaited: frozenset[int] = frozenset()

    def _now(self) -> float:
        return self._clock

    async def _step(self, mail: Mail) -> None:
        self._awaited -= {reply.plan.number for reply in mail.replies if reply.plan}
        timeout = self._bus.settings.task_timeout
        if not self._stirred or mail.replies or any(events.records for events in mail.events):
            self._stirred = time.monotonic()
        elif time.monotonic() - self._stirred > timeout:
            self._stirred = time.monotonic()
            self._clock += timeout
            if not (self._awaited or self._desk.orders_waiting or self._owner.queue.active_count):
                self._skip_to_next_wake()
        await super()._step(mail)

    async def _send_work(self, instructions: Instructions) -> None:
        await super()._send_work(instructions)
        if instructions.tasks:
            self._awaited, self._stirred = frozenset(task.number for task in instructions.tasks), time.monotonic()

    async def _time_to_wait(self) -> float | None:
        owner, queue = self._owner, self._owner.queue
        if owner.idle:
            await self._desk.append_log()  # It counts the orders that are left.
            return await asyncio.sleep(0.005, 0.0) if self._desk.orders_waiting else None
        if self._awaited or owner.unsettled or queue.active_count or owner.paused or not queue.backing_off_count:
            return min(TICK, self._bus.settings.task_timeout / 4)
        self._skip_to_next_wake()
        return 0.0

    def _skip_to_next_wake(self) -> None:
        self._clock = max(self._clock, self._owner.next_wake() or 0.0)
