"""Plans a batch in order, on a fork of the cluster, so that each unit sees what those before it took."""

import logging
from collections.abc import Callable, Hashable

from berth.planner.effects import effects
from berth.planner.placing import find_place, placement_on
from berth.planner.plan import (
    SCHEDULER_ERROR,
    UNSCHEDULABLE,
    Decision,
    Placement,
    Plan,
    Refusal,
    Task,
    Unit,
    pods_of,
)
from berth.planner.preemption import Preemption, preempt
from berth.planner.tree import Tree
from berth.planner.verdict import Verdict
from berth.plugins.profile import Profile, Profiles
from berth.state.arrays import Nodes
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_log = logging.getLogger(__name__)


def plan_batch(
    task: Task, cluster: Cluster, profiles: Profiles, out_of_time: Callable[[], bool] = lambda: False
) -> Plan:
    """The cluster is left as it was found. At least one unit is planned, however little time there is."""
    planner = _BatchPlanner(task, cluster, profiles)
    decisions = []
    with cluster.trial():
        for unit in task.units:
            decision = planner.decide(unit)
            decisions.append(decision)
            if len(decisions) == len(task.units) or out_of_time():
                break
            for record in effects(
                decision, {pod.key: pod for pod in pods_of(unit)}, cluster, task.victims_leave_at_once
            ):
                cluster.apply(record)
    return Plan.model_construct(epoch=task.epoch, number=task.number, decisions=tuple(decisions))


class _BatchPlanner:
    def __init__(self, task: Task, cluster: Cluster, profiles: Profiles) -> None:
        self.task, self.cluster, self.profiles = task, cluster, profiles
        self.stripe: Nodes | None = None
        if task.stripe:
            part, parts = task.stripe
            self.stripe = slice(len(cluster.nodes) * part // parts, len(cluster.nodes) * (part + 1) // parts)
        # Until something is placed, replicas of a pod that did not fit get its answer.
        self._refused: dict[Hashable, tuple[PodInfo, Refusal]] = {}
        self._refused_at = cluster.version

    def decide(self, unit: Unit) -> Decision:
        try:
            return self._decide_tree(unit) if isinstance(unit, Tree) else self._decide_pod(unit)
        except Exception as error:  # a plugin's fault on one pod must not stop the others
            _log.exception("planning %s failed", unit.key)
            message = f"planning failed: {type(error).__name__}: {error}"
            return Decision(
                unit.key, refusals=tuple(Refusal(pod.key, message, (), SCHEDULER_ERROR) for pod in pods_of(unit))
            )

    def _decide_tree(self, tree: Tree) -> Decision:
        from berth.planner.gangs.deciding import plan_tree  # only now: start-up time counts

        preempting = self.task.may_preempt, self.task.victims_leave_at_once
        return plan_tree(tree, self.profiles, self.cluster, self.stripe, *preempting).decision

    def _decide_pod(self, pod: PodInfo) -> Decision:
        if self._refused_at != self.cluster.version:
            self._refused_at = self.cluster.version
            self._refused.clear()
        likeness = (pod.shape, pod.scheduler_name, pod.may_preempt)
        if not pod.nominated and (known := self._refused.get(likeness)) and known[0].schedules_like(pod):
            return Decision(pod.key, refusals=(known[1]._replace(pod=pod.key),))
        profile = self.profiles.of(pod)
        found = find_place(pod, profile, self.cluster, None if pod.pinned or pod.nominated else self.stripe)
        if isinstance(found, Placement):
            return Decision(pod.key, (found,))
        decision = self._make_room(found, profile)
        if not decision.victims and not pod.nominated and not pod.claims:
            self._refused[likeness] = (pod, decision.refusals[0])
        return decision

    def _make_room(self, verdict: Verdict, profile: Profile) -> Decision:
        pod, cluster, refusal = verdict.pod, self.cluster, verdict.refusal()
        if not (self.task.may_preempt and profile.preempts and refusal.reason == UNSCHEDULABLE and len(cluster.nodes)):
            # Room that an earlier preemption is freeing stays the pod's, though no new one may start.
            waits = pod.nominated and any(each.terminating for each in cluster.pods_on(pod.nominated))
            return Decision(pod.key, refusals=(refusal._replace(nominated=pod.nominated if waits else ""),))
        found = preempt(verdict, profile, cluster)
        if not isinstance(found, Preemption):
            refusal = refusal._replace(
                preemption=found.message,
                plugins=tuple(sorted(found.plugins.union(refusal.plugins))),
                nominated=pod.nominated if found.keeps_nomination else "",
            )
            return Decision(pod.key, refusals=(refusal,))
        victims = tuple(victim.key for victim in found.victims)
        if self.task.victims_leave_at_once:
            return Decision(
                pod.key, (placement_on(pod, profile, cluster, cluster.nodes.slots[found.node]),), (), victims
            )
        return Decision(pod.key, (), (refusal._replace(nominated=found.node),), victims)
