"""The unschedulable pool: units that wait for an event that may help them."""

import logging
from collections import OrderedDict
from collections.abc import Collection, Iterable, Mapping

from berth.planner.plan import Unit, pods_of
from berth.plugins.events import Action, Event, Wake
from berth.plugins.profile import Profiles
from berth.queue.column import Cell
from berth.queue.entry import Entry
from berth.queue.shelf import Group, Rejected, Shelf
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_log = logging.getLogger(__name__)

Places = Mapping[tuple[Rejected, tuple[Cell, ...]], PodInfo]
"""The shelves and groups in which a unit belongs, each with one of its pods. Only a tree has several."""


def places_of(unit: Unit, rejecting: Collection[str], profiles: Profiles, cluster: Cluster) -> Places:
    places: dict[tuple[Rejected, tuple[Cell, ...]], PodInfo] = {}
    names = sorted(set(rejecting))
    for pod in pods_of(unit):
        profile = profiles.of(pod)
        # A name that is no plugin's comes with no hints, so nothing can be ruled out.
        known = all(name in profile.plugins for name in names)
        plugins = tuple(profile.plugins[name] for name in names) if known else ()
        rejected = Rejected(plugins, pod.priority if pod.may_preempt else None)
        try:
            places[rejected, tuple(Cell.of(pod, plugin, cluster) for plugin in plugins)] = pod
        except Exception:  # a user's plugin must not stop the owner
            _log.exception("the hint key of one of %s failed for %s", names, pod.key)
            places[Rejected((), None), ()] = pod
    return places


class Parked:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._groups_of: OrderedDict[Entry, list[tuple[Shelf, Group]]] = OrderedDict()
        self._nominated_to: dict[Entry, set[str]] = {}
        self._nominees_on: dict[str, dict[Entry, None]] = {}
        self._shelves: dict[Rejected, Shelf] = {}
        self._listening: dict[tuple[str, Action], list[tuple[Shelf, list[int] | None]]] = {}

    def __len__(self) -> int:
        return len(self._groups_of)

    def oldest(self) -> Entry | None:
        return next(iter(self._groups_of), None)

    def add(self, entry: Entry, places: Places) -> None:
        groups = self._groups_of[entry] = []
        for (rejected, cells), pod in places.items():
            shelf = self._shelves.get(rejected)
            if shelf is None:
                shelf = self._shelves[rejected] = Shelf(rejected)
                self._listening.clear()
            groups.append((shelf, shelf.add(entry, pod, cells)))
        nominees = self._cluster.nominees.pods
        if nominees and (nodes := {nominees[pod.key].nominated for pod in pods_of(entry.unit) if pod.key in nominees}):
            self._nominated_to[entry] = nodes
            for node in nodes:
                self._nominees_on.setdefault(node, {})[entry] = None

    def remove(self, entry: Entry) -> None:
        for node in self._nominated_to.pop(entry, ()):
            del self._nominees_on[node][entry]
            if not self._nominees_on[node]:
                del self._nominees_on[node]
        for shelf, group in self._groups_of.pop(entry):
            shelf.remove(entry, group)
            if not shelf:
                del self._shelves[shelf.rejected]
                self._listening.clear()

    def woken_by(self, events: Iterable[Event]) -> dict[Entry, tuple[Wake, Event]]:
        """The entries that the events may help, each with its strongest answer and the event that got it."""
        groups: dict[Group, tuple[Wake, Event]] = {}
        woken: dict[Entry, tuple[Wake, Event]] = {}
        for event in events:
            # No hint covers this: a nominee whose node has changed for the worse may have to preempt elsewhere.
            if event.kind == "Node" and event.action != Action.OTHER:
                woken |= dict.fromkeys(self._nominees_on.get(event.node, ()), (Wake.AFTER_BACKOFF, event))
            for shelf, listeners in self._listeners(event.kind, event.action):
                for group, wake in shelf.woken(event, listeners, self._cluster).items():
                    if group not in groups or wake > groups[group][0]:
                        groups[group] = Wake(wake), event
        if groups:
            # A tree may be in several groups, and the last answer stands.
            for group, answer in sorted(groups.items(), key=lambda item: item[1][0]):
                woken |= dict.fromkeys(group.entries, answer)
        return woken

    def _listeners(self, kind: str, action: Action) -> list[tuple[Shelf, list[int] | None]]:
        found = self._listening.get((kind, action))
        if found is None:
            asked = ((shelf, shelf.listeners(kind, action)) for shelf in self._shelves.values())
            found = self._listening[kind, action] = [(shelf, columns) for shelf, columns in asked if columns != []]
        return found
