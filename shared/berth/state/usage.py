"""What each node has and what its pods ask of it: one column for each resource."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from berth.api.node import Node
from berth.api.quantity import CPU, MEMORY, amounts
from berth.state.arrays import Integers, Nodes, Scores, one, widened
from berth.state.nodes import NodeTable
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent
from berth.state.requests import LARGEST_AMOUNT

_TRAIL_LENGTH = 4096
_MAX_MEMOS = 64
_MAX_LOADS = 256
_WORTH_A_MEMO = 256  # nodes; below this, patching an array costs as much as computing it


class ResourceColumns:
    """One resource, by slot."""

    def __init__(self, capacity: int) -> None:
        self.allocatable: Integers = np.zeros(capacity, np.int64)
        self.requested: Integers = np.zeros(capacity, np.int64)
        self.free: Integers = np.zeros(capacity, np.int64)
        """`allocatable - requested`; below zero on an overfull node."""
        self.users = 0
        """How many nodes have some, and pods ask for some."""

    def widen(self, capacity: int) -> None:
        self.allocatable = widened(self.allocatable, capacity)
        self.requested = widened(self.requested, capacity)
        self.free = widened(self.free, capacity)


@dataclass(slots=True)
class _Memo:
    values: Scores
    step: int
    nodes_version: int
    by_load: Recent[Hashable, float] = field(default_factory=Recent)
    """Replicas take nodes of one size through the same few loads, so one node's value serves the next."""


class Usage:
    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self._capacity = nodes.capacity
        self.resources: dict[str, ResourceColumns] = {}
        self.held: dict[str, Integers] = {name: np.zeros(self._capacity, np.int64) for name in (CPU, MEMORY)}
        """Requests as scoring counts them, where an absent one is not zero."""
        self._offered: dict[int, tuple[str, ...]] = {}  # by slot
        self._unknown = ResourceColumns(self._capacity)
        self._trail: list[int] = []  # the slots whose pods changed, oldest first
        self._steps = 0
        self._memos: Recent[Hashable, _Memo] = Recent()
        self._asked_once: Recent[Hashable, bool] = Recent()

    def __getitem__(self, resource: str) -> ResourceColumns:
        """All zeros for a resource that no node has."""
        return self.resources.get(resource, self._unknown)

    def _writable(self, resource: str) -> ResourceColumns:
        return self.resources.get(resource) or self.resources.setdefault(resource, ResourceColumns(self._capacity))

    def write(self, slot: int, node: Node | None) -> None:
        if self._capacity != self._nodes.capacity:
            self._capacity = self._nodes.capacity
            for columns in (self._unknown, *self.resources.values()):
                columns.widen(self._capacity)
            self.held = {name: widened(column, self._capacity) for name, column in self.held.items()}
        offered = amounts(node.allocatable) if node else {}
        offered = {resource: min(amount, LARGEST_AMOUNT) for resource, amount in offered.items() if amount}
        before, self._offered[slot] = self._offered.get(slot, ()), tuple(offered)
        for resource in dict.fromkeys((*offered, *before)):
            columns = self._writable(resource)
            columns.allocatable[slot] = amount = offered.get(resource, 0)
            columns.free[slot] = amount - columns.requested[slot]
            columns.users += (resource in offered) - (resource in before)
            if not columns.users:
                del self.resources[resource]

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        requests = pod.shape.requests
        for resource, amount in requests.real:
            columns = self._writable(resource)
            columns.requested[slot] += amount * delta
            columns.free[slot] -= amount * delta
            columns.users += delta
            if not columns.users:
                del self.resources[resource]
        self.held[CPU][slot] += requests.held[0] * delta
        self.held[MEMORY][slot] += requests.held[1] * delta
        self._steps += 1
        self._trail.append(slot)
        if len(self._trail) > 2 * _TRAIL_LENGTH:
            del self._trail[:_TRAIL_LENGTH]

    def per_node(self, key: Hashable, nodes: Nodes, compute: Callable[[Nodes], Scores]) -> Scores:
        """`compute(nodes)`, for a value that depends only on a node's resources and its pods' requests.

        While `key` is in recent use, only the nodes whose pods have changed are computed again.
        """
        if not isinstance(nodes, slice) or (size := nodes.stop - nodes.start) < _WORTH_A_MEMO:
            return compute(nodes)
        key = (key, nodes.start, nodes.stop)
        memo = self._memos.use(key)
        if memo is None and not self._asked_once.use(key):
            # Keeping an array for every pod that is like no other would only push the columns out of the CPU's cache.
            self._asked_once.keep(key, True, _MAX_MEMOS)
            return compute(nodes)
        behind = self._steps - memo.step if memo else 0
        if memo is None or memo.nodes_version != self._nodes.version or behind > min(size // 8, len(self._trail)):
            return self._memos.keep(key, _Memo(compute(nodes), self._steps, self._nodes.version), _MAX_MEMOS).values
        changed = [slot for slot in self._trail[len(self._trail) - behind :] if nodes.start <= slot < nodes.stop]
        if len(changed) == 1:
            load = self._load_of(changed[0])
            if load not in memo.by_load:
                memo.by_load.keep(load, compute(one(changed[0])).item(), _MAX_LOADS)
            memo.values[changed[0] - nodes.start] = memo.by_load[load]
        elif changed:
            slots = np.array(changed, np.intp)
            memo.values[slots - nodes.start] = compute(slots)
        memo.step = self._steps
        return memo.values

    def _load_of(self, slot: int) -> Hashable:
        room = [(name, each.allocatable.item(slot), each.free.item(slot)) for name, each in self.resources.items()]
        return *room, self.held[CPU].item(slot), self.held[MEMORY].item(slot)
