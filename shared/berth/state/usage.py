"""What each node has and what its pods ask of it: one column for each resource."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

import numpy as np

from berth.api.node import Node
from berth.api.quantity import CPU, MEMORY, amounts
from berth.state.arrays import Nodes, Scores, one
from berth.state.nodes import NodeTable
from berth.state.pod_info import PodInfo
from berth.state.recent import Recent
from berth.state.requests import LARGEST_AMOUNT
from berth.state.resource_columns import Allocatable, LoadColumn, ResourceColumns

_TRAIL_LENGTH = 4096
_MAX_MEMOS = 64
_MAX_LOADS = 256
_WORTH_A_MEMO = 256  # nodes; below this, patching an array costs as much as computing it
_STEPS_PER_SURVEY = 100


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
        self._held = {name: LoadColumn(self._capacity) for name in (CPU, MEMORY)}
        self._allocatable: dict[str, Allocatable] = {}  # until a node changes
        self._offered: dict[int, tuple[str, ...]] = {}  # by slot
        self._unknown = ResourceColumns(self._capacity)
        self._trail: list[int] = []  # the slots whose pods changed, oldest first
        self._steps = 0
        self._memos: Recent[Hashable, _Memo] = Recent()
        self._asked_once: set[Hashable] = set()

    def __getitem__(self, resource: str) -> ResourceColumns:
        """All zeros for a resource that no node has."""
        return self.resources.get(resource, self._unknown)

    def held(self, resource: str) -> Scores:
        """Requests as scoring counts them, where an absent one for CPU or memory is not zero."""
        return (self._held.get(resource) or self[resource]).load

    def allocatable(self, resource: str) -> Allocatable:
        """For scoring. Callers must not write to it."""
        known = self._allocatable.get(resource)
        if known is None:
            amounts = self[resource].allocatable[self._nodes.all]
            known = Allocatable(np.maximum(amounts, 1.0), None if amounts.all() else amounts > 0)
            self._allocatable[resource] = known
        return known

    def all_have_free(self, resource: str, amount: int) -> bool:
        """A yes is certain, and saves a pass over the nodes. A no may be out of date."""
        columns = self[resource]
        if amount > columns.least_free and self._steps >= columns.next_survey and len(self._nodes):
            columns.least_free = int(columns.free[self._nodes.all].min())
            columns.next_survey = self._steps + _STEPS_PER_SURVEY
        return amount <= columns.least_free

    def _new_columns(self, resource: str) -> ResourceColumns:
        columns = self.resources[resource] = ResourceColumns(self._capacity)
        return columns

    def write(self, slot: int, node: Node | None) -> None:
        self._allocatable.clear()
        if self._capacity != self._nodes.capacity:
            self._capacity = self._nodes.capacity
            for columns in (self._unknown, *self.resources.values(), *self._held.values()):
                columns.widen(self._capacity)
        offered = amounts(node.allocatable) if node else {}
        offered = {resource: min(amount, LARGEST_AMOUNT) for resource, amount in offered.items() if amount}
        before, self._offered[slot] = self._offered.get(slot, ()), tuple(offered)
        for resource in dict.fromkeys((*offered, *self.resources)):
            columns = self.resources.get(resource) or self._new_columns(resource)
            columns.offer(slot, offered.get(resource, 0))
            columns.users += (resource in offered) - (resource in before)
            if not columns.users:
                del self.resources[resource]

    def count(self, pod: PodInfo, slot: int, delta: int) -> None:
        real, (cpu, memory), _ = pod.shape.requests
        for resource, amount in real:
            columns = self.resources.get(resource) or self._new_columns(resource)
            columns.add(slot, amount * delta)
            columns.users += delta
            if not columns.users:
                del self.resources[resource]
        self._held[CPU].add(slot, cpu * delta)
        self._held[MEMORY].add(slot, memory * delta)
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
        if memo is None and key not in self._asked_once:
            # Keeping an array for every pod that is like no other would only push the columns out of the CPU's cache.
            if len(self._asked_once) >= _MAX_MEMOS:
                self._asked_once.clear()
            self._asked_once.add(key)
            return compute(nodes)
        behind = self._steps - memo.step if memo else 0
        if memo is None or memo.nodes_version != self._nodes.version or behind > min(size // 8, len(self._trail)):
            return self._memos.keep(key, _Memo(compute(nodes), self._steps, self._nodes.version), _MAX_MEMOS).values
        if behind == 1 and nodes.start <= (slot := self._trail[-1]) < nodes.stop:
            load = self._load_of(slot)
            if load not in memo.by_load:
                memo.by_load.keep(load, compute(one(slot)).item(), _MAX_LOADS)
            memo.values[slot - nodes.start] = memo.by_load[load]
        elif behind:
            slots = np.array(self._trail[-behind:], np.intp)
            if size < len(self._nodes):
                slots = slots[(nodes.start <= slots) & (slots < nodes.stop)]
            memo.values[slots - nodes.start] = compute(slots)
        memo.step = self._steps
        return memo.values

    def _load_of(self, slot: int) -> Hashable:
        sizes = [(name, each.allocatable.item(slot), each.sums[slot]) for name, each in self.resources.items()]
        return *sizes, self._held[CPU].sums[slot], self._held[MEMORY].sums[slot]
