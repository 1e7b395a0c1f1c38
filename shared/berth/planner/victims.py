"""The pods that a preemptor could evict, node by node, in the order in which they are reprieved."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from berth.api.surroundings import PodDisruptionBudget
from berth.planner.gangs.casualties import Gang, Gangs, surplus_among
from berth.planner.gangs.running import Running
from berth.state.arrays import Integers, Mask, Scores, Slots
from berth.state.cluster import Cluster, Index
from berth.state.counts import PodCounts, Selection
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent
from berth.state.selecting import Budgets
from berth.state.shape import PodQuery

_NOT_STARTED = 1e18  # later than any start
_MAX_LADDERS = 4
_MAX_CHANGED_GROUPS = 10_000


class Candidate(NamedTuple):
    """What goes from a node as one: a pod, or the members there of a gang that goes whole."""

    pods: tuple[PodInfo, ...]
    violates: int
    """How many of the pods that would go overdraw a disruption budget."""
    gang: Gang | None = None
    breaks: float = 0.0
    """Its share in breaking that gang; nothing for a surplus member."""

    @property
    def pod(self) -> PodInfo:
        return self.pods[0]

    @property
    def takes_gang(self) -> bool:
        return bool(self.gang and self.breaks and self.gang.goes_whole)

    @property
    def victims(self) -> Sequence[PodInfo]:
        """On any node."""
        return self.gang.members if self.gang and self.takes_gang else self.pods

    @property
    def priority(self) -> int:
        return self.gang.priority if self.gang and self.takes_gang else self.pod.priority


def start_of(pod: PodInfo) -> float:
    return _NOT_STARTED if pod.started is None else pod.started


def budgets_spent_by(pod: PodInfo, cluster: Cluster) -> list[PodDisruptionBudget]:
    """Those that preempting the pod draws on. Upstream passes over an empty selector, and a pod with no labels."""
    index, budgets = cluster.index(Budgets), cluster.objects(PodDisruptionBudget)
    keys = [key for key in index.selecting(pod) if index.selectors[key]] if pod.labels else []
    return [budgets[key] for key in keys if pod.name not in budgets[key].status.disrupted_pods]


def _overdrawing(pods: Iterable[PodInfo], cluster: Cluster) -> Iterator[bool]:
    """For each pod, whether it overdraws a budget if all before it have gone too."""
    spent: Counter[str] = Counter()
    for pod in pods:
        budgets = budgets_spent_by(pod, cluster)
        if budgets:
            spent.update(budget.key for budget in budgets)
        yield any(spent[each.key] > each.status.disruptions_allowed for each in budgets)


def in_reprieve_order(pods: list[PodInfo], cluster: Cluster, gangs: Gangs, below: int) -> list[Candidate]:
    """Those that would overdraw a budget first; then by higher priority, gangs ahead of others, and earlier start."""
    pods = sorted(pods, key=lambda each: (-each.priority, start_of(each), each.key))
    candidates = [Candidate((pod,), over) for pod, over in zip(pods, _overdrawing(pods, cluster), strict=True)]
    if any(pod.group for pod in pods):
        candidates = sorted(
            _in_gangs(candidates, cluster, gangs, below), key=lambda each: (-each.priority, not each.breaks)
        )
    return sorted(candidates, key=lambda candidate: not candidate.violates)


def _in_gangs(candidates: list[Candidate], cluster: Cluster, gangs: Gangs, below: int) -> Iterator[Candidate]:
    """The least important of a gang's members here stand for its surplus. To evict any other is to break it."""
    members: dict[Gang | None, list[PodInfo]] = {}
    for candidate in candidates:
        members.setdefault(gangs.of(candidate.pod), []).append(candidate.pod)
    needed = {}
    for gang, pods in members.items():
        surplus = set(surplus_among(reversed(pods), gang, cluster) if gang else pods)
        needed[gang] = tuple(pod for pod in pods if pod not in surplus)
    for candidate in candidates:
        gang = gangs.of(candidate.pod)
        if gang is None or candidate.pod not in needed[gang]:
            yield candidate._replace(gang=gang)
        elif not gang.goes_whole:
            yield candidate._replace(gang=gang, breaks=1 / len(needed[gang]))
        elif candidate.pod is needed[gang][0] and gang.priority < below:
            if gang.violations is None:
                gang.violations = sum(_overdrawing(gang.members, cluster))
            yield Candidate(needed[gang], gang.violations, gang, 1.0)


def evicted_for(sizes: list[Integers], spare: list[Integers], present: Mask) -> Mask:
    """With all candidates off, put back each that fits in what is `spare` of every resource. Which do not?"""
    evicted = np.zeros_like(present)
    for rank in range(len(present)):
        for size, left in zip(sizes, spare, strict=True):
            evicted[rank] |= size[rank] > left
        for size, left in zip(sizes, spare, strict=True):
            left -= size[rank] * ~evicted[rank]
    return evicted & present


class Rungs(NamedTuple):
    """Candidates as matrices: a row for each rank in the reprieve order, a column for each node."""

    present: Mask
    violates: Scores
    priority: Scores
    start: Scores


class Company(NamedTuple):
    """What is particular to gangs and to pods on their way out, laid out as `Rungs` are."""

    others: Scores
    """How many more pods go with each."""
    breaks: Scores
    gang: Scores
    """Its number, or zero."""
    leaving: Scores


class Ladder:
    """Every node's candidates below one priority. A node's column is rebuilt only after its pods change."""

    def __init__(self, cluster: Cluster, priority: int) -> None:
        self._cluster, self._priority = cluster, priority
        self.width = cluster.nodes.capacity
        self.stale = np.ones(self.width, bool)
        self.candidates: list[list[Candidate]] = [[] for _ in range(self.width)]
        self._heights = np.zeros(self.width, np.intp)
        self._facts = np.zeros((3, 0, self.width))
        self._company = np.zeros((4, 0, self.width))
        self._requests: dict[str, Integers] = {}
        self.has_gangs = False

    def refresh(self, slots: Slots) -> None:
        cluster = self._cluster
        stale = slots[self.stale[slots]].tolist()
        gangs = Gangs(cluster)
        for slot in stale:
            lower = [pod for pod in cluster.pods_on(cluster.nodes.names[slot]) if pod.priority < self._priority]
            self.candidates[slot] = in_reprieve_order(lower, cluster, gangs, self._priority)
            self._heights[slot] = len(self.candidates[slot])
        if (extra := int(self._heights.max()) - self._facts.shape[1]) > 0:
            self._facts = np.pad(self._facts, [(0, 0), (0, extra), (0, 0)])
            self._company = np.pad(self._company, [(0, 0), (0, extra), (0, 0)])
            self._requests = {name: np.pad(each, [(0, extra), (0, 0)]) for name, each in self._requests.items()}
        for matrix in (self._company, *self._requests.values()):
            matrix[..., stale] = 0
        for slot in stale:
            for rank, candidate in enumerate(self.candidates[slot]):
                self._write(candidate, rank, slot)
        self.stale[stale] = False

    def _write(self, candidate: Candidate, rank: int, slot: int) -> None:
        (pod, *others), violates, gang, breaks = candidate
        self._facts[:, rank, slot] = violates, candidate.priority if gang else pod.priority, start_of(pod)
        if gang or pod.terminating:
            self._company[:, rank, slot] = (
                len(candidate.victims) - 1,
                breaks,
                gang.number if gang else 0,
                pod.terminating,
            )
            self.has_gangs |= gang is not None
        for resource, amount in pod.shape.requests.real:
            self._matrix(resource)[rank, slot] = amount
        for other in others:
            for resource, amount in other.shape.requests.real:
                self._matrix(resource)[rank, slot] += amount

    def _matrix(self, resource: str) -> Integers:
        if resource not in self._requests:
            self._requests[resource] = np.zeros(self._facts.shape[1:], np.int64)
        return self._requests[resource]

    def rungs(self, slots: Slots) -> Rungs:
        heights = self._heights[slots]
        height = int(heights.max(initial=0))
        violates, priority, start = self._facts[:, :height].take(slots, axis=2)
        return Rungs(np.arange(height)[:, None] < heights, violates, priority, start)

    def company(self, slots: Slots) -> Company:
        return Company(*self._company[:, : int(self._heights[slots].max(initial=0))].take(slots, axis=2))

    @property
    def resources(self) -> Collection[str]:
        return self._requests.keys()

    def requests(self, resource: str, slots: Slots, height: int) -> Integers:
        if resource not in self._requests:
            return np.zeros((height, len(slots)), np.int64)
        return self._requests[resource][:height].take(slots, axis=1)


class Ladders(Index):
    """A ladder for each of the last few priorities that preempted."""

    kinds = ("PodDisruptionBudget", "Group")

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._ladders: Recent[int, Ladder] = Recent()
        self._changed_groups: set[str] = set()

    def below(self, priority: int) -> Ladder:
        self._spread_changes()
        ladder = self._ladders.use(priority)
        if ladder is None or ladder.width != self.cluster.nodes.capacity:
            ladder = self._ladders.keep(priority, Ladder(self.cluster, priority), _MAX_LADDERS)
        return ladder

    def _spread_changes(self) -> None:
        """What a member costs depends on its whole tree, so a change to one is a change on the nodes of all."""
        if not self._changed_groups:
            return
        running = self.cluster.index(Running)
        lines = (running.line_of(key) for key in self._changed_groups)
        tops = {line[-1].key for line in lines if line} | self._changed_groups
        self._mark_stale({self.cluster.nodes.slots[pod.node] for top in tops for pod in running.members_under(top)})
        self._changed_groups.clear()

    def _mark_stale(self, slots: Collection[int]) -> None:
        for ladder in self._ladders.values():
            ladder.stale[[slot for slot in slots if slot < ladder.width]] = True

    def _note(self, group: str) -> None:
        self._changed_groups.add(group)
        if len(self._changed_groups) > _MAX_CHANGED_GROUPS:
            self._ladders.clear()
            self._changed_groups.clear()

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        if pod.group and self._ladders:
            self._note(pod.group)
        for priority, ladder in self._ladders.items():
            if pod.priority < priority and slot < ladder.width:
                ladder.stale[slot] = True

    def replace(self, old: Any, new: Any) -> None:
        if not self._ladders:
            return
        if (old or new).kind == "Group":
            for key in {key for group in (old, new) if group for key in (group.key, group.parent) if key}:
                self._note(key)
            return
        for budget in filter(None, (old, new)):
            query = PodQuery(self.cluster.index(Budgets).selector_of(budget), frozenset((budget.metadata.namespace,)))
            selected = self.cluster.index(PodCounts).of(Selection((query,)))
            self._mark_stale(selected.by_slot)
            if self.cluster.of_kind("Group"):
                for group in {pod.group for pod in selected.pods} - {""}:
                    self._note(group)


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
