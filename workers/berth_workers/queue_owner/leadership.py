"""Which queue owner leads. The Lease only keeps owners from taking turns: safety rests on the journal."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from berth_workers.kube.client import KubeClient
from berth_workers.kube.errors import Conflict, KubeError, NotFound
from berth_workers.queue_owner.objects import Stored
from berth_workers.settings import Settings
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)

GROUP = "coordination.k8s.io"
STATUS_ANNOTATION = "berth/status"


class Sighting:
    """A Lease's age by the observer's own clock, since clocks differ between machines."""

    def __init__(self) -> None:
        self.spec: dict[str, Any] = {}
        self._changed = time.monotonic()

    def see(self, lease: dict[str, Any] | None) -> bool:
        """Returns whether it has changed."""
        spec = (lease or {}).get("spec", {})
        if spec == self.spec:
            return False
        self.spec, self._changed = spec, time.monotonic()
        return True

    @property
    def holder(self) -> str:
        """Empty once it has been given up, or has run out."""
        expired = time.monotonic() - self._changed > self.spec.get("leaseDurationSeconds", 0)
        return "" if expired else str(self.spec.get("holderIdentity", ""))


def lease_of(kube: KubeClient, settings: Settings, patient: bool = True) -> Stored:
    return Stored(kube, "leases", GROUP, settings.namespace, settings.installation, patient)


class Leadership:
    def __init__(self, kube: KubeClient, settings: Settings, identity: str, status: Callable[[], str]) -> None:
        """A Lease held under the same identity is taken at once. `status` gives the text that renewals carry."""
        self._stored, self._seconds = lease_of(kube, settings), settings.lease_seconds
        self._identity, self._status = identity, status
        self._lease: dict[str, Any] = {}
        self._valid_until = 0.0

    @property
    def held(self) -> bool:
        return time.monotonic() < self._valid_until

    async def acquire(self) -> None:
        sighting, told = Sighting(), ""
        while True:
            progress.beat()
            found = await self._stored.read()
            sighting.see(found)
            if (holder := sighting.holder) in ("", self._identity):
                with contextlib.suppress(Conflict):
                    return await self._write(found, self._identity)
                continue
            if holder != told:
                log.info("standing by: %s holds the %s", told := holder, self._stored.title)
            await asyncio.sleep(min(0.5, self._seconds / 10))

    async def keep(self) -> None:
        """Renew the Lease, and return when it is lost."""
        while self.held:
            await asyncio.sleep(self._seconds / 5)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._valid_until - time.monotonic()):
                    if not await self._hand_to(self._identity):
                        self._valid_until = 0.0

    async def release(self) -> None:
        """So that a successor waits for nothing."""
        if self._lease:
            with contextlib.suppress(KubeError, TimeoutError):
                async with asyncio.timeout(2):
                    await self._hand_to("")

    async def _hand_to(self, holder: str) -> bool:
        found: dict[str, Any] | None = self._lease
        while found and found["spec"].get("holderIdentity") == self._identity:
            try:
                await self._write(found, holder)
            except (Conflict, NotFound):
                found = await self._stored.read()
            else:
                return True
        return False

    async def _write(self, found: dict[str, Any] | None, holder: str) -> None:
        began, now = time.monotonic(), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = dict((found or {}).get("spec", {}))
        if holder and spec.get("holderIdentity") != holder:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec |= {"holderIdentity": holder, "leaseDurationSeconds": self._seconds, "renewTime": now}
        if found:
            annotations = found["metadata"].get("annotations", {}) | {STATUS_ANNOTATION: holder and self._status()}
            metadata = found["metadata"] | {"annotations": annotations}
            self._lease = await self._stored.replace({"metadata": metadata, "spec": spec})
        else:
            self._lease = await self._stored.create({"spec": spec})
        self._valid_until = began + self._seconds if holder else 0.0
