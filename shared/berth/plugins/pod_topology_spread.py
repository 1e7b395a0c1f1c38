"""PodTopologySpread: keep the pods of a kind even across zones, hosts or any other domains."""

import math
from collections.abc import Hashable, Iterator
from typing import Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import model_validator

from berth.api.affinity import TopologySpreadConstraint
from berth.api.meta import HOSTNAME, Model
from berth.api.node import Node
from berth.plugins.events import Action, Event, Wake, on
from berth.plugins.interface import MAX_SCORE, Leaving, Plugin, Quota, Rejection, extremes, first_only
from berth.plugins.spread_constraints import (
    SYSTEM_DEFAULTS,
    Constraint,
    compile_constraints,
    owners_selector,
    with_label_keys,
)
from berth.state.arrays import Mask, Nodes, Scores
from berth.state.cluster import Cluster
from berth.state.columns import ABSENT, Domains
from berth.state.pod_info import PodInfo
from berth.state.shape import PodQuery, Rules

_SKEWED = "node(s) didn't match pod topology spread constraints"
_KEYLESS = f"{_SKEWED} (missing required label)"


class PodTopologySpreadArgs(Model):
    default_constraints: tuple[TopologySpreadConstraint, ...] = ()
    defaulting_type: Literal["System", "List"] = "System"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.default_constraints and self.defaulting_type == "System":
            raise ValueError("defaultConstraints need defaultingType: List")
        if any(each.label_selector is not None for each in self.default_constraints):
            raise ValueError("a default constraint takes no labelSelector: the pod's Services and controller give it")
        return self


class PodTopologySpread(Plugin):
    name = "PodTopologySpread"
    Args = PodTopologySpreadArgs
    events = on(
        Node=Action.ADD | Action.DELETE | Action.LABELS | Action.TAINTS,
        Pod=Action.ADD | Action.DELETE | Action.LABELS | Action.TERMINATING,
        Service=Action.ANY,
        ReplicaSet=Action.ANY,
        StatefulSet=Action.ANY,
        ReplicationController=Action.ANY,
    )

    def __init__(self, args: PodTopologySpreadArgs) -> None:
        self._system_defaults = args.defaulting_type == "System"
        defaults = SYSTEM_DEFAULTS if self._system_defaults else compile_constraints(args.default_constraints)
        self._defaults = {hard: [each for each in defaults if each.hard == hard] for hard in (True, False)}
        self._compiled: WeakKeyDictionary[Rules, tuple[Constraint, ...]] = WeakKeyDictionary()

    def _own(self, pod: PodInfo, hard: bool) -> list[Constraint]:
        own = self._compiled.get(pod.shape.rules)
        if own is None:
            own = compile_constraints(pod.shape.rules.spec.topology_spread_constraints)
            self._compiled[pod.shape.rules] = own
        return [with_label_keys(each, pod) for each in own if each.hard == hard]

    def _constraints(self, pod: PodInfo, cluster: Cluster, hard: bool) -> list[Constraint]:
        if pod.shape.rules.spec.topology_spread_constraints:
            return self._own(pod, hard)
        if self._defaults[hard] and (selector := owners_selector(pod, cluster)):
            return [each._replace(selector=selector) for each in self._defaults[hard]]
        return []

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        constraints = self._constraints(pod, cluster, hard=True)
        keys = tuple(each.key for each in constraints)
        rejections = []
        for constraint in constraints:
            domains = constraint.domains(pod, cluster, keys)
            if not domains.all_keyed:
                rejections.append(Rejection(_KEYLESS, domains.keyless[nodes]))
            counts = constraint.members(pod, cluster).by_domain(domains)
            most = _most_allowed(constraint, pod, counts, domains)
            rejections.append(Rejection(_SKEWED, (counts > most).take(domains.codes[nodes]), curable=True))
        return first_only(rejections)

    def quotas(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, leaving: Leaving) -> Iterator[Quota | Rejection]:
        # Evictions can lower the minimum only by making the node's own domain the emptiest, and that one passes.
        constraints = self._constraints(pod, cluster, hard=True)
        keys = tuple(each.key for each in constraints)
        for constraint in constraints:
            members, domains = constraint.members(pod, cluster), constraint.domains(pod, cluster, keys)
            yield Rejection(_KEYLESS, domains.keyless[nodes])
            counts = members.by_domain(domains)
            room = _most_allowed(constraint, pod, counts, domains) - counts.take(domains.codes[nodes])
            yield Quota(_SKEWED, members, room, domains.counted[nodes] != ABSENT)

    def score(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, feasible: Mask) -> Scores | float:
        constraints = self._constraints(pod, cluster, hard=False)
        if not constraints:
            return 0
        # Under the system's defaults a node may lack a key, as on clusters without zones.
        lenient = self._system_defaults and not pod.shape.rules.spec.topology_spread_constraints
        keys = () if lenient else tuple(each.key for each in constraints)
        scored = feasible
        for key in keys:
            if not (domains := cluster.nodes.domains(key)).all_keyed:
                scored = scored & ~domains.keyless[nodes]
        if not np.count_nonzero(scored):
            return 0
        raw = _crowding(constraints[0], pod, cluster, nodes, scored, keys)
        for constraint in constraints[1:]:
            raw += _crowding(constraint, pod, cluster, nodes, scored, keys)
        raw += 0.5
        np.floor(raw, out=raw)
        least, most = extremes(raw, scored)
        if least == most:
            return MAX_SCORE if scored is feasible else scored * float(MAX_SCORE)
        np.subtract(most + least, raw, out=raw)
        raw *= MAX_SCORE
        raw /= most
        np.floor(raw, out=raw)
        return raw if scored is feasible else raw * scored

    def couples(self, pod: PodInfo) -> bool:
        if own := pod.shape.rules.spec.topology_spread_constraints:
            return any(each.when_unsatisfiable == "DoNotSchedule" for each in own)
        return bool(self._defaults[True])

    def queries(self, pod: PodInfo, cluster: Cluster) -> list[PodQuery]:
        return [each.selection(pod).queries[0] for each in self._constraints(pod, cluster, hard=True)]

    def rivals(self, pod: PodInfo, cluster: Cluster) -> Iterator[PodInfo]:
        for constraint in self._constraints(pod, cluster, hard=True):
            yield from constraint.members(pod, cluster).pods

    def hint(self, pod: PodInfo, event: Event, cluster: Cluster) -> Wake:
        constraints = self._constraints(pod, cluster, hard=True)
        changed = [each for each in (event.old, event.new) if each is not None]
        if event.kind == "Pod":
            peers = [each for each in changed if isinstance(each, PodInfo)]
            helps = any(each.selection(pod).includes(peer, cluster) for each in constraints for peer in peers)
        elif event.kind == "Node" and event.action == Action.TAINTS:
            helps = any(each.honors_taints for each in constraints)
        elif event.kind == "Node":
            labels = [each.metadata.labels for each in changed if isinstance(each, Node)]
            helps = any(all(each.key in some for each in constraints) for some in labels)
        else:
            helps = not pod.shape.rules.spec.topology_spread_constraints
        return Wake.AFTER_BACKOFF if helps else Wake.SKIP

    def hint_key(self, pod: PodInfo) -> Hashable:
        if pod.shape.rules.spec.topology_spread_constraints:
            return pod.shape.namespace, tuple(self._own(pod, hard=True))
        return super().hint_key(pod)

    def accepts(self, pod: PodInfo, cluster: Cluster, node: str) -> bool:
        found = cluster.nodes.get(node)
        constraints = self._constraints(pod, cluster, hard=True)
        return found is not None and all(each.key in found.metadata.labels for each in constraints)


def _most_allowed(constraint: Constraint, pod: PodInfo, counts: Scores, domains: Domains) -> float:
    """How many peers a domain may have, if the pod is to join it."""
    fewest = counts[domains.present].min() if len(domains.present) >= constraint.min_domains else 0
    return float(fewest + constraint.max_skew - constraint.selector.matches(pod.labels))


def _crowding(
    constraint: Constraint, pod: PodInfo, cluster: Cluster, nodes: Nodes, scored: Mask, keys: tuple[str, ...]
) -> Scores:
    """One constraint's part of the raw score: the peers in a node's domain, weighted by how many domains compete."""
    members, domains = constraint.members(pod, cluster), constraint.domains(pod, cluster, keys)
    if constraint.key == HOSTNAME:
        raw = members.by_node()[nodes] * math.log(np.count_nonzero(scored) + 2)
        raw += constraint.max_skew - 1
        return raw if domains.all_keyed else raw * ~domains.keyless[nodes]
    codes = domains.codes[nodes]
    if not keys and not domains.all_keyed and (blank := cluster.nodes.label(constraint.key).code_of("")):
        # To upstream, a node without the label is in the domain of those whose label is empty.
        domains = constraint.domains(pod, cluster, keys, keyless_in=blank)
    competing = np.count_nonzero(np.bincount(domains.codes[nodes][scored]))
    by_domain = members.by_domain(domains) * math.log(competing + 2) + (constraint.max_skew - 1)
    by_domain[0] = 0
    return by_domain.take(codes)
