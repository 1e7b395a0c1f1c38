"""The cluster as one tree's search works on it: room is counted in vectors, and each placement can be undone."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from berth.planner.gangs.likeness import Likeness, link, sort_members
from berth.planner.gangs.parts import Batch, Part
from berth.planner.gangs.rules import domains_of
from berth.planner.gangs.running import Running
from berth.planner.placing import placed, placement_on, tie_break, total_scores
from berth.planner.plan import Placement
from berth.planner.tree import Tree
from berth.planner.verdict import Verdict, judge
from berth.plugins.interface import Plugin
from berth.plugins.node_resources_fit import room_for
from berth.plugins.profile import Profiles
from berth.state.arrays import Integers, Nodes, Scores, Slots, one, slots_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_UNLIMITED = 1 << 20


class Move(NamedTuple):
    batch: Batch
    pod: PodInfo
    slot: int
    placement: Placement


class Board:
    """Work on it inside a `Cluster.trial`, with the tree's own nominations taken off."""

    evicting = False

    def __init__(self, tree: Tree, profiles: Profiles, cluster: Cluster, nodes: Nodes) -> None:
        self.tree, self.cluster, self.nodes = tree, cluster, nodes
        self.running = cluster.index(Running)
        self.moves: list[Move] = []
        self.steps = 0
        """Filter runs and choices so far. The search is bounded by this."""
        self.rejected_by: set[str] = set()
        self.likenesses: list[Likeness] = []
        batches: dict[str, list[Batch]] = {}
        for pods in sort_members(tree.pods, profiles, cluster):
            self.likenesses.append(likeness := Likeness(pods[0], profiles, cluster))
            own: dict[tuple[str, str], Batch] = {}
            for pod in pods:
                if (pod.group, pod.role) not in own:
                    own[pod.group, pod.role] = Batch(likeness, pod.role)
                    batches.setdefault(pod.group, []).append(own[pod.group, pod.role])
                own[pod.group, pod.role].pods.append(pod)
        self.root = Part.of(tree.root, batches, self.running.roles_in(tree.root))
        link(self.likenesses, cluster)
        for likeness in self.likenesses:
            likeness.survey(cluster, nodes, partial(self.may_clear, likeness))
            self.rejected_by |= likeness.rejected_by

    # Counting room.

    def room(self, pod: PodInfo, resource: str, nodes: Nodes) -> Integers:
        return room_for(pod, self.cluster, resource, nodes)

    def places(self, likeness: Likeness, nodes: Nodes) -> Integers:
        """For each node, no fewer than the members of this sort that it could still take."""
        places: Integers = likeness.allowed[nodes] * (1 if likeness.one_per_node else _UNLIMITED)
        for resource, amount in likeness.needs:
            np.minimum(places, self.room(likeness.sample, resource, nodes) // amount, out=places)
        np.maximum(places, 0, out=places)
        return places

    @cached_property
    def supply(self) -> dict[Likeness, int]:
        """The places that each sort had when first asked. The fewer, the harder it is."""
        return {each: int(self.places(each, self.nodes).sum()) for each in self.likenesses}

    def pins(self, part: Part) -> set[str | None]:
        """The domains in which the group has members, those of this search included."""
        members = self.running.members_of(part.branch)
        return domains_of(part.branch.group.topology_key, (pod.node for pod in members), self.cluster)

    def may_clear(self, likeness: Likeness, plugin: Plugin) -> bool:
        """Whether pods that the filter sets against this sort may be evicted."""
        return False

    def eviction_costs(self, part: Part, nodes: Nodes, codes: Slots, size: int) -> list[Scores]:
        """Measures of what the group would cost in each domain, the weightiest first."""
        return []

    # Placing.

    def judge(self, batch: Batch, nodes: Nodes) -> Verdict:
        self.steps += 1
        return judge(batch.pods[batch.placed], batch.likeness.profile, self.cluster, nodes)

    def place(self, batch: Batch, slot: int) -> bool:
        """Put the batch's next member on a node, if the filters let it."""
        verdict = self.judge(batch, one(slot))
        if verdict.fits:
            self.put(batch, slot)
        else:
            self.rejected_by.update(verdict.refusal().plugins)
        return verdict.fits

    def put(self, batch: Batch, slot: int) -> None:
        pod = batch.pods[batch.placed]
        placement = placement_on(pod, batch.likeness.profile, self.cluster, slot)
        self.cluster.apply(placed(pod, placement))
        self.moves.append(Move(batch, pod, slot, placement))
        batch.placed += 1

    def fork(self) -> int:
        self.cluster.fork()
        return len(self.moves)

    def revert(self, mark: int) -> None:
        """Undo the innermost fork, which gave this mark."""
        self.cluster.revert()
        while len(self.moves) > mark:
            self.take_back(self.moves.pop())

    def take_back(self, move: Move) -> None:
        move.batch.placed -= 1

    @contextmanager
    def trial(self) -> Iterator[None]:
        mark = self.fork()
        yield
        self.revert(mark)

    def fill(self, batch: Batch, target: int, nodes: Nodes, tight: bool = False) -> bool:
        """Place members until `target` are, with no second thoughts. Those that fit stay, even if not all do.

        Nodes are ranked once for each round, and each round is as large as all before it. So a thousand members
        cost eleven passes over the nodes, and the first few still see each other's effect on the scores.
        """
        start, size, packs = batch.placed, 1, tight
        while batch.placed < target:
            before = batch.placed
            ranked = self.ranked(batch, nodes, min(size, target - before), tight)
            if not len(ranked):
                return False
            if before > start and not tight and self.places(batch.likeness, one(last := self.moves[-1].slot))[0]:
                packs = ranked[0] == last  # the scores want more on a node that has just had one
            self.put(batch, int(ranked[0]))  # the ranking has judged this very pod
            self._go_down(batch, ranked, min(before + size, target), packs)
            size = batch.placed - (start if batch.placed - before == size else before)
        return True

    def _go_down(self, batch: Batch, ranked: Slots, target: int, packs: bool) -> None:
        if batch.placed == target:
            return
        slots = np.repeat(ranked, np.minimum(self.places(batch.likeness, ranked), target)) if packs else ranked[1:]
        for slot in slots[: target - batch.placed].tolist():
            if not self.place(batch, slot):
                return

    def ranked(self, batch: Batch, nodes: Nodes, count: int, tight: bool) -> Slots:
        """Up to `count` nodes that pass the batch's next member, the best first: by score, or by least room left."""
        verdict = self.judge(batch, nodes)
        passing = np.flatnonzero(verdict.feasible)
        slots = slots_of(verdict.nodes)[passing]
        if len(slots) < 2:
            self.rejected_by.update(verdict.refusal().plugins)
            return slots
        if tight:
            merit = -self.slack(batch.likeness, slots)
        else:
            merit = total_scores(verdict, batch.likeness.profile, self.cluster)[passing]
            # Scores are whole numbers. Among equals the turn starts at a node seeded by the pod's name.
            turn = np.roll(np.arange(len(slots)), tie_break(verdict.pod.key, len(slots)))
            merit = merit - turn / len(slots)
        best = np.argpartition(-merit, count)[:count] if count < len(slots) else np.arange(len(slots))
        return slots[best[np.argsort(-merit[best], kind="stable")]]

    def slack(self, likeness: Likeness, slots: Slots) -> Scores:
        """How many times each node holds a member, by the resource of which it has the least, unrounded."""
        shares = [self.room(likeness.sample, resource, slots) / amount for resource, amount in likeness.needs]
        return np.min(shares, axis=0) if shares else np.zeros(len(slots))
