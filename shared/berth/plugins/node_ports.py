"""NodePorts: two pods on a node cannot hold the same host port."""

from collections.abc import Hashable, Iterator

import numpy as np

from berth.plugins.events import Action, on
from berth.plugins.interface import Leaving, Plugin, Quota, Rejection
from berth.state.arrays import Nodes, size_of, slot_at
from berth.state.cluster import Cluster, Index
from berth.state.pod_info import PodInfo
from berth.state.shape import ANY_ADDRESS
from berth.state.tally import Tally

_TAKEN = "node(s) didn't have free ports for the requested pod ports"


class PortHolders(Index):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._by_port: dict[tuple[str, int], dict[str, Tally]] = {}

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        for protocol, port, address in set(pod.shape.rules.host_ports):
            by_address = self._by_port.setdefault((protocol, port), {})
            holders = by_address.get(address) or by_address.setdefault(address, Tally(self.cluster.nodes))
            holders.count(pod, slot, delta)
            if not holders:
                del by_address[address]
            if not by_address:
                del self._by_port[protocol, port]

    def clashing(self, pod: PodInfo) -> Iterator[Tally]:
        for protocol, port, wanted in pod.shape.rules.host_ports:
            for address, holders in self._by_port.get((protocol, port), {}).items():
                if address == wanted or ANY_ADDRESS in (address, wanted):
                    yield holders


class NodePorts(Plugin):
    name = "NodePorts"
    events = on(Node=Action.ADD, Pod=Action.DELETE)
    node_local = True

    def filter(self, pod: PodInfo, cluster: Cluster, nodes: Nodes) -> Iterator[Rejection]:
        if not pod.shape.rules.host_ports:
            return
        taken = np.zeros(size_of(nodes), bool)
        for holders in cluster.index(PortHolders).clashing(pod):
            taken |= slot_at(nodes, 0) in holders.by_slot if len(taken) == 1 else holders.by_node()[nodes] > 0
        yield Rejection(_TAKEN, taken, curable=True)

    def couples(self, pod: PodInfo) -> bool:
        return bool(pod.shape.rules.host_ports)

    def heeds(self, pod: PodInfo, other: PodInfo, cluster: Cluster) -> bool:
        return any(
            mine.port == theirs.port for mine in pod.shape.rules.host_ports for theirs in other.shape.rules.host_ports
        )

    def rivals(self, pod: PodInfo, cluster: Cluster) -> Iterator[PodInfo]:
        if pod.shape.rules.host_ports:
            for holders in cluster.index(PortHolders).clashing(pod):
                yield from holders.pods

    def quotas(self, pod: PodInfo, cluster: Cluster, nodes: Nodes, leaving: Leaving) -> Iterator[Quota]:
        if pod.shape.rules.host_ports:
            for holders in cluster.index(PortHolders).clashing(pod):
                yield Quota(_TAKEN, holders, -holders.by_node()[nodes])

    def hint_key(self, pod: PodInfo) -> Hashable:
        return pod.shape.rules.host_ports, pod.priority, pod.may_preempt
