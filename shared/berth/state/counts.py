"""Counts of the pods that selectors match, and of the pods that hold each affinity term.

A selector such as "any tenant but mine" matches nearly every pod, and there is one for each tenant. So `NotIn` and
`DoesNotExist` are never counted as they stand: all tenants share one count, and each subtracts its own small one.
"""

from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from berth.api.selectors import Selector
from berth.state.cluster import Cluster, Index, namespace_labels
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent
from berth.state.selector_index import SelectorIndex
from berth.state.shape import PodQuery, PodTerm
from berth.state.tally import Counted, Remainder, Tally

_MAX_TALLIES = 16384
_OPPOSITES = {"NotIn": "In", "DoesNotExist": "Exists"}
_EVERY_POD = (None, "")  # filed as if it were a label

_Postings = dict[str | None, dict[str, set[PodInfo]]]


def _covers(query: PodQuery, namespace: str, cluster: Cluster) -> bool:
    selector = query.namespace_selector
    if namespace in query.namespaces:
        return True
    return selector is not None and (not selector or selector.matches(cluster.namespace_labels(namespace)))


def query_matches(query: PodQuery, pod: PodInfo, cluster: Cluster) -> bool:
    namespace = pod.shape.namespace
    return (namespace in query.namespaces or _covers(query, namespace, cluster)) and query.selector.matches(pod.labels)


@lru_cache(maxsize=_MAX_TALLIES)
def _split(query: PodQuery) -> tuple[PodQuery, tuple[PodQuery, ...]]:
    """A query with no negative requirement, and the parts of it that this one leaves out. No two parts overlap."""
    rest, parts = set(query.selector), []
    for requirement in sorted(query.selector, key=lambda each: (each.key, each.operator, sorted(each.values))):
        if opposite := _OPPOSITES.get(requirement.operator):
            rest.remove(requirement)
            parts.append(query._replace(selector=Selector((*rest, requirement._replace(operator=opposite)))))
    return query._replace(selector=Selector(rest)), tuple(parts)


class Selection(NamedTuple):
    """The pods that match all the queries."""

    queries: tuple[PodQuery, ...]
    with_terminating: bool = True

    def includes(self, pod: PodInfo, cluster: Cluster) -> bool:
        if pod.terminating and not self.with_terminating:
            return False
        return all(query_matches(query, pod, cluster) for query in self.queries)


class PodCounts(Index):
    """A tally for each selection in recent use. A new one is counted through a label index."""

    kinds = ("Namespace",)

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._labelled: dict[str, _Postings] = {}  # by namespace
        self._tallies: Recent[Selection, Tally] = Recent()
        self._selections: SelectorIndex[Selection] = SelectorIndex()

    def of(self, selection: Selection) -> Counted:
        tally = self._tallies.use(selection)
        if tally is not None:
            return tally
        whole, parts = list(selection.queries), []
        for index, query in enumerate(selection.queries):
            whole[index], left_out = _split(query)
            parts += [(part, *whole[:index], *whole[index + 1 :]) for part in left_out]
        tally, *less = (self._tally(selection._replace(queries=tuple(queries))) for queries in (whole, *parts))
        return Remainder(tally, less) if less else tally

    def _tally(self, selection: Selection) -> Tally:
        tally = self._tallies.use(selection)
        if tally is None:
            if len(self._tallies) == _MAX_TALLIES:
                self._drop(next(iter(self._tallies)))
            tally = self._tallies[selection] = Tally(self.cluster.nodes)
            self._selections.add(selection, selection.queries[0])
            for pod in self._candidates(selection.queries[0]):
                if selection.includes(pod, self.cluster):
                    tally.count(pod, self.cluster.nodes.slots[pod.node], 1)
        return tally

    def _drop(self, selection: Selection) -> None:
        del self._tallies[selection]
        self._selections.remove(selection)

    def _candidates(self, query: PodQuery) -> Iterator[PodInfo]:
        for namespace in query.namespaces if query.namespace_selector is None else self._labelled:
            if postings := self._labelled.get(namespace):
                fewest = _fewest(postings, query.selector)
                if any(fewest) and _covers(query, namespace, self.cluster):
                    for pods in fewest:
                        yield from pods

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        namespace = pod.shape.namespace
        postings = self._labelled.setdefault(namespace, {})
        for key, value in (_EVERY_POD, *pod.labels.items()):
            if delta > 0:
                postings.setdefault(key, {}).setdefault(value, set()).add(pod)
            elif len(postings[key][value]) > 1:
                postings[key][value].remove(pod)
            elif len(postings[key]) > 1:
                del postings[key][value]
            else:
                del postings[key]
        if not postings:
            del self._labelled[namespace]
        if self._selections:
            for selection in self._selections.candidates(namespace, pod.labels):
                if selection.includes(pod, self.cluster):
                    self._tallies[selection].count(pod, slot, delta)

    def replace(self, old: Any, new: Any) -> None:
        name = (old or new).key
        if name not in self._labelled:  # a namespace's labels matter only where it has pods
            return
        before, after = (namespace_labels(name, each) for each in (old, new))
        for selection in list(self._tallies) if before != after else ():
            selectors = filter(None, (query.namespace_selector for query in selection.queries))
            if any(selector.matches(before) != selector.matches(after) for selector in selectors):
                self._drop(selection)


def _fewest(postings: _Postings, selector: Selector) -> Collection[Collection[PodInfo]]:
    """Sets that between them hold every pod which the selector matches, and as few others as one label can tell."""
    choices: list[Collection[Collection[PodInfo]]] = [
        [postings.get(each.key, {}).get(value, ()) for value in each.values]
        for each in selector
        if each.operator == "In"
    ]
    choices = choices or [postings.get(each.key, {}).values() for each in selector if each.operator == "Exists"]
    return min(choices, key=lambda sets: sum(map(len, sets)), default=postings[None].values())


class _Filed(NamedTuple):
    """A term with no negative requirement; or, with `part`, those of its pods that some holders leave out."""

    term: PodTerm
    part: PodQuery | None


@lru_cache(maxsize=_MAX_TALLIES)
def _filed_under(term: PodTerm) -> tuple[_Filed, ...]:
    whole, parts = _split(term.query)
    return tuple(_Filed(term._replace(query=whole), part) for part in (None, *parts))


class TermHolders(Index):
    """For each affinity term that placed pods carry, where those pods are."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._holders: dict[_Filed, Tally] = {}
        self._terms: SelectorIndex[_Filed] = SelectorIndex()

    def matching(self, pod: PodInfo) -> list[tuple[PodTerm, Counted]]:
        """The holders of terms that select this pod. Two pods get equal terms only if they get the same holders.

        A pod that carries a term twice is tallied twice.
        """
        if not self._terms:
            return []
        parts: dict[PodTerm, list[_Filed]] = {}
        for filed in self._terms.candidates(pod.shape.namespace, pod.labels):
            if query_matches(filed.part or filed.term.query, pod, self.cluster):
                parts.setdefault(filed.term, []).extend([filed] if filed.part else ())
        return [found for term, left_out in parts.items() if (found := self._holding(term, left_out))[1]]

    def _holding(self, term: PodTerm, left_out: list[_Filed]) -> tuple[PodTerm, Counted]:
        whole = self._holders[_Filed(term, None)]
        if not left_out:
            return term, whole
        narrowed = term.query.selector.plus(each for _, part in left_out if part for each in part.selector)
        rest = Remainder(whole, [self._holders[each] for each in left_out])
        return term._replace(query=term.query._replace(selector=narrowed)), rest

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        for term in pod.shape.rules.pod_terms:
            for filed in _filed_under(term):
                tally = self._holders.get(filed)
                if tally is None:
                    tally = self._holders[filed] = Tally(self.cluster.nodes)
                    self._terms.add(filed, filed.part or filed.term.query)
                tally.count(pod, slot, delta)
                if not tally:
                    del self._holders[filed]
                    self._terms.remove(filed)
