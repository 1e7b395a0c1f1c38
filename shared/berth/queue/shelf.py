"""Parked pods that the same plugins rejected, laid out so that an event is judged for all of them at once.

A row is a group of pods that no plugin on the shelf can tell apart, and each plugin has a column.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from berth.plugins.events import WILDCARD, Action, Event, Wake
from berth.plugins.interface import Plugin
from berth.queue.column import Answers, Cell, Column
from berth.queue.entry import Entry
from berth.queue.sieve import Rows, Sieve
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


class Rejected(NamedTuple):
    """What the pods on one shelf have in common."""

    plugins: tuple[Plugin, ...]
    """Empty where nobody knows which events may help, so that all do."""
    preempts_below: int | None
    """Their priority, if they may evict pods of a lower one."""


@dataclass(slots=True, eq=False)
class Group:
    cells: tuple[Cell, ...]
    sample: PodInfo
    entries: dict[Entry, None] = field(default_factory=dict)


class Shelf:
    """Rows are only appended. Once most of them are empty, the shelf is rebuilt from the others."""

    def __init__(self, rejected: Rejected) -> None:
        self.rejected = rejected
        self._groups: dict[tuple[Cell, ...], Group] = {}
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
        for column, cell in zip(self._columns, group.cells, strict=True):
            column.append(cell, group.sample)
        local = (plugin for plugin in self.rejected.plugins if plugin.node_local)
        self._sieve.append(tuple(need for plugin in local for need in plugin.needs(group.sample)))

    def add(self, entry: Entry, pod: PodInfo, cells: tuple[Cell, ...]) -> Group:
        group = self._groups.get(cells)
        if group is None:
            group = self._groups[cells] = Group(cells, pod)
            self._append(group)
        group.entries[entry] = None
        return group

    def remove(self, entry: Entry, group: Group) -> None:
        del group.entries[entry]
        if not group.entries:
            del self._groups[group.cells]
            if len(self._rows) > 2 * len(self._groups):
                self._rebuild()

    def listeners(self, kind: str, action: Action) -> list[int] | None:
        """The columns to ask about such an event. None if it wakes the whole shelf unasked."""
        if kind == WILDCARD or not self._columns:
            return None
        return [index for index, column in enumerate(self._columns) if column.listens_to(kind, action)]

    def woken(self, event: Event, listeners: list[int] | None, cluster: Cluster) -> dict[Group, int]:
        """The groups that the event may help, each with its strongest answer."""
        if listeners is None:
            return dict.fromkeys(self._groups.values(), Wake.AFTER_BACKOFF)
        woken: dict[Group, int] = {}
        near: Rows | None = None
        for index in listeners:
            column = self._columns[index]
            answers: Answers
            concerned = column.concerned(event, cluster)
            if not isinstance(concerned, bool):
                answers = column.hints(event, cluster, concerned)
            elif not concerned:
                continue
            elif column.links and event.kind == "Pod":
                if not (tied := column.links.tied_to(event, cluster)):
                    continue
                tied = [row for row in tied if self._rows[row].entries]
                answers = [(row, wake) for row in tied if (wake := column.hint(self._rows[row].sample, event, cluster))]
            elif column.plugin.node_local and (node := event.node):
                near = self._could_go_to(node, cluster) if near is None else near
                answers = column.hints(event, cluster, near) if len(near) else ()
            else:
                answers = column.all_hints(event, cluster)
            for row, wake in answers:
                woken[self._rows[row]] = max(wake, woken.get(self._rows[row], Wake.SKIP))
            if len(woken) == len(self._rows) and min(woken.values()) == Wake.IMMEDIATELY:
                break
        return woken

    def _could_go_to(self, node: str, cluster: Cluster) -> Rows:
        """The pre-check: the rows for which none of the shelf's plugins is sure to reject this node.

        It loses no wake-up. A node-local verdict can have changed on this node only, and a plugin that still
        rejects the node is on the shelf, so it is asked when that may change. Other plugins' hints get no
        pre-check, since an event on a node that is of no use may open another node of its zone.
        """
        rows = self._sieve.passing(cluster, node, self.rejected.preempts_below)
        if len(rows):
            for column in sorted(self._columns, key=lambda column: len(column.samples)):
                if column.prechecks and len(rows):
                    rows = column.accepting(node, cluster, rows)
        return rows
