"""Moves pods off nodes that are being emptied."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from berth.api.quantity import CPU, MEMORY
from berth.api.storage import PersistentVolumeClaim
from berth.api.taints import Taint
from berth.planner.placing import best_slot
from berth.plugins.interface import Plugin, Rejection
from berth.plugins.node_resources_fit import NodeResourcesFit
from berth.plugins.profile import Profile
from berth.plugins.storage.claims import waits_for_pod
from berth.state.arrays import Mask, Nodes
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo
from berth.whatif.copies import unbound_like
from berth.whatif.placer import Choice, Placer, Reasons
from berth.whatif.sandbox import Sandbox


class _Emptying(Plugin):
    """A cordon is not enough: a pod that tolerates it would land where it came from."""

    name = "Emptying"
    node_local = True

    def __init__(self, closed: Mask) -> None:
        self._closed = closed

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        yield Rejection("node(s) were being drained", self._closed[nodes])


class Mover:
    """No node may come or go while it is in use."""

    def __init__(self, sandbox: Sandbox, choose: Choice = best_slot, by_resources: bool = False) -> None:
        self._cluster = sandbox.cluster
        self.closed: Mask = np.zeros(len(sandbox.cluster.nodes), bool)
        """By slot, the nodes that take no pod."""
        emptying, profiles = _Emptying(self.closed), sandbox.profiles

        def closing(profile: Profile) -> Profile:
            scorers = (each for each in profile.scorers if not by_resources or isinstance(each[0], NodeResourcesFit))
            return replace(profile, filters=(emptying, *profile.filters), scorers=tuple(scorers))

        by_name = {name: closing(profile) for name, profile in profiles.by_name.items()}
        self.placer = Placer(sandbox, choose, replace(profiles, by_name=by_name, fallback=closing(profiles.fallback)))

    def cordon(self, names: Iterable[str]) -> None:
        """As kubectl and the node controller leave them. Spread constraints that honour taints can tell."""
        taint = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
        for node in filter(None, map(self._cluster.nodes.get, names)):
            if taint not in node.spec.taints:
                spec = node.spec.model_copy(update={"unschedulable": True, "taints": (*node.spec.taints, taint)})
                self._cluster.apply(node.model_copy(update={"spec": spec}))

    def move(self, pods: Iterable[PodInfo], all_or_none: bool = False) -> Reasons:
        """Evict them all, then place their replacements, which keep their names."""
        return self.placer.place_all([self._evicted(pod) for pod in sorted(pods, key=hardest_first)], all_or_none)

    def _evicted(self, pod: PodInfo) -> PodInfo:
        cluster = self._cluster
        cluster.remove_pod(pod.key)
        claims = pod.claims
        for use in pod.claims:
            # An ephemeral volume goes with its pod, so where the old one lay does not bind the new pod.
            if use.ephemeral and (old := cluster.objects(PersistentVolumeClaim).get(use.key)):
                new = unbound_like(old, use.key, pod.name, pod.uid)
                if waits_for_pod(new, cluster):
                    cluster.apply(new)
                else:
                    claims = tuple(each for each in claims if each != use)
        return (pod if claims is pod.claims else replace(pod, claims=claims)).on("")


def hardest_first(pod: PodInfo) -> tuple[int, int, int, str]:
    """By priority as in the queue, then the largest first."""
    asked = dict(pod.shape.requests.real)
    return -pod.priority, -asked.get(CPU, 0), -asked.get(MEMORY, 0), pod.key
