"""Bindings in the PriorityQueue, which gives them the order, the backoff and the parking that pods get."""

from collections.abc import Hashable
from dataclasses import replace

from berth.api.karmada import Binding
from berth.api.pod import PodSpec
from berth.multicluster.bindings import turn
from berth.multicluster.outcome import Reason
from berth.plugins.events import Action, Event, Wake, on
from berth.plugins.interface import NoArgs, Plugin
from berth.plugins.profile import Profile, Profiles
from berth.queue.entry import Entry, Pool
from berth.queue.priority_queue import PriorityQueue
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.shape import Shape

CLUSTERS_CHANGED = Event("Cluster", Action.OTHER)
MORE_ROOM = Event("Cluster", Action.ALLOCATABLE)
_PAUSE_PER_BINDING = 0.005
"""Seconds: more than an attempt and its write take, so that retries leave time for new bindings."""


class _NoCandidate(Plugin):
    name = "NoCandidate"
    events = on(Cluster=CLUSTERS_CHANGED.action)

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        return Wake.IMMEDIATELY

    def hint_key(self, pod: PodInfo) -> Hashable:
        return None


class _NoRoom(_NoCandidate):
    name = "NoRoom"
    events = on(Cluster=CLUSTERS_CHANGED.action | MORE_ROOM.action)


class Rounds:
    """Wakes parked bindings all together, and backs off between one round and the next.

    With a backoff for each, whichever ended first would take new room, and no binding can preempt another.
    """

    def __init__(self, queue: PriorityQueue, profiles: Profiles) -> None:
        self._queue, self._profiles = queue, profiles
        self._event: Event | None = None
        self._earliest = 0.0

    @property
    def next(self) -> float | None:
        return self._earliest if self._event else None

    def ask(self, event: Event) -> None:
        if self._event != CLUSTERS_CHANGED:  # That wakes all that the other does.
            self._event = event

    def tick(self, now: float) -> None:
        if self._event is None or now < self._earliest:
            return
        if parked := self._queue.stats.pending[Pool.UNSCHEDULABLE]:
            pause = max(parked * _PAUSE_PER_BINDING, self._profiles.initial_backoff)
            self._earliest = now + min(pause, self._profiles.max_backoff)
        self._queue.notify(self._event, now)
        self._event = None


def binding_queue(profiles: Profiles, leftover_flush: float) -> PriorityQueue:
    """With the configuration's backoff, and in place of its plugins the two things that a binding can wait for."""
    profile = Profile(gates=(), filters=(_NoCandidate(NoArgs()), _NoRoom(NoArgs())), scorers=())
    return PriorityQueue(Cluster(), replace(profiles, by_name={}, fallback=profile), leftover_flush, _priority_then_age)


def _priority_then_age(entry: Entry) -> tuple[int, float, str]:
    return -entry.unit.priority, entry.unit.created, entry.unit.key


def ticket_for(binding: Binding) -> PodInfo:
    """What stands for it in the queue: a pod that asks for nothing, and is edited when the binding's spec is."""
    rank, created, key = turn(binding)
    meta, shape = binding.metadata, Shape.of("", PodSpec(containers=()))
    return PodInfo(key, shape, uid=meta.uid, priority=-rank, may_preempt=False, created=created, edit=meta.generation)


def waits_for(reason: Reason) -> tuple[str]:
    """The plugin to park a failure under. A spread constraint can fail for lack of room too."""
    return (_NoCandidate.name if reason == "NoClusterFit" else _NoRoom.name,)
