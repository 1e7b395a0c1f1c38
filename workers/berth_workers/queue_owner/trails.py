"""Joins each pod's spans. Batches are cut afresh at every step, so a span continues one trace and links the others."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from berth.owner.messages import Order, Patch
from berth.planner.plan import Task, pods_of
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted
from berth_workers.bus.messages import Events, Reply
from berth_workers.telemetry import traces


@dataclass(slots=True)
class _Trail:
    uid: str
    last_span: str
    queued: float
    tried: bool = False


class Trails:
    """Of one epoch's pending pods. With tracing off it keeps nothing."""

    def __init__(self) -> None:
        self._trails: dict[str, _Trail] = {}

    def hear(self, events: Events) -> None:
        now, trails = time.time(), self._trails
        for record in events.records if traces.enabled() else ():
            if isinstance(record, PodInfo) and not record.node:
                if (trail := trails.get(record.key)) is None or trail.uid != record.uid:
                    trails[record.key] = _Trail(record.uid, events.trace, now)
            elif (record.of_kind if isinstance(record, Deleted) else record.kind) == "Pod":
                trails.pop(record.key, None)

    @contextmanager
    def dispatching(self, task: Task) -> Iterator[None]:
        """A `queue` span, as long as the wait of the batch's oldest pod, and a `dispatch` span under it."""
        if not traces.enabled():
            yield
            return
        keys = [pod.key for unit in task.units for pod in pods_of(unit)]
        trails = self._of(keys)
        since = min((trail.queued for trail in trails), default=None)
        # A pod may be tried for days, so a later attempt begins a trace of its own, linked to the last.
        parent = _first(trail.last_span for trail in trails if not trail.tried)
        with traces.span("queue", parent, _others(trails, parent), pods=keys, since=since) as wait:
            pass
        with traces.span("dispatch", wait, pods=keys, task=task.number) as context:
            for trail in trails:
                trail.last_span, trail.tried = context, True
            yield

    def receive(self, reply: Reply) -> None:
        if reply.plan and self._trails:
            now = time.time()
            keys = [each.pod for decision in reply.plan.decisions for each in decision.placements]
            keys += [each.pod for decision in reply.plan.decisions for each in decision.refusals]
            for trail in self._of(keys):
                trail.last_span, trail.queued = reply.trace, now

    @contextmanager
    def committing(self, orders: Sequence[Order]) -> Iterator[None]:
        if not traces.enabled():
            yield
            return
        keys = [order.pod.key for order in orders if not isinstance(order, Patch)]
        trails = self._of(keys)
        parent = _first(trail.last_span for trail in trails)
        with traces.span("commit", parent, _others(trails, parent), pods=keys, orders=len(orders)) as context:
            for trail in trails:
                trail.last_span = context
            yield

    def _of(self, keys: Iterable[str]) -> list[_Trail]:
        return list(filter(None, map(self._trails.get, keys)))


def _first(contexts: Iterable[str]) -> str:
    """The first, so that a batch is sampled as often as a trace is, however many traces it joins."""
    return next(filter(None, contexts), "")


def _others(trails: Collection[_Trail], parent: str) -> list[str]:
    contexts = dict.fromkeys(trail.last_span for trail in trails)
    return [each for each in contexts if each != parent and traces.is_sampled(each)]
