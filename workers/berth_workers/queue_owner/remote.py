"""Looks at a running installation from outside, and flips its pause switch."""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime

from redis import RedisError

from berth.errors import InputError
from berth_workers.bus.client import Bus
from berth_workers.bus.connection import SOCKET_TIMEOUT, address_of, wait_for_redis
from berth_workers.bus.members import Presence
from berth_workers.bus.status import Status, gather
from berth_workers.kube import client
from berth_workers.queue_owner import journal
from berth_workers.queue_owner.leadership import STATUS_ANNOTATION, lease_of
from berth_workers.settings import Settings


async def switch(settings: Settings, paused: bool) -> bool:
    """Returns whether a scheduler has ever run under this name."""
    async with client.connect(settings.kubeconfig, settings.context) as kube:
        return await journal.set_paused(kube, settings, paused)


async def read_status(settings: Settings) -> Status:
    if settings.redis:
        wait_for_redis(settings, patience=0)
        bus = Bus(settings, Presence(settings, "binder"))  # It is never entered, so it shows on no list.
        try:
            async with aclosing(bus.redis), asyncio.timeout(SOCKET_TIMEOUT):
                return await gather(bus)
        except (TimeoutError, RedisError) as error:
            raise InputError(f"cannot use Redis at {address_of(settings)}: {str(error) or 'no answer'}") from None
    async with client.connect(settings.kubeconfig, settings.context) as kube:
        lease = await lease_of(kube, settings, patient=False).read() or {}
        paused = await journal.is_paused(kube, settings)
    spec = lease.get("spec", {})
    if not spec.get("holderIdentity") or _has_run_out(spec["renewTime"], spec["leaseDurationSeconds"]):
        return Status(paused=paused)
    text = lease["metadata"].get("annotations", {}).get(STATUS_ANNOTATION) or "{}"
    return Status.model_validate_json(text).model_copy(update={"leader": spec["holderIdentity"], "paused": paused})


def _has_run_out(renewed: str, seconds: int) -> bool:
    """A single look has only this machine's clock to go by."""
    return (datetime.now(UTC) - datetime.fromisoformat(renewed)).total_seconds() > seconds
