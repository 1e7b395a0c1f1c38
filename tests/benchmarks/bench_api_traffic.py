"""CPU that the informer and the binder spend on each pod, beside the API server's."""

import asyncio
import gc
import itertools
import multiprocessing
import time

import psutil
import uvloop
from pydantic import TypeAdapter

from berth.owner.messages import Bind
from berth.state.records import Record
from berth_workers.binder.binder import Binder
from berth_workers.concurrency import first_of
from berth_workers.informer.follower import Follower
from berth_workers.informer.ledger import Ledger
from berth_workers.kube.client import connect
from tests.benchmarks.report import against, table
from tests.benchmarks.workloads import build
from tests.binder.helpers import ref
from tests.kube.helpers import BY_NAME
from tests.support.control_plane import ControlPlane


async def _inform(kubeconfig, count, results):
    """Seconds to list the pods, and then to see them bound. Records are serialised, but go to no Redis."""
    records_as_json, clock, all_bound, bound = TypeAdapter(list[Record]).dump_json, [], asyncio.Event(), 0

    class Outlet:
        async def publish(self, records=(), listed=(), **_):
            nonlocal bound
            records_as_json(list(records))
            bound += sum(bool(each.node) for each in records)
            if listed:
                clock.append(time.thread_time())
                results.put(clock[0] - began)
            if bound == count:
                all_bound.set()

    async with connect(kubeconfig) as kube:
        gc.freeze()
        began = time.thread_time()
        await first_of(Follower(kube, BY_NAME["Pod"], Ledger("pods"), Outlet(), set()).run(), all_bound.wait())
    results.put(time.thread_time() - clock[0])


def _informer(*arguments):
    uvloop.run(_inform(*arguments))


async def _bind(cluster, pods):
    """Our seconds and the servers', for the binds and then for their events."""

    def clocks():
        servers = (psutil.Process(each.pid).cpu_times()[:2] for each in (cluster.apiserver, cluster.etcd))
        return time.thread_time(), sum(map(sum, servers))

    async with connect(cluster.kubeconfig) as kube:
        gc.freeze()
        binder, orders, readings = Binder(kube), [Bind(ref(each), "n1") for each in pods], [clocks()]
        binder.submit(orders)
        while binder.urgent.backlog.size:
            await asyncio.sleep(0.02)
        readings.append(clocks())
        await binder.flush(600)
        readings.append(clocks())
    return [(end[0] - start[0], end[1] - start[1]) for start, end in itertools.pairwise(readings)]


def main(small):
    count, processes = 400 if small else 4000, multiprocessing.get_context("spawn")
    results = processes.Queue()
    with ControlPlane() as cluster:
        pods = cluster.create_all(build("mixed", count, count, 1).pending)
        processes.Process(target=_informer, args=(cluster.kubeconfig, count, results), daemon=True).start()
        listing = results.get(timeout=120)
        binds, events = uvloop.run(_bind(cluster, pods))
        watching = results.get(timeout=120)
    steps = {"list": (listing, None), "watch": (watching, None), "bind": binds, "event": events}
    rows = [[step, *(seconds and 1000 * seconds / count for seconds in pair)] for step, pair in steps.items()]
    table(["step", "Berth, ms a pod", "API server and etcd, ms a pod"], rows)
    against(
        "the CPU of a bind and its echo, as a share of the servers'", (binds[0] + watching) / binds[1], at_most=0.33
    )
