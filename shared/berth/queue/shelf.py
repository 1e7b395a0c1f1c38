"""Parked pods that the same plugins rejected, laid out so that an event is judged for all of them at once.

A row is a group of pods that no plugin on the shelf can tell apart. A column is one plugin's `hint_key` for each
row, so a plugin is asked once for each of its own keys, however the other plugins divide the pods.
"""

import logging
from array import array
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth.plugins.events import WILDCARD, Action, Event, Wake
from berth.plugins.interface import Plugin
from berth.queue.entry import Entry
from berth.queue.sieve import Rows, Sieve
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_log = logging.getLogger(__name__)


class Rejected(NamedTuple):
    """What the pods on one shelf have in common."""

    plugins: tuple[Plugin, ...]
    """Empty where nobody knows which events may help, so that all do."""
    preempts_below: int | None
    """Their priority, if they may evict pods of a lower one."""


@dataclass(slots=True, eq=False)
class Group:
    keys: tuple[Hashable, ...]
    sample: PodInfo
    entries: dict[Entry, None] = field(default_factory=dict)


class Column:
    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self.samples: list[PodInfo] = []
        """One pod for each distinct key. A key's code is its place here."""
        self._code_of: dict[Hashable, int] = {}
        self._codes = array("q")

    def append(self, key: Hashable, pod: PodInfo) -> None:
        code = self._code_of.setdefault(key, len(self.samples))
        if code == len(self.samples):
            self.samples.append(pod)
        self._codes.append(code)

    def listens_to(self, kind: str, action: Action) -> bool:
        events = self.plugin.events
        return bool(action & (events.get(kind, 0) | events.get(WILDCARD, 0)))

    def hints(self, event: Event, cluster: Cluster, rows: Rows) -> NDArray[np.int8]:
        return self._for_rows(rows, lambda pod: self.plugin.hint(pod, event, cluster))

    def accepting(self, node: str, cluster: Cluster, rows: Rows) -> Rows:
        return rows[self._for_rows(rows, lambda pod: self.plugin.accepts(pod, cluster, node)) > 0]

    def all_hints(self, event: Event, cluster: Cluster) -> NDArray[np.int8] | None:
        """For every row; None, with no work for each row, if all are to skip."""
        answers = [self._ask(lambda pod: self.plugin.hint(pod, event, cluster), pod) for pod in self.samples]
        return np.array(answers, np.int8)[np.frombuffer(self._codes, np.int64)] if any(answers) else None

    def _for_rows(self, rows: Rows, question: Callable[[PodInfo], int]) -> NDArray[np.int8]:
        codes = np.frombuffer(self._codes, np.int64)[rows]
        answers = np.zeros(len(self.samples), np.int8)
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            answers[code] = self._ask(question, self.samples[code])
        return answers[codes]

    def _ask(self, question: Callable[[PodInfo], int], pod: PodInfo) -> int:
        try:
            return question(pod)
        except Exception:  # A user's plugin must neither stop the owner nor strand the pod.
            _log.exception("the hint of %s failed for %s", self.plugin.name, pod.key)
            return Wake.AFTER_BACKOFF


class Shelf:
    """Rows are only appended. Once most of them are empty, the shelf is rebuilt from the others."""

    def __init__(self, rejected: Rejected) -> None:
        self.rejected = rejected
        self._groups: dict[tuple[Hashable, ...], Group] = {}
        self._rebuild()

    def __bool__(self) -> bool:
        return bool(self._groups)

    def _rebuild(self) -> None:
        self._rows: list[Group] = []
        self._columns = [Column(plugin) for plugin in self.rejected.plugins]
        self._sieve = Sieve()
        for group in self._groups.values():
            self._append(group)

    def _append(self, group: Group) -> None:
        self._rows.append(group)
        for column, key in zip(self._columns, group.keys, strict=True):
            column.append(key, group.sample)
        local = (plugin for plugin in self.rejected.plugins if plugin.node_local)
        self._sieve.append(tuple(need for plugin in local for need in plugin.needs(group.sample)))

    def add(self, entry: Entry, pod: PodInfo, keys: tuple[Hashable, ...]) -> Group:
        group = self._groups.get(keys)
        if group is None:
            group = self._groups[keys] = Group(keys, pod)
            self._append(group)
        group.entries[entry] = None
        return group

    def remove(self, entry: Entry, group: Group) -> None:
        del group.entries[entry]
        if not group.entries:
            del self._groups[group.keys]
            if len(self._rows) > 2 * len(self._groups):
                self._rebuild()

    def listeners(self, kind: str, action: Action) -> list[int] | None:
        """The columns to ask about such an event. None if it wakes the whole shelf unasked."""
        if kind == WILDCARD or not self._columns:
            return None
        return [index for index, column in enumerate(self._columns) if column.listens_to(kind, action)]

    def woken(self, event: Event, listeners: list[int] | None, cluster: Cluster) -> Iterator[tuple[Group, Wake]]:
        if listeners is None:
            yield from ((group, Wake.AFTER_BACKOFF) for group in self._groups.values())
            return
        node = event.node
        near: Rows | None = None
        for index in listeners:
            column = self._columns[index]
            if node and column.plugin.node_local:
                near = self._could_go_to(node, cluster) if near is None else near
                if len(near):
                    answers = column.hints(event, cluster, near)
                    yield from self._waking(near[answers > 0], answers[answers > 0])
            elif (everywhere := column.all_hints(event, cluster)) is not None:
                yield from self._waking(np.flatnonzero(everywhere), everywhere[everywhere > 0])
                if everywhere.min() == Wake.IMMEDIATELY:
                    return

    def _waking(self, rows: Rows, answers: NDArray[np.int8]) -> Iterator[tuple[Group, Wake]]:
        for row, answer in zip(rows.tolist(), answers.tolist(), strict=True):
            yield self._rows[row], Wake(answer)

    def _could_go_to(self, node: str, cluster: Cluster) -> Rows:
        """The pre-check: the rows that all of the shelf's node-local plugins accept on this node.

        It loses no wake-up. A node-local verdict can have changed on this node only, and a plugin that still
        rejects the node is on the shelf, so it is asked when that may change. Other plugins' hints get no
        pre-check, since an event on a node that is of no use may open another node of its zone.
        """
        rows = self._sieve.passing(cluster, node, self.rejected.preempts_below)
        if len(rows):
            for column in sorted(self._columns, key=lambda column: len(column.samples)):
                if column.plugin.node_local and len(rows):
                    rows = column.accepting(node, cluster, rows)
        return rows
