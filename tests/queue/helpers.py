"""Queues with plugins whose answers a test dictates."""

from dataclasses import replace

from berth.planner.tree import Tree
from berth.plugins.config import default_profiles
from berth.plugins.events import WILDCARD, Action, Event, Wake, events_between
from berth.plugins.interface import NoArgs, Plugin
from berth.plugins.profile import Profile, Profiles
from berth.queue.priority_queue import PriorityQueue
from berth.state.cluster import Cluster
from tests.support import builders

NODE_ADDED = Event("Node", Action.ADD)
POD_ADDED = Event("Pod", Action.ADD)
VOLUME_ADDED = Event("PersistentVolume", Action.ADD)
ANYTHING = Event(WILDCARD, Action.ANY)


def record(obj):
    return builders.records(obj)[0]


def pod(name, *requests, **more):
    return record(builders.pod(name, *requests, **more))


def edited(info):
    return replace(info, edit=info.edit + 1)


def tree(name, *members, priority=0):
    return Tree.model_construct(key=f"default/{name}", priority=priority, created=0.0, pods=members)


class Scripted(Plugin):
    """Gives one answer to the events that it is told to hear, and notes each question."""

    def __init__(self, name, answer=Wake.AFTER_BACKOFF, **events):
        self.name, self.answer, self.events, self.asked = name, answer, events or {"Node": Action.ADD}, []

    def hint(self, pod, event, cluster):
        self.asked.append((pod.name, event))
        return self.answer


class NeedsLabel(Plugin):
    def __init__(self, label):
        super().__init__(NoArgs())
        self.name = self.label = label

    def gate(self, pod):
        return None if self.label in pod.labels else f"no {self.label}"


def queue_with(*filters, gates=(), backoff=(1.0, 10.0), **options):
    profiles = Profiles({}, Profile(tuple(gates), filters, ()), *backoff)
    return PriorityQueue(Cluster(), profiles, **options)


def reject(queue, unit, *plugins, now=0.0):
    """Take a unit through a failed attempt. No other may be active."""
    queue.update(unit, now)
    assert queue.pop(1, now) == [unit]
    queue.park(unit.key, plugins, now)


def popped(queue, now=0.0, limit=1000):
    return [unit.key.partition("/")[2] for unit in queue.pop(limit, now)]


class World:
    """A cluster, and a queue with the real plugins that hears of its changes."""

    def __init__(self, *objects, profiles=None):
        self.profiles = profiles or default_profiles()
        self.cluster = Cluster(builders.records(*objects))
        self.queue = PriorityQueue(self.cluster, self.profiles)

    def apply(self, change, now=0.0):
        change = record(change) if isinstance(change, dict) else change
        old = self.cluster.apply(change)
        new = None if change.kind == "Deleted" else self.cluster.get(change.kind, change.key)
        for event in events_between(old, new):
            self.queue.notify(event, now)
