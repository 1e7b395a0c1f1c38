"""The board of a tree that may preempt: victims' room counts as room, and they go only when a member needs it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from berth.planner.gangs.board import Board, Move
from berth.planner.gangs.casualties import Gang, surplus_among
from berth.planner.gangs.likeness import Likeness
from berth.planner.gangs.parts import Batch, Part
from berth.planner.tree import Tree
from berth.planner.verdict import Verdict
from berth.planner.victims import Candidate, Ladders, evicted_for
from berth.plugins.interface import Plugin
from berth.plugins.profile import Profiles
from berth.state.arrays import Integers, Mask, Nodes, Scores, Slots, one, slots_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_MOST_RIVALS = 64  # on other nodes, that one member may evict to satisfy a rule about its zone

Rung = tuple[int, int]
"""A candidate's rank and its node's slot."""


class Candidates:
    """Whatever a tree outranks, on all nodes, as it was before the search."""

    def __init__(self, priority: int, cluster: Cluster) -> None:
        slots = slots_of(cluster.nodes.all)
        ladder = cluster.index(Ladders).below(priority)
        ladder.refresh(slots)
        self.rungs = ladder.rungs(slots)
        self.others, self.breaks, self.gang, self.leaving = ladder.company(slots)
        self.by_slot = list(ladder.candidates)
        self.requests = {name: ladder.requests(name, slots, len(self.others)) for name in ladder.resources}


class Limits(NamedTuple):
    """How much harm one attempt may do. Pods that are leaving anyway are always fair game."""

    overdraws_budgets: bool
    priority: float
    """The highest that a victim may have."""
    breaks_gangs: bool

    def admit(self, candidates: Candidates) -> Mask:
        rungs = candidates.rungs
        admitted = rungs.priority <= self.priority
        if not self.overdraws_budgets:
            admitted &= rungs.violates == 0
        if not self.breaks_gangs:
            admitted &= candidates.breaks == 0
        within: Mask = rungs.present & (admitted | (candidates.leaving > 0))
        return within


class Eviction(NamedTuple):
    candidate: Candidate
    pods: list[PodInfo]
    rungs: list[Rung]
    broken: Gang | None

    @property
    def sheds_surplus(self) -> bool:
        return self.candidate.gang is not None and self.broken is None


class ClearingBoard(Board):
    evicting = True

    def __init__(
        self, tree: Tree, profiles: Profiles, cluster: Cluster, candidates: Candidates, limits: Limits
    ) -> None:
        self._candidates, self._limits = candidates, limits
        self._standing = limits.admit(candidates)
        self._credit = {name: (each * self._standing).sum(axis=0) for name, each in candidates.requests.items()}
        self._by_move: list[list[Eviction]] = []
        self._rivals: dict[tuple[Likeness, Plugin], list[Rung]] = {}
        self._all_rivals: set[str] = set()
        super().__init__(tree, profiles, cluster, cluster.nodes.all)
        for likeness in self.likenesses:
            for plugin in likeness.profile.filters:
                self._rivals_of(likeness, plugin)  # now, while all of them are there

    @property
    def evictions(self) -> list[Eviction]:
        return [eviction for evictions in self._by_move for eviction in evictions]

    def room(self, pod: PodInfo, resource: str, nodes: Nodes) -> Integers:
        free = super().room(pod, resource, nodes)
        return free + self._credit[resource][nodes] if resource in self._credit else free

    def may_clear(self, likeness: Likeness, plugin: Plugin) -> bool:
        return bool(self._rivals_of(likeness, plugin))

    # Evicting, and taking it back.

    def _rungs_of(self, pods: Iterable[PodInfo]) -> list[Rung]:
        keys = {pod.key: pod.node for pod in pods}
        slots = sorted({self.cluster.nodes.slots[node] for node in keys.values() if node in self.cluster.nodes.slots})
        return [
            (rank, slot)
            for slot in slots
            for rank, candidate in enumerate(self._candidates.by_slot[slot])
            if self._standing[rank, slot] and any(pod.key in keys for pod in candidate.pods)
        ]

    def _stand(self, rungs: list[Rung], standing: bool) -> None:
        for rung in rungs:
            self._standing[rung] = standing
            for resource, credit in self._credit.items():
                credit[rung[1]] += self._candidates.requests[resource][rung] * (1 if standing else -1)

    def _evict(self, rung: Rung) -> Eviction | None:
        """None if that would now break a gang, whose surplus has gone elsewhere, and that is not allowed."""
        candidate = self._candidates.by_slot[rung[1]][rung[0]]
        gang, pods = candidate.gang, list(candidate.pods)
        if gang and not candidate.breaks and surplus_among(pods, gang, self.cluster):
            gang = None
        if gang and not self._limits.breaks_gangs:
            return None
        if gang and gang.goes_whole:
            if gang.priority > self._limits.priority:
                return None
            pods = [pod for pod in gang.members if pod.key in self.cluster.pods]
        eviction = Eviction(candidate, pods, self._rungs_of(pods) if gang else [rung], gang)
        self._remove(eviction)
        return eviction

    def _remove(self, eviction: Eviction) -> None:
        self._stand(eviction.rungs, False)
        for pod in eviction.pods:
            self.cluster.remove_pod(pod.key)

    def _restore(self, eviction: Eviction) -> None:
        self._stand(eviction.rungs, True)
        for pod in eviction.pods:
            self.cluster.apply(pod)

    def take_back(self, move: Move) -> None:
        super().take_back(move)
        for eviction in self._by_move.pop():
            self._stand(eviction.rungs, True)

    def clear_first(self, pods: list[PodInfo]) -> None:
        """Begin with these gone. The caller keeps track of them."""
        self._stand(self._rungs_of(pods), False)
        for pod in pods:
            self.cluster.remove_pod(pod.key)

    # Placing.

    def place(self, batch: Batch, slot: int) -> bool:
        evictions = self._for_resources(batch.likeness, slot)
        verdict = self.judge(batch, one(slot))
        if verdict.fits or self._for_rules(batch, slot, verdict, evictions):
            self.put(batch, slot)
            self._by_move.append(evictions)
            return True
        for eviction in reversed(evictions):
            self._restore(eviction)
        return False

    def _for_resources(self, likeness: Likeness, slot: int) -> list[Eviction]:
        """Evict the least important candidates of a node that together make room."""
        evictions: list[Eviction] = []
        while self._lacks_room(likeness, slot):
            ranks = np.flatnonzero(self._doomed(likeness, np.array([slot]))[:, 0]).tolist()
            if not ranks or (eviction := self._evict((ranks[0], slot))) is None:
                break
            evictions.append(eviction)
        return evictions

    def _lacks_room(self, likeness: Likeness, slot: int) -> bool:
        return any(
            Board.room(self, likeness.sample, resource, one(slot))[0] < amount for resource, amount in likeness.needs
        )

    def _doomed(self, likeness: Likeness, slots: Slots) -> Mask:
        """On each node, the candidates that would have to go for one more member."""
        standing, requests = self._standing[:, slots], self._candidates.requests
        asked = [(resource, amount) for resource, amount in likeness.needs if resource in requests]
        sizes = [requests[resource][:, slots] * standing for resource, _ in asked]
        spare = [self.room(likeness.sample, resource, slots) - amount for resource, amount in asked]
        return evicted_for(sizes, spare, standing)

    def _rivals_of(self, likeness: Likeness, plugin: Plugin) -> list[Rung]:
        if (likeness, plugin) not in self._rivals:
            rivals = [pod for pod in plugin.rivals(likeness.sample, self.cluster) if pod.priority < self.tree.priority]
            self._all_rivals.update(pod.key for pod in rivals)
            self._rivals[likeness, plugin] = self._rungs_of(rivals) if rivals else []
        return self._rivals[likeness, plugin]

    def is_rival(self, eviction: Eviction) -> bool:
        """Whether some rule of the tree may be why it had to go."""
        return any(pod.key in self._all_rivals for pod in eviction.pods)

    def _for_rules(self, batch: Batch, slot: int, verdict: Verdict, evictions: list[Eviction]) -> bool:
        """Evict pods that a rule sets against the member: those on its node, or else those elsewhere too."""
        if not verdict.curable().any():
            return False
        plugins = {plugin for plugin, rejection in verdict.rejections if rejection.nodes.any()}
        rivals = sorted({rung for plugin in plugins for rung in self._rivals_of(batch.likeness, plugin)})
        for rungs in ([rung for rung in rivals if rung[1] == slot], rivals[:_MOST_RIVALS]):
            gone = [each for rung in rungs if self._standing[rung] and (each := self._evict(rung))]
            if gone and self.judge(batch, one(slot)).fits:
                evictions += [each for each in gone if self._must_stay_gone(each, batch, slot)]
                return True
            for eviction in reversed(gone):
                self._restore(eviction)
        return False

    def _must_stay_gone(self, eviction: Eviction, batch: Batch, slot: int) -> bool:
        self._restore(eviction)
        if self.judge(batch, one(slot)).fits:
            return False
        self._remove(eviction)
        return True

    def fill(self, batch: Batch, target: int, nodes: Nodes, tight: bool = False) -> bool:
        """Free room first, then the nodes that cost the least. They are ranked again whenever that may have changed."""
        closed = np.zeros(len(self.cluster.nodes), bool)
        while batch.placed < target:
            slots, gains = self._cheapest(batch, nodes, target - batch.placed, closed)
            if not len(slots):
                return False
            for slot, gain in zip(slots.tolist(), gains.tolist(), strict=True):
                before = len(self.moves)
                if self._lacks_room(batch.likeness, slot) and gain > target - batch.placed and slot != slots[0]:
                    break  # a smaller gang may do for the rest
                closed[slot] = not self.place(batch, slot)
                while batch.placed < target and len(self.moves) > before and self._goes_on(batch, slot):
                    pass
                shed = any(each.sheds_surplus for evictions in self._by_move[before:] for each in evictions)
                if batch.placed == target or shed or batch.likeness.dependent:
                    break
        return True

    def _goes_on(self, batch: Batch, slot: int) -> bool:
        """Put one more on the node, if that evicts nobody."""
        if self._lacks_room(batch.likeness, slot) or not Board.place(self, batch, slot):
            return False
        self._by_move.append([])
        return True

    def _cheapest(self, batch: Batch, nodes: Nodes, missing: int, closed: Mask) -> tuple[Slots, Scores]:
        """The nodes worth trying, in order, and for each how many members its gang's going would make room for."""
        likeness, verdict = batch.likeness, self.judge(batch, nodes)
        hopeful = verdict.feasible | verdict.curable()
        for plugin, rejection in verdict.rejections:
            if plugin is not likeness.fit and not self.may_clear(likeness, plugin):
                hopeful &= ~rejection.nodes
        places = self.places(likeness, verdict.nodes)
        hopeful &= (places > 0) & ~closed[verdict.nodes]
        slots, places, free = slots_of(verdict.nodes)[hopeful], places[hopeful], verdict.feasible[hopeful]
        if free.any():
            order = np.argsort(places[free], kind="stable")[:missing]
            return slots[free][order], np.zeros(len(order))
        return self._by_harm(slots, self._doomed_on(likeness, verdict, slots), places, missing)

    def _doomed_on(self, likeness: Likeness, verdict: Verdict, slots: Slots) -> Mask:
        """Those that a member's requests or its rules would displace. Pods that are leaving anyway cost nothing."""
        doomed = self._doomed(likeness, slots)
        for plugin in {plugin for plugin, rejection in verdict.rejections if rejection.nodes.any()}:
            if rivals := self._rivals_of(likeness, plugin):
                marked = np.zeros_like(self._standing)
                marked[tuple(np.transpose(rivals))] = True
                doomed |= (marked & self._standing)[:, slots]
        doomed &= self._candidates.leaving[:, slots] == 0
        return doomed

    def _by_harm(self, slots: Slots, doomed: Mask, places: Integers, missing: int) -> tuple[Slots, Scores]:
        """Where a gang must break, the one that makes the most of the missing room leads, with its nodes together."""
        candidates, rungs = self._candidates, self._candidates.rungs
        gangs = candidates.gang[:, slots]
        breaks = np.maximum(candidates.breaks[:, slots], np.isin(gangs, self._without_surplus())) * doomed
        gang = (gangs * (breaks > 0)).max(axis=0, initial=0)
        which = np.unique(gang, return_inverse=True)[1]
        gain = np.bincount(which, places)[which] * (gang > 0)
        violations = (rungs.violates[:, slots] * doomed).sum(axis=0)
        broken = np.ceil(breaks.sum(axis=0) - 1e-9)
        priority = np.where(doomed, rungs.priority[:, slots], -np.inf).max(axis=0, initial=-np.inf)
        pods = ((candidates.others[:, slots] + 1) * doomed).sum(axis=0)
        oldest = np.where(doomed, rungs.start[:, slots], np.inf).min(axis=0, initial=np.inf)
        order = np.lexsort((-oldest, gang, pods, priority, -np.minimum(gain, missing), broken, violations))
        # Only nodes that do the same harm: a second place on one of them may be cheaper than a first on the next.
        for measure in (violations, broken) if broken[order[:1]].any() else (violations, broken, priority, pods):
            order = order[measure[order] == measure[order[:1]]]
        return slots[order], gain[order]

    def _without_surplus(self) -> list[int]:
        shed = {each.candidate.gang: each.pods for each in self.evictions if each.candidate.gang and not each.broken}
        return [gang.number for gang, pods in shed.items() if not surplus_among(pods, gang, self.cluster)]

    def eviction_costs(self, part: Part, nodes: Nodes, codes: Slots, size: int) -> list[Scores]:
        """Estimates of the gangs broken and the pods evicted: all of a domain's, times the share that is needed."""
        candidates, share = self._candidates, np.zeros(size)
        for resource, amount in part.least.items():
            if isinstance(resource, str) and resource in self._credit:
                free = np.maximum(Board.room(self, self.tree.pods[0], resource, nodes), 0)
                lacking = amount - np.bincount(codes, free, size)
                share = np.maximum(
                    share, lacking / np.maximum(np.bincount(codes, self._credit[resource][nodes], size), 1)
                )
        standing = self._standing[:, nodes] & (candidates.leaving[:, nodes] == 0)
        breaking = standing & (candidates.breaks[:, nodes] > 0)
        domains = np.broadcast_to(codes, breaking.shape)[breaking]
        _, first = np.unique(domains << 33 | candidates.gang[:, nodes][breaking].astype(np.int64), return_index=True)
        gangs = np.bincount(domains[first], minlength=size)
        in_gangs = np.bincount(domains[first], candidates.others[:, nodes][breaking][first] + 1, size)
        alone = np.bincount(codes, (standing & ~breaking).sum(axis=0), size)
        broken = np.ceil(share * gangs - 1e-9)
        return [broken, np.ceil(share * alone - 1e-9) + in_gangs * broken / np.maximum(gangs, 1)]
