"""The binder's end of the orders stream. Binders share it through a consumer group."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import redis

from berth.owner.messages import Failure, Order
from berth_workers.bus import replies
from berth_workers.bus.client import Bus
from berth_workers.bus.connection import BLOCK_MS, persist
from berth_workers.bus.epochs import FENCE, EpochEnded
from berth_workers.bus.keys import BINDERS
from berth_workers.bus.messages import Epoch, Orders, Reply

_SWEEP_EVERY = 1.0

# Takes over what binders that have left the list of members were holding, and forgets those binders.
_ADOPT = (
    FENCE
    + """
local state, orders, members = unpack(KEYS)
local group, me, limit = unpack(ARGV)
for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', orders, group)) do
    local name, idle = consumer[2], consumer[6]
    if name ~= me and idle > 1000 and redis.call('HEXISTS', members, name) == 0 then
        local ids = {}
        for i, held in ipairs(redis.call('XPENDING', orders, group, '-', '+', limit, name)) do ids[i] = held[1] end
        if #ids > 0 then
            local adopted = {}
            for _, id in ipairs(ids) do
                for _, entry in ipairs(redis.call('XCLAIM', orders, group, me, 0, id)) do
                    table.insert(adopted, {entry[1], entry[2][2]})
                end
            end
            return adopted
        end
        redis.call('XGROUP', 'DELCONSUMER', orders, group, name)
    end
end
return {}
"""
)
_FINISH = (
    FENCE
    + """
for i = 2, #ARGV do
    redis.call('XACK', KEYS[2], ARGV[1], ARGV[i])
    redis.call('XDEL', KEYS[2], ARGV[i])
end
"""
)


class Delivery(NamedTuple):
    id: bytes
    orders: tuple[Order, ...]
    trace: str


class OrderReader:
    """Reads one epoch's orders. Every method waits while Redis is away, and raises `EpochEnded`."""

    def __init__(self, bus: Bus, epoch: Epoch) -> None:
        self._bus, self._epoch = bus, epoch
        self._keys = bus.keys.of(epoch.id)
        self._held: set[bytes] = set()
        self._answer_lost = False
        self._next_sweep = 0.0

    async def read(self, limit: int = 16) -> list[Delivery]:
        """Wait for at least one delivery. Should this binder die, those it has not finished go to another."""
        while True:
            try:
                entries = await self._adopt(limit) or await persist(lambda: self._take(limit))
            except redis.ResponseError as error:
                if str(error).startswith(("NOGROUP", "UNBLOCKED")):
                    raise EpochEnded("the orders are no longer in Redis") from None
                raise
            if fresh := [(id, Orders.model_validate_json(body)) for id, body in entries if id not in self._held]:
                self._held.update(id for id, _ in fresh)
                return [Delivery(id, message.orders, message.trace) for id, message in fresh]

    async def finish(self, *deliveries: Delivery) -> None:
        """Every order in these has been carried out, refused or overtaken."""
        ids = [delivery.id for delivery in deliveries]
        await self._bus.run(_FINISH, [self._keys.state, self._keys.orders], BINDERS, *ids)
        self._held.difference_update(ids)

    async def fail(self, failures: Sequence[Failure]) -> None:
        reply = Reply(epoch=self._epoch.number, stamp=self._bus.presence.stamp, failures=tuple(failures))
        await self._bus.run(replies.APPEND, [self._keys.state, self._keys.replies], reply.model_dump_json())

    async def _take(self, limit: int) -> list[tuple[bytes, bytes]]:
        # If an answer was lost with its connection, Redis counts its entries as ours: ask for all of those.
        start, count = ("0", None) if self._answer_lost else (">", limit)
        self._answer_lost = True
        answer: Any = await self._bus.redis.xreadgroup(
            BINDERS, self._bus.presence.id, {self._keys.orders: start}, count, BLOCK_MS
        )
        self._answer_lost = False
        return [(id, fields[b"body"]) for _, entries in answer or () for id, fields in entries if fields]

    async def _adopt(self, limit: int) -> list[tuple[bytes, bytes]]:
        if time.monotonic() < self._next_sweep:
            return []
        keys = [self._keys.state, self._keys.orders, self._bus.keys.members]
        entries: list[tuple[bytes, bytes]] = await self._bus.run(_ADOPT, keys, BINDERS, self._bus.presence.id, limit)
        if not entries:
            self._next_sweep = time.monotonic() + _SWEEP_EVERY
        return entries
