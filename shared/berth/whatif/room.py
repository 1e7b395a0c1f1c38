"""Counts the copies of a pod that fit by arithmetic, wherever their order cannot change the count.

The filters are asked once. What a copy then changes for the next is its node's free resources and, under one hard
spread constraint, its domain's count. Any other tie between copies needs them placed one by one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from berth.api.pod import Container, Resources
from berth.api.quantity import format_amount
from berth.planner.verdict import Verdict, judge
from berth.plugins.inter_pod_affinity import InterPodAffinity
from berth.plugins.interface import Plugin, Rejection
from berth.plugins.node_resources_fit import room_for
from berth.plugins.pod_topology_spread import PodTopologySpread
from berth.plugins.profile import Profile
from berth.plugins.registry import BUILT_IN
from berth.plugins.spread_constraints import Constraint, compile_constraints, with_label_keys
from berth.state.arrays import Integers, Mask, Slots, slots_of
from berth.state.cluster import Cluster
from berth.state.counts import query_matches
from berth.state.pod_info import PodInfo
from berth.state.shape import Shape

_MOST_ON_A_NODE = 2**31  # no workload has more replicas, and sums stay within 64 bits


@dataclass(frozen=True)
class Room:
    on_node: Integers
    """By slot, the most copies that the node could hold."""
    domain: Slots
    """By slot. Without a spread constraint, all nodes are in one."""
    peers: Integers
    """By domain, the pods that the constraint counts there now."""
    in_domain: Integers
    """By domain, the most copies that it may take."""

    @property
    def total(self) -> int:
        return int(self.in_domain.sum())

    def allot(self, number: int) -> Integers:
        """By slot, where this many go: evenly over the domains, and within one in proportion to the nodes' room."""
        quota = self._quotas(min(number, self.total))
        order = np.argsort(self.domain, kind="stable")
        room, domain = self.on_node[order], self.domain[order]
        sums = _by_domain(self.on_node, self.domain, len(quota))
        through = (room.cumsum() - (sums.cumsum() - sums)[domain]).astype(object)  # products pass 64 bits
        share, whole = quota[domain], np.maximum(sums, 1)[domain]
        counts = np.zeros(len(order), np.int64)
        counts[order] = through * share // whole - (through - room) * share // whole
        return counts

    def _quotas(self, number: int) -> Integers:
        def up_to(level: int) -> Integers:
            return np.clip(level - self.peers, 0, self.in_domain)

        low, high = 0, int((self.peers + self.in_domain).max())
        while low < high:
            middle = (low + high + 1) // 2
            low, high = (middle, high) if up_to(middle).sum() <= number else (low, middle - 1)
        quota = up_to(low)
        quota[np.flatnonzero(up_to(low + 1) > quota)[: number - quota.sum()]] += 1
        return quota


def _by_domain(values: Integers, domain: Slots, size: int) -> Integers:
    sums = np.zeros(size, np.int64)
    np.add.at(sums, domain, values)
    return sums


def _hard_spread(pod: PodInfo) -> list[Constraint]:
    own = compile_constraints(pod.shape.rules.spec.topology_spread_constraints)
    return [with_label_keys(each, pod) for each in own if each.hard]


def _spreads_itself(pod: PodInfo, plugin: Plugin, cluster: Cluster) -> bool:
    return isinstance(plugin, PodTopologySpread) and any(
        query_matches(query, pod, cluster) for query in plugin.queries(pod, cluster)
    )


def is_countable(pod: PodInfo, profile: Profile, cluster: Cluster) -> bool:
    """Whether `room_of` holds for the pod. Where it has required affinity, one copy must be placed first."""
    if not any(plugin.needs(pod) for plugin in profile.filters):
        return False
    for plugin in profile.filters:
        if type(plugin) not in BUILT_IN:
            return False  # Its rule may read requests in ways of its own.
        if not plugin.couples(pod):
            continue
        if isinstance(plugin, InterPodAffinity):
            repelling = (term for term in pod.shape.rules.pod_terms if term.weight is None and not term.attracts)
            countable = not any(query_matches(term.query, pod, cluster) for term in repelling)
        elif isinstance(plugin, PodTopologySpread):
            countable = len(_hard_spread(pod)) == 1 or not _spreads_itself(pod, plugin, cluster)
        else:
            countable = False
        if not countable or cluster.nominees:
            return False
    return True


def _is_skew(plugin: Plugin, rejection: Rejection) -> bool:
    return isinstance(plugin, PodTopologySpread) and rejection.curable is True


def room_of(pod: PodInfo, profile: Profile, cluster: Cluster) -> Room:
    verdict = judge(pod, profile, cluster)
    spreads = any(_spreads_itself(pod, plugin, cluster) for plugin in profile.filters)
    allowed = verdict.feasible
    if spreads:
        allowed = np.ones(len(allowed), bool)
        for plugin, rejection in verdict.rejections:
            if not _is_skew(plugin, rejection):
                allowed &= ~rejection.nodes
    fit = allowed * np.int64(_MOST_ON_A_NODE)
    for plugin in profile.filters:
        for resource, amount in plugin.needs(pod):
            np.minimum(fit, room_for(pod, cluster, resource, verdict.nodes) // amount, out=fit)
    on_node = np.zeros(len(cluster.nodes), np.int64)
    on_node[verdict.nodes] = fit.clip(0)
    if not spreads:
        return Room(on_node, np.zeros(len(on_node), np.intp), np.zeros(1, np.int64), on_node.sum(keepdims=True))
    (constraint,) = _hard_spread(pod)
    domains = constraint.domains(pod, cluster, (constraint.key,))
    peers = constraint.members(pod, cluster).by_domain(domains).astype(np.int64)
    sums = _by_domain(on_node, domains.codes, domains.size)
    # The domain that is full with the fewest pods holds all the others to within the skew of it.
    fewest = (peers + sums)[domains.present].min() if len(domains.present) >= constraint.min_domains else 0
    return Room(on_node, domains.codes, peers, np.clip(fewest + constraint.max_skew - peers, 0, sums))


def merged(pods: Iterator[PodInfo], counts: Integers, cluster: Cluster) -> Iterator[PodInfo]:
    """For each node, one of `pods` that asks for as much as the node's count of them."""
    shapes: dict[int, Shape] = {}
    for slot, pod in zip(np.flatnonzero(counts).tolist(), pods, strict=False):
        if (times := int(counts[slot])) not in shapes:
            asked = {resource: format_amount(resource, each * times) for resource, each in pod.shape.requests.real}
            container = Container(resources=Resources(requests=asked))
            alone: dict[str, object] = {
                "containers": (container,),
                "init_containers": (),
                "resources": None,
                "overhead": {},
            }
            shapes[times] = Shape.of(pod.namespace, pod.shape.spec.model_copy(update=alone))
        yield replace(pod, shape=shapes[times], node=cluster.nodes.names[slot])


def verdict_when_full(pod: PodInfo, profile: Profile, cluster: Cluster, has_room: Mask) -> Verdict:
    """Why one more copy fits nowhere, once merged pods stand for all that do."""
    verdict = judge(pod, profile, cluster)
    if any(_spreads_itself(pod, plugin, cluster) for plugin in profile.filters):
        # The constraint counts a merged pod once, but nothing else holds a copy back from a node that has room.
        held_back = has_room[slots_of(verdict.nodes)]
        verdict.rejections = [
            (plugin, each._replace(nodes=each.nodes | held_back) if _is_skew(plugin, each) else each)
            for plugin, each in verdict.rejections
        ]
        verdict.feasible[:] = False
    return verdict
