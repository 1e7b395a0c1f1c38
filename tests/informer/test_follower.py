import asyncio
from contextlib import asynccontextmanager

import pytest

from berth.state.records import Deleted
from berth_workers.informer import follower
from berth_workers.informer.follower import Follower
from berth_workers.informer.ledger import Ledger
from berth_workers.kube.client import connect
from berth_workers.kube.errors import ApiError
from berth_workers.telemetry.health import Progress
from tests.kube.helpers import BY_NAME, WIDGETS, Wire, account, until, widget, widget_crd
from tests.support.builders import container, pod


@pytest.fixture(autouse=True)
def _own_health(monkeypatch):
    monkeypatch.setattr(follower, "progress", Progress())
    monkeypatch.setattr(follower, "DISCOVERY_SECONDS", 0.1)


class Mirror:
    """Holds what a reader of the events would. `marks` has the keys that it held at each mark."""

    def __init__(self):
        self.objects, self.records, self.marks = {}, [], []

    async def publish(self, records=(), may_wait=False, **marks):
        self.records += records
        for record in records:
            if isinstance(record, Deleted):
                del self.objects[record.key]
            else:
                self.objects[record.key] = record
        self.marks += [(mark, sorted(self.objects)) for mark, resources in marks.items() if resources]

    async def shows(self, *names):
        await until(lambda: sorted(self.objects.copy()) == [f"default/{name}" for name in names], names)

    async def marked(self, mark):
        await until(lambda: self.marks and self.marks[-1][0] == mark, mark)
        return [key.removeprefix("default/") for key in self.marks[-1][1]]


@asynccontextmanager
async def following(kubeconfig, kind=BY_NAME["Pod"]):
    mirror = Mirror()
    async with connect(kubeconfig) as kube, asyncio.TaskGroup() as tasks:
        task = tasks.create_task(Follower(kube, kind, Ledger(kind.resource), mirror, set()).run())
        await mirror.marked("listed")
        yield mirror
        task.cancel()


def test_a_pods_life_is_followed_without_its_secrets(cluster):
    secret = container(env=[{"name": "KEY", "value": "s3cret"}], args=["s3cret"])
    cluster.create(pod("a", containers=[secret], metadata={"annotations": {"note": "s3cret"}}))

    async def main():
        async with following(cluster.kubeconfig) as mirror:
            assert await mirror.marked("listed") == ["a"]
            cluster.bind("a", "n1")
            cluster.patch("Pod", "a", {"status": {"phase": "Running"}}, subresource="status")
            cluster.patch("Pod", "a", {"status": {"phase": "Failed"}}, subresource="status")
            await mirror.shows()
            return mirror.records

    pending, bound, gone = asyncio.run(main())
    assert (pending.node, bound.node, gone) == ("", "n1", Deleted(of_kind="Pod", key="default/a"))
    assert "s3cret" not in repr((pending, bound))


def test_a_broken_watch_resumes_and_is_behind_until_it_has_what_it_missed(cluster):
    cluster.create(pod("a"))

    async def main(wire):
        async with following(wire.kubeconfig) as mirror:
            wire.down = True
            wire.cut()
            await mirror.marked("behind")
            cluster.create(pod("brief"))
            cluster.delete("Pod", "brief")
            cluster.create(pod("b"))
            wire.down = False
            await mirror.marked("caught_up")
            await mirror.shows("a", "b")
            assert "default/brief" in [each.key for each in mirror.records]  # No list would have shown it.

    with Wire(cluster) as wire:
        asyncio.run(main(wire))


def test_after_a_restart_the_expired_watch_is_made_good_by_a_list(cluster, caplog):
    cluster.create_all([pod("gone"), pod("reborn", node="n1"), pod("same", node="n1")])

    async def main(wire):
        async with following(wire.kubeconfig) as mirror:
            wire.down = True
            wire.cut()
            cluster.delete("Pod", "gone")
            cluster.delete("Pod", "reborn")
            reborn = cluster.create(pod("reborn", node="n1"))
            cluster.restart()
            wire.down = False
            assert await mirror.marked("caught_up") == ["reborn", "same"]
            assert mirror.objects["default/reborn"].uid == reborn["metadata"]["uid"]
            assert [each.key for each in mirror.records].count("default/same") == 1

    with Wire(cluster) as wire:
        asyncio.run(main(wire))
    assert ": 410 " in caplog.text


def test_a_kind_is_followed_from_when_its_crd_comes_until_it_goes(cluster):
    async def main():
        async with following(cluster.kubeconfig, WIDGETS) as mirror:
            await asyncio.to_thread(cluster.install_crd, widget_crd())
            await asyncio.to_thread(cluster.create, widget("w"))
            await mirror.shows("w")
            cluster.delete("CustomResourceDefinition", "widgets.example.test")
            await mirror.shows()
            await until(lambda: not cluster.get("CustomResourceDefinition", "widgets.example.test"))
            await until(lambda: mirror.marks[-1][0] != "behind")

    asyncio.run(main())


def test_a_missing_permission_ends_the_informer_unless_the_kind_is_optional(cluster, caplog):
    kubeconfig = cluster.kubeconfig_for(account(cluster)[1])

    async def main():
        async with following(kubeconfig, BY_NAME["DeviceClass"]):
            assert "going on without deviceclasses" in caplog.text
        async with connect(kubeconfig) as kube:
            await Follower(kube, BY_NAME["Node"], Ledger("nodes"), Mirror(), set()).run()

    with pytest.raises(ApiError, match='cannot list resource "nodes"'):
        asyncio.run(main())
