"""A backlog of bindings over 100 clusters, divided by `berth run --karmada` on a real API server."""

import random
import time

import psutil

from tests.benchmarks import bench_divide
from tests.multicluster.builders import claimed, install_crds
from tests.support.control_plane import ControlPlane
from tests.support.processes import start_berth, wait_until


def main(small: bool) -> None:
    count, clusters, dice = 500 if small else 5000, bench_divide.CLUSTERS, random.Random(1)
    bindings = [claimed(bench_divide.binding(number, clusters, dice)) for number in range(count)]
    for each in bindings:
        each["metadata"]["namespace"] = "default"
    with ControlPlane() as plane:
        install_crds(plane)
        plane.create_all([*(bench_divide.cluster(number, count, dice) for number in range(clusters)), *bindings])
        # Listing them all again and again would slow the server, so the last in turn is watched first.
        turns = [
            (each["metadata"]["creationTimestamp"], each["metadata"]["name"]) for each in plane.list("ResourceBinding")
        ]
        last = max(turns)[1]
        server = psutil.Process(plane.apiserver.pid)
        used, started = sum(server.cpu_times()[:2]), time.perf_counter()
        with start_berth("run", "--karmada", "--kubeconfig", plane.kubeconfig) as run:
            wait_until(lambda: "status" in plane.get("ResourceBinding", last), last, 600, 0.2)
            wait_until(lambda: all("status" in each for each in plane.list("ResourceBinding")), "the rest", 600, 1)
            elapsed = time.perf_counter() - started
            cpu = sum(sum(each.cpu_times()[:2]) for each in run.family())
            servers = sum(server.cpu_times()[:2]) - used
    print(f"{count:,} bindings in {elapsed:.1f} s, start-up included: {count / elapsed:,.0f} a second")
    print(f"CPU: {cpu:.1f} s for Berth, {servers:.1f} s for the API server")
