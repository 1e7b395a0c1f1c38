"""NodeUnschedulable: a cordoned node takes only pods that tolerate the cordon."""

from collections.abc import Hashable, Iterator

from berth.api.taints import Taint, tolerated
from berth.plugins.events import Action, on
from berth.plugins.interface import Plugin, Rejection
from berth.state.arrays import Mask, Nodes
from berth.state.cluster import Cluster
from berth.state.nodes import NodeTable
from berth.state.pod_info import PodInfo


def cordoned(table: NodeTable) -> Mask | None:
    """The cordoned nodes, or None if there are none."""

    def compute() -> Mask | None:
        found = table.where(table.column("cordon", lambda node: node.spec.unschedulable), bool)
        return found if found.any() else None

    return table.derived("cordoned", compute)


class NodeUnschedulable(Plugin):
    name = "NodeUnschedulable"
    events = on(Node=Action.ADD | Action.TAINTS)
    node_local = True

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        closed = cordoned(cluster.nodes)
        if closed is not None:
            cordon = Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
            if not tolerated(cordon, pod.shape.rules.tolerations.entries):
                yield Rejection("node(s) were unschedulable", closed[nodes])

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.shape.rules.tolerations.key
