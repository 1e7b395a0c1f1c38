"""A role's hold on the bus, for the roles that run on asyncio."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from redis.commands.core import AsyncScript

from berth_workers.bus import epochs, members
from berth_workers.bus.connection import BLOCK_MS, open_async, persist
from berth_workers.bus.epochs import EpochEnded, Latest
from berth_workers.bus.keys import Keys
from berth_workers.bus.members import Presence
from berth_workers.bus.messages import Epoch, Member, Role
from berth_workers.concurrency import first_of
from berth_workers.settings import Settings
from berth_workers.telemetry.health import progress

log = logging.getLogger(__name__)


class Bus:
    def __init__(self, settings: Settings, presence: Presence) -> None:
        self.settings = settings
        self.presence = presence
        self.keys = Keys(settings.installation)
        self.redis = open_async(settings)
        self._scripts: dict[str, AsyncScript] = {}

    async def run(self, source: str, keys: Sequence[str], *arguments: str | bytes | int) -> Any:
        """Run a script that is safe to repeat, waiting out any outage."""
        if source not in self._scripts:
            self._scripts[source] = self.redis.register_script(source)
        return epochs.check(await persist(lambda: self._scripts[source](keys, arguments)))

    async def latest(self) -> Latest:
        return Latest(await self.run(epochs.CURRENT, [self.keys.epochs]))

    async def members(self) -> list[Member]:
        return members.parse_members(await self.run(members.LIST, members.member_keys(self.keys)))

    async def each_epoch(self, work: Callable[[Epoch], Awaitable[object]]) -> NoReturn:
        """Run `work` afresh in every epoch that this process may join. It is cancelled when its epoch ends."""
        epoch = None
        while True:
            epoch = await self._other_than(epoch)
            if epoch is None:
                continue
            log.info("joining epoch %d", epoch.number)
            self.presence.works_in(epoch.id)
            try:
                await first_of(work(epoch), self._other_than(epoch))
            except* EpochEnded:
                log.info("epoch %d has ended", epoch.number)
                await self._end(epoch)
            self.presence.works_in("")

    async def _end(self, epoch: Epoch) -> None:
        """If only this role's stream was lost, the owner would not know. This way its next write is refused."""
        await persist(lambda: self.redis.delete(self.keys.of(epoch.id).state))

    async def _other_than(self, known: Epoch | None) -> Epoch | None:
        while True:
            progress.beat()
            latest = await self.latest()
            if (epoch := latest.joinable(self.presence.stamp)) != known:
                return epoch
            await self._wait_after(latest.cursor)

    async def _wait_after(self, cursor: bytes) -> None:
        await persist(lambda: self.redis.xread({self.keys.epochs: cursor}, block=BLOCK_MS))


@asynccontextmanager
async def connect(settings: Settings, role: Role, fingerprint: str = "", identity: str = "") -> AsyncIterator[Bus]:
    with Presence(settings, role, fingerprint, identity) as presence:
        bus = Bus(settings, presence)
        try:
            yield bus
        finally:
            await asyncio.shield(bus.redis.aclose())
