"""Ten DaemonSets' pods, each pinned to its node."""

from tests.benchmarks import workloads
from tests.benchmarks.bench_races import TARGETS
from tests.benchmarks.race import BERTH, CEILING, KUBE_SCHEDULER, judge_rate, race, show
from tests.benchmarks.traffic import name_of
from tests.support.builders import owned_by, pinned_to


def backlog(nodes, daemon_sets):
    workload = workloads.build("basic", nodes, pods=0)
    workload.pending = [
        workloads.pod(
            f"daemon{index}-{name}",
            f"{50 + 10 * index}m",
            "64Mi",
            labels={"app": f"daemon{index}"},
            metadata=owned_by("DaemonSet", f"daemon{index}"),
            affinity=pinned_to(name),
            tolerations=[{"operator": "Exists"}],
        )
        for index in range(daemon_sets)
        for name in map(name_of, workload.nodes)
    ]
    return workload


def main(small):
    workload = backlog(200, 2) if small else backlog(2000, 10)
    results = race(workload, [CEILING, BERTH])
    # With no limit, kube-scheduler starts thousands of binds at once, and they time out. It gets its best of three.
    limits = [{"qps": share * results[CEILING].rate, "burst": 100} for share in (0.5, 0.75, 1)]
    tries = [race(workload, [KUBE_SCHEDULER], variables={KUBE_SCHEDULER: each})[KUBE_SCHEDULER] for each in limits]
    results[KUBE_SCHEDULER] = max(tries, key=lambda each: each.rate)
    show("DaemonSets", results)
    print("kube-scheduler judges one node for such a pod, so the ceiling may be less than this target:")
    judge_rate(results, *TARGETS["basic"])
