"""Backlogs to race on. Every pending pod fits, in whatever order the pods are placed."""

import functools
import random
from dataclasses import dataclass, field

from tests.support import builders
from tests.support.builders import GPU, HOST, ZONE, Json, apart, near, node, spread, taint, term, toleration

pod = functools.partial(builders.pod, scheduler=None)

_SMALL = ("100m", "256Mi")
_WEB = {"app": "web"}


@dataclass
class Workload:
    nodes: list[Json]
    running: list[Json]
    pending: list[Json]
    surroundings: list[Json] = field(default_factory=list)
    evictions: int = 0
    """How many running pods must go to make room."""

    @property
    def objects(self):
        return self.surroundings + self.nodes + self.running + self.pending


def _spread_out(labels):
    return [spread(labels, ZONE), spread(labels, HOST, hard=False)]


def _application(name, rule, replicas, rng):
    """Replicas of one application, under one of the six kinds of rule that real manifests carry."""
    labels = {"app": name}
    cpu, memory = f"{rng.randrange(50, 1500, 10)}m", f"{rng.randrange(64, 3000, 16)}Mi"
    spec = [
        {},
        {"topologySpreadConstraints": _spread_out(labels)},
        {"affinity": apart(term(labels))},
        {"affinity": apart(term(labels), weight=100)},
        {"nodeSelector": {"pool": "gpu"}, "tolerations": [toleration(GPU)], "requests": {GPU: "1"}},
        {"affinity": near(term(labels, ZONE))},
    ][rule]
    return [pod(f"{name}-{i}", cpu, memory, labels=labels, **spec) for i in range(replicas)]


def _mixed(count, rng):
    pods = []
    while len(pods) < count:
        pods += _application(f"app{len(pods)}", rng.randrange(6), rng.choice([1, 2, 3, 3, 5, 10, 20, 40]), rng)
    del pods[count:]
    # Pods are listed by name, so this interleaves the applications.
    for place, each in zip(rng.sample(range(count), count), pods, strict=True):
        each["metadata"]["name"] = f"p{place:06}-{each['metadata']['name']}"
    return pods


def _alike(**spec):
    return lambda count, rng: [pod(f"web-{i}", *_SMALL, labels=_WEB, **spec) for i in range(count)]


def _unique(count, rng):
    return [
        pod(f"job-{i}", f"{rng.randint(10, 2000)}m", f"{rng.randint(10, 4000)}Mi", labels={"job": str(i)})
        for i in range(count)
    ]


KINDS = {
    "basic": _alike(),
    "unique": _unique,
    "spread": _alike(topologySpreadConstraints=_spread_out(_WEB)),
    "anti-affinity": _alike(affinity=apart(term(_WEB))),
    "mixed": _mixed,
}


def _node(index, rng):
    name, zone = f"node-{index:05}", f"zone-{index % 3}"
    if index % 10 == 9:
        return node(name, 96, "768Gi", resources={GPU: "8"}, zone=zone, labels={"pool": "gpu"}, taints=[taint(GPU)])
    cores = rng.choice([16, 32, 64])
    return node(name, cores, f"{cores * 4}Gi", zone=zone, labels={"pool": "general"})


def build(kind, nodes=5000, pods=4000, seed=1, running_per_node=1):
    """`nodes` nodes in three zones, a tenth of them tainted GPU nodes, and `pods` pending pods."""
    if nodes < 200 or pods > nodes * (0.9 if kind == "anti-affinity" else 2):
        raise ValueError("for every pod to fit, use 200 nodes or more and at most 2 pods a node (anti-affinity: 0.9)")
    rng = random.Random(seed)
    machines = [_node(i, rng) for i in range(nodes)]
    running = [
        pod(f"agent-{i}", *_SMALL, labels={"app": f"old{(i + i // nodes) % 200}"}, node=machine["metadata"]["name"])
        for i, machine in enumerate(machines * running_per_node)
    ]
    return Workload(machines, running, KINDS[kind](pods, rng))
