"""The informer's end of the events stream."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from typing import Any, Self

from berth.state.records import Record
from berth_workers.bus.client import Bus
from berth_workers.bus.epochs import FENCE, EpochEnded
from berth_workers.bus.messages import Epoch, Events
from berth_workers.concurrency import first_of
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)

RECORDS_PER_MESSAGE = 500
BACKLOG = 512
"""Messages that the owner may leave unread before the informer has to wait."""
HEARTBEAT = 0.5
LONGEST_HOLD = 0.025
_MOST_HELD = 32

# The claim and the first message are one step, so the owner knows whose silence to watch for.
_CLAIM = (
    FENCE
    + """
local source, greeting = ARGV[1], ARGV[2]
for i = 3, #ARGV do
    local holder = redis.call('HGET', KEYS[1], 'claim:' .. ARGV[i])
    if holder and holder ~= source then return ARGV[i] end
end
for i = 3, #ARGV do redis.call('HSET', KEYS[1], 'claim:' .. ARGV[i], source) end
if redis.call('HSETNX', KEYS[1], 'sent:' .. source, 1) == 1 then redis.call('XADD', KEYS[2], '*', 'body', greeting) end
"""
)
_APPEND = (
    FENCE
    + """
local field, sequence = 'sent:' .. ARGV[1], tonumber(ARGV[2])
local sent = tonumber(redis.call('HGET', KEYS[1], field) or 0)
if sequence <= sent then return 'ok' end
if redis.call('XLEN', KEYS[2]) >= tonumber(ARGV[3]) then return 'full' end
redis.call('XADD', KEYS[2], '*', 'body', ARGV[4])
redis.call('HSET', KEYS[1], field, ARGV[2])
return 'ok'
"""
)


class EventWriter:
    """Publishes some resources for one epoch. Enter it, and only then begin to list.

    Entering waits for as long as another informer has any of the resources: this one is then its standby. Inside,
    a heartbeat tells the owner that the informer lives. Leaving makes the owner begin a new epoch.
    """

    def __init__(self, bus: Bus, epoch: Epoch, resources: Sequence[str]) -> None:
        self._bus, self._epoch, self._resources = bus, epoch, tuple(resources)
        keys = bus.keys.of(epoch.id)
        self._keys = [keys.state, keys.events]
        self._sequence = 0
        self._last_sent = 0.0
        self._turn = asyncio.Lock()
        self._held: list[Record] = []
        self._held_since = 0.0
        self._holding = asyncio.Event()

    async def __aenter__(self) -> Self:
        greeting = self._next_message(resources=self._resources)
        if taken := await self._bus.run(_CLAIM, self._keys, self._bus.presence.id, greeting, *self._resources):
            log.info("standing by: another informer publishes %s", taken.decode())
            await asyncio.Future()
        self._heart = asyncio.create_task(first_of(self._beat(), self._release_held()))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._heart.cancel()
        with contextlib.suppress(EpochEnded, TimeoutError):
            async with asyncio.timeout(0.5):
                await self._send(closing=True)

    async def publish(
        self,
        records: Sequence[Record] = (),
        *,
        listed: Sequence[str] = (),
        behind: Sequence[str] = (),
        caught_up: Sequence[str] = (),
        may_wait: bool = False,
    ) -> None:
        """Send records in order, then marks. Waits while Redis is away or the owner lags; raises `EpochEnded`.

        `listed`: the resource's first listing is complete (or the cluster does not serve it). `behind`: its watch
        is broken, so nothing may be scheduled. `caught_up`: it is current again. Tasks may call this at once.
        `may_wait`: a few records, with no marks, travel with the next message if that comes within `LONGEST_HOLD`.
        """
        records, self._held = [*self._held, *records], []
        if may_wait and len(records) <= _MOST_HELD:
            self._held, self._held_since = records, self._held_since or time.monotonic()
            self._holding.set()
            return
        self._held_since = 0.0
        parts = [records[start : start + RECORDS_PER_MESSAGE] for start in range(0, len(records), RECORDS_PER_MESSAGE)]
        for part in parts[:-1]:
            await self._send(records=tuple(part))
        last = tuple(parts[-1]) if parts else ()
        await self._send(records=last, listed=tuple(listed), behind=tuple(behind), caught_up=tuple(caught_up))

    def _next_message(self, **content: Any) -> str:
        self._sequence += 1
        me = self._bus.presence
        events = Events(epoch=self._epoch.number, stamp=me.stamp, sequence=self._sequence, source=me.id)
        return events.model_copy(update=content).model_dump_json()

    async def _send(self, **content: Any) -> None:
        async with self._turn:
            body, source = self._next_message(**content), self._bus.presence.id
            while await self._bus.run(_APPEND, self._keys, source, self._sequence, BACKLOG, body) == b"full":
                progress.beat()
                await asyncio.sleep(0.05)
            self._last_sent = time.monotonic()

    async def _release_held(self) -> None:
        with contextlib.suppress(EpochEnded):
            while await self._holding.wait():
                if not self._held:
                    self._holding.clear()
                elif (left := self._held_since + LONGEST_HOLD - time.monotonic()) > 0.001:  # the timers' resolution
                    await asyncio.sleep(left)
                else:
                    await self.publish()

    async def _beat(self) -> None:
        with contextlib.suppress(EpochEnded):
            while True:
                await asyncio.sleep(HEARTBEAT)
                if time.monotonic() - self._last_sent >= HEARTBEAT:
                    await self._send()
