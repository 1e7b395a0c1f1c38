"""Decides what stands in the queue for each pod that waits."""

from berth.owner.deadlines import Deadlines
from berth.owner.ledger import Ledger
from berth.owner.trees import Trees
from berth.planner.plan import GATED, SCHEDULER_ERROR, Unit, pods_of
from berth.state.pod_info import PodInfo


class Admission:
    def __init__(self, ledger: Ledger, trees: Trees) -> None:
        self._ledger, self._trees = ledger, trees
        self._failures: dict[str, int] = {}
        self._set_aside = Deadlines(ledger.settings.leftover_flush)

    def offer(self, pod: PodInfo) -> None:
        """A pod waits for a place: it is new, it has changed, or its commitment was released."""
        ledger = self._ledger
        if pod.key in self._set_aside:
            return
        if pod.group:
            ledger.queue.delete(pod.key)  # it may have been a lone pod until now
            ledger.touched_groups.add(pod.group)
            return
        ledger.queue.update(pod, ledger.now)
        message = ledger.queue.gate_message(pod.key)
        # The API server itself marks a pod that is created with gates.
        if message and not (pod.reported and pod.reported[0] == GATED):
            ledger.report(pod, GATED, message)

    def offer_after_failure(self, pod: PodInfo) -> None:
        """Its bind or its preemption was refused, so it backs off, for longer each time."""
        if pod.group:
            self._trees.failed(pod)
            return
        failures = self._failures[pod.key] = self._failures.get(pod.key, 0) + 1
        self._ledger.queue.add(pod, self._ledger.now, failures)

    def activate(self, pod: PodInfo) -> None:
        if pod.group:
            self._trees.nudge(pod)
        else:
            self._ledger.queue.activate([pod.key], self._ledger.now)

    def refresh_trees(self) -> None:
        self._trees.refresh(self._set_aside)

    def edited(self, key: str) -> None:
        self._set_aside.cancel(key)

    def remove(self, key: str) -> None:
        """It waits no longer: it is bound, finished or deleted."""
        self._ledger.queue.delete(key)
        self._failures.pop(key, None)
        self._set_aside.cancel(key)

    def set_aside(self, unit: Unit, why: str) -> None:
        """Keep a unit that breaks the workers from them, until it is edited or the leftovers are flushed."""
        ledger = self._ledger
        ledger.queue.delete(unit.key)
        for pod in pods_of(unit):
            if latest := ledger.pending.get(pod.key):
                self._set_aside.start(pod.key, ledger.now)
                ledger.report(latest, SCHEDULER_ERROR, why, ledger.as_nominated(latest).nominated)

    def tick(self) -> None:
        for key in self._set_aside.take_due(self._ledger.now):
            self.offer(self._ledger.pending[key])

    def wake_times(self) -> tuple[float | None, ...]:
        return (self._set_aside.next,)
