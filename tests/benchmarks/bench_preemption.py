"""Urgent pods on a full cluster, each of which needs one victim."""

from tests.benchmarks.race import BERTH, CEILING, KUBE_SCHEDULER, race, show
from tests.benchmarks.report import against
from tests.benchmarks.traffic import for_each, name_of
from tests.benchmarks.workloads import Workload, pod
from tests.support.builders import node, priority_class


def _full_cluster(nodes, urgent):
    machines = [node(f"node-{i:05}", 4, zone=f"zone-{i % 3}") for i in range(nodes)]
    # No kubelet is there to end a victim, so it has no grace period.
    running = [
        pod(f"batch-{i}", 2, "1Gi", labels={"app": "batch"}, node=name_of(machine), terminationGracePeriodSeconds=0)
        for i, machine in enumerate(machines * 2)
    ]
    pending = [
        pod(f"urgent-{i}", 2, "1Gi", labels={"app": "urgent"}, priorityClassName="urgent") for i in range(urgent)
    ]
    return Workload(machines, running, pending, [priority_class("urgent", 1000)], evictions=urgent)


async def _preempt_blindly(traffic, workload):
    """A preemption's seven writes, with no watch and no decision. The three events come last."""
    pairs = list(zip(workload.pending, workload.running, strict=False))

    async def preempt(pair):
        urgent, victim = pair
        home = victim["spec"]["nodeName"]
        doomed = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
        waiting = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        await traffic.set_status(urgent, {"conditions": [waiting], "nominatedNodeName": home})
        await traffic.set_status(victim, {"conditions": [doomed]})
        await traffic.delete(victim)
        await traffic.bind(urgent, home)

    async def report(pair):
        urgent, victim = pair
        for about, reason in [(urgent, "FailedScheduling"), (victim, "Preempted"), (urgent, "Scheduled")]:
            await traffic.announce(about, reason)

    await for_each(pairs, preempt)
    await for_each(pairs, report)


def main(small):
    workload = _full_cluster(100, 40) if small else _full_cluster(5000, 2000)
    results = race(workload, blind=_preempt_blindly)
    show("preemption", results)
    berth, blind = results[BERTH], results[CEILING]
    print("Either of these two will do:")
    against("times kube-scheduler's pods/s", berth.rate / results[KUBE_SCHEDULER].rate, at_least=3)
    against("share of the blind client's pods/s", berth.rate / blind.rate, at_least=0.6)
