"""What draining some nodes would do: where each pod goes, and what blocks."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from berth.state.pod_info import PodInfo
from berth.whatif.blocker_kinds import Blocker
from berth.whatif.blockers import Evictions, belongs_to_node, needs_no_place
from berth.whatif.moving import Mover, hardest_first
from berth.whatif.placer import Placer
from berth.whatif.sandbox import Sandbox

MOST_SCORED = 20_000
"""When more pods than this move, only the resource score ranks their nodes. That halves the time."""


@dataclass
class Drain:
    nodes: list[str]
    origins: dict[str, str] = field(default_factory=dict)
    """The node that each of their pods is on now."""
    moves: dict[str, str] = field(default_factory=dict)
    blocked: dict[str, str] = field(default_factory=dict)
    """Why each may not be evicted, or fits nowhere else."""
    ignored: dict[str, str] = field(default_factory=dict)
    """Why each needs no other place."""
    crowded_out: dict[str, str] = field(default_factory=dict)
    """Pending pods that fit now and would not afterwards."""
    fully_scored: bool = True
    """If not, every move passes every filter, but the scheduler may prefer another node."""

    def as_json(self) -> dict[str, Any]:
        return {
            "moves": self.moves,
            "blocked": self.blocked,
            "ignored": self.ignored,
            "crowdedOut": self.crowded_out,
            "nodes": self.nodes,
            "fullyScored": self.fully_scored,
        }


def drain(sandbox: Sandbox, nodes: Sequence[str], ignored: Collection[Blocker] = (), gradual: bool = False) -> Drain:
    """Drain the nodes together, and leave the sandbox so. Its records must have kept `blockers.ANNOTATIONS`."""
    cluster, result = sandbox.cluster, Drain(list(nodes))
    hopeful = _would_fit(sandbox, frozenset(nodes))
    evictions = Evictions(cluster, ignored, gradual)
    leaving = []
    for pod in sorted((pod for node in nodes for pod in cluster.pods_on(node)), key=lambda each: each.key):
        result.origins[pod.key] = pod.node
        if why := evictions.blocker(pod):
            result.blocked[pod.key] = why
        elif why := needs_no_place(pod):
            result.ignored[pod.key] = why
            if pod.terminating:
                cluster.remove_pod(pod.key)
        else:
            evictions.spend([pod])
            leaving.append(pod)
    result.fully_scored = len(leaving) <= MOST_SCORED
    mover = Mover(sandbox, by_resources=not result.fully_scored)
    mover.cordon(nodes)
    mover.closed[[cluster.nodes.slots[node] for node in nodes]] = True
    unplaced = mover.move(leaving)
    result.moves = {pod.key: cluster.pods[pod.key].node for pod in leaving if pod.key not in unplaced}
    result.blocked = dict(sorted((result.blocked | unplaced).items()))
    result.crowded_out = dict(sorted(mover.placer.place_all(hopeful).items()))
    return result


def _would_fit(sandbox: Sandbox, drained: Collection[str]) -> list[PodInfo]:
    """The pending pods that have a place if nothing is drained, less those that are only meant for these nodes."""
    pods = [pod for pod in sandbox.waiting if not (belongs_to_node(pod) and pod.pinned in drained)]
    pods = [replace(pod, nominated="") for pod in sorted(pods, key=hardest_first)]
    with sandbox.cluster.trial():
        hopeless = Placer(sandbox).place_all(pods)
    return [pod for pod in pods if pod.key not in hopeless]
