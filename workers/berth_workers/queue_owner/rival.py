"""Keeps Berth from answering to `default-scheduler` while kube-scheduler does. The two would overfill nodes."""

import asyncio
import logging
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from berth.errors import InputError
from berth_workers.kube.client import KubeClient
from berth_workers.queue_owner.leadership import GROUP, Sighting
from berth_workers.queue_owner.objects import Stored
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)

_LONG_AGO = timedelta(minutes=10)
"""No clock is this wrong, so a Lease this old need not be watched."""


class Rival:
    def __init__(self, kube: KubeClient, name: str = "kube-scheduler", namespace: str = "kube-system") -> None:
        self._name, self._stored = name, Stored(kube, "leases", GROUP, namespace, name)
        self._sighting = Sighting()

    @property
    def objection(self) -> str:
        """Why nothing may be scheduled; empty if the rival is not at work."""
        renewed = self._sighting.spec.get("renewTime")
        if not self._sighting.holder or not renewed or datetime.now(UTC) - datetime.fromisoformat(renewed) > _LONG_AGO:
            return ""
        return f"{self._name} also serves default-scheduler (it is renewing the {self._stored.title})"

    async def refuse_if_active(self) -> None:
        self._sighting.see(await self._stored.read())
        while self.objection:
            progress.beat()
            await asyncio.sleep(0.5)
            if self._sighting.see(await self._stored.read()) and self.objection:
                raise InputError(f"{self.objection}: stop it first, or give Berth another --scheduler-name")

    async def watch(self) -> NoReturn:
        while True:
            await asyncio.sleep(2)
            self._sighting.see(await self._stored.read())
