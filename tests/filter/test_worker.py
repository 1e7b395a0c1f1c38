"""A real `berth filter`, with this process as its owner."""

import pytest

from berth.owner.messages import LogEntry
from berth.planner.plan import Task
from berth.plugins.config import load_profiles
from berth_workers.bus.epochs import EpochEnded
from tests.bus.rig import begin, collect, eventually, on_a_loop, owning
from tests.support.builders import node, pinned_to, pod, records

FINGERPRINT = load_profiles(None).fingerprint


def entry(position):
    return LogEntry(position=position, records=tuple(records(node(f"n{position}"))))


async def places(desk, position, on):
    """Those of the nodes `on` that the worker finds."""
    units = tuple(records(*(pod(name, affinity=pinned_to(name)) for name in on)))
    await desk.assign(Task(epoch=desk.epoch.number, number=position, position=position, units=units))
    (reply,) = await collect(desk, "replies", bool)
    return [placement.node for decision in reply.plan.decisions for placement in decision.placements]


async def workers(bus):
    return [each for each in await bus.members() if each.role == "filter"]


async def checkpoint(desk, position):
    await desk.save_checkpoint(position, [record for at in range(1, position + 1) for record in entry(at).records])


@on_a_loop
async def test_a_new_worker_starts_from_the_checkpoint_and_forgets_an_old_epoch(redis_url, berth):
    async with owning(redis_url, FINGERPRINT) as (bus, desk):
        for position in (1, 2, 3):
            await desk.append_log([entry(position)])
            await checkpoint(desk, position)
        await desk.append_log([entry(4)])
        assert await bus.redis.xlen(bus.keys.of(desk.epoch.id).log) == 2
        worker = berth("filter", "--redis", redis_url)
        assert await places(desk, 4, on=["n1", "n4", "n5"]) == ["n1", "n4"]

        desk = await begin(bus, 2)
        await desk.append_log([entry(1)])
        assert await places(desk, 1, on=["n1", "n4"]) == ["n1"]
        assert worker.stop() == 0
        assert await workers(bus) == []


@pytest.mark.parametrize("shown_by", ["the next entry", "a task"])
@on_a_loop
async def test_a_worker_that_is_trimmed_past_reloads_or_asks_for_a_new_epoch(redis_url, berth, shown_by):
    async with owning(redis_url, FINGERPRINT) as (_, desk):
        berth("filter", "--redis", redis_url)
        await desk.append_log([entry(1)])
        assert await places(desk, 1, on=["n1"]) == ["n1"]

        await checkpoint(desk, 2)
        await desk.append_log([entry(3)])  # The worker never sees entry 2.
        assert await places(desk, 3, on=["n2", "n3"]) == ["n2", "n3"]

        async def refused():
            try:
                await desk.append_log()
            except EpochEnded:
                return True

        # Entry 4 is lost, and no checkpoint holds it.
        if shown_by == "the next entry":
            await desk.append_log([entry(5)])
        else:
            await desk.assign(Task(epoch=1, number=4, position=4, units=()))
        await eventually(refused)


@on_a_loop
async def test_a_worker_that_differs_takes_no_task_and_says_why(redis_url, berth):
    async with owning(redis_url, "another-configuration") as (bus, desk):
        await desk.assign(Task(epoch=1, number=1, position=0, units=()))
        worker = berth("filter", "--redis", redis_url)

        async def objecting():
            return [each for each in await workers(bus) if "configuration or the plugins differ" in each.unready]

        (member,) = await eventually(objecting)
        assert (member.epoch, member.figures["tasks"]) == ("", 0)
        assert "taking no work" in worker.log()


@on_a_loop
async def test_a_worker_waits_for_a_redis_that_is_not_there_yet(redis_server, berth):
    redis_server.stop()
    worker = berth("filter", "--redis", redis_server.url)
    worker.wait_until(lambda: worker.family()[0].cmdline()[0] == "berth filter", "the worker to start")
    redis_server.start()
    async with owning(redis_server.url, FINGERPRINT) as (_, desk):
        await desk.append_log([entry(1)])
        assert await places(desk, 1, on=["n1"]) == ["n1"]
