"""kube-scheduler's series about attempts, with its labels and buckets, read off what goes in and out of the owner."""

import time
from collections import Counter as Tally
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from berth.owner.messages import Bind, Evict, Order, PrepareVolumes
from berth.planner.plan import SCHEDULER_ERROR, Plan, Task, pods_of
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent
from berth.state.records import Deleted, Record
from berth_workers.bus.desk import MAX_TASKS
from berth_workers.bus.messages import Reply
from berth_workers.telemetry import metrics
from berth_workers.telemetry.metrics import Counter, Gauge, Histogram, doubling

RESULTS = ("scheduled", "unschedulable", "error")
_MOST_ATTEMPTS_LABELLED = 15

_ATTEMPTS = Counter("scheduler_schedule_attempts_total", "Attempts to place a pod, by result and profile")
_ATTEMPT_SECONDS = Histogram(
    "scheduler_scheduling_attempt_duration_seconds", "From a pod's dispatch to its refusal, or until it is seen bound"
)
_ALGORITHM_SECONDS = Histogram(
    "scheduler_scheduling_algorithm_duration_seconds", "A pod's share of the time that its batch took to plan"
)
_POD_SECONDS = Histogram(
    "scheduler_pod_scheduling_sli_duration_seconds",
    "From when a pod is first seen with no scheduling gate until it is seen bound, by attempts",
    doubling(0.01, 20),
)
_POD_ATTEMPTS = Histogram("scheduler_pod_scheduling_attempts", "Attempts that a bound pod took", doubling(1, 5))
_PREEMPTIONS = Counter("scheduler_preemption_attempts_total", "Searches for victims")
_VICTIMS = Histogram("scheduler_preemption_victims", "Pods evicted for one preemptor", doubling(1, 7))
_UNSCHEDULABLE = Gauge("scheduler_unschedulable_pods", "Waiting pods that a plugin has rejected, by plugin and profile")


@dataclass(slots=True)
class _Pod:
    uid: str
    profile: str
    queued: float
    dispatched: float = 0.0
    failures: int = 0
    ordered: bool = False
    rejected_by: tuple[str, ...] = ()


class Attempts:
    """Of one epoch's pending pods. With metrics off it keeps nothing."""

    def __init__(self) -> None:
        self._pods: dict[str, _Pod] = {}
        self._stripes: Recent[int, bool] = Recent()
        self._rejected: Tally[tuple[str, str]] = Tally()
        self._results: Tally[tuple[str, str]] = Tally()
        _PREEMPTIONS.add(0)

    def observe(self, records: Iterable[Record]) -> None:
        now = time.monotonic()
        for record in records if metrics.enabled() else ():
            if (record.of_kind if isinstance(record, Deleted) else record.kind) != "Pod":
                continue
            known = self._pods.get(record.key)
            same = isinstance(record, PodInfo) and known and known.uid == record.uid
            if known and not (same and isinstance(record, PodInfo) and not record.node):
                self._reject(self._pods.pop(record.key), ())
                if same and known.ordered:
                    self._bound(known, now)
            if isinstance(record, PodInfo) and not (record.node or record.gates or same):
                self._pods[record.key] = _Pod(record.uid, record.scheduler_name, now)

    def dispatch(self, task: Task) -> None:
        if self._pods:
            now = time.monotonic()
            self._stripes.keep(task.number, task.stripe is not None, MAX_TASKS)
            for pod in filter(None, (self._pods.get(each.key) for unit in task.units for each in pods_of(unit))):
                pod.dispatched = now
                self._reject(pod, ())

    def receive(self, reply: Reply) -> None:
        if reply.plan and reply.plan.number in self._stripes:
            self._planned(reply.plan, self._stripes.pop(reply.plan.number))
        for failure in reply.failures:
            if isinstance(failure.order, Bind | PrepareVolumes) and (pod := self._pods.get(failure.order.pod.key)):
                self._failed(pod, "error")

    def order(self, orders: Sequence[Order]) -> None:
        victims: Tally[str] = Tally()
        for order in orders if self._pods else ():
            if isinstance(order, Bind) and (pod := self._pods.get(order.pod.key)):
                pod.ordered = True
            elif isinstance(order, Evict) and order.preemptor:
                victims[order.preemptor.key] += 1
        for count in victims.values():
            _VICTIMS.record(count)

    def export(self) -> None:
        """Every result of a profile has its series from the first attempt on, so that a rate sees the first error."""
        for profile in {profile for _, profile in self._results}:
            for result in RESULTS:
                _ATTEMPTS.add(self._results[result, profile], result=result, profile=profile)
        self._results.clear()
        for (plugin, profile), count in self._rejected.items():
            _UNSCHEDULABLE.set(count, plugin=plugin, profile=profile)

    def end(self) -> None:
        self.export()
        _UNSCHEDULABLE.clear()

    def _planned(self, plan: Plan, striped: bool) -> None:
        pods = sum(len(each.placements) + len(each.refusals) for each in plan.decisions)
        for _ in range(pods):
            _ALGORITHM_SECONDS.record(plan.seconds / pods)
        if striped:  # What fails on a share of the nodes is planned again on all, as part of the same attempt.
            return
        for decision in plan.decisions:
            for refusal in decision.refusals:
                if pod := self._pods.get(refusal.pod):
                    self._failed(pod, "error" if refusal.reason == SCHEDULER_ERROR else "unschedulable")
                    self._reject(pod, refusal.plugins)
        searches = (each.victims or any(refusal.preemption for refusal in each.refusals) for each in plan.decisions)
        _PREEMPTIONS.add(sum(map(bool, searches)))

    def _failed(self, pod: _Pod, result: str) -> None:
        pod.failures, pod.ordered = pod.failures + 1, False
        self._attempt(pod, result, time.monotonic())

    def _bound(self, pod: _Pod, now: float) -> None:
        attempts = pod.failures + 1
        self._attempt(pod, "scheduled", now)
        _POD_ATTEMPTS.record(attempts)
        label = str(attempts) if attempts < _MOST_ATTEMPTS_LABELLED else f"{_MOST_ATTEMPTS_LABELLED}+"
        _POD_SECONDS.record(now - pod.queued, attempts=label)

    def _attempt(self, pod: _Pod, result: str, now: float) -> None:
        self._results[result, pod.profile] += 1
        _ATTEMPT_SECONDS.record(now - (pod.dispatched or pod.queued), result=result, profile=pod.profile)

    def _reject(self, pod: _Pod, plugins: tuple[str, ...]) -> None:
        for plugin in pod.rejected_by:
            self._rejected[plugin, pod.profile] -= 1
        for plugin in plugins:
            self._rejected[plugin, pod.profile] += 1
        pod.rejected_by = plugins
