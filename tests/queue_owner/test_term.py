"""The owner's loop on a real Redis, with this process as informer."""

import asyncio
import contextlib

import pytest

from berth.api.kinds import KINDS
from berth.owner.core import Owner
from berth.owner.settings import OwnerSettings
from berth.plugins.config import load_profiles
from berth.state.records import Deleted
from berth_workers.bus.epochs import EpochEnded
from berth_workers.bus.events import EventWriter
from berth_workers.bus.keys import queue_key
from berth_workers.bus.messages import Events, Stamp
from berth_workers.queue_owner import term
from berth_workers.queue_owner.journal import Journal
from berth_workers.queue_owner.sources import Sources
from berth_workers.telemetry.health import progress
from tests.bus.rig import eventually, on_a_loop, owning, seat
from tests.support.builders import node, pod, records

EVERYTHING = [kind.resource for kind in KINDS]


@contextlib.asynccontextmanager
async def running(url):
    async with (
        owning(url) as (bus, desk),
        seat(url, "filter") as worker,
        EventWriter(bus, desk.epoch, EVERYTHING) as events,
    ):
        worker.presence.works_in(desk.epoch.id)
        owner = Owner(load_profiles(None), OwnerSettings(), epoch=1)
        task = asyncio.create_task(term.Term(term.Shell(bus, Journal(), str), desk, owner).run([]))
        try:
            yield bus, desk, owner, events
        finally:
            task.cancel()
            progress.clear("owner")
            with contextlib.suppress(asyncio.CancelledError):
                await task


@on_a_loop
async def test_nothing_is_planned_from_half_a_listing_or_while_a_watch_is_behind(redis_url):
    async with running(redis_url) as (bus, desk, owner, events):

        def tasks():
            return bus.redis.llen(queue_key(bus.keys, desk.epoch.stamp))

        await events.publish(records(node("n1"), pod("gone")), listed=set(EVERYTHING) - {"services"})
        await eventually(lambda: "listing of services" in progress.unready)
        await events.publish([Deleted(of_kind="Pod", key="default/gone")], listed=["services"])
        await eventually(lambda: owner.position and owner.workers)
        await events.publish(behind=["nodes"])
        await events.publish(records(pod("web")))
        await eventually(lambda: len(owner.queue) == 1 and "nodes is behind" in progress.unready)
        assert await tasks() == 0
        await events.publish(caught_up=["nodes"])
        assert await eventually(tasks) == 1


@on_a_loop
async def test_redis_stays_bounded_under_churn(redis_url, monkeypatch):
    monkeypatch.setattr(term, "FEWEST_RECORDS_PER_CHECKPOINT", 10)
    async with running(redis_url) as (bus, desk, owner, events):
        await events.publish(listed=EVERYTHING)
        for turn in range(1, 61):
            await events.publish([*records(node(f"n{turn}")), Deleted(of_kind="Node", key=f"n{turn - 1}")])
            await eventually(lambda turn=turn: owner.position >= turn)
        keys = bus.keys.of(desk.epoch.id)
        assert await bus.redis.xlen(keys.log) <= 13
        async with asyncio.timeout(10):  # What has been read goes with the next write to the log, or the next tick.
            while await bus.redis.xlen(keys.events) > 3:
                await asyncio.sleep(0.01)
        assert await bus.redis.llen(keys.checkpoint) == 1


def test_a_gap_a_farewell_or_a_long_silence_ends_the_epoch():
    def events(sequence, **marks):
        return Events(epoch=1, stamp=Stamp("1", ""), source="a", sequence=sequence, **marks)

    sources = Sources(["pods"], patience=6)
    sources.hear(events(1, listed=("pods",)), now=100)
    assert (sources.obstacle(asked=101), sources.obstacle(asked=104)) == ("", "informer a is silent")
    with pytest.raises(EpochEnded, match="silent"):
        sources.obstacle(asked=107)
    with pytest.raises(EpochEnded, match="lost"):
        sources.hear(events(3), now=101)
    with pytest.raises(EpochEnded, match="stopped"):
        sources.hear(events(2, closing=True), now=101)
