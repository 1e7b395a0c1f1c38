"""Shadow mode: a judge reads the events in place of the owner's core. It has no client and gives no order."""

import asyncio
import logging
import time
from collections import Counter as Tally
from collections import deque
from typing import NoReturn

from berth.plugins.profile import Profiles
from berth.shadow.findings import DISAGREEMENTS, Finding, Result, Tolerances
from berth.shadow.judge import Judge
from berth_workers import memory
from berth_workers.bus import status
from berth_workers.bus.client import Bus
from berth_workers.bus.desk import Desk
from berth_workers.bus.epochs import EpochEnded
from berth_workers.bus.messages import Events
from berth_workers.bus.tasks import celery_app
from berth_workers.queue_owner import figures
from berth_workers.queue_owner.sources import Listing, Sources, fold_into
from berth_workers.telemetry.health import progress
from berth_workers.telemetry.metrics import Counter, Gauge

log = logging.getLogger(__name__)

_TICK = 0.25
_MOST_SHOWN = 20
_FINDINGS = Counter("berth_shadow_findings_total", "Binds judged, and pods found left pending, by result")
_LEFT_PENDING = Gauge("berth_shadow_left_pending_pods", "Pods that were reported as left pending, and still are")


class Shadow:
    def __init__(self, bus: Bus, profiles: Profiles) -> None:
        self._bus, self._profiles, settings = bus, profiles, bus.settings
        self._tolerances = Tolerances(settings.shadow_lag, settings.shadow_reordering, settings.shadow_patience)
        self._totals: Tally[Result] = Tally()
        self._latest: deque[str] = deque(maxlen=_MOST_SHOWN)
        self._has_watched = False
        for result in Result:
            _FINDINGS.add(0, result=result.value)

    async def run(self) -> NoReturn:
        try:
            while True:
                await self._stand_by()
                try:
                    await self._one_epoch()
                except EpochEnded as reason:
                    log.warning("starting over: %s", reason)
                await asyncio.sleep(1)
                memory.release()
        finally:
            if self._has_watched:
                self._summarise()

    async def _stand_by(self) -> None:
        """There is no Lease, so of two shadows under one name the second waits for as long as Redis shows the first."""
        while (await status.gather(self._bus)).leader not in ("", self._bus.presence.id):
            progress.beat()
            await asyncio.sleep(1)

    async def _one_epoch(self) -> NoReturn:
        bus = self._bus
        known = (await bus.latest()).epoch
        desk = await Desk.begin(bus, celery_app(bus.settings, bus.presence.stamp), known.number + 1 if known else 1)
        figures.EPOCHS.add()
        bus.presence.works_in(desk.epoch.id)
        feed = _Feed(desk, Sources.for_settings(bus.settings))
        try:
            await self._watch(feed, await self._load(feed))
        finally:
            progress.clear("owner")
            bus.presence.works_in("")
            await desk.end()

    async def _load(self, feed: "_Feed") -> Judge:
        listing: Listing = {}
        while feed.obstacle:
            for events, _ in await feed.read():
                fold_into(listing, events.records)
        names = self._bus.settings.scheduler_name
        judge = await asyncio.to_thread(Judge, listing.values(), feed.now, self._profiles, names, self._tolerances)
        memory.settle()
        self._has_watched = True
        log.info("shadow mode: judging %s, and writing nothing", ", ".join(names) or "every scheduler")
        return judge

    async def _watch(self, feed: "_Feed", judge: Judge) -> NoReturn:
        try:
            while True:
                for events, in_order in await feed.read():
                    judge.observe(events.records, feed.now, in_order)
                judge.observe((), feed.now, in_order=not feed.obstacle)
                self._report(judge.advance(feed.now))
                self._show(judge)
        finally:
            self._report(judge.finish())

    def _report(self, findings: list[Finding]) -> None:
        for result, count in Tally(each.result for each in findings).items():
            self._totals[result] += count
            _FINDINGS.add(count, result=result.value)
        for found in findings:
            level = logging.WARNING if found.result in DISAGREEMENTS else logging.DEBUG
            if log.isEnabledFor(level):
                log.log(level, "%s", found.text, extra={"result": found.result, "pod": found.pod, "node": found.node})
            if found.result in DISAGREEMENTS:
                self._latest.append(found.text)

    def _show(self, judge: Judge) -> None:
        _LEFT_PENDING.set(standing := judge.neglect.standing)
        shown = {f"total.{result}": self._totals[result] for result in Result}
        self._bus.presence.figures = (shown | {"pool.pending": judge.pending, "pool.left_pending": standing}).copy
        self._bus.presence.findings = tuple(self._latest)

    def _summarise(self) -> None:
        totals = self._totals
        disagreements = sum(totals[result] for result in DISAGREEMENTS)
        log.log(
            logging.WARNING if disagreements else logging.INFO,
            "shadow summary: binds seen %d, disagreements %d",
            totals.total() - totals[Result.LEFT_PENDING],
            disagreements,
            extra={result.value: totals[result] for result in Result},
        )


class _Feed:
    """The informers' events, and a clock that stands still while this process does not listen."""

    def __init__(self, desk: Desk, sources: Sources) -> None:
        self.now = 0.0
        self.obstacle = "starting"
        self._desk, self._sources = desk, sources
        self._next_trim = self._answered = 0.0

    async def read(self) -> list[tuple[Events, bool]]:
        """Each with whether its records came in their true order."""
        asked = time.monotonic()
        mail = await self._desk.read(_TICK)
        answered, heard = time.monotonic(), []
        self.now += min(answered - self._answered, 2 * _TICK)
        self._answered = answered
        for events in mail.events:
            heard.append((events, self._sources.is_current))
            self._sources.hear(events, answered)
        self.obstacle = self._sources.obstacle(asked)
        progress.beat()
        if self.obstacle:
            progress.blocked("owner", self.obstacle)
        else:
            progress.clear("owner")
        if answered >= self._next_trim:
            await self._desk.append_log()
            self._next_trim = answered + _TICK
        return heard
