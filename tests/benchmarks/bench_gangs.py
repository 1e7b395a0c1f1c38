"""Gangs: the search's quality, the cost of planning, the rate of binding, and 200 gangs in contest."""

import time

import uvloop

from berth.planner.batch import plan_batch
from berth.planner.plan import Task
from berth.plugins.config import default_profiles
from berth.queue.forest import Forest
from berth.queue.readiness import hold_of, sort_out
from berth.state.cluster import Cluster, in_loading_order
from tests.benchmarks.race import BERTH, _drain, show, standing
from tests.benchmarks.report import against, table
from tests.benchmarks.workloads import build, pod
from tests.cluster.gang_contest import contest
from tests.planner.small_trees import compare
from tests.support.builders import GPU, apart, node, records, spread, term
from tests.support.control_plane import ControlPlane
from tests.support.gangs import BLOCK, CRD_APIS, RACK, composite, gang, group, member, running_gang
from tests.support.operators import crds
from tests.support.processes import start_berth

_TURNS = 3
"""The median counts: one garbage collection in the API server moves a rate by a fifth."""


def quality(trees):
    tally = compare(range(trees))
    shares = [f"{count / tally.feasible:.2%}" for count in (tally.found, tally.found_by_upstream)]
    table(["random trees", "feasible", "found", "found in upstream's order"], [[trees, tally.feasible, *shares]])
    against("share of feasible trees found", tally.found / tally.feasible, at_least=0.99)


def _plan(surroundings, objects):
    """CPU seconds to plan the pending objects as one task, the best of three, and the pods placed and evicted."""
    given, profiles = records(*objects), default_profiles()
    cluster, forest = Cluster(in_loading_order([*surroundings, *given])), Forest.of(given)
    pods = [each for each in given if each.kind == "Pod" and not each.node]
    units = [sort_out(forest, *hold_of(forest, forest.tops()[0]), pods, profiles)[0]] if forest else pods
    task = Task.model_construct(epoch=1, number=1, position=0, units=units, victims_leave_at_once=True)
    times = []
    for _ in range(3):
        began = time.process_time()
        decisions = plan_batch(task, cluster, profiles).decisions
        times.append(time.process_time() - began)
    return min(times), sum(len(each.placements) for each in decisions), sum(len(each.victims) for each in decisions)


def planning(racks):
    """Racks of 20 nodes, in blocks of 50 racks. A member takes two of a node's eight GPUs."""
    count, size, asks = racks * 20, racks * 4, {"requests": {GPU: 2}}
    labels = [{RACK: str(index // 20), BLOCK: str(index // 1000)} for index in range(count)]
    empty = records(*(node(f"n{index}", 96, resources={GPU: "8"}, labels=labels[index]) for index in range(count)))
    homes = [[f"n{index}" for index in range(first, first + 10)] for first in range(0, count, 10)]
    victims = (running_gang(f"v{index}", each, api="volcano", requests={GPU: 8}) for index, each in enumerate(homes))
    full = [*empty, *records(*(each for objects in victims for each in objects))]

    def per_rack(**more):
        children = (gang(f"c{index}", 4, parent="top", key=RACK, **more) for index in range(racks))
        return [composite("top", racks), *(each for objects in children for each in objects)]

    one_each = {"labels": {"job": "g"}, "affinity": apart(term({"job": "g"}))}
    spread_out = {"labels": {"job": "g"}, "topologySpreadConstraints": [spread({"job": "g"}, RACK)]}
    puzzle = [member(f"p{index}", "g", f"{33_000 + index}m") for index in range(41)]  # two fit a node, and never three
    unlike = [member(f"p{index}", "g", f"{100 + index}m", **asks) for index in range(size)]
    cases = {
        f"{count:,} lone pods": (empty, [pod(f"p{index}", 1, **asks) for index in range(count)]),
        "one gang": (empty, gang("g", size, **asks)),
        "one gang, in one block": (empty, gang("g", size, key=BLOCK, **asks)),
        "one gang, a node each": (empty, gang("g", size, **one_each, **asks)),
        "a child for each rack": (empty, per_rack(**asks)),
        "one gang, no two alike": (empty, [group("g", size), *unlike]),
        "one gang, spread over racks": (empty, gang("g", size, **spread_out, **asks)),
        "one gang that only the bound ends": (empty, [group("g", 41, key=RACK), *puzzle]),
        "one gang, too large for any rack": (empty, gang("g", size, key=RACK, **asks)),
        "one gang, evicting gangs": (full, gang("g", size, priority=9, **asks)),
        "a child for each rack, evicting gangs": (full, per_rack(priority=9, **asks)),
    }
    results = {name: _plan(*case) for name, case in cases.items()}
    table([f"on {count:,} nodes", "CPU s", "placed", "evicted"], [[name, *each] for name, each in results.items()])
    lone, *fitting = (seconds for seconds, _, _ in list(results.values())[:5])
    against(f"a gang of {size:,}'s time over that of {count:,} lone pods", max(fitting) / lone, at_most=1)


def binding(nodes, pods, sizes):
    lone = build("basic", nodes, pods)
    backlogs = {"lone pods": ([], lone.pending)}
    for size in sizes:
        alike = {"memory": "256Mi", "labels": {"app": "web"}, "scheduler": None}
        pending = [member(f"web-{index}", f"g{index // size}", "100m", **alike) for index in range(pods)]
        backlogs[f"gangs of {size:,}"] = ([group(f"g{index}", size) for index in range(pods // size)], pending)
    turns = {name: [] for name in backlogs}
    for name, (groups, pending) in [*backlogs.items()] * _TURNS:
        with standing(lone) as cluster:
            for crd in crds("berth"):
                cluster.install_crd(crd)
            cluster.create_all(groups + pending)
            turns[name].append(uvloop.run(_drain(BERTH, cluster, lone, None, None, {})))
    results = {name: sorted(runs, key=lambda each: each.rate)[_TURNS // 2] for name, runs in turns.items()}
    show("gangs", results)
    for name in list(results)[1:]:
        against(f"{name}: share of lone pods' rate", results[name].rate / results["lone pods"].rate, at_least=0.8)


def contests(gangs):
    rows = []
    for api in CRD_APIS:
        with ControlPlane() as cluster:
            for crd in crds(api):
                cluster.install_crd(crd)
            with start_berth("run", "--kubeconfig", cluster.kubeconfig, "--filters", 2, "--batch-size", 32):
                began = time.monotonic()
                rows.append([api, gangs, contest(cluster, api, gangs), time.monotonic() - began])
    table(["API", "gangs, all bound whole", "waves", "seconds"], rows)


def main(small):
    quality(200 if small else 10_000)
    planning(25 if small else 250)
    binding(200, 200, [8, 100]) if small else binding(5000, 4000, [8, 100, 1000])
    contests(10 if small else 200)
