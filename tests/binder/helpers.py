import asyncio
from contextlib import asynccontextmanager

from berth.api.kinds import KINDS
from berth.owner.messages import PodRef
from berth_workers.binder.binder import Binder
from berth_workers.kube.client import connect
from tests.kube.helpers import WIDGETS, until
from tests.support.builders import key


def ref(stored):
    meta = stored["metadata"]
    return PodRef(key(stored), meta["uid"], "" if stored["spec"].get("nodeName") else meta["resourceVersion"], "berth")


@asynccontextmanager
async def binding(kubeconfig, **options):
    """A running binder, with the refusals that it has sent in `failures`. Its events are written by the end."""
    async with connect(kubeconfig) as kube, asyncio.TaskGroup() as tasks:
        binder = Binder(kube, (*KINDS, WIDGETS), **options)
        binder.kube, binder.failures = kube, []
        binder.on_failure = binder.failures.append
        ticking = tasks.create_task(binder.run())
        yield binder
        await binder.flush(60)
        ticking.cancel()


def carry_out(cluster, *batches, kubeconfig=None):
    """Each batch ends before the next is given. Returns the failures."""

    async def main():
        async with binding(kubeconfig or cluster.kubeconfig) as binder:
            for orders in batches:
                await settle(binder, orders)
        return binder.failures

    return asyncio.run(main())


async def settle(binder, orders):
    ended = []
    binder.submit(orders, lambda: ended.append(True))
    await until(lambda: len(ended) == len(orders), "every order to end")


def events(cluster):
    found = [each for each in cluster.list("Event", "default") if each["involvedObject"]["kind"] == "Pod"]
    return sorted((each["involvedObject"]["name"], each["type"], each["reason"], each["message"]) for each in found)
