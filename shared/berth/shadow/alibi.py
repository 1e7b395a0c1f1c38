"""For a bind that fails against the state just before it: is there a state that its scheduler may have seen?

A scheduler decides in one order, counts its own decisions at once, and its binds land in another order. Its watches
lag, and so do Berth's. So the search may

- bring forward binds of pods that were already pending, if each passes where it is put;
- take back changes to pods that came after this one appeared, if the binds among them still pass after it;
- move changes to other kinds by as much as watches lag.

Two pods that cannot be together fail in either order, so a full node, a taken port or a broken anti-affinity
never has an alibi. Nor does a pod's later departure give one, since all pods come through one watch.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import takewhile

from berth.planner.verdict import fits_on, judge
from berth.plugins.profile import Profiles
from berth.shadow.findings import Tolerances
from berth.shadow.history import History, Step, is_about_pod
from berth.state.arrays import one
from berth.state.counts import query_matches
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record
from berth.state.shape import PodQuery

_MOST_TRIES = 5000
"""Of binds to bring forward, for one alibi."""


class Alibi:
    def __init__(self, pod: PodInfo, history: History, profiles: Profiles, tolerances: Tolerances) -> None:
        """`pod` is the bind just ahead of the cursor."""
        self._pod, self._history, self._profiles, self._tolerances = pod, history, profiles, tolerances
        self._cluster, self._time = history.cluster, history.ahead[0].time
        self._queries = self._queries_of(pod)

    def exists(self) -> bool:
        with self._cluster.trial():
            return (
                any(self._passes(self._pod) for _ in self._bring_other_kinds_forward())
                or any(self._passes(self._pod) for _ in self._bring_binds_forward())
                or self._passes_earlier()
            )

    def may_yet_come(self) -> bool:
        """Whether a pod that its rules count is still pending, and so may have been decided first."""
        pod, slot = replace(self._pod, node=""), self._cluster.nodes.slots.get(self._pod.node)
        if not self._queries or slot is None:
            return False
        verdict = judge(pod, self._profiles.of(pod), self._cluster, one(slot))
        if any(plugin.node_local and rejection.nodes.any() for plugin, rejection in verdict.rejections):
            return False
        landed = {each.record.key for each in self._history.ahead if self._history.bind_in(each.record)}
        return any(key not in landed and self._counts(each.pod) for key, each in self._history.waiting.items())

    def _passes(self, pod: PodInfo) -> bool:
        return fits_on(replace(pod, node=""), self._profiles.of(pod), self._cluster, pod.node)

    def _queries_of(self, pod: PodInfo) -> set[PodQuery]:
        return {query for plugin in self._profiles.of(pod).linkers for query in plugin.queries(pod, self._cluster)}

    def _counts(self, record: Record) -> bool:
        return isinstance(record, PodInfo) and any(query_matches(each, record, self._cluster) for each in self._queries)

    def _within(self, seconds: float) -> Iterator[Record]:
        for arrival in self._history.ahead:
            if arrival.time > self._time + seconds:
                return
            yield arrival.record

    def _bring_other_kinds_forward(self) -> Iterator[None]:
        for record in self._within(self._tolerances.lag):
            if not is_about_pod(record):
                self._cluster.apply(record)
                yield

    def _decided_perhaps_before(self) -> Iterator[PodInfo]:
        history = self._history
        yield from filter(None, map(history.bind_in, self._within(self._tolerances.reordering)))
        for waiter in history.waiting.values():
            if node := history.expected_node(waiter.pod):
                yield replace(waiter.pod, node=node, nominated="")

    def _bring_binds_forward(self) -> Iterator[None]:
        """Greedily, in passes. Among replicas that finds an order whenever there is one."""
        candidates, tries = self._decided_perhaps_before(), 0
        while self._queries:
            left, before = [], (self._cluster.version, len(self._queries))
            for pod in candidates:
                if pod.key == self._pod.key or pod.key in self._cluster.pods:
                    continue
                if not self._counts(pod):
                    left.append(pod)
                elif (tries := tries + 1) > _MOST_TRIES:
                    return
                elif self._passes(pod):
                    self._cluster.apply(pod)
                    yield
                else:  # It may itself have landed ahead of one that it needs.
                    left.append(pod)
                    self._queries |= self._queries_of(pod)
            if before == (self._cluster.version, len(self._queries)):
                return
            candidates = iter(left)

    def _passes_earlier(self) -> bool:
        appeared = self._history.waiting[self._pod.key].step
        undone: list[Step] = []
        for step in takewhile(lambda each: each.number > appeared, reversed(self._history.past)):
            if self._may_have_missed(step):
                self._cluster.apply(step.undo)
                undone.append(step)
                if self._passes(self._pod):
                    self._cluster.apply(self._pod)
                    return all(map(self._redo, reversed(undone)))
        return False

    def _may_have_missed(self, step: Step) -> bool:
        age = self._time - step.time
        if not is_about_pod(step.record):
            return age <= self._tolerances.lag
        return age <= self._tolerances.reordering and (self._counts(step.record) or self._counts(step.undo))

    def _redo(self, step: Step) -> bool:
        record = step.record
        if isinstance(record, PodInfo) and isinstance(step.undo, Deleted) and not self._passes(record):
            return False
        self._cluster.apply(record)
        return True
