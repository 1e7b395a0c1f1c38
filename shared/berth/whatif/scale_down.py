"""Finds a set of nodes that can all be removed together.

The emptiest nodes are tried first, and their pods go to the fullest that take them. A node that is given a pod
stays, so no pod moves twice. Emptied nodes remain until the end, since spread constraints count a drained node.
"""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from berth.api.quantity import CPU, MEMORY
from berth.planner.verdict import Verdict
from berth.plugins.profile import Profile
from berth.state.arrays import Scores, slot_at
from berth.state.cluster import Cluster
from berth.state.counts import PodCounts, Selection
from berth.state.pod_info import PodInfo
from berth.whatif.blocker_kinds import Blocker
from berth.whatif.blockers import Evictions, needs_no_place
from berth.whatif.gpus import is_gpu
from berth.whatif.moving import Mover
from berth.whatif.node_templates import CONTROL_PLANE
from berth.whatif.sandbox import Sandbox

_REMEMBERED = 64  # destinations, which the next pods try first
_WORTH_REMEMBERING = 500  # nodes
_STAYS = 4.0  # added to a node's rank, so that it is filled before any that might yet go


@dataclass
class ScaleDown:
    remove: list[str] = field(default_factory=list)
    origins: dict[str, str] = field(default_factory=dict)
    """The node that each moved pod is on now."""
    moves: dict[str, str] = field(default_factory=dict)
    kept: dict[str, str] = field(default_factory=dict)
    """Why each of the other candidates stays."""
    utilization: dict[str, float] = field(default_factory=dict)
    """Of each candidate, beforehand, from 0 to 1."""

    def as_json(self) -> dict[str, Any]:
        return {"remove": self.remove, "moves": self.moves, "kept": self.kept}


def utilization(cluster: Cluster) -> Scores:
    """By slot, the larger requested share of CPU and memory; on a node with GPUs, the share of those."""
    every = cluster.nodes.all

    def largest_share(resources: Sequence[str]) -> Scores:
        share = np.full(len(cluster.nodes), -1.0)
        for columns in map(cluster.usage.__getitem__, resources):
            offered = columns.allocatable[every]
            np.maximum(share, columns.requested[every] / np.maximum(offered, 1), out=share, where=offered > 0)
        return share

    gpus = largest_share([resource for resource in cluster.usage.resources if is_gpu(resource)])
    return np.where(gpus < 0, largest_share([CPU, MEMORY]).clip(0), gpus)


def scale_down(
    sandbox: Sandbox,
    among: Sequence[str] | None = None,
    below: float = 0.5,
    ignored: Collection[Blocker] = (),
    gradual: bool = False,
) -> ScaleDown:
    """Candidates are those of `among`, or of all nodes, whose utilization is below `below`.

    The sandbox is left with the pods moved and the nodes still there. Its records must have kept
    `blockers.ANNOTATIONS`.
    """
    table, shares = sandbox.cluster.nodes, utilization(sandbox.cluster)
    of_node = {name: float(shares[table.slots[name]]) for name in (table.names if among is None else among)}
    candidates = sorted((name for name, share in of_node.items() if share < below), key=lambda n: (of_node[n], n))
    search = _Search(sandbox, candidates, shares, Evictions(sandbox.cluster, ignored, gradual))
    result = search.run()
    result.utilization = {name: of_node[name] for name in candidates}
    return result


class _Search:
    def __init__(self, sandbox: Sandbox, candidates: list[str], shares: Scores, evictions: Evictions) -> None:
        self._cluster, self._candidates, self._evictions = sandbox.cluster, candidates, evictions
        self._not_yet_running = sandbox.simulation.placements
        self._mover = Mover(sandbox, self._fullest)
        self._result = ScaleDown()
        self._uncordoned: list[str] = []
        self._recent: deque[int] = deque(maxlen=_REMEMBERED)
        self._rank = shares.clip(0, 1) + _STAYS
        self._rank[[self._cluster.nodes.slots[name] for name in candidates]] = np.linspace(1, 2, len(candidates))

    def _fullest(self, verdict: Verdict, profile: Profile, cluster: Cluster) -> int:
        slot = slot_at(verdict.nodes, int((self._rank[verdict.nodes] * verdict.feasible).argmax()))
        if len(verdict.feasible) > _WORTH_REMEMBERING and slot not in self._recent:
            self._recent.append(slot)
            self._mover.placer.tried_first = np.array(sorted(self._recent), np.intp)
        return slot

    def _keep(self, name: str, why: str) -> None:
        if name not in self._result.kept and self._rank[slot := self._cluster.nodes.slots[name]] < _STAYS:
            self._result.kept[name] = why
            self._rank[slot] += _STAYS

    def run(self) -> ScaleDown:
        result = self._result
        # Known beforehand, these are the first to be given pods.
        for name in self._candidates:
            if why := self._obstacle(name):
                self._keep(name, why)
        for name in self._candidates:
            if name not in result.kept and (why := self._empty(name)):
                self._keep(name, why)
        for name in result.remove:
            for pod in list(self._cluster.pods_on(name)):
                self._cluster.remove_pod(pod.key)
        result.remove.sort()
        result.moves, result.kept = dict(sorted(result.moves.items())), dict(sorted(result.kept.items()))
        return result

    def _obstacle(self, name: str) -> str | None:
        node = self._cluster.nodes.objects[self._cluster.nodes.slots[name]]
        if not CONTROL_PLANE.isdisjoint(node.metadata.labels):
            return "it is part of the control plane"
        if why := self._evictions.keeps(node):
            return why
        for pod in self._cluster.pods_on(name):
            if pod.key not in self._not_yet_running and (why := self._evictions.blocker(pod)):
                return f"pod {pod.key}: {why}"
        return None

    def _empty(self, name: str) -> str | None:
        """Move all its pods, or else none and say why."""
        pods = [pod for pod in self._cluster.pods_on(name) if not needs_no_place(pod)]
        running = [pod for pod in pods if pod.key not in self._not_yet_running]
        if why := self._evictions.spend_all(running):
            return why
        if why := self._move(name, pods):
            self._evictions.spend(running, -1)
            return why
        self._result.remove.append(name)
        self._uncordoned.append(name)
        for pod in pods:
            target = self._cluster.pods[pod.key].node
            self._keep(target, "it takes pods from nodes that go")
        for pod in pods:
            target = self._cluster.pods[pod.key].node
            self._keep_peers_of(pod, target)
            if pod.key not in self._not_yet_running:
                self._result.origins[pod.key], self._result.moves[pod.key] = name, target
        return None

    def _keep_peers_of(self, pod: PodInfo, target: str) -> None:
        """A pod that was moved to be near others needs one of them to stay. Pods that want their own kind do not."""
        cluster = self._cluster
        terms = [term for term in pod.shape.rules.pod_terms if term.attracts and term.weight is None]
        if not terms or (wanted := Selection(tuple(term.query for term in terms))).includes(pod, cluster):
            return
        slots = np.fromiter(cluster.index(PodCounts).of(wanted).by_slot, np.intp)
        for term in terms:
            codes = cluster.nodes.domains(term.topology_key).codes
            if len(near := slots[codes[slots] == codes[cluster.nodes.slots[target]]]):
                home = near[(self._rank[near] * ~self._mover.closed[near]).argmax()]
                if not self._mover.closed[home]:
                    self._keep(cluster.nodes.names[home], f"pod {pod.key} is moved to be near a pod on it")

    def _move(self, name: str, pods: list[PodInfo]) -> str | None:
        """A cordon empties every cache that is derived from nodes, so it is set only where it can change the answer.

        Only a spread constraint that honours taints can tell, and but for `minDomains` a cordon only eases it.
        """
        rules = [each for pod in pods for each in pod.shape.rules.spec.topology_spread_constraints]
        telling = [each for each in rules if each.node_taints_policy == "Honor"]
        if not any(each.min_domains for each in telling):
            why = self._try(name, pods, cordon=False)
            if why is None or not telling:
                return why
        self._mover.cordon(self._uncordoned)
        self._uncordoned.clear()
        return self._try(name, pods, cordon=True)

    def _try(self, name: str, pods: list[PodInfo], cordon: bool) -> str | None:
        cluster, mover = self._cluster, self._mover
        slot = cluster.nodes.slots[name]
        cluster.fork()
        mover.cordon([name] if cordon else [])
        mover.closed[slot] = True
        if unplaced := mover.move(pods, all_or_none=True):
            cluster.revert()
            mover.closed[slot] = False
            key, why = min(unplaced.items())
            return f"pod {key} fits nowhere else: {why}"
        cluster.commit()
        return None
