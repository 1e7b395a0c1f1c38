"""Room that is promised to a pod, from the commit until its outcome is certain.

    preparing its volumes ─▶ ready ─▶ binding ─▶ the informer shows it bound
             └─────────────────┴─────────┴─▶ withdrawing ─▶ the informer shows it at a newer version

A Binding that has been sent may land at any later time, until the pod's version changes. So room is released only
on what the informer shows, never on a timeout or on the binder's word.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto

from berth.owner.deadlines import Deadlines
from berth.owner.ledger import Ledger, ref
from berth.owner.messages import Bind, JournalEntry, Withdraw
from berth.owner.volume_waits import Progress, VolumeWaits
from berth.planner.verdict import fits_on
from berth.state.pod_info import PodInfo

_OUTDATED = "the cluster changed before the pod was bound"


class Phase(Enum):
    PREPARING = auto()
    READY = auto()
    """Its own claims are bound, and it waits for those of its gang."""
    BINDING = auto()
    WITHDRAWING = auto()


@dataclass(slots=True, eq=False)
class Commitment:
    pod: PodInfo
    """As placed, at the version that its Binding names."""
    phase: Phase = Phase.READY
    siblings: tuple["Commitment", ...] = ()
    """Until they are sent: all of its unit's, itself included. None binds before every one is ready."""
    why: str = ""
    failed: bool = False
    """Whether it is withdrawn for an error, after which the pod backs off."""


class Commitments:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._all: dict[str, Commitment] = {}
        self._sent = Deadlines(ledger.settings.order_timeout)  # those binding or withdrawing, until the next resend
        self._volumes = VolumeWaits(ledger)
        self._journal_is_stale = False

    def __contains__(self, key: str) -> bool:
        return key in self._all

    def __len__(self) -> int:
        return len(self._all)

    def get(self, key: str) -> Commitment | None:
        return self._all.get(key)

    @property
    def unsettled(self) -> int:
        """Those that the binder is working on. One that waits for a volume holds up no other pod."""
        return len(self._sent)

    def open(self, pods: Iterable[PodInfo]) -> None:
        """Commit one unit's pods, which the cluster already shows on their nodes."""
        opened = tuple(Commitment(pod) for pod in pods)
        for commitment in opened:
            self._all[commitment.pod.key] = commitment
            commitment.siblings = opened
            if commitment.pod.volume_choices:
                commitment.phase = Phase.PREPARING
                self._volumes.start(commitment.pod)
        self._bind_if_ready(opened)

    def resume(self, pod: PodInfo) -> None:
        """Reserve what an earlier owner may have sent. It is sent again if it still passes, and withdrawn if not."""
        passes = self._ledger.is_ours(pod) and self._passes(pod)
        self._ledger.write(pod)
        if passes:
            self.open([pod])
        else:
            self._withdraw(self._all.setdefault(pod.key, Commitment(pod)), _OUTDATED)

    def _bind_if_ready(self, unit: tuple[Commitment, ...]) -> None:
        if all(commitment.phase is Phase.READY for commitment in unit):
            for commitment in unit:
                commitment.phase, commitment.siblings = Phase.BINDING, ()
                self._send(commitment)
                self._touch_group(commitment)
            self._journal_is_stale |= bool(unit)

    def _touch_group(self, commitment: Commitment) -> None:
        if commitment.pod.group:
            self._ledger.touched_groups.add(commitment.pod.group)

    def _send(self, commitment: Commitment) -> None:
        pod, ledger = commitment.pod, self._ledger
        binds = commitment.phase is Phase.BINDING
        ledger.orders.append(Bind(ref(pod), pod.node) if binds else Withdraw(ref(pod), commitment.why))
        self._sent.start(pod.key, ledger.now)

    def withdraw(self, key: str, why: str, failed: bool = False) -> None:
        """Take a commitment back, with any of its gang that were waiting for it."""
        if commitment := self._all.get(key):
            for each in commitment.siblings or (commitment,):
                self._withdraw(each, why if each is commitment else f"{key} of its group failed: {why}", failed)

    def _withdraw(self, commitment: Commitment, why: str, failed: bool = False) -> None:
        if commitment.phase is not Phase.WITHDRAWING:
            commitment.phase, commitment.siblings = Phase.WITHDRAWING, ()
            commitment.why, commitment.failed = why, failed
            self._volumes.abandon(commitment.pod.key)
            self._ledger.stats.withdrawn += 1
            self._touch_group(commitment)
            self._send(commitment)

    def renew(self, pod: PodInfo) -> bool:
        """The pod is still pending, at a newer version. Whether its commitment stands."""
        commitment = self._all[pod.key]
        if commitment.phase is Phase.WITHDRAWING or not commitment.pod.schedules_like(pod):
            return False
        commitment.pod = replace(commitment.pod, version=pod.version)
        if commitment.phase is Phase.BINDING:
            self._journal_is_stale = True
            self._send(commitment)
        return True

    def close(self, key: str) -> Commitment | None:
        """The outcome is certain: no Binding for this commitment can land any more. The caller frees the room."""
        commitment = self._all.pop(key, None)
        if commitment is not None:
            self._sent.cancel(key)
            if commitment.siblings:
                self._volumes.abandon(key)
                for sibling in set(commitment.siblings) - {commitment}:
                    self._withdraw(sibling, f"{key} of its group changed before it was bound")
        return commitment

    def _passes(self, pod: PodInfo) -> bool:
        cluster = self._ledger.cluster
        with cluster.trial():
            cluster.remove_pod(pod.key)
            return fits_on(pod.on(""), self._ledger.profiles.of(pod), cluster, pod.node)

    def recheck(self, pods: Iterable[PodInfo]) -> int:
        """Withdraw the commitments among these pods that no longer pass. Returns how many."""
        failing = 0
        for key in sorted({pod.key for pod in pods if pod.key in self._all}):
            commitment = self._all[key]
            if commitment.phase is not Phase.WITHDRAWING and not self._passes(commitment.pod):
                self.withdraw(key, _OUTDATED)
                failing += 1
        return failing

    def claim_changed(self, claim: str) -> None:
        for key in self._volumes.waiting_on(claim):
            self._follow_volumes(key, self._volumes.progress(key))

    def _follow_volumes(self, key: str, progress: Progress) -> None:
        commitment = self._all[key]
        if commitment.phase is not Phase.PREPARING:
            return
        if progress.failure:
            self.withdraw(key, progress.failure, failed=True)
        elif progress.done:
            self._volumes.finish(key)
            # The volume that was provisioned or bound has its own say in where the pod may run.
            if not self.recheck([commitment.pod]):
                commitment.phase = Phase.READY
                self._bind_if_ready(commitment.siblings)

    def tick(self, may_bind: bool) -> None:
        """Give up on volumes that take too long, and send again what has shown no effect."""
        for key, progress in self._volumes.tick():
            self._follow_volumes(key, progress)
        for key in self._sent.take_due(self._ledger.now):
            if may_bind or self._all[key].phase is Phase.WITHDRAWING:
                self._send(self._all[key])
            else:
                self._sent.start(key, self._ledger.now)

    def wake_times(self) -> tuple[float | None, ...]:
        return self._sent.next, *self._volumes.wake_times()

    def take_journal(self) -> list[JournalEntry] | None:
        """Every Binding that may be on its way, if one is new. A settled entry is harmless: its version has passed."""
        if not self._journal_is_stale:
            return None
        self._journal_is_stale = False
        sent = (commitment.pod for key, commitment in self._all.items() if key in self._sent)
        return [JournalEntry(pod.key, pod.uid, pod.version, pod.node) for pod in sent]
