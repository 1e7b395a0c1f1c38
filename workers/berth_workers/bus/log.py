"""A filter worker's end of the bus: it reads the checkpoint and the log, and answers with plans."""

from typing import Any

from berth.planner.plan import Plan
from berth_workers.bus import epochs, replies
from berth_workers.bus.connection import BLOCK_MS, open_sync
from berth_workers.bus.epochs import Latest
from berth_workers.bus.keys import Keys, queue_key
from berth_workers.bus.messages import Changes, Epoch, Reply, Stamp
from berth_workers.settings import Settings

_ENTRIES_PER_READ = 8


class LogReader:
    """Each method makes one attempt, and raises Redis's errors."""

    def __init__(self, settings: Settings, stamp: Stamp) -> None:
        self._redis, self._keys, self.stamp = open_sync(settings), Keys(settings.installation), stamp
        self._current = self._redis.register_script(epochs.CURRENT)
        self._reply = self._redis.register_script(replies.APPEND)

    def latest(self) -> Latest:
        return Latest(self._current([self._keys.epochs]))

    def wait_for_next(self, latest: Latest) -> None:
        self._redis.xread({self._keys.epochs: latest.cursor}, block=BLOCK_MS)

    def checkpoint(self, epoch: Epoch) -> list[Changes]:
        """Its parts, all at one position. There are none before the first checkpoint, while the log is whole."""
        parts: Any = self._redis.lrange(self._keys.of(epoch.id).checkpoint, 0, -1)
        return [Changes.model_validate_json(part) for part in parts]

    def after(self, position: int, epoch: Epoch, latest: Latest, wait: bool) -> list[Changes]:
        """The next entries. None come if a later epoch has begun; the first may lie past a trimmed gap."""
        log = self._keys.of(epoch.id).log
        cursors: Any = {log: f"{position}-0", self._keys.epochs: latest.cursor}
        answer: Any = self._redis.xread(cursors, _ENTRIES_PER_READ, BLOCK_MS if wait else None)
        entries = dict(answer or ()).get(log.encode(), ())
        return [Changes.model_validate_json(fields[b"body"]) for _, fields in entries]

    def reply(self, epoch_id: str, plan: Plan) -> None:
        keys, reply = self._keys.of(epoch_id), Reply(epoch=plan.epoch, stamp=self.stamp, plan=plan)
        epochs.check(self._reply([keys.state, keys.replies], [reply.model_dump_json()]))

    def end(self, epoch: Epoch) -> None:
        """The log is beyond repair. The owner's next write is refused, and it begins a new epoch."""
        self._redis.delete(self._keys.of(epoch.id).state)

    def tasks_waiting(self) -> int:
        count: Any = self._redis.llen(queue_key(self._keys, self.stamp))
        return int(count)
