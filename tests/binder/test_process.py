import asyncio

from berth.owner.messages import Bind, Evict, Patch
from tests.binder.helpers import events, ref
from tests.kube.helpers import account
from tests.kube.owner_seat import owner_seat
from tests.support.builders import pod
from tests.support.processes import run_berth


def orders_left(seat, redis_server):
    with redis_server.client() as client:
        return client.xlen(seat.bus.keys.of(seat.desk.epoch.id).orders)


def test_orders_are_carried_out_refusals_answered_and_events_flushed_at_the_end(cluster, redis_server, berth):
    stale, *fresh = map(ref, cluster.create_all(pod(f"p{n}") for n in range(201)))
    refused = Patch("nodes", "absent", {"metadata": {"labels": {"a": "b"}}})

    async def main():
        async with owner_seat(redis_server.url) as seat:
            await seat.desk.order([Bind(stale, "n1")])
            await seat.new_epoch()
            process = berth("binder", "--kubeconfig", cluster.kubeconfig, "--redis", redis_server.url)
            await seat.desk.order([refused])
            await seat.read_until(lambda: seat.replies)
            await seat.desk.order([Bind(each, "n1") for each in fresh])
            await seat.read_until(lambda: not orders_left(seat, redis_server))
            assert process.stop() == 0
            return seat.replies

    [reply] = asyncio.run(main())
    assert [(each.order, each.status) for each in reply.failures] == [(refused, 404)]
    assert sorted(cluster.placements()) == sorted(each.key for each in fresh)
    assert len(events(cluster)) == 200


def test_in_shadow_mode_nothing_is_written(cluster, redis_server, berth):
    cluster.create_all([pod("a"), pod("b", node="n1")])
    before = cluster.list("Pod")
    berth("binder", "--kubeconfig", cluster.kubeconfig, "--redis", redis_server.url, env={"BERTH_SHADOW": "1"})

    async def main():
        async with owner_seat(redis_server.url, shadow=True) as seat:
            await seat.desk.order([Bind(ref(before[0]), "n1"), Evict(ref(before[1]), "n1", None)])
            await seat.read_until(lambda: not orders_left(seat, redis_server))

    asyncio.run(main())
    assert (cluster.list("Pod"), events(cluster)) == (before, [])


def test_a_missing_permission_is_one_line(cluster, redis_url):
    file = cluster.kubeconfig_for(account(cluster)[1])
    [line] = run_berth("binder", "--kubeconfig", file, "--redis", redis_url, expect=2).stderr.splitlines()
    assert "no permission to create pods/binding" in line
