"""The unschedulable pool: units that wait for an event that may help them."""

import logging
from collections import OrderedDict
from collections.abc import Collection, Hashable, Iterable, Mapping

from berth.planner.plan import Unit, pods_of
from berth.plugins.events import Action, Event, Wake
from berth.plugins.profile import Profiles
from berth.queue.entry import Entry
from berth.queue.shelf import Group, Rejected, Shelf
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo

_log = logging.getLogger(__name__)

Places = Mapping[tuple[Rejected, tuple[Hashable, ...]], PodInfo]
"""The shelves and groups in which a unit belongs, each with one of its pods. Only a tree has several."""


def places_of(unit: Unit, rejecting: Collection[str], profiles: Profiles) -> Places:
    places: dict[tuple[Rejected, tuple[Hashable, ...]], PodInfo] = {}
    names = sorted(set(rejecting))
    for pod in pods_of(unit):
        profile = profiles.of(pod)
        # A name that is no plugin's comes with no hints, so nothing can be ruled out.
        known = all(name in profile.plugins for name in names)
        plugins = tuple(profile.plugins[name] for name in names) if known else ()
        rejected = Rejected(plugins, pod.priority if pod.may_preempt else None)
        try:
            places[rejected, tuple(plugin.hint_key(pod) for plugin in plugins)] = pod
        except Exception:  # a user's plugin must not stop the owner
            _log.exception("the hint key of one of %s failed for %s", names, pod.key)
            places[Rejected((), None), ()] = pod
    return places


class Parked:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._groups_of: OrderedDict[Entry, list[tuple[Shelf, Group]]] = OrderedDict()
        self._shelves: dict[Rejected, Shelf] = {}
        self._listening: dict[tuple[str, Action], list[tuple[Shelf, list[int] | None]]] = {}

    def __len__(self) -> int:
        return len(self._groups_of)

    def __contains__(self, entry: Entry) -> bool:
        return entry in self._groups_of

    def oldest(self) -> Entry | None:
        return next(iter(self._groups_of), None)

    def add(self, entry: Entry, places: Places) -> None:
        groups = self._groups_of[entry] = []
        for (rejected, keys), pod in places.items():
            shelf = self._shelves.get(rejected)
            if shelf is None:
                shelf = self._shelves[rejected] = Shelf(rejected)
                self._listening.clear()
            groups.append((shelf, shelf.add(entry, pod, keys)))

    def remove(self, entry: Entry) -> None:
        for shelf, group in self._groups_of.pop(entry):
            shelf.remove(entry, group)
            if not shelf:
                del self._shelves[shelf.rejected]
                self._listening.clear()

    def woken_by(self, events: Iterable[Event]) -> dict[Entry, tuple[Wake, Event]]:
        """The entries that the events may help, each with its strongest answer and the event that got it."""
        groups: dict[Group, tuple[Wake, Event]] = {}
        for event in events:
            for shelf, listeners in self._listeners(event.kind, event.action):
                for group, wake in shelf.woken(event, listeners, self._cluster):
                    if group not in groups or wake > groups[group][0]:
                        groups[group] = wake, event
        weakest_first = sorted(groups.items(), key=lambda item: item[1][0])
        return {entry: answer for group, answer in weakest_first for entry in group.entries}

    def _listeners(self, kind: str, action: Action) -> list[tuple[Shelf, list[int] | None]]:
        found = self._listening.get((kind, action))
        if found is None:
            asked = ((shelf, shelf.listeners(kind, action)) for shelf in self._shelves.values())
            found = self._listening[kind, action] = [(shelf, columns) for shelf, columns in asked if columns != []]
        return found
