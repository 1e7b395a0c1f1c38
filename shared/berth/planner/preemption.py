"""DefaultPreemption: the node on which a pod that fits nowhere costs the least to make room for.

Resources, ports, spread and affinity are judged on all nodes at once. A node where more is at stake gets a dry run
through the filters, but only once an optimistic estimate of its cost makes it the best one left.
"""

from collections import Counter
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from berth.planner.gangs.casualties import Gang
from berth.planner.placing import tie_break
from berth.planner.verdict import Verdict, judge, nominated_among, unavailable
from berth.planner.victims import Candidate, Company, Ladders, Priorities, Rungs, evicted_for
from berth.plugins.interface import Plugin, Quota, Rejection
from berth.plugins.node_resources_fit import NodeResourcesFit, room_for, shortage_reason
from berth.plugins.profile import Profile
from berth.state.arrays import Integers, Mask, Scores, one, slots_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.tally import Counted

_NO_VICTIMS = "No preemption victims found for incoming pod"
_NOT_HELPFUL = "Preemption is not helpful for scheduling"


class Preemption(NamedTuple):
    node: str
    victims: tuple[PodInfo, ...]


class NoPreemption(NamedTuple):
    message: str
    keeps_nomination: bool = False
    plugins: frozenset[str] = frozenset()
    """Those that stood in the way even with every candidate gone."""


def awaits_victims(pod: PodInfo, cluster: Cluster) -> bool:
    """Whether pods that were preempted are still leaving the pod's nominated node."""
    return any(
        each.terminating and each.preempted and each.priority < pod.priority for each in cluster.pods_on(pod.nominated)
    )


def preempt(verdict: Verdict, profile: Profile, cluster: Cluster) -> Preemption | NoPreemption:
    """`verdict` is the pod's failure on the cluster as it is now. Nothing is changed."""
    pod = verdict.pod
    if not pod.may_preempt:
        return NoPreemption("not eligible due to preemptionPolicy=Never.")
    curable = verdict.curable()
    slots = slots_of(verdict.nodes)[curable]
    if pod.nominated and awaits_victims(pod, cluster) and cluster.nodes.slots.get(pod.nominated, -1) in slots:
        return NoPreemption("not eligible due to a terminating pod on the nominated node.", keeps_nomination=True)
    reasons = Counter({_NOT_HELPFUL: verdict.cluster_size - len(slots)})
    if not len(slots) or not cluster.index(Priorities).any_below(pod.priority):
        reasons[_NO_VICTIMS] = len(slots)
        return NoPreemption(unavailable(verdict.cluster_size, reasons))
    search = _Search(verdict, profile, cluster, curable)
    return search.cheapest() or NoPreemption(
        unavailable(verdict.cluster_size, reasons + search.reasons), plugins=frozenset(search.plugins)
    )


def _cost(rungs: Rungs, company: Company | None, evicted: Mask) -> Scores:
    """The measures of each node's victims, in the order in which they decide. Less is better.

    They are upstream's five, with the number of gangs broken after the highest priority.
    """
    top = np.where(evicted, rungs.priority, -np.inf).max(axis=0)
    first_start = np.where(evicted & (rungs.priority == top), rungs.start, np.inf).min(axis=0)
    pods = evicted * (company.others + 1) if company else evicted
    count = pods.sum(axis=0)
    # The offset makes every victim add to the sum, even one of negative priority.
    priorities = (rungs.priority * pods).sum(axis=0) + count * 2.0**31
    broken = np.ceil((company.breaks * evicted).sum(axis=0) - 1e-9) if company else np.zeros_like(top)
    return np.array([(evicted * rungs.violates).sum(axis=0), top, broken, priorities, count, -first_start])


def _least_possible_cost(rungs: Rungs, company: Company | None) -> Scores:
    """No set of a node's candidates costs less than the cheapest one alone: its lowest, smallest and newest."""
    cheapest = rungs.present
    least = []
    for measure in (rungs.priority, *((np.ceil(company.breaks), company.others + 1) if company else ()), -rungs.start):
        least.append(np.where(cheapest, measure, np.inf).min(axis=0))
        cheapest = cheapest & (measure == least[-1])
    lowest, zeros = least[0], np.zeros_like(least[0])
    broken, count = least[1:3] if company else (zeros, zeros + 1)
    return np.array([zeros, lowest, broken, (lowest + 2.0**31) * count, count, least[-1]])


class _Weighed(NamedTuple):
    quota: Quota
    sizes: Integers
    """How much of it each candidate takes."""


class _Search:
    """One preemptor's search. Its arrays have an entry for each node on which an eviction might help."""

    def __init__(self, verdict: Verdict, profile: Profile, cluster: Cluster, curable: Mask) -> None:
        self.pod, self.profile, self.cluster = verdict.pod, profile, cluster
        self.reasons: Counter[str] = Counter()
        self.plugins: set[str] = set()
        self.slots = slots_of(verdict.nodes)[curable]
        self.ladder = cluster.index(Ladders).below(self.pod.priority)
        self.ladder.refresh(self.slots)
        self.rungs = self.ladder.rungs(self.slots)
        self.company = self.ladder.company(self.slots) if self.ladder.has_gangs else None
        self.open = np.ones(len(self.slots), bool)
        self._close(self.rungs.present.sum(axis=0) == 0, _NO_VICTIMS)
        fit = profile.fit
        self.asked = fit.needs(self.pod) if fit else ()
        self.nominated = nominated_among(self.pod, cluster, self.slots)
        # A gang's going is felt on other nodes, and a nominee's rules are in no count: quotas know neither.
        self._intricate = self.nominated | (self.company.gang > 0).any(axis=0) if self.company else self.nominated
        self.contested = np.zeros_like(self.open)
        """The nodes with a rival whose weight only a dry run can tell."""
        checks = {plugin: self._checks_of(plugin, verdict, curable) for plugin in profile.filters if plugin is not fit}
        self._sizes: list[Integers] = []
        self._spare: list[Integers] = []
        for plugin in profile.filters:
            if plugin is fit:
                self._weigh_resources()
            for rejection in map(self._weigh, checks.get(plugin, ())):
                if self._close(rejection.nodes & ~self.contested, rejection.reason):
                    self.plugins.add(plugin.name)
        self.evicted = evicted_for(self._sizes, self._spare, self.rungs.present)

    @cached_property
    def rivals(self) -> set[PodInfo]:
        return {each for plugin in self.profile.filters for each in plugin.rivals(self.pod, self.cluster)}

    def _checks_of(self, plugin: Plugin, verdict: Verdict, curable: Mask) -> list[_Weighed | Rejection]:
        # With no rival on the node, evictions there cannot change a filter's mind.
        standing = [each._replace(nodes=each.nodes[curable]) for by, each in verdict.rejections if by is plugin]
        quotas = plugin.quotas(self.pod, self.cluster, self.slots, lambda pods: self._among(pods).sum(axis=0) * 1.0)
        if quotas is None:
            rivals = plugin.rivals(self.pod, self.cluster)
            if lower := {each.node for each in rivals if each.priority < self.pod.priority}:
                self.contested |= np.isin(self.slots, [self.cluster.nodes.slots.get(node, -1) for node in lower])
            return [*standing]
        return [
            *(each._replace(nodes=each.nodes & self.nominated) for each in standing),
            *(_Weighed(each, self._among(each.pods)) if isinstance(each, Quota) else each for each in quotas),
        ]

    def _among(self, counted: Counted) -> Integers:
        """How often each candidate is counted. An intricate node that has such a pod becomes contested."""
        sizes = np.zeros(self.rungs.present.shape, np.int64)
        holding = counted.by_node()[self.slots] > 0
        self.contested |= holding & self._intricate
        columns = np.flatnonzero(holding & ~self._intricate)
        pods = (each.pods[0] for slot in self.slots[columns].tolist() for each in self.ladder.candidates[slot])
        column, rank = self.rungs.present[:, columns].T.nonzero()
        sizes[rank, columns[column]] = np.fromiter(map(counted.pods.get, pods, repeat(0)), np.int64, len(rank))
        return sizes

    def _weigh(self, check: _Weighed | Rejection) -> Rejection:
        """Enter a quota beside the resources. Returns where it is overdrawn even with every candidate gone."""
        if isinstance(check, Rejection):
            return check
        quota, sizes = check.quota, check.sizes * check.quota.counts
        spare = quota.room.astype(np.int64) + sizes.sum(axis=0)
        if (quota.room < 0).any():
            self._sizes.append(sizes)
            self._spare.append(spare)
        return Rejection(quota.reason, spare < 0)

    def _close(self, nodes: Mask, reason: str) -> bool:
        closing = int(np.count_nonzero(nodes & self.open))
        self.reasons[reason] += closing
        self.open &= ~nodes
        return closing > 0

    def _weigh_resources(self) -> None:
        """What each candidate takes, and what would be spare with all of them off."""
        height = len(self.rungs.present)
        sizes, spare = self._sizes, self._spare
        hopeless = np.zeros_like(self.open)
        for resource, amount in self.asked:
            room = room_for(self.pod, self.cluster, resource, self.slots) - amount
            if (room < 0).any():  # a resource that is short nowhere evicts nobody
                sizes.append(self.ladder.requests(resource, self.slots, height))
                spare.append(room + sizes[-1].sum(axis=0))
                self.reasons[shortage_reason(resource)] += int(np.count_nonzero(self.open & (spare[-1] < 0)))
                hopeless |= spare[-1] < 0
        if (self.open & hopeless).any():
            self.plugins.add(NodeResourcesFit.name)
        self.open &= ~hopeless

    def cheapest(self) -> Preemption | None:
        if not self.open.any():
            return None
        cost = _cost(self.rungs, self.company, self.evicted)
        unsure = self.contested | self.nominated
        if self.company:  # a gang's going is felt on other nodes too
            unsure |= (self.evicted & (self.company.gang > 0)).any(axis=0)
        if self.contested.any():
            cost = np.where(self.contested, _least_possible_cost(self.rungs, self.company), cost)
        while len(best := np.flatnonzero(self.open)):
            for measure in cost:
                values = measure[best]
                best = best[values == values.min()]
            # A known cost that equals the least estimate cannot be beaten.
            best = best[~unsure[best]] if not unsure[best].all() else best
            index = int(best[tie_break(self.pod.key, len(best))])
            slot = int(self.slots[index])
            candidates = self.ladder.candidates[slot]
            if not unsure[index]:
                going = (each for each, out in zip(candidates, self.evicted[:, index], strict=False) if out)
                victims = tuple({pod.key: pod for candidate in going for pod in candidate.victims}.values())
                return Preemption(self.cluster.nodes.names[slot], victims)
            unsure[index] = False
            evicted = self._dry_run(slot, candidates)
            self.open[index] = any(evicted)
            self.evicted[: len(evicted), index] = evicted
            column = Rungs._make(matrix[:, one(index)] for matrix in self.rungs)
            company = self.company and Company(*(matrix[:, one(index)] for matrix in self.company))
            # A surplus member that goes with its gang is counted in the gang already.
            whole = {each.gang for each, out in zip(candidates, evicted, strict=False) if out and each.takes_gang}
            counted = self.evicted[:, one(index)].copy()
            counted[[rank for rank, each in enumerate(candidates) if each.gang in whole and not each.breaks]] = False
            cost[:, one(index)] = _cost(column, company, counted)
        return None

    def _dry_run(self, slot: int, candidates: list[Candidate]) -> list[bool]:
        """Which candidates must go, by the filters themselves. Empty if the pod fails even with all of them gone."""
        pod, cluster, here = self.pod, self.cluster, one(slot)
        rivals = self.rivals  # read while they are all still in place
        with cluster.trial():
            for candidate in candidates:
                for victim in candidate.victims:
                    cluster.remove_pod(victim.key)
            verdict = judge(pod, self.profile, cluster, here)
            if not verdict.fits:
                self.reasons.update(rejection.reason for _, rejection in verdict.first_failures())
                self.plugins.update(plugin.name for plugin, _ in verdict.first_failures())
                return []
            evicted, gone = [], set[Gang | None]()
            alone = {candidate.pod for candidate in candidates if not candidate.takes_gang}
            for candidate in candidates:
                returning = [each for each in candidate.victims if each is candidate.pod or each not in alone]
                evicted.append(candidate.gang in gone or not self._fits_beside(returning, rivals, here))
                if evicted[-1]:
                    for victim in candidate.victims:
                        cluster.remove_pod(victim.key)
                    if candidate.takes_gang:
                        gone.add(candidate.gang)
        return evicted

    def _fits_beside(self, returning: list[PodInfo], rivals: set[PodInfo], here: slice) -> bool:
        pod, cluster = self.pod, self.cluster
        for each in returning:
            cluster.apply(each)
        if not all(room_for(pod, cluster, resource, here)[0] >= amount for resource, amount in self.asked):
            return False
        return rivals.isdisjoint(returning) or judge(pod, self.profile, cluster, here).fits
