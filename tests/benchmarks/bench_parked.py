"""What 50,000 pods that cannot fit cost the pods that can, while nodes and pods keep changing.

The owner and the planner run in one process, with no API server to hide the difference behind. The two owners
take turns, so a busy machine slows both alike.
"""

import gc
import random
import time
from collections import deque
from dataclasses import replace

from berth.queue.entry import Pool
from berth.state.records import Deleted
from tests.benchmarks.report import against, table
from tests.benchmarks.workloads import build, pod
from tests.queue.live import Live
from tests.support.builders import GPU, ZONE, near, node, records, spread, taint, term, toleration

ROUND = 100
"""So many pods arrive, and as many leave, in each tenth of a second. One node joins, one leaves and one changes."""


def _alike(index):
    return pod(f"stuck-{index}", 200, "1Gi")


def _all_different(index):
    """Each is too large in one resource, and small in the other."""
    large_cpu, large_memory = (f"{100_000 + index}m", "1Gi"), ("1", f"{800_000 + index}Mi")
    return pod(f"stuck-{index}", *(large_cpu if index % 2 else large_memory))


def _many_rules(index):
    """Applications of a hundred replicas, each with labels of its own as a StatefulSet's are."""
    app = index // 100
    labels = {"app": f"stuck-{app}"}
    rule = [
        {"cpu": 200 + app},
        {"cpu": 1, "nodeSelector": {"pool": f"missing-{app}"}},
        {"cpu": 1, "requests": {GPU: 16}, "nodeSelector": {"pool": "gpu"}, "tolerations": [toleration(GPU)]},
        {"cpu": 1, "affinity": near(term({"app": f"missing-{app}"}, ZONE))},
        {"cpu": 1, "topologySpreadConstraints": [spread(labels, "example.test/missing")]},
    ][app % 5]
    return pod(f"stuck-{index}", labels=labels | {"index": str(index)}, **rule)


BACKLOGS = {"alike": _alike, "all different sizes": _all_different, "many rules": _many_rules}


class _Contender:
    def __init__(self, workload, stuck):
        self.live = Live(*workload.nodes, *workload.running, *stuck, scheduler_names=None, leftover_flush=300)
        self.live.settle()
        assert len(self.live.queue.units(Pool.UNSCHEDULABLE)) == len(stuck)
        self.seconds = 0.0

    def play(self, changes, arrivals):
        live, started = self.live, time.process_time()
        live.now += 0.1
        live.change(*changes, *arrivals)
        while live.step():
            pass
        self.seconds += time.process_time() - started
        assert all(live.api.objects["Pod", each.key].node for each in arrivals)


def _rounds(workload, count):
    dice, templates, running = random.Random(1), records(*workload.pending), deque()
    for number in range(count):
        arrivals = [replace(dice.choice(templates), key=f"default/new-{number}-{index}") for index in range(ROUND)]
        running.append(arrivals)
        changes = [Deleted(of_kind="Pod", key=each.key) for each in running.popleft()] if len(running) > 5 else []
        general = {"zone": f"zone-{number % 3}", "labels": {"pool": "general"}}
        changes += records(
            node(f"extra-{number}", 32, "128Gi", taints=[taint("node.kubernetes.io/not-ready")], **general),
            node(f"extra-{number - 3}", 32, "128Gi", **general),
        )
        yield [*changes, Deleted(of_kind="Node", key=f"extra-{number - 30}")], arrivals


def _compare(workload, stuck, count):
    """Pods a second without and with the backlog; and the same while its leftovers are flushed."""
    contenders = _Contender(workload, []), _Contender(workload, stuck)
    gc.collect()
    gc.freeze()
    rounds, rates = _rounds(workload, 2 * count), []
    for start in (20, 300):
        for contender in contenders:
            contender.live.now, contender.seconds = max(contender.live.now, start), 0.0
        for _, each in zip(range(count), rounds, strict=False):
            for contender in contenders:
                contender.play(*each)
        rates.append([count * ROUND / contender.seconds for contender in contenders])
    gc.unfreeze()
    return rates


def main(small):
    nodes, parked, count = (500, 5000, 20) if small else (5000, 50_000, 100)
    workload, rows = build("mixed", nodes, nodes // 2), []
    for name, make in BACKLOGS.items():
        (alone, beside), (later, flushing) = _compare(workload, [make(index) for index in range(parked)], count)
        rows.append([name, alone, beside, beside / alone, flushing / later])
    table([f"{parked:,} parked", "pods/s alone", "pods/s beside them", "share", "share in the flush"], rows)
    for name, _, _, share, _ in rows:
        against(f"share of throughput, {name}", share, at_least=0.8)
