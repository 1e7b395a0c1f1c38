"""What-if commands on 5,000 nodes and 150,000 running pods, beside the time of loading that cluster."""

import itertools
import random
import sys
import tempfile
import time
from pathlib import Path

from berth import ClusterSnapshot
from tests.benchmarks.cost import as_json, cost_of
from tests.benchmarks.report import against, table
from tests.benchmarks.workloads import build
from tests.support.builders import (
    GPU,
    HOST,
    ZONE,
    apart,
    node,
    owned_by,
    pinned_to,
    pod,
    service,
    spread,
    term,
    thing,
    toleration,
)
from tests.support.gangs import gang
from tests.support.processes import BERTH

_PODS_PER_NODE = 30
_LOAD = """
import gc, os, sys
gc.set_threshold(250_000)
from berth.whatif.sandbox import Sandbox
from berth_workers.cli.loading import load
Sandbox.as_given(*load(sys.argv[1:], None)[:2])
os._exit(0)
"""


def _application(name, homes, rng):
    """A ReplicaSet behind a Service, so that the default spread constraints apply, and now and then a budget."""
    labels = {"app": name}
    rules = rng.choice(
        [
            {},
            {},
            {
                "topologySpreadConstraints": [
                    spread(labels, ZONE, nodeTaintsPolicy="Honor"),
                    spread(labels, HOST, hard=False),
                ]
            },
            {"topologySpreadConstraints": [spread(labels, ZONE, skew=2)]},
            {"affinity": apart(term(labels))},
            {"affinity": apart(term(labels), weight=100)},
        ]
    )
    size = f"{rng.randrange(50, 600, 10)}m", f"{rng.randrange(64, 2000, 16)}Mi"
    selector = {"selector": {"matchLabels": labels}}
    yield service(name, labels)
    yield thing("apps/v1", "ReplicaSet", name, "default", metadata={"uid": f"uid-{name}"}, spec=selector)
    if rng.random() < 0.1:
        yield thing(
            "policy/v1", "PodDisruptionBudget", name, "default", spec=selector, status={"disruptionsAllowed": 1}
        )
    for number, home in enumerate(homes):
        meta = owned_by("ReplicaSet", name) | {"uid": f"{name}-{number}"}
        yield pod(f"{name}-{number}", *size, labels=labels, node=home, metadata=meta, **rules)


def running_cluster(nodes, seed=1):
    """A third full, as a cluster is that could lose many nodes. A tenth of them have GPUs, partly used."""
    rng = random.Random(seed)
    machines = build("basic", max(nodes, 200), 0, seed).nodes[:nodes]
    objects, seats = list(machines), []
    for machine in machines:
        name = machine["metadata"]["name"]
        for agent in ("logs", "network"):
            meta = owned_by("DaemonSet", agent) | {"uid": f"{agent}-{name}"}
            rules = {"affinity": pinned_to(name), "tolerations": [{"operator": "Exists"}]}
            objects.append(pod(f"{agent}-{name}", "100m", "128Mi", node=name, metadata=meta, **rules))
        if GPU not in machine["status"]["allocatable"]:
            seats.append(name)
            continue
        for number in range(rng.randint(1, 3)):
            meta = owned_by("Job", f"train-{name}", "batch/v1") | {"uid": f"{name}-{number}"}
            rules = {"requests": {GPU: 2}, "tolerations": [toleration(GPU)]}
            objects.append(pod(f"train-{name}-{number}", 30, "64Gi", node=name, metadata=meta, **rules))
    left, homes = nodes * (_PODS_PER_NODE + 1) - len(objects), itertools.cycle(seats)
    while left:
        replicas = min(rng.choice([2, 3, 3, 6, 12, 30, 60]), left)
        objects += _application(f"app{left}", list(itertools.islice(homes, replicas)), rng)
        left -= replicas
    return objects


def backlog(nodes):
    """Pods and gangs that only new nodes can take."""
    wanted = {"nodeSelector": {"pool": "new"}}
    pods = [pod(f"job-{n}", f"{500 + n % 40 * 100}m", "4Gi", **wanted) for n in range(nodes)]
    return pods + [each for n in range(nodes // 250) for each in gang(f"gang-{n}", 16, 8, **wanted)]


def _commands(folder, nodes):
    def saved(name, objects):
        (folder / name).write_bytes(as_json(objects))
        return folder / name

    web = {"app": "new"}
    templates = [
        node(f"c{cores}", cores, f"{cores * 4}Gi", zone="zone-0", labels={"pool": "new"}) for cores in (16, 32, 64)
    ]
    pending = ["-f", saved("backlog.json", backlog(nodes))]
    subjects = {
        "plain": {},
        "zone spread": {"topologySpreadConstraints": [spread(web)]},
        "anti-affinity": {"affinity": apart(term(web))},
        "zone and host spread": {"topologySpreadConstraints": [spread(web), spread(web, HOST)]},
    }
    yield "drain, one node", ["whatif", "drain", "node-00001"]
    yield "drain, a zone", ["whatif", "drain", "-l", f"{ZONE}=zone-0", "--gradual"]
    yield "drain, a zone, with a report", ["whatif", "drain", "-l", f"{ZONE}=zone-0", "--report", folder / "drain.html"]
    yield "scale-down", ["whatif", "scale-down", "--gradual"]
    yield (
        "scale-up, three templates",
        ["whatif", "scale-up", *pending, "--template", saved("templates.json", templates)],
    )
    for title, rules in subjects.items():
        yield f"capacity, {title}", ["whatif", "capacity", saved("pod.json", [pod("new", "100m", labels=web, **rules)])]
    yield "snapshot", ["snapshot", folder / "snapshot.json"]


def _measure(nodes):
    """By command, CPU seconds and peak MiB."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (cluster := folder / "cluster.json").write_bytes(as_json(running_cluster(nodes)))
        costs = {"loading": cost_of(sys.executable, "-c", _LOAD, cluster)}
        for title, arguments in _commands(folder, nodes):
            costs[title] = cost_of(BERTH, *arguments, "-f", cluster, "-o", "json")
        return costs


def _fork_microseconds(nodes):
    snapshot = ClusterSnapshot(running_cluster(nodes))
    (*_, moved) = snapshot.node_info("node-00001").pods
    start = time.process_time()
    for _ in range(2000):
        with snapshot.fork():
            snapshot.force_add_pod(snapshot.unschedule_pod(moved.namespace, moved.name, moved.node), "node-00002")
    return (time.process_time() - start) / 2000 * 1e6


def main(small):
    nodes = 500 if small else 5000
    costs = _measure(nodes)
    tenth = {} if small else _measure(nodes // 10)
    loading = costs["loading"][0]
    rows = [
        [
            title,
            seconds,
            seconds / loading,
            memory,
            *((seconds / tenth[title][0], memory / tenth[title][1]) if tenth else (None, None)),
        ]
        for title, (seconds, memory) in costs.items()
    ]
    print(f"{nodes:,} nodes, {nodes * _PODS_PER_NODE:,} running pods")
    table(
        ["command", "CPU seconds", "times loading", "peak MiB", "time, times a tenth's", "memory, times a tenth's"],
        rows,
    )
    against("the slowest command, in times loading", max(row[2] for row in rows), at_most=2)
    if tenth:
        against("ten times the input, in times the time", max(row[4] for row in rows), at_most=12)
        against("ten times the input, in times the memory", max(row[5] for row in rows), at_most=12)
    against(
        "a fork that moves one pod, in times its cost on 200 nodes",
        _fork_microseconds(nodes) / _fork_microseconds(200),
        at_most=1.5,
    )
