"""Scores the feasible nodes and picks one."""

import zlib
from collections.abc import Iterable

import numpy as np

from berth.planner.plan import Placement
from berth.planner.verdict import Verdict, judge
from berth.plugins.interface import Plugin
from berth.plugins.profile import Profile
from berth.state.arrays import Mask, Nodes, Scores, one, size_of, slot_at
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


def weighted_scores(verdict: Verdict, profile: Profile, cluster: Cluster) -> dict[str, Scores | float]:
    """Each plugin's score times its weight. Only the entries of feasible nodes mean anything."""
    pod, nodes, feasible = verdict.pod, verdict.nodes, verdict.feasible
    return {each.name: each.score(pod, cluster, nodes, feasible) * weight for each, weight in profile.scorers}


def total_scores(verdict: Verdict, profile: Profile, cluster: Cluster) -> Scores:
    """The sum of `weighted_scores`, less those that are the same on all nodes. Callers must not write to it."""
    pod, nodes = verdict.pod, verdict.nodes

    def by_load(some: Nodes) -> Scores:
        return _sum(profile.load_scorers, pod, cluster, some, np.ones(size_of(some), bool))

    kept = cluster.usage.per_node((profile.load_scorers, pod.shape.requests), nodes, by_load)
    return _sum(profile.other_scorers, pod, cluster, nodes, verdict.feasible, kept)


def _sum(
    scorers: Iterable[tuple[Plugin, int]],
    pod: PodInfo,
    cluster: Cluster,
    nodes: Nodes,
    feasible: Mask,
    total: Scores | None = None,
) -> Scores:
    for plugin, weight in scorers:
        score = plugin.score(pod, cluster, nodes, feasible)
        if isinstance(score, np.ndarray):
            weighted = score if weight == 1 else score * weight
            total = weighted if total is None else total + weighted
    return np.zeros(len(feasible)) if total is None else total


def tie_break(key: str, count: int) -> int:
    """One of `count` equals, seeded by the pod's name: the same each time, yet even across pods."""
    return (zlib.crc32(key.encode()) * 0x9E3779B1 & 0xFFFFFFFF) * count >> 32


def best_slot(verdict: Verdict, profile: Profile, cluster: Cluster) -> int:
    """The slot of a feasible node with the highest score. There must be a feasible node."""
    best = verdict.feasible
    if np.count_nonzero(best) > 1:
        total = total_scores(verdict, profile, cluster) * best
        if most := total.item(total.argmax()):  # or else the feasible nodes tie at the zero that the others get
            best = total == most
    ties = best.nonzero()[0]
    return slot_at(verdict.nodes, ties[tie_break(verdict.pod.key, len(ties))])


def placement_on(pod: PodInfo, profile: Profile, cluster: Cluster, slot: int) -> Placement:
    volumes = tuple(choice for plugin in profile.reservers for choice in plugin.reserve(pod, cluster, slot))
    return Placement(pod.key, cluster.nodes.names[slot], volumes)


def find_place(pod: PodInfo, profile: Profile, cluster: Cluster, nodes: Nodes | None = None) -> Placement | Verdict:
    """Where the pod should go, among `nodes` or all, or else why it fits nowhere. It changes nothing."""
    if pod.nominated and (slot := cluster.nodes.slots.get(pod.nominated)) is not None:
        allowed = nodes is None or (nodes.start <= slot < nodes.stop if isinstance(nodes, slice) else slot in nodes)
        if allowed and judge(pod, profile, cluster, one(slot)).fits:
            return placement_on(pod, profile, cluster, slot)
    verdict = judge(pod, profile, cluster, nodes)
    return placement_on(pod, profile, cluster, best_slot(verdict, profile, cluster)) if verdict.fits else verdict


def placed(pod: PodInfo, placement: Placement) -> PodInfo:
    """The pod as the cluster holds it once it is committed."""
    return pod.on(placement.node, placement.volumes)
