"""What volumes add to a pod's CPU time: local volumes on 5,000 nodes, provisioning, and 100,000 bound claims."""

import gc
import time

from berth.planner.batch import plan_batch
from berth.planner.plan import Task
from berth.plugins.config import default_profiles
from berth.state.cluster import Cluster
from berth.whatif.simulate import simulate
from tests.benchmarks.report import against, table
from tests.support import storage
from tests.support.builders import HOST, ZONE, node, pod, records
from tests.support.storage import DRIVER, claim, mounts, volume

_LOCAL = {"local": {"path": "/data"}}


def _plain(nodes):
    return [node(f"n{i}", "64", "256Gi", zone=f"z{i % 3}") for i in range(nodes)]


def _storage(nodes, claims):
    objects = [
        storage.storage_class("local"),
        storage.storage_class("dynamic", DRIVER),
        storage.csi_driver(storageCapacity=True),
    ]
    for i in range(nodes):
        objects.append(storage.csi_node(f"n{i}", {DRIVER: 39}, topologyKeys=[HOST]))
        objects.append(storage.capacity(f"n{i}", "dynamic", {HOST: f"n{i}"}, "1Ti"))
        objects += [volume(f"n{i}-{k}", f"{10 << k}Gi", at={HOST: [f"n{i}"]}, source=_LOCAL) for k in range(4)]
    for i in range(claims):
        objects += storage.bound(f"old{i}", at={ZONE: [f"z{i % nodes % 3}"]})
        objects.append(pod(f"old{i}", "100m", node=f"n{i % nodes}", volumes=mounts(f"old{i}")))
    return objects


def _replicas(count, claims_of):
    """`claims_of(name)` gives a replica's storage objects."""
    objects, pods = [], []
    for i in range(count):
        own = claims_of(f"db-{i}")
        names = [each["metadata"]["name"] for each in own if each["kind"] == "PersistentVolumeClaim"]
        objects += own
        pods.append(pod(f"db-{i}", "100m", volumes=mounts(*names)))
    return records(*objects), records(*pods)


_KINDS = {
    "no volume": lambda name: [],
    "a bound claim": lambda name: storage.bound(name, at={ZONE: ["z1"]}),
    "a local volume": lambda name: [claim(name, "15Gi")],
    "two local volumes": lambda name: [claim(name, "15Gi"), claim(f"{name}-log", "12Gi")],
    "a provisioned volume": lambda name: [claim(name, "15Gi", "dynamic")],
}


def _planning(cluster, objects, pods):
    """CPU seconds for the first pod, which builds any index that it needs, and microseconds for each of the rest."""
    times, profiles = [], default_profiles()
    with cluster.trial():
        for record in objects:
            cluster.apply(record)
        gc.freeze()  # or one collection of the whole cluster is charged to whichever kind of pod comes then
        for units in (pods[:1], pods):
            task = Task.model_construct(epoch=1, number=1, position=0, units=tuple(units))
            started = time.process_time()
            plan = plan_batch(task, cluster, profiles)
            times.append(time.process_time() - started)
            assert all(decision.placements for decision in plan.decisions)
    return times[0], times[1] / len(pods) * 1e6


def main(small):
    nodes, claims, count = (500, 2000, 200) if small else (5000, 100_000, 3000)
    plain, stored = records(*_plain(nodes)), records(*_storage(nodes, claims))
    cluster = Cluster(plain + stored)
    rows = {kind: _planning(cluster, *_replicas(count, claims_of)) for kind, claims_of in _KINDS.items()}
    rows["no volume, all indexes built"] = _planning(cluster, *_replicas(count, _KINDS["no volume"]))
    rows["no volume, no storage in the cluster"] = _planning(Cluster(plain), *_replicas(count, _KINDS["no volume"]))
    table(["pod", "first pod, s", "each pod, µs"], [[kind, *row] for kind, row in rows.items()])
    ratio = rows["no volume, all indexes built"][1] / rows["no volume, no storage in the cluster"][1]
    against("a pod with no volume, beside storage and without", ratio, at_most=1.2)

    whole = []
    for kind in ("a local volume", "a provisioned volume"):
        objects, pods = _replicas(count, _KINDS[kind])
        started = time.process_time()
        placements = simulate(plain + stored + objects + pods, default_profiles()).placements
        whole.append([kind, len(placements), time.process_time() - started])
    table(["simulate, loading included", "placed", "CPU seconds"], whole)
