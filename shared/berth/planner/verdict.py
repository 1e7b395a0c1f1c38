"""Runs a profile's filters for one pod, and says why nodes were rejected."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from berth.planner.plan import SCHEDULER_ERROR, UNSCHEDULABLE, UNSUPPORTED, Refusal
from berth.plugins.interface import Plugin, Rejection, Veto
from berth.plugins.profile import Profile
from berth.state.arrays import Mask, Nodes, one, size_of, slot_at, slots_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


def unavailable(total: int, reasons: Mapping[str, int]) -> str:
    """kube-scheduler's summary, which sorts its entries as text: 10 comes before 2."""
    entries = sorted(f"{count} {reason}" for reason, count in reasons.items() if count)
    return f"0/{total} nodes are available: {', '.join(entries)}."


@dataclass(slots=True)
class Verdict:
    """It describes the cluster as it was when judged."""

    pod: PodInfo
    cluster_size: int
    nodes: Nodes
    """Those that were judged. Every mask has one entry for each."""
    feasible: Mask
    rejections: list[tuple[Plugin, Rejection]] = field(default_factory=list)
    """Of all filters, in their order, whether or not an earlier one rejected the node."""
    narrowed_by: tuple[str, ...] = ()
    """The plugins that ruled all other nodes out unseen, or that ruled the whole pod out."""
    veto: str | None = None
    reason: str = UNSCHEDULABLE

    @staticmethod
    def of_none(
        pod: PodInfo, cluster: Cluster, why: str, by: tuple[str, ...], reason: str = UNSCHEDULABLE
    ) -> "Verdict":
        """For a pod that is ruled out before any node is looked at."""
        return Verdict(pod, len(cluster.nodes), slice(0, 0), np.zeros(0, bool), [], by, why, reason)

    @property
    def fits(self) -> bool:
        return bool(np.count_nonzero(self.feasible))

    def first_failures(self) -> Iterator[tuple[Plugin, Rejection]]:
        """The rejections, each cut down to the nodes that no earlier plugin rejected."""
        earlier = so_far = np.zeros(len(self.feasible), bool)
        current = None
        for plugin, rejection in self.rejections:
            if plugin is not current:
                current, earlier = plugin, so_far
            so_far = so_far | rejection.nodes
            if (first := rejection.nodes & ~earlier).any():
                yield plugin, rejection._replace(nodes=first)

    @property
    def unseen_reason(self) -> str:
        return f"node(s) didn't satisfy plugin(s) [{' '.join(self.narrowed_by)}]"

    def reasons(self) -> Counter[str]:
        """How many nodes each reason rejects."""
        counts: Counter[str] = Counter()
        for _, rejection in self.first_failures():
            counts[rejection.reason] += int(np.count_nonzero(rejection.nodes))
        if self.narrowed_by and (unseen := self.cluster_size - len(self.feasible)):
            counts[self.veto or self.unseen_reason] = unseen
        return counts

    def curable(self) -> Mask:
        """The rejected nodes on which an eviction might help."""
        curable = ~self.feasible
        for _, rejection in self.first_failures():
            curable &= ~rejection.nodes | rejection.curable
        return curable

    def message(self) -> str:
        if self.veto is not None and self.reason != UNSCHEDULABLE:
            return self.veto
        if not self.cluster_size:
            return "no nodes available to schedule pods"
        if self.veto is not None:
            return f"0/{self.cluster_size} nodes are available: {self.veto}."
        return unavailable(self.cluster_size, self.reasons())

    def refusal(self) -> Refusal:
        plugins = {plugin.name for plugin, _ in self.first_failures()}.union(self.narrowed_by)
        return Refusal(self.pod.key, self.message(), tuple(sorted(plugins)), self.reason)


def judge(pod: PodInfo, profile: Profile, cluster: Cluster, nodes: Nodes | None = None) -> Verdict:
    """Filter `nodes`, or else all. Where a plugin names the only possible nodes, no others are looked at."""
    if pod.unreadable:
        return Verdict.of_none(pod, cluster, pod.unreadable, (), SCHEDULER_ERROR)
    if pod.shape.rules.spec.workload_ref:
        return Verdict.of_none(
            pod, cluster, "Berth does not read spec.workloadRef; name a PodGroup instead", (), UNSUPPORTED
        )
    for plugin in profile.holds:
        if rule := plugin.unsupported(pod, cluster):
            return Verdict.of_none(pod, cluster, rule, (plugin.name,), UNSUPPORTED)
    names: set[str] | None = None
    narrowed_by: tuple[str, ...] = ()
    for plugin in profile.prefilters:
        try:
            only = plugin.prefilter(pod, cluster)
        except Veto as veto:
            return Verdict.of_none(pod, cluster, str(veto), (plugin.name,))
        if only is not None:
            names = set(only) if names is None else names.intersection(only)
            narrowed_by = tuple(sorted((*narrowed_by, plugin.name)))
    if names is not None:
        nodes = _named(names, cluster, nodes)
    elif nodes is None:
        nodes = cluster.nodes.all
    verdict = _filter(pod, profile, cluster, nodes)
    verdict.narrowed_by = narrowed_by
    if cluster.nominees:
        _leave_nominees_alone(verdict, profile, cluster)
    return verdict


def fits_on(pod: PodInfo, profile: Profile, cluster: Cluster, node: str) -> bool:
    slot = cluster.nodes.slots.get(node)
    return slot is not None and judge(pod, profile, cluster, one(slot)).fits


def _named(names: set[str], cluster: Cluster, within: Nodes | None) -> Nodes:
    slots = sorted(cluster.nodes.slots[name] for name in names if name in cluster.nodes.slots)
    if isinstance(within, slice):
        slots = [slot for slot in slots if within.start <= slot < within.stop]
    elif within is not None:
        slots = np.intersect1d(slots, within).astype(np.intp).tolist()
    return one(slots[0]) if len(slots) == 1 else np.array(slots, np.intp)


def _filter(pod: PodInfo, profile: Profile, cluster: Cluster, nodes: Nodes) -> Verdict:
    rejected = np.zeros(size_of(nodes), bool)
    rejections = []
    if len(rejected):
        for plugin in profile.filters:
            for rejection in plugin.filter(pod, cluster, nodes):
                rejected |= rejection.nodes
                rejections.append((plugin, rejection))
    return Verdict(pod, len(cluster.nodes), nodes, ~rejected, rejections)


def nominated_among(pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Mask:
    """Which of the nodes keep room for some other pod that this one must leave alone."""
    return np.zeros(size_of(nodes), bool) | (cluster.nominees.kept_from(pod, "pods", nodes) > 0)


def _leave_nominees_alone(verdict: Verdict, profile: Profile, cluster: Cluster) -> None:
    """A pod must also pass with a node's nominees in place. Their requests are counted already; this is the rest.

    Where it fails so, that failure is the node's reason.
    """
    pod, failures = verdict.pod, []
    for index in np.flatnonzero(_swayed_by_nominees(verdict, profile, cluster)).tolist():
        slot = slot_at(verdict.nodes, index)
        node = cluster.nodes.names[slot]
        with cluster.trial():
            for nominee in cluster.nominees.ahead_of(pod, node):
                cluster.apply(replace(nominee, node=node, nominated=""))
            rejections = _filter(pod, profile, cluster, one(slot)).rejections
        failures += [(index, plugin, rejection) for plugin, rejection in rejections if rejection.nodes[0]]
    if not failures:
        return
    untouched = np.ones(len(verdict.feasible), bool)
    untouched[[index for index, _, _ in failures]] = False
    verdict.feasible &= untouched
    rejections = [(plugin, each._replace(nodes=each.nodes & untouched)) for plugin, each in verdict.rejections]
    by_reason = {(plugin, each.reason): each for plugin, each in rejections}
    for index, plugin, failure in failures:
        if (plugin, failure.reason) not in by_reason:
            added = Rejection(failure.reason, np.zeros_like(untouched), bool(np.all(failure.curable)))
            rejections.append((plugin, by_reason.setdefault((plugin, failure.reason), added)))
        by_reason[plugin, failure.reason].nodes[index] = True
    verdict.rejections = sorted(rejections, key=lambda each: profile.filters.index(each[0]))


def _swayed_by_nominees(verdict: Verdict, profile: Profile, cluster: Cluster) -> Mask:
    """The nodes with a nominee that some filter heeds, and that no filter before that one has rejected."""
    pod, swayed = verdict.pod, np.zeros(len(verdict.feasible), bool)
    if len(swayed) == 1:
        slot = slot_at(verdict.nodes, 0)
        sorts: list[tuple[PodInfo, Iterable[int]]] = [
            (each, (slot,)) for each in cluster.nominees.ahead_of(pod, cluster.nodes.names[slot])
        ]
    else:
        sorts = list(cluster.nominees.sorts_ahead_of(pod))
    if not sorts:
        return swayed
    in_play = nominated_among(pod, cluster, verdict.nodes)
    for plugin in profile.filters:
        if plugin in profile.couplers and in_play.any():
            heeded = np.zeros(len(cluster.nodes), bool)
            heeded[[slot for sample, slots in sorts if plugin.heeds(pod, sample, cluster) for slot in slots]] = True
            swayed |= in_play & heeded[verdict.nodes]
        for by, rejection in verdict.rejections:
            if by is plugin:
                in_play &= ~rejection.nodes
    return swayed


def feasible_slots(verdict: Verdict) -> list[int]:
    slots: list[int] = slots_of(verdict.nodes)[verdict.feasible].tolist()
    return slots
