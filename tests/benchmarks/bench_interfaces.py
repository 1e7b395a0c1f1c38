"""Every command on a small and a large input, from JSON and from YAML, and each call of the Python API."""

import itertools
import random
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from berth import ClusterSnapshot, SchedulingError
from tests.benchmarks import bench_divide, workloads
from tests.benchmarks.bench_whatif import backlog, running_cluster
from tests.benchmarks.cost import as_json, as_yaml, cost_of
from tests.benchmarks.report import table
from tests.support import storage
from tests.support.builders import HOST, ZONE, node, pod
from tests.support.gangs import gang
from tests.support.processes import BERTH

_FORMS = {"JSON": as_json, "YAML": as_yaml}
_CALLS = 300


def _with_claims(nodes):
    yield storage.storage_class("local")
    for number in range(nodes):
        at = {HOST: [f"node-{number:05}"]}
        yield from (storage.volume(f"disk-{number}-{k}", "20Gi", at=at, source={"local": {"path": "/d"}}) for k in "ab")
        yield storage.claim(f"db-{number}", "15Gi")
        yield pod(f"db-{number}", "100m", volumes=storage.mounts(f"db-{number}"))


def _inputs(nodes):
    """By name, the objects of each file."""
    dice, clusters = random.Random(5), max(nodes // 10, 3)
    pending = workloads.build("mixed", max(nodes, 200), nodes, seed=5).pending
    return {
        "cluster": running_cluster(nodes, seed=5),
        "pending": pending,
        "ten": pending[:10],
        "urgent": [pod(f"urgent-{n}", 60, f"{n % 50 + 1}Gi", priority=10) for n in range(nodes // 5)],
        "gangs": [each for n in range(nodes // 8) for each in gang(f"gang-{n}", 8, 1)],
        "claims": list(_with_claims(nodes)),
        "backlog": backlog(nodes),
        "template": [node("new", 32, "128Gi", zone="zone-0", labels={"pool": "new"})],
        "subject": [pod("new", "100m")],
        "fleet": [
            *(bench_divide.cluster(number, 10 * nodes, dice) for number in range(clusters)),
            *(bench_divide.binding(number, clusters, dice) for number in range(10 * nodes)),
        ],
    }


def _commands(file):
    def on(*names):
        return [word for name in ("cluster", *names) for word in ("-f", file(name))]

    return {
        "simulate, nothing pending": ["simulate", *on()],
        "simulate": ["simulate", *on("pending")],
        "simulate --report": ["simulate", *on("pending"), "--report", file("report").with_suffix(".html")],
        "simulate, preempting": ["simulate", *on("urgent")],
        "simulate, gangs of 8": ["simulate", *on("gangs")],
        "simulate, local volumes": ["simulate", *on("claims")],
        "run -f": ["run", *on("pending")],
        "explain": ["explain", *on("pending")],
        "explain, preempting": ["explain", *on("urgent")],
        "explain -o json, ten pods": ["explain", *on("ten"), "-o", "json"],
        "explain -o json": ["explain", *on("pending"), "-o", "json"],
        "whatif drain, a zone": ["whatif", "drain", "-l", f"{ZONE}=zone-0", *on()],
        "whatif scale-down": ["whatif", "scale-down", *on()],
        "whatif scale-up": ["whatif", "scale-up", "--template", file("template"), *on("backlog")],
        "whatif capacity": ["whatif", "capacity", file("subject"), *on()],
        "divide": ["divide", "-f", file("fleet")],
    }


def _command_seconds(nodes):
    """For each form, the CPU seconds of each command."""
    inputs = _inputs(nodes)
    for write in _FORMS.values():
        with tempfile.TemporaryDirectory() as folder:
            for name, objects in inputs.items():
                Path(folder, name).write_bytes(write(objects))
            commands = _commands(Path(folder).joinpath)
            yield {title: cost_of(BERTH, *words).cpu_seconds for title, words in commands.items()}


def _calls(snapshot):
    names = snapshot.node_names()
    turn = itertools.cycle(names)

    def empty_a_node(_):
        for each in snapshot.force_remove_node(next(turn)):
            if each.controller.kind != "DaemonSet":
                snapshot.schedule_pod_on_best_node(each)

    def try_a_node(new):
        snapshot.force_add_node(node("new", 32, "128Gi", zone="zone-0"))
        snapshot.schedule_pod(new, "new")

    return {
        "check_predicates": lambda new: snapshot.check_predicates(new, next(turn)),
        "schedule_pod": lambda new: snapshot.schedule_pod(new, next(turn)),
        "schedule_pod_on_any_node_matching": snapshot.schedule_pod_on_any_node_matching,
        "schedule_pod_on_best_node": snapshot.schedule_pod_on_best_node,
        "node_info": lambda _: snapshot.node_info(next(turn)),
        "add a node, and a pod to it": try_a_node,
        "remove a node, and move its pods": empty_a_node,
    }


def _call_microseconds(nodes):
    """Each call is given a `mixed` pod as a mapping, in a fork of its own. The first round builds the indexes."""
    snapshot = ClusterSnapshot(running_cluster(nodes, seed=5))
    pods = workloads.build("mixed", 200, _CALLS, seed=5).pending
    found = {}
    for title, call in _calls(snapshot).items():
        for _ in range(2):
            started = time.process_time()
            for new in pods:
                with snapshot.fork(), suppress(SchedulingError):
                    call(new)
            found[title] = (time.process_time() - started) / len(pods) * 1e6
    return found


def _side_by_side(columns):
    return [[title, *(column[title] for column in columns)] for title in columns[0]]


def main(small):
    sizes = (20,) if small else (20, 1000)
    header = [f"{nodes:,} nodes, {form}" for nodes in sizes for form in _FORMS]
    table(["CPU seconds", *header], _side_by_side([each for nodes in sizes for each in _command_seconds(nodes)]))
    sizes = (20,) if small else (20, 5000)
    table(["µs a call", *(f"{nodes:,} nodes" for nodes in sizes)], _side_by_side(list(map(_call_microseconds, sizes))))
