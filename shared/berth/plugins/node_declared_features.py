"""NodeDeclaredFeatures: a pod that needs something of its kubelet goes only to nodes that declare it."""

from collections.abc import Hashable, Iterable

from berth.plugins.events import Action, on
from berth.plugins.interface import Plugin, Rejection
from berth.state.arrays import Mask, Nodes
from berth.state.cluster import Cluster
from berth.state.pod_info import PodInfo


class NodeDeclaredFeatures(Plugin):
    name = "NodeDeclaredFeatures"
    events = on(Node=Action.ADD | Action.OTHER)
    node_local = True

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterable[Rejection]:
        needed, table = pod.shape.rules.node_features, cluster.nodes
        if not needed:
            return ()

        def lacking() -> Mask:
            declared = table.column("features", lambda node: node.status.declared_features or None)
            return table.where(declared, lambda features: not needed.issubset(features or ()))

        refused = table.derived(("lacking", needed), lacking)
        return (Rejection("node(s) didn't match Pod's required features", refused[nodes]),)

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.shape.rules.node_features
