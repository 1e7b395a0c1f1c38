import asyncio

import pytest

from berth.owner.messages import Bind, Failure, LogEntry, PodRef
from berth_workers.bus import connection
from berth_workers.bus import desk as desk_module
from berth_workers.bus import events as events_module
from berth_workers.bus.epochs import EpochEnded
from berth_workers.bus.events import EventWriter
from berth_workers.bus.orders import OrderReader
from tests.bus.rig import begin, collect, eventually, on_a_loop, owning, seat
from tests.support.builders import node, records

NODES = records(*(node(f"n{i}") for i in range(1200)))


def binds(count):
    return [Bind(PodRef(f"default/p{i}", f"uid-{i}", "1", "berth"), "n1") for i in range(count)]


@on_a_loop
async def test_events_arrive_in_order_with_their_marks_last(redis_url):
    async with owning(redis_url) as (_, desk), seat(redis_url, "informer") as bus:
        async with EventWriter(bus, desk.epoch, ["nodes"]) as writer:
            await writer.publish(NODES, listed=["nodes"])
        got = await collect(desk, "events", lambda found: found and found[-1].closing)
    assert [each.sequence for each in got] == list(range(1, len(got) + 1))
    assert [record for each in got for record in each.records] == NODES
    assert [each.records[-1] for each in got if each.listed] == [NODES[-1]]


@on_a_loop
async def test_records_that_may_wait_go_ahead_in_the_next_message(redis_url, monkeypatch):
    monkeypatch.setattr(events_module, "LONGEST_HOLD", 600)
    async with owning(redis_url) as (bus, desk), EventWriter(bus, desk.epoch, ["nodes"]) as writer:
        await writer.publish(NODES[:2], may_wait=True)
        await writer.publish(NODES[2:3])
        await writer.publish(NODES[3:4], may_wait=True)
        await writer.publish(NODES[4:100], may_wait=True)  # too many to hold
        got = await collect(desk, "events", lambda found: sum(len(each.records) for each in found) == 100)
    assert [list(each.records) for each in got if each.records] == [NODES[:3], NODES[3:100]]


@on_a_loop
async def test_records_that_may_wait_go_alone_if_nothing_follows(redis_url):
    async with owning(redis_url) as (bus, desk), EventWriter(bus, desk.epoch, ["nodes"]) as writer:
        for record in NODES[:2]:
            await writer.publish([record], may_wait=True)
            got = await collect(desk, "events", lambda found: any(each.records for each in found))
            assert [each.records for each in got if each.records] == [(record,)]


@on_a_loop
async def test_an_informer_waits_for_an_owner_that_lags(redis_server, monkeypatch):
    monkeypatch.setattr(events_module, "BACKLOG", 2)
    monkeypatch.setattr(events_module, "RECORDS_PER_MESSAGE", 100)
    async with owning(redis_server.url) as (bus, desk), EventWriter(bus, desk.epoch, ["nodes"]) as writer:
        publishing, received = asyncio.create_task(writer.publish(NODES)), []
        while len(received) < len(NODES):
            received += [record for each in (await desk.read(1)).events for record in each.records]
            assert await bus.redis.xlen(bus.keys.of(desk.epoch.id).events) <= 2
            await desk.append_log()
        await publishing
    assert received == NODES


@on_a_loop
async def test_a_frozen_redis_counts_as_away_and_the_write_lands_once(redis_server, monkeypatch, caplog):
    monkeypatch.setattr(connection, "SOCKET_TIMEOUT", 0.5)
    async with owning(redis_server.url) as (bus, desk):
        with redis_server.paused():
            ordering = asyncio.create_task(desk.order(binds(1)))
            await eventually(lambda: "no answer within 0.5 s" in caplog.text)
        await ordering
        assert await bus.redis.xlen(bus.keys.of(desk.epoch.id).orders) == 1


@on_a_loop
async def test_a_second_informer_for_a_kind_stands_by(redis_url, caplog):
    caplog.set_level("INFO", "berth_workers")
    async with owning(redis_url) as (first, desk), seat(redis_url, "informer") as second:
        await EventWriter(first, desk.epoch, ["nodes"]).__aenter__()
        standby = asyncio.create_task(EventWriter(second, desk.epoch, ["pods", "nodes"]).__aenter__())
        await eventually(lambda: "another informer publishes nodes" in caplog.text)
        assert not standby.done()
        async with seat(redis_url, "informer") as third, EventWriter(third, desk.epoch, ["pods"]):
            greeted = await collect(desk, "events", lambda found: any(each.resources == ("pods",) for each in found))
        assert second.presence.id not in {each.source for each in greeted}


@on_a_loop
async def test_a_new_epoch_fences_the_old_one_and_clears_it_away(redis_url):
    async with owning(redis_url) as (bus, old), EventWriter(bus, old.epoch, ["nodes"]) as writer:
        await old.order(binds(1))
        await begin(bus, 2)
        reader = OrderReader(bus, old.epoch)
        for attempt in (old.order(binds(1)), old.append_log(), writer.publish(NODES), reader.read(), begin(bus, 2)):
            with pytest.raises(EpochEnded):
                await attempt
        assert await bus.redis.keys(f"*{old.epoch.id}*") == []


@on_a_loop
async def test_the_owner_notices_a_lost_tail(redis_server):
    async with owning(redis_server.url) as (bus, desk):
        await bus.redis.save()
        await desk.append_log([LogEntry(position=1, records=())])
        redis_server.restart()
        with pytest.raises(EpochEnded, match="lost its latest writes"):
            await desk.append_log()


@on_a_loop
async def test_a_write_whose_answer_was_lost_is_not_made_twice(redis_url, monkeypatch):
    async with owning(redis_url) as (bus, desk):
        once = bus.run

        async def twice(*arguments):
            await once(*arguments)
            return await once(*arguments)

        monkeypatch.setattr(bus, "run", twice)
        await desk.append_log([LogEntry(position=1, records=())])
        await desk.order(binds(1))
        async with EventWriter(bus, desk.epoch, ["nodes"]) as writer:
            await writer.publish(NODES[:1])
        got = await collect(desk, "events", lambda found: found and found[-1].closing)
    assert desk.orders_waiting == 1
    assert [each.sequence for each in got] == list(range(1, len(got) + 1))


@on_a_loop
async def test_unfinished_orders_pass_to_another_binder_and_finished_ones_leave(redis_url):
    orders = binds(100)
    async with owning(redis_url) as (_, desk):
        await desk.order(orders)
        async with seat(redis_url, "binder") as bus:
            reader = OrderReader(bus, desk.epoch)
            done, left = await reader.read()
            await reader.finish(done)
        assert [*done.orders, *left.orders] == orders
        async with seat(redis_url, "binder") as bus:
            reader = OrderReader(bus, desk.epoch)
            assert await reader.read() == [left]
            failure = Failure(order=left.orders[0], status=403, message="denied")
            await reader.fail([failure])
            await reader.finish(left)
        assert (await collect(desk, "replies", bool))[0].failures == (failure,)
        await desk.append_log()
        assert desk.orders_waiting == 0


@on_a_loop
async def test_orders_that_nobody_takes_end_the_epoch(redis_url, monkeypatch):
    monkeypatch.setattr(desk_module, "MAX_ORDER_MESSAGES", 3)
    async with owning(redis_url) as (_, desk):
        with pytest.raises(EpochEnded, match="piling up"):
            await desk.order(binds(300))


@on_a_loop
async def test_a_role_works_in_each_epoch_that_matches_it(redis_url, caplog):
    story = []

    async def work(epoch):
        try:
            story.append(f"began {epoch.number}")
            await asyncio.Future()
        finally:
            story.append(f"ended {epoch.number}")

    async with seat(redis_url, "informer", "same") as bus, owning(redis_url) as (owner, _):
        role = asyncio.create_task(bus.each_epoch(work))
        await eventually(lambda: story)
        async with seat(redis_url, "queue-owner", "other") as stranger:
            await begin(stranger, 2)
            await eventually(lambda: "give every role the same --config" in caplog.text)
        await begin(owner, 3)
        await eventually(lambda: len(story) == 3)
        assert story == ["began 1", "ended 1", "began 3"]
        role.cancel()


@on_a_loop
async def test_no_cancellation_is_lost_inside_a_call(redis_url):
    async with seat(redis_url, "binder") as bus:

        async def busy():
            while True:
                await bus.latest()

        for turns in range(40):
            task = asyncio.create_task(busy())
            await bus.latest()
            for _ in range(turns):
                await asyncio.sleep(0)
            task.cancel()
            await asyncio.wait([task], timeout=10)
            assert task.cancelled()
