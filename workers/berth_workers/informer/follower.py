"""Follows one kind through one epoch: list, watch, resume, and list again when the server has forgotten."""

import asyncio
import logging
import math
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from typing import NoReturn, Protocol

from berth.api.kinds import Kind
from berth.state.pod_info import PodInfo
from berth.state.records import Record
from berth_workers.informer.ledger import Ledger
from berth_workers.kube.client import KubeClient, pause_after
from berth_workers.kube.collection import Collection
from berth_workers.kube.discovery import served_version
from berth_workers.kube.errors import Expired, KubeError, NotFound
from berth_workers.kube.reading import Change
from berth_workers.telemetry import metrics, traces
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)

DISCOVERY_SECONDS = 3.0
_FIELD_SELECTORS = {"pods": "status.phase!=Failed"}
# A message costs this process, Redis and the owner more than ten pods do. So in a burst, changes gather for a moment.
# A steady flow of some hundreds a second is no burst: there the moment would be most of a pod's wait.
_BURST_CHANGES, _BURST_SECONDS, _GATHER_SECONDS = 80, 0.1, 0.05
_FULL_EXCESS = 20
"""The moment grows with the rate, until this many more changes come than make a burst."""

_RECORDS = metrics.Counter("berth_informer_records_total", "Records published, by resource")
_LISTS = metrics.Counter("berth_informer_lists_total", "Complete lists, by resource")
_FAILURES = metrics.Counter("berth_informer_failures_total", "Lists and watches that failed, by resource and status")
_OBJECTS = metrics.Gauge("berth_informer_objects", "Objects known, by resource")


class Outlet(Protocol):
    async def publish(
        self,
        records: Sequence[Record] = (),
        *,
        listed: Sequence[str] = (),
        behind: Sequence[str] = (),
        caught_up: Sequence[str] = (),
        may_wait: bool = False,
    ) -> None: ...


class Follower:
    def __init__(self, kube: KubeClient, kind: Kind, ledger: Ledger, outlet: Outlet, proven: set[str]) -> None:
        """`proven` outlives epochs. It has the resources that this process was once allowed to list and watch."""
        self._kube, self._kind, self._ledger, self._outlet, self._proven = kube, kind, ledger, outlet, proven
        self._resource = kind.resource
        self._collection: Collection | None = None
        self._listed = self._behind = self._forbidden = False
        self._failures = 0
        self._last_change = self._recent = 0.0

    async def run(self) -> NoReturn:
        progress.blocked(self._resource, f"listing {self._resource}")
        while True:
            try:
                await self._follow()
            except KubeError as error:
                await self._recover(error)

    async def _follow(self) -> None:
        api_version = await served_version(self._kube, self._kind)
        if api_version is None:
            return await self._do_without()
        if self._collection is None or self._collection.api_version != api_version:
            self._collection = Collection(self._kube, self._kind, api_version, _FIELD_SELECTORS.get(self._resource, ""))
        if not self._collection.version:
            await self._list(self._collection)
        return await self._watch(self._collection)

    async def _list(self, collection: Collection) -> None:
        present: set[str] = set()
        async with aclosing(collection.pages()) as pages:
            async for page in pages:
                present.update(item.key for item in page.items)
                await self._publish([Change(item) for item in page.items])
        await self._now_current(self._ledger.keep_only(present))
        _LISTS.add(resource=self._resource)

    async def _watch(self, collection: Collection) -> None:
        # After a break, the backlog is over at the first lull, or once the watch passes what is the newest now.
        goal = await collection.newest_version() if self._behind else ""
        start = collection.version
        if goal and not _at_least(goal, start):  # The store was restored from a backup: no watch would show that.
            self._collection = None
            return
        async with aclosing(collection.watch()) as batches:
            async for changes in batches:
                self._proven.add(self._resource)
                self._failures, self._forbidden = 0, False
                await self._publish(changes)
                if self._behind and (not changes or _at_least(collection.version, goal)):
                    await self._now_current()
                await self._let_burst_gather(len(changes))
        if collection.version == start:  # A server that is shutting down may close every watch at once.
            await asyncio.sleep(0.05)

    async def _publish(self, changes: list[Change]) -> None:
        if not (records := self._ledger.news(changes)):
            return
        # Three of a pod's four changes come after its bind. Each sent alone would cost more than placing it did.
        may_wait = self._resource == "pods" and not any(isinstance(each, PodInfo) and not each.node for each in records)
        with informing(records):
            await self._outlet.publish(records, may_wait=may_wait)
        _RECORDS.add(len(records), resource=self._resource)
        _OBJECTS.set(len(self._ledger), resource=self._resource)

    async def _let_burst_gather(self, count: int) -> None:
        now = time.monotonic()
        # The changes of about the last `_BURST_SECONDS`, fading with time.
        self._recent = self._recent * math.exp((self._last_change - now) / _BURST_SECONDS) + count
        self._last_change = now
        if (excess := self._recent - _BURST_CHANGES) > 0:
            await asyncio.sleep(_GATHER_SECONDS * min(excess / _FULL_EXCESS, 1))

    async def _do_without(self) -> None:
        """The kind is not served, or is optional and forbidden. Pods that need one of its objects are held back."""
        self._collection = None
        await self._now_current(self._ledger.keep_only(()))
        await asyncio.sleep(DISCOVERY_SECONDS)

    async def _now_current(self, deletions: Sequence[Record] = ()) -> None:
        listed = () if self._listed else (self._resource,)
        caught_up = (self._resource,) if self._behind else ()
        if deletions or listed or caught_up:
            await self._outlet.publish(deletions, listed=listed, caught_up=caught_up)
        if caught_up:
            log.info("%s are current again", self._resource)
        self._listed, self._behind = True, False
        progress.clear(self._resource)
        _OBJECTS.set(len(self._ledger), resource=self._resource)

    async def _recover(self, error: KubeError) -> None:
        _FAILURES.add(resource=self._resource, code=str(error.status))
        if error.status == 403 and self._kind.optional:
            if not self._forbidden:
                log.warning("going on without %s: %s", self._resource, error)
            self._forbidden = True
            return await self._do_without()
        if self._resource not in self._proven and error.status in (401, 403):
            raise error
        if isinstance(error, Expired | NotFound):
            self._collection = None
        if progress.blocked(self._resource, f"{self._resource} are behind ({error.status or 'no answer'})"):
            log.warning("%s are behind: %s", self._resource, error)
        if self._listed and not self._behind:
            self._behind = True
            await self._outlet.publish(behind=(self._resource,))
        self._failures += 1
        return await asyncio.sleep(pause_after(error, self._failures))


def informing(records: Sequence[Record]) -> AbstractContextManager[str]:
    """A span, if some of the records are pending pods. No other change has a way to follow."""
    pods = [each.key for each in records if isinstance(each, PodInfo) and not each.node] if traces.enabled() else ()
    return traces.span("inform", pods=pods, records=len(records)) if pods else nullcontext("")


def _at_least(version: str, goal: str) -> bool:
    """Versions of one resource are integers of any length."""
    return (len(version), version) >= (len(goal), goal)
