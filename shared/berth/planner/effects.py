"""What a decision does to the cluster. The planner applies this to its fork, and the owner to the log."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime

from berth.planner.placing import placed
from berth.planner.plan import Decision
from berth.planner.victims import budgets_spent_by
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record

_SOME_TIME = datetime.fromtimestamp(0, UTC)  # only the presence of a name in `disruptedPods` is read


def eviction_effects(victim: PodInfo, cluster: Cluster, leaves_at_once: bool) -> Iterator[Record]:
    if not victim.terminating:
        # Spent now, as the Eviction API does, so that no later plan counts on this unit before the controller has.
        for budget in budgets_spent_by(victim, cluster):
            spent = {
                "disruptions_allowed": max(budget.status.disruptions_allowed - 1, 0),
                "disrupted_pods": budget.status.disrupted_pods | {victim.name: _SOME_TIME},
            }
            yield budget.model_copy(update={"status": budget.status.model_copy(update=spent)})
    if leaves_at_once:
        yield Deleted(of_kind="Pod", key=victim.key)
    else:
        yield replace(victim, terminating=True, preempted=True)


def effects(decision: Decision, pods: Mapping[str, PodInfo], cluster: Cluster, leave_at_once: bool) -> Iterator[Record]:
    """The records to apply, each before the next is asked for. `pods` holds the unit's pods by key."""
    for key in decision.victims:
        yield from eviction_effects(cluster.pods[key], cluster, leave_at_once)
    for placement in decision.placements:
        yield placed(pods[placement.pod], placement)
    for refusal in decision.refusals:
        pod, known = pods[refusal.pod], cluster.nominees.pods.get(refusal.pod)
        if refusal.nominated and decision.victims:
            # The room that lesser nominees were waiting for is taken; they must look again.
            for other in cluster.nominees.on(refusal.nominated):
                if other.priority < pod.priority and other.key not in pods:
                    yield replace(other, nominated="")
        if refusal.nominated != (known.nominated if known else ""):
            yield replace(pod, nominated=refusal.nominated)
