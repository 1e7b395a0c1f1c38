"""Who is running. Each role says so every second, from a thread, so that long work does not look like death."""

import contextlib
import secrets
import socket
import threading
from collections.abc import Callable
from typing import Any, Self

import redis

from berth_workers.bus.connection import open_sync
from berth_workers.bus.keys import Keys
from berth_workers.bus.messages import VERSION, Member, Role, Stamp
from berth_workers.settings import Settings
from berth_workers.telemetry.health import progress

_LIFETIME_MS = 5000

# Expiry goes by Redis's clock, since the members' clocks need not agree.
_PRUNE = """
local members, expiries, arrivals = unpack(KEYS)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
for _, id in ipairs(redis.call('ZRANGE', expiries, '-inf', now, 'BYSCORE')) do
    redis.call('HDEL', members, id)
    redis.call('ZREM', expiries, id)
end
"""
LIST = _PRUNE + "return redis.call('HVALS', members)"
_ANNOUNCE = (
    _PRUNE
    + """
local id, member, lifetime, news = unpack(ARGV)
redis.call('ZADD', expiries, now + lifetime, id)
if redis.call('HSET', members, id, member) == 1 or news == '1' then
    redis.call('XADD', arrivals, 'MAXLEN', 1, '*', 'id', id)
end
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, 60) end
"""
)


def member_keys(keys: Keys) -> list[str]:
    return [keys.members, keys.expiries, keys.arrivals]


def parse_members(answer: Any) -> list[Member]:
    return sorted((Member.model_validate_json(text) for text in answer), key=lambda member: (member.role, member.id))


def new_identity() -> str:
    return f"{socket.gethostname()}-{secrets.token_hex(3)}"


class Presence:
    """Keeps this process on the list of members while it is entered."""

    def __init__(self, settings: Settings, role: Role, fingerprint: str = "", identity: str = "") -> None:
        self.id = identity or new_identity()
        self.role = role
        self.stamp = Stamp(VERSION, fingerprint)
        self.figures: Callable[[], dict[str, int]] = dict
        """Gives what `berth status` shows about this member. It is called from another thread."""
        self.findings: tuple[str, ...] = ()
        self.epoch = ""
        self._aside = False
        self._keys = member_keys(Keys(settings.installation))
        self._redis = open_sync(settings)
        self._script = self._redis.register_script(_ANNOUNCE)
        self._news = threading.Event()
        self._leaving = False
        self._thread = threading.Thread(target=self._keep, name="presence", daemon=True)

    def __enter__(self) -> Self:
        progress.clear("start")
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving = True
        self._news.set()
        self._thread.join(1)

    def works_in(self, epoch_id: str) -> None:
        """Tell the owner at once. Empty for none."""
        if epoch_id != self.epoch:
            self.epoch = epoch_id
            self._news.set()

    def stand_aside(self, aside: bool) -> None:
        """While it does, the owner counts on it for no work."""
        if aside != self._aside:
            self._aside = aside
            self._news.set()

    def _keep(self) -> None:
        news = True
        while not self._leaving:
            self._announce(_LIFETIME_MS, news)
            if news := self._news.wait(1):
                self._news.clear()
        self._announce(0, news=True)
        self._redis.close()

    def _announce(self, lifetime: int, news: bool) -> None:
        member = Member(
            id=self.id,
            role=self.role,
            stamp=self.stamp,
            unready=progress.unready,
            epoch="" if self._aside else self.epoch,
            figures=self.figures(),
            findings=self.findings,
        )
        with contextlib.suppress(redis.RedisError):  # The role's own loop reports an outage.
            self._script(self._keys, [self.id, member.model_dump_json(), lifetime, int(news)])
