"""NodeName: a pod that names its node fits no other."""

from collections.abc import Hashable, Iterator

from berth.plugins.events import Action, on
from berth.plugins.interface import Plugin, Rejection
from berth.state.arrays import Nodes, slots_of
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


class NodeName(Plugin):
    name = "NodeName"
    events = on(Node=Action.ADD)
    node_local = True

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        if pod.node:
            elsewhere = slots_of(nodes) != cluster.nodes.slots.get(pod.node, -1)
            yield Rejection("node(s) didn't match the requested node name", elsewhere)

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.node
