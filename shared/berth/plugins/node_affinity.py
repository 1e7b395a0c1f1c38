"""NodeAffinity: the node selector, and required and preferred node affinity."""

from collections.abc import Collection, Hashable, Iterator

import numpy as np

from berth.api import affinity
from berth.api.meta import Model
from berth.api.selectors import NodeTerms, compile_node_selector, compile_node_term
from berth.plugins.events import Action, on
from berth.plugins.interface import Plugin, Rejection, Veto, first_only, share_of_best
from berth.state.arrays import Mask, Nodes, Scores, size_of, slot_at, slots_of
from berth.state.cluster import Cluster
from berth.state.nodes import NodeTable, node_meets
from berth.state.pod_info import PodInfo


class NodeAffinityArgs(Model):
    added_affinity: affinity.NodeAffinity | None = None


def meeting(table: NodeTable, terms: NodeTerms, nodes: Nodes) -> Mask:
    """Which of `nodes` meet one of the terms. A single node costs one node's work, even for terms never seen."""
    if size_of(nodes) == 1:
        return np.array([node_meets(table.objects[slot_at(nodes, 0)], terms)])
    return table.matching(terms)[nodes]


def wanted_by(pod: PodInfo, table: NodeTable, nodes: Nodes) -> Mask | None:
    """Which of `nodes` meet the pod's own selector and required affinity; None if it has neither."""
    terms = pod.shape.rules.required_nodes
    wanted = None if terms is None else meeting(table, terms, nodes)
    if not pod.pinned:
        return wanted
    named: Mask = slots_of(nodes) == table.slots.get(pod.pinned, -1)
    return named if wanted is None else named & wanted


class NodeAffinity(Plugin):
    name = "NodeAffinity"
    Args = NodeAffinityArgs
    events = on(Node=Action.ADD | Action.LABELS)
    node_local = True

    def __init__(self, args: NodeAffinityArgs) -> None:
        added = args.added_affinity
        self._enforced = compile_node_selector(added.required) if added and added.required else None
        wishes = added.preferred if added else ()
        self._wishes = tuple((wish.weight, compile_node_term(wish.preference)) for wish in wishes)

    def prefilter(self, pod: PodInfo, cluster: Cluster) -> Collection[str] | None:
        if pod.pinned:
            return (pod.pinned,)
        terms = pod.shape.rules.required_nodes
        if not terms:
            return None
        names: set[str] = set()
        for term in terms:
            listed = [each.values for each in term.name if (each.key, each.operator) == ("metadata.name", "In")]
            if not listed:
                return None
            names |= frozenset.intersection(*listed)
        if not names:
            raise Veto("pod affinity terms conflict")
        return names

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        rejections = []
        if self._enforced is not None:
            refused = ~meeting(cluster.nodes, self._enforced, nodes)
            rejections.append(Rejection("node(s) didn't match scheduler-enforced node affinity", refused))
        if (wanted := wanted_by(pod, cluster.nodes, nodes)) is not None:
            rejections.append(Rejection("node(s) didn't match Pod's node affinity/selector", ~wanted))
        return first_only(rejections)

    def score(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, feasible: Mask) -> Scores | float:
        wishes = self._wishes + pod.shape.rules.preferred_nodes
        if not wishes:
            return 0
        table = cluster.nodes

        def compute() -> Scores:
            raw = np.zeros(len(table))
            for weight, term in wishes:
                raw += weight * table.matching((term,))
            return raw

        return share_of_best(table.derived(("wishes", wishes), compute)[nodes], feasible)

    def accepts(self, pod: PodInfo, cluster: Cluster, node: str) -> bool:
        found = cluster.nodes.get(node)
        if found is None or pod.pinned not in ("", node):
            return False
        return all(
            terms is None or node_meets(found, terms) for terms in (self._enforced, pod.shape.rules.required_nodes)
        )

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.shape.rules.required_nodes, pod.pinned
