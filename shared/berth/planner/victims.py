"""The pods that a preemptor could evict, node by node, in the order in which they are reprieved."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from berth.api.surroundings import PodDisruptionBudget
from berth.state.arrays import Integers, Mask, Scores, Slots
from berth.state.cluster import Cluster, Index
from berth.state.counts import PodCounts, Selection
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent
from berth.state.selecting import Budgets
from berth.state.shape import PodQuery

_NOT_STARTED = 1e18  # later than any start
_MAX_LADDERS = 4


class Candidate(NamedTuple):
    pod: PodInfo
    violates: bool
    """Whether evicting it would overdraw a disruption budget."""


def start_of(pod: PodInfo) -> float:
    return _NOT_STARTED if pod.started is None else pod.started


def budgets_spent_by(pod: PodInfo, cluster: Cluster) -> list[PodDisruptionBudget]:
    """Those that preempting the pod draws on. Upstream passes over an empty selector, and a pod with no labels."""
    index, budgets = cluster.index(Budgets), cluster.objects(PodDisruptionBudget)
    keys = [key for key in index.selecting(pod) if index.selectors[key]] if pod.labels else []
    return [budgets[key] for key in keys if pod.name not in budgets[key].status.disrupted_pods]


def in_reprieve_order(pods: list[PodInfo], cluster: Cluster) -> list[Candidate]:
    """Those that would overdraw a budget first; within each part, by higher priority, then earlier start."""
    spent: Counter[str] = Counter()
    candidates = []
    for pod in sorted(pods, key=lambda each: (-each.priority, start_of(each), each.key)):
        budgets = budgets_spent_by(pod, cluster)
        if budgets:
            spent.update(budget.key for budget in budgets)
        candidates.append(Candidate(pod, any(spent[each.key] > each.status.disruptions_allowed for each in budgets)))
    return sorted(candidates, key=lambda candidate: not candidate.violates)


class Rungs(NamedTuple):
    """Candidates as matrices: a row for each rank in the reprieve order, a column for each node."""

    present: Mask
    violates: Mask
    priority: Scores
    start: Scores


class Ladder:
    """Every node's candidates below one priority. A node's column is rebuilt only after its pods change."""

    def __init__(self, cluster: Cluster, priority: int) -> None:
        self._cluster, self._priority = cluster, priority
        self.width = cluster.nodes.capacity
        self.stale = np.ones(self.width, bool)
        self.candidates: list[list[Candidate]] = [[] for _ in range(self.width)]
        self._heights = np.zeros(self.width, np.intp)
        self._facts = np.zeros((3, 0, self.width))
        self._requests: dict[str, Integers] = {}

    def refresh(self, slots: Slots) -> None:
        cluster = self._cluster
        stale = slots[self.stale[slots]].tolist()
        for slot in stale:
            lower = [pod for pod in cluster.pods_on(cluster.nodes.names[slot]) if pod.priority < self._priority]
            self.candidates[slot] = in_reprieve_order(lower, cluster)
            self._heights[slot] = len(lower)
        if (extra := int(self._heights.max()) - self._facts.shape[1]) > 0:
            self._facts = np.pad(self._facts, [(0, 0), (0, extra), (0, 0)])
            self._requests = {name: np.pad(each, [(0, extra), (0, 0)]) for name, each in self._requests.items()}
        for matrix in self._requests.values():
            matrix[:, stale] = 0
        for slot in stale:
            for rank, (pod, violates) in enumerate(self.candidates[slot]):
                self._facts[:, rank, slot] = violates, pod.priority, start_of(pod)
                for resource, amount in pod.shape.requests.real:
                    self._matrix(resource)[rank, slot] = amount
        self.stale[stale] = False

    def _matrix(self, resource: str) -> Integers:
        if resource not in self._requests:
            self._requests[resource] = np.zeros(self._facts.shape[1:], np.int64)
        return self._requests[resource]

    def rungs(self, slots: Slots) -> Rungs:
        heights = self._heights[slots]
        height = int(heights.max(initial=0))
        violates, priority, start = self._facts[:, :height].take(slots, axis=2)
        return Rungs(np.arange(height)[:, None] < heights, violates > 0, priority, start)

    def requests(self, resource: str, slots: Slots, height: int) -> Integers:
        if resource not in self._requests:
            return np.zeros((height, len(slots)), np.int64)
        return self._requests[resource][:height].take(slots, axis=1)


class Ladders(Index):
    """A ladder for each of the last few priorities that preempted."""

    kinds = ("PodDisruptionBudget",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._ladders: Recent[int, Ladder] = Recent()

    def below(self, priority: int) -> Ladder:
        ladder = self._ladders.use(priority)
        if ladder is None or ladder.width != self.cluster.nodes.capacity:
            ladder = self._ladders.keep(priority, Ladder(self.cluster, priority), _MAX_LADDERS)
        return ladder

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        for priority, ladder in self._ladders.items():
            if pod.priority < priority and slot < ladder.width:
                ladder.stale[slot] = True

    def replace(self, old: Any, new: Any) -> None:
        if not self._ladders:
            return
        for budget in filter(None, (old, new)):
            query = PodQuery(self.cluster.index(Budgets).selector_of(budget), frozenset((budget.metadata.namespace,)))
            slots = self.cluster.index(PodCounts).of(Selection((query,))).by_slot
            for ladder in self._ladders.values():
                ladder.stale[[slot for slot in slots if slot < ladder.width]] = True


class Priorities(Index):
    """How many placed pods have each priority, so that a pod which outranks none skips the search."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._pods: Counter[int] = Counter()

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        self._pods[pod.priority] += delta
        if not self._pods[pod.priority]:
            del self._pods[pod.priority]

    def any_below(self, priority: int) -> bool:
        return min(self._pods, default=priority) < priority
