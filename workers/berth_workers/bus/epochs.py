"""Epochs: how the owner begins and ends one, and how the other roles learn of it."""

import logging
from typing import Any

from berth_workers.bus.messages import Epoch, Stamp
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)


class EpochEnded(Exception):
    """The epoch's data is gone or cannot be trusted. Whatever was built from it must be dropped."""


FENCE = "if redis.call('EXISTS', KEYS[1]) == 0 then return 'ended' end\n"
"""Opens every script that writes for an epoch, whose state is its first key."""

# An entry's `keys` are those of its epoch, so that any version can clear away what any other left.
CURRENT = """
local latest = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
if not latest then return {'0-0', '', 0} end
return {latest[1], latest[2][2], redis.call('EXISTS', cjson.decode(latest[2][4])[1])}
"""
BEGIN = """
local epochs, state, orders = unpack(KEYS)
local epoch, keys, group = unpack(ARGV)
local latest = redis.call('XREVRANGE', epochs, '+', '-', 'COUNT', 1)[1]
if latest then
    if latest[2][2] == epoch then return 'ok' end
    if cjson.decode(latest[2][2]).number >= cjson.decode(epoch).number then return 'ended' end
    redis.call('UNLINK', unpack(cjson.decode(latest[2][4])))
end
redis.call('HSET', state, 'writes', 0)
redis.call('XGROUP', 'CREATE', orders, group, '0', 'MKSTREAM')
redis.call('XADD', epochs, 'MAXLEN', 1, '*', 'epoch', epoch, 'keys', keys)
return 'ok'
"""


class Latest:
    """The answer of `CURRENT`."""

    def __init__(self, answer: Any) -> None:
        self.cursor: bytes = answer[0]
        """Read the stream of epochs from here to wait for the next."""
        self.epoch = Epoch.model_validate_json(answer[1]) if answer[1] else None
        self.live = self.epoch if answer[2] else None

    def joinable(self, stamp: Stamp) -> Epoch | None:
        """The epoch that a process with this stamp may work in. If it differs, that is logged, and shown as health."""
        objection = stamp.objection(self.live.stamp) if self.live else ""
        if not objection:
            progress.clear("stamp")
            return self.live
        if progress.blocked("stamp", objection):
            log.error("taking no work: %s", objection)
        return None


def check(verdict: Any) -> Any:
    """Pass on a fenced script's answer, unless it was refused."""
    if verdict == b"ended":
        raise EpochEnded("the epoch is no longer in Redis")
    if verdict == b"gap":
        raise EpochEnded("Redis has lost its latest writes")
    return verdict
