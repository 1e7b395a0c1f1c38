"""The topology spread constraints that apply to a pod: its own, or the defaults that its owners bring."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from berth.api.affinity import TopologySpreadConstraint
from berth.api.meta import HOSTNAME, ZONE
from berth.api.selectors import EVERYTHING, NOTHING, Selector, compile_selector
from berth.plugins.node_affinity import wanted_by
from berth.plugins.taint_toleration import repelling
from berth.state.cluster import Cluster
from berth.state.columns import ABSENT, Domains
from berth.state.counts import PodCounts, Selection
from berth.state.pod_info import PodInfo
from berth.state.selecting import Services
from berth.state.shape import PodQuery
from berth.state.tally import Counted

_SPREAD_OWNERS = {("v1", "ReplicationController"), ("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet")}


class Constraint(NamedTuple):
    key: str
    max_skew: int
    hard: bool
    selector: Selector = NOTHING
    label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False

    def selection(self, pod: PodInfo) -> Selection:
        # An empty selector matches the pod itself, yet counts no other.
        query = PodQuery(self.selector or NOTHING, frozenset((pod.shape.namespace,)))
        return Selection((query,), with_terminating=False)

    def members(self, pod: PodInfo, cluster: Cluster) -> Counted:
        return cluster.index(PodCounts).of(self.selection(pod))

    def domains(
        self, pod: PodInfo, cluster: Cluster, needed_keys: tuple[str, ...], keyless_in: int = ABSENT
    ) -> Domains:
        """The key's domains, counting only nodes that have all `needed_keys` and pass this constraint's policies."""
        table = cluster.nodes
        affinity = (pod.shape.rules.required_nodes, pod.pinned) if self.honors_affinity else None
        tolerations = pod.shape.rules.tolerations.key if self.honors_taints else None

        def compute() -> Domains:
            eligible = np.ones(len(table), bool)
            for key in needed_keys:
                eligible &= ~table.domains(key).keyless
            if self.honors_affinity and (wanted := wanted_by(pod, table, table.all)) is not None:
                eligible &= wanted
            if self.honors_taints and (tainted := repelling(table, pod.shape.rules.tolerations)) is not None:
                eligible &= ~tainted
            return table.domains_among(self.key, eligible, keyless_in)

        return table.derived(("spread", self.key, needed_keys, affinity, tolerations, keyless_in), compute)


SYSTEM_DEFAULTS = (Constraint(HOSTNAME, 3, hard=False), Constraint(ZONE, 5, hard=False))


def compile_constraints(constraints: Iterable[TopologySpreadConstraint]) -> tuple[Constraint, ...]:
    return tuple(
        Constraint(
            key=each.topology_key,
            max_skew=each.max_skew,
            hard=each.when_unsatisfiable == "DoNotSchedule",
            selector=compile_selector(each.label_selector),
            label_keys=each.match_label_keys,
            min_domains=each.min_domains or 1,
            honors_affinity=each.node_affinity_policy == "Honor",
            honors_taints=each.node_taints_policy == "Honor",
        )
        for each in constraints
    )


def with_label_keys(constraint: Constraint, pod: PodInfo) -> Constraint:
    """The constraint, narrowed to pods that share this pod's values for its `matchLabelKeys`."""
    if not constraint.label_keys:
        return constraint
    shared = Selector.of({key: pod.labels[key] for key in constraint.label_keys if key in pod.labels})
    return constraint._replace(selector=constraint.selector.plus(shared))


def owners_selector(pod: PodInfo, cluster: Cluster) -> Selector:
    """What the pod's Services and its controller select, all at once. Empty if it has none."""
    selector = EVERYTHING
    services = cluster.index(Services)
    for key in services.selecting(pod):
        selector = selector.plus(services.selectors[key])
    if (owner := pod.controller) and (owner.api_version, owner.kind) in _SPREAD_OWNERS:
        found = cluster.of_kind(owner.kind).get(f"{pod.shape.namespace}/{owner.name}")
        if found and (own := found.spec.selector):
            selector = selector.plus(Selector.of(own) if isinstance(own, dict) else compile_selector(own))
    return selector
