"""Takes the informer's records in: settles commitments, feeds the queue, and writes the rest to the log."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from berth.api.groups import Group
from berth.api.node import Node
from berth.api.storage import PersistentVolume
from berth.owner.admission import Admission
from berth.owner.commitments import Commitments
from berth.owner.evictions import Evictions
from berth.owner.ledger import Ledger
from berth.owner.messages import JournalEntry
from berth.owner.trees import Trees
from berth.planner.preemption import awaits_victims
from berth.state.cluster import in_loading_order
from berth.state.pod_info import PodInfo
from berth.state.records import Deleted, Record


def _labels_of(node: Record | None) -> Mapping[str, str] | None:
    return node.metadata.labels if isinstance(node, Node) else None


class Intake:
    def __init__(
        self, ledger: Ledger, commitments: Commitments, evictions: Evictions, admission: Admission, trees: Trees
    ) -> None:
        self._trees = trees
        self._ledger, self._commitments, self._evictions, self._admission = ledger, commitments, evictions, admission

    def load(self, records: Iterable[Record], journal: Iterable[JournalEntry]) -> None:
        """Start from a complete listing, and from the Bindings that an earlier owner may have sent."""
        unbound: dict[str, PodInfo] = {}
        for record in in_loading_order(records):
            if isinstance(record, PodInfo) and not record.node:
                unbound[record.key] = record
            else:
                self.observe(record)
        for entry in journal:
            pod = unbound.get(entry.pod)
            if pod and (pod.uid, pod.version) == (entry.uid, entry.version):
                self._ledger.pending[pod.key] = unbound.pop(pod.key)
                self._trees.observe_pod(pod)
                self._commitments.resume(pod.on(entry.node))
        # A tree queues where its first member stands, so that among equals the order of the listing holds.
        units: dict[str, list[PodInfo]] = {}
        for pod in sorted(unbound.values(), key=lambda each: each.created):
            units.setdefault(self._trees.forest.top_of(pod.group) if pod.group else pod.key, []).append(pod)
        for key, pods in units.items():
            for pod in pods:
                self.observe(pod)
            if pods[0].group:
                self._trees.refresh_tree(key, set_aside=())

    def observe(self, record: Record) -> None:
        if isinstance(record, PodInfo):
            self._pod(record)
            return
        kind = record.of_kind if isinstance(record, Deleted) else record.kind
        if kind == "Pod":
            self._trees.remove_pod(record.key)
            self._gone(record.key)
            return
        if kind == "Group":
            self._trees.observe_group(record) if isinstance(record, Group) else self._trees.remove_group(record.key)
            return
        old = self._ledger.write(record)
        if kind == "Node" and self._trees.forest and _labels_of(old) != _labels_of(record):
            for member in (pod for pod in self._ledger.cluster.pods_on(record.key) if pod.group):
                self._trees.nudge(member)  # it may now pin its group to another domain, which no plugin's hint knows
        if not len(self._commitments):
            return
        if kind == "Node":
            self._commitments.recheck(self._ledger.cluster.pods_on(record.key))
        elif kind == "PersistentVolumeClaim":
            self._commitments.claim_changed(record.key)
        for volume in (old, record):
            if isinstance(volume, PersistentVolume) and (claim := volume.spec.claim_ref):
                self._commitments.claim_changed(f"{claim.namespace}/{claim.name}")

    def _pod(self, pod: PodInfo) -> None:
        ledger = self._ledger
        known = ledger.pending.get(pod.key) or ledger.cluster.get("Pod", pod.key)
        if isinstance(known, PodInfo) and known.uid != pod.uid:
            self._gone(pod.key)
        self._trees.observe_pod(pod)
        if pod.finished or (pod.terminating and not pod.node):
            self._gone(pod.key)
        elif pod.node:
            self._bound(pod)
        elif pod.key not in self._commitments or self._settled_unbound(pod):
            self._waiting(pod)

    def _stop_waiting(self, key: str) -> None:
        if key in self._ledger.pending:
            self._admission.remove(key)
            self._ledger.forget(key)

    def _gone(self, key: str) -> None:
        self._commitments.close(key)
        self._evictions.close(key)
        self._stop_waiting(key)
        self._free_room_of(key)

    def _free_room_of(self, key: str) -> None:
        ledger = self._ledger
        old = ledger.free_room_of(key)
        if isinstance(old, PodInfo) and old.node:
            # A nominee has waited for this, so it waits for no backoff on top.
            for nominee in ledger.cluster.nominees.on(old.node):
                if nominee.key in ledger.pending and not awaits_victims(nominee, ledger.cluster):
                    self._admission.activate(nominee)

    def _bound(self, update: PodInfo) -> None:
        ledger = self._ledger
        commitment = self._commitments.close(update.key)
        self._stop_waiting(update.key)
        ledger.stats.bound += commitment is not None
        pod = self._evictions.as_it_will_be(update)
        if pod is None:
            return
        known = ledger.cluster.pods.get(pod.key)
        stays = known is not None and known.node == pod.node
        # The log has had the commitment. A bind that only confirms it is no news to any worker or plan.
        if known and stays and commitment and known.schedules_like(pod) and not (known.volume_choices or pod.started):
            return
        ledger.write(pod)
        if not stays and len(self._commitments):
            rivals = [
                each for plugin in ledger.profiles.of(pod).wide_filters for each in plugin.rivals(pod, ledger.cluster)
            ]
            ledger.stats.foreign_collisions += self._commitments.recheck([*ledger.cluster.pods_on(pod.node), *rivals])

    def _settled_unbound(self, pod: PodInfo) -> bool:
        """A committed pod is still pending. Whether that ends its commitment, so that it needs a new place."""
        ledger = self._ledger
        if pod.version == ledger.pending[pod.key].version:
            return False
        ledger.pending[pod.key] = pod
        if self._commitments.renew(pod):
            return False
        commitment = self._commitments.close(pod.key)
        self._evictions.close(pod.key)
        held = ledger.cluster.pods.get(pod.key)
        if held and held.group and held.group == pod.group and not held.terminating and self._trees.keeps_room(pod):
            ledger.write(replace(pod, nominated=held.node))
        else:
            self._free_room_of(pod.key)
        if commitment and commitment.failed and ledger.is_ours(pod):
            self._admission.offer_after_failure(pod)
        return True

    def _waiting(self, pod: PodInfo) -> None:
        ledger = self._ledger
        if not ledger.is_ours(pod):
            ledger.forget(pod.key)
            ledger.write(pod)  # another scheduler's nominee keeps its room here too
            return
        before = ledger.pending.get(pod.key)
        ledger.pending[pod.key] = pod
        if before is None and pod.nominated:
            ledger.write(pod)
        elif before and not (before.schedules_like(pod) and before.edit == pod.edit):
            self._admission.edited(pod.key)
            if pod.key in ledger.cluster.nominees.pods:
                ledger.write(ledger.as_nominated(pod))
        self._admission.offer(pod)
