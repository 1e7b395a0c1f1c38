"""Evictions, from the order until the informer shows the victim leaving."""

from collections import deque
from dataclasses import dataclass, replace

from berth.owner.commitments import Commitments
from berth.owner.deadlines import Deadlines
from berth.owner.ledger import Ledger, ref
from berth.owner.messages import Evict, PodRef
from berth.state.pod_info import PodInfo


@dataclass(slots=True)
class _Eviction:
    victim: PodInfo
    """As it is without the eviction, for the case that the API server refuses."""
    preemptor: PodRef | None
    message: str


class Evictions:
    def __init__(self, ledger: Ledger, commitments: Commitments) -> None:
        self._ledger, self._commitments = ledger, commitments
        self._open: dict[str, _Eviction] = {}
        self._resend = Deadlines(ledger.settings.order_timeout)
        self.last_minute: deque[float] = deque()

    def __len__(self) -> int:
        return len(self._open)

    def allows(self, count: int) -> bool:
        """Whether this many more stay within the cap per minute. Zero always do: undoing a gang can overdraw it."""
        cap = self._ledger.settings.max_evictions_per_minute
        while self.last_minute and self.last_minute[0] <= self._ledger.now - 60:
            self.last_minute.popleft()
        return cap is None or not count or len(self.last_minute) + count <= cap

    def start(self, victim: PodInfo, preemptor: PodInfo | None, message: str = "") -> None:
        """The caller writes the eviction's effects to the log."""
        ledger = self._ledger
        if victim.terminating and not ledger.settings.victims_leave_at_once:
            return
        self._open[victim.key] = _Eviction(victim, ref(preemptor) if preemptor else None, message)
        ledger.stats.victims += 1
        if ledger.settings.max_evictions_per_minute is not None:
            self.last_minute.append(ledger.now)
        if victim.key in self._commitments:
            # A pod that is not bound yet only loses its place. If its bind wins the race, it is evicted then.
            self._commitments.withdraw(victim.key, message or "a pod of higher priority needs the room")
        else:
            self._send(victim.key)

    def _send(self, key: str) -> None:
        eviction = self._open[key]
        victim = ref(eviction.victim)._replace(version="")
        self._ledger.orders.append(Evict(victim, eviction.victim.node, eviction.preemptor, eviction.message))
        self._resend.start(key, self._ledger.now)

    def as_it_will_be(self, pod: PodInfo) -> PodInfo | None:
        """A bound pod's update, with its eviction if the API does not show that yet. None if it counts as gone."""
        eviction = self._open.get(pod.key)
        if eviction is None:
            return pod
        if pod.terminating:
            self.close(pod.key)
            return pod
        eviction.victim = pod
        if pod.key not in self._resend:
            self._send(pod.key)
        return None if self._ledger.settings.victims_leave_at_once else replace(pod, terminating=True, preempted=True)

    def close(self, key: str) -> None:
        if self._open.pop(key, None):
            self._resend.cancel(key)

    def refused(self, victim: PodRef) -> None:
        eviction = self._open.get(victim.key)
        if eviction and eviction.victim.uid == victim.uid:
            self.close(victim.key)
            self._ledger.write(eviction.victim)
            if eviction.victim.group:
                self._ledger.touched_groups.add(eviction.victim.group)

    def tick(self) -> None:
        for key in self._resend.take_due(self._ledger.now):
            self._send(key)

    def wake_times(self) -> tuple[float | None, ...]:
        return (self._resend.next,)
