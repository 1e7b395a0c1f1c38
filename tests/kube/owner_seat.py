"""The test sits where the queue owner would, on a real Redis."""

import asyncio
from contextlib import asynccontextmanager

from berth.plugins.config import load_profiles
from berth_workers.bus.client import connect
from berth_workers.bus.desk import Desk
from berth_workers.settings import load_settings


class Seat:
    def __init__(self, bus):
        self.bus, self._number = bus, 0

    async def new_epoch(self):
        self._number += 1
        self.desk = await Desk.begin(self.bus, None, self._number)
        self.events, self.replies = [], []

    async def read_until(self, condition):
        async with asyncio.timeout(90):
            while not await asyncio.to_thread(condition):
                mail = await self.desk.read(0.05)
                self.events += mail.events
                self.replies += mail.replies

    def all(self, field):
        return [each for message in self.events for each in getattr(message, field)]


@asynccontextmanager
async def owner_seat(redis_url, **options):
    async with connect(
        load_settings(redis=redis_url, **options), "queue-owner", load_profiles(None).fingerprint
    ) as bus:
        seat = Seat(bus)
        await seat.new_epoch()
        yield seat
