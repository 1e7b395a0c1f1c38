"""Follows the claims of committed pods until they are bound."""

from dataclasses import dataclass, field
from typing import NamedTuple

from berth.api.storage import SELECTED_NODE, PersistentVolume, PersistentVolumeClaim
from berth.owner.deadlines import Deadlines
from berth.owner.ledger import Ledger, ref
from berth.owner.messages import ClaimStep, PrepareVolumes, ReleaseVolumes
from berth.plugins.volume_binding import VolumeBinding, VolumeBindingArgs
from berth.state.pod_info import PodInfo, VolumeChoice


class Progress(NamedTuple):
    done: bool = False
    failure: str = ""


@dataclass(slots=True)
class _Wait:
    pod: PodInfo
    limit: float
    uids: dict[str, str]
    """Of its claims: one that is made anew under the same name is not the one that was planned for."""
    landed: set[str] = field(default_factory=set)
    """The claims whose step the cluster has shown. If it then no longer does, somebody has undone it."""


class VolumeWaits:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._waits: dict[str, _Wait] = {}
        self._by_claim: dict[str, set[str]] = {}
        self._give_up: dict[float, Deadlines] = {}  # by limit, since each profile has its own
        self._resend = Deadlines(ledger.settings.order_timeout)

    def start(self, pod: PodInfo) -> None:
        plugin = self._ledger.profiles.of(pod).plugins.get(VolumeBinding.name)
        limit = plugin.bind_timeout if isinstance(plugin, VolumeBinding) else VolumeBindingArgs().bind_timeout_seconds
        claims = (self._claim(choice) for choice in pod.volume_choices)
        self._waits[pod.key] = _Wait(pod, limit, {claim.key: claim.metadata.uid for claim in claims if claim})
        # A claim that another pod waits for is being prepared already, and a second write would only conflict.
        self._prepare(pod, [choice for choice in pod.volume_choices if choice.claim not in self._by_claim])
        for choice in pod.volume_choices:
            self._by_claim.setdefault(choice.claim, set()).add(pod.key)
        self._give_up.setdefault(limit, Deadlines(limit)).start(pod.key, self._ledger.now)
        self.progress(pod.key)

    def _claim(self, choice: VolumeChoice) -> PersistentVolumeClaim | None:
        return self._ledger.cluster.objects(PersistentVolumeClaim).get(choice.claim)

    def _volume(self, name: str) -> PersistentVolume | None:
        return self._ledger.cluster.objects(PersistentVolume).get(name)

    def _prepare(self, pod: PodInfo, choices: list[VolumeChoice]) -> None:
        if steps := self._steps(choices):
            self._ledger.orders.append(PrepareVolumes(ref(pod), pod.node, steps))
        self._resend.start(pod.key, self._ledger.now)

    def _steps(self, choices: list[VolumeChoice]) -> tuple[ClaimStep, ...]:
        """For those whose claims are still unbound."""
        steps = []
        for choice in choices:
            claim, volume = self._claim(choice), self._volume(choice.volume)
            if claim and not claim.is_bound and (volume or not choice.volume):
                meta, version = claim.metadata, volume.metadata.resource_version if volume else ""
                steps.append(ClaimStep(claim.key, meta.uid, meta.resource_version, choice.volume, version))
        return tuple(steps)

    def waiting_on(self, claim: str) -> list[str]:
        return sorted(self._by_claim.get(claim, ()))

    def progress(self, key: str) -> Progress:
        wait = self._waits.get(key)
        if wait is None:
            return Progress()
        done = True
        for choice in wait.pod.volume_choices:
            claim = self._claim(choice)
            if claim is None or claim.metadata.deletion_timestamp or claim.metadata.uid != wait.uids.get(claim.key):
                return Progress(failure=f"binding volumes: claim {choice.claim} was deleted")
            if not claim.is_bound and (setback := self._setback(wait, choice, claim)):
                return Progress(failure=f"binding volumes: {setback}")
            # Claims and volumes come on separate watches, so a bound claim's volume may be yet to arrive.
            done = done and claim.is_bound and self._volume(claim.spec.volume_name) is not None
        return Progress(done)

    def _setback(self, wait: _Wait, choice: VolumeChoice, claim: PersistentVolumeClaim) -> str | None:
        if choice.volume:
            volume = self._volume(choice.volume)
            holder = volume.spec.claim_ref if volume else None
            landed = holder is not None and holder.names(claim)
            untouched = volume is not None and holder is None
            setback = f"volume {choice.volume} is no longer available"
        else:
            selected = claim.metadata.annotations.get(SELECTED_NODE)
            landed, untouched = selected == wait.pod.node, selected is None
            # A provisioner that cannot serve the node takes the annotation off.
            setback = f"provisioning failed for claim {choice.claim}"
        if landed:
            wait.landed.add(choice.claim)
        return None if landed or (untouched and choice.claim not in wait.landed) else setback

    def finish(self, key: str) -> None:
        wait = self._waits.pop(key)
        for choice in wait.pod.volume_choices:
            self._by_claim[choice.claim].discard(key)
            if not self._by_claim[choice.claim]:
                del self._by_claim[choice.claim]
        self._give_up[wait.limit].cancel(key)
        self._resend.cancel(key)

    def abandon(self, key: str) -> None:
        """Stop waiting, and give back what was taken for claims that no other pod waits for.

        A write may be on its way unseen, so every step is undone. The binder looks before it undoes one.
        """
        wait = self._waits.get(key)
        if wait is None:
            return
        self.finish(key)
        steps = []
        for choice in wait.pod.volume_choices:
            claim = self._claim(choice)
            # Even for a deleted claim: its volume would stay reserved for good.
            if choice.claim not in self._by_claim and not (claim and claim.is_bound):
                steps.append(ClaimStep(choice.claim, wait.uids.get(choice.claim, ""), "", choice.volume, ""))
        if steps:
            self._ledger.orders.append(ReleaseVolumes(ref(wait.pod), wait.pod.node, tuple(steps)))

    def tick(self) -> list[tuple[str, Progress]]:
        """The waits that are due to be looked at again, and those that have run out."""
        now = self._ledger.now
        due = {
            key: Progress(failure=f"binding volumes: the claims were not bound within {limit:g} seconds")
            for limit, deadlines in self._give_up.items()
            for key in deadlines.take_due(now)
        }
        for key in self._resend.take_due(now):
            wait = self._waits[key]
            if due.setdefault(key, self.progress(key)) == Progress():
                self._prepare(wait.pod, [each for each in wait.pod.volume_choices if each.claim not in wait.landed])
        return list(due.items())

    def wake_times(self) -> tuple[float | None, ...]:
        return self._resend.next, *(deadlines.next for deadlines in self._give_up.values())
