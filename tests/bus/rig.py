"""The bus on a real Redis, with this process in every seat."""

import asyncio
import contextlib
import functools

from berth_workers.bus.client import connect
from berth_workers.bus.desk import Desk
from berth_workers.bus.tasks import celery_app
from berth_workers.settings import Settings


def on_a_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


def seat(url, role, fingerprint="", **settings):
    return connect(Settings(redis=url, **settings), role, fingerprint)


async def begin(bus, number):
    return await Desk.begin(bus, celery_app(bus.settings, bus.presence.stamp), number)


@contextlib.asynccontextmanager
async def owning(url, fingerprint="same"):
    """Yields the owner's bus, and its desk in epoch 1."""
    async with seat(url, "queue-owner", fingerprint) as bus:
        yield bus, await begin(bus, 1)


async def eventually(condition):
    async with asyncio.timeout(60):
        while not (result := await found if asyncio.iscoroutine(found := condition()) else found):
            await asyncio.sleep(0.02)
    return result


async def collect(desk, kind, enough):
    """Read `events` or `replies` until `enough` is true of them."""
    found = []
    async with asyncio.timeout(60):
        while not enough(found):
            found += getattr(await desk.read(0.5), kind)
    return found
