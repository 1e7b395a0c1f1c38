"""Judges another scheduler's work. Like the owner it has no I/O and no clock: records and the time go in."""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace

from berth.planner.verdict import judge
from berth.plugins.profile import Profiles
from berth.shadow.alibi import Alibi
from berth.shadow.findings import Finding, Result, Tolerances
from berth.shadow.history import Arrival, History
from berth.shadow.neglect import Neglect
from berth.state.arrays import one
from berth.state.pod_info import PodInfo
from berth.state.records import Record

_LOOK_AGAIN_AFTER = 0.2


class Judge:
    """A bind that fails holds the cursor until its alibi has come, or can no longer come."""

    def __init__(
        self,
        listing: Iterable[Record],
        now: float,
        profiles: Profiles,
        scheduler_names: Collection[str] = (),
        tolerances: Tolerances | None = None,
    ) -> None:
        """With no `scheduler_names`, every pod is judged."""
        self._profiles, self._names, self._tolerances = profiles, scheduler_names, tolerances or Tolerances()
        self._history = History(listing, now, max(self._tolerances.lag, self._tolerances.reordering))
        self.neglect = Neglect(self._history, profiles, self._tolerances.patience, self._is_judged)
        self._next_look = 0.0
        self._in_order = True

    @property
    def pending(self) -> int:
        return len(self._history.waiting)

    def observe(self, records: Iterable[Record], now: float, in_order: bool = True) -> None:
        """`in_order` is false while any watch is broken or catching up."""
        self._history.ahead.extend(Arrival(record, now, in_order) for record in records)
        self._in_order = in_order

    def advance(self, now: float) -> list[Finding]:
        findings = self._move_cursor(now) if now >= self._next_look else []
        ahead = self._history.ahead
        return findings + (self.neglect.review(ahead[0].time if ahead else now) if self._in_order else [])

    def finish(self) -> list[Finding]:
        """No more records will come."""
        return self._move_cursor(math.inf)

    def _is_judged(self, pod: PodInfo) -> bool:
        return not self._names or pod.scheduler_name in self._names

    def _move_cursor(self, now: float) -> list[Finding]:
        history, findings = self._history, []
        while history.ahead:
            record, time, _ = history.ahead[0]
            if (pod := history.bind_in(record)) and self._is_judged(pod):
                if (finding := self._judge(pod, now)) is None:
                    self._next_look = now + _LOOK_AGAIN_AFTER
                    break
                findings.append(finding)
            waiter = history.waiting.get(record.key)
            if waiter and (pod or (isinstance(record, PodInfo) and record.reported and not waiter.pod.reported)):
                self.neglect.dealt_with(waiter, time)
            history.step()
        return findings

    def _judge(self, pod: PodInfo, now: float) -> Finding | None:
        """None if it is too early to say."""
        if not (reason := self._objection(pod)):
            result = Result.AGREED
        elif (alibi := Alibi(pod, self._history, self._profiles, self._tolerances)).exists():
            result = Result.RACED
        else:
            arrival, awaits_peers = self._history.ahead[0], alibi.may_yet_come()
            deadline = arrival.time + (self._tolerances.reordering if awaits_peers else self._tolerances.lag)
            in_order = self._in_order and all(each.in_order for each in self._history.ahead if each.time <= deadline)
            if not in_order or (awaits_peers and now == math.inf):
                result = Result.UNJUDGED
            elif now <= deadline:
                return None
            else:
                result = Result.REFUSED
        return Finding(result, pod.key, pod.node, pod.scheduler_name, reason)

    def _objection(self, pod: PodInfo) -> str:
        """Why the pod may not go to its node at the cursor, in every rule's words; empty if it may."""
        cluster = self._history.cluster
        if (slot := cluster.nodes.slots.get(pod.node)) is None:
            return "the node does not exist"
        verdict = judge(replace(pod, node=""), self._profiles.of(pod), cluster, one(slot))
        if verdict.fits:
            return ""
        reasons = [rejection.reason for _, rejection in verdict.rejections if rejection.nodes.any()]
        return verdict.veto or ", ".join(reasons) or verdict.unseen_reason
