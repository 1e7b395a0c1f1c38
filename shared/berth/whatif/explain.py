"""Judges pending pods one at a time against the cluster as given, and says why each fits or does not."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from berth.api.quantity import CPU, PODS, format_amount
from berth.errors import InputError
from berth.planner.placing import best_slot, weighted_scores
from berth.planner.plan import GATED, UNSCHEDULABLE
from berth.planner.preemption import NoPreemption, Preemption, preempt
from berth.planner.verdict import Verdict, feasible_slots, judge
from berth.plugins.node_resources_fit import room_for
from berth.plugins.profile import Profile, Profiles
from berth.queue.forest import Forest
from berth.state.arrays import one, slot_at, slots_of
from berth.state.cluster import Cluster, in_loading_order
from berth.state.pod_info import PodInfo
from berth.state.records import Record
from berth.whatif.explain_tree import TreeExplanation, explain_tree

_IN_THE_SINGULAR = {"were": "was", "exceed": "exceeds", "unavailable": "is unavailable"}


@dataclass
class Explanation:
    """Its parts are worked out when they are asked for, so a table pays for no node's scores."""

    pod: PodInfo
    verdict: Verdict
    profile: Profile = field(repr=False)
    cluster: Cluster = field(repr=False)
    tree: TreeExplanation | None = field(default=None, repr=False)
    """For a member of a group. Its nodes are judged as a lone pod's are; its tree decides where it goes, if at all."""

    @property
    def feasible(self) -> list[str]:
        return sorted(self.cluster.nodes.names[slot] for slot in feasible_slots(self.verdict))

    @property
    def best_node(self) -> str | None:
        """Where the pod would go if it were next."""
        if self.tree:
            return self.tree.placements.get(self.pod.key)
        if not self.verdict.fits:
            return None
        if self.pod.nominated and self.pod.nominated in self.feasible:
            return self.pod.nominated
        return self.cluster.nodes.names[best_slot(self.verdict, self.profile, self.cluster)]

    @property
    def scores(self) -> dict[str, dict[str, int]]:
        """By feasible node, each plugin's weighted score."""
        verdict = self.verdict
        if not verdict.fits:
            return {}
        by_plugin = weighted_scores(verdict, self.profile, self.cluster)
        table = np.zeros((len(verdict.feasible), len(by_plugin)), np.int64)
        for column, score in enumerate(by_plugin.values()):
            table[:, column] = score
        rows = zip(feasible_slots(verdict), table[verdict.feasible].tolist(), strict=True)
        return {self.cluster.nodes.names[slot]: dict(zip(by_plugin, row, strict=True)) for slot, row in rows}

    @property
    def rejected(self) -> dict[str, list[str]]:
        """By node, the reasons of the first rule that it fails."""
        verdict, names = self.verdict, self.cluster.nodes.names
        judged = slots_of(verdict.nodes)
        unseen = np.setdiff1d(np.arange(len(names)), judged, assume_unique=True)
        rejected = {names[slot]: [verdict.veto or verdict.unseen_reason] for slot in unseen.tolist()}
        for _, rejection in verdict.first_failures():
            for slot in judged[rejection.nodes].tolist():
                rejected.setdefault(names[slot], []).append(rejection.reason)
        return rejected

    @property
    def rules(self) -> list[tuple[str, str, int]]:
        """Each rule's name, its reason and how many nodes it rejects, the most first."""
        verdict = self.verdict
        counts: Counter[tuple[str, str]] = Counter()
        for plugin, rejection in verdict.first_failures():
            counts[plugin.name, rejection.reason] += int(np.count_nonzero(rejection.nodes))
        if verdict.narrowed_by and (unseen := verdict.cluster_size - len(verdict.feasible)):
            counts[", ".join(verdict.narrowed_by), verdict.veto or verdict.unseen_reason] = unseen
        return [(rule, reason, count) for (rule, reason), count in counts.most_common()]

    @cached_property
    def _outcome(self) -> Preemption | NoPreemption | None:
        verdict = self.verdict
        if verdict.fits or verdict.reason != UNSCHEDULABLE or not self.profile.preempts or not verdict.cluster_size:
            return None
        return preempt(verdict, self.profile, self.cluster)

    @property
    def preemption(self) -> Preemption | None:
        if self.tree:
            node, victims = self.tree.nominations.get(self.pod.key), self.tree.decision.victims
            return Preemption(node, tuple(self.cluster.pods[key] for key in victims)) if node and victims else None
        return self._outcome if isinstance(self._outcome, Preemption) else None

    @property
    def message(self) -> str | None:
        """The FailedScheduling text, or None if the pod fits."""
        if self.tree:
            return self.tree.messages.get(self.pod.key)
        if self.verdict.fits:
            return None
        why_not = self._outcome.message if isinstance(self._outcome, NoPreemption) else ""
        return self.verdict.refusal()._replace(preemption=why_not).text

    @property
    def nearest_miss(self) -> str | None:
        """What the node that comes closest lacks: it breaks the fewest rules, then is short by the least."""
        verdict = self.verdict
        if verdict.fits or not len(verdict.feasible):
            return None
        fit = self.profile.fit
        asked = fit.needs(self.pod) if fit else ()
        others = [rejection for plugin, rejection in verdict.rejections if plugin is not fit]
        distance = np.zeros(len(verdict.feasible))
        for rejection in others:
            distance += rejection.nodes * (len(asked) + 1)
        for resource, amount in asked:
            distance += (1 - room_for(self.pod, self.cluster, resource, verdict.nodes) / amount).clip(0, 1)
        index = int(distance.argmin())
        slot = slot_at(verdict.nodes, index)
        lacks = [(name, amount - int(room_for(self.pod, self.cluster, name, one(slot))[0])) for name, amount in asked]
        faults = [_about_one_node(rejection.reason) for rejection in others if rejection.nodes[index]]
        if short := [_amount_of(resource, lack) for resource, lack in lacks if lack > 0]:
            faults.insert(0, f"is short by {' and '.join(short)}")
        return f"{self.cluster.nodes.names[slot]} {', and '.join(faults)}"

    def as_json(self) -> dict[str, Any]:
        plan = self.preemption
        return {
            "namespace": self.pod.namespace,
            "name": self.pod.name,
            "feasible": self.feasible,
            "scores": self.scores,
            "rejected": self.rejected,
            "message": self.message,
            "preemption": plan and {"node": plan.node, "victims": sorted(victim.key for victim in plan.victims)},
            "best": self.best_node,
            "nearestMiss": self.nearest_miss,
        }


def _amount_of(resource: str, amount: int) -> str:
    if resource == PODS:
        return "a pod slot" if amount == 1 else f"{amount} pod slots"
    return f"{format_amount(resource, amount)} {'CPU' if resource == CPU else resource}"


def _about_one_node(reason: str) -> str:
    if not reason.startswith("node(s) "):
        return f"is rejected: {reason}"
    first, _, rest = reason.removeprefix("node(s) ").partition(" ")
    return f"{_IN_THE_SINGULAR.get(first, first)} {rest}"


def is_pending(record: Record) -> bool:
    return isinstance(record, PodInfo) and record.is_pending


def _chosen(pods: list[PodInfo], records: Sequence[Record], names: Iterable[str]) -> list[PodInfo]:
    chosen = []
    for name in names:
        if found := [pod for pod in pods if name in (pod.key, pod.name)]:
            chosen += found
            continue
        for other in records:
            if isinstance(other, PodInfo) and name in (other.key, other.name):
                state = f"it is on node {other.node}" if other.node else "it has finished or is being deleted"
                raise InputError(f"pod {other.key} is not pending: {state}")
        raise InputError(f"there is no pod named {name}")
    return list(dict.fromkeys(chosen))


def explain_pod(pod: PodInfo, profile: Profile, cluster: Cluster) -> Explanation:
    for plugin in profile.gates:
        if why := plugin.gate(pod):
            return Explanation(pod, Verdict.of_none(pod, cluster, why, (plugin.name,), GATED), profile, cluster)
    return Explanation(pod, judge(pod, profile, cluster), profile, cluster)


def explain(records: Sequence[Record], profiles: Profiles, names: Iterable[str] = ()) -> Iterator[Explanation]:
    """Explain the pods with these names (`name` or `namespace/name`), or every pending pod."""
    pods = [record for record in records if isinstance(record, PodInfo) and is_pending(record)]
    if names:
        pods = _chosen(pods, records, names)
    cluster = Cluster(in_loading_order(records))
    forest = Forest.of(records if any(pod.group for pod in pods) else ())
    tree_of = cache(lambda top: explain_tree(top, forest, profiles, cluster))

    def explained(pod: PodInfo) -> Explanation:
        tree = tree_of(forest.top_of(pod.group)) if pod.group else None
        return replace(explain_pod(pod, profiles.of(pod), cluster), tree=tree)

    return map(explained, pods)
