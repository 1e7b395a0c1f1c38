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
    # With no limit, kube-scheduler starts thousands of binds at once, and they time out. It writes twice for each
    # pod, so half the ceiling is more than it could keep up.
    limits = {"qps": results[CEILING].rate / 2, "burst": 100}
    results |= race(workload, [KUBE_SCHEDULER], variables={KUBE_SCHEDULER: limits})
    show("DaemonSets", results)
    print("kube-scheduler judges one node for such a pod, so the ceiling may be less than this target:")
    judge_rate(results, *TARGETS["basic"])
