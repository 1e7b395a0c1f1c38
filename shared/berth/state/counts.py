"""Counts of the pods that selectors match, and of the pods that hold each affinity term."""

from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from berth.state.cluster import Cluster, Index
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent
from berth.state.selector_index import SelectorIndex
from berth.state.shape import PodQuery, PodTerm
from berth.state.tally import Tally

_MAX_TALLIES = 16384


def query_matches(query: PodQuery, pod: PodInfo, cluster: Cluster) -> bool:
    namespace = pod.shape.namespace
    if namespace not in query.namespaces and (
        query.namespace_selector is None or not query.namespace_selector.matches(cluster.namespace_labels(namespace))
    ):
        return False
    return query.selector.matches(pod.labels)


class Selection(NamedTuple):
    """The pods that match all the queries."""

    queries: tuple[PodQuery, ...]
    with_terminating: bool = True

    def includes(self, pod: PodInfo, cluster: Cluster) -> bool:
        if pod.terminating and not self.with_terminating:
            return False
        return all(query_matches(query, pod, cluster) for query in self.queries)


class Members(Tally):
    """A tally that also knows which pods it counts."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.nodes)
        self.pods: set[PodInfo] = set()

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        self.add(slot, delta)
        if delta > 0:
            self.pods.add(pod)
        else:
            self.pods.remove(pod)


class PodCounts(Index):
    """A tally for each selection in recent use. A new one is counted through a label index."""

    kinds = ("Namespace",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._labelled: dict[str, dict[tuple[str, str] | None, set[PodInfo]]] = {}  # by namespace; None has all
        self._tallies: Recent[Selection, Members] = Recent()
        self._selections: SelectorIndex[Selection] = SelectorIndex()

    def of(self, selection: Selection) -> Members:
        members = self._tallies.use(selection)
        if members is None:
            if len(self._tallies) == _MAX_TALLIES:
                self._drop(next(iter(self._tallies)))
            members = self._tallies[selection] = Members(self.cluster)
            self._selections.add(selection, selection.queries[0])
            for pod in self._candidates(selection.queries[0]):
                if selection.includes(pod, self.cluster):
                    members.count(pod, self.cluster.nodes.slots[pod.node], 1)
        return members

    def _drop(self, selection: Selection) -> None:
        del self._tallies[selection]
        self._selections.remove(selection)

    def _candidates(self, query: PodQuery) -> Iterable[PodInfo]:
        for namespace in query.namespaces if query.namespace_selector is None else self._labelled:
            if postings := self._labelled.get(namespace):
                choices: list[list[Collection[PodInfo]]] = [
                    [postings.get((each.key, value), ()) for value in each.values]
                    for each in query.selector
                    if each.operator == "In"
                ]
                for pods in min(choices, key=lambda sets: sum(map(len, sets)), default=[postings[None]]):
                    yield from pods

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        namespace = pod.shape.namespace
        postings = self._labelled.setdefault(namespace, {})
        for label in (None, *pod.labels.items()):
            if delta > 0:
                postings.setdefault(label, set()).add(pod)
            elif len(postings[label]) > 1:
                postings[label].remove(pod)
            else:
                del postings[label]
        if not postings:
            del self._labelled[namespace]
        if self._selections:
            for selection in self._selections.candidates(namespace, pod.labels):
                if selection.includes(pod, self.cluster):
                    self._tallies[selection].count(pod, slot, delta)

    def replace(self, old: Any, new: Any) -> None:
        if (old or new).key in self._labelled:  # a namespace's labels matter only where it has pods
            for selection in [each for each in self._tallies if any(q.namespace_selector for q in each.queries)]:
                self._drop(selection)


class TermHolders(Index):
    """For each affinity term that placed pods carry, where those pods are."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._holders: dict[PodTerm, tuple[Tally, set[PodInfo]]] = {}
        self._terms: SelectorIndex[PodTerm] = SelectorIndex()

    def matching(self, pod: PodInfo) -> list[tuple[PodTerm, Tally, set[PodInfo]]]:
        """The terms that select this pod. A pod that carries a term twice is tallied twice."""
        if not self._terms:
            return []
        terms = self._terms.candidates(pod.shape.namespace, pod.labels)
        return [(term, *self._holders[term]) for term in terms if query_matches(term.query, pod, self.cluster)]

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        for term in pod.shape.pod_terms:
            if term not in self._holders:
                self._holders[term] = (Tally(self.cluster.nodes), set())
                self._terms.add(term, term.query)
            tally, pods = self._holders[term]
            tally.add(slot, delta)
            if delta > 0:
                pods.add(pod)
            else:
                pods.discard(pod)
            if not tally:
                del self._holders[term]
                self._terms.remove(term)
