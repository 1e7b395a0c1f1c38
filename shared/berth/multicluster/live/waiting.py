"""Bindings in the PriorityQueue, which gives them the order, the backoff and the parking that pods get."""

from collections.abc import Hashable
from dataclasses import replace

from berth.api.karmada import Binding
from berth.api.pod import PodSpec
from berth.multicluster.bindings import turn
from berth.multicluster.outcome import Reason
from berth.plugins.events import Action, Event, on
from berth.plugins.interface import NoArgs, Plugin
from berth.plugins.profile import Profile, Profiles
from berth.queue.entry import Entry
from berth.queue.priority_queue import PriorityQueue
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.state.shape import Shape

CLUSTERS_CHANGED = Event("Cluster", Action.OTHER)
MORE_ROOM = Event("Cluster", Action.ALLOCATABLE)


class _NoCandidate(Plugin):
    name = "NoCandidate"
    events = on(Cluster=CLUSTERS_CHANGED.action)

    def hint_key(self, pod: PodInfo) -> Hashable:
        return None


class _NoRoom(_NoCandidate):
    name = "NoRoom"
    events = on(Cluster=CLUSTERS_CHANGED.action | MORE_ROOM.action)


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
