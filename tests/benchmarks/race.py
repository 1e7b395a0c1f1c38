"""Times schedulers draining the same backlog through a real API server."""

import asyncio
import contextlib
import time
from dataclasses import dataclass

import uvloop

from tests.benchmarks.audit import violations
from tests.benchmarks.report import against, table
from tests.benchmarks.traffic import Traffic, for_each, name_of
from tests.support.control_plane import ControlPlane
from tests.support.processes import start_berth
from tests.support.redis_server import RedisServer

CEILING, KUBE_SCHEDULER, BERTH = CONTENDERS = ("ceiling", "kube-scheduler", "berth")
PATIENCE = 90
"""Seconds without a bind before a run is given up."""
_EVENTS_SETTLE = 2


@dataclass
class Result:
    """Times are seconds from launch. Work starts at the first bind, or at the first eviction if there are any."""

    pods: int
    start: float
    last_bind: float
    last_event: float | None
    cpu_seconds: float
    cpu_seconds_with_events: float
    memory_mib: float

    @property
    def rate(self):
        return self.pods / (self.last_bind - self.start)

    @property
    def rate_with_events(self):
        return self.last_event and self.pods / (self.last_event - self.start)


@contextlib.contextmanager
def standing(workload):
    """A cluster that holds everything but the pending pods, and that `wipe` returns to that state.

    Give each timed run its own: after every wipe, etcd spends more on each request.
    """
    with ControlPlane() as cluster:
        cluster.create_all(workload.surroundings)
        cluster.create_all(workload.nodes + workload.running)
        cluster.keep()
        yield cluster


@contextlib.contextmanager
def launched(contender, cluster, variables=None):
    """Run a scheduler on its default settings, and give the processes whose CPU and memory count."""
    if contender == CEILING:
        yield []
    elif contender == KUBE_SCHEDULER:
        connection = {"kubeconfig": str(cluster.kubeconfig), **(variables or {})}
        with cluster.kube_scheduler(**{"clientConnection": connection} if variables else {}) as scheduler:
            yield [scheduler]
    else:
        options = ["--kubeconfig", cluster.kubeconfig, "--scheduler-name", "default-scheduler"]
        with RedisServer() as redis, start_berth("run", *options, "--redis", redis.url, env=variables) as scheduler:
            yield [scheduler, redis.process]


async def bind_blindly(traffic, workload, width=64):
    """The ceiling: no watch, no decision and no event, only the API server's own work."""
    homes = [name_of(workload.nodes[index % len(workload.nodes)]) for index in range(len(workload.pending))]
    await for_each(zip(workload.pending, homes, strict=True), lambda pair: traffic.bind(*pair), width)


def race(workload, contenders=CONTENDERS, *, blind=bind_blindly, meanwhile=None, variables=None):
    """Each contender's `Result`. `blind` plays the ceiling, and `meanwhile` makes other traffic throughout.

    Any other name than the ceiling's and kube-scheduler's is a Berth, with its entry in `variables` as its environment.
    kube-scheduler's entry sets its client's limits.
    """
    results = {}
    for contender in contenders:
        with standing(workload) as cluster:
            cluster.create_all(workload.pending)
            results[contender] = uvloop.run(_drain(contender, cluster, workload, blind, meanwhile, variables or {}))
            if contender != CEILING and (faults := _faults(cluster, workload)):
                found = f"{contender} has {len(faults)} faults, such as {faults[:3]}"
                assert contender != BERTH, found
                print(found)
    return results


def _faults(cluster, workload):
    unwritten = len(workload.pending) - len(cluster.list("Event", "default", fieldSelector="reason=Scheduled"))
    missing = [f"{unwritten} Scheduled events are missing"] if unwritten > 0 else []
    return missing + violations(workload, cluster.placements())


async def _drain(contender, cluster, workload, blind, meanwhile, variables):
    async with (
        Traffic(cluster, connections=0) as traffic,
        traffic.watch_bound_pods() as changes,
        asyncio.TaskGroup() as tasks,
    ):
        noise = meanwhile and tasks.create_task(meanwhile(traffic, workload))
        events_before, launch = await traffic.count_events(), time.monotonic()
        if contender == CEILING:
            tasks.create_task(blind(traffic, workload))
        with launched(contender, cluster, variables.get(contender)) as processes:
            left, start = len(workload.pending), None
            async with asyncio.timeout(PATIENCE) as patience:
                async for change, _ in changes:
                    if start is None and (change == "ADDED" or workload.evictions):
                        start, cpu_before = time.monotonic() - launch, _cpu_seconds(processes)
                    if change == "ADDED":
                        patience.reschedule(asyncio.get_running_loop().time() + PATIENCE)
                        if not (left := left - 1):
                            break
            last_bind, cpu = time.monotonic() - launch, _cpu_seconds(processes) - cpu_before
            memory = _total(processes, lambda each: each.memory_full_info().pss) / 2**20
            last_event, all_cpu = await _last_event(traffic, events_before), _cpu_seconds(processes) - cpu_before
        if noise:
            noise.cancel()
    return Result(len(workload.pending), start, last_bind, last_event and last_event - launch, cpu, all_cpu, memory)


def _total(processes, measure):
    return sum(sum(process.survey(measure)) for process in processes)


def _cpu_seconds(processes):
    return _total(processes, lambda each: sum(each.cpu_times()[:4]))  # with children that have ended


async def _last_event(traffic, before):
    """When the number of events stopped growing, or None if it never grew."""
    seen, changed = before, time.monotonic()
    while time.monotonic() - changed < _EVENTS_SETTLE:
        if (count := await traffic.count_events()) != seen:
            seen, changed = count, time.monotonic()
        await asyncio.sleep(0.2)
    return changed if seen != before else None


def show(title, results):
    rates, times = ["pods/s", "to last event"], ["start, s", "last bind, s", "last event, s"]
    rows = []
    for name, each in results.items():
        cpu = [1000 * seconds / each.pods for seconds in (each.cpu_seconds, each.cpu_seconds_with_events)]
        costs = [None] * 3 if name == CEILING else [*cpu, each.memory_mib]
        rows.append([name, each.rate, each.rate_with_events, each.start, each.last_bind, each.last_event, *costs])
    table([title, *rates, *times, "CPU ms/pod", "with events", "MiB"], rows)


def judge_rate(results, times_kube_scheduler, share_of_ceiling):
    berth = results[BERTH].rate
    against("times kube-scheduler's pods/s", berth / results[KUBE_SCHEDULER].rate, at_least=times_kube_scheduler)
    against("share of the ceiling", berth / results[CEILING].rate, at_least=share_of_ceiling)
