"""Finds the pods that stay pending although they fit, and although their scheduler has had time for them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from berth.planner.batch import plan_batch
from berth.planner.plan import Task, Unit
from berth.plugins.profile import Profiles
from berth.queue.readiness import hold_of, sort_out
from berth.shadow.findings import Finding, Result
from berth.shadow.history import History, Waiter
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent

_PODS_PER_REVIEW = 1000
_REVIEWS_PER_PATIENCE = 10
_MOST_SCHEDULERS = _MOST_PRIORITIES = 100


class _Progress:
    """How far one scheduler has come through its queue, which it takes by priority and then by age."""

    def __init__(self) -> None:
        self.last = 0.0
        self.newest: Recent[int, float] = Recent()
        """By priority: when the newest pod that it has dealt with appeared."""

    def has_passed(self, priority: int, time: float) -> bool:
        return any(level <= priority and newest > time for level, newest in self.newest.items())


class Neglect:
    def __init__(self, history: History, profiles: Profiles, patience: float, ours: Callable[[PodInfo], bool]) -> None:
        self._history, self._profiles, self._patience, self._ours = history, profiles, patience, ours
        self._round: deque[str] = deque()
        self._next_review = 0.0
        self._fits_since: dict[str, tuple[Waiter, float]] = {}
        self._reported: dict[str, Waiter] = {}
        self._schedulers: Recent[str, _Progress] = Recent()

    @property
    def standing(self) -> int:
        """The pods that have been reported, and still wait and fit."""
        return len(self._reported.keys() & self._fits_since.keys())

    def dealt_with(self, waiter: Waiter, time: float) -> None:
        """Its scheduler has bound the pod, or said for the first time why it cannot."""
        name, priority = waiter.pod.scheduler_name, waiter.pod.priority
        progress = self._schedulers.use(name) or self._schedulers.keep(name, _Progress(), _MOST_SCHEDULERS)
        progress.last = time
        progress.newest.keep(priority, max(waiter.since, progress.newest.use(priority) or 0.0), _MOST_PRIORITIES)

    def review(self, now: float) -> list[Finding]:
        """Plan the next of the pending pods, in turn. Each is reported once."""
        if now < self._next_review:
            return []
        self._next_review = now + self._patience / _REVIEWS_PER_PATIENCE
        waiting = self._history.waiting
        if not self._round:
            self._round.extend(sorted(waiting, key=lambda key: -waiting[key].pod.priority))
            self._fits_since = {key: each for key, each in self._fits_since.items() if waiting.get(key) is each[0]}
            self._reported = {key: each for key, each in self._reported.items() if waiting.get(key) is each}
        keys = [self._round.popleft() for _ in range(min(len(self._round), _PODS_PER_REVIEW))]
        places = self._plan([waiting[key].pod for key in keys if key in waiting])
        for key in keys:
            if key not in places:
                self._fits_since.pop(key, None)
        return [found for key, node in places.items() if (found := self._fitting(waiting[key], node, now))]

    def _plan(self, pods: list[PodInfo]) -> dict[str, str]:
        """Together, so that of ten pods with room for one, one is placed."""
        history = self._history
        units = tuple(self._units(filter(self._needs_a_place, pods)))
        if not units:
            return {}
        with history.cluster.trial():
            for waiter in history.waiting.values():
                if node := history.expected_node(waiter.pod):
                    history.cluster.apply(replace(waiter.pod, nominated=node))
            task = Task.model_construct(epoch=0, number=0, position=0, units=units, may_preempt=False)
            plan = plan_batch(task, history.cluster, self._profiles)
        return {each.pod: each.node for decision in plan.decisions for each in decision.placements}

    def _units(self, pods: Iterable[PodInfo]) -> Iterator[Unit]:
        """A group's member stands for its whole tree, which Berth places whole or not at all."""
        forest, tops = self._history.forest, set[str]()
        for pod in pods:
            if not pod.group:
                yield pod
            elif (top := forest.top_of(pod.group)) not in tops:
                tops.add(top)
                root, hold = hold_of(forest, top)
                groups = [branch.group.key for branch in root.walk()] if root else []
                members = [each for key in groups for each in forest.members(key).unbound.values()]
                if tree := sort_out(forest, root, hold, members, self._profiles)[0]:
                    yield tree

    def _needs_a_place(self, pod: PodInfo) -> bool:
        gated = any(plugin.gate(pod) for plugin in self._profiles.of(pod).gates)
        return self._ours(pod) and not (gated or self._history.expected_node(pod))

    def _fitting(self, waiter: Waiter, node: str, now: float) -> Finding | None:
        pod = waiter.pod
        known, since = self._fits_since.get(pod.key, (None, now))
        if known is not waiter:
            self._fits_since[pod.key] = waiter, now
            return None
        if now - since < self._patience or self._reported.get(pod.key) is waiter:
            return None
        progress = self._schedulers.get(pod.scheduler_name)
        # The latest pod to be dealt with may have overtaken one that is backing off, so it must be that much newer.
        overtaken = progress and progress.has_passed(pod.priority, since + self._patience)
        if progress and now - progress.last < self._patience and not overtaken:
            return None  # It is working through a backlog.
        self._reported[pod.key] = waiter
        said = f"says {pod.reported[1]!r}" if pod.reported else "has not tried it"
        reason = f"it has fitted for {now - since:.0f} s, and {pod.scheduler_name} {said}"
        return Finding(Result.LEFT_PENDING, pod.key, node, pod.scheduler_name, reason)
