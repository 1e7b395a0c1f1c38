"""Follows the claims of committed pods until they are bound."""

from dataclasses import dataclass, field
from typing import NamedTuple

from berth.api.storage import SELECTED_NODE, PersistentVolume, PersistentVolumeClaim
from berth.owner.deadlines import Deadlines
from berth.owner.ledger import Ledger, ref
from berth.owner.messages import ClaimStep, PrepareVolumes, ReleaseVolumes
from berth.state.pod_info import PodInfo


class Progress(NamedTuple):
    done: bool = False
    failure: str = ""


@dataclass(slots=True)
class _Wait:
    pod: PodInfo
    annotated: set[str] = field(default_factory=set)
    """The claims that have been seen to name the pod's node."""


class VolumeWaits:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waits: dict[str, _Wait] = {}
        self._by_claim: dict[str, set[str]] = {}
        self._give_up = Deadlines(ledger.settings.volume_timeout)
        self._resend = Deadlines(ledger.settings.order_timeout)

    def start(self, pod: PodInfo) -> None:
        self._waits[pod.key] = _Wait(pod)
        for choice in pod.volume_choices:
            self._by_claim.setdefault(choice.claim, set()).add(pod.key)
        self._give_up.start(pod.key, self._ledger.now)
        self._prepare(pod)
        self.progress(pod.key)

    def _prepare(self, pod: PodInfo) -> None:
        if steps := self._steps(pod, taken=False):
            self._ledger.orders.append(PrepareVolumes(ref(pod), pod.node, steps))
        self._resend.start(pod.key, self._ledger.now)

    def _steps(self, pod: PodInfo, taken: bool) -> tuple[ClaimStep, ...]:
        """Of the pod's unbound claims, the steps that the cluster shows as taken, or the others."""
        claims, volumes = (self._ledger.cluster.of_kind(kind) for kind in ("PersistentVolumeClaim", "PersistentVolume"))
        steps = []
        for choice in pod.volume_choices:
            claim: PersistentVolumeClaim | None = claims.get(choice.claim)
            volume: PersistentVolume | None = volumes.get(choice.volume)
            if claim is None or claim.is_bound or (choice.volume and volume is None):
                continue
            shown = volume.spec.claim_ref is not None if volume else SELECTED_NODE in claim.metadata.annotations
            if shown == taken:
                version = volume.metadata.resource_version if volume else ""
                steps.append(
                    ClaimStep(claim.key, claim.metadata.uid, claim.metadata.resource_version, choice.volume, version)
                )
        return tuple(steps)

    def waiting_on(self, claim: str) -> list[str]:
        return sorted(self._by_claim.get(claim, ()))

    def progress(self, key: str) -> Progress:
        wait = self._waits.get(key)
        if wait is None:
            return Progress()
        cluster, done = self._ledger.cluster, True
        for choice in wait.pod.volume_choices:
            claim = cluster.objects(PersistentVolumeClaim).get(choice.claim)
            if claim is None:
                return Progress(failure=f"binding volumes: claim {choice.claim} was deleted")
            if claim.is_bound:
                # Claims and volumes come on separate watches, so the volume may be yet to arrive.
                done &= claim.spec.volume_name in cluster.objects(PersistentVolume)
                continue
            done = False
            if choice.volume:
                volume = cluster.objects(PersistentVolume).get(choice.volume)
                taken_by = volume and volume.spec.claim_ref
                if volume is None or (taken_by and f"{taken_by.namespace}/{taken_by.name}" != choice.claim):
                    return Progress(failure=f"binding volumes: volume {choice.volume} is no longer available")
            elif (selected := claim.metadata.annotations.get(SELECTED_NODE)) == wait.pod.node:
                wait.annotated.add(choice.claim)
            elif selected or choice.claim in wait.annotated:
                # A provisioner that cannot serve the node takes the annotation off.
                return Progress(failure=f"binding volumes: provisioning failed for claim {choice.claim}")
        return Progress(done)

    def finish(self, key: str) -> None:
        for choice in self._waits.pop(key).pod.volume_choices:
            self._by_claim[choice.claim].discard(key)
            if not self._by_claim[choice.claim]:
                del self._by_claim[choice.claim]
        self._give_up.cancel(key)
        self._resend.cancel(key)

    def abandon(self, key: str) -> None:
        """Stop waiting, and give back what was taken for claims that no other pod waits for."""
        if wait := self._waits.get(key):
            self.finish(key)
            if steps := tuple(step for step in self._steps(wait.pod, taken=True) if step.claim not in self._by_claim):
                self._ledger.orders.append(ReleaseVolumes(ref(wait.pod), wait.pod.node, steps))

    def tick(self) -> list[tuple[str, Progress]]:
        """The waits that are due to be looked at again, and those that have run out."""
        now, limit = self._ledger.now, self._ledger.settings.volume_timeout
        due = self._resend.take_due(now)
        for key in due:
            self._prepare(self._waits[key].pod)
        too_long = Progress(failure=f"binding volumes: the claims were not bound within {limit:g} seconds")
        return [(key, self.progress(key)) for key in due] + [(key, too_long) for key in self._give_up.take_due(now)]

    def wake_times(self) -> tuple[float | None, ...]:
        return self._give_up.next, self._resend.next
