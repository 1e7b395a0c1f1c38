"""The wait from creation to bind, while `mixed` pods arrive at a steady rate and earlier ones finish."""

import asyncio
import contextlib
import itertools
import statistics
import time
from typing import NamedTuple

import uvloop

from tests.benchmarks import workloads
from tests.benchmarks.bench_races import kube_scheduler_rate, workload
from tests.benchmarks.direct_feed import DirectFeed, as_stored
from tests.benchmarks.race import BERTH, CEILING, KUBE_SCHEDULER, PATIENCE, launched, standing
from tests.benchmarks.report import against, table
from tests.benchmarks.traffic import Traffic, name_of, paced

_DIRECT = "etcd"
_SECONDS = 20
_ROUNDS = 3
"""At half rate the two take turns, since both cores are then so busy that any other work doubles the waits."""
_LIFE_SHARE = 0.25
"""A pod finishes after this share of the run, so for most of it pods leave as fast as they come."""


class Waits(NamedTuple):
    arrivals_per_s: float
    median_ms: float
    p99_ms: float
    behind_s: float
    """From when the last pod was due to the last bind."""
    own_lag_s: float
    """The part of that after the API server had accepted the last pod."""


class Run(NamedTuple):
    contender: str
    load: float
    """Times kube-scheduler's top rate."""
    feed: str = "API server"


def main(small):
    top, cluster_load = kube_scheduler_rate(small), workload("mixed", small)
    theirs, ours = Run(KUBE_SCHEDULER, 0.5), Run(BERTH, 0.5)
    # On few cores the load itself can fill the API server. The blind client shows that, and the direct feed avoids it.
    doubled = [Run(BERTH, 2), Run(BERTH, 2, _DIRECT)]
    rounds = {}
    for run in [*[theirs, ours] * _ROUNDS, Run(CEILING, 2), *doubled, Run(KUBE_SCHEDULER, 2, _DIRECT)]:
        rounds.setdefault(run, []).append(_on_fresh_cluster(run, cluster_load, run.load * top))
    runs = {run: Waits(*map(statistics.median, zip(*each, strict=True))) for run, each in rounds.items()}
    header = ["scheduler", "times kube-scheduler's top rate", "fed through", "arrivals/s", "median, ms", "p99, ms"]
    table([*header, "behind, s", "after the last creation, s"], [[*run, *waits] for run, waits in runs.items()])
    against("times kube-scheduler's median", runs[ours].median_ms / runs[theirs].median_ms, at_most=2)
    against("times kube-scheduler's 99th percentile", runs[ours].p99_ms / runs[theirs].p99_ms, at_most=1)
    for run in doubled:
        print(f"At twice kube-scheduler's top rate, fed through {run.feed}:")
        against("share of the pods that arrived on time", runs[run].arrivals_per_s / (2 * top), at_least=0.95)
        against("seconds behind", runs[run].behind_s, at_most=1)


def _on_fresh_cluster(run, cluster_load, rate):
    nodes = len(cluster_load.nodes)
    pods = sorted(workloads.build("mixed", nodes, min(int(rate * _SECONDS), 2 * nodes)).pending, key=name_of)
    stored = as_stored(pods) if run.feed == _DIRECT else None
    with standing(cluster_load) as cluster, launched(run.contender, cluster):
        if run.contender != CEILING:  # start-up is the races' matter
            cluster.create(workloads.pod("first"))
            cluster.wait_until(lambda: cluster.scheduled_condition("first"), "the first bind", PATIENCE)
        homes = itertools.cycle(map(name_of, cluster_load.nodes)) if run.contender == CEILING else None
        return uvloop.run(_measure(cluster, pods, rate, homes, stored))


async def _measure(cluster, pods, rate, homes=None, stored=None):
    """With `homes`, this client is the ceiling: it binds each pod blindly as it is made, and writes its event."""
    by_name, sent, created, bound = {name_of(pod): pod for pod in pods}, {}, [], {}

    async def create(pod):
        sent[name_of(pod)] = time.monotonic()
        await feed.create(pod)
        created.append(time.monotonic())
        if homes:
            await traffic.bind(pod, next(homes))
            await traffic.announce(pod, "Scheduled")

    async def arrive():
        async for pod in paced(pods, rate):
            tasks.create_task(create(pod))

    async def finish(pod):
        await asyncio.sleep(_LIFE_SHARE * len(pods) / rate)
        if len(bound) < len(pods):
            await feed.delete(pod)

    async with (
        Traffic(cluster) as traffic,
        DirectFeed(cluster, stored) if stored else contextlib.nullcontext(traffic) as feed,
        traffic.watch_bound_pods() as changes,
        asyncio.TaskGroup() as tasks,
    ):
        tasks.create_task(arrive())
        async with asyncio.timeout(len(pods) / rate + PATIENCE):
            async for change, name in changes:
                if change == "ADDED":
                    bound[name] = time.monotonic()
                    if len(bound) == len(pods):
                        break
                    tasks.create_task(finish(by_name[name]))
    percentiles = statistics.quantiles([1000 * (bound[name] - sent[name]) for name in bound], n=100, method="inclusive")
    arrivals = len(pods) / (created[-1] - min(sent.values()))
    last = max(bound.values())
    return Waits(arrivals, percentiles[49], percentiles[98], last - max(sent.values()), last - created[-1])
