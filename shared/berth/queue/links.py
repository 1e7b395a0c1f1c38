"""Finds the parked pods that a selector ties to a placed pod, through labels and with no scan."""

import logging
from collections.abc import Collection, Iterable
from typing import NamedTuple

from berth.plugins.events import Event
from berth.plugins.interface import Plugin
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.selector_index import SelectorIndex
from berth.state.shape import PodQuery

_log = logging.getLogger(__name__)


class Ties(NamedTuple):
    """What a pod selects, and what it is selected by."""

    queries: tuple[PodQuery, ...]
    namespace: str
    labels: frozenset[tuple[str, str]]

    @staticmethod
    def of(pod: PodInfo, plugin: Plugin, cluster: Cluster) -> "Ties":
        return Ties(tuple(plugin.queries(pod, cluster)), pod.namespace, frozenset(pod.labels.items()))


class Links:
    """For one plugin that has `queries`. It may find too many rows, never too few."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin
        self._rows = 0
        self._queries: SelectorIndex[PodQuery] = SelectorIndex()
        self._by_query: dict[PodQuery, list[int]] = {}
        self._by_label: dict[tuple[str, str], list[int]] = {}

    def append(self, ties: Ties) -> None:
        for query in ties.queries:
            if query not in self._by_query:
                self._queries.add(query, query)
            self._by_query.setdefault(query, []).append(self._rows)
        for label in ties.labels:
            self._by_label.setdefault(label, []).append(self._rows)
        self._rows += 1

    def tied_to(self, event: Event, cluster: Cluster) -> Collection[int]:
        rows: set[int] = set()
        for pod in (event.old, event.new):
            if isinstance(pod, PodInfo):
                for query in self._queries.candidates(pod.namespace, pod.labels):
                    rows.update(self._by_query[query])
        # Another pod's rule can only keep a pod out, so it is that rule's going that may help.
        if isinstance(event.old, PodInfo):
            try:
                for query in self._plugin.queries(event.old, cluster) if self._plugin.couples(event.old) else ():
                    rows.update(*self._selected_by(query))
            except Exception:  # a user's plugin must neither stop the owner nor strand a pod
                _log.exception("the queries of %s failed for %s", self._plugin.name, event.old.key)
                return range(self._rows)
        return rows

    def _selected_by(self, query: PodQuery) -> Iterable[Collection[int]]:
        choices: list[list[Collection[int]]] = [
            [self._by_label.get((each.key, value), ()) for value in each.values]
            for each in query.selector
            if each.operator == "In"
        ]
        return min(choices, key=lambda lists: sum(map(len, lists)), default=[range(self._rows)])
