"""The queue owner's end of every stream, for one epoch. Each write is fenced, counted, and safe to repeat."""

import asyncio
import json
import logging
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import redis
from celery import Celery
from kombu.exceptions import KombuError

from berth.owner.messages import LogEntry, Order
from berth.planner.plan import Task
from berth.state.records import Record
from berth_workers.bus import epochs, tasks
from berth_workers.bus.client import Bus
from berth_workers.bus.connection import persist
from berth_workers.bus.epochs import FENCE, EpochEnded
from berth_workers.bus.keys import BINDERS, queue_key
from berth_workers.bus.messages import Assignment, Changes, Epoch, Events, Orders, Reply
from berth_workers.telemetry import traces

log = logging.getLogger(__name__)

ORDERS_PER_MESSAGE = 64
MAX_ORDER_MESSAGES = 20_000
MAX_TASKS = 256
_RECORDS_PER_PART = 1000
_MESSAGES_PER_READ = 64

# The count of writes shows both a repeat, whose answer was lost, and a Redis that has lost its tail.
_COUNTED = (
    FENCE
    + """
local state, events, log, checkpoint, draft, replies, orders, tasks = unpack(KEYS)
local writes = tonumber(redis.call('HGET', state, 'writes'))
if writes + 1 < tonumber(ARGV[1]) then return 'gap' end
if writes >= tonumber(ARGV[1]) then return redis.call('XLEN', orders) end
"""
)
_DONE = "redis.call('HSET', state, 'writes', ARGV[1]) return redis.call('XLEN', orders)"
_APPEND_LOG = f"""{_COUNTED}
redis.call('XTRIM', events, 'MINID', ARGV[2])
redis.call('XTRIM', replies, 'MINID', ARGV[3])
redis.call('LTRIM', tasks, 0, {MAX_TASKS - 1})
for i = 4, #ARGV, 2 do redis.call('XADD', log, ARGV[i], 'body', ARGV[i + 1]) end
{_DONE}"""
_APPEND_ORDERS = f"""{_COUNTED}
for i = 2, #ARGV do redis.call('XADD', orders, '*', 'body', ARGV[i]) end
{_DONE}"""
_DROP_TASKS = f"{_COUNTED} redis.call('DEL', tasks) {_DONE}"
_EXTEND_DRAFT = f"{_COUNTED} redis.call('RPUSH', draft, ARGV[2]) {_DONE}"
_ADOPT_DRAFT = f"{_COUNTED} redis.call('RENAME', draft, checkpoint) redis.call('XTRIM', log, 'MINID', ARGV[2]) {_DONE}"


@dataclass
class Mail:
    events: list[Events] = field(default_factory=list)
    replies: list[Reply] = field(default_factory=list)
    members_changed: bool = False


class Desk:
    def __init__(self, bus: Bus, celery: Celery, epoch: Epoch) -> None:
        self.epoch = epoch
        self.orders_waiting = 0
        """Messages that no binder had finished with, as of the last write."""
        self.untrimmed = 0
        """Messages that have been read, and stay in Redis until the next `append_log`."""
        self._bus, self._celery = bus, celery
        self._keys = bus.keys.of(epoch.id)
        self._all_keys = [*self._keys, queue_key(bus.keys, epoch.stamp)]
        self._cursors = dict.fromkeys((self._keys.events, self._keys.replies, bus.keys.arrivals), b"0-0")
        self._head: dict[str, Any] = {"epoch": epoch.number, "stamp": epoch.stamp}
        self._writes = 0
        self._checkpointed = 0

    @classmethod
    async def begin(cls, bus: Bus, celery: Celery, number: int) -> Self:
        """Clear the last epoch away, and have every role start afresh. Refused if Redis knows a later one."""
        desk = cls(bus, celery, Epoch(number=number, id=f"{number}-{secrets.token_hex(4)}", stamp=bus.presence.stamp))
        keys = [bus.keys.epochs, desk._keys.state, desk._keys.orders]
        await bus.run(epochs.BEGIN, keys, desk.epoch.model_dump_json(), json.dumps(desk._all_keys), BINDERS)
        return desk

    async def end(self) -> None:
        """One attempt: the next epoch clears up in any case."""
        try:
            async with asyncio.timeout(1):
                await self._bus.redis.unlink(*self._keys)
        except (redis.RedisError, TimeoutError) as error:
            log.debug("epoch %d stays in Redis: %s", self.epoch.number, error)

    async def read(self, wait: float) -> Mail:
        """Whatever is waiting, or else the first thing to arrive within `wait` seconds."""
        block = int(wait * 1000) + 1 if wait > 0 else None
        cursors: Any = self._cursors
        answer: Any = await persist(lambda: self._bus.redis.xread(cursors, _MESSAGES_PER_READ, block))
        mail = Mail()
        for name, entries in answer or ():
            stream = name.decode()
            self._cursors[stream] = entries[-1][0]
            self.untrimmed += len(entries)
            if stream == self._keys.events:
                mail.events = [Events.model_validate_json(fields[b"body"]) for _, fields in entries]
            elif stream == self._keys.replies:
                mail.replies = [Reply.model_validate_json(fields[b"body"]) for _, fields in entries]
            else:
                mail.members_changed = True
        return mail

    async def append_log(self, entries: Sequence[LogEntry] = ()) -> None:
        """Also trims what has been read, and finds out whether the epoch still stands."""
        arguments: list[str | bytes | int] = [
            _after(self._cursors[each]) for each in (self._keys.events, self._keys.replies)
        ]
        for entry in entries:
            arguments += (f"{entry.position}-0", self._changes(entry.position, entry.records))
        await self._write(_APPEND_LOG, *arguments)
        self.untrimmed = 0

    async def assign(self, task: Task) -> None:
        head = self._head | {"sequence": task.number, "trace": traces.current.get()}
        assignment = Assignment(**head, epoch_id=self.epoch.id, task=task)
        try:
            await asyncio.to_thread(tasks.send, self._celery, assignment)
        except (KombuError, redis.RedisError, OSError) as error:
            log.warning("task %d was not sent, and will be made again: %s", task.number, error)

    async def drop_tasks(self) -> None:
        """Those that no worker has taken yet."""
        await self._write(_DROP_TASKS)

    async def order(self, orders: Sequence[Order]) -> None:
        head = Orders(**self._head, orders=())
        parts = (tuple(orders[at : at + ORDERS_PER_MESSAGE]) for at in range(0, len(orders), ORDERS_PER_MESSAGE))
        await self._write(
            _APPEND_ORDERS, *(head.model_copy(update={"orders": part}).model_dump_json() for part in parts)
        )
        if self.orders_waiting > MAX_ORDER_MESSAGES:
            raise EpochEnded("orders are piling up, and no binder takes them")

    async def save_checkpoint(self, position: int, records: Sequence[Record]) -> None:
        """The log is kept back to the checkpoint before, so that a worker which lags a little need not reload."""
        for at in range(0, max(len(records), 1), _RECORDS_PER_PART):
            await self._write(_EXTEND_DRAFT, self._changes(position, tuple(records[at : at + _RECORDS_PER_PART])))
        await self._write(_ADOPT_DRAFT, f"{self._checkpointed + 1}-0")
        self._checkpointed = position

    def _changes(self, position: int, records: tuple[Record, ...]) -> str:
        head = Changes(**self._head, sequence=position, records=())
        return head.model_copy(update={"records": records}).model_dump_json()

    async def _write(self, script: str, *arguments: str | bytes | int) -> None:
        self._writes += 1
        self.orders_waiting = await self._bus.run(script, self._all_keys, self._writes, *arguments)


def _after(entry_id: bytes) -> str:
    time, _, sequence = entry_id.decode().partition("-")
    return f"{time}-{int(sequence) + 1}"
