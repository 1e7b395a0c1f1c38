"""The queue owner's process. Every start and every recovery takes the same path: a new epoch."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import NoReturn

from berth.api.pod import DEFAULT_SCHEDULER
from berth.owner.core import Owner
from berth.plugins.config import load_profiles
from berth.plugins.profile import Profiles
from berth_workers import memory
from berth_workers.bus import status
from berth_workers.bus.client import connect
from berth_workers.bus.desk import Desk
from berth_workers.bus.epochs import EpochEnded
from berth_workers.bus.tasks import celery_app
from berth_workers.concurrency import first_of
from berth_workers.kube import client
from berth_workers.kube.discovery import check_server
from berth_workers.queue_owner import figures
from berth_workers.queue_owner.journal import ClusterJournal, Journal
from berth_workers.queue_owner.leadership import Leadership
from berth_workers.queue_owner.rival import Rival
from berth_workers.queue_owner.shadow import Shadow
from berth_workers.queue_owner.term import OfflineTerm, Shell, Term
from berth_workers.settings import Settings
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)

_SHORTEST_EPOCH = 1.0
"""Each epoch has the whole cluster listed, so a fault that ends them all must not do so at full speed."""
_MOST_MEMBERS_SHOWN = 300


async def run(settings: Settings, identity: str = "") -> None:
    profiles = load_profiles(settings.config)
    if settings.offline_socket or settings.shadow:
        async with connect(settings, "queue-owner", profiles.fingerprint, identity) as bus:
            if settings.shadow:
                await Shadow(bus, profiles).run()
            await _Epochs(Shell(bus, Journal(), str), profiles).run(while_=lambda: True)
        return
    async with client.connect(settings.kubeconfig, settings.context) as kube:
        await check_server(kube)
        rivals = [Rival(kube)] if DEFAULT_SCHEDULER in scheduler_names(settings, profiles) else []
        if rivals and settings.karmada:
            rivals.append(Rival(kube, "karmada-scheduler", "karmada-system"))
        for rival in rivals:
            await rival.refuse_if_active()

        def objection() -> str:
            return next(filter(None, (rival.objection for rival in rivals)), "")

        async with connect(settings, "queue-owner", profiles.fingerprint, identity) as bus:
            epochs = _Epochs(Shell(bus, ClusterJournal(kube, settings), objection), profiles)
            leadership = Leadership(kube, settings, bus.presence.id, lambda: epochs.status)
            await first_of(_lead_when_elected(leadership, epochs), *(rival.watch() for rival in rivals))


def scheduler_names(settings: Settings, profiles: Profiles) -> frozenset[str]:
    """kube-scheduler's own name is served only if it is asked for by name."""
    return frozenset(settings.scheduler_name or profiles.by_name.keys() - {DEFAULT_SCHEDULER} or {"berth"})


async def _lead_when_elected(leadership: Leadership, epochs: "_Epochs") -> NoReturn:
    try:
        while True:
            figures.LEADING.set(0)
            await leadership.acquire()
            figures.LEADING.set(1)
            await first_of(leadership.keep(), epochs.run(while_=lambda: leadership.held), epochs.keep_status())
            log.warning("this queue owner no longer leads")
            memory.release()
    finally:
        await leadership.release()


class _Epochs:
    def __init__(self, shell: Shell, profiles: Profiles) -> None:
        self.status = ""
        """The Lease carries it, for a `berth status` that cannot reach Redis."""
        self._shell, self._profiles = shell, profiles
        settings = shell.bus.settings
        self._celery = celery_app(settings, shell.bus.presence.stamp)
        self._settings = settings.for_owner(scheduler_names(settings, profiles))
        self._recent_evictions: Iterable[float] = ()
        self._term: type[Term] = Term
        if settings.offline_socket:
            self._settings = replace(self._settings, scheduler_names=None, victims_leave_at_once=True)
            self._term = OfflineTerm

    async def run(self, while_: Callable[[], bool]) -> None:
        """Begin an epoch whenever the last one ends, until one runs to completion."""
        while True:
            began = time.monotonic()
            known = (await self._shell.bus.latest()).epoch
            if not while_():
                return None
            try:
                return await self._one(known.number if known else 0)
            except EpochEnded as reason:
                log.warning("starting over: %s", reason)
            await asyncio.sleep(began + _SHORTEST_EPOCH - time.monotonic())
            memory.release()

    async def _one(self, above: int) -> None:
        bus = self._shell.bus
        # The journal comes first: only a listing made after this can miss no bind that it no longer holds.
        number, sent = await self._shell.journal.take_over(above)
        desk = await Desk.begin(bus, self._celery, number)
        figures.EPOCHS.add()
        names = self._settings.scheduler_names
        log.info("epoch %d: scheduling pods for %s", number, ", ".join(sorted(names or ["every scheduler"])))
        bus.presence.works_in(desk.epoch.id)
        try:
            with self._new_owner(number) as owner:
                owner.recent_evictions += self._recent_evictions
                self._recent_evictions = owner.recent_evictions
                await self._term(self._shell, desk, owner).run(sent)
        finally:
            progress.clear("owner")
            bus.presence.works_in("")
            bus.presence.figures = dict
            await desk.end()

    def _new_owner(self, epoch: int) -> AbstractContextManager[Owner]:
        settings = self._shell.bus.settings
        if not settings.karmada:
            return nullcontext(Owner(self._profiles, self._settings, epoch))
        from berth_workers.queue_owner.karmada import KarmadaOwner

        return KarmadaOwner(self._profiles, self._settings, epoch, settings.rounding)

    async def keep_status(self) -> NoReturn:
        self.status = ""
        while True:
            await asyncio.sleep(1)
            found = await status.gather(self._shell.bus)
            figures.export_lags(found)
            self.status = found.model_copy(update={"members": found.members[-_MOST_MEMBERS_SHOWN:]}).model_dump_json()
