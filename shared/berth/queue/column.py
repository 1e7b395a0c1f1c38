"""One plugin's view of a shelf: its `hint_key` for each row, so that it is asked once for each distinct key."""

import logging
from array import array
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth.plugins.events import WILDCARD, Action, Event, Wake
from berth.plugins.hooks import has_hook
from berth.plugins.interface import Plugin
from berth.queue.links import Links, Ties
from berth.queue.sieve import Rows
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_log = logging.getLogger(__name__)

Answers = Iterable[tuple[int, int]]
"""Rows, each with a `Wake` other than SKIP."""


class Cell(NamedTuple):
    """All that a plugin's hints can tell about a pod."""

    key: Hashable
    ties: Ties | None

    @staticmethod
    def of(pod: PodInfo, plugin: Plugin, cluster: Cluster) -> "Cell":
        return Cell(plugin.hint_key(pod), Ties.of(pod, plugin, cluster) if has_hook(type(plugin), "queries") else None)


class Column:
    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self.links = Links(plugin) if has_hook(type(plugin), "queries") else None
        self.prechecks = plugin.node_local or has_hook(type(plugin), "accepts")
        self.samples: list[PodInfo] = []
        """One pod for each distinct key. A key's code is its place here."""
        self._code_of: dict[Hashable, int] = {}
        self._codes = array("q")
        self._rows_by_claim: dict[str, list[int]] = {}

    def append(self, cell: Cell, pod: PodInfo) -> None:
        code = self._code_of.setdefault(cell.key, len(self.samples))
        if code == len(self.samples):
            self.samples.append(pod)
        for claim in pod.claims:
            self._rows_by_claim.setdefault(claim.key, []).append(len(self._codes))
        self._codes.append(code)
        if self.links and cell.ties:
            self.links.append(cell.ties)

    def listens_to(self, kind: str, action: Action) -> bool:
        events = self.plugin.events
        return bool(action & (events.get(kind, 0) | events.get(WILDCARD, 0)))

    def concerned(self, event: Event, cluster: Cluster) -> bool | Rows:
        """Whether any row needs asking; or the only ones that do."""
        try:
            found = self.plugin.concerns(event, cluster)
        except Exception:  # as in `hint`
            _log.exception("%s failed on an event about a %s", self.plugin.name, event.kind)
            return True
        if isinstance(found, bool):
            return found
        rows = self._rows_by_claim.get(found)
        return np.array(rows, np.intp) if rows else False

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> int:
        try:
            return self.plugin.hint(pod, event, cluster)
        except Exception:  # a user's plugin must neither stop the owner nor strand the pod
            _log.exception("the hint of %s failed for %s", self.plugin.name, pod.key)
            return Wake.AFTER_BACKOFF

    def hints(self, event: Event, cluster: Cluster, rows: Rows) -> Answers:
        return _not_skipped(rows, self._by_key(rows, lambda pod: self.hint(pod, event, cluster)))

    def all_hints(self, event: Event, cluster: Cluster) -> Answers:
        """Where all are to skip, no work is done for each row."""
        answers = [self.hint(pod, event, cluster) for pod in self.samples]
        if not any(answers):
            return ()
        return _not_skipped(np.arange(len(self._codes)), np.array(answers, np.int8)[self._row_codes()])

    def accepting(self, node: str, cluster: Cluster, rows: Rows) -> Rows:
        def accepts(pod: PodInfo) -> bool:
            try:
                return self.plugin.accepts(pod, cluster, node)
            except Exception:  # as in `hint`
                _log.exception("%s failed on %s for %s", self.plugin.name, node, pod.key)
                return True

        return rows[self._by_key(rows, accepts) > 0]

    def _row_codes(self) -> NDArray[np.int64]:
        """A view, which must be gone before the next `append`."""
        return np.frombuffer(self._codes, np.int64)

    def _by_key(self, rows: Rows, question: Callable[[PodInfo], int]) -> NDArray[np.int8]:
        codes = self._row_codes()[rows]
        answers = np.zeros(len(self.samples), np.int8)
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            answers[code] = question(self.samples[code])
        return answers[codes]


def _not_skipped(rows: Rows, answers: NDArray[np.int8]) -> Answers:
    return zip(rows[answers > 0].tolist(), answers[answers > 0].tolist(), strict=True)
