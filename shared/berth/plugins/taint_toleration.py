"""TaintToleration: hard taints keep a pod off a node, and soft ones count against it."""

from collections.abc import Hashable, Iterator

from berth.api.taints import tolerated
from berth.plugins.events import Action, on
from berth.plugins.interface import MAX_SCORE, Plugin, Rejection, share_of_best
from berth.state.arrays import Mask, Nodes, Scores
from berth.state.cluster import Cluster
from berth.state.nodes import NodeTable
from berth.state.pod_info import PodInfo
from berth.state.shape import Tolerations


def _untolerated(table: NodeTable, tolerations: Tolerations, soft: bool) -> Scores:
    """How many of each node's soft, or hard, taints go unanswered."""
    return table.rate(
        table.column("taints", lambda node: node.spec.taints or None),
        lambda taints: sum(
            (taint.effect == "PreferNoSchedule") == soft and not tolerated(taint, tolerations.entries)
            for taint in taints or ()
        ),
    )


def repelling(table: NodeTable, tolerations: Tolerations) -> Mask | None:
    """The nodes with a hard taint that is not tolerated, or None if there are none."""

    def compute() -> Mask | None:
        found = _untolerated(table, tolerations, soft=False) > 0
        return found if found.any() else None

    return table.derived(("repelling", tolerations.key), compute)


class TaintToleration(Plugin):
    name = "TaintToleration"
    events = on(Node=Action.ADD | Action.TAINTS)
    node_local = True

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        tainted = repelling(cluster.nodes, pod.shape.rules.tolerations)
        if tainted is not None:
            yield Rejection("node(s) had untolerated taint(s)", tainted[nodes])

    def score(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, feasible: Mask) -> Scores | float:
        def compute() -> Scores | None:
            counts = _untolerated(cluster.nodes, pod.shape.rules.tolerations, soft=True)
            return counts if counts.any() else None

        counts = cluster.nodes.derived(("soft taints", pod.shape.rules.tolerations.key), compute)
        return MAX_SCORE if counts is None else MAX_SCORE - share_of_best(counts[nodes], feasible)

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.shape.rules.tolerations.key
