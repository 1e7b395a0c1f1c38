"""How many more copies of a pod fit, under all its rules and with no preemption, and what runs out first."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from berth.planner.placing import find_place
from berth.planner.verdict import Verdict, judge
from berth.state.arrays import Integers, slots_of
from berth.whatif.copies import Copies, are_alike
from berth.whatif.room import Room, is_countable, merged, room_of, verdict_when_full
from berth.whatif.sandbox import Sandbox

MOST_PLACED = 10_000
"""Without a bound, copies that must be placed one by one stop here, or at two for each node if that is more."""
_MOST_UNMERGED = 1000


@dataclass
class Capacity:
    subject: str
    copies: int
    by_node: dict[str, int]
    message: str | None = None
    """The FailedScheduling text for one more; None if counting stopped at its bound, so that more may fit."""
    limits: dict[str, int] = field(default_factory=dict)
    """Why the nodes that took copies take no more (all nodes, if none did), and on how many; the commonest first."""

    @property
    def runs_out_first(self) -> str | None:
        return next(iter(self.limits), None)

    def as_json(self) -> dict[str, Any]:
        return {
            "subject": self.subject,
            "copies": self.copies,
            "exact": self.message is not None,
            "runsOutFirst": self.runs_out_first,
            "limits": self.limits,
            "message": self.message,
            "nodes": self.by_node,
        }


def count_copies(sandbox: Sandbox, copies: Copies, most: int | None = None) -> int:
    """How many fit, up to `most`. It changes nothing."""
    with sandbox.cluster.trial():
        filling = _Filling(sandbox, copies, most)
        total = filling.placed + (filling.room.total if filling.room else 0)
        return total if most is None else min(total, most)


def capacity(sandbox: Sandbox, copies: Copies, most: int | None = None) -> Capacity:
    """`count_copies`, with where they go and why no more do."""
    with sandbox.cluster.trial():
        return fill(sandbox, copies, most)


def take_room(sandbox: Sandbox, copies: Copies, number: int) -> int:
    """Place this many copies, or all that fit, and say how many that was.

    Of more than a thousand, those on a node may be held as one pod, which other pods' spread constraints count once.
    """
    filling = _Filling(sandbox, copies, number, at_least_placed=_MOST_UNMERGED if number <= _MOST_UNMERGED else 0)
    filling.take_the_rest()
    return int(filling.counts.sum())


def fill(sandbox: Sandbox, copies: Copies, most: int | None = None) -> Capacity:
    """`capacity`, but the copies stay in the cluster."""
    filling = _Filling(sandbox, copies, most)
    filling.take_the_rest()
    counts, names = filling.counts, sandbox.cluster.nodes.names
    by_node = dict(sorted((names[slot], int(counts[slot])) for slot in np.flatnonzero(counts).tolist()))
    result = Capacity(copies.title, sum(by_node.values()), by_node)
    if verdict := filling.refusal():
        result.message, result.limits = verdict.message(), _limits(verdict, counts)
    return result


def _limits(verdict: Verdict, counts: Integers) -> dict[str, int]:
    took = counts[slots_of(verdict.nodes)] > 0
    reasons: Counter[str] = Counter()
    for _, rejection in verdict.first_failures():
        reasons[rejection.reason] += int(np.count_nonzero(rejection.nodes & took))
    return dict((+reasons or verdict.reasons() or Counter({verdict.message(): 0})).most_common())


class _Filling:
    """Places the copies that have to be placed, and measures the room for the rest."""

    def __init__(self, sandbox: Sandbox, copies: Copies, most: int | None, at_least_placed: int = 0) -> None:
        self._sandbox, self._most = sandbox, most
        cluster = sandbox.cluster
        self._supply = copies.for_cluster(cluster)
        first, second = copies.make(0), copies.make(1)
        self._pod, self._profile = first.pod, sandbox.profiles.of(first.pod)
        self.counts: Integers = np.zeros(len(cluster.nodes), np.int64)
        self.placed = 0
        self.room: Room | None = None
        self._has_room = np.zeros(len(cluster.nodes), bool)
        self._refused: Verdict | None = None
        if are_alike(first, second) and is_countable(first.pod, self._profile, cluster):
            # The first of pods that attract each other chooses the domain for all of them.
            to_place = max(at_least_placed, any(term.weight is None for term in first.pod.shape.rules.pod_terms))
            if self._place(to_place if most is None else min(to_place, most)):
                self.room = room_of(first.pod, self._profile, cluster)
        else:
            self._place(max(MOST_PLACED, 2 * len(cluster.nodes)) if most is None else most)

    def _place(self, number: int) -> bool:
        cluster = self._sandbox.cluster
        for pod, claims in islice(self._supply, number):
            for claim in claims:
                cluster.apply(claim)
            found = find_place(pod, self._profile, cluster)
            if isinstance(found, Verdict):
                self._refused = found
                return False
            self._sandbox.put(pod, found)
            self.counts[cluster.nodes.slots[found.node]] += 1
            self.placed += 1
        return True

    def take_the_rest(self) -> None:
        if self.room is None:
            return
        cluster = self._sandbox.cluster
        counts = self.room.allot(self.room.total if self._most is None else self._most - self.placed)
        for pod in merged((copy.pod for copy in self._supply), counts, cluster):
            cluster.apply(pod)
        self.counts += counts
        self._has_room = self.room.on_node > counts

    def refusal(self) -> Verdict | None:
        """Why one more does not fit; None if it does."""
        cluster = self._sandbox.cluster
        if self._refused:
            return self._refused
        if self.room:
            is_full = self.counts.sum() == self.placed + self.room.total
            return verdict_when_full(self._pod, self._profile, cluster, self._has_room) if is_full else None
        with cluster.trial():
            pod, claims = next(self._supply)
            for claim in claims:
                cluster.apply(claim)
            verdict = judge(pod, self._profile, cluster)
        return None if verdict.fits else verdict
