import asyncio

from berth.api.kinds import KINDS
from tests.kube.helpers import account, kubeconfig
from tests.kube.owner_seat import owner_seat
from tests.support.builders import node, pod
from tests.support.processes import free_port, run_berth

RESOURCES = sorted(kind.resource for kind in KINDS)


def test_informers_that_split_the_kinds_list_afresh_in_every_epoch(cluster, redis_url, berth):
    cluster.create_all([node("ours", labels={"pool": "a"}), node("theirs"), pod("a")])
    common = ("informer", "--kubeconfig", cluster.kubeconfig, "--redis", redis_url, "--node-selector", "pool=a")
    berth(*common, "--kinds", "pods")
    berth(*common, "--kinds", ",".join(each for each in RESOURCES if each != "pods"))

    async def main():
        async with owner_seat(redis_url) as seat:
            for _ in range(2):
                await seat.read_until(lambda: sorted(seat.all("listed")) == RESOURCES)
                found = {each.key: each for each in seat.all("records") if each.kind in ("Node", "Pod")}
                assert sorted(found) == ["default/a", "ours", "theirs"]
                assert [found[each].allocatable["pods"] for each in ("ours", "theirs")] == ["110", "0"]
                await seat.new_epoch()

    asyncio.run(main())


def test_a_missing_permission_ends_the_informer_though_no_owner_leads(cluster, redis_url):
    file = cluster.kubeconfig_for(account(cluster)[1])
    [line] = run_berth("informer", "--kubeconfig", file, "--redis", redis_url, expect=2).stderr.splitlines()
    assert 'cannot list resource "nodes"' in line


def test_an_unreachable_server_is_one_line(cluster, redis_url):
    address = f"https://127.0.0.1:{free_port()}"
    done = run_berth("informer", "--kubeconfig", kubeconfig(cluster, server=address), "--redis", redis_url, expect=2)
    [line] = done.stderr.splitlines()
    assert address in line
